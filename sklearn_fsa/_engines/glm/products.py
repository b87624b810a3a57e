"""Products of a model's columns with the rows' coefficients and derivatives.

They wait on memory, so each pass over the rows serves several columns. Past the last column, that
one repeats. Coefficient a of column j has the place j * q + a.
"""

from typing import Any

import numpy as np

from ..._runtime.jit import in_place, inlined


@inlined
def _four(values: np.ndarray, columns: np.ndarray, first: int) -> Any:
    last = len(columns) - 1
    return (
        values[columns[first]],
        values[columns[min(first + 1, last)]],
        values[columns[min(first + 2, last)]],
        values[columns[min(first + 3, last)]],
    )


@in_place
def predict(
    values: np.ndarray,
    columns: np.ndarray,
    beta: np.ndarray,
    offset: np.ndarray,
    offset_weight: float,
    predictors: np.ndarray,
) -> None:
    """Write the linear predictors of the columns into `predictors`."""
    (q, n), k = predictors.shape, len(columns)
    for a in range(q):
        out = predictors[a]
        for i in range(n):
            out[i] = offset_weight * offset[i]
        for j in range(0, k, 4):
            x0, x1, x2, x3 = _four(values, columns, j)
            b0 = beta[j * q + a]
            b1 = beta[(j + 1) * q + a] if j + 1 < k else 0.0
            b2 = beta[(j + 2) * q + a] if j + 2 < k else 0.0
            b3 = beta[(j + 3) * q + a] if j + 3 < k else 0.0
            for i in range(n):
                out[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]


@inlined
def fill_gradient(
    values: np.ndarray, columns: np.ndarray, slopes: np.ndarray, gradient: np.ndarray
) -> None:
    """Write each column's product with the slopes into `gradient`."""
    q, n = slopes.shape
    for row in range(len(columns) * q):
        x, slope, total = values[columns[row // q]], slopes[row % q], 0.0
        for i in range(n):
            total += slope[i] * x[i]
        gradient[row] = total


@inlined
def fill_hessian(
    values: np.ndarray,
    columns: np.ndarray,
    curvatures: np.ndarray,
    scaled: np.ndarray,
    hessian: np.ndarray,
) -> None:
    """Fill at least the lower triangle."""
    k, q, u, v = len(columns), len(curvatures), scaled[0], scaled[1]
    for a in range(q):
        for b in range(a + 1):
            curvature = curvatures[a, b]
            for j in range(0, k, 2):
                x0, x1, _, _ = _four(values, columns, j)
                for i in range(len(u)):
                    u[i], v[i] = curvature[i] * x0[i], curvature[i] * x1[i]
                for first in range(0, j + 1, 4):
                    sums = _eight_products(u, v, _four(values, columns, first))
                    for place in range(8):
                        row, column = j + place // 4, first + place % 4
                        if max(row, column) < k:
                            hessian[row * q + a, column * q + b] = sums[place]
                            hessian[row * q + b, column * q + a] = sums[place]


@inlined
def _eight_products(u: np.ndarray, v: np.ndarray, four: Any) -> Any:
    x0, x1, x2, x3 = four
    u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
    for i in range(len(u)):
        u0, v0 = u0 + u[i] * x0[i], v0 + v[i] * x0[i]
        u1, v1 = u1 + u[i] * x1[i], v1 + v[i] * x1[i]
        u2, v2 = u2 + u[i] * x2[i], v2 + v[i] * x2[i]
        u3, v3 = u3 + u[i] * x3[i], v3 + v[i] * x3[i]
    return u0, u1, u2, u3, v0, v1, v2, v3
