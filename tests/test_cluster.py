"""Searches on a real Dask cluster on this machine."""

import json
import os
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import sklearn_fsa as fsa

from .oracle import MODELS, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")


@pytest.fixture(scope="module")
def running_client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(
            **settings, scheduler_kwargs={"allowed_failures": 1, "dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(running_client):
    running_client.wait_for_workers(2)
    return running_client


def n_tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "selector",
    [
        fsa.FeasibleSolutionSelector(LinearRegression(), random_state=0),
        fsa.FeasibleSolutionSelector(
            DecisionTreeClassifier(max_depth=2), n_features_to_select=2, random_state=0
        ),
        fsa.ExhaustiveSelector(LinearRegression(), n_best=50),
        fsa.ExhaustiveSelector(LogisticRegression(), interactions=True, max_time=None),
        fsa.GroupSubsetSelector(MODELS["binomial"]),
    ],
)
def test_the_same_answer_as_one_process(client, selector):
    X, y = simulate("binomial", 150, 10, 0)
    before = n_tasks_run(client)
    with parallel_config(backend="dask"):
        results = clone(selector).fit(X, y).results_
    assert n_tasks_run(client) > before
    assert results.equals(selector.fit(X, y).results_)


def test_inside_a_grid_search(client):
    grid = GridSearchCV(
        fsa.ExhaustiveSelector(Ridge()),
        {"n_features_to_select": [1, 2]},
        cv=2,
        n_jobs=-1,
        error_score="raise",
    )
    X, y = simulate("gaussian", 60, 5, 0)
    with parallel_config(backend="dask"):
        score = grid.fit(X, y).best_score_
    assert score == grid.set_params(n_jobs=1).fit(X, y).best_score_


class CountingScorer:
    """It travels with the data, and counts its journeys."""

    n_pickled = 0

    def __call__(self, fitted, X, y):
        return fitted.score(X, y)

    def __reduce__(self):
        CountingScorer.n_pickled += 1
        return CountingScorer, ()


def test_the_data_is_sent_once(client):
    before = n_tasks_run(client)
    selector = fsa.FeasibleSolutionSelector(Ridge(), scoring=CountingScorer(), cv=2, random_state=0)
    with parallel_config(backend="dask"):
        selector.fit(*simulate("gaussian", 60, 8, 0))
    assert CountingScorer.n_pickled == 1
    assert n_tasks_run(client) - before > 5


class FatalScorer:
    """Ends the worker that scores a large model, while there is a file to stand for its life."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __call__(self, fitted, X, y):
        for life in Path(self.folder).iterdir() if X.shape[1] == 3 and on_a_worker() else ():
            try:
                life.unlink()
            except FileNotFoundError:
                continue
            os._exit(1)
        return fitted.score(X, y)


def on_a_worker():
    try:
        return bool(get_worker())
    except ValueError:
        return False


@pytest.mark.parametrize("n_deaths", [1, 50])
def test_losing_workers(client, n_deaths, tmp_path):
    X, y = simulate("gaussian", 60, 6, 0)
    (lives := tmp_path / "lives").mkdir()
    path = tmp_path / "search.json"
    selector = fsa.ExhaustiveSelector(Ridge(), scoring=FatalScorer(lives), cv=2, checkpoint=path)
    expected = clone(selector).set_params(checkpoint=None).fit(X, y).results_
    for life in range(n_deaths):
        (lives / str(life)).touch()
    if n_deaths == 1:
        with parallel_config(backend="dask"):
            selector.fit(X, y)
        assert not any(lives.iterdir())
    else:
        with parallel_config(backend="dask"), pytest.raises(RuntimeError, match="lost the workers"):
            selector.fit(X, y)
        assert json.loads(path.read_text())["state"]["pending"]
        selector.fit(X, y)
    assert selector.results_.equals(expected)
