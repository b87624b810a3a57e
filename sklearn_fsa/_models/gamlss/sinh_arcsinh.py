"""The sinh-arcsinh family of Jones and Pewsey (2009)."""

# Each family names its own parameters, and its `links` are only read.
# mypy: disable-error-code="override"
# ruff: noqa: RUF012

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .family import Family, Information
from .special import HALF_LOG_2PI


class SinhArcsinhDistribution(NamedTuple):
    """sinh(tau * arcsinh((y - mu) / sigma) - nu) is standard normal."""

    mu: Any
    sigma: Any
    nu: Any
    tau: Any

    def mean(self) -> Any:
        order = 1 / self.tau
        bessels = special.kv((order + 1) / 2, 0.25) + special.kv((order - 1) / 2, 0.25)
        factor = np.exp(0.25) / np.sqrt(8 * np.pi) * bessels
        return self.mu + self.sigma * np.sinh(self.nu * order) * factor

    def cdf(self, y: Any) -> Any:
        return special.ndtr(np.sinh(self.tau * np.arcsinh((y - self.mu) / self.sigma) - self.nu))

    def ppf(self, p: Any) -> Any:
        return self.mu + self.sigma * np.sinh((np.arcsinh(special.ndtri(p)) + self.nu) / self.tau)


class SHASHo(Family):
    """Sinh-arcsinh: skewed to the right for nu above 0, and heavy-tailed for tau below 1."""

    links = {"mu": "identity", "sigma": "log", "nu": "identity", "tau": "log"}

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return mean, sd, 0.0, 1.0

    def log_density(self, y: Any, mu: Any, sigma: Any, nu: Any, tau: Any) -> Any:
        z = (y - mu) / sigma
        square = np.sinh(tau * np.arcsinh(z) - nu) ** 2
        jacobian = np.log(tau / sigma) + 0.5 * (np.log1p(square) - np.log1p(z * z))
        return jacobian - 0.5 * square - HALF_LOG_2PI

    def score(self, y: Any, mu: Any, sigma: Any, nu: Any, tau: Any) -> tuple[Any, ...]:
        z = (y - mu) / sigma
        angle, length = np.arcsinh(z), np.sqrt(1 + z * z)
        by_nu = np.sinh(tau * angle - nu) ** 2 * np.tanh(tau * angle - nu)
        influence = (tau * by_nu + z / length) / length
        return influence / sigma, (influence * z - 1) / sigma, by_nu, 1 / tau - angle * by_nu

    def information(self, mu: Any, sigma: Any, nu: Any, tau: Any) -> Information:
        # In the standard form, rows that share a shape share the quadrature.
        standard = super().information(0.0, 1.0, nu, tau)
        return {(j, k): value / sigma ** ((j < 2) + (k < 2)) for (j, k), value in standard.items()}

    def distribution(self, mu: Any, sigma: Any, nu: Any, tau: Any) -> SinhArcsinhDistribution:
        return SinhArcsinhDistribution(mu, sigma, nu, tau)
