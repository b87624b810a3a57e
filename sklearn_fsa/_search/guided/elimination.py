"""Drop units in blocks, by importance. Each fold ranks by its own training rows.

No fold's test rows have a say in its units, so the path's scores are those of new rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from ..._data.subsets import Space, Subset
from ..parsimony import standard_error, unit_cost
from .folds import FoldEvaluator, Trial

KEPT_SHARE = 0.6
"""Of the units, at each step. The whole path then costs about three fits of all of them a fold."""
_CONFIDENCE = 0.98
"""That a step is worse than the best, for the path to end. On five folds, 3 standard errors."""
_CLIFF = 3.0
"""A fall in importance from one unit to the next that is worth a step of its own."""
_TIE = 1e-10
"""Two models that differ only in units that neither uses agree to this share of the loss."""
_STEPS_IN_RESERVE = 2.0
"""Under a time limit, another step needs time for itself and for scoring the chosen subset."""


@dataclass(frozen=True)
class Elimination:
    """The steps, from every unit down."""

    space: Space
    steps: list[Trial]
    is_cut_short: bool

    @classmethod
    def run(cls, baseline: Trial, space: Space, folds: FoldEvaluator, seconds: float) -> Self:
        """Go on to an allowed size, and then while the score holds. The baseline took `seconds`."""
        steps, monitor = [baseline], folds.monitor
        while steps[-1].size > space.low and not _has_fallen(steps, space):
            last, started = steps[-1], monitor.elapsed
            if monitor.remaining < _STEPS_IN_RESERVE * seconds:
                return cls(space, steps, is_cut_short=True)
            if (size := _next_size(last, space)) == space.low == space.high:
                break  # There is no size to choose, so nothing would read this step.
            step = _step(steps, size, space, folds)
            if not step.is_scored:
                break
            steps.append(step)
            seconds = monitor.elapsed - started
        path = cls(space, steps, is_cut_short=False)
        return path._refined(folds) if monitor.remaining > _STEPS_IN_RESERVE * seconds else path

    def _refined(self, folds: FoldEvaluator) -> Self:
        """With one more step just below the chosen one, where importance falls most steeply.

        It is worth its fits only if that fall is a cliff, or the score was still clearly rising.
        """
        size = self.chosen_size()
        above = [step for step in self.steps if step.size >= size]
        below = self.steps[len(above) :]
        if not (below and above[-1].size == size > below[0].size + 1):
            return self
        shares = -np.sort(-above[-1].shares.mean(axis=0))
        sizes = np.arange(below[0].size + 1, size)
        falls = shares[sizes - 1] / np.maximum(shares[sizes], np.finfo(float).eps)
        is_rising = len(above) > 1 and _is_clearly_behind(above[-2], above[-1], self.space)
        if not (is_rising or falls.max() > _CLIFF):
            return self
        step = _step(above, int(sizes[falls.argmax()]), self.space, folds)
        return replace(self, steps=[*above, step, *below]) if step.is_scored else self

    def order(self, size: int) -> list[int]:
        """Every unit, the most important first, by all the folds of the steps above this size."""
        above = [step for step in self.steps if step.size > size] or self.steps[:1]
        return _order([step.shares.mean(axis=0) for step in above], self.space)

    def chosen_size(self) -> int:
        """The smallest allowed size that is within one standard error of the best."""
        if not (allowed := [step for step in self.steps if step.size <= self.space.high]):
            return self.space.high
        best = best_of(allowed, self.space)
        return min(step.size for step in allowed if not is_behind(step, best, self.space, 1.0))


def first_units(order: Sequence[int], size: int) -> Subset:
    """The subset of that many of the leading units."""
    return tuple(sorted(order[:size]))


def is_behind(trial: Trial, other: Trial, space: Space, n_errors: float) -> bool:
    """Whether it is worse than the other by over so many standard errors of the paired folds."""
    differences = _charged(trial, space) - _charged(other, space)
    rounding = _TIE * abs(other.loss)
    return bool(differences.mean() > n_errors * standard_error(differences) + rounding)


def _charged(trial: Trial, space: Space) -> np.ndarray:
    return trial.losses + unit_cost(space) * trial.size


def _has_fallen(steps: list[Trial], space: Space) -> bool:
    allowed = [step for step in steps if step.size <= space.high]
    return bool(allowed) and _is_clearly_behind(steps[-1], best_of(allowed, space), space)


def _is_clearly_behind(trial: Trial, other: Trial, space: Space) -> bool:
    return is_behind(trial, other, space, stdtrit(max(len(trial.losses) - 1, 1), _CONFIDENCE))


def best_of(steps: list[Trial], space: Space) -> Trial:
    """The one with the least loss, once each has paid for its units."""
    return min(steps, key=lambda step: _charged(step, space).mean())


def _step(above: list[Trial], size: int, space: Space, folds: FoldEvaluator) -> Trial:
    orders = (_order([step.shares[fold] for step in above], space) for fold in range(folds.n_folds))
    return folds.each_fold([first_units(order, size) for order in orders])


def _next_size(last: Trial, space: Space) -> int:
    """Units that a model never used all go at once. The path does not skip the largest size."""
    n_used = int(np.count_nonzero(last.shares, axis=1).max())
    size = min(round(KEPT_SHARE * last.size), last.size - 1, n_used)
    return max(size, space.high if last.size > space.high else space.low)


def _order(shares: list[np.ndarray], space: Space) -> list[int]:
    """The latest step's importances decide, and earlier ones break their ties.

    A term ranks with the best interaction that needs it, and ahead of that since it is numbered
    first. So every run of leading units keeps the hierarchy.
    """
    ranks = np.argsort(np.lexsort(-np.array(shares)))
    if space.requires:
        higher, lower = np.transpose(space.requires)
        np.minimum.at(ranks, lower, ranks[higher])
    return np.argsort(ranks, kind="stable").tolist()
