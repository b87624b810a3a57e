"""A linear model's predictions where scikit-learn has none: with an offset, or no columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, d2_tweedie_score
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if

from .._data.rows import read_numbers
from .families import Family

_POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2}


def _has_classes(predictor: "LinearPredictor") -> bool:
    return predictor.family.has_classes


@dataclass(frozen=True)
class LinearPredictor:
    family: Family
    coef: np.ndarray
    intercept: np.ndarray
    classes: Any

    def _predictor(self, X: Any, offset: Any) -> np.ndarray:
        assert_all_finite(X, input_name="X")
        predictor = np.asarray(X @ self.coef.T) + self.intercept
        offset = read_numbers("offset", offset, len(predictor))
        return predictor if offset is None else predictor + offset[:, None]

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        if self.family.has_classes:
            return self.classes[self.family.respond(self._predictor(X, offset), "label")]
        return self.family.respond(self._predictor(X, offset), "mean")

    @available_if(_has_classes)
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        return self.family.respond(self._predictor(X, offset), "probability")

    @available_if(_has_classes)
    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        return np.log(self.predict_proba(X, offset))

    @available_if(_has_classes)
    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        predictor = self._predictor(X, offset)
        return predictor[:, 0] if len(self.coef) == 1 else predictor

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        predicted = self.predict(X, offset)
        if self.family.has_classes:
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        power = _POWERS[self.family.name]
        return d2_tweedie_score(y, predicted, sample_weight=sample_weight, power=power)
