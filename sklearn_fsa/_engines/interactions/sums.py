"""The sums over rows that make an interaction model's Gram matrix.

The model of a *base* of factors and one more numeric factor x has the base's terms, and each
times x. So its Gram matrix holds only sums of (a product of the base's columns) times 1, x or x
squared, and three matrix products over the rows give those for every x at once.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._data.subsets import Subset
from ..._numerics import dense
from ..._problem.problem import Problem
from ..._terms.term import hierarchy, monomials


class GramLayout(NamedTuple):
    """Where the Gram matrix's entries come from, for bases of one shape."""

    monomials: list[tuple[int, ...]]
    """Products of the fixed columns, the base's and y. Each follows its prefix."""
    needed: list[np.ndarray]
    """The monomials whose sums with 1, x and x squared are needed."""
    entries: np.ndarray
    """Each entry's place among those sums, laid end to end."""
    top_width: int


@lru_cache(maxsize=256)
def layout_of(n_fixed: int, shape: Subset, widths: tuple[int, ...]) -> GramLayout:
    """`shape` is the base with its units renumbered from 0, and `widths` are theirs."""
    ends = (n_fixed + np.cumsum(widths, dtype=int)).tolist()
    factors = {unit: range(end - widths[unit], end) for unit, end in enumerate(ends)}
    blocks: list[list[tuple[int, ...]]] = [
        [()],
        *(monomials(term, factors) for term in hierarchy([shape])),
    ]
    base = [product for block in blocks for product in block]
    y = (n_fixed + sum(widths),)
    columns = [(0, ()), *((0, (f,)) for f in range(n_fixed)), *((0, b) for b in base[1:])]
    columns += [*((1, b) for b in base), (0, y)]
    pairs = [[(i + j, tuple(sorted(a + b))) for j, b in columns] for i, a in columns]
    sums = sorted({pair for row in pairs for pair in row})
    prefixes = sorted({m[:length] for _, m in sums for length in range(len(m) + 1)})
    needed = [np.array([prefixes.index(m) for p, m in sums if p == power]) for power in range(3)]
    entries = np.array([[sums.index(pair) for pair in row] for row in pairs])
    return GramLayout(prefixes, needed, entries, len(blocks[-1]))


class ProductSums:
    """Holds the design's columns as rows, standardised, with zero for a missing value."""

    def __init__(self, problem: Problem, gaps: dict[int, np.ndarray]) -> None:
        design, rows = problem.design, problem.rows
        self._design, self._weights, self._gaps = design, rows.weights, gaps
        self._values = _standardised(np.array(dense(design.matrix).T, order="C"))
        singles = self._values[design.columns[design.starts]] * (design.widths == 1)[:, None]
        self._powers = singles, singles**2
        y = rows.y - (0 if rows.offset is None else rows.offset)
        self._y, self.y_variance = (y - y.mean()) / y.std(), y.var()
        lacking = np.array(list(gaps.values())).reshape(-1, len(y))
        self._gappy_units = np.array(list(gaps), dtype=np.intp)
        self._gappy_rows = np.flatnonzero(lacking.any(axis=0))
        self._lacking = lacking[:, self._gappy_rows].astype(float)

    def __call__(self, layout: GramLayout, bases: list[Subset], units: slice) -> np.ndarray:
        """The layout's sums over each model's complete rows: (sums, bases, units)."""
        monomials, (plain, *others) = self._monomials(layout, bases), layout.needed
        n_rows, n_units = len(self._y), units.stop - units.start
        sums = np.empty((sum(map(len, layout.needed)), len(bases), n_units))
        constant, *rest = np.split(sums, np.cumsum([len(plain), len(others[0])]))
        constant[:] = (monomials @ np.ones(n_rows))[plain, :, None]
        places = self._gappy_units - units.start
        if len(gappy := np.flatnonzero((places >= 0) & (places < n_units))):
            lost = monomials[:, :, self._gappy_rows][plain] @ self._lacking[gappy].T
            constant[:, :, places[gappy]] -= lost
        for out, needed, powers in zip(rest, others, self._powers, strict=True):
            factors = monomials[needed].reshape(-1, n_rows)
            np.matmul(factors, powers[units].T, out=out.reshape(-1, n_units))
        return sums

    def _monomials(self, layout: GramLayout, bases: list[Subset]) -> np.ndarray:
        """Weighted, and zero where a base lacks a row: (monomials, bases, rows)."""
        design = self._design
        columns = [[*design.fixed, *design.unit_columns(tuple(sorted(set(b))))] for b in bases]
        factors = [*self._values[np.array(columns, dtype=np.intp).T], self._y]
        monomials = np.empty((len(layout.monomials), len(bases), len(self._y)))
        monomials[0] = self._weights
        for row, base in zip(monomials[0], bases, strict=True):
            for unit in self._gaps.keys() & base:
                row[self._gaps[unit]] = 0
        made = dict(zip(layout.monomials, monomials, strict=True))
        for monomial in layout.monomials[1:]:
            np.multiply(made[monomial[:-1]], factors[monomial[-1]], out=made[monomial])
        return monomials


def _standardised(values: np.ndarray) -> np.ndarray:
    is_missing = np.isnan(values)
    # Subtracting a value of its own first makes a constant row exactly zero.
    values -= values[np.arange(len(values)), is_missing.argmin(axis=1), None]
    values[is_missing] = 0
    counts = np.maximum((~is_missing).sum(axis=1, keepdims=True), 1)
    values -= values.sum(axis=1, keepdims=True) / counts
    values[is_missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])
    values /= np.where(spread > 0, spread, np.inf)[:, None]
    return values
