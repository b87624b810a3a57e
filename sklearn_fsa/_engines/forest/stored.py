"""Fit scikit-learn forests with the compiled trees, which are several times faster than its own."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state

from ..._data.table import Table
from ..._models.bags import BATCH_SIZE
from ..._numerics import dense, in_blocks
from ..._runtime.parallel import Pace, Workers
from .columns import SortedColumns, find_pools, sort_columns
from .rules import COUNT_BITS, TreeRules, tree_rules


class _Columns(NamedTuple):
    """A forest's columns, as the compiled trees take them."""

    data: SortedColumns
    columns: np.ndarray
    pools: np.ndarray
    rules: TreeRules


class _Job(NamedTuple):
    """What every batch of trees is grown from."""

    forests: Sequence[RandomForestClassifier]
    tables: list[_Columns]
    positive: np.ndarray
    blank_nodes: np.ndarray
    """A split and a leaf of scikit-learn's, for the fields that only some releases have."""


def regrow(
    forests: Sequence[RandomForestClassifier],
    tables: Sequence[Table],
    y: np.ndarray,
    n_trees: int,
    n_jobs: int | None,
) -> None:
    """Replace the trees of fitted forests by `n_trees` compiled ones each.

    The forests differ only in their tables, pass `is_reproduced` and split by Gini impurity. They
    draw the bags themselves, so that `estimators_samples_` holds.
    """
    positive = y == forests[0].classes_[1]
    stump = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    prepared = [_prepare(forests[0], X, positive) for X in tables]
    job = _Job(forests, prepared, positive, stump.tree_.__getstate__()["nodes"])
    seeds = check_random_state(forests[0].random_state).randint(1, 2**31 - 1, n_trees).tolist()
    batches = [seeds[block] for block in in_blocks(n_trees, len(y), BATCH_SIZE)]
    with Workers(job, n_jobs, "threads") as workers:
        grown = [batch for part in workers.in_batches(_grow, batches, Pace()) for batch in part]
    for forest, own in zip(forests, zip(*grown, strict=True), strict=True):
        forest.n_estimators, forest.estimators_ = n_trees, [tree for part in own for tree in part]


def _prepare(forest: RandomForestClassifier, X: Table, positive: np.ndarray) -> _Columns:
    rules, columns = tree_rules(forest, *X.shape), np.arange(X.shape[1])
    data = sort_columns(np.asarray(dense(X)), positive, merge_runs=rules.min_leaf == 1)
    return _Columns(data, columns, find_pools(data, columns), rules)


def _grow(job: _Job, batches: list[list[int]]) -> list[list[list[DecisionTreeClassifier]]]:
    """For each batch of seeds and each forest, a tree for each seed."""
    return [_grow_batch(job, seeds) for seeds in batches]


def _grow_batch(job: _Job, seeds: list[int]) -> list[list[DecisionTreeClassifier]]:
    from .kernel import list_rows, store_trees

    grown = [[_reseeded(forest.estimators_[0], seed) for seed in seeds] for forest in job.forests]
    drawing, n_rows = copy(job.forests[0]), len(job.positive)
    drawing.estimators_ = grown[0]
    draws = np.array([np.bincount(bag, minlength=n_rows) for bag in drawing.estimators_samples_])
    bags = list_rows(draws, job.positive, np.zeros(n_rows, dtype=bool))
    for trees, table in zip(grown, job.tables, strict=True):
        records, sizes = store_trees(*table, bags, seeds[0])
        nodes, values = _translate(records, sizes, table, job.blank_nodes)
        for tree, size, stop in zip(trees, sizes, sizes.cumsum(), strict=True):
            own = slice(stop - size, stop)
            kind, arguments, _ = tree.tree_.__reduce__()
            tree.tree_ = kind(*arguments)
            shape = {"max_depth": records["depth"][own].max(), "node_count": size}
            tree.tree_.__setstate__(shape | {"nodes": nodes[own], "values": values[own]})
    return grown


def _reseeded(tree: DecisionTreeClassifier, seed: int) -> DecisionTreeClassifier:
    twin = copy(tree)
    twin.random_state = seed
    return twin


def _translate(
    records: np.ndarray, sizes: np.ndarray, table: _Columns, blank_nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and the class shares of several trees, as scikit-learn pickles them."""
    n_rows, n_draws, n_positive = (
        (records["tally"] >> shift) % (1 << COUNT_BITS) for shift in COUNT_BITS * np.arange(3)
    )
    share, is_split = n_positive / n_draws, records["left_child"] > 0
    nodes = blank_nodes.take(np.where(is_split, 0, 1))
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = n_rows, n_draws
    nodes["impurity"] = 2 * share * (1 - share)

    splits, mirrors = records[is_split], table.data.mirrors
    feature = np.append(table.columns, np.flatnonzero(mirrors >= 0))[splits["column"]]
    left = splits["left_child"] + np.repeat(sizes.cumsum() - sizes, sizes)[is_split]
    nodes["left_child"][is_split] = splits["left_child"]
    nodes["right_child"][is_split] = splits["left_child"] + 1
    nodes["feature"][is_split], nodes["threshold"][is_split] = feature, splits["threshold"]
    # A gap in a column that had none in training joins the larger side.
    nodes["missing_go_to_left"][is_split] = np.where(
        mirrors[feature] >= 0, splits["column"] != feature, n_rows[left] > n_rows[left + 1]
    )
    return nodes, np.column_stack([1 - share, share])[:, None]
