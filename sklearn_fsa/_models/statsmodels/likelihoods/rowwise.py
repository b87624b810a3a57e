"""A log-likelihood that is a sum over the rows, and the binomial's terms in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expm1, log1p, log_ndtr

from ..newton import differentiate


@dataclass(frozen=True)
class RowwiseLikelihood:
    """The sum of `log_density(linear predictor, *shapes)`, which must take complex arguments.

    The parameters are the coefficients, followed by the shapes that all rows share.
    """

    log_density: Callable[..., np.ndarray]
    exog: np.ndarray
    offset: np.ndarray | float

    def value(self, params: np.ndarray) -> float:
        return float(self.log_density(*self._arguments(params)).sum())

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = differentiate(self.log_density, self._arguments(params))
        exog, mixed = self.exog, second[0, 1:] @ self.exog
        hessian = np.block(
            [[(exog.T * second[0, 0]) @ exog, mixed.T], [mixed, second[1:, 1:].sum(axis=2)]]
        )
        return np.append(first[0] @ exog, first[1:].sum(axis=1)), -hessian

    def _arguments(self, params: np.ndarray) -> list[np.ndarray]:
        width = self.exog.shape[1]
        return [self.exog @ params[:width] + self.offset, *params[width:]]


def log_add_exp(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    """`np.logaddexp` for complex arguments."""
    is_first = np.real(first) > np.real(second)
    high, low = np.where(is_first, first, second), np.where(is_first, second, first)
    return high + log1p(np.exp(low - high))


def _logit(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return -log_add_exp(-linear, 0.0), -log_add_exp(linear, 0.0)


def _probit(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return log_ndtr(linear), log_ndtr(-linear)


# Beyond this, the exponential of a linear predictor is about to underflow or overflow.
_EXP_RANGE = 600.0


def _cloglog(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hazard = np.exp(np.where(linear.real < _EXP_RANGE, linear, _EXP_RANGE))
    return np.where(linear.real > -_EXP_RANGE, np.log(-expm1(-hazard)), linear), -hazard


def _loglog(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _cloglog(-linear)[::-1]


LOG_CHANCES = {"logit": _logit, "probit": _probit, "cloglog": _cloglog, "loglog": _loglog}
"""By link, the logs of the chances of success and failure. statsmodels clips them at 2e-16."""
