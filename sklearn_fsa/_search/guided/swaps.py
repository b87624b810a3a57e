"""The move set that races a shortlist of swaps."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..._data.subsets import Space, Subset, pack
from .elimination import is_behind
from .folds import FoldEvaluator, Trial

_SHORTLIST = 5
"""How many of the weakest chosen units may leave, and of the strongest others may enter."""
_CHECKS = (0.4, 0.6, 0.8, 1.0)
"""The shares of the folds after which a candidate that is behind is dropped."""


@dataclass(frozen=True)
class RacedSwaps:
    """Swaps that gain over one standard error of the paired folds. Smaller gains are mostly luck.

    They are raced in heats, in which each shortlisted unit has one swap, until one has a winner.
    """

    space: Space
    order: list[int]
    """Every unit, the most important first."""
    most_fits: int
    """No heat starts once the search has made this many fits."""
    tried: set[frozenset[int]] = field(default_factory=set)
    """The pairs of units that have been exchanged in some candidate."""

    def best_moves(self, states: list[Subset], evaluator: FoldEvaluator) -> list[Subset | None]:
        """For each subset, where its best move leads, or None if it should stay."""
        return [self._best_move(subset, evaluator) for subset in states]

    def _best_move(self, subset: Subset, folds: FoldEvaluator) -> Subset | None:
        if folds.n_fits >= self.most_fits:
            return None
        if not (current := folds.scored(subset, ranks=True)).is_scored:
            return None
        folds.evaluator.report(current.loss, subset)
        shares = current.shares.mean(axis=0)
        leaving = sorted(subset, key=shares.__getitem__)[:_SHORTLIST]
        entering = [unit for unit in self.order if unit not in subset][:_SHORTLIST]
        for shift in range(_SHORTLIST):
            if folds.n_fits >= self.most_fits or folds.monitor.stopped:
                break
            pairs = [
                frozenset([out, into])
                for i, out in enumerate(leaving)
                for j, into in enumerate(entering)
                if (j - i) % _SHORTLIST == shift
            ]
            rivals = [tuple(sorted(pair ^ {*subset})) for pair in pairs if pair not in self.tried]
            self.tried.update(pairs)
            rivals = [rival for rival in rivals if self.space.contains(pack([rival]))[0]]
            finishers = _race(rivals, current, folds)
            if winners := [each for each in finishers if is_behind(current, each, self.space, 1.0)]:
                return min(winners, key=lambda each: each.loss).subsets[0]
        return None


def _race(rivals: list[Subset], current: Trial, folds: FoldEvaluator) -> list[Trial]:
    """The rivals that are ahead of the current subset at every check."""
    ahead: list[Trial] = []
    for n_folds in sorted({math.ceil(share * folds.n_folds) for share in _CHECKS}):
        trials, to_beat = folds.first_folds(rivals, n_folds), np.mean(current.losses[:n_folds])
        ahead = [trial for trial in trials if trial.is_scored and trial.loss < to_beat]
        rivals = [trial.subsets[0] for trial in ahead]
    return ahead
