"""A request past a limit is refused by name, and `max_time` holds in every phase of a search."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import Formula
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, LeavePOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import sklearn_fsa as fsa
from sklearn_fsa._numerics.rounding import are_single
from sklearn_fsa._runtime import limits, monitor
from sklearn_fsa._terms.expansion import bounded_parser
from sklearn_fsa.metrics import average_hit_rate

OLS = LinearRegression()


def numbers(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, 0] + X[:, 1] + rng.normal(size=n_rows)


def factors(n_rows, *n_levels):
    X = pd.DataFrame({f"f{i}": np.arange(n_rows) % k for i, k in enumerate(n_levels)})
    return X.astype("category"), numbers(n_rows, 2)[1]


def sparse_table(n):
    return sparse.eye_array(n, format="csc"), numbers(n, 2)[1]


def classes(n_rows, n_columns):
    X, y = numbers(n_rows, n_columns)
    return X, y > 1.5


def stepwise(scope):
    return fsa.StepwiseGAICSelector(OLS, scope=scope)


def swaps(estimator=OLS, **options):
    return fsa.FeasibleSolutionSelector(estimator, **options)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "_memory", lambda: 400 * 10**6)


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (stepwise(".^10"), (numbers, 50, 30), "50,000 terms"),
        (stepwise(".*.*.*.*.*."), (numbers, 50, 30), "50,000 terms"),
        (stepwise(".^11"), (numbers, 50, 11), "10 variables"),
        (stepwise("/".join(f"x{i}" for i in range(11))), (numbers, 50, 11), "10 variables"),
        (stepwise("f0:f1:f2"), (factors, 200, 50, 51, 53), "100,000 columns of products"),
        (stepwise("poly(x0, 10**9)"), (numbers, 50, 2), "50 for a polynomial's degree"),
        (stepwise("bs(x0, degree=900)"), (numbers, 50, 2), "50 for a polynomial's degree"),
        (stepwise("cr(x0, 10**9)"), (numbers, 50, 2), "1,000 basis functions"),
        (stepwise("C(x0)"), (numbers, 5001, 2), r"C\(x0\) .* 5,000 levels"),
        (fsa.GAMLSSRegressor(formula="te(x0, x1, k=40)"), (numbers, 50, 2), "1,000 basis"),
        (swaps(), (factors, 5001, 2, 5001), "'f1' .* 5,000 levels"),
        (swaps(interactions=True), (factors, 400, 2, 399, 400), "f2:f1 .* 100,000 columns"),
        (swaps(interactions=True, n_features_to_select=11), (numbers, 50, 20), "10 variables"),
        (swaps(fixed_features=[tuple(range(40))]), (numbers, 50, 41), "10 variables"),
        (swaps(n_starts=10**12), (numbers, 50, 2), "n_starts .* 10,000"),
        (swaps(cv=LeavePOut(10)), (numbers, 50, 2), "cv .* 100,000 folds"),
        (fsa.ExhaustiveSelector(OLS, n_best=10**12), (numbers, 99, 30), "n_best .* 2,000,000"),
        (fsa.PhalanxEnsembleClassifier(n_simulations=10**12), (classes, 50, 2), "n_simulations"),
        (fsa.PhalanxEnsembleClassifier(), (classes, 50, 2001), "2,000 groups"),
        (swaps(), (factors, 10_000, 4000), "dummies, .* 0.32 GB.* 'f0'"),
        (stepwise(".^2"), (numbers, 10_000, 60), "1,830 columns would take 0.15 GB"),
        (swaps(cv=LeaveOneOut()), (numbers, 5000, 2), "5,000 folds would take 0.20 GB"),
        (swaps(cv=LeaveOneOut()), (numbers, 500, 200), "each of 500 folds would take 0.16 GB"),
        (swaps(scoring="cp"), (numbers, 20, 4000), "inner products of 4,000 columns"),
        (fsa.ExhaustiveSelector(OLS), (numbers, 100, 4000), "FeasibleSolutionSelector"),
        (fsa.ExhaustiveSelector(OLS, n_features_to_select=2), (sparse_table, 4000), "GB"),
        (fsa.GAMLSSRegressor(), (numbers, 20, 4000), "covariance of 4,000 coefficients"),
        (fsa.GAMLSSRegressor(), (sparse_table, 4000), "0.13 GB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_past_a_limit_is_refused_by_name(estimator, data, message, little_memory):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*data[0](*data[1:]))


def test_so_are_too_many_classes_repetitions_and_repeated_rows():
    X, y = numbers(2002, 2)
    with pytest.raises(ValueError, match="1,000 classes"):
        swaps(fsa.unpenalised_logistic()).fit(X, np.arange(2002) // 2)
    with pytest.raises(ValueError, match=r"n_permutations .* 1,000,000"):
        fsa.permutation_test(swaps(), X, y, n_permutations=10**12)
    with pytest.raises(ValueError, match=r"n_resamples .* 1,000,000"):
        fsa.selection_stability(swaps(), X, y, n_resamples=10**12)
    with pytest.raises(ValueError, match="repeating the rows"):
        fsa.permutation_test(swaps(), X, y, sample_weight=np.full(2002, 1e12))
    with pytest.raises(ValueError, match="sample_weight"):
        swaps(KNeighborsRegressor()).fit(X, y, sample_weight=np.full(2002, 1e12))


def test_a_large_parameter_is_no_fault_where_the_answer_is_small():
    X, y = numbers(60, 12)
    assert len(fsa.ExhaustiveSelector(OLS, n_best=10**12).fit(X, y).results_) == 2**12 - 1
    assert stepwise("(x0 + x1)^1000000").fit(X, y + X[:, 0] * X[:, 1]).formula_ == "x0 + x1 + x0:x1"


@pytest.mark.parametrize(
    "text",
    ["(a+b+c+d)**3", "(a+b)*(c+a)*d - a:d", "(a:b+c)**2:(d+a)", "(a+b)/(c*d)"],
)
def test_products_expand_as_formulaic_expands_them(text):
    ours, usual = (
        Formula(text, _parser=bounded_parser(), _ordering="none"),
        Formula(text, _ordering="none"),
    )
    assert list(map(str, ours)) == list(map(str, usual))


def test_single_precision_is_told_from_a_sparse_tables_entries_alone(monkeypatch):
    third = float(np.float32(1 / 3))
    X = np.array([[0, third, third, 1 / 3, 2, 0], [0, 0, third, 0, 0, 0]])
    shift = np.array([0, 0, 0, 0, 0, third])
    expected = [False, True, True, False, False, True]
    assert are_single(X, shift).tolist() == expected
    monkeypatch.setattr(sparse.csc_array, "toarray", None)
    assert are_single(sparse.csc_array(X), shift).tolist() == expected


def test_the_manual_lists_each_limit():
    text = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    listed = [line.split("|")[2].strip() for line in text.partition("|--:|\n")[2].splitlines()[:-2]]
    stated = [f"{each.most:,}" for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert sorted(listed) == sorted(stated)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_cap_on_the_process_counts_as_its_memory():
    script = """
import resource, psutil
from sklearn_fsa._runtime.limits import check_memory
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
check_memory(2e8 / 8, "The small one", "")
check_memory(3e8 / 8, "The large one", "")
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "ValueError: The large one would take 0.30 GB" in errors


@pytest.fixture
def out_of_time_after(monkeypatch):
    """Make the deadline pass once so many models are scored."""

    def set_up(n_models):
        count = monitor.Monitor.count

        def count_down(self, n_evaluations):
            count(self, n_evaluations)
            if self.n_evaluations >= n_models:
                self.deadline = 0

        monkeypatch.setattr(monitor.Monitor, "count", count_down)

    return set_up


@pytest.mark.filterwarnings("ignore:No group of columns")
@pytest.mark.parametrize("n_models", [0, 1, 12, 30, 80])
def test_phalanxes_keep_what_they_have_at_max_time(n_models, out_of_time_after):
    X, y = classes(300, 12)
    model = fsa.PhalanxEnsembleClassifier(GaussianNB(), max_time=1e9 * n_models, random_state=0)
    out_of_time_after(n_models)
    with pytest.warns(ConvergenceWarning, match="reached max_time"):
        model.fit(X, y)
    assert model.stop_reason_ == "max_time"
    assert any("x0" in phalanx for phalanx in model.phalanxes_)
    assert model.predict_phalanxes(X).shape == (300, len(model.phalanxes_))
    held_out = model.oob_predictions_.mean(axis=1)
    assert model.best_score_ == pytest.approx(average_hit_rate(y, held_out))


def test_a_time_limit_that_is_not_reached_changes_no_phalanx():
    X, y = classes(200, 4)
    model = fsa.PhalanxEnsembleClassifier(GaussianNB(), random_state=0)
    expected = model.fit(X, y).phalanxes_
    assert model.set_params(max_time=1e9).fit(X, y).phalanxes_ == expected
    assert model.stop_reason_ == "finished"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_slow_interactions_are_not_scored_in_one_batch(monkeypatch):
    """The clock is read between batches, so the first must be small."""
    from sklearn_fsa._engines.interactions.expanded import ExpandedEngine

    sizes, evaluate = [], ExpandedEngine.evaluate

    def recording(self, members, *arguments):
        sizes.append(len(members))
        return evaluate(self, members, *arguments)

    monkeypatch.setattr(ExpandedEngine, "evaluate", recording)
    swaps(interactions=True, n_features_to_select=6, max_time=0.2).fit(*numbers(200, 100))
    assert sizes[0] == 1
