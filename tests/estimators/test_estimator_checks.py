"""scikit-learn's own contract."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GroupSubsetSelector,
    ModelAverage,
    unpenalised_logistic,
)

from ..oracle import simulate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"n_features_to_select": (1, 2)}
SELECTORS = [
    FeasibleSolutionSelector(LinearRegression()),
    FeasibleSolutionSelector(LogisticRegression(), n_starts=2),
    FeasibleSolutionSelector(LinearRegression(), interactions=True, quadratic=True, n_starts=3),
    ExhaustiveSelector(LinearRegression(), **SMALL),
    ExhaustiveSelector(unpenalised_logistic(), **SMALL),
    GroupSubsetSelector(Ridge(), **SMALL),
    GroupSubsetSelector(LogisticRegression(), **SMALL),
    ExhaustiveSelector(DecisionTreeClassifier(max_depth=1, random_state=0), n_features_to_select=1),
]
AVERAGES = [
    ModelAverage(ExhaustiveSelector(model, **SMALL), max_delta=1)
    for model in (LinearRegression(), unpenalised_logistic())
]
FRAME_CHECKS = [
    "check_dataframe_column_names_consistency",
    "check_get_feature_names_out_error",
    "check_global_output_transform_pandas",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
]


@estimator_checks.parametrize_with_checks([*SELECTORS, *AVERAGES])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", FRAME_CHECKS)
@pytest.mark.parametrize("selector", SELECTORS)
def test_frame_checks(selector, check):
    getattr(estimator_checks, check)(type(selector).__name__, selector)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "kind", [FeasibleSolutionSelector, ExhaustiveSelector, GroupSubsetSelector]
)
def test_grid_search_with_groups_and_weights(kind, routing):
    X, y = simulate("gaussian", 90, 6, 0)
    X = pd.DataFrame(X, columns=list("abcdef"))
    groups, weights = np.arange(90) % 9, 1.0 + np.arange(90) % 4
    selector = kind(Ridge(), cv=GroupKFold(3))
    grid = {"select__n_features_to_select": [1, 3], "select__estimator__alpha": [0.1, 100]}
    scorer = make_scorer(r2_score)
    with config_context(enable_metadata_routing=routing):
        model, arguments = Ridge(), {"select__groups": groups, "select__sample_weight": weights}
        if routing:
            model.set_fit_request(sample_weight=False)
            scorer.set_score_request(sample_weight=True)
            arguments = {"sample_weight": weights}
        pipeline = Pipeline([("select", selector), ("model", model)])
        search = GridSearchCV(pipeline, grid, scoring=scorer, cv=GroupKFold(3), error_score="raise")
        search.fit(X, y, groups=groups, **arguments)
    chosen = search.best_estimator_["select"]
    alone = clone(chosen).fit(X, y, weights, groups)
    assert chosen.best_score_ == pytest.approx(alone.best_score_)
    assert search.best_estimator_["model"].feature_names_in_.tolist() == list(alone.best_features_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
