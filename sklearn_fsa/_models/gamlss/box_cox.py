"""Families in which a Box-Cox transform of y has a standard symmetric distribution."""

# Each family names its own parameters, and its `links` are only read.
# mypy: disable-error-code="override"
# ruff: noqa: RUF012

from abc import abstractmethod
from typing import Any

import numpy as np

from .family import Family, Information
from .shapes import StandardNormal, StandardPowerExponential, StandardT

_N_NODES = 64


class BoxCoxDistribution:
    """z = ((y / mu)**nu - 1) / (nu * sigma) follows `standard`, cut off where y reaches zero."""

    def __init__(self, standard: Any, mu: Any, sigma: Any, nu: Any) -> None:
        self.standard, self.mu, self.sigma = standard, mu, sigma
        self.nu = np.where(np.abs(nu) < 1e-12, 1e-12, nu)  # The transform is continuous at zero.
        self.cut = 1 / (sigma * np.abs(self.nu))
        self.lost = standard.tail(self.cut)

    def transform(self, y: Any) -> Any:
        return np.expm1(self.nu * np.log(y / self.mu)) / (self.nu * self.sigma)

    def edge(self) -> Any:
        """How the log of the probability that is kept moves with the log of `cut`."""
        return self.cut * np.exp(self.standard.log_density(self.cut)) / (1 - self.lost)

    def cdf(self, y: Any) -> Any:
        below = self.standard.cdf(self.transform(y)) - self.lost * (self.nu > 0)
        return below / (1 - self.lost)

    def ppf(self, p: Any) -> Any:
        z = self.standard.ppf(p * (1 - self.lost) + self.lost * (self.nu > 0))
        return self.mu * np.exp(np.log1p(self.nu * self.sigma * z) / self.nu)

    def mean(self) -> Any:
        """The integral of the quantile function.

        For nu <= 0 the mean can be infinite on account of quantiles far beyond any data. The rule's
        outermost nodes, at 0.035% from each end, keep those out.
        """
        nodes, weights = np.polynomial.legendre.leggauss(_N_NODES)
        return sum(w / 2 * self.ppf((x + 1) / 2) for x, w in zip(nodes, weights, strict=True))


class BoxCox(Family):
    """mu is near the median, sigma near the coefficient of variation, and nu sets the skewness."""

    support = "positive"
    tail_start: tuple[float, ...] = ()

    @abstractmethod
    def standard(self, *tau: Any) -> Any:
        """The distribution of the transformed y."""

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        variance = np.log1p((sd / mean) ** 2)
        return mean * np.exp(-variance / 2), np.sqrt(variance), 0.2, *self.tail_start

    def log_density(self, y: Any, mu: Any, sigma: Any, nu: Any, *tau: Any) -> Any:
        law = self.distribution(mu, sigma, nu, *tau)
        jacobian = nu * np.log(y / mu) - np.log(y * sigma)
        return law.standard.log_density(law.transform(y)) + jacobian - np.log1p(-law.lost)

    def score(self, y: Any, mu: Any, sigma: Any, nu: Any, *tau: Any) -> tuple[Any, ...]:
        law = self.distribution(mu, sigma, nu, *tau)
        z, log_ratio = law.transform(y), np.log(y / mu)
        influence, edge = law.standard.influence(z), law.edge()
        z_by_nu = log_ratio**2 * _exprel_slope(nu * log_ratio) / sigma
        scores = (
            (influence * (1 / sigma + nu * z) - nu) / mu,
            (influence * z - 1 + edge) / sigma,
            log_ratio - influence * z_by_nu + edge / law.nu,
        )
        if not tau:
            return scores
        return *scores, law.standard.shape_score(z) + self._lost_slope(law, *tau) / (1 - law.lost)

    def information(self, mu: Any, sigma: Any, nu: Any, *tau: Any) -> Information:
        """The leading terms for small sigma."""
        location, scale, scale_shape, shape = self.standard(*tau).information()
        skew = (1 - scale) / 2
        entries = {
            (0, 0): (location / sigma**2 + nu**2 * scale) / mu**2,
            (0, 1): nu * scale / (mu * sigma),
            (0, 2): skew / mu,
            (1, 1): scale / sigma**2,
            (2, 2): sigma**2 * (skew**2 / location + 1.5),
        }
        tails = {(0, 3): nu * scale_shape / mu, (1, 3): scale_shape / sigma, (3, 3): shape}
        return entries | tails if tau else entries

    def observed_information(
        self, y: Any, score: Any, expected: Information, mu: Any, sigma: Any, nu: Any, *tau: Any
    ) -> Information:
        law = self.distribution(mu, sigma, nu, *tau)
        z, log_ratio, edge = law.transform(y), np.log(y / mu), law.edge()
        influence, bend = law.standard.influence(z), law.standard.influence_slope(z)
        edge_slope = np.where(
            edge == 0, 0, edge * (1 - law.cut * law.standard.influence(law.cut) - edge)
        )
        stretch, by_scale = 1 / sigma + nu * z, (bend * z + influence) / sigma
        slope = _exprel_slope(power := nu * log_ratio)
        z_by_nu = log_ratio**2 / sigma * slope
        z_bend = log_ratio**2 / sigma * log_ratio * _exprel_bend(power, slope)
        return {
            (0, 0): (stretch * (bend * stretch + influence * nu) / mu + score[0]) / mu,
            (0, 1): stretch * by_scale / mu,
            (0, 2): (1 - stretch * (bend * z_by_nu + influence * log_ratio)) / mu,
            (1, 1): (by_scale * z + edge_slope / sigma + score[1]) / sigma,
            (1, 2): edge_slope / (law.nu * sigma) - by_scale * z_by_nu,
            (2, 2): bend * z_by_nu**2 + influence * z_bend + (edge_slope + edge) / law.nu**2,
        }

    def distribution(self, mu: Any, sigma: Any, nu: Any, *tau: Any) -> BoxCoxDistribution:
        return BoxCoxDistribution(self.standard(*tau), mu, sigma, nu)

    def _lost_slope(self, law: BoxCoxDistribution, tau: Any) -> Any:
        """The derivative in tau of the probability that is cut off, which has no closed form."""
        above, below = (self.standard(tau * (1 + step)).tail(law.cut) for step in (1e-4, -1e-4))
        return (above - below) / (2e-4 * tau)


class BCCG(BoxCox):
    """Box-Cox normal, the LMS method of Cole and Green."""

    links = {"mu": "identity", "sigma": "log", "nu": "identity"}

    def standard(self) -> StandardNormal:
        return StandardNormal()


class BCT(BoxCox):
    """Box-Cox t, with tau degrees of freedom."""

    links = {"mu": "identity", "sigma": "log", "nu": "identity", "tau": "log"}
    tail_start = (10.0,)

    def standard(self, tau: Any) -> StandardT:
        return StandardT(tau)


class BCPE(BoxCox):
    """Box-Cox power exponential, with power tau."""

    links = {"mu": "identity", "sigma": "log", "nu": "identity", "tau": "log"}
    tail_start = (2.0,)
    reach = (30.0, 20.0, 12.0, 4.0)

    def standard(self, tau: Any) -> StandardPowerExponential:
        return StandardPowerExponential(tau)


def _exprel_slope(t: Any) -> Any:
    """The derivative of (exp(t) - 1) / t."""
    is_small = np.abs(t) < 1e-3
    safe = np.where(is_small, 1.0, t)
    exact = (np.exp(safe) - np.expm1(safe) / safe) / safe
    return np.where(is_small, 1 / 2 + t * (1 / 3 + t * (1 / 8 + t / 30)), exact)


def _exprel_bend(t: Any, slope: Any) -> Any:
    """The derivative of `slope`, which is `_exprel_slope(t)`."""
    is_small = np.abs(t) < 1e-3
    return np.where(is_small, 1 / 3 + t / 4, (np.exp(t) - 2 * slope) / np.where(is_small, 1.0, t))
