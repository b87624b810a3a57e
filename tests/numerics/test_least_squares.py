"""Fits and ranks against exact rational arithmetic, and the error model against what happens."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.linear_model import LinearRegression

from sklearn_fsa import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    GAMLSSRegressor,
    StatsmodelsEstimator,
    StepwiseGAICSelector,
)
from sklearn_fsa._numerics import (
    Moments,
    fit_least_squares,
    independent_columns,
    leverages,
    remove_large_means,
    spans,
    svd,
    unresolved_columns,
)
from sklearn_fsa._numerics.factorisations import factor_with_inflations, invert_lower

from ..oracle import basis, rss, simulate

SELECTORS = [ExhaustiveSelector, FeasibleSolutionSelector, StepwiseGAICSelector]


def moments_of(X, y=None, weights=None):
    X, shift = remove_large_means(X)
    y = np.arange(X.shape[0], dtype=float) if y is None else y
    return Moments(X, y, weights, centred=True, shift=shift)


def rank_of(X):
    return spans(moments_of(X), np.arange(X.shape[1])[None], lambda columns: columns)[0][0]


def exact_rss(X, y):
    table = np.vectorize(Fraction)(np.c_[np.ones(len(y)), X, y])
    gram = table.T @ table
    for j in range(len(gram) - 1):
        gram = gram - np.outer(gram[j], gram[j]) / gram[j, j]
    return float(gram[-1, -1])


def chain(length, link, n_rows=60, n_others=0, seed=0):
    """Each pivot is about `link` squared, and the least eigenvalue is their product."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, length))
    X = np.c_[Z[:, 0], Z[:, :-1] + link * Z[:, 1:], rng.normal(size=(n_rows, n_others))]
    return X, Z[:, -1] + 0.5 * rng.normal(size=n_rows)


def epochs(longest, n_others=0):
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.uniform(0, 1e8, 300), rng.uniform(0, longest, 300)
    X = np.c_[start, start + length, rng.normal(size=(300, 1 + n_others))]
    return X, 5 * length / longest + 0.3 * X[:, 2] + 0.1 * rng.normal(size=300)


@pytest.mark.parametrize("n_others", [0, 200])
@pytest.mark.parametrize("length", range(3, 10))
def test_healthy_pivots_keep_their_digits(length, n_others):
    X, y = chain(length, 0.1, n_others=n_others)
    found = fit_least_squares(moments_of(X, y), np.arange(length)[None]).rss[0] * 60 * y.var()
    assert found == pytest.approx(exact_rss(X[:, :length], y), rel=1e-10 + 10.0 ** (length - 15))


def test_a_large_model_keeps_its_digits():
    X, y = chain(7, 0.1, n_rows=200, n_others=50)
    found = fit_least_squares(moments_of(X, y), np.arange(57)[None]).rss[0] * 200 * y.var()
    assert found == pytest.approx(rss(X, y), rel=1e-8)


@pytest.mark.parametrize("n_others", [0, 50])
def test_healthy_pivots_can_hide_a_dependence(n_others):
    assert rank_of(chain(8, 0.1, 200, n_others)[0]) == 8 + n_others
    assert rank_of(chain(16, 0.1, 200, n_others)[0]) == 15 + n_others


@pytest.mark.parametrize("select", SELECTORS)
def test_a_difference_of_epochs_is_found(select):
    X, y = epochs(5)
    # Neither time is any use alone, so no single move leads to both.
    selector = select(LinearRegression(), fixed_features=None if select is SELECTORS[0] else [0])
    assert selector.fit(X, y).support_.all()
    assert selector.score(X, y) > 0.99


@pytest.mark.filterwarnings("ignore:The empty model")
@pytest.mark.parametrize(
    "estimator", [LinearRegression(), GAMLSSRegressor(), StatsmodelsEstimator(sm.RLM)]
)
def test_every_linear_model_has_the_same_rank_test(estimator):
    selector = ExhaustiveSelector(estimator, n_features_to_select=(1, 3))
    assert selector.fit(*epochs(5)).score(*epochs(5)) > 0.99
    with pytest.warns(UserWarning, match=r"\['x0', 'x1'\] were taken to be dependent"):
        assert not selector.fit(*epochs(5e-4)).support_.all()


def test_a_total_of_large_parts_is_redundant():
    X, y = simulate("gaussian", 200, 2, 0)
    X = np.c_[X + 1e8, (X + 1e8).sum(axis=1)]
    assert ExhaustiveSelector(LinearRegression(), n_best=7).fit(X, y).results_["size"].max() == 2


@pytest.mark.parametrize("n_others", [0, 400])
def test_a_difference_too_small_to_use_is_named(n_others):
    assert unresolved_columns(moments_of(epochs(5, n_others)[0])).tolist() == []
    assert unresolved_columns(moments_of(epochs(5e-4, n_others)[0])).tolist() == [0, 1]


@pytest.mark.parametrize(
    "store",
    [
        lambda X: X,
        lambda X: X + np.array([1e8, 1e8, 2e8]),
        lambda X: X.astype(np.float32).astype(float),
        np.vectorize(lambda value: float(f"{value:.15g}")),
    ],
)
def test_a_total_is_dependent_however_it_was_rounded(store):
    parts = np.random.default_rng(0).normal(size=(500, 2))
    X = store(np.c_[parts, parts.sum(axis=1)])
    moments = moments_of(X)
    assert rank_of(X) == 2
    assert not len(unresolved_columns(moments))
    kept, _ = independent_columns(moments.vectors(np.arange(3)), moments.tolerances[:3])
    assert kept.tolist() == [0, 1]


def test_independent_columns_keep_their_order():
    X, _ = simulate("gaussian", 5, 8, 0)
    X[:, 1], X[:, 3] = 0, X[:, 0] - X[:, 2]
    kept, triangle = independent_columns(X.T, np.full(8, 1e-11))
    assert kept.tolist() == [0, 2, 4, 5, 6]
    np.testing.assert_allclose(triangle.T @ triangle, X[:, kept].T @ X[:, kept], atol=1e-12)


@pytest.mark.parametrize("n_levels", [4, 30])
def test_nested_and_overlapping_factors(n_levels):
    rng = np.random.default_rng(0)
    fine, other = rng.integers(0, n_levels, (2, 600))
    factors = [fine, fine // 2, np.where(fine == 1, n_levels, other)]
    blocks = [pd.get_dummies(each, drop_first=True).to_numpy(float) for each in factors]
    X, y = np.hstack(blocks) * 10.0 ** rng.integers(-2, 3, 1), rng.normal(size=600)
    owners = np.repeat([0, 1, 2, -1], [*(block.shape[1] for block in blocks), 1])
    columns = np.array(
        [
            np.where(np.isin(owners, units), np.arange(len(owners)), -1)[:-1]
            for units in ([0, 1], [0, 2], [1, 2])
        ]
    )
    moments = moments_of(X, y)
    ranks, is_redundant = spans(moments, columns, owners.__getitem__)
    assert is_redundant.tolist() == [True, False, False]
    fits = fit_least_squares(moments, columns, coef=True, units=moments.inverse_scale)
    for own, rank, share, coef in zip(columns, ranks, *fits, strict=True):
        part = X[:, own[own >= 0]]
        assert rank == basis(part).shape[1] - 1
        assert share * 600 * y.var() == pytest.approx(rss(part, y), rel=1e-10)
        shortest = np.linalg.lstsq(part - part.mean(axis=0), y, rcond=1e-9)[0]
        coef = coef * moments.inverse_scale[own] * moments.scale[moments.p]
        np.testing.assert_allclose(coef[own >= 0], shortest, atol=1e-8)


def test_leverages_of_dependent_columns():
    X, _ = simulate("gaussian", 30, 4, 0)
    X[:, 3] = X[:, 0] + X[:, 1]
    found = leverages(moments_of(X), np.array([[0, 1, 2, 3, -1]]), centred=True)
    np.testing.assert_allclose(found[0], (basis(X) ** 2).sum(axis=1))


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(50, 8), (50_000, 8), (100, 200)])
def test_inner_products_are_within_their_error(n_rows, n_columns, form):
    X, y = simulate("gaussian", n_rows, n_columns, 0, 0.9)
    X[:, :2], weights = X[:, :2] > 0, np.random.default_rng(0).uniform(size=n_rows)
    moments, columns = moments_of(form(X + 2), y, weights), np.arange(8)
    values = moments.X[:, columns]
    values = (values.toarray() if sparse.issparse(values) else values).astype(np.longdouble)
    values = (values - moments.centre[columns]) * moments.inverse_scale[columns]
    exact = (values.T * weights) @ values
    assert np.abs(moments.gram_of(columns) - exact).max() < moments.gram_error
    assert np.abs(moments.gram_rows(columns)[:, :8] - exact).max() < moments.gram_row_error
    assert np.abs(moments.diagonal[:8] - exact.diagonal()).max() < moments.gram_row_error


@pytest.mark.parametrize("enough", [0, 1e3, np.inf])
def test_inflation_is_the_trace_of_the_inverse_or_more(enough):
    correlations = np.array([np.corrcoef(chain(6, link)[0].T) for link in (0.1, 0.5, 1, 10)])
    exact = np.linalg.inv(correlations).trace(axis1=1, axis2=2)
    found = factor_with_inflations(correlations.transpose(1, 2, 0).copy(), enough)[1].sum(axis=0)
    assert (np.isclose(found, exact, rtol=1e-4) | ((exact < found) & (found <= enough))).all()


@pytest.mark.parametrize("size", [0, 1, 32, 77])
def test_inverse_of_a_triangle(size):
    lower = np.tril(np.random.default_rng(0).normal(size=(2, size, size))) + 9 * np.eye(size)
    np.testing.assert_allclose(invert_lower(lower) @ lower - np.eye(size), 0, atol=1e-13)


@pytest.mark.parametrize("shape", [(7, 4), (3, 4, 7)])
def test_an_svd_that_does_not_converge_is_done_another_way(shape, monkeypatch):
    def fail(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr(np.linalg, "svd", fail)
    matrices = np.random.default_rng(0).normal(size=shape)
    left, values, right = svd(matrices)
    np.testing.assert_allclose(left * values[..., None, :] @ right, matrices)
