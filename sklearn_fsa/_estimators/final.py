"""Fit the chosen model, so that it is the model that was scored."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, clone

from .._data.rows import Rows
from .._data.subsets import Subset
from .._data.table import Table
from .._engines.choice import build_solver
from .._models.empty import fit_average
from .._models.fitting import EstimatorFitter
from .._models.gamlss.pipeline import fit_by_parameter, in_place_of
from .._models.linear import LinearModel, steps_of, write_coefficients
from .._models.linear_predictor import LinearPredictor
from .._numerics import dense
from .._objectives.base import Note
from .._problem.dataset import Dataset
from .._runtime.quiet import quietly
from .._terms.encoder import Encoder


@dataclass(frozen=True)
class FittedModel:
    """One subset's model, fitted to all the rows.

    Attributes
    ----------
    encoder : Encoder
        What computes its columns from a table.
    estimator : estimator
        The fitted estimator.
    predictor : estimator or LinearPredictor
        What predicts for it: the estimator itself, unless that takes no offset or has no columns.
    has_offset : bool
        Whether predictions need an offset.
    takes_table : bool
        Whether the estimator has a formula, and so codes the table itself.
    """

    encoder: Encoder
    estimator: BaseEstimator
    predictor: BaseEstimator | LinearPredictor
    has_offset: bool
    takes_table: bool = False

    def columns(self, table: Table) -> Table:
        """What the estimator is given for these rows."""
        return table if self.takes_table else self.encoder.for_estimator(table)


def fit_final(data: Dataset, subset: Subset, *, by_engine: bool) -> FittedModel:
    """`by_engine` gives a linear model the engine's coefficients, which are at the optimum."""
    encoder, estimator = data.terms.encoder(subset), data.model.estimator
    data, has_offset = data.complete_for(encoder), data.rows.offset is not None
    if data.takes_formula:
        fitted = EstimatorFitter(data.with_formula(subset), data.rows).fit(data.table)
        fitted.set_params(method=steps_of(estimator)[-1].method)
        return FittedModel(encoder, in_place_of(estimator, fitted), fitted, has_offset, True)
    X, linear = encoder.for_estimator(data.table), data.model.solvable(data.rows)
    if data.prepares_parameters:
        fitted = fit_by_parameter(estimator, data.terms, subset, X, data.rows)
        return FittedModel(encoder, fitted, fitted, has_offset)
    if linear is None or not by_engine or data.model.traits is not None:
        fitted = data.fitter().fit(X, encoder)
        return FittedModel(encoder, fitted, fitted, has_offset)
    solution = _solve(data, linear, encoder, X)
    coef, intercept = solution[:, 1:], solution[:, 0]
    if X.shape[1]:
        write_coefficients(fitted := _fit_attributes(data, X), coef, intercept)
        if not has_offset:
            return FittedModel(encoder, fitted, fitted, has_offset)
    elif linear.intercept:
        fitted = fit_average(estimator, data.rows.y, data.rows.sample_weight)
    else:
        fitted = data.fitter().fit(X, encoder)
    predictor = LinearPredictor(linear.family, coef, intercept, data.classes)
    return FittedModel(encoder, fitted, predictor, has_offset)


def _solve(data: Dataset, model: LinearModel, encoder: Encoder, X: Table) -> np.ndarray:
    """For each output, the intercept and then the coefficients."""
    centred = encoder.has_products and data.model.ignores_shifts
    X = encoder.matrix(data.table, centred=True) if centred else X
    X, columns = X.to_numpy() if hasattr(X, "to_numpy") else X, np.arange(X.shape[1])[None]
    solver = build_solver(X, data.rows, model)
    if np.any((solutions := solver.solve(solver.whole, columns)).note == Note.SEPARATED):
        solver = build_solver(*_merged(dense(X), data), model)
        solutions = solver.solve(solver.whole, columns)
    (coef,), (intercept,) = solver.coefficients(columns, solutions)
    solution = np.column_stack([intercept, coef])
    return encoder.uncentre(solution, data.table) if centred else solution


def _merged(X: np.ndarray, data: Dataset) -> tuple[np.ndarray, Rows]:
    """The distinct rows, sorted, with their summed weights.

    A separated fit has no optimum, so rounding decides where it stops. On these rows that cannot
    depend on their order, or on whether they were repeated or weighted.
    """
    offset = [] if data.rows.offset is None else [data.rows.offset]
    keys = np.column_stack([X, data.target, *offset])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(groups.ravel(), data.rows.weights)
    return X[firsts], replace(data.rows[firsts], sample_weight=weights)


def _fit_attributes(data: Dataset, X: Table) -> BaseEstimator:
    """Fit the scaler and all that is not a coefficient, without waiting for the solver."""
    hasty = clone(data.model.estimator)
    settings = steps_of(hasty)[-1].get_params()
    if settings.get("max_iter"):
        steps_of(hasty)[-1].max_iter = 1
    with quietly():
        fitted = EstimatorFitter(hasty, replace(data.rows, offset=None, original_y=None)).fit(X)
    vars(steps_of(fitted)[-1]).update(settings)
    return fitted
