"""Every engine's held-out scores against scikit-learn's, on converged estimators."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_fsa import ExhaustiveSelector, metrics, unpenalised_logistic

from ..oracle import simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
SQUARES = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
RATIOS = [
    f"neg_{e}_error"
    for e in ("mean_absolute_percentage", "mean_squared_log", "root_mean_squared_log")
]
CLASSES = ["accuracy", "balanced_accuracy", "neg_log_loss", "matthews_corrcoef"]
CLASSES += ["f1_macro", "f1_micro", "f1_weighted"]
BINARY = [*CLASSES, "roc_auc", "average_precision", "f1", "precision", "recall", "neg_brier_score"]
CASES = [
    ("gaussian", LinearRegression(), SQUARES, "least_squares"),
    ("gaussian", LinearRegression(fit_intercept=False), SQUARES, "least_squares"),
    ("gaussian", Ridge(20), SQUARES, "least_squares"),
    ("gaussian", make_pipeline(StandardScaler(), Ridge(20)), SQUARES, "least_squares"),
    ("gaussian", make_pipeline(MinMaxScaler(), LinearRegression()), SQUARES, "least_squares"),
    ("gaussian", make_pipeline(MinMaxScaler(), Ridge(2)), ["r2"], "refit"),
    ("gaussian", LinearRegression(positive=True), ["r2", "explained_variance"], "refit"),
    ("gaussian", DecisionTreeRegressor(max_depth=2, random_state=0), SQUARES, "refit"),
    ("binomial", unpenalised_logistic(**NEWTON), BINARY, "glm"),
    ("binomial", LogisticRegression(C=0.1, fit_intercept=False, **NEWTON), BINARY, "glm"),
    ("binomial", make_pipeline(StandardScaler(), LogisticRegression(**NEWTON)), BINARY, "glm"),
    ("binomial", DecisionTreeClassifier(max_depth=2, random_state=0), BINARY, "refit"),
    ("binomial", SVC(), ["roc_auc", "jaccard"], "refit"),
    ("multinomial", LogisticRegression(C=0.3, **NEWTON), [*CLASSES, "roc_auc_ovr"], "glm"),
    ("poisson", PoissonRegressor(**NEWTON), ["neg_mean_poisson_deviance", "r2"], "glm"),
    ("gamma", GammaRegressor(alpha=0.1, **NEWTON), ["neg_mean_gamma_deviance", *RATIOS], "glm"),
]


def columns_of(features):
    return [int(name[1:]) for name in features]


def fit_weighted(estimator, X, y, weights):
    estimator = clone(estimator)
    if not hasattr(estimator, "steps"):
        return estimator.fit(X, y, sample_weight=weights)
    names = [name for name, step in estimator.steps if not isinstance(step, MinMaxScaler)]
    return estimator.fit(X, y, **{f"{name}__sample_weight": weights for name in names})


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("family", "estimator", "names", "engine"), CASES)
def test_scores_equal_refits(family, estimator, names, engine, is_weighted):
    X, y = simulate(family, 120, 3, 5)
    X = X * [1, 3, 0.2] + [0, 2, -1]
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y)) if is_weighted else None
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    selector = ExhaustiveSelector(estimator, scoring=names, cv=folds).fit(X, y, weights)
    assert (selector.engine_, len(selector.results_)) == (engine, 7)
    for _, row in selector.results_.iterrows():
        part, expected = X[:, columns_of(row["features"])], []
        for train, test in folds:
            shares = (weights[train], weights[test]) if is_weighted else (None, None)
            fitted = fit_weighted(estimator, part[train], y[train], shares[0])
            scorers = map(get_scorer, names)
            expected.append(
                [s(fitted, part[test], y[test], sample_weight=shares[1]) for s in scorers]
            )
        reported = row[names if len(names) > 1 else ["score"]].tolist()
        assert reported == pytest.approx(np.mean(expected, axis=0), abs=1e-8)
        assert row["score_std"] == pytest.approx(np.std(expected, axis=0)[0], abs=1e-8)
    refit = fit_weighted(estimator, X[:, selector.support_], y, weights)
    method = "predict_proba" if hasattr(refit, "predict_proba") else "predict"
    expected = getattr(refit, method)(X[:, selector.support_])
    np.testing.assert_allclose(getattr(selector, method)(X), expected, atol=1e-8)
    assert repr(selector.estimator_) == repr(estimator) or engine == "refit"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [name for name in CLASSES if name != "neg_log_loss"])
def test_folds_that_lack_a_class(name):
    X, y = simulate("multinomial", 40, 2, 0)
    selector = ExhaustiveSelector(LogisticRegression(**NEWTON), scoring=name, cv=KFold(13))
    assert_cross_val_scores(selector.fit(X, y), X, y, scoring=name, cv=KFold(13))


def assert_cross_val_scores(selector, X, y, **settings):
    for row in selector.results_.itertuples():
        expected = cross_val_score(
            selector.estimator, X[:, columns_of(row.features)], y, **settings
        )
        assert row.score == pytest.approx(expected.mean(), abs=1e-8)


@pytest.mark.parametrize("cv", [None, 3, TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)])
@pytest.mark.parametrize(
    ("family", "estimator", "name"),
    [
        ("gaussian", Ridge(), "r2"),
        ("binomial", LogisticRegression(class_weight="balanced", **NEWTON), "roc_auc"),
        ("multinomial", LogisticRegression(**NEWTON), "roc_auc_ovr"),
        ("poisson", PoissonRegressor(**NEWTON), None),
    ],
)
def test_default_scoring(family, estimator, name, cv):
    X, y = simulate(family, 150, 3, 5)
    selector = ExhaustiveSelector(estimator, cv=cv, n_best=2).fit(X, y)
    assert selector.scoring_ == (name or "d2_poisson")
    assert_cross_val_scores(selector, X, y, cv=cv, scoring=name)


def test_row_groups_are_kept_whole_by_default():
    X, y = simulate("gaussian", 60, 3, 0)
    groups = np.arange(60) % 7
    selector = ExhaustiveSelector(Ridge()).fit(X, y, groups=groups)
    assert_cross_val_scores(selector, X, y, cv=GroupKFold(5), groups=groups)


def test_leave_one_out_is_press():
    X, y = simulate("gaussian", 30, 4, 0)
    by_folds = ExhaustiveSelector(LinearRegression(), cv=LeaveOneOut()).fit(X, y)
    by_formula = ExhaustiveSelector(LinearRegression(), scoring="press").fit(X, y)
    assert by_folds.scoring_ == "neg_mean_squared_error"
    np.testing.assert_allclose(-30 * by_folds.results_["score"], by_formula.results_["score"])
    with pytest.raises(ValueError, match="needs two rows in each test fold"):
        by_folds.set_params(scoring="r2").fit(X, y)


def test_a_scorer_object_keeps_the_engine():
    X, y = simulate("gaussian", 60, 3, 0)
    scorer = make_scorer(mean_absolute_error, greater_is_better=False)
    selector = ExhaustiveSelector(Ridge(), scoring=scorer).fit(X, y)
    assert selector.engine_ == "least_squares"
    assert_cross_val_scores(selector, X, y, scoring=scorer)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("ahr", metrics.average_hit_rate),
        ("ie", metrics.initial_enhancement),
        ("top1", metrics.top1),
        ("rkl", metrics.rank_last),
    ],
)
def test_ranking_metrics_look_at_the_rare_class(name, metric):
    X, signal = simulate("gaussian", 150, 3, 5)
    y = np.where(signal > 1, "active", "inactive")
    selector = ExhaustiveSelector(LogisticRegression(**NEWTON), scoring=name).fit(X, y)

    def scorer(fitted, X, y):
        return metric(y == "active", fitted.predict_proba(X)[:, 0])

    assert_cross_val_scores(selector, X, y, scoring=scorer)
    scores = selector.results_["score"].round(9)
    assert scores.is_monotonic_increasing if name == "rkl" else scores.is_monotonic_decreasing


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize(
    ("family", "estimator"),
    [("gaussian", LinearRegression()), ("gaussian", Ridge()), ("binomial", LogisticRegression())],
)
def test_sparse_input_keeps_its_engine(family, estimator, container):
    X, y = simulate(family, 80, 7, 0)
    X[np.abs(X) < 0.7] = 0
    dense = ExhaustiveSelector(estimator).fit(X, y)
    selector = ExhaustiveSelector(estimator).fit(container(X), y)
    assert selector.engine_ == dense.engine_ != "refit"
    np.testing.assert_allclose(selector.results_["score"], dense.results_["score"])
    np.testing.assert_allclose(selector.predict(container(X)), dense.predict(X))
    assert type(selector.transform(container(X))) is container


def test_weights_reach_a_pipeline_under_metadata_routing():
    X, y = simulate("gaussian", 60, 3, 0)
    weights = np.arange(60) % 4
    selector = ExhaustiveSelector(
        make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=2, random_state=0))
    )
    expected = selector.fit(X, y, weights).results_
    with config_context(enable_metadata_routing=True):
        assert selector.fit(X, y, weights).results_.equals(expected)
