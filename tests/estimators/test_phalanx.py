import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import (
    average_precision_score,
    brier_score_loss,
    f1_score,
    get_scorer,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from sklearn_fsa import PhalanxEnsembleClassifier, unpenalised_logistic
from sklearn_fsa._objectives.pooled import PooledRanking
from sklearn_fsa.metrics import average_hit_rate, initial_enhancement, rank_last, top1

from ..datasets import load
from ..interrupts import assert_ctrl_c_ends, ignores_lost_interrupts
from ..versions import WEIGHT_CHECKS, broken_binary_checks

pytestmark = pytest.mark.filterwarnings("ignore:No group of columns beats")

LOGISTIC = LogisticRegression(solver="newton-cholesky", tol=1e-10)
FOREST = RandomForestClassifier(25)
TREE = DecisionTreeClassifier(max_depth=2)
each_engine = pytest.mark.parametrize(
    "model", [FOREST, LOGISTIC, GaussianNB()], ids=["forest", "glm", "refit"]
)


def phalanxes(model=LOGISTIC, **settings):
    return PhalanxEnsembleClassifier(model, **({"random_state": 0} | settings))


def mechanisms(n_rows, seed=0):
    """A row is a hit when both of a1 and a2 are high, or both of b1 and b2."""
    names = ["a1", "b1", "noise1", "a2", "noise2", "b2", "noise3"]
    X = pd.DataFrame(np.random.default_rng(seed).uniform(size=(n_rows, 7)), columns=names)
    return X, (X[["a1", "a2"]] > 0.82).all(axis=1) | (X[["b1", "b2"]] > 0.82).all(axis=1)


def linear(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    return X, (X["a"] + X["c"] + 0.7 * rng.normal(size=n_rows) > 2).astype(int)


def assert_same_fit(first, second):
    assert_array_equal(first.stages_, second.stages_)
    assert_allclose(first.phalanx_scores_, second.phalanx_scores_, rtol=1e-9)
    assert first.best_score_ == pytest.approx(second.best_score_, rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_forest_keeps_each_mechanism_together(seed):
    final = phalanxes(RandomForestClassifier(60)).fit(*mechanisms(1000, seed)).stages_["final"]
    assert final["a1"] == final["a2"] > 0
    assert final["b1"] == final["b2"] > 0


@pytest.mark.parametrize("seed", range(3))
def test_phalanxes_of_small_trees_beat_one_tree(seed):
    (X, y), (X_new, y_new) = mechanisms(1500, seed), mechanisms(10_000, 99)
    model = phalanxes(TREE).fit(X, y)
    final = model.stages_["final"]
    assert 0 < final["a1"] == final["a2"] != final["b1"] == final["b2"] > 0
    one = clone(TREE).set_params(random_state=0).fit(X, y).predict_proba(X_new)[:, 1]
    ensemble = model.predict_proba(X_new)[:, 1]
    assert average_hit_rate(y_new, ensemble) > average_hit_rate(y_new, one) + 0.2


def by_the_book(model, X, y, metric, median, critical):
    """The method from its definition, with scikit-learn's own cross-validation."""
    known = {}

    def p(group):
        if group not in known:
            known[group] = cross_val_predict(model, X[list(group)], y, method="predict_proba")[:, 1]
        return known[group]

    def a(*groups):
        return metric(y, p(tuple(sorted(sum(groups, ())))))

    def e(i, j):
        return metric(y, (p(i) + p(j)) / 2)

    def screen(groups, tests):
        return [
            i
            for i in groups
            if a(i) >= critical
            or any(median + t(i, j) - a(j) >= critical for t in tests for j in groups if j != i)
        ]

    groups = screen(list(zip(X.columns)), [a, e])
    while len(groups) > 1:
        ratio, i, j = min((e(i, j) / a(i, j), i, j) for i, j in combinations(groups, 2))
        if ratio >= 1:
            break
        groups = sorted({*groups, tuple(sorted(i + j))} - {i, j})
    groups = screen(groups, [e]) or groups
    return groups, np.column_stack([p(group) for group in groups])


@pytest.mark.parametrize(
    ("model", "engine", "scoring", "metric"),
    [
        (LOGISTIC, "glm", "ahr", average_hit_rate),
        (GaussianNB(), "refit", "roc_auc", roc_auc_score),
        (GaussianNB(), "refit", "average_precision", average_precision_score),
    ],
)
def test_agrees_with_the_definition(model, engine, scoring, metric):
    X, y = mechanisms(500, seed=1)
    X = X[sorted(X.columns)]
    fitted = phalanxes(model, scoring=scoring).fit(X, y)
    groups, held_out = by_the_book(model, X, y, metric, *fitted.chance_scores_)
    assert (fitted.phalanxes_, fitted.engine_, fitted.scoring_) == (groups, engine, scoring)
    assert_allclose(fitted.oob_predictions_, held_out, atol=1e-8)
    assert_allclose(fitted.phalanx_scores_, [metric(y, column) for column in held_out.T])
    assert fitted.best_score_ == pytest.approx(metric(y, held_out.mean(axis=1)))
    each = [clone(model).fit(X[list(g)], y).predict_proba(X[list(g)]) for g in groups]
    assert_allclose(fitted.predict_proba(X), np.mean(each, axis=0), atol=1e-8)
    assert_allclose(fitted.predict_phalanxes(X), np.array(each)[..., 1].T, atol=1e-8)


def test_chance_agrees_with_the_known_distributions():
    X, y = linear()
    hits, n = y.sum(), len(y)
    auc = phalanxes(scoring="roc_auc", n_simulations=20_000).fit(X, y)
    spread = np.sqrt((n + 1) / (12 * hits * (n - hits)))
    assert_allclose(auc.chance_scores_, stats.norm.ppf([0.5, 0.95], 0.5, spread), atol=0.003)
    # The number of misses below the last hit is negative hypergeometric.
    last = phalanxes(scoring="rkl", n_simulations=20_000).fit(X, y)
    assert_allclose(
        last.chance_scores_, n - stats.nhypergeom(n, n - hits, 1).ppf([0.5, 0.95]), atol=1
    )


def test_results_of_the_default_forest():
    X, y = linear(200)
    model = PhalanxEnsembleClassifier(random_state=0).fit(X, y)
    assert all(type(each) is RandomForestClassifier for each in model.estimators_)
    assert [len(each) for each in model.estimators_] == [500] * len(model.phalanxes_)
    assert [tuple(each.feature_names_in_) for each in model.estimators_] == model.phalanxes_
    assert model.stages_.columns.tolist() == ["initial", "filtered", "merged", "final"]
    assert model.stages_["initial"].to_dict() == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert_array_equal(model.support_, model.stages_["final"] > 0)
    pd.testing.assert_frame_equal(model.transform(X), X.loc[:, model.support_])
    assert "by ahr out of bag, with the forest engine" in model.summary()
    assert ", ".join(model.phalanxes_[0]) in model.summary()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        (FOREST, {"cv": 3}, "on 3 fold(s), with the forest"),
        (RandomForestClassifier(25, class_weight="balanced"), {}, "on 5 fold(s)"),
        (RandomForestClassifier(5, max_leaf_nodes=4), {}, "out of bag, with the refit"),
        (ExtraTreesClassifier(5, bootstrap=True), {}, "out of bag, with the refit"),
        (ExtraTreesClassifier(2), {}, "on 5 fold(s), with the refit"),
    ],
)
def test_no_row_is_scored_by_a_tree_that_saw_it(model, settings, expected):
    X, y = linear(400)
    fitted = phalanxes(model, scoring="roc_auc", **settings).fit(X[["b", "d"]], y)
    assert expected in fitted.summary()
    assert fitted.best_score_ < 0.7


def test_row_groups_stay_whole():
    X, y = linear(60)
    X, y, groups = X.loc[X.index.repeat(5), ["b", "d"]], y.repeat(5), np.arange(300) // 5
    assert phalanxes(FOREST).fit(X, y).best_score_ > 0.9
    grouped = phalanxes(FOREST).fit(X, y, groups=groups)
    assert grouped.best_score_ < 0.5
    assert_same_fit(
        grouped, phalanxes(FOREST, cv=StratifiedGroupKFold().split(X, y, groups)).fit(X, y)
    )


def test_a_test_set_scores_only_its_rows():
    X, y = linear()
    model = phalanxes(cv=[(np.arange(150), np.arange(150, 300))]).fit(X, y)
    assert np.isnan(model.oob_predictions_[:150]).all()
    expected = average_hit_rate(y[150:], model.oob_predictions_[150:].mean(axis=1))
    assert model.best_score_ == pytest.approx(expected)


def test_unseeded_folds_and_forests_are_the_same_for_every_candidate(monkeypatch):
    seen, probabilities = {}, PooledRanking.probabilities

    def recording(objective, engine, members):
        result = probabilities(objective, engine, members)
        for group, row in zip(members, result, strict=True):
            seen.setdefault(tuple(group[group >= 0]), []).append(row)
        return result

    monkeypatch.setattr(PooledRanking, "probabilities", recording)
    settings = {"cv": StratifiedKFold(2, shuffle=True), "merge_threshold": 9, "random_state": None}
    phalanxes(ExtraTreesClassifier(3), **settings).fit(*linear(seed=1))
    twice = [rows for rows in seen.values() if len(rows) > 1]
    assert twice
    assert all(np.array_equal(*rows) for rows in twice)


def somers_d(y, score):
    return 2 * roc_auc_score(y, score) - 1


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("ie", initial_enhancement),
        ("top1", top1),
        ("rkl", rank_last),
        (get_scorer("average_precision"), average_precision_score),
        (
            make_scorer(initial_enhancement, cutoff=20),
            lambda *a: initial_enhancement(*a, cutoff=20),
        ),
        (make_scorer(rank_last, greater_is_better=False), lambda *a: -rank_last(*a)),
        (make_scorer(roc_auc_score, max_fpr=0.1), lambda *a: roc_auc_score(*a, max_fpr=0.1)),
        (make_scorer(somers_d, response_method="predict_proba"), somers_d),
    ],
)
def test_scorings(scoring, metric):
    X, y = linear()
    model = phalanxes(scoring=scoring, n_simulations=100).fit(X, y)
    assert model.support_[[0, 2]].all()
    assert model.best_score_ == pytest.approx(metric(y, model.oob_predictions_.mean(axis=1)))


def test_the_rank_of_the_last_hit_is_minimised():
    X, y = linear()
    model = phalanxes(scoring="rkl").fit(X, y)
    negated = phalanxes(scoring=make_scorer(rank_last, greater_is_better=False)).fit(X, y)
    assert model.phalanxes_ == negated.phalanxes_
    assert model.best_score_ == -negated.best_score_ < len(y) / 3


@each_engine
@pytest.mark.parametrize("labels", [("no", "yes"), ("rest", "hit"), (True, False), (-1, 1)])
def test_the_rarer_label_is_ranked_and_labels_come_back(model, labels):
    X, y = linear()
    fitted, plain = phalanxes(model).fit(X, np.take(labels, y)), phalanxes(model).fit(X, y)
    assert fitted.pos_label_ == labels[1]
    assert_same_fit(fitted, plain)
    assert_array_equal(fitted.predict(X), np.take(labels, plain.predict(X)))


def test_pos_label():
    X, y = linear()
    model = phalanxes(pos_label=0).fit(X, y)
    expected = average_hit_rate(y, model.oob_predictions_.mean(axis=1), pos_label=0)
    assert model.best_score_ == pytest.approx(expected)
    assert expected > 0.95


@pytest.mark.parametrize("model", [LOGISTIC, TREE], ids=["glm", "refit"])
def test_whole_weights_repeat_rows(model):
    X, y = linear()
    weights, fold = np.random.default_rng(0).integers(4, size=len(y)), np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), weights)
    weighted = phalanxes(model, cv=GroupKFold(3)).fit(X, y, weights, groups=fold)
    repeated = phalanxes(model, cv=GroupKFold(3)).fit(X.iloc[rows], y[rows], groups=fold[rows])
    assert_same_fit(weighted, repeated)
    assert weighted.chance_scores_ == repeated.chance_scores_
    assert_allclose(weighted.oob_predictions_[rows], repeated.oob_predictions_, atol=1e-9)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_rows_of_no_weight_are_deleted_from_a_forest():
    X, y = linear()
    kept = np.arange(len(y)) % 4 > 0
    weighted = phalanxes(FOREST).fit(X, y, sample_weight=kept)
    assert_same_fit(weighted, phalanxes(FOREST).fit(X[kept], y[kept], np.ones(kept.sum())))
    assert np.isnan(weighted.oob_predictions_[~kept]).all()


def test_metadata_routing():
    X, y = linear()
    params = {"sample_weight": 1 + np.arange(300) % 2, "groups": np.arange(300) // 3}
    with config_context(enable_metadata_routing=True):
        routed = cross_validate(
            phalanxes(), X, y, cv=KFold(2), params=params, return_estimator=True
        )
    direct = phalanxes().fit(X[150:], y[150:], **{k: v[150:] for k, v in params.items()})
    assert_same_fit(routed["estimator"][0], direct)


def test_feature_groups_start_together():
    X, y = mechanisms(600)
    model = phalanxes(TREE, feature_groups={"mixed": ["noise1", "a2"]}).fit(X, y)
    assert model.stages_["initial"].tolist() == [1, 2, 3, 3, 4, 5, 6]
    assert_array_equal(model.stages_.loc["noise1"], model.stages_.loc["a2"])
    with pytest.raises(ValueError, match="Did you mean 'noise1'"):
        phalanxes(feature_groups=[["noise_1"]]).fit(X, y)


@each_engine
def test_a_factor_as_text_category_or_dummies(model):
    X, y = linear()
    text = X.assign(c=pd.qcut(X["c"], 3, ["p", "q", "r"]).astype(str))
    dummies = pd.get_dummies(text, drop_first=True)[["a", "b", "c_q", "c_r", "d"]]
    fits = [
        phalanxes(model).fit(text, y),
        phalanxes(model).fit(text.astype({"c": pd.CategoricalDtype(list("pqrs"))}), y),
        phalanxes(model, feature_groups=[["c_q", "c_r"]]).fit(dummies, y),
    ]
    assert_allclose([fit.best_score_ for fit in fits], fits[0].best_score_)
    assert fits[0].transform(text)["c"].dtype == text["c"].dtype
    with pytest.warns(UserWarning, match="no training row had"):
        fits[0].predict(text.assign(c="z"))


def test_a_pipeline_gets_text_and_missing_values():
    X, y = linear(150)
    X = X.assign(a=X["a"].mask(X["b"] > 1.5), c=np.where(X["c"] > 0.5, "high", "low"))[["a", "c"]]
    coding = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
    )
    model = phalanxes(make_pipeline(coding, GaussianNB()), cv=2).fit(X, y)
    assert model.support_.all()
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.85


def test_missing_values_reach_a_forest():
    X, y = linear(150)
    X = X[["b", "d"]].assign(d=X["d"].mask(y == 1))
    model = phalanxes(FOREST).fit(X, y)
    assert (model.engine_, model.best_score_) == ("forest", pytest.approx(1))
    assert_array_equal(model.predict(X), y)
    with pytest.raises(ValueError, match="NaN in 'd'"):
        phalanxes().fit(X, y)


@each_engine
def test_constant_and_repeated_columns_are_screened_out(model):
    X, y = linear()
    padded = phalanxes(model).fit(X.assign(one=1.0, zero=0, again=X["a"]), y)
    assert padded.phalanxes_ == phalanxes(model).fit(X, y).phalanxes_


@pytest.mark.parametrize("model", [FOREST, unpenalised_logistic()], ids=["forest", "glm"])
def test_containers_names_and_scales_change_nothing(model):
    X, y = linear()
    expected = phalanxes(model).fit(X, y)
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    odd = X.set_axis(["a b", "a:b", "größe", "0"], axis=1).set_axis(X.index[::-1])
    for table in (frozen, sparse.csr_array(frozen), odd, X * [2**30, 1, 1, 1]):
        assert_same_fit(phalanxes(model).fit(table, y), expected)
    polars = pytest.importorskip("polars")
    assert (
        phalanxes(model).fit(polars.DataFrame(X.to_dict("list")), y).summary() == expected.summary()
    )


def test_separation_and_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(20, 25))
    model = phalanxes(unpenalised_logistic()).fit(X, X[:, 3] > np.sort(X[:, 3])[-7])
    assert model.support_[3]
    assert np.isfinite(model.predict_proba(X)).all()


@each_engine
def test_when_nothing_beats_chance(model):
    X, y = linear()
    with pytest.warns(UserWarning, match="No group of columns beats a random ranking"):
        fitted = phalanxes(model, alpha=1).fit(X[["b", "d"]], y)
    assert fitted.phalanxes_ == [("b", "d")]
    assert fitted.stages_.to_numpy().tolist() == [[1, 0, 0, 1], [2, 0, 0, 1]]
    assert phalanxes(model).fit(X[["a"]], y).phalanxes_ == [("a",)]


class Fussy(GaussianNB):
    def fit(self, X, y):
        if np.max(X) > 50:
            raise ArithmeticError("too large")
        return super().fit(X, y)


def test_a_model_that_fails_is_left_out():
    X, y = linear()
    with pytest.warns(FitFailedWarning, match=r"1 candidate models failed.*\('a',\).*too large"):
        model = phalanxes(Fussy()).fit(X.assign(a=X["a"] + 100), y)
    assert model.support_[2] > model.support_[0]
    with pytest.raises(ArithmeticError, match="too large"):
        model.fit(X + 100, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_second_fit_is_as_a_fresh_one():
    model = phalanxes().fit(*mechanisms(300)).set_params(estimator__C=0.01, scoring="ie")
    assert_same_fit(model.fit(*linear()), clone(model).fit(*linear()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": LinearSVC()}, "classifier with predict_proba"),
        ({"model": LinearRegression()}, "classifier with predict_proba"),
        ({"model": RandomForestClassifier(max_depth=0)}, "max_depth"),
        ({"model": RandomForestClassifier(class_weight={"x": 2})}, "class"),
        ({"scoring": "aic"}, "not a metric of ranks alone. Use one of 'ahr'"),
        ({"scoring": "accuracy"}, "not a metric of ranks alone"),
        ({"scoring": make_scorer(brier_score_loss)}, "not a metric of ranks alone"),
        ({"scoring": make_scorer(f1_score)}, "cannot score a ranking"),
        ({"scoring": make_scorer(initial_enhancement, cutoff=0)}, "cutoff"),
        ({"scoring": make_scorer(rank_last)}, "greater_is_better=False"),
        ({"scoring": make_scorer(top1, pos_label=0)}, "Set pos_label on the classifier"),
        ({"pos_label": "1"}, "not one of the labels 0, 1"),
        ({"alpha": 95}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"n_simulations": 0}, "n_simulations"),
        ({"merge_threshold": -1}, "merge_threshold"),
        ({"cv": 100}, "too few for cv=100 folds"),
        ({"cv": "train"}, "also trains on"),
        ({"cv": ShuffleSplit(random_state=0)}, "more than once"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_parameters(settings, message):
    with pytest.raises(ValueError, match=message):
        phalanxes(**settings).fit(*linear())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.arange(300) % 3}, "Only binary classification is supported. y has 3 classes"),
        ({"y": np.zeros(300)}, "only 1 class"),
        ({"y": np.arange(300) == 0}, "only 1 sample of True"),
        ({"y": np.arange(300) < 9, "groups": np.arange(300) // 10}, "too few for these folds"),
        ({"sample_weight": -np.ones(300)}, "negative"),
        ({"X": linear()[0].assign(b=np.inf)}, "infinity in 'b'"),
        ({"X": linear()[0].assign(b=pd.date_range("2020", periods=300))}, "'b' holds dates"),
        ({"X": linear()[0].assign(b=[f"id{row}" for row in range(300)])}, "'b'"),
        ({"X": linear()[0].set_axis(list("aabc"), axis=1)}, "duplicate column names"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data(change, message):
    X, y = linear()
    with pytest.raises(ValueError, match=message):
        phalanxes(FOREST).fit(**({"X": X, "y": y} | change))


def test_progress_says_how_to_cut_the_work(capsys):
    phalanxes(verbose=1).fit(*linear())
    shown = capsys.readouterr().err
    assert "4 groups need up to 16 models" in shown
    assert "feature_groups" in shown
    assert "100.00% done, best score" in shown


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("model", [None, LOGISTIC], ids=["forest", "glm"])
@ignores_lost_interrupts
def test_ctrl_c_leaves_nothing_computing(model, n_jobs):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 200)), rng.random(2000) < 0.2
    assert_ctrl_c_ends(phalanxes(model, n_jobs=n_jobs), X, y)


def test_a_long_silent_search_says_how_far_it_is(monkeypatch):
    monkeypatch.setattr("sklearn_fsa._runtime.monitor.PATIENCE", 0.0)
    with pytest.warns(UserWarning, match="has run for .*% done.*feature_groups") as caught:
        phalanxes().fit(*linear())
    assert len(caught) == 1


@pytest.mark.slow
def test_the_assay_is_ranked_far_above_chance():
    model = phalanxes(RandomForestClassifier(100)).fit(*load("bn_train", "y"))
    X, y = load("bn_test", "y")
    assert average_hit_rate(y, model.predict_proba(X)[:, 1]) > 20 * y.mean()


def weight_failures(model):
    reason = "A bootstrap of weighted rows is not one of repeated rows, in any forest."
    is_forest = isinstance(model.estimator, type(FOREST))
    return dict.fromkeys(WEIGHT_CHECKS, reason) if is_forest else broken_binary_checks()


@estimator_checks.parametrize_with_checks(
    [
        PhalanxEnsembleClassifier(RandomForestClassifier(10), n_simulations=100),
        PhalanxEnsembleClassifier(LogisticRegression(), n_simulations=100),
    ],
    expected_failed_checks=weight_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_checks_that_check_estimator_omits(check):
    check("PhalanxEnsembleClassifier", phalanxes())
