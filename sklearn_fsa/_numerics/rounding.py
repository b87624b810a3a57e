"""The one model of rounding errors, for columns of unit length.

**From inner products.** A computed Gram matrix is G + E, where v'Ev is at most `gram_error` times
v'v. So the squared length of a combination v of the columns is off by at most that much, and its
relative error is at most `gram_error` over G's least eigenvalue. Pivots do not show this: they may
all be large while the eigenvalue is tiny. The *inflation* does. It is the trace of G's inverse,
which is the sum of the variance inflation factors, and at least one over the least eigenvalue.

**From vectors.** A QR decomposition is exact for columns that are each off by `VECTOR_ERROR`. So
the length of a combination, and not its square, is off by at most that much times the length of v.

**In the data.** Storing a value rounds it. That matters only to the rank, for which each column
has a tolerance: see `rank`.

The first two are the usual backward errors (Higham, Accuracy and Stability of Numerical Algorithms,
chapters 10 and 19), with constants that describe what happens and not the worst case.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from .blocks import Matrix, in_blocks

EPSILON = float(np.finfo(np.float64).eps)

VECTOR_ERROR = 1e-14
"""Exactly dependent columns of real tables leave singular values of 1e-16 up to about this."""

ACCURACY = 1e-10
"""The relative error allowed in a sum of squares. Scores that are closer than this are ties."""

COEFFICIENT_ACCURACY = 1e-9
"""The relative error allowed in coefficients. Nothing is ranked by them, so it may be larger."""

MOST_RELATIVE_ERROR = 1e-2
"""Error estimates are of the first order, so they hold only while they are below this."""

ZERO_PIVOT = 1e-14
"""A pivot of a Gram matrix that is no larger has no correct digit."""

SUSPECT_PIVOT = 1e-11
"""A pivot that is no larger may be an exact dependence, magnified by large coefficients. This only
says where to look: the rank test confirms it, and one that is missed shows in the inflation."""

CLEAR_EIGENVALUE = 1e-9
"""Above this, an eigenvalue of a Gram matrix is far from both its error and any rank tolerance."""

LEAST_RANK_TOLERANCE = 1e-11
"""A thousand times `VECTOR_ERROR`: a column that is kept has a few correct digits of its own."""

GREATEST_RANK_TOLERANCE = 1e-7
"""R's `lm` uses this for every column. However coarse the data, no more than that is dropped."""

_STORED_ERROR = 32 * EPSILON
"""Enough for a total of many parts, or for a value that was written with 15 digits."""
_WHOLE_IN_SINGLE = 2**24
"""Float32 holds every whole number up to this one, so those were never rounded."""


def gram_error(n_rows: int) -> float:
    """The error in inner products over so many rows. BLAS adds them up in blocks of hundreds."""
    return EPSILON * (8 + math.sqrt(n_rows) / 16)


def is_accurate(
    error: np.ndarray | float, of_x: np.ndarray, of_y: np.ndarray, *, coef: bool = False
) -> np.ndarray:
    """Whether fits from inner products with this `error` are good enough, or with `coef` their
    coefficients too. `of_x` is the inflation of their columns, and `of_y` what y adds to it.

    With v the residual's coefficients, y adds v'v / rss, which scales the relative error in rss.
    That in the fitted values goes with the geometric mean of it and the total inflation, and that
    in the coefficients with the inflation of the columns.
    """
    is_close = error * np.sqrt(of_y * (of_x + of_y)) <= ACCURACY
    return is_close & (error * of_x <= COEFFICIENT_ACCURACY) if coef else is_close


def stored_error(magnitudes: np.ndarray, is_single: np.ndarray) -> np.ndarray:
    """How far storing them may have moved columns, once they are centred and of unit length.

    `magnitudes` are their lengths before centring, on that scale. `is_single` marks float32 data.
    """
    error = np.maximum(_STORED_ERROR * magnitudes, 10 * VECTOR_ERROR)
    return np.where(is_single, np.maximum(error, GREATEST_RANK_TOLERANCE), error)


def are_single(X: Matrix, shift: np.ndarray) -> np.ndarray:
    """Which columns of X + shift were rounded to float32, as far as their values show."""
    if sparse.issparse(X):
        return _are_single_sparse(X.tocsc(), shift)
    is_single = _fit_single(X[:8] + shift)
    suspects = np.flatnonzero(is_single)
    for block in in_blocks(len(suspects), X.shape[0]):
        values = X[:, suspects[block]] + shift[suspects[block]]
        is_single[suspects[block]] = _fit_single(values) & ~_are_whole(values)
    return is_single


def _are_single_sparse(X: Matrix, shift: np.ndarray) -> np.ndarray:
    """The same from the stored entries, and one zero for each column that has any other."""
    (n_rows, p), counts = X.shape, np.diff(X.indptr)
    owners = np.append(np.repeat(np.arange(p), counts), np.flatnonzero(counts < n_rows))
    values = (np.pad(X.data, (0, len(owners) - len(X.data))) + shift[owners])[None]
    n_double = np.bincount(owners, ~_fit_single(values), p)
    return (n_double == 0) & (np.bincount(owners, ~_are_whole(values), p) > 0)


def _are_whole(values: np.ndarray) -> np.ndarray:
    return ((values == np.rint(values)) & (np.abs(values) <= _WHOLE_IN_SINGLE)).all(axis=0)


def _fit_single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (values == values.astype(np.float32)).all(axis=0)


def rank_tolerances(stored_errors: np.ndarray) -> np.ndarray:
    """The tolerances in the rank test of columns with these `stored_error`s."""
    return np.clip(stored_errors, LEAST_RANK_TOLERANCE, GREATEST_RANK_TOLERANCE)


def column_tolerances(X: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The same for X's columns, once they are standardised by these means and deviations."""
    is_single = are_single(X, np.zeros(X.shape[1]))
    return rank_tolerances(stored_error(np.hypot(1, means / deviations), is_single))


def is_exact_fit(rss: Any, coef: np.ndarray) -> Any:
    """Whether a residual sum of squares from vectors is no more than their rounding error."""
    return rss < VECTOR_ERROR**2 * np.vecdot(coef, coef)


def least_rss(magnitude: float) -> float:
    """The share of y's spread below which all fits count as exact, and so tie.

    `magnitude` is y's length before centring, over its length after.
    """
    return LEAST_RANK_TOLERANCE**2 + (4 * EPSILON * magnitude) ** 2
