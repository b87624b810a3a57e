"""GAMLSSRegressor against R's fits and other independent answers, and on hard inputs."""

import pickle
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sklearn_fsa import ExhaustiveSelector, FeasibleSolutionSelector, GAMLSSRegressor

from ..datasets import load, reference
from ..versions import IS_OLD_SKLEARN

pytestmark = pytest.mark.filterwarnings("error")
FITS = {case["family"]: case for case in reference("gamlss_fits")["fits"]}


def aic(model):
    return model.deviance_ + 2 * model.df_


@pytest.fixture
def air():
    return load("air", "Ozone")


@pytest.mark.parametrize("method", ["rs", "cg"])
@pytest.mark.parametrize("family", FITS)
def test_fit_is_gamlss(family, method):
    case = FITS[family]
    X, y = load(case["data"], case["target"])
    model = GAMLSSRegressor(family, case["formula"], method).fit(X, y)
    assert model.deviance_ == pytest.approx(case["deviance"], abs=1e-5)
    assert model.df_ == case["df"]
    assert model.family_.links == case["links"]
    assert model.predict_parameters(X).iloc[0].to_dict() == pytest.approx(case["first_row"], 1e-3)
    assert -2 * model.log_likelihood(X, y) == pytest.approx(model.deviance_)


@pytest.mark.parametrize("method", ["rs", "cg"])
@pytest.mark.parametrize(
    ("data", "target", "family", "formula", "expected", "within"),
    [
        ("abdom", "y", "BCT", "s(x) | s(x)", 4794.5, 3),
        ("mcycle", "accel", "NO", "s(times, k=20) | .", 1110.9, 10),
    ],
)
def test_smooths_agree_with_gamlss2(data, target, family, formula, expected, within, method):
    model = GAMLSSRegressor(family, formula, method).fit(*load(data, target))
    assert aic(model) == pytest.approx(expected, abs=within)
    assert sum(each.sum() for each in model.term_df_.values()) == pytest.approx(model.df_)


@pytest.mark.parametrize("formula", ["te(a, b)", "ti(a) + ti(b) + ti(a, b)"])
def test_surfaces_are_recovered(formula):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (1500, 2)), columns=["a", "b"])
    truth = np.sin(2 * X["a"]) * np.cos(2 * X["b"]) + X["b"] ** 2
    model = GAMLSSRegressor("NO", formula).fit(X, rng.normal(truth, 0.3))
    assert np.std(model.predict(X) - truth) < 0.05
    assert model.predict_parameters(X)["sigma"][0] == pytest.approx(0.3, rel=0.05)


def test_smooth_of_a_line_is_the_line():
    x = np.repeat(np.linspace(0, 1, 50), 2)[:, None]
    y = 3 * x[:, 0] + np.tile([-1, 1], 50)
    model = GAMLSSRegressor("NO", "s(x0)").fit(x, y)
    assert model.df_ == pytest.approx(3, abs=1e-3)
    assert_allclose(model.predict(x), 3 * x[:, 0], atol=1e-6)


def test_smooth_extrapolates_linearly():
    model = GAMLSSRegressor("NO", "s(times)").fit(*load("mcycle", "accel"))
    beyond = model.predict(pd.DataFrame({"times": 57.6 + np.array([-1e-4, 0, 10, 500])}))
    slopes = np.diff(beyond) / [1e-4, 10, 490]
    assert_allclose(slopes, slopes[0], rtol=1e-5)


def test_default_is_least_squares_on_every_column():
    X, y = load("mtcars", "mpg")
    model, plain = GAMLSSRegressor().fit(X, y), LinearRegression().fit(X, y)
    assert_allclose(model.coefficients_["mu"], [plain.intercept_, *plain.coef_], rtol=1e-7)
    assert model.score(X, y) == pytest.approx(plain.score(X, y))
    assert_allclose(GAMLSSRegressor().fit(sparse.csr_array(X), y).deviance_, model.deviance_)


def test_offset_and_standard_errors_are_statsmodels():
    sm = pytest.importorskip("statsmodels.genmod.api")
    X, y = load("quine", "Days")
    offset = np.log(1 + np.arange(len(y)) % 3)
    design = np.column_stack([np.ones(len(y)), X["Eth"] == "N"])
    glm = sm.GLM(y.to_numpy(), design, sm.families.Poisson(), offset=offset).fit()
    model = GAMLSSRegressor("poisson", "Eth").fit(X, y, offset=offset)
    assert model.deviance_ == pytest.approx(-2 * glm.llf)
    assert_allclose(model.predict(X, offset), glm.mu, rtol=1e-6)
    assert f"{glm.bse[1]:.5g}" in model.summary()
    with pytest.raises(ValueError, match="pass offset="):
        model.predict(X)


@pytest.mark.parametrize("formula", ["Wind * Temp | Temp", "s(Wind) + ti(Temp) | s(Temp)"])
def test_weights_repeat_and_delete_rows(air, formula):
    X, y = air
    weights = np.arange(len(y)) % 4
    rows = np.repeat(np.arange(len(y)), weights)
    weighted = GAMLSSRegressor("GA", formula).fit(X, y, sample_weight=weights)
    repeated = GAMLSSRegressor("GA", formula).fit(X.iloc[rows], y.iloc[rows])
    assert aic(weighted) == pytest.approx(aic(repeated), abs=1e-6)
    assert_allclose(weighted.predict_parameters(X), repeated.predict_parameters(X), rtol=1e-6)


def test_quantiles_residuals_and_terms(air):
    X, y = air
    model = GAMLSSRegressor("GA", "Wind + s(Temp) | Temp").fit(X, y)
    mu, sigma = model.predict_parameters(X).to_numpy().T
    law = stats.gamma(sigma**-2, scale=mu * sigma**2)
    assert_allclose(model.predict_quantiles(X, [0.1, 0.8]), law.ppf([[0.1], [0.8]]).T)
    assert_allclose(model.predict_quantiles(X, 0.5), law.median())
    assert_allclose(model.quantile_residuals(X, y), stats.norm.ppf(law.cdf(y)))
    terms = model.predict_terms(X)
    assert terms.columns.tolist() == ["Wind", "s(Temp)"]
    assert_allclose(terms.sum(axis=1), np.log(mu) - np.log(mu).mean(), atol=1e-10)
    assert model.predict_terms(X, "sigma").columns.tolist() == ["Temp"]
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), mu)
    assert "s(Temp):" in model.summary()


def test_discrete_residuals_are_normal_under_the_true_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    y = rng.poisson(np.exp(X[:, 0])) * (rng.random(3000) > 0.3)
    residuals = GAMLSSRegressor("ZIP").fit(X, y).quantile_residuals(X, y, random_state=0)
    assert stats.kstest(residuals, "norm").pvalue > 0.05


@pytest.mark.parametrize("formula", ["Wind + Month | Month", "s(Wind) + Month | s(Month)"])
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_units_of_a_column_do_not_matter(air, formula, scale, shift):
    X, y = air
    other = X.assign(Month=X["Month"] * scale + shift)
    plain, changed = (GAMLSSRegressor("GA", formula).fit(each, y) for each in (X, other))
    assert aic(changed) == pytest.approx(aic(plain), rel=1e-8)
    assert_allclose(changed.predict(other), plain.predict(X), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["NO", "GA", "TF", "BCT"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_of_y_only_shift_the_deviance(family, scale):
    X, y = load("abdom", "y")
    plain, scaled = (GAMLSSRegressor(family, "x | x").fit(X, y * s) for s in (1, scale))
    assert scaled.deviance_ - 2 * len(y) * np.log(scale) == pytest.approx(plain.deviance_)


def test_longley_is_as_precise_as_qr():
    X, y = load("longley", "Employed")
    q = np.linalg.qr((X - X.mean()).to_numpy())[0]
    residuals = (centred := (y - y.mean()).to_numpy()) - q @ (q.T @ centred)
    expected = 16 * (np.log(2 * np.pi * np.mean(residuals**2)) + 1)
    assert GAMLSSRegressor().fit(X, y).deviance_ == pytest.approx(expected, abs=1e-8)


def test_columns_without_rank_cost_nothing(air):
    X, y = air
    padded = X.assign(zero=0, same=0.1, twin=X["Wind"], total=X["Wind"] + X["Temp"])
    plain, model = (GAMLSSRegressor("GA").fit(each, y) for each in (X, padded))
    assert (model.df_, model.deviance_) == pytest.approx((plain.df_, plain.deviance_))
    assert model.summary().count("aliased") == 4


@pytest.mark.parametrize("method", ["rs", "cg"])
@pytest.mark.parametrize("family", ["NO", "TF"])
def test_exact_fit_warns_and_has_a_finite_deviance(air, family, method):
    X, _ = air
    with pytest.warns(ConvergenceWarning, match="fits every row exactly"):
        model = GAMLSSRegressor(family, method=method).fit(X, y := 2 * X["Wind"] - X["Day"])
    assert not model.converged_
    assert np.isfinite(model.deviance_)
    assert_allclose(model.predict(X), y, atol=1e-9)


def test_fits_without_a_maximum_say_so(air):
    X, y = air
    with pytest.warns(ConvergenceWarning, match="separation"):
        assert GAMLSSRegressor("BI", "Temp").fit(X, X["Temp"] > 0).deviance_ < 1e-3
    with pytest.warns(ConvergenceWarning, match="no maximum"):
        GAMLSSRegressor("NO", "first | .").fit(X.assign(first=X.index == 0), y)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert not GAMLSSRegressor("GA", "Wind | Temp", max_iter=1).fit(X, y).converged_


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"family": "GA"}, lambda X, y: (X, y - 1), "outside the support of the GA.*above 0"),
        ({"family": "PO"}, lambda X, y: (X, y / 2), "whole number"),
        ({"family": "BE"}, lambda X, y: (X, y), "between 0 and 1"),
        ({}, lambda X, y: (X, 0 * y), "0 in every row"),
        ({}, lambda X, y: (X[:1], y[:1]), "1 sample"),
        ({}, lambda X, y: (X.assign(Day=np.nan), y), "NaN in 'Day'"),
        ({}, lambda X, y: (X.assign(Day=np.inf), y), "infinity in 'Day'"),
        ({}, lambda X, y: (X.assign(Day=pd.Timestamp("2020")), y), "'Day' holds dates"),
        ({}, lambda X, y: (X, y, -y), "negative"),
        ({"formula": "s(Wind)"}, lambda X, y: (X, y, y / y.sum()), "Rescale"),
        ({"method": "newton"}, lambda X, y: (X, y), "'rs' or 'cg'"),
        ({"links": {"nu": "log"}}, lambda X, y: (X, y), "links names 'nu'"),
        ({"links": {"mu": "logit"}}, lambda X, y: (X, y), "do not suit"),
    ],
)
def test_bad_input_is_named(air, settings, change, message):
    with pytest.raises(ValueError, match=message):
        GAMLSSRegressor(**settings).fit(*change(*air))


def test_other_selectors_score_it_as_refits_do():
    X, y = load("quine", "Days")
    subsets = [names for size in (1, 2, 3, 4) for names in combinations(X.columns, size)]
    expected = {names: aic(GAMLSSRegressor("NBI").fit(X[list(names)], y)) for names in subsets}
    exhaustive = ExhaustiveSelector(GAMLSSRegressor("NBI"), n_best=15).fit(X, y)
    assert dict(exhaustive.results_[["features", "score"]].to_numpy()) == pytest.approx(expected)
    feasible = FeasibleSolutionSelector(GAMLSSRegressor("NBI"), random_state=0).fit(X, y)
    assert (feasible.engine_, feasible.best_features_) == (
        "gamlss",
        min(expected, key=expected.get),
    )
    assert aic(feasible.estimator_) == pytest.approx(feasible.best_score_)


def test_other_selectors_test_its_interactions_and_cross_validate_it(air):
    X, y = air
    selector = ExhaustiveSelector(GAMLSSRegressor("GA"), interactions=True).fit(X, y)
    a, b = selector.best_features_
    lower, full = (GAMLSSRegressor("GA", f"{a} {sign} {b}").fit(X, y) for sign in "+*")
    assert selector.best_score_ == pytest.approx(stats.chi2(1).sf(lower.deviance_ - full.deviance_))
    ours, plain = (
        ExhaustiveSelector(model, n_features_to_select=2, scoring="r2", cv=3).fit(X, y)
        for model in (GAMLSSRegressor(), LinearRegression())
    )
    assert_allclose(ours.results_["score"], plain.results_["score"])
    with pytest.raises(ValueError, match="cannot have formula='Wind'"):
        ExhaustiveSelector(GAMLSSRegressor("GA", "Wind")).fit(X, y)


def broken_checks(_):
    reason = "The check subtracts floats in place from the integers that it makes for categories."
    return {"check_positive_only_tag_during_fit": reason} if IS_OLD_SKLEARN else {}


@parametrize_with_checks(
    [GAMLSSRegressor(), GAMLSSRegressor("TF", method="cg")], expected_failed_checks=broken_checks
)
def test_estimator_checks(estimator, check):
    with warnings.catch_warnings(action="ignore"):
        check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("GAMLSSRegressor", GAMLSSRegressor())
