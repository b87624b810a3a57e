"""The negative binomial log-likelihood's derivatives.

With the size r = 1 / alpha and the mean m, a row's log-likelihood is

    G(y, r) + y log m - (y + r) log(1 + m / r) - log y!,

where G = log Γ(y + r) - log Γ(r) - y log r is summed over the distinct counts, not the rows. Every
term keeps its digits as alpha goes to 0, where the model is Poisson's.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._models.statsmodels.likelihoods.counts import STIRLING_FROM
from ..._runtime.jit import compiled, in_place
from ..likelihood.elementary import exp, log1p
from ..likelihood.products import fill_gram, fill_predictors, fill_sums, with_intercept


class Tally(NamedTuple):
    """The rows, and their distinct counts with the total weight of each."""

    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    distinct: np.ndarray
    totals: np.ndarray
    constant: float


@in_place
def _stirling(x: float) -> tuple[float, float, float]:
    """The remainder of Stirling's formula for log Γ(x), and its first two derivatives."""
    value = slope = curvature = 0.0
    while x < STIRLING_FROM:
        step, product = log1p(1 / x), x * (x + 1)
        value += (x + 0.5) * step - 1
        slope += step - (x + 0.5) / product
        curvature += 0.5 / product**2
        x += 1
    s = 1 / (x * x)
    value += (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680))) / x
    slope -= (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240))) * s
    curvature += (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30))) * s / x
    return value, slope, curvature


@in_place
def _rising_terms(tally: Tally, size: float) -> tuple[float, float, float]:
    """The sum of G, and its first two derivatives in log(alpha)."""
    value = first = second = 0.0
    base = _stirling(size)
    for i in range(len(tally.distinct)):
        y, weight = tally.distinct[i], tally.totals[i]
        both, growth, top = y + size, math.log1p(y / size), _stirling(y + size)
        value += weight * ((both - 0.5) * growth - y + top[0] - base[0])
        slope = size * (growth + top[1] - base[1]) - y + y / (2 * both)
        curvature = y * y / both - y * (y + 2 * size) / (2 * both**2) + size**2 * (top[2] - base[2])
        first, second = first - weight * slope, second + weight * (slope + curvature)
    return value, first, second


@in_place
def _row_terms(tally: Tally, alpha: float, rows: np.ndarray) -> tuple[float, float, float]:
    """The same for the other terms. From the predictors in `rows[0]`, it fills in each row's slope,
    its curvature, and minus its slope's derivative in log(alpha).
    """
    predictors, slopes, curvatures, crosses = rows[0], rows[1], rows[2], rows[3]
    size, value, first, second = 1 / alpha, 0.0, 0.0, 0.0
    for i in range(len(predictors)):
        y, weight, mean = tally.y[i], tally.weights[i], exp(predictors[i])
        growth, chance = log1p(alpha * mean), 1 / (1 + alpha * mean)
        damped, slope = mean * chance, (y - mean) * chance
        slopes[i], crosses[i] = weight * slope, weight * slope * alpha * damped
        curvatures[i] = weight * (1 + alpha * y) * damped * chance
        value += weight * (y * predictors[i] - (y + size) * growth)
        gap = size * growth - damped
        first += weight * (gap - alpha * y * damped)
        second -= weight * gap + crosses[i]
    return value, first, second


@compiled
def expand(
    tally: Tally,
    X: np.ndarray,
    places: np.ndarray,
    params: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
    informations: np.ndarray,
) -> None:
    """Fill in each model's expansion. The parameters are log(alpha), intercept and slopes."""
    width = places.shape[1] + 1
    rows, columns = np.empty((4, X.shape[1])), np.empty(width, np.intp)
    gram, crosses = np.empty((width, width)), np.empty(width)
    for model in range(len(places)):
        own = columns[: with_intercept(X, places[model], columns)]
        alpha, information = np.exp(params[model, 0]), informations[model]
        fill_predictors(X, own, params[model, 1:], tally.offset, rows[0])
        by_row, by_count = _row_terms(tally, alpha, rows), _rising_terms(tally, 1 / alpha)
        values[model] = by_row[0] + by_count[0] + tally.constant
        gradients[model, 0], information[0, 0] = by_row[1] + by_count[1], -by_row[2] - by_count[2]
        fill_sums(X, own, rows[1], gradients[model, 1:])
        fill_gram(X, own, rows[2], gram)
        fill_sums(X, own, rows[3], crosses)
        for a in range(len(own)):
            information[0, a + 1] = information[a + 1, 0] = crosses[a]
            for b in range(len(own)):
                information[a + 1, b + 1] = gram[a, b]
