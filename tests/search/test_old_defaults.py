"""Checkpoints that release 0.1.0 wrote under its own defaults."""

import json
import re

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge

from sklearn_fsa import ExhaustiveSelector
from tests.datasets import HERE, load


def table(name):
    """The first rows and columns of hitters."""
    X, y = load("hitters", "Salary")
    X, y = X.iloc[:, :8], y.round().to_numpy()
    n_rows = {"narrow": 32, "middling": 56, "narrow, relative": 32}.get(name, 96)
    X, y = X[:n_rows], y[:n_rows]
    if name == "sorted":
        return X.iloc[np.argsort(y, kind="stable")], np.sort(y)
    return X.assign(g=["a", *["b", "c"] * 47, "b"]) if name == "rare level" else X, y


CASES = {
    "tall": None,
    "counts": None,
    "cross-validated, relative": None,
    "poisson, summing to n": None,
    "middling": "scoring='aic'",
    "narrow": "scoring='aic'",
    "relative": "weight_type='frequency'",
    "summing to n": "weight_type='frequency'",
    "narrow, relative": "scoring='aic', weight_type='frequency'",
    "sorted": "cv=5",
    "rare level": None,
}
"""The arguments that resume each, where its scores answer another question than today's."""


def case(name):
    (X, y), weights = table(name), None
    if "relative" in name or "summing" in name or name == "counts":
        weights = np.resize([1, 2] if name == "counts" else [0.5, 1.5], len(y))
        weights = weights + 0.25 * ("relative" in name)
    model = Ridge() if name in ("sorted", "rare level") else LinearRegression()
    model = PoissonRegressor(alpha=0) if "poisson" in name else model
    return model, X, y, weights, {"cv": 3} if "cross" in name else {}


def copy_of(name, folder):
    stored = json.loads((HERE / "data" / "checkpoints_old_defaults.json").read_text())[name]
    path = folder / "search.json"
    path.write_text(stored["text"])
    return path, stored


@pytest.mark.parametrize("name", [name for name in CASES if name != "rare level"])
def test_it_resumes_whole_or_names_the_arguments_that_resume_it(name, tmp_path, recwarn):
    (path, stored), (model, X, y, weights, settings) = copy_of(name, tmp_path), case(name)
    selector = ExhaustiveSelector(model, n_best=2, checkpoint=path, **settings)
    if arguments := CASES[name]:
        with pytest.raises(ValueError, match=f"To resume it, pass {re.escape(arguments)}\\."):
            selector.fit(X, y, sample_weight=weights)
        assert path.read_text() == stored["text"]
        selector.set_params(**eval(f"dict({arguments})"))
    selector.fit(X, y, sample_weight=weights)
    assert not [each for each in recwarn if "starts again" in str(each.message)]
    assert selector.optimal_
    assert selector.n_evaluations_ <= 2
    assert list(selector.best_features_) == stored["best"][0]
    assert selector.best_score_ == pytest.approx(stored["best"][1])


def test_scores_from_folds_that_lacked_a_level_are_computed_again(tmp_path):
    (path, _), (model, X, y, *_) = copy_of("rare level", tmp_path), case("rare level")
    with pytest.warns(UserWarning, match="starts again"):
        resumed = ExhaustiveSelector(model, n_best=2, checkpoint=path).fit(X, y)
    assert resumed.results_.equals(ExhaustiveSelector(model, n_best=2).fit(X, y).results_)
