"""Fit and call any estimator, with the weights, groups and offset that go with its rows."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import has_fit_parameter

from .._data.rows import Rows
from .._data.table import Table, take_rows
from .._runtime import limits
from .empty import blank, fit_average, fit_blank
from .likelihood_model import LikelihoodModel
from .linear import recognise, steps_of
from .survival import FOLLOW_UP

ROW_ARGUMENTS = ("sample_weight", "groups", "offset")


def parts_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The estimator, and all those inside it."""
    inner = estimator.get_params().values()
    return [estimator, *(p for p in inner if hasattr(p, "get_params") and not isinstance(p, type))]


def check_estimator_parameters(estimator: BaseEstimator) -> None:
    """An engine never calls `fit`, which is where scikit-learn would check them."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(
            f"estimator must be an instance, such as LinearRegression(), not {estimator!r}."
        )
    for part in parts_of(estimator):
        if hasattr(part, "_parameter_constraints"):
            part._validate_params()
        if isinstance(part, LikelihoodModel):
            part._check_as_candidate()


def seeded(estimator: BaseEstimator, random_state: object) -> BaseEstimator:
    """The estimator with a seed from `random_state`, if there is one, wherever it has none."""
    settings = {} if random_state is None else estimator.get_params()
    unset = [n for n, value in settings.items() if n.endswith("random_state") and value is None]
    if not unset or recognise(estimator) is not None:
        return estimator
    seed = check_random_state(random_state).randint(2**31 - 1)
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def accepts(estimator: BaseEstimator, argument: str) -> bool:
    """Whether the model, which is the last step of a pipeline, can use this row argument."""
    model = steps_of(estimator)[-1]
    if type(model) is Pipeline:
        return accepts(model, argument)
    if argument == "groups" and isinstance(model, LikelihoodModel):
        return model._traits().takes_groups
    return _fit_takes(model, argument)


def _fit_takes(model: BaseEstimator, argument: str) -> bool:
    """Some wrappers name no arguments, and hand all that they get to the models inside."""
    match type(model).__name__:
        case "TransformedTargetRegressor" if argument == "sample_weight":
            return _fit_takes(model.regressor, argument)
        case "VotingClassifier" | "VotingRegressor" if argument == "sample_weight":
            return all(part == "drop" or _fit_takes(part, argument) for _, part in model.estimators)
    return has_fit_parameter(model, argument)


def requesting_rows(estimator: BaseEstimator) -> BaseEstimator:
    """A clone whose every part asks metadata routing for the row arguments that it can use."""
    estimator = clone(estimator)
    for part in parts_of(estimator):
        if hasattr(part, "set_fit_request"):
            asked = part._get_metadata_request().fit.requests
            unset = [
                name for name in (*ROW_ARGUMENTS, *FOLLOW_UP) if asked.get(name, False) is None
            ]
            part.set_fit_request(**{name: accepts(part, name) for name in unset})
    return estimator


class EstimatorFitter:
    """Fits fresh copies of an estimator to different columns of the same rows."""

    def __init__(self, estimator: BaseEstimator, rows: Rows) -> None:
        self._repeats = None
        if rows.sample_weight is not None and not accepts(estimator, "sample_weight"):
            name = type(steps_of(estimator)[-1]).__name__
            self._repeats = repeated_rows(rows.sample_weight, name)
            rows = rows[self._repeats]
        given = {name: getattr(rows, name) for name in ROW_ARGUMENTS}
        given = {n: v for n, v in given.items() if v is not None and accepts(estimator, n)}
        given |= {
            n: rows.params[n] for n in FOLLOW_UP if n in rows.params and accepts(estimator, n)
        }
        params = {name: value for name, value in rows.params.items() if name not in given}
        self._y, self._given = rows.y, given
        if get_config()["enable_metadata_routing"]:
            self._template = requesting_rows(estimator)
            self._arguments = _routed(self._template, given, params)
        else:
            self._template = clone(estimator)
            self._arguments = _by_step(estimator, given) | params
        _make_safe(self._template)

    def fit(self, X: Table) -> BaseEstimator:
        """A fitted copy. With no columns, it is the estimator's own model of a constant."""
        X = X if self._repeats is None else take_rows(X, self._repeats)
        if not X.shape[1]:
            return self._fit_without_columns(X)
        return copy.deepcopy(self._template).fit(X, self._y, **self._arguments)

    def _fit_without_columns(self, X: Table) -> BaseEstimator:
        model = clone(steps_of(self._template)[-1])
        if isinstance(model, LikelihoodModel):
            model._fit_null(self._y, **self._given)
            return model
        if get_tags(model).estimator_type not in ("classifier", "regressor", None):
            raise ValueError(f"{type(model).__name__} has no model without columns.")
        own = fit_blank(copy.deepcopy(self._template), blank(X), self._y, self._arguments)
        return own or fit_average(model, self._y, self._given.get("sample_weight"))


def _make_safe(template: BaseEstimator) -> None:
    """Change the settings that would spoil a search, and that are no part of the model."""
    model = steps_of(template)[-1]
    if isinstance(model, LinearRegression) and getattr(model, "tol", None) == 1e-6:
        model.tol = 1e-12  # The default silently drops columns that are on a smaller scale.
    for part in parts_of(template):
        for name in ("copy", "copy_X"):
            if getattr(part, name, None) is False:
                setattr(part, name, True)  # It would write into the user's table.


def _routed(
    estimator: BaseEstimator, given: dict[str, Any], params: dict[str, Any]
) -> dict[str, Any]:
    """The arguments that the estimator requests. It is an error if it has no use for `params`."""
    mapping = MethodMapping().add(caller="fit", callee="fit")
    router = MetadataRouter("selector").add(model=estimator, method_mapping=mapping)
    router.validate_metadata(method="fit", params=params)
    return dict(router.route_params(caller="fit", params=given | params).model.fit)


def _by_step(estimator: BaseEstimator, given: dict[str, Any]) -> dict[str, Any]:
    """Name the arguments as a pipeline wants them without metadata routing."""
    if type(estimator) is not Pipeline:
        return {name: value for name, value in given.items() if _fit_takes(estimator, name)}
    return {
        f"{step_name}__{name}": value
        for step_name, step in estimator.steps
        for name, value in _by_step(step, given).items()
    }


def repeated_rows(weights: np.ndarray, consumer: str, n_columns: int = 1) -> np.ndarray:
    """Each row's number as often as its weight says, for what cannot take weights itself."""
    counts = weights.astype(np.intp)
    if (counts != weights).any():
        raise ValueError(
            f"{consumer} does not take sample_weight, and the weights are not whole numbers, so "
            "the rows cannot be repeated instead. Round the weights, or leave them out."
        )
    limits.check_memory(
        weights.sum() * (n_columns + 2),
        f"{consumer} does not take sample_weight, and repeating the rows instead",
        "Use smaller weights.",
    )
    return np.repeat(np.arange(len(weights)), counts)


def takes_argument(function: Callable[..., Any], name: str) -> bool:
    """A scikit-learn scorer takes what its metric does."""
    parameters = inspect.signature(getattr(function, "_score_func", function)).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def own_score(estimator: BaseEstimator, X: Table, y: Any, **arguments: Any) -> float:
    """The scorer that asks the estimator itself."""
    return call_model(estimator, "score", X, y, **arguments)


def call_model(
    fitted: BaseEstimator, method: str, X: Table, *arguments: Any, **keywords: Any
) -> Any:
    """Call a method. Keywords reach a pipeline's last step, with metadata routing on or off."""
    while keywords and type(fitted) is Pipeline:
        fitted, X = fitted[-1], fitted[:-1].transform(X) if len(fitted) > 1 else X
    return getattr(fitted, method)(X, *arguments, **keywords)


def has_converged(fitted: BaseEstimator) -> bool:
    """Whether the model reached its optimum, as far as it tells."""
    model = steps_of(fitted)[-1]
    limit = getattr(model, "max_iter", None)
    # Boosting runs all its iterations by design.
    is_iterative = limit is not None and limit > 0 and "ensemble" not in type(model).__module__
    n_iterations = getattr(model, "n_iter_", None)
    if is_iterative and n_iterations is not None and np.max(n_iterations, initial=0) >= limit:
        return False
    return bool(getattr(model, "converged_", True))
