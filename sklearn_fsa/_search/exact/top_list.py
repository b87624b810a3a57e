"""The best subsets so far, in bounded memory."""

import copy
from typing import Self

import numpy as np

from ..._data.subsets import Members, Space, sizes_of, stack
from ..._engines.base import SCORES, Note
from ..ranking import Tolerance, best_first
from ..scorer import Failures, eligible_loss


class TopList:
    """The `n_best` best subsets of `space`, or that many of each size."""

    def __init__(self, space: Space, n_best: int, *, per_size: bool) -> None:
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

    def join(self, fork: Self, tolerance: Tolerance) -> None:
        self.n_evaluations += fork.n_evaluations
        self.failures.merge(fork.failures)
        self.saw_redundant |= fork.saw_redundant
        self.offer(fork.members, fork.scores, tolerance)

    def offer(self, members: Members, scores: np.ndarray, tolerance: Tolerance) -> None:
        self.failures.note(members, scores)
        self.saw_redundant |= bool((scores["note"] == Note.REDUNDANT).any())
        loss = eligible_loss(scores, self.allows_redundant)
        cutoffs = self.cutoffs[np.minimum(sizes_of(members), self.space.high)]
        entering = np.flatnonzero((loss <= cutoffs) & (loss < np.inf))
        entering = entering[self.space.contains(members[entering])]
        if not len(entering):
            return
        members = stack([self.members, members[entering]])
        scores = np.concatenate([self.scores, scores[entering]])
        order = best_first(members, scores["loss"], tolerance)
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
        self._tighten(sizes[is_last], scores["loss"][order[is_last]], tolerance)

    def _tighten(self, sizes: np.ndarray, last: np.ndarray, tolerance: Tolerance) -> None:
        self.cutoffs = self.cutoffs.copy()
        if self.per_size:
            self.cutoffs[sizes] = last + tolerance(last)
        elif len(last):
            # A larger subset loses a tie, so it has to be clearly better.
            self.cutoffs[self.space.low :] = last + tolerance(last)
            self.cutoffs[sizes[0] + 1 :] = last - tolerance(last) / 2
