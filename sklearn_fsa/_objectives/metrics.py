"""scikit-learn's usual scorers and our ranking metrics, for many models' predictions at once.

Each function takes y of shape (n,), with classes numbered from 0, the models' `values` of shape
(B, n) or (B, n, classes), and weights or None. It returns B scores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from .._models.families import GAMMA, GAUSSIAN, POISSON, GLMFamily, Response
from . import ranking

Weights: TypeAlias = np.ndarray | None


@dataclass(frozen=True)
class Metric:
    """A score of predictions, for many models at once."""

    function: Callable[..., np.ndarray]
    response: Response
    positive: Literal["one", "last", "rare"] | None = None
    """For a metric of two classes only: it looks at the label 1, the later label or the rarer."""
    from_squares: Callable[..., np.ndarray] | None = None
    """The same score from the mean squared error and the variance of y."""
    greater_is_better: bool = True
    y_power: int = 0
    """The power of y's unit that the score has."""


def _mean(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values.mean(axis=-1) if weights is None else values @ weights / weights.sum()


def _explained(error: np.ndarray, null_error: np.ndarray) -> np.ndarray:
    # As in scikit-learn, a constant y scores 1 if it is predicted exactly and 0 if not.
    if np.all(is_varied := null_error > 0):
        return 1 - error / null_error
    of_constant = np.where(np.isfinite(error), error == 0, np.nan)
    return np.where(is_varied, 1 - error / np.where(is_varied, null_error, 1), of_constant)


def _by_deviance(
    family: GLMFamily,
    score: Callable[..., np.ndarray],
    y: np.ndarray,
    values: np.ndarray,
    weights: Weights,
) -> np.ndarray:
    null_error = _mean(family.unit_deviance(y, _mean(y, weights)), weights)
    if family != GAUSSIAN:  # Otherwise a negative mean would be rewarded where y is zero.
        values = np.where(values > 0, values, np.nan)
    return score(_mean(family.unit_deviance(y, values), weights), null_error)


def _negated(error: np.ndarray, _: np.ndarray) -> np.ndarray:
    return -error


def _negated_root(error: np.ndarray, _: np.ndarray) -> np.ndarray:
    return -np.sqrt(error)


def _squares(score: Callable[..., np.ndarray], y_power: int = 0) -> Metric:
    return Metric(
        partial(_by_deviance, GAUSSIAN, score), "mean", from_squares=score, y_power=y_power
    )


def _absolute_error(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    return -_mean(np.abs(values - y), weights)


def _percentage_error(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    return -_mean(np.abs(values - y) / np.maximum(np.abs(y), np.finfo(float).eps), weights)


def _of_logs(
    score: Callable[..., np.ndarray], y: np.ndarray, values: np.ndarray, weights: Weights
) -> np.ndarray:
    return _by_deviance(GAUSSIAN, score, np.log1p(y), np.log1p(values), weights)


def _accuracy(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    return _mean(values == y, weights)


def _balanced_accuracy(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    shares = (1 if weights is None else weights) / np.bincount(y, weights)[y]
    return _mean(values == y, shares)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """As in scikit-learn, 0/0 is 0."""
    return part / np.maximum(whole, np.finfo(float).tiny)


def _precision(positive: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    return _ratio(_mean(values & positive, weights), _mean(values, weights))


def _recall(positive: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    return _ratio(_mean(values & positive, weights), _mean(positive, weights))


def _f1(positive: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    claimed = _mean(values, weights) + _mean(positive, weights)
    return _ratio(2 * _mean(values & positive, weights), claimed)


def _by_class(y: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's true rows (classes, 1, n) and predicted rows (classes, B, n)."""
    labels = np.arange(max(y.max(), values.max()) + 1)[:, None, None]
    return y == labels, values == labels


def _macro_f1(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    true, predicted = _by_class(y, values)
    n_classes = np.count_nonzero((true | predicted).any(axis=2), axis=0)
    return _f1(true, predicted, weights).sum(axis=0) / n_classes


def _weighted_f1(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    true, predicted = _by_class(y, values)
    return (_f1(true, predicted, weights) * _mean(true, weights)).sum(axis=0)


def _matthews(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    true, predicted = (_mean(rows, weights) for rows in _by_class(y, values))
    covariance = _accuracy(y, values, weights) - (true * predicted).sum(axis=0)
    variances = (1 - (true**2).sum(axis=0)) * (1 - (predicted**2).sum(axis=0))
    is_varied = (np.count_nonzero(true) > 1) & (np.count_nonzero(predicted, axis=0) > 1)
    return np.where(is_varied, covariance / np.sqrt(variances), 0.0)


def _log_loss(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    """As in scikit-learn, two classes are read from the second, and the dtype sets the clipping."""
    if values.shape[-1] == 2:
        chances = np.where(y == 1, values[..., 1], 1 - values[..., 1])
    else:
        chances = values[..., np.arange(len(y)), y]
    least = np.finfo(values.dtype).eps
    logs = np.log(np.clip(chances, least, 1 - least), dtype=np.float64)
    return np.where(((chances < 0) | (chances > 1)).any(axis=-1), np.nan, _mean(logs, weights))


def _brier(positive: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    return -_mean((values - positive) ** 2, weights)


def _one_vs_rest_auc(y: np.ndarray, values: np.ndarray, weights: Weights) -> np.ndarray:
    labels = [1] if values.shape[-1] == 2 else np.unique(y)
    areas = [ranking.roc_auc(y == label, values[..., label], weights) for label in labels]
    return np.mean(areas, axis=0)


METRICS = {
    "r2": _squares(_explained),
    "neg_mean_squared_error": _squares(_negated, 2),
    "neg_root_mean_squared_error": _squares(_negated_root, 1),
    "neg_mean_absolute_error": Metric(_absolute_error, "mean", y_power=1),
    "neg_mean_absolute_percentage_error": Metric(_percentage_error, "mean"),
    "neg_mean_squared_log_error": Metric(partial(_of_logs, _negated), "mean"),
    "neg_root_mean_squared_log_error": Metric(partial(_of_logs, _negated_root), "mean"),
    "neg_mean_poisson_deviance": Metric(partial(_by_deviance, POISSON, _negated), "mean"),
    "neg_mean_gamma_deviance": Metric(partial(_by_deviance, GAMMA, _negated), "mean"),
    "d2_poisson": Metric(partial(_by_deviance, POISSON, _explained), "mean"),
    "d2_gamma": Metric(partial(_by_deviance, GAMMA, _explained), "mean"),
    "accuracy": Metric(_accuracy, "label"),
    "balanced_accuracy": Metric(_balanced_accuracy, "label"),
    "f1": Metric(_f1, "label", "one"),
    "precision": Metric(_precision, "label", "one"),
    "recall": Metric(_recall, "label", "one"),
    "f1_macro": Metric(_macro_f1, "label"),
    "f1_micro": Metric(_accuracy, "label"),
    "f1_weighted": Metric(_weighted_f1, "label"),
    "matthews_corrcoef": Metric(_matthews, "label"),
    "neg_log_loss": Metric(_log_loss, "probability"),
    "neg_brier_score": Metric(_brier, "probability", "last"),
    "roc_auc": Metric(ranking.roc_auc, "ranking", "last"),
    "roc_auc_ovr": Metric(_one_vs_rest_auc, "probability"),
    "average_precision": Metric(ranking.average_precision, "ranking", "one"),
    "ahr": Metric(ranking.average_hit_rate, "ranking", "rare"),
    "ie": Metric(ranking.initial_enhancement, "ranking", "rare"),
    "top1": Metric(ranking.top1, "ranking", "rare"),
    "rkl": Metric(ranking.rank_last, "ranking", "rare", greater_is_better=False),
}
