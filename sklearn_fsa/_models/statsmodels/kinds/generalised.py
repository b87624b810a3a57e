"""Generalised linear models and estimating equations."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ...._data.rows import Rows
from ...families import check_binomial_counts, log_binomial_coefficients
from ..likelihoods.counts import stirling_remainder
from ..likelihoods.generalised import DevianceLikelihood
from ..likelihoods.rowwise import LOG_CHANCES, RowwiseLikelihood
from ..newton import MAX_ITER, Maximum, highest, maximise
from .base import (
    CONCAVE_FAMILIES,
    REPORTING_ONLY,
    Estimate,
    Kind,
    Options,
    exact_fit_floor,
    families,
    is_separated,
    is_theirs,
    offset_of,
    reports_convergence,
)

# A gamma or Tweedie deviance is a difference of terms of order 1, so it is this noisy in each row.
_DEVIANCE_ROUNDING = 1e-14
# Moving y this share of the way to its mean puts a logarithmic barrier at the edge of its range.
_BARRIERS = np.logspace(-1, -9, 5)
# A GEE has converged when its equations are this many of their standard errors from zero.
_GEE_TOLERANCE = 1e-7


class Generalised(Kind):
    """Generalised linear models."""

    fit_defaults: ClassVar[Options] = {}
    optimiser: ClassVar[Options] = {"atol": 1e-11, "rtol": 1e-12}
    known_params = frozenset({"family", "var_weights"})
    takes_weights = True
    takes_offset = True

    @property
    def family(self) -> Any:
        return self.model_params.get("family") or families().Gaussian()

    @property
    def maximum_likelihood(self) -> bool:
        return self.family_name != "Tweedie"

    def check_rows(self, rows: Rows) -> None:
        if not (self.is_binary and rows.y.shape[1:] == (2,) and not self.takes_groups):
            super().check_rows(rows)
        else:
            rows.check_target(classes=False)
            check_binomial_counts(rows.y)

    def check_target(self, y: np.ndarray) -> None:
        super().check_target(y)
        if not self.fixed_scale and y.min() == y.max():
            raise ValueError(f"y is constant, so {self.name} cannot estimate its scale.")

    def arguments(self, rows: Rows) -> Options:
        weights = {} if rows.sample_weight is None else {"freq_weights": rows.sample_weight}
        return super().arguments(rows) | weights

    @property
    def n_shapes(self) -> int:
        return int(not self.fixed_scale)

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        model = self.build(exog, rows)
        likelihood = self._likelihood(model)
        if not is_theirs(self.model):
            results = self.fit(exog, rows)
            best = Maximum(results.params, np.nan, reports_convergence(results))
        elif self.is_binary and self._family_and_link[1] in LOG_CHANCES:
            return self._estimate_binomial(model, rows)
        else:
            best = self._maximise(likelihood, rows)
        separated = self.is_binary and is_separated(likelihood, best, rows.total_weight)
        deviance = self._deviance(likelihood, best.params)
        return Estimate(best.params, deviance, best.converged, model, separated)

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        if not is_theirs(self.model):
            return self.fit(exog, rows)
        results = self.fit(exog, rows, start_params=estimate.params, method="IRLS", maxiter=1)
        results._results.params = estimate.params  # At the edge of a range, that step overshoots.
        results._results.converged = estimate.reached and not estimate.separated
        return results

    def count_observations(self, rows: Rows) -> float:
        return float(rows.weights @ rows.y.any(axis=1)) if rows.y.ndim > 1 else rows.total_weight

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        return super().score(rows.as_shares(), predicted)

    def quasi_deviance(self, rows: Rows, mean: np.ndarray) -> tuple[float, float]:
        return super().quasi_deviance(rows.as_shares(), mean)

    def _likelihood(self, model: Any) -> DevianceLikelihood:
        y, floor = model.endog, None
        if not self.fixed_scale:
            mean = np.full(len(y), np.average(y, weights=model.iweights))
            floor = exact_fit_floor(self.family.deviance(y, mean, model.iweights))
            if self.family_name in ("Gamma", "Tweedie"):
                sizes = mean**2 / self.family.variance(mean)
                floor = max(floor, _DEVIANCE_ROUNDING * model.iweights @ sizes)
        lowest = -np.inf if self.family_name == "Gaussian" else 0.0
        return DevianceLikelihood(model, lowest, 1.0 if self.is_binary else np.inf, floor)

    def _maximise(self, likelihood: DevianceLikelihood, rows: Rows) -> Maximum:
        model = likelihood.model
        starts = [each for each in _starts(model, rows) if np.isfinite(likelihood.value(each))]
        if not starts:
            raise ValueError(
                f"The {type(self.family.link).__name__} link gives no valid mean for the "
                f"{self.family_name} family on this y. Choose another link."
            )
        if self._family_and_link in CONCAVE_FAMILIES:
            return maximise(likelihood, max(starts, key=likelihood.value), self.max_iter)
        best = highest(maximise(likelihood, start, self.max_iter) for start in starts)
        if (
            best.converged
            or not np.isin(model.endog, (likelihood.lowest, likelihood.highest)).any()
        ):
            return best
        # The optimum may have a mean at the edge of its range, where Newton's method is stuck.
        inside = Maximum(starts[0], -np.inf, False)
        centre = rows.y.mean() if rows.y.ndim == 1 else rows.y.mean(axis=1, keepdims=True)
        for share in _BARRIERS:
            moved = replace(rows, y=rows.y + share * (centre - rows.y))
            barrier = replace(likelihood, model=self.build(model.exog, moved))
            inside = maximise(barrier, inside.params, self.max_iter)
        return highest([best, inside._replace(value=likelihood.value(inside.params))])

    def _estimate_binomial(self, model: Any, rows: Rows) -> Estimate:
        log_chances = LOG_CHANCES[self._family_and_link[1]]
        trials = model.iweights * model.n_trials
        successes, failures = trials * model.endog, trials * (1 - model.endog)

        def log_density(linear: np.ndarray) -> np.ndarray:
            success, failure = log_chances(linear)
            return successes * success + failures * failure

        likelihood = RowwiseLikelihood(log_density, model.exog, offset_of(rows))
        best = maximise(likelihood, _starts(model, rows)[0], self.max_iter)
        separated = is_separated(likelihood, best, model.iweights.sum())
        orders = model.iweights @ log_binomial_coefficients(rows.y) if rows.y.ndim > 1 else 0.0
        return Estimate(best.params, -2 * (best.value + orders), best.converged, model, separated)

    def _deviance(self, likelihood: DevianceLikelihood, params: np.ndarray) -> float:
        """Minus twice the log-likelihood. As in R, the scale is estimated from the deviance."""
        model = likelihood.model
        y, mean, weights = model.endog, model.predict(params), model.freq_weights
        if likelihood.floor is None:
            return -2 * model.family.loglike(y, mean, model.var_weights, weights)
        scale = max(likelihood.deviance(params), likelihood.floor) / model.wnobs
        # At y itself, so that the rounding of an exact fit is not divided by a tiny scale.
        if self._family_and_link[0] == "Gamma":
            shapes = model.var_weights / scale
            peaks = np.log(shapes / (2 * np.pi)) / 2 - stirling_remainder(shapes) - np.log(y)
        else:
            peaks = self.family.loglike_obs(y, y, model.var_weights, scale)
        return model.wnobs - 2 * weights @ peaks


def _starts(model: Any, rows: Rows) -> list[np.ndarray]:
    """The constant mean, and a step of reweighted least squares from statsmodels' start and R's."""
    family, y, offset = model.family, model.endog, offset_of(rows)
    starts = [np.zeros(model.exog.shape[1])]
    starts[0][0] = family.link(np.average(y, weights=model.iweights)) - np.mean(offset)
    for mean in [family.starting_mu(y), y][: 1 + (y.min() > 0)]:
        roots = np.sqrt(model.iweights * family.weights(mean))
        working = roots * (family.link(mean) + family.link.deriv(mean) * (y - mean) - offset)
        if np.isfinite(working).all():
            starts.append(np.linalg.lstsq(model.exog * roots[:, None], working, rcond=None)[0])
    return starts


class EstimatingEquations(Generalised):
    """Generalised estimating equations, which have no likelihood."""

    fit_defaults: ClassVar[Options] = {"maxiter": MAX_ITER}
    optimiser: ClassVar[Options] = {}
    takes_groups = True
    takes_weights = False

    @property
    def maximum_likelihood(self) -> bool:
        return False

    @property
    def n_shapes(self) -> int:
        return 0

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        from statsmodels.genmod.generalized_linear_model import GLM

        glm = Generalised(GLM, {"family": self.family}, {})
        independent = glm.estimate(exog, replace(rows, groups=None))
        results = self.results(exog, rows, independent)
        if results is None or independent.separated:
            return independent._replace(reached=independent.separated)
        return Estimate(results.params, np.nan, reports_convergence(results), results.model)

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        family, start = self.family, estimate.params
        # The equations are in y's units, and statsmodels' tolerance for them is absolute.
        mean = family.fitted(np.asarray(exog) @ start + offset_of(rows))
        slopes = np.linalg.norm(exog, axis=1) / (family.link.deriv(mean) * family.variance(mean))
        spread, size = (np.sum((slopes * each) ** 2) for each in (rows.y - mean, rows.y))
        tolerance = max(_GEE_TOLERANCE * np.sqrt(spread), np.sqrt(exact_fit_floor(size)))
        return self.fit(exog, rows, start_params=start, ctol=self.fit_params.get("ctol", tolerance))


def as_weighted_glm(kind: Kind) -> Generalised | None:
    """The same model in a form that takes any frequency weights, if there is one."""
    if kind.family is None or kind.takes_groups or not is_theirs(kind.model):
        return None
    from statsmodels.genmod.generalized_linear_model import GLM

    model_params = {"family": kind.family}
    if "weights" in kind.model_params:  # Those of WLS are precisions.
        model_params["var_weights"] = kind.model_params["weights"]
    shared = kind.fit_params.keys() & (REPORTING_ONLY | {"maxiter"})
    return Generalised(GLM, model_params, {name: kind.fit_params[name] for name in shared})
