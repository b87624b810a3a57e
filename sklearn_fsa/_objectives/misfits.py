"""What a criterion needs to know of a fit, and the formulas for those that are no deviance."""

from enum import Enum

import numpy as np

from .._data.rows import Rows


class Misfit(Enum):
    """A measure of a fit to all the rows, which is lower for closer fits."""

    DEVIANCE = "minus twice the log-likelihood"
    RSS = "the residual sum of squares"
    PRESS = "the sum of squared leave-one-out errors"
    QUASI_DEVIANCE = "minus twice the quasi-likelihood"
    LOG_PVALUE = "the log of the top term's p-value"
    OVERLAP = "minus the distance between the classes"

    @property
    def is_monotone(self) -> bool:
        """Whether adding a column to a fit at its optimum never raises it."""
        return self in (Misfit.DEVIANCE, Misfit.RSS)


def bhattacharyya(difference: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distances between pairs of Gaussians, from their means' differences and covariances."""
    pooled = (first + second) / 2
    separation = np.linalg.solve(pooled, difference[..., None])[..., 0]
    log_pooled, log_first, log_second = (np.linalg.slogdet(c)[1] for c in (pooled, first, second))
    spread = log_pooled - (log_first + log_second) / 2
    return (difference * separation).sum(axis=-1) / 8 + spread / 2


_LEAST_LEFT = 1e-9
"""A row whose leverage is closer than this to 1 is fitted by itself, and cannot be predicted."""


def press(residuals: np.ndarray, leverages: np.ndarray, rows: Rows) -> np.ndarray:
    """The sum of squared errors when each observation in turn is left out of a linear fit.

    The `leverages` are for one unit of weight. With relative weights, an observation is a row.
    """
    leverages = leverages * rows.weights if rows.is_relative else leverages
    is_predictable = (leverages < 1 - _LEAST_LEFT).all(axis=-1)
    errors = residuals / np.maximum(1 - leverages, _LEAST_LEFT)
    return np.where(is_predictable, errors**2 @ rows.weights, np.inf)
