"""Ranks and least-squares fits for batches of models, given as padded rows of columns.

Inner products serve wherever they are accurate. A model with a small pivot has lost too many digits
in them, and is decomposed from its vectors instead.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .blocks import in_blocks
from .moments import Moments

NEGLIGIBLE = 1e-7
"""The singular value of unit-length columns below which they count as dependent, as in R."""
_DOUBTFUL = 1e-5
_IN_CACHE = 1 << 17


def factor(gram: np.ndarray) -> np.ndarray:
    """Overwrite the lower triangles of a stack (k, k, B) by Cholesky factors. Return the pivots.

    The batch is the last axis because LAPACK is slow on many small matrices, and stops at the
    first singular one. It gets only a few large ones.
    """
    if len(gram) > 32 + gram.shape[2]:
        with suppress(np.linalg.LinAlgError):
            lower = np.linalg.cholesky(gram.transpose(2, 0, 1)).transpose(1, 2, 0)
            if (squares := lower.diagonal().T ** 2).min(initial=1) > 1e-14:
                gram[:] = lower
                return squares
    pivots = np.empty(gram.shape[1:])
    for j, pivot in enumerate(pivots):
        column = gram[j:, j]
        column -= np.einsum("ikb,kb->ib", gram[j:, :j], gram[j, :j])
        pivot[:] = column[0]
        column /= np.sqrt(np.where(pivot > 1e-14, pivot, np.inf))
    return pivots


def add_to_diagonal(gram: np.ndarray, values: np.ndarray) -> None:
    places = np.arange(values.shape[1])
    gram[places, places] += values.T


class Fits(NamedTuple):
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
) -> Fits:
    """Fit y. `penalty` is each column's ridge weight.

    Where columns are dependent, the coefficients are the shortest once multiplied by `units`.
    """
    n_models, width = columns.shape
    fits = Fits(np.empty(n_models), np.zeros(columns.shape))
    with_y = np.column_stack([columns, np.full(n_models, moments.p)])
    # Padding and constant columns are zero. A penalty keeps them out of the way.
    ridge = (moments.is_constant + (0.0 if penalty is None else penalty))[columns]
    is_doubtful = np.empty(n_models, bool)
    for block in in_blocks(n_models, moments.cost(width + 1), _IN_CACHE + 64 * width**2):
        gram = moments.gram_blocks(with_y[block])
        add_to_diagonal(gram, ridge[block])
        pivots = factor(gram)
        fits.rss[block] = pivots[-1]
        smallest = pivots[:-1].min(axis=0, initial=1)
        is_doubtful[block] = smallest * np.maximum(pivots[-1], 0) < _DOUBTFUL
        if coef:
            fits.coef[block] = substitute_back(gram)
    for rows in _in_vector_blocks(is_doubtful, moments, width):
        lengths = None if units is None or not coef else units[columns[rows]]
        fits.rss[rows], fits.coef[rows] = _fit_vectors(
            moments.vectors(with_y[rows]), ridge[rows], lengths
        )
    np.maximum(fits.rss, moments.floor, out=fits.rss)
    return fits


def substitute_back(lower: np.ndarray) -> np.ndarray:
    coef = lower[-1, :-1].copy()
    for j in range(len(coef) - 1, -1, -1):
        coef[j] /= np.maximum(lower[j, j], NEGLIGIBLE)
        coef[:j] -= lower[j, :j] * coef[j]
    return coef.T


def _in_vector_blocks(is_chosen: np.ndarray, moments: Moments, width: int) -> list[np.ndarray]:
    """The chosen models' places, in blocks whose vectors fit in a temporary array."""
    if not len(chosen := np.flatnonzero(is_chosen)):
        return []
    length = min(len(moments.rows), moments.p + 1) if moments.is_tall else len(moments.rows)
    return [chosen[block] for block in in_blocks(len(chosen), (width + 1) * (length + width))]


def _triangles(vectors: np.ndarray, ridge: np.ndarray) -> Any:
    """Square R factors of each model's vectors (B, k, length), stacked on their penalties."""
    n_models, width, _ = vectors.shape
    penalties = np.zeros((n_models, width, width))
    places = np.arange(ridge.shape[1])
    penalties[:, places, places] = np.sqrt(ridge)
    return np.linalg.qr(np.concatenate([vectors, penalties], axis=2).mT, mode="r")


def _fit_vectors(vectors: np.ndarray, ridge: np.ndarray, lengths: np.ndarray | None) -> Fits:
    triangles = _triangles(vectors, ridge)
    left, values, right = np.linalg.svd(triangles[:, :-1, :-1])
    along = np.einsum("bij,bi->bj", left, triangles[:, :-1, -1])
    is_null = values < NEGLIGIBLE
    rss = triangles[:, -1, -1] ** 2 + (along**2 * is_null).sum(axis=1)
    coef = np.einsum("bj,bjk->bk", along / np.where(is_null, np.inf, values), right)
    rss[is_rounding(rss, coef)] = 0
    if lengths is None:
        return Fits(rss, coef)
    for model in np.flatnonzero(is_null.any(axis=1)):
        null = right[model, is_null[model]].T
        null[np.abs(null) < 1e-12] = 0
        length = lengths[model]
        coef[model] -= null @ np.linalg.lstsq(null * length[:, None], coef[model] * length)[0]
    return Fits(rss, coef)


def is_rounding(rss: Any, coef: np.ndarray) -> Any:
    """Whether a fit is exact. Large coefficients magnify what is left of one."""
    return rss < 1e-28 * np.vecdot(coef, coef)


def spans(
    moments: Moments, columns: np.ndarray, owners: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's rank, and whether it has a unit that adds nothing to that rank.

    `owners` gives the unit of each of some models' columns, or -1 where that unit cannot leave.
    """
    is_padding = columns < 0
    ranks = columns.shape[1] - np.count_nonzero(is_padding, axis=1)
    is_redundant = np.zeros(len(columns), bool)
    if moments.is_full_rank or not columns.size:
        return ranks, is_redundant
    is_doubtful = np.empty(len(columns), bool)
    for block in in_blocks(len(columns), moments.cost(columns.shape[1])):
        gram = moments.gram_blocks(columns[block])
        add_to_diagonal(gram, is_padding[block])
        is_doubtful[block] = factor(gram).min(axis=0) < _DOUBTFUL
    for rows in _in_vector_blocks(is_doubtful, moments, columns.shape[1]):
        triangles = _triangles(moments.vectors(columns[rows]), is_padding[rows].astype(float))
        _, values, right = np.linalg.svd(triangles)
        is_null = values < NEGLIGIBLE
        ranks[rows] -= np.count_nonzero(is_null, axis=1)
        null = right * is_null[:, :, None]
        is_redundant[rows] = _has_redundant_unit(null.mT @ null, owners(columns[rows]))
    return ranks, is_redundant


def _has_redundant_unit(onto_null: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A unit is redundant when the null space can cancel any combination of its columns."""
    same_unit = owners[:, :, None] == owners[:, None, :]
    pivots = factor(np.ascontiguousarray((onto_null * same_unit).transpose(1, 2, 0))).T
    is_needed = (same_unit & (pivots < 1e-8)[:, None, :]).any(axis=2)
    return (~is_needed & (owners >= 0)).any(axis=1)


def leverages(moments: Moments, columns: np.ndarray, *, centred: bool) -> np.ndarray:
    """How much one observation of each row pulls its own fitted value: (B, n)."""
    basis, values, _ = np.linalg.svd(
        moments.vectors(columns, compact=False).mT, full_matrices=False
    )
    pulls = np.einsum("bik,bik,bk->bi", basis, basis, values >= NEGLIGIBLE)
    return pulls / moments.weights[moments.rows] + centred / moments.total_weight
