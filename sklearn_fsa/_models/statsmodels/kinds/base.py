"""The interface of every kind of statsmodels model, and its usual behaviour."""

import copy
import sys
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy
from sklearn.metrics import r2_score

from ...._data.rows import Rows
from ...._data.table import listing
from ...families import GLMFamily, find_family
from ...likelihood_model import BinomialModel, OtherLikelihood
from ..newton import MAX_ITER, LogLikelihood, Maximum, highest, maximise, solve_uphill

Options: TypeAlias = dict[str, Any]

CONCAVE_FAMILIES = {
    *[("Gaussian", "identity"), ("Poisson", "log"), ("Gamma", "log"), ("NegativeBinomial", "log")],
    *[("Binomial", "logit"), ("Binomial", "probit"), ("Binomial", "cloglog")],
}
REPORTING_ONLY = {"disp", "cov_type", "cov_kwds", "use_t"}
# On columns of unit variance, less information than this for each row means that a coefficient is
# on its way to infinity.
NO_INFORMATION = 3e-7
# A step this short in such a coefficient is rounding, as is this share of that information.
STILL = 1e-6
# Residuals of 1e-11 of y's spread are rounding, which must not rank exact fits.
_EXACT_FIT = 1e-22


class Estimate(NamedTuple):
    """The outcome of a fit."""

    params: np.ndarray
    """In statsmodels' order and shape."""
    deviance: float
    """Minus twice the log-likelihood, with R's constants."""
    reached: bool
    """Whether this is the optimum, or its limit if that is at a boundary or at infinity."""
    model: Any = None
    """The statsmodels model, for the kinds that predict through it."""
    separated: bool = False


@dataclass(frozen=True)
class ModelLikelihood:
    """The log-likelihood that a statsmodels model itself computes."""

    model: Any

    def value(self, params: np.ndarray) -> float:
        return self.model.loglike(params)

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.model.score(params), -self.model.hessian(params)


@dataclass(frozen=True)
class Kind:
    """A model class with its parameters. This base serves any that reports a log-likelihood."""

    model: Any
    model_params: Options
    fit_params: Options

    model_defaults: ClassVar[Options] = {}
    fit_defaults: ClassVar[Options] = {"disp": False, "maxiter": 500}
    optimiser: ClassVar[Options] = {}  # Used unless the user names a method.
    known_params: ClassVar[frozenset[str]] = frozenset()  # The `model_params` that we understand.
    has_intercept: ClassVar[bool] = True
    takes_groups: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False
    takes_offset: ClassVar[bool] = False
    row_params: ClassVar[
        tuple[str, ...]
    ] = ()  # Further arguments of `fit`, with a value for each row.

    @property
    def name(self) -> str:
        return self.model.__name__

    @property
    def family(self) -> Any:
        """The statsmodels family of the GLM that has the same mean and variance, if any."""
        return None

    @property
    def family_name(self) -> str:
        return next(iter(ancestry(type(self.family))), type(self.family).__name__)

    @property
    def is_classifier(self) -> bool:
        return self.is_binary

    @property
    def is_binary(self) -> bool:
        return self.family_name == "Binomial"

    @property
    def maximum_likelihood(self) -> bool:
        return True

    @property
    def fixed_scale(self) -> bool:
        return self.family_name in ("Binomial", "Poisson", "NegativeBinomial")

    @property
    def fast_family(self) -> GLMFamily | None:
        """The family whose engine gives the same fit, if there is one."""
        is_plain = self._is_standard and self.model_params.keys() <= {"family"}
        if is_plain and self.name in ("OLS", "WLS", "GLM", "Logit", "Poisson"):
            return find_family(self.family) if all(self._family_and_link) else None
        return None

    @property
    def fast_likelihood(self) -> OtherLikelihood | None:
        """The likelihood whose engine gives the same fit, where the GLM engine may not."""
        is_plain = self._is_standard and self.model_params.keys() <= {"family"}
        if is_plain and self.is_binary and self.name in ("GLM", "Logit", "Probit"):
            link = self._family_and_link[1]
            return BinomialModel(link) if link in ("logit", "probit", "cloglog") else None
        return None

    @property
    def is_concave(self) -> bool:
        """Whether a fit that converges has the greatest likelihood, and not a local maximum."""
        if self.name == "GLM":
            return self._is_standard and self._family_and_link in CONCAVE_FAMILIES
        return self._is_standard and self.name in ("Probit", "MNLogit", "PHReg")

    @property
    def is_known(self) -> bool:
        """Whether we know the model exactly: its class, and every argument that it is given."""
        return (
            is_theirs(self.model)
            and self.model_params.keys() <= self.known_params
            and self.fit_params.keys() <= REPORTING_ONLY | {"maxiter"}
        )

    @property
    def _is_standard(self) -> bool:
        """Whether it is known, and nothing stops its fit early."""
        return self.is_known and "maxiter" not in self.fit_params

    @property
    def _family_and_link(self) -> tuple[str, str]:
        """Their names, which are empty unless both are exactly statsmodels' own."""
        family, link = type(self.family), type(self.family.link)
        if is_theirs(family) and is_theirs(link) and _has_usual_variance(self.family):
            return family.__name__, link.__name__.lower()
        return "", ""

    @property
    def max_iter(self) -> int:
        return self.fit_params.get("maxiter", MAX_ITER)

    @property
    def n_shapes(self) -> int:
        """The estimated parameters that statsmodels does not list."""
        return 0

    def identified(self, X: np.ndarray, rows: Rows) -> np.ndarray:
        """The columns of X, with zeros in place of those that the model cannot estimate."""
        return X

    def check_rows(self, rows: Rows) -> None:
        """Raise if the model cannot describe these rows, all of which have weight."""
        if rows.y.ndim > 1:
            advice = ""
            if self.is_binary:
                advice = " Two, of successes and failures, need sm.GLM with the binomial family."
            raise ValueError(
                f"{self.name} needs y to have one column, but its shape is {rows.y.shape}.{advice}"
            )
        rows.check_target(classes=self.is_classifier)
        if not self.is_classifier:
            self.check_target(rows.y)
        elif self.is_binary and len(classes := np.unique(rows.y)) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has the classes {listing(classes)}. "
                "MNLogit takes more than two."
            )

    def check_target(self, y: np.ndarray) -> None:
        if self.family_name in ("Gamma", "InverseGaussian") and y.min() <= 0:
            raise ValueError(f"The {self.family_name} family needs y > 0, but y has {y.min():g}.")
        if self.family_name in ("Poisson", "NegativeBinomial") and y.min() < 0:
            raise ValueError(f"The {self.family_name} family needs y >= 0, but y has {y.min():g}.")

    def arguments(self, rows: Rows) -> Options:
        """The constructor's arguments that come from the rows."""
        given = {"endog": rows.y, "groups": rows.groups, "offset": rows.offset}
        return {name: value for name, value in given.items() if value is not None}

    def build(self, exog: Any, rows: Rows) -> Any:
        # Copied because a fit changes some of them, such as GEE's cov_struct.
        params = copy.deepcopy(self.model_defaults | self.model_params)
        return self.model(exog=exog, **(params | self.arguments(rows)))

    def fit(self, exog: Any, rows: Rows, **options: Any) -> Any:
        """statsmodels' own fit."""
        defaults = self.fit_defaults | ({} if "method" in self.fit_params else self.optimiser)
        return self.build(exog, rows).fit(**(defaults | self.fit_params | options))

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        """Run statsmodels' fit, and finish it by Newton's method on the model's own likelihood."""
        results = self.fit(exog, rows)
        model, params = results.model, np.asarray(results.params)
        if self.has_own_fit:
            return Estimate(params, -2 * results.llf, reports_convergence(results), model)
        likelihood, start = ModelLikelihood(model), params.ravel(order="F")
        best = maximise(likelihood, start, self.max_iter)
        if not best.converged:
            best = highest([best, maximise(likelihood, np.zeros(len(start)), self.max_iter)])
        separated = self.is_classifier and is_separated(likelihood, best, len(exog))
        params = best.params.reshape(params.shape, order="F")
        return Estimate(params, -2 * best.value, best.converged, model, separated)

    @property
    def has_own_fit(self) -> bool:
        """Whether a subclass has replaced `fit`, which then need not maximise the likelihood."""
        owner = next(base for base in self.model.__mro__ if "fit" in vars(base))
        return not is_theirs(owner) and ancestry(self.model)[0] != "GenericLikelihoodModel"

    def results(self, exog: Any, rows: Rows, estimate: Estimate) -> Any:
        """statsmodels' results at the parameters of `estimate`."""
        if self.has_own_fit:
            return self.fit(exog, rows)
        start = estimate.params.ravel(order="F")
        # With no tolerance to meet, BFGS stays where it starts.
        results = self.fit(exog, rows, start_params=start, method="bfgs", gtol=np.inf)
        inner = getattr(results, "_results", results)
        if hasattr(inner, "mle_retvals"):
            inner.mle_retvals["converged"] = estimate.reached and not estimate.separated
        if inner.normalized_cov_params is None:
            inner.normalized_cov_params = covariance_at(inner.model, start)
        return results

    def count_observations(self, rows: Rows) -> float:
        return rows.total_weight

    def predict(self, fit: Estimate, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        options = {} if offset is None else {"offset": offset}
        return fit.model.predict(fit.params, exog, **options)

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        """The share of the deviance that is explained, which is R² for least squares."""
        if self.family is None or self.family_name == "Gaussian":
            return r2_score(rows.y, predicted, sample_weight=rows.sample_weight)
        mean = np.full(len(rows.y), np.average(rows.y, weights=rows.weights))
        fitted, null = (
            self.family.deviance(rows.y, mu, freq_weights=rows.weights) for mu in (predicted, mean)
        )
        return 1 - fitted / null

    def quasi_deviance(self, rows: Rows, mean: np.ndarray) -> tuple[float, float]:
        """Minus twice the quasi-likelihood at scale 1, and Pearson's chi-square."""
        y, weights = rows.y, rows.weights
        # R's geepack leaves out the terms in y alone, which a deviance has.
        if self.family_name == "Poisson":
            value = 2 * weights @ (mean - xlogy(y, mean))
        elif self.family_name == "Gamma":
            value = 2 * weights @ (y / mean + np.log(mean))
        else:
            value = self.family.deviance(y, mean, freq_weights=weights)
        return float(value), float(weights @ ((y - mean) ** 2 / self.family.variance(mean)))


def reports_convergence(results: Any) -> bool:
    """statsmodels' own verdict, which it also gives to parameters that are NaN."""
    default = getattr(results, "mle_retvals", {}).get("converged", True)
    return bool(getattr(results, "converged", default) and np.isfinite(results.params).all())


def is_separated(likelihood: LogLikelihood, best: Maximum, n_rows: float) -> bool:
    """Whether the likelihood has reached its limit along a direction that never ends."""
    if not (best.converged and best.params.size):
        return False
    gradient, information = likelihood.derivatives(best.params)
    curvatures, directions = np.linalg.eigh(information)
    is_flat = curvatures < NO_INFORMATION * n_rows
    # A skewed column can be as flat at a finite maximum, but Newton's step there is nothing.
    is_moving = np.abs(gradient @ directions) > STILL * curvatures
    return bool((is_flat & (is_moving | (curvatures < STILL * NO_INFORMATION * n_rows))).any())


def covariance_at(model: Any, params: np.ndarray) -> np.ndarray:
    """The inverse information, with huge variances where a limit has left no information."""
    information = -model.hessian(params)
    if not np.isfinite(information).all():
        return information * np.nan
    sizes = np.sqrt(np.abs(np.diag(information)) + np.finfo(float).tiny)
    scales = np.outer(sizes, sizes)
    return solve_uphill(information / scales, np.eye(len(params))) / scales


def exact_fit_floor(total: float) -> float:
    """The sum of squares of an exact fit, given that of the constant."""
    return max(_EXACT_FIT * total, np.sqrt(np.finfo(float).tiny))


def offset_of(rows: Rows) -> np.ndarray | float:
    """The rows' offset, or zero."""
    return 0.0 if rows.offset is None else rows.offset


def is_theirs(kind: type) -> bool:
    """Whether a class is one that statsmodels defines, and not a subclass or a namesake."""
    module = sys.modules.get(kind.__module__)
    return kind.__module__.startswith("statsmodels.") and vars(module).get(kind.__name__) is kind


def _has_usual_variance(family: Any) -> bool:
    """statsmodels lets a family's variance function be replaced."""
    given, usual = (
        (type(each.variance), getattr(each.variance, "power", None))
        for each in (family, type(family))
    )
    return given == usual


def ancestry(model: Any) -> list[str]:
    """The names of the statsmodels classes that `model` derives from, nearest first."""
    bases = getattr(model, "__mro__", ())
    return [base.__name__ for base in bases if is_theirs(base)]


def families() -> Any:
    """statsmodels is slow to import, so it waits until a model is used."""
    from statsmodels.genmod import families as module

    return module
