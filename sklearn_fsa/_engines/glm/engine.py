"""The engine for `LogisticRegression`, `PoissonRegressor` and `GammaRegressor`."""

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..._models.linear import LinearModel
from ..base import Problem
from ..least_squares.moments import Moments
from ..linear import LinearEngine, Solutions


class GLMEngine(LinearEngine):
    name = "glm"

    def __init__(self, problem: Problem, model: LinearModel) -> None:
        super().__init__(problem, model)
        self.first_batch = max(1, 20_000 // len(self.y))

    def _working_target(self) -> np.ndarray:
        return self.problem.target.astype(np.float64)

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        # A batch's columns are made dense together, so their number is bounded.
        most = max(columns.shape[1], (1 << 22) // len(moments.rows))
        needed, places = np.unique(columns, return_inverse=True)
        if len(needed) > most + 1:
            halves = [self.solve(moments, half, coef=coef) for half in np.array_split(columns, 2)]
            return Solutions(*map(np.concatenate, zip(*halves, strict=True)))
        from .newton import fit_models

        values = np.ones((1 + len(needed), len(moments.rows)))
        values[0] = self.model.intercept
        values[1:] = moments.standardised(needed)
        places = np.where(columns < 0, -1, 1 + places.reshape(columns.shape))
        places = np.column_stack([np.zeros(len(columns), np.intp), places])
        weights, responses = self._weights(moments), self._responses(moments.rows)
        offset = self.problem.rows.offset
        offset = np.zeros(len(weights)) if offset is None else offset[moments.rows]
        q = self.n_predictors
        # scikit-learn penalises a coefficient for every class, and they sum to zero.
        coupling = np.eye(q) - (q > 1) / (q + 1)
        penalty = np.append(0.0, self.penalty(moments)[needed])
        logs = np.log(np.where(responses[0] > 0, responses[0], 1))
        estimates, deviance, note = fit_models(
            self.model.family.name,
            (values, penalty, coupling, responses, logs, weights, offset),
            places,
            self._null_intercepts(responses, weights, offset),
            tolerance=(1e-11 if coef else 1e-7) * min(weights.mean(), 1.0),
        )
        if q > 1:
            estimates = np.pad(estimates, [(0, 0), (0, 0), (1, 0)])
            estimates -= estimates.mean(axis=2, keepdims=True)
        return Solutions(deviance, estimates[:, 1:].mT, estimates[:, 0], note)

    def _weights(self, moments: Moments) -> np.ndarray:
        weights = moments.weights[moments.rows]
        if self.model.class_weight is None:
            return weights
        labels = self.problem.rows.y[moments.rows]
        return weights * compute_sample_weight(self.model.class_weight, labels)

    def _responses(self, rows: np.ndarray) -> np.ndarray:
        """y, or an indicator of each class but the first: (predictors, rows)."""
        if self.model.family.has_classes:
            return (self.y[rows] == np.arange(1, self.n_predictors + 1)[:, None]).astype(float)
        return self.y[None, rows]

    def _null_intercepts(
        self, responses: np.ndarray, weights: np.ndarray, offset: np.ndarray
    ) -> np.ndarray:
        means = np.maximum(responses @ weights / weights.sum(), 1e-10)
        if self.model.family.has_classes:
            means = means / max(1 - means.sum(), 1e-10)
        return self.model.intercept * (np.log(means) - offset @ weights / weights.sum())
