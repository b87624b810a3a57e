"""The swap search."""

import time

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

from benchmarks.workloads import noise
from sklearn_fsa import ExhaustiveSelector, FeasibleSolutionSelector
from sklearn_fsa._engines.base import Engine
from sklearn_fsa._engines.glm import screen as glm_screen
from sklearn_fsa._engines.glm.solver import GLMSolver

from ..oracle import MODELS, criterion, every_subset, rss, simulate
from .test_exact import awkward_problem

pytestmark = pytest.mark.filterwarnings("ignore:The empty model", "ignore:.*at the cap")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("family", "name"), [("gaussian", "aic"), ("gaussian", "press"), ("poisson", "bic")]
)
def test_no_single_move_improves_a_solution(family, name, seed):
    X, y, _, settings = awkward_problem(family, 7, seed)
    del settings["n_best"], settings["per_size"]
    selector = FeasibleSolutionSelector(MODELS[family], scoring=name, random_state=seed, **settings)
    low, high = settings["n_features_to_select"]
    scores = every_subset(
        lambda columns, _: criterion(name, family, X, columns, y),
        X,
        settings["feature_groups"],
        range(low, high + 1),
        settings["fixed_features"],
    )
    for row in selector.fit(X, y).results_.itertuples():
        assert row.score == pytest.approx(scores[row.features], rel=1e-8)
        chosen = set(row.features)
        near = [
            v for s, v in scores.items() if len(chosen - set(s)) < 2 and len(set(s) - chosen) < 2
        ]
        assert min(near) >= row.score * (1 - 1e-8)
    assert selector.results_["times"].sum() == len(selector.starts_)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [(LinearRegression(), "bic"), (LinearRegression(), "r2"), (Ridge(), "r2")],
)
def test_whole_neighbourhoods_equal_single_fits(estimator, scoring, seed, monkeypatch):
    X, y, weights, settings = awkward_problem("gaussian", [15, 140][seed % 6 == 5], seed)
    del settings["n_best"], settings["per_size"]
    settings["n_features_to_select"] = [(1, 6), 3][seed // 6]
    selector = FeasibleSolutionSelector(
        estimator, scoring=scoring, n_starts=4, random_state=0, **settings
    )
    assert_screening_is_exact(selector, monkeypatch, X, y, weights)


@pytest.mark.filterwarnings("ignore:The best model shows separation")
@pytest.mark.parametrize("seed", [*range(7), 85])  # The last adds a partly dependent group.
@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma"])
def test_bounded_swaps_equal_single_fits(family, seed, monkeypatch):
    X, y, weights, settings = awkward_problem(family, 12, seed, n_rows=[150, 400][seed % 2])
    del settings["n_best"], settings["per_size"]
    selector = FeasibleSolutionSelector(MODELS[family], n_starts=4, random_state=0, **settings)
    monkeypatch.setattr(glm_screen, "_PRODUCTS", [0, 10**9][seed % 3 > 0])  # Whole, or in parts.
    monkeypatch.setattr(glm_screen, "_FEW_PRODUCTS", 0)
    monkeypatch.setattr(GLMSolver, "plain_seconds", 0.0)
    assert_screening_is_exact(selector, monkeypatch, X, y, weights)


def assert_screening_is_exact(selector, monkeypatch, *data):
    screened = selector.fit(*data).starts_
    monkeypatch.setattr(Engine, "screen", None)
    plain = selector.fit(*data).starts_
    assert screened.drop(columns="score").equals(plain.drop(columns="score"))


def test_each_swap_is_the_best_one_among_thousands():
    X, y = simulate("gaussian", 40, 1500, 0)
    subset, n_swaps = [0, 1, 2, 3], 0
    selector = FeasibleSolutionSelector(
        LinearRegression(), n_features_to_select=4, n_starts=1, initial_features=subset
    )
    while True:
        options = []
        for kept in ([unit for unit in subset if unit != dropped] for dropped in subset):
            basis = np.linalg.qr(np.c_[np.ones(40), X[:, kept]]).Q
            rest, residual = X - basis @ (basis.T @ X), y - basis @ (basis.T @ y)
            gains = (residual @ rest) ** 2 / np.maximum(np.sum(rest**2, axis=0), 1e-9)
            options.append(sorted([*kept, gains.argmax()]))
        if (best := min(options, key=lambda option: rss(X[:, option], y))) == subset:
            break
        subset, n_swaps = best, n_swaps + 1
    assert selector.fit(X, y).get_support(indices=True).tolist() == subset
    assert (selector.starts_["n_swaps"][0], selector.initial_is_feasible_) == (n_swaps, False)


@pytest.mark.parametrize(
    "estimator", [LinearRegression(), DecisionTreeRegressor(max_depth=2, random_state=0)]
)
def test_the_first_start_is_forward_selection(estimator):
    X, y = simulate("gaussian", 80, 6, 3)
    selector = FeasibleSolutionSelector(estimator, n_features_to_select=2, cv=5, n_starts=1).fit(
        X, y
    )
    forward = SequentialFeatureSelector(estimator, n_features_to_select=2).fit(X, y)
    assert selector.starts_["start"][0] == tuple(forward.get_feature_names_out())


@pytest.mark.filterwarnings("ignore:The search reached max_time")
@pytest.mark.parametrize("max_time", [0, 0.12])
def test_a_start_is_not_given_up_for_a_worse_subset_when_time_runs_out(max_time):
    def slow(model, X, y):
        time.sleep(0.05)
        return model.score(X, y)

    X, y = load_diabetes(return_X_y=True, as_frame=True)
    settings = {"n_features_to_select": 2, "initial_features": ["bmi", "s5"], "n_starts": 1}
    selector = FeasibleSolutionSelector(
        LinearRegression(), scoring=slow, cv="train", max_time=max_time, **settings
    )
    assert selector.fit(X, y).best_features_ == ("bmi", "s5")


def test_default_starts_follow_the_engine():
    X, y = simulate("binomial", 60, 4, 0)
    for estimator, count in (
        (LinearRegression(), 25),  # They agree, so a quarter of the 100 and of the 20 is enough.
        (LogisticRegression(), 5),
        (DecisionTreeRegressor(), 3),
    ):
        assert len(FeasibleSolutionSelector(estimator, random_state=0).fit(X, y).starts_) == count


def test_each_scoring_of_a_list_runs_the_starts():
    X, y = simulate("gaussian", 100, 12, 3)
    settings = {"n_starts": 5, "random_state": 0}
    both = FeasibleSolutionSelector(LinearRegression(), scoring=["aic", "bic"], **settings).fit(
        X, y
    )
    for name, starts in both.starts_.groupby("scoring"):
        alone = FeasibleSolutionSelector(LinearRegression(), scoring=name, **settings).fit(X, y)
        assert starts["solution"].tolist() == alone.starts_["solution"].tolist()
        assert starts["score"].tolist() == pytest.approx(alone.starts_["score"].tolist())
        assert both.results_[name].min() == pytest.approx(alone.best_score_)
    assert both.results_["score"].equals(both.results_["aic"])
    assert both.results_["bic"].idxmin() > 0


@pytest.mark.slow
def test_default_starts_find_the_proven_best():
    found = 0
    for seed, n_columns in enumerate(np.repeat([150, 250, 350, 450, 650, 750, 850], 25)):
        X, y = noise(n_columns, seed)
        exact = ExhaustiveSelector(LinearRegression(), n_features_to_select=3, n_best=1).fit(X, y)
        swap = FeasibleSolutionSelector(LinearRegression(), n_features_to_select=3, random_state=0)
        found += swap.fit(X, y).best_features_ == exact.best_features_
    assert found >= 174
