"""Overdispersed, zero-inflated and truncated counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import expm1, gammaln, log1p, loggamma

from ..newton import Maximum, highest, maximise
from .rowwise import LOG_CHANCES, RowwiseLikelihood, log_add_exp

# From here on, four terms of Stirling's series are exact to rounding.
STIRLING_FROM = 30.0
# The logit, probit or log of a parameter that is zero for every purpose.
VANISHED = -40.0
# A log(alpha) below this is on its way there.
_POISSON_LIKE = -15.0
# A variance this share above the Poisson's is enough to see whether more would help.
LEAST_EXCESS = 0.05


def stirling_remainder(x: np.ndarray) -> np.ndarray:
    """log Γ(x) - (x - 1/2) log x + x - log(2π) / 2, without cancellation at large x."""
    square = 1 / (x * x)
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / x
    direct = loggamma(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(np.real(x) < STIRLING_FROM, direct, series)


class Observed(NamedTuple):
    """Counts, with their distinct values, for the terms that depend on nothing else in a row."""

    y: np.ndarray
    distinct: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(y, *np.unique(y, return_inverse=True))


def _log_rising(y: np.ndarray, size: np.ndarray) -> np.ndarray:
    """log Γ(y + size) - log Γ(size) - y log(size), which vanishes in the Poisson limit."""
    rising = (y + size - 0.5) * log1p(y / size) - y
    return rising + stirling_remainder(y + size) - stirling_remainder(size)


@dataclass(frozen=True)
class CountDistribution:
    """A distribution of counts whose mean, before inflation or truncation, has the log link.

    Its shapes are the dispersion and then the inflation, where it has them. The dispersion is
    statsmodels' alpha at the mean `typical`, and its log for the negative binomial.
    """

    base: Literal["poisson", "geometric", "negative_binomial", "generalised_poisson"]
    power: float = 2
    """statsmodels' `p`, which says how the dispersion grows with the mean."""
    inflation: str | None = None
    """The link of the share of extra zeros."""
    truncation: int = -1
    """The counts up to this one cannot be observed."""
    typical: float = 1.0

    @property
    def has_dispersion(self) -> bool:
        return self.base in ("negative_binomial", "generalised_poisson")

    def log_density(self, counts: Observed, linear: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        density = self._base_density(counts, linear, *shapes)
        if self.inflation:
            extra, regular = LOG_CHANCES[self.inflation](shapes[-1])
            return np.where(counts.y == 0, log_add_exp(regular + density, extra), regular + density)
        return density if self.truncation < 0 else density - np.log(self._tail(linear, *shapes)[0])

    def truncated_mean(self, linear: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        chance, total = self._tail(linear, *shapes)
        return total / chance

    def _tail(self, linear: np.ndarray, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of a count above the truncation, and such counts' part of the mean."""
        chance, total = (
            -expm1(self._base_density(Observed.of(np.zeros(1)), linear, *shapes)),
            np.exp(linear),
        )
        for count in np.arange(1.0, self.truncation + 1):
            hidden = np.exp(self._base_density(Observed.of(np.array([count])), linear, *shapes))
            chance, total = chance - hidden, total - count * hidden
        return chance, total

    def _base_density(
        self, counts: Observed, linear: np.ndarray, *shapes: np.ndarray
    ) -> np.ndarray:
        (y, distinct, places), mean = counts, np.exp(linear)
        log_factorial = gammaln(distinct + 1)[places]
        if self.base == "poisson":
            return y * linear - mean - log_factorial
        if self.base == "generalised_poisson":
            excess = shapes[0] * (mean / self.typical) ** (self.power - 1)
            rate = mean + excess * y
            density = linear + (y - 1) * np.log(rate) - y * log1p(excess) - rate / (1 + excess)
            density = np.where(y == 0, -mean / (1 + excess), density - log_factorial)
            return np.where((rate.real >= 0) & (excess.real > -1), density, -np.inf)
        size = np.exp(-shapes[0] if self.base == "negative_binomial" else 0.0)
        if self.power == 2:
            rising = _log_rising(distinct, size)[places]
        else:
            size = size * (mean / self.typical) ** (2 - self.power)
            rising = _log_rising(y, size)
        return rising + y * linear - (y + size) * log1p(mean / size) - log_factorial

    def alpha(self, dispersion: float) -> float:
        """statsmodels' dispersion parameter."""
        if self.base == "generalised_poisson":
            return dispersion / self.typical ** (self.power - 1)
        return np.exp(dispersion) * self.typical ** (2 - self.power)

    def nested(self) -> Iterator[tuple[Self, int, float]]:
        """Each distribution with one shape fewer, that shape's position, and its value there."""
        if self.has_dispersion:
            limit = VANISHED if self.base == "negative_binomial" else 0.0
            yield replace(self, base="poisson"), 0, limit
        if self.inflation:
            yield replace(self, inflation=None), int(self.has_dispersion), VANISHED


def fit_counts(
    distribution: CountDistribution,
    y: np.ndarray,
    exog: np.ndarray,
    offset: np.ndarray | float,
    max_iter: int,
) -> Maximum:
    """Maximise the likelihood, from the fit of each distribution nested in this one.

    The result is no worse than any of those, and equals one if a shape is best at its limit.
    """
    width, counts = exog.shape[1], Observed.of(y)

    def constant(rows: np.ndarray) -> np.ndarray:
        exposure = np.broadcast_to(np.exp(offset), y.shape)[rows].sum()
        return np.append(np.log(y[rows].sum() / exposure), np.zeros(width - 1))

    def guess(each: CountDistribution, position: int, coefficients: np.ndarray) -> float:
        if position or not each.has_dispersion:
            return -1.0  # A moderate share of extra zeros.
        mean = np.exp(exog @ coefficients + offset)
        excess = max(np.sum((y - mean) ** 2) / mean.sum() - 1, LEAST_EXCESS)
        is_log = each.base == "negative_binomial"
        return np.log(excess / each.typical) if is_log else np.sqrt(1 + excess) - 1

    @cache
    def fit(each: CountDistribution) -> Maximum:
        likelihood = RowwiseLikelihood(partial(each.log_density, counts), exog, offset)
        climb = partial(maximise, likelihood, max_iter=max_iter)
        maxima = []
        for smaller, position, limit in each.nested():
            params, place = fit(smaller).params, width + position
            maxima.append(climb(np.insert(params, place, guess(each, position, params[:width]))))
            if not (maxima[-1].converged and maxima[-1].value >= fit(smaller).value):
                maxima.append(climb(np.insert(params, place, limit)))
        if (
            each.base == "negative_binomial"
            and not each.inflation
            and highest(maxima).params[width] < _POISSON_LIKE
        ):
            # Poisson's fit may chase a few large counts, and so hide a better maximum inside.
            maxima.append(climb(np.append(constant(y >= 0), guess(each, 0, constant(y >= 0)))))
        if each.inflation and not each.has_dispersion:
            # The other explanation of the zeros: all are extra, and the columns fit the rest.
            seen = y > 0
            part = RowwiseLikelihood(
                partial(replace(each, inflation=None).log_density, Observed.of(y[seen])),
                exog[seen],
                np.broadcast_to(offset, y.shape)[seen],
            )
            maxima.append(climb(np.append(maximise(part, constant(seen)).params, 0.0)))
        return highest(maxima) if maxima else climb(constant(y >= 0))

    return fit(distribution)
