"""The model that has no columns."""

from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.class_weight import compute_sample_weight

from .._data.table import Table, take_rows
from .._runtime.quiet import quietly
from .routing import model_of

BLANK = "(blank)"


def blank(X: Table) -> Table:
    """One column of zeros for the rows of X. It tells a model nothing."""
    zeros = np.zeros((X.shape[0], 1))
    return pd.DataFrame(zeros, X.index, [BLANK]) if isinstance(X, pd.DataFrame) else zeros


def fit_blank(model: BaseEstimator, X: Table, y: object, arguments: dict) -> Pipeline | None:
    """Fit `model` to X, which is `blank`, and let it predict for any table. None if it cannot.

    Its loss, priors and intercept, or its lack of one, then decide what it predicts.
    """
    with quietly(), suppress(Exception):
        try:
            model.fit(X, y, **arguments)
        except ValueError:  # A step such as PCA has nothing to work on, and nothing to add.
            model.steps[:-1] = [(name, "passthrough") for name, _ in model.steps[:-1]]
            model.fit(X, y, **arguments)
        method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
        if not pd.isna(np.ravel(getattr(model, method)(take_rows(X, np.arange(1))))).any():
            blanking = FunctionTransformer(blank).set_output(transform="default")
            return Pipeline([("blank", blanking), ("model", model)])
    return None


def fit_average(
    estimator: BaseEstimator, y: np.ndarray, weights: np.ndarray | None
) -> BaseEstimator:
    """The mean of y or the classes' shares, for a model that needs a column to vary."""
    model, X = model_of(estimator), np.empty((len(y), 0))
    if not is_classifier(model):
        return DummyRegressor().fit(X, y, weights)
    dummy = DummyClassifier().fit(X, y, _with_class_weight(model, y, weights))
    if getattr(model, "priors", None) is not None:
        dummy.class_prior_ = np.divide(model.priors, np.sum(model.priors))
    return dummy


def _with_class_weight(
    model: BaseEstimator, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    class_weight = getattr(model, "class_weight", None)
    if class_weight is None or y.ndim > 1:
        return weights
    weights = np.ones(len(y)) if weights is None else weights
    if not isinstance(class_weight, str):
        return weights * compute_sample_weight(class_weight, y)
    _, labels = np.unique(y, return_inverse=True)
    return weights / np.bincount(labels, weights)[labels]
