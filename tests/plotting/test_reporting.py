"""Effect, forest, centile and worm plots."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

from sklearn_fsa import (
    ExhaustiveSelector,
    GAMLSSRegressor,
    ModelAverage,
    StatsmodelsEstimator,
    StepwiseGAICSelector,
    unpenalised_logistic,
)
from sklearn_fsa.plotting import CentilesDisplay, CoefficientsDisplay, EffectsDisplay, WormDisplay

from ..datasets import load
from ..inference.test_coefficients import PLAIN, X_NEW, Y_NEW, X, Y
from .test_plotting import assert_legible, close_figures  # noqa: F401 (It is a fixture.)

TYPICAL = {c: np.quantile(X_NEW[c], 0.5, method="nearest") for c in "ab"} | {
    "f": X_NEW["f"].mode()[0]
}


def test_a_logistic_effect_has_all_its_terms_and_statsmodels_band():
    formula = "a + I(a**2) + b * f"
    selector = ExhaustiveSelector(unpenalised_logistic(), scope=formula, n_features_to_select=5)
    display = EffectsDisplay.from_estimator(selector.fit(X, Y["binary"]), X_NEW, Y_NEW["binary"])
    assert_legible(display)
    assert [name for _, name in display.effects] == ["a", "b", "f"]
    assert [e.index.names for e in display.effects.values()] == [["a"], ["b", "f"], ["f", "b"]]
    data = X_NEW.assign(y=Y_NEW["binary"])
    results = smf.glm(f"y ~ {formula}", data, family=sm.families.Binomial()).fit(tol=1e-12)
    for effect in display.effects.values():
        grid = effect.index.to_frame(index=False)
        grid = grid.assign(**{name: v for name, v in TYPICAL.items() if name not in grid})
        expected = results.get_prediction(grid).summary_frame().drop(columns="mean_se")
        assert_allclose(effect, expected, rtol=1e-5)


def test_a_cox_effect_is_relative_to_the_mean_row():
    selector = ExhaustiveSelector(StatsmodelsEstimator(sm.PHReg), n_features_to_select=3)
    display = EffectsDisplay.from_estimator(selector.fit(X, Y["time"]), X_NEW, Y_NEW["time"])
    assert_legible(display)
    effect, (time, event) = display.effects["hazard ratio", "a"], Y_NEW["time"].T
    results = sm.PHReg(time, PLAIN, event, ties="efron").fit()
    others = [TYPICAL["b"], TYPICAL["f"] == "q", TYPICAL["f"] == "r"]
    contrasts = (
        np.array([[a, *others] for a in effect.index.get_level_values(0)]) - PLAIN.mean().to_numpy()
    )
    errors = np.sqrt(np.diag(contrasts @ results.cov_params() @ contrasts.T))
    assert_allclose(np.log(effect["estimate"]), contrasts @ results.params, atol=1e-6)
    assert_allclose(np.log(effect["upper"] / effect["estimate"]), 1.959964 * errors, rtol=1e-5)


def test_a_smooth_and_its_linear_part_share_a_panel():
    X, y = load("abdom", "y")
    model = GAMLSSRegressor(formula="x + s(x) | x").fit(X, y)
    effects = EffectsDisplay.from_estimator(model, X).effects
    assert list(effects) == [("mu", "x"), ("sigma", "x")]
    for (parameter, _), effect in effects.items():
        expected = model.predict_parameters(effect.index.to_frame())[parameter]
        assert_allclose(effect["estimate"], expected)
        assert effect.eval("lower < estimate < upper").all()
    assert list(EffectsDisplay.from_estimator(model, X, predictor="sigma").effects) == [
        ("sigma", "x")
    ]


def test_a_light_penalty_has_nearly_the_band_of_none():
    found, expected = (
        EffectsDisplay.from_estimator(
            ExhaustiveSelector(model, n_features_to_select=3).fit(X, Y["real"]),
            X_NEW,
            Y_NEW["real"],
        ).effects["mean", "b"]
        for model in (Ridge(alpha=1e-6), LinearRegression())
    )
    assert_allclose(found["estimate"], expected["estimate"], atol=1e-6)
    assert_allclose(found.eval("upper - lower"), expected.eval("upper - lower"), rtol=0.3)
    tree = ExhaustiveSelector(DecisionTreeRegressor(), n_features_to_select=1).fit(X, Y["real"])
    with pytest.raises(ValueError, match="has no coefficients"):
        EffectsDisplay.from_estimator(tree, X, Y["real"])


def test_a_forest_plot_draws_ratios_or_else_estimates():
    selector = ExhaustiveSelector(unpenalised_logistic(), n_features_to_select=3).fit(
        X, Y["binary"]
    )
    display = CoefficientsDisplay.from_estimator(selector, X_NEW, Y_NEW["binary"])
    assert_legible(display)
    assert (display.ax_.get_xscale(), display.ax_.get_xlabel()) == ("log", "odds ratio")
    assert_allclose(display.ax_.lines[-1].get_xdata(), display.table["odds_ratio"][1:])
    average = ModelAverage(ExhaustiveSelector(LinearRegression())).fit(X, Y["real"])
    drawn = CoefficientsDisplay.from_estimator(average).ax_.lines[-1].get_xdata()
    assert_allclose(drawn, average.coefficients_["estimate"][1:])


def test_centiles_and_worms():
    X, y = load("abdom", "y")
    selector = StepwiseGAICSelector(GAMLSSRegressor(), scope="s(x) | x").fit(X, y)
    centiles = CentilesDisplay.from_estimator(selector, X, y, quantiles=[0.9, 0.1])
    assert_legible(centiles)
    for quantile, curve in centiles.curves.items():
        below = y < np.interp(X["x"], curve.index, curve)
        assert below.mean() == pytest.approx(quantile, abs=0.03)

    display = WormDisplay.from_estimator(selector, X, y, by="x")
    assert_legible(display)
    worms = pd.concat(display.worms)
    mu, sigma = selector.predict_parameters(X).to_numpy().T
    assert_allclose(
        np.sort(worms.eval("quantile + deviation")), np.sort((y - mu) / sigma), atol=1e-9
    )
    (worm,) = WormDisplay.from_estimator(selector, X[:20], y[:20]).worms.values()
    samples = (
        np.sort(stats.norm.rvs(size=(20_000, 20), random_state=0)) - worm["quantile"].to_numpy()
    )
    assert_allclose(
        np.quantile(samples, [0.025, 0.975], axis=0).T, worm[["lower", "upper"]], atol=0.04
    )
