"""Factorisations of stacks of matrices, none of which fails on a singular one."""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dpstrf, dtrtri

from .rounding import SUSPECT_PIVOT, ZERO_PIVOT

_SMALL = 32
"""Up to this order, one call of LAPACK inverts a triangle faster than its halves would."""


def factor(gram: np.ndarray) -> np.ndarray:
    """Overwrite the lower triangles of a stack (k, k, B) by Cholesky factors. Return the pivots.

    The batch is the last axis because LAPACK is slow on many small matrices, and stops at the
    first singular one. Here, a column whose pivot vanishes becomes zero.
    """
    pivots = np.empty(gram.shape[1:])
    for j, pivot in enumerate(pivots):
        column = gram[j:, j]
        column -= np.einsum("ikb,kb->ib", gram[j:, :j], gram[j, :j])
        pivot[:] = column[0]
        column /= np.sqrt(np.where(pivot > ZERO_PIVOT, pivot, np.inf))
    return pivots


def add_to_diagonal(gram: np.ndarray, values: np.ndarray) -> None:
    """Add `values` (B, m) to the first m diagonal entries of a stack (k, k, B)."""
    places = np.arange(values.shape[1])
    gram[places, places] += values.T


def substitute_back(lower: np.ndarray) -> np.ndarray:
    """After `factor`: the coefficients (B, k - 1) of the last column on the others."""
    coef = lower[-1, :-1].copy()
    for j in range(len(coef) - 1, -1, -1):
        coef[j] /= np.maximum(lower[j, j], ZERO_PIVOT**0.5)
        coef[:j] -= lower[j, :j] * coef[j]
    return coef.T


def factor_with_inflations(gram: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
    """As `factor`. Also return what each column adds to the inflation of the earlier ones, (k, B).

    Where the total is certain to be below `enough`, this is an upper bound instead. With a unit
    diagonal, all eigenvalues but the least have a product below e, so the least is above det / e.
    """
    size, squares = len(gram), np.einsum("iib->ib", gram).copy()
    pivots = factor(gram)
    is_regular = (pivots > ZERO_PIVOT).all(axis=0)
    with np.errstate(all="ignore"):
        bound = np.where(is_regular, np.e / np.prod(pivots / squares, axis=0), np.inf)
    added = np.tile(bound, (size, 1))
    if len(rest := np.flatnonzero(is_regular & (bound > enough / size))):
        lower, inverse = gram.take(rest, axis=2), np.zeros((size, size, len(rest)))
        for j, (row, square) in enumerate(zip(inverse, squares[:, rest], strict=True)):
            row[:j], row[j] = -np.einsum("kb,kib->ib", lower[j, :j], inverse[:j, :j]), square**0.5
            row /= lower[j, j]
        added[:, rest] = np.einsum("jib,jib->jb", inverse, inverse)
    return pivots, added


def invert_lower(lower: np.ndarray) -> np.ndarray:
    """The inverses of lower triangles (..., k, k) that have no zero on their diagonals."""
    if lower.shape[-1] <= _SMALL:
        return np.linalg.inv(lower.mT).mT  # An upper triangle needs no pivoting.
    half, inverse = lower.shape[-1] // 2, np.zeros(lower.shape)
    first = inverse[..., :half, :half] = invert_lower(lower[..., :half, :half])
    second = inverse[..., half:, half:] = invert_lower(lower[..., half:, half:])
    inverse[..., half:, :half] = -second @ (lower[..., half:, :half] @ first)
    return inverse


def whiten(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Combine the columns of Gram matrices (..., k, k) into orthonormal bases, as far as they go.

    Returns a combination for each column, as rows, and which columns are *aliased*: those whose
    pivot all but vanishes. Theirs is what is left of them after the others, and is not scaled.
    """
    size = gram.shape[-1]
    if size == 1:
        is_aliased = ~(gram > SUSPECT_PIVOT)
        return np.where(is_aliased, 1, gram) ** -0.5, is_aliased[..., 0]
    is_aliased = np.zeros(gram.shape[:-1], bool)
    if size <= _SMALL:
        lower, is_suspect = _try_cholesky(gram)
        lower[is_suspect] = np.eye(size)
        combinations = invert_lower(lower)
    else:
        combinations, is_suspect = np.empty(gram.shape), np.ones(gram.shape[:-2], bool)
    for place in map(tuple, np.argwhere(is_suspect)):
        combinations[place], is_aliased[place] = _whiten_with_pivoting(gram[place])
    return combinations, is_aliased


def _try_cholesky(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stack's Cholesky factors, and which of them have a suspect pivot."""
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        flat = gram.reshape(-1, *gram.shape[-2:]).transpose(1, 2, 0).copy()
        factor(flat)
        lower = np.tril(flat.transpose(2, 0, 1)).reshape(gram.shape)
    return lower, ~(lower.diagonal(0, -2, -1).min(axis=-1, initial=1) > SUSPECT_PIVOT**0.5)


def _whiten_with_pivoting(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lower, order, rank, _ = dpstrf(gram.T, tol=SUSPECT_PIVOT, lower=True)
    rank *= gram.diagonal().max() > SUSPECT_PIVOT  # LAPACK takes any positive first pivot.
    lower[rank:, rank:], places = np.eye(len(gram) - rank), np.argsort(order)
    upper = dtrtri(lower, lower=True, overwrite_c=True)[0].T
    upper *= np.tri(len(gram), dtype=bool).T
    return upper[places].take(places, axis=1).T, places >= rank


def penalised_triangles(vectors: np.ndarray, ridge: np.ndarray) -> Any:
    """The square R factors of vectors (B, k, length), stacked on the roots of their penalties."""
    n_models, width, _ = vectors.shape
    penalties = np.zeros((n_models, width, width))
    places = np.arange(ridge.shape[1])
    penalties[:, places, places] = np.sqrt(ridge)
    return np.linalg.qr(np.concatenate([vectors, penalties], axis=2).mT, mode="r")


def svd(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The thin singular value decomposition of a matrix, or of a stack of them.

    NumPy's divide and conquer can fail to converge on clustered values, such as factors give.
    LAPACK's slower QR iteration then takes over.
    """
    try:
        return np.linalg.svd(matrices, full_matrices=False)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return linalg.svd(matrices, full_matrices=False, lapack_driver="gesvd")
    left, values, right = map(np.array, zip(*map(svd, matrices), strict=True))
    return left, values, right
