"""The partial likelihood's derivatives, from running sums over the rows."""

import numpy as np

from ..._runtime.jit import compiled, in_place
from ..likelihood.elementary import exp, log
from ..likelihood.products import (
    add_combination,
    count_places,
    fill_gram,
    fill_predictors,
    fill_sums,
    four_rows,
)
from .sweep import Sweep

_MOST_CANCELLATION = 1e7
"""A risk set's sum is not trusted if the rows that have left it had this many times its risk."""
_LEAST_RISK = 1e-280
"""Nor is a sum this small, since a row's risk is clipped near 1e-304 of the greatest."""


@in_place
def _fill_risks(
    sweep: Sweep,
    X: np.ndarray,
    places: np.ndarray,
    coef: np.ndarray,
    rows: np.ndarray,
    inverses: np.ndarray,
) -> float:
    """Return the log-likelihood. Fill each entry's signed risk, and one over each event's sum."""
    risks, sums, gross = rows[0], rows[1], rows[2]
    fill_predictors(X, places, coef, sweep.offset, risks)
    greatest, value = _extremes(risks)[1], 0.0
    for i in range(len(risks)):
        value += sweep.is_event[i] * (risks[i] - greatest)
        risks[i] = sweep.signs[i] * exp(risks[i] - greatest)
    total = size = 0.0
    for i in range(len(risks)):
        total, size = total * sweep.carries[i] + risks[i], size * sweep.carries[i] + abs(risks[i])
        sums[i], gross[i] = total, size
    is_sure = True
    for e in range(len(inverses)):
        share, after = sweep.shares[e], sweep.after[e]
        inverses[e] = (1 - share) * sums[sweep.before[e]] + share * sums[after]
        is_sure &= inverses[e] > max(_LEAST_RISK, share * gross[after] / _MOST_CANCELLATION)
    for e in range(len(inverses)):
        value -= log(inverses[e])
        inverses[e] = 1 / inverses[e]
    return value if is_sure else np.nan


@in_place
def _extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest. With four of each, no comparison waits on the last."""
    a = b = c = d = e = f = g = h = values[-1]
    for i in range(0, len(values) - 3, 4):
        w, x, y, z = values[i], values[i + 1], values[i + 2], values[i + 3]
        a, b, c, d = min(a, w), min(b, x), min(c, y), min(d, z)
        e, f, g, h = max(e, w), max(f, x), max(g, y), max(h, z)
    for i in range(len(values) - len(values) % 4, len(values)):
        a, e = min(a, values[i]), max(e, values[i])
    return min(a, b, c, d), max(e, f, g, h)


@in_place
def _fill_means(
    sweep: Sweep,
    X: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    inverses: np.ndarray,
    means: np.ndarray,
) -> None:
    """For each column and event, the column's mean over the risk set, weighted by risk."""
    risks, s0, s1, s2, s3 = rows[0], rows[1], rows[2], rows[3], rows[4]
    for j in range(0, len(places), 4):
        x0, x1, x2, x3 = four_rows(X, places, j)
        t0 = t1 = t2 = t3 = 0.0
        for i in range(len(risks)):
            carry, risk = sweep.carries[i], risks[i]
            t0, t1 = t0 * carry + risk * x0[i], t1 * carry + risk * x1[i]
            t2, t3 = t2 * carry + risk * x2[i], t3 * carry + risk * x3[i]
            s0[i], s1[i], s2[i], s3[i] = t0, t1, t2, t3
        m0, m1, m2, m3 = means[j], means[j + 1], means[j + 2], means[j + 3]
        for e in range(len(inverses)):
            before, after, late = sweep.before[e], sweep.after[e], sweep.shares[e] * inverses[e]
            early = inverses[e] - late
            m0[e], m1[e] = (
                early * s0[before] + late * s0[after],
                early * s1[before] + late * s1[after],
            )
            m2[e], m3[e] = (
                early * s2[before] + late * s2[after],
                early * s3[before] + late * s3[after],
            )


@in_place
def _fill_expected(sweep: Sweep, rows: np.ndarray, inverses: np.ndarray) -> None:
    """Put each entry's expected events in `rows[1]`, and its residual in `rows[2]`."""
    risks, expected, residuals = rows[0], rows[1], rows[2]
    for i in range(len(risks)):
        expected[i] = 0.0
    for e in range(len(inverses)):
        expected[sweep.before[e]] += (1 - sweep.shares[e]) * inverses[e]
        expected[sweep.after[e]] += sweep.shares[e] * inverses[e]
    hazard = 0.0
    for i in range(len(risks) - 1, -1, -1):
        expected[i] += hazard
        hazard = expected[i] * sweep.carries[i]
    for i in range(len(risks)):
        expected[i] *= risks[i]
        residuals[i] = sweep.is_event[i] - expected[i]


@compiled
def expand(
    sweep: Sweep,
    X: np.ndarray,
    places: np.ndarray,
    params: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
    informations: np.ndarray,
) -> None:
    """Fill in each model's log-likelihood, gradient and information."""
    width, n_events = places.shape[1], len(sweep.shares)
    rows, inverses = np.empty((5, X.shape[1])), np.empty(n_events)
    means, squares = np.empty((width + 3, n_events)), np.empty((width, width))
    numbers, ones = np.arange(width), np.ones(n_events)
    for model in range(len(places)):
        own = places[model, : count_places(places[model])]
        values[model] = _fill_risks(sweep, X, own, params[model], rows, inverses)
        _fill_means(sweep, X, own, rows, inverses, means)
        _fill_expected(sweep, rows, inverses)
        fill_sums(X, own, rows[2], gradients[model])
        fill_gram(X, own, rows[1], informations[model])
        fill_gram(means, numbers[: len(own)], ones, squares)
        for a in range(len(own)):
            for b in range(len(own)):
                informations[model, a, b] -= squares[a, b]


@compiled
def fill_shortfalls(
    sweep: Sweep,
    X: np.ndarray,
    places: np.ndarray,
    params: np.ndarray,
    steps: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each model's steps (B, D, k): the most that a row moves below the mean of a risk set."""
    width, n_events = places.shape[1], len(sweep.shares)
    rows, inverses = np.empty((5, X.shape[1])), np.empty(n_events)
    means, numbers, centres = np.empty((width + 3, n_events)), np.arange(width), np.empty(n_events)
    for model in range(len(places)):
        own, moves = places[model, : count_places(places[model])], rows[1]
        _fill_risks(sweep, X, own, params[model], rows, inverses)
        _fill_means(sweep, X, own, rows, inverses, means)
        for drop in range(steps.shape[1]):
            if steps[model, drop].any():
                moves[:], centres[:] = 0.0, 0.0
                add_combination(X, own, steps[model, drop], moves)
                add_combination(means, numbers[: len(own)], steps[model, drop], centres)
                out[model, drop] = _extremes(centres)[1] - _extremes(moves)[0]
