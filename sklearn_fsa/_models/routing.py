"""Which of the rows' arguments an estimator or a scorer takes, and under what names."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.model_selection._search import BaseSearchCV
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._data.rows import Rows
from .likelihood_model import LikelihoodModel
from .linear import steps_of
from .survival import FOLLOW_UP

ROW_ARGUMENTS = ("sample_weight", "groups", "offset")

_FORWARDING = (BaseSearchCV, RFE, SelectFromModel, TransformedTargetRegressor, RegressorChain)
"""Without metadata routing, these hand their arguments to their model as they are."""
_ENSEMBLES = (
    *(VotingClassifier, VotingRegressor, StackingClassifier, StackingRegressor),
    *(MultiOutputClassifier, MultiOutputRegressor),
)
"""These hand on `sample_weight` alone, to every model."""
_READ_NUMBERS = (
    "sklearn",
    "sklearn_fsa",
    "lightgbm",
    "xgboost",
    "statsmodels",
    "numpy",
    "builtins",
)
"""The libraries whose estimators fit the same model to a numeric frame as to its array."""


def parts_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The estimator, and all those inside it."""
    inner = estimator.get_params().values()
    return [estimator, *(p for p in inner if hasattr(p, "get_params") and not isinstance(p, type))]


def model_of(estimator: BaseEstimator) -> BaseEstimator:
    """The last step of a pipeline, however deeply nested, or the estimator itself."""
    return model_of(steps_of(estimator)[-1]) if type(estimator) is Pipeline else estimator


def accepts(estimator: BaseEstimator, argument: str) -> bool:
    """Whether the model, which is the last step of a pipeline, can use this row argument."""
    model = model_of(estimator)
    if isinstance(model, _FORWARDING + _ENSEMBLES) or _is_open(model):
        inner = _models_in(model)
        if not all(accepts(each, argument) for each in inner):
            return False
        if _is_routed() and not has_fit_parameter(model, argument):
            is_router = isinstance(get_routing_for_object(model), MetadataRouter)
            is_weight = argument == "sample_weight"
            return is_weight and is_router and (bool(inner) or isinstance(model, _FORWARDING))
    return bool(_names(model, argument))


def weight_key(estimator: BaseEstimator) -> str | None:
    """The argument of its `fit` that weights its model alone, if that is not `sample_weight`."""
    if _is_routed():
        key = explicit_requests(model_of(estimator), "fit").get("sample_weight")
    else:
        key = accepts(estimator, "sample_weight") and _names(estimator, "sample_weight")[-1]
    return key if isinstance(key, str) and key != "sample_weight" else None


def splits_rows(estimator: BaseEstimator) -> BaseEstimator | None:
    """The first part that holds some of its rows out, if any does."""
    for part in parts_of(estimator):
        settings = part.get_params(deep=False)
        if settings.get("cv", "prefit") != "prefit" or settings.get("early_stopping"):
            return part
    return None


def _is_routed() -> bool:
    return get_config()["enable_metadata_routing"]


def _is_open(model: BaseEstimator) -> bool:
    """Whether its `fit` takes any keyword, and does not name the weights."""
    return takes_argument(model.fit, "**") and not has_fit_parameter(model, "sample_weight")


def _models_in(wrapper: BaseEstimator) -> list[BaseEstimator]:
    settings = wrapper.get_params(deep=False)
    listed = [each[1] for each in settings.get("estimators") or () if isinstance(each, tuple)]
    own = [value for name, value in settings.items() if name != "transformer"]
    return [each for each in own + listed if hasattr(each, "fit") and not isinstance(each, type)]


def _names(estimator: Any, argument: str) -> list[str]:
    """What its `fit` must be given without metadata routing, for the argument to reach it all."""
    if isinstance(estimator, Pipeline):
        # Another library's pipeline may resample the rows between its steps.
        steps = estimator.steps if type(estimator).fit is Pipeline.fit else []
        return [f"{name}__{each}" for name, step in steps for each in _names(step, argument)]
    if not hasattr(estimator, "fit"):
        return []
    if argument == "groups" and isinstance(estimator, LikelihoodModel):
        return [argument] * estimator._traits().takes_groups
    if argument == "groups" and isinstance(estimator, BaseSearchCV | RFECV):
        return [argument] * _reads_groups(estimator.cv)
    if has_fit_parameter(estimator, argument):
        return [argument]
    if argument != "sample_weight" or not _is_open(estimator) or isinstance(estimator, RFECV):
        return []
    is_foreign = hasattr(estimator, "predict") and not is_native(estimator.fit)
    inner = [_names(each, argument) for each in _models_in(estimator)]
    if len(inner) == 1 and (is_foreign or isinstance(estimator, _FORWARDING)):
        return inner[0]
    hands_on = is_foreign or isinstance(estimator, _FORWARDING + _ENSEMBLES)
    return [argument] * (hands_on and all(each == [argument] for each in inner))


def _reads_groups(cv: object) -> bool:
    """scikit-learn's other splitters warn of groups, and a user's own may need them."""
    if not _is_splitter(cv):
        return False
    return not is_native(cv) or bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def library_of(thing: object) -> str:
    """The top-level package of a function, or of an object's class."""
    return str(getattr(thing, "__module__", None) or type(thing).__module__).partition(".")[0]


def is_native(thing: object) -> bool:
    """Whether it is scikit-learn's or ours."""
    return library_of(thing) in ("sklearn", "sklearn_fsa")


def reads_table(estimator: BaseEstimator) -> bool:
    """Whether it could tell a frame from its numbers, other than by settings that name columns."""
    parts = parts_of(estimator)
    settings = [value for part in parts for value in part.get_params(deep=False).values()]
    code = [value for value in settings if callable(value) or _is_splitter(value)]
    if any(isinstance(part, ColumnTransformer | FunctionTransformer) for part in parts):
        return True
    has_frames_inside = get_config()["transform_output"] != "default" and len(parts) > 1
    if has_frames_inside or any(getattr(part, "_sklearn_output_config", None) for part in parts):
        return True
    return any(library_of(each) not in _READ_NUMBERS for each in parts + code)


def _is_splitter(value: object) -> bool:
    return hasattr(value, "split") and not isinstance(value, str)


def requesting_rows(estimator: BaseEstimator) -> BaseEstimator:
    """A clone whose every part asks metadata routing for the row arguments that it can use."""
    estimator = clone(estimator)
    with config_context(enable_metadata_routing=True):
        for part in parts_of(estimator):
            for method in ("fit", "score"):
                if hasattr(part, f"set_{method}_request"):
                    asked = getattr(part._get_metadata_request(), method).requests
                    unset = [n for n in (*ROW_ARGUMENTS, *FOLLOW_UP) if asked.get(n, False) is None]
                    getattr(part, f"set_{method}_request")(**{n: accepts(part, n) for n in unset})
    return estimator


def explicit_requests(consumer: object, method: str) -> dict[str, bool | str]:
    """What `set_fit_request` or its like has asked for, while metadata routing is on."""
    if not (_is_routed() and hasattr(consumer, "_metadata_request")):
        return {}
    requests = getattr(getattr(consumer._metadata_request, method, None), "requests", {})
    return {name: alias for name, alias in requests.items() if alias is not None}


def row_arguments(rows: Rows) -> dict[str, Any]:
    """All that `fit` was given besides X and y, by name."""
    given = {name: getattr(rows, name) for name in ROW_ARGUMENTS}
    return {name: values for name, values in given.items() if values is not None} | rows.params


def fit_arguments(estimator: BaseEstimator, rows: Rows) -> dict[str, Any]:
    """What to give its `fit`. Under metadata routing, it must be `requesting_rows`."""
    given = row_arguments(rows)
    if _is_routed():
        return dict(
            selector_router(estimator).route_params(caller="fit", params=given).estimator.fit
        )
    own = [name for name in given if name not in rows.params]
    own += [name for name in FOLLOW_UP if name in rows.params and accepts(estimator, name)]
    named = {each: given[name] for name in own for each in _names(estimator, name)}
    return named | {name: values for name, values in given.items() if name not in own}


def selector_router(
    estimator: BaseEstimator, scoring: object = None, cv: object = None, owner: str = "selector"
) -> MetadataRouter:
    """Who gets the arguments of a selector's `fit`: its estimator, scorers and splitter."""

    def calling(method: str) -> MethodMapping:
        return MethodMapping().add(caller="fit", callee=method)

    listed = scorings_of(scoring)
    scorers = {f"scorer{number}": each for number, each in enumerate(listed) if callable(each)}
    router = MetadataRouter(owner).add(estimator=estimator, method_mapping=calling("fit"))
    if explicit_requests(model := model_of(estimator), "score") and None in listed:
        scorers["scorer"] = model
    router.add(**scorers, method_mapping=calling("score"))
    return router.add(splitter=cv, method_mapping=calling("split")) if _is_splitter(cv) else router


def scorings_of(scoring: object) -> list[Any]:
    """The entries of a `scoring` parameter, which may be one, a list or a dict."""
    if isinstance(scoring, Mapping):
        return list(scoring.values())
    return list(scoring) if isinstance(scoring, list | tuple) else [scoring]


def check_requested(estimator: BaseEstimator, scoring: object, cv: object, rows: Rows) -> None:
    """Under metadata routing, raise if nothing has asked for one of the rows' `params`."""
    if rows.params and _is_routed():
        router = selector_router(requesting_rows(estimator), scoring, cv)
        router.validate_metadata(method="fit", params=rows.params)


def split_arguments(cv: object, rows: Rows) -> dict[str, Any]:
    """What to give a splitter's `split`, besides X and y."""
    routed = get_routing_for_object(cv).split.requests.items() if _is_routed() else ()
    given = row_arguments(rows)
    asked = {name: given.get(name if alias is True else alias) for name, alias in routed if alias}
    return {"groups": rows.groups} | asked


def takes_argument(function: Callable[..., Any], name: str) -> bool:
    """A scikit-learn scorer takes what its metric does."""
    parameters = inspect.signature(getattr(function, "_score_func", function)).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
