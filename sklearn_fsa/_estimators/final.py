"""Fit the chosen model, so that it is the model that was scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.design import Design, append_products, uncentre
from .._engines.base import Problem
from .._engines.choice import linear_engine, plain_model
from .._models.fitting import Fitter
from .._models.linear import (
    LinearModel,
    ignores_shifts,
    likelihood_model,
    steps_of,
    write_coefficients,
)
from .._models.predictor import LinearPredictor
from .._objectives.criteria import Criterion
from .._runtime.quiet import quietly
from .dataset import Dataset


def fit_final(
    data: Dataset, X: Any, products: Sequence[tuple[int, ...]] = (), *, by_engine: bool
) -> tuple[Any, Any]:
    """Return the fitted estimator, and what predicts for it: itself, if it can.

    `products` are the factors of the last columns of X.
    """
    model = plain_model(data.estimator, data.rows)
    if model is None or not by_engine or likelihood_model(data.estimator) is not None:
        fitted = Fitter(data.estimator, data.rows).fit(X)
        return fitted, fitted
    matrix = X.to_numpy() if hasattr(X, "to_numpy") else X
    if products and ignores_shifts(data.estimator):
        factors = matrix[:, : -len(products)]
        solution = _solve(data, model, append_products(factors, products, centred=True))
        solution = uncentre(solution, factors, products)
    else:
        solution = _solve(data, model, matrix)
    fitted, coef, intercept = _fit_attributes(data, X), solution[:, 1:], solution[:, 0]
    if X.shape[1]:
        write_coefficients(fitted, coef, intercept)
        if data.rows.offset is None:
            return fitted, fitted
    return fitted, LinearPredictor(model.family, coef, intercept, getattr(fitted, "classes_", None))


def _solve(data: Dataset, model: LinearModel, matrix: Any) -> np.ndarray:
    """For each output, the intercept and then the coefficients."""
    columns = np.arange(matrix.shape[1])
    design = Design(matrix, columns, np.ones_like(columns), columns[:0])
    problem = Problem(data.estimator, design, data.rows, Criterion("deviance"))
    (coef,), (intercept,) = linear_engine(problem, model).coefficients(columns[None])
    return np.column_stack([intercept, coef])


def _fit_attributes(data: Dataset, X: Any) -> Any:
    """Fit the scaler and all that is not a coefficient, without waiting for the solver."""
    hasty = clone(data.estimator)
    settings = steps_of(hasty)[-1].get_params()
    if settings.get("max_iter"):
        steps_of(hasty)[-1].max_iter = 1
    with quietly():
        fitted = Fitter(hasty, replace(data.rows, offset=None)).fit(X)
    if X.shape[1]:
        vars(steps_of(fitted)[-1]).update(settings)
    return fitted
