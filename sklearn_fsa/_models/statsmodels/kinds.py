"""How each kind of statsmodels model is built, fitted and read, behind one interface."""

import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy.special import xlogy
from sklearn.metrics import d2_pinball_score, r2_score

from ..._data.rows import Rows

Options: TypeAlias = dict[str, Any]

_FAST_FAMILIES = {
    ("Gaussian", "identity"): "gaussian",
    ("Binomial", "logit"): "binomial",
    ("Poisson", "log"): "poisson",
    ("Gamma", "log"): "gamma",
}
_REPORTING_ONLY = {"disp", "cov_type", "cov_kwds", "use_t"}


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
        return self.family_name == "Binomial"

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
        is_plain = (
            self.model.__module__.startswith("statsmodels.")
            and self.name in ("OLS", "WLS", "GLM", "Logit", "Poisson")
            and self.model_params.keys() <= {"family"}
            and self.fit_params.keys() <= _REPORTING_ONLY
        )
        if not is_plain:
            return None
        return _FAST_FAMILIES.get((self.family_name, type(self.family.link).__name__.lower()))

    def weighted(self) -> "Kind | None":
        """The same model in a form that takes any frequency weights, if there is one."""
        if self.family is None:
            return None
        from statsmodels.genmod.generalized_linear_model import GLM

        reporting = {
            name: self.fit_params[name] for name in self.fit_params.keys() & _REPORTING_ONLY
        }
        return Generalised(GLM, {"family": self.family}, reporting)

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


class Location(Kind):
    """Models of y itself as a linear function plus noise, where an offset comes off y."""

    fit_defaults: ClassVar[Options] = {}
    takes_offset = True
    takes_start = False

    def arguments(self, rows: Rows) -> Options:
        if rows.offset is not None:
            rows = replace(rows, y=rows.y - rows.offset, offset=None)
        return super().arguments(rows)

    def predict(self, results: Any, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        return exog @ results.params[: exog.shape[1]] + (0 if offset is None else offset)

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params) + 1


class LeastSquares(Location):
    @property
    def family(self) -> Any:
        return _families().Gaussian()

    def weighted(self) -> Kind | None:
        equivalent = super().weighted()
        if equivalent and "weights" in self.model_params:
            equivalent.model_params["var_weights"] = self.model_params["weights"]
        return equivalent

    def deviance(self, results: Any, rows: Rows) -> float:
        n_rows, precisions = len(rows.y), results.model.weights
        variance = max(results.ssr / n_rows, np.finfo(float).tiny)
        return n_rows * (np.log(2 * np.pi * variance) + 1) - np.log(precisions).sum()


class Robust(Location):
    @property
    def maximum_likelihood(self) -> bool:
        return False


class Mixed(Location):
    # REML likelihoods cannot be compared between models with different columns.
    fit_defaults: ClassVar[Options] = {"reml": False}
    # The gradient methods stall, or fail, when a variance is near zero.
    optimiser: ClassVar[Options] = {"method": "powell", "ftol": 1e-12}
    takes_groups = True

    @property
    def maximum_likelihood(self) -> bool:
        return not (self.fit_params.get("reml") or self.fit_params.get("cov_pen"))


class Quantile(Location):
    """Quantile regression, with the asymmetric Laplace likelihood of R's quantreg."""

    fit_defaults: ClassVar[Options] = {"max_iter": 5000}

    def converged(self, results: Any) -> bool:
        return results.iterations < (self.fit_defaults | self.fit_params)["max_iter"]

    def deviance(self, results: Any, rows: Rows) -> float:
        q, residuals = results.q, results.resid
        loss = max(np.mean(residuals * (q - (residuals < 0))), np.finfo(float).tiny)
        return 2 * len(residuals) * (1 + np.log(loss / (q * (1 - q))))

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params)

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        quantile = self.fit_params.get("q", 0.5)
        return d2_pinball_score(rows.y, predicted, sample_weight=rows.sample_weight, alpha=quantile)


class Generalised(Kind):
    fit_defaults: ClassVar[Options] = {}
    optimiser: ClassVar[Options] = {"atol": 1e-11, "rtol": 1e-12}
    takes_weights = True
    takes_offset = True

    @property
    def family(self) -> Any:
        return self.model_params.get("family") or _families().Gaussian()

    @property
    def maximum_likelihood(self) -> bool:
        return self.family_name != "Tweedie"

    def check_target(self, y: np.ndarray) -> None:
        super().check_target(y)
        if not self.fixed_scale and y.min() == y.max():
            raise ValueError(f"y is constant, so {self.name} cannot estimate its scale.")

    def arguments(self, rows: Rows) -> Options:
        weights = {} if rows.sample_weight is None else {"freq_weights": rows.sample_weight}
        return super().arguments(rows) | weights

    def deviance(self, results: Any, rows: Rows) -> float:
        # R estimates the scale from the deviance, and statsmodels from Pearson's chi-square.
        scale = 1.0 if self.fixed_scale else results.deviance / rows.total_weight
        model, scale = results.model, max(scale, np.finfo(float).tiny)
        return -2 * self.family.loglike(rows.y, results.mu, model.var_weights, rows.weights, scale)

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params) + (not self.fixed_scale)


class EstimatingEquations(Generalised):
    optimiser: ClassVar[Options] = {}
    takes_groups = True
    takes_weights = False

    @property
    def maximum_likelihood(self) -> bool:
        return False

    def weighted(self) -> None:
        return None

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params)


class Discrete(Kind):
    fit_defaults: ClassVar[Options] = {"disp": False, "maxiter": 100}

    def fit(self, exog: Any, rows: Rows, **options: Any) -> Any:
        try:
            return super().fit(exog, rows, **options)
        except np.linalg.LinAlgError:  # Under separation, Newton's method loses its Hessian.
            return super().fit(exog, rows, **options, method="bfgs", gtol=1e-12, maxiter=500)


class Binary(Discrete):
    takes_offset = True

    @property
    def family(self) -> Any:
        families = _families()
        is_probit = "Probit" in _ancestry(self.model)
        return families.Binomial(families.links.Probit() if is_probit else None)


class Multinomial(Discrete):
    @property
    def is_classifier(self) -> bool:
        return True


class Poisson(Discrete):
    takes_offset = True

    @property
    def family(self) -> Any:
        return _families().Poisson()


class Counts(Kind):
    """Overdispersed, zero-inflated and truncated counts."""

    optimiser: ClassVar[Options] = {"gtol": 1e-6}
    takes_offset = True

    def check_target(self, y: np.ndarray) -> None:
        if y.min() < 0:
            raise ValueError(f"{self.name} needs counts, but y has {y.min():g}.")

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        return Poisson(self.model, {}, {}).score(rows, predicted)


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
        return bool(np.abs(results.cov_params()).max() < 1e4)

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


# By the name of a model's nearest listed ancestor, which needs no import of statsmodels.
_KINDS: dict[str, type[Kind]] = {
    "WLS": LeastSquares,
    "RegressionModel": Location,
    "QuantReg": Quantile,
    "RLM": Robust,
    "MixedLM": Mixed,
    "GLM": Generalised,
    "GEE": EstimatingEquations,
    "BinaryModel": Binary,
    "MultinomialModel": Multinomial,
    "Poisson": Poisson,
    "CountModel": Counts,
    "PHReg": Cox,
    "GenericLikelihoodModel": Kind,
}
# Their designs do not have the form of an intercept and some columns.
_UNSUPPORTED = {"OrderedModel", "OrdinalGEE", "NominalGEE", "GLMGam", "HurdleCountModel"}


def find_kind(model: Any) -> type[Kind] | None:
    """The kind of a model class, or None if it is not a supported one."""
    ancestry = _ancestry(model)
    if _UNSUPPORTED.intersection(ancestry):
        return None
    return next((_KINDS[name] for name in ancestry if name in _KINDS), None)


def _ancestry(model: Any) -> list[str]:
    bases = getattr(model, "__mro__", ())
    return [base.__name__ for base in bases if base.__module__.startswith("statsmodels.")]


def _families() -> Any:
    from statsmodels.genmod import families

    return families
