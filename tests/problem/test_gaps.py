"""missing="indicator", against tables that are filled and flagged by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    GroupSubsetSelector,
    PhalanxEnsembleClassifier,
    StepwiseGAICSelector,
    unpenalised_logistic,
)

SELECTORS = [
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GroupSubsetSelector,
    StepwiseGAICSelector,
]


def sample(n_rows=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 4, (n_rows, 3)), columns=["a", "b", "c"])
    X["g"] = rng.choice(["p", "q", "r"], n_rows)
    y = X["a"] * X["b"] + 2 * (X["g"] == "q") + rng.normal(size=n_rows)
    X[["a", "g"]] = X[["a", "g"]].mask(rng.random((n_rows, 2)) < 0.15)
    return X, (y + 3 * X["a"].isna()).to_numpy()


def by_hand(X):
    filled = X.assign(a=X["a"].fillna(X["a"].mean()), g=X["g"].fillna("z"))
    filled.insert(1, "flag", X["a"].isna() * 1.0)
    return filled


def aic(columns, y):
    design = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    coef, _, rank, _ = np.linalg.lstsq(design, y)
    return len(y) * (np.log(2 * np.pi * np.mean((y - design @ coef) ** 2)) + 1) + 2 * (rank + 1)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), unpenalised_logistic()])
@pytest.mark.parametrize("kind", SELECTORS)
def test_a_gap_is_a_level_or_a_column_of_the_same_unit(kind, model):
    X, y = sample()
    y = y + np.random.default_rng(1).normal(0, 3, len(y)) > 7 if hasattr(model, "C") else y
    selector = kind(model, missing="indicator").fit(X, y)
    expected = kind(model, feature_groups={"a": ["a", "flag"]}).fit(by_hand(X), y)
    assert selector.engine_ == expected.engine_ != "refit"
    assert selector.best_features_ == expected.best_features_
    assert selector.best_score_ == pytest.approx(expected.best_score_)
    np.testing.assert_allclose(selector.predict(X), expected.predict(by_hand(X)))
    assert "a[missing]" in selector.summary()
    pd.testing.assert_frame_equal(selector.transform(X), X[list(selector.best_features_)])


def test_phalanxes_take_gaps():
    X, y = sample()
    y = y > np.quantile(y, 0.7)
    model = PhalanxEnsembleClassifier(unpenalised_logistic(), missing="indicator", random_state=0)
    expected = PhalanxEnsembleClassifier(
        unpenalised_logistic(), feature_groups={"a": ["a", "flag"]}, random_state=0
    ).fit(by_hand(X), y)
    np.testing.assert_allclose(
        model.fit(X, y).predict_proba(X), expected.predict_proba(by_hand(X)), atol=1e-8
    )


@pytest.mark.parametrize("kind", [*SELECTORS, PhalanxEnsembleClassifier])
def test_the_error_names_this_remedy_first(kind):
    X, y = sample()
    with pytest.raises(ValueError, match=r"'a', 'g', and .* values\. Set missing='indicator'"):
        kind(unpenalised_logistic()).fit(X, y > 7)
    with pytest.raises(ValueError, match="missing must be one of 'error', 'indicator'"):
        kind(unpenalised_logistic(), missing="drop").fit(X, y > 7)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_arrays_and_sparse_matrices_take_gaps(convert):
    X, y = sample()
    selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=2, missing="indicator")
    numbers = convert(X[["b", "a"]].to_numpy())
    filled = by_hand(X)[["b", "a", "flag"]]
    assert selector.fit(numbers, y).best_score_ == pytest.approx(aic([filled], y))
    expected = LinearRegression().fit(filled, y).predict(filled)
    np.testing.assert_allclose(selector.predict(numbers), expected)


def test_a_gap_that_training_lacked_is_predicted_at_the_mean():
    X, y = sample()
    X, y = X.dropna(), y[X.notna().all(axis=1)]
    for options in {"n_features_to_select": 4}, {"scope": "c", "fixed_features": "log(a) + g"}:
        selector = StepwiseGAICSelector(LinearRegression(), missing="indicator", **options).fit(
            X, y
        )
        with pytest.warns(UserWarning, match="no training row had: .*nan in") as caught:
            predicted = selector.predict(X.assign(a=np.nan, g=None))
        assert len(caught) == 1
        assert predicted.mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("model", [LinearRegression(), make_pipeline("passthrough", Ridge(0))])
@pytest.mark.parametrize("scope", [None, "I(a * 1) + b"])
def test_a_gap_in_one_test_fold_only_is_filled_from_its_training_rows(model, scope):
    X, y = sample()
    X = X[["b", "c"]].set_axis(["a", "b"], axis="columns")
    X.loc[:4, "a"] = np.nan
    imputed = make_pipeline(SimpleImputer(add_indicator=True), LinearRegression())
    selector = StepwiseGAICSelector(model, n_features_to_select=2, cv=KFold(3), missing="indicator")
    selector.set_params(scope=scope).fit(X, y)
    assert selector.best_score_ == pytest.approx(cross_val_score(imputed, X, y, cv=3).mean())


def test_transformations_and_products_take_gaps():
    X, y = sample()
    hand = by_hand(X)
    a, flag, b, g = hand["a"], hand["flag"], hand["b"], pd.get_dummies(hand["g"])
    for formula, columns in {
        "log(a)": [np.log(a), flag],
        "a + I(a^2)": [a, a**2, flag],
        "poly(a, 2) + C(g)": [a, a**2, flag, g],
        "a * b": [a, flag, b, a * b, flag * b],
        "g:b": [g, g.mul(b, axis=0)],
        "C(g):b": [g, g.mul(b, axis=0)],
    }.items():
        selector = StepwiseGAICSelector(
            LinearRegression(), scope="c", fixed_features=formula, n_features_to_select=0
        )
        selector.set_params(missing="indicator").fit(X, y)
        assert selector.best_score_ == pytest.approx(aic(columns, y)), formula
        assert aic([selector.transform(X)], y) == pytest.approx(selector.best_score_)
    search = ExhaustiveSelector(LinearRegression(), interactions=True, missing="indicator")
    search.set_params(scoring="aic").fit(X, y)
    assert search.best_features_ == ("a", "b")
    assert search.best_score_ == pytest.approx(aic([a, flag, b, a * b, flag * b], y))


@pytest.mark.parametrize("cv", [None, 3])
def test_a_smooth_is_fitted_to_its_complete_rows(cv):
    X, y = sample()
    selector = StepwiseGAICSelector(GAMLSSRegressor(), scope="s(a) + c | 1", cv=cv)
    selector.set_params(missing="indicator").fit(X, y)
    is_gap = X["a"].isna()
    assert selector.best_features_ == ("s(a)",)
    np.testing.assert_allclose(selector.predict(X[is_gap]), y[is_gap].mean(), rtol=1e-6)
    complete = GAMLSSRegressor(formula="s(a)").fit(X[~is_gap], y[~is_gap])
    np.testing.assert_allclose(selector.predict(X[~is_gap]), complete.predict(X[~is_gap]), atol=0.1)


def test_estimators_that_read_frames_get_filled_ones():
    X, y = sample()
    text = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    filled = by_hand(X).astype({"g": "category"})
    for model in make_pipeline(encoder, Ridge()), HistGradientBoostingRegressor(max_iter=5):
        selector = ExhaustiveSelector(model, n_features_to_select=4, missing="indicator").fit(X, y)
        assert list(selector.estimator_.feature_names_in_) == ["a", "a[missing]", "b", "c", "g"]
        assert selector.best_score_ == pytest.approx(cross_val_score(model, filled, y).mean())


def test_a_level_called_missing_and_empty_columns_are_no_trouble():
    X, y = sample()
    X = X.assign(g=X["g"].replace("p", "missing"), none=np.nan, no_text=None)
    selector = ExhaustiveSelector(LinearRegression(), missing="indicator").fit(X, y)
    expected = ExhaustiveSelector(LinearRegression(), missing="indicator").fit(*sample())
    assert selector.best_features_ == expected.best_features_
    assert selector.best_score_ == pytest.approx(expected.best_score_)
