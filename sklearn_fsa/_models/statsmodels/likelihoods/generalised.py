"""The likelihood of a statsmodels GLM, with any family and link."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class DevianceLikelihood:
    """Minus half the deviance. An estimated scale is profiled out, so y's units do not matter."""

    model: Any
    lowest: float
    highest: float
    """The range of the mean."""
    floor: float | None
    """The deviance of an exact fit, or None if the scale is fixed."""

    def deviance(self, params: np.ndarray) -> float:
        model = self.model
        linear = model.predict(params, which="linear")
        mean = model.family.fitted(linear)
        # As in R, the square root of a mean is positive.
        is_root = getattr(model.family.link, "power", None) == 0.5
        if mean.min() < self.lowest or mean.max() > self.highest or (is_root and linear.min() < 0):
            return np.inf
        return model.family.deviance(model.endog, mean, model.var_weights, model.freq_weights)

    def value(self, params: np.ndarray) -> float:
        deviance = self.deviance(params)
        if self.floor is None:
            return -deviance / 2
        return -self.model.wnobs / 2 * np.log(np.maximum(deviance, self.floor))

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = 1.0
        if self.floor is not None:
            deviance = self.deviance(params)
            precision = self.model.wnobs / deviance if deviance > self.floor else 0.0
        gradient = self.model.score(params, scale=1.0)
        return precision * gradient, -precision * self.model.hessian(params, 1.0, observed=True)
