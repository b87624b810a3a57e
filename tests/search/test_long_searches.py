"""Time limits, Ctrl-C, progress and checkpoints."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_info

import sklearn_fsa as fsa
from sklearn_fsa._estimators import exact
from sklearn_fsa._runtime import monitor
from sklearn_fsa._search.exact import search
from sklearn_fsa._search.exchanges import Exchanges

from ..datasets import load
from ..oracle import MODELS, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")
ROOT = Path(__file__).parents[2]


def endless(name):
    """A search that would take hours, with its data."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 150)), rng.normal(size=400)
    selectors = {
        "pruned": fsa.ExhaustiveSelector(LinearRegression(), max_time=None),
        "few": fsa.ExhaustiveSelector(
            LinearRegression(), n_features_to_select=6, n_best=10**6, max_time=None
        ),
        "glm": fsa.GroupSubsetSelector(MODELS["binomial"], max_time=None),
        "folds": fsa.ExhaustiveSelector(Ridge(), max_time=None),
        "interactions": fsa.ExhaustiveSelector(
            LinearRegression(), interactions=True, n_features_to_select=5, max_time=None
        ),
        "refit": fsa.FeasibleSolutionSelector(
            KNeighborsRegressor(), n_starts=1000, n_features_to_select=5
        ),
        "swaps": fsa.FeasibleSolutionSelector(
            LogisticRegression(), n_starts=5000, n_features_to_select=5
        ),
    }
    return selectors[name], X, y > 0 if name in ("glm", "swaps") else y


ENDLESS = ["pruned", "few", "glm", "folds", "interactions", "refit", "swaps"]


@pytest.mark.parametrize("name", ENDLESS)
def test_max_time_keeps_the_best_so_far(name):
    selector, X, y = endless(name)
    with pytest.warns(ConvergenceWarning, match="reached max_time"):
        selector.set_params(max_time=0.3).fit(X, y)
    assert (selector.stop_reason_, getattr(selector, "optimal_", False)) == ("max_time", False)
    assert np.isfinite(selector.best_score_)
    assert len(selector.predict(X)) == len(y)


@pytest.mark.parametrize("estimator", [LinearRegression(), KNeighborsRegressor()])
def test_no_time_proves_nothing_feasible(estimator):
    selector = fsa.FeasibleSolutionSelector(
        estimator, n_features_to_select=2, initial_features=[0, 1], n_starts=5, max_time=0
    )
    with pytest.warns(ConvergenceWarning, match="reached max_time"):
        selector.fit(*simulate("gaussian", 60, 6, 0))
    assert selector.initial_is_feasible_ is None
    assert {*selector.starts_["note"], *selector.results_["note"]} == {"unfinished"}
    assert "0 starts reached 0 feasible solution(s). Another 5 ran out" in selector.summary()


def test_only_the_starts_that_were_cut_short_are_marked(monkeypatch):
    X, y = simulate("gaussian", 60, 12, 0)
    selector = fsa.FeasibleSolutionSelector(
        LinearRegression(), n_features_to_select=4, n_starts=12, random_state=0
    )
    selector.set_params(initial_features=selector.fit(X, y).best_features_)
    whole, best_moves = selector.fit(X, y).starts_, Exchanges.best_moves
    assert set(whole["note"]) == {""}

    def time_for_one_swap(moves, states, scorer):
        chosen = best_moves(moves, states, scorer)
        if moves.swap:
            scorer.monitor.deadline = 0
        return chosen

    monkeypatch.setattr(Exchanges, "best_moves", time_for_one_swap)
    with pytest.warns(ConvergenceWarning, match="reached max_time"):
        starts = selector.fit(X, y).starts_
    is_finished, results = starts["note"] == "", selector.results_
    assert selector.initial_is_feasible_ is True
    assert 0 < is_finished.sum() < 12
    assert starts["solution"][is_finished].equals(whole["solution"][is_finished])
    assert set(results["features"][results["note"] == ""]) == set(starts["solution"][is_finished])
    assert f"{is_finished.sum()} starts reached" in selector.summary()


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_leaves_nothing_computing(name, n_jobs):
    selector, X, y = endless(name)
    threading.Timer(1.0, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        selector.set_params(n_jobs=n_jobs).fit(X, y)
    assert not hasattr(selector, "support_")
    for _ in range(600):
        frames = [frame for frame in sys._current_frames().values() if is_ours(frame)]
        if not frames:
            break
        time.sleep(0.05)
    assert not frames


class Deaf(Ridge):
    """Like scikit-learn's neural networks, it takes Ctrl-C to mean that its own fit is done."""

    def fit(self, X, y):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return super().fit(X, y)


def test_an_estimator_cannot_swallow_ctrl_c():
    with pytest.raises(KeyboardInterrupt):
        fsa.ExhaustiveSelector(Deaf()).fit(*simulate("gaussian", 40, 3, 0))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def is_ours(frame):
    return frame is not None and (
        frame.f_globals["__name__"].startswith("sklearn_fsa") or is_ours(frame.f_back)
    )


@pytest.mark.parametrize("estimator", [Ridge(), KNeighborsRegressor()])
def test_a_hopeless_enumeration_is_refused(estimator):
    X, y = simulate("gaussian", 100, 45, 0)
    with pytest.raises(
        ValueError, match=r"all 35,184,372,088,831 subsets would take about.*max_time=None"
    ):
        fsa.ExhaustiveSelector(estimator).fit(X, y)


def test_a_pruned_search_stops_by_default(monkeypatch):
    selector, X, y = endless("pruned")
    monkeypatch.setattr(exact, "AUTO_SECONDS", 0.2)
    with pytest.warns(ConvergenceWarning, match="reached max_time"):
        assert not selector.set_params(max_time="auto").fit(X, y).optimal_


def test_a_long_silent_search_says_how_far_it_is(monkeypatch, recwarn):
    X, y = simulate("gaussian", 100, 12, 0)
    monkeypatch.setattr(monitor, "PATIENCE", 0.0)
    fsa.ExhaustiveSelector(Ridge(), max_time=100).fit(X, y)
    assert not recwarn.list
    fsa.ExhaustiveSelector(Ridge()).fit(X, y)
    (warning,) = recwarn.list
    assert "% done" in str(warning.message)
    assert "max_time" in str(warning.message)


@pytest.mark.parametrize("kind", [fsa.ExhaustiveSelector, fsa.FeasibleSolutionSelector])
def test_the_progress_bar_shows_the_best_score(kind, capsys):
    kind(LinearRegression(), scoring="aic", verbose=1).fit(*load("mtcars", "mpg"))
    assert "best score 154.119" in capsys.readouterr().err


def interrupted(selector, X, y, monkeypatch, n_rounds):
    """Fit until Ctrl-C comes in the middle of a round, with rounds as short as they can be."""
    calls, explore = iter(range(n_rounds)), search.explore

    def explore_briefly(engine, task):
        done = explore(engine, task._replace(seconds=0.0))
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return done

    with monkeypatch.context() as patch:
        patch.setattr(search, "explore", explore_briefly)
        try:
            selector.fit(X, y)
        except KeyboardInterrupt:
            return True
    return False


@pytest.mark.parametrize(
    ("family", "n_columns", "settings"),
    [
        ("gaussian", 24, {"n_best": 50}),
        ("gaussian", 40, {"n_best": 20, "n_features_to_select": (1, 4), "per_size": True}),
        ("binomial", 13, {"n_best": 50}),
        ("binomial", 9, {"cv": 3}),
    ],
)
def test_a_search_resumes_to_the_same_answer(family, n_columns, settings, tmp_path, monkeypatch):
    X, y = simulate(family, 200, n_columns, 1)
    expected = fsa.ExhaustiveSelector(MODELS[family], **settings).fit(X, y).results_
    selector = fsa.ExhaustiveSelector(
        MODELS[family], checkpoint=tmp_path / "search.json", **settings
    )
    n_interruptions = 0
    while interrupted(selector, X, y, monkeypatch, 2**n_interruptions):
        n_interruptions += 1
    assert n_interruptions >= 1
    assert selector.results_.equals(expected)
    assert selector.fit(X, y).results_.equals(expected)
    assert (selector.n_evaluations_, selector.optimal_) == (0, True)
    assert [path.name for path in tmp_path.iterdir()] == ["search.json"]


def scorer_that_hangs(fitted, X, y):
    """In the child process each call is slow, so the search outlasts its first checkpoints."""
    time.sleep(float(os.environ.get("DELAY", "0")))
    return fitted.score(X, y)


def killable(path):
    selector = fsa.GroupSubsetSelector(Ridge(), scoring=scorer_that_hangs, cv=2, checkpoint=path)
    return selector.fit(*simulate("gaussian", 40, 7, 0))


def test_a_killed_process_resumes(tmp_path):
    path = tmp_path / "search.json"
    code = f"from {__name__} import killable; killable({str(path)!r})"
    child = subprocess.Popen(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"DELAY": "0.1"}
    )
    while child.poll() is None and not (
        path.exists() and json.loads(path.read_text())["state"]["subsets"]
    ):
        time.sleep(0.05)
    child.kill()
    assert child.wait() == -signal.SIGKILL
    resumed, expected = killable(path), killable(None)
    assert 0 < resumed.n_evaluations_ < expected.n_evaluations_
    assert resumed.results_.equals(expected.results_)


def stored_search(path):
    return fsa.ExhaustiveSelector(LinearRegression(), scoring="bic", n_best=30, checkpoint=path)


def test_a_checkpoint_of_format_1_opens(tmp_path):
    path = shutil.copy(ROOT / "tests/data/checkpoint_v1.json", tmp_path)
    assert json.loads(Path(path).read_text())["state"]["pending"]
    X, y = load("hitters", "Salary")
    assert stored_search(path).fit(X, y).results_.equals(stored_search(None).fit(X, y).results_)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "my,own,table", "not a checkpoint"),
        (lambda text: text.replace('"subsets": [[', '"subsets": [[9, '), "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format version 2"),
    ],
)
def test_a_damaged_checkpoint_is_refused_and_kept(damage, message, tmp_path):
    path, data = tmp_path / "search.json", load("mtcars", "mpg")
    stored_search(path).fit(*data)
    path.write_text(text := damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        stored_search(path).fit(*data)
    assert path.read_text() == text


def test_another_searchs_checkpoint_is_refused_and_kept(tmp_path):
    path, (X, y) = tmp_path / "search.json", load("mtcars", "mpg")
    stored_search(path).fit(X, y)
    text = path.read_text()
    changes = [
        {"scoring": "aic"},
        {"n_best": 3},
        {"fixed_features": ["wt"]},
        {"estimator__fit_intercept": False},
        {"n_features_to_select": 2},
    ]
    others = [(change, X, y, None) for change in changes]
    others += [
        ({}, X.assign(wt=X["wt"] ** 2), y, None),
        ({}, X, y + X["am"], None),
        ({}, X, y, X["carb"]),
    ]
    for change, *data in others:
        with pytest.raises(ValueError, match="belongs to another search"):
            stored_search(path).set_params(**change).fit(*data)
    assert path.read_text() == text
    assert stored_search(path).set_params(n_jobs=2, max_time=50).fit(X, y).optimal_


def test_a_checkpoint_that_cannot_be_written_fails_before_the_search(tmp_path):
    selector, X, y = endless("pruned")
    (tmp_path / "file").touch()
    for folder in ("missing", "file"):
        with pytest.raises(
            OSError, match=rf"Cannot write the checkpoint.*{folder}.+search\.json'$"
        ):
            selector.set_params(checkpoint=tmp_path / folder / "search.json").fit(X, y)
    with pytest.raises(ValueError, match="is a folder"):
        selector.set_params(checkpoint=tmp_path).fit(X, y)
    with pytest.raises(TypeError, match="path of a file, not True"):
        selector.set_params(checkpoint=True).fit(X, y)


def threads_in_use(fitted, X, y):
    pools = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return max(pools) * (1 if threading.current_thread() is threading.main_thread() else 100)


def inner_score(selector, X, y):
    return selector.best_score_


def test_a_parallel_grid_search_is_not_oversubscribed():
    selector = fsa.ExhaustiveSelector(Ridge(), scoring=threads_in_use, n_jobs=-1)
    with parallel_config("loky", inner_max_num_threads=1):
        grid = GridSearchCV(selector, {"n_best": [1]}, scoring=inner_score, n_jobs=2, refit=False)
        assert grid.fit(*simulate("gaussian", 50, 5, 0)).best_score_ == 1


def test_no_cache_folder_is_writable(tmp_path):
    """A file stands where each of Numba's folders would go, which stops even the root user."""
    package = shutil.copytree(
        Path(fsa.__file__).parent,
        tmp_path / "sklearn_fsa",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    code = (
        "import sklearn_fsa; from sklearn.linear_model import LinearRegression as L;"
        "from sklearn.datasets import load_diabetes as data; print(sklearn_fsa.__file__);"
        "print(sklearn_fsa.ExhaustiveSelector(L()).fit(*data(return_X_y=True)).best_features_)"
    )
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert output.splitlines() == [
        str(package / "__init__.py"),
        "('x1', 'x2', 'x3', 'x4', 'x5', 'x8')",
    ]
