"""Risk sets, and Cox's partial likelihood over them."""

from functools import cached_property

import numpy as np
from scipy import sparse


class RiskSets:
    """Who is at risk at each event time. As in R's coxph, a row is at risk in (entry, time].

    The distinct event times are numbered by stratum and then by time, so that row i is at risk at
    those from `first[i]` up to, and not including, `stop[i]`.
    """

    def __init__(
        self,
        time: np.ndarray,
        event: np.ndarray,
        entry: np.ndarray | None = None,
        strata: np.ndarray | None = None,
    ) -> None:
        self.event = event.astype(bool)
        distinct, ranks = np.unique(time, return_inverse=True)
        self.strata = np.zeros(len(time), np.intp)
        if strata is not None:
            self.strata = np.unique(strata, return_inverse=True)[1]
        origins = self.strata * len(distinct)
        keys, self.n_tied = np.unique((origins + ranks)[self.event], return_counts=True)
        self.times, self.time_strata = distinct[keys % len(distinct)], keys // len(distinct)
        entered = 0 if entry is None else np.searchsorted(distinct, entry, side="right")
        self.first = np.searchsorted(keys, origins + entered)
        self.stop = np.searchsorted(keys, origins + ranks, side="right")

    def contrasts(self, X: np.ndarray) -> np.ndarray:
        """The differences between rows that the risk sets compare, directly or through others.

        A combination of columns has no effect on the likelihood exactly if it is zero on these.
        """
        rows = np.flatnonzero(self.stop > self.first)
        count = len(self.times)
        bridges = np.bincount(self.first[rows] + 1, minlength=count + 1)
        bridges -= np.bincount(self.stop[rows], minlength=count + 1)
        chains = np.cumsum(np.cumsum(bridges) == 0)[self.first[rows]]
        _, leaders, chain = np.unique(chains, return_index=True, return_inverse=True)
        return X[rows] - X[rows[leaders]][chain]

    def sum_at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each event time, the sum of `values` over the rows at risk."""
        ancestors, cover = self._tree
        return ancestors @ (cover @ values)

    def sum_while_at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum of `values` over the event times at which it is at risk."""
        ancestors, cover = self._tree
        return cover.T @ (ancestors.T @ values)

    @cached_property
    def _tree(self) -> tuple[sparse.sparray, sparse.sparray]:
        """A segment tree over the event times: each time's nodes, and those that cover each row.

        Running sums would subtract the rows that leave, and so lose the small risks that remain.
        """
        count, n_rows = len(self.times), len(self.event)
        depth = (2 * count).bit_length()
        lineage = (np.arange(count, 2 * count)[:, None] >> np.arange(depth)).ravel()
        ancestors = sparse.csr_array(
            (1.0 * (lineage > 0), lineage, depth * np.arange(count + 1)), shape=(count, 2 * count)
        )
        low, high, nodes, rows = self.first + count, self.stop + count, [], []
        for _ in range(depth):
            left, right = (np.flatnonzero((low < high) & (end % 2 == 1)) for end in (low, high))
            nodes += [low[left], high[right] - 1]
            rows += [left, right]
            low, high = (low + 1) // 2, high // 2
        places = np.concatenate(nodes), np.concatenate(rows)
        return ancestors, sparse.csr_array((np.ones(len(places[0])), places), (2 * count, n_rows))


class PartialLikelihood:
    """Cox's partial log-likelihood, with Efron's or Breslow's treatment of tied events."""

    def __init__(
        self, sets: RiskSets, X: np.ndarray, offset: np.ndarray | float, *, efron: bool
    ) -> None:
        self._sets, self._X, self._offset = sets, X, offset
        events = np.flatnonzero(sets.event)
        self._events = events[np.argsort(sets.stop[events], kind="stable")]
        self._slots = sets.stop[self._events] - 1
        self._starts = np.cumsum(sets.n_tied) - sets.n_tied
        # Efron takes the j-th of d tied events to happen once j / d of each tied row has left.
        order = np.arange(len(events)) - self._starts[self._slots]
        self._gone = efron * order / sets.n_tied[self._slots]

    def value(self, params: np.ndarray) -> float:
        linear = self._linear(params)
        return float(np.sum(linear[self._events] - np.log(self._by_event(np.exp(linear)))))

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and minus the Hessian."""
        X, risk = self._X, np.exp(self._linear(params))
        jumps = 1 / self._by_event(risk)
        hazard = self._sets.sum_while_at_risk(np.add.reduceat(jumps, self._starts))
        hazard[self._events] -= np.add.reduceat(self._gone * jumps, self._starts)[self._slots]
        expected, means = risk * hazard, self._by_event(X * risk[:, None]) * jumps[:, None]
        return (self._sets.event - expected) @ X, (X.T * expected) @ X - means.T @ means

    def _linear(self, params: np.ndarray) -> np.ndarray:
        """The linear predictor less its stratum's greatest, so that no risk overflows."""
        sets = self._sets
        linear = np.where(sets.stop > sets.first, self._X @ params + self._offset, -np.inf)
        greatest = np.full(sets.strata.max() + 1, -np.finfo(float).max)
        np.maximum.at(greatest, sets.strata, linear)
        return linear - greatest[sets.strata]

    def _by_event(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of `values` over the rows that it is compared with."""
        tied = np.add.reduceat(values[self._events], self._starts)[self._slots]
        return self._sets.sum_at_risk(values)[self._slots] - (self._gone * tied.T).T
