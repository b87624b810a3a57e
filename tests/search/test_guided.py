"""The guided search, against refits and against tables whose useful columns are known."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from sklearn_fsa import FeasibleSolutionSelector
from sklearn_fsa._runtime import monitor

TREE = DecisionTreeRegressor(max_depth=4, random_state=0)
USEFUL = ("x3", "x7", "x11")


def table(n_rows=300, n_columns=16, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, (X[list(USEFUL)] > 0) @ np.array([3, 2, 1.5]) + rng.normal(0, 0.3, n_rows)


def booster(library, **settings):
    if library == "sklearn":
        return HistGradientBoostingRegressor(max_iter=25, learning_rate=0.3, max_depth=3)
    module = pytest.importorskip(library)
    settings = {"n_estimators": 25, "learning_rate": 0.3, "max_depth": 3, "n_jobs": 1} | settings
    if library == "lightgbm":
        return module.LGBMRegressor(verbose=-1, **settings)
    return module.XGBRegressor(enable_categorical=True, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
def test_a_pair_that_matters_only_together_survives_and_shuffled_copies_go(library):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 6)), columns=list("abcdef"))
    X["site"] = pd.Categorical(rng.choice(list("pqrs"), len(X)))
    y = 2 * np.sign(X["a"] * X["b"]) + X["c"] + 2 * (X["site"] == "q") + rng.normal(0, 0.3, len(X))
    X.loc[::9, "c"] = np.nan
    copies = {f"{name}_copy": X[name].array[rng.permutation(len(X))] for name in X}
    model = clone(booster(library)).set_params(max_depth=6)
    selector = FeasibleSolutionSelector(model).fit(X.assign(**copies), y)
    assert {"a", "b", "c", "site"} <= set(selector.best_features_)
    assert not set(selector.best_features_) & set(copies)
    assert selector.best_score_ >= selector.baseline_score_


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3), GroupKFold(3)], ids=str)
def test_every_score_is_a_refits(cv):
    (X, y), groups = table(), np.arange(300) % 7 if isinstance(cv, GroupKFold) else None
    selector = FeasibleSolutionSelector(TREE, cv=cv).fit(X, y, groups=groups)
    assert set(USEFUL) <= set(selector.best_features_)
    assert set(selector.results_["note"]) == {"guided"}
    for names, score in zip(selector.results_["features"], selector.results_["score"], strict=True):
        refit = cross_val_score(TREE, X[list(names)], y, cv=cv, groups=groups)
        assert score == pytest.approx(refit.mean())
    baseline = cross_val_score(TREE, X, y, cv=cv, groups=groups).mean()
    assert selector.baseline_score_ == pytest.approx(baseline)
    assert f"All 16 units score {baseline:.6g}" in selector.summary()


def test_each_fold_eliminates_by_its_own_weighted_training_rows():
    X, y = table()
    tree, weights = DecisionTreeRegressor(min_samples_leaf=8, random_state=0), 1 + X["x0"].abs()
    steps = FeasibleSolutionSelector(tree, cv=3).fit(X, y, sample_weight=weights).elimination_
    X, y, weights, scores = X.to_numpy(), y.to_numpy(), weights.to_numpy(), []
    for train, test in KFold(3).split(X):
        kept, own = np.arange(16), []
        for size in [steps["size"][1], 0]:
            fitted = clone(tree).fit(X[train][:, kept], y[train], weights[train])
            predicted = fitted.predict(X[test][:, kept])
            own.append(r2_score(y[test], predicted, sample_weight=weights[test]))
            kept = np.sort(np.argsort(-fitted.feature_importances_, kind="stable")[:size])
        scores.append(own)
    assert_allclose(steps["score"][:2], np.mean(scores, axis=0))


@pytest.mark.parametrize(
    "model",
    [
        Lasso(0.01),
        KNeighborsRegressor(15),
        make_pipeline(MaxAbsScaler(), TREE),
        make_pipeline(Normalizer(), Lasso(0.001)),
    ],
    ids=["coefficients", "permutation", "scaled", "mixed"],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_any_estimator_finds_the_useful_columns(model, form):
    X, y = table(200)
    selector = FeasibleSolutionSelector(model, n_features_to_select=3, cv=2)
    assert selector.fit(form(X.to_numpy()), y).best_features_ == USEFUL


def test_a_classifier_of_text_labels_is_guided_by_its_decisions():
    X, y = table(200)
    selector = FeasibleSolutionSelector(SVC(), cv=3).fit(X, np.where(y > 3.2, "high", "low"))
    assert {"x3", "x7"} <= set(selector.best_features_) and len(selector.best_features_) < 8


def test_ranking_orders_every_column_and_keeps_groups_whole():
    X, y = table()
    X["x5"] *= 1000
    options = {"feature_groups": {"pair": ["x0", "x1"]}, "fixed_features": ["x2"]}
    selector = FeasibleSolutionSelector(Lasso(0.01), n_features_to_select=1, **options).fit(X, y)
    ranks = pd.Series(selector.ranking_, X.columns)
    assert ranks[["x2", "x3", "x7", "x11"]].tolist() == [1, 1, 2, 3]
    assert ranks["x0"] == ranks["x1"] and set(ranks) == set(range(1, 15))
    assert_array_equal(selector.ranking_ == 1, selector.support_)


def test_a_swap_replaces_an_important_column_that_repeats_another():
    X, _ = table(400)
    X["x4"] = X["x3"] + 0.05 * X["x4"]
    y = 2 * (X["x3"] + X["x4"]) + X["x7"]
    tree = DecisionTreeRegressor(min_samples_leaf=3, random_state=0)
    selector = FeasibleSolutionSelector(tree, n_features_to_select=2).fit(X, y)
    assert selector.starts_["start"][0] == ("x3", "x4")
    assert selector.best_features_ in [("x3", "x7"), ("x4", "x7")]


def test_products_stay_with_their_lower_terms():
    X, _ = table(200, 12)
    y = X["x0"] * X["x1"] + 0.1 * X["x11"]
    scope = "(x0 + x1 + x2 + x3 + x4)^2"
    selector = FeasibleSolutionSelector(Lasso(0.01), scope=scope, n_features_to_select=3)
    assert selector.fit(X, y).best_features_ == ("x0", "x1", "x0:x1")


@pytest.mark.parametrize("seed", range(4))
def test_a_free_size_never_scores_below_every_unit(seed):
    X, _ = table(120, seed=seed)
    y = X @ 0.75 ** np.arange(16) + np.random.default_rng(seed + 9).normal(0, 0.3, len(X))
    selector = FeasibleSolutionSelector(Lasso(0.001)).fit(X, y)
    assert selector.best_score_ >= selector.baseline_score_ - 1e-9
    assert selector.results_["score"].is_monotonic_decreasing
    thrifty = clone(selector).set_params(tol=0.05).fit(X, y)
    assert len(thrifty.best_features_) < len(selector.best_features_)


@pytest.mark.parametrize(("sizes", "expected"), [((1, 2), {2}), ((6, 9), {6, 9}), (16, {16})])
def test_the_size_stays_in_its_range(sizes, expected):
    selector = FeasibleSolutionSelector(TREE, n_features_to_select=sizes).fit(*table())
    assert set(selector.results_["size"]) <= expected


@pytest.mark.parametrize(("sizes", "expected"), [("auto", 16), (3, 3)])
def test_no_time_still_gives_a_scored_model(sizes, expected):
    selector = FeasibleSolutionSelector(TREE, n_features_to_select=sizes, max_time=0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        selector.fit(*table())
    assert len(selector.best_features_) == expected and selector.stop_reason_ == "max_time"
    assert selector.best_score_ >= selector.baseline_score_


def test_a_time_limit_leaves_time_to_score_a_smaller_subset(monkeypatch):
    """The clock counts fits."""
    monkeypatch.setattr(monitor.Monitor, "elapsed", property(lambda self: self.n_evaluations))
    monkeypatch.setattr(monitor.Monitor, "remaining", property(lambda self: 3.5 - self.elapsed))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        selector = FeasibleSolutionSelector(Lasso(0.001), max_time=1000).fit(*table())
    assert len(selector.elimination_) == 2 and len(selector.best_features_) == 10


def test_the_work_grows_with_the_logarithm_of_the_columns():
    selector = FeasibleSolutionSelector(Lasso(0.01)).fit(*table(200, 400))
    assert selector.n_evaluations_ <= 15
    assert all(after <= 0.7 * before for before, after in pairwise(selector.elimination_["size"]))


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_workers_change_nothing(backend):
    selector = FeasibleSolutionSelector(KNeighborsRegressor(), n_features_to_select=4, cv=3)
    alone = selector.fit(*table(100)).results_
    with parallel_config(backend):
        pd.testing.assert_frame_equal(
            selector.set_params(n_jobs=2).fit(*table(100)).results_, alone
        )


@pytest.mark.parametrize(
    ("model", "n_columns", "options", "is_guided"),
    [
        (TREE, 13, {}, True),
        (TREE, 12, {}, False),
        (TREE, 12, {"search": "guided"}, True),
        (TREE, 13, {"search": "full"}, False),
        (TREE, 13, {"n_starts": 1}, False),
        (LinearRegression(), 13, {}, False),
        (LinearRegression(), 13, {"search": "guided", "cv": None}, True),
    ],
)
def test_which_search_runs(model, n_columns, options, is_guided):
    X, y = table(100, n_columns)
    selector = FeasibleSolutionSelector(model, n_features_to_select=1, **{"cv": 2} | options)
    assert (selector.fit(X, y).results_["note"][0] == "guided") == is_guided
    assert_array_equal(selector.ranking_ == 1, selector.support_)
    if selector.engine_ == "refit":
        baseline = cross_val_score(model, X, y, cv=selector.n_folds_).mean()
        assert selector.baseline_score_ == pytest.approx(baseline)


class Narrow(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        if X.shape[1] > 4:
            raise ValueError("too wide")
        self.model_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_a_model_that_cannot_take_every_unit_is_searched_in_full():
    selector = FeasibleSolutionSelector(Narrow(), n_features_to_select=1, cv=2)
    with pytest.warns(FitFailedWarning, match="too wide"):
        assert selector.fit(*table(80)).best_features_ == ("x3",)
    with pytest.raises(ValueError, match="too wide"):
        selector.set_params(search="guided").fit(*table(80))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "quick"}, "search must be"),
        ({"search": "guided", "scoring": "bic"}, "has no folds"),
        ({"search": "guided", "interactions": True}, "cannot go with interactions"),
    ],
)
def test_a_search_that_cannot_run_says_why(options, message):
    with pytest.raises(ValueError, match=message):
        FeasibleSolutionSelector(LinearRegression(), **options).fit(*table(60))


@pytest.mark.slow
def test_no_booster_is_imported():
    code = """
import sys, numpy as np, sklearn.tree, sklearn_fsa
X = np.random.default_rng(0).normal(size=(50, 14))
sklearn_fsa.FeasibleSolutionSelector(sklearn.tree.DecisionTreeRegressor()).fit(X, X[:, 0])
assert not {"lightgbm", "xgboost"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_each_candidate_stops_early_on_its_own_columns(library):
    (X, y), (X_stop, y_stop) = table(), table(seed=1)
    model = booster(library, n_estimators=200, early_stopping_rounds=2)

    def arguments(names):
        quiet = {"verbose": False} if library == "xgboost" else {}
        return {"eval_set": [(X_stop[list(names)], y_stop)], **quiet}

    selector = FeasibleSolutionSelector(model, cv=3).fit(X, y, **arguments(X))
    names = list(selector.best_features_)
    refit = cross_val_score(model, X[names], y, cv=3, params=arguments(names))
    assert set(USEFUL) <= set(names) and len(names) < 16
    assert selector.best_score_ == pytest.approx(refit.mean())
