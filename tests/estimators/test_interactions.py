"""Interaction searches, against models that are built term by term."""

from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    StatsmodelsEstimator,
    unpenalised_logistic,
)

from ..oracle import MODELS, assert_top, basis, criterion, likelihood, rss, simulate


def table(family, seed=0, gaps=False):
    X, y = simulate(family, 160, 6, seed)
    frame = pd.DataFrame(X * [1, 100, 1, 1, 1, 1] + [0, 500, 0, 0, 0, 0], columns=list("abcdef"))
    frame["c"] = np.array(["low", "mid", "high"])[np.digitize(X[:, 2], [-0.4, 0.4])]
    frame["d"] = X[:, 3] > 0
    if gaps:
        frame.loc[::9, "a"], frame.loc[::7, "c"], frame.loc[:20, "f"] = np.nan, None, np.nan
    return frame, y


def design(frame, terms):
    columns = [np.empty((len(frame), 0))]
    for term in terms:
        block = np.ones((len(frame), 1))
        for name in term:
            factor = pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float)
            block = (block[:, :, None] * factor[:, None]).reshape(len(frame), -1)
        columns.append(block)
    return np.hstack(columns)


def lower_terms(top):
    return sorted({term for order in range(1, len(top)) for term in combinations(top, order)})


def score(name, family, frame, y, top, fixed=()):
    used = [*top, *(name for term in fixed for name in term)]
    rows = frame[used].notna().all(axis=1).to_numpy()
    frame, y = frame[rows], y[rows]
    reduced = design(frame, [*fixed, *lower_terms(top)])
    full = np.c_[reduced, design(frame, [top])]
    term_df, residual_df = (
        basis(full).shape[1] - basis(reduced).shape[1],
        len(y) - basis(full).shape[1],
    )
    if not term_df:
        return None
    if name != "interaction_pvalue":
        return criterion(name, family, full, slice(None), y)
    if family == "gaussian":
        return stats.f.sf(
            (rss(reduced, y) / rss(full, y) - 1) * residual_df / term_df, term_df, residual_df
        )
    return stats.chi2.sf(
        2 * (likelihood(family, full, y)[0] - likelihood(family, reduced, y)[0]), term_df
    )


def every_interaction(name, family, frame, y, tops, fixed=()):
    scores = {top: score(name, family, frame, y, top, fixed) for top in tops}
    return {top: value for top, value in scores.items() if value is not None}


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize(
    ("family", "name", "gaps"),
    [
        ("gaussian", "interaction_pvalue", False),
        ("gaussian", "interaction_pvalue", True),
        ("gaussian", "adj_r2", True),
        ("gaussian", "bic", False),
        ("gaussian", "press", False),
        ("poisson", "interaction_pvalue", True),
        ("poisson", "aic", False),
    ],
)
def test_equals_brute_force(family, name, gaps, order):
    X, y = table(family, gaps=gaps)
    settings = {
        "n_features_to_select": order,
        "scoring": name,
        "interactions": True,
        "min_nonmissing": 1 if gaps else None,
    }
    scores = every_interaction(name, family, X, y, combinations("abcdef", order))
    selector = ExhaustiveSelector(MODELS[family], **settings).fit(X, y)
    assert_top(selector, scores, greater_is_better=name == "adj_r2", rel=1e-6)
    swaps = FeasibleSolutionSelector(MODELS[family], random_state=0, **settings).fit(X, y)
    assert swaps.best_features_ == selector.best_features_


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_squares_beside_a_fixed_interaction(family):
    X, y = table(family)
    selector = ExhaustiveSelector(
        MODELS[family], interactions=True, quadratic=True, fixed_features=[("e", "f")], n_best=20
    )
    tops = combinations_with_replacement("abcd", 2)
    scores = every_interaction("interaction_pvalue", family, X, y, tops, ["e", "f", "ef"])
    assert {("a", "a"), ("c", "c"), ("d", "d")} & scores.keys() == {("a", "a")}
    assert_top(selector.fit(X, y), scores, rel=1e-6)
    np.testing.assert_allclose(
        selector.results_["adjusted_pvalue"], np.minimum(selector.results_["score"] * 10, 1)
    )
    assert "e:f" in selector.get_feature_names_out()


@pytest.mark.parametrize("fixed", [None, ["c"]])
def test_interaction_with(fixed):
    X, y = table("gaussian")
    settings = {"interactions": True, "interaction_with": "c", "fixed_features": fixed}
    tops = [top for top in combinations("abcdef", 2) if "c" in top]
    scores = every_interaction("interaction_pvalue", "gaussian", X, y, tops)
    assert_top(ExhaustiveSelector(LinearRegression(), **settings).fit(X, y), scores)
    swaps = FeasibleSolutionSelector(LinearRegression(), **settings).fit(X, y)
    assert swaps.results_["features"].tolist() == [min(scores, key=scores.get)]


def test_weights_repeat_rows():
    X, y = table("gaussian", gaps=True)
    weights = np.arange(len(y)) % 3
    selector = ExhaustiveSelector(LinearRegression(), interactions=True, min_nonmissing=1)
    repeated = X.loc[X.index.repeat(weights)], y.repeat(weights)
    scores = every_interaction(
        "interaction_pvalue", "gaussian", *repeated, combinations("abcdef", 2)
    )
    assert_top(selector.fit(X, y, weights), scores)


def test_models_with_too_few_rows_are_skipped():
    X, y = table("gaussian", gaps=True)
    y[-1] = np.nan
    selector = ExhaustiveSelector(
        LinearRegression(), interactions=True, min_nonmissing=140, n_best=99
    )
    complete = X[:-1].notna()
    expected = {
        top for top in combinations("abcdef", 2) if complete[list(top)].all(axis=1).sum() >= 140
    }
    assert set(selector.fit(X, y).results_["features"]) == expected
    with pytest.raises(ValueError, match="fewer complete rows than min_nonmissing"):
        selector.set_params(min_nonmissing=160).fit(X, y)
    with pytest.raises(ValueError, match="cannot be compared across different rows"):
        selector.set_params(scoring="aic").fit(X, y)


def test_own_rows_without_interactions():
    X, y = table("gaussian", gaps=True)
    selector = ExhaustiveSelector(LinearRegression(), scoring="adj_r2", min_nonmissing=1).fit(X, y)
    for row in selector.results_.itertuples():
        rows = X[list(row.features)].notna().all(axis=1)
        part = design(X[rows], row.features)
        assert row.score == pytest.approx(
            criterion("adj_r2", "gaussian", part, slice(None), y[rows])
        )


@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeRegressor(max_depth=2, random_state=0)])
def test_the_default_for_other_models_is_the_gain_of_the_top_term(estimator):
    X, y = table("gaussian")
    selector = ExhaustiveSelector(estimator, interactions=True, n_best=4).fit(
        X.drop(columns="d"), y
    )
    for row in selector.results_.itertuples():
        full, reduced = (
            design(X, terms) for terms in ([*row.features, row.features], row.features)
        )
        gain = cross_val_score(estimator, full, y) - cross_val_score(estimator, reduced, y)
        assert row.score == pytest.approx(gain.mean(), abs=1e-8)


def test_a_pvalue_under_any_label_is_adjusted():
    scoring = {"fit": "aic", "p": "interaction_pvalue"}
    selector = ExhaustiveSelector(LinearRegression(), interactions=True, scoring=scoring)
    results = selector.fit(*table("gaussian")).results_
    np.testing.assert_allclose(results["adjusted_pvalue"], np.minimum(15 * results["p"], 1))


def test_a_gain_is_labelled_as_one():
    X, y = table("gaussian")
    selector = ExhaustiveSelector(Ridge(), interactions=True, scoring=[None, "r2"]).fit(X, y)
    results = selector.results_
    assert selector.scoring_ == "r2_gain"
    assert results["r2_gain"].equals(results["score"])
    assert results["r2"][0] == pytest.approx(
        cross_val_score(Ridge(), selector.transform(X), y).mean()
    )
    classifier = ExhaustiveSelector(LogisticRegression(), interactions=True).fit(X, y > 0)
    assert "by roc_auc_gain" in classifier.summary()


def test_a_refitted_likelihood_model():
    X, y = table("poisson")
    estimator = StatsmodelsEstimator(
        sm.GLM, model_params={"family": sm.families.NegativeBinomial(alpha=0.3)}
    )
    selector = ExhaustiveSelector(estimator, interactions=True, n_best=3).fit(X, y)
    assert selector.engine_ == "refit"
    for row in selector.results_.itertuples():
        full, reduced = (
            sm.GLM(y, sm.add_constant(design(X, terms)), estimator.model_params["family"]).fit()
            for terms in ([*row.features, row.features], row.features)
        )
        expected = stats.chi2.sf(2 * (full.llf - reduced.llf), full.df_model - reduced.df_model)
        assert row.score == pytest.approx(expected, rel=1e-5)


def test_transform_gives_the_products():
    X, y = table("gaussian")
    selector = ExhaustiveSelector(
        LinearRegression(), interactions=True, interaction_with=["b", "c"], fixed_features="f"
    )
    result = selector.fit(X, y).transform(X)
    assert result.columns.tolist() == ["b", "c[low]", "c[mid]", "f", "b:c[low]", "b:c[mid]"]
    np.testing.assert_array_equal(result, design(X, ["b", "c", "f", "bc"]))
    np.testing.assert_allclose(
        selector.predict(X), basis(result.to_numpy()) @ (basis(result.to_numpy()).T @ y)
    )


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("shift", [1e3, 1e5])
def test_factors_far_from_zero(order, shift):
    X, y = simulate("gaussian", 100, 4, 0)
    y = y + X[:, :order].prod(axis=1)
    selector = ExhaustiveSelector(
        LinearRegression(), n_features_to_select=order, interactions=True, scoring="rss"
    )
    moved = X + shift ** (2 / order)
    expected = selector.fit(X, y).best_score_
    assert selector.fit(moved, y).best_score_ == pytest.approx(expected, rel=1e-8)
    assert np.sum((y - selector.predict(moved)) ** 2) == pytest.approx(expected, rel=1e-4)


def test_a_fixed_interaction_far_from_zero():
    X, y = simulate("gaussian", 100, 4, 0)
    selector = ExhaustiveSelector(LinearRegression(), fixed_features=[(0, 1)])
    expected = selector.fit(X, y).results_["score"]
    np.testing.assert_allclose(selector.fit(X + 1e8, y).results_["score"], expected, rtol=1e-7)


def test_integer_products_do_not_overflow():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2**40, (80, 4)), columns=list("abcd"))
    y = X["b"] / 2**40 * X["d"] / 2**40 + rng.normal(0, 0.01, 80)
    selector = ExhaustiveSelector(LinearRegression(), interactions=True).fit(X, y)
    np.testing.assert_allclose(selector.transform(X)["b:d"], X["b"].astype(float) * X["d"])
    assert selector.score(X, y) > 0.99


def test_empty_cells_lower_the_degrees_of_freedom():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("uvw"), (120, 3)), columns=list("abc"))
    X.loc[(X["a"] == "v") & (X["b"] == "w"), "b"] = "u"
    y = rng.normal(size=120)
    scores = every_interaction("interaction_pvalue", "gaussian", X, y, combinations("abc", 2))
    unused_level = X.astype(pd.CategoricalDtype(list("tuvw")))
    assert_top(
        ExhaustiveSelector(LinearRegression(), interactions=True).fit(unused_level, y), scores
    )


def test_pvalues_that_underflow_are_still_ranked():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    X[:, 0] = X[:, 3] + 0.1 * X[:, 0]
    y = X[:, 2] * X[:, 3] + 0.01 * rng.normal(size=5000)
    results = ExhaustiveSelector(LinearRegression(), interactions=True).fit(X, y).results_
    assert results["score"].tolist()[:2] == [0, 0]
    assert results["features"].tolist()[:2] == [("x2", "x3"), ("x0", "x2")]


@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(), LogisticRegression(), unpenalised_logistic()]
)
@pytest.mark.parametrize("kind", [FeasibleSolutionSelector, ExhaustiveSelector])
def test_a_planted_interaction_helps_the_next_step(kind, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 50))
    y = 2 * X[:, 3] + 2 * X[:, 8] + 1.5 * X[:, 20] * X[:, 41] + rng.normal(size=900)
    y = y > 0 if isinstance(model, LogisticRegression) else y
    train, test = (X[:500], y[:500]), (X[500:], y[500:])
    seed = {"random_state": 0} if kind is FeasibleSolutionSelector else {}
    pipeline = make_pipeline(kind(model, interactions=True, **seed), clone(model)).fit(*train)
    assert pipeline[0].best_features_ == ("x20", "x41")
    without = clone(model).fit(train[0][:, [20, 41]], train[1]).score(test[0][:, [20, 41]], test[1])
    assert pipeline.score(*test) > without + 0.05
    pipeline[0].set_params(fixed_features=[3, 8])
    assert pipeline.fit(*train).score(*test) > clone(model).fit(*train).score(*test) + 0.05


def test_a_fixed_column_that_comes_last_with_each_models_own_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abz"))
    y = X["a"] + 3 * X["z"] + rng.normal(size=80)
    selector = ExhaustiveSelector(
        LinearRegression(), n_features_to_select=1, scoring="adj_r2", fixed_features=["z"]
    )
    expected = selector.fit(X, y).results_
    pd.testing.assert_frame_equal(
        selector.set_params(min_nonmissing=1).fit(X, y).results_, expected
    )
