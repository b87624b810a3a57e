"""A linear model's predictions where scikit-learn has none: with an offset, or no columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if

from .._data.rows import read_numbers
from .._data.table import Table
from .families import GLMFamily


def _has_classes(predictor: "LinearPredictor") -> bool:
    return predictor.family.has_classes


@dataclass(frozen=True)
class LinearPredictor:
    """Coefficients, with the methods of the scikit-learn model that they stand in for."""

    family: GLMFamily
    coef: np.ndarray
    intercept: np.ndarray
    classes: np.ndarray

    def _predictor(self, X: Table, offset: ArrayLike | None) -> np.ndarray:
        assert_all_finite(X, input_name="X")
        predictor = np.asarray(X @ self.coef.T) + self.intercept
        offset = read_numbers("offset", offset, len(predictor))
        return predictor if offset is None else predictor + offset[:, None]

    def predict(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        if self.family.has_classes:
            return self.classes[self.family.respond(self._predictor(X, offset), "label")]
        return self.family.respond(self._predictor(X, offset), "mean")

    @available_if(_has_classes)
    def predict_proba(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        return self.family.respond(self._predictor(X, offset), "probability")

    @available_if(_has_classes)
    def predict_log_proba(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        return np.log(self.predict_proba(X, offset))

    @available_if(_has_classes)
    def decision_function(self, X: Table, offset: ArrayLike | None = None) -> np.ndarray:
        predictor = self._predictor(X, offset)
        return predictor[:, 0] if len(self.coef) == 1 else predictor

    def score(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        predicted = self.predict(X, offset)
        if self.family.has_classes:
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        weights = read_numbers("sample_weight", sample_weight, len(predicted))
        return self.family.d2_score(np.ravel(y), predicted, weights)
