"""How the columns of a table reach an estimator, and the next step of a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._data.design import Design, append_products, product_columns
from .._data.subsets import Subset, ranges
from .._data.table import Schema, Table, has_names, take_columns
from .._data.units import Term, Units, hierarchy
from .._numerics import Matrix


class Form(Enum):
    RAW = "the frame's slice"
    CATEGORIES = "a frame in which text has become categories"
    CODED = "numbers, with dummies for categories"


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    units: Units
    form: Form
    keeps_names: bool
    """Whether coded columns may be given to the estimator as a frame."""
    allows_nan: bool

    def columns(self, table: Table, columns: Sequence[int] | None = None) -> Any:
        if self.form is Form.CODED:
            return self.schema.matrix(table, columns)
        if self.form is Form.CATEGORIES:
            return self.schema.frame(table, columns)
        if isinstance(table, pd.DataFrame) and not has_names(table):
            # A ColumnTransformer would take labels that are numbers for positions in the slice.
            table = table.set_axis(self.schema.names, axis="columns")
        return table if columns is None else take_columns(table, columns)

    @cached_property
    def widths(self) -> np.ndarray:
        """How many of the estimator's columns each of the table's becomes."""
        if self.form is Form.CODED:
            return self.schema.widths()
        return np.ones(len(self.schema.names), dtype=np.intp)

    def design(self, table: Table, *, named: bool = False, centred: bool = False) -> Design:
        """Every unit's columns, and then the fixed products."""
        units, widths = self.units, self.widths
        inputs, counts = units.flattened
        columns = ranges((np.cumsum(widths) - widths)[inputs], widths[inputs])
        unit_widths = np.add.reduceat(widths[inputs], np.cumsum(counts) - counts)
        n_free = unit_widths[: units.n_candidates].sum()
        whole = Terms(self, range(len(widths)), units.fixed_terms)
        matrix = append_products(self.columns(table), whole.products, centred=centred)
        fixed = np.append(columns[n_free:], np.arange(len(columns), matrix.shape[1]))
        names = whole.names() if named and self.keeps_names else None
        return Design(matrix, columns[:n_free], unit_widths[: units.n_candidates], fixed, names)

    def terms(self, subset: Subset, *, interactions: bool = False) -> "Terms":
        """The model of a subset, with the fixed terms."""
        terms = hierarchy([*self.units.fixed_terms, *([subset] if interactions else zip(subset))])
        return Terms(self, self.units.columns_of(term[0] for term in terms), terms)


@dataclass(frozen=True)
class Terms:
    """One model's columns: some of the table's, in their order, and then products of them."""

    encoder: Encoder
    inputs: Sequence[int]
    terms: Sequence[Term]

    @cached_property
    def products(self) -> list[tuple[int, ...]]:
        """For each product, the places of its factors among the coded inputs."""
        terms = [term for term in self.terms if len(term) > 1]
        if not terms:
            return []
        owners = np.repeat(self.inputs, self.encoder.widths[self.inputs])
        factors = {
            unit: np.flatnonzero(np.isin(owners, self.encoder.units.inputs[unit])).tolist()
            for unit in set().union(*terms)
        }
        products = [product for term in terms for product in product_columns(term, factors)]
        return [tuple(sorted(product)) for product in products]

    def names(self, input_names: Sequence[str] | None = None) -> list[str]:
        """The names of the columns of `matrix`, given those of the inputs if they are others."""
        schema = self.encoder.schema
        if input_names is not None:
            renamed = dict(zip(self.inputs, input_names, strict=True))
            schema = replace(schema, names=[renamed.get(c, "") for c in range(len(schema.names))])
        if self.encoder.form is not Form.CODED:
            return [schema.names[column] for column in self.inputs]
        names = schema.coded_names(self.inputs)
        products = [":".join(names[c] for c in product) for product in self.products]
        return distinct_names(names + products)

    def matrix(self, table: Table) -> Matrix:
        return append_products(self.encoder.columns(table, self.inputs), self.products)

    def for_estimator(self, table: Table) -> Any:
        matrix = self.matrix(table)
        if self.encoder.form is Form.CODED and self.encoder.keeps_names:
            return pd.DataFrame(matrix, columns=self.names(), copy=False)
        return matrix


def distinct_names(names: list[str]) -> list[str]:
    """Prime the later of two equal names, as for the product `a:b` beside a column of that name."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return list(seen)
