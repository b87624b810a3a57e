"""Recomputed scorers, empty models and reported equations, against scikit-learn's own answers."""

from contextlib import suppress

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.cross_decomposition import CCA, PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, IsolationForest
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    RidgeClassifier,
    TweedieRegressor,
)
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators, get_tags

from sklearn_fsa import ExhaustiveSelector, GroupSubsetSelector
from sklearn_fsa._objectives.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("ignore")
NAMES = [name for name in METRICS if name in get_scorer_names()]
OF_MEANS = [name for name in NAMES if METRICS[name].response == "mean"]
OF_CLASSES = [name for name in NAMES if name not in OF_MEANS]
RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, (90, 2))
Y = 3 * X[:, 0] + X[:, 1] + RNG.normal(size=90)
TWO, THREE = (Y > 8).astype(int), np.digitize(Y, [7, 9])
FOLDS = list(KFold(2, shuffle=True, random_state=0).split(X))


def assert_same_scores(estimator, y, names):
    """Every one of these scorers to which scikit-learn gives a value."""
    (train, test), expected = FOLDS[0], {}
    fitted = clone(estimator).fit(X[train], y[train])
    for name in names:
        with suppress(AttributeError, TypeError, ValueError):
            expected[name] = get_scorer(name)(fitted, X[test], y[test])
    selector = ExhaustiveSelector(
        estimator, n_features_to_select=2, scoring=list(expected), cv=FOLDS[:1]
    )
    # scikit-learn sums predictions of single precision in single precision.
    assert selector.fit(X, y).results_.iloc[0][list(expected)].to_dict() == pytest.approx(
        expected, rel=1e-6, abs=1e-7
    )


def each_estimator(kind, y):
    for _, make in all_estimators(kind):
        try:
            estimator = make()
            small = {"random_state": 0, "n_estimators": 3, "cv": 2, "Cs": 2, "max_subpopulation": 9}
            if "Lasso" in make.__name__ or "ElasticNet" in make.__name__:
                small["alphas"] = [0.1, 0.2]
            if "ensemble" in make.__module__ or "MLP" in make.__name__:
                small["max_iter"] = 5
            estimator.set_params(**{k: v for k, v in small.items() if k in estimator.get_params()})
            cross_val_score(estimator, X, y, cv=FOLDS[:1], error_score="raise")
        except (TypeError, ValueError, IndexError):
            continue
        if make.__name__ in ("LogisticRegression", "PoissonRegressor", "GammaRegressor"):
            estimator.set_params(solver="newton-cholesky", tol=1e-12)
        if get_tags(estimator).input_tags.two_d_array:
            yield estimator


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "y"),
    [("regressor", Y), ("classifier", TWO + 1), ("classifier", np.array(list("cab"))[THREE])],
)
def test_every_estimator_and_scorer(kind, y):
    estimators = list(each_estimator(kind, y))
    assert len(estimators) > 25
    for estimator in estimators:
        assert_same_scores(estimator, y, OF_MEANS if kind == "regressor" else OF_CLASSES)


class Reshaped(RegressorMixin, BaseEstimator):
    def __init__(self, change=None):
        self.change = change

    def fit(self, X, y):
        self.model_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.change(self.model_.predict(X))


@pytest.mark.parametrize(
    "change",
    [list, np.float32, np.uint8, lambda p: p[:, None], lambda p: p.astype(object), lambda p: p > 8],
)
def test_predictions_of_any_shape_and_dtype(change):
    assert_same_scores(Reshaped(change), Y, OF_MEANS)


class Sharp(ClassifierMixin, BaseEstimator):
    """Its probabilities round to 0 and 1, and it abstains with a label of its own."""

    def __init__(self, dtype=np.float64):
        self.dtype = dtype

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        chances = self.model_.predict_proba(X) ** 40
        return (chances / chances.sum(axis=1, keepdims=True)).astype(self.dtype)

    def predict(self, X):
        return np.where(X[:, 1] > 2.8, -1, self.model_.predict(X))[:, None]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("y", [TWO, TWO + 1, THREE])
def test_extreme_probabilities_and_new_labels(y, dtype):
    assert_same_scores(Sharp(dtype), y, OF_CLASSES)


def test_scorers_that_scikit_learn_defines_more_widely():
    assert_same_scores(LogisticRegression(tol=1e-12, solver="newton-cholesky"), THREE, OF_CLASSES)
    outliers = IsolationForest(n_estimators=3, random_state=0)
    assert_same_scores(outliers, 2 * TWO - 1, ["roc_auc", "f1"])
    assert_same_scores(LogisticRegressionCV(Cs=2, cv=2), TWO, ["roc_auc", "f1"])


@pytest.mark.parametrize("estimator", [LinearRegression(), Lasso(1e-4)])
def test_a_deviance_refuses_predictions_below_zero(estimator):
    y = np.ceil(np.maximum(20 * (X[:, 0] - 1.7), 0))
    name = "neg_mean_poisson_deviance"
    assert np.isnan(cross_val_score(estimator, X[:, :1], y, scoring=name)).all()
    selector = ExhaustiveSelector(estimator, n_features_to_select=1, scoring=name).fit(X, y)
    assert selector.best_features_ == ("x1",)


def test_a_subclass_keeps_its_score():
    class ByAbsoluteError(Ridge):
        def score(self, X, y):
            return -np.abs(self.predict(X) - y).mean()

    for model in ByAbsoluteError(), make_pipeline(StandardScaler(), ByAbsoluteError()):
        selector = ExhaustiveSelector(model, n_features_to_select=2).fit(X, Y)
        assert selector.best_score_ == pytest.approx(cross_val_score(model, X, Y).mean())


def empty_score(estimator, y, scoring):
    selector = ExhaustiveSelector(
        estimator, n_features_to_select=(0, 1), scoring=scoring, cv=FOLDS
    ).fit(X, y)
    (row,) = np.flatnonzero(selector.results_["size"] == 0)
    return selector.results_["score"][row], selector.with_solution(row, X, y)


@pytest.mark.parametrize(
    ("estimator", "y", "name"),
    [
        (QuantileRegressor(quantile=0.9, alpha=0), Y, "neg_mean_absolute_error"),
        (Ridge(fit_intercept=False), Y, "neg_median_absolute_error"),
        (Ridge(fit_intercept=False), Y, "r2"),
        (PoissonRegressor(fit_intercept=False), Y, "neg_max_error"),
        (SVR(), Y, "r2"),
        (GradientBoostingRegressor(loss="quantile", n_estimators=2), Y, "r2"),
        (make_pipeline(PolynomialFeatures(), Ridge(30, fit_intercept=False)), Y, "r2"),
        (LogisticRegression(C=0.01, solver="liblinear"), Y > 7, "neg_log_loss"),
        (RidgeClassifier(class_weight={0: 9}), THREE, "accuracy"),
        (DecisionTreeClassifier(class_weight="balanced"), Y > 7, "neg_brier_score"),
    ],
)
def test_the_empty_model_is_the_estimators_own(estimator, y, name):
    zeros = np.zeros((len(y), 1))
    score, selector = empty_score(estimator, y, name)
    assert score == pytest.approx(
        cross_val_score(estimator, zeros, y, scoring=name, cv=FOLDS).mean()
    )
    expected = clone(estimator).fit(zeros, y).predict(zeros)
    np.testing.assert_allclose(selector.predict(X), expected)


@pytest.mark.parametrize(
    ("estimator", "stand_in", "y"),
    [
        (GaussianNB(), DummyClassifier(), Y > 7),
        (GaussianNB(priors=[0.5, 0.5]), DummyClassifier(strategy="uniform"), Y > 7),
        (LinearDiscriminantAnalysis(), DummyClassifier(), Y > 7),
        (PLSRegression(1), DummyRegressor(), Y),
        (make_pipeline(PCA(1), SVR(kernel="linear")), SVR(kernel="linear"), Y),
    ],
)
def test_the_empty_model_of_one_that_needs_a_column(estimator, stand_in, y):
    scorer = get_scorer("r2" if y is Y else "neg_log_loss")
    expected = cross_val_score(stand_in, 0 * X, y, scoring=scorer, cv=FOLDS).mean()
    assert empty_score(estimator, y, scorer)[0] == pytest.approx(expected)


def reported_equation(estimator, X=X, y=Y):
    selector = GroupSubsetSelector(estimator, n_features_to_select=2, cv=FOLDS, scoring="r2")
    row = selector.fit(X, y).results_.iloc[0]
    if "coef" not in row:
        return None, None
    return row["intercept"] + X @ list(row["coef"].values()), np.ravel(selector.predict(X))


@pytest.mark.parametrize(
    "estimator", [PLSRegression(1), CCA(1), make_pipeline(MinMaxScaler(), PLSRegression(2))]
)
def test_an_equation_reproduces_predict(estimator):
    np.testing.assert_allclose(*reported_equation(estimator, X + 10))


def test_the_equation_of_a_linear_booster_has_its_base_score():
    booster = pytest.importorskip("xgboost").XGBRegressor(booster="gblinear", n_jobs=1)
    np.testing.assert_allclose(*reported_equation(booster), rtol=1e-5)


@pytest.mark.parametrize("shift", [0, 5000])
def test_an_equation_is_on_the_scale_of_the_link(shift):
    model = TweedieRegressor(power=1.5, alpha=0, solver="newton-cholesky")
    predictor, predicted = reported_equation(model, X + shift)
    np.testing.assert_allclose(np.exp(predictor), predicted)


def test_no_equation_is_reported_where_none_holds():
    class Rounded(Ridge):
        def predict(self, X):
            return super().predict(X).round()

    for model in Rounded(), make_pipeline(MinMaxScaler(clip=True), Ridge()):
        assert reported_equation(model) == (None, None)


@pytest.mark.slow
def test_every_regressors_equation():
    equations = [
        (each, *reported_equation(each, X + 10)) for each in each_estimator("regressor", Y)
    ]
    equations = [each for each in equations if each[1] is not None]
    assert len(equations) > 20
    for estimator, predictor, predicted in equations:
        has_log_link = type(estimator).__name__ in ("PoissonRegressor", "GammaRegressor")
        np.testing.assert_allclose(np.exp(predictor) if has_log_link else predictor, predicted)
