"""Cox's proportional hazards model."""

from typing import Any, ClassVar

import numpy as np

from ...._data.rows import Rows
from .base import Kind, Options


class Cox(Kind):
    model_defaults: ClassVar[Options] = {"ties": "efron"}
    fit_defaults: ClassVar[Options] = {"disp": False}
    has_intercept = False
    takes_offset = True
    target_columns = 2

    def check_target(self, y: np.ndarray) -> None:
        if not np.isin(y[:, 1], (0, 1)).all() or not y[:, 1].any():
            raise ValueError(
                "The second column of y must be 1 for an event and 0 for a censored row, with at "
                "least one event. The first column is the time."
            )

    def arguments(self, rows: Rows) -> Options:
        return super().arguments(rows) | {"endog": rows.y[:, 0], "status": rows.y[:, 1]}

    def fit(self, exog: Any, rows: Rows, **options: Any) -> Any:
        if exog.shape[1]:
            return super().fit(exog, rows, **options)
        from statsmodels.duration.hazard_regression import PHRegResults

        # PHReg needs a column, so the empty model has one of zeros.
        return PHRegResults(self.build(np.zeros((len(exog), 1)), rows), np.zeros(1), np.eye(1))

    def converged(self, results: Any) -> bool:
        # PHReg keeps no record. A coefficient that runs off to infinity has no information.
        covariance, slope = results.cov_params(), results.model.score(results.params)
        return bool(np.abs(covariance).max() < 1e4 and slope @ covariance @ slope < 1e-8)

    def count_parameters(self, results: Any) -> int:
        return int(results.model.exog.any(axis=0).sum())

    def count_observations(self, rows: Rows) -> float:
        return float(rows.weights @ rows.y[:, 1])

    def predict(self, results: Any, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        return exog @ results.params[: exog.shape[1]] + (0 if offset is None else offset)

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        """Harrell's concordance: how often the row that fails first has the higher hazard."""
        time, event = rows.y.T
        weights, agreeing, comparable = rows.weights, 0.0, 0.0
        for row in np.flatnonzero(event):
            outlives = (time > time[row]) | ((time == time[row]) & (event == 0))
            pairs = weights[row] * weights[outlives]
            agreeing += pairs @ np.heaviside(predicted[row] - predicted[outlives], 0.5)
            comparable += pairs.sum()
        return agreeing / comparable if comparable else np.nan
