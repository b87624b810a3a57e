"""Score groups of units by how their held-out probabilities rank the rare class."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np

from .._data.subsets import Members, Subset, pack
from .._engines.base import Problem
from .._numerics import in_blocks
from .._objectives.cross_validation import HeldOut
from .._runtime.monitor import Monitor
from .._runtime.parallel import Pace, Workers
from .cache import BatchCache
from .phalanx import Chance, Pair, union

_BLOCK = 1 << 20
"""The most probabilities to rank at once."""
_MOST_SIMULATED = 1 << 16
"""The most rows of one class that weights are expanded to."""


@dataclass(frozen=True)
class Judge:
    """Turns an engine's held-out probabilities into gains. It pickles."""

    engine: Any
    scoring: HeldOut
    is_tested: np.ndarray
    """For each row, whether it has a held-out probability."""

    @property
    def problem(self) -> Problem:
        return self.engine.problem

    def probabilities(self, members: Members) -> np.ndarray:
        """Of shape (B, n). A model that fails gets NaN, and spoils no other."""
        try:
            return self.engine.held_out(members)
        except Exception:
            if len(members) == 1:
                return np.full((1, len(self.is_tested)), np.nan)
        return np.vstack([self.probabilities(member[None]) for member in members])

    def failure(self, group: Subset) -> Exception | None:
        try:
            self.engine.held_out(pack([group]))
        except Exception as error:
            return error
        return None

    def gains(self, probabilities: np.ndarray) -> np.ndarray:
        weights, tested = self.problem.rows.sample_weight, self.is_tested
        is_rare = self.problem.target[tested] == self.scoring.positive
        weights = None if weights is None else weights[tested]
        return self._measure(is_rare, probabilities[:, tested], weights)

    def model_gains(self, members: Members) -> np.ndarray:
        blocks = in_blocks(len(members), len(self.is_tested), _BLOCK)
        return np.concatenate([self.gains(self.probabilities(members[block])) for block in blocks])

    def chance(self, alpha: float, n_simulations: int, seed: int) -> Chance:
        """Rank the tested rows at random. A row of weight k is k rows, each ranked by itself."""
        is_rare = self.problem.target[self.is_tested] == self.scoring.positive
        n_rows = np.bincount(is_rare)
        totals = np.bincount(is_rare, self.problem.rows.weights[self.is_tested])
        counts = np.maximum(n_rows, np.minimum(totals.round(), _MOST_SIMULATED)).astype(np.intp)
        is_rare = np.repeat([False, True], counts)
        weights = None if (totals == counts).all() else np.repeat(totals / counts, counts)
        generator, gains = np.random.default_rng(seed), np.empty(n_simulations)
        for block in in_blocks(n_simulations, len(is_rare), _BLOCK):
            rankings = generator.random((len(gains[block]), len(is_rare)))
            gains[block] = self._measure(is_rare, rankings, weights)
        return Chance(*np.quantile(gains, [0.5, alpha]))

    def score(self, gains: Any) -> Any:
        """Gains as users know them. It is its own inverse."""
        return self.scoring.report(-gains)

    def _measure(self, is_rare: np.ndarray, rankings: np.ndarray, weights: Any) -> np.ndarray:
        assert self.scoring.metric is not None
        return self.score(self.scoring.metric.function(is_rare, rankings, weights))


class CachedGroupScorer:
    """A judge, for the length of one fit.

    Probabilities are kept for single groups only, so that memory does not grow with the pairs.
    """

    def __init__(self, workers: Workers, monitor: Monitor) -> None:
        self.judge: Judge = workers.shared
        self.failed: set[Subset] = set()
        self._workers, self._monitor, self._pace = workers, monitor, Pace()
        self._best, self._averaging = -math.inf, Pace(size=16)
        n_units = self.judge.problem.design.n_units
        self._probabilities = BatchCache(self._predict, 2 * n_units)
        self._joined = BatchCache(self._join, n_units**2)
        self._averaged = BatchCache(self._average, n_units**2)

    def probabilities(self, groups: Sequence[Subset]) -> np.ndarray:
        return np.array(self._probabilities.get(groups, np.empty(0)))

    def alone(self, groups: Sequence[Subset]) -> np.ndarray:
        return self._noted(groups, self.judge.gains(self.probabilities(groups)))

    def joined(self, pairs: Sequence[Pair]) -> np.ndarray:
        return np.array(self._joined.get(pairs, math.nan))

    def averaged(self, pairs: Sequence[Pair]) -> np.ndarray:
        return np.array(self._averaged.get(pairs, math.nan))

    def _predict(self, groups: list[Subset]) -> list[np.ndarray]:
        batches = self._run(Judge.probabilities, groups)
        return [row for _, probabilities in batches for row in probabilities]

    def _join(self, pairs: list[Pair]) -> list[float]:
        batches = self._run(Judge.model_gains, [union(pair) for pair in pairs])
        return [gain for batch in batches for gain in self._noted(*batch).tolist()]

    def _average(self, pairs: list[Pair]) -> Iterator[float]:
        groups = list(dict.fromkeys(chain.from_iterable(pairs)))
        known = dict(zip(groups, self._probabilities.get(groups, np.empty(0)), strict=True))
        # Sending the probabilities to another process would cost more than ranking them.
        here = self._workers if self._workers.shares_memory else Workers(self.judge, 1, "threads")
        for gains in here.in_batches(partial(_mean_gains, known), pairs, self._averaging):
            self._monitor.count(0)
            yield from gains

    def _run(
        self, function: Callable[[Judge, Members], np.ndarray], groups: list[Subset]
    ) -> Iterator[tuple[list[Subset], np.ndarray]]:
        """Yield the groups a batch at a time, with their results."""
        done = 0
        for results in self._workers.in_batches(function, pack(groups), self._pace):
            yield groups[done : done + len(results)], results
            done += len(results)
            self._monitor.count(len(results))

    def _noted(self, groups: Sequence[Subset], gains: np.ndarray) -> np.ndarray:
        self.failed.update(compress(groups, np.isnan(gains)))
        self._best = np.fmax.reduce(gains, initial=self._best)
        self._monitor.best = float(self.judge.score(self._best))
        return gains


def _mean_gains(known: dict[Subset, np.ndarray], judge: Judge, pairs: list[Pair]) -> list[float]:
    gains = []
    for block in in_blocks(len(pairs), len(judge.is_tested), _BLOCK):
        means = np.array([(known[first] + known[second]) / 2 for first, second in pairs[block]])
        gains += judge.gains(means).tolist()
    return gains
