"""Bounds on the deviance of a GLM's neighbours, from its own fit.

Take a step towards a neighbour: Newton's for the columns that it adds, and a share t of Wald's for
those that it drops. If that moves no linear predictor by more than m <= 1, the linearised means are
valid, and meet the neighbour's score equations. By duality, its deviance is then at least the
quadratic approximation's, less m times the step's squared length under the Hessian.

The k columns and q predictors make K = kq coefficients. An `extent` is the greatest absolute value
of a coefficient's column, and a step's *reach* is the bound on m that they give.
"""

from typing import Any, NamedTuple, Self

import numpy as np

_SHAVE = 0.01
"""The Hessian may be from the last Newton step, which moved no predictor by more than 0.001."""
_MOST_INFLATION = 1e7
"""Past this variance inflation, too few digits are left for a bound."""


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
        costs = _least_rise(*self._pull(dropped)[1:])
        return np.where(self.is_sound[..., None] & (costs > 0), costs, 0.0)

    def move_costs(
        self, dropped: np.ndarray, additions: "Additions"
    ) -> tuple[np.ndarray, np.ndarray]:
        """For one fit, the least and the likely rise for each addition and drop: (units, D)."""
        slopes, cross, own, extents = additions
        regression = self.covariance @ cross
        floor = 1e-12 * (1 + own.max(initial=0)) * np.eye(own.shape[1])
        inverse = np.linalg.inv(own - cross.mT @ regression + floor)
        inflation = np.einsum("uii,uii->ui", own + 2 * _MOST_INFLATION * floor, inverse)
        is_sound = ((inflation > 0) & (inflation < _MOST_INFLATION)).all(axis=1)[:, None]
        extents = (extents + self.extents @ np.abs(regression))[..., None]
        step = slopes[:, None] @ inverse
        gain, gain_reach = np.vecdot(step, slopes[:, None]), (np.abs(step) @ extents)[..., 0]

        pulls, slope, curvature, reach = self._pull(dropped)
        shared = pulls @ regression
        passed_on = shared @ inverse
        slope = slope - np.vecdot(shared, step)
        curvature = curvature + np.vecdot(shared, passed_on)
        reach = reach + (np.abs(passed_on) @ extents)[..., 0]
        least = _least_rise(slope, curvature, reach, gain, gain_reach)
        likely = slope**2 / np.maximum(curvature, 1e-300) - gain
        return np.where(is_sound, least, -np.inf), np.where(is_sound, likely, np.inf)

    def _pull(self, dropped: np.ndarray) -> tuple[np.ndarray, ...]:
        """Any pull on the dropped coefficients gives a bound. For one, this is the best."""
        coef = self.coef[..., None, :]
        pulls = dropped * coef / np.diagonal(self.covariance, axis1=-2, axis2=-1)[..., None, :]
        steps = pulls @ self.covariance
        reach = np.vecdot(np.abs(steps), self.extents[..., None, :])
        return pulls, np.vecdot(pulls, coef), np.vecdot(pulls, steps), reach


class Additions(NamedTuple):
    """Derivatives at one fit, for units that would each add r coefficients."""

    slopes: np.ndarray
    """(units, r)."""
    cross: np.ndarray
    """(units, K, r)."""
    own: np.ndarray
    """(units, r, r)."""
    extents: np.ndarray


def _least_rise(
    slope: np.ndarray, curvature: np.ndarray, reach: np.ndarray, gain: Any = 0, gain_reach: Any = 0
) -> np.ndarray:
    length = slope / np.maximum(curvature, 1e-300)
    wald, reach = slope * length, reach * np.abs(length)
    t = (1 - gain_reach) / (1 + reach)
    doubt = (gain_reach + t * reach + 2 * _SHAVE) * (np.sqrt(gain) + t * np.sqrt(wald)) ** 2
    return np.where(t > 0, (1 - _SHAVE) * wald * t * (2 - t) - gain - doubt - 1e-4, -np.inf)
