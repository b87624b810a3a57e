"""The exact selectors against brute force."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.workloads import correlated
from sklearn_fsa import ExhaustiveSelector, GroupSubsetSelector, StatsmodelsEstimator
from sklearn_fsa._data.subsets import Space, pack, unpack
from sklearn_fsa._engines import deviance_walk
from sklearn_fsa._engines.base import Engine
from sklearn_fsa._objectives.base import Tolerance, new_scores
from sklearn_fsa._runtime.parallel import Workers
from sklearn_fsa._search.exact import search
from sklearn_fsa._search.exact.top_list import TopList

from ..oracle import MODELS, assert_top, criterion, every_subset, rss, simulate, singles

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")
LIKELIHOOD = ["aic", "aicc", "bic", "ebic"]
CASES = [("gaussian", name) for name in [*LIKELIHOOD, "rss", "adj_r2", "cp", "press"]]
CASES += [(family, name) for family in ("binomial", "poisson", "gamma") for name in LIKELIHOOD]


def awkward_problem(family, n_units, seed, n_rows=90):
    """Groups, fixed columns, weights, and columns that are repeated, summed or badly scaled."""
    rng = np.random.default_rng(seed)
    widths = rng.choice([1, 1, 2, 3], n_units) if seed % 2 else np.ones(n_units, int)
    n_fixed = seed % 3
    X, y = simulate(family, n_rows, widths.sum() + n_fixed, seed, rng.choice([0, 0.5, 0.95]))
    a, b, c, d, e, f = rng.permutation(X.shape[1])[:6]
    if seed % 4 < 2:
        X[:, a], X[:, b] = X[:, c], X[:, d] - 2 * X[:, e]
    if seed % 5 == 0:
        X[:, f] = 0.1
    X *= 10.0 ** rng.integers(-6, 7, X.shape[1])
    blocks = np.split(np.arange(n_fixed, X.shape[1]), np.cumsum(widths)[:-1])
    units = {f"u{number}": block.tolist() for number, block in enumerate(blocks)}
    weights = rng.integers(0, 4, n_rows) if rng.random() < 0.5 else None
    settings = {
        "feature_groups": units,
        "fixed_features": list(range(n_fixed)),
        "n_best": int(rng.choice([1, 3, 20])),
        "per_size": bool(rng.random() < 0.5),
        "n_features_to_select": [(0, n_units), (1, 3), (3, n_units - 2), (4, 4)][rng.integers(4)],
    }
    return X, y, weights, settings


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("family", "name"), [*CASES, ("multinomial", "aic")])
def test_equals_brute_force(family, name, seed):
    X, y, weights, settings = awkward_problem(family, 7, seed + 3 * len(name + family))
    selector = ExhaustiveSelector(MODELS[family], scoring=name, **settings).fit(X, y, weights)
    if weights is not None:
        X, y = X.repeat(weights, axis=0), y.repeat(weights)
    low, high = settings["n_features_to_select"]
    scores = every_subset(
        lambda columns, size: criterion(name, family, X, columns, y, size, 7),
        X,
        settings["feature_groups"],
        range(low, high + 1),
        settings["fixed_features"],
    )
    assert_top(selector, scores, greater_is_better=name == "adj_r2")


def assert_pruning_is_exact(selector, monkeypatch, *data):
    pruned = selector.fit(*data).results_
    monkeypatch.setattr(Engine, "brancher", None)
    enumerated = selector.fit(*data).results_
    assert pruned["features"].tolist() == enumerated["features"].tolist()
    np.testing.assert_allclose(pruned["score"], enumerated["score"], rtol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_least_squares_pruning_equals_enumeration(seed, monkeypatch):
    X, y, weights, settings = awkward_problem(
        "gaussian", 12, seed, n_rows=[90, 90, 20][seed % 7 % 3]
    )
    selector = ExhaustiveSelector(LinearRegression(), scoring=CASES[seed % 7][1], **settings)
    assert_pruning_is_exact(selector, monkeypatch, X, y, weights)


@pytest.mark.filterwarnings("ignore:The best model shows separation")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma"])
def test_glm_pruning_equals_enumeration(family, seed, monkeypatch):
    X, y, weights, settings = awkward_problem(family, 10, seed, n_rows=150)
    selector = ExhaustiveSelector(MODELS[family], scoring=LIKELIHOOD[seed // 2], **settings)
    assert_pruning_is_exact(selector, monkeypatch, X, y, weights)


@pytest.mark.filterwarnings("ignore:The best model shows separation")
@pytest.mark.parametrize("seed", [2, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("family", "model", "settings"),
    [
        ("binomial", sm.Probit, None),
        ("multinomial", sm.MNLogit, None),
        ("poisson", sm.GLM, {"family": sm.families.NegativeBinomial(alpha=0.5)}),
        ("gamma", sm.PHReg, None),
    ],
)
def test_pruning_refits_equals_enumeration(family, model, settings, seed, monkeypatch):
    X, y, _, chosen = awkward_problem(family, 7, seed, n_rows=48)
    y = np.c_[y, np.arange(48) % 4 > 0] if model is sm.PHReg else y
    estimator = StatsmodelsEstimator(model, model_params=settings)
    selector = ExhaustiveSelector(estimator, scoring=LIKELIHOOD[seed % 4], **chosen)
    selector.set_params(n_features_to_select=(0, 7), n_best=2, per_size=False)
    assert_pruning_is_exact(selector, monkeypatch, X, y)


def test_pruning_skips_most_refits():
    selector = ExhaustiveSelector(StatsmodelsEstimator(sm.MNLogit), scoring="bic", n_best=1)
    assert selector.fit(*simulate("binomial", 500, 12, 0)).n_evaluations_ < 2**12 / 8


def test_a_deviance_walk_goes_on_in_another_process(monkeypatch):
    """Each task has time for one fit, which is too little to open a box."""
    X, y = simulate("binomial", 200, 12, 0)
    selector = ExhaustiveSelector(MODELS["binomial"], n_best=2)
    expected = selector.fit(X, y).results_["features"].tolist()
    monkeypatch.setattr(deviance_walk, "_WORK", 0)
    monkeypatch.setattr(search, "SLICE", 1e-9)
    monkeypatch.setattr(Workers, "are_worthwhile", lambda *_: True)
    monkeypatch.setattr(Workers, "shares_memory", False)
    monkeypatch.setattr(
        Workers,
        "run",
        lambda self, function, tasks: [
            function(self.shared, pickle.loads(pickle.dumps(task))) for task in tasks
        ],
    )
    assert selector.set_params(n_jobs=2, max_time=20).fit(X, y).optimal_
    assert selector.results_["features"].tolist() == expected


@pytest.mark.parametrize("seed", range(8))
def test_few_of_many_units(seed, monkeypatch):
    X, y, weights, settings = awkward_problem("gaussian", 26, seed, n_rows=[30, 200][seed // 4])
    settings["n_features_to_select"] = (1, 4)
    selector = ExhaustiveSelector(LinearRegression(), scoring="aic", **settings)
    assert_pruning_is_exact(selector, monkeypatch, X, y, weights)


@pytest.mark.parametrize("seed", [*range(8), 35, 50, 221, 250])  # The last four fit exactly.
def test_few_of_a_chain_of_neighbours(seed, monkeypatch):
    """Each unit is correlated with few others, so that only bounds on pairs rule much out."""
    rng, width = np.random.default_rng(seed), 1 + seed % 3
    X, y = correlated(int(rng.choice([30, 200])), 22 * width, 6, seed)
    X[:, -1] = X[:, 0] - rng.choice([0, 1]) * X[:, 5] + 10.0 ** -rng.integers(0, 9) * y
    selector = GroupSubsetSelector(
        LinearRegression(),
        scoring=["rss", "bic"][seed // 3 % 2],
        n_features_to_select=(1, int(rng.integers(3, 6))),
        feature_groups=np.arange(X.shape[1]) // width,
        n_best=2,
        per_size=seed % 2 == 0,
    )
    assert_pruning_is_exact(selector, monkeypatch, X, y)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_pruning_within_bounds(family, seed, monkeypatch):
    X, y, weights, settings = awkward_problem(family, 10, seed)
    settings["n_features_to_select"] = (0, 10)
    selector = GroupSubsetSelector(MODELS[family], scoring="bic", lower_bounds=0, **settings)
    assert_pruning_is_exact(selector, monkeypatch, X, y, weights)


@pytest.mark.parametrize("seed", range(12))
def test_pruning_beside_a_nearly_exact_fit(seed, monkeypatch):
    """Bounds subtract large terms, most of all in an orthogonal design, and little is left."""
    rng = np.random.default_rng(seed)
    X, _ = simulate("gaussian", 60, 13, seed, [0, 0.9, 0.999][seed % 3])
    X = np.linalg.qr(X - X.mean(axis=0))[0] * 8 if seed % 3 == 0 else X
    y = X[:, ::3] @ rng.normal(size=5) + 10.0 ** -rng.integers(3, 9) * rng.normal(size=60)
    selector = ExhaustiveSelector(LinearRegression(), n_best=2, per_size=seed % 2 == 1)
    assert_pruning_is_exact(selector, monkeypatch, X, y)


@pytest.mark.parametrize("leak", [1e-4, 1e-5, 1e-6])
@pytest.mark.parametrize("seed", range(4))
def test_an_exact_fit_by_a_small_difference_needs_no_other_column(seed, leak):
    X, y = correlated(30, 11, 4, seed)
    X[:, -1] = X[:, 0] + leak * y
    selector = ExhaustiveSelector(LinearRegression(), scoring="bic", n_best=2)
    assert selector.fit(X, y).results_["features"].tolist() == [("x0", "x10"), ("x0", "x1", "x10")]


def test_a_subset_scored_twice_takes_one_place():
    top = TopList(Space(np.ones(3, int), 1, 3), Tolerance(1.0), 2, per_size=False)
    for subset, loss in ((0, 1), 1.0), ((0, 1), 1.1), ((2,), 5.0):
        top.offer(pack([subset]), new_scores(1, loss))
    assert unpack(top.members) == [(0, 1), (2,)]


def test_pruning_skips_most_subsets():
    selector = ExhaustiveSelector(LinearRegression()).fit(*simulate("gaussian", 300, 30, 0))
    assert selector.optimal_
    assert selector.n_evaluations_ < selector.n_subsets_ / 1000


class Refitted(LinearRegression):
    pass


@pytest.mark.parametrize("estimator", [LinearRegression(), Refitted()])
def test_bounds_discard_subsets(estimator):
    X, y = simulate("gaussian", 60, 6, 1)
    y = -y

    def score(columns, _):
        coef = dict(zip(columns, LinearRegression().fit(X[:, columns], y).coef_, strict=True))
        is_within = min(coef.values()) >= -0.1 and coef.get(2, 0) <= 0.05
        return rss(X[:, columns], y) if is_within else np.inf

    scores = every_subset(score, X, singles(6), range(1, 7))
    selector = GroupSubsetSelector(
        estimator, scoring="rss", n_best=3, lower_bounds=-0.1, upper_bounds={"x2": 0.05}
    )
    admissible = {subset: value for subset, value in scores.items() if value < np.inf}
    assert 0 < len(admissible) < len(scores)
    assert_top(selector.fit(X, y), admissible)


def test_coefficients_of_a_classifier():
    X, y = simulate("multinomial", 200, 4, 0)
    estimator = LogisticRegression(tol=1e-12, max_iter=1000)
    row = GroupSubsetSelector(estimator, n_features_to_select=4).fit(X, y).results_.iloc[0]
    np.testing.assert_allclose(list(row["coef"].values()), estimator.fit(X, y).coef_.T, atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "bounds", "message"),
    [
        (KNeighborsRegressor(), {"lower_bounds": 0}, "need an estimator with a coef_"),
        (LinearRegression(), {"lower_bounds": 100}, "Every subset has a coefficient outside"),
        (
            LinearRegression(),
            {"lower_bounds": 1, "upper_bounds": {"x1": 0}},
            "above upper_bounds for 'x1'",
        ),
        (LinearRegression(), {"lower_bounds": {"x11": 0}}, "Did you mean 'x1'"),
        (LinearRegression(), {"upper_bounds": [1, 2, 3]}, "must be a number or"),
    ],
)
def test_bad_bounds(estimator, bounds, message):
    with pytest.raises(ValueError, match=message):
        GroupSubsetSelector(estimator, **bounds).fit(*simulate("gaussian", 40, 3, 0))


def test_an_estimator_without_coefficients_reports_none():
    selector = GroupSubsetSelector(KNeighborsRegressor()).fit(*simulate("gaussian", 40, 3, 0))
    assert sorted(selector.results_["size"]) == [1, 2, 3]
    assert "coef" not in selector.results_
