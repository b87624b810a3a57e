import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    PoissonRegressor,
    QuantileRegressor,
)
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sklearn_fsa._models.statsmodels import StatsmodelsEstimator

from ..datasets import load, reference
from ..versions import IS_OLD_SKLEARN, broken_binary_checks

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")

families, links = sm.families, sm.families.links


def glm(family, model=sm.GLM, **params):
    return StatsmodelsEstimator(model, model_params={"family": family, **params})


def gee(family):
    return glm(family, sm.GEE, cov_struct=sm.cov_struct.Exchangeable())


# For each model: the estimator, its target in `simulate`, and the same fit in statsmodels.
MODELS = {
    "OLS": (StatsmodelsEstimator(sm.OLS), "real", lambda y, X, g: sm.OLS(y, X).fit()),
    "WLS": (StatsmodelsEstimator(sm.WLS), "real", lambda y, X, g: sm.WLS(y, X).fit()),
    "GLM": (
        glm(families.Gamma(links.Log())),
        "positive",
        lambda y, X, g: sm.GLM(y, X, families.Gamma(links.Log())).fit(tol=1e-12),
    ),
    "Logit": (StatsmodelsEstimator(sm.Logit), "binary", lambda y, X, g: sm.Logit(y, X).fit()),
    "Poisson": (StatsmodelsEstimator(sm.Poisson), "count", lambda y, X, g: sm.Poisson(y, X).fit()),
    "GEE": (
        gee(families.Poisson()),
        "count",
        lambda y, X, g: sm.GEE(
            y, X, g, family=families.Poisson(), cov_struct=sm.cov_struct.Exchangeable()
        ).fit(),
    ),
    "MixedLM": (
        StatsmodelsEstimator(sm.MixedLM),
        "real",
        lambda y, X, g: sm.MixedLM(y, X, g).fit(reml=False, method="nm"),
    ),
    "PHReg": (
        StatsmodelsEstimator(sm.PHReg),
        "survival",
        lambda y, X, g: sm.PHReg(y[:, 0], X.drop(columns="const"), y[:, 1], ties="efron").fit(),
    ),
    "QuantReg": (
        StatsmodelsEstimator(sm.QuantReg, fit_params={"q": 0.7}),
        "real",
        lambda y, X, g: sm.QuantReg(y, X).fit(q=0.7, p_tol=1e-9, max_iter=5000),
    ),
    "NegativeBinomial": (
        StatsmodelsEstimator(sm.NegativeBinomial),
        "count",
        lambda y, X, g: sm.NegativeBinomial(y, X).fit(maxiter=500, gtol=1e-7),
    ),
    "ZeroInflatedPoisson": (
        StatsmodelsEstimator(sm.ZeroInflatedPoisson),
        "count",
        lambda y, X, g: sm.ZeroInflatedPoisson(y, X).fit(maxiter=500, gtol=1e-7),
    ),
}
every_model = pytest.mark.parametrize("name", MODELS)


def simulate(name, n_rows=151):
    """Return a fresh estimator, X, y and the groups that it needs. Only a and b matter."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(1, [1, 2, 0.5], size=(n_rows, 3)), columns=["a", "b", "c"])
    groups = np.arange(n_rows) // 13
    signal = (0.6 * X["a"] - 0.3 * X["b"]).to_numpy() + 0.4 * rng.normal(size=n_rows)[groups]
    targets = {
        "real": signal + 0.5 * rng.normal(size=n_rows),
        "positive": rng.gamma(5, np.exp(signal) / 5),
        "binary": (2 * signal + rng.logistic(size=n_rows) > 0.5).astype(int),
        "count": rng.poisson(np.exp(1 + signal)) * (rng.random(n_rows) < 0.85),
        "survival": np.column_stack(
            [np.ceil(20 * rng.exponential(np.exp(-signal))), rng.random(n_rows) < 0.8]
        ),
    }
    estimator, target, _ = MODELS[name]
    clustered = name in ("GEE", "MixedLM")
    return clone(estimator), X, targets[target], groups if clustered else None


def mean(model, X, **offset):
    return model.predict_proba(X, **offset) if is_classifier(model) else model.predict(X, **offset)


class Binomial(families.Binomial):
    def __repr__(self):
        return "Binomial()"  # The default has an address, which would put one in the tests' names.


@parametrize_with_checks(
    [StatsmodelsEstimator(sm.OLS), glm(Binomial())],
    expected_failed_checks=lambda model: broken_binary_checks() if is_classifier(model) else {},
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("StatsmodelsEstimator", StatsmodelsEstimator(sm.OLS))


def test_statsmodels_is_imported_lazily():
    code = "import sys, sklearn_fsa._models.statsmodels; sys.exit('statsmodels' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@every_model
def test_agrees_with_a_direct_fit(name):
    model, X, y, groups = simulate(name)
    model.fit(X, y, groups=groups)
    direct = MODELS[name][2](y, sm.add_constant(X), groups)
    assert model.converged_
    assert model.results_.model.exog_names == direct.model.exog_names
    assert_allclose(model.results_.params, direct.params, atol=1e-4)
    assert_allclose(model.results_.bse, direct.bse, rtol=1e-3)
    if name == "PHReg":
        assert_allclose(model.coef_, direct.params, atol=1e-7)
        assert_allclose(model.predict(X), (X - X.mean()) @ direct.params, atol=1e-7)
    else:
        assert_allclose(model.coef_, direct.params[X.columns], atol=1e-4)
        assert model.intercept_ == pytest.approx(direct.params["const"], abs=1e-4)
        predicted = mean(model, X[:9])[:, 1] if name == "Logit" else model.predict(X[:9])
        assert_allclose(predicted, direct.predict(sm.add_constant(X)[:9]), rtol=1e-4, atol=1e-4)
    restored = pickle.loads(pickle.dumps(model))
    assert restored.score(X, y) == model.score(X, y) > 0.2


# -2 * logLik(m), its df and BIC(m) in R 4.5.3, for the model m in each comment.
@pytest.mark.parametrize(
    ("model", "table", "target", "columns", "expected"),
    [
        # glm(mpg ~ wt + hp, inverse.gaussian("log"))
        (
            glm(families.InverseGaussian(links.Log())),
            "mtcars",
            "mpg",
            ["wt", "hp"],
            (141.306156668, 4, 155.169100279),
        ),
        # glm(am ~ wt + mpg, binomial("probit"))
        (
            StatsmodelsEstimator(sm.Probit),
            "mtcars",
            "am",
            ["wt", "mpg"],
            (17.4551191916, 3, 27.8523269),
        ),
        # glm(Days ~ ., poisson)
        (glm(families.Poisson()), "quine", "Days", slice(None), (2285.18363029, 7, 2320.06887664)),
        (
            StatsmodelsEstimator(sm.Poisson),
            "quine",
            "Days",
            slice(None),
            (2285.18363029, 7, 2320.06887664),
        ),
        # MASS::glm.nb(Days ~ .)
        (
            StatsmodelsEstimator(sm.NegativeBinomial),
            "quine",
            "Days",
            slice(None),
            (1093.15101829, 8, 1133.01987126),
        ),
        # nlme::lme(mpg ~ wt + hp, random = ~ 1 | cyl, method = "ML")
        (
            StatsmodelsEstimator(sm.MixedLM),
            "mtcars",
            "mpg",
            ["wt", "hp"],
            (148.588839103, 5, 165.917518617),
        ),
        # survival::coxph(Surv(time, status) ~ age + sex + ph.ecog)
        (
            StatsmodelsEstimator(sm.PHReg),
            "lung",
            ["time", "status"],
            ["age", "sex", "ph.ecog"],
            (1320.9196771, 3, 1335.97151661),
        ),
    ],
)
def test_likelihood_has_the_constants_of_r(model, table, target, columns, expected):
    X, y = load(table, target)
    model.fit(X[columns], y, groups=X["cyl"] if model._traits().takes_groups else None)
    bic = model.deviance_ + np.log(model.n_observations_) * model.df_
    assert_allclose((model.deviance_, model.df_, bic), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "case", "columns", "weight"),
    [
        (StatsmodelsEstimator(sm.OLS), "mtcars_wt_qsec_am", ["wt", "qsec", "am"], None),
        (StatsmodelsEstimator(sm.GLM), "mtcars_wt_qsec_am", ["wt", "qsec", "am"], None),
        (StatsmodelsEstimator(sm.OLS), "mtcars_weighted_by_carb", ["wt", "qsec", "am"], "carb"),
        (StatsmodelsEstimator(sm.GLM), "mtcars_weighted_by_carb", ["wt", "qsec", "am"], "carb"),
        (glm(families.Gamma(links.Log())), "mtcars_gamma", ["wt", "hp"], None),
    ],
)
def test_aic_of_r(model, case, columns, weight):
    X, y = load("mtcars", "mpg")
    model.fit(X[columns], y, sample_weight=X.get(weight))
    assert model.deviance_ + 2 * model.df_ == pytest.approx(
        reference("criteria")[case]["aic"], 1e-10
    )


def test_precision_weights_of_wls():
    X, y = load("mtcars", "mpg")
    model = StatsmodelsEstimator(sm.WLS, model_params={"weights": X["carb"]})
    # lm(mpg ~ wt + hp, weights = carb)
    assert model.fit(X[["wt", "hp"]], y).deviance_ == pytest.approx(143.95934213, 1e-10)
    model.fit(X[["wt", "hp"]], y, sample_weight=np.full(32, 1.5))
    assert model.deviance_ == pytest.approx(1.5 * 143.95934213, 1e-10)
    with pytest.raises(ValueError, match="cannot follow a split"):
        model.fit(X[:20], y[:20])


def test_cox_null_model_and_concordance_of_r():
    X, y = load("lung", ["time", "status"])
    X = X[["age", "sex", "ph.ecog"]]
    null = StatsmodelsEstimator(sm.PHReg)._fit_null(y)
    assert (null.deviance_, null.df_) == (pytest.approx(1350.04874664, 1e-10), 0)
    assert StatsmodelsEstimator(sm.PHReg).fit(X, y).score(X, y) == pytest.approx(0.641911764706)


def test_quasi_likelihood_of_geepack():
    X, y = load("respiratory", "outcome")
    model = gee(families.Binomial()).fit(X[["treat", "baseline"]], y, groups=X["subject"])
    qicu = model._quasi_deviance(X[["treat", "baseline"]], y)[0] + 2 * model.n_coefficients_
    assert qicu == pytest.approx(reference("criteria")["respiratory_gee"]["qicu"], 1e-9)
    assert (
        model._traits().has_fixed_scale
        and not model._traits().is_maximum_likelihood
        and np.isnan(model.deviance_)
    )

    # QIC(geeglm(y ~ wt + hp, family, id = cyl))["Quasi Lik"]
    X, mpg = load("mtcars", "mpg")
    cases = [(families.Gaussian(), mpg, -97.52387737), (families.Poisson(), X["carb"], 10.44929838)]
    for family, y, expected in cases:
        model = glm(family, sm.GEE).fit(X[["wt", "hp"]], y, groups=X["cyl"])
        quasi_deviance, pearson = model._quasi_deviance(X[["wt", "hp"]], y)
        assert quasi_deviance == pytest.approx(-2 * expected, 1e-8)
        assert pearson == pytest.approx(np.sum(model.results_.resid_pearson**2))


def test_quantile_likelihood_is_asymmetric_laplace():
    model, X, y, _ = simulate("QuantReg")
    residuals = y - QuantileRegressor(quantile=0.7, alpha=0).fit(X, y).predict(X)

    def deviance(scale):
        return (
            -2 * stats.laplace_asymmetric(np.sqrt(0.7 / 0.3), scale=scale).logpdf(residuals).sum()
        )

    best = optimize.minimize_scalar(deviance, bounds=(0.01, 10))
    assert (model.fit(X, y).deviance_, model.df_) == (pytest.approx(best.fun, 1e-6), 4)


@every_model
def test_null_model(name):
    model, X, y, groups = simulate(name)
    null = clone(model)._fit_null(y, groups=groups)
    if name not in ("PHReg", "QuantReg"):
        direct = MODELS[name][2](y, sm.add_constant(X)[["const"]], groups)
        assert null.intercept_ == pytest.approx(direct.params["const"], abs=1e-4)
    constant = clone(model).fit(0 * X + 0.1, y, groups=groups)
    assert_array_equal([constant.deviance_, constant.df_], [null.deviance_, null.df_])
    assert_array_equal(mean(null, X[[]]), mean(constant, X))
    assert model.fit(X, y, groups=groups).df_ == null.df_ + 3


@every_model
def test_scale_and_redundant_columns_do_not_matter(name):
    model, X, y, groups = simulate(name)
    X["b"] = (X["b"] * 1024).round() / 1024  # Then adding 1e9 is exact.
    plain = clone(model).fit(X, y, groups=groups)
    hard = X.assign(a=X["a"] * 1e9, b=X["b"] + 1e9, total=X["b"] + X["c"], zero=0, twin=X["c"])
    model.fit(hard, y, groups=groups)
    assert model.df_ == plain.df_
    assert_allclose(model.deviance_, plain.deviance_, rtol=1e-8)
    assert_allclose(model.coef_, [*plain.coef_ * [1e-9, 1, 1], 0, 0, 0], rtol=1e-6)
    assert_allclose(mean(model, hard), mean(plain, X), rtol=1e-6, atol=1e-6)
    names = model.results_.model.exog_names
    assert {"scale(a)", "scale(b)", "c"} <= set(names) and "twin" not in names
    slope = names.index("scale(b)")
    tvalues = [np.asarray(fitted.results_.tvalues)[slope] for fitted in (model, plain)]
    assert_allclose(*tvalues, rtol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_variance_near_zero_is_no_worse_than_none(seed):
    rng = np.random.default_rng(seed)
    X, y, groups = rng.normal(size=(120, 3)), rng.normal(size=120), rng.integers(10, size=120)
    mixed = StatsmodelsEstimator(sm.MixedLM).fit(X, y, groups=groups)
    assert -5 < mixed.deviance_ - StatsmodelsEstimator(sm.OLS).fit(X, y).deviance_ < 1e-6


def test_longley():
    X, y = load("longley", "Employed")
    standard = np.column_stack([np.ones(16), (X - X.mean()) / X.std()])
    expected = np.linalg.lstsq(standard, y)[0][1:] / X.std()
    assert_allclose(StatsmodelsEstimator(sm.OLS).fit(X, y).coef_, expected, rtol=1e-10)


@every_model
def test_whole_weights_repeat_rows(name):
    model, X, y, groups = simulate(name)
    weights = np.random.default_rng(1).integers(3, size=len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    repeated = clone(model).fit(
        X.iloc[rows], y[rows], groups=None if groups is None else groups[rows]
    )
    model.fit(X, y, sample_weight=weights, groups=groups)
    assert_allclose(model.deviance_, repeated.deviance_, rtol=1e-10)
    assert_allclose(model.results_.bse, repeated.results_.bse, rtol=1e-6)
    assert model.n_observations_ == repeated.n_observations_
    if name == "QuantReg" and IS_OLD_SKLEARN:
        pytest.skip("d2_pinball_score takes its quantile in another way when it has weights.")
    assert model.score(X, y, weights) == pytest.approx(repeated.score(X.iloc[rows], y[rows]))


@every_model
def test_fractional_weights(name):
    model, X, y, groups = simulate(name)
    weights = np.random.default_rng(1).integers(4, size=len(y))
    if name in ("OLS", "WLS", "GLM", "Logit", "Poisson"):
        whole = clone(model).fit(X, y, sample_weight=weights)
        model.fit(X, y, sample_weight=weights / 2)
        assert_allclose([2 * model.deviance_, model.df_], [whole.deviance_, whole.df_], rtol=1e-10)
        assert_allclose(model.coef_, whole.coef_, atol=1e-6)
    else:
        with pytest.raises(ValueError, match="must be whole numbers"):
            model.fit(X, y, sample_weight=weights / 2, groups=groups)


@every_model
def test_offset_is_in_fit_score_and_prediction(name):
    model, X, y, groups = simulate(name)
    plain = clone(model).fit(X, y, groups=groups)
    offset = 0.5 * (X["c"] - X["c"].mean())
    model.fit(X, y, groups=groups, offset=offset)
    assert_allclose(model.coef_, plain.coef_ - [0, 0, 0.5], atol=1e-4)
    assert_allclose(model.deviance_, plain.deviance_, rtol=1e-6)
    assert_allclose(mean(model, X, offset=offset), mean(plain, X), rtol=1e-4, atol=1e-4)
    assert model.score(X, y, offset=offset) == pytest.approx(plain.score(X, y), abs=1e-5)
    with pytest.raises(ValueError, match="need offset too"):
        model.predict(X)


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("OLS", LinearRegression()),
        ("Poisson", PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)),
        ("GLM", GammaRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)),
    ],
)
def test_score_is_that_of_scikit_learn(name, twin):
    model, X, y, _ = simulate(name)
    scores = [each.fit(X[:99], y[:99]).score(X[99:], y[99:]) for each in (model, twin)]
    assert_allclose(*scores, rtol=1e-6)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1)])
def test_text_columns_and_labels(labels):
    X, y = load("birthwt", "low")
    X = X[["lwt", "race"]]
    dummies = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float))
    direct = sm.Logit(y, dummies).fit()
    model = StatsmodelsEstimator(sm.Logit).fit(X, np.array(labels)[y])
    assert model.results_.params.index.tolist() == ["const", "lwt", "race[other]", "race[white]"]
    assert_allclose(model.decision_function(X), direct.fittedvalues, atol=1e-8)
    assert_array_equal(model.predict(X), np.array(labels)[(direct.predict() > 0.5).astype(int)])
    with pytest.warns(UserWarning, match="'green'"):
        model.predict(X.assign(race="green"))


def test_three_classes():
    X, y = load("birthwt", "race")
    X = X[["lwt", "smoke"]]
    model = StatsmodelsEstimator(sm.MNLogit).fit(X, y)
    direct = sm.MNLogit(y, sm.add_constant(X)).fit()
    assert (model.deviance_, model.df_) == (pytest.approx(-2 * direct.llf), 6)
    assert_allclose(model.predict_proba(X), direct.predict(), atol=1e-8)
    assert_allclose(model.coef_, direct.params[1:].T, atol=1e-8)
    assert_allclose(model.results_.params, direct.params, atol=1e-8)


@pytest.mark.parametrize("model", [StatsmodelsEstimator(sm.Logit), glm(families.Binomial())])
@pytest.mark.parametrize(
    ("x", "limit"), [([1, 2, 3, 4, 5, 6], 0), ([0, 0, 1, 1, 2, 2], 4 * np.log(2))]
)
def test_separation_is_scored_at_its_limit(model, x, limit):
    with pytest.warns(ConvergenceWarning, match="separate"):
        model.fit(np.c_[x], [0, 0, 0, 1, 1, 1])
    assert not model.converged_
    assert model.deviance_ == pytest.approx(limit, abs=1e-6)


@pytest.mark.parametrize("y", [[1.0, 3, 5, 7], [2.0, 2, 2, 2]])
@pytest.mark.parametrize("model", [sm.OLS, sm.QuantReg])
def test_an_exact_fit_has_a_finite_deviance(model, y):
    assert np.isfinite(StatsmodelsEstimator(model).fit([[0], [1], [2], [3]], y).deviance_)


class CustomOLS(sm.OLS):
    pass


@pytest.mark.parametrize(
    ("model", "family", "likelihood"),
    [
        (StatsmodelsEstimator(sm.OLS, fit_params={"cov_type": "HC3"}), "gaussian", True),
        (StatsmodelsEstimator(sm.GLM), "gaussian", True),
        (StatsmodelsEstimator(sm.Logit), "binomial", True),
        (StatsmodelsEstimator(sm.Poisson), "poisson", True),
        (glm(families.Binomial()), "binomial", True),
        (glm(families.Gamma(links.Log())), "gamma", True),
        (glm(families.Gamma()), None, True),
        (glm(families.Binomial(links.CLogLog())), None, True),
        (glm(families.Poisson(), var_weights=[1, 2]), None, True),
        (StatsmodelsEstimator(sm.GLM, fit_params={"maxiter": 1}), None, True),
        (StatsmodelsEstimator(sm.Probit), None, True),
        (StatsmodelsEstimator(CustomOLS), None, True),
        (StatsmodelsEstimator(sm.MixedLM, fit_params={"reml": True}), None, False),
        (StatsmodelsEstimator(sm.RLM), None, False),
        (glm(families.Tweedie(var_power=1.5)), None, False),
        (gee(families.Poisson()), None, False),
    ],
)
def test_what_the_engines_are_told(model, family, likelihood):
    traits = model._traits()
    assert (traits.family and traits.family.name, traits.is_maximum_likelihood) == (
        family,
        likelihood,
    )


def test_fit_changes_no_parameter():
    model, X, y, groups = simulate("GEE")
    with pytest.raises(NotFittedError):
        _ = model.results_
    model.fit(X, y, groups=groups)
    assert model.results_.cov_struct.dep_params != model.model_params["cov_struct"].dep_params == 0


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (StatsmodelsEstimator("OLS"), {}, "must be a statsmodels regression class"),
        (StatsmodelsEstimator(LinearRegression), {}, "must be a statsmodels regression class"),
        (StatsmodelsEstimator(sm.OLS, fit_params=3), {}, "must be a dict"),
        (StatsmodelsEstimator(sm.GEE), {}, "needs the cluster of each row"),
        (StatsmodelsEstimator(sm.OLS), {"groups": [1, 1, 2, 2]}, "takes no groups"),
        (StatsmodelsEstimator(sm.MNLogit), {"offset": [1, 1, 2, 2]}, "takes no offset"),
        (StatsmodelsEstimator(sm.Logit), {}, "Only binary classification"),
        (StatsmodelsEstimator(sm.PHReg), {}, "two columns, time and event"),
        (StatsmodelsEstimator(sm.PHReg), {"y": [[5, 1], [6, 2], [7, 1], [8, 2]]}, "1 for an event"),
        (StatsmodelsEstimator(sm.GLM), {"y": [2, 2, 2, 2]}, "y is constant"),
        (StatsmodelsEstimator(sm.Poisson), {"y": [1, -1, 2, 3]}, "needs y >= 0"),
        (glm(families.Gamma(links.Log())), {}, "needs y > 0"),
        (glm(families.Poisson(), exposure=[1, 2, 3, 4]), {}, r"offset=np.log\(exposure\)"),
        (StatsmodelsEstimator(sm.OLS), {"X": pd.DataFrame({"w": [1, 2, np.nan, 4]})}, "NaN in 'w'"),
    ],
)
def test_bad_input(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": [[0], [1], [2], [4]], "y": [0, 2, 1, 2]} | arguments)
