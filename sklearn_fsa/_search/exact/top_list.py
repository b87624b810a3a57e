"""The best subsets so far, in bounded memory."""

import copy
from typing import Self

import numpy as np

from ..._data.subsets import Members, Space, sizes_of, stack
from ..._objectives.base import SCORES, Note, Tolerance
from ..ranking import best_first, eligible_loss
from ..result import Failures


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
        sizes = sizes_of(members)[order]
        if self.per_size:
            by_size = np.argsort(sizes, kind="stable")
            places = np.empty(len(order), np.intp)
            firsts = np.searchsorted(sizes[by_size], sizes[by_size])
            places[by_size] = np.arange(len(order)) - firsts
        else:
            places = np.arange(len(order))
        kept = order[places < self.n_best]
        self.members, self.scores = members[kept, : sizes[places < self.n_best].max()], scores[kept]
        is_last = places == self.n_best - 1
        self._tighten(sizes[is_last], scores["loss"][order[is_last]])

    def _tighten(self, sizes: np.ndarray, last: np.ndarray) -> None:
        self.cutoffs = self.cutoffs.copy()
        if self.per_size:
            self.cutoffs[sizes] = last + self.tolerance(last)
        elif len(last):
            # A larger subset loses a tie, so it has to be clearly better.
            self.cutoffs[self.space.low :] = last + self.tolerance(last)
            self.cutoffs[sizes[0] + 1 :] = last - self.tolerance(last) / 2
