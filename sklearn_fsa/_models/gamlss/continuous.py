"""Continuous families, in the parameterisations of Rigby and Stasinopoulos."""

# Each family names its own parameters, and its `links` are only read.
# mypy: disable-error-code="override"
# ruff: noqa: RUF012

from typing import Any

import numpy as np
from scipy import special

from .family import Family, Information, stats
from .shapes import StandardT
from .special import HALF_LOG_2PI, digamma_gap, log_gamma_gap, trigamma, trigamma_gap


class NO(Family):
    """Normal, with mean mu and standard deviation sigma."""

    links = {"mu": "identity", "sigma": "log"}

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, sd

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        return -0.5 * ((y - mu) / sigma) ** 2 - (np.log(sigma) + HALF_LOG_2PI)

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        z = (y - mu) / sigma
        return z / sigma, (z * z - 1) / sigma

    def information(self, mu: Any, sigma: Any) -> Information:
        return {(0, 0): 1 / sigma**2, (1, 1): 2 / sigma**2}

    def observed_information(
        self, y: Any, score: Any, expected: Information, mu: Any, sigma: Any
    ) -> Information:
        return expected | _scale_terms(score, expected, sigma)

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().norm(mu, sigma)

    def mean(self, mu: Any, sigma: Any) -> Any:
        return mu


class LOGNO(NO):
    """Log-normal: log(y) has mean mu and standard deviation sigma."""

    support = "positive"

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        variance = np.log1p((sd / mean) ** 2)
        return np.log(mean) - variance / 2, np.sqrt(variance)

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        return super().log_density(np.log(y), mu, sigma) - np.log(y)

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        return super().score(np.log(y), mu, sigma)

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().lognorm(sigma, scale=np.exp(mu))

    def mean(self, mu: Any, sigma: Any) -> Any:
        return np.exp(mu + sigma**2 / 2)


class GA(Family):
    """Gamma, with mean mu and coefficient of variation sigma."""

    links = {"mu": "log", "sigma": "log"}
    support = "positive"

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, sd / mean

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        shape = 1 / sigma**2
        return log_gamma_gap(shape) - shape * _gamma_distance(y / mu) - np.log(y)

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        shape, ratio = 1 / sigma**2, y / mu
        excess = _gamma_distance(ratio) - digamma_gap(shape)
        return shape * (ratio - 1) / mu, 2 * shape / sigma * excess

    def information(self, mu: Any, sigma: Any) -> Information:
        shape = 1 / sigma**2
        return {(0, 0): shape / mu**2, (1, 1): 4 * shape * shape**2 * trigamma_gap(shape)}

    def observed_information(
        self, y: Any, score: Any, expected: Information, mu: Any, sigma: Any
    ) -> Information:
        return {(0, 0): expected[0, 0] + 2 * score[0] / mu} | _scale_terms(score, expected, sigma)

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().gamma(1 / sigma**2, scale=mu * sigma**2)

    def mean(self, mu: Any, sigma: Any) -> Any:
        return mu


class IG(Family):
    """Inverse Gaussian, with mean mu and variance sigma**2 * mu**3."""

    links = {"mu": "log", "sigma": "log"}
    support = "positive"

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, sd / mean**1.5

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        distance = ((y / mu - 1) / sigma) ** 2 / y
        return -0.5 * distance - np.log(sigma) - (1.5 * np.log(y) + HALF_LOG_2PI)

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        z = (y / mu - 1) / sigma
        return z / (sigma * mu**2), (z * z / y - 1) / sigma

    def information(self, mu: Any, sigma: Any) -> Information:
        return {(0, 0): 1 / (mu * (mu * sigma) ** 2), (1, 1): 2 / sigma**2}

    def observed_information(
        self, y: Any, score: Any, expected: Information, mu: Any, sigma: Any
    ) -> Information:
        return {(0, 0): expected[0, 0] + 3 * score[0] / mu} | _scale_terms(score, expected, sigma)

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().invgauss(mu * sigma**2, scale=1 / sigma**2)

    def mean(self, mu: Any, sigma: Any) -> Any:
        return mu


class WEI(Family):
    """Weibull, with scale mu and shape sigma."""

    links = {"mu": "log", "sigma": "log"}
    support = "positive"

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, mean / sd

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        z = sigma * np.log(y / mu)
        return np.log(sigma) - np.log(y) + z - np.exp(z)

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        z = sigma * np.log(y / mu)
        excess = np.expm1(z)
        return sigma / mu * excess, (1 - z * excess) / sigma

    def information(self, mu: Any, sigma: Any) -> Information:
        shift = 1 - np.euler_gamma
        return {
            (0, 0): (sigma / mu) ** 2,
            (0, 1): -shift / mu,
            (1, 1): (shift**2 + np.pi**2 / 6) / sigma**2,
        }

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().weibull_min(sigma, scale=mu)

    def mean(self, mu: Any, sigma: Any) -> Any:
        return mu * special.gamma(1 + 1 / sigma)


class TF(Family):
    """Student's t, with location mu, scale sigma and nu degrees of freedom."""

    links = {"mu": "identity", "sigma": "log", "nu": "log"}

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, sd, 10.0

    def log_density(self, y: Any, mu: Any, sigma: Any, nu: Any) -> Any:
        return StandardT(nu).log_density((y - mu) / sigma) - np.log(sigma)

    def score(self, y: Any, mu: Any, sigma: Any, nu: Any) -> tuple[Any, ...]:
        z, standard = (y - mu) / sigma, StandardT(nu)
        influence = standard.influence(z)
        return influence / sigma, (influence * z - 1) / sigma, standard.shape_score(z)

    def information(self, mu: Any, sigma: Any, nu: Any) -> Information:
        standard = StandardT(nu).information()
        return {
            (0, 0): standard.location / sigma**2,
            (1, 1): standard.scale / sigma**2,
            (1, 2): standard.scale_shape / sigma,
            (2, 2): standard.shape,
        }

    def observed_information(
        self, y: Any, score: Any, expected: Information, mu: Any, sigma: Any, nu: Any
    ) -> Information:
        z = (y - mu) / sigma
        bend = StandardT(nu).influence_slope(z) / sigma**2
        mixed = bend * z + score[0] / sigma
        return {(0, 0): bend, (0, 1): mixed, (1, 1): mixed * z + score[1] / sigma}

    def distribution(self, mu: Any, sigma: Any, nu: Any) -> Any:
        return stats().t(nu, mu, sigma)

    def mean(self, mu: Any, sigma: Any, nu: Any) -> Any:
        return mu  # For nu <= 1 there is no mean, and the centre stands in.


class BE(Family):
    """Beta, with mean mu and variance sigma**2 * mu * (1 - mu)."""

    links = {"mu": "logit", "sigma": "logit"}
    support = "unit"
    reach = (30.0, 10.0)

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, min(sd / np.sqrt(mean * (1 - mean)), 0.9)

    def log_density(self, y: Any, mu: Any, sigma: Any) -> Any:
        a, b = self._shapes(mu, sigma)
        gaps = log_gamma_gap(a) + log_gamma_gap(b) - log_gamma_gap(a + b)
        distance = a * _gamma_distance(y / mu) + b * _gamma_distance((1 - y) / (1 - mu))
        return gaps - distance - np.log(y * (1 - y))

    def score(self, y: Any, mu: Any, sigma: Any) -> tuple[Any, ...]:
        a, b = self._shapes(mu, sigma)
        both = digamma_gap(a + b)
        by_a = np.log(y / mu) + digamma_gap(a) - both
        by_b = np.log((1 - y) / (1 - mu)) + digamma_gap(b) - both
        return (a + b) * (by_a - by_b), -2 / sigma**3 * (mu * by_a + (1 - mu) * by_b)

    def information(self, mu: Any, sigma: Any) -> Information:
        a, b = self._shapes(mu, sigma)
        of_a, of_b, slope = mu * trigamma_gap(a), (1 - mu) * trigamma_gap(b), -2 / sigma**3
        return {
            (0, 0): (a + b) ** 2 * (trigamma(a) + trigamma(b)),
            (0, 1): (a + b) * slope * (of_a - of_b),
            (1, 1): slope**2 * (mu * of_a + (1 - mu) * of_b - trigamma_gap(a + b)),
        }

    def distribution(self, mu: Any, sigma: Any) -> Any:
        return stats().beta(*self._shapes(mu, sigma))

    def mean(self, mu: Any, sigma: Any) -> Any:
        return mu

    def _shapes(self, mu: Any, sigma: Any) -> tuple[Any, Any]:
        total = 1 / sigma**2 - 1
        return mu * total, (1 - mu) * total


def _gamma_distance(ratio: Any) -> Any:
    return (ratio - 1) - np.log(ratio)


def _scale_terms(score: Any, expected: Information, sigma: Any) -> Information:
    """The observed information on sigma in an exponential family with dispersion sigma**2."""
    return {(0, 1): 2 * score[0] / sigma, (1, 1): expected[1, 1] + 3 * score[1] / sigma}
