"""A GAMLSS as the last step of a pipeline, with terms for each of its parameters."""

from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from ..._data.rows import Rows
from ..._data.subsets import Subset
from ..._data.table import Table
from ..._terms.term_set import TermSet
from ..._terms.variables import quote
from ..fitting import EstimatorFitter
from ..linear import steps_of
from ..routing import parts_of
from .regressor import GAMLSSRegressor


def gamlss_in(estimator: BaseEstimator) -> GAMLSSRegressor | None:
    """The GAMLSS, if it is bare or follows steps that can be given any terms as numbers."""
    *steps, last = steps_of(estimator)
    if not isinstance(last, GAMLSSRegressor):
        return None
    return last if all(_takes_numbers(part) for step in steps for part in parts_of(step)) else None


def _takes_numbers(step: BaseEstimator) -> bool:
    is_native = type(step).__module__.startswith("sklearn.")
    reads_frames = isinstance(step, ColumnTransformer | FunctionTransformer)
    return is_native and not reads_frames and not get_tags(step).input_tags.categorical


def in_place_of(estimator: BaseEstimator, model: GAMLSSRegressor) -> BaseEstimator:
    """A fitted model in the estimator's shape. Scalers change no GAMLSS, so they are passed by."""
    if type(estimator) is not Pipeline:
        return model
    *names, last = (name for name, _ in estimator.steps)
    return Pipeline([*((name, "passthrough") for name in names), (last, model)])


def fit_by_parameter(
    pipeline: Pipeline, terms: TermSet, subset: Subset, X: Table, rows: Rows
) -> BaseEstimator:
    """Fit a subset's model, with a copy of the earlier steps for each parameter's columns.

    X has the columns that the subset's encoder gives.
    """
    if not X.shape[1]:
        return EstimatorFitter(pipeline, rows).fit(X)
    place_of = terms.encoder(subset).names().index
    copies = [
        (parameter, pipeline[:-1], list(map(place_of, terms.encode(own).names())))
        for parameter, own in zip(terms.parameters, terms.by_predictor(subset), strict=True)
        if own
    ]
    columns = ColumnTransformer(copies).set_output(transform="pandas")
    prepared = columns.fit_transform(X, rows.y)
    owned = (prepared.columns[columns.output_indices_.get(p, slice(0))] for p in terms.parameters)
    formula = " | ".join(" + ".join(map(quote, names)) or "1" for names in owned)
    name, settings = pipeline.steps[-1]
    fitted = EstimatorFitter(clone(settings).set_params(formula=formula), rows).fit(prepared)
    return Pipeline([("by_parameter", columns), (name, fitted)])
