"""Least squares, and robust, mixed and quantile regression."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import linprog
from sklearn.metrics import d2_pinball_score

from ...._data.rows import Rows
from ..likelihoods.mixed import ProfileLikelihood
from ..newton import highest, maximise
from .base import (
    Estimate,
    Kind,
    Options,
    exact_fit_floor,
    families,
    is_theirs,
    offset_of,
    reports_convergence,
)

# A robust fit has converged when its last step is this share of the residuals' scale.
_ROBUST_STEP = 1e-6
# Ratios of the groups' standard deviation to the residuals', where a mixed fit may start.
_RATIOS = np.logspace(-2, 3, 11)
# MixedLM inverts the groups' covariance, so it is told of a variance ratio no lower than this.
_LEAST_RATIO = 1e-9


class Location(Kind):
    """Models of y itself as a linear function plus noise, where an offset comes off y."""

    fit_defaults: ClassVar[Options] = {}
    takes_offset = True

    @property
    def n_shapes(self) -> int:
        return 1

    def arguments(self, rows: Rows) -> Options:
        return super().arguments(replace(rows, y=_response(rows), offset=None))

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        results = self.fit(exog, rows)
        return Estimate(results.params, self.deviance(results), self.converged(results))

    def deviance(self, results: Any) -> float:
        return -2 * results.llf

    def converged(self, results: Any) -> bool:
        return reports_convergence(results)

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        return self.fit(exog, rows)

    def predict(self, fit: Estimate, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        return exog @ fit.params[: exog.shape[1]] + (0 if offset is None else offset)


class LeastSquares(Location):
    """Ordinary and weighted least squares."""

    known_params = frozenset({"weights"})

    @property
    def family(self) -> Any:
        return families().Gaussian()

    def deviance(self, results: Any) -> float:
        n_rows, precisions = results.nobs, results.model.weights
        variance = max(results.ssr, _floor(results.model.endog, precisions)) / n_rows
        return n_rows * (np.log(2 * np.pi * variance) + 1) - np.log(precisions).sum()


class Robust(Location):
    """M-estimation, which has no likelihood."""

    # The weights have no units, unlike the quantity that statsmodels watches by default.
    fit_defaults: ClassVar[Options] = {"conv": "weights", "maxiter": 1000}

    @property
    def maximum_likelihood(self) -> bool:
        return False

    def deviance(self, results: Any) -> float:
        return np.nan

    def converged(self, results: Any) -> bool:
        y = results.model.endog
        rounding = np.sqrt(_floor(y) / len(y))
        if results.scale <= rounding:  # Most rows are fitted exactly, and the rest have no weight.
            return True
        before, after = results.fit_history["params"][-2:]
        return bool(np.abs(after - before).max() <= _ROBUST_STEP * results.scale + rounding)


class Mixed(Location):
    """Linear mixed models."""

    # REML likelihoods cannot be compared between models with different columns.
    fit_defaults: ClassVar[Options] = {"reml": False}
    # The gradient methods stall, or fail, when a variance is near zero.
    optimiser: ClassVar[Options] = {"method": "powell", "ftol": 1e-12}
    known_params = frozenset({"groups", "exog_re"})
    takes_groups = True

    @property
    def maximum_likelihood(self) -> bool:
        return not (self.fit_params.get("reml") or self.fit_params.get("cov_pen"))

    @property
    def _is_profiled(self) -> bool:
        others = self.fit_params.keys() - {"reml", "method"}
        plain = replace(self, fit_params={name: self.fit_params[name] for name in others})
        return self.maximum_likelihood and plain.is_known

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        if not self._is_profiled:
            return super().estimate(exog, rows)
        y, effects = _response(rows), self.model_params.get("exog_re")
        effects = np.ones((len(y), 1)) if effects is None else effects.reshape(len(y), -1)
        # The model is the same on any basis of the effects, and an orthogonal one is well scaled.
        rotation = np.linalg.pinv(np.linalg.qr(effects, mode="r")) * np.sqrt(len(y))
        groups = self.model_params["groups"] if rows.groups is None else rows.groups
        likelihood = ProfileLikelihood(exog, y - y.mean(), effects @ rotation, groups, _floor(y))
        starts = np.outer(_RATIOS, np.equal(*likelihood.triangle))
        values = np.array([-np.inf, *map(likelihood.value, starts), -np.inf])
        is_peak = (values[1:-1] >= values[:-2]) & (values[1:-1] >= values[2:])
        best = highest(maximise(likelihood, start, self.max_iter) for start in starts[is_peak])
        coefficients = likelihood.solve(best.params)[0]
        coefficients[0] += y.mean()
        factor = rotation @ likelihood.factor(best.params)
        covariance = factor @ factor.T + _LEAST_RATIO * rotation @ rotation.T
        params = np.append(coefficients, covariance[likelihood.triangle])
        return Estimate(params, -2 * best.value, best.converged)

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        if not self._is_profiled:
            return self.fit(exog, rows)
        from statsmodels.regression.mixed_linear_model import MixedLMParams

        model = self.build(exog, rows)
        start = MixedLMParams.from_packed(estimate.params, model.k_fe, model.k_re, False, True)
        return self.fit(exog, rows, start_params=start, method="bfgs", gtol=np.inf)


class Quantile(Location):
    """Quantile regression, with the asymmetric Laplace likelihood of R's quantreg."""

    fit_defaults: ClassVar[Options] = {"max_iter": 5000}

    @property
    def n_shapes(self) -> int:
        return 0

    @property
    def _quantile(self) -> float:
        return self.fit_params.get("q", 0.5)

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        y, q = _response(rows), self._quantile
        if not 0 < q < 1:
            raise ValueError(f"q must be strictly between 0 and 1, got {q!r}.")
        if is_theirs(self.model):
            params, reached = _solve_quantile(exog, y, q)
        else:
            results = self.fit(exog, rows)
            limit = (self.fit_defaults | self.fit_params)["max_iter"]
            params, reached = results.params, results.iterations < limit
        residuals = y - exog @ params
        loss = max(np.mean(residuals * (q - (residuals < 0))), np.sqrt(_floor(y) / len(y)))
        return Estimate(params, 2 * len(y) * (1 + np.log(loss / (q * (1 - q)))), reached)

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        if not is_theirs(self.model):
            return self.fit(exog, rows)
        # QuantReg's tolerances are absolute, so its standard errors come from a standardised y.
        y = _response(rows)
        unit = _typical_size(y - np.asarray(exog) @ estimate.params)
        results = self.fit(exog, replace(rows, y=y / unit, offset=None))
        inner = results._results
        inner.initialize(self.build(exog, rows), estimate.params)
        inner.normalized_cov_params = inner.normalized_cov_params * unit**2
        inner.sparsity, inner.bandwidth = inner.sparsity * unit, inner.bandwidth * unit
        return results

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        weights = rows.sample_weight
        return d2_pinball_score(rows.y, predicted, sample_weight=weights, alpha=self._quantile)


def _solve_quantile(exog: np.ndarray, y: np.ndarray, q: float) -> tuple[np.ndarray, bool]:
    """Minimise the pinball loss exactly, through the dual linear programme (Koenker 2005).

    The solver's tolerances are absolute, so it is given least squares' residuals, at unit size.
    """
    params = np.linalg.lstsq(exog, y, rcond=None)[0]
    residuals = y - exog @ params
    unit = _typical_size(residuals)
    dual = linprog(-residuals / unit, A_eq=exog.T, b_eq=np.zeros(len(params)), bounds=(q - 1, q))
    return (params - unit * dual.eqlin.marginals, True) if dual.success else (params, False)


def _typical_size(residuals: np.ndarray) -> float:
    return float(np.abs(residuals).mean()) or 1.0


def _response(rows: Rows) -> np.ndarray:
    return rows.y - offset_of(rows)


def _floor(y: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The residual sum of squares below which a fit to y is exact."""
    spread = np.sum(weights * (y - y.mean()) ** 2)
    return exact_fit_floor(spread if np.ptp(y) else np.sum(weights * y**2))
