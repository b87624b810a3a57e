"""Turn a phalanx classifier's `scoring`, `cv` and `pos_label` into its objective."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from .. import metrics
from .._data.rows import Rows, check_frequency_weights
from .._data.table import listing
from .._models.bags import leaves_rows_out
from .._objectives.cross_validation import Fold
from .._objectives.metrics import METRICS, Metric
from .._objectives.pooled import PooledRanking
from .dataset import Dataset
from .folds import make_folds

_NAMES = {
    metrics.average_hit_rate: "ahr",
    metrics.initial_enhancement: "ie",
    metrics.top1: "top1",
    metrics.rank_last: "rkl",
    roc_auc_score: "roc_auc",
    average_precision_score: "average_precision",
}
_CHOICES = (
    f"Use one of {listing(_NAMES.values())}, or a scorer such as "
    "make_scorer(initial_enhancement, response_method='predict_proba', cutoff=100)."
)


def read_ranking(data: Dataset, scoring: object, cv: object, pos_label: object) -> PooledRanking:
    """A forest is scored out of bag where it can be, and any other model on folds."""
    rows, forest = data.rows, data.model.forest
    check_frequency_weights(rows.sample_weight)
    label = _positive_label(rows, pos_label)
    name, metric = _read_metric(scoring, label)
    may_use_bags = forest is not None and cv is None and rows.groups is None
    is_out_of_bag = may_use_bags and leaves_rows_out(forest, rows)
    every_row = np.arange(len(rows.y))
    return PooledRanking(
        name,
        [(every_row, every_row)] if is_out_of_bag else _read_folds(cv, data, label),
        metric,
        positive=int(label == data.classes[1]),
        is_rare=rows.y == label,
        weights=rows.sample_weight,
        is_out_of_bag=is_out_of_bag,
    )


def _positive_label(rows: Rows, pos_label: object) -> object:
    if rows.y.ndim > 1:
        raise ValueError(f"y should be a 1d array of labels, but its shape is {rows.y.shape}.")
    labels, numbers, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    if len(labels) > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {len(labels)} classes: "
            f"{listing(labels)}. Rank one against the rest with y == label, or wrap the "
            "classifier in OneVsRestClassifier."
        )
    if counts.min() < 2:
        raise ValueError(
            f"y has only 1 sample of {listing(labels[counts < 2])}. A model cannot both learn "
            "from that row and be tested on it, so add rows of that class."
        )
    if pos_label is None:
        first, second = np.bincount(numbers, rows.weights)
        return labels[int(second <= first)]
    if pos_label not in labels.tolist():
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {listing(labels)}.")
    return pos_label


def _read_folds(cv: object, data: Dataset, label: object) -> list[Fold]:
    is_rare = data.rows.y == label
    n_rare = min(np.count_nonzero(is_rare), np.count_nonzero(~is_rare))
    if isinstance(cv, int | np.integer) and cv > n_rare:
        raise ValueError(
            f"The rare class has {n_rare} rows, too few for cv={cv} folds. Lower cv, or add rows."
        )
    folds = make_folds(cv, data)
    n_tests = _count_tests(folds, len(is_rare))
    if any(np.intersect1d(train, test).size for train, test in folds):
        raise ValueError(
            "cv tests rows that it also trains on, where merging would always look better. Give a "
            "number of folds, or leave cv out."
        )
    if n_tests.max() > 1:
        raise ValueError(
            "cv tests some rows more than once, but each row needs one held-out probability. Give "
            "a number of folds, or a splitter such as StratifiedKFold."
        )
    parts = [is_rare[n_tests > 0], *(is_rare[train] for train, _ in folds)]
    if any(part.all() or not part.any() for part in parts):
        raise ValueError(
            f"The rare class has {n_rare} rows, too few for these folds: each training set needs "
            "both classes, and so do the test rows as a whole. Use stratified folds, or add rows "
            "of that class from other groups."
        )
    return folds


def _count_tests(folds: list[Fold], n_rows: int) -> np.ndarray:
    return sum((np.bincount(test, minlength=n_rows) for _, test in folds), np.zeros(n_rows, int))


def _read_metric(scoring: Any, label: object) -> tuple[str, Metric]:
    if isinstance(scoring, str) and scoring in _NAMES.values():
        return scoring, METRICS[scoring]
    if not hasattr(scoring, "_score_func"):
        raise ValueError(f"scoring={scoring!r} is not a metric of ranks alone. {_CHOICES}")
    function, options = scoring._score_func, dict(scoring._kwargs)
    if (asked := options.pop("pos_label", None)) not in (None, label):
        raise ValueError(
            f"The scorer has pos_label={asked!r}, but the classifier ranks {listing([label])}. "
            "Set pos_label on the classifier."
        )
    name = _NAMES.get(function)
    if name is not None and METRICS[name].greater_is_better != (scoring._sign > 0):
        raise ValueError(
            f"This scorer would seek the worst {function.__name__}. Make it with "
            f"greater_is_better={METRICS[name].greater_is_better}."
        )
    if name is not None and options.keys() <= {"cutoff"}:
        batched = partial(METRICS[name].function, **options)
    else:
        batched = partial(_one_by_one, partial(function, **options))
    _check_ranks_alone(scoring, partial(function, **options))
    metric = Metric(partial(_signed, batched, scoring._sign), "ranking", "rare")
    return name or getattr(function, "__name__", "score"), metric


def _check_ranks_alone(scoring: object, function: Callable[..., float]) -> None:
    y, ranking = (np.arange(200) % 3 == 0).astype(int), np.linspace(0.01, 0.99, 200)
    try:
        is_invariant = np.isclose(function(y, ranking), function(y, ranking**3))
    except (TypeError, ValueError) as error:
        message = f"scoring={scoring!r} cannot score a ranking: {error}\n{_CHOICES}"
        raise ValueError(message) from error
    if not is_invariant:
        raise ValueError(f"scoring={scoring!r} is not a metric of ranks alone. {_CHOICES}")


def _signed(
    function: Callable[..., np.ndarray], sign: int, *arguments: np.ndarray | None
) -> np.ndarray:
    return sign * function(*arguments)


def _one_by_one(
    function: Callable[..., float],
    is_rare: np.ndarray,
    rankings: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    y, options = is_rare.astype(int), {} if weights is None else {"sample_weight": weights}
    return np.array([np.nan if np.isnan(r).any() else function(y, r, **options) for r in rankings])
