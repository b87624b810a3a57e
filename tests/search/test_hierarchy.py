"""Searches of a formula's terms, against every hierarchical model fitted by the oracle."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    GroupSubsetSelector,
)
from sklearn_fsa._data.subsets import Space, unpack
from sklearn_fsa._runtime import limits
from sklearn_fsa._search.exact import explore

from ..oracle import MODELS, basis, criterion, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")


def subsets_of(items):
    return (some for size in range(len(items) + 1) for some in combinations(items, size))


@pytest.mark.parametrize("seed", range(20))
def test_a_space_counts_lists_splits_and_draws_its_hierarchical_subsets(seed):
    rng = np.random.default_rng(seed)
    terms = [set(each) for each in subsets_of("abcde") if 0 < len(each) < 4]
    terms = [terms[place] for place in sorted(rng.choice(len(terms), 11, replace=False))]
    pairs = [(i, j) for i, a in enumerate(terms) for j, b in enumerate(terms) if b < a]
    low, high = sorted(rng.integers(0, 12, 2).tolist())
    space = Space(np.ones(11, int), low, high, requires=pairs)
    expected = [
        subset
        for subset in subsets_of(range(11))
        if low <= len(subset) <= high and all(j in subset for i, j in pairs if i in subset)
    ]
    boxes = [space.whole]
    for _ in range(5):
        assert sum(map(space.count, boxes)) == len(expected)
        listed = [each for box in boxes if space.count(box) for each in unpack(space.members(box))]
        assert sorted(listed) == sorted(expected)
        boxes = [part for box in boxes for part in (space.split(box) if len(box.free) else [box])]
    assert {space.draw(high, rng) for _ in range(20)} <= set(expected)


def table(family, seed, flaw):
    """Two factors, and three numbers. The flaws make some main effects add nothing."""
    rng = np.random.default_rng(seed)
    numbers, y = simulate(family, 240, 3, seed)
    X = pd.DataFrame(numbers, columns=list("abc"))
    X["f"], X["g"] = rng.choice(list("pqrs"), 240), rng.choice(list("uv"), 240)
    if flaw == "total":
        X["c"] = X["a"] + X["b"]
    if flaw == "nested":
        X["g"] = np.where(X["f"] < "r", "u", "v")
    if family == "gaussian":
        y = y + X["a"] * (X["g"] == "u") + 0.4 * X["b"] * X["c"]
    return X, np.asarray(y)


def every_model(X, y, family, name, terms, fixed):
    """The score of each hierarchical model that no term can leave without changing it."""
    coded = {v: pd.get_dummies(X[[v]], drop_first=True).to_numpy(float) for v in X}
    blocks = {term: coded[term[0]] for term in [*terms, *fixed]}
    for term in blocks:
        for variable in term[1:]:
            blocks[term] = np.einsum("ni,nj->nij", blocks[term], coded[variable]).reshape(240, -1)
    models = {}
    for subset in subsets_of(terms):
        held = {*subset, *fixed}
        if all(low in held for term in subset for low in subsets_of(term) if low):
            models[frozenset(subset)] = np.hstack([np.ones((240, 1)), *map(blocks.get, held)])
    ranks = {subset: basis(matrix).shape[1] for subset, matrix in models.items()}
    return {
        frozenset(map(":".join, subset)): criterion(name, family, matrix, slice(None), y)
        for subset, matrix in models.items()
        if all(ranks.get(subset - {term}) != ranks[subset] for term in subset)
    }


@pytest.mark.parametrize("flaw", [None, "total", "nested"])
@pytest.mark.parametrize(
    ("family", "name", "seed", "fixed"),
    [
        ("gaussian", "bic", 0, []),
        ("gaussian", "aic", 1, [("a",)]),
        ("binomial", "aic", 2, [("a",), ("b",), ("a", "b")]),
        ("poisson", "bic", 3, [("f",)]),
    ],
)
def test_pruning_equals_enumeration(family, name, seed, fixed, flaw, monkeypatch):
    monkeypatch.setattr(explore, "_FEW", 1)
    monkeypatch.setattr(explore, "_FEW_TANGLED", 1)
    X, y = table(family, seed, flaw)
    scope = "(a + b + g)^3 + c + f + b:c + a:f + a:c + c:g"
    terms = list(map(tuple, [*"abcfg", "ab", "ag", "bg", "bc", "af", "ac", "gc", "abg"]))
    scores = every_model(X, y, family, name, [t for t in terms if t not in fixed], fixed)
    selector = ExhaustiveSelector(
        MODELS[family], scope=scope, scoring=name, fixed_features=fixed or None
    ).set_params(n_features_to_select=(0, None))

    def found(**settings):
        results = selector.set_params(**settings).fit(X, y).results_
        assert selector.optimal_
        own = [scores[frozenset(features)] for features in results["features"]]
        np.testing.assert_allclose(results["score"], own, rtol=1e-8)
        return own

    ranked = sorted(scores.values())
    np.testing.assert_allclose(found(n_best=10), ranked[:10], rtol=1e-8)
    near = [score for score in ranked if score <= ranked[0] + 7]
    np.testing.assert_allclose(found(max_delta=7), near, rtol=1e-8)
    by_size = pd.Series(scores.values(), map(len, scores)).groupby(level=0).min()
    best = found(max_delta=None, n_best=1, per_size=True)
    np.testing.assert_allclose(best, by_size.sort_values(), rtol=1e-8)


def test_every_pair_of_ten_columns_is_proven_and_swaps_agree():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    settings = {"scope": ".^2", "scoring": "bic"}
    exact = ExhaustiveSelector(LinearRegression(), **settings).fit(X, y)
    assert exact.optimal_
    assert (
        exact.n_subsets_
        == sum(2 ** (len(s) * (len(s) - 1) // 2) for s in subsets_of(X.columns)) - 1
    )
    swaps = FeasibleSolutionSelector(LinearRegression(), random_state=0, **settings).fit(X, y)
    assert swaps.best_features_ == exact.best_features_
    assert list(exact.transform(X)) == list(exact.best_features_)
    np.testing.assert_allclose(exact.transform(X)["bmi:bp"], X["bmi"] * X["bp"])
    for start in swaps.starts_["start"]:
        assert {main for term in start for main in term.split(":")} <= set(start)


@pytest.mark.parametrize("seed", range(3))
def test_swaps_find_products_whose_variables_do_nothing_alone(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 10)), columns=list("abcdefghij"))
    y = X.eval("a * b + c * d + e * f") + rng.normal(size=300)
    selector = FeasibleSolutionSelector(
        LinearRegression(), scope=".^2", scoring="bic", random_state=0
    )
    assert {"a:b", "c:d", "e:f"} <= set(selector.fit(X, y).best_features_)


@pytest.mark.parametrize("kind", [ExhaustiveSelector, FeasibleSolutionSelector])
@pytest.mark.parametrize("model", [DecisionTreeRegressor(max_depth=2), GAMLSSRegressor()])
def test_other_models_search_a_scope(kind, model):
    X, y = table("gaussian", 0, None)
    selector = kind(model, scope="a * g").fit(X, y)
    allowed = {("a",), ("g",), ("a", "g"), ("a", "g", "a:g")}
    assert set(selector.results_["features"]) <= allowed
    assert np.corrcoef(selector.predict(X), y)[0, 1] > 0.3


def test_a_checkpoint_knows_its_scope_and_its_distance(tmp_path):
    X, y = table("gaussian", 0, None)
    selector = ExhaustiveSelector(
        LinearRegression(), scope="a * b + c", max_delta=9, checkpoint=tmp_path / "search.json"
    )
    first = selector.fit(X, y).results_
    pd.testing.assert_frame_equal(selector.fit(X, y).results_, first)
    for change in {"scope": "a * c + b"}, {"scope": "a * b + c", "max_delta": 10}:
        with pytest.raises(ValueError, match="belongs to another search"):
            selector.set_params(**change).fit(X, y)


def test_max_delta_for_each_size_and_akaike_weights():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    everything = ExhaustiveSelector(LinearRegression(), n_best=1023).fit(X, y).results_
    behind = everything["score"] - everything.groupby("size")["score"].transform("min")
    results = GroupSubsetSelector(LinearRegression(), max_delta=3).fit(X, y).results_
    assert results["features"].tolist() == everything["features"][behind <= 3].tolist()
    likelihoods = np.exp(-results["delta"] / 2)
    np.testing.assert_allclose(results["weight"], likelihoods / likelihoods.sum())


def test_a_list_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "NEAR_MODELS", limits.NEAR_MODELS._replace(most=20))
    X, y = load_diabetes(return_X_y=True)
    assert len(ExhaustiveSelector(LinearRegression(), max_delta=2).fit(X, y).results_) < 20
    with pytest.raises(ValueError, match="max_delta=50 is past the limit of 20 models"):
        ExhaustiveSelector(LinearRegression(), max_delta=50).fit(X, y)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (ExhaustiveSelector(GAMLSSRegressor(), scope="s(a) + b"), "Only StepwiseGAICSelector"),
        (ExhaustiveSelector(LinearRegression(), scope="a", interactions=True), "one of the two"),
        (ExhaustiveSelector(LinearRegression(), max_delta=np.nan), "max_delta must be"),
        (ExhaustiveSelector(LinearRegression(), max_delta=2, interactions=True), "p-values"),
        (
            FeasibleSolutionSelector(LinearRegression(), scope="a*b", initial_features=["a:b"]),
            "a product without its terms 'a', 'b'",
        ),
    ],
)
def test_refusals(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*table("gaussian", 0, None))
