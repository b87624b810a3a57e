"""Ranking metrics, for many rankings of the same rows at once.

Each takes `positive`, boolean of shape (n,), `scores` of shape (B, n), highest first, and
frequency `weights` of shape (n,) or None. It returns B values. A value is NaN where its scores
hold a NaN, or where the metric needs a class that is absent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma


class _Ties(NamedTuple):
    """Where the positive rows (hits) stand among the others (misses), as (B, n_hits) arrays.

    `before` is the weight ranked strictly higher than a hit, and `through` adds its whole tie.
    """

    weight: np.ndarray
    hits_before: np.ndarray
    hits_through: np.ndarray
    misses_before: np.ndarray
    misses_through: np.ndarray
    n_hits: float
    n_misses: float

    @property
    def before(self) -> np.ndarray:
        return self.hits_before + self.misses_before

    @property
    def through(self) -> np.ndarray:
        return self.hits_through + self.misses_through

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average over the hits."""
        return np.einsum("ij,ij->i", self.weight, values) / self.n_hits


def roc_auc(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The chance that a hit outranks a miss, a tie counting half."""

    def metric(ties: _Ties) -> np.ndarray:
        return 1 - ties.mean(ties.misses_before + ties.misses_through) / (2 * ties.n_misses)

    return _evaluate(metric, positive, scores, weights)


def average_precision(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean precision at the end of each hit's tie. As in scikit-learn, no hits score 0."""

    def metric(ties: _Ties) -> np.ndarray:
        return ties.mean(ties.hits_through / ties.through)

    return _evaluate(metric, positive, scores, weights, without_hits=0.0)


def average_hit_rate(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean precision at each hit, in expectation over the orderings of ties."""

    def metric(ties: _Ties) -> np.ndarray:
        # A hit at place k of its tie has precision (hits_before + 1 + (k - 1) * share) /
        # (before + k), where share is the chance that another row of the tie is a hit.
        # The mean over k is a harmonic sum. A tie that weighs under one row counts as one.
        before = ties.before
        size = np.maximum(ties.through - before, 1.0)
        other_hits = np.maximum(ties.hits_through - ties.hits_before - 1, 0.0)
        share = np.minimum(other_hits / np.maximum(size - 1, np.finfo(float).tiny), 1.0)
        harmonic = 1 / (before + 1)
        tied = size > 1
        first, count = before[tied] + 1, size[tied]
        harmonic[tied] = (digamma(first + count) - digamma(first)) / count
        return ties.mean(share + (ties.hits_before + 1 - share * (before + 1)) * harmonic)

    return _evaluate(metric, positive, scores, weights)


def initial_enhancement(
    positive: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray | None = None,
    cutoff: float | None = None,
) -> np.ndarray:
    """The expected hit rate in the top `cutoff` rows (None is half), over the overall rate."""

    def metric(ties: _Ties) -> np.ndarray:
        n_rows = ties.n_hits + ties.n_misses
        top = n_rows / 2 if cutoff is None else min(cutoff, n_rows)
        chance_in_top = np.clip((top - ties.before) / (ties.through - ties.before), 0, 1)
        return ties.mean(chance_in_top) * n_rows / top

    return _evaluate(metric, positive, scores, weights)


def top1(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """1 where every top-scored row is a hit, else 0."""
    return _evaluate(lambda ties: ties.misses_through[:, 0] == 0, positive, scores, weights)


def rank_last(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The rank of the last hit, at the end of its tie. Lower is better."""
    return _evaluate(lambda ties: ties.through[:, -1], positive, scores, weights)


# Scores in one block. Its temporaries then stay in the processor's cache, whatever B is.
_BLOCK_SIZE = 1 << 15


def _evaluate(
    metric: Callable[[_Ties], np.ndarray],
    positive: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray | None,
    without_hits: float = np.nan,
) -> np.ndarray:
    if weights is not None and not weights.all():
        present = weights > 0
        positive, scores, weights = positive[present], scores[:, present], weights[present]
    values = np.full(len(scores), without_hits)
    if not positive.any():
        return values
    step = max(1, _BLOCK_SIZE // len(positive))
    with np.errstate(divide="ignore", invalid="ignore"):
        for start in range(0, len(scores), step):
            block = scores[start : start + step]
            found = metric(_group_ties(positive, block, weights))
            values[start : start + step] = np.where(np.isnan(block).any(axis=1), np.nan, found)
    return values


def _group_ties(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> _Ties:
    """Sort each ranking, and total the weights on either side of each hit's tie."""
    n_rankings, n_rows = scores.shape
    order = np.argsort(-scores, axis=1)
    ranking = np.arange(n_rankings)[:, None]
    is_hit = positive.take(order)
    places = np.flatnonzero(is_hit).reshape(n_rankings, -1)
    first, stop = _tie_bounds(scores.take(order + ranking * n_rows), places)

    # Running totals have a leading zero, which shifts each ranking's flat places by one more.
    first, stop = first + ranking, stop + ranking
    if weights is None:
        hits = _running_total(is_hit)
        misses = np.arange(n_rows + 1) - hits
        weight = np.ones(places.shape)
    else:
        ranked = weights.take(order)
        hits, misses = _running_total(ranked * is_hit), _running_total(ranked * ~is_hit)
        weight = ranked.take(places)
    sides = hits.take(first), hits.take(stop), misses.take(first), misses.take(stop)
    return _Ties(weight, *sides, n_hits=hits[0, -1], n_misses=misses[0, -1])


def _tie_bounds(ranked: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat range [first, stop) of the scores that equal the one at each flat place."""
    opens_tie = np.ones(ranked.shape, dtype=bool)
    np.not_equal(ranked[:, 1:], ranked[:, :-1], out=opens_tie[:, 1:])
    if opens_tie.all():
        return places, places + 1
    bounds = np.append(np.flatnonzero(opens_tie), ranked.size)
    following = np.cumsum(opens_tie).take(places)
    return bounds.take(following - 1), bounds.take(following)


def _running_total(values: np.ndarray) -> np.ndarray:
    totals = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, dtype=float, out=totals[:, 1:])
    return totals
