"""The score of a whole distribution on held-out rows."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..._data.table import Table
from ..scorers import call_model


def mean_log_likelihood(
    estimator: BaseEstimator,
    X: Table,
    y: ArrayLike,
    sample_weight: np.ndarray | None = None,
    offset: np.ndarray | None = None,
) -> float:
    """The scorer that averages the log-density of y under a GAMLSS, bare or in a pipeline."""
    given = {"sample_weight": sample_weight, "offset": offset}
    total = call_model(estimator, "log_likelihood", X, y, **given)
    return total / (len(np.asarray(y)) if sample_weight is None else sample_weight.sum())
