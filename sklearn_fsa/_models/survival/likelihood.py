"""Cox's partial likelihood, and the baseline hazard that goes with it."""

import numpy as np
from scipy import sparse

from .risk_sets import RiskSets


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
        self._with_ones = np.ascontiguousarray(np.column_stack([np.ones(len(X)), X]))
        self._tied = sparse.csr_array(
            (np.ones(len(events)), np.arange(len(events)), np.append(self._starts, len(events)))
        )
        # Efron takes the j-th of d tied events to happen once j / d of each tied row has left.
        order = np.arange(len(events)) - self._starts[self._slots]
        self._gone = efron * order / sets.n_tied[self._slots]

    def value(self, params: np.ndarray) -> float:
        linear = self._linear(params)
        return float(np.sum(linear[self._events] - np.log(self._by_event(np.exp(linear)))))

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and minus the Hessian."""
        X, risk = self._X, np.exp(self._linear(params))
        sums = self._by_event(self._with_ones * risk[:, None])
        jumps = 1 / sums[:, 0]
        hazard = self._sets.sum_while_at_risk(self._tied @ jumps)
        hazard[self._events] -= (self._tied @ (self._gone * jumps))[self._slots]
        expected, means = risk * hazard, sums[:, 1:] * jumps[:, None]
        return (self._sets.event - expected) @ X, (X.T * expected) @ X - means.T @ means

    def log_hazards(self, params: np.ndarray) -> np.ndarray:
        """At each event time, the log of the jump in cumulative hazard for a predictor of zero."""
        linear = self._linear(params)
        jumps = self._tied @ (1 / self._by_event(np.exp(linear)))
        shifts = (self._X @ params + self._offset - linear)[self._events[self._starts]]
        return np.log(jumps) - shifts

    def _linear(self, params: np.ndarray) -> np.ndarray:
        """The linear predictor less its stratum's greatest, so that no risk overflows."""
        sets = self._sets
        linear = np.where(sets.stop > sets.first, self._X @ params + self._offset, -np.inf)
        greatest = np.full(sets.strata.max() + 1, -np.finfo(float).max)
        np.maximum.at(greatest, sets.strata, linear)
        return linear - greatest[sets.strata]

    def _by_event(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of `values` over the rows that it is compared with."""
        tied = (self._tied @ values.take(self._events, axis=0)).take(self._slots, axis=0)
        return self._sets.sum_at_risk(values).take(self._slots, axis=0) - (self._gone * tied.T).T
