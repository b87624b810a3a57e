"""Settings and fit parameters that refer to columns, against the same models set up by hand."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

import sklearn_fsa as fsa

lgb, xgb = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("ignore", "error::sklearn.exceptions.FitFailedWarning")

NAMES = ["up", "code", "down", "site"]
SIGNS = {"up": 1, "down": -1}
GROUPS = [["up", "site"], ["code", "down"]]
FOLDS = [(np.arange(200), np.arange(200, 300))]
HAS_X_VAL = has_fit_parameter(HistGradientBoostingRegressor(), "X_val")


def simulate(seed, n=300):
    """Each constraint is wrong for the other column, so one that strays shows in the score."""
    rng = np.random.default_rng(seed)
    up, down, code, site = *rng.normal(size=(2, n)), *rng.integers(0, 6, (2, n))
    y = up + np.sin(3 * up) - down + 2 * (code % 2) + site % 3 * (1 + down) + rng.normal(size=n)
    columns = [up, code, down, pd.Categorical(np.array(list("abcdef"))[site])]
    return pd.DataFrame(dict(zip(NAMES, columns, strict=True)), np.arange(n)[::-1]), y


(FRAME, Y), (FRAME_VAL, Y_VAL) = simulate(0), simulate(1)
NUMBERS, NUMBERS_VAL = (each.assign(site=each["site"].cat.codes) for each in (FRAME, FRAME_VAL))


def signs(names):
    return [SIGNS.get(name, 0) for name in names]


def named_signs(names):
    return {name: SIGNS[name] for name in names if name in SIGNS}


def among(chosen, names):
    return [name for name in chosen if name in names]


def places(chosen, names):
    return [names.index(name) for name in among(chosen, names)]


def groups(names, spell=places):
    return [spell(group, names) for group in GROUPS if among(group, names)]


def hgb(kind=HistGradientBoostingRegressor, **settings):
    return kind(max_iter=12, learning_rate=0.6, n_iter_no_change=2, random_state=0, **settings)


def lgbm(kind=lgb.LGBMRegressor, **settings):
    return kind(n_estimators=12, learning_rate=0.6, verbose=-1, n_jobs=1, **settings)


def xgboost(kind=xgb.XGBRegressor, **settings):
    return kind(n_estimators=12, max_depth=3, n_jobs=1, enable_categorical=True, **settings)


def tree(names):
    return DecisionTreeRegressor(max_depth=3, random_state=0, monotonic_cst=signs(names))


def x_val(X_val, prefix="", y_val=Y_VAL):
    return {f"{prefix}X_val": X_val, f"{prefix}y_val": y_val} if HAS_X_VAL else {}


def stopping(X_val, prefix="", y_val=Y_VAL):
    callbacks = [lgb.early_stopping(1, verbose=False)]
    return {f"{prefix}eval_set": [(X_val, y_val)], f"{prefix}callbacks": callbacks}


def hgb_by_name(names, X_val):
    return hgb(
        categorical_features=among(["code", "site"], names),
        monotonic_cst=named_signs(names),
        interaction_cst=groups(names),
        early_stopping=True,
    ), x_val(X_val)


def hgb_by_position(names, X_val):
    mask = np.isin(names, ["code", "site"])
    settings = {"monotonic_cst": signs(names), "interaction_cst": list(map(set, groups(names)))}
    return hgb(categorical_features=mask, early_stopping=True, **settings), x_val(X_val)


def lgbm_by_name(names, X_val):
    model = lgbm(monotone_constraints=signs(names), interaction_constraints=groups(names))
    return model, {"categorical_feature": among(["code", "site"], names), **stopping(X_val)}


def lgbm_by_alias(names, X_val):
    return lgbm(
        mc=",".join(map(str, signs(names))),
        cat_column=",".join(map(str, places(["code", "site"], names))),
        interaction_constraints=json.dumps(groups(names))[1:-1].replace(" ", ""),
        fc=[0.2 if name == "up" else 1 for name in names],
        max_bin_by_feature=[4 if name == "down" else 99 for name in names],
        early_stopping_round=1,
    ), {"eval_set": (X_val, Y_VAL), "feature_name": [name.upper() for name in names]}


def xgboost_by_name(names, X_val):
    return xgboost(
        monotone_constraints=named_signs(names),
        interaction_constraints=groups(names, among),
        early_stopping_rounds=1,
    ), {"eval_set": [(X_val, Y_VAL)], "verbose": False}


def xgboost_by_position(names, X_val):
    return xgboost(
        monotone_constraints=str(tuple(signs(names))),
        interaction_constraints=json.dumps(groups(names)),
        feature_types=["q" if name in SIGNS else "c" for name in names],
        feature_weights=np.array([1.0 + 5 * NAMES.index(name) for name in names]),
        colsample_bynode=0.6,
        early_stopping_rounds=1,
    ), {"eval_set": [(X_val, Y_VAL)], "verbose": False}


def assert_as_by_hand(set_up, X, X_val, y=Y, selector=None, scoring="r2"):
    """`set_up` gives the estimator and its fit parameters for any list of names."""

    def cut(table, names):
        return table[names] if hasattr(table, "columns") else table[:, places(names, NAMES)]

    estimator, params = set_up(NAMES, X_val)
    before = pickle.dumps(estimator)
    selector = selector or fsa.ExhaustiveSelector(None, n_features_to_select=(1, 3), n_best=20)
    selector.set_params(estimator=estimator, scoring=scoring, cv=FOLDS).fit(X, y, **params)
    assert pickle.dumps(estimator) == before
    ((train, test),) = FOLDS
    for row in selector.results_.itertuples():
        names = [name if name in NAMES else NAMES[int(name[1:])] for name in row.features]
        (model, params), part = set_up(names, cut(X_val, names)), cut(X, names)
        model.fit(part[: len(train)], y[train], **params)
        expected = get_scorer(scoring)(model, part[len(train) :], y[test])
        assert row.score == pytest.approx(expected, abs=1e-6), names
    names = np.compress(selector.support_, NAMES).tolist()
    model, params = set_up(names, cut(X_val, names))
    expected = model.fit(cut(X, names), y, **params).predict(cut(X_val, names))
    np.testing.assert_allclose(selector.predict(X_val), expected)
    return selector


@pytest.mark.parametrize("set_up", [hgb_by_name, lgbm_by_name, xgboost_by_name])
@pytest.mark.parametrize("tables", [(FRAME, FRAME_VAL), (NUMBERS, NUMBERS_VAL)])
def test_boosters_with_settings_by_name(set_up, tables):
    selector = assert_as_by_hand(set_up, *tables)
    assert len(selector.results_) == 14
    assert tuple(selector.estimator_.feature_names_in_) == selector.best_features_


@pytest.mark.parametrize("set_up", [hgb_by_position, lgbm_by_alias, xgboost_by_position])
def test_boosters_with_settings_by_position(set_up):
    assert_as_by_hand(set_up, NUMBERS.to_numpy(), NUMBERS_VAL.to_numpy())


@pytest.mark.parametrize(
    "selector",
    [
        fsa.FeasibleSolutionSelector(None, n_features_to_select=2, random_state=0),
        fsa.FeasibleSolutionSelector(None, search="guided", random_state=0),
        fsa.GroupSubsetSelector(None, n_features_to_select=2),
        fsa.StepwiseGAICSelector(None, n_features_to_select=2),
        fsa.StepwiseGAICSelector(None, n_features_to_select=2, scope="code + down + site"),
        fsa.ExhaustiveSelector(None, n_features_to_select=2, min_nonmissing=10),
        fsa.ExhaustiveSelector(None, n_features_to_select=3, n_jobs=2),
    ],
)
def test_every_selector(selector):
    assert_as_by_hand(lgbm_by_name, NUMBERS, NUMBERS_VAL, selector=selector)


@pytest.mark.parametrize("library", ["hgb", "lgbm", "xgboost"])
def test_phalanxes(library):
    y, y_val = Y > 3, Y_VAL > 3

    def set_up(names):
        X_val, settings = FRAME_VAL[names], {"monotone_constraints": tuple(signs(names))}
        if library == "hgb":
            settings = {"monotonic_cst": signs(names), "early_stopping": True}
            return hgb(HistGradientBoostingClassifier, **settings), x_val(X_val, "", y_val)
        if library == "lgbm":
            return lgbm(lgb.LGBMClassifier, **settings), stopping(X_val, "", y_val)
        params = {"eval_set": [(X_val, y_val)], "verbose": False}
        return xgboost(xgb.XGBClassifier, early_stopping_rounds=1, **settings), params

    estimator, params = set_up(NAMES)
    ensemble = fsa.PhalanxEnsembleClassifier(estimator, cv=FOLDS, alpha=0.5, random_state=0)
    ensemble.fit(FRAME, y, **params)
    for number, names in enumerate(map(list, ensemble.phalanxes_)):
        model, params = set_up(names)
        held_out = model.fit(FRAME[names][:200], y[:200], **params).predict_proba(FRAME[names])
        np.testing.assert_allclose(ensemble.oob_predictions_[200:, number], held_out[200:, 1])
        final = model.fit(FRAME[names], y, **params).predict_proba(FRAME[names])
        np.testing.assert_allclose(ensemble.predict_phalanxes(FRAME)[:, number], final[:, 1])


def encoded_first(names):
    """The categories come out first, wherever they were, and the booster numbers that output."""
    factors, others = among(["site", "code"], names), among(SIGNS, names)
    encoder = make_column_transformer((OrdinalEncoder(), factors), remainder="passthrough")
    settings = {"categorical_features": list(range(len(factors)))}
    return make_pipeline(encoder, hgb(monotonic_cst=signs(factors + others), **settings))


def one_hot_first(names):
    factors, others = among(["site"], names), among(["down", "up", "code"], names)
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), factors), (StandardScaler(), places(others, names))
    )
    return make_pipeline(encoder, tree([""] * 6 * len(factors) + others))


def binned(names):
    numbers = among(SIGNS, names)
    bins = KBinsDiscretizer([2 + 3 * (name == "up") for name in numbers], strategy="uniform")
    levels = OneHotEncoder(categories=[range(6)], drop=[3])
    steps = [("bins", bins, np.isin(names, numbers)), ("levels", levels, among(["code"], names))]
    return make_pipeline(ColumnTransformer(steps, remainder="passthrough"), Ridge())


def sliced(names):
    first = slice("up", "code") if names == NAMES else among(NAMES[:2], names)
    last = slice(-1, None) if "site" in names else []
    steps = [("a", StandardScaler(), first), ("b", OneHotEncoder(), last)]
    return make_pipeline(ColumnTransformer(steps, remainder="passthrough"), Ridge(30))


def searched(names):
    grid = {"tree__monotonic_cst": [None, signs(names)], "tree__max_depth": [2, 5]}
    return GridSearchCV(Pipeline([("scale", StandardScaler()), ("tree", tree(names))]), grid, cv=2)


def scales(names):
    return [1.0 + NAMES.index(name) for name in names]


NESTED = [
    encoded_first,
    one_hot_first,
    binned,
    sliced,
    searched,
    lambda names: GridSearchCV(
        Pipeline([("model", Ridge())]), [{"model": [tree(names), tree([""] * len(names))]}], cv=2
    ),
    lambda names: VotingRegressor([("a", tree(names)), ("b", Ridge())]),
    lambda names: StackingRegressor([("a", tree(names))], tree(["up"]), cv=2),
    lambda names: BaggingRegressor(tree(names), 2, random_state=0),
    lambda names: TransformedTargetRegressor(tree(names), transformer=StandardScaler()),
    lambda names: make_pipeline(PCA(1), tree(["up"])),
    lambda names: KNeighborsRegressor(p=3, metric_params={"w": np.array(scales(names))}),
    lambda names: GaussianProcessRegressor(RBF(scales(names)) + WhiteKernel(), optimizer=None),
    lambda names: make_pipeline(KMeans(2, init=np.outer([0, 1], scales(names))), Ridge()),
]


@pytest.mark.parametrize("make", NESTED)
def test_settings_inside_other_estimators(make):
    selector = fsa.ExhaustiveSelector(None, n_features_to_select=(1, 2))
    assert_as_by_hand(lambda names, _: (make(names), {}), NUMBERS, NUMBERS_VAL, selector=selector)


def test_validation_sets_inside_other_estimators():
    selector = fsa.ExhaustiveSelector(None, n_features_to_select=2)
    scaler = StandardScaler().set_output(transform="pandas")

    def after_a_scaler(names, X_val):
        params = stopping(X_val, "model__") | {"model__categorical_feature": []}
        return Pipeline([("scale", scaler), ("model", lgbm(mc=signs(names)))]), params

    def in_a_search(names, X_val):
        return GridSearchCV(lgbm(), {"num_leaves": [3]}, cv=2), stopping(X_val)

    def routed(names, X_val):
        model = xgboost(early_stopping_rounds=1).set_fit_request(eval_set="watched", verbose=True)
        return make_pipeline(scaler, model), {"watched": [(X_val, Y_VAL)], "verbose": False}

    def transformed(names, X_val):
        model = hgb(early_stopping=True).set_fit_request(X_val=True, y_val=True)
        return Pipeline([("a", PCA(2)), ("b", model)], transform_input=["X_val"]), x_val(X_val)

    for set_up in after_a_scaler, in_a_search:
        assert_as_by_hand(set_up, NUMBERS, NUMBERS_VAL, selector=selector)
    with config_context(enable_metadata_routing=True):
        for set_up in [routed, transformed][: 1 + HAS_X_VAL]:
            assert_as_by_hand(set_up, NUMBERS, NUMBERS_VAL, selector=selector)


def test_a_validation_set_is_coded_as_x_is():
    """It has as many rows as X, and still is no part of the folds."""
    text, text_val = (each.astype({"site": str}) for each in (FRAME, FRAME_VAL))
    selector = fsa.ExhaustiveSelector(lgbm(), n_features_to_select=2, cv=FOLDS)
    expected = selector.fit(FRAME, Y, **stopping(FRAME_VAL)).results_
    assert selector.fit(text, Y, **stopping(text_val)).results_.equals(expected)

    selector.set_params(interactions=True, scoring="r2").fit(NUMBERS, Y, **stopping(NUMBERS_VAL))
    X, X_val = selector.transform(NUMBERS).to_numpy(), selector.transform(NUMBERS_VAL).to_numpy()
    model = lgbm().fit(X[:200], Y[:200], **stopping(X_val))
    assert selector.best_score_ == pytest.approx(model.score(X[200:], Y[200:]))


@pytest.mark.parametrize("set_up", [hgb_by_name, lgbm_by_name, xgboost_by_name])
def test_the_empty_model_has_no_settings_left(set_up):
    (estimator, params), zeros = set_up(NAMES, FRAME_VAL), pd.DataFrame({"other": np.zeros(300)})
    selector = fsa.ExhaustiveSelector(estimator, n_features_to_select=0).fit(FRAME, Y, **params)
    estimator, params = set_up(["other"], zeros)
    expected = estimator.fit(zeros, Y, **params).predict(zeros)
    np.testing.assert_allclose(selector.predict(FRAME), expected)
    assert type(selector.estimator_[-1]) is type(estimator)


def test_a_flag_for_gaps_goes_with_its_column():
    gaps = NUMBERS.assign(up=NUMBERS["up"].mask(Y > 4))
    model = make_pipeline(make_column_transformer((StandardScaler(), ["down", "up"])), Ridge())
    selector = fsa.StepwiseGAICSelector(model, fixed_features=["up"], missing="indicator")
    columns = selector.fit(gaps, Y).estimator_[0].transformers[0][2]
    assert columns == ["down", "up", "up[missing]"]


@pytest.mark.parametrize("labels", [[3, 2, 1, 0], [0.5, 7, 8, 9], [("a", n) for n in range(4)]])
def test_labels_that_are_not_text(labels):
    model = make_pipeline(make_column_transformer((OneHotEncoder(), [1])), Ridge())
    selector = fsa.StepwiseGAICSelector(model, fixed_features=[1], n_features_to_select=1)
    selector.fit(NUMBERS.set_axis(labels, axis="columns"), Y)
    assert selector.best_score_ == pytest.approx(cross_val_score(model, NUMBERS, Y).mean())


@pytest.mark.parametrize(
    ("estimator", "settings", "params", "message"),
    [
        (lgbm(forced_splits="splits.json"), {}, {}, "forced_splits refers .* its file"),
        (lgbm(), {}, {"init_model": "model.txt"}, "init_model refers .* continues a model"),
        (lgbm(), {}, stopping(FRAME_VAL[NAMES[:2]]), "eval_set refers .* 2 columns, and X has 4"),
        (lgbm(), {}, stopping(FRAME_VAL[NAMES[::-1]]), "eval_set refers .* not those of X in"),
        (hgb(monotonic_cst={"upp": 1}), {}, {}, "monotonic_cst refers .* names 'upp'"),
        (hgb(monotonic_cst=[1, 0]), {}, {}, "monotonic_cst refers .* 2 entries for 4 columns"),
        (tree(NAMES), {"interactions": True}, {}, "monotonic_cst refers .* products"),
        (tree(["up"] * 4), {}, {}, "monotonic_cst refers .* 'site' reaches .* as dummies"),
        (BaggingRegressor(tree(NAMES), max_features=2), {}, {}, "estimator__monotonic_cst .* Bagg"),
        (make_pipeline(SelectKBest(k=1), tree(["up"])), {}, {}, "__monotonic_cst .* SelectKBest"),
        (make_pipeline(FunctionTransformer(np.asarray), tree(NAMES)), {}, {}, "does not name its"),
    ],
)
def test_one_that_cannot_follow_is_refused_by_name(estimator, settings, params, message):
    with pytest.raises(ValueError, match=message):
        fsa.ExhaustiveSelector(estimator, **settings).fit(FRAME, Y, **params)
