"""The engine for probit and complementary log-log models, and for binomial counts."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold, cross_val_score

from sklearn_fsa import ExhaustiveSelector, FeasibleSolutionSelector, StatsmodelsEstimator
from sklearn_fsa._engines.binomial.kernel import LINKS, Outcomes, expand

from ..datasets import load
from ..oracle import assert_top, simulate

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore:The empty model")
links = sm.families.links
every_link = pytest.mark.parametrize("link", [links.Probit(), links.CLogLog()], ids=LINKS[1:])
SUBSETS = [s for size in range(1, 5) for s in combinations(range(4), size)]


def binomial(link, **fit_params):
    family = sm.families.Binomial(link)
    return StatsmodelsEstimator(sm.GLM, model_params={"family": family}, fit_params=fit_params)


def each_subset(score):
    return {tuple(f"x{c}" for c in subset): score(list(subset)) for subset in SUBSETS}


@pytest.mark.parametrize(
    ("link", "distribution"), list(enumerate([stats.logistic, stats.norm, stats.gumbel_l]))
)
@pytest.mark.parametrize("is_success", [True, False])
def test_rows_keep_their_digits_in_both_tails(link, distribution, is_success):
    etas, weights = np.linspace(-30, 30 if link < 2 else 6, 361), np.eye(2)[1 - is_success, :, None]
    trials, found = Outcomes(link, *weights, np.zeros(1), 0.0), []
    for shift in -1e-5, 1e-5, 0:
        found.append([np.zeros(shape) for shape in (361, (361, 1), (361, 1, 1))])
        expand(
            trials, np.ones((1, 1)), np.empty((361, 0), np.intp), etas[:, None] + shift, *found[-1]
        )
    values, slopes, curvatures = map(np.ravel, found[-1])
    expected = distribution.logcdf(etas) if is_success else distribution.logsf(etas)
    assert_allclose(values, expected, rtol=1e-12, atol=2e-14)
    assert_allclose(np.abs(slopes), np.exp(distribution.logpdf(etas) - expected), rtol=1e-11)
    assert_allclose(curvatures, np.ravel(found[0][1] - found[1][1]) / 2e-5, rtol=1e-5, atol=1e-8)


@every_link
@pytest.mark.parametrize("has_counts", [False, True])
def test_criteria_are_those_of_statsmodels(link, has_counts):
    X, y = simulate("binomial", 150, 4, 5)
    rng = np.random.default_rng(0)
    weights, offset = rng.integers(1, 4, 150), rng.normal(size=150) / 4
    if has_counts:
        y = np.column_stack([y + rng.integers(3, size=150), rng.integers(1, 4, 150)])

    def aic(columns):
        family = sm.families.Binomial(link)
        model = sm.GLM(y, sm.add_constant(X[:, columns]), family, offset, freq_weights=weights)
        return model.fit(tol=1e-12).aic

    selector = ExhaustiveSelector(binomial(link), scoring="aic", n_best=3)
    assert selector.fit(X, y, weights, offset=offset).engine_ == "binomial"
    assert_top(selector, each_subset(aic))


@every_link
@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss", "accuracy", None])
def test_folds_are_those_of_cross_val_score(link, scoring):
    X, y = simulate("binomial", 150, 4, 5)
    if scoring is None:
        y = np.column_stack([y + np.arange(150) % 2, np.arange(150) % 3])
    model, cv = binomial(link), KFold(3)
    selector = ExhaustiveSelector(model, scoring=scoring, cv=cv, n_best=3).fit(X, y)
    assert selector.engine_ == "binomial"
    for features, score in selector.results_[["features", "score"]].to_numpy():
        columns = X[:, [int(name[1:]) for name in features]]
        expected = cross_val_score(model, columns, y, scoring=scoring, cv=cv).mean()
        assert score == pytest.approx(expected, 1e-8)


def test_probit_of_r():
    X, y = load("mtcars", "am")
    selector = ExhaustiveSelector(StatsmodelsEstimator(sm.Probit), scoring="bic")
    # BIC(glm(am ~ wt + mpg, binomial("probit")))
    scores = selector.fit(X[["wt", "mpg"]], y).results_.set_index("size")["score"]
    assert selector.engine_ == "binomial" and scores[2] == pytest.approx(27.8523269, 1e-8)


@every_link
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_separation_is_scored_at_its_limit(link):
    selector = ExhaustiveSelector(binomial(link), scoring="aic")
    selector.fit(np.c_[[0, 0, 0, 1, 1, 1]], [0, 1, 0, 1, 1, 1])
    assert selector.optimal_ and "separat" in selector.results_["note"][0]
    assert selector.best_score_ == pytest.approx(4 - 2 * np.log(4 / 27), abs=1e-8)


def test_interactions_agree_with_refits():
    X, y = simulate("binomial", 150, 4, 5)
    ours, theirs = (
        FeasibleSolutionSelector(model, interactions=True, random_state=0).fit(X, y)
        for model in (binomial(links.Probit()), binomial(links.Probit(), maxiter=199))
    )
    assert ours.engine_ == "binomial" and ours.best_features_ == theirs.best_features_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, 1e-7)
