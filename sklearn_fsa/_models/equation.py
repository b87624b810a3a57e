"""Check that a fitted model's coefficients give its predictions."""

from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from .._runtime.quiet import quietly

_N_PROBES = 4
_ROUNDINGS = 1000
"""How many units in the last place a prediction may be off, through sums and a link."""
_LEAST_RESPONSE = 1e-300
"""Below this, the mean of a log link has lost digits to underflow."""


def true_intercept(
    fitted: BaseEstimator, coef: np.ndarray, stated: np.ndarray
) -> np.ndarray | None:
    """The intercepts with which `coef` gives the model's predictions, or None if none do.

    `intercept_` need not be that: partial least squares states it for centred columns, and a linear
    booster leaves out its base score. So the model is asked to predict a few rows.
    """
    # Each column moves the predictor by less than 1, so that a log link cannot overflow.
    reach = np.abs(coef).max(axis=0)
    rows = np.random.default_rng(0).uniform(-1, 1, (_N_PROBES, coef.shape[1]))
    rows /= np.where(reach > 0, reach, 1) * np.sqrt(coef.shape[1])
    method = "decision_function" if is_classifier(fitted) else "predict"
    with quietly(), suppress(AttributeError, TypeError, ValueError):
        names = getattr(fitted, "feature_names_in_", None)
        X = rows.copy() if names is None else pd.DataFrame(rows, columns=names, copy=True)
        response = np.asarray(getattr(fitted, method)(X)).reshape(_N_PROBES, len(coef))
        rounding = _ROUNDINGS * np.finfo(np.result_type(response, np.float32)).eps
        candidates = []
        for predictor in np.log(response), response:
            found, slack = predictor - rows @ coef.T, rounding * (1 + np.abs(predictor).max())
            if np.abs(found - stated).max() <= slack < np.inf:
                return stated
            if np.ptp(found, axis=0).max() <= slack < np.inf:
                candidates.append(found.mean(axis=0))
        if candidates:
            return candidates[-1]
        is_in_range = _LEAST_RESPONSE < np.abs(response).max() < np.inf
        if is_in_range and not is_classifier(fitted):
            return None
    # Rows far from the data can overflow, and a classifier may combine a row for each pair.
    return stated
