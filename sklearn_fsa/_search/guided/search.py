"""Score every unit, eliminate by importance, choose a size, and swap where the size is capped."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._data.subsets import Space, Subset
from ..evaluator import Evaluator
from ..kernel import swap_search
from ..parsimony import ONE_SE
from ..result import SearchResult
from .elimination import KEPT_SHARE, Elimination, best_of, first_units, is_behind
from .folds import FoldEvaluator, Trial
from .swaps import RacedSwaps

_SWAP_BUDGET = 12
"""The fits that swaps may take from each start, in whole cross-validations."""


@dataclass(frozen=True)
class GuidedResult(SearchResult):
    """The subsets are the chosen one, and then those that were scored in full and did worse."""

    steps: list[Trial]
    """The elimination, of which the first step has every unit."""
    order: list[int]
    """Every unit, the most important first."""
    paths: list[list[Subset]]
    """The swaps from the elimination's answer, and from any start of the user's."""
    end_losses: np.ndarray

    @property
    def times(self) -> list[int]:
        """How many starts reached each subset."""
        return [sum(path[-1] == subset for path in self.paths) for subset in self.subsets]


def guided_search(space: Space, evaluator: Evaluator, initial: list[Subset]) -> GuidedResult:
    """It has no subsets if the model of every unit fails, or the one that it leads to."""
    folds, monitor = FoldEvaluator(evaluator), evaluator.monitor
    started, everything = monitor.elapsed, tuple(range(space.n_units))
    baseline = folds.scored(everything, ranks=True, must_finish=True)
    if not baseline.is_scored:
        return GuidedResult([], np.empty(0), evaluator.failures, [], [], [], np.empty(0))
    if space.high == space.n_units:
        evaluator.report(baseline.loss, everything)
    path = Elimination.run(baseline, space, folds, monitor.elapsed - started)
    size = path.chosen_size()
    order = path.order(size)
    tried = list(_grow_to_baseline(size, order, baseline, space, folds))
    paths = [_swap(start, order, space, folds) for start in [tried[-1].subsets[0], *initial]]
    ends = [folds.first_folds(each[-1:], folds.n_folds)[0] for each in paths]
    monitor.stopped |= path.is_cut_short
    listed = _listed(ends, [*tried, baseline], space)
    for best in listed[:1]:
        evaluator.report(best.loss, best.subsets[0])
    return GuidedResult(
        [trial.subsets[0] for trial in listed],
        np.concatenate([baseline.record()[:0], *(trial.record() for trial in listed)]),
        evaluator.failures,
        path.steps,
        order,
        paths,
        np.array([end.loss for end in ends]),
    )


def _grow_to_baseline(
    size: int, order: list[int], baseline: Trial, space: Space, folds: FoldEvaluator
) -> Iterator[Trial]:
    """Score the leading units, and take more by half-steps while they do worse than all do.

    Under a cap the baseline may be out of reach, so there the first that has a score is kept.
    """
    n_used = max(int(np.count_nonzero(baseline.shares.any(axis=0))), space.low)
    size, is_capped = min(size, n_used), space.high < space.n_units
    while True:
        subset = first_units(order, size)
        trial = folds.scored(subset, ranks=is_capped and size == space.high, must_finish=is_capped)
        yield trial
        n_errors = float(space.min_gain == ONE_SE)
        is_good = trial.is_scored and (is_capped or not is_behind(trial, baseline, space, n_errors))
        if is_good or size == space.high:
            return
        larger = math.ceil(max(size, 0.5) / math.sqrt(KEPT_SHARE))
        size = min(larger, n_used, space.high) if size < n_used else space.high


def _swap(start: Subset, order: list[int], space: Space, folds: FoldEvaluator) -> list[Subset]:
    """Swap only at a cap on the size. Below one, keeping another unit costs far fewer fits."""
    if not 0 < len(start) == space.high < space.n_units:
        return [start]
    moves = RacedSwaps(space, order, folds.n_fits + _SWAP_BUDGET * folds.n_folds)
    return swap_search([start], moves, folds)[0]


def _listed(ends: list[Trial], others: list[Trial], space: Space) -> list[Trial]:
    """The best end, and then the distinct trials of an allowed size that have a worse score."""
    if not (ends := [end for end in ends if end.is_scored]):
        return []
    best = best_of(ends, space)
    distinct = {trial.subsets[0]: trial for trial in [*ends, *others] if trial.is_scored}
    del distinct[best.subsets[0]]
    worse = [t for t in distinct.values() if t.size <= space.high and t.loss >= best.loss]
    return [best, *sorted(worse, key=lambda trial: (trial.loss, trial.size))]
