"""Standardised columns and their inner products, without a standardised copy of the data."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._runtime import limits
from .blocks import BLOCK, Matrix, dense, in_blocks
from .rounding import (
    ACCURACY,
    CLEAR_EIGENVALUE,
    LEAST_RANK_TOLERANCE,
    are_single,
    gram_error,
    least_rss,
    rank_tolerances,
    stored_error,
)

_CONSTANT = 1e-12
"""A spread is a difference of sums of squares. At this share of them it has no correct digit."""


def remove_large_means(X: Matrix) -> tuple[Matrix, np.ndarray]:
    """Subtract a value of its own from each column whose mean would swamp its spread.

    The subtraction is exact, so constant columns become zero. X is copied only if it must change.
    """
    sample = dense(X[:: max(1, X.shape[0] // 16)])
    lowest = sample.min(axis=0)
    shift = np.where(np.abs(lowest) > 10 * (sample.max(axis=0) - lowest), lowest, 0.0)
    if not shift.any():
        return X, shift
    if sparse.issparse(X):
        ones = sparse.csc_array(np.ones((X.shape[0], 1)))
        return sparse.csc_array(X - ones @ sparse.csc_array(shift[None])), shift
    return X - shift, shift


def _check_gram(n_columns: int) -> None:
    subject = f"The inner products of {n_columns:,} columns"
    limits.check_memory(n_columns**2, subject, "Use fewer columns, or smaller models.")


def _weighted_squares(X: Matrix, weights: np.ndarray) -> np.ndarray:
    return weights @ X.multiply(X) if sparse.issparse(X) else np.einsum("i,ij,ij->j", weights, X, X)


class Moments:
    """The weighted columns of X and then y, centred and of unit length.

    Column p is y, and column -1 is zero, so that padded lists of columns need no special care.
    Rows of weight zero take no part, which lets folds share one X. A test fold is centred and
    scaled `like` its training fold. `shift` is what `remove_large_means` took from X.
    """

    def __init__(
        self,
        X: Matrix,
        y: np.ndarray,
        weights: np.ndarray | None,
        *,
        centred: bool,
        like: Self | None = None,
        shift: np.ndarray | None = None,
    ) -> None:
        self.X, self.y = X, y
        n_rows, self.p = X.shape
        self.shift = np.zeros(self.p) if shift is None else shift
        self.weights = np.ones(n_rows) if weights is None else weights
        self.rows = np.flatnonzero(self.weights)
        self.total_weight = float(self.weights.sum())
        self.is_tall = self.p <= max(128, min(len(self.rows), 1000))
        self._is_weighted = weights is not None
        self._gram_rows: dict[int, np.ndarray] = {}
        self.centre: np.ndarray
        self.scale: np.ndarray
        self.centre, self.scale = (like.centre, like.scale) if like else self._standardise(centred)
        self.is_constant = self.scale == 0
        self.inverse_scale = 1 / np.where(self.is_constant, np.inf, self.scale)

    def _standardise(self, centred: bool) -> tuple[np.ndarray, np.ndarray]:
        y_mean = self.weights @ self.y / self.total_weight if centred else 0.0
        means = self._sums / self.total_weight if centred else np.zeros(self.p)
        spread = self._squares - self.total_weight * means**2
        spread[spread <= _CONSTANT * self._squares] = 0
        y_spread = self.weights @ (self.y - y_mean) ** 2
        return np.append(means, [y_mean, 0]), np.sqrt(np.append(spread, [y_spread, 0]))

    @cached_property
    def _sums(self) -> np.ndarray:
        return self.weights @ self.X

    @cached_property
    def _squares(self) -> np.ndarray:
        if self._is_weighted or sparse.issparse(self.X):
            return _weighted_squares(self.X, self.weights)
        return np.einsum("ij,ij->j", self.X, self.X)

    def standardised(self, columns: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """These columns, unweighted, as the rows of a new array. `rows` default to all in use."""
        rows = self.rows if rows is None else rows
        values = np.empty((len(columns), len(rows)))
        if self.p:
            values[:] = self._take(rows, np.minimum(columns, self.p - 1)).T
        values[columns == self.p] = self.y[rows]
        values[columns < 0] = 0
        values -= self.centre[columns, None]
        values *= self.inverse_scale[columns, None]
        return values

    def _take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if rows is self.rows and len(rows) == self.X.shape[0]:
            return dense(self.X[:, columns])
        if sparse.issparse(self.X) or len(columns) * self.X.shape[0] < len(rows) * self.p:
            return dense(self.X[:, columns][rows])
        return self.X[rows][:, columns]

    def weighted(self, columns: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """As `standardised`, times the roots of the weights."""
        values = self.standardised(columns, rows)
        if self._is_weighted:
            values *= np.sqrt(self.weights[self.rows if rows is None else rows])
        return values

    def _row_blocks(self) -> Iterator[np.ndarray]:
        everything = np.arange(self.p + 1)
        for block in in_blocks(len(self.rows), self.p, max(BLOCK // 8, 2 * self.p**2)):
            yield self.weighted(everything, self.rows[block])

    @cached_property
    def gram(self) -> np.ndarray:
        """The inner products of all columns, y and the zero column included."""
        _check_gram(self.p)
        gram = np.zeros((self.p + 2, self.p + 2))
        if sparse.issparse(self.X):
            for block in in_blocks(self.p + 1, self.X.shape[0]):
                gram[:-1, :-1][block] = self._products(np.arange(self.p + 1)[block])
            return gram
        for values in self._row_blocks():
            gram[:-1, :-1] += values @ values.T
        return gram

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The squared length of each column of X, and of y."""
        if self.is_tall:
            return self.gram.diagonal()[:-1]
        spread = self._about_centre(self._squares, self._sums, self.total_weight)
        y_spread = self.weights @ (self.y - self.centre[-2]) ** 2
        return np.append(spread, y_spread) * self.inverse_scale[:-1] ** 2

    def _products(self, columns: np.ndarray) -> np.ndarray:
        return self.products(self.standardised(columns) * self.weights[self.rows])

    def products(self, values: np.ndarray) -> np.ndarray:
        """Sums of `values` (m, rows in use) times each column and y, by one pass over X."""
        values = self._on_all_rows(values)
        products = np.empty((len(values), self.p + 1))
        products[:, :-1] = values @ self.X
        products[:, :-1] -= values.sum(axis=1)[:, None] * self.centre[:-2]
        products[:, -1] = values @ (self.y - self.centre[-2])
        products *= self.inverse_scale[:-1]
        return products

    def squares(self, values: np.ndarray) -> np.ndarray:
        """As `products`, for the squares of X's columns."""
        values = self._on_all_rows(values)
        squares = np.array([_weighted_squares(self.X, each) for each in values])
        spread = self._about_centre(squares, values @ self.X, values.sum(axis=1)[:, None])
        return spread * self.inverse_scale[:-2] ** 2

    def _about_centre(self, squares: np.ndarray, sums: np.ndarray, weight: Any) -> np.ndarray:
        """Weighted squares of X's centred columns, from their raw squares and sums."""
        centre = self.centre[:-2]
        return squares - centre * (2 * sums - weight * centre)

    def _on_all_rows(self, values: np.ndarray) -> np.ndarray:
        if len(self.rows) == self.X.shape[0]:
            return values
        spread = np.zeros((len(values), self.X.shape[0]))
        spread[:, self.rows] = values
        return spread

    @cached_property
    def extents(self) -> np.ndarray:
        """Each column's greatest absolute value, or more."""
        ends = np.array([dense(self.X.min(axis=0)).ravel(), dense(self.X.max(axis=0)).ravel()])
        return np.abs(ends - self.centre[:-2]).max(axis=0) * self.inverse_scale[:-2]

    def gram_rows(self, columns: np.ndarray) -> np.ndarray:
        """These columns' inner products with each column of X, and with y."""
        if self.is_tall:
            return self.gram[columns, :-1]
        known = self.fetch(columns)
        return np.array([known[column] for column in columns.tolist()]).reshape(-1, self.p + 1)

    def fetch(self, columns: np.ndarray) -> dict[int, np.ndarray]:
        """Compute together those of these Gram rows that are not kept already."""
        known = self._gram_rows
        if self.is_tall:
            return known
        if len(known) * self.p > max(self.X.size, 8 * BLOCK):
            known = self._gram_rows = {}
        if new := sorted(set(columns.tolist()).difference(known)):
            known.update(zip(new, self._products(np.array(new)), strict=True))
        return known

    def gram_blocks(self, columns: np.ndarray) -> np.ndarray:
        """The Gram matrix of each row of `columns` (B, k), with the batch last: (k, k, B)."""
        if self.is_tall:
            places = np.ascontiguousarray(columns.T) % (self.p + 2)
            return self.gram.take(places[:, None] * (self.p + 2) + places)
        _check_gram(columns.shape[1])
        values = self.vectors(columns, compact=False)
        return np.ascontiguousarray((values @ values.mT).transpose(1, 2, 0))

    def gram_of(self, columns: np.ndarray) -> np.ndarray:
        """The Gram matrix of one list of columns, as a new array."""
        if self.is_tall:
            return self.gram[columns].take(columns, axis=1)
        _check_gram(len(columns))
        values = self.weighted(columns)
        return values @ values.T

    def cost(self, width: int) -> int:
        """The elements that `gram_blocks` needs for each list of `width` columns."""
        return width * (width if self.is_tall else max(width, len(self.rows)))

    def vectors(self, columns: np.ndarray, *, compact: bool = True) -> np.ndarray:
        """Vectors with the inner products of these columns, along a new last axis.

        If `compact`, they are no longer than they must be, so that their use does not depend on n.
        """
        if compact and self.is_tall and len(self.rows) > self.p + 1:
            return self._triangle[columns]
        needed, places = np.unique(columns, return_inverse=True)
        if sparse.issparse(self.X):
            subject = f"A dense copy of {len(needed):,} sparse columns"
            remedy = "Use fewer columns, or FeasibleSolutionSelector with a small size."
            limits.check_memory(len(needed) * len(self.rows), subject, remedy)
        return self.weighted(needed)[places.reshape(columns.shape)]

    def vector_blocks(self, is_chosen: np.ndarray, width: int) -> list[np.ndarray]:
        """The chosen models' places, in blocks whose `vectors` fit in a temporary array."""
        if not len(chosen := np.flatnonzero(is_chosen)):
            return []
        length = min(len(self.rows), self.p + 1) if self.is_tall else len(self.rows)
        return [chosen[block] for block in in_blocks(len(chosen), (width + 1) * (length + width))]

    @cached_property
    def _triangle(self) -> np.ndarray:
        """The transposed R of a QR decomposition, which keeps digits that the Gram matrix loses."""
        triangle: Any
        if self.is_well_conditioned:
            triangle = np.linalg.cholesky(self.gram[:-1, :-1], upper=True)
        else:
            triangle = np.empty((0, self.p + 1))
            for values in self._row_blocks():
                triangle = np.linalg.qr(np.vstack([triangle, values.T]), mode="r")
        return np.vstack([triangle.T, np.zeros(len(triangle))])

    def exceeds(self, eigenvalue: float, *, with_y: bool = False) -> bool:
        """Whether all the Gram matrix's eigenvalues are known to be above this one."""
        if not self.is_tall:
            return False
        size = self.p + with_y
        try:
            np.linalg.cholesky(self.gram[:size, :size] - eigenvalue * np.eye(size))
        except np.linalg.LinAlgError:
            return False
        return True

    @cached_property
    def is_full_rank(self) -> bool:
        """Whether the Gram matrix alone shows that all the columns are independent."""
        return self.exceeds(CLEAR_EIGENVALUE)

    @cached_property
    def is_well_conditioned(self) -> bool:
        """Whether the Gram matrix gives every model's fit accurately."""
        return self.exceeds(self.gram_error / ACCURACY, with_y=True)

    @cached_property
    def gram_error(self) -> float:
        """The error in `gram_blocks`. Sparse columns are centred only after they are multiplied."""
        is_late = self.is_tall and sparse.issparse(self.X)
        return gram_error(len(self.rows)) * (self._greatest_magnitude if is_late else 1)

    @cached_property
    def gram_row_error(self) -> float:
        """The error in `gram_rows` and `diagonal`, which a wide X gives before it is centred."""
        return self.gram_error * (1 if self.is_tall else self._greatest_magnitude**2)

    @cached_property
    def _greatest_magnitude(self) -> float:
        return float(self._magnitudes(self.centre)[: self.p].max(initial=1))

    def _magnitudes(self, centre: np.ndarray) -> np.ndarray:
        """The standardised columns' lengths, had they kept this centre."""
        return np.hypot(1, centre * self.inverse_scale * self.total_weight**0.5)

    @cached_property
    def stored_errors(self) -> np.ndarray:
        """How far storing it may have moved each column."""
        magnitudes = self._magnitudes(self.centre + np.pad(self.shift, (0, 2)))
        return stored_error(magnitudes, np.pad(are_single(self.X, self.shift), (0, 2)))

    @cached_property
    def tolerances(self) -> np.ndarray:
        """Each column's tolerance in the rank test."""
        if self.is_full_rank:  # Any will do, which saves a pass over X.
            return np.full(self.p + 2, LEAST_RANK_TOLERANCE)
        return rank_tolerances(self.stored_errors)

    @cached_property
    def floor(self) -> float:
        """The share of y's spread below which a residual sum of squares is rounding error."""
        return least_rss(float(self._magnitudes(self.centre)[self.p]))
