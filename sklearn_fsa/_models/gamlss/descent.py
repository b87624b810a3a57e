"""Newton steps on the penalised deviance of a batch of models."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .batch import Batch
from .likelihood import Derivatives, Likelihood
from .linalg import invert, penalise, solve
from .smoothing import Smoothing

_STRIDE = 3.0  # The most that the log of a scale or a shape moves in one step.
_MAX_HALVINGS = 30
_FAR = 12.0
_UNINFORMED = 1e6  # The variance of a standardised coefficient.
TOLERANCE = 1e-9


@dataclass
class Descent:
    """Models on their way to their optima. Each array has a row for each model.

    The objective is the deviance plus `shrinkage @ coef**2 + tilt @ coef`.
    """

    likelihood: Likelihood
    batch: Batch
    smoothing: Smoothing
    coef: np.ndarray
    deviance: np.ndarray
    shrinkage: np.ndarray
    tilt: np.ndarray
    stiffness: np.ndarray
    """The curvature that `tilt` leaves out, for each row of the data."""

    @classmethod
    def start(cls, likelihood: Likelihood, batch: Batch, gram: np.ndarray) -> Self:
        """Start where every parameter is constant."""
        n_models, intercepts = len(gram), likelihood.intercepts()
        coef = np.zeros(gram.shape[:2])
        coef[:, [place.start for place in batch.slices]] = intercepts
        deviance = likelihood.deviance(likelihood.constant_predictors()).repeat(n_models)
        smoothing = Smoothing.start(batch.penalties, gram)
        shrinkage, flat = smoothing.shrinkage(batch.penalties), np.zeros((n_models, 1))
        return cls(likelihood, batch, smoothing, coef, deviance, shrinkage, 0 * coef, flat)

    def __getitem__(self, models: np.ndarray) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[models] for f in fields(self)[1:]})

    @property
    def parameters(self) -> range:
        return range(len(self.batch.slices))

    def predictors(self) -> list[np.ndarray]:
        return self.likelihood.with_offset(self.batch.predictors(self.coef))

    def derivatives(self, *, observed: bool = True) -> Derivatives:
        return self.likelihood.derivatives(self.predictors(), observed=observed)

    def information(self, derivatives: Derivatives) -> np.ndarray:
        """The penalised expected information on all coefficients."""
        return penalise(self.batch.gram(derivatives.expected, self.parameters), self.shrinkage)

    def step(self, derivatives: Derivatives, block: range) -> tuple[np.ndarray, np.ndarray]:
        """Update these parameters. Return the fall in the objective, and the fall predicted."""
        own = slice(self.batch.slices[block[0]].start, self.batch.slices[block[-1]].stop)
        gradient = self.batch.project(derivatives.score) - self.shrinkage * self.coef
        gradient -= self.tilt / 2
        step, pending = np.zeros(gradient.shape), np.ones(len(gradient), dtype=bool)
        # Far from an optimum the observed information may not be positive definite.
        for information in (derivatives.observed, derivatives.expected):
            if self.stiffness.any():
                information = information | {(1, 1): information[1, 1] + self.stiffness}
            matrix = penalise(self.batch.gram(information, block), self.shrinkage)
            step[pending, own] = solve(matrix[pending, own, own], gradient[pending, own])
            if not (pending := np.isnan(step.sum(axis=1))).any():
                break
        promise = (step * gradient).sum(axis=1)
        return self._search(self._shorten(step), promise), promise

    def smooth(self, derivatives: Derivatives) -> np.ndarray:
        """Update the smoothing parameters, and return whether each model's had settled."""
        matrix = self.information(derivatives)
        if len(self.parameters) > 1:
            self._allow_for_leverage(derivatives, matrix)
        is_settled = self.smoothing.update(self.batch.penalties, self.coef, invert(matrix))
        self.shrinkage = self.smoothing.shrinkage(self.batch.penalties)
        return is_settled

    def is_separated(self) -> np.ndarray:
        """Whether each model's first predictor has run off to where no row informs on it."""
        found, response = np.zeros(len(self.coef), dtype=bool), self.likelihood.response
        if not (response.family.is_discrete and response.links[0].is_logarithmic):
            return found
        distances = np.abs(self.batch.predictors(self.coef)[0] - self.likelihood.intercepts()[0])
        is_far: Any = distances.max(axis=1) > _FAR
        if is_far.any():
            far, own = self[is_far], self.batch.slices[0]
            information = far.information(far.derivatives(observed=False))[:, own, own]
            variances = np.einsum("mii->mi", invert(information))
            is_padding = ~far.batch.designs[0].any(axis=2)
            found[is_far] = ~((variances < _UNINFORMED) | is_padding).all(axis=1)
        return found

    def _allow_for_leverage(self, derivatives: Derivatives, matrix: np.ndarray) -> None:
        """In a model with smooths, fit the scale to the errors that new rows would have.

        Otherwise the location can run through an isolated row while the scale shrinks to nothing
        around it. A squared residual falls short of a new row's squared error by twice the
        leverage, so its row counts that much less in the scale's normalising term, as in Mallows'
        Cp. `tilt` is the gradient of what this takes away.
        """
        (location, scale), designs = self.batch.slices[:2], self.batch.designs
        variance = ((invert(matrix[:, location, location]) @ designs[0]) * designs[0]).sum(axis=1)
        weights = np.maximum(self.likelihood.weights, 1)  # The leverage is of one observation.
        leverage = variance * derivatives.expected[0, 0] / weights * self.batch.has_smooths[:, None]
        slope = self.likelihood.log_precision_slope(self.predictors())
        # A row that counted for less than nothing would send the scale to infinity.
        counts = np.maximum(1 - 2 * leverage, (1 - leverage) / 8)
        self.tilt[:, scale] = (designs[1] @ (weights * slope * (1 - counts))[..., None])[..., 0]
        self.stiffness = weights * slope**2 * leverage * (1 - leverage) ** 2

    def _shorten(self, step: np.ndarray) -> np.ndarray:
        """Keep a step from leaping to where the likelihood is flat in a scale or a shape."""
        longest = np.full(len(step), _STRIDE)
        changes, response = self.batch.predictors(step), self.likelihood.response
        for k in self.parameters[1:]:
            if response.links[k].is_logarithmic and np.abs(changes[k]).max() > _STRIDE:
                # A row that is past its limit may go further, since nothing changes for it.
                position = self.batch.predictors(self.coef)[k] - response.start[k]
                is_past = position * np.sign(changes[k]) > response.reach[k]
                longest = np.maximum(longest, np.where(is_past, 0, np.abs(changes[k])).max(axis=1))
        return step * (_STRIDE / longest)[:, None]

    def _search(self, step: np.ndarray, promise: np.ndarray) -> np.ndarray:
        """Halve each model's step until its objective falls, and return the falls."""
        batch, trying, falls = self.batch, np.arange(len(step)), np.zeros(len(step))
        before = self.deviance + self._penalty(self.coef, trying)
        for halvings in range(_MAX_HALVINGS):
            coef = self.coef[trying] + step[trying] / 2**halvings
            deviance = self.likelihood.deviance(self.likelihood.with_offset(batch.predictors(coef)))
            fall = before[trying] - deviance - self._penalty(coef, trying)
            better, moved = fall > 0, trying[fall > 0]
            self.coef[moved], self.deviance[moved] = coef[better], deviance[better]
            falls[moved] = fall[better]
            again = ~better & (promise[trying] / 2**halvings > TOLERANCE)
            if not again.any():
                break
            trying, batch = trying[again], batch[again]
        return falls

    def _penalty(self, coef: np.ndarray, models: np.ndarray) -> np.ndarray:
        return ((self.shrinkage[models] * coef + self.tilt[models]) * coef).sum(axis=1)
