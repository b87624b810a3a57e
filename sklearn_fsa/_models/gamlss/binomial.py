"""Families for the number of successes in some trials."""

# Each family names its own parameters, and its `links` are only read.
# mypy: disable-error-code="override"
# ruff: noqa: RUF012

from copy import copy
from typing import Any, Self

import numpy as np
from scipy import special

from .family import SUPPORTS, Family, Information, stats
from .special import digamma_gap, log_gamma_gap

_LEAST_SHARE = 1e-3  # Keeps the start finite when every trial ends the same way.


class Trials(Family):
    """A family whose y is 0 or 1, or two columns: successes and failures. Its mean is a share."""

    support = "binary"
    trials: Any = 1.0

    def with_trials(self, trials: np.ndarray) -> Self:
        """A copy for rows with these numbers of trials."""
        if not SUPPORTS["count"].contains(np.asarray(trials)).all():
            raise ValueError("trials must be whole numbers from 0 up.")
        other = copy(self)
        other.trials = trials
        return other

    def read(self, y: np.ndarray) -> tuple[Family, np.ndarray]:
        if y.ndim == 1:
            return super().read(y)
        if y.shape[1] != 2:
            raise ValueError(
                f"y must have two columns for the {self.name} family, successes and failures, but "
                f"its shape is {y.shape}."
            )
        self._check_support(y, "count")
        return self.with_trials(y.sum(axis=1)), y[:, 0]

    def on_scale_of_mean(self, y: np.ndarray) -> np.ndarray:
        return y / np.maximum(self.trials, 1)

    def mean(self, mu: Any, *others: Any) -> Any:
        return mu

    def _log_choices(self, y: Any) -> Any:
        if np.isscalar(self.trials) and self.trials == 1:
            return 0.0
        return -np.log1p(self.trials) - special.betaln(y + 1, self.trials - y + 1)


class BI(Trials):
    """Binomial: each trial succeeds with probability mu."""

    links = {"mu": "logit"}
    reach = (25.0,)

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return (np.clip(mean, _LEAST_SHARE, 1 - _LEAST_SHARE),)

    def log_density(self, y: Any, mu: Any) -> Any:
        return y * np.log(mu) + (self.trials - y) * np.log1p(-mu) + self._log_choices(y)

    def score(self, y: Any, mu: Any) -> tuple[Any, ...]:
        return ((y - self.trials * mu) / (mu * (1 - mu)),)

    def information(self, mu: Any) -> Information:
        return {(0, 0): self.trials / (mu * (1 - mu))}

    def observed_information(self, y: Any, score: Any, expected: Any, mu: Any) -> Information:
        return {(0, 0): y / mu**2 + (self.trials - y) / (1 - mu) ** 2}

    def distribution(self, mu: Any) -> Any:
        return stats().binom(self.trials, mu)


class BB(Trials):
    """Beta-binomial, with mean share mu. Two trials have correlation sigma / (1 + sigma)."""

    links = {"mu": "logit", "sigma": "log"}
    reach = (25.0, 16.0)

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        if np.max(self.trials) < 2:
            raise ValueError(
                "The BB family needs y as two columns, successes and failures, with some rows of "
                "several trials. For single trials, use the family 'BI'."
            )
        return *BI().start(mean, sd), 0.2

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        of_successes = _log_rising(mu / sigma, y)
        of_failures = _log_rising((1 - mu) / sigma, self.trials - y)
        return (
            of_successes + of_failures - _log_rising(1 / sigma, self.trials) + self._log_choices(y)
        )

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        by_a, by_b = _rising_slope(mu / sigma, y), _rising_slope((1 - mu) / sigma, self.trials - y)
        by_both = _rising_slope(1 / sigma, self.trials)
        return (by_a - by_b) / sigma, (by_both - mu * by_a - (1 - mu) * by_b) / sigma**2

    def information(self, mu: Any, sigma: Any) -> Information:
        """That of the first two moments, which is exact as sigma goes to 0."""
        n, inflation = self.trials, 1 + self.trials * sigma
        return {
            (0, 0): n * (1 + sigma) / (inflation * mu * (1 - mu)),
            (1, 1): n * (n - 1) / (2 * (1 + sigma) * inflation**2),
        }

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().betabinom(self.trials, mu / sigma, (1 - mu) / sigma)


def _log_rising(a: Any, count: Any) -> Any:
    """log Gamma(a + count) - log Gamma(a), which keeps its digits when a is large."""
    gaps = log_gamma_gap(a) - log_gamma_gap(a + count)
    return gaps + a * np.log1p(count / a) + count * (np.log(a + count) - 1)


def _rising_slope(a: Any, count: Any) -> Any:
    """The derivative of `_log_rising` in a."""
    return digamma_gap(a) - digamma_gap(a + count) + np.log1p(count / a)
