"""Tests of one term, as log p-values that do not underflow."""

import numpy as np
from scipy import special

_SMALLEST = 1e-280
"""Below this, SciPy's p-values near underflow, and a continued fraction takes over."""
_N_TERMS = 60


def log_f_test(
    reduced_rss: np.ndarray, rss: np.ndarray, term_df: np.ndarray | int, residual_df: np.ndarray
) -> np.ndarray:
    """The F test of a least-squares model against the same one without a term."""
    a, b, x = np.broadcast_arrays(residual_df / 2, term_df / 2, np.minimum(rss / reduced_rss, 1))
    pvalue = special.betainc(a, b, x)
    log_pvalue = np.log(np.maximum(pvalue, _SMALLEST))
    if (tail := pvalue < _SMALLEST).any():
        a, b, x = a[tail], b[tail], x[tail]
        # The incomplete beta function's continued fraction (Abramowitz and Stegun 26.5.8).
        fraction = np.ones_like(x)
        for m in range(_N_TERMS, -1, -1):
            even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
            odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
            fraction = 1 + odd / (1 + even / fraction)
        leading = a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b)
        log_pvalue[tail] = leading - np.log(a * fraction)
    return log_pvalue


def log_likelihood_ratio_test(deviance_drop: np.ndarray, term_df: np.ndarray) -> np.ndarray:
    """The chi-square test of what a term takes off the deviance."""
    a, x = np.broadcast_arrays(term_df / 2, np.maximum(deviance_drop, 0) / 2)
    pvalue = special.gammaincc(a, x)
    log_pvalue = np.log(np.maximum(pvalue, _SMALLEST))
    if (tail := pvalue < _SMALLEST).any():
        a, x = a[tail], x[tail]
        # The incomplete gamma function's continued fraction (Abramowitz and Stegun 6.5.31).
        fraction = x
        for m in range(_N_TERMS, 0, -1):
            fraction = x + (m - a) / (1 + m / fraction)
        log_pvalue[tail] = a * np.log(x) - x - special.gammaln(a) - np.log(fraction)
    return log_pvalue


def smallest_f(log_pvalue: float) -> float:
    """A value that any F statistic on one degree of freedom must reach for this p-value."""
    return float(special.ndtri_exp(min(log_pvalue, 0.0) - np.log(2)) ** 2)
