"""How the terms of a scope reach an estimator, and the next step of a pipeline."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from .._data.design import Design, append_products
from .._data.formula_design import Block, Coding, blocks_of
from .._data.formula_terms import inputs_of
from .._data.rows import Rows
from .._data.scope import Scope
from .._data.subsets import Subset
from .._data.table import Schema, Table, column_names, has_names, take_columns, take_rows
from .._data.units import Units
from .dataset import Dataset
from .encoder import distinct_names


@dataclass(frozen=True)
class ScopeEncoder:
    """Stands in for an `Encoder`. Its `units` and `widths` describe the coded columns."""

    scope: Scope
    coding: Coding
    keeps_names: bool
    allows_nan: bool
    reads_formulas: bool
    """Whether the estimator takes the table itself, and codes the terms on its own."""

    @classmethod
    def dataset(
        cls, estimator: Any, table: Table, rows: Rows, scope: Scope, *, reads_formulas: bool
    ) -> Dataset:
        """Named columns that the scope does not mention are never read."""
        inputs = inputs_of(entry.term for entry in scope.entries)
        used = take_columns(table, inputs) if has_names(table) else table
        data = Dataset.read(estimator, used, rows, Units.read(column_names(used)), coded=True)
        if not data.is_kept.all():
            table = take_rows(table, np.flatnonzero(data.is_kept))
        blocks = [block for part in scope.parts for block in blocks_of(part)]
        keeps_names, allows_nan = data.encoder.keeps_names, data.encoder.allows_nan
        schema = Schema.infer(table, inputs)
        coding, _ = Coding.learn(blocks, schema, table, data.rows.weights, allows_nan=allows_nan)
        encoder: Any = cls(scope, coding, keeps_names, allows_nan, reads_formulas)
        return replace(data, table=table, encoder=encoder)

    @property
    def schema(self) -> Schema:
        return self.coding.schema

    @property
    def widths(self) -> np.ndarray:
        """A penalised column uses up no rows, so it does not count towards any limit on size."""
        return np.where(self.coding.penalties.any(axis=0), 0, 1)

    @cached_property
    def units(self) -> Units:
        names = [entry.term.name for entry in self.scope.entries]
        columns = [self.coding.columns_of([block]) for block in self.scope.blocks]
        n_candidates = len(self.scope.candidates)
        fixed = tuple(zip(range(n_candidates, len(names))))
        return Units(names, columns, self.coding.names, n_candidates, fixed)

    def design(self, table: Table, *, named: bool = False, centred: bool = False) -> Design:
        """Each unit owns its unpenalised columns, which another parameter's unit may share."""
        is_free, n_candidates = self.widths, self.units.n_candidates
        owned = [[c for c in columns if is_free[c]] for columns in self.units.inputs]
        candidates, fixed = (
            np.fromiter(chain.from_iterable(some), np.intp)
            for some in (owned[:n_candidates], owned[n_candidates:])
        )
        widths = np.fromiter(map(len, owned[:n_candidates]), np.intp)
        names = distinct_names(self.coding.names) if named and self.keeps_names else None
        matrix = self.coding.matrix(table)
        if centred and (products := ScopeTerms(self, list(self.coding.columns)).products):
            matrix = append_products(matrix[:, : -len(products)], products, centred=True)
        return Design(matrix, candidates, widths, fixed, names, self.scope.needs().tolist())

    def terms(self, subset: Subset, *, interactions: bool = False) -> "ScopeTerms":
        """The model of a subset, with the fixed terms."""
        blocks: dict[Any, Block] = {}
        for part in self.scope.parts_of(subset):
            for block in blocks_of(part):
                blocks.setdefault(block.term, block)
        return ScopeTerms(self, list(blocks.values()))


@dataclass(frozen=True)
class ScopeTerms:
    """One model's columns, with each term once."""

    encoder: ScopeEncoder
    blocks: list[Block]

    @property
    def inputs(self) -> list[int]:
        return inputs_of(block.term for block in self.blocks)

    @property
    def products(self) -> list[tuple[int, ...]]:
        """The factors of each of the last columns, if centring them would keep the model's span."""
        if self.encoder.reads_formulas or any(any(block.every_level) for block in self.blocks):
            return []
        columns, start = {}, 0
        for block in self.blocks:
            width = len(self.encoder.coding.columns[block])
            columns[block.term.factors], start = range(start, start + width), start + width
        terms = [factors for factors in columns if len(factors) > 1]
        return [each for term in terms for each in product(*(columns[f,] for f in term))]

    def names(self, input_names: Sequence[str] | None = None) -> list[str]:
        """The names of the columns of `matrix`, given those of the inputs if they are others."""
        coding = self.encoder.coding
        names = [coding.names[column] for column in coding.columns_of(self.blocks)]
        if input_names is not None:
            own = [coding.schema.names[column] for column in self.inputs]
            renamed = dict(zip(own, input_names, strict=True))
            names = [re.sub(r"\bx\d+\b", lambda x: renamed.get(x[0], x[0]), n) for n in names]
        return distinct_names(names)

    def matrix(self, table: Table) -> np.ndarray:
        return self.encoder.coding.matrix(table, self.blocks)

    def for_estimator(self, table: Table) -> Any:
        if self.encoder.reads_formulas:
            return table
        matrix = self.matrix(table)
        if self.encoder.keeps_names:
            return pd.DataFrame(matrix, columns=self.names(), copy=False)
        return matrix
