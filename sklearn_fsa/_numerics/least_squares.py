"""Least-squares fits for batches of models, given as padded rows of columns.

Inner products serve wherever the error model says that they are accurate. Any other model is
decomposed from its vectors.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .blocks import in_blocks
from .factorisations import (
    add_to_diagonal,
    factor,
    factor_with_inflations,
    penalised_triangles,
    substitute_back,
)
from .moments import Moments
from .rank import WIDEST_IN_A_BATCH, GramBasis, ScaledSVD, are_independent, without_noise
from .rounding import ACCURACY, is_accurate, is_exact_fit

_IN_CACHE = 1 << 17


class LeastSquaresFits(NamedTuple):
    """The fits of a batch of models."""

    rss: np.ndarray
    """As a share of y's spread, with the penalty included."""
    coef: np.ndarray
    """For the standardised columns and y, shaped like the columns. Zero unless asked for."""


def fit_least_squares(
    moments: Moments,
    columns: np.ndarray,
    penalty: np.ndarray | None = None,
    *,
    coef: bool = False,
    units: np.ndarray | None = None,
) -> LeastSquaresFits:
    """Fit y. `penalty` is each column's ridge weight.

    Where columns are dependent, the coefficients are the shortest once multiplied by `units`.
    """
    n_models, width = columns.shape
    fits = LeastSquaresFits(np.empty(n_models), np.zeros(columns.shape))
    with_y = np.column_stack([columns, np.full(n_models, moments.p)])
    # Padding and constant columns are zero. A penalty keeps them out of the way.
    ridge = (moments.is_constant + (0.0 if penalty is None else penalty))[columns]
    lengths = units[columns] if coef and units is not None else None
    if width > WIDEST_IN_A_BATCH:
        is_small = (columns[:, WIDEST_IN_A_BATCH:] < 0).all(axis=1)
        is_sure = is_small | _fit_each(moments, with_y, ridge, lengths, fits, coef, ~is_small)
        if is_small.any():
            small = columns[is_small, :WIDEST_IN_A_BATCH]
            found = fit_least_squares(moments, small, penalty, coef=coef, units=units)
            fits.rss[is_small], fits.coef[is_small, :WIDEST_IN_A_BATCH] = found
    else:
        is_sure = _fit_together(moments, with_y, ridge, fits, coef)
    for rows in moments.vector_blocks(~is_sure, width):
        fits.rss[rows], fits.coef[rows] = _fit_vectors(
            moments, with_y[rows], ridge[rows], None if lengths is None else lengths[rows]
        )
    np.maximum(fits.rss, moments.floor, out=fits.rss)
    return fits


def _fit_together(
    moments: Moments, with_y: np.ndarray, ridge: np.ndarray, fits: LeastSquaresFits, coef: bool
) -> np.ndarray:
    """Fill in `fits` from a stack of Gram matrices. Return which are accurate."""
    n_models, width = with_y.shape
    is_sure = np.ones(n_models, bool)
    for block in in_blocks(n_models, moments.cost(width), _IN_CACHE + 64 * width**2):
        gram = moments.gram_blocks(with_y[block])
        add_to_diagonal(gram, ridge[block])
        if moments.is_well_conditioned:
            pivots = factor(gram)
        else:
            pivots, added = factor_with_inflations(gram, ACCURACY / moments.gram_error)
            is_sure[block] = is_accurate(
                moments.gram_error, added[:-1].sum(axis=0), added[-1], coef=coef
            )
        fits.rss[block] = pivots[-1]
        if coef:
            fits.coef[block] = substitute_back(gram)
    return is_sure


def _fit_each(
    moments: Moments,
    with_y: np.ndarray,
    ridge: np.ndarray,
    lengths: np.ndarray | None,
    fits: LeastSquaresFits,
    coef: bool,
    is_large: np.ndarray,
) -> np.ndarray:
    """As `_fit_together`, for the large models, which may have dependent columns."""
    of_x, of_y = np.full((2, len(with_y)), np.inf)
    for model, padded in zip(np.flatnonzero(is_large), with_y[is_large], strict=True):
        own, is_own = padded[padded >= 0], padded[:-1] >= 0
        gram = moments.gram_of(own)
        gram.flat[: -1 : len(gram) + 1] += ridge[model, is_own]
        if (basis := GramBasis.of(moments, own[:-1], gram[:-1, :-1])) is None:
            continue
        along = basis.inverse @ gram[-1, :-1]
        rss, found = gram[-1, -1] - along @ along, along @ basis.inverse
        if rss > 0:
            of_x[model] = np.vdot(basis.inverse, basis.inverse)
            fits.rss[model], of_y[model] = rss, (1 + found @ found) / rss
            if lengths is not None and len(basis.null):
                found = shortest(found, basis.null, lengths[model, is_own])
            fits.coef[model, is_own] = found
    return is_accurate(moments.gram_error, of_x, of_y, coef=coef)


def _fit_vectors(
    moments: Moments, with_y: np.ndarray, ridge: np.ndarray, lengths: np.ndarray | None
) -> LeastSquaresFits:
    triangles = penalised_triangles(moments.vectors(with_y), ridge)
    of_x, of_y, rss = triangles[:, :-1, :-1], triangles[:, :-1, -1], triangles[:, -1, -1] ** 2
    coef, is_clear = np.empty(of_y.shape), are_independent(of_x)
    coef[is_clear] = np.linalg.solve(of_x[is_clear], of_y[is_clear, :, None])[..., 0]
    if len(rest := np.flatnonzero(~is_clear)):
        tolerances = moments.tolerances[with_y[rest, :-1]]
        found = ScaledSVD.of(of_x[rest], tolerances)
        along, right = np.vecdot(found.left.mT, of_y[rest, None]), found.right / tolerances[:, None]
        rss[rest] += np.vecdot(along, along * found.is_null)
        along /= np.where(found.is_null, np.inf, found.values)
        coef[rest] = np.vecdot(right.mT, along[:, None])
        for model, directions, is_null in zip(rest, right, found.is_null, strict=True):
            if lengths is not None and is_null.any():
                null = without_noise(directions[is_null])
                coef[model] = shortest(coef[model], null, lengths[model])
    rss[is_exact_fit(rss, coef)] = 0
    return LeastSquaresFits(rss, coef)


def shortest(coef: np.ndarray, null: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Add to each row of `coef` the `null` combination that makes it shortest, times `lengths`."""
    steps = linalg.lstsq((null * lengths).T, (coef * lengths).T, lapack_driver="gelsy")[0]
    return coef - steps.T @ null


def leverages(moments: Moments, columns: np.ndarray, *, centred: bool) -> np.ndarray:
    """The diagonal of each model's hat matrix, for one observation of each row: (B, n)."""
    found = ScaledSVD.of(moments.vectors(columns, compact=False).mT, moments.tolerances[columns])
    squares = np.einsum("bik,bik,bk->bi", found.left, found.left, ~found.is_null)
    return squares / moments.weights[moments.rows] + centred / moments.total_weight
