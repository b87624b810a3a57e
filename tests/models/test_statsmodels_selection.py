"""statsmodels models inside the selectors."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm

from sklearn_fsa import ExhaustiveSelector, FeasibleSolutionSelector, StatsmodelsEstimator

from ..oracle import MODELS, assert_top, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")
GROUPS = np.arange(150) % 15


def each_subset(score, X):
    subsets = [subset for size in (1, 2, 3) for subset in combinations(range(3), size)]
    return {tuple(f"x{c}" for c in s): score(sm.add_constant(X[:, s])) for s in subsets}


@pytest.mark.parametrize(
    ("family", "model", "settings", "engine"),
    [
        ("gaussian", sm.OLS, None, "least_squares"),
        ("binomial", sm.GLM, {"family": sm.families.Binomial()}, "glm"),
        ("poisson", sm.GLM, {"family": sm.families.Poisson()}, "glm"),
        ("gamma", sm.GLM, {"family": sm.families.Gamma(sm.families.links.Log())}, "glm"),
        ("multinomial", sm.MNLogit, None, "refit"),
    ],
)
def test_usual_models_score_as_scikit_learns(family, model, settings, engine):
    X, y = simulate(family, 150, 4, 5)
    selector = ExhaustiveSelector(StatsmodelsEstimator(model, model_params=settings)).fit(X, y)
    expected = ExhaustiveSelector(MODELS[family]).fit(X, y)
    assert selector.engine_ == engine
    np.testing.assert_allclose(selector.results_["score"], expected.results_["score"], rtol=1e-8)
    np.testing.assert_allclose(selector.predict(X), expected.predict(X), rtol=1e-4)


def test_mixed_models_are_compared_by_maximum_likelihood():
    X, y = simulate("gaussian", 150, 3, 5)
    y = y + np.sin(GROUPS)
    selector = ExhaustiveSelector(StatsmodelsEstimator(sm.MixedLM)).fit(X, y, groups=GROUPS)
    assert_top(
        selector, each_subset(lambda Z: sm.MixedLM(y, Z, GROUPS).fit(reml=False).aic, X), rel=1e-6
    )


@pytest.mark.parametrize("model", [sm.NegativeBinomial, sm.ZeroInflatedPoisson])
def test_count_models(model):
    X, y = simulate("poisson", 150, 3, 5)
    y = 3 * y * (np.arange(150) % 3 > 0)

    def aic(Z):
        fitted = model(y, Z).fit(disp=0, maxiter=500)
        return 2 * len(fitted.params) - 2 * fitted.llf

    assert_top(
        ExhaustiveSelector(StatsmodelsEstimator(model)).fit(X, y), each_subset(aic, X), rel=1e-6
    )


def test_qicu_has_one_scale_for_all_candidates():
    X, y = simulate("gaussian", 150, 3, 5)
    scale = sm.GEE(y, sm.add_constant(X), GROUPS).fit().scale
    scores = each_subset(lambda Z: sm.OLS(y, Z).fit().ssr / scale + 2 * Z.shape[1], X)
    assert_top(
        ExhaustiveSelector(StatsmodelsEstimator(sm.GEE), scoring="qicu").fit(X, y, groups=GROUPS),
        scores,
    )


def test_quantile_regression():
    X, y = simulate("gaussian", 150, 4, 5)
    y = 3 * X[:, 2] + y / 4
    estimator = StatsmodelsEstimator(sm.QuantReg, fit_params={"q": 0.8})
    selector = FeasibleSolutionSelector(estimator, n_features_to_select=1).fit(X, y)
    residuals = sm.QuantReg(y, sm.add_constant(X[:, 2])).fit(0.8).resid
    pinball = np.mean(residuals * (0.8 - (residuals < 0)))
    laplace_aic = 4 - 2 * 150 * (np.log(0.8 * 0.2) - 1 - np.log(pinball))
    assert (selector.best_features_, selector.best_score_) == (("x2",), pytest.approx(laplace_aic))


def test_a_callable_can_read_the_results():
    X, y = simulate("gaussian", 150, 3, 5)
    selector = ExhaustiveSelector(
        StatsmodelsEstimator(sm.OLS),
        scoring=lambda fitted, X, y: fitted.results_.fvalue,
        cv="train",
    )
    scores = each_subset(lambda Z: sm.OLS(y, Z).fit().fvalue, X)
    assert_top(selector.fit(X, y), scores, greater_is_better=True)
