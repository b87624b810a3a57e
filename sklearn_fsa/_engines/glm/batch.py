"""Many GLMs on the same rows, laid out for Newton's method."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..._data.rows import Rows
from ..._models.families import Binomial, Gamma, Poisson
from ..._numerics import Moments
from ..._objectives.base import Note
from ..linear.solver import LinearSolver, Solutions
from .bounds import Fitted
from .plain import fit_plainly

if TYPE_CHECKING:
    from .newton import NewtonFits

KERNELS = {Binomial: 0, Poisson: 1, Gamma: 2}
"""The families that have a compiled loop, with its number in `rows.py`."""

_CLOSE_FIT = 1e-4
"""Below this mean deviance, the compiled loops leave too few digits for a scale's logarithm."""


class GLMBatch:
    """Each padded row of `columns` is a model. Its first coefficients are the intercepts."""

    def __init__(self, solver: LinearSolver, moments: Moments, columns: np.ndarray) -> None:
        from .newton import Data

        self.model = solver.model
        model, rows, self.q = solver.model, solver.rows, solver.n_predictors
        needed, places = np.unique(np.append(-1, columns), return_inverse=True)
        values = moments.standardised(needed)
        values[0] = model.intercept
        places = np.where(columns < 0, -1, places[1:].reshape(columns.shape))
        self.places = np.column_stack([np.zeros(len(columns), np.intp), places])
        weights, y = moments.weights[moments.rows], solver.y[moments.rows]
        if model.class_weight is not None:
            weights = weights * compute_sample_weight(model.class_weight, rows.y[moments.rows])
        responses = y[None]
        if model.family.has_classes:  # An indicator of each class but the first.
            responses = (y == np.arange(1, self.q + 1)[:, None]).astype(float)
        self.data = Data(
            KERNELS[type(model.family)],
            values,
            np.append(0.0, solver.penalty(moments)[needed[1:]]),
            # scikit-learn penalises a coefficient for every class, and they sum to zero.
            np.eye(self.q) - (self.q > 1) / (self.q + 1),
            responses,
            np.log(np.where(y > 0, y, 1)) if not model.family.has_classes else y,
            weights,
            np.zeros(len(y)) if rows.offset is None else rows.offset[moments.rows].astype(float),
        )
        means = np.maximum(responses @ weights / weights.sum(), 1e-10)
        if model.family.has_classes:
            means = means / max(1 - means.sum(), 1e-10)
        mean_offset = self.data.offset @ weights / weights.sum()
        self._null_intercepts = model.intercept * (np.log(means) - mean_offset)

    def fit(self, *, coef: bool = False, keeps_factors: bool = False) -> "NewtonFits":
        """Coefficients need a closer fit than deviances do."""
        from .newton import fit_models

        weights = self.data.weights
        tolerance = min(1e-12 * weights.sum() if coef else 1e-7 * weights.mean(), 1e-7)
        fits = fit_models(self.data, self.places, self._null_intercepts, tolerance, keeps_factors)
        if self.model.ridge:  # A penalised optimum is finite, however flat the way to it.
            fits.notes[fits.notes == Note.SEPARATED] = Note.NONE
        elif self.model.family.has_scale:
            for close in np.flatnonzero(fits.deviance < _CLOSE_FIT * weights.sum()).tolist():
                self._refine(fits, close)
        return fits

    def _refine(self, fits: "NewtonFits", model: int) -> None:
        data, places = self.data, self.places[model, self.places[model] >= 0]
        rows = Rows(data.responses[0], data.weights, offset=data.offset)
        start = fits.coef[model, : len(places)]
        start[:], fits.deviance[model], fits.notes[model] = fit_plainly(
            self.model.family, data.values[places], rows, data.penalty[places], start
        )

    def solutions(self, fits: "NewtonFits") -> Solutions:
        estimates = fits.coef.reshape(len(fits.coef), -1, self.q)
        if self.q > 1:
            estimates = np.pad(estimates, [(0, 0), (0, 0), (1, 0)])
            estimates -= estimates.mean(axis=2, keepdims=True)
        return Solutions(fits.deviance, estimates[:, 1:].mT, estimates[:, 0], fits.notes)

    def fitted(self, fits: "NewtonFits") -> Fitted:
        values = self.data.values
        extents = np.append(np.maximum(values.max(axis=1), -values.min(axis=1)), 0)
        return Fitted.of(fits.coef, fits.factors, extents[self.places].repeat(self.q, axis=1))

    def per_coefficient(self, marks: np.ndarray) -> np.ndarray:
        """From marks on columns, along the last axis. The intercepts are not marked."""
        intercept = np.zeros((*marks.shape[:-1], 1), marks.dtype)
        return np.concatenate([intercept, marks], axis=-1).repeat(self.q, axis=-1)

    def derivatives(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first model's columns (k, n), its rows' slopes (q, n) and curvatures (q, q, n)."""
        from .rows import differentiate

        data, values = self.data, self.data.values[self.places[0]]
        predictors = coef.reshape(-1, self.q).T @ values + data.offset
        slopes, curvatures = np.empty_like(predictors), np.empty((self.q, *predictors.shape))
        differentiate(
            data.family, predictors, data.responses, data.logs, data.weights, slopes, curvatures
        )
        first, second = np.triu_indices(self.q, 1)
        curvatures[first, second] = curvatures[second, first]
        return values, slopes, curvatures
