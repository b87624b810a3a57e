"""What an estimator, a scorer and a splitter are given, against `cross_val_score`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
    check_cv,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sklearn_fsa as fsa

pytestmark = pytest.mark.filterwarnings("ignore", "error::sklearn.exceptions.FitFailedWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 3)), RNG.permutation(120) + 500, ["a", "b", "c"])
Y = (2 * X["a"] - X["c"] + RNG.normal(size=120)).rename("target")
WEIGHTS, GROUPS = RNG.integers(1, 5, 120), np.arange(120) % 6
TREE = DecisionTreeRegressor(random_state=0)


def assert_as_cross_val_score(estimator, X=X, y=Y, params=None, selector=None, **settings):
    settings = {"cv": 3} | settings
    selector = fsa.ExhaustiveSelector(
        estimator, n_features_to_select=2, **settings, **selector or {}
    )
    selector.fit(X, y, **params or {})
    assert len(selector.results_) == 3
    for row in selector.results_.itertuples():
        names = list(row.features)
        part = X[names] if hasattr(X, "columns") else X[:, [int(name[1:]) for name in names]]
        expected = cross_val_score(
            estimator, part, y, params=params, error_score="raise", **settings
        )
        assert row.score == pytest.approx(expected.mean(), abs=1e-9)
    return selector


class ByLabel(RegressorMixin, BaseEstimator):
    """It needs a frame and a series that line up."""

    def fit(self, X, y):
        self.slopes_, self.dtypes_ = X.corrwith(y), X.dtypes
        return self

    def predict(self, X):
        return X @ self.slopes_


class ByPlace(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.dtype_ = X.dtype
        return self

    def predict(self, X):
        return X[:, 0]


def test_a_frame_arrives_as_it_came():
    mixed = X.assign(a=(5 * X["a"]).astype("int16"), c=X["c"].astype("float32"))
    selector = assert_as_cross_val_score(ByLabel(), mixed)
    assert selector.estimator_.dtypes_.equals(mixed.dtypes[["a", "c"]])
    assert_as_cross_val_score(Lasso(0.1), X.astype("float32"), scoring="neg_max_error")


def test_an_estimator_that_needs_arrays_gets_them():
    selector = fsa.ExhaustiveSelector(ByPlace(), n_features_to_select=1)
    assert selector.fit(X, Y).best_features_ == ("a",)
    assert selector.fit(X.to_numpy().astype("int8"), Y).estimator_.dtype_ == "int8"


def test_a_subclass_of_a_linear_model_gets_names():
    class Named(LinearRegression):
        def fit(self, X, y):
            return super().fit(X[sorted(X.columns)], y)

    selector = fsa.ExhaustiveSelector(Named(), scoring="bic").fit(X, Y)
    plain = fsa.ExhaustiveSelector(LinearRegression(), scoring="bic").fit(X, Y)
    assert selector.best_score_ == pytest.approx(plain.best_score_)


@pytest.mark.parametrize("estimator", [Ridge(), TREE])
def test_a_scorer_gets_y_as_it_was_given(estimator):
    def scorer(fitted, X, y):
        assert (y.name, y.dtype, y.index.tolist()) == ("target", "int32", X.index.tolist())
        return -(y - fitted.predict(X)).abs().mean()

    assert_as_cross_val_score(estimator, y=Y.astype("int32"), scoring=scorer)


LABELS = np.column_stack([Y > 0, X["b"] > 0]).astype(int)
BANDS = pd.cut(Y, [-99, -1, 1, 99], labels=["low", "mid", "high"])


@pytest.mark.parametrize(
    ("estimator", "y", "scoring"),
    [
        (Ridge(), pd.DataFrame({"p": Y, "q": X["b"]}), None),
        (MultiOutputRegressor(TREE), Y.to_frame(), None),
        (TREE, np.column_stack([Y, Y**2]).tolist(), "neg_mean_absolute_error"),
        (DecisionTreeClassifier(random_state=0), LABELS, "f1_macro"),
        (OneVsRestClassifier(LogisticRegression()), LABELS, "roc_auc"),
        (DecisionTreeClassifier(random_state=0), BANDS, "neg_log_loss"),
        (DecisionTreeClassifier(random_state=0), BANDS.astype("string"), "recall_macro"),
        (KMeans(2, random_state=0), None, None),
        (KMeans(2, random_state=0), BANDS, "adjusted_rand_score"),
        (KMeans(2, random_state=0), None, lambda model, X: silhouette_score(X, model.predict(X))),
        (GaussianMixture(random_state=0), None, None),
        (PCA(1), None, None),
    ],
)
def test_any_target(estimator, y, scoring):
    assert_as_cross_val_score(estimator, y=y, scoring=scoring)


def test_a_sparse_target():
    selector = fsa.ExhaustiveSelector(OneVsRestClassifier(LogisticRegression()), scoring="f1_micro")
    expected = selector.fit(X, LABELS).results_
    assert selector.fit(X, sparse.csr_matrix(LABELS)).results_.equals(expected)


def test_records_as_a_target():
    class OfRecords(BaseEstimator):
        def fit(self, X, y):
            self.model_ = Ridge().fit(X, y["time"])
            return self

        def score(self, X, y):
            return self.model_.score(X, y["time"])

    assert_as_cross_val_score(OfRecords(), y=np.rec.fromarrays([Y > 0, Y], names="event,time"))


def test_clustering_in_a_pipeline():
    selector = fsa.StepwiseGAICSelector(KMeans(2, random_state=0), n_features_to_select=2)
    assert make_pipeline(selector, KMeans(2)).fit(X).predict(X).shape == (120,)
    assert selector.score(X) == selector.estimator_.score(selector.transform(X))


def days(frame):
    return frame.apply(lambda column: pd.to_datetime(column).dt.dayofyear)


@pytest.mark.parametrize("missing", ["error", "indicator"])
@pytest.mark.parametrize("dtype", ["datetime64[ns]", str])
def test_dates_and_free_text_reach_an_estimator_that_reads_them(dtype, missing, tmp_path):
    day = pd.Timestamp("2020-06-01") + pd.to_timedelta((20 * X["a"]).round(), "D")
    note = [f"{'good' if c < 0 else 'bad'} item{n}" for n, c in enumerate(X["c"])]
    table = pd.DataFrame({"day": day.astype(dtype), "b": X["b"], "note": note})
    steps = (FunctionTransformer(days), ["day"]), (CountVectorizer(min_df=2), "note")
    model = make_pipeline(make_column_transformer(*steps, remainder="passthrough"), Ridge())
    selector = fsa.ExhaustiveSelector(
        model, n_features_to_select=2, missing=missing, checkpoint=tmp_path / "search"
    ).fit(table, Y)
    chosen = table[["day", "note"]]
    assert selector.transform(table).equals(chosen)
    assert selector.best_score_ == pytest.approx(cross_val_score(model, chosen, Y).mean())
    np.testing.assert_allclose(selector.predict(table), model.fit(chosen, Y).predict(chosen))
    for unable in TREE, make_pipeline(FunctionTransformer(), Ridge()):
        with pytest.raises(ValueError, match="Column 'day' holds dates"):
            fsa.ExhaustiveSelector(unable).fit(table, Y)


def test_numbers_as_text_are_still_refused():
    model = make_pipeline(FunctionTransformer(), OneHotEncoder(handle_unknown="ignore"), Ridge())
    with pytest.raises(ValueError, match="'b' holds numbers as text"):
        fsa.ExhaustiveSelector(model).fit(X.assign(b=["1,5", "2,5"] * 60), Y)


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_infinity_reaches_an_estimator_that_takes_it(container):
    table, model = container(X.mask(X > 1.5, np.inf)), HistGradientBoostingRegressor(max_iter=3)
    assert_as_cross_val_score(model, table)
    selector = fsa.ExhaustiveSelector(model, n_features_to_select=3).fit(container(X), Y)
    np.testing.assert_allclose(selector.predict(table), selector.estimator_.predict(table))
    with pytest.raises(ValueError, match=r"X contains infinity in '(a|x0)'"):
        fsa.ExhaustiveSelector(TREE).fit(table, Y)


@pytest.mark.parametrize("name", ["b", "b [mm]", "a:b"])
def test_a_booster_takes_cut_categories_and_any_name(name):
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1)
    for table in X, X.assign(a=pd.cut(X["a"], 3)):
        selector = fsa.ExhaustiveSelector(model, n_features_to_select=3)
        assert selector.fit(table.rename(columns={"b": name}), Y).best_score_ > 0


class FirstRows:
    """It numbers the rows itself, and reads their labels."""

    def split(self, X, y=None, groups=None):
        assert X.index.equals(y.index)
        yield list(range(70)), np.arange(len(X)) >= 90


@pytest.mark.parametrize("cv", [FirstRows(), check_cv([(np.arange(70), np.arange(90, 120))])])
def test_a_splitter_numbers_the_rows_as_they_were_given(cv):
    selector = fsa.ExhaustiveSelector(Ridge(), n_features_to_select=3, cv=cv)
    selector.fit(X, Y, sample_weight=np.arange(120) >= 20)
    expected = Ridge().fit(X[20:70], Y[20:70]).score(X[90:], Y[90:])
    assert selector.best_score_ == pytest.approx(expected)


class Wrapper(RegressorMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y, **params):
        self.model_ = clone(self.model).fit(X, y, **params)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def search(estimator=TREE, key="max_depth", **settings):
    return GridSearchCV(estimator, {key: [2, None]}, **{"cv": KFold(3)} | settings)


STEPS = Pipeline([("scale", StandardScaler()), ("tree", TREE)])
OF_STEPS = ["scale__sample_weight", "tree__sample_weight"]


@pytest.mark.parametrize("weights", [WEIGHTS, WEIGHTS / 3])
@pytest.mark.parametrize(
    ("estimator", "keys"),
    [
        (search(), ["sample_weight"]),
        (search(scoring="neg_mean_absolute_error"), ["sample_weight"]),
        (search(STEPS, "tree__max_depth"), OF_STEPS),
        (Pipeline([("search", search())]), ["search__sample_weight"]),
        (TransformedTargetRegressor(STEPS), OF_STEPS),
        (StackingRegressor([("tree", TREE)], cv=2), ["sample_weight"]),
        (RFE(TREE, n_features_to_select=2), ["sample_weight"]),
        (Wrapper(STEPS), OF_STEPS),
    ],
)
def test_weights_reach_meta_estimators(estimator, keys, weights):
    train, test = np.arange(80), np.arange(80, 120)
    selector = fsa.ExhaustiveSelector(estimator, n_features_to_select=3, cv=[(train, test)])
    selector.fit(X, Y, sample_weight=weights)
    fitted = clone(estimator).fit(X[:80], Y[:80], **dict.fromkeys(keys, weights[train]))
    scorer = get_scorer(getattr(estimator, "scoring", None) or "r2")
    expected = scorer(fitted, X[80:], Y[80:], sample_weight=weights[test])
    assert selector.best_score_ == pytest.approx(expected)
    fitted = clone(estimator).fit(X, Y, **dict.fromkeys(keys, weights))
    np.testing.assert_allclose(selector.predict(X + 0.1), fitted.predict(X + 0.1))
    expected = scorer(fitted, X + 0.1, Y, sample_weight=weights)
    assert selector.score(X + 0.1, Y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_reach_an_inner_splitter(is_routed):
    estimator, cv = search(cv=GroupKFold(2)), GroupKFold(3)
    with config_context(enable_metadata_routing=is_routed):
        selector = fsa.ExhaustiveSelector(estimator, n_features_to_select=3, cv=cv)
        selector.fit(X, Y, groups=GROUPS)
    with config_context(enable_metadata_routing=True):
        expected = cross_val_score(estimator, X, Y, cv=cv, params={"groups": GROUPS})
    assert selector.best_score_ == pytest.approx(expected.mean())


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 5]}),
        StackingRegressor([("near", KNeighborsRegressor())]),
        make_pipeline(StandardScaler(), GridSearchCV(KNeighborsRegressor(), {"p": [1, 2]})),
    ],
)
def test_rows_are_never_repeated_across_an_inner_split(estimator, is_routed):
    with (
        config_context(enable_metadata_routing=is_routed),
        pytest.raises(ValueError, match="would test on copies of its own training rows"),
    ):
        fsa.ExhaustiveSelector(estimator).fit(X, Y, sample_weight=WEIGHTS)


def test_rows_are_repeated_for_a_wrapper_whose_model_takes_no_weights():
    model, y = MultiOutputRegressor(KNeighborsRegressor()), np.column_stack([Y, Y**2])
    selector = fsa.ExhaustiveSelector(model, n_features_to_select=3).fit(X, y, WEIGHTS)
    rows = np.repeat(np.arange(120), WEIGHTS)
    np.testing.assert_allclose(selector.predict(X), model.fit(X.iloc[rows], y[rows]).predict(X))


def test_a_wrapper_that_passes_weights_on_only_under_routing():
    estimator = TunedThresholdClassifierCV(DecisionTreeClassifier(max_depth=2), cv=2, thresholds=5)
    selector = fsa.ExhaustiveSelector(estimator, n_features_to_select=3, cv=2)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        selector.fit(X, Y > 0, sample_weight=WEIGHTS)
    with config_context(enable_metadata_routing=True):
        scorer = get_scorer("balanced_accuracy").set_score_request(sample_weight=True)
        estimator.set_params(scoring=scorer)
        fitted = selector.fit(X, Y > 0, sample_weight=WEIGHTS).estimator_.estimator_
    assert fitted.tree_.weighted_n_node_samples[0] == WEIGHTS.sum()


def test_a_step_can_be_weighted_by_name():
    model = make_pipeline(StandardScaler(), LinearRegression())
    selector, key = fsa.ExhaustiveSelector(model), "linearregression__sample_weight"
    expected = selector.fit(X, Y, sample_weight=WEIGHTS - 1).results_
    assert selector.fit(X, Y, **{key: WEIGHTS - 1}).results_.equals(expected)
    assert_as_cross_val_score(model, params={key: WEIGHTS}, scoring="r2")
    with pytest.raises(ValueError, match=f"needs the weights as sample_weight, not {key}"):
        selector.set_params(scoring=["r2", "aic"]).fit(X, Y, **{key: WEIGHTS})
    with pytest.raises(ValueError, match="Give only one"):
        selector.fit(X, Y, sample_weight=WEIGHTS, **{key: WEIGHTS})


def costly(y, predicted, cost, groups=None):
    return -np.mean(cost * np.abs(y - predicted)) - (groups is None)


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def test_requests_are_honoured(routing):
    model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
    unweighted = get_scorer("r2").set_score_request(sample_weight=False)
    for scoring in unweighted, None:
        assert_as_cross_val_score(model, params={"sample_weight": WEIGHTS / 3}, scoring=scoring)
    scorer = make_scorer(costly).set_score_request(cost="price", groups=True)
    cv = GroupKFold(3).set_split_request(groups="site")
    params = {"price": WEIGHTS, "groups": GROUPS, "site": np.arange(120) % 7}
    selector = assert_as_cross_val_score(Ridge(), params=params, scoring=scorer, cv=cv)
    assert selector.get_metadata_routing().consumes("fit", params) == set(params)
    with pytest.raises(TypeError, match="prize"):
        selector.fit(X, Y, **params, prize=WEIGHTS)


def test_a_search_is_weighted_alike_under_routing(routing):
    tree = clone(TREE).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    scorer = get_scorer("r2").set_score_request(sample_weight=True)
    params = {"sample_weight": WEIGHTS / 3}
    expected = assert_as_cross_val_score(search(tree), params=params, scoring=scorer)
    selector = clone(expected).set_params(estimator=search(), scoring=None)
    assert selector.fit(X, Y, **params).results_.equals(expected.results_)


@pytest.mark.parametrize(
    "selector", [fsa.ExhaustiveSelector(STEPS), fsa.PhalanxEnsembleClassifier()]
)
def test_routing_is_described_while_it_is_off(selector):
    assert selector.get_metadata_routing().consumes("fit", ["sample_weight"]) == {"sample_weight"}
