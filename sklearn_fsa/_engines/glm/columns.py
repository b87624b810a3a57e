"""The design's columns, laid out for the compiled loops."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..._numerics import Matrix, Moments, dense, in_blocks

_SPARSE = 1 / 8
"""The share of non-zero entries below which a column is quicker to read by its indices."""


class ColumnStore(NamedTuple):
    """Column 0 is the intercept's, and column j + 1 is the design's column j, of unit length.

    A dense column is centred. A sparse one, such as a level of a factor, keeps its zeros, and is
    stored both by column and by row.
    """

    values: np.ndarray
    """(dense columns, n)."""
    places: np.ndarray
    """Each column's row of `values`, or -1 if it is sparse."""
    centres: np.ndarray
    """What was subtracted from each column, before it was scaled."""
    starts: np.ndarray
    rows: np.ndarray
    entries: np.ndarray
    row_starts: np.ndarray
    row_columns: np.ndarray
    row_entries: np.ndarray

    @classmethod
    def of(cls, moments: Moments, has_intercept: bool, other: Matrix | None = None) -> Self:
        """The columns of `moments` on all its rows, or some `other` rows in the same layout."""
        X, (n, p) = moments.X, moments.X.shape
        counts = (X != 0).sum(axis=0) if sparse.issparse(X) else np.count_nonzero(X, axis=0)
        is_sparse = (np.ravel(counts) <= _SPARSE * n) | moments.is_constant[:p]
        full, thin = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
        X, n = (X, n) if other is None else (other, other.shape[0])
        values = np.empty((1 + len(full), n))
        values[0] = has_intercept
        for block in in_blocks(len(full), n):
            values[1:][block] = dense(X[:, full[block]]).T
        values[1:] -= moments.centre[full, None]
        values[1:] *= moments.inverse_scale[full, None]
        places = np.append(0, np.where(is_sparse, -1, np.cumsum(~is_sparse)))
        centres = np.append(0.0, np.where(is_sparse, 0.0, moments.centre[:p]))
        scaling = sparse.csc_array(
            (moments.inverse_scale[thin], (np.arange(len(thin)), thin + 1)), (len(thin), p + 1)
        )
        blocks = [sparse.csc_array(X[:, thin[block]]) for block in in_blocks(len(thin), n)]
        entries = sparse.hstack(blocks) @ scaling if len(thin) else sparse.csc_array((n, p + 1))
        return cls(values, places, centres, *_arrays(entries.tocsc()), *_arrays(entries.tocsr()))


def _arrays(matrix: sparse.csc_array | sparse.csr_array) -> tuple[np.ndarray, ...]:
    """Unsigned indices spare the loops a test for negative ones."""
    matrix.sort_indices()
    return matrix.indptr.astype(np.intp), matrix.indices.astype(np.uint32), matrix.data * 1.0
