"""The engine for `LogisticRegression`, `PoissonRegressor` and `GammaRegressor`."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..._criteria.formulas import Criterion
from ..._data.subsets import Members
from ..._models.linear import LinearModel
from ..base import Neighbourhood, Note, Problem, Shortlist
from ..least_squares.moments import BLOCK, Moments
from ..linear import LinearEngine, Solutions
from .drops import least_costs
from .screen import screen

_MOST_VALUES = 1 << 22
_PRODUCTS = 2_000_000_000
"""Rows times squared columns, over the fits of about one slice of time."""


class GLMEngine(LinearEngine):
    name = "glm"

    def __init__(self, problem: Problem, model: LinearModel) -> None:
        super().__init__(problem, model)
        self.first_batch = max(1, 20_000 // len(self.y))
        self.screens = isinstance(problem.scoring, Criterion) and problem.bounds is None
        self.first_screening = 1

    def _working_target(self) -> np.ndarray:
        return self.problem.target.astype(np.float64)

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        return self._solve(moments, columns, coef, None)[0]

    def evaluate_with_floors(
        self, members: Members, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each model's record, and the least misfit without each of its `dropped` units (B, D).

        Dropping -1 is dropping nothing. A fit that did not converge has floors of -inf.
        """
        columns = self.design.columns_of(members)
        has_bounds, wanted = (
            self.problem.bounds is not None,
            dropped if (dropped >= 0).any() else None,
        )
        solutions, costs = self._solve(self.whole, columns, has_bounds, wanted)
        scores = self._score(members, columns, solutions)
        costs = np.where((solutions.note == Note.NONE)[:, None], costs, np.zeros(dropped.shape))
        floors = self._misfit(None, solutions.residual_deviance[:, None] + costs)
        is_sure = np.isfinite(floors) & (solutions.note != Note.UNCONVERGED)[:, None]
        return scores, np.where(is_sure, floors, -np.inf)

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        subset, allowed = neighbourhood
        width = (len(self.design.model_columns(subset)) + 4) * self.n_predictors
        n_fits = min(max(4, _PRODUCTS // (len(self.y) * width**2)), 1024)
        return neighbourhood.split(n_fits * max(int(allowed[:, :-1].any(axis=1).sum()), 1))

    def screen(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return screen(self, neighbourhoods)

    def _solve(
        self, moments: Moments, columns: np.ndarray, coef: bool, dropped: np.ndarray | None
    ) -> tuple[Solutions, np.ndarray]:
        """The fits, and the `least_costs` of the units to be `dropped`."""
        from .newton import fit_models

        (n_models, width), q = columns.shape, self.n_predictors
        needed, places = np.unique(columns, return_inverse=True)
        # A batch's columns are made dense together, so their number is bounded.
        is_large = len(needed) > max(width + 1, _MOST_VALUES // len(moments.rows))
        if n_models > 1 and (
            is_large or (dropped is not None and n_models * (width * q) ** 2 > BLOCK)
        ):
            halves = [
                self._solve(
                    moments, columns[half], coef, None if dropped is None else dropped[half]
                )
                for half in np.array_split(np.arange(n_models), 2)
            ]
            solutions, costs = zip(*halves, strict=True)
            return Solutions(*map(np.concatenate, zip(*solutions, strict=True))), np.vstack(costs)
        values = np.ones((1 + len(needed), len(moments.rows)))
        values[0] = self.model.intercept
        values[1:] = moments.standardised(needed)
        places = np.where(columns < 0, -1, 1 + places.reshape(columns.shape))
        places = np.column_stack([np.zeros(n_models, np.intp), places])
        weights, responses = self._weights(moments), self._responses(moments.rows)
        offset = self.problem.rows.offset
        offset = np.zeros(len(weights)) if offset is None else offset[moments.rows]
        # scikit-learn penalises a coefficient for every class, and they sum to zero.
        coupling = np.eye(q) - (q > 1) / (q + 1)
        penalty = np.append(0.0, self.penalty(moments)[needed])
        logs = np.log(np.where(responses[0] > 0, responses[0], 1))
        fits = fit_models(
            self.model.family.name,
            (values, penalty, coupling, responses, logs, weights, offset),
            places,
            self._null_intercepts(responses, weights, offset),
            tolerance=min(1e-12 * weights.sum() if coef else 1e-7 * weights.mean(), 1e-7),
            keeps_factors=dropped is not None,
        )
        estimates, costs = fits.coef.reshape(n_models, -1, q), np.zeros((n_models, 1))
        if dropped is not None:
            owners = np.pad(self.design.owners[columns], [(0, 0), (1, 0)], constant_values=-1)
            marks = (dropped[..., None] == owners[:, None]) & (dropped >= 0)[..., None]
            extents = np.maximum(values.max(axis=1), -values.min(axis=1))
            costs = least_costs(estimates, fits.factors, marks, extents[places])
        if q > 1:
            estimates = np.pad(estimates, [(0, 0), (0, 0), (1, 0)])
            estimates -= estimates.mean(axis=2, keepdims=True)
        return Solutions(fits.deviance, estimates[:, 1:].mT, estimates[:, 0], fits.notes), costs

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
