"""An engine stands in only for an estimator whose every setting it knows."""

import inspect

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    Ridge,
)
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import sklearn_fsa as fsa
from sklearn_fsa._models import settings

from ..datasets import load
from ..oracle import simulate

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
FAMILIES = {
    LinearRegression: "gaussian",
    Ridge: "gaussian",
    LogisticRegression: "binomial",
    PoissonRegressor: "poisson",
    GammaRegressor: "gamma",
}


def has(kind, parameter):
    return parameter in inspect.signature(kind).parameters


def add_parameter(monkeypatch, kind):
    """Pretend that a later release gives this class one more parameter."""
    defaults_of = settings.defaults_of
    monkeypatch.setattr(
        settings, "defaults_of", lambda k: defaults_of(k) | ({"novel": 0} if k is kind else {})
    )


@pytest.mark.parametrize("kind", [*FAMILIES, StandardScaler])
def test_an_unknown_setting_means_refitting(kind, monkeypatch):
    add_parameter(monkeypatch, kind)
    monkeypatch.setattr(kind, "novel", 0, raising=False)
    model = make_pipeline(kind(), Ridge()) if kind is StandardScaler else kind()
    selector = fsa.StepwiseGAICSelector(model, n_features_to_select=1, cv=2)
    X, y = simulate(FAMILIES.get(kind, "gaussian"), 60, 3, 0)
    assert selector.fit(X, y).engine_ != "refit"
    monkeypatch.setattr(kind, "novel", 1)
    assert selector.fit(X, y).engine_ == "refit"


def test_an_unknown_setting_of_a_forest_means_refitting(monkeypatch):
    add_parameter(monkeypatch, RandomForestClassifier)
    monkeypatch.setattr(RandomForestClassifier, "novel", 1, raising=False)
    model = fsa.PhalanxEnsembleClassifier(RandomForestClassifier(5), random_state=0)
    assert model.fit(*simulate("binomial", 200, 2, 1)).engine_ == "refit"


def variants():
    exact = {"tol": 1e-10, "max_iter": 10_000}
    yield LogisticRegression(C=0.05, **exact), "glm"
    lasso = {"l1_ratio": 1} if LogisticRegression().l1_ratio == 0 else {"penalty": "l1"}
    yield LogisticRegression(C=0.05, solver="saga", random_state=0, **lasso), "refit"
    yield LogisticRegression(solver="liblinear", intercept_scaling=0.1), "refit"
    yield LogisticRegressionCV(Cs=2, cv=2), "refit"
    yield make_pipeline(MinMaxScaler(clip=True), LogisticRegression()), "refit"
    if has(LogisticRegression, "alpha"):
        yield LogisticRegression(alpha=20, **exact), "glm"
        yield LogisticRegression(alpha=0, l1_ratio=1, **exact), "glm"
        yield LogisticRegression(alpha=20, l1_ratio=0.5), "refit"
    for kind in PoissonRegressor, GammaRegressor:
        yield kind(alpha=0.2, **exact), "glm"
        if has(kind, "l1_ratio"):
            yield kind(alpha=0.2, l1_ratio=1), "refit"


@pytest.mark.parametrize(("model", "engine"), list(variants()), ids=str)
def test_a_penalty_is_the_estimators_own(model, engine):
    family = FAMILIES.get(type(model), "binomial")
    X, y = simulate(family, 120, 4, 1)
    scoring = "neg_log_loss" if family == "binomial" else "neg_mean_absolute_error"
    selector = fsa.ExhaustiveSelector(model, n_features_to_select=4, scoring=scoring).fit(X, y)
    assert selector.engine_ == engine
    expected = cross_val_score(model, X, y, scoring=scoring).mean()
    assert selector.best_score_ == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(selector.predict(X), clone(model).fit(X, y).predict(X), rtol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "kind",
    [
        fsa.ExhaustiveSelector,
        fsa.FeasibleSolutionSelector,
        fsa.GroupSubsetSelector,
        fsa.StepwiseGAICSelector,
        fsa.PhalanxEnsembleClassifier,
    ],
)
def test_the_default_logistic_regression_runs_silently(kind):
    X, y = load("pima_tr", "type")
    selector = kind(LogisticRegression()).fit(X, y)
    assert selector.engine_ == "glm"
    assert "glu" in selector.get_feature_names_out()


@pytest.mark.filterwarnings("error")
def test_the_advice_on_penalties_is_silent_on_this_release():
    X, y = simulate("binomial", 100, 2, 0)
    with pytest.raises(ValueError, match="no penalty") as raised:
        fsa.ExhaustiveSelector(LogisticRegression(), scoring="aic").fit(X, y)
    advised = eval(str(raised.value).split(": use ")[1].split(". As it is")[0])
    assert advised.get_params() == fsa.unpenalised_logistic().get_params()
    advised.fit(X, y)


def test_a_subclass_is_scored_by_its_own_score():
    class ByAbsoluteError(Ridge):
        def score(self, X, y, sample_weight=None):
            return -np.abs(self.predict(X) - y).mean()

    X, y = simulate("gaussian", 60, 2, 0)
    selector = fsa.ExhaustiveSelector(ByAbsoluteError(), n_features_to_select=2).fit(X, y)
    assert selector.best_score_ == pytest.approx(cross_val_score(ByAbsoluteError(), X, y).mean())
