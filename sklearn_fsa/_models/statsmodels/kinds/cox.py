"""Cox's proportional hazards model."""

from typing import Any, ClassVar

import numpy as np

from ...._data.rows import Rows
from ...survival import PartialLikelihood, RiskSets
from ..basis import OrthogonalBasis
from ..newton import maximise
from .base import Estimate, Kind, Options, covariance_at, is_separated, is_theirs, offset_of


class Cox(Kind):
    """The partial likelihood of R's coxph."""

    model_defaults: ClassVar[Options] = {"ties": "efron"}
    fit_defaults: ClassVar[Options] = {"disp": False}
    known_params = frozenset({"ties", "strata", "entry"})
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
        arguments = super().arguments(rows) | {"endog": rows.y[:, 0], "status": rows.y[:, 1]}
        if (entry := self.model_params.get("entry")) is not None:
            # PHReg counts a row as at risk at the very time of its entry.
            arguments["entry"] = np.nextafter(entry, np.inf)
        return arguments

    def identified(self, X: np.ndarray, rows: Rows) -> np.ndarray:
        kept = OrthogonalBasis.of(self._risk_sets(rows).contrasts(X)).kept
        return X * np.isin(np.arange(X.shape[1]), kept)

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        if exog.shape[1] and not is_theirs(self.model):
            return super().estimate(exog, rows)
        ties = (self.model_defaults | self.model_params)["ties"]
        if str(ties).lower() not in ("efron", "breslow"):
            raise ValueError(f"ties must be 'efron' or 'breslow', got {ties!r}.")
        likelihood = PartialLikelihood(
            self._risk_sets(rows), exog, offset_of(rows), efron=ties.lower() == "efron"
        )
        best = maximise(likelihood, np.zeros(exog.shape[1]), self.max_iter)
        separated = is_separated(likelihood, best, len(exog))
        return Estimate(best.params, -2 * best.value, best.converged, separated=separated)

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        from statsmodels.duration.hazard_regression import PHRegResults

        if not exog.shape[1]:  # PHReg needs a column, so the empty model has one of zeros.
            return PHRegResults(self.build(np.zeros((len(exog), 1)), rows), np.zeros(1), np.eye(1))
        if not estimate.separated:
            return super().results(exog, rows, estimate)
        model = self.build(exog, rows)  # Its `fit` fails on a singular Hessian.
        return PHRegResults(model, estimate.params, covariance_at(model, estimate.params))

    def _risk_sets(self, rows: Rows) -> RiskSets:
        time, event = rows.y.T
        entry = self.model_params.get("entry")
        if entry is not None and (n_wrong := np.count_nonzero(~(entry < time))):
            raise ValueError(
                f"A row is at risk after its entry and up to its time, but in {n_wrong} rows the "
                "entry is not before the time. Drop those rows."
            )
        return RiskSets(time, event, entry, self.model_params.get("strata"))

    def count_observations(self, rows: Rows) -> float:
        return float(rows.weights @ rows.y[:, 1])

    def predict(self, fit: Estimate, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        return exog @ fit.params + (0 if offset is None else offset)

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
