"""Families that give the ends of their range probabilities of their own."""

# Each family names its own parameters, and its `links` are only read.
# mypy: disable-error-code="override"
# ruff: noqa: RUF012

from abc import abstractmethod
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from .continuous import BE, GA
from .discrete import NBI, PO
from .family import SUPPORTS, Family, Information

_START = 0.2  # The chance of an extra zero or one.


class InflatedDistribution:
    """0 with probability `zero`, 1 with probability `one`, and otherwise `inner`."""

    def __init__(self, inner: Any, zero: Any, one: Any = 0.0) -> None:
        self.inner, self.zero, self.one, self.rest = inner, zero, one, 1 - zero - one

    def mean(self) -> Any:
        return self.rest * self.inner.mean() + self.one

    def cdf(self, y: Any) -> Any:
        return self.zero * (y >= 0) + self.rest * self.inner.cdf(y) + self.one * (y >= 1)

    def ppf(self, p: Any) -> Any:
        return np.maximum(self.inner.ppf(np.clip((p - self.zero) / self.rest, 0, 1)), 0)


class ZeroInflated(Family):
    """Counts from `inner`, replaced by 0 with the probability that is the last parameter."""

    inner: ClassVar[Family]
    support = "count"

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return *self.inner.start(mean / (1 - _START), sd), _START

    def log_density(self, y: Any, *parameters: Any) -> Any:
        *own, extra = parameters
        counted = np.log1p(-extra) + self.inner.log_density(y, *own)
        return np.where(y == 0, np.logaddexp(np.log(extra), counted), counted)

    def score(self, y: Any, *parameters: Any) -> tuple[Any, ...]:
        *own, extra = parameters
        chance = (y == 0) * extra / (extra + (1 - extra) * self._inner_zero(own))  # Given y.
        scores = [(1 - chance) * score for score in self.inner.score(y, *own)]
        return *scores, (chance - extra) / (extra * (1 - extra))

    def information(self, *parameters: Any) -> Information:
        *own, extra = parameters
        inner, last = self.inner.information(*own), len(own)
        inner_zero, score = self._inner_zero(own), self.inner.score(0.0, *own)
        zero = extra + (1 - extra) * inner_zero
        share = inner_zero / zero
        entries = {
            (j, k): (1 - extra) * (inner.get((j, k), 0.0) - extra * share * score[j] * score[k])
            for j, k in combinations_with_replacement(range(last), 2)
        }
        entries |= {(j, last): share * score[j] for j in range(last)}
        return entries | {(last, last): (1 - inner_zero) / (zero * (1 - extra))}

    def distribution(self, *parameters: Any) -> InflatedDistribution:
        return InflatedDistribution(self.inner.distribution(*parameters[:-1]), parameters[-1])

    def mean(self, *parameters: Any) -> Any:
        return (1 - parameters[-1]) * self.inner.mean(*parameters[:-1])

    def _inner_zero(self, own: list[Any]) -> Any:
        return np.exp(self.inner.log_density(0.0, *own))


class ZIP(ZeroInflated):
    """Zero-inflated Poisson: 0 with probability sigma, and otherwise Poisson with mean mu."""

    inner = PO()
    links = {"mu": "log", "sigma": "logit"}


class ZINBI(ZeroInflated):
    """Zero-inflated negative binomial: 0 with probability nu, and otherwise NBI(mu, sigma)."""

    inner = NBI()
    links = {"mu": "log", "sigma": "log", "nu": "logit"}
    reach = (*NBI.reach, 20.0)


class Adjusted(Family):
    """A continuous `inner` family in mu and sigma, and a parameter for each atom of y."""

    inner: ClassVar[Family]

    @abstractmethod
    def odds(self, parameter: Any) -> tuple[Any, Any]:
        """An atom's odds against the continuous part, and their derivative."""

    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        return *self.inner.start(mean, sd), *(_START for _ in self._atoms)

    def log_density(self, y: Any, mu: Any, sigma: Any, *extra: Any) -> Any:
        odds = [self.odds(each)[0] for each in extra]
        density = self.inner.log_density(self._inside(y), mu, sigma)
        for atom, own in zip(self._atoms, odds, strict=True):
            density = np.where(y == atom, np.log(own), density)
        return density - np.log1p(sum(odds))

    def score(self, y: Any, mu: Any, sigma: Any, *extra: Any) -> tuple[Any, ...]:
        odds, slopes = zip(*map(self.odds, extra), strict=True)
        inside, rest = self._inside(y), 1 / (1 + sum(odds))
        scores = [(y == inside) * score for score in self.inner.score(inside, mu, sigma)]
        triples = zip(self._atoms, odds, slopes, strict=True)
        return *scores, *(((y == atom) / own - rest) * slope for atom, own, slope in triples)

    def information(self, mu: Any, sigma: Any, *extra: Any) -> Information:
        odds, slopes = zip(*map(self.odds, extra), strict=True)
        rest = 1 / (1 + sum(odds))
        entries = {pair: rest * value for pair, value in self.inner.information(mu, sigma).items()}
        for j, k in combinations_with_replacement(range(len(extra)), 2):
            entries[j + 2, k + 2] = rest * ((j == k) / odds[j] - rest) * slopes[j] * slopes[k]
        return entries

    def distribution(self, mu: Any, sigma: Any, *extra: Any) -> InflatedDistribution:
        odds = [self.odds(each)[0] for each in extra]
        chances = [own / (1 + sum(odds)) for own in odds]
        return InflatedDistribution(self.inner.distribution(mu, sigma), *chances)

    @property
    def _atoms(self) -> tuple[float, ...]:
        return SUPPORTS[self.support].atoms

    def _inside(self, y: Any) -> Any:
        """y, with a value that `inner` can take in place of each atom."""
        return np.where(np.isin(y, self._atoms), 0.5, y)


class ZAGA(Adjusted):
    """Zero-adjusted gamma: 0 with probability nu, and otherwise GA(mu, sigma)."""

    inner = GA()
    links = {"mu": "log", "sigma": "log", "nu": "logit"}
    support = "nonnegative"
    reach = (30.0, 20.0, 20.0)

    def odds(self, nu: Any) -> tuple[Any, Any]:
        return nu / (1 - nu), 1 / (1 - nu) ** 2


class BEINF(Adjusted):
    """Beta inflated at both ends: 0, 1 and BE(mu, sigma) have chances as nu to tau to 1."""

    inner = BE()
    links = {"mu": "logit", "sigma": "logit", "nu": "log", "tau": "log"}
    support = "closed_unit"
    reach = (*BE.reach, 20.0, 20.0)

    def odds(self, parameter: Any) -> tuple[Any, Any]:
        return parameter, 1.0
