import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    GroupSubsetSelector,
    PhalanxEnsembleClassifier,
    StepwiseGAICSelector,
    plotting,
    unpenalised_logistic,
)
from sklearn_fsa.plotting._base import label

pyplot = pytest.importorskip("matplotlib.pyplot")

OLS = LinearRegression()
LONG = r"a price in $ or \unknown $, with a name that is far too long to sit on any one line"


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def simulate():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", LONG])
    X["site"] = rng.choice(["north", "south", "west"], 200, p=[0.2, 0.5, 0.3])
    y = X["a"] * (1 + X["b"]) + X[LONG] + (X["site"] == "west") + rng.normal(size=200)
    return X.set_axis(X.index[::-1]), y.to_numpy()


X, y = simulate()


def assert_legible(display):
    """It renders, no label leaves the figure, and no two row labels overlap."""
    figure = display.figure_
    figure.draw_without_rendering()
    assert all(
        figure.bbox_inches.padded(0.02).contains(*c) for c in figure.get_tightbbox().corners()
    )
    boxes = [text.get_window_extent() for text in figure.axes[0].get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    "selector",
    [
        ExhaustiveSelector(OLS),
        FeasibleSolutionSelector(OLS, random_state=0),
        GroupSubsetSelector(OLS, feature_groups={"ab": ["a", "b"]}),
        StepwiseGAICSelector(GAMLSSRegressor()),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_every_selector_shows_its_subsets_sizes_and_residuals(selector):
    results = selector.fit(X, y).results_
    grid = plotting.SubsetsDisplay.from_estimator(selector, n_best=3)
    held = [set(grid.membership.index[column]) for _, column in grid.membership.items()]
    assert held == list(map(set, results["features"][:3]))
    shown = [float(text.get_text()) for text in grid.ax_.get_xticklabels()]
    assert_allclose(shown, results["score"][:3], atol=0.5)
    assert_legible(grid)
    line = plotting.ScoreBySizeDisplay.from_estimator(selector).ax_.containers[0][0]
    assert_allclose(line.get_xydata(), results.groupby("size")["score"].min().reset_index())
    residuals = plotting.ResidualsDisplay.from_estimator(selector, X, y, n_best=1)
    assert_allclose(next(iter(residuals.residuals.values()))["fitted"], selector.predict(X))
    assert_legible(residuals)


def test_error_bars_are_standard_errors_over_the_folds():
    selector = ExhaustiveSelector(OLS, scoring="r2", n_features_to_select=1).fit(X[["a"]], y)
    error = plotting.ScoreBySizeDisplay.from_estimator(selector).results["error"][0]
    assert error == pytest.approx(stats.sem(cross_val_score(OLS, X[["a"]], y)))


@pytest.mark.filterwarnings("ignore:The best model")
def test_an_empty_winner_can_be_drawn():
    noise = np.random.default_rng(1).normal(size=200)
    selector = StepwiseGAICSelector(OLS, n_features_to_select=(0, None), penalty=50).fit(X, noise)
    assert plotting.SubsetsDisplay.from_estimator(selector).membership.empty
    assert len(plotting.StepwisePathDisplay.from_estimator(selector).ax_.get_yticks()) == 1


def test_the_path():
    selector = StepwiseGAICSelector(GAMLSSRegressor()).fit(X, y * np.exp(X["b"] / 2))
    display = plotting.StepwisePathDisplay.from_estimator(selector)
    labels = [text.get_text() for text in display.ax_.get_yticklabels()]
    assert labels[0] == "start"
    assert "add b (sigma)" in labels
    assert_array_equal(display.ax_.lines[0].get_xdata(), selector.path_["score"])
    assert_legible(display)


@pytest.mark.parametrize("as_array", [False, True])
def test_an_interaction_is_drawn_with_the_fixed_features_at_their_median(as_array):
    table = X.iloc[:199, :3].to_numpy() if as_array else X.iloc[:199, :3]
    selector = ExhaustiveSelector(OLS, interactions=True, fixed_features=[2]).fit(table, y[:199])
    display = plotting.InteractionDisplay.from_estimator(selector, table)
    a, b, c = np.asarray(table).T
    coef = np.linalg.lstsq(np.column_stack([a**0, a, b, a * b, c]), y[:199])[0]
    for line, level in zip(display.ax_.lines, np.quantile(b, [0.1, 0.5, 0.9]), strict=True):
        x = line.get_xdata()
        expected = coef[0] + (coef[1] + coef[3] * level) * x + coef[2] * level
        assert_allclose(line.get_ydata(), expected + coef[4] * np.median(c))


@pytest.mark.parametrize(
    "model",
    [
        ExhaustiveSelector(unpenalised_logistic()),
        PhalanxEnsembleClassifier(GaussianNB(), random_state=0),
    ],
)
def test_any_three_columns_of_a_classifier(model):
    model.fit(X, np.where(y > 1.5, "yes", "no"))
    display = plotting.InteractionDisplay.from_estimator(model, X, features=[LONG, "a", "site"])
    assert [ax.get_title() for ax in display.ax_] == [f"site = {s}" for s in sorted(set(X["site"]))]
    rows = display.effect.index.to_frame().assign(b=X["b"].quantile(interpolation="nearest"))
    assert_allclose(display.effect, model.predict_proba(rows[X.columns])[:, 1])
    assert_legible(display)


def test_a_classifier_without_probabilities_shows_its_decisions():
    selector = ExhaustiveSelector(LinearSVC(), cv=2).fit(X[["a"]], y > 0)
    effect = plotting.InteractionDisplay.from_estimator(selector, X[["a"]], features="a").effect
    assert_allclose(effect, selector.decision_function(effect.index.to_frame()))


@pytest.mark.parametrize(
    ("model", "family", "target"),
    [
        (OLS, sm.families.Gaussian(), y),
        (PoissonRegressor(alpha=0), sm.families.Poisson(), np.abs(y).round()),
        (unpenalised_logistic(), sm.families.Binomial(), (y > 0).astype(int)),
    ],
)
def test_each_solutions_residuals_are_statsmodels(model, family, target):
    numbers, offset = X[["a", "b"]], np.linspace(0, 1, 200)
    selector = ExhaustiveSelector(model, n_features_to_select=1).fit(numbers, target, offset=offset)
    display = plotting.ResidualsDisplay.from_estimator(selector, numbers, target, offset=offset)
    assert display.ax_.shape == (2, 2)
    for title, frame in display.residuals.items():
        fit = sm.GLM(target, sm.add_constant(numbers[title[-1]].to_numpy()), family, offset).fit()
        assert_allclose(frame["residual"], fit.resid_deviance, atol=1e-6)


def test_residuals_skip_incomplete_rows():
    gaps = X[["a"]].mask(X["b"] > 1)
    selector = ExhaustiveSelector(OLS, min_nonmissing=10, scoring="adj_r2").fit(gaps, y)
    (frame,) = plotting.ResidualsDisplay.from_estimator(selector, gaps, y).residuals.values()
    assert_array_equal(frame.index, np.flatnonzero(X["b"] <= 1))


def test_a_gamlss_has_quantile_residuals_and_term_effects():
    model = GAMLSSRegressor("NO", "a + site + ti(a, b) + b:site | b").fit(X, y)
    (frame,) = plotting.ResidualsDisplay.from_estimator(model, X, y).residuals.values()
    mu, sigma = model.predict_parameters(X).to_numpy().T
    assert_allclose(frame["residual"], (y - mu) / sigma, atol=1e-8)
    display = plotting.TermEffectsDisplay.from_estimator(model, X)
    assert len(display.effects) == 5
    line, levels = display.effects["sigma", "b"], display.effects["mu", "site"]
    slope = model.coefficients_["sigma"]["b"]
    assert_allclose(line, slope * (line.index.get_level_values(0) - X["b"].mean()))
    assert np.diff(levels)[0] == pytest.approx(model.coefficients_["mu"]["site[south]"])
    assert display.effects["mu", "ti(a, b)"].index.names == ["a", "b"]
    assert_legible(display)


@pytest.mark.parametrize(
    "selector",
    [
        StepwiseGAICSelector(GAMLSSRegressor(), scope="s(a) | b"),
        ExhaustiveSelector(GAMLSSRegressor()),
    ],
)
def test_term_effects_of_a_selector(selector):
    selector.fit(X[["b", "a"]], y)
    display = plotting.TermEffectsDisplay.from_estimator(selector, X[["b", "a"]], parameter="mu")
    assert ["a"] in [effect.index.names for effect in display.effects.values()]


def test_hit_curves_and_phalanxes():
    rare = np.where(y > 1.5, "hit", "miss")
    model = PhalanxEnsembleClassifier(GaussianNB(), merge_threshold=0, random_state=0).fit(X, rare)
    for table, each in [(None, model.oob_predictions_), (X, model.predict_phalanxes(X))]:
        display = plotting.HitCurveDisplay.from_estimator(model, table, rare)
        assert len(display.phalanxes) == len(model.phalanxes_) > 1
        assert_array_equal(display.ensemble[1], np.cumsum(rare[np.argsort(-each.mean(1))] == "hit"))
        assert_array_equal(
            display.phalanxes[0][1], np.cumsum(rare[np.argsort(-each[:, 0])] == "hit")
        )
    assert_legible(display)
    grid = plotting.SubsetsDisplay.from_estimator(model).membership
    assert [tuple(grid.index[column]) for _, column in grid.items()] == model.phalanxes_
    other = ExhaustiveSelector(LogisticRegression()).fit(X, rare)
    n_selected, n_hits = plotting.HitCurveDisplay.from_estimator(other, X, rare).ensemble
    assert n_hits[-1] == np.sum(rare == "hit")
    assert n_hits[9] > n_selected[9] / 2


def test_stability_draws_on_given_axes_and_again():
    _, ax = pyplot.subplots()
    display = plotting.StabilityDisplay.from_estimator(
        ExhaustiveSelector(OLS), X, y, n_resamples=5, n_units=3, ax=ax
    )
    assert [bar.get_width() for bar in ax.patches] == display.stability.units[:3].tolist()
    assert display.ax_ is ax is not display.plot().ax_
    assert_legible(display)


@pytest.mark.slow
def test_importing_loads_neither_numba_nor_matplotlib():
    code = "import sys, sklearn_fsa.plotting; print({'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


def test_misuse(monkeypatch):
    fitted = ExhaustiveSelector(OLS).fit(X, y)
    with pytest.raises(NotFittedError):
        plotting.SubsetsDisplay.from_estimator(ExhaustiveSelector(OLS))
    with pytest.raises(TypeError, match="Pass that step of the pipeline"):
        plotting.SubsetsDisplay.from_estimator(make_pipeline(fitted))
    with pytest.raises(TypeError, match="needs a StepwiseGAICSelector"):
        plotting.StepwisePathDisplay.from_estimator(fitted)
    with pytest.raises(TypeError, match="needs a GAMLSSRegressor"):
        plotting.TermEffectsDisplay.from_estimator(fitted, X)
    with pytest.raises(ValueError, match="Name one to three different columns"):
        plotting.InteractionDisplay.from_estimator(fitted, X)
    with pytest.raises(ValueError, match=r"8 panel\(s\), but ax has 1"):
        plotting.ResidualsDisplay.from_estimator(fitted, X, y, ax=pyplot.gca())
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"sklearn-fsa\[plot\]"):
        plotting.SubsetsDisplay.from_estimator(fitted)


def test_long_names_wrap_between_their_words():
    assert label("hits_in_1986:runs batted in", 10) == "hits_in_\n1986:runs\nbatted in"
    assert label("x" * 12, 10) == "x" * 9 + "\nxxx"
