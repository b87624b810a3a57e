"""The bootstrap samples that a forest draws."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from .._data.rows import Rows

# Trees times rows in one batch. It fits in the processor's cache, and keeps Ctrl-C prompt.
BATCH_SIZE = 1 << 16
# An unweighted row is out of 37% of the bags, and one with three times the mean weight of 5%.
_LEAST_CHANCE_OUT_OF_BAG = 0.05


def draw_weights(forest: Any, rows: Rows) -> np.ndarray | None:
    """The weights by which scikit-learn draws rows, or None if it draws them evenly."""
    if forest.class_weight is None or forest.class_weight == "balanced_subsample":
        return rows.sample_weight
    if forest.class_weight != "balanced":
        return rows.weights * compute_sample_weight(forest.class_weight, rows.y)
    _, classes = np.unique(rows.y, return_inverse=True)
    totals = np.bincount(classes, rows.weights)
    return rows.weights * (totals.mean() / totals)[classes]


def count_draws(forest: Any, n_rows: int, weights: np.ndarray | None) -> int:
    """The size of each tree's bootstrap sample."""
    if forest.max_samples is None:
        return n_rows
    if isinstance(forest.max_samples, Integral):
        return int(forest.max_samples)
    return max(int(forest.max_samples * (n_rows if weights is None else weights.sum())), 1)


def leaves_rows_out(forest: Any, rows: Rows) -> bool:
    """Whether every row is out of enough bags to be voted on. Heavy rows are in nearly all."""
    n_rows, weights = len(rows.y), draw_weights(forest, rows)
    largest_share = 1 / n_rows if weights is None else weights.max() / weights.sum()
    chance = (1 - largest_share) ** count_draws(forest, n_rows, weights)
    return bool(forest.bootstrap and chance >= _LEAST_CHANCE_OUT_OF_BAG)


def draw_bags(
    forest: Any, rows: Rows, train: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield how often each tree draws each row, in batches of shape (n_trees, n_rows)."""
    n_rows, weights = len(rows.y), draw_weights(forest, rows[train])
    n_draws = count_draws(forest, len(train), weights)
    chances = None if weights is None else weights / weights.sum()
    step = max(1, BATCH_SIZE // max(n_rows, n_draws))
    for done in range(0, forest.n_estimators, step):
        n_trees = min(step, forest.n_estimators - done)
        drawn = rng.choice(train, (n_trees, n_draws), p=chances)
        cells = drawn + n_rows * np.arange(n_trees)[:, None]
        yield np.bincount(cells.ravel(), minlength=n_trees * n_rows).reshape(n_trees, n_rows)
