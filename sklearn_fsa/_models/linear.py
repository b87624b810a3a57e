"""Recognise the linear models among estimators, and read and write their coefficients."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from .._data.rows import Rows
from .._numerics import dense
from .equation import true_intercept
from .families import BINOMIAL, GAMMA, GAUSSIAN, POISSON, GLMFamily
from .likelihood_model import LikelihoodModel
from .settings import defaults_of, has_known_settings

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_COLUMNWISE = (*_SCALERS, SimpleImputer)
_FAMILIES = {
    LinearRegression: GAUSSIAN,
    Ridge: GAUSSIAN,
    LogisticRegression: BINOMIAL,
    PoissonRegressor: POISSON,
    GammaRegressor: GAMMA,
}

_SCALER_SETTINGS = {
    *("copy", "with_mean", "with_std", "feature_range"),
    *("with_centering", "with_scaling", "quantile_range", "unit_variance"),
}
_PIPELINE_SETTINGS = {"steps", "memory", "verbose", "transform_input"}
_MODEL_SETTINGS = {
    # These are read below.
    *("fit_intercept", "alpha", "C", "penalty", "l1_ratio", "class_weight", "solver"),
    # These change how the optimum is reached, and not where it is.
    *("tol", "max_iter", "warm_start", "random_state", "copy_X", "n_jobs", "verbose"),
}
_EXACT_SOLVERS = {
    *("auto", "cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga"),
    *("lbfgs", "newton-cg", "newton-cholesky", "newton-cd", "newton-cd-gram"),
}
"""They minimise the documented objective. liblinear does not: it penalises the intercept."""


@dataclass(frozen=True)
class LinearModel:
    """The objective: the residual deviance, plus `ridge` times the squared coefficients."""

    family: GLMFamily
    intercept: bool = True
    ridge: float = 0.0
    standardised: bool = False
    """Whether the penalty is on the coefficients of columns with unit variance."""
    class_weight: str | dict | None = None
    is_plain: bool = True
    """Whether the estimator does nothing else, so that an engine may stand in for it."""

    @property
    def is_maximum_likelihood(self) -> bool:
        """Whether it has neither a penalty nor class weights."""
        return self.ridge == 0 and self.class_weight is None

    def penalty(self, total_weight: float) -> float:
        """scikit-learn's Poisson and Gamma penalties are relative to the mean deviance."""
        return self.ridge * (total_weight if self.family in (POISSON, GAMMA) else 1)


def recognise(estimator: BaseEstimator) -> LinearModel | None:
    """Describe a least-squares model or GLM, bare or after a scaler. Anything else is None."""
    *scalers, last = steps_of(estimator)
    if last is not estimator and not has_known_settings(estimator, _PIPELINE_SETTINGS):
        return None
    model = _recognise_bare(last)
    if model is not None and any(map(refuses_weights, [last, *scalers] if model.ridge else [last])):
        model = replace(model, is_plain=False)
    if model is None or not scalers:
        return model
    scaler = scalers[0]
    if len(scalers) > 1 or not isinstance(scaler, _SCALERS):
        return None
    if not has_known_settings(scaler, _SCALER_SETTINGS):
        return None
    is_invariant = model.ridge == 0 and model.intercept
    is_known = is_invariant or (model.intercept and type(scaler) is StandardScaler)
    is_plain = model.is_plain and is_known and type(scaler) in _SCALERS
    return replace(model, standardised=getattr(scaler, "with_std", True), is_plain=is_plain)


def refuses_weights(step: BaseEstimator) -> bool:
    """Whether metadata routing has been told to keep `sample_weight` from this step's `fit`."""
    if not (hasattr(step, "_metadata_request") and get_config()["enable_metadata_routing"]):
        return False
    requests = getattr(getattr(step._metadata_request, "fit", None), "requests", {})
    return requests.get("sample_weight") not in (None, True)


def steps_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The steps of a pipeline, or the estimator alone."""
    if type(estimator) is not Pipeline:
        return [estimator]
    return [step for _, step in estimator.steps if step not in (None, "passthrough")]


def _recognise_bare(estimator: BaseEstimator) -> LinearModel | None:
    if isinstance(estimator, LikelihoodModel):
        family = estimator._traits().family
        return None if family is None else LinearModel(family)
    base = next((kind for kind in _FAMILIES if isinstance(estimator, kind)), None)
    # A subclass that lacks its base's parameters, as LogisticRegressionCV does, is another model.
    if base is None or not defaults_of(base).keys() <= defaults_of(type(estimator)).keys():
        return None
    if not has_known_settings(estimator, _MODEL_SETTINGS & defaults_of(base).keys()):
        return None
    if (ridge := _ridge_weight(estimator)) is None:
        return None
    return LinearModel(
        _FAMILIES[base],
        intercept=bool(estimator.fit_intercept),
        ridge=ridge,
        class_weight=getattr(estimator, "class_weight", None),
        is_plain=type(estimator) is base and getattr(estimator, "solver", "auto") in _EXACT_SOLVERS,
    )


def _ridge_weight(estimator: BaseEstimator) -> float | None:
    """The weight of the L2 penalty, or None if the penalty is of another kind."""
    penalty = getattr(estimator, "penalty", "deprecated")
    weight = getattr(estimator, "alpha", 0.0)
    if isinstance(inverse := getattr(estimator, "C", None), Real):
        if getattr(estimator, "alpha", 1.0) != 1.0:
            return None  # scikit-learn refuses both C and alpha, and its error says so.
        weight = 1 / inverse
    if not isinstance(weight, Real):
        return None
    if penalty is None or weight == 0:
        return 0.0
    is_l2 = penalty == "l2" or (penalty != "l1" and not getattr(estimator, "l1_ratio", 0))
    return float(weight) if is_l2 else None


def unpenalised_logistic(**params: Any) -> LogisticRegression:
    """Make a logistic regression with no penalty, which is what a criterion such as AIC needs.

    scikit-learn spells that ``alpha=0`` from release 1.10, and ``C=np.inf`` before it. This
    function uses the spelling of the installed release.

    Parameters
    ----------
    **params : dict
        Other parameters of `LogisticRegression`.

    Returns
    -------
    LogisticRegression

    Examples
    --------
    >>> from sklearn_fsa import ExhaustiveSelector, unpenalised_logistic
    >>> selector = ExhaustiveSelector(unpenalised_logistic(), scoring="aic")
    """
    has_alpha = "alpha" in defaults_of(LogisticRegression)
    return LogisticRegression(**({"alpha": 0} if has_alpha else {"C": np.inf}), **params)


def read_coefficients(
    fitted: BaseEstimator, n_columns: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The coefficients (outputs, columns) and intercepts, for the columns as they were given."""
    *before, last = steps_of(fitted)
    coef = getattr(last, "coef_", None)
    if coef is None or np.shape(coef)[-1] != n_columns:
        return None
    if not all(map(_is_affine, before)):
        return None
    coef = np.atleast_2d(dense(coef))
    intercept = np.zeros(len(coef)) + getattr(last, "intercept_", 0.0)
    if n_columns and not isinstance(last, LikelihoodModel):
        if (found := true_intercept(last, coef, intercept)) is None:
            return None
        intercept = found
    for scaler in reversed(before):
        if isinstance(scaler, _SCALERS):
            centre, scale = _centre_and_scale(scaler)
            coef = coef / scale
            intercept = intercept - (coef * centre).sum(axis=1)
    return coef, intercept


def _is_affine(step: BaseEstimator) -> bool:
    """Whether it only shifts and scales each column of a complete row."""
    is_own = isinstance(step, _COLUMNWISE) and step.transform.__module__.startswith("sklearn.")
    return is_own and not getattr(step, "clip", False)


def write_coefficients(fitted: BaseEstimator, coef: np.ndarray, intercept: np.ndarray) -> None:
    """Replace a recognised estimator's coefficients: the inverse of `read_coefficients`."""
    *scalers, last = steps_of(fitted)
    for scaler in scalers:
        centre, scale = _centre_and_scale(scaler)
        coef, intercept = coef * scale, intercept + (coef * centre).sum(axis=1)
    if isinstance(last, LogisticRegression):
        last.coef_, last.intercept_ = coef, intercept
    else:
        last.coef_, last.intercept_ = coef[0], intercept[0]


def _centre_and_scale(scaler: BaseEstimator) -> tuple[Any, Any]:
    if isinstance(scaler, MinMaxScaler):
        return -scaler.min_ / scaler.scale_, 1 / scaler.scale_
    is_centred = getattr(scaler, "with_mean", False)
    centre = scaler.mean_ if is_centred else getattr(scaler, "center_", None)
    return 0.0 if centre is None else centre, 1.0 if scaler.scale_ is None else scaler.scale_


def has_plain_scalers(estimator: BaseEstimator) -> bool:
    """Whether the steps before the model are exactly scikit-learn's scalers, and no subclasses."""
    return all(type(step) in _SCALERS for step in steps_of(estimator)[:-1])


def with_row_params(estimator: BaseEstimator, rows: Rows) -> Rows:
    """The rows, with any strata and entry times that are among the model's parameters."""
    model = steps_of(estimator)[-1]
    return model._with_row_params(rows) if isinstance(model, LikelihoodModel) else rows


def likelihood_model(estimator: BaseEstimator) -> LikelihoodModel | None:
    """The model, bare or after scalers, if it is one of ours that report their own likelihood."""
    *scalers, last = steps_of(estimator)
    are_scalers = all(
        isinstance(step, _SCALERS) and has_known_settings(step, _SCALER_SETTINGS)
        for step in scalers
    )
    return last if isinstance(last, LikelihoodModel) and are_scalers else None
