import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, roc_auc_score

from sklearn_fsa._objectives import ranking
from sklearn_fsa.metrics import average_hit_rate, hit_curve, initial_enhancement, rank_last, top1

from ..datasets import reference

METRICS = [average_hit_rate, initial_enhancement, top1, rank_last]
BATCHED = [getattr(ranking, metric.__name__) for metric in METRICS]
BATCHED += [ranking.roc_auc, ranking.average_precision]


def tied_case(seed, n_rows, n_levels=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.append([0, 1], rng.integers(2, size=n_rows - 2)))
    return y, rng.integers(n_levels, size=n_rows).astype(float)


def every_ordering(y, score):
    """The labels in each order that the scores allow."""
    ties = [y[score == level] for level in np.unique(score)[::-1]]
    orders = itertools.product(*map(itertools.permutations, ties))
    return np.array([np.concatenate(order) for order in orders])


@pytest.mark.parametrize("case", reference("ranking_metrics")["cases"])
def test_agrees_with_epx(case):
    y, score = case["y"], case["score"]
    assert average_hit_rate(y, score) == pytest.approx(case["ahr"], abs=1e-11)
    assert initial_enhancement(y, score, cutoff=case["cutoff"]) == pytest.approx(
        case["ie"], abs=1e-11
    )
    assert top1(y, score) == case["top1"]
    assert rank_last(y, score) == case["rkl"]


@pytest.mark.parametrize("seed", range(25))
def test_ties_against_every_ordering(seed):
    y, score = tied_case(seed, 8)
    orders = every_ordering(y, score)
    hits, ranks = orders.cumsum(axis=1), np.arange(1, 9)

    expected = (orders * hits / ranks).sum(axis=1).mean() / y.sum()
    assert average_hit_rate(y, score) == pytest.approx(expected, abs=1e-12)
    enhancements = [initial_enhancement(y, score, cutoff=cutoff) for cutoff in ranks]
    assert_allclose(enhancements, hits.mean(axis=0) / ranks / y.mean(), atol=1e-12)
    assert initial_enhancement(y, score) == enhancements[3]
    assert top1(y, score) == orders[:, 0].min()
    assert rank_last(y, score) == (orders * ranks).max()
    n_selected, n_hits = hit_curve(y, score)
    assert_allclose(np.interp(ranks, [0, *n_selected], [0, *n_hits]), hits.mean(axis=0))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(ranking.roc_auc, roc_auc_score), (ranking.average_precision, average_precision_score)],
)
def test_batches_agree_with_scikit_learn(ours, theirs, decimals, weighted):
    rng = np.random.default_rng(0)
    positive = rng.random(3000) < 0.2
    scores = rng.random((25, 3000)).round(decimals)
    weights = rng.random(3000) * (rng.random(3000) < 0.9) if weighted else None
    expected = [theirs(positive, score, sample_weight=weights) for score in scores]
    assert_allclose(ours(positive, scores, weights), expected, rtol=1e-12)


@pytest.mark.parametrize("metric", [*METRICS, hit_curve])
@pytest.mark.parametrize("seed", range(5))
def test_weights_repeat_rows_and_order_never_matters(metric, seed):
    y, score = tied_case(seed, 30, n_levels=12)
    rng = np.random.default_rng(seed)
    weights = rng.integers(4, size=30)
    repeated = rng.permutation(np.repeat(np.arange(30), weights))
    assert_allclose(metric(y, score, sample_weight=weights), metric(y[repeated], score[repeated]))


@pytest.mark.parametrize("scale", [1e-3, 0.3, 1, 3])
def test_fractional_weights_keep_the_hit_rate_a_rate(scale):
    rng = np.random.default_rng(0)
    scores = rng.integers(8, size=(500, 12)).astype(float)
    rates = ranking.average_hit_rate(np.arange(12) < 5, scores, scale * rng.random(12))
    assert np.all((rates > 0) & (rates <= 1 + 1e-12))


@pytest.mark.parametrize("metric", BATCHED)
def test_a_nan_spoils_only_its_own_ranking(metric):
    y, score = tied_case(0, 10)
    scores = np.array([score, score, -score])
    scores[1, 4] = np.nan
    expected = [metric(y == 1, scores[[0]])[0], np.nan, metric(y == 1, scores[[2]])[0]]
    assert_array_equal(metric(y == 1, scores), expected)


def test_a_batch_with_one_class():
    scores, none = np.array([[0.3, 0.2, 0.1]]), np.zeros(3, dtype=bool)
    assert np.isnan(ranking.roc_auc(none, scores)) and np.isnan(ranking.roc_auc(~none, scores))
    assert np.isnan(ranking.average_hit_rate(none, scores))
    assert ranking.average_precision(none, scores) == 0


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1)])
def test_any_two_labels(metric, labels):
    y, score = tied_case(1, 20, n_levels=9)
    named = np.array(labels)[y]
    assert metric(named, score) == metric(y, score)
    assert metric(named, score, pos_label=labels[0]) == metric(1 - y, score)


@pytest.mark.parametrize(
    ("y", "score", "options", "message"),
    [
        ([0, 1, 2], [1, 2, 3], {}, "must be binary"),
        ([0, 0], [1, 2], {}, "no row of the rare class"),
        ([0, 1], [1, 2], {"sample_weight": [1, 0]}, "no row of the rare class"),
        ([0, 1], [1, 2], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [1, 2], {"pos_label": "yes"}, "not one of the labels"),
        ([0, 1], [1, 2], {"cutoff": 0.1}, "number of rows"),
        ([0, 1], [1, np.nan], {}, "y_score contains NaN"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], {}, "rare class's column"),
        ([0, 1], [1, 2, 3], {}, "inconsistent numbers"),
    ],
)
def test_bad_input(y, score, options, message):
    with pytest.raises(ValueError, match=message):
        initial_enhancement(y, score, **options)
