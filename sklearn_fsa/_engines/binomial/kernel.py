"""The binomial log-likelihood's derivatives, for each link, in loops that vectorise.

Each link has a function of the predictor for a success and for a failure. It gives the log of that
outcome's chance, its derivative, and minus its second derivative, with their digits in both tails.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from ..._runtime.jit import compiled, in_place, inlined
from ..likelihood.elementary import exp, log, log1p
from ..likelihood.products import fill_gram, fill_predictors, fill_sums, with_intercept

LINKS = ("logit", "probit", "cloglog")
PROBIT, CLOGLOG = LINKS.index("probit"), LINKS.index("cloglog")
Terms = tuple[float, float, float]

_ROOT_TAU = float(np.sqrt(2 * np.pi))
_MIDDLE = 5.0
"""t = (x - this) / (x + this) maps the normal's tail to [-1, 1), where its shape is smooth."""
_SERIES_BELOW = 0.01
"""Below this, seven terms of 1 - exp(-x) are exact to rounding."""
_CERTAIN = 700.0
"""At this cumulative hazard, a failure's chance is about to underflow."""


def _tail_shape(t: np.ndarray) -> np.ndarray:
    x = _MIDDLE * (1 + t) / (1 - t)
    return erfcx(x / np.sqrt(2)) / 2 * (x + _MIDDLE)


_NODES = chebyshev.chebpts1(24)
_TAIL = chebyshev.cheb2poly(chebyshev.chebfit(_NODES, _tail_shape(_NODES), 23))
"""Φ(-x) exp(x² / 2) (x + `_MIDDLE`) as a polynomial in t, with a relative error near 1e-14."""


class Outcomes(NamedTuple):
    """The weight of each row's successes and failures."""

    link: int
    successes: np.ndarray
    failures: np.ndarray
    offset: np.ndarray
    constant: float


@inlined
def _logit(eta: float) -> tuple[Terms, Terms]:
    """For the likelier outcome and the other, as functions of |eta|."""
    odds = exp(-abs(eta))
    likelier, cost = 1 / (1 + odds), log1p(odds)
    variance = odds * likelier * likelier
    return (-cost, odds * likelier, variance), (-cost - abs(eta), -likelier, variance)


@inlined
def _eight_terms(t: float, first: int) -> float:
    """Written out, since a loop inside the loop over the rows would stop that from vectorising."""
    c = _TAIL
    high = c[first + 4] + t * (c[first + 5] + t * (c[first + 6] + t * c[first + 7]))
    return c[first] + t * (c[first + 1] + t * (c[first + 2] + t * (c[first + 3] + t * high)))


@inlined
def _probit(eta: float) -> tuple[Terms, Terms]:
    """For the likelier outcome and the other, as functions of |eta|."""
    x = abs(eta)
    inverse = 1 / (x + _MIDDLE)
    t = (x - _MIDDLE) * inverse
    eighth = ((t * t) ** 2) ** 2
    scaled = _eight_terms(t, 0) + eighth * (_eight_terms(t, 8) + eighth * _eight_terms(t, 16))
    scaled, bell = scaled * inverse, exp(-x * x / 2)
    likelier = 1 - scaled * bell
    near, far = bell / (_ROOT_TAU * likelier), 1 / (_ROOT_TAU * scaled)
    return (log(likelier), near, near * (near + x)), (
        log(scaled) - x * x / 2,
        -far,
        far * (far - x),
    )


@inlined
def _cloglog(eta: float) -> tuple[Terms, Terms]:
    """For a success and a failure."""
    hazard = exp(eta)
    h = min(hazard, _CERTAIN)
    failure, tail = exp(-h), 1 / 24 - h * (1 / 120 - h * (1 / 720 - h / 5040))
    success = h * (1 - h * (1 / 2 - h * (1 / 6 - h * tail))) if h < _SERIES_BELOW else 1 - failure
    slope = h * failure / success
    return (log(success), slope, slope * (slope + h - 1)), (-hazard, -hazard, hazard)


@inlined
def _store(
    rows: np.ndarray, i: int, sign: float, a: float, b: float, terms: tuple[Terms, Terms]
) -> float:
    """Weigh two outcomes' terms by a and b. `sign` turns their argument into the predictor."""
    first, second = terms
    rows[1, i], rows[2, i] = sign * (a * first[1] + b * second[1]), a * first[2] + b * second[2]
    return a * first[0] + b * second[0]


@in_place
def _row_terms(trials: Outcomes, rows: np.ndarray) -> float:
    """The log-likelihood at the predictors `rows[0]`. It fills in the slopes and curvatures."""
    etas, successes, failures, value = rows[0], trials.successes, trials.failures, 0.0
    if trials.link == CLOGLOG:
        for i in range(len(etas)):
            value += _store(rows, i, 1.0, successes[i], failures[i], _cloglog(etas[i]))
    elif trials.link == PROBIT:
        for i in range(len(etas)):
            s, f = successes[i], failures[i]
            sign, a, b = (1.0, s, f) if etas[i] > 0 else (-1.0, f, s)
            value += _store(rows, i, sign, a, b, _probit(etas[i]))
    else:
        for i in range(len(etas)):
            s, f = successes[i], failures[i]
            sign, a, b = (1.0, s, f) if etas[i] > 0 else (-1.0, f, s)
            value += _store(rows, i, sign, a, b, _logit(etas[i]))
    return value + trials.constant


@compiled
def expand(
    trials: Outcomes,
    X: np.ndarray,
    places: np.ndarray,
    params: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
    informations: np.ndarray,
) -> None:
    """Fill in each model's expansion. The parameters are the intercept and the slopes."""
    rows, columns = np.empty((3, X.shape[1])), np.empty(places.shape[1] + 1, np.intp)
    for model in range(len(places)):
        own = columns[: with_intercept(X, places[model], columns)]
        fill_predictors(X, own, params[model], trials.offset, rows[0])
        values[model] = _row_terms(trials, rows)
        fill_sums(X, own, rows[1], gradients[model])
        fill_gram(X, own, rows[2], informations[model])
