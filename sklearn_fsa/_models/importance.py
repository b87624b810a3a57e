"""How much a fitted model relies on each group of its columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

from .._data.table import Table, take_rows
from .._numerics import dense
from .linear import read_coefficients, steps_of
from .scorers import call_model

_MOST_ROWS = 1000
"""Rows to permute. They measure a mean square to a few percent, which is enough to rank by."""
_RESPONSES = ("predict_proba", "decision_function", "predict", "score_samples", "transform")
"""The methods that show what a model makes of a row, the most sensitive first."""


def importances(
    fitted: BaseEstimator,
    X: Table,
    groups: Sequence[np.ndarray],
    weights: np.ndarray,
    offset: np.ndarray | None,
) -> np.ndarray:
    """Each group's importance on the training rows X: the model's own, or else by permutation."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(X.shape[0])[:_MOST_ROWS]
    if (own := _own_importances(fitted, X)) is not None:
        return np.array([own[columns].sum() for columns in groups])
    arguments = {} if offset is None else {"offset": offset[rows]}
    method = next(name for name in _RESPONSES if hasattr(fitted, name))
    X, order = take_rows(X, rows), rng.permutation(len(rows))

    def respond(table: Table) -> np.ndarray:
        values = call_model(fitted, method, table, **arguments)
        return np.asarray(dense(values)).reshape(len(rows), -1)

    # The change in the response, and not in the score, which a flexible model may have at its
    # limit on these rows with or without any one column.
    before = respond(X)
    changes = (_change(before, respond(_permuted(X, columns, order))) for columns in groups)
    return np.array([np.average(each, weights=weights[rows]) for each in changes])


def _own_importances(fitted: BaseEstimator, X: Table) -> np.ndarray | None:
    """For each column. A booster gives its total gain, whichever kind it was set to report."""
    (*before, model), n_columns = steps_of(fitted), X.shape[1]
    if not all(isinstance(step, OneToOneFeatureMixin) for step in before):
        return None
    if hasattr(getattr(model, "booster_", None), "feature_importance"):  # LightGBM
        own = model.booster_.feature_importance("gain")
    elif hasattr(model, "get_booster") and model.get_params().get("booster") != "gblinear":
        booster = model.get_booster()  # XGBoost
        gains = booster.get_score(importance_type="total_gain")
        names = booster.feature_names or [f"f{column}" for column in range(n_columns)]
        own = [gains.get(name, 0.0) for name in names]
    elif (linear := read_coefficients(fitted, n_columns)) is not None and _is_numeric(X):
        own = np.square(linear[0]).sum(axis=0) * _variances(X)
    else:
        own = getattr(model, "feature_importances_", None)
    return np.nan_to_num(np.abs(own)) if np.shape(own) == (n_columns,) else None


def _is_numeric(X: Table) -> bool:
    return not isinstance(X, pd.DataFrame) or all(map(pd.api.types.is_numeric_dtype, X.dtypes))


def _variances(X: Table) -> np.ndarray:
    if sparse.issparse(X):
        return dense(X.power(2).mean(axis=0)).ravel() - dense(X.mean(axis=0)).ravel() ** 2
    return np.nanvar(np.asarray(X, dtype=float), axis=0)


def _permuted(X: Table, columns: np.ndarray, order: np.ndarray) -> Table:
    """A copy in which these columns have their rows in this order."""
    if sparse.issparse(X):
        is_moved = np.isin(np.arange(X.shape[1]), columns)
        permuted = type(X)(X.multiply(~is_moved) + X[order].multiply(is_moved))
        permuted.eliminate_zeros()
        return permuted
    permuted = X.copy()
    if isinstance(X, pd.DataFrame):
        for column in columns.tolist():
            permuted.isetitem(column, X.iloc[order, column].set_axis(X.index))
    else:
        permuted[:, columns] = X[np.ix_(order, columns)]
    return permuted


def _change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each row's squared change, or for labels whether there is one."""
    is_numeric = np.issubdtype(before.dtype, np.floating)
    return np.nansum(np.square(after - before) if is_numeric else after != before, axis=1)
