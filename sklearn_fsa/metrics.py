"""Metrics for ranking a rare class, from Tomal, Welch and Zamar (2015).

Each depends on the order of the scores alone, and never on the order of tied rows. As the
``scoring`` of a selector, their names are ``"ahr"``, ``"ie"``, ``"top1"`` and ``"rkl"``.
"""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from ._data.rows import Rows, read_weights
from ._objectives import ranking

__all__ = ["average_hit_rate", "hit_curve", "initial_enhancement", "rank_last", "top1"]


def average_hit_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Mean precision at each rare row, in expectation over the orderings of tied scores.

    Without ties, it equals :func:`sklearn.metrics.average_precision_score`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Binary labels.
    y_score : array-like of shape (n_samples,)
        Scores. The highest is ranked first.
    pos_label : label, default=None
        The rare class. None is the greater label.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        Between 0 and 1. Higher is better.

    Examples
    --------
    >>> from sklearn_fsa.metrics import average_hit_rate
    >>> average_hit_rate([1, 0, 0, 1], [0.9, 0.7, 0.5, 0.3])
    0.75
    """
    return ranking.average_hit_rate(*_read(y_true, y_score, pos_label, sample_weight)).item()


def initial_enhancement(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    cutoff: float | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Hit rate in the top `cutoff` rows over the overall rate, in expectation over ties.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Binary labels.
    y_score : array-like of shape (n_samples,)
        Scores. The highest is ranked first.
    cutoff : float, default=None
        The number of rows on the short list, or all rows if there are fewer. None is half of them.
    pos_label : label, default=None
        The rare class. None is the greater label.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        Higher is better. A random ranking scores 1 on average.

    Examples
    --------
    >>> from sklearn_fsa.metrics import initial_enhancement
    >>> initial_enhancement([1, 0, 0, 0], [0.9, 0.7, 0.5, 0.3], cutoff=1)
    4.0
    """
    if cutoff is not None and not (isinstance(cutoff, Real) and float(cutoff) >= 1):
        raise ValueError(f"cutoff is a number of rows and must be at least 1, got {cutoff!r}.")
    rows = _read(y_true, y_score, pos_label, sample_weight)
    return ranking.initial_enhancement(*rows, cutoff=cutoff).item()


def top1(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Whether every row with the top score is rare.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Binary labels.
    y_score : array-like of shape (n_samples,)
        Scores. The highest is ranked first.
    pos_label : label, default=None
        The rare class. None is the greater label.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        1 or 0.

    Examples
    --------
    >>> from sklearn_fsa.metrics import top1
    >>> top1([1, 0, 0], [0.9, 0.7, 0.5]), top1([1, 0, 0], [0.9, 0.9, 0.5])
    (1.0, 0.0)
    """
    return ranking.top1(*_read(y_true, y_score, pos_label, sample_weight)).item()


def rank_last(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Rank of the last rare row, at the end of its tie.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Binary labels.
    y_score : array-like of shape (n_samples,)
        Scores. The highest is ranked first.
    pos_label : label, default=None
        The rare class. None is the greater label.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        The number of rows to examine to be sure of finding every rare one. Lower is better.

    Examples
    --------
    >>> from sklearn_fsa.metrics import rank_last
    >>> rank_last([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.3])
    3.0
    """
    return ranking.rank_last(*_read(y_true, y_score, pos_label, sample_weight)).item()


def hit_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rare rows found against rows examined, with one point for each distinct score.

    A straight line between two points gives the expected hits part of the way through a tie.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Binary labels.
    y_score : array-like of shape (n_samples,)
        Scores. The highest is ranked first.
    pos_label : label, default=None
        The rare class. None is the greater label.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    n_selected : ndarray of shape (n_distinct_scores,)
        The number of rows with at least each score, from the highest score down.
    n_hits : ndarray of shape (n_distinct_scores,)
        The number of rare rows among them.

    Examples
    --------
    >>> from sklearn_fsa.metrics import hit_curve
    >>> hit_curve([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.3])
    (array([1., 3., 4.]), array([1., 2., 2.]))
    """
    positive, scores, weights = _read(y_true, y_score, pos_label, sample_weight)
    _, tie = np.unique(-scores[0], return_inverse=True)
    return np.bincount(tie, weights).cumsum(), np.bincount(tie, weights * positive).cumsum()


def _read(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check the input, and return the rows of nonzero weight as a batch of one ranking."""
    labels = column_or_1d(check_array(y_true, ensure_2d=False, dtype=None, input_name="y_true"))
    scores = check_array(y_score, ensure_2d=False, dtype=float, input_name="y_score")
    if scores.size != len(scores):
        raise ValueError(
            f"y_score must hold one score for each row, but its shape is {scores.shape}. "
            "Pass the rare class's column, such as predict_proba(X)[:, 1]."
        )
    check_consistent_length(labels, scores)
    weights = Rows(labels, read_weights(sample_weight, len(labels))).weights
    present = weights > 0
    positive = (labels == _positive_label(labels, pos_label))[present]
    if not positive.any():
        raise ValueError("y_true has no row of the rare class, so there is nothing to rank.")
    return positive, scores.reshape(1, -1)[:, present], weights[present]


def _positive_label(labels: np.ndarray, pos_label: Any) -> Any:
    classes = np.unique(labels).tolist()
    if len(classes) > 2:
        raise ValueError(f"y_true must be binary, but it has {len(classes)} distinct labels.")
    if pos_label is None:
        return classes[1] if len(classes) == 2 else 1
    if len(classes) == 2 and pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {classes}.")
    return pos_label
