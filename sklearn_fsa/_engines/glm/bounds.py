"""Lower bounds on the deviance of a GLM's neighbours, from its own fit.

Let the fit have means mu and working weights W, and let d be any step in the linear predictors for
which the means mu + Wd meet the neighbour's score equations. Those means are feasible for the dual
of the neighbour's fit, so by weak duality their dual value bounds its deviance from below.

If no predictor moves by more than m <= 1, then a share s of the way along the step no row's
variance is below (1 - sm) times its own at the fit. Integrating the dual's quadratic, which is one
over that variance, gives

    deviance of the neighbour >= its quadratic approximation at the step - m d'Wd.

The step taken is Newton's for the added columns, plus a share t of Wald's for the dropped ones.
The k columns and q predictors make K = kq coefficients. An `extent` is the greatest absolute value
of a coefficient's column, so a step's m is at most its absolute values times the extents.
"""

from typing import Any, NamedTuple, Self

import numpy as np

_HESSIAN_ERROR = 0.01
"""The Hessian may be from the last Newton step, which moved no predictor by more than 0.001."""
_MOST_INFLATION = 1e7
"""Past this variance inflation, too few digits are left for a bound."""
_JITTER = 1e-12
"""Added to a dependent unit's Hessian, so that it can be inverted and then seen to be unsound."""
_DEVIANCE_ERROR = 1e-4
"""Taken off every bound, since the fit's own gradient is only nearly zero."""
_TINY = 1e-300
"""Keeps a drop of nothing from dividing zero by zero."""


class Fitted(NamedTuple):
    """Converged fits, along any leading axes."""

    coef: np.ndarray
    covariance: np.ndarray
    extents: np.ndarray
    is_sound: Any

    @classmethod
    def of(cls, coef: np.ndarray, factors: np.ndarray, extents: np.ndarray) -> Self:
        """From the results of `fit_models`."""
        places = np.arange(coef.shape[-1])
        pivots, lower = factors[..., places, places], factors.copy()
        lower[..., places, places] = 1 / np.where(pivots > 0, pivots, 1)
        inverse = np.linalg.inv(lower)
        covariance, squares = inverse.mT @ inverse, np.vecdot(lower, lower)
        inflation = squares * covariance[..., places, places]
        # Padding is the only excuse for a missing pivot.
        is_sound = np.where(pivots > 0, inflation < _MOST_INFLATION, extents == 0)
        return cls(coef, covariance, extents, is_sound.all(axis=-1))

    def drop_costs(self, dropped: np.ndarray) -> np.ndarray:
        """The least rise in residual deviance for each of the masks `dropped` (..., D, K)."""
        costs = _least_rise(*self._multipliers(dropped)[1:])
        return np.where(self.is_sound[..., None] & (costs > 0), costs, 0.0)

    def move_costs(
        self, dropped: np.ndarray, additions: "AddedColumns"
    ) -> tuple[np.ndarray, np.ndarray]:
        """For one fit, the least and the likely rise for each addition and drop: (units, D)."""
        gradient, cross, own, extents = additions
        regression = self.covariance @ cross
        jitter = _JITTER * (1 + own.max(initial=0)) * np.eye(own.shape[1])
        inverse = np.linalg.inv(own - cross.mT @ regression + jitter)
        inflation = np.einsum("uii,uii->ui", own + 2 * _MOST_INFLATION * jitter, inverse)
        is_sound = ((inflation > 0) & (inflation < _MOST_INFLATION)).all(axis=1)[:, None]
        extents = (extents + self.extents @ np.abs(regression))[..., None]
        step = gradient[:, None] @ inverse
        gain, gain_change = np.vecdot(step, gradient[:, None]), (np.abs(step) @ extents)[..., 0]

        multipliers, linear, quadratic, change = self._multipliers(dropped)
        shared = multipliers @ regression
        passed_on = shared @ inverse
        linear = linear - np.vecdot(shared, step)
        quadratic = quadratic + np.vecdot(shared, passed_on)
        change = change + (np.abs(passed_on) @ extents)[..., 0]
        least = _least_rise(linear, quadratic, change, gain, gain_change)
        likely = linear**2 / np.maximum(quadratic, _TINY) - gain
        return np.where(is_sound, least, -np.inf), np.where(is_sound, likely, np.inf)

    def _multipliers(self, dropped: np.ndarray) -> tuple[np.ndarray, ...]:
        """Lagrange multipliers for setting the dropped coefficients to zero, and `_least_rise`'s
        first three arguments for their step. Any give a bound. For one coefficient, these are best.
        """
        coef = self.coef[..., None, :]
        multipliers = (
            dropped * coef / np.diagonal(self.covariance, axis1=-2, axis2=-1)[..., None, :]
        )
        steps = multipliers @ self.covariance
        change = np.vecdot(np.abs(steps), self.extents[..., None, :])
        return multipliers, np.vecdot(multipliers, coef), np.vecdot(multipliers, steps), change


class AddedColumns(NamedTuple):
    """Derivatives at one fit, for units that would each add r coefficients."""

    gradient: np.ndarray
    """(units, r)."""
    cross: np.ndarray
    """(units, K, r)."""
    own: np.ndarray
    """(units, r, r)."""
    extents: np.ndarray


def _least_rise(
    linear: np.ndarray,
    quadratic: np.ndarray,
    change: np.ndarray,
    gain: Any = 0,
    gain_change: Any = 0,
) -> np.ndarray:
    """The module's bound, for a drop that costs 2 s `linear` - s^2 `quadratic` at step length s.

    `change` is that step's m at s = 1. `gain` and `gain_change` are the addition's d'Wd and m.
    """
    length = linear / np.maximum(quadratic, _TINY)
    wald, change = linear * length, change * np.abs(length)
    t = (1 - gain_change) / (1 + change)
    doubt = (gain_change + t * change + 2 * _HESSIAN_ERROR) * (
        np.sqrt(gain) + t * np.sqrt(wald)
    ) ** 2
    return np.where(
        t > 0, (1 - _HESSIAN_ERROR) * wald * t * (2 - t) - gain - doubt - _DEVIANCE_ERROR, -np.inf
    )
