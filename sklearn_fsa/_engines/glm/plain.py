"""Newton's method for one GLM of any family, in NumPy."""

import numpy as np

from ..._data.rows import Rows
from ..._models.families import GLMFamily
from ..._objectives.base import Note

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 40
_CONVERGED = 1e-13
"""The share of the deviance that a further step may still gain."""
_RUNAWAY = 0.1
"""A predictor that a step moves this far for no gain is on its way to infinity."""


def fit_plainly(
    family: GLMFamily, values: np.ndarray, rows: Rows, penalty: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float, Note]:
    """Return the coefficients of `values` (k, n), the penalised residual deviance, and a note."""
    y, weights, offset = rows.y, rows.weights, 0.0 if rows.offset is None else rows.offset
    exact = family.least_deviance(y, weights) if family.has_scale else weights.mean()

    def evaluate(coef: np.ndarray) -> tuple[np.ndarray, float]:
        with np.errstate(all="ignore"):
            mean = family.inverse_link(coef @ values + offset)
            return mean, weights @ family.unit_deviance(y, mean) + penalty @ coef**2

    coef, (mean, deviance) = start, evaluate(start)
    for _ in range(_MAX_ITERATIONS):
        gradient, hessian = family.gradient_hessian(y, mean)
        descent = -(values @ (weights * gradient) + penalty * coef)
        curvature = (values * (weights * hessian)) @ values.T + np.diag(penalty)
        lengths = np.sqrt(np.maximum(curvature.diagonal(), np.finfo(float).tiny))
        step = (
            np.linalg.lstsq(curvature / lengths / lengths[:, None], descent / lengths)[0] / lengths
        )
        decrement = step @ descent
        if decrement <= _CONVERGED * (deviance + exact) or (family.has_scale and deviance <= exact):
            runs_away = not penalty.any() and np.abs(step @ values).max() > _RUNAWAY
            return coef + step, deviance, Note.SEPARATED if runs_away else Note.NONE
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            if (trial := evaluate(coef + length * step))[1] < deviance:
                break
        else:  # Rounding hides the gain. That is the optimum only if little was to be had.
            is_close = decrement <= np.sqrt(_CONVERGED) * (deviance + exact)
            return coef, deviance, Note.NONE if is_close else Note.UNCONVERGED
        coef, (mean, deviance) = coef + length * step, trial
    return coef, deviance, Note.UNCONVERGED
