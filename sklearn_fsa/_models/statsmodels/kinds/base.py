"""The interface of every kind of statsmodels model, and its usual behaviour."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy.special import xlogy
from sklearn.metrics import r2_score

from ...._data.rows import Rows

Options: TypeAlias = dict[str, Any]

_FAST_FAMILIES = {
    ("Gaussian", "identity"): "gaussian",
    ("Binomial", "logit"): "binomial",
    ("Poisson", "log"): "poisson",
    ("Gamma", "log"): "gamma",
}
_CONCAVE_FAMILIES = {("Binomial", "probit"), ("Binomial", "cloglog"), ("NegativeBinomial", "log")}
REPORTING_ONLY = {"disp", "cov_type", "cov_kwds", "use_t"}


@dataclass(frozen=True)
class Kind:
    """A model class with its parameters. This base serves any that reports a log-likelihood."""

    model: Any
    model_params: Options
    fit_params: Options

    model_defaults: ClassVar[Options] = {}
    fit_defaults: ClassVar[Options] = {"disp": False, "maxiter": 500}
    optimiser: ClassVar[Options] = {}  # Used unless the user names a method.
    has_intercept: ClassVar[bool] = True
    takes_groups: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False
    takes_offset: ClassVar[bool] = False
    takes_start: ClassVar[bool] = True
    target_columns: ClassVar[int] = 1

    @property
    def name(self) -> str:
        return self.model.__name__

    @property
    def family(self) -> Any:
        """The statsmodels family of the GLM that has the same mean and variance, if any."""
        return None

    @property
    def family_name(self) -> str:
        return type(self.family).__name__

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
    def fast_family(self) -> str | None:
        is_plain = self._is_standard and self.model_params.keys() <= {"family"}
        if is_plain and self.name in ("OLS", "WLS", "GLM", "Logit", "Poisson"):
            return _FAST_FAMILIES.get(self._family_and_link)
        return None

    @property
    def is_concave(self) -> bool:
        """Whether a fit that converges has the greatest likelihood, and not a local maximum."""
        if self.name == "GLM":
            return self._is_standard and self._family_and_link in _CONCAVE_FAMILIES
        return self._is_standard and self.name in ("Probit", "MNLogit", "PHReg")

    @property
    def _is_standard(self) -> bool:
        """Whether it is statsmodels' own class, with our choice of optimiser."""
        is_theirs = self.model.__module__.startswith("statsmodels.")
        return is_theirs and self.fit_params.keys() <= REPORTING_ONLY

    @property
    def _family_and_link(self) -> tuple[str, str]:
        return self.family_name, type(self.family.link).__name__.lower()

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
        defaults = self.fit_defaults | ({} if "method" in self.fit_params else self.optimiser)
        return self.build(exog, rows).fit(**(defaults | self.fit_params | options))

    def converged(self, results: Any) -> bool:
        default = getattr(results, "mle_retvals", {}).get("converged", True)
        return bool(getattr(results, "converged", default))

    def deviance(self, results: Any, rows: Rows) -> float:
        """Minus twice the log-likelihood, with R's constants."""
        return -2 * results.llf

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params)

    def count_observations(self, rows: Rows) -> float:
        return rows.total_weight

    def predict(self, results: Any, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        options = {} if offset is None else {"offset": offset}
        return results.model.predict(results.params, exog, **options)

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


def ancestry(model: Any) -> list[str]:
    """The names of the statsmodels classes that `model` derives from, nearest first."""
    bases = getattr(model, "__mro__", ())
    return [base.__name__ for base in bases if base.__module__.startswith("statsmodels.")]


def families() -> Any:
    """statsmodels is slow to import, so it waits until a model is used."""
    from statsmodels.genmod import families as module

    return module
