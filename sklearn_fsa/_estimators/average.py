"""An average over the models that a criterion cannot tell apart."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.rows import Rows
from .._data.table import Table, read_table
from .._inference.averaging import average
from .._inference.likelihood import estimate
from .._models.linear import recognise, steps_of
from .._models.statsmodels import StatsmodelsEstimator
from .._objectives.criteria import InformationCriterion
from .._problem.request import Request
from .._runtime.quiet import quietly
from .exact import ExactSelector

_CONFIDENCE = 0.95


class ModelAverage(MetaEstimatorMixin, BaseEstimator):
    """Average the models near the best, by their Akaike weights.

    Parameters
    ----------
    selector : ExhaustiveSelector or GroupSubsetSelector
        The search. It must score a maximum-likelihood model by an information criterion. Its
        `n_best`, `per_size` and `max_delta` are not used.
    max_delta : float, default=4
        The models within this distance of the best score are averaged.

    Attributes
    ----------
    selector_ : selector
        The fitted search. Its `results_` lists the models, each with its `weight`.
    estimators_ : list of selectors
        The same, set to each row of its results.
    importance_ : Series
        For each unit, the summed weight of the models that have it, greatest first.
    coefficients_ : DataFrame
        `estimate`, `std_error` and the 95% interval from `lower` to `upper`. A model that lacks a
        coefficient counts it as 0, and the error includes the spread between the models.
    classes_ : ndarray
        A classifier's labels.
    n_features_in_, feature_names_in_ : int, ndarray of str
        The columns of X, and their names if it had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector, ModelAverage
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = ModelAverage(ExhaustiveSelector(LinearRegression(), scoring="bic")).fit(X, y)
    >>> model.importance_[["bmi", "s3", "age"]].round(2).tolist()
    [1.0, 0.57, 0.0]
    """

    __metadata_request__score: ClassVar = {"sample_weight": True, "offset": True}
    __metadata_request__predict: ClassVar = {"offset": True}
    __metadata_request__predict_proba: ClassVar = {"offset": True}
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "offset": True}

    def __init__(self, selector: ExactSelector, *, max_delta: float = 4) -> None:
        self.selector = selector
        self.max_delta = max_delta

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Search, and fit each model near the best.

        Parameters
        ----------
        X, y, sample_weight, groups, offset, **params
            As in the selector's `fit`.

        Returns
        -------
        self
        """
        if not isinstance(self.selector, ExactSelector):
            raise TypeError(
                "ModelAverage needs every model near the best, which ExhaustiveSelector and "
                f"GroupSubsetSelector find. Got {type(self.selector).__name__}."
            )
        if self.max_delta is None:
            raise ValueError("max_delta must be a number >= 0, not None.")
        self.__dict__.pop("selector_", None)  # A fit that fails must not pass for this one.
        selector = clone(self.selector).set_params(max_delta=self.max_delta, per_size=False)
        table, request = read_table(selector, X, reset=True), Request.of(selector)
        rows = Rows.read(selector, table.shape[0], y, sample_weight, groups, offset, params)
        with quietly():  # The selector's own fit gives the same warnings.
            data = request.counted(request.dataset(table, rows))
        objective = next(iter(request.problems(data).values())).objective
        if not isinstance(objective, InformationCriterion):
            raise ValueError(
                f"Akaike weights need an information criterion, but the score is "
                f"{objective.label}. Use a maximum-likelihood model, such as LinearRegression() or "
                "unpenalised_logistic(), with scoring='aic', 'aicc' or 'bic'."
            )
        results = selector.fit(X, y, sample_weight, groups, offset, **params).results_
        weights = results["weight"].to_numpy()
        self.estimators_ = [copy.copy(selector) for _ in weights]
        for row, each in enumerate(self.estimators_):
            each._adopt(row, data)
        models = [estimate(data, subset) for subset in selector._subsets]
        self.coefficients_ = average(models, weights, _CONFIDENCE)
        importance = dict.fromkeys(data.terms.unit_names, 0.0)
        for features, weight in zip(results["features"], weights, strict=True):
            for name in set(features):
                importance[name] += weight
        self.importance_ = pd.Series(importance, name="importance").round(12)
        self.importance_ = self.importance_.sort_values(ascending=False, kind="stable")
        self.selector_ = selector
        return self

    def predict(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        """The average prediction, or the class whose average probability is greatest."""
        if is_classifier(self):
            likeliest = self.predict_proba(X, offset).argmax(axis=1)
            return self.classes_[likeliest]
        return self._average("predict", X, offset)

    @available_if(is_classifier)
    def predict_proba(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        """The average probability of each class in `classes_`."""
        return self._average("predict_proba", X, offset)

    def score(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> float:
        """Score the average prediction, by the measure of the estimator's own `score`."""
        predicted, model = self.predict(X, offset), steps_of(self.selector.estimator)[-1]
        rows = Rows.read(self, len(predicted), y, sample_weight, params=params)
        if is_classifier(self) and rows.y.ndim == 1:
            return float(accuracy_score(rows.y, predicted, sample_weight=rows.sample_weight))
        if isinstance(model, StatsmodelsEstimator):
            return float(model._kind().score(rows, predicted))
        if (linear := recognise(model)) is not None:
            return linear.family.d2_score(rows.y, predicted, rows.sample_weight)
        shares = rows.as_shares()
        return float(r2_score(shares.y, predicted, sample_weight=shares.sample_weight))

    def _average(self, method: str, X: Table, offset: ArrayLike | None) -> np.ndarray:
        check_is_fitted(self)
        pairs = zip(self.selector_.results_["weight"], self.estimators_, strict=True)
        with quietly():  # Each model would name the same new levels.
            average = sum(w * getattr(each, method)(X, offset) for w, each in pairs)
        sources = [s for each in self.estimators_ for s in each.model_.encoder.sources]
        table = read_table(self.selector_, X, reset=False)
        self.selector_.term_set_.coding.warn_of_untrained(table, sources)
        return np.asarray(average)

    @property
    def classes_(self) -> np.ndarray:
        """A classifier's labels."""
        return self.selector_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns of X."""
        return self.selector_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names."""
        return self.selector_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that it uses itself, and passes to its selector."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(type(self).__name__).add_self_request(self)
        return router.add(selector=self.selector, method_mapping=mapping)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "selector_")

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.selector)
        tags.transformer_tags, tags.target_tags.multi_output = None, False
        return tags
