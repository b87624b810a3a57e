"""The log-gamma function and its derivatives, less their leading terms.

Likelihoods need these differences, which SciPy's functions lose to cancellation when the argument
is large. Each is Stirling's series, after a shift of the argument that makes the series accurate.
"""

from typing import Any

import numpy as np

_SHIFT = 6
_BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
_ORDERS = 2 * np.arange(1, len(_BERNOULLI) + 1)
HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)


def log_gamma_gap(a: Any) -> Any:
    """a log(a) - a - log Gamma(a)."""
    z = a + _SHIFT
    r = 1 / z
    outer = a * (a + 5)  # The six factors a (a + 1) ... (a + 5) pair up around this product.
    shifted = np.log(outer * (outer + 4) * (outer + 6)) - (_SHIFT - 0.5) * np.log(z)
    series = r * _polynomial(_BERNOULLI / (_ORDERS * (_ORDERS - 1)), r * r)
    return shifted - a * np.log1p(_SHIFT / a) - series + (_SHIFT - HALF_LOG_2PI)


def digamma_gap(a: Any) -> Any:
    """log(a) - digamma(a)."""
    r = 1 / (a + _SHIFT)
    outer = a * (a + 5)
    shifted = (2 * a + 5) * (1 / outer + 1 / (outer + 4) + 1 / (outer + 6))
    series = r * (0.5 + r * _polynomial(_BERNOULLI / _ORDERS, r * r))
    return shifted - np.log1p(_SHIFT / a) + series


def trigamma_gap(a: Any) -> Any:
    """trigamma(a) - 1 / a."""
    r = 1 / (a + _SHIFT)
    square = r * r
    shifted = sum(1 / np.square(a + step) for step in range(_SHIFT))
    return shifted - _SHIFT * r / a + square * (0.5 + r * _polynomial(_BERNOULLI, square))


def trigamma(a: Any) -> Any:
    return trigamma_gap(a) + 1 / a


def _polynomial(coefficients: np.ndarray, x: Any) -> Any:
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    return total + coefficients[0]
