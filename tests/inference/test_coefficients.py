"""Tables of coefficients, against statsmodels fitted by hand to the plain columns."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import config_context
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fsa import (
    ExhaustiveSelector,
    GAMLSSRegressor,
    StatsmodelsEstimator,
    StepwiseGAICSelector,
    unpenalised_logistic,
)


def simulate(seed, n=300):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(5, 2, n), "b": rng.normal(size=n)})
    X["f"] = rng.choice(["p", "q", "r"], n)
    linear = 0.3 * X["a"] - 1 + 0.5 * X["b"] + 0.6 * (X["f"] == "q")
    targets = {
        "real": linear + rng.normal(size=n),
        "binary": (linear + rng.logistic(size=n) > 1).astype(int),
        "class": pd.Series(np.digitize(linear + rng.logistic(size=n), [0, 1.5])),
        "count": pd.Series(
            rng.poisson(np.exp(linear) * rng.gamma(2, 0.5, n)) * (rng.random(n) < 0.8)
        ),
        "size": np.exp(linear) * rng.gamma(4, 0.25, n),
        "time": np.column_stack([rng.exponential(np.exp(-linear)), rng.random(n) < 0.7]),
    }
    return X, targets


(X, Y), (X_NEW, Y_NEW) = simulate(0), simulate(1)
PLAIN = pd.get_dummies(X_NEW, drop_first=True, dtype=float)
DESIGN = sm.add_constant(PLAIN)
NAMES = ["(intercept)", "a", "b", "f[q]", "f[r]"]


def table_of(model, target, **given):
    selector = ExhaustiveSelector(model, n_features_to_select=3).fit(X, Y[target], **given)
    with warnings.catch_warnings(action="error", category=UserWarning):
        return selector.coefficients(X_NEW, Y_NEW[target], confidence=0.9, **given)


def assert_equals(table, results, rows=slice(None), rtol=1e-5):
    intervals = np.asarray(results.conf_int(0.1))
    expected = np.column_stack([results.params, results.bse, intervals, results.pvalues])
    np.testing.assert_allclose(table.iloc[:, :5], expected[rows], rtol=rtol, atol=1e-9)


def glm(family, **options):
    return lambda y: sm.GLM(y, DESIGN, family).fit(tol=1e-12, **options)


@pytest.mark.parametrize(
    ("model", "target", "by_hand", "ratio"),
    [
        (LinearRegression(), "real", lambda y: sm.OLS(y, DESIGN).fit(), None),
        (
            make_pipeline(StandardScaler(), unpenalised_logistic()),
            "binary",
            glm(sm.families.Binomial()),
            "odds_ratio",
        ),
        (PoissonRegressor(alpha=0), "count", glm(sm.families.Poisson()), "rate_ratio"),
        (
            GammaRegressor(alpha=0),
            "size",
            glm(sm.families.Gamma(sm.families.links.Log()), use_t=True),
            "mean_ratio",
        ),
        (
            StatsmodelsEstimator(sm.Probit),
            "binary",
            lambda y: sm.Probit(y, DESIGN).fit(disp=0),
            None,
        ),
        (
            StatsmodelsEstimator(sm.OLS, fit_params={"cov_type": "HC3"}),
            "real",
            lambda y: sm.OLS(y, DESIGN).fit(cov_type="HC3"),
            None,
        ),
    ],
)
def test_generalised_linear_models(model, target, by_hand, ratio):
    table = table_of(model, target)
    assert table.index.tolist() == NAMES
    assert_equals(table, by_hand(Y_NEW[target]))
    assert list(table)[5:] == ([ratio, f"{ratio}_lower", f"{ratio}_upper"] if ratio else [])
    if ratio:
        np.testing.assert_allclose(table.iloc[:, 5:], np.exp(table[["estimate", "lower", "upper"]]))


def test_cox_has_hazard_ratios_and_no_intercept():
    table, (time, event) = table_of(StatsmodelsEstimator(sm.PHReg), "time"), Y_NEW["time"].T
    assert table.index.tolist() == NAMES[1:]
    assert_equals(table, sm.PHReg(time, PLAIN, event, ties="efron").fit())
    np.testing.assert_allclose(table["hazard_ratio"], np.exp(table["estimate"]))


@pytest.mark.parametrize(
    ("kind", "rows"), [(sm.NegativeBinomial, slice(5)), (sm.ZeroInflatedPoisson, slice(1, 6))]
)
def test_count_models_leave_out_their_other_parameters(kind, rows):
    results = kind(Y_NEW["count"], DESIGN).fit(disp=0, maxiter=500, gtol=1e-9)
    assert_equals(table_of(StatsmodelsEstimator(kind), "count"), results, rows, rtol=1e-3)


def test_several_classes():
    table = table_of(unpenalised_logistic(), "class")
    results = sm.MNLogit(Y_NEW["class"], DESIGN).fit(disp=0)
    assert table.index.tolist() == [(label, name) for label in (1, 2) for name in NAMES]
    np.testing.assert_allclose(table["estimate"], results.params.T.stack(), rtol=1e-5)
    np.testing.assert_allclose(table["std_error"], results.bse.T.stack(), rtol=1e-5)


def test_weights_an_offset_and_no_intercept():
    weights, offset = 1 + np.arange(300) % 3, np.linspace(-1, 1, 300)
    for intercept, design in (True, DESIGN), (False, PLAIN):
        model = PoissonRegressor(alpha=0, fit_intercept=intercept)
        table = table_of(model, "count", sample_weight=weights, offset=offset)
        by_hand = sm.GLM(
            Y_NEW["count"], design, sm.families.Poisson(), offset, freq_weights=weights
        )
        assert_equals(table, by_hand.fit())


def test_a_distant_column_keeps_its_digits_and_an_aliased_one_has_none():
    selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=3).fit(X, Y["real"])
    expected = selector.coefficients(X_NEW, Y_NEW["real"])
    moved = selector.coefficients(X_NEW.assign(a=X_NEW["a"] + 1e9), Y_NEW["real"])
    pd.testing.assert_frame_equal(moved[1:], expected[1:], rtol=1e-4)
    copied = selector.coefficients(X_NEW.assign(b=2 * X_NEW["a"]), Y_NEW["real"])
    assert copied.isna().all(axis=1).tolist() == [name == "b" for name in NAMES]


@pytest.mark.parametrize("kind", [ExhaustiveSelector, StepwiseGAICSelector])
def test_gamlss_has_a_block_for_each_parameter(kind):
    table = kind(GAMLSSRegressor()).fit(X, Y["real"]).coefficients(X_NEW, Y_NEW["real"])
    results = sm.OLS(Y_NEW["real"], DESIGN).fit()
    assert table.index.tolist() == [*(("mu", name) for name in NAMES), ("sigma", NAMES[0])]
    np.testing.assert_allclose(table.loc["mu", "estimate"], results.params, rtol=1e-5)
    errors = results.bse * np.sqrt(295 / 300)
    np.testing.assert_allclose(table.loc["mu", "std_error"], errors, rtol=1e-4)


def test_a_penalised_model_is_refused():
    selector = ExhaustiveSelector(LogisticRegression()).fit(X, Y["binary"])
    with pytest.raises(ValueError, match="need a maximum-likelihood model"):
        selector.coefficients(X_NEW, Y_NEW["binary"])


@pytest.mark.parametrize("n_rows", [100, 20_000])
def test_it_warns_of_the_rows_that_the_search_saw(n_rows):
    X, targets = simulate(2, 2 * n_rows)
    y, seen = targets["binary"], np.arange(n_rows)
    selector = ExhaustiveSelector(unpenalised_logistic()).fit(X.iloc[seen], y[seen])
    for rows in seen, seen[::-1], seen[::2], np.arange(2 * n_rows):
        with pytest.warns(UserWarning, match="too narrow.*held out"):
            selector.coefficients(X.iloc[rows].reset_index(drop=True), y[rows])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("step", [0.01, 0.1, 0.3, 1, 100])
def test_new_rows_that_repeat_by_chance_give_no_warning(step):
    X, targets = simulate(3, 2000)
    X[["a", "b"]], y = (X[["a", "b"]] / step).round(), targets["binary"]
    selector = ExhaustiveSelector(unpenalised_logistic()).fit(X[:1000], y[:1000])
    assert selector.coefficients(X[1000:], y[1000:]).notna().all(axis=None)


def test_the_summary_in_text_and_in_a_notebook():
    named = X.rename(columns={"a": "<b>a</b>"})
    selector = StepwiseGAICSelector(unpenalised_logistic())
    assert "mathjax_ignore" not in selector._repr_html_()
    text = selector.fit(named, Y["binary"].map({0: "no", 1: "yes"})).summary()
    assert f"300 rows, with {Y['binary'].sum()} events (y = yes)." in text
    assert "(the AIC)" in text
    assert selector.fit_time_ > 0
    html = selector._repr_html_().partition("mathjax_ignore")[2]
    assert html.count('class="dataframe"') == 2
    assert "&lt;b&gt;a&lt;/b&gt;" in html
    assert "<b>a</b>" not in html
    with config_context(display="text"):
        assert not hasattr(selector, "_repr_html_")
    cox = ExhaustiveSelector(StatsmodelsEstimator(sm.PHReg)).fit(X, Y["time"])
    assert cox.n_events_ == Y["time"][:, 1].sum()
    assert "(intercept)" not in cox.summary()
