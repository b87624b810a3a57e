"""Forests of compiled trees against scikit-learn's own trees on the same bags."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_fsa import PhalanxEnsembleClassifier
from sklearn_fsa._engines.forest import engine
from sklearn_fsa._engines.forest.stored import regrow

from ..versions import IS_OLD_SKLEARN
from .test_forest import simulate


def grown(X, y, n_trees, n_jobs=None, **settings):
    forest = RandomForestClassifier(1, random_state=0, **settings).fit(X, y)
    regrow([forest], [X], y, n_trees, n_jobs)
    return forest


@pytest.mark.parametrize("kind", ["distinct", "tied", "missing"])
@pytest.mark.parametrize(
    ("settings", "n_columns"), [({}, 1), ({"max_depth": 2, "min_samples_leaf": 25}, 3)], ids=str
)
def test_each_stored_tree_is_scikit_learns_on_the_bag_that_it_reports(settings, n_columns, kind):
    """These trees have no random choice to make."""
    X, y = simulate(0.3, 600)
    X = X[:, 3 - n_columns : 3].round(0 if kind == "tied" else 6)
    new = np.random.default_rng(1).normal(size=X.shape)
    if kind == "missing":
        if IS_OLD_SKLEARN:
            pytest.skip("older trees place missing values a little differently")
        X[::13, -1] = np.nan
    new[::7] = np.nan
    forest = pickle.loads(pickle.dumps(grown(X, y, 4, max_features=None, **settings)))
    for tree, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        weights = np.bincount(bag, minlength=len(y))
        own = DecisionTreeClassifier(**settings).fit(X, y, sample_weight=weights)
        assert_allclose(tree.predict_proba(new), own.predict_proba(new), atol=1e-12)
        assert_allclose(tree.feature_importances_, own.feature_importances_, atol=1e-12)
        assert (tree.get_depth(), tree.get_n_leaves()) == (own.get_depth(), own.get_n_leaves())


def test_stored_trees_depend_on_neither_workers_nor_sparsity():
    X, y = simulate(0.2)
    expected = grown(X, y, 400).predict_proba(X)
    assert_array_equal(grown(sparse.csr_array(X), y, 400, n_jobs=2).predict_proba(X), expected)


def factor_table():
    X, y = simulate(0.15, 300)
    frame = pd.DataFrame(X[:, 2:].round(), columns=["a", "b", "c"])
    return frame.assign(d=pd.cut(X[:, 0], 5, labels=list("vwxyz"))), np.where(y, "hit", "miss")


def test_pooling_equal_rows_changes_no_vote(monkeypatch):
    model = PhalanxEnsembleClassifier(RandomForestClassifier(20), random_state=0)
    pooled = model.fit(*factor_table()).oob_predictions_
    monkeypatch.setattr(engine, "find_pools", lambda *_: np.empty(0, np.uint32))
    assert_array_equal(model.fit(*factor_table()).oob_predictions_, pooled)


def test_the_default_forests_predict_as_scikit_learns_do():
    X, y = factor_table()
    model = PhalanxEnsembleClassifier(random_state=0).fit(X, y)
    forest, columns = model.estimators_[0], model.models_[0].columns(X)
    assert type(forest) is RandomForestClassifier
    assert forest.n_estimators == len(forest.estimators_) == 500
    own = RandomForestClassifier(500, random_state=1).fit(columns, y)
    # A vote's variance is at most 1/4, so this is four standard errors of a difference.
    assert_allclose(forest.predict_proba(columns), own.predict_proba(columns), atol=0.13)
