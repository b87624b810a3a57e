"""Which forests the compiled trees reproduce, and what those forests' parameters come to."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from ..._data.rows import Rows
from ..._models.bags import count_draws, draw_weights
from ..._models.settings import has_known_settings

COUNT_BITS = 21
"""The compiled trees count rows in this many bits."""

# Earlier releases draw rows evenly and put the weights in the impurity.
_DRAWS_BY_WEIGHT = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)
_SETTINGS = {
    *("n_estimators", "criterion", "max_depth", "min_samples_split", "min_samples_leaf"),
    *("max_features", "max_samples", "class_weight", "random_state"),
    *("oob_score", "n_jobs", "verbose", "warm_start"),
}
"""The parameters that the compiled trees follow, or that change no vote."""


class TreeRules(NamedTuple):
    """A forest's settings, as numbers of rows and columns."""

    n_tries: int
    max_depth: int
    min_split: int
    min_leaf: int
    entropy: bool


def is_reproduced(forest: Any, X: Any, rows: Rows) -> bool:
    """Whether the compiled trees have the same distribution as this estimator's own."""
    if type(forest) is not RandomForestClassifier or isinstance(X, pd.DataFrame):
        return False
    n_rows, weights = len(rows.y), draw_weights(forest, rows)
    values = X.data if sparse.issparse(X) else X
    return (
        has_known_settings(forest, _SETTINGS)
        and not rows.params
        and forest.criterion in ("gini", "entropy", "log_loss")
        and _is_one_of(forest.max_features, "sqrt", "log2")
        and _is_one_of(forest.class_weight, "balanced")
        and (_DRAWS_BY_WEIGHT or weights is None)
        and max(n_rows, count_draws(forest, n_rows, weights)) < 1 << COUNT_BITS
        and not np.any(np.abs(values) >= np.finfo(np.float32).max)
        and not (sparse.issparse(X) and np.isnan(values).any())
    )


def _is_one_of(setting: object, *names: str) -> bool:
    """Whether a setting that is given by name is one of these."""
    return not isinstance(setting, str) or setting in names


def tree_rules(forest: RandomForestClassifier, n_rows: int, n_columns: int) -> TreeRules:
    """The rules by which this forest grows a tree on a table of this shape."""

    def rows(setting: float) -> int:
        return int(setting) if isinstance(setting, Integral) else math.ceil(setting * n_rows)

    min_leaf = rows(forest.min_samples_leaf)
    return TreeRules(
        n_tries=max(1, _count_tries(forest.max_features, n_columns)),
        max_depth=int(forest.max_depth or n_rows),
        min_split=max(rows(forest.min_samples_split), 2 * min_leaf),
        min_leaf=min_leaf,
        entropy=forest.criterion != "gini",
    )


def _count_tries(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns))
    return int(max_features if isinstance(max_features, Integral) else max_features * n_columns)
