"""The spline bases and the smooths that a formula can ask for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

from sklearn_fsa import GAMLSSRegressor, StepwiseGAICSelector
from sklearn_fsa._terms.splines import Spline, natural_basis

pytestmark = pytest.mark.filterwarnings("error")
X_VALUES = np.r_[0, np.random.default_rng(0).beta(2, 5, 50), 1]


def roughness(spline, coef, weight=1.0):
    grid = np.linspace(0, 1, 20001)
    return integrate.trapezoid(weight * (spline.curves(grid, 2) @ coef) ** 2, grid)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 6, 300), "hour": rng.integers(0, 24, 300)})
    X = X.assign(g=rng.choice(["u", "v", "w"], 300), unit=rng.integers(100, 120, 300))
    wave = np.where(X["g"] == "u", np.sin(X["x"]), 1.0) + np.cos(X["hour"] * np.pi / 12)
    return X, rng.normal(wave + rng.normal(size=20)[X["unit"] - 100], 0.3)


@pytest.mark.parametrize(
    "spline", [Spline.natural(X_VALUES, 8, None), Spline.cyclic(X_VALUES, 9, None, None)]
)
def test_penalty_is_the_integral_of_squared_curvature(spline):
    coef = np.random.default_rng(0).normal(size=8)
    assert spline.penalties[0] @ coef**2 == pytest.approx(roughness(spline, coef), rel=1e-5)


def test_adaptive_penalties_weigh_the_curvature_from_each_end():
    spline, t = Spline.adaptive(np.linspace(0, 1, 500), 50, None), np.linspace(0, 1, 20001)
    coef = np.random.default_rng(0).normal(size=50)
    expected = [roughness(spline, coef, weight) for weight in (t**2, (1 - t) ** 2)]
    assert_allclose(spline.penalties @ coef**2, expected, rtol=0.01)


def test_adaptive_smooth_favours_neither_end(data):
    X, y = data
    one, other = (GAMLSSRegressor("NO", f"s({x}, bs='ad')").fit(X, y) for x in ("x", "I(-x)"))
    assert_allclose(one.predict(X), other.predict(X), atol=1e-4)


def test_natural_basis_is_that_of_r():
    # predict(splines::ns(c(1, 2, 4, 7, 11, 16, 22), df=3), c(2, 16, -3, 30))
    expected = [
        [-0.06629494041, 0.1789622744, -0.1110800324],
        [0.40143130304, 0.3419172377, 0.2047034073],
        [0.275894756, -0.7273589021, 0.4514641461],
        [-1.031104199, 0.5365474339, 1.4945567652],
    ]
    assert_allclose(natural_basis(np.array([2, 16, -3, 30]), np.array([1, 4, 11, 22])), expected)


def test_ns_keeps_the_knots_of_the_training_rows(data):
    X, y = data
    model = GAMLSSRegressor("NO", "ns(x, 3)").fit(X, y)
    assert_allclose(model.predict(X[:4]), model.predict(X)[:4])
    low, first, second, high = np.quantile(X["x"], [0, 1 / 3, 2 / 3, 1])
    spelt = f"ns(x, knots=c({first}, {second}), boundary_knots=[{low}, {high}])"
    assert_allclose(GAMLSSRegressor("NO", spelt).fit(X, y).predict(X), model.predict(X))


@pytest.mark.parametrize("term", ["s(hour, bs='cc'", "te(x, hour, bs=('cr', 'cc')"])
def test_cyclic_smooths_repeat(data, term):
    X, y = data
    model = GAMLSSRegressor("NO", f"{term}, period=24)").fit(X, y)
    assert_allclose(model.predict(X.assign(hour=X["hour"] - 48)), model.predict(X))
    before, at, after = (model.predict(X[:1].assign(hour=hour)) for hour in (23.999, 0, 0.001))
    assert_allclose(at - before, after - at, atol=1e-6)


def test_by_gives_each_level_its_own_height_and_smoothness(data):
    X, y = data
    others = "s(hour, bs='cc', period=24) + random(unit)"
    alone, beside = (
        GAMLSSRegressor("NO", f"{terms} + {others}").fit(X, y)
        for terms in ("s(x, by=g)", "g + s(x, by=g)")
    )
    assert_allclose(alone.predict(X), beside.predict(X), atol=1e-6)
    grid = X[:30].assign(x=np.linspace(0.2, 5.8, 30))
    u, v = (alone.predict_terms(grid.assign(g=level)).iloc[:, 0] for level in "uv")
    assert_allclose(u - v, np.sin(grid["x"]) - 1, atol=0.25)
    assert np.abs(np.diff(v, 2)).max() < np.abs(np.diff(u, 2)).max() / 10


@pytest.mark.parametrize("kind", [int, str, "category"])
def test_a_new_group_has_no_random_effect(data, kind):
    X, y = data
    X = X.assign(unit=("no. " + X["unit"].astype(str) if kind is str else X["unit"]).astype(kind))
    model = GAMLSSRegressor("NO", "random(unit)").fit(X, y)
    coef = model.coefficients_["mu"]
    assert len(coef) == 21
    assert model.predict(X[:1].assign(unit="new" if kind is str else 7)) == pytest.approx(
        coef.iloc[0]
    )


def test_a_group_is_known_by_any_spelling(data):
    X, y = data
    model = GAMLSSRegressor("NO", "random(g)").fit(X, y)
    assert_allclose(model.predict(X.assign(g=X["g"] + " ")), model.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize("cv", [None, 3])
def test_a_search_finds_each_kind_of_smooth(data, cv):
    wanted = ("s(x, by=g)", "s(hour, bs='cc', period=24)", "random(unit)")
    scope = " + ".join(["x", *wanted])
    selector = StepwiseGAICSelector(GAMLSSRegressor(), scope=scope, cv=cv).fit(*data)
    assert selector.terms_["mu"] == wanted


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("pb(x)", r"pb\(\) is not a known function.* s, ti, te, random.* bs, .* ns, poly"),
        ("log(s(x))", "a term of its own"),
        ("x + (1 | g)", r"write random\(g\)"),
        ("s(g)", r"write random\(g\)"),
        ("s(x, bs='tp')", r"'cr' \(cubic\), 'cc'"),
        ("te(x, hour, bs='ad')", "A surface takes"),
        ("s(x, period=6)", "needs bs='cc'"),
        ("s(hour, bs='cc', period=1)", "constant"),
        ("s(x, by=s(hour))", "smooth of columns"),
        ("s(x, by=factor(unit), k=60)", "1,000 basis functions"),
        ("random(g, x)", "one column of groups"),
        ("ns(x)", "give df"),
        ("ns(x, knots=[9])", "must lie between"),
        ("ns(x, df=100000)", "1,000 basis functions"),
    ],
)
def test_bad_smooths_are_named(data, formula, message):
    with pytest.raises(ValueError, match=message):
        GAMLSSRegressor("NO", formula).fit(*data)
