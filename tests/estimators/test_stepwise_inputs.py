"""StepwiseGAICSelector on hard inputs, under limits, and as a scikit-learn estimator."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import estimator_checks

from sklearn_fsa import GAMLSSRegressor, StatsmodelsEstimator, unpenalised_logistic
from sklearn_fsa import StepwiseGAICSelector as Stepwise
from sklearn_fsa._search.stepwise import score_path

from ..datasets import load
from ..interrupts import assert_ctrl_c_ends, ignores_lost_interrupts
from .test_estimator_checks import FRAME_CHECKS

pytestmark = pytest.mark.filterwarnings("error")
both_models = pytest.mark.parametrize("model", [LinearRegression(), GAMLSSRegressor()])
SELECTORS = [
    Stepwise(LinearRegression()),
    Stepwise(LinearRegression(), scope="."),
    Stepwise(LogisticRegression(), n_features_to_select=(1, 2)),
    Stepwise(GAMLSSRegressor(), n_features_to_select=(1, 2)),
]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 4)), columns=["a", "ab", "b", "c"])
    X["g"] = rng.choice(["u", "v", "w"], 120)
    signal = 2 * X["a"] + X["b"] + X["a"] * X["b"] + 2 * (X["g"] == "v")
    return X, signal + rng.normal(size=120)


def assert_same(first, second, rtol=1e-8):
    assert first.terms_ == second.terms_
    assert_allclose(first.path_["score"], second.path_["score"], rtol=rtol)


@estimator_checks.parametrize_with_checks(SELECTORS)
def test_estimator_checks(estimator, check):
    with warnings.catch_warnings(action="ignore"):
        check(estimator)


@pytest.mark.parametrize("check", FRAME_CHECKS)
@pytest.mark.parametrize("selector", SELECTORS)
def test_frame_checks(selector, check):
    with warnings.catch_warnings(action="ignore"):
        getattr(estimator_checks, check)("StepwiseGAICSelector", selector)


@both_models
def test_the_full_and_the_empty_model_can_win(data, model):
    X, y = data
    full = Stepwise(model, scope="a * b + g", strategy="backward").fit(X, y)
    assert (len(full.path_), full.best_features_) == (1, ("a", "b", "g", "a:b"))
    for strategy in ("backward", "both"):
        selector = Stepwise(model, scope="ab + c", penalty="bic", strategy=strategy)
        with pytest.warns(UserWarning, match="empty model"):
            assert len(selector.fit(X, y).best_features_) == 1
        selector.set_params(n_features_to_select=(0, None)).fit(X, y)
        assert selector.best_features_ == ()
        assert_allclose(selector.predict(X), y.mean())
        assert selector.transform(X).shape == (120, 0)


@both_models
@pytest.mark.parametrize("scope", [None, "a + b + c"])
def test_fixed_features_match_exactly(data, model, scope):
    for fixed in ("ab", ["ab"], [1], "ab + 1"):
        selector = Stepwise(model, scope=scope, fixed_features=fixed, penalty="bic").fit(*data)
        assert "ab" in selector.terms_["mu"]
        assert "a" in selector.best_features_
        assert "ab" not in selector.best_features_
    with pytest.raises(ValueError, match="Did you mean 'ab'"):
        Stepwise(model, scope=scope, fixed_features=["abb"]).fit(*data)


@both_models
def test_a_scope_that_is_all_fixed_is_its_own_answer(data, model):
    for strategy in ("all", "backward"):
        selector = Stepwise(model, scope="a * b", fixed_features=["a:b"], strategy=strategy)
        assert selector.fit(*data).terms_["mu"] == ("a", "b", "a:b")


@both_models
def test_a_factor_is_the_same_however_it_is_given(data, model):
    X, y = data
    category = X.astype({"g": pd.CategoricalDtype(["w", "unused", "u", "v"])})
    dummies = pd.get_dummies(X, drop_first=True)
    selector = Stepwise(model, scope="(a + b + g)^2")
    text = clone(selector).fit(X, y)
    assert_same(text, clone(selector).fit(category, y))
    selector.set_params(feature_groups={"g": ["g_v", "g_w"]})
    assert_same(text, selector.fit(dummies, y))
    assert_allclose(selector.predict(dummies), text.predict(X))


@both_models
def test_empty_cells_cost_no_degrees_of_freedom(data, model):
    X, y = data
    X["h"] = np.where((X["c"] > 0) & (X["g"] != "u"), "yes", "no")
    y = y + 6 * (X["h"] == "yes") * (X["g"] == "w")
    selector = Stepwise(model, scope="g * h").fit(X, y)
    assert selector.path_.iloc[-1][["term", "df"]].tolist() == ["g:h", 5 + 1]


@both_models
@pytest.mark.parametrize("scope", [None, "(a + b + g)^2"])
def test_weights_repeat_and_delete_rows(data, model, scope):
    X, y = data
    weights = np.arange(120) % 3
    rows, selector = np.repeat(np.arange(120), weights), Stepwise(model, scope=scope, penalty="bic")
    assert_same(clone(selector).fit(X, y, weights), selector.fit(X.iloc[rows], y.iloc[rows]))
    with pytest.raises(ValueError, match="Rescale"):
        selector.set_params(weight_type="frequency").fit(X, y, weights / weights.sum())


@both_models
@pytest.mark.parametrize("strategy", ["both", "backward", "all"])
def test_columns_without_rank_are_never_chosen(data, model, strategy):
    X, y = data
    padded = X.assign(zero=0, same=0.1, twin=X["a"], third=X["a"], total=X["b"] + X["a"])
    selector = Stepwise(model, strategy=strategy, penalty="bic").fit(padded, y)
    assert np.isfinite(selector.results_["score"]).all()
    for features in selector.results_["features"]:
        assert not {"zero", "same", "twin", "third"} & set(features)
    assert len({"a", "b", "total"} & set(selector.terms_["mu"])) == 2


@both_models
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1, 1e9)])
def test_units_of_a_column_do_not_matter(data, model, scale, shift):
    X, y = data
    X["a"] = np.round(X["a"] * 64) / 64  # So that the shift itself loses nothing.
    other = X.assign(a=X["a"] * scale + shift)
    plain, changed = (Stepwise(model, scope="(a + b + c + g)^2").fit(x, y) for x in (X, other))
    assert_same(plain, changed)
    assert_allclose(changed.predict(other), plain.predict(X), atol=1e-5)


@both_models
def test_the_smallest_exact_model_wins(data, model):
    X, _ = data
    warnings.filterwarnings("ignore", ".*fits every row exactly")
    selector = Stepwise(model).fit(X, X["a"] - 3 * X["c"])
    assert selector.terms_["mu"] == selector.best_features_ == ("a", "c")
    assert selector.results_["size"][0] == 2
    assert np.isfinite(selector.path_["score"]).all()


@both_models
def test_wide_noise_keeps_little_and_warns(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 1000)), rng.normal(size=100)
    with pytest.warns(UserWarning, match="empty model"):
        selector = Stepwise(model).fit(X, y)
    assert (selector.scoring_, len(selector.best_features_)) == ("ebic", 1)
    with pytest.raises(ValueError, match="starts from the model with every term"):
        Stepwise(model, strategy="backward").fit(X[:20, :30], y[:20])


@pytest.mark.parametrize("model", [unpenalised_logistic(), GAMLSSRegressor("BI")])
def test_separation_is_noted(data, model):
    X, _ = data
    with pytest.warns(UserWarning, match="separation"):
        selector = Stepwise(model, scope="a + b + c").fit(X, (X["b"] > 0).astype(int))
    assert selector.results_.iloc[0][["features", "note"]].tolist() == [("b",), "separated"]
    assert selector.best_score_ == pytest.approx(4, abs=0.01)


def test_labels_and_rare_positives(data):
    X, y = data
    labels = np.array(["low", "mid", "high"])[np.digitize(y, y.quantile([0.3, 0.7]))]
    selector = Stepwise(unpenalised_logistic(), scope="a * b + c + g").fit(X, labels)
    assert (selector.predict(X) == labels).mean() > 0.7
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    is_rare = rng.logistic(size=1500) + 1.5 * (X[:, 1] - X[:, 4]) > 4.7
    assert {"x1", "x4"} <= set(Stepwise(LogisticRegression()).fit(X, is_rare).best_features_)


@pytest.mark.parametrize("cv", [None, 3])
def test_offset_is_in_the_fit_the_score_and_the_prediction(data, cv):
    X, _ = data
    offset = X["c"].to_numpy()
    y = np.random.default_rng(0).poisson(np.exp(1 + X["a"] / 2 + offset))
    scoring = None if cv is None else "neg_mean_squared_error"
    glm, gamlss = (
        Stepwise(model, scope="a * b + c", cv=cv, scoring=scoring).fit(X, y, offset=offset)
        for model in (PoissonRegressor(alpha=0), GAMLSSRegressor("PO"))
    )
    assert_same(glm, gamlss, rtol=1e-6)
    assert gamlss.path_["term"][1] == "a"
    assert_allclose(glm.predict(X, offset), gamlss.predict(X, offset), rtol=1e-5)


def test_a_statsmodels_model_takes_the_same_path(data):
    ols = StatsmodelsEstimator(pytest.importorskip("statsmodels.regression.linear_model").OLS)
    models = (ols, LinearRegression())
    assert_same(*(Stepwise(model, scope="(a + b + c + g)^2").fit(*data) for model in models))


@pytest.mark.parametrize("model", [Ridge(), GAMLSSRegressor()])
@pytest.mark.parametrize("strategy", ["both", "backward"])
def test_a_candidate_that_fails_never_wins(data, model, strategy):
    def scorer(fitted, X, y):
        if "a" in getattr(fitted, "formula", X.columns if X.shape[1] else ()):
            raise RuntimeError("no a")
        return fitted.score(X, y)

    with pytest.warns(FitFailedWarning, match="no a"):
        selector = Stepwise(model, scope="a + b + g", scoring=scorer, strategy=strategy).fit(*data)
    assert selector.best_features_ == ("b", "g")


def test_a_level_may_be_missing_from_a_fold(data):
    X, y = data
    X.loc[0, "g"], X["n"] = "rare", np.r_[7, np.arange(119) % 2]
    folds = KFold(3).split(X)
    selector = Stepwise(GAMLSSRegressor(), scope="a + g + C(n)", cv=folds).fit(X, y)
    assert {"a", "g"} <= set(selector.best_features_)


def test_missing_values_reach_an_estimator_that_takes_them(data):
    X, y = data
    X.loc[::10, "a"] = np.nan
    by_dtype = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
    )
    selector = Stepwise(make_pipeline(by_dtype, Ridge()), n_features_to_select=3, cv=2)
    assert selector.fit(X, y).best_features_ == ("a", "b", "g")
    for model in (
        make_pipeline(SimpleImputer(), Ridge()),
        HistGradientBoostingRegressor(max_iter=5),
    ):
        selector = Stepwise(model, scope="tanh(a) + c", n_features_to_select=1, cv=2)
        assert selector.fit(X, y).transform(X)["tanh(a)"].isna().sum() == 12
    for model in (LinearRegression(), GAMLSSRegressor()):
        with pytest.raises(ValueError, match="NaN in 'a'"):
            Stepwise(model, scope="a + b").fit(X, y)
        messy = X.assign(when=pd.Timestamp("2020"))
        assert Stepwise(model, scope="b + g").fit(messy, y).predict(messy).shape == (120,)


@both_models
def test_awkward_names_are_text(data, model):
    X, y = data
    names = {"a": "a b", "ab": "a:b", "b": "log", "c": "0", "g": "größe"}
    plain, renamed = (Stepwise(model).fit(x, y) for x in (X, X.rename(columns=names)))
    assert renamed.terms_ == {k: tuple(map(names.get, v)) for k, v in plain.terms_.items()}
    assert "`a b`" in renamed.formula_
    scoped = Stepwise(model, scope="`a b` * log", fixed_features="a:b")
    assert scoped.fit(X.rename(columns=names), y).terms_["mu"] == ("a b", "log", "a:b", "a b:log")
    with pytest.raises(ValueError, match="feature names"):
        plain.predict(X.iloc[:, ::-1])


@both_models
def test_every_kind_of_table_gives_the_same_path(data, model):
    X, y = data
    values = np.asfortranarray(X.drop(columns="g").to_numpy())
    values.flags.writeable = False
    selector = Stepwise(model, scope="(x0 + x2 + x3)^2")
    expected = clone(selector).fit(values, y.to_numpy())
    named = pd.DataFrame(values, index=np.arange(120)[::-1]).add_prefix("x")
    polars = pytest.importorskip("polars").DataFrame(named.to_dict("list"))
    for table in (values.tolist(), sparse.csr_array(values), named, polars):
        assert_same(expected, selector.fit(table, y.to_numpy()))
        assert_allclose(np.asarray(selector.transform(table)), expected.transform(values))
    assert expected.get_feature_names_out(list("pqrs")).tolist() == ["p", "r", "p:r"]


def test_second_fit_is_a_fresh_one(data):
    selector = Stepwise(GAMLSSRegressor(), scope="s(a) | b").fit(*data)
    selector.set_params(scope=None, estimator__family="GA")
    air = load("air", "Ozone")
    assert_same(selector.fit(*air), clone(selector).fit(*air))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (LinearRegression(), {"scope": "s(a)"}, r"cannot fit the smooth 's\(a\)'.*GAMLSSRegressor"),
        (LinearRegression(), {"scope": "a | b"}, "predictor only for mu"),
        (LinearRegression(), {"scope": "1"}, "has no terms"),
        (LinearRegression(), {"strategy": "sideways"}, "strategy must be"),
        (LinearRegression(), {"strategy": []}, "strategy must be"),
        (LinearRegression(), {"penalty": -1}, "penalty must be"),
        (LinearRegression(), {"penalty": 2, "cv": 3}, "belongs to the GAIC"),
        (LinearRegression(), {"penalty": 2, "scoring": "bic"}, "belongs to the GAIC"),
        (LinearRegression(), {"scoring": "gaic", "cv": 3}, "Leave cv out"),
        (Ridge(), {"penalty": "bic"}, "belongs to the GAIC"),
        (Ridge(), {"scoring": "gaic"}, "maximum-likelihood"),
        (GAMLSSRegressor(), {"scoring": "rss"}, "does not suit"),
        (GAMLSSRegressor(), {"fixed_features": [("a", "a")]}, "repeats a unit"),
        (GAMLSSRegressor("GA"), {}, "outside the support"),
        (GAMLSSRegressor(formula="a"), {}, "as scope or fixed_features"),
    ],
)
def test_bad_settings_are_explained(data, model, settings, message):
    with pytest.raises(ValueError, match=message):
        Stepwise(model, **settings).fit(*data)


@pytest.mark.parametrize("model", [LinearRegression(), GAMLSSRegressor(), DecisionTreeRegressor()])
@pytest.mark.parametrize("strategy", ["both", "backward"])
@pytest.mark.parametrize("size", ["auto", 3])
def test_max_time_keeps_a_usable_model(data, model, strategy, size):
    selector = Stepwise(model, max_time=0, strategy=strategy, n_features_to_select=size)
    warnings.filterwarnings("ignore", "The empty model")
    with pytest.warns(ConvergenceWarning, match="max_time"):
        selector.fit(*data)
    assert selector.stop_reason_ == "max_time"
    assert np.isfinite(selector.best_score_)
    assert selector.transform(data[0]).shape[1] >= 1


def test_a_long_path_is_scored_from_its_end_while_there_is_time(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 40))
    y = X.sum(axis=1) + rng.normal(size=200)
    selector = Stepwise(LinearRegression(), strategy="forward", max_time=1000)
    whole = clone(selector).fit(X, y)
    assert (np.diff(whole.path_["score"]) < 0).all()

    def late(path, evaluator):
        evaluator.monitor.deadline = 0
        return score_path(path, evaluator)

    monkeypatch.setattr("sklearn_fsa._search.stepwise.score_path", late)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        selector.fit(X, y)
    assert selector.results_.equals(whole.results_[:8])
    assert selector.path_["score"][:-8].isna().all()


@pytest.mark.slow
def test_workers_share_a_neighbourhood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(35_000, 9))  # Enough rows to split each neighbourhood.
    y = rng.normal(X[:, 1] + X[:, 7], np.exp(X[:, 7] / 4))
    selector = Stepwise(GAMLSSRegressor(), penalty="bic")
    with parallel_config("threading"):
        parallel = clone(selector).set_params(n_jobs=2).fit(X, y)
    assert parallel.terms_ == {"mu": ("x1", "x7"), "sigma": ("x7",)}
    assert_same(parallel, selector.fit(X, y))


@pytest.mark.slow
def test_least_squares_loads_no_heavy_package():
    code = """
import sys
import warnings
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn_fsa import StepwiseGAICSelector
StepwiseGAICSelector(LinearRegression(), strategy="all").fit(*load_diabetes(return_X_y=True))
assert not {"formulaic", "numba", "statsmodels"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def endless(name):
    """A search that would take hours, with its data."""
    rng = np.random.default_rng(0)
    settings = {"strategy": "all", "n_features_to_select": 100}
    selectors = {
        "gamlss": Stepwise(GAMLSSRegressor("TF"), **settings),
        "folds": Stepwise(GAMLSSRegressor(), cv=3, **settings),
        "refit": Stepwise(DecisionTreeRegressor(), **settings),
    }
    return selectors[name], rng.normal(size=(1000, 200)), rng.standard_t(5, size=1000)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gamlss", "folds", "refit"])
def test_max_time_ends_a_long_search(name):
    selector, X, y = endless(name)
    warnings.filterwarnings("ignore", "The empty model")
    with pytest.warns(ConvergenceWarning, match="max_time"):
        selector.set_params(max_time=0.2).fit(X, y)
    assert 1 <= len(selector.best_features_) < 100
    assert np.isfinite(selector.predict(X)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n_jobs"), [("gamlss", 1), ("gamlss", 2), ("folds", 1), ("refit", 1)]
)
@ignores_lost_interrupts
def test_ctrl_c_leaves_nothing_computing(name, n_jobs):
    selector, X, y = endless(name)
    assert_ctrl_c_ends(selector.set_params(n_jobs=n_jobs), X, y)


@both_models
def test_a_long_silent_search_says_how_far_it_is(data, model, monkeypatch):
    monkeypatch.setattr("sklearn_fsa._runtime.monitor.PATIENCE", 0.0)
    Stepwise(model, max_time=100).fit(*data)
    with pytest.warns(UserWarning, match=r"has run for .* scored \d+ models.*max_time") as caught:
        Stepwise(model).fit(*data)
    assert len(caught) == 1
