"""Stepwise paths against R, SequentialFeatureSelector and a plain search by refitting."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_wine
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_fsa import GAMLSSRegressor, StepwiseGAICSelector, unpenalised_logistic

from ..datasets import load, reference

pytestmark = pytest.mark.filterwarnings("error", "ignore:scipy.optimize:DeprecationWarning")
CASES = reference("stepwise")
MODELS = {"least squares": LinearRegression(), "logistic": unpenalised_logistic()}
AIR_SCOPE = "Wind + Temp + Wind:Temp + ti(Wind) + ti(Temp) + ti(Wind, Temp) | ."


def unordered(terms):
    return {frozenset(term.split(":")) for term in terms}


def gaic(model, penalty=2):
    return model.deviance_ + penalty * model.df_


def steps(selector):
    return list(selector.path_[["move", "parameter", "term"]][1:].itertuples(False, None))


@pytest.mark.parametrize("name", CASES)
def test_path_is_rs(name):
    case = CASES[name]
    selector = StepwiseGAICSelector(
        MODELS.get(case["model"]) or GAMLSSRegressor(case["model"]),
        scope=None if case["scope"] == "every column" else case["scope"],
        penalty=case["penalty"],
        strategy=case["strategy"],
    ).fit(*load(case["data"], case["target"]))
    terms = case["terms"] if isinstance(case["terms"], dict) else {"mu": case["terms"]}
    assert {k: unordered(v) for k, v in selector.terms_.items()} == {
        k: unordered(v) for k, v in terms.items()
    }
    assert selector.best_score_ == pytest.approx(case["gaic"], abs=1e-4)
    if "moves" in case:
        signs = {"add": "+", "drop": "-"}
        assert [f"{signs[move]} {term}" for move, _, term in steps(selector)] == case["moves"]


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    ("estimator", "scoring", "loader"),
    [
        (LinearRegression(), "r2", load_diabetes),
        (Ridge(0.1), "neg_mean_absolute_error", load_diabetes),
        (KNeighborsRegressor(), "r2", load_diabetes),
        (DecisionTreeClassifier(max_depth=1, random_state=0), "accuracy", load_wine),
        (make_pipeline(StandardScaler(), LogisticRegression()), "neg_log_loss", load_wine),
    ],
)
def test_selects_what_sequential_feature_selector_does(estimator, scoring, loader, direction):
    X, y = loader(return_X_y=True)
    settings = {"n_features_to_select": 3, "scoring": scoring, "cv": 3}
    theirs = SequentialFeatureSelector(estimator, direction=direction, **settings).fit(X[:, :7], y)
    ours = StepwiseGAICSelector(estimator, strategy=direction, **settings).fit(X[:, :7], y)
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.transform(X[:, :7]), theirs.transform(X[:, :7]))


def simulate(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["a", "b", "c"])
    X["c"] = X["a"] + X["b"] + 0.7 * X["c"]
    X["g"] = rng.choice(["u", "v", "w"], 150)
    mean = 0.4 * (X["a"] + X["b"]) + 0.4 * X["a"] * (X["g"] == "v")
    shape = 4 * np.exp(0.4 * X["b"])
    return X, rng.gamma(shape, np.exp(mean) / shape)


def plain_search(X, y, family, offered, strategy):
    """Refit every neighbour that keeps the hierarchy, and take the best."""

    def score(model):
        parts = (" + ".join(["1", *(t for p, t in model if p == k)]) for k in ("mu", "sigma"))
        return gaic(GAMLSSRegressor(family, " | ".join(parts)).fit(X, y))

    def neighbours(model):
        adds, drops = [model | {e} for e in offered - model], [model - {e} for e in model]
        swaps = [model - {a} | {b} for a in model for b in offered - model if a[0] == b[0]]
        found = {"forward": adds, "backward": drops, "both": adds + drops}
        for each in found.get(strategy, adds + drops + swaps):
            if all((p, factor) in each for p, term in each for factor in term.split(":")):
                yield each

    model = offered if strategy == "backward" else frozenset()
    scores = [score(model)]
    while True:
        rivals = {each: score(each) for each in neighbours(model)}
        if min(rivals.values()) >= scores[-1]:
            return model, scores
        model = min(rivals, key=rivals.get)
        scores.append(rivals[model])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "family", "seed"),
    [("forward", "WEI", 0), ("backward", "LOGNO", 1), ("both", "GA", 2), ("all", "IG", 3)],
)
def test_path_is_that_of_refitting(strategy, family, seed):
    X, y = simulate(seed)
    offered = {"mu": ["a", "b", "c", "g", "a:g"], "sigma": ["a", "b", "a:b"]}
    scope = " | ".join(map(" + ".join, offered.values()))
    entries = frozenset((p, term) for p, terms in offered.items() for term in terms)
    model, scores = plain_search(X, y, family, entries, strategy)
    selector = StepwiseGAICSelector(GAMLSSRegressor(family), scope=scope, strategy=strategy)
    assert_allclose(selector.fit(X, y).path_["score"], scores, rtol=1e-8)
    assert {(p, term) for p, terms in selector.terms_.items() for term in terms} == model
    assert gaic(selector.estimator_) == pytest.approx(selector.best_score_, rel=1e-10)
    assert selector.estimator_.get_params()["method"] == "rs"


@pytest.mark.parametrize("strategy", ["forward", "backward", "replace", "both", "all"])
@pytest.mark.parametrize("size", ["auto", 5])
def test_hierarchy_and_fixed_terms_hold_in_every_model(strategy, size):
    X, y = simulate(4)
    selector = StepwiseGAICSelector(
        LinearRegression(),
        scope="(a + b + c + g)^3",
        fixed_features=[("c", "b")],
        strategy=strategy,
        n_features_to_select=size,
    ).fit(X, np.log(y) + X["a"] * X["b"] * X["c"])
    assert {"b", "c", "b:c"} <= set(selector.terms_["mu"]) - set(selector.best_features_)
    assert size == "auto" or len(selector.best_features_) == size
    for features in selector.results_["features"]:
        model = unordered([*features, "b", "c", "b:c"])
        assert all(
            frozenset(lower) in model
            for term in model
            for lower in combinations(term, max(len(term) - 1, 1))
        )


def test_exchange_undoes_a_greedy_choice():
    X, _ = simulate(0)
    y = X["a"] + X["b"] + np.random.default_rng(1).normal(0, 0.1, 150)
    forward, exchanging = (
        StepwiseGAICSelector(LinearRegression(), strategy=each, n_features_to_select=2).fit(X, y)
        for each in ("forward", "both")
    )
    assert "c" in forward.best_features_
    assert exchanging.best_features_ == ("a", "b")
    assert exchanging.path_.iloc[-1][["move", "replaced"]].tolist() == ["replace", "c"]
    assert exchanging.results_["size"].tolist() == [2, 2]


def test_keep_order_finishes_one_parameter_first():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    y = rng.normal(0.5 * X["a"], np.exp(0.7 * X["b"]))

    def parameters(**settings):
        selector = StepwiseGAICSelector(GAMLSSRegressor(), penalty="bic", **settings).fit(X, y)
        assert selector.terms_ == {"mu": ("a",), "sigma": ("b",)}
        return selector.path_["parameter"][1:].tolist()

    assert parameters() == ["sigma", "mu"]
    assert parameters(keep_order=True) == ["mu", "sigma"]
    assert parameters(keep_order=True, n_features_to_select=2) == ["mu", "sigma"]
    assert parameters(keep_order=True, strategy="backward") == ["sigma", "sigma", "mu", "mu"]


@pytest.fixture(scope="module")
def curved():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (300, 3)), columns=["a", "b", "c"])
    return X, rng.normal(2 * np.cos(2 * X["a"]) + 0.5 * X["b"], 0.5)


def test_linear_strategies_run_first_and_move_no_smooth(curved):
    def moves(strategy, **settings):
        selector = StepwiseGAICSelector(
            GAMLSSRegressor(), scope="b + c + s(a) + s(b)", penalty="bic", strategy=strategy
        )
        return [
            (move, term) for move, _, term in steps(selector.set_params(**settings).fit(*curved))
        ]

    assert moves("both") == [("add", "s(a)"), ("add", "b")]
    assert moves(["both", "both.linear"]) == [("add", "b"), ("add", "s(a)")]
    for strategy in ("forward.linear", "all.linear", "replace.linear"):
        assert moves(strategy) == [("add", "b")]
    assert moves("backward.linear") == [("drop", "c")]
    assert sorted(moves("backward")) == [("drop", "c"), ("drop", "s(b)")]
    with pytest.raises(ValueError, match="moves no smooth"):
        moves("forward.linear", n_features_to_select=3)


@pytest.mark.slow
def test_smooths_predict():
    X, y = load("air", "Ozone")
    selector = StepwiseGAICSelector(GAMLSSRegressor("GA"), scope=AIR_SCOPE, penalty=2)
    folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
    assert sum(selector.fit(X[~f], y[~f]).log_likelihood(X[f], y[f]) for f in folds) > -510


def test_selection_with_smooths_is_its_formula():
    X, y = load("air", "Ozone")
    selector = StepwiseGAICSelector(GAMLSSRegressor("GA"), scope=AIR_SCOPE).fit(X, y)
    assert "ti(" in selector.formula_
    assert (np.diff(selector.path_["score"]) < 0).all()
    assert selector.results_["formula"][0] == selector.formula_ == selector.estimator_.formula
    refitted = GAMLSSRegressor("GA", selector.formula_, "cg").fit(X, y)
    assert gaic(refitted) == pytest.approx(selector.best_score_, rel=1e-8)
    assert_allclose(selector.predict_parameters(X), refitted.predict_parameters(X))
    assert_allclose(selector.predict_quantiles(X, 0.9), refitted.predict_quantiles(X, 0.9))
    other = selector.with_solution(-1, X, y)
    assert (other.terms_, other.formula_) == ({"mu": ("Temp",), "sigma": ()}, "Temp | 1")
    assert gaic(other.estimator_) == pytest.approx(other.best_score_)
    for each in (selector, other):
        assert f"The best model is {selector.formula_}." in each.summary()


def test_transform_gives_each_term_once(curved):
    X, y = curved
    selector = StepwiseGAICSelector(
        GAMLSSRegressor(), scope="s(a, k=5) + c + b", fixed_features="b:c | b", penalty="bic"
    ).fit(X, y)
    assert selector.terms_ == {"mu": ("c", "b", "c:b", "s(a, k=5)"), "sigma": ("b",)}
    assert selector.best_features_ == ("s(a, k=5)",)
    design = selector.transform(X)
    names = ["c", "b", "c:b", *(f"s(a, k=5)[{number}]" for number in range(1, 5))]
    assert design.columns.tolist() == selector.get_feature_names_out().tolist() == names
    assert_allclose(design["c:b"], X["b"] * X["c"])
    assert_allclose(
        LinearRegression().fit(design, y).predict(design), selector.predict(X), atol=0.2
    )


def test_without_a_scope_every_unit_is_offered_to_every_parameter():
    X, y = simulate(2)
    selector = StepwiseGAICSelector(GAMLSSRegressor("GA"), feature_groups={"ab": ["a", "b"]})
    spelled = StepwiseGAICSelector(GAMLSSRegressor("GA"), scope=". | .")
    spelled.set_params(feature_groups=selector.feature_groups).fit(X, y)
    assert selector.fit(X, y).terms_ == spelled.terms_
    assert "ab" in selector.terms_["sigma"]
    assert selector.best_features_.count("ab") == 1
    assert gaic(selector.estimator_) == pytest.approx(selector.best_score_)
    pd.testing.assert_frame_equal(selector.transform(X), X.loc[:, selector.support_])


def log_likelihood(model, X, y):
    return model.log_likelihood(X, y)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error", log_likelihood])
def test_cross_validated_scores_are_those_of_refits(curved, scoring):
    selector = StepwiseGAICSelector(
        GAMLSSRegressor(), scope="b + c + s(a) | c", scoring=scoring, cv=KFold(3)
    ).fit(*curved)
    assert {"b", "s(a)"} <= set(selector.terms_["mu"])
    for formula, score in selector.results_[["formula", "score"]].to_numpy():
        model = GAMLSSRegressor(formula=formula, method="cg")
        refits = cross_val_score(model, *curved, scoring=scoring, cv=KFold(3))
        assert score == pytest.approx(refits.mean(), rel=1e-6)


@pytest.mark.parametrize("estimator", [LinearRegression(), GAMLSSRegressor()])
def test_penalties_and_other_criteria(estimator):
    X, y = load("hitters", "Salary")
    scope = "Hits + Walks + CRBI + Division + Errors"
    selector = StepwiseGAICSelector(estimator, scope=scope, scoring=["gaic", "aic", "bic"])
    results = selector.set_params(penalty=np.log(len(y))).fit(X, y).results_
    assert_allclose(results["score"], results["bic"])
    assert_allclose(results["bic"] - results["aic"], (np.log(len(y)) - 2) * (results["size"] + 2))
    by_name = StepwiseGAICSelector(estimator, scope=scope, penalty="bic").fit(X, y)
    assert by_name.best_score_ == pytest.approx(selector.best_score_)
    default = StepwiseGAICSelector(estimator, scope=scope).fit(X, y)
    assert default.scoring_ == "gaic"
    assert default.path_["df"].tolist() == list(range(2, 2 + len(default.path_)))
