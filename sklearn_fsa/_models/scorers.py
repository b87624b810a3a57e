"""Call a fitted model or a scorer, with the arguments that go with the rows."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from .._data.rows import Rows
from .._data.table import Table
from .routing import explicit_requests, model_of, row_arguments, takes_argument


def own_score(estimator: BaseEstimator, X: Table, y: Any = None, **arguments: Any) -> float:
    """The scorer that asks the estimator itself."""
    return call_model(estimator, "score", X, y, **arguments)


def call_model(
    fitted: BaseEstimator, method: str, X: Table, *arguments: Any, **keywords: Any
) -> Any:
    """Call a method. Keywords pass pipelines and searches, with metadata routing on or off."""
    if type(fitted) is Pipeline and (keywords or not hasattr(Pipeline, method)):
        X = fitted[:-1].transform(X) if len(fitted) > 1 else X
        return call_model(fitted[-1], method, X, *arguments, **keywords)
    if keywords and isinstance(fitted, BaseSearchCV):
        if method == "score" and fitted.scoring is not None:
            return _deciding_scorer(fitted)(fitted.best_estimator_, X, *arguments, **keywords)
        return call_model(fitted.best_estimator_, method, X, *arguments, **keywords)
    return getattr(fitted, method)(X, *arguments, **keywords)


def _deciding_scorer(search: BaseSearchCV) -> Callable[..., float]:
    if isinstance(search.scoring, Mapping):
        return get_scorer(search.scoring[search.refit])
    return get_scorer(search.refit if isinstance(search.scoring, list | tuple) else search.scoring)


class ScoreRequest(NamedTuple):
    """What a scorer is given besides the model, X and y."""

    sources: Mapping[str, str]
    """For each of its parameters, the argument of `fit` whose test rows it gets."""
    needs_repeats: bool = False
    """Whether it cannot take weights, so that they must become repeated rows."""

    @classmethod
    def of(
        cls, scorer: Callable[..., float], estimator: BaseEstimator, offered: tuple[str, ...] = ()
    ) -> Self:
        """The weights, and what it takes of the `offered`, unless it has asked otherwise."""
        consumer, function = _behind(estimator) if scorer is own_score else (scorer, scorer)
        requests: dict[str, bool | str] = {"offset": True}
        requests |= {n: True for n in ("sample_weight", *offered) if takes_argument(function, n)}
        requests |= explicit_requests(consumer, "score")
        sources = {n: a if isinstance(a, str) else n for n, a in requests.items() if a}
        return cls(sources, "sample_weight" not in requests)

    def call(
        self, scorer: Callable[..., float], fitted: BaseEstimator, X: Table, rows: Rows
    ) -> float:
        """The scorer's verdict on a fitted model, for these rows."""
        given = row_arguments(rows)
        arguments = {name: given[key] for name, key in self.sources.items() if key in given}
        # scikit-learn's scorers take other arguments than weights only under metadata routing.
        is_routed = hasattr(scorer, "set_score_request") and bool(
            arguments.keys() - {"sample_weight"}
        )
        with config_context(enable_metadata_routing=is_routed):
            if rows.has_y or len(inspect.signature(scorer).parameters) > 2:
                return scorer(fitted, X, rows.given_y, **arguments)
            return scorer(fitted, X, **arguments)


def _behind(estimator: BaseEstimator) -> tuple[object, Callable[..., float]]:
    """What computes the estimator's own score, and the function that takes the arguments."""
    model = model_of(estimator)
    if not isinstance(model, BaseSearchCV):
        return model, model.score
    if model.scoring is None:
        return _behind(model.estimator)
    return (scorer := _deciding_scorer(model)), scorer
