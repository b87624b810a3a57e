"""Standard symmetric distributions, on which the t and Box-Cox families are built."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .special import HALF_LOG_2PI, digamma_gap, log_gamma_gap, trigamma, trigamma_gap

_LOG_NEGLIGIBLE = np.log(1e-17)


class ShapeInformation(NamedTuple):
    """Fisher's information for location, log scale and the shape of the tails."""

    location: Any
    scale: Any
    scale_shape: Any = 0.0
    shape: Any = 0.0


class StandardNormal:
    """The standard normal distribution, as the shape of a location and scale family."""

    def log_density(self, z: Any) -> Any:
        return -0.5 * z * z - HALF_LOG_2PI

    def influence(self, z: Any) -> Any:
        """Minus the derivative of `log_density`."""
        return z

    def influence_slope(self, z: Any) -> Any:
        return 1.0

    def information(self) -> ShapeInformation:
        return ShapeInformation(1.0, 2.0)

    def cdf(self, z: Any) -> Any:
        return special.ndtr(z)

    def tail(self, z: Any) -> Any:
        """The probability beyond a positive z. One that is lost in rounding beside 1 may be 0."""
        return self.cdf(-z)

    def ppf(self, p: Any) -> Any:
        return special.ndtri(p)


class StandardT:
    """Student's t distribution, as the shape of a location and scale family."""

    def __init__(self, df: Any) -> None:
        self.df = df

    def log_density(self, z: Any) -> Any:
        df, half = self.df, self.df / 2
        ratio = log_gamma_gap(half) - log_gamma_gap(half + 0.5) + half * np.log1p(1 / df) - 0.5
        return ratio + 0.5 * np.log1p(1 / df) - HALF_LOG_2PI - (half + 0.5) * np.log1p(z * z / df)

    def influence(self, z: Any) -> Any:
        return (self.df + 1) * z / (self.df + z * z)

    def influence_slope(self, z: Any) -> Any:
        return (self.df + 1) * (self.df - z * z) / (self.df + z * z) ** 2

    def shape_score(self, z: Any) -> Any:
        df, square = self.df, z * z
        digammas = digamma_gap(df / 2) - digamma_gap((df + 1) / 2) + np.log1p(1 / df)
        return 0.5 * (digammas - np.log1p(square / df) + (square - 1) / (df + square))

    def information(self) -> ShapeInformation:
        df = self.df
        trigammas = trigamma_gap(df / 2) - trigamma_gap((df + 1) / 2)
        exact = trigammas / 4 - 1 / (df * (df + 1) * (df + 3))
        shape = np.where(df < 1e3, exact, 3.5 / df**4)  # The limit, where the difference cancels.
        return ShapeInformation(
            (df + 1) / (df + 3), 2 * df / (df + 3), -2 / ((df + 1) * (df + 3)), shape
        )

    def cdf(self, z: Any) -> Any:
        return special.stdtr(self.df, z)

    def tail(self, z: Any) -> Any:
        return _tail(self, self.df, z, log_bound=-self.df / 2 * np.log1p(z * z / self.df))

    def ppf(self, p: Any) -> Any:
        return special.stdtrit(self.df, p)


class StandardPowerExponential:
    """The density in proportion to exp(-|z / width| ** power) that has variance 1."""

    def __init__(self, power: Any) -> None:
        self.power = power
        self.width = np.exp(0.5 * (special.gammaln(1 / power) - special.gammaln(3 / power)))

    def log_density(self, z: Any) -> Any:
        return -np.log(2 * self.width) - special.gammaln(1 + 1 / self.power) - self._exponent(z)

    def influence(self, z: Any) -> Any:
        return self.power * self._exponent(z) / np.where(z == 0, 1, z)

    def influence_slope(self, z: Any) -> Any:
        return (self.power - 1) * self.influence(z) / np.where(z == 0, 1, z)

    def shape_score(self, z: Any) -> Any:
        power, exponent = self.power, self._exponent(z)
        at_fixed_width = special.digamma(1 + 1 / power) / power - special.xlogy(exponent, exponent)
        return at_fixed_width / power + self._width_slope() * (power * exponent - 1)

    def information(self) -> ShapeInformation:
        power, slope = self.power, self._width_slope()
        # The information on location is infinite for a power of 1/2 or less.
        log_gammas = special.gammaln(np.maximum(2 - 1 / power, 0.1)) - special.gammaln(1 / power)
        shift = 1 + special.digamma(1 + 1 / power)
        shape = ((1 + 1 / power) * trigamma(1 + 1 / power) + shift**2 - 1) / power**3
        return ShapeInformation(
            (power / self.width) ** 2 * np.exp(log_gammas),
            power,
            slope * power - shift / power,
            shape - 2 * slope * shift / power + slope**2 * power,
        )

    def cdf(self, z: Any) -> Any:
        tail = 0.5 * special.gammaincc(1 / self.power, self._exponent(z))
        return np.where(z < 0, tail, 1 - tail)

    def tail(self, z: Any) -> Any:
        return _tail(self, self.power, z, log_bound=np.log(2) / self.power - self._exponent(z) / 2)

    def ppf(self, p: Any) -> Any:
        exponent = special.gammainccinv(1 / self.power, 2 * np.minimum(p, 1 - p))
        return np.sign(p - 0.5) * self.width * exponent ** (1 / self.power)

    def _exponent(self, z: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.abs(z / self.width) ** self.power

    def _width_slope(self) -> Any:
        """The derivative of log(width) with respect to the power."""
        power = self.power
        return (3 * special.digamma(3 / power) - special.digamma(1 / power)) / (2 * power**2)


def _tail(standard: Any, shape: Any, z: Any, log_bound: Any) -> Any:
    """Incomplete beta and gamma functions cost more than all else in a fit, and most are near 0."""
    shape, z, is_negligible = np.broadcast_arrays(shape, z, log_bound < _LOG_NEGLIGIBLE)
    if not is_negligible.any():
        return standard.cdf(-z)
    tail, matters = np.zeros(z.shape), ~is_negligible
    tail[matters] = type(standard)(shape[matters]).cdf(-z[matters])
    return tail
