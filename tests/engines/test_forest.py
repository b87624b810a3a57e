"""The compiled forest against scikit-learn's own trees and forests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_fsa._data.rows import Rows
from sklearn_fsa._data.subsets import pack
from sklearn_fsa._engines.forest.engine import ForestEngine, OutOfBagEngine
from sklearn_fsa._engines.forest.rules import is_reproduced
from sklearn_fsa._models.bags import draw_bags
from sklearn_fsa._problem.problem import Problem
from sklearn_fsa._problem.ranking import read_ranking
from sklearn_fsa._problem.request import Request
from sklearn_fsa.metrics import average_hit_rate

from ..versions import IS_OLD_SKLEARN


def simulate(rate, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 3], X[:, 4] = X[:, 3].round(), X[:, 4] > 1
    signal = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 3] + rng.normal(size=n_rows)
    return X, (signal > np.quantile(signal, 1 - rate)).astype(int)


def problem(forest, X, y, weights=None, folds=None, positive=1):
    data = Request(forest).dataset(X, Rows(y, weights))
    return Problem.of(data, read_ranking(data, "ahr", folds, positive))


def held_out(engine, members):
    return engine.objective.probabilities(engine, members)


def votes(engine, forest, X, y, **options):
    return held_out(engine(problem(forest, X, y, **options)), pack([range(X.shape[1])]))[0]


def assert_same_mean(ours, theirs):
    error = np.sqrt((np.var(ours, axis=0, ddof=1) + np.var(theirs, axis=0, ddof=1)) / len(ours))
    assert np.all(np.abs(np.mean(ours, axis=0) - np.mean(theirs, axis=0)) <= 3 * error)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.04, 0.5], ids=["rare", "balanced"])
def test_mean_out_of_bag_score_is_scikit_learns(rate):
    X, y = simulate(rate)
    ours, theirs = [], []
    for seed in range(20):
        forest = RandomForestClassifier(60, oob_score=True, random_state=seed)
        ours.append(average_hit_rate(y, votes(ForestEngine, forest, X, y)))
        theirs.append(average_hit_rate(y, forest.fit(X, y).oob_decision_function_[:, 1]))
    assert_same_mean(ours, theirs)


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("kind", ["distinct", "tied", "missing"])
@pytest.mark.parametrize(
    ("settings", "n_columns"),
    [
        ({}, 1),
        ({"criterion": "entropy"}, 1),
        ({"min_samples_leaf": 0.02}, 1),
        ({"min_samples_split": 30}, 1),
        ({"max_depth": 2, "min_samples_leaf": 25}, 3),
    ],
    ids=str,
)
def test_each_tree_is_scikit_learns_on_the_same_bag(settings, n_columns, kind, rate):
    """These trees have no random choice to make, so the votes must agree exactly."""
    X, y = simulate(rate, 600)
    X = X[:, 3 - n_columns : 3].round(1 if kind == "tied" else 6)
    if kind == "missing":
        if IS_OLD_SKLEARN:
            pytest.skip("older trees place missing values a little differently")
        X[::13, -1] = X[3, 0] = np.nan
    forest = RandomForestClassifier(4, max_features=None, random_state=0, **settings)
    engine = ForestEngine(problem(forest, X, y))
    (bags,) = draw_bags(forest, Rows(y), np.arange(len(y)), np.random.default_rng(engine._seed))
    trees = [DecisionTreeClassifier(**settings).fit(X, y, sample_weight=bag) for bag in bags]
    shares = np.array([tree.predict_proba(X)[:, 1] for tree in trees])
    expected = np.ma.array(shares, mask=bags > 0).mean(axis=0).filled(y.mean())
    assert_allclose(held_out(engine, pack([range(n_columns)]))[0], expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"max_features": 1, "max_depth": 2},
        {"max_features": 0.8, "max_depth": 1},
        {"max_features": "log2", "max_samples": 0.3, "criterion": "log_loss"},
        {"max_samples": 50, "class_weight": "balanced"},
        {"class_weight": {0: 1, 1: 2}, "min_samples_leaf": 5},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_rows_vote_has_scikit_learns_mean(settings, weighted):
    X, y = simulate(0.25, 200)
    weights = np.where(X[:, 0] > 0, 2.0, 1.0) if weighted else None
    train, test = np.arange(150), np.arange(150, 200)
    forest = RandomForestClassifier(300, random_state=0, **settings)
    if not is_reproduced(forest, X, Rows(y, weights)):
        pytest.skip("this scikit-learn does not draw rows by weight")
    forest.fit(X[train], y[train], None if weights is None else weights[train])
    theirs = np.array([tree.predict_proba(X[test])[:, 1] for tree in forest.estimators_])
    large = clone(forest).set_params(n_estimators=6000)
    ours = votes(ForestEngine, large, X, y, weights=weights, folds=[(train, test)])[test]
    # Pooled over the rows, since one row's spread is badly estimated where its vote is near 0.
    assert np.mean((ours - theirs.mean(axis=0)) ** 2) < 3 * theirs.var(axis=0).mean() / 300


def test_votes_do_not_depend_on_the_batch_the_labels_or_sparsity():
    X, y = simulate(0.1)
    forest, subsets = RandomForestClassifier(200, random_state=0), [(0,), (1, 2), (0, 2, 3, 4)]
    engine = ForestEngine(problem(forest, X, y))
    together = held_out(engine, pack(subsets))
    assert_array_equal(together, [held_out(engine, pack([subset]))[0] for subset in subsets])
    flipped = ForestEngine(problem(forest, sparse.csc_array(X), 1 - y, positive=0))
    assert_array_equal(together, held_out(flipped, pack(subsets)))


def test_a_refitted_forest_gives_its_own_votes():
    X, y = simulate(0.2, 100)
    forest = ExtraTreesClassifier(3, bootstrap=True, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        shares = clone(forest).fit(X, y).oob_decision_function_
    expected = np.where(shares.any(axis=1), shares[:, 0], 0.8)
    assert_allclose(votes(OutOfBagEngine, forest, X, y, positive=0), expected)


@pytest.mark.parametrize(
    "forest",
    [
        ExtraTreesClassifier(bootstrap=True),
        RandomForestClassifier(bootstrap=False),
        RandomForestClassifier(ccp_alpha=0.1),
        RandomForestClassifier(max_leaf_nodes=4),
        RandomForestClassifier(class_weight="balanced_subsample"),
    ],
    ids=str,
)
def test_other_forests_are_left_to_scikit_learn(forest):
    X, y = simulate(0.2, 50)
    assert is_reproduced(RandomForestClassifier(), X, Rows(y))
    assert not is_reproduced(forest, X, Rows(y))
