"""Recognise the linear models among estimators, and read and write their coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import get_config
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

from .._criteria.families import BINOMIAL, GAMMA, GAUSSIAN, POISSON, Family

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_COLUMNWISE = (*_SCALERS, SimpleImputer)
_CLASSES = (LinearRegression, Ridge, LogisticRegression, PoissonRegressor, GammaRegressor)


@dataclass(frozen=True)
class LinearModel:
    """The objective: the residual deviance, plus `ridge` times the squared coefficients."""

    family: Family
    intercept: bool = True
    ridge: float = 0.0
    standardised: bool = False
    """Whether the penalty is on the coefficients of columns with unit variance."""
    class_weight: Any = None
    is_plain: bool = True
    """Whether the estimator does nothing else, so that an engine may stand in for it."""

    @property
    def is_maximum_likelihood(self) -> bool:
        return self.ridge == 0 and self.class_weight is None

    def penalty(self, total_weight: float) -> float:
        """scikit-learn's Poisson and Gamma penalties are relative to the mean deviance."""
        return self.ridge * (total_weight if self.family in (POISSON, GAMMA) else 1)


def recognise(estimator: Any) -> LinearModel | None:
    """Describe a least-squares model or GLM, bare or after a scaler. Anything else is None."""
    *scalers, last = steps_of(estimator)
    model = _recognise_bare(last)
    if model is not None and any(map(refuses_weights, [last, *scalers] if model.ridge else [last])):
        model = replace(model, is_plain=False)
    if model is None or not scalers:
        return model
    scaler = scalers[0]
    if len(scalers) > 1 or not isinstance(scaler, _SCALERS) or getattr(scaler, "clip", False):
        return None
    is_invariant = model.ridge == 0 and model.intercept
    is_known = is_invariant or (model.intercept and type(scaler) is StandardScaler)
    is_plain = model.is_plain and is_known and type(scaler) in _SCALERS
    return replace(model, standardised=getattr(scaler, "with_std", True), is_plain=is_plain)


def refuses_weights(step: Any) -> bool:
    """Whether metadata routing has been told to keep `sample_weight` from this step's `fit`."""
    if not (hasattr(step, "_metadata_request") and get_config()["enable_metadata_routing"]):
        return False
    requests = getattr(getattr(step._metadata_request, "fit", None), "requests", {})
    return requests.get("sample_weight") not in (None, True)


def steps_of(estimator: Any) -> list[Any]:
    if type(estimator) is not Pipeline:
        return [estimator]
    return [step for _, step in estimator.steps if step not in (None, "passthrough")]


def _recognise_bare(estimator: Any) -> LinearModel | None:
    if family := getattr(estimator, "_family", None):
        return LinearModel(Family(family))
    if not isinstance(estimator, _CLASSES) or getattr(estimator, "positive", False):
        return None
    settings = {"intercept": bool(estimator.fit_intercept), "is_plain": type(estimator) in _CLASSES}
    if isinstance(estimator, LogisticRegression):
        return _recognise_logistic(estimator, settings)
    alpha = getattr(estimator, "alpha", 0.0)
    if np.ndim(alpha):
        return None
    family = POISSON if isinstance(estimator, PoissonRegressor) else GAUSSIAN
    family = GAMMA if isinstance(estimator, GammaRegressor) else family
    return LinearModel(family, ridge=alpha, **settings)


def _recognise_logistic(estimator: Any, settings: dict[str, Any]) -> LinearModel | None:
    penalty = getattr(estimator, "penalty", "l2")
    ridge = 0.0 if penalty is None else 1 / estimator.C
    has_lasso = penalty == "l1" or (penalty != "l2" and estimator.l1_ratio)
    is_multinomial = getattr(estimator, "multi_class", "auto") in ("auto", "deprecated")
    if (ridge and has_lasso) or not is_multinomial:
        return None
    if estimator.solver == "liblinear":  # It penalises the intercept too.
        settings["is_plain"] = False
    return LinearModel(BINOMIAL, ridge=ridge, class_weight=estimator.class_weight, **settings)


def read_coefficients(fitted: Any, n_columns: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The coefficients (outputs, columns) and intercepts, for the columns as they were given."""
    *before, last = steps_of(fitted)
    coef = getattr(last, "coef_", None)
    if coef is None or np.shape(coef)[-1] != n_columns:
        return None
    if not all(isinstance(step, _COLUMNWISE) for step in before):
        return None
    coef = np.atleast_2d(coef)
    intercept = np.zeros(len(coef)) + getattr(last, "intercept_", 0.0)
    for scaler in reversed(before):
        if isinstance(scaler, _SCALERS):
            centre, scale = _centre_and_scale(scaler)
            coef = coef / scale
            intercept = intercept - (coef * centre).sum(axis=1)
    return coef, intercept


def write_coefficients(fitted: Any, coef: np.ndarray, intercept: np.ndarray) -> None:
    """Replace a recognised estimator's coefficients: the inverse of `read_coefficients`."""
    *scalers, last = steps_of(fitted)
    for scaler in scalers:
        centre, scale = _centre_and_scale(scaler)
        coef, intercept = coef * scale, intercept + (coef * centre).sum(axis=1)
    if isinstance(last, LogisticRegression):
        last.coef_, last.intercept_ = coef, intercept
    else:
        last.coef_, last.intercept_ = coef[0], intercept[0]


def _centre_and_scale(scaler: Any) -> tuple[Any, Any]:
    if isinstance(scaler, MinMaxScaler):
        return -scaler.min_ / scaler.scale_, 1 / scaler.scale_
    is_centred = getattr(scaler, "with_mean", False)
    centre = scaler.mean_ if is_centred else getattr(scaler, "center_", None)
    return 0.0 if centre is None else centre, 1.0 if scaler.scale_ is None else scaler.scale_


def likelihood_model(estimator: Any) -> Any:
    """The model, bare or after scalers, if it is one of ours that report their own likelihood."""
    *scalers, last = steps_of(estimator)
    is_ours = hasattr(last, "_maximum_likelihood")
    return last if is_ours and all(isinstance(step, _SCALERS) for step in scalers) else None


def ignores_shifts(estimator: Any) -> bool:
    """Whether its fit depends only on what its columns span together with a constant."""
    model = recognise(estimator)
    return model.intercept and not model.ridge if model else is_maximum_likelihood(estimator)


def is_maximum_likelihood(estimator: Any) -> bool:
    if (model := recognise(estimator)) is not None:
        return model.is_maximum_likelihood
    return getattr(likelihood_model(estimator), "_maximum_likelihood", False)
