"""Products of some rows of a dense array. They wait on memory, so each pass serves four rows."""

import numpy as np

from ..._runtime.jit import in_place, inlined

Four = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@inlined
def four_rows(X: np.ndarray, places: np.ndarray, first: int) -> Four:
    """Those at `places[first:]`. Past the last place, it repeats."""
    last = len(places) - 1
    return (
        X[places[first]],
        X[places[min(first + 1, last)]],
        X[places[min(first + 2, last)]],
        X[places[min(first + 3, last)]],
    )


@inlined
def count_places(places: np.ndarray) -> int:
    """How many there are before the first -1."""
    count = 0
    while count < len(places) and places[count] >= 0:
        count += 1
    return count


@inlined
def with_intercept(X: np.ndarray, places: np.ndarray, out: np.ndarray) -> int:
    """Put the place of X's last row, which is constant, before these. Return their number."""
    out[0] = len(X) - 1
    for j in range(len(places)):
        out[j + 1] = places[j]
    return count_places(out)


@in_place
def add_combination(X: np.ndarray, places: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    """out += coef @ X[places]."""
    count = len(places)
    for j in range(0, count, 4):
        x0, x1, x2, x3 = four_rows(X, places, j)
        b0, b1 = coef[j], coef[j + 1] if j + 1 < count else 0.0
        b2, b3 = coef[j + 2] if j + 2 < count else 0.0, coef[j + 3] if j + 3 < count else 0.0
        for i in range(len(out)):
            out[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]


@inlined
def fill_predictors(
    X: np.ndarray, places: np.ndarray, coef: np.ndarray, offset: np.ndarray, out: np.ndarray
) -> None:
    """out = offset + coef @ X[places]."""
    for i in range(len(out)):
        out[i] = offset[i]
    add_combination(X, places, coef, out)


@in_place
def fill_sums(X: np.ndarray, places: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out = X[places] @ weights."""
    for j in range(len(places)):
        x, total = X[places[j]], 0.0
        for i in range(len(weights)):
            total += weights[i] * x[i]
        out[j] = total


@in_place
def fill_gram(X: np.ndarray, places: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out = (X[places] * weights) @ X[places].T."""
    count = len(places)
    for j in range(0, count, 2):
        u, v, _, _ = four_rows(X, places, j)
        for first in range(0, j + 1, 4):
            x0, x1, x2, x3 = four_rows(X, places, first)
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
            for i in range(len(weights)):
                a, b = weights[i] * u[i], weights[i] * v[i]
                u0, u1, u2, u3 = u0 + a * x0[i], u1 + a * x1[i], u2 + a * x2[i], u3 + a * x3[i]
                v0, v1, v2, v3 = v0 + b * x0[i], v1 + b * x1[i], v2 + b * x2[i], v3 + b * x3[i]
            for place, total in enumerate((u0, u1, u2, u3, v0, v1, v2, v3)):
                row, column = j + place // 4, first + place % 4
                if max(row, column) < count:
                    out[row, column] = out[column, row] = total
