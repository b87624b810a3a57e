"""The best subsets so far, in bounded memory."""

import copy
from typing import Self

import numpy as np

from ..._data.subsets import Members, Space, sizes_of, stack
from ..._objectives.base import SCORES, Note, Tolerance
from ..._runtime import limits
from ..ranking import best_first, eligible_loss
from ..result import Failures

_USUAL_LENGTH = 100
"""The length of a `NearList` that branchers size their batches for."""


class TopList:
    """The `n_best` best subsets of `space`, or that many of each size."""

    def __init__(self, space: Space, tolerance: Tolerance, n_best: int, *, per_size: bool) -> None:
        self.tolerance = tolerance
        self.space, self.n_best, self.per_size = space, n_best, per_size
        self.allows_redundant = self.saw_redundant = False
        self.members: Members = np.empty((0, 0), np.int32)
        self.scores = np.empty(0, SCORES)
        self.cutoffs = np.where(np.arange(space.high + 1) < space.low, -np.inf, np.inf)
        """For each size, the loss above which a subset cannot enter."""
        self.n_evaluations = 0
        self.failures = Failures()

    def fork(self) -> Self:
        """A copy for a task, which counts only its own work. Arrays are replaced, never changed."""
        fork = copy.copy(self)
        fork.n_evaluations, fork.failures = 0, Failures()
        return fork

    def join(self, fork: Self) -> None:
        """Take over what a task found."""
        self.n_evaluations += fork.n_evaluations
        self.failures.merge(fork.failures)
        self.saw_redundant |= fork.saw_redundant
        self.offer(fork.members, fork.scores)

    def record(
        self, members: Members, scores: np.ndarray, may_enter: np.ndarray | bool = True
    ) -> None:
        """Take these scores. One that is in doubt spoils the proof, if its subset `may_enter`."""
        is_doubtful = (np.isnan(scores["loss"]) | (scores["note"] == Note.UNCONVERGED)) & may_enter
        if not self.allows_redundant:
            is_doubtful &= scores["note"] != Note.REDUNDANT
        if len(doubtful := np.flatnonzero(is_doubtful)):
            doubtful = doubtful[self.space.contains(members[doubtful])]
            self.failures.note(members[doubtful], scores[doubtful])
        self.offer(members, scores)

    def offer(self, members: Members, scores: np.ndarray) -> None:
        """Keep those of these subsets that belong in the list."""
        self.saw_redundant |= bool((scores["note"] == Note.REDUNDANT).any())
        loss = eligible_loss(scores, allows_redundant=self.allows_redundant)
        cutoffs = self.cutoffs[np.minimum(sizes_of(members), self.space.high)]
        entering = np.flatnonzero((loss <= cutoffs) & (loss < np.inf))
        entering = entering[self.space.contains(members[entering])]
        if not len(entering):
            return
        members = stack([self.members, members[entering]])
        scores = np.concatenate([self.scores, scores[entering]])
        order = best_first(members, scores["loss"], self.tolerance)
        kept = order[self._keep(sizes_of(members)[order], scores["loss"][order])]
        self.members = members[kept, : sizes_of(members[kept]).max()]
        self.scores = scores[kept]

    def check_length(self) -> None:
        """Raise if the finished list could not hold all that belongs in it."""

    def _keep(self, sizes: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Which of these ranked subsets stay. The cutoffs are tightened to match."""
        places = self._places(sizes)
        is_last = places == self.n_best - 1
        self._tighten(sizes[is_last], losses[is_last])
        return places < self.n_best

    def _places(self, sizes: np.ndarray) -> np.ndarray:
        """Each ranked subset's place among its rivals."""
        if not self.per_size:
            return np.arange(len(sizes))
        by_size, places = np.argsort(sizes, kind="stable"), np.empty(len(sizes), np.intp)
        places[by_size] = np.arange(len(sizes)) - np.searchsorted(sizes[by_size], sizes[by_size])
        return places

    def _tighten(self, sizes: np.ndarray, last: np.ndarray) -> None:
        self.cutoffs = self.cutoffs.copy()
        if self.per_size:
            self.cutoffs[sizes] = last + self.tolerance(last)
        elif len(last):
            # A larger subset loses a tie, so it has to be clearly better.
            self.cutoffs[self.space.low :] = last + self.tolerance(last)
            self.cutoffs[sizes[0] + 1 :] = last - self.tolerance(last) / 2


class NearList(TopList):
    """The subsets within `max_delta` of the best, or of the best of their size."""

    def __init__(
        self, space: Space, tolerance: Tolerance, max_delta: float, *, per_size: bool
    ) -> None:
        super().__init__(space, tolerance, _USUAL_LENGTH, per_size=per_size)
        self.max_delta = max_delta

    def check_length(self) -> None:
        limits.NEAR_MODELS.check(len(self.scores), f"The list for max_delta={self.max_delta:g}")

    def _keep(self, sizes: np.ndarray, losses: np.ndarray) -> np.ndarray:
        is_first = self._places(sizes) == 0
        edges, self.cutoffs = losses[is_first] + self.max_delta, self.cutoffs.copy()
        rivals = sizes[is_first] if self.per_size else slice(self.space.low, None)
        self.cutoffs[rivals] = edges + self.tolerance(edges)
        # A list that is too long may yet shrink, when a better subset turns up.
        if len(losses) > (most := limits.NEAR_MODELS.most):
            self.cutoffs = np.minimum(self.cutoffs, losses[most])
        return (losses <= self.cutoffs[sizes]) & (np.arange(len(losses)) <= most)
