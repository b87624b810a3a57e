"""The bound of an exact search that is cut short, and when a swap search has had enough starts."""

import json
import math

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

from sklearn_fsa import ExhaustiveSelector, FeasibleSolutionSelector, Watcher
from sklearn_fsa._engines.glm import walk
from sklearn_fsa._engines.glm.solver import GLMSolver
from sklearn_fsa._search.exact import frontier, search

from ..oracle import MODELS, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")


def noise(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X + 0.5 * np.roll(X, 1, axis=1), rng.normal(size=n_rows)


@pytest.mark.parametrize("most_nodes", [8, 8192])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_bound_rises_to_the_optimum_and_never_passes_it(family, most_nodes, monkeypatch):
    X, y = noise(300, 34 if family == "gaussian" else 17)
    y = y if family == "gaussian" else y > 0
    selector = ExhaustiveSelector(MODELS[family], scoring="aic", n_best=1)
    best, bounds = selector.fit(X, y).best_score_, []
    prepare = search._Scheduler._prepare_for_stop

    def look(scheduler):
        prepare(scheduler)
        bounds.append(scheduler.monitor.bound())

    # Every round is one step, after which the search could be stopped.
    for name, value in {"SLICE": 0, "_LONG_SECONDS": 0, "_BOUND_SHARE": 1e6}.items():
        monkeypatch.setattr(search, name, value)
    monkeypatch.setattr(walk, "_PRODUCTS", 200_000)
    monkeypatch.setattr(GLMSolver, "plain_seconds", 0.0)
    monkeypatch.setattr(frontier, "_MOST_NODES", most_nodes)
    monkeypatch.setattr(search._Scheduler, "_prepare_for_stop", look)
    assert selector.fit(X, y).best_score_ == pytest.approx(best, abs=1e-7)
    assert -math.inf < bounds[0] < best - 1
    assert (np.diff(bounds) > -1e-7).all()
    assert bounds[-1] == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_gap_is_shown_and_kept_in_a_checkpoint(n_jobs, tmp_path, capsys):
    X, y = noise(400, 150)
    ExhaustiveSelector(LinearRegression(), n_best=1).fit(X[:, :30], y)  # It may compile.
    settings = {"scoring": "aic", "checkpoint": tmp_path / "state", "n_jobs": n_jobs}
    selector = ExhaustiveSelector(LinearRegression(), max_time=1, verbose=1, **settings)
    with Watcher() as watcher, pytest.warns(ConvergenceWarning, match="gap to the bound is"):
        selector.fit(X, y)
    assert ", gap " in capsys.readouterr().err
    bound = min(json.loads((tmp_path / "state").read_text())["state"]["lower_bounds"])
    assert selector.bound_ == bound
    assert 0 < selector.gap_ == pytest.approx(selector.best_score_ - bound)
    assert watcher.progress.gap == pytest.approx(selector.gap_)
    assert f"the gap is {selector.gap_:.3g}" in selector.summary()
    with pytest.warns(ConvergenceWarning, match="gap"):
        assert selector.set_params(max_time=0).fit(X, y).bound_ == bound


def test_gap_is_zero_when_proven_and_infinite_without_a_bound():
    X, y = simulate("gaussian", 100, 12, 0)
    for scoring in ("bic", "adj_r2", "r2"):
        selector = ExhaustiveSelector(LinearRegression(), scoring=scoring).fit(X[:, :6], y)
        assert (selector.gap_, selector.bound_) == (0, selector.best_score_)
    with pytest.warns(ConvergenceWarning, match="may exist.$"):
        selector.set_params(max_time=0).fit(X, y)
    assert selector.gap_ == selector.bound_ == math.inf
    assert "no bound" in selector.summary()


def test_default_starts_stop_once_they_agree():
    X, y = simulate("gaussian", 300, 12, 0)
    found = [
        FeasibleSolutionSelector(LinearRegression(), random_state=0, **settings).fit(X, y)
        for settings in ({}, {"n_jobs": 2}, {"n_starts": 100})
    ]
    assert [len(each.starts_) for each in found] == [25, 25, 100]
    assert found[0].starts_.equals(found[1].starts_)
    assert found[0].starts_["solution"].equals(found[2].starts_["solution"][:25])

    selector = FeasibleSolutionSelector(LinearRegression(), n_features_to_select=8, random_state=0)
    assert len(selector.fit(*noise(60, 300)).starts_) == 100
