"""Who is at risk at each event time."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ..._numerics import Matrix
from .follow_up import FollowUp


class RiskSets:
    """As in R's coxph, a row is at risk after its entry, and up to and including its time.

    The distinct event times are numbered by stratum and then by time, so that row i is at risk at
    those from `first[i]` up to, and not including, `stop[i]`.
    """

    def __init__(self, follow_up: FollowUp) -> None:
        time, self.event, entry, strata = follow_up
        distinct, ranks = np.unique(time, return_inverse=True)
        self.strata = np.zeros(len(time), np.intp) if strata is None else strata
        origins = self.strata * len(distinct)
        keys, self.n_tied = np.unique((origins + ranks)[self.event], return_counts=True)
        self.times, self.time_strata = distinct[keys % len(distinct)], keys // len(distinct)
        entered = 0 if entry is None else np.searchsorted(distinct, entry, side="right")
        self.first = np.searchsorted(keys, origins + entered)
        self.stop = np.searchsorted(keys, origins + ranks, side="right")
        self.rows = np.flatnonzero(self.stop > self.first)
        """Those that are ever at risk."""

    @cached_property
    def starts_chain(self) -> np.ndarray:
        """For each event time, whether it has no row at risk in common with the one before."""
        count = len(self.times)
        bridges = np.bincount(self.first[self.rows] + 1, minlength=count + 1)
        bridges -= np.bincount(self.stop[self.rows], minlength=count + 1)
        return np.cumsum(bridges[:-1]) == 0

    def contrasts(self, X: Matrix) -> Matrix:
        """Each of the `rows`, less one that the risk sets compare it with, directly or not.

        A combination of columns has no effect on the likelihood exactly if it is zero on these.
        """
        chains = np.cumsum(self.starts_chain)[self.first[self.rows]] - 1
        leaders = np.empty(len(self.times), np.intp)
        leaders[chains] = self.rows
        return X[self.rows] - X[leaders[chains]]

    def sum_at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each event time, the sum of `values` over the rows at risk."""
        spans, cover, ancestors = self._tree
        return ancestors @ (cover @ (spans @ values))

    def sum_while_at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum of `values` over the event times at which it is at risk."""
        spans, cover, ancestors = self._tree
        return spans.T @ (cover.T @ (ancestors.T @ values))

    @cached_property
    def _tree(self) -> tuple[sparse.sparray, sparse.sparray, sparse.sparray]:
        """Each row's span of times, the segment tree's nodes that cover it, and each time's nodes.

        Running sums would subtract the rows that leave, and so lose the small risks that remain.
        """
        count, n_rows = len(self.times), len(self.event)
        depth = (2 * count).bit_length()
        lineage = (np.arange(count, 2 * count)[:, None] >> np.arange(depth)).ravel()
        ancestors = sparse.csr_array(
            (1.0 * (lineage > 0), lineage, depth * np.arange(count + 1)), shape=(count, 2 * count)
        )
        keys, span = np.unique(self.first * (count + 1) + self.stop, return_inverse=True)
        spans = sparse.csc_array(
            (np.ones(n_rows), span, np.arange(n_rows + 1)), (len(keys), n_rows)
        )
        low, high, nodes, rows = keys // (count + 1) + count, keys % (count + 1) + count, [], []
        for _ in range(depth):
            left, right = (np.flatnonzero((low < high) & (end % 2 == 1)) for end in (low, high))
            nodes += [low[left], high[right] - 1]
            rows += [left, right]
            low, high = (low + 1) // 2, high // 2
        places = np.concatenate(nodes), np.concatenate(rows)
        cover = sparse.csr_array((np.ones(len(places[0])), places), (2 * count, len(keys)))
        return spans, cover, ancestors
