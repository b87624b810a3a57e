"""Newton's method for a batch of GLMs of any family, in NumPy."""

from typing import NamedTuple

import numpy as np

from ..._models.families import GLMFamily
from ..._objectives.base import Note
from .likelihood import GLMData

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 40
_CONVERGED = 1e-13
"""The share of the deviance that a further step may still gain."""
_RUNAWAY = 0.1
"""A predictor that a step moves this far for no gain is on its way to infinity."""


class NewtonFits(NamedTuple):
    """B models of k padded columns, of which the first is the intercept's."""

    coef: np.ndarray
    """(B, k, q)."""
    deviance: np.ndarray
    """The penalised residual deviance."""
    notes: np.ndarray


def fit_plainly(
    family: GLMFamily, data: GLMData, values: np.ndarray, penalty: np.ndarray, start: np.ndarray
) -> NewtonFits:
    """Fit the models whose columns, on the rows in use, are `values` (B, k, rows)."""
    used = data.weights > 0
    y, weights, offset = data.responses[:, used], data.weights[used], data.offset[used]
    exact = family.least_deviance(y[0], weights) if family.has_scale else weights.mean()

    def evaluate(models: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, deviances = _predict(family, y, coef.mT @ values[models] + offset)
        ridge = np.vecdot(np.vecdot(coef @ data.coupling, coef), penalty[models])
        return mean, deviances @ weights + ridge

    with np.errstate(all="ignore"):
        active, coef = np.arange(len(values)), start.copy()
        mean, deviance = evaluate(active, coef)
        notes = np.full(len(values), Note.UNCONVERGED, np.uint8)
        for _ in range(_MAX_ITERATIONS):
            if not len(active):
                break
            own, ridge = values[active], penalty[active, :, None]
            residuals, variances = _differentiate(family, y, mean[active])
            gradient = own @ (weights * residuals).mT - ridge * coef[active] @ data.coupling
            step = _solve(_hessians(own, weights * variances, ridge, data.coupling), gradient)
            gain, scale = (step * gradient).sum(axis=(1, 2)), deviance[active] + exact
            is_done = (gain <= _CONVERGED * scale) | (family.has_scale & (scale <= 2 * exact))
            runs_away = np.abs(step[is_done].mT @ own[is_done]).max(axis=(1, 2)) > _RUNAWAY
            notes[active[is_done]] = np.where(runs_away, Note.SEPARATED, Note.NONE)
            coef[active[is_done]] += step[is_done]
            is_trying = ~is_done
            for length in 0.5 ** np.arange(_MAX_HALVINGS):
                if not len(models := active[is_trying]):
                    break
                new = coef[models] + length * step[is_trying]
                new_mean, new_deviance = evaluate(models, new)
                moved = models[is_better := new_deviance < deviance[models]]
                coef[moved], mean[moved] = new[is_better], new_mean[is_better]
                deviance[moved], is_trying[is_trying.copy()] = new_deviance[is_better], ~is_better
            # Where no step helps, rounding hides the gain. That is the optimum if it is little.
            notes[active[is_trying & (gain <= np.sqrt(_CONVERGED) * scale)]] = Note.NONE
            active = active[~(is_done | is_trying)]
    return NewtonFits(coef, deviance, notes)


def _predict(
    family: GLMFamily, y: np.ndarray, predictors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means (B, q, rows) and the rows' deviances. Several predictors are multinomial."""
    if len(y) == 1:
        mean = family.inverse_link(predictors)
        return mean, family.unit_deviance(y[0], mean[:, 0])
    highest = np.maximum(predictors.max(axis=1), 0)
    odds = np.exp(predictors - highest[:, None])
    total = odds.sum(axis=1) + np.exp(-highest)
    return odds / total[:, None], 2 * (np.log(total) + highest - (y * predictors).sum(axis=1))


def _differentiate(
    family: GLMFamily, y: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' gradients (B, q, rows) and Hessians (B, q, q, rows)."""
    if len(y) == 1:
        gradient, hessian = family.gradient_hessian(y[0], mean[:, 0])
        return -gradient[:, None], hessian[:, None, None]
    return y - mean, mean[:, None] * (np.eye(len(y))[..., None] - mean[:, :, None])


def _hessians(
    values: np.ndarray, variances: np.ndarray, ridge: np.ndarray, coupling: np.ndarray
) -> np.ndarray:
    (n_models, k, n), q = values.shape, len(coupling)
    weighted = (values[:, :, None, None] * variances[:, None]).reshape(n_models, -1, n)
    hessians = (weighted @ values.mT).reshape(n_models, k, q, q, k).swapaxes(3, 4)
    hessians = hessians + (ridge * np.eye(k))[:, :, None, :, None] * coupling[:, None]
    return hessians.reshape(n_models, k * q, k * q)


def _solve(hessians: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The shortest Newton steps, so that dependent columns and padding need no care."""
    hessians = np.where(np.isfinite(hessians), hessians, 0.0)
    diagonal = hessians.diagonal(axis1=1, axis2=2)[..., None]
    scales = np.where(diagonal > np.finfo(float).tiny, diagonal, np.inf) ** -0.5
    values, vectors = np.linalg.eigh(hessians * scales * scales.mT)
    is_clear = values > np.finfo(float).eps * values.shape[1] * values[:, -1:]
    along = vectors.mT @ (scales * gradient.reshape(scales.shape))
    along /= np.where(is_clear, values, np.inf)[..., None]
    return (scales * (vectors @ along)).reshape(gradient.shape)
