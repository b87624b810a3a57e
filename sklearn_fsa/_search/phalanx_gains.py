"""The gains that the phalanx rules compare, from the evaluator that every search uses."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress

import numpy as np

from .._data.subsets import Members, Subset, pack
from .._engines.base import Engine, FoldEngine
from .._numerics import in_blocks
from .._objectives.pooled import PooledRanking
from .._runtime.parallel import Pace, Workers
from .cache import BatchCache
from .evaluator import Evaluator
from .phalanx import Pair, Partition, union

_PAIRS_AT_ONCE = 1 << 15
"""Enough to keep the workers busy, and few enough to look up between two readings of the clock."""


class EvaluatedGains:
    """Probabilities are kept for single groups only, so memory does not grow with the pairs."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.objective: PooledRanking = evaluator.engine.objective
        self.failed: set[Subset] = set()
        self._averaging, n_units = Pace(size=16), evaluator.engine.problem.design.n_units
        self._probabilities = BatchCache(self._predict, 2 * n_units)
        self._joined = BatchCache(self._join, n_units**2)
        self._averaged = BatchCache(self._average, n_units**2)

    def probabilities(self, groups: Sequence[Subset]) -> np.ndarray:
        """Each group's held-out probabilities. Once time is up, one group at most may be new."""
        return np.array(self._probabilities.get(groups, np.empty(0)))

    def in_time(self, groups: Partition) -> Partition:
        """The groups whose own models there is time to fit, which is at least the first."""
        return tuple(compress(groups, map(len, self._probabilities.get(groups, np.empty(0)))))

    def alone(self, groups: Sequence[Subset]) -> np.ndarray:
        """As in `Gains`."""
        return self._noted(groups, self.objective.gains(self.probabilities(groups)))

    def joined(self, pairs: Sequence[Pair]) -> np.ndarray:
        """As in `Gains`."""
        return self._until_stopped(self._joined, pairs)

    def averaged(self, pairs: Sequence[Pair]) -> np.ndarray:
        """As in `Gains`."""
        return self._until_stopped(self._averaged, pairs)

    def _until_stopped(self, cache: BatchCache[Pair, float], pairs: Sequence[Pair]) -> np.ndarray:
        """The pairs' gains, with NaN for those that there was no time for."""
        gains = np.full(len(pairs), math.nan)
        for block in in_blocks(len(pairs), 1, _PAIRS_AT_ONCE) if pairs else ():
            if self.evaluator.monitor.must_stop():
                break
            gains[block] = cache.get(pairs[block], math.nan)
        return gains

    def _predict(self, groups: list[Subset]) -> list[np.ndarray]:
        found = [row for _, rows in self.evaluator.in_batches(_predict, groups) for row in rows]
        return found or list(_predict(self.evaluator.engine, pack(groups[:1])))

    def _join(self, pairs: list[Pair]) -> list[float]:
        groups = [union(pair) for pair in pairs]
        return self._noted(groups, -self.evaluator.scores(groups)["loss"]).tolist()

    def _average(self, pairs: list[Pair]) -> Iterator[float]:
        groups, workers = list(dict.fromkeys(chain.from_iterable(pairs))), self.evaluator.workers
        known = dict(zip(groups, self.probabilities(groups), strict=True))
        # Sending the probabilities to another process would cost more than ranking them.
        here = workers if workers.shares_memory else Workers(workers.shared, 1, "threads")
        monitor, average = self.evaluator.monitor, partial(_mean_gains, known)
        for gains in here.in_batches(average, pairs, self._averaging, monitor.deadline):
            monitor.count(0)
            yield from gains

    def _noted(self, groups: Sequence[Subset], gains: np.ndarray) -> np.ndarray:
        self.failed.update(compress(groups, np.isnan(gains)))
        if np.isfinite(gains).any():
            self.evaluator.report(-np.nanmax(gains), groups[int(np.nanargmax(gains))])
        return gains


def _predict(engine: Engine, members: Members) -> np.ndarray:
    assert isinstance(engine, FoldEngine) and isinstance(engine.objective, PooledRanking)
    return engine.objective.probabilities(engine, members)


def _mean_gains(known: dict[Subset, np.ndarray], engine: Engine, pairs: list[Pair]) -> list[float]:
    gains = []
    for block in in_blocks(len(pairs), len(engine.problem.rows.y)):
        means = np.array([(known[first] + known[second]) / 2 for first, second in pairs[block]])
        gains += engine.objective.gains(means).tolist()
    return gains
