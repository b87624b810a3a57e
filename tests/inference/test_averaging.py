"""Hierarchical searches and model averages, against MuMIn's `dredge` and `model.avg`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import config_context
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    ModelAverage,
    StatsmodelsEstimator,
    unpenalised_logistic,
)

from ..datasets import load, reference

MODELS = {"binomial": unpenalised_logistic(), "gaussian": LinearRegression()}


def key(name):
    return ":".join(sorted(name.lower().split(":")))


def assert_matches(found, expected, rel=1e-6):
    found = {key(name): value for name, value in found.items()}
    assert found == pytest.approx({key(name): value for name, value in expected.items()}, rel=rel)


@pytest.mark.parametrize("name", ["frogs", "boston"])
def test_dredge(name):
    case = reference("dredge")[f"{name}_dredge"]
    X, y = load(name, case["y"])
    selector = ExhaustiveSelector(
        MODELS[case["family"]],
        scope=case["scope"],
        scoring=case["scoring"],
        n_features_to_select=(0, None),
    ).fit(X, y)
    assert selector.optimal_
    assert selector.n_subsets_ == case["n_models"]
    best = [set(map(key, each)) for each in selector.results_["features"]]
    assert best == [set(map(key, each)) for each in case["best"]]
    with pytest.warns(UserWarning, match="too narrow"):
        table = selector.coefficients(X, y)
    assert_matches(table["estimate"], case["best_estimate"])
    # R's glm takes its errors from the weights before its last step, which moves them by 5e-5.
    accuracy = 1e-4 if case["family"] == "binomial" else 1e-6
    assert_matches(table["std_error"], case["best_std_error"], accuracy)

    average = ModelAverage(selector).fit(X, y)
    assert len(average.estimators_) == case["n_within_4"]
    assert_matches(average.importance_[average.importance_ > 0], case["importance"])
    assert list(average.coefficients_) == ["estimate", "std_error", "lower", "upper"]
    assert_matches(average.coefficients_["estimate"], case["averaged"])
    assert_matches(average.coefficients_["std_error"], case["averaged_std_error"], accuracy)


def test_probabilities_are_averaged():
    X, y = load("frogs", "pres.abs")
    average = ModelAverage(ExhaustiveSelector(unpenalised_logistic()), max_delta=20).fit(X, y)
    fits = [
        sm.Logit(y, sm.add_constant(X[list(features)])).fit(disp=0)
        for features in average.selector_.results_["features"]
    ]
    assert len(fits) > 2
    weights = np.exp([-fit.aic / 2 for fit in fits])
    expected = np.average([fit.predict() for fit in fits], axis=0, weights=weights)
    np.testing.assert_allclose(average.predict_proba(X)[:, 1], expected, atol=1e-7)
    assert average.score(X, y) == np.mean((expected > 0.5) == y)


def test_counts_with_an_offset_and_weights():
    X, y = load("quine", "Days")
    offset, weights = np.linspace(0, 1, len(y)), 1 + np.arange(len(y)) % 2
    average = ModelAverage(ExhaustiveSelector(PoissonRegressor(alpha=0)), max_delta=60)
    predicted = average.fit(X, y, weights, offset=offset).predict(X, offset)
    repeats = np.repeat(np.arange(len(y)), weights)
    coefficients = average.coefficients_
    average.fit(X.iloc[repeats], y.iloc[repeats], offset=offset[repeats])
    pd.testing.assert_frame_equal(average.coefficients_, coefficients, rtol=1e-6)
    assert average.score(X, y, offset=offset) == pytest.approx(
        d2_tweedie_score(y, predicted, power=1)
    )


@pytest.mark.parametrize("model", [StatsmodelsEstimator(sm.OLS), GAMLSSRegressor()])
def test_other_likelihood_models_agree_with_least_squares(model):
    X, y = load("swiss", "Fertility")
    found, expected = (
        ModelAverage(ExhaustiveSelector(each, scoring="aic")).fit(X, y)
        for each in (model, LinearRegression())
    )
    pd.testing.assert_series_equal(found.importance_, expected.importance_, atol=1e-6)
    np.testing.assert_allclose(found.predict(X), expected.predict(X), rtol=1e-6)
    assert found.score(X, y) == pytest.approx(expected.score(X, y))


def test_cross_validation_and_grid_search():
    X, y = load("boston", "medv")
    average, folds = ModelAverage(ExhaustiveSelector(LinearRegression())), KFold(3)
    by_hand = [
        average.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test])
        for train, test in folds.split(X)
    ]
    np.testing.assert_allclose(cross_val_score(average, X, y, cv=folds), by_hand)
    weights = 1 + np.arange(len(y)) % 3
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(average, {"max_delta": [0, 6]}, cv=folds, error_score="raise")
        search.fit(X, y, sample_weight=weights)
    alone = average.set_params(**search.best_params_).fit(X, y, weights)
    np.testing.assert_allclose(search.predict(X), alone.predict(X))


@pytest.mark.parametrize(
    ("selector", "error", "message"),
    [
        (FeasibleSolutionSelector(LinearRegression()), TypeError, "every model near the best"),
        (ExhaustiveSelector(Ridge()), ValueError, "need an information criterion"),
        (ExhaustiveSelector(LinearRegression(), scoring="adj_r2"), ValueError, "is adj_r2"),
    ],
)
def test_refusals(selector, error, message):
    with pytest.raises(error, match=message):
        ModelAverage(selector).fit(*load("swiss", "Fertility"))
