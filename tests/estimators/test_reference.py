"""Answers from R. `tests/data/README.md` credits the tables."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GroupSubsetSelector,
    StatsmodelsEstimator,
)

from ..datasets import load, reference
from ..oracle import MODELS

EXHAUSTIVE, CRITERIA = reference("exhaustive"), reference("criteria")
ESTIMATORS = {"least squares": "gaussian", "logistic": "binomial", "poisson": "poisson"}


def assert_ranking(results, ranking, sign=1, rel=1e-9):
    assert [set(row) for row in results["features"]] == [set(r["features"]) for r in ranking]
    assert (sign * results["score"]).tolist() == pytest.approx(
        [r["score"] for r in ranking], rel=rel, abs=0
    )


def test_aic_on_mtcars():
    selector = ExhaustiveSelector(LinearRegression(), scoring="aic").fit(*load("mtcars", "mpg"))
    assert selector.best_features_ == ("wt", "qsec", "am")
    assert selector.best_score_ == pytest.approx(154.1194, abs=5e-5)
    assert (selector.scoring_, selector.engine_) == ("aic", "least_squares")
    assert (selector.n_subsets_, selector.optimal_, selector.stop_reason_) == (
        1023,
        True,
        "finished",
    )
    assert selector.results_["delta"].tolist()[:2] == pytest.approx(
        [0, 154.327368601 - 154.119370869]
    )


@pytest.mark.parametrize(
    "name", ["mtcars_aic", "pima_aic", "birthwt_bic_fixed", "quine_poisson_aic", "diabetes64_bic"]
)
def test_rankings_by_a_criterion(name):
    case = EXHAUSTIVE[name]
    selector = ExhaustiveSelector(
        MODELS[ESTIMATORS[case["model"]]],
        scoring=case["scoring"],
        fixed_features=case.get("fixed"),
        n_best=len(case["ranking"]),
    )
    assert_ranking(selector.fit(*load(case["data"], case["target"])).results_, case["ranking"])
    assert selector.optimal_


def test_a_test_set():
    case, (X, y) = EXHAUSTIVE["mtcars_holdout_mse"], load("mtcars", "mpg")
    split = np.setdiff1d(np.arange(len(y)), case["test_rows"]), case["test_rows"]
    selector = ExhaustiveSelector(LinearRegression(), scoring="neg_mean_squared_error", cv=[split])
    assert_ranking(selector.fit(X, y).results_, case["ranking"], sign=-1)


def test_best_of_each_size():
    selector = ExhaustiveSelector(LinearRegression(), scoring="rss", n_best=1, per_size=True)
    results = selector.fit(*load("hitters", "Salary")).results_.sort_values("size")
    assert_ranking(results, EXHAUSTIVE["hitters_rss_per_size"]["ranking"])


@pytest.mark.parametrize(("table", "bound"), [("unconstrained", None), ("nonnegative", 0)])
def test_groups(table, bound):
    case, (X, y) = reference("groups"), load("groups", "y")
    selector = GroupSubsetSelector(
        LinearRegression(),
        n_features_to_select=(1, 3),
        scoring="rss",
        feature_groups=case["feature_groups"],
        fixed_features=case["fixed"],
        n_best=2,
        lower_bounds=bound,
    )
    results = selector.fit(X, y).results_.sort_values(["size", "score"])
    assert_ranking(results, case[table])
    for row in results.itertuples():
        columns = ["x0", *(c for group in row.features for c in case["feature_groups"][group])]
        refit = LinearRegression().fit(X[columns], y)
        assert row.coef == pytest.approx(dict(zip(columns, refit.coef_, strict=True)))
        assert row.intercept == pytest.approx(refit.intercept_)


def only_model(estimator, X, y, scoring, interactions=False, **arguments):
    """The results of a search whose only subset is all of X."""
    selector = ExhaustiveSelector(
        estimator, n_features_to_select=X.shape[1], scoring=scoring, interactions=interactions
    )
    return selector.fit(X, y, **arguments).results_.iloc[0]


class Refitted(LinearRegression):
    """No engine stands in for a subclass."""


@pytest.mark.parametrize(
    "estimator", [LinearRegression(), Refitted(), StatsmodelsEstimator(sm.OLS)]
)
def test_least_squares_criteria(estimator):
    X, y = load("mtcars", "mpg")
    expected = CRITERIA["mtcars_wt_qsec_am"]
    names = ["aic", "bic", "aicc", "rss", "adj_r2", "cp", "press", "r2"]
    selector = FeasibleSolutionSelector(
        estimator,
        n_features_to_select=3,
        scoring=names,
        cv="train",
        n_starts=1,
        initial_features=["wt", "qsec", "am"],
    )
    row = selector.fit(X, y).results_.iloc[0]
    assert selector.initial_is_feasible_
    assert row[names].to_dict() == pytest.approx({name: expected[name] for name in names}, rel=1e-9)
    weighted = only_model(
        estimator, X[["wt", "qsec", "am"]], y, ["aic", "bic"], sample_weight=X["carb"]
    )
    for name in ("aic", "bic"):
        assert weighted[name] == pytest.approx(CRITERIA["mtcars_weighted_by_carb"][name], rel=1e-9)


@pytest.mark.parametrize("by_statsmodels", [False, True])
@pytest.mark.parametrize(
    ("name", "family", "table", "columns"),
    [
        ("mtcars_interaction", "gaussian", ("mtcars", "mpg"), ["wt", "hp"]),
        ("mtcars_three_way", "gaussian", ("mtcars", "mpg"), ["wt", "hp", "qsec"]),
        ("birthwt_factor_interaction", "binomial", ("birthwt", "low"), ["race", "smoke"]),
        ("pima_interaction", "binomial", ("pima_tr", "type"), ["glu", "bmi"]),
    ],
)
def test_interaction_criteria(name, family, table, columns, by_statsmodels):
    X, y = load(*table)
    expected = {key: value for key, value in CRITERIA[name].items() if key != "model"}
    estimator = MODELS[family]
    if by_statsmodels:
        estimator = StatsmodelsEstimator(sm.OLS if family == "gaussian" else sm.Logit)
    for scoring, value in expected.items():
        row = only_model(estimator, X[columns], y, scoring, interactions=True)
        assert row["score"] == pytest.approx(value, rel=1e-7)


def test_gamma_aic():
    X, y = load("mtcars", "mpg")
    row = only_model(MODELS["gamma"], X[["wt", "hp"]], y, "aic")
    assert row["score"] == pytest.approx(CRITERIA["mtcars_gamma"]["aic"], rel=1e-9)


def test_qicu():
    X, y = load("respiratory", "outcome")
    settings = {"family": sm.families.Binomial(), "cov_struct": sm.cov_struct.Exchangeable()}
    estimator = StatsmodelsEstimator(sm.GEE, model_params=settings)
    row = only_model(estimator, X[["treat", "baseline"]], y, "qicu", groups=X["subject"])
    assert row["score"] == pytest.approx(CRITERIA["respiratory_gee"]["qicu"], rel=1e-8)


def test_cox_ranking():
    selector = ExhaustiveSelector(StatsmodelsEstimator(sm.PHReg), n_best=3)
    results = selector.fit(*load("lung", ["time", "status"])).results_
    assert_ranking(results, CRITERIA["lung_cox"]["ranking"])


def census_solutions(order):
    selector = FeasibleSolutionSelector(
        LinearRegression(),
        n_features_to_select=order,
        interactions=True,
        min_nonmissing=1,
        n_starts=200,
        random_state=0,
    )
    return selector.fit(*load("census", "y")).results_


def test_census_two_way_solutions_are_the_papers():
    expected = reference("census_interactions")["two_way_feasible_solutions"]
    assert_ranking(census_solutions(2), expected, rel=1e-6)


def test_census_three_way():
    known = reference("census_interactions")["three_way_feasible_solutions"]
    pvalues = {frozenset(row["features"]): row["score"] for row in known}
    for row in census_solutions(3).itertuples():
        assert row.score == pytest.approx(pvalues[frozenset(row.features)], rel=1e-6, abs=0)
    selector = ExhaustiveSelector(
        LinearRegression(), n_features_to_select=3, interactions=True, min_nonmissing=1, n_best=1
    )
    assert_ranking(selector.fit(*load("census", "y")).results_, known[:1], rel=1e-6)
    assert (selector.n_subsets_, selector.optimal_) == (47_905, True)
    assert selector.results_["adjusted_pvalue"][0] == selector.best_score_ * 47_905
