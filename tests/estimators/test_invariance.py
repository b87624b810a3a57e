"""What must not change a result."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sklearn_fsa as fsa
from sklearn_fsa._objectives.metrics import METRICS

from ..oracle import MODELS, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model", "ignore:No group of columns")
quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
few = settings(quick, max_examples=5)
seeds = st.integers(0, 10_000)
families = st.sampled_from(["gaussian", "binomial", "poisson"])
DETERMINISTIC = [fsa.ExhaustiveSelector, fsa.GroupSubsetSelector, fsa.StepwiseGAICSelector]
SELECTORS = [*DETERMINISTIC, fsa.FeasibleSolutionSelector]
each_backend = pytest.mark.parametrize(
    "backend", [None, "threading", pytest.param("loky", marks=pytest.mark.slow)]
)
gamlss_families = st.sampled_from(["NO", "GA", "WEI"])
classifiers = st.sampled_from(
    [RandomForestClassifier(10), LogisticRegression(), DecisionTreeClassifier(max_depth=2)]
)


def build(kind, estimator, **parameters):
    selector = kind(estimator, **parameters)
    if kind is fsa.FeasibleSolutionSelector:
        selector.set_params(n_starts=5, random_state=0)
    return selector


def frame(family, seed, n_columns=9):
    X, y = simulate(family, 120, n_columns, seed)
    return pd.DataFrame(X).add_prefix("x"), y


def in_parallel(estimator, backend):
    """A copy of the estimator, and the context in which it has two workers."""
    if backend is None:
        return clone(estimator).set_params(n_jobs=2), nullcontext()
    return clone(estimator), parallel_config(backend, n_jobs=2)


def test_a_metric_that_went_to_another_process_takes_negative_predictions():
    y, metric = np.array([-1.0, 0.0, 2.0]), pickle.loads(pickle.dumps(METRICS["r2"]))
    assert metric.function(y, y[None], None).tolist() == [1.0]


def other_containers(X):
    return pl.DataFrame(X.to_dict("list")), np.array(X, order="C"), X.to_numpy().tolist()


def rearranged(X, y, seed):
    rng, n_columns = np.random.default_rng(seed), X.shape[1]
    rows = rng.permutation(len(y))
    moved = (X + rng.normal(0, 100, n_columns)) * 10.0 ** rng.integers(-8, 9, n_columns)
    return moved.iloc[rows, rng.permutation(n_columns)], y[rows]


@few
@given(st.sampled_from(["gaussian", "binomial", "tree"]), seeds)
@pytest.mark.parametrize("kind", SELECTORS)
@each_backend
def test_workers_and_backends(backend, kind, family, seed):
    if family == "tree":
        X, y = frame("gaussian", seed, 3)
        selector = build(kind, DecisionTreeRegressor(max_depth=2, random_state=0), cv=2)
    else:
        X, y = frame(family, seed)
        selector = build(kind, MODELS[family])
    shared, context = in_parallel(selector, backend)
    with context:
        shared.fit(X, y)
    assert shared.results_.equals(selector.fit(X, y).results_)


@few
@given(families, st.sampled_from([None, 3]), seeds)
@pytest.mark.parametrize("kind", SELECTORS)
def test_containers(kind, family, cv, seed):
    X, y = frame(family, seed, 6)
    selector = build(kind, MODELS[family], cv=cv)
    expected = selector.fit(X, y).results_
    for other in other_containers(X):
        results = selector.fit(other, y).results_
        assert results["features"].equals(expected["features"])
        np.testing.assert_allclose(results["score"], expected["score"], rtol=1e-10)


@quick
@given(families, st.sampled_from(["aic", "bic"]), seeds)
@pytest.mark.parametrize("kind", DETERMINISTIC)
def test_row_order_column_order_and_units(kind, family, scoring, seed):
    X, y = frame(family, seed)
    selector = kind(MODELS[family], scoring=scoring)
    expected = selector.fit(X, y).results_
    results = selector.fit(*rearranged(X, y, seed)).results_
    assert results["features"].map(set).equals(expected["features"].map(set))
    np.testing.assert_allclose(results["score"], expected["score"], rtol=1e-9)


def assert_same_path(first, second, rtol):
    pd.testing.assert_frame_equal(first.path_, second.path_, rtol=rtol, atol=0)


@pytest.mark.slow
@few
@given(
    gamlss_families,
    st.sampled_from([None, "x0 + x1 + s(x2) | x0 + x3"]),
    st.sampled_from([None, 2]),
    seeds,
)
@each_backend
def test_a_gamlss_path_and_the_workers(backend, family, scope, cv, seed):
    X, y = frame("gamma", seed, 4)
    selector = fsa.StepwiseGAICSelector(fsa.GAMLSSRegressor(family), scope=scope, cv=cv)
    shared, context = in_parallel(selector, backend)
    with context:
        shared.fit(X, y)
    assert_same_path(shared, selector.fit(X, y), 1e-10)


@pytest.mark.slow
@few
@given(gamlss_families, st.sampled_from(["both", "backward", "all"]), seeds)
@pytest.mark.parametrize("scope", [None, "x0 * x1 + s(x2) + x3 | x0 + x3"])
def test_a_gamlss_path_and_the_table(scope, family, strategy, seed):
    X, y = frame("gamma", seed, 4)
    selector = fsa.StepwiseGAICSelector(fsa.GAMLSSRegressor(family), scope=scope, strategy=strategy)
    expected = clone(selector).fit(X, y)
    for other in other_containers(X)[:2]:
        assert_same_path(selector.fit(other, y), expected, 1e-10)
    assert_same_path(selector.fit(*rearranged(X, y, seed)), expected, 1e-8)


def assert_same_phalanxes(first, second):
    assert first.stages_.equals(second.stages_)
    np.testing.assert_allclose(first.oob_predictions_, second.oob_predictions_, rtol=1e-10)


@few
@given(classifiers, seeds)
@each_backend
def test_phalanxes_and_the_workers(backend, model, seed):
    X, y = frame("binomial", seed, 4)
    ensemble = fsa.PhalanxEnsembleClassifier(model, n_simulations=100, random_state=seed)
    shared, context = in_parallel(ensemble, backend)
    with context:
        shared.fit(X, y)
    assert_same_phalanxes(shared, ensemble.fit(X, y))
    np.testing.assert_array_equal(shared.predict_proba(X), ensemble.predict_proba(X))


@few
@given(classifiers, seeds)
def test_phalanxes_and_the_container(model, seed):
    X, y = frame("binomial", seed, 4)
    ensemble = fsa.PhalanxEnsembleClassifier(model, n_simulations=100, random_state=seed)
    expected = clone(ensemble).fit(X, y)
    for other in other_containers(X):
        assert_same_phalanxes(ensemble.fit(other, y), expected)
