"""Harrell's concordance. Import it lazily: it is compiled."""

import numpy as np

from ..._runtime.jit import compiled
from .risk_sets import RiskSets

# Predictions that differ by this share of the largest are tied: sums of equal rows may round apart.
_SAME_PREDICTION = 1e-12


class Concordance:
    """How often the row that has an event has a higher hazard than another that is then at risk.

    As in R's survival package, pairs are formed within strata, tied predictions count a half, and
    two events at one time are not compared.
    """

    def __init__(self, sets: RiskSets, weights: np.ndarray) -> None:
        events = np.flatnonzero(sets.event)
        rows = np.concatenate([sets.rows, sets.rows, events])
        leaves = sets.stop - sets.event
        times = np.concatenate([sets.first[sets.rows], leaves[sets.rows], leaves[events]])
        signs = np.repeat([1.0, -1.0, 0.0], [len(sets.rows), len(sets.rows), len(events)])
        order = np.argsort(times, kind="stable")
        self._rows, self._signs, self._weights = rows[order], signs[order], weights[rows[order]]
        at_risk, n_at_risk = np.cumsum(self._signs * self._weights), np.cumsum(self._signs)
        self._n_pairs = self._weights @ (at_risk * (self._signs == 0) * (n_at_risk > 0))

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """For each model's log hazards (B, rows). It is NaN if no pair can be compared."""
        predictions = np.ascontiguousarray(predictions, dtype=float)
        orders, agreeing = np.argsort(predictions, axis=1), np.empty(len(predictions))
        _count(predictions, orders, self._rows, self._signs, self._weights, agreeing)
        is_defined = np.isfinite(predictions).all(axis=1) & (self._n_pairs > 0)
        return agreeing / np.where(is_defined, self._n_pairs, np.nan)


@compiled
def _count(
    predictions: np.ndarray,
    orders: np.ndarray,
    rows: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    agreeing: np.ndarray,
) -> None:
    """Rows enter (sign 1) and leave (-1) a Fenwick tree over their ranks. An event (0) reads it."""
    count = predictions.shape[1]
    ranks = np.empty(count, np.intp)
    for model in range(len(predictions)):
        values, order, top = predictions[model], orders[model], 1
        width = _SAME_PREDICTION * max(abs(values[order[0]]), abs(values[order[-1]]))
        for place in range(count):
            top += place > 0 and values[order[place]] - values[order[place - 1]] > width
            ranks[order[place]] = top
        tree, level, total = np.zeros(top + 1), np.zeros(top + 1), 0.0
        for i in range(len(rows)):
            node = ranks[rows[i]]
            if signs[i]:
                level[node] += signs[i] * weights[i]
                while node <= top:
                    tree[node] += signs[i] * weights[i]
                    node += node & -node
            else:
                lower = -level[node] / 2
                while node:
                    lower += tree[node]
                    node &= node - 1
                total += weights[i] * lower
        agreeing[model] = total
