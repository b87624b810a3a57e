"""`tol`, and where a stepwise search starts, against refits and equivalent searches."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import cross_val_score

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    StepwiseGAICSelector,
    unpenalised_logistic,
)

OLS = LinearRegression()


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(150, 8)) + rng.normal(size=(150, 1)), columns=list("abcdefgh")
    )
    return X, X @ 0.6 ** np.arange(8) + rng.normal(0, 0.7, 150)


@pytest.mark.parametrize("model", [OLS, Lasso(0.01)], ids=["screened", "refitted"])
@pytest.mark.parametrize("tol", [0.005, 0.05])
def test_forward_steps_stop_where_scikit_learns_do(model, tol):
    X, y = table()
    theirs = SequentialFeatureSelector(model, tol=tol, cv=3).fit(X, y)
    ours = StepwiseGAICSelector(model, strategy="forward", tol=tol, cv=3).fit(X, y)
    assert ours.support_.tolist() == theirs.support_.tolist()


@pytest.mark.parametrize("strategy", ["both", "backward", "all"])
@pytest.mark.parametrize("is_binary", [False, True])
def test_tol_under_aic_is_a_higher_penalty(strategy, is_binary):
    X, y = table()
    model, y = (unpenalised_logistic(), y > 0) if is_binary else (OLS, y)
    by_tol = StepwiseGAICSelector(model, strategy=strategy, penalty=2, tol=9).fit(X, y)
    by_penalty = StepwiseGAICSelector(model, strategy=strategy, penalty=11).fit(X, y)
    assert by_tol.path_["term"].tolist() == by_penalty.path_["term"].tolist()
    assert by_tol.best_features_ == by_penalty.best_features_


@pytest.mark.parametrize("tol", [8, 30])
def test_the_swap_search_finds_the_best_subset_net_of_tol(tol):
    X, y = table(1)

    def aic(names, cost):
        columns = np.column_stack([np.ones(len(X)), X[list(names)]])
        return len(X) * np.log(np.linalg.lstsq(columns, y)[1][0]) + (2 + cost) * len(names)

    every = [names for size in range(1, 9) for names in combinations(X, size)]
    expected, plain = (min(every, key=partial(aic, cost=cost)) for cost in (tol, 0))
    selector = FeasibleSolutionSelector(OLS, scoring="aic", tol=tol, random_state=0).fit(X, y)
    assert selector.best_features_ == expected != plain


@pytest.mark.parametrize("model", [OLS, Lasso(0.01)], ids=["screened", "refitted"])
def test_1se_adds_only_what_gains_a_standard_error(model):
    X, y = table()
    plain = (
        StepwiseGAICSelector(model, strategy="forward", cv=5).fit(X, y).path_["term"][1:].tolist()
    )
    scores = [cross_val_score(model, X[plain[:k]], y) for k in range(1, len(plain) + 1)]
    gains = np.diff(scores, axis=0)
    size = 1 + np.argmax(gains.mean(axis=1) <= gains.std(axis=1, ddof=1) / np.sqrt(5))
    selector = StepwiseGAICSelector(model, strategy="forward", cv=5, tol="1se").fit(X, y)
    assert 1 < size < len(plain) and selector.best_features_ == tuple(sorted(plain[:size]))


def test_1se_makes_the_swap_search_keep_less():
    plain, thrifty = (
        FeasibleSolutionSelector(OLS, cv=5, tol=tol, random_state=0).fit(*table()).best_features_
        for tol in (0, "1se")
    )
    assert {"a", "b"} <= set(thrifty) and len(thrifty) < len(plain)


@pytest.mark.parametrize("selector", [FeasibleSolutionSelector, StepwiseGAICSelector])
@pytest.mark.parametrize(
    ("tol", "message"),
    [(-1, "number >= 0"), (np.nan, "number >= 0"), ("2se", "'1se'"), ("1se", "fold by fold")],
)
def test_a_wrong_tol_says_why(selector, tol, message):
    with pytest.raises(ValueError, match=message):
        selector(OLS, tol=tol).fit(*table())


@pytest.mark.parametrize("initial", ["h + b:a", ["h", "a:b"], [7, ("b", "a")], "a * b + h + c"])
def test_a_start_is_a_list_or_a_formula_with_its_lower_terms(initial):
    X, y = table()
    options = {"scope": "a * b + c + d + h", "fixed_features": ["c"], "scoring": "bic"}
    selector = StepwiseGAICSelector(OLS, initial_features=initial, **options).fit(X, y)
    start = X[list("abch")].assign(product=X["a"] * X["b"])
    own = ExhaustiveSelector(OLS, n_features_to_select=5, scoring="bic").fit(start, y)
    assert selector.path_["score"][0] == pytest.approx(own.best_score_)
    assert "a:b" not in selector.best_features_


def test_a_start_has_a_part_for_each_parameter():
    selector = StepwiseGAICSelector(
        GAMLSSRegressor("normal"),
        scope="a + log(b + 9) | h",
        strategy="forward",
        initial_features="log(b + 9) | h",
    )
    assert selector.fit(*table()).terms_["sigma"] == ("h",)
    assert selector.path_["term"].tolist() == ["", "a"]
    with pytest.raises(ValueError, match="'a', which is not in the scope of sigma"):
        selector.set_params(initial_features="a | a").fit(*table())


@pytest.mark.parametrize("initial", [["h"], list("cdefgh")])
def test_a_start_of_another_size_moves_to_the_size(initial):
    selector = StepwiseGAICSelector(OLS, n_features_to_select=3, initial_features=initial)
    assert selector.fit(*table()).best_features_ == ("a", "b", "c")


def test_a_start_that_repeats_itself_sheds_the_repeats():
    X, y = table()
    X = X.assign(i=X["a"], j=X["b"], k=X["c"])
    selector = StepwiseGAICSelector(OLS, initial_features=list(X)).fit(X, y)
    plain = StepwiseGAICSelector(OLS, initial_features=list("abcdefgh")).fit(X.iloc[:, :8], y)
    assert selector.best_score_ == pytest.approx(plain.best_score_)


def test_strategies_that_begin_with_backward_start_from_the_whole_scope():
    X, y = table()
    backward = StepwiseGAICSelector(OLS, strategy="backward").fit(X, y).path_
    path = StepwiseGAICSelector(OLS, strategy=["backward", "both"]).fit(X, y).path_
    pd.testing.assert_frame_equal(path[: len(backward)], backward)
    assert path["move"][1] == "drop"
