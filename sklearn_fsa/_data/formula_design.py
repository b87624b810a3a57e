"""The design matrix of a formula: a block of columns for each term of each part."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from .formula_factors import Coded, Columns, FactorCoder
from .formula_terms import Factor, FormulaTerm, Part, inputs_of
from .splines import row_products
from .table import Schema, Table


class Block(NamedTuple):
    """A term with its coding, which may differ from one part to another."""

    term: FormulaTerm
    every_level: tuple[bool, ...]
    """For each factor, whether a category keeps the column of its first level."""


def blocks_of(part: Part) -> list[Block]:
    """R's coding: a category drops its first level where the term without it is in the part.

    Under strong hierarchy that term is in every model that has this one, so a block never changes.
    """
    present = {(), *(term.factors for term in part)}

    def every_level(term: FormulaTerm) -> tuple[bool, ...]:
        factors = term.factors
        return tuple(factors[:i] + factors[i + 1 :] not in present for i in range(len(factors)))

    return [Block(term, every_level(term)) for term in part]


@dataclass(frozen=True)
class Coding:
    """Turns a table into the columns of some blocks, as it did the training rows."""

    schema: Schema
    coders: dict[Factor, FactorCoder]
    columns: dict[Block, range]
    names: list[str]
    penalties: np.ndarray
    """The diagonal of each roughness penalty, of shape (penalties, columns)."""
    allows_nan: bool

    @classmethod
    def learn(
        cls,
        blocks: Iterable[Block],
        schema: Schema,
        table: Table,
        weights: np.ndarray,
        *,
        allows_nan: bool = False,
        whole: "Coding | None" = None,
    ) -> tuple[Self, np.ndarray]:
        """The coding, and the matrix of the training rows.

        If these are some of the rows of `whole`, its levels are kept, though they may not occur.
        """
        distinct = list(dict.fromkeys(blocks))
        coders = {f: FactorCoder(f) for block in distinct for f in block.term.factors}
        if whole is not None:
            coders = {factor: FactorCoder(factor, whole.coders[factor].levels) for factor in coders}
        coded = _code(
            distinct, coders, Columns(schema, table, _inputs(distinct), allows_nan), weights
        )
        ends = np.cumsum([0, *(len(block.labels) for block in coded)]).tolist()
        columns = dict(zip(distinct, map(range, ends, ends[1:]), strict=True))
        penalties = [np.empty((0, ends[-1]))] + [
            np.pad(block.penalties, [(0, 0), (span.start, ends[-1] - span.stop)])
            for block, span in zip(coded, columns.values(), strict=True)
            if block.penalties is not None
        ]
        names = [label for block in coded for label in block.labels]
        coding = cls(schema, coders, columns, names, np.vstack(penalties), allows_nan)
        return coding, _stack(coded, table)

    def matrix(self, table: Table, blocks: Sequence[Block] | None = None) -> np.ndarray:
        """The columns of all blocks, or of these. Only their inputs are read."""
        chosen = list(self.columns) if blocks is None else blocks
        columns = Columns(self.schema, table, _inputs(chosen), self.allows_nan)
        return _stack(_code(chosen, self.coders, columns), table)

    def columns_of(self, blocks: Iterable[Block]) -> tuple[int, ...]:
        return tuple(column for block in blocks for column in self.columns[block])


def _inputs(blocks: Sequence[Block]) -> list[int]:
    return inputs_of(block.term for block in blocks)


def _code(
    blocks: Sequence[Block],
    coders: dict[Factor, FactorCoder],
    columns: Columns,
    weights: np.ndarray | None = None,
) -> list[Coded]:
    needed = dict.fromkeys(factor for block in blocks for factor in block.term.factors)
    factors = {factor: coders[factor](columns, weights) for factor in needed}
    return [_multiply(block, factors) for block in blocks]


def _multiply(block: Block, coded: dict[Factor, Coded]) -> Coded:
    factors = [
        coded[factor].with_every_level() if every_level else coded[factor]
        for factor, every_level in zip(block.term.factors, block.every_level, strict=True)
    ]
    if len(factors) == 1:
        return factors[0]
    labels = [":".join(labels) for labels in product(*(factor.labels for factor in factors))]
    return Coded(reduce(row_products, [factor.matrix for factor in factors]), labels)


def _stack(coded: list[Coded], table: Table) -> np.ndarray:
    return np.hstack([np.empty((table.shape[0], 0)), *(block.matrix for block in coded)])
