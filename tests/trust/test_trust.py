import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeRegressor

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    GroupSubsetSelector,
    PhalanxEnsembleClassifier,
    StepwiseGAICSelector,
    permutation_test,
    selection_stability,
    unpenalised_logistic,
)

pytestmark = pytest.mark.filterwarnings("ignore:The empty model")

OLS = LinearRegression()


def best(size=1, model=OLS, **settings):
    return ExhaustiveSelector(model, n_features_to_select=size, **settings)


def planted(n_rows=80, effect=1.5, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    return X, effect * X["b"].to_numpy() + rng.normal(size=n_rows)


@pytest.fixture
def fits(monkeypatch):
    """The arguments of every fit of an ExhaustiveSelector."""
    calls, fit = [], ExhaustiveSelector.fit

    def recording(selector, X, y, **params):
        calls.append({"X": X, "y": y, "cv": selector.cv, **params})
        return fit(selector, X, y, **params)

    monkeypatch.setattr(ExhaustiveSelector, "fit", recording)
    return calls


@pytest.mark.slow
def test_the_level_on_noise_where_the_usual_test_fails():
    n_rejected = n_naive = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(30, 10)), rng.normal(size=30)
        result = permutation_test(best(scoring="rss"), X, y, n_permutations=19, random_state=seed)
        n_rejected += result.pvalue <= 0.05
        n_naive += stats.f.sf(28 * (30 * y.var() / result.score - 1), 1, 28) <= 0.05
    assert 0.02 <= n_rejected / 300 <= 0.09
    assert n_naive / 300 > 0.3


@pytest.mark.parametrize(
    ("selector", "chosen"),
    [
        (best(), "b"),
        (best(scoring="r2"), "b"),
        (best(scoring="adj_r2"), "b"),
        (FeasibleSolutionSelector(OLS, n_starts=2), "b"),
        (GroupSubsetSelector(OLS, feature_groups={"ab": ["a", "b"]}), "ab"),
        (StepwiseGAICSelector(OLS, scope="a + poly(b, 2) + c"), "poly(b, 2)"),
        (StepwiseGAICSelector(GAMLSSRegressor(), scope="a + b | b", penalty="bic"), "b"),
        (PhalanxEnsembleClassifier(LogisticRegression(), cv=2, n_simulations=50), "b"),
        (PhalanxEnsembleClassifier(LogisticRegression(), cv=2, scoring="rkl"), "b"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_estimator_finds_a_planted_effect(selector, chosen):
    X, y = planted()
    y = y > 1 if isinstance(selector, PhalanxEnsembleClassifier) else y
    assert permutation_test(selector, X, y, n_permutations=19, random_state=0).pvalue == 0.05
    stability = selection_stability(selector, X, y, n_resamples=8, random_state=0)
    assert (stability.units.index[0], stability.units.max()) == (chosen, 1)
    assert not hasattr(selector, "n_features_in_")


def test_the_whole_search_is_repeated_and_counted(fits):
    X, y = planted(effect=0.1)
    result = permutation_test(best(scoring="rss"), X, y, n_permutations=30, random_state=0)
    least = [min(80 * c["y"].var() * (1 - X.corrwith(pd.Series(c["y"])) ** 2)) for c in fits]
    assert_allclose([result.score, *result.permuted_scores], least)
    assert result.pvalue == np.mean(np.array(least) <= least[0])
    assert all(sorted(call["y"]) == sorted(y) for call in fits)


def test_ties_count_against_the_data():
    X, y = planted(effect=0)
    assert permutation_test(best((0, 1), scoring="bic"), X, y, n_permutations=9).pvalue == 1


def confounded(seed):
    """b is a noisy copy of the fixed feature, and has no effect of its own."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(40, 6))
    X = pd.DataFrame(z).add_prefix("z").assign(b=z[:, 0] + 0.5 * rng.normal(size=40))
    return X, 3 * z.sum(axis=1) + rng.normal(size=40)


@pytest.mark.slow
@pytest.mark.parametrize("effect", [0, 0.5, 3])
def test_beyond_continuous_fixed_features_it_matches_the_partial_f_test(effect):
    X, y = confounded(1)
    y, fixed = y + effect * X["b"], X.columns[:6].tolist()
    rss = [np.linalg.lstsq(X[c].assign(one=1), y)[1][0] for c in (fixed, X.columns)]
    expected = stats.f.sf(32 * (rss[0] / rss[1] - 1), 1, 32)
    pvalue = permutation_test(best(fixed_features=fixed), X, y, random_state=0).pvalue
    assert abs(pvalue - expected) <= 3 * np.sqrt(expected * (1 - expected) / 199) + 1 / 200


def test_a_scope_holds_its_fixed_terms():
    X, y = planted(effect=0)
    X = X.assign(c=X["a"] ** 2 + 0.1 * X["c"])
    y = y + 5 * X["a"] ** 2
    selector = StepwiseGAICSelector(OLS, scope="b + c", fixed_features="poly(a, 2)")
    assert permutation_test(selector, X, y, n_permutations=19, random_state=0).pvalue > 0.1


def test_y_and_its_offset_move_within_levels_and_groups(fits):
    X, _ = planted()
    X["site"], groups, y = np.tile(["north", "south"], 40), np.arange(80) // 20, np.arange(80)
    selector = best(model=PoissonRegressor(alpha=0), fixed_features=["site"])
    permutation_test(selector, X, y, n_permutations=3, groups=groups, offset=y / 100)
    for call in fits[1:]:
        assert (call["y"] != y).any()
        assert_array_equal(call["y"] % 2, y % 2)
        assert_array_equal(call["y"] // 20, groups)
        assert_array_equal(call["offset"], call["y"] / 100)


def test_a_missing_target_stays_in_place(fits):
    X, y = planted()
    y[:10] = np.nan
    permutation_test(best(min_nonmissing=5, scoring="adj_r2"), X, y, n_permutations=2)
    assert_array_equal(np.isnan(fits[-1]["y"]), np.isnan(y))


def test_whole_weights_repeat_rows():
    (X, y), weights = planted(), np.arange(80) % 3
    rows, options = np.repeat(np.arange(80), weights), {"n_permutations": 5, "random_state": 0}
    weighted = permutation_test(best(), X, y, sample_weight=weights, **options)
    repeated = permutation_test(best(), X.iloc[rows], y[rows], **options)
    assert_allclose(weighted.permuted_scores, repeated.permuted_scores)
    assert weighted.score == pytest.approx(best().fit(X, y, weights).best_score_)


@pytest.mark.parametrize(
    ("selector", "options", "message"),
    [
        (best(model=LogisticRegression(), fixed_features=["a"]), {}, "Bin the fixed features"),
        (best(), {"groups": np.arange(80) % 2}, "one row for each group"),
        (best(), {"sample_weight": np.full(80, 1.5)}, "not whole numbers"),
        (best(), {"n_permutations": 0}, "n_permutations"),
        (make_pipeline(LogisticRegression()), {}, "Pipeline with one as a step"),
    ],
)
def test_what_cannot_be_tested_is_refused(selector, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        permutation_test(selector, planted()[0], np.arange(80) % 2, **options)


def test_stability_counts_what_each_half_chose(fits):
    X, y = planted(effect=0.2)
    result = selection_stability(best(), X, y, n_resamples=30, random_state=0)
    assert all(call["X"].index.nunique() == len(call["y"]) == 40 for call in fits)
    chosen = pd.Series([c["X"].corrwith(pd.Series(y)).abs().idxmax() for c in fits])
    shares = chosen.value_counts(normalize=True)
    assert 1 < len(shares) == len(result.subsets)
    assert result.units.to_dict() == pytest.approx(shares.reindex(X.columns).fillna(0).to_dict())
    assert result.units.is_monotonic_decreasing
    assert_allclose(result.subsets["frequency"], shares[[f for (f,) in result.subsets["features"]]])


def test_halves_keep_groups_whole_and_share_out_the_rare_class(fits):
    X, y, groups = planted()[0], np.isin(np.arange(80), [0, 9, 30, 50]), np.arange(80) // 4
    selector = best(model=unpenalised_logistic())
    selection_stability(selector, X, y, n_resamples=5)
    selection_stability(selector, X, y, n_resamples=5, groups=groups)
    assert [(len(call["y"]), call["y"].sum()) for call in fits] == [(40, 2)] * 10
    assert all(set(np.bincount(call["groups"])) == {0, 4} for call in fits[5:])


def test_halves_are_of_the_observations_that_weights_count(fits):
    (X, y), weights = planted(), np.arange(80) % 4 * 10
    selection_stability(best(), X, y, n_resamples=1, sample_weight=weights)
    selection_stability(best(), X, y, n_resamples=1, sample_weight=weights / 3)
    counted, fractional = (call["sample_weight"] for call in fits)
    assert counted.sum() == weights.sum() / 2
    assert (counted <= weights[fits[0]["X"].index]).all()
    assert_allclose(fractional, weights[fits[1]["X"].index] / 3)
    assert len(fractional) == 30


@pytest.mark.parametrize(
    "cv", [lambda: KFold(2).split(range(80)), lambda: PredefinedSplit(np.arange(80) // 40)]
)
def test_rows_stay_in_their_listed_folds(cv, fits):
    selection_stability(best(cv=cv()), *planted(), n_resamples=2)
    for call in fits:
        train, test = call["cv"][0]
        assert call["X"].index[test].max() < 40 <= call["X"].index[train].min()


def test_a_checkpoint_is_left_alone(tmp_path):
    X, y = planted()
    result = permutation_test(best(checkpoint=tmp_path / "state"), X, y, n_permutations=3)
    assert len(set(result.permuted_scores)) == 3
    assert not list(tmp_path.iterdir())


def test_failed_fits_are_reported():
    X, y = planted(effect=0.3)
    selector = GroupSubsetSelector(OLS, lower_bounds=0.4)
    with pytest.warns(FitFailedWarning, match="are left out"):
        assert selection_stability(selector, X, y, n_resamples=20, random_state=0).n_resamples < 20
    with pytest.warns(FitFailedWarning, match="count as doing as well"):
        result = permutation_test(
            selector.set_params(lower_bounds=0.1), X, y, n_permutations=19, random_state=0
        )
    assert result.pvalue > np.isnan(result.permuted_scores).mean()
    with pytest.raises(ValueError, match="Widen them"):
        selection_stability(clone(selector).set_params(lower_bounds=9), X, y, n_resamples=2)


def test_searches_that_were_cut_short_are_reported():
    with pytest.warns(ConvergenceWarning, match="2 of the 2 searches reached max_time"):
        selection_stability(FeasibleSolutionSelector(OLS, max_time=0), *planted(), n_resamples=2)


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_a_seed_fixes_the_result_whatever_the_workers(backend):
    X, y = planted(effect=0.3)
    selector, X = best(model=ExtraTreeRegressor(max_depth=2), cv=2), sparse.csr_array(X)

    def run(n_jobs):
        options = {"random_state": 0, "n_jobs": n_jobs}
        scores = permutation_test(selector, X, y, n_permutations=4, **options).permuted_scores
        return scores.tolist(), selection_stability(
            selector, X, y, n_resamples=4, **options
        ).units.to_dict()

    with joblib.parallel_config(backend):
        assert run(2) == run(1)
