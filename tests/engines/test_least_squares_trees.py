"""Each bound of the least-squares trees against the fits that it bounds."""

import subprocess
import sys
from itertools import combinations, count, islice

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from sklearn_fsa import ExhaustiveSelector
from sklearn_fsa._engines.least_squares import brancher, breadth_first, trees
from sklearn_fsa._engines.least_squares.levels import Levels, Scratch, descend, rank_later, take_out
from sklearn_fsa._engines.least_squares.prospects import find_correlations, may_pair, may_reach
from sklearn_fsa._engines.least_squares.reduce import orthonormal_units
from sklearn_fsa._engines.least_squares.relaxation import child_bound, inherit, may_keep, relax
from sklearn_fsa._runtime.jit import in_place
from sklearn_fsa._search.exact import explore, search

from ..numerics.test_least_squares import chain
from ..oracle import simulate
from ..search.test_exact import awkward_problem
from .test_least_squares_screen import factors

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Level:
    """A root level of random units, with each set's gain by a direct solve."""

    def __init__(self, seed, correlation):
        rng = np.random.default_rng(seed)
        self.widths = rng.integers(1, 2 + 2 * (seed % 2), 7)
        X, y = simulate("gaussian", 400, self.widths.sum(), seed, correlation)
        vectors = orthonormal_units(X.T, self.widths)[0]
        self.gram, self.with_y = vectors @ vectors.T, vectors @ y / np.linalg.norm(y)
        self.levels = levels = Levels.allocate(self.gram, 2, 7)
        levels.with_y[0], levels.n_units[0], levels.units[0, :7] = self.with_y, 7, range(7)
        levels.starts[0, 1:] = np.cumsum(self.widths)
        self.scratch = Scratch.allocate(len(vectors), 3, 7)

    def gain(self, units):
        own = np.isin(np.repeat(range(7), self.widths), units)
        return self.with_y[own] @ np.linalg.solve(self.gram[own][:, own], self.with_y[own])


@in_place
def prospects_of_first(levels, scratch, limits):
    find_correlations(levels, 0, scratch)
    rss, room = 1 - take_out(levels, 0, 0, scratch), len(limits) - 1
    is_open = may_reach(levels, 0, scratch, limits, rss, room)
    return is_open and (room > 2 or may_pair(levels, 0, scratch, limits, rss))


@pytest.mark.slow
@pytest.mark.parametrize("room", [2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_prospects_keep_every_set_that_reaches_its_limit(seed, room):
    level = Level(seed, [0, 0.1, 0.8][seed % 3])
    fits = {rest: 1 - level.gain([0, *rest]) for rest in combinations(range(1, 7), room)}
    for limit in sorted(fits.values())[:6]:
        limits = np.append(np.full(room, -np.inf), limit + 1e-12)
        assert prospects_of_first(level.levels, level.scratch, limits)
        needed = [unit - 1 for rest, rss in fits.items() if rss <= limit for unit in rest]
        assert level.scratch.is_wanted[needed].all()
    if seed % 6 == 0:  # It is tight for independent columns.
        limits[-1] = min(fits.values()) - 0.6 * (1 - level.gain([0]) - min(fits.values()))
        assert not prospects_of_first(level.levels, level.scratch, limits)


@in_place
def relax_without_first(levels, scratch, multiplier):
    relax(levels, 0, scratch, multiplier, 5)
    levels.rss[1] = take_out(levels, 0, 0, scratch)
    rank_later(levels, 0, 0, scratch)
    descend(levels, 0, 0, 6, scratch)
    inherit(levels, 1, scratch)
    relax(levels, 1, scratch, multiplier, 2)
    return child_bound(levels, 0, 0)


@in_place
def may_keep_after(levels, scratch, limits):
    return may_keep(levels, 1, scratch, limits)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_no_drop_costs_less_than_its_relaxation(seed):
    level, multiplier = Level(seed, [0, 0.3, 0.8][seed % 3]), [0.003, 0.03][seed // 6]
    levels, diagonal = level.levels, trees.dominating_diagonal(level.gram, level.widths)
    assert np.linalg.eigvalsh(np.diag(diagonal) - level.gram)[0] > 0
    levels.inverse_d[0], levels.extra_multiplier[0] = 1 / diagonal, multiplier
    bound, closest = relax_without_first(levels, level.scratch, multiplier), 0
    for kept in (kept for size in range(6) for kept in combinations(range(1, 7), size)):
        dropped = np.setdiff1d(range(7), kept)
        cost, charge = level.gain(dropped), multiplier * (level.widths[list(kept)] - 1).sum()
        own = levels.base[1] + levels.shares[1, :6] @ np.isin(levels.units[1, :6], dropped)
        assert max(own, levels.base[0] + levels.shares[0, dropped].sum()) <= cost + 1e-12
        assert bound - multiplier * len(kept) <= cost + charge + 1e-12
        limits = np.append(np.full(len(kept), -np.inf), cost + charge + 1e-12)
        assert may_keep_after(levels, level.scratch, limits)
        closest = max(closest, (own - levels.rss[1]) / (cost - levels.rss[1]))
    assert seed % 3 > 0 or closest > 0.5


@pytest.fixture
def compiled(monkeypatch):
    """However small the search, use the compiled trees, a few nodes at a time."""
    monkeypatch.setattr(breadth_first, "MOST_UNITS", 0)
    monkeypatch.setattr(brancher, "_QUICK", 0)
    monkeypatch.setattr(trees, "_WORK", 300)


def assert_pruning_is_exact(selector, monkeypatch, *data):
    """Also that, wherever a tree stops, none of its nodes holds a subset below its bound."""
    step, n_bounded = trees._Tree.step, []

    def checked(tree, engine, top):
        for node in tree.nodes()[:: 1 + len(n_bounded) // 8] if len(n_bounded) < 40 else ():
            if 0 < top.space.count(node.box) < 600:
                scores = engine.evaluate(top.space.members(node.box))
                least = scores["loss"][scores["note"] == 0].min(initial=np.inf)
                assert node.lower_bound <= least + engine.tolerance(least)
                assert node.lower_bound > -np.inf
                n_bounded.append(1)
        return step(tree, engine, top)

    with monkeypatch.context() as patch:
        patch.setattr(trees._Tree, "step", checked)
        pruned = selector.fit(*data).results_
        patch.setattr(explore, "is_pruned", lambda *_: False)
        enumerated = selector.fit(*data).results_
    np.testing.assert_allclose(pruned["score"], enumerated["score"], rtol=1e-7)
    return pruned["features"].tolist() == enumerated["features"].tolist()


@pytest.mark.parametrize("seed", range(28))
def test_compiled_trees_equal_enumeration(seed, compiled, monkeypatch):
    X, y, weights, settings = awkward_problem("gaussian", 12, seed, [90, 90, 20][seed % 7 % 3])
    scoring = ["aic", "aicc", "bic", "ebic", "rss", "adj_r2", "aic"][seed % 7]
    selector = ExhaustiveSelector(LinearRegression(), scoring=scoring, **settings)
    assert assert_pruning_is_exact(selector, monkeypatch, X, y, weights)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_shared_and_nested_levels(seed, is_compiled, request, monkeypatch):
    if is_compiled:
        request.getfixturevalue("compiled")
    X, y = factors(2 * seed)
    sizes = [(1, 11), (1, 4)][seed // 2]
    selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=sizes, n_best=3)
    assert assert_pruning_is_exact(selector, monkeypatch, X.drop(columns=["b", "one"]), y)


@pytest.mark.parametrize("sizes", [(1, 6), (1, 13)])
@pytest.mark.parametrize(("length", "link"), [(4, 0.01), (6, 0.03), (6, 0.1), (9, 0.1), (9, 0.3)])
def test_healthy_pivots_hide_no_subset(length, link, sizes, compiled, monkeypatch):
    X, y = chain(length, link, n_others=13 - length)
    selector = ExhaustiveSelector(LinearRegression(), scoring="rss", n_best=2, per_size=True)
    selector.set_params(n_features_to_select=sizes)
    assert assert_pruning_is_exact(selector, monkeypatch, X, y)


@pytest.mark.slow
@pytest.mark.parametrize("is_compiled", [False, True])
def test_slices_of_real_tables(is_compiled, request, monkeypatch):
    sweep = pytest.importorskip("benchmarks.sweep")
    if is_compiled:
        request.getfixturevalue("compiled")
    for case in islice(sweep.slices(1 + is_compiled, ["gaussian"]), 10):
        selector = ExhaustiveSelector(LinearRegression(), n_best=3, **case.settings)
        assert assert_pruning_is_exact(selector, monkeypatch, case.frame, case.y), case.name


@pytest.mark.slow
def test_a_slice_of_the_sweep_finds_no_fault():
    counts = pytest.importorskip("benchmarks.sweep").sweep(0, 0, 6)
    assert counts["proven"] == 6 and counts["pruned"] >= 4
    assert not any(word.isupper() for word in counts)


def test_a_hopeless_tree_is_refused():
    X, y = simulate("gaussian", 100, 500, 0)
    with pytest.raises(ValueError, match="would take about"):
        ExhaustiveSelector(LinearRegression(), n_features_to_select=12).fit(X, y)


def test_a_tree_that_was_timed_goes_on_to_the_same_answer(compiled, monkeypatch):
    """Counting subsets would refuse the second search: it has 10^13, and takes a moment."""
    monkeypatch.setattr(search, "_SAMPLE_SECONDS", 0)
    monkeypatch.setattr(search, "SLICE", 0.002)
    selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=4)
    assert assert_pruning_is_exact(selector, monkeypatch, *simulate("gaussian", 40, 30, 0))
    X = np.random.default_rng(0).normal(size=(600, 450))
    selector.set_params(n_features_to_select=6, n_best=1)
    assert selector.fit(X, X[:, :6].sum(axis=1) + X[::-1, 0] / 10).optimal_


def test_small_searches_compile_nothing():
    script = """
import sys
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn_fsa import ExhaustiveSelector
ExhaustiveSelector(LinearRegression()).fit(*load_diabetes(return_X_y=True))
X, y = load_breast_cancer(return_X_y=True)
ExhaustiveSelector(LinearRegression(), n_features_to_select=(1, 3)).fit(X, y)
ExhaustiveSelector(LinearRegression(), scoring="bic").fit(X[:, :18], y)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("as_nodes", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_copies_of_a_growing_tree_cover_it(seed, as_nodes, compiled, monkeypatch):
    step, n_steps = trees.GrowingTree.step, count()

    def divided(tree, engine, top):
        pending = step(tree, engine, top)
        if pending != [tree] or next(n_steps) not in (0, 2, 5):
            return pending
        parts = tree.divide(3)
        return explore.as_nodes(parts) if as_nodes else parts

    monkeypatch.setattr(trees.GrowingTree, "step", divided)
    X, y, weights, settings = awkward_problem("gaussian", 24, seed + 2, 200)
    settings |= {"n_features_to_select": (1, 3 + seed // 2), "n_best": 40}
    selector = ExhaustiveSelector(LinearRegression(), scoring="aic", **settings)
    assert assert_pruning_is_exact(selector, monkeypatch, X, y, weights)
    assert next(n_steps) > 0
