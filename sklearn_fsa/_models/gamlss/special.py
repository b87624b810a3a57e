"""The log-gamma function and its derivatives, less their leading terms.

Likelihoods need these differences, which SciPy's functions lose to cancellation when the argument
is large. Each is Stirling's series, after a shift of the argument that makes the series accurate.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

_SHIFT = 6
_BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6]
_DIGAMMA_SERIES = [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)]
_LOG_GAMMA_SERIES = [b / (2 * k - 1) for k, b in enumerate(_DIGAMMA_SERIES, 1)]
HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)


def log_gamma_gap(a: Any) -> Any:
    """a log(a) - a - log Gamma(a)."""
    z = a + _SHIFT
    r = 1 / z
    outer = a * (a + 5)  # The six factors a (a + 1) ... (a + 5) pair up around this product.
    total = np.log((outer + 4) * (outer + 6) * outer)
    total -= (_SHIFT - 0.5) * np.log(z)
    total -= np.log1p(_SHIFT / a) * a
    total -= _polynomial(_LOG_GAMMA_SERIES, r * r) * r
    return total + (_SHIFT - HALF_LOG_2PI)


def digamma_gap(a: Any) -> Any:
    """log(a) - digamma(a)."""
    r = 1 / (a + _SHIFT)
    outer = a * (a + 5)
    total = (1 / outer + 1 / (outer + 4) + 1 / (outer + 6)) * (2 * a + 5)
    total -= np.log1p(_SHIFT / a)
    total += (_polynomial(_DIGAMMA_SERIES, r * r) * r + 0.5) * r
    return total


def trigamma_gap(a: Any) -> Any:
    """trigamma(a) - 1 / a."""
    r = 1 / (a + _SHIFT)
    square, outer = r * r, a * (a + 5)
    first, second, third = 1 / outer, 1 / (outer + 4), 1 / (outer + 6)
    # For each pair of factors, 1 / x**2 + 1 / y**2 is ((x + y) / xy)**2 - 2 / xy.
    total = (first * first + second * second + third * third) * (4 * outer + 25)
    total -= 2 * (first + second + third)
    total -= _SHIFT * r / a
    total += (_polynomial(_BERNOULLI, square) * r + 0.5) * square
    return total


def trigamma(a: Any) -> Any:
    """The second derivative of log Gamma(a)."""
    return trigamma_gap(a) + 1 / a


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total
