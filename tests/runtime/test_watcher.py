"""Following and stopping a fit from another thread."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.naive_bayes import GaussianNB

import sklearn_fsa as fsa

from ..oracle import simulate

X, y = simulate("gaussian", 80, 40, 0)
ENDLESS = [
    fsa.ExhaustiveSelector(Lasso(0.01), n_features_to_select=8, cv=2, max_time=None),
    fsa.FeasibleSolutionSelector(Lasso(0.01), n_features_to_select=8, cv=2, n_starts=1000),
    fsa.StepwiseGAICSelector(Lasso(0.01), cv=20),
]


def stop_when(is_far_enough, fit):
    """Run `fit` in another thread, and stop it once its progress is far enough."""
    watcher = fsa.Watcher()

    def watched():
        with watcher:
            return fit()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(watched)
        while not (is_far_enough(seen := watcher.progress) or future.done()):
            time.sleep(0.01)
        watcher.stop()
        return future.result(), seen


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("selector", ENDLESS)
def test_a_stopped_search_keeps_the_best_so_far(selector, n_jobs):
    def fit():
        with parallel_config(backend="threading"):
            return selector.set_params(n_jobs=n_jobs).fit(X, y)

    selector, seen = stop_when(lambda progress: progress.n_evaluations > 5, fit)
    assert selector.stop_reason_ == "stopped"
    assert selector.n_evaluations_ >= seen.n_evaluations
    assert selector.best_score_ >= (-np.inf if seen.best_score is None else seen.best_score)
    assert selector.predict(X).shape == y.shape


def test_the_last_progress_is_the_result():
    with fsa.Watcher() as watcher:
        assert watcher.progress == fsa.Progress()
        selector = fsa.ExhaustiveSelector(LinearRegression()).fit(X[:, :8], y)
    progress = watcher.progress
    assert progress.best_score == pytest.approx(selector.best_score_)
    assert progress.best_features == selector.best_features_
    assert (progress.n_evaluations, progress.share_done) == (selector.n_evaluations_, 1)
    assert watcher.progress == progress


def test_a_stop_reaches_no_fit_outside_the_block_or_in_another_thread():
    selector = fsa.ExhaustiveSelector(LinearRegression())
    with fsa.Watcher() as watcher, ThreadPoolExecutor(1) as pool:
        watcher.stop()
        assert pool.submit(selector.fit, X[:, :8], y).result().optimal_
    assert selector.fit(X[:, :8], y).optimal_


def test_the_progress_of_a_repeated_search_counts_its_resamples():
    selector = fsa.FeasibleSolutionSelector(LinearRegression())
    with fsa.Watcher() as watcher:
        fsa.selection_stability(selector, X[:, :4], y, n_resamples=3)
    assert (watcher.progress.n_evaluations, watcher.progress.share_done) == (3, 1)


def test_a_stopped_ensemble_fits_every_phalanx_that_it_keeps():
    model = fsa.PhalanxEnsembleClassifier(GaussianNB(), cv=10, random_state=0)
    model, _ = stop_when(
        lambda seen: seen.n_evaluations > 45, lambda: model.fit(X, y > np.median(y))
    )
    assert model.stop_reason_ == "stopped"
    assert len(model.estimators_) == len(model.phalanxes_) > 0


def test_a_stopped_repetition_counts_only_the_searches_that_finished():
    selector = fsa.FeasibleSolutionSelector(LinearRegression(), n_starts=1)

    def far_enough(progress):
        return progress.share_done is not None and progress.n_evaluations >= 3

    stability, seen = stop_when(
        far_enough, lambda: fsa.selection_stability(selector, X[:, :4], y, n_resamples=10**6)
    )
    assert seen.n_evaluations <= stability.n_resamples < 10**6
    test, _ = stop_when(
        far_enough, lambda: fsa.permutation_test(selector, X[:, :4], y, n_permutations=10**6)
    )
    scores = test.permuted_scores
    assert test.pvalue == (1 + (scores <= test.score).sum()) / (1 + len(scores))
