"""What `optimal_` claims, and the models that may not be left out or taken in."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import GammaRegressor, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from sklearn_fsa import ExhaustiveSelector, FeasibleSolutionSelector, StepwiseGAICSelector

from ..oracle import simulate


class Frail(LinearRegression):
    def fit(self, X, y):
        if X.shape[1] > 1:
            raise RuntimeError("too wide")
        return super().fit(X, y)


def test_failed_fits_spoil_the_proof_even_after_resuming(tmp_path):
    X, y = simulate("gaussian", 60, 4, 0)
    selector = ExhaustiveSelector(Frail(), scoring="r2", checkpoint=tmp_path / "search.json")
    for _ in range(2):
        with pytest.warns(FitFailedWarning, match="11 candidate models failed.*too wide"):
            assert not selector.fit(X, y).optimal_
        assert "11 candidate models failed" in selector.summary()
        assert "too wide" in selector.summary() and "proven" not in selector.summary()


@pytest.mark.filterwarnings("ignore:Objective did not converge", "ignore:The best model's fit")
def test_unconverged_fits_spoil_the_proof():
    X, y = simulate("gaussian", 60, 3, 0, correlation=0.99)
    with pytest.warns(ConvergenceWarning, match="candidate models did not converge"):
        selector = ExhaustiveSelector(Lasso(1e-4, max_iter=3)).fit(X, y)
    assert not selector.optimal_ and "did not converge" in selector.summary()


@pytest.mark.parametrize("kind", [ExhaustiveSelector, FeasibleSolutionSelector])
@pytest.mark.parametrize(
    "model", [Ridge(100), Ridge(100, positive=True), KNeighborsRegressor(30)], ids=str
)
def test_totals_and_copies_count_where_they_change_the_model(kind, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2))
    X = np.column_stack([X, X.sum(axis=1), X[:, 0]])
    y = 2 * X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=100)
    subsets = (list(each) for size in range(1, 5) for each in combinations(range(4), size))
    best = max(cross_val_score(model, X[:, columns], y).mean() for columns in subsets)
    assert kind(model).fit(X, y).best_score_ == pytest.approx(best, rel=1e-9)


def test_a_constant_counts_for_a_model_without_an_intercept():
    X, y = simulate("gaussian", 60, 2, 0)
    selector = ExhaustiveSelector(Lasso(0.01, fit_intercept=False))
    assert "x2" in selector.fit(np.column_stack([X, np.ones(60)]), y + 10).best_features_


@pytest.mark.parametrize(
    "kind", [ExhaustiveSelector, FeasibleSolutionSelector, StepwiseGAICSelector]
)
def test_an_exact_gamma_fit_needs_no_other_column(kind):
    X = np.random.default_rng(0).normal(size=(200, 8))
    selector = kind(GammaRegressor(alpha=0)).fit(X, np.exp(X[:, 0]))
    assert selector.best_features_ == ("x0",) and np.isfinite(selector.best_score_)


@pytest.mark.parametrize("noise", [1e-3, 1e-6, 1e-9])
def test_a_close_gamma_fit_ranks_as_least_squares_on_logs(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8))
    logs = X[:, 0] + noise * (X[:, 1] + 0.3 * X[:, 2] + rng.normal(size=200))
    gamma = ExhaustiveSelector(GammaRegressor(alpha=0), n_best=3).fit(X, np.exp(logs)).results_
    squares = ExhaustiveSelector(LinearRegression(), n_best=3).fit(X, logs).results_
    assert gamma["features"].tolist() == squares["features"].tolist()
    np.testing.assert_allclose(gamma["delta"], squares["delta"], atol=0.01)


@pytest.mark.filterwarnings("error")
def test_a_penalised_fit_is_never_separated():
    X = np.random.default_rng(0).normal(size=(100, 2)) * 1e4
    assert ExhaustiveSelector(LogisticRegression()).fit(X, X[:, 0] > 0).optimal_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("kind", [StepwiseGAICSelector, FeasibleSolutionSelector])
@pytest.mark.parametrize("n_components", [2, 3])
def test_a_forward_step_leaps_over_sizes_that_fail(kind, n_components):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 5))
    y = X[:, -n_components:].sum(axis=1) + 0.2 * rng.normal(size=100)
    selector = kind(PLSRegression(n_components), n_features_to_select=n_components).fit(X, y)
    assert selector.get_support(indices=True).tolist() == list(range(5 - n_components, 5))
    assert kind is not StepwiseGAICSelector or selector.path_["score"][1:].notna().all()


def test_a_checkpoint_tells_two_closures_apart(tmp_path):
    X, y = simulate("gaussian", 60, 3, 0)

    def fit(cost):
        def scorer(model, X, y):
            return model.score(X, y) - cost * X.shape[1]

        path = tmp_path / "search.json"
        return ExhaustiveSelector(LinearRegression(), scoring=scorer, checkpoint=path).fit(X, y)

    assert fit(0.0).results_.equals(fit(0.0).results_)
    with pytest.raises(ValueError, match="a function has changed"):
        fit(0.5)


def test_two_threads_can_share_a_checkpoint(tmp_path):
    X, y = simulate("gaussian", 60, 4, 0)

    def fit(name):
        return ExhaustiveSelector(LinearRegression(), checkpoint=tmp_path / name).fit(X, y).optimal_

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(fit, [str(number // 2) for number in range(40)]))


def test_a_first_release_checkpoint_that_left_subsets_out_starts_again(tmp_path):
    from sklearn_fsa._search.exact.checkpoint import _checksum

    X, y = simulate("gaussian", 60, 3, 0)
    selector = ExhaustiveSelector(Ridge(), checkpoint=(path := tmp_path / "search.json"))
    expected, stored = selector.fit(X, y).results_, json.loads(path.read_text())
    state = stored["state"] | {"saw_redundant": True, "subsets": stored["state"]["subsets"][1:]}
    state["scores"] = {name: values[1:] for name, values in state["scores"].items()}
    del state["failures"], state["lower_bounds"]
    path.write_text(json.dumps(stored | {"state": state, "checksum": _checksum(state)}))
    old = path.read_text()
    with pytest.warns(UserWarning, match="starts again"):
        assert selector.fit(X, y).results_.equals(expected)
    assert [kept.read_text() for kept in tmp_path.glob("*.old")] == [old]
