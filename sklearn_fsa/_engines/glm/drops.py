"""What dropping a unit from a fitted GLM must cost, without fitting the smaller model.

Let the Wald step, which zeroes the unit's coefficients, move no linear predictor by more than m.
Going a share t <= 1/m of that way gives means that meet the smaller model's score equations. By
duality, the deviance then rises by at least W (2t - (1 + tm) t^2), with W the Wald statistic.
"""

import numpy as np

_SHAVE = 0.99
"""The Hessian is from the last Newton step, which moved no predictor by more than 0.001."""
_MOST_INFLATION = 1e8
"""Past this variance inflation, too few digits are left for a bound."""


def least_costs(
    coef: np.ndarray, factors: np.ndarray, dropped: np.ndarray, extents: np.ndarray
) -> np.ndarray:
    """The least rise in residual deviance for each of B models and D drops.

    `coef` is (B, k, q), and `factors` are those of `fit_models`. `dropped` (B, D, k) marks each
    drop's columns, and `extents` (B, k) are the columns' greatest absolute values.
    """
    n_models, k, q = coef.shape
    places, coef = np.arange(k * q), coef.reshape(n_models, 1, -1)
    pivots = factors[:, places, places]
    lower = factors.copy()
    lower[:, places, places] = 1 / np.where(pivots > 0, pivots, 1)
    squares = np.vecdot(lower, lower)
    inverse = np.linalg.inv(lower)
    covariance = inverse.mT @ inverse
    variances = covariance[:, places, places]
    is_sound = np.where(pivots > 0, squares * variances < _MOST_INFLATION, squares == 1).all(axis=1)
    # Any pull on the unit's coefficients gives a bound. For one coefficient, this is the best.
    pulls = dropped.repeat(q, axis=2) * (coef / variances[:, None])
    steps = pulls @ covariance
    slope, curvature = np.vecdot(pulls, coef), np.vecdot(pulls, steps)
    length = slope / np.maximum(curvature, 1e-300)
    reach = np.abs(steps).reshape(*slope.shape, k, q).transpose(3, 0, 1, 2) @ extents[..., None]
    # With several classes, it is the gap between two predictors that counts.
    m = length * np.sort(reach[..., 0], axis=0)[-2:].sum(axis=0)
    t = 1 / (1 + m)
    costs = _SHAVE * slope * length * t * (2 - (1 + t * m) * t) - 1e-4
    return np.where(is_sound[:, None] & (costs > 0), costs, 0.0)
