"""Stability and the permutation test of a selector that is a step of a pipeline."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_fsa import ExhaustiveSelector, permutation_test, selection_stability

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(80, 4)), columns=list("abcd"))
y = X["a"] + 0.3 * X["c"] + rng.normal(size=80)


def test_steps_that_change_no_model_change_no_result():
    selector, weights = ExhaustiveSelector(LinearRegression()), 1 + np.arange(80) % 2
    pipeline = Pipeline([("scale", StandardScaler()), ("select", selector), ("model", Ridge())])
    params = {"select__sample_weight": weights, "model__sample_weight": weights}
    alone = selection_stability(
        selector, X, y, n_resamples=9, random_state=0, sample_weight=weights
    )
    inside = selection_stability(pipeline, X, y, n_resamples=9, random_state=0, **params)
    pd.testing.assert_series_equal(inside.units, alone.units)
    pd.testing.assert_frame_equal(inside.subsets, alone.subsets)
    assert not hasattr(selector, "support_")


def test_fixed_features_are_held_still_as_the_selector_sees_them():
    selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=1, fixed_features=[0])
    gaps = X.assign(a=X["a"].mask(np.arange(80) < 5))
    inside, alone = (
        permutation_test(*each, y, n_permutations=5, random_state=0)
        for each in [
            (make_pipeline(SimpleImputer(), selector), gaps),
            (selector, gaps.fillna(gaps.mean())),
        ]
    )
    np.testing.assert_allclose(inside.permuted_scores, alone.permuted_scores)


def test_a_step_that_sees_y_is_fitted_to_each_permutation():
    noise = np.random.default_rng(1).normal(size=(80, 300))
    selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=1)
    screened = make_pipeline(SelectKBest(f_regression, k=3), selector)
    inside, alone = (
        permutation_test(each, noise, y, n_permutations=9, random_state=0)
        for each in (screened, selector)
    )
    np.testing.assert_allclose(inside.permuted_scores, alone.permuted_scores)


def test_units_keep_their_names_when_halves_have_other_columns():
    table = pd.DataFrame({"g": ["a", "b", *["c", "d", "e"] * 26]})
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["g"]))
    pipeline = make_pipeline(
        encoder, ExhaustiveSelector(LinearRegression(), n_features_to_select=1)
    )
    found = selection_stability(
        pipeline, table, y + 9 * (table["g"] == "d"), n_resamples=12, random_state=0
    )
    assert found.units["onehotencoder__g_d"] == 1
    assert len(found.units) == 5


def test_relative_weights_stay_with_their_rows():
    selector, weights = ExhaustiveSelector(LinearRegression()), 1.0 + np.arange(80) % 3
    declared = ExhaustiveSelector(LinearRegression(), weight_type="relative")
    first, second = (
        selection_stability(each, X, y, n_resamples=9, random_state=0, sample_weight=w)
        for each, w in [(declared, 10 * weights), (selector, weights / 7)]
    )
    pd.testing.assert_series_equal(first.units, second.units)
    with pytest.raises(ValueError, match="not exchangeable"):
        permutation_test(declared, X, y, sample_weight=weights)
