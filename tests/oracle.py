"""Slow, plain answers that share no code with the package, and problems to try them on."""

import math
from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    PoissonRegressor,
)

from sklearn_fsa import unpenalised_logistic

MODELS = {
    "gaussian": LinearRegression(),
    "binomial": unpenalised_logistic(),
    "multinomial": unpenalised_logistic(),
    "poisson": PoissonRegressor(alpha=0),
    "gamma": GammaRegressor(alpha=0),
}


def simulate(family, n_rows, n_columns, seed, correlation=0.5):
    """Correlated columns, about half of which carry a signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * np.sqrt(1 - correlation)
    X += rng.normal(size=(n_rows, 1)) * np.sqrt(correlation)
    signal = X @ (rng.normal(size=n_columns) * (rng.random(n_columns) < 0.5))
    signal = 0.8 * signal / (signal.std() or 1)
    targets = {
        "gaussian": signal + rng.normal(size=n_rows),
        "binomial": (signal + rng.logistic(size=n_rows) > 0).astype(int),
        "multinomial": np.digitize(signal + rng.logistic(size=n_rows), [-0.7, 0.7]),
        "poisson": rng.poisson(np.exp(signal)).astype(float),
        "gamma": rng.gamma(3, np.exp(signal) / 3),
    }
    return X, targets[family]


def basis(X):
    """An orthonormal basis for a constant and these columns."""
    X = X[:, np.ptp(X, axis=0) > 0]
    X = X - X[0]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    vectors, values, _ = np.linalg.svd(np.c_[np.ones(len(X)), X], full_matrices=False)
    return vectors[:, values > 1e-7 * np.sqrt(len(X))]


def rss(X, y):
    Q = basis(X)
    return float(np.sum((y - Q @ (Q.T @ y)) ** 2))


def likelihood(family, X, y, offset=0.0):
    """The greatest log-likelihood, and the number of parameters."""
    Q, n = basis(X), len(y)
    rank = Q.shape[1]
    if family == "gaussian":
        return -n / 2 * (np.log(2 * np.pi * rss(X, y - offset) / n) + 1), rank + 1
    if family == "multinomial":
        return _multinomial(Q * np.sqrt(n), y), rank * y.max()
    predictor = np.full(n, 0.0 if family == "binomial" else np.log(y.mean()))
    for _ in range(25):
        mean = special.expit(predictor) if family == "binomial" else np.exp(predictor)
        slope = mean * (1 - mean) if family == "binomial" else mean
        roots = np.ones(n) if family == "gamma" else np.sqrt(slope)
        working = predictor - offset + (y - mean) / slope
        previous = predictor
        predictor = offset + Q @ np.linalg.lstsq(Q * roots[:, None], working * roots)[0]
        if np.abs(predictor - previous).max() < 1e-9:
            break
    if family == "binomial":
        return np.sum(y * predictor - np.logaddexp(0, predictor)), rank
    mean = np.exp(predictor)
    if family == "poisson":
        return stats.poisson.logpmf(y, mean).sum(), rank
    scale = 2 * np.mean(y / mean - 1 - np.log(y / mean))
    return stats.gamma.logpdf(y, 1 / scale, scale=mean * scale).sum(), rank + 1


def _multinomial(Q, y):
    indicators = np.eye(y.max() + 1)[y]

    def objective(flat):
        logs = special.log_softmax(Q @ flat.reshape(Q.shape[1], -1), axis=1)
        return -np.sum(logs * indicators), (Q.T @ (np.exp(logs) - indicators)).ravel()

    start = np.zeros(Q.shape[1] * indicators.shape[1])
    options = {"ftol": 1e-15, "gtol": 1e-9}
    return -optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).fun


def criterion(name, family, X, columns, y, size=0, n_units=0, offset=0.0):
    chosen, n = X[:, columns], len(y)
    if name in ("aic", "aicc", "bic", "ebic"):
        value, df = likelihood(family, chosen, y, offset)
        penalties = {
            "aic": 2 * df,
            "aicc": 2 * df + 2 * df * (df + 1) / (n - df - 1),
            "bic": np.log(n) * df,
            "ebic": np.log(n) * df + 2 * math.log(math.comb(n_units, size)),
        }
        return penalties[name] - 2 * value
    y, Q = y - offset, basis(chosen)
    if name == "adj_r2":
        return 1 - rss(chosen, y) / (n - Q.shape[1]) / y.var(ddof=1)
    if name == "cp":
        return rss(chosen, y) / rss(X, y) * (n - basis(X).shape[1]) - n + 2 * Q.shape[1]
    if name == "press":
        return np.sum(((y - Q @ (Q.T @ y)) / (1 - np.sum(Q**2, axis=1))) ** 2)
    return rss(chosen, y)


def every_subset(score, X, units, sizes, fixed=()):
    """`score(columns, size)` for each subset of `units` in which every unit adds some rank."""

    def columns(names):
        return sorted([*fixed, *(column for name in names for column in units[name])])

    def rank(names):
        return basis(X[:, columns(names)]).shape[1]

    is_full_rank = rank(units) > len(columns(units))
    return {
        subset: score(columns(subset), size)
        for size in sizes
        for subset in combinations(units, size)
        if is_full_rank or all(rank(set(subset) - {name}) < rank(subset) for name in subset)
    }


def singles(n_columns):
    return {f"x{column}": [column] for column in range(n_columns)}


def assert_top(selector, scores, *, greater_is_better=False, rel=1e-8):
    """Each reported score is its subset's, and no better subset is left out."""
    results, sign = selector.results_, -1 if greater_is_better else 1
    reported = results["score"].tolist()
    assert reported == pytest.approx([scores[s] for s in results["features"]], rel=rel, abs=1e-9)
    assert results["features"].is_unique
    lists = {}
    for subset, score in scores.items():
        lists.setdefault(len(subset) * selector.per_size, []).append(sign * score)
    expected = sorted(score for each in lists.values() for score in sorted(each)[: selector.n_best])
    assert [sign * score for score in reported] == pytest.approx(expected, rel=rel, abs=1e-9)
