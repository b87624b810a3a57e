"""Newton steps on the penalised deviance of a batch of models."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .batch import Batch
from .family import Information
from .likelihood import Derivatives, Likelihood
from .linalg import invert, penalise, solve
from .smoothing import Smoothing

_RADIUS = 3.0  # Of the trust region, at first.
_AGREEMENT = 0.75  # The share of its predicted fall that a step must gain to widen that region.
_MAX_HALVINGS = 30
_DAMPING_RATIO = 4.0
_FAR = 12.0  # On the scale of a log or a logit: a factor of 160,000.
_HUGE = 1e100  # A penalty that holds its coefficient at zero.
_UNINFORMED = 1e6  # The variance of a standardised coefficient.
TOLERANCE = 1e-9
"""A fall in the deviance that is not worth another step."""


@dataclass
class Descent:
    """Models on their way to their optima. Each array has a row for each model.

    The objective is the deviance plus `shrinkage @ coef**2 + leverage_gradient @ coef`. Gradients
    are those of minus half of it, and Hessians those of half of it.
    """

    likelihood: Likelihood
    batch: Batch
    smoothing: Smoothing
    coef: np.ndarray
    deviance: np.ndarray
    shrinkage: np.ndarray
    leverage_gradient: np.ndarray
    leverage_hessian: np.ndarray
    """The second derivative that `leverage_gradient` leaves out, for each row of the data."""
    damping: np.ndarray
    """The share of expected information to try first, when the Hessian is not positive definite."""
    radius: np.ndarray
    """The most that the log of a scale or a shape may move in the next step."""

    @classmethod
    def start(cls, likelihood: Likelihood, batch: Batch, coef: np.ndarray | None = None) -> Self:
        """Start at `coef`, or else where every parameter is constant."""
        n_models, constant = len(batch.penalties), likelihood.constant_predictors()
        if coef is None:
            coef = np.zeros((n_models, batch.slices[-1].stop))
            coef[:, [place.start for place in batch.slices]] = likelihood.intercepts()
            deviance = likelihood.deviance(constant).repeat(n_models)
        else:
            deviance = likelihood.deviance(likelihood.with_offset(batch.predictors(coef)))
        diagonal = np.ones(coef.shape)
        if batch.penalties.size:
            expected = likelihood.derivatives(constant, observed=False).expected
            squares = replace(batch, designs=[design**2 for design in batch.designs])
            weights = [expected[k, k] for k in range(len(constant))]
            diagonal = squares.project(weights)
        smoothing = Smoothing.start(batch.penalties, diagonal)
        shrinkage, flat = smoothing.shrinkage(batch.penalties), np.zeros((n_models, 1))
        damping, radius = np.ones(n_models), np.full(n_models, _RADIUS)
        return cls(
            likelihood, batch, smoothing, coef, deviance, shrinkage, 0 * coef, flat, damping, radius
        )

    def __getitem__(self, models: np.ndarray) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[models] for f in fields(self)[1:]})

    @property
    def parameters(self) -> range:
        return range(len(self.batch.slices))

    def predictors(self) -> list[np.ndarray]:
        """Each model's predictors, with the offset."""
        return self.likelihood.with_offset(self.batch.predictors(self.coef))

    def derivatives(self, *, observed: bool = True) -> Derivatives:
        """The rows' derivatives at the current coefficients."""
        return self.likelihood.derivatives(self.predictors(), observed=observed)

    def information(self, derivatives: Derivatives) -> np.ndarray:
        """The penalised expected information on all coefficients."""
        return penalise(self.batch.gram(derivatives.expected, self.parameters), self.shrinkage)

    def step(self, derivatives: Derivatives, block: range) -> tuple[np.ndarray, np.ndarray]:
        """Update these parameters. Return the fall in the objective, and the Newton decrement."""
        gradient = self.batch.project(derivatives.score) - self.shrinkage * self.coef
        gradient -= self.leverage_gradient / 2
        own, step = self.batch.place_of(block), np.zeros(gradient.shape)
        step[:, own] = self._direction(derivatives, block, gradient[:, own])
        decrement = (step * gradient).sum(axis=1)
        length = self._step_length(step, block)
        fall = self._search(step * length[:, None], decrement)
        is_trusted = (length < 1) & (fall > _AGREEMENT * length * (2 - length) * decrement)
        self.radius = np.where(is_trusted, 2 * self.radius, _RADIUS)
        return fall, decrement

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
        distances = np.abs(self.batch.predictor(self.coef, 0) - self.likelihood.intercepts()[0])
        is_far: Any = distances.max(axis=1) > _FAR
        if is_far.any():
            far, own = self[is_far], self.batch.slices[0]
            information = far.information(far.derivatives(observed=False))[:, own, own]
            variances = np.einsum("mii->mi", invert(information))
            is_padding = ~far.batch.designs[0].any(axis=2)
            found[is_far] = ~((variances < _UNINFORMED) | is_padding).all(axis=1)
        return found

    def _direction(
        self, derivatives: Derivatives, block: range, gradient: np.ndarray
    ) -> np.ndarray:
        """Newton's step, damped in the manner of Levenberg and Marquardt where it has to be.

        A Hessian that is not positive definite is mixed with the expected information. Fisher
        scoring alone is safe far from an optimum, but crawls along a ridge, so its share shrinks
        each time that it is used.
        """
        hessian = self._hessian(derivatives.observed, block)
        step = solve(hessian, gradient)
        if not len(pending := np.flatnonzero(np.isnan(step.sum(axis=1)))):
            return step
        hessian, expected = np.nan_to_num(hessian), self._hessian(derivatives.expected, block)
        while len(pending):
            share = self.damping[pending, None, None]
            mixed = (1 - share) * hessian[pending] + share * expected[pending]
            step[pending] = solve(mixed, gradient[pending])
            again = np.isnan(step[pending].sum(axis=1)) & (self.damping[pending] < 1)
            self.damping[pending] *= np.where(again, _DAMPING_RATIO, 1 / _DAMPING_RATIO)
            pending = pending[again]
        return step

    def _hessian(self, information: Information, block: range) -> np.ndarray:
        if 1 in block and self.leverage_hessian.any():
            information = information | {(1, 1): information[1, 1] + self.leverage_hessian}
        shrinkage = self.shrinkage[:, self.batch.place_of(block)]
        return penalise(self.batch.gram(information, block), shrinkage)

    def _allow_for_leverage(self, derivatives: Derivatives, matrix: np.ndarray) -> None:
        """In a model with smooths, fit the scale to the errors that new rows would have.

        Otherwise the location can run through an isolated row while the scale shrinks to nothing
        around it. A squared residual falls short of a new row's squared error by twice the
        leverage, so its row counts that much less in the scale's normalising term, as in Mallows'
        Cp. What a random intercept adds to the leverage counts once, as in restricted maximum
        likelihood. `leverage_gradient` is the gradient of what this takes away.
        """
        (location, scale), designs = self.batch.slices[:2], self.batch.designs
        weights = np.maximum(self.likelihood.weights, 1)  # The leverage is of one observation.
        precision = derivatives.expected[0, 0] / weights * self.batch.has_smooths[:, None]

        def leverage_under(information: np.ndarray) -> np.ndarray:
            return ((invert(information) @ designs[0]) * designs[0]).sum(axis=1) * precision

        leverage = fixed = leverage_under(matrix[:, location, location])
        if (is_random := self.batch.is_random[:, location]).any():
            fixed = leverage_under(
                penalise(matrix[:, location, location].copy(), _HUGE * is_random)
            )
        slope = self.likelihood.log_precision_slope(self.predictors())
        # A row that counted for less than nothing would send the scale to infinity.
        counts = np.maximum(1 - leverage - fixed, (1 - leverage) / 8)
        self.leverage_gradient[:, scale] = (
            designs[1] @ (weights * slope * (1 - counts))[..., None]
        )[..., 0]
        self.leverage_hessian = weights * slope**2 * leverage * (1 - leverage) ** 2

    def _step_length(self, step: np.ndarray, block: range) -> np.ndarray:
        """The share of each step that is safe. A longer one may leap to a flat likelihood."""
        longest, response = self.radius, self.likelihood.response
        for k in block:
            if k == 0 or not response.links[k].is_logarithmic:
                continue
            if (distance := np.abs(change := self.batch.predictor(step, k))).max() > _RADIUS:
                # A row that is past its limit may go further, since nothing changes for it.
                position = self.batch.predictor(self.coef, k) - response.start[k]
                is_past = position * np.sign(change) > response.reach[k]
                longest = np.maximum(longest, np.where(is_past, 0, distance).max(axis=1))
        return self.radius / longest

    def _search(self, step: np.ndarray, decrement: np.ndarray) -> np.ndarray:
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
            again = ~better & (decrement[trying] / 2**halvings > TOLERANCE)
            if not again.any():
                break
            trying, batch = trying[again], batch[again]
        return falls

    def _penalty(self, coef: np.ndarray, models: np.ndarray) -> np.ndarray:
        return ((self.shrinkage[models] * coef + self.leverage_gradient[models]) * coef).sum(axis=1)
