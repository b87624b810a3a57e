"""Fit subsets one fold at a time: through the cache, in parallel, and against the clock."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from ..._data.subsets import Subset, pack
from ..._engines.guiding import FoldFit, GuidingEngine
from ..._objectives.base import new_scores
from ..._runtime.parallel import Pace
from ..cache import BatchCache
from ..evaluator import Evaluator

Task: TypeAlias = tuple[Subset, int, bool]
"""A subset, a fold, and whether its units' importance is wanted."""

_UNFITTED = FoldFit(math.inf)


class Trial(NamedTuple):
    """A model for each of the first folds. They have one size, but may differ in their units."""

    subsets: list[Subset]
    losses: np.ndarray
    """NaN for a fit that failed, and inf for one that there was no time for."""
    note: int
    shares: np.ndarray
    """(folds, units): each unit's share of its model's importance, where that was asked for."""

    @classmethod
    def of(cls, subsets: list[Subset], fits: list[FoldFit], n_units: int) -> Self:
        """Gather the fits."""
        shares = np.zeros((len(fits), n_units))
        for own, subset, fit in zip(shares, subsets, fits, strict=True):
            if fit.importances is not None and fit.importances.any():
                own[list(subset)] = fit.importances / fit.importances.sum()
        losses = np.array([fit.loss for fit in fits])
        return cls(subsets, losses, max(fit.note for fit in fits), shares)

    @property
    def size(self) -> int:
        """The number of units in each model."""
        return len(self.subsets[0])

    @property
    def loss(self) -> float:
        """The mean over the folds."""
        return float(self.losses.mean())

    @property
    def is_scored(self) -> bool:
        """Whether every fold has a score."""
        return bool(np.isfinite(self.losses).all())

    def record(self) -> np.ndarray:
        """Its one `SCORES` record."""
        std = self.losses.std() if self.is_scored else 0.0
        return new_scores(1, self.loss, std=std, note=self.note)


class FoldEvaluator:
    """An `Evaluator` whose unit of work is one fold, so that a candidate can be dropped early."""

    def __init__(self, evaluator: Evaluator) -> None:
        assert isinstance(evaluator.engine, GuidingEngine)
        self.evaluator, self.engine, self.monitor = evaluator, evaluator.engine, evaluator.monitor
        self.n_folds, self.n_fits = self.engine.objective.n_folds, 0
        self._n_units = self.engine.problem.design.n_units
        self._cache, self._pace, self._must_finish = BatchCache(self._fit), Pace(), False
        self._ranked: set[tuple[Subset, int]] = set()

    def each_fold(self, subsets: list[Subset], *, must_finish: bool = False) -> Trial:
        """Fit each fold's own subset, with its importances. `must_finish` ignores the clock."""
        return self._trials([subsets], True, must_finish)[0]

    def scored(self, subset: Subset, *, ranks: bool = False, must_finish: bool = False) -> Trial:
        """Fit one subset to every fold."""
        trial = self._trials([[subset] * self.n_folds], ranks, must_finish)[0]
        self.evaluator.failures.note(pack([subset]), trial.record())
        return trial

    def first_folds(self, subsets: Sequence[Subset], n_folds: int) -> list[Trial]:
        """Fit each subset to that many folds."""
        return self._trials([[subset] * n_folds for subset in subsets], False, False)

    def _trials(self, rows: list[list[Subset]], ranks: bool, must_finish: bool) -> list[Trial]:
        keys = [(subset, fold) for row in rows for fold, subset in enumerate(row)]
        # A fit with importances also serves a request that needs none.
        self._ranked.update(keys if ranks else ())
        self._must_finish = must_finish
        fits = iter(self._cache.get([(*key, key in self._ranked) for key in keys], _UNFITTED))
        return [Trial.of(row, [next(fits) for _ in row], self._n_units) for row in rows]

    def _fit(self, tasks: list[Task]) -> Iterator[FoldFit]:
        done = 0
        deadline = math.inf if self._must_finish else self.monitor.deadline
        for fits in self.evaluator.workers.in_batches(_fit_each, tasks, self._pace, deadline):
            # A model counts once, at its first fold.
            self.monitor.count(sum(fold == 0 for _, fold, _ in tasks[done : done + len(fits)]))
            done, self.n_fits = done + len(fits), self.n_fits + len(fits)
            yield from fits
        if done < len(tasks):
            self.monitor.stopped = True


def _fit_each(engine: GuidingEngine, tasks: list[Task]) -> list[FoldFit]:
    return [engine.fit_fold(subset, fold, ranks=ranks) for subset, fold, ranks in tasks]
