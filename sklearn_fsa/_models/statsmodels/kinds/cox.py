"""Cox's proportional hazards model."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...._data.rows import Rows
from ...._data.table import listing
from ...likelihood_model import CoxModel
from ...survival import FOLLOW_UP, FollowUp, PartialLikelihood, RiskSets
from ..basis import OrthogonalBasis
from ..newton import maximise
from .base import Estimate, Kind, Options, covariance_at, is_separated, is_theirs, offset_of


class Cox(Kind):
    """The partial likelihood of R's coxph."""

    model_defaults: ClassVar[Options] = {"ties": "efron"}
    fit_defaults: ClassVar[Options] = {"disp": False}
    known_params = frozenset({"ties", *FOLLOW_UP})
    row_params = FOLLOW_UP
    has_intercept = False
    takes_offset = True

    @property
    def fast_likelihood(self) -> CoxModel | None:
        return CoxModel(self._is_efron) if self._is_standard else None

    @property
    def _is_efron(self) -> bool:
        ties = (self.model_defaults | self.model_params)["ties"]
        if str(ties).lower() not in ("efron", "breslow"):
            raise ValueError(f"ties must be 'efron' or 'breslow', got {ties!r}.")
        return ties.lower() == "efron"

    def check_rows(self, rows: Rows) -> None:
        rows.check_target(classes=False)
        if not FollowUp.of(rows).event.any():
            raise ValueError("A Cox model needs at least one event: 1 in the last column of y.")

    def arguments(self, rows: Rows) -> Options:
        time, event, entry, strata = FollowUp.of(rows)
        # PHReg counts a row as at risk at the very time of its entry.
        entry = None if entry is None else np.nextafter(entry, np.inf)
        given = {"endog": time, "status": 1.0 * event, "entry": entry, "strata": strata}
        return super().arguments(rows) | given

    def identified(self, X: np.ndarray, rows: Rows) -> np.ndarray:
        sets = RiskSets(FollowUp.of(rows))
        # Back at their own size, by which the rank test judges their rounding.
        kept = OrthogonalBasis.of(sets.contrasts(X) + X[sets.rows[-1]]).kept
        return X * np.isin(np.arange(X.shape[1]), kept)

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        if exog.shape[1] and not is_theirs(self.model):
            return super().estimate(exog, rows)
        sets = RiskSets(FollowUp.of(rows))
        likelihood = PartialLikelihood(sets, exog, offset_of(rows), efron=self._is_efron)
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

    def count_observations(self, rows: Rows) -> float:
        return float(rows.weights @ rows.y[:, -1])

    def predict(self, fit: Estimate, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        return exog @ fit.params + (0 if offset is None else offset)

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        from ...survival.concordance import Concordance

        return Concordance(RiskSets(FollowUp.of(rows)), rows.weights)(predicted[None])[0]

    def survival(
        self,
        rows: Rows,
        fitted: np.ndarray,
        predicted: np.ndarray,
        strata: np.ndarray | None,
        times: np.ndarray | None,
    ) -> pd.DataFrame:
        """The curves of rows with these `predicted` log hazards, given the training rows' own."""
        sets, seen = RiskSets(FollowUp.of(rows)), rows.params.get("strata")
        if (strata is None) != (seen is None):
            need = (
                "without strata, so it takes none"
                if seen is None
                else "with strata, so it needs them"
            )
            raise ValueError(f"The model was fitted {need} for survival curves.")
        codes = np.zeros(len(predicted), np.intp)
        if strata is not None:
            codes = pd.Index(pd.unique(seen)).get_indexer(strata)
            if len(unseen := pd.unique(strata[codes < 0])):
                raise ValueError(f"No training row is in the strata {listing(unseen)}.")
        likelihood = PartialLikelihood(
            sets, np.empty((len(fitted), 0)), fitted, efron=self._is_efron
        )
        jumps = likelihood.log_hazards(np.empty(0))
        times = np.unique(sets.times) if times is None else times
        logs = np.empty((len(predicted), len(times)))
        for code in np.unique(codes):
            own = slice(*np.searchsorted(sets.time_strata, [code, code + 1]))
            baseline = np.logaddexp.accumulate(np.append(-np.inf, jumps[own]))
            logs[codes == code] = baseline[np.searchsorted(sets.times[own], times, side="right")]
        with np.errstate(over="ignore"):
            chances = np.exp(-np.exp(logs + predicted[:, None]))
        return pd.DataFrame(chances, columns=pd.Index(times, name="time"))
