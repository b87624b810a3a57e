"""What must not change a result."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

import sklearn_fsa as fsa

from .oracle import MODELS, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")
quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10_000)
families = st.sampled_from(["gaussian", "binomial", "poisson"])
DETERMINISTIC = [fsa.ExhaustiveSelector, fsa.GroupSubsetSelector]


def build(kind, estimator, **parameters):
    selector = kind(estimator, **parameters)
    if kind is fsa.FeasibleSolutionSelector:
        selector.set_params(n_starts=5, random_state=0)
    return selector


def frame(family, seed, n_columns=9):
    X, y = simulate(family, 120, n_columns, seed)
    return pd.DataFrame(X).add_prefix("x"), y


@quick
@given(
    st.sampled_from([*DETERMINISTIC, fsa.FeasibleSolutionSelector]),
    st.sampled_from(["gaussian", "binomial", "tree"]),
    seeds,
)
def test_workers_and_backends(kind, family, seed):
    if family == "tree":
        X, y = frame("gaussian", seed, 3)
        selector = build(kind, DecisionTreeRegressor(max_depth=2, random_state=0), cv=2)
    else:
        X, y = frame(family, seed)
        selector = build(kind, MODELS[family])
    expected = selector.fit(X, y).results_
    assert clone(selector).set_params(n_jobs=2).fit(X, y).results_.equals(expected)
    for backend in ("threading", "loky"):
        with parallel_config(backend, n_jobs=2):
            assert clone(selector).fit(X, y).results_.equals(expected)


@quick
@given(
    st.sampled_from([*DETERMINISTIC, fsa.FeasibleSolutionSelector]),
    families,
    st.sampled_from([None, 3]),
    seeds,
)
def test_containers(kind, family, cv, seed):
    X, y = frame(family, seed, 6)
    selector = build(kind, MODELS[family], cv=cv)
    expected = selector.fit(X, y).results_
    for other in (pl.DataFrame(X.to_dict("list")), np.array(X, order="C"), X.to_numpy().tolist()):
        results = selector.fit(other, y).results_
        assert results["features"].equals(expected["features"])
        np.testing.assert_allclose(results["score"], expected["score"], rtol=1e-10)


@quick
@given(families, st.sampled_from(["aic", "bic"]), seeds)
@pytest.mark.parametrize("kind", DETERMINISTIC)
def test_row_order_column_order_and_units(kind, family, scoring, seed):
    X, y = frame(family, seed)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(y))
    moved = ((X + rng.normal(0, 100, 9)) * 10.0 ** rng.integers(-8, 9, 9)).iloc[
        rows, rng.permutation(9)
    ]
    selector = kind(MODELS[family], scoring=scoring)
    expected = selector.fit(X, y).results_
    results = selector.fit(moved, y[rows]).results_
    assert results["features"].map(set).equals(expected["features"].map(set))
    np.testing.assert_allclose(results["score"], expected["score"], rtol=1e-9)
