"""The one rank test.

A combination v of unit-length columns X is *null* when ||Xv|| <= ||t * v||, for the columns'
tolerances t. So columns are dependent when moving each by its tolerance could make them exactly so.
Inner products can show that columns pass the test. Only vectors can show that they fail it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .blocks import in_blocks
from .factorisations import (
    add_to_diagonal,
    factor,
    factor_with_inflations,
    invert_lower,
    penalised_triangles,
    svd,
    whiten,
)
from .moments import Moments
from .rounding import CLEAR_EIGENVALUE, GREATEST_RANK_TOLERANCE, LEAST_RANK_TOLERANCE

WIDEST_IN_A_BATCH = 40
"""Models of more columns are quicker to factor one at a time, by LAPACK."""
UNINVOLVED = 1e-4
"""A column that has less than this of a null vector's length takes no part in it. Rounding in the
data leaves entries as large as a tolerance over the next singular value."""


def is_null(
    moments: Moments,
    columns: np.ndarray,
    combinations: np.ndarray,
    tolerances: np.ndarray | None = None,
) -> np.ndarray:
    """The test itself, for each row of `combinations` (m, k) of these k columns."""
    tolerances = moments.tolerances if tolerances is None else tolerances
    lengths = np.linalg.norm(combinations @ moments.vectors(columns), axis=1)
    return lengths <= np.linalg.norm(combinations * tolerances[columns], axis=1)


class ScaledSVD(NamedTuple):
    """The test for all combinations at once: decompose the columns, each over its tolerance."""

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, matrices: np.ndarray, tolerances: np.ndarray) -> "ScaledSVD":
        """For columns (..., length, k) and their tolerances (..., k)."""
        return cls(*svd(matrices / tolerances[..., None, :]))

    @property
    def is_null(self) -> np.ndarray:
        """Which of the singular directions are null."""
        return self.values <= 1


def are_independent(triangles: np.ndarray) -> np.ndarray:
    """Which R factors (B, k, k) pass the test at any tolerances. It costs less than an SVD."""
    least = np.abs(triangles.diagonal(0, 1, 2)).min(axis=1, initial=1)
    is_clear = least > GREATEST_RANK_TOLERANCE
    with np.errstate(over="ignore", invalid="ignore"):
        inflation = (invert_lower(triangles[is_clear].mT) ** 2).sum(axis=(1, 2))
    is_clear[is_clear] = inflation < GREATEST_RANK_TOLERANCE**-2
    return is_clear


class GramBasis(NamedTuple):
    """One model's k columns, of rank r, as their Gram matrix shows them."""

    inverse: np.ndarray
    """(r, k): the combinations that make an orthonormal basis."""
    null: np.ndarray
    """(k - r, k): a basis of the null combinations."""

    @classmethod
    def of(cls, moments: Moments, columns: np.ndarray, gram: np.ndarray) -> "GramBasis | None":
        """Pivoted Cholesky proposes the null combinations, and the vectors check them.

        None if one is not null after all. `gram` has a penalty on its diagonal for columns that are
        zero. The basis is as good as its inflation, which is the sum of the squares of `inverse`.
        """
        combinations, is_aliased = whiten(gram)
        if not is_aliased.any():
            return cls(combinations, combinations[:0])
        null = without_noise(combinations[is_aliased])
        is_confirmed = is_null(moments, columns, null).all()
        return cls(combinations[~is_aliased], null) if is_confirmed else None


def without_noise(combinations: np.ndarray) -> np.ndarray:
    """Clear the entries that are only a solver's rounding, so that each names its own columns."""
    largest = np.abs(combinations).max(axis=-1, keepdims=True)
    return np.where(np.abs(combinations) < CLEAR_EIGENVALUE * largest, 0, combinations)


def spans(
    moments: Moments, columns: np.ndarray, owners: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's rank, and whether it has a unit that adds nothing to that rank.

    `owners` gives the unit of each of some models' columns, or -1 where that unit cannot leave.
    """
    is_padding, width = columns < 0, columns.shape[1]
    ranks = width - np.count_nonzero(is_padding, axis=1)
    is_redundant = np.zeros(len(columns), bool)
    if moments.is_full_rank or not columns.size:
        return ranks, is_redundant
    is_doubtful = np.ones(len(columns), bool)
    if width > WIDEST_IN_A_BATCH:
        for model, padded in enumerate(columns):
            if (null := _null_space(moments, own := padded[padded >= 0])) is not None:
                is_doubtful[model], ranks[model] = False, len(own) - len(null)
                is_redundant[model] = has_redundant_unit(null, owners(own[None])[0])
    else:
        for block in in_blocks(len(columns), moments.cost(width)):
            gram = moments.gram_blocks(columns[block])
            add_to_diagonal(gram, is_padding[block])
            inflation = factor_with_inflations(gram, 1 / CLEAR_EIGENVALUE)[1].sum(axis=0)
            is_doubtful[block] = ~(inflation <= 1 / CLEAR_EIGENVALUE)
    for rows in moments.vector_blocks(is_doubtful, width):
        triangles = penalised_triangles(moments.vectors(columns[rows]), 1.0 * is_padding[rows])
        is_open = ~are_independent(triangles)
        if len(rows := rows[is_open]):
            found = ScaledSVD.of(triangles[is_open], moments.tolerances[columns[rows]])
            ranks[rows] -= np.count_nonzero(found.is_null, axis=1)
            null = found.right * found.is_null[:, :, None]
            is_redundant[rows] = _have_redundant_units(null, owners(columns[rows]))
    return ranks, is_redundant


def _null_space(moments: Moments, columns: np.ndarray) -> np.ndarray | None:
    """One model's null combinations, or None if its Gram matrix cannot tell."""
    is_zero = moments.is_constant[columns]
    basis = GramBasis.of(moments, columns, moments.gram_of(columns) + np.diag(1.0 * is_zero))
    if basis is None or np.vdot(basis.inverse, basis.inverse) > 1 / CLEAR_EIGENVALUE:
        return None
    return np.vstack([basis.null, np.flatnonzero(is_zero)[:, None] == np.arange(len(columns))])


def has_redundant_unit(null: np.ndarray, owners: np.ndarray) -> bool:
    """Whether these null combinations (m, k) can cancel any combination of some unit's columns."""
    is_involved = null.any(axis=0)
    suspects = np.flatnonzero((owners >= 0) & ~np.isin(owners, owners[~is_involved]))
    suspects = suspects[np.bincount(owners[suspects])[owners[suspects]] <= len(null)]
    if not len(suspects):
        return False
    orthonormal = np.linalg.qr(null.T)[0].T
    return bool(_have_redundant_units(orthonormal[None, :, suspects], owners[None, suspects])[0])


def _have_redundant_units(null: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """As `has_redundant_unit`, for a batch of orthonormal bases, whose other rows are zero."""
    same_unit = owners[:, :, None] == owners[:, None, :]
    pivots = factor(np.ascontiguousarray((null.mT @ null * same_unit).transpose(1, 2, 0))).T
    is_needed = (same_unit & (pivots < UNINVOLVED**2)[:, None, :]).any(axis=2)
    return (~is_needed & (owners >= 0)).any(axis=1)


def independent_columns(
    vectors: np.ndarray, tolerances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The places of the vectors (k, length) that add rank to the earlier ones, and their R factor.

    Each is tested by the combination that takes from it all that the earlier ones can explain.
    """
    if len(vectors) <= vectors.shape[1]:
        triangle = np.asarray(np.linalg.qr(vectors.T, mode="r"))
        if are_independent(triangle[None])[0]:
            return np.arange(len(vectors)), triangle * np.sign(triangle.diagonal())[:, None]
        vectors = triangle.T
    most = min(vectors.shape)
    basis, (triangle, inverse) = np.empty((most, vectors.shape[1])), np.zeros((2, most, most))
    kept: list[int] = []
    for place, vector in enumerate(vectors):
        if (rank := len(kept)) == most:
            break
        along = np.zeros(rank)
        for _ in range(2):  # The second pass restores the orthogonality that the first one loses.
            step = basis[:rank] @ vector
            vector, along = vector - step @ basis[:rank], along + step
        combination, length = np.append(-inverse[:rank, :rank] @ along, 1), np.linalg.norm(vector)
        if length > np.linalg.norm(combination * tolerances[[*kept, place]]):
            basis[rank], inverse[: rank + 1, rank] = vector / length, combination / length
            triangle[: rank + 1, rank] = *along, length
            kept.append(place)
    return np.array(kept, dtype=np.intp), triangle[: len(kept), : len(kept)]


def unresolved_columns(moments: Moments) -> np.ndarray:
    """The columns in a dependence that the test finds, though rounding error does not explain it.

    They differ by too little to compute with, so a model that needs the difference is missed. In a
    wide table all columns are dependent, so only pairs are tried.
    """
    varying = np.flatnonzero(~moments.is_constant[: moments.p])
    if moments.is_full_rank or len(varying) < 2:
        return varying[:0]
    if moments.is_tall and len(varying) < len(moments.rows):
        null = _null_space(moments, varying)
        is_rounding = (
            null is not None and is_null(moments, varying, null, moments.stored_errors).all()
        )
        models = [] if is_rounding else [varying[None]]
    else:
        pairs = _likely_twins(moments, varying)
        models = [pairs[rows] for rows in moments.vector_blocks(np.ones(len(pairs), bool), 2)]
    return np.unique(np.concatenate([varying[:0], *(_unresolved(moments, m) for m in models)]))


def _unresolved(moments: Moments, columns: np.ndarray) -> np.ndarray:
    """The columns of these models (B, k) that are in a null combination beyond rounding."""
    matrices, tolerances = moments.vectors(columns).mT, moments.tolerances[columns]
    found = ScaledSVD.of(matrices, tolerances)
    null = found.right * found.is_null[..., None] / tolerances[:, None]
    rounding = np.linalg.norm(null * moments.stored_errors[columns][:, None], axis=2)
    null = np.abs(null) * (found.values > rounding)[..., None]
    # So close to zero, singular vectors mix, and only their large entries mean anything.
    return columns[(null > null.max(axis=2, keepdims=True, initial=0) / 100).any(axis=1)]


def _likely_twins(moments: Moments, columns: np.ndarray) -> np.ndarray:
    """Pairs of columns whose products with one random direction are as close as twins' must be."""
    direction = np.random.default_rng(0).normal(size=len(moments.rows))
    direction *= np.sqrt(moments.weights[moments.rows]) / np.linalg.norm(direction)
    products = np.abs(moments.products(direction[None])[0, columns])
    order = np.argsort(products)
    is_close = np.diff(products[order]) <= 2 * LEAST_RANK_TOLERANCE
    return columns[np.column_stack([order[:-1], order[1:]])[is_close]]
