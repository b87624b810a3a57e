"""Overdispersed, zero-inflated and truncated counts."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ...._data.rows import Rows
from ...likelihood_model import NegativeBinomialModel
from ..likelihoods.counts import CountDistribution, fit_counts
from .base import Estimate, Kind, Options, ancestry, is_theirs, offset_of
from .discrete import PoissonCounts

_BASES: dict[str, CountDistribution] = {
    "NegativeBinomial": CountDistribution("negative_binomial"),
    "NegativeBinomialP": CountDistribution("negative_binomial"),
    "GeneralizedPoisson": CountDistribution("generalised_poisson"),
    "ZeroInflatedPoisson": CountDistribution("poisson"),
    "ZeroInflatedNegativeBinomialP": CountDistribution("negative_binomial"),
    "ZeroInflatedGeneralizedPoisson": CountDistribution("generalised_poisson"),
    "TruncatedLFPoisson": CountDistribution("poisson"),
    "TruncatedLFNegativeBinomialP": CountDistribution("negative_binomial"),
    "TruncatedLFGeneralizedPoisson": CountDistribution("generalised_poisson"),
}
# statsmodels' negative binomial loses its digits as alpha nears 0, so it is told of no less.
_LEAST_ALPHA = 1e-8


class Counts(Kind):
    """The count models that have more than a mean."""

    optimiser: ClassVar[Options] = {"gtol": 1e-6}
    takes_offset = True
    known_params = frozenset({"loglike_method", "p"})

    @property
    def fast_likelihood(self) -> NegativeBinomialModel | None:
        quadratic = {"NegativeBinomial": {"loglike_method": "nb2"}, "NegativeBinomialP": {"p": 2}}
        is_plain = self.name in quadratic and self.model_params in ({}, quadratic[self.name])
        return NegativeBinomialModel() if is_plain and self._is_standard else None

    def check_target(self, y: np.ndarray) -> None:
        if y.min() < 0:
            raise ValueError(f"{self.name} needs counts, but y has {y.min():g}.")
        if not y.any():
            raise ValueError(f"Every y is 0, so {self.name} cannot estimate its parameters.")
        truncation = self.model_params.get("truncation", 0)
        if "TruncatedLFGeneric" in ancestry(self.model) and y.min() <= truncation:
            raise ValueError(
                f"{self.name} models the counts above {truncation}, but y is no more than that "
                f"in {np.count_nonzero(y <= truncation)} rows. Drop those rows."
            )

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        if not self._is_solved_here:
            return super().estimate(exog, rows)
        model = self.build(exog, rows)
        distribution = replace(self._distribution(model), typical=rows.y.mean())
        best = fit_counts(distribution, rows.y, exog, offset_of(rows), self.max_iter)
        params = best.params.copy()
        if distribution.has_dispersion:
            alpha = distribution.alpha(params[exog.shape[1]])
            is_positive = distribution.base == "negative_binomial"
            params[exog.shape[1]] = max(alpha, _LEAST_ALPHA) if is_positive else alpha
        params = np.roll(params, int(distribution.inflation is not None))
        return Estimate(params, -2 * best.value, best.converged, model)

    def predict(self, fit: Estimate, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        if not (self._is_solved_here and hasattr(fit.model, "truncation")):
            return super().predict(fit, exog, offset)
        # statsmodels divides by one minus the chance of a zero, which may round to nothing.
        distribution = self._distribution(fit.model)
        slopes, shapes = np.split(fit.params, [exog.shape[1]])
        shapes = np.log(shapes) if distribution.base == "negative_binomial" else shapes
        return distribution.truncated_mean(
            exog @ slopes + (0 if offset is None else offset), *shapes
        )

    @property
    def _is_solved_here(self) -> bool:
        return is_theirs(self.model) and self.name in _BASES

    def _distribution(self, model: Any) -> CountDistribution:
        """Read from the built model, which has checked its arguments and filled in defaults."""
        base, main = _BASES[self.name], getattr(model, "model_main", model)
        if self.name == "NegativeBinomial":
            if model.loglike_method == "geometric":
                return CountDistribution("geometric")
            return replace(base, power=1 if model.loglike_method == "nb1" else 2)
        return replace(
            base,
            power=getattr(main, "parameterization", 2) + (base.base == "generalised_poisson"),
            inflation=getattr(model, "inflation", None),
            truncation=getattr(model, "truncation", -1),
        )

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        return PoissonCounts(self.model, {}, {}).score(rows, predicted)
