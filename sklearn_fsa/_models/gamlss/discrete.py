"""Families for counts, in the parameterisations of Rigby and Stasinopoulos."""

# Each family names its own parameters, and its `links` are only read.
# mypy: disable-error-code="override"
# ruff: noqa: RUF012

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from .family import Family, Information, stats
from .special import digamma_gap, log_gamma_gap, trigamma_gap

_SMALLEST_MEAN = 1e-6  # Keeps the start finite when y is 0 in every row.


class PO(Family):
    """Poisson, with mean mu."""

    links = {"mu": "log"}
    support = "count"

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return (max(mean, _SMALLEST_MEAN),)

    def log_density(self, y: Any, mu: Any) -> Any:
        return y * np.log(mu) - mu - special.gammaln(y + 1)

    def score(self, y: Any, mu: Any) -> tuple[Any, ...]:
        return (y / mu - 1,)

    def information(self, mu: Any) -> Information:
        return {(0, 0): 1 / mu}

    def observed_information(self, y: Any, score: Any, expected: Any, mu: Any) -> Information:
        return {(0, 0): y / mu**2}

    def distribution(self, mu: Any) -> Any:
        return stats().poisson(mu)

    def mean(self, mu: Any) -> Any:
        return mu


class NBI(Family):
    """Negative binomial, with mean mu and variance mu + sigma * mu**2."""

    links = {"mu": "log", "sigma": "log"}
    support = "count"
    reach = (30.0, 16.0)

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        mean = max(mean, _SMALLEST_MEAN)
        return mean, max((sd**2 - mean) / mean**2, 0.1)

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        size = 1 / sigma
        gaps = log_gamma_gap(size) - _at_counts(log_gamma_gap, y, size)
        mixing = (y + size) * np.log1p((y - mu) / (mu + size))
        return gaps + mixing + y * (np.log(mu) - 1) - special.gammaln(y + 1)

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        size = 1 / sigma
        excess = (y - mu) / (mu + size)
        by_size = digamma_gap(size) - _at_counts(digamma_gap, y, size) + (np.log1p(excess) - excess)
        return size * excess / mu, -(size**2) * by_size

    def information(self, mu: Any, sigma: Any) -> Information:
        # The entry for sigma is an infinite sum. This is near it for a large mu or a small sigma.
        share = mu / (1 + sigma * mu)
        return {(0, 0): share / mu**2, (1, 1): share**2 * (1 - 1.5 / (3 + sigma))}

    def observed_information(
        self, y: Any, score: Any, expected: Information, mu: Any, sigma: Any
    ) -> Information:
        size, share = 1 / sigma, mu / (1 + sigma * mu)
        gaps = _at_counts(trigamma_gap, y, size) - trigamma_gap(size)
        by_size = gaps + (score[0] * sigma * mu) ** 2 / (y + size)
        return {
            (0, 0): expected[0, 0] + score[0] * (1 + sigma * share) / mu,
            (0, 1): score[0] * share,
            (1, 1): 2 * size * score[1] - (size**2) ** 2 * by_size,
        }

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().nbinom(1 / sigma, 1 / (1 + sigma * mu))

    def mean(self, mu: Any, sigma: Any) -> Any:
        return mu


def _at_counts(function: Callable[[Any], Any], y: Any, size: Any) -> Any:
    """`function(y + size)`. Where all rows share one size, each count is computed once."""
    if np.ndim(y) == 1 and np.shape(size)[-1:] == (1,) and 2 * y.max() < len(y):
        return function(np.arange(y.max() + 1) + size).take(y.astype(np.intp), axis=-1)
    return function(y + size)
