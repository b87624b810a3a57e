"""The part of a selector that predicts with the best model."""

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from .._data.table import Table
from .._models.linear import steps_of
from .._models.routing import requesting_rows, selector_router
from .._models.scorers import call_model
from .columns import ColumnSelector, framed_like
from .final import FittedModel

_SHAPING = ("min_nonmissing", "interactions", "scope")


def _model_has(method: str) -> Callable[["PredictingSelector"], bool]:
    def has(selector: "PredictingSelector") -> bool:
        is_fitted = hasattr(selector, "model_")
        model = selector.model_.predictor if is_fitted else selector.estimator
        # A pipeline passes on only the methods that scikit-learn knows.
        return hasattr(model if hasattr(Pipeline, method) else steps_of(model)[-1], method)

    return has


class PredictingSelector(ColumnSelector):
    """A selector that is also the regressor or classifier that it was given."""

    # Under metadata routing they are used unless refused: ignoring them would change the answer.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "offset": True}
    __metadata_request__score: ClassVar = {"sample_weight": True, "offset": True}
    __metadata_request__predict: ClassVar = {"offset": True}
    __metadata_request__predict_proba: ClassVar = {"offset": True}
    __metadata_request__predict_log_proba: ClassVar = {"offset": True}
    __metadata_request__decision_function: ClassVar = {"offset": True}

    estimator: BaseEstimator
    scoring: object
    cv: object
    model_: FittedModel

    def _transform(self, X: Table) -> Table:
        table = self._read_new(X)
        if not self._expands:
            return self._take_support(X, table)
        encoder = self.model_.encoder
        encoder.coding.warn_of_untrained(table, encoder.sources)
        return framed_like(X, encoder.matrix(table), encoder.names())

    def _names_out(self, chosen: list[str]) -> list[str]:
        return self.model_.encoder.names(chosen) if self._expands else chosen

    @property
    def _expands(self) -> bool:
        """Whether the next step needs computed columns, to see the model that was scored."""
        encoder = self.model_.encoder
        return self.term_set_.expands or encoder.has_products or bool(encoder.transforms)

    @available_if(_model_has("predict"))
    def predict(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        """Predict from all the columns of X. `offset` is needed if `fit` had one."""
        return self._call("predict", X, offset)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        """Predict the probability of each class in `classes_`."""
        return self._call("predict_proba", X, offset)

    @available_if(_model_has("predict_log_proba"))
    def predict_log_proba(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        """Predict the logarithm of each class's probability."""
        return self._call("predict_log_proba", X, offset)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        """Compute the best model's decision function."""
        return self._call("decision_function", X, offset)

    @available_if(_model_has("score"))
    def score(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> float:
        """Return the best model's own score, whatever the `scoring`.

        `params` go to its `score`, as a Cox model's `strata` and `entry` do.
        """
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._call("score", X, offset, y, **weights, **params)

    @available_if(_model_has("predict_survival_function"))
    def predict_survival_function(
        self,
        X: Table,
        times: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Predict a Cox model's survival curves, with a row for each of X and a column per time.

        `times` default to those of the training events. `offset` and `strata` are needed if the
        fit had them.
        """
        return self._call("predict_survival_function", X, offset, times=times, strata=strata)

    @property
    def classes_(self) -> np.ndarray:
        """A classifier's labels."""
        return self.model_.estimator.classes_

    def _call(
        self, method: str, X: Table, offset: ArrayLike | None, *arguments: Any, **keywords: Any
    ) -> Any:
        table = self._read_new(X)
        if self.model_.has_offset and offset is None:
            raise ValueError(
                f"The selector was fitted with an offset, so {method} needs offset too."
            )
        if offset is not None and not self.model_.has_offset:
            raise ValueError(f"The selector was fitted without an offset, so {method} takes none.")
        keywords |= {} if offset is None else {"offset": offset}
        if not self.model_.takes_table:
            self.term_set_.coding.warn_of_untrained(table, self.model_.encoder.sources)
        columns = self.model_.columns(table)
        try:
            return call_model(self.model_.predictor, method, columns, *arguments, **keywords)
        except ValueError as error:
            # Only trying tells whether a model takes NaN, and its own error names no column.
            if re.search("NaN|infinity", str(error)):
                schema, inputs = self.term_set_.coding.schema, self.model_.encoder.inputs
                schema.check_finite(table, inputs, allow_nan="NaN" not in str(error))
            raise

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that the selector uses itself, and passes on."""
        parts = requesting_rows(self.estimator), self.scoring, self.cv
        return selector_router(*parts, owner=type(self).__name__).add_self_request(self)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        for kind in filter(None, (tags.classifier_tags, tags.regressor_tags)):
            kind.poor_score = True
        tags.target_tags = inner.target_tags
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.positive_only = inner.input_tags.positive_only
        # Only some selectors have these parameters.
        given = {name for name in _SHAPING if getattr(self, name, None) not in (None, False)}
        tags.input_tags.allow_nan = (
            inner.input_tags.allow_nan or "min_nonmissing" in given or self.missing == "indicator"
        )
        expands = bool(given - {"min_nonmissing"})
        tags.transformer_tags.preserves_dtype = ["float64"] if expands else ["float64", "float32"]
        return tags
