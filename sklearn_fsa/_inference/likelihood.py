"""Fit one subset's model for its standard errors, which come from statsmodels or from GAMLSS."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from .._data.subsets import Subset
from .._models.families import BINOMIAL, GAMMA, GAUSSIAN, POISSON
from .._models.fitting import EstimatorFitter
from .._models.gamlss import GAMLSSRegressor
from .._models.linear import steps_of
from .._models.statsmodels import StatsmodelsEstimator
from .._models.statsmodels.basis import OrthogonalBasis
from .._models.statsmodels.kinds.counts import Counts
from .._numerics import dense
from .._problem.dataset import Dataset
from .._runtime.quiet import quietly
from .estimates import INTERCEPT, Estimates, Predictors, Scale, square_root, uncentring


class _Found(NamedTuple):
    """The part of `Estimates` that statsmodels gives."""

    coef: np.ndarray
    root: np.ndarray
    residual_df: float
    uses_t: bool


def has_standard_errors(data: Dataset) -> bool:
    """Whether theory gives them. It does not for a penalised model."""
    return data.model.traits is not None or data.has_likelihood


def estimate(data: Dataset, subset: Subset) -> Predictors:
    """Fit a model that `has_standard_errors` to the dataset's rows."""
    encoder, model = data.terms.encoder(subset), steps_of(data.model.estimator)[-1]
    data = data.complete_for(encoder)
    if data.takes_formula:
        return of_gamlss(EstimatorFitter(data.with_formula(subset), data.rows).fit(data.table))
    X, names = np.asarray(dense(encoder.matrix(data.table)), dtype=float), encoder.names()
    if np.isnan(X).any():
        raise ValueError(
            "Standard errors would treat the imputed values as observed. Give the selector "
            "missing='indicator' in place of an imputer, or drop the rows with gaps."
        )
    if isinstance(model, GAMLSSRegressor):
        found = of_gamlss(EstimatorFitter(model, data.rows).fit(X))
        first = next(iter(found))
        return found | {first: replace(found[first], encoder=encoder, names=[INTERCEPT, *names])}
    if not isinstance(model, StatsmodelsEstimator):
        model = _as_statsmodels(data)
    fits = _fit(model, X, data) if data.model.has_intercept else _fit_through_zero(model, X, data)
    labels = data.classes[1:].tolist() if len(fits) > 1 else [None]
    has_intercept = data.model.has_intercept and model._kind().has_intercept
    listed, scale = [INTERCEPT if has_intercept else None, *names], _scale(model, data.classes)
    return {
        label: Estimates(encoder, listed, scale=scale, **found._asdict())
        for label, found in zip(labels, fits, strict=True)
    }


def _as_statsmodels(data: Dataset) -> StatsmodelsEstimator:
    """The same model as one of scikit-learn's. As in R, an estimated scale means t tests."""
    from statsmodels.discrete.discrete_model import MNLogit
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    assert data.model.linear is not None
    if len(data.classes) > 2:
        return StatsmodelsEstimator(MNLogit)
    own = data.model.linear.family
    family = {
        GAUSSIAN: families.Gaussian(),
        BINOMIAL: families.Binomial(),
        POISSON: families.Poisson(),
        GAMMA: families.Gamma(families.links.Log()),
    }[own]
    options = {"model_params": {"family": family}, "fit_params": {"use_t": own.has_scale}}
    return StatsmodelsEstimator(GLM, **options)


def _fit(model: StatsmodelsEstimator, X: np.ndarray, data: Dataset) -> list[_Found]:
    """One for each predictor. statsmodels gets orthogonal columns, on which it is accurate."""
    basis = OrthogonalBasis.of(X)
    rotation = np.zeros((X.shape[1], len(basis.kept)))
    rotation[basis.kept] = basis.rotation
    names = [f"z{column}" for column in range(len(basis.kept))]
    columns = pd.DataFrame(basis.transform(X), columns=names)
    fitted = EstimatorFitter(model, data.rows).fit(columns)
    with quietly():  # The fit has given the warnings that matter.
        results = fitted.results_
    # A Cox model lacks the constant, and count and mixed models have more parameters than these.
    places = pd.Index(results.model.exog_names).get_indexer(["const", *names])
    to_X = uncentring(X.mean(axis=0), rotation)[:, places >= 0]
    return _mapped(results, to_X, places[places >= 0])


def _fit_through_zero(model: StatsmodelsEstimator, X: np.ndarray, data: Dataset) -> list[_Found]:
    """`StatsmodelsEstimator` always adds an intercept."""
    lengths = np.linalg.norm(X, axis=0)
    if (
        len(data.classes) > 2
        or not lengths.size
        or np.linalg.matrix_rank(X / lengths) < len(lengths)
    ):
        raise ValueError(
            "With fit_intercept=False, standard errors need independent columns and no more than "
            "two classes."
        )
    given = {"freq_weights": data.rows.sample_weight, "offset": data.rows.offset}
    glm = model.model(data.target, X / lengths, **given, **(model.model_params or {}))
    to_X = np.vstack([np.zeros(len(lengths)), np.diag(1 / lengths)])
    return _mapped(glm.fit(**(model.fit_params or {})), to_X, np.arange(len(lengths)))


def _mapped(results: Any, to_X: np.ndarray, places: np.ndarray) -> list[_Found]:
    params, covariance = np.asarray(results.params), np.asarray(results.cov_params())
    blocks = places + np.arange(0, params.size, len(params))[:, None]  # One for each class.
    return [
        _Found(
            to_X @ params.ravel(order="F")[block],
            to_X @ square_root(covariance[np.ix_(block, block)]),
            results.df_resid,
            bool(results.use_t),
        )
        for block in blocks
    ]


def _scale(model: StatsmodelsEstimator, classes: np.ndarray) -> Scale:
    kind = model._kind()
    if model._traits().is_survival:
        return Scale("hazard ratio", np.exp, "hazard_ratio")
    if isinstance(kind, Counts):
        return Scale("rate", np.exp, "rate_ratio")
    if kind.family is None:
        if kind.is_classifier:
            return Scale(f"odds against {classes[0]}", np.exp, "odds_ratio")
        return Scale("prediction")
    link = type(kind.family.link).__name__.lower()
    if kind.is_binary and link == "logit":
        return Scale("probability", expit, "odds_ratio")
    ratio = "risk_ratio" if kind.is_binary else "rate_ratio" if kind.fixed_scale else "mean_ratio"
    response = "probability" if kind.is_binary else "mean"
    return Scale(response, kind.family.link.inverse, ratio if link == "log" else None)


def of_gamlss(model: GAMLSSRegressor) -> Predictors:
    """Those of a fitted model."""
    found: Predictors = {}
    for (parameter, own), link in zip(
        model._predictors.items(), model._response.links, strict=True
    ):
        pairs = zip(own.details["name"], own.details["is_smooth"], strict=True)
        _, *names = (None if is_smooth else name for name, is_smooth in pairs)
        to_X = uncentring(own.centre, np.eye(len(own.coef)))
        found[parameter] = Estimates(
            own.encoder,
            [INTERCEPT, *names],
            own.details["coef"],
            to_X @ square_root(own.covariance),
            Scale(parameter, link.inverse, {"log": "ratio", "logit": "odds_ratio"}.get(link.name)),
        )
    return found
