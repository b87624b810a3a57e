"""Slow, plain answers that share no code with the package, and problems to try them on."""

import math
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy import linalg, optimize, special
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
    """An orthonormal basis for a constant and these columns, by QR with column pivoting."""
    X = X[:, np.ptp(X, axis=0) > 0]
    X = X - X[0]
    X = np.c_[np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)]
    Q, R, _ = linalg.qr(X / np.sqrt(len(X)), mode="economic", pivoting=True, check_finite=False)
    return Q[:, np.abs(R.diagonal()) > 1e-10]


def rss(X, y):
    Q = basis(X)
    return float(np.sum((y - Q @ (Q.T @ y)) ** 2))


def ridge_r2(X, y, folds):
    """The mean held-out R2 of ridge with a penalty of one, as least squares on added rows."""
    scores = []
    for train, test in folds:
        centre, mean = X[train].mean(axis=0), y[train].mean()
        Q, R = np.linalg.qr(np.vstack([X[train] - centre, np.eye(X.shape[1])]))
        errors = (
            y[test]
            - mean
            - (X[test] - centre) @ np.linalg.solve(R, (y[train] - mean) @ Q[: len(train)])
        )
        scores.append(1 - np.mean(errors**2) / y[test].var())
    return np.mean(scores)


def likelihood(family, X, y, offset=0.0):
    """The greatest log-likelihood, or its supremum under separation, and the parameters' number."""
    Q, n = basis(X), len(y)
    rank = Q.shape[1]
    if family == "gaussian":
        return -n / 2 * (np.log(2 * np.pi * rss(X, y - offset) / n) + 1), rank + 1
    if family == "multinomial":
        return _multinomial(Q * np.sqrt(n), y), rank * y.max()
    predictor = _maximise(family, Q, y, offset)
    value = _derivatives(family, predictor, y)[0]
    if family == "binomial":
        return value, rank
    if family == "poisson":
        return value - special.gammaln(y + 1).sum(), rank
    # Written so that nothing cancels near an exact fit, where the shape is huge.
    shape = n / max(-2 * value, 1e-300)
    constant = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    if shape < 1e4:
        constant = shape * np.log(shape) - shape - special.gammaln(shape)
    return n * (constant - 0.5) - np.log(y).sum(), rank + 1


def _derivatives(family, predictor, y):
    """The log-likelihood's kernel, and each row's first and negated second derivative."""
    if family == "binomial":
        mean, rest = special.expit(predictor), special.expit(-predictor)
        value = -np.logaddexp(0, (1 - 2 * y) * predictor).sum()
        return value, np.where(y > 0, rest, -mean), mean * rest
    with np.errstate(over="ignore", invalid="ignore"):
        if family == "poisson":
            mean = np.exp(predictor)
            return np.sum(y * predictor - mean), y - mean, mean
        error = np.log(y) - predictor
        return np.sum(error - np.expm1(error)), np.expm1(error), np.exp(error)


def _maximise(family, Q, y, offset):
    """The best linear predictor, by Levenberg and Marquardt's damping of Newton's method."""
    predictor = offset + np.full(len(y), 0.0 if family == "binomial" else np.log(y.mean()))
    (value, first, second), damping = _derivatives(family, predictor, y), 1e-3
    for _ in range(500):
        gradient, hessian = Q.T @ first, (Q.T * second) @ Q
        damping = max(damping, 1e-15 * hessian.trace())
        unit = max(-value / len(y), 1e-18) if family == "gamma" else 1
        step = np.linalg.solve(hessian + damping * np.eye(len(hessian)), gradient)
        if damping < 1e-9 * max(hessian.trace(), 1) and step @ gradient < 1e-11 * unit:
            break
        trial = _derivatives(family, predictor + Q @ step, y)
        if trial[0] >= value - 1e-14 * abs(value):
            predictor, (value, first, second), damping = predictor + Q @ step, trial, damping / 100
        else:
            damping *= 1000
    return predictor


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


class Scores(dict):
    """Subsets' scores. Those that tie with a part of themselves are `optional` in a list of the
    best, so iteration skips them. That is judged by scores alone, and never by a rank."""

    def __init__(self):
        super().__init__()
        self.optional = {}

    def __missing__(self, subset):
        return self.optional[subset]


def every_subset(score, X, units, sizes, fixed=()):
    """`score(columns, size)` for every subset of `units`, which name columns of X."""

    @cache
    def scored(names, size):
        return score(sorted([*fixed, *(column for name in names for column in units[name])]), size)

    def ties(subset):
        size, value = len(subset), scored(subset, len(subset))
        if size == 1 and not fixed:  # Not every scorer takes an empty matrix.
            return not np.ptp(X[:, units[subset[0]]], axis=0).any()
        parts = [scored(subset[:i] + subset[i + 1 :], size) for i in range(size)]
        return np.isfinite(value) and np.isclose(parts, value, rtol=1e-9, atol=0).any()

    scores = Scores()
    for size in sizes:
        for subset in combinations(units, size):
            (scores.optional if ties(subset) else scores)[subset] = scored(subset, size)
    return scores


def singles(n_columns):
    return {f"x{column}": [column] for column in range(n_columns)}


def assert_top(selector, scores, *, greater_is_better=False, rel=1e-8):
    """Each reported score is its subset's, and no better subset is left out."""
    results, sign = selector.results_, -1 if greater_is_better else 1
    reported = results["score"].tolist()
    assert reported == pytest.approx([scores[s] for s in results["features"]], rel=rel, abs=1e-9)
    assert results["features"].is_unique
    lists = {}
    for subset in {*scores, *results["features"]}:
        lists.setdefault(len(subset) * selector.per_size, []).append(sign * scores[subset])
    expected = sorted(score for each in lists.values() for score in sorted(each)[: selector.n_best])
    assert [sign * score for score in reported] == pytest.approx(expected, rel=rel, abs=1e-9)
