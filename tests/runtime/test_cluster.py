"""Searches on a real Dask cluster on this machine."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import sklearn_fsa as fsa
from sklearn_fsa._data.rows import Rows

from ..oracle import MODELS, simulate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The empty model")]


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
        fsa.StepwiseGAICSelector(DecisionTreeClassifier(max_depth=2, random_state=0), cv=2),
        fsa.StepwiseGAICSelector(fsa.GAMLSSRegressor("BI"), scope="x0 + x1 + s(x2) + s(x3)"),
        fsa.StepwiseGAICSelector(fsa.GAMLSSRegressor("BI"), cv=2),
    ],
)
def test_the_same_answer_as_one_process(client, selector):
    X, y = simulate("binomial", 150, 10, 0)
    before = n_tasks_run(client)
    with parallel_config(backend="dask"):
        results = clone(selector).fit(X, y).results_
    assert n_tasks_run(client) > before
    # The last digits of a GAMLSS fit depend on the models that shared its batch.
    is_exact = not isinstance(selector.estimator, fsa.GAMLSSRegressor)
    tolerance = {"check_exact": True} if is_exact else {"rtol": 1e-10, "atol": 1e-8}
    pd.testing.assert_frame_equal(results, selector.fit(X, y).results_, **tolerance)


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(20), LogisticRegression(), DecisionTreeClassifier(max_depth=2)]
)
def test_the_same_phalanxes_as_one_process(client, model):
    X, y = simulate("binomial", 150, 5, 0)
    before, ensemble = n_tasks_run(client), fsa.PhalanxEnsembleClassifier(model, random_state=0)
    with parallel_config(backend="dask"):
        shared = clone(ensemble).fit(X, y)
    assert n_tasks_run(client) > before
    assert shared.summary() == ensemble.fit(X, y).summary()
    assert (shared.predict_proba(X) == ensemble.predict_proba(X)).all()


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


@pytest.mark.parametrize(
    ("estimator", "n_journeys"),
    [
        (fsa.FeasibleSolutionSelector(KNeighborsRegressor(), cv=2, random_state=0), 1),
        (fsa.StepwiseGAICSelector(KNeighborsRegressor(), cv=2), 1),
        (fsa.StepwiseGAICSelector(fsa.GAMLSSRegressor(), cv=2), 1),
        # Once for the search, and once for the final fits.
        (fsa.PhalanxEnsembleClassifier(GaussianNB(), merge_threshold=0, random_state=0), 2),
    ],
)
def test_the_data_is_sent_once(client, estimator, n_journeys, monkeypatch):
    X, y = simulate("binomial", 120, 6, 0)
    journeys = []

    def counted(rows):
        journeys.append(len(rows.y))
        return vars(rows)

    monkeypatch.setattr(Rows, "__getstate__", counted, raising=False)
    before = n_tasks_run(client)
    with parallel_config(backend="dask"):
        clone(estimator).fit(X, y)
    assert journeys.count(len(y)) == n_journeys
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
