"""Inputs on which a selector could be wrong without anyone noticing."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.metrics import max_error, r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import sklearn_fsa as fsa

from ..datasets import load
from ..oracle import MODELS, criterion, rss, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")
KINDS = {
    "feasible": partial(fsa.FeasibleSolutionSelector, n_starts=4, random_state=0),
    "exhaustive": fsa.ExhaustiveSelector,
    "groups": fsa.GroupSubsetSelector,
}


class Refitted(LinearRegression):
    """No engine stands in for a subclass."""


class RefittedLogistic(LogisticRegression):
    """Nor for this one."""


OLS, PROBIT = fsa.StatsmodelsEstimator(sm.OLS), fsa.StatsmodelsEstimator(sm.Probit)
LEAST_SQUARES = pytest.mark.parametrize("estimator", [LinearRegression(), Refitted()])
EACH_ENGINE = pytest.mark.parametrize(
    ("family", "estimator"),
    [
        ("gaussian", LinearRegression()),
        ("gaussian", Refitted()),
        ("gaussian", make_pipeline(StandardScaler(), Ridge())),
        ("binomial", MODELS["binomial"]),
        ("poisson", MODELS["poisson"]),
        ("binomial", PROBIT),
    ],
)


@pytest.fixture(params=KINDS)
def select(request):
    return KINDS[request.param]


def frame(family="gaussian", n_rows=100):
    """y follows b and d."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    signal = (X["b"] - X["d"]).to_numpy()
    if family == "poisson":
        return X, rng.poisson(np.exp(signal))
    noisy = signal + rng.normal(size=n_rows)
    return X, noisy > 0 if family == "binomial" else noisy


def assert_same_results(first, second):
    assert first.results_["features"].tolist() == second.results_["features"].tolist()
    np.testing.assert_allclose(first.results_["score"], second.results_["score"], rtol=1e-8)


@EACH_ENGINE
def test_the_full_model_can_win(select, family, estimator):
    X, y = frame(family)
    assert select(estimator).fit(X[["b", "d"]], y).best_features_ == ("b", "d")


@EACH_ENGINE
def test_the_empty_model_can_win(select, family, estimator):
    X = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], (10, 1))
    y = (X.prod(axis=1) > 0).astype(int)
    cv = KFold(5, shuffle=True, random_state=0) if hasattr(estimator, "steps") else None
    with pytest.warns(UserWarning, match="The empty model, with no features, scores better"):
        assert len(select(estimator, cv=cv).fit(X, y).best_features_) == 1
    selector = select(estimator, cv=cv, n_features_to_select=(0, None)).fit(X, y)
    assert (selector.best_features_, selector.transform(X).shape) == ((), (40, 0))
    method = selector.predict_proba if family == "binomial" else selector.predict
    np.testing.assert_allclose(method(X), 0.5)
    assert "(none)" in selector.summary()


@pytest.mark.parametrize("estimator", [Ridge(), KNeighborsRegressor()])
def test_every_candidate_sees_the_same_folds(select, estimator):
    X, y = frame()
    splitter = KFold(3, shuffle=True, random_state=0)
    expected = select(estimator, cv=splitter).fit(X, y)
    assert_same_results(select(estimator, cv=splitter.split(X)).fit(X, y), expected)
    unseeded = KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    assert_same_results(select(estimator, cv=unseeded).fit(X, y), expected)


def test_a_second_fit_is_a_fresh_one(select):
    used = select(LogisticRegression()).fit(*frame("binomial"))
    X, y = simulate("binomial", 80, 5, 1)
    used.set_params(estimator__C=0.01, scoring="neg_log_loss").fit(X, y)
    assert_same_results(used, select(LogisticRegression(C=0.01), scoring="neg_log_loss").fit(X, y))
    assert not hasattr(used, "feature_names_in_")
    with pytest.raises(ValueError, match="1 class"):
        used.fit(X, 0 * y)
    with pytest.raises(NotFittedError):
        used.predict(X)


def with_factor(dtype=object):
    X, y = frame()
    X["c"] = pd.Series(np.array(["u", "v", "w"])[np.arange(100) % 3]).astype(dtype)
    return X, y + 3 * (X["c"] == "v").to_numpy()


def assert_scored_on_slices(selector, X, y):
    for row in selector.results_.head(3).itertuples():
        assert row.score == pytest.approx(
            cross_val_score(selector.estimator, X[list(row.features)], y).mean()
        )
    chosen = X[list(selector.best_features_)]
    np.testing.assert_allclose(
        selector.predict(X), clone(selector.estimator).fit(chosen, y).predict(chosen)
    )
    pd.testing.assert_frame_equal(selector.transform(X), chosen)


def test_a_pipeline_gets_the_frames_slice(select):
    X, y = with_factor()
    X.loc[::10, "b"] = np.nan
    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
        (SimpleImputer(), make_column_selector(dtype_include="number")),
    )
    selector = select(make_pipeline(encoder, Ridge(30)), n_features_to_select=2)
    assert_scored_on_slices(selector.fit(X[["b", "c", "d"]], y), X[["b", "c", "d"]], y)
    numbers = X[["a", "b", "d"]]
    assert_scored_on_slices(
        select(make_pipeline(SimpleImputer(), Ridge())).fit(numbers, y), numbers, y
    )


def test_native_categories_stay_categories(select):
    X, y = with_factor("category")
    X.loc[::10, "b"] = np.nan
    selector = select(HistGradientBoostingRegressor(max_iter=3), n_features_to_select=1)
    assert_scored_on_slices(selector.fit(X, y), X, y)
    assert selector.estimator_.is_categorical_.tolist() == [True]
    assert_same_results(clone(selector).fit(X.astype({"c": object}), y), selector)


@pytest.mark.parametrize("estimator", [LinearRegression(), Ridge(), KNeighborsRegressor(), OLS])
def test_a_factor_in_any_form(select, estimator):
    X, y = with_factor()
    expected = select(estimator).fit(X, y)
    assert "c" in expected.best_features_
    numbered = X.assign(c=pd.Categorical(np.arange(100) % 3, categories=[0, 1, 2, 3]))
    for form in (
        X.astype({"c": "category"}),
        X.astype({"c": "string"}),
        numbered,
        pl.DataFrame(X.to_dict("list")),
    ):
        assert_same_results(select(estimator).fit(form, y), expected)
    dummies = pd.get_dummies(X, drop_first=True)[["a", "b", "c_v", "c_w", "d"]]
    assert_same_results(
        select(estimator, feature_groups={"c": ["c_v", "c_w"]}).fit(dummies, y), expected
    )
    with pytest.warns(UserWarning, match="no training row had: 'z' in 'c'"):
        expected.predict(X.assign(c="z"))


@pytest.mark.parametrize("estimator", [LinearRegression(), Refitted(), Ridge()])
def test_a_level_that_a_training_fold_lacks(select, estimator):
    X, y = with_factor()
    X.loc[:1, "c"] = "x"
    selector = select(estimator, cv=5, n_features_to_select=4).fit(X, y)
    dummies = pd.get_dummies(X, drop_first=True, dtype=float)
    expected = cross_val_score(estimator, dummies, y)
    dummies.loc[:1, ["c_v", "c_w", "c_x"]] = dummies[20:][["c_v", "c_w", "c_x"]].mean().to_list()
    expected[0] = cross_val_score(estimator, dummies, y)[0]
    assert selector.best_score_ == pytest.approx(expected.mean())


@pytest.mark.parametrize("estimator", [LinearRegression(), Refitted(), OLS])
def test_a_declared_level_that_no_training_row_has(select, estimator):
    X, y = with_factor()
    X.loc[0, "c"] = "x"
    selector = select(estimator, fixed_features=["c"], n_features_to_select=3)
    dummies = pd.get_dummies(X, drop_first=True, dtype=float)
    expected = cross_val_score(LinearRegression(), dummies, y, cv=2)
    dummies.loc[0, ["c_v", "c_w", "c_x"]] = dummies[50:][["c_v", "c_w", "c_x"]].mean().to_list()
    expected[0] = cross_val_score(LinearRegression(), dummies, y, cv=2)[0]
    enum = pl.DataFrame(X.to_dict("list"), schema_overrides={"c": pl.Enum(list("uvwx"))})
    for table in (X.astype({"c": "category"}), enum):
        with pytest.warns(UserWarning, match="no training row had: 'x' in 'c'"):
            np.testing.assert_allclose(cross_val_score(selector, table, y, cv=2), expected)


def test_a_declared_level_reaches_a_model_that_takes_categories():
    X, y = with_factor(pd.CategoricalDtype(list("tuvw")))
    X = X[["c"]].assign(text=["p", "q"] * 50)
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=5)
    new = X.assign(c="t").astype(X.dtypes)
    selector = fsa.ExhaustiveSelector(model, n_features_to_select=1, cv=2).fit(X, y)
    np.testing.assert_allclose(selector.predict(new), model.fit(X[["c"]], y).predict(new[["c"]]))


@pytest.mark.parametrize("method", ["transform", "predict"])
def test_other_columns_at_prediction(select, method):
    X, y = frame()
    selector = select(LinearRegression(), scoring="bic").fit(X, y)
    for other in (X[list("dcba")], X[list("bcd")], X.assign(e=1.0)):
        with pytest.raises(ValueError, match="feature names should match"):
            getattr(selector, method)(other)
    # Both are copies, since under pandas 2 a copy has another layout, which changes the rounding.
    np.testing.assert_array_equal(
        getattr(selector, method)(X.assign(a=np.nan)), getattr(selector, method)(X.copy())
    )
    with pytest.raises(ValueError, match="NaN in 'b'"):
        getattr(selector, method)(X.assign(b=np.nan))


def test_the_nan_error_offers_min_nonmissing_where_it_exists(select):
    X, y = frame()
    selector = select(LinearRegression())
    with pytest.raises(ValueError, match="NaN in 'b'") as caught:
        selector.fit(X.assign(b=X["b"].shift()), y)
    assert ("min_nonmissing" in str(caught.value)) == hasattr(selector, "min_nonmissing")


@pytest.mark.parametrize(
    ("estimator", "min_nonmissing", "offset"),
    [
        (LinearRegression(), 1, None),
        (MODELS["binomial"], 1, np.zeros(100)),
        (OLS, 1, None),
        (make_pipeline(StandardScaler(), KNeighborsRegressor()), None, None),
    ],
)
def test_nan_that_the_best_model_cannot_predict_is_named(estimator, min_nonmissing, offset):
    X, y = frame("binomial")
    gaps = X.assign(a=X["a"].shift(), b=X["b"].mask(X.index < 5))
    selector = fsa.ExhaustiveSelector(
        estimator, n_features_to_select=2, min_nonmissing=min_nonmissing
    ).fit(gaps if min_nonmissing else X, y, offset=offset)
    with pytest.raises(ValueError, match="NaN in 'b', and"):
        selector.predict(gaps, offset=offset)
    pd.testing.assert_frame_equal(selector.transform(gaps), gaps[["b", "d"]])


@LEAST_SQUARES
def test_fixed_features_match_exactly(select, estimator):
    X, y = frame()
    X.columns = ["age", "age2", "ag", "dose"]
    selector = select(estimator, fixed_features=["age", "ag"]).fit(X, y)
    assert selector.best_features_ == ("age2", "dose")
    for row in selector.results_.itertuples():
        part = X[["age", "ag", *row.features]].to_numpy()
        assert row.score == pytest.approx(criterion("aic", "gaussian", part, slice(None), y))
    assert select(estimator, fixed_features=[0, 1, 2, 3]).fit(X, y).support_.all()
    with pytest.raises(ValueError, match=r"'dosage', which is not in X\. Did you mean 'dose'"):
        select(estimator, fixed_features=["dosage"]).fit(X, y)


@LEAST_SQUARES
def test_every_key_of_coef_can_be_bounded(estimator):
    X, y = with_factor()
    selector = fsa.GroupSubsetSelector(estimator, fixed_features=[("a", "d")], n_best=9)
    every = selector.fit(X, y).results_
    for name in ("c[v]", "c[w]", "a:d"):
        values = every["coef"].map(lambda coef, name=name: coef.get(name, np.nan))
        limit = values.mean()
        selector.set_params(upper_bounds={name: limit, "c": 100}).fit(X, y)
        assert (
            selector.results_["features"].tolist() == every["features"][~(values > limit)].tolist()
        )
    with pytest.raises(ValueError, match=r"Did you mean 'c\[v\]'"):
        selector.set_params(upper_bounds={"c[vv]": 0}).fit(X, y)


@LEAST_SQUARES
def test_a_fixed_interaction_brings_its_lower_terms(select, estimator):
    X, y = frame()
    selector = select(estimator, fixed_features=[("a", "c")], scoring="rss").fit(X, y)
    expected = rss(X.assign(product=X["a"] * X["c"]).to_numpy(), y)
    assert selector.best_score_ == pytest.approx(expected)
    assert np.sum((y - selector.predict(X)) ** 2) == pytest.approx(expected)


@EACH_ENGINE
def test_weights_delete_and_repeat_rows(select, family, estimator):
    X, y = frame(family)
    weights = np.arange(100) % (2 if hasattr(estimator, "steps") else 4)
    repeated = select(estimator).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    X.loc[0, "a"] = np.nan
    assert_same_results(select(estimator).fit(X, y, weights), repeated)


def test_weights_that_are_not_frequencies(select):
    X, y = frame()
    with pytest.raises(ValueError, match=r"sums to 1 over 100 rows.*Rescale"):
        select(LinearRegression(), weight_type="frequency").fit(X, y, np.full(100, 0.01))
    with pytest.raises(ValueError, match=r"negative values.*rescale"):
        select(LinearRegression()).fit(X, y, np.linspace(-1, 1, 100))


@EACH_ENGINE
def test_columns_that_add_no_rank(select, family, estimator):
    X, y = frame(family)
    padded = X[["b", "d"]].assign(zero=0, constant=0.1, twin=X["b"], total=X["b"] + X["d"])
    results = select(estimator).fit(padded, y).results_
    assert np.isfinite(results["score"]).all()
    assert not {"zero", "constant"} & set(results["features"].explode())
    parts = [padded[list(features)] for features in results["features"]]
    ranks = [np.linalg.matrix_rank(part - part.mean(), tol=1e-8) for part in parts]
    # A copy halves a column's penalty, so it makes another model.
    assert hasattr(estimator, "steps") or ranks == results["size"].tolist()


def test_totals_beside_their_parts_in_the_census(select):
    X, y = load("census", "y")
    rows = X.notna().all(axis=1) & y.notna()
    X, y = X[rows], y[rows]
    selector = select(LinearRegression(), n_features_to_select=(1, 4), scoring="bic").fit(X, y)
    for row in selector.results_.itertuples():
        part = X[list(row.features)].to_numpy(float)
        assert (
            np.linalg.matrix_rank((part - part.mean(axis=0)) / part.std(axis=0), tol=1e-7)
            == row.size
        )
        assert row.score == pytest.approx(
            criterion("bic", "gaussian", part, slice(None), y.to_numpy())
        )


@EACH_ENGINE
@pytest.mark.parametrize(
    "change", [lambda b: b * 1e9, lambda b: b + 1e9, lambda b: b.astype("float32")]
)
def test_a_columns_units_do_not_matter(select, family, estimator, change):
    X, y = frame(family)
    X = (X * 1024).round() / 1024
    expected, moved = select(estimator).fit(X, y), X.assign(b=change(X["b"]))
    selector = select(estimator).fit(moved, y)
    assert_same_results(selector, expected)
    assert selector.score(moved, y) == pytest.approx(expected.score(X, y), rel=1e-6)


@LEAST_SQUARES
def test_longley(select, estimator):
    X, y = load("longley", "Employed")
    selector = select(estimator, scoring="rss").fit(X, y)
    for row in selector.results_.itertuples():
        assert row.score == pytest.approx(
            rss(X[list(row.features)].to_numpy(), y.to_numpy()), rel=1e-9
        )
    assert np.sum((y - selector.predict(X)) ** 2) == pytest.approx(selector.best_score_, rel=1e-8)


@LEAST_SQUARES
@pytest.mark.parametrize(
    "scoring", ["aic", "rss", "adj_r2", "press", "cp", "r2", "neg_mean_squared_error"]
)
def test_the_smallest_exact_fit_wins(select, estimator, scoring):
    X, _ = frame()
    selector = select(estimator, scoring=scoring).fit(X, 3 + X["b"] / 3 - 7 * X["d"])
    assert selector.best_features_ == ("b", "d")
    assert np.isfinite(selector.results_["score"]).all()


def test_degenerate_tables(select):
    X, y = frame()
    assert select(LinearRegression()).fit(X[["b"]], y).best_features_ == ("b",)
    with pytest.raises(ValueError, match=r"y is 2\.0 in every row"):
        select(LinearRegression()).fit(X, np.full(100, 2.0))
    with pytest.raises(ValueError, match="only 1 class, 'yes'"):
        select(LogisticRegression()).fit(X, ["yes"] * 100)
    with pytest.raises(ValueError, match="only 1 sample"):
        select(LinearRegression()).fit(X[:1], y[:1])
    with pytest.warns(UserWarning, match="constant or repeats the others"):
        assert select(LinearRegression()).fit(X * 0, y).best_features_ == ("a",)
    with pytest.warns(UserWarning, match="asks for 9 units, but there are only 4"):
        assert select(LinearRegression(), n_features_to_select=9).fit(X, y).support_.all()


@pytest.mark.parametrize(("scoring", "largest"), [("aic", 4), ("aicc", 2)])
@LEAST_SQUARES
def test_saturated_models_are_not_eligible(select, estimator, scoring, largest):
    X, y = simulate("gaussian", 6, 6 if type(estimator) is Refitted else 9, 0)
    selector = select(estimator, scoring=scoring, n_features_to_select=(1, X.shape[1])).fit(X, y)
    assert selector.results_["size"].max() <= largest
    with pytest.raises(ValueError, match="as many coefficients as rows"):
        selector.set_params(n_features_to_select=largest + 1).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_wide_noise_selects_next_to_nothing(seed):
    rng = np.random.default_rng(seed)
    selector = fsa.FeasibleSolutionSelector(LinearRegression(), random_state=0)
    with pytest.warns(UserWarning, match="The empty model"):
        selector.fit(rng.normal(size=(100, 1000)), rng.normal(size=100))
    assert selector.scoring_ == "ebic"
    assert len(selector.best_features_) <= 2


def test_a_winner_at_the_cap_is_flagged(select):
    X, y = simulate("gaussian", 12, 14, 0)
    with pytest.warns(UserWarning, match="at the cap of 6 coefficients"):
        assert len(select(LinearRegression(), scoring="rss").fit(X, y).best_features_) == 6


@pytest.mark.parametrize("estimator", [LogisticRegression(), GaussianNB()])
def test_a_rare_class(select, estimator):
    X, y = frame(n_rows=1000)
    selector = select(estimator, n_features_to_select=2).fit(X, y > np.quantile(y, 0.96))
    assert (selector.best_features_, selector.scoring_) == (("b", "d"), "roc_auc")


def test_separation(select):
    X, _ = frame()
    with pytest.warns(UserWarning, match="separation"):
        selector = select(MODELS["binomial"]).fit(X, X["c"] > 0)
    assert (selector.best_features_, selector.results_["note"][0]) == (("c",), "separated")
    assert selector.best_score_ == pytest.approx(4, abs=1e-6)
    assert selector.score(X, X["c"] > 0) == 1


@pytest.mark.parametrize(
    "estimator", [RefittedLogistic(C=np.inf), clone(PROBIT).set_params(fit_params={"maxiter": 100})]
)
def test_separation_in_a_refitted_model(select, estimator):
    X, y = frame("binomial")
    X["c"] = y & (np.arange(100) % 2 == 0)
    with pytest.warns(UserWarning) as caught:
        selector = select(estimator, n_features_to_select=1).fit(X[["a", "c"]], y)
    assert any("shows separation" in str(warning.message) for warning in caught)
    assert (selector.engine_, selector.results_["note"][0]) == ("refit", "separated")
    assert not any(select(estimator).fit(X[["a", "b"]], y).results_["note"])


def test_quasi_separation(select):
    X, y = frame("binomial")
    X["c"] = y & (np.arange(100) % 2 == 0)
    with pytest.warns(UserWarning, match="separation"):
        selector = select(MODELS["binomial"], n_features_to_select=1).fit(X[["a", "c"]], y)
    rest = y[~X["c"]]
    deviance = -2 * (rest.sum() * np.log(rest.mean()) + (~rest).sum() * np.log(1 - rest.mean()))
    assert selector.best_score_ == pytest.approx(deviance + 4, rel=1e-8)


@pytest.mark.parametrize("fault", [lambda: np.nan, lambda: 1 / 0])
def test_a_failing_candidate_never_wins(select, fault):
    X, y = frame()

    def scorer(fitted, part, y):
        return fault() if "b" in part and part["b"].iloc[0] == X["b"][0] else fitted.score(part, y)

    with pytest.warns(FitFailedWarning, match=r"\d+ candidate models failed") as caught:
        selector = select(Ridge(), scoring=scorer, n_features_to_select=(1, 2)).fit(X, y)
    assert len([w for w in caught if w.category is FitFailedWarning]) == 1
    assert "d" in selector.best_features_
    assert not any("b" in features for features in selector.results_["features"])


def test_if_all_fail_the_estimators_error_is_raised(select):
    with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
        select(KNeighborsRegressor(500)).fit(*frame())
    with pytest.raises(ValueError, match="Every candidate model scored NaN"):
        select(Ridge(), scoring=lambda *_: np.nan).fit(*frame())


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        MODELS["binomial"],
        DecisionTreeClassifier(max_depth=3, random_state=0),
        fsa.StatsmodelsEstimator(sm.MNLogit),
    ],
)
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], ["low", "mid", "high"]])
def test_labels_come_back_as_given(select, estimator, labels):
    X, y = frame(n_rows=300)
    y = np.array(labels)[np.digitize(y, [0] if len(labels) == 2 else [-1, 1])]
    selector = select(estimator, n_features_to_select=2).fit(X, pd.Series(y))
    assert (selector.best_features_, selector.classes_.tolist()) == (("b", "d"), sorted(labels))
    assert np.mean(selector.predict(X) == y) > 0.6


@pytest.mark.parametrize(
    ("family", "estimator", "statsmodels_family"),
    [
        ("gaussian", LinearRegression(), sm.families.Gaussian()),
        ("binomial", MODELS["binomial"], sm.families.Binomial()),
        (
            "poisson",
            make_pipeline(StandardScaler(), PoissonRegressor(alpha=0)),
            sm.families.Poisson(),
        ),
        ("poisson", fsa.StatsmodelsEstimator(sm.Poisson), sm.families.Poisson()),
        ("gaussian", fsa.StatsmodelsEstimator(sm.GLS), sm.families.Gaussian()),
    ],
)
def test_an_offset(select, family, estimator, statsmodels_family):
    X, y = frame(family)
    offset = X.pop("b").to_numpy()
    selector = select(estimator, n_features_to_select=1).fit(X, y, offset=offset)
    assert selector.best_score_ == pytest.approx(
        criterion("aic", family, X.to_numpy(), [2], y * 1.0, offset=offset)
    )

    def mean(train, test):
        part = sm.add_constant(X["d"].to_numpy())
        fitted = sm.GLM(y[train] * 1.0, part[train], statsmodels_family, offset[train]).fit()
        return fitted.predict(part[test], offset=offset[test])

    is_class = family == "binomial"
    predicted = (
        selector.predict_proba(X, offset=offset)[:, 1]
        if is_class
        else selector.predict(X, offset=offset)
    )
    np.testing.assert_allclose(predicted, mean(..., ...), rtol=1e-6)
    assert selector.score(X, y, offset=offset) > selector.score(X, y, offset=0 * offset)
    with pytest.raises(ValueError, match="needs offset too"):
        selector.predict(X)
    selector.set_params(
        scoring="neg_brier_score" if is_class else "neg_mean_squared_error", cv=KFold(2)
    )
    errors = [np.mean((y[test] - mean(train, test)) ** 2) for train, test in KFold(2).split(X)]
    assert selector.fit(X, y, offset=offset).best_score_ == pytest.approx(
        -np.mean(errors), rel=1e-6
    )
    with pytest.raises(ValueError, match="offset cannot be used with KNeighbors"):
        select(KNeighborsRegressor()).fit(X, y, offset=offset)


@pytest.mark.parametrize("names", [["a b", "a:b", "Intercept", "log"], ["größe", "0", "*", "^a$"]])
def test_names_are_text(select, names):
    X, y = frame()
    X.columns = names
    for table in (X, pl.DataFrame(X.to_dict("list"))):
        selector = select(LinearRegression(), scoring="bic", fixed_features=names[:1]).fit(table, y)
        assert selector.best_features_ == (names[1], names[3])
        assert list(selector.transform(table).columns) == [names[0], names[1], names[3]]
        assert names[1] in selector.summary()
    with pytest.raises(ValueError, match="duplicate column names: 'a'"):
        selector.fit(X.set_axis(list("abca"), axis=1), y)


@EACH_ENGINE
def test_rows_are_matched_by_position_and_never_changed(select, family, estimator):
    X, y = frame(family)
    X += 1e4
    expected = select(estimator).fit(X, y)
    target = pd.DataFrame({"y": y}, index=np.arange(100)[::-1])
    with warnings.catch_warnings(action="ignore"):
        assert_same_results(
            select(estimator).fit(X.set_axis(np.arange(100) * 7 % 100), target), expected
        )
    for order in "CF":
        array = np.array(X, order=order)
        array.flags.writeable = y.flags.writeable = False
        assert select(estimator).fit(array, y).best_score_ == pytest.approx(expected.best_score_)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1,5", "2,25"] * 50, "'c' holds numbers as text, such as '1,5'.*decimal="),
        (["12", "13", "14", "?"] * 25, "'c' holds numbers as text.*na_values="),
        (["1 200", "3 400"] * 50, "'c' holds numbers as text"),
        ([f"id-{row}" for row in range(100)], "'c' has 100 distinct values.*Drop it"),
        (pd.date_range("2020-01-01", periods=100), "'c' holds dates.*Derive"),
        (["2020-01-05", "2020-02-05"] * 50, "'c' holds dates"),
        ([np.inf, 1] * 50, "infinity in 'c'.*Replace"),
        ([np.nan, 1] * 50, "NaN in 'c'.*indicator.*impute"),
        (["u", "v", None, "u"] * 25, "NaN in 'c'.*indicator.*impute"),
    ],
)
@pytest.mark.parametrize("estimator", [LinearRegression(), KNeighborsRegressor()])
def test_columns_that_need_attention(select, estimator, values, message):
    X, y = frame()
    with pytest.raises(ValueError, match=message):
        select(estimator).fit(X.assign(c=values), y)


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (LogisticRegression(), {"scoring": "aic"}, r"LogisticRegression\((alpha=0|C=np.inf)\)"),
        (MODELS["binomial"], {"scoring": "rss"}, "it takes 'aic', 'aicc', 'bic', 'ebic'"),
        (LinearRegression(), {"scoring": "aic", "cv": 5}, "cv=5 would do nothing"),
        (LinearRegression(), {"scoring": "AIC"}, "Did you mean 'aic'"),
        (LinearRegression(), {"scoring": "roc_auc"}, "does not suit"),
        (LinearRegression(), {"scoring": "interaction_pvalue"}, "needs interactions=True"),
        (LinearRegression(), {"n_features_to_select": (3, 1)}, r"Got \(3, 1\)"),
        (LinearRegression(), {"n_features_to_select": 0.5}, "Got 0.5"),
        (LinearRegression(), {"feature_groups": [["a", "b"], ["b", "c"]]}, "may not overlap"),
        (LinearRegression(), {"cv": [([0, 1, 2], [500])]}, "does not suit the 100 rows"),
        (LinearRegression(), {"fixed_features": np.ones(4, bool)}, "names and positions"),
        (Ridge(), {"scoring": r2_score}, "r2_score is a metric.*make_scorer"),
        (LinearRegression(), {"max_time": -1}, "max_time"),
        (Ridge(alpha=-1), {}, "'alpha' parameter of Ridge"),
    ],
)
def test_bad_parameters(select, estimator, settings, message):
    with pytest.raises(ValueError, match=message):
        select(estimator, **settings).fit(*frame("binomial"))


@EACH_ENGINE
def test_with_solution(select, family, estimator):
    X, y = frame(family)
    selector = select(estimator).fit(X, y)
    best, last = selector.best_features_, selector.results_.iloc[-1]
    other = selector.with_solution(-1, X, y)
    assert (other.best_features_, other.best_score_) == (last["features"], last["score"])
    alone = select(estimator, n_features_to_select=last["size"]).fit(other.transform(X), y)
    np.testing.assert_allclose(other.predict(X), alone.predict(other.transform(X)))
    assert selector.best_features_ == tuple(selector.get_feature_names_out()) == best
    row = len(selector.results_) - 1
    assert (f"set to row {row}: {', '.join(last['features'])}" in other.summary()) == (row > 0)
    assert "set to row" not in selector.summary()


def test_labels_that_are_numbers(select):
    X, y = with_factor()
    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    selector = select(make_pipeline(encoder, Ridge()), n_features_to_select=2, cv=2)
    expected = clone(selector).fit(X[["b", "c", "d"]], y)
    numbered = X[["b", "c", "d"]].set_axis([1, 0, 2], axis="columns")
    np.testing.assert_allclose(
        selector.fit(numbered, y).results_["score"], expected.results_["score"]
    )
    np.testing.assert_allclose(selector.predict(numbered), expected.predict(X[["b", "c", "d"]]))
    with pytest.raises(ValueError, match="in another order"):
        selector.predict(numbered[[2, 0, 1]])


def test_missing_values_in_any_dtype():
    X, y = frame("binomial")
    X = X.assign(a=X["a"] > 0, b=X["b"].round()).convert_dtypes()
    X, y = X.mask(np.eye(100, 4, dtype=bool)), pd.Series(y, dtype="boolean").mask(X.index == 9)
    selector = fsa.ExhaustiveSelector(LogisticRegression(), min_nonmissing=1)
    expected = clone(selector).fit(X.astype(float), y.astype(float))
    for table in (X, X.astype(object)):
        assert_same_results(selector.fit(table, y), expected)
        assert selector.classes_.dtype == bool


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (LogisticRegression(), ["no", "yes", "no", np.nan] * 25, "y contains NaN in 25 rows"),
        (LinearRegression(), pd.to_timedelta([1, 2, 3, None] * 25, "D"), "y holds dates or times"),
    ],
)
def test_a_gap_in_y_is_never_a_value(select, estimator, y, message):
    with pytest.raises(ValueError, match=message):
        select(estimator).fit(frame()[0], y)


def test_what_is_no_table_of_numbers(select):
    X, y = frame()
    with pytest.raises(ValueError, match="Expected numbers in column 'b': it holds dates"):
        select(LinearRegression()).fit(X, y).predict(X.assign(b=pd.Timestamp("2020")))
    with pytest.raises(TypeError, match="Expected numbers in column 'b'"):
        select(LinearRegression()).fit(X.assign(b=pd.interval_range(0, 100)), y)
    with warnings.catch_warnings(action="ignore"), pytest.raises(TypeError, match="LazyFrame of"):
        select(LinearRegression()).fit(pl.LazyFrame(X.to_dict("list")), y)


@pytest.mark.parametrize(
    "groups",
    [
        pd.Series({"d": "pair", "b": "pair", "c": None, "a": np.nan}),
        pd.Series({"pair": ["b", "d"]}),
        [np.nan, "pair", None, "pair"],
    ],
)
def test_groups_follow_a_series_index_and_skip_missing_labels(select, groups):
    X, y = frame()
    expected = select(LinearRegression(), feature_groups={"pair": ["b", "d"]}).fit(X, y)
    assert_same_results(select(LinearRegression(), feature_groups=groups).fit(X, y), expected)


@pytest.mark.parametrize("cv", [2, "train"])
def test_a_model_that_works_in_place_leaves_the_input_alone(select, cv):
    X, y = frame()
    table = X.copy()
    estimator = make_pipeline(StandardScaler(copy=False), Lasso(0.1, copy_X=False))
    select(estimator, n_features_to_select=4, cv=cv).fit(table, y).predict(table)
    pd.testing.assert_frame_equal(table, X)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrapper", [TransformedTargetRegressor(Ridge(50)), VotingRegressor([("only", Ridge(50))])]
)
def test_fractional_weights_pass_through_a_wrapper(wrapper, routing):
    X, y = frame()
    weights, settings = np.linspace(0.1, 3, 100), {"n_features_to_select": 3, "cv": 2}
    expected = fsa.ExhaustiveSelector(Ridge(50), **settings).fit(X, y, weights)
    with config_context(enable_metadata_routing=routing):
        selector = fsa.ExhaustiveSelector(wrapper, **settings).fit(X, y, weights)
    assert_same_results(selector, expected)


def test_a_metric_without_weights_gets_repeated_rows():
    X, y = frame()
    weights = 1 + np.arange(100) % 3
    selector = fsa.ExhaustiveSelector(Ridge(), scoring="neg_max_error", cv="train")
    assert selector.fit(X, y, weights).best_score_ == pytest.approx(
        -max_error(y, selector.predict(X))
    )


def test_a_refusal_of_weights_is_honoured(select):
    X, y = frame()
    weights = 1 + np.arange(100) % 7
    with config_context(enable_metadata_routing=True):
        estimator = LinearRegression().set_fit_request(sample_weight=False)
        selector = select(estimator, n_features_to_select=4, cv="train").fit(X, y, weights)
        with pytest.raises(ValueError, match="'aic' does not suit"):
            select(estimator, scoring="aic").fit(X, y, weights)
    assert selector.best_score_ == pytest.approx(LinearRegression().fit(X, y).score(X, y, weights))


@pytest.mark.parametrize("class_weight", ["balanced", {True: 3, False: 1}])
def test_the_empty_model_has_the_class_weights(class_weight):
    X, y = frame()
    engine, refit = (
        fsa.ExhaustiveSelector(
            kind(class_weight=class_weight, solver="newton-cholesky", tol=1e-12),
            n_features_to_select=0,
            scoring="neg_log_loss",
        ).fit(X, y > 1)
        for kind in (LogisticRegression, RefittedLogistic)
    )
    assert_same_results(refit, engine)
    np.testing.assert_allclose(refit.predict_proba(X), engine.predict_proba(X))


def test_a_clusterer_has_no_empty_model():
    selector = fsa.ExhaustiveSelector(KMeans(2, random_state=0), n_features_to_select=(0, 1), cv=2)
    with pytest.warns(FitFailedWarning, match="no model without columns"):
        assert len(selector.fit(frame()[0], None).best_features_) == 1


@pytest.mark.parametrize("estimator", [RidgeClassifier(), SVC(kernel="linear")])
def test_rare_classes_without_probabilities(estimator):
    X, y = frame(n_rows=500)
    y = np.digitize(y, np.quantile(y, [0.04, 0.96]))
    selector = fsa.ExhaustiveSelector(estimator, n_features_to_select=2).fit(X, y)

    def one_vs_rest(fitted, part, y):
        return roc_auc_score(np.eye(3)[y], fitted.decision_function(part))

    assert (selector.best_features_, selector.scoring_) == (("b", "d"), "roc_auc_ovr")
    assert selector.best_score_ == pytest.approx(
        cross_val_score(estimator, X[["b", "d"]], y, scoring=one_vs_rest).mean()
    )
    assert ("0 v 1" in selector.summary()) == isinstance(estimator, SVC)


@pytest.mark.parametrize("estimator", [LogisticRegression(), DecisionTreeClassifier(max_depth=2)])
def test_a_lower_is_better_score_with_ties(select, estimator):
    X, y = frame()
    X, y = X.round(), (X["b"] + y / 4 > 1).to_numpy()
    selector = select(estimator, scoring="rkl", cv="train", n_features_to_select=1)
    ranks = {
        name: fsa.metrics.rank_last(
            y, clone(estimator).fit(X[[name]], y).predict_proba(X[[name]])[:, 1]
        )
        for name in X
    }
    for rows in (slice(None), np.argsort(y)):
        assert selector.fit(X.iloc[rows], y[rows]).best_score_ == pytest.approx(min(ranks.values()))
    assert min(ranks.values()) < max(ranks.values())


@pytest.mark.parametrize("estimator", [LinearRegression(), Ridge()])
def test_several_targets(select, estimator):
    X, y = frame()
    targets = np.c_[y, X["a"] + y[::-1]]
    assert_scored_on_slices(select(estimator, n_features_to_select=3).fit(X, targets), X, targets)
