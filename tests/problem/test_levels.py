"""Levels that training lacked, and levels that are typed in several ways."""

import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    PhalanxEnsembleClassifier,
    StatsmodelsEstimator,
    StepwiseGAICSelector,
    unpenalised_logistic,
)

UNTRAINED = "no training row had"


def sample(rare="a", n_rows=120):
    """The level `rare` is only in the first rows, which one fold tests."""
    rng = np.random.default_rng(0)
    g = rng.choice(["b", "c", "d"], n_rows, p=[0.2, 0.3, 0.5]).astype(object)
    g[:6] = rare
    X = pd.DataFrame({"g": g, "x": rng.normal(3, 1, n_rows), "z": rng.normal(size=n_rows)})
    effects = X["g"].map({"b": 0.0, "c": 2.0, "d": 1.0}).fillna(1.5).to_numpy(float)
    return X, effects + 0.3 * X["x"].to_numpy() * (1 + effects) + rng.normal(size=n_rows)


def mean_over_levels(predict, X, trained, weights=None):
    """Each row's prediction, averaged over the training rows' levels where its own is new."""
    weights = np.ones(len(trained)) if weights is None else weights
    shares = pd.Series(weights).groupby(trained["g"].to_numpy()).sum() / weights.sum()
    is_new = ~X["g"].isin(shares.index)
    return sum(share * predict(X.assign(g=X["g"].mask(is_new, g))) for g, share in shares.items())


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        ExhaustiveSelector(LinearRegression(), n_features_to_select=2),
        ExhaustiveSelector(Ridge(), interactions=True, interaction_with="g"),
        StepwiseGAICSelector(LinearRegression(), scope="z", fixed_features="g * x"),
        StepwiseGAICSelector(LinearRegression(), scope="z", fixed_features="C(g):x"),
        StepwiseGAICSelector(GAMLSSRegressor(), fixed_features="g + x | g"),
        GAMLSSRegressor(formula="g + x | g"),
        StatsmodelsEstimator(sm.OLS),
    ],
)
def test_a_new_level_gets_the_weighted_mean_effect_and_one_warning(model, declared):
    X, y = sample()
    weights = 1.0 + np.arange(len(y)) % 3
    known = X.astype({"g": pd.CategoricalDtype(["new", *"abcd"])}) if declared else X
    model.fit(known, y, sample_weight=weights)
    new = X[:5].assign(g="new")
    with pytest.warns(UserWarning, match=f"{UNTRAINED}: 'new'") as caught:
        predicted = model.predict(new)
    assert len(caught) == 1
    np.testing.assert_allclose(predicted, mean_over_levels(model.predict, new, X, weights))


def test_a_phalanx_takes_a_new_level():
    X, y = sample()
    model = PhalanxEnsembleClassifier(unpenalised_logistic(), random_state=0)
    model.fit(X[["g"]], y > np.quantile(y, 0.7))

    def logit(X):
        return np.diff(np.log(model.predict_proba(X))).ravel()

    new = pd.DataFrame({"g": ["new"]})
    with pytest.warns(UserWarning, match=UNTRAINED):
        predicted = logit(new)
    np.testing.assert_allclose(predicted, mean_over_levels(logit, new, X))


def test_a_booster_is_given_a_new_level_as_a_gap():
    X, y = sample()
    selector = ExhaustiveSelector(HistGradientBoostingRegressor(max_iter=3), n_features_to_select=3)
    selector.fit(X, y)
    with pytest.warns(UserWarning, match=UNTRAINED):
        predicted = selector.predict(X[:3].assign(g="new"))
    np.testing.assert_array_equal(predicted, selector.predict(X[:3].assign(g=None)))


class RefittedLeastSquares(LinearRegression):
    pass


def by_hand(formula, X, y, folds, family=None):
    """Each fold's predictions by statsmodels, on the scale of the link."""
    for train, test in folds.split(X):
        known = X.iloc[train].assign(y=y[train])
        fit = sm.GLM.from_formula(f"y ~ {formula}", known, family=family).fit()

        def predict(rows, fit=fit):
            return fit.predict(rows, which="linear").to_numpy()

        yield y[test], mean_over_levels(predict, X.iloc[test], known)


@pytest.mark.parametrize("rare", ["a", "e"])
@pytest.mark.parametrize(
    ("formula", "selector", "engine"),
    [
        ("g + x + z", ExhaustiveSelector(LinearRegression(), n_features_to_select=3), "least"),
        ("g + x", FeasibleSolutionSelector(LinearRegression(), n_features_to_select=2), "least"),
        ("g + x + z", ExhaustiveSelector(RefittedLeastSquares(), n_features_to_select=3), "refit"),
        ("g * x", ExhaustiveSelector(LinearRegression(), interactions=True), "least"),
        ("g * x", ExhaustiveSelector(RefittedLeastSquares(), interactions=True), "refit"),
        (
            "g * x + z",
            ExhaustiveSelector(
                LinearRegression(), n_features_to_select=1, fixed_features=[("g", "x")]
            ),
            "least",
        ),
        (
            "g + x",
            ExhaustiveSelector(LinearRegression(), n_features_to_select=2, min_nonmissing=9),
            "least",
        ),
        ("g + x", StepwiseGAICSelector(LinearRegression(), scope="C(g) + x"), "least"),
        ("g + x", StepwiseGAICSelector(GAMLSSRegressor(), scope="g + x | 1"), "gamlss"),
    ],
)
def test_folds_predict_a_level_that_they_lack_as_predict_would(formula, selector, engine, rare):
    (X, y), folds = sample(rare), KFold(4)
    selector.set_params(scoring="neg_mean_squared_error", cv=folds).fit(X, y)
    expected = np.mean([mean_squared_error(*each) for each in by_hand(formula, X, y, folds)])
    assert selector.engine_.startswith(engine)
    assert -selector.best_score_ == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("rare", ["a", "e"])
def test_a_logistic_fold_has_one_answer_whichever_level_it_lacks(rare):
    (X, y), folds = sample(rare, 200), KFold(4)
    y = (y + np.random.default_rng(1).normal(0, 2, 200) > 2.8).astype(float)
    y[:2] = 0, 1
    held_out = by_hand("g + x + z", X, y, folds, sm.families.Binomial())
    expected = np.mean([log_loss(y, 1 / (1 + np.exp(-link))) for y, link in held_out])

    def scorer(model, X, y):
        return -log_loss(y, model.predict_proba(X))

    model = unpenalised_logistic().set_params(tol=1e-10, max_iter=1000)
    for scoring, engine in ("neg_log_loss", "glm"), (scorer, "refit"):
        selector = ExhaustiveSelector(model, n_features_to_select=3, scoring=scoring, cv=folds)
        assert selector.fit(X, y).engine_ == engine
        assert -selector.best_score_ == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "model",
    [Ridge(), PoissonRegressor(tol=1e-10), StatsmodelsEstimator(sm.NegativeBinomial)],
    ids=["ridge", "poisson", "negative binomial"],
)
def test_other_engines_agree_with_refits_on_a_level_that_a_fold_lacks(model):
    X, y = sample()
    y = np.random.default_rng(2).poisson(np.exp(y / 2))

    def scorer(model, X, y):
        return -mean_squared_error(y, model.predict(X))

    fast, plain = (
        ExhaustiveSelector(model, n_features_to_select=2, scoring=scoring, cv=KFold(4)).fit(X, y)
        for scoring in ("neg_mean_squared_error", scorer)
    )
    assert fast.engine_ != plain.engine_ == "refit"
    np.testing.assert_allclose(fast.results_["score"], plain.results_["score"], rtol=1e-5)


def places():
    X, y = sample()
    return X.assign(g=X["g"].replace({"b": "São Paulo", "c": "St. Ives"})), y


def retyped(X, level, text):
    X = X.copy()
    X.loc[X.index[X["g"] == level][:2], "g"] = text
    return X


UNSEEN_CHANGES = [
    "São Paulo ",
    " São Paulo",
    "São  Paulo",
    "São\u00a0Paulo",
    "São Paulo\u200b",
    unicodedata.normalize("NFD", "São Paulo"),
]


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("text", UNSEEN_CHANGES)
def test_spaces_and_unicode_form_make_no_new_level(text, dtype):
    X, y = places()
    other = retyped(X, "São Paulo", text).astype({"g": dtype})
    with warnings.catch_warnings(action="error"):
        clean, typed = (ExhaustiveSelector(LinearRegression()).fit(each, y) for each in (X, other))
        np.testing.assert_allclose(clean.predict(other), typed.predict(X))
    np.testing.assert_allclose(typed.results_["score"], clean.results_["score"])


def test_an_estimator_that_reads_text_gets_one_spelling():
    X, y = places()
    text = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    selector = ExhaustiveSelector(
        make_pipeline(encoder, Ridge()), n_features_to_select=3, cv="train"
    )
    expected = selector.fit(X, y).best_score_
    assert selector.fit(retyped(X, "São Paulo", "São Paulo "), y).best_score_ == expected


@pytest.mark.parametrize(
    ("level", "text"),
    [("São Paulo", "SÃO PAULO"), ("São Paulo", "Sao Paulo"), ("St. Ives", "St Ives")],
)
def test_levels_that_look_alike_are_named_unless_they_are_categories(level, text):
    X, y = places()
    X, selector = retyped(X, level, text), ExhaustiveSelector(LinearRegression())
    with pytest.warns(UserWarning, match="differ only by") as caught:
        selector.fit(X, y)
    (warning,) = caught
    assert repr(level) in str(warning.message)
    assert repr(text) in str(warning.message)
    with warnings.catch_warnings(action="error"):
        selector.fit(X.astype({"g": "category"}), y)
    assert len(selector.term_set_.coding.schema.levels[0]) == 5


@pytest.mark.parametrize(
    "levels", [["<38", ">38"], ["0", "1", "2", "3+"], ["<5", "5-10", ">10"], ["≤ 2.5", "> 2.5"]]
)
def test_bands_are_levels(levels):
    X = pd.DataFrame({"band": levels * 20})
    y = (X["band"] == levels[0]) + np.random.default_rng(0).normal(0, 0.1, len(X))
    with warnings.catch_warnings(action="error"):
        selector = ExhaustiveSelector(LinearRegression()).fit(X, y)
    assert sorted(selector.term_set_.coding.schema.levels[0]) == sorted(levels)


def test_measurements_below_a_limit_are_still_numbers_as_text():
    X = pd.DataFrame({"lead": ["<0.5", "<0.5", "<0.5", "0.7", "1.3"] * 9})
    with pytest.raises(ValueError, match="numbers as text"):
        ExhaustiveSelector(LinearRegression()).fit(X, np.arange(45))
