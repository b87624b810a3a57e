"""The design matrix, and which of its columns each unit owns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, combinations, groupby, product
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._numerics import Matrix, dense
from .subsets import Members, Subset, ragged, ranges
from .units import Term


@dataclass(frozen=True)
class Design:
    matrix: Any
    """A `Matrix`, or a frame for an estimator that reads text itself."""
    columns: np.ndarray
    """The candidate units' columns, unit after unit."""
    widths: np.ndarray
    """How many of those each candidate unit owns."""
    fixed: np.ndarray
    """The columns that every model has."""
    column_names: Sequence[str] | None = None
    """Set when models should be given frames."""
    needs: Sequence[tuple[int, int]] = ()
    """Pairs of units, of which the first is never in a model without the second."""

    @classmethod
    def of_blocks(cls, candidates: Sequence[np.ndarray], fixed: Sequence[np.ndarray] = ()) -> Self:
        """A design with a unit for each block of columns. There must be at least one block."""
        matrix = np.vstack([block.T for block in (*fixed, *candidates)]).T
        widths = np.array([block.shape[1] for block in candidates], dtype=np.intp)
        n_fixed = matrix.shape[1] - widths.sum()
        return cls(matrix, np.arange(n_fixed, matrix.shape[1]), widths, np.arange(n_fixed))

    @property
    def n_units(self) -> int:
        return len(self.widths)

    @property
    def has_blocks(self) -> bool:
        """Whether any unit has more than one column."""
        return len(self.columns) > len(self.widths)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def owners(self) -> np.ndarray:
        """Each column's candidate unit, or -1. One more -1 at the end serves padding."""
        owners = np.full(self.matrix.shape[1] + 1, -1)
        owners[self.columns] = np.repeat(np.arange(self.n_units), self.widths)
        return owners

    def removable_owners(self, columns: np.ndarray) -> np.ndarray:
        """The `owners` of models' padded columns, with -1 for a unit that another one needs."""
        owners = self.owners[columns]
        removable = owners.copy()
        for higher, lower in self.needs:
            removable[(owners == lower) & (owners == higher).any(axis=1, keepdims=True)] = -1
        return removable

    def unit_columns(self, units: Subset | np.ndarray) -> np.ndarray:
        """The columns of these candidate units, unit after unit."""
        places = np.asarray(units, dtype=np.intp)
        if self.has_blocks:
            places = ranges(self.starts[places], self.widths[places])
        return self.columns[places]

    def model_columns(self, subset: Subset) -> np.ndarray:
        """The columns of one model, fixed ones included, in the matrix's order."""
        return np.sort(np.concatenate([self.fixed, self.unit_columns(subset)]))

    def columns_of(self, members: Members) -> np.ndarray:
        """Each model's columns as a row padded with -1, the fixed ones first."""
        if self.has_blocks:
            lengths = np.append(self.widths, 0)[members].sum(axis=1)
            columns = ragged(self.unit_columns(members[members >= 0]), lengths)
        else:
            columns = np.append(self.columns, -1)[members]
        if not len(self.fixed):
            return columns
        return np.hstack([np.tile(self.fixed, (len(members), 1)), columns])


def product_columns(term: Term, factors: dict[int, Any]) -> list[tuple[Any, ...]]:
    """The columns to multiply for each column of a term, given each unit's columns."""
    powers = [(unit, len(list(run))) for unit, run in groupby(term)]
    choices = product(*(factors[unit] for unit, _ in powers))
    return [
        tuple(
            chain.from_iterable([c] * power for c, (_, power) in zip(choice, powers, strict=True))
        )
        for choice in choices
    ]


def multiply(
    matrix: Matrix, products: Sequence[tuple[int, ...]], *, centred: bool = False
) -> np.ndarray:
    """A dense column for each tuple of the matrix's columns: their product.

    Beside all its lower terms, a product of `centred` factors spans the same model, and keeps the
    digits that factors far from zero would lose.
    """
    needed = sorted(set(chain.from_iterable(products)))
    factors = np.ascontiguousarray(dense(matrix[:, needed]).T)
    if centred:
        factors = factors - np.nanmean(factors, axis=1, keepdims=True)
    values = dict(zip(needed, factors, strict=True))
    result = np.empty((len(products), matrix.shape[0]))
    for row, columns in zip(result, products, strict=True):
        row[:] = reduce(np.multiply, [values[column] for column in columns])
    return result.T


def append_products(
    matrix: Matrix, products: Sequence[tuple[int, ...]], *, centred: bool = False
) -> Matrix:
    if not products:
        return matrix
    parts = [matrix, multiply(matrix, products, centred=centred)]
    return sparse.hstack(parts, format="csc") if sparse.issparse(matrix) else np.hstack(parts)


def uncentre(coef: np.ndarray, matrix: Matrix, products: Sequence[tuple[int, ...]]) -> np.ndarray:
    """Turn coefficients for centred products into those for plain ones, by multiplying them out.

    The last axis of `coef` is the intercept, the matrix's columns, and then the products.
    """
    means = np.asarray(matrix.mean(axis=0)).ravel()
    monomials = [(), *zip(range(len(means))), *products]
    plain = coef.copy()
    for place, factors in enumerate(products, start=1 + len(means)):
        for n_kept in range(len(factors)):
            for kept in combinations(range(len(factors)), n_kept):
                lower = monomials.index(tuple(factors[i] for i in kept))
                plain[..., lower] += coef[..., place] * np.prod(-means[np.delete(factors, kept)])
    return plain
