"""Products of a model's columns with its coefficients, with residuals, and with each other.

They wait on memory, so each pass over the rows serves four dense columns. Past the last column, the
first of the four repeats. With q predictors, coefficient a of the j-th column is at j * q + a.
"""

import numpy as np

from ..._runtime.jit import in_place, inlined
from .columns import ColumnStore

Four = tuple[int, int, int, int]
_ROWS = 1024
"""Products of columns are summed over so many rows at a time, which stay in the cache."""


@inlined
def _next_dense(X: ColumnStore, columns: np.ndarray, j: int) -> int:
    while j < len(columns) and X.places[columns[j]] < 0:
        j += 1
    return j


@inlined
def _four(X: ColumnStore, columns: np.ndarray, j0: int) -> tuple[Four, int]:
    """The four dense columns from the j0-th on, and the one after them."""
    k = len(columns)
    j1 = _next_dense(X, columns, j0 + 1)
    j2 = _next_dense(X, columns, j1 + 1)
    j3 = _next_dense(X, columns, j2 + 1)
    four = j0, j1 if j1 < k else j0, j2 if j2 < k else j0, j3 if j3 < k else j0
    return four, _next_dense(X, columns, j3 + 1)


@inlined
def _values(X: ColumnStore, columns: np.ndarray, four: Four, low: int, high: int) -> tuple:
    return (
        X.values[X.places[columns[four[0]]]][low:high],
        X.values[X.places[columns[four[1]]]][low:high],
        X.values[X.places[columns[four[2]]]][low:high],
        X.values[X.places[columns[four[3]]]][low:high],
    )


@inlined
def _entries(X: ColumnStore, column: int) -> tuple[np.ndarray, np.ndarray]:
    """A sparse column's rows and entries. A dense one has none."""
    low, high = X.starts[column], X.starts[column + 1]
    return X.rows[low:high], X.entries[low:high]


@in_place
def predict(X: ColumnStore, columns: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    """Put the columns times `coef` in `out` (q, n)."""
    q, n = out.shape
    for a in range(q):
        sums = out[a]
        for i in range(n):
            sums[i] = 0.0
        j = _next_dense(X, columns, 0)
        while j < len(columns):
            four, j = _four(X, columns, j)
            x0, x1, x2, x3 = _values(X, columns, four, 0, n)
            b0 = coef[four[0] * q + a]
            b1 = coef[four[1] * q + a] * (four[1] > four[0])
            b2 = coef[four[2] * q + a] * (four[2] > four[0])
            b3 = coef[four[3] * q + a] * (four[3] > four[0])
            for i in range(n):
                sums[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]
        for j in range(len(columns)):
            (rows, entries), b0 = _entries(X, columns[j]), coef[j * q + a]
            for i in range(len(rows)):
                sums[rows[i]] += b0 * entries[i]


@in_place
def fill_gradient(
    X: ColumnStore, columns: np.ndarray, residuals: np.ndarray, out: np.ndarray
) -> None:
    """Put the products of the columns with `residuals` (q, n) in `out`."""
    q, n = residuals.shape
    for a in range(q):
        residual = residuals[a]
        for j in range(len(columns)):
            (rows, entries), s0 = _entries(X, columns[j]), 0.0
            for i in range(len(rows)):
                s0 += residual[rows[i]] * entries[i]
            out[j * q + a] = s0
        j = _next_dense(X, columns, 0)
        while j < len(columns):
            four, j = _four(X, columns, j)
            sums = _four_products(residual, _values(X, columns, four, 0, n))
            for place in range(4):
                out[four[place] * q + a] = sums[place]


@inlined
def _four_products(u: np.ndarray, four: tuple) -> tuple[float, float, float, float]:
    x0, x1, x2, x3 = four
    s0 = s1 = s2 = s3 = 0.0
    for i in range(len(u)):
        s0, s1, s2, s3 = s0 + u[i] * x0[i], s1 + u[i] * x1[i], s2 + u[i] * x2[i], s3 + u[i] * x3[i]
    return s0, s1, s2, s3


@in_place
def fill_hessian(
    X: ColumnStore,
    left: np.ndarray,
    right: np.ndarray,
    is_square: bool,
    variances: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    """Put the weighted products of two lists of columns in `out`, from its entry (first, first).

    If `is_square`, the lists are the same. `sums` is scratch, with room for every column of X.
    """
    q = len(variances)
    for row in range(len(left) * q):
        line = out[first + row, first : first + len(right) * q]
        for column in range(len(line)):
            line[column] = 0.0
    for a in range(q):
        for b in range(a + 1):
            weights, block = variances[a, b], out[first + a :: q, first + b :: q]
            _dense_by_dense(X, left, right, is_square, weights, block)
            _sparse_by_sparse(X, left, right, weights, sums, block)
            _sparse_by_dense(X, left, right, weights, block, False)
            if not is_square:
                _sparse_by_dense(X, right, left, weights, block, True)
            for j in range(len(left)):
                for m in range(len(right)):
                    if is_square and X.places[left[j]] >= 0 and (m > j or X.places[left[m]] < 0):
                        block[j, m] = block[m, j]
                    out[first + j * q + b, first + m * q + a] = block[j, m]


@inlined
def _dense_by_dense(
    X: ColumnStore,
    left: np.ndarray,
    right: np.ndarray,
    is_square: bool,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """If `is_square`, only the lower triangle is sure to be filled."""
    for low in range(0, len(weights), _ROWS):
        high = min(low + _ROWS, len(weights))
        j = _next_dense(X, left, 0)
        while j < len(left):
            ours, j = _four(X, left, j)
            m = _next_dense(X, right, 0)
            while m < (ours[0] + 1 if is_square else len(right)):
                theirs, m = _four(X, right, m)
                sums = _sixteen_products(
                    weights[low:high],
                    _values(X, left, ours, low, high),
                    _values(X, right, theirs, low, high),
                )
                for a in range(4):
                    for b in range(4):
                        if (a == 0 or ours[a] > ours[0]) and (b == 0 or theirs[b] > theirs[0]):
                            out[ours[a], theirs[b]] += sums[4 * a + b]


@inlined
def _sixteen_products(weights: np.ndarray, ours: tuple, theirs: tuple) -> tuple[float, ...]:
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
    (u0, u1, u2, u3), (v0, v1, v2, v3) = ours, theirs
    for i in range(len(weights)):
        w, x0, x1, x2, x3 = weights[i], v0[i], v1[i], v2[i], v3[i]
        a, b, c, d = w * u0[i], w * u1[i], w * u2[i], w * u3[i]
        a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
        b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
        c0, c1, c2, c3 = c0 + c * x0, c1 + c * x1, c2 + c * x2, c3 + c * x3
        d0, d1, d2, d3 = d0 + d * x0, d1 + d * x1, d2 + d * x2, d3 + d * x3
    return a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3


@inlined
def _sparse_by_dense(
    X: ColumnStore,
    thin: np.ndarray,
    full: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    is_transposed: bool,
) -> None:
    m = _next_dense(X, full, 0)
    while m < len(full):
        four, m = _four(X, full, m)
        x0, x1, x2, x3 = _values(X, full, four, 0, len(weights))
        for j in range(len(thin)):
            if X.places[thin[j]] >= 0:
                continue
            rows, entries = _entries(X, thin[j])
            s0 = s1 = s2 = s3 = 0.0
            for place in range(len(rows)):
                i = rows[place]
                u = weights[i] * entries[place]
                s0, s1, s2, s3 = s0 + u * x0[i], s1 + u * x1[i], s2 + u * x2[i], s3 + u * x3[i]
            for place, total in enumerate((s0, s1, s2, s3)):
                if is_transposed:
                    out[four[place], j] = total
                else:
                    out[j, four[place]] = total


@inlined
def _sparse_by_sparse(
    X: ColumnStore,
    left: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each row adds only to the few columns that it has: for factors, these are sums by level."""
    for j in range(len(left)):
        rows, entries = _entries(X, left[j])
        if not len(rows):
            continue
        for column in right:
            sums[column] = 0.0
        for place in range(len(rows)):
            i = rows[place]
            u = weights[i] * entries[place]
            for other in range(np.uintp(X.row_starts[i]), np.uintp(X.row_starts[i + 1])):
                sums[X.row_columns[other]] += u * X.row_entries[other]
        for m in range(len(right)):
            if X.places[right[m]] < 0:
                out[j, m] = sums[right[m]]


@inlined
def fill_row(
    X: ColumnStore, columns: np.ndarray, row: int, sums: np.ndarray, out: np.ndarray
) -> None:
    """Put one row of these columns in `out`. `sums` is scratch, as for `fill_hessian`."""
    for column in columns:
        sums[column] = X.values[X.places[column], row] if X.places[column] >= 0 else 0.0
    for other in range(X.row_starts[row], X.row_starts[row + 1]):
        sums[X.row_columns[other]] = X.row_entries[other]
    for j in range(len(columns)):
        out[j] = sums[columns[j]]
