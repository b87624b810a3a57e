"""A fit works under any valid settings of the process, and leaves them as they were."""

import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

import sklearn_fsa as fsa
from sklearn_fsa._runtime.parallel import Workers
from sklearn_fsa._runtime.quiet import quietly

from ..oracle import simulate

X, y = simulate("gaussian", 80, 4, 0)
y = y + X[:, 0]


def overlap(make_context, between=lambda: None):
    """Two threads are in the context at once, and the first to enter is the first to leave."""
    entered, may_leave = threading.Event(), threading.Event()

    def first():
        with make_context():
            entered.set()
            may_leave.wait()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(first)
        entered.wait()
        with make_context():
            may_leave.set()
            future.result()
            between()


def test_quiet_threads_that_overlap_stay_quiet_and_leave_the_filters_alone():
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        overlap(quietly, lambda: warnings.warn("from a candidate", stacklevel=1))
        assert warnings.filters == before


def test_a_quiet_thread_does_not_silence_the_others():
    with warnings.catch_warnings(action="error"), quietly(), ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(warnings.warn, "heed me").exception(), UserWarning)


def test_a_candidates_own_threads_are_quiet():
    with warnings.catch_warnings(record=True, action="always") as caught, quietly():
        Parallel(2, prefer="threads")([delayed(warnings.warn)("from a tree")])
    assert caught == []


def test_tasks_that_race_for_the_filters_leave_no_trace():
    def task(*_):
        overlap(lambda: warnings.catch_warnings(action="ignore"))

    before = list(warnings.filters)
    with Workers(None, 2, "threads") as workers:
        list(workers.run(task, [0]))
    assert warnings.filters == before


def test_pools_that_overlap_restore_the_native_threads():
    def started():
        workers = Workers(None, 2, "threads")
        list(workers.run(lambda *_: None, [0]))
        return workers

    with threadpool_limits(2):
        before = threadpool_info()
        overlap(started)
        assert threadpool_info() == before


@pytest.mark.slow
def test_the_libraries_that_a_fit_imports_add_no_filters():
    script = """
import warnings
from sklearn.datasets import load_diabetes
from sklearn.linear_model import PoissonRegressor
import sklearn_fsa as fsa
X, y = load_diabetes(return_X_y=True)
before = list(warnings.filters)
fsa.StepwiseGAICSelector(fsa.GAMLSSRegressor(), scope="x2 + s(x3)", verbose=1).fit(X, y)
fsa.FeasibleSolutionSelector(PoissonRegressor(alpha=0), n_features_to_select=2).fit(X[:, :4], y)
assert warnings.filters == before
from statsmodels.regression.linear_model import OLS
before = list(warnings.filters)
selector = fsa.ExhaustiveSelector(fsa.StatsmodelsEstimator(OLS), n_features_to_select=1)
selector.fit(X[:, :3], y, sample_weight=y)
assert warnings.filters == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def working_memory(*_):
    return get_config()["working_memory"]


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_the_configuration_reaches_a_pool(backend):
    with (
        config_context(working_memory=7),
        parallel_config(backend=backend),
        Workers(None, 2, "processes") as workers,
    ):
        assert list(workers.run(working_memory, range(3))) == [7, 7, 7]


def test_the_configuration_reaches_a_cluster():
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, processes=False, **settings) as cluster,
        Client(cluster),
        config_context(working_memory=7),
        parallel_config(backend="dask"),
        Workers(0, 2, "processes") as workers,
    ):
        assert list(workers.run(working_memory, range(3))) == [7, 7, 7]


@pytest.mark.parametrize(
    "settings",
    [
        {"require": "sharedmem"},
        {"require": "sharedmem", "backend": "threading"},
        {"prefer": "threads"},
        {"prefer": "processes"},
        {"backend": "sequential"},
    ],
)
@pytest.mark.parametrize("estimator", [LinearRegression(), Lasso(0.01)])
def test_joblib_settings_do_not_change_the_answer(settings, estimator):
    selector = fsa.ExhaustiveSelector(estimator, n_features_to_select=2, cv=2, scoring="r2")
    expected = selector.fit(X, y).best_score_
    with parallel_config(**settings):
        assert selector.set_params(n_jobs=2).fit(X, y).best_score_ == expected


@pytest.mark.parametrize("setting", ["1,1", "", "0", " 2 ", "many"])
def test_any_openmp_setting_works_inside_an_outer_pool(setting, monkeypatch):
    selector = fsa.ExhaustiveSelector(LinearRegression(), n_jobs=2)
    expected = cross_val_score(selector, X, y, cv=2)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    with parallel_config(backend="threading"), warnings.catch_warnings():
        scores = cross_val_score(selector, X, y, cv=2, n_jobs=2, error_score="raise")
    assert scores == pytest.approx(expected)


def test_verbose_needs_no_standard_error(monkeypatch):
    expected = fsa.StepwiseGAICSelector(LinearRegression()).fit(X, y).best_features_
    monkeypatch.setattr(sys, "stderr", None)
    selector = fsa.StepwiseGAICSelector(LinearRegression(), verbose=1)
    assert selector.fit(X, y).best_features_ == expected
