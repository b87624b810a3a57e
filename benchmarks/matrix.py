"""Time every kind of model and scoring through each selector, on inputs that nothing was tuned to.

A cell is the milliseconds of one `fit` to a frame. A search that passes the time limit is cut
short, and its cell gives the milliseconds for each model instead. The other variants of a cell are
compared with the frame.
"""

import argparse
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_fsa as fsa
from sklearn_fsa import unpenalised_logistic

from .peers import cpu_seconds

SIZES = {"small": (300, 12), "large": (3000, 40)}
SELECTORS = {
    "feasible": partial(fsa.FeasibleSolutionSelector, random_state=0),
    "exhaustive": partial(fsa.ExhaustiveSelector, n_features_to_select=(1, 3)),
    "groups": partial(fsa.GroupSubsetSelector, n_features_to_select=(1, 3)),
    "stepwise": fsa.StepwiseGAICSelector,
    "interactions": partial(fsa.ExhaustiveSelector, interactions=True),
    "phalanx": partial(fsa.PhalanxEnsembleClassifier, random_state=0),
}
MODELS = {
    "least squares": ("numbers", LinearRegression(), ["criterion", "cv"]),
    "ridge": ("numbers", Ridge(), ["cv"]),
    "logistic": ("two classes", unpenalised_logistic(), ["criterion"]),
    "default logistic": ("two classes", LogisticRegression(), ["cv"]),
    "scaler + logistic": (
        "two classes",
        make_pipeline(StandardScaler(), LogisticRegression()),
        ["cv"],
    ),
    "3-class logistic": ("three classes", unpenalised_logistic(), ["criterion", "cv"]),
    "poisson": ("counts", PoissonRegressor(alpha=0), ["criterion", "cv"]),
    "statsmodels logit": ("two classes", fsa.StatsmodelsEstimator(sm.Logit), ["criterion"]),
    "statsmodels probit": ("two classes", fsa.StatsmodelsEstimator(sm.Probit), ["criterion"]),
    "gamlss": ("counts", fsa.GAMLSSRegressor("NBI"), ["criterion"]),
    "boosting": ("numbers", HistGradientBoostingRegressor(max_iter=10), ["cv"]),
}
VARIANTS = ["array", "weights", "categories", "fixed"]


def simulate(size, seed):
    """Skewed columns on many scales that share three factors, and each kind of target."""
    rng, (n_rows, n_columns) = np.random.default_rng(seed), SIZES[size]
    latent = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns)) / 2
    latent += rng.normal(size=(n_rows, n_columns))
    signal = latent[:, [1, 4, 6, 9]] @ [0.6, -0.5, 0.4, 0.3]
    signal /= signal.std()
    latent[:, ::3] = np.exp(latent[:, ::3] / 2)
    targets = {
        "numbers": signal + rng.normal(size=n_rows),
        "two classes": (signal + rng.logistic(size=n_rows) > 0.5).astype(int),
        "three classes": np.digitize(signal + rng.logistic(size=n_rows), [-0.8, 0.8]),
        "counts": rng.poisson(np.exp(signal / 2) * rng.gamma(5, 0.2, n_rows)),
    }
    X = pd.DataFrame(latent * 10.0 ** rng.integers(-1, 3, n_columns)).add_prefix("x")
    return X, targets, rng.integers(1, 4, n_rows)


def time_fit(selector, variant, X, y, weights):
    """The seconds of one fit, and the fitted selector."""
    selector = clone(selector)
    if variant == "array":
        X = X.to_numpy()
    elif variant == "categories":
        cuts = {name: pd.qcut(X[name], 4, list("abcd")).astype(str) for name in X.columns[::4]}
        X = X.assign(**cuts)
    elif variant == "fixed":
        selector.set_params(fixed_features=[0, 1])
    weights = weights if variant == "weights" else None
    return cpu_seconds(lambda: selector.fit(X, y, weights), budget=0.1)


def time_cell(kind, model, scoring, data, options, ratios):
    """The cell's text. Each variant's time, over the frame's, is added to `ratios`."""
    (target, estimator, _), (X, targets, weights) = MODELS[model], data
    y, variants = targets[target], options.variants
    if kind != "phalanx":
        cv = 5 if scoring == "cv" else None
        selector = SELECTORS[kind](estimator, cv=cv, max_time=options.limit)
    elif target == "two classes" and scoring == "cv":
        selector, variants = SELECTORS[kind](estimator), [v for v in variants if v != "fixed"]
    else:
        return ""
    selector.fit(X.iloc[:100, : 10 if model == "least squares" else 2], y[:100])  # The warm-up.
    seconds, fitted = time_fit(selector, "frame", X, y, weights)
    if getattr(fitted, "stop_reason_", None) == "max_time":
        return f"{1000 * seconds / fitted.n_evaluations_:.2g} each"
    for variant in variants if seconds < options.limit / 3 else ():
        ratio = time_fit(selector, variant, X, y, weights)[0] / seconds
        ratios[variant].append((ratio, f"{kind}, {model}, {scoring}"))
    return f"{1000 * seconds:,.0f}"


def time_interfaces(X, y):
    """What the selector adds to a user's other calls."""
    selector = fsa.FeasibleSolutionSelector(LinearRegression(), random_state=0).fit(X, y)
    pipeline = make_pipeline(clone(selector), Ridge())
    grid = GridSearchCV(pipeline, {"feasiblesolutionselector__n_features_to_select": [2, 4, 6]})
    calls = {
        "fit": lambda: selector.fit(X, y),
        "transform": lambda: selector.transform(X),
        "predict": lambda: selector.predict(X),
        "Pipeline.fit": lambda: pipeline.fit(X, y),
        "GridSearchCV.fit, 16 fits": lambda: grid.fit(X, y),
    }
    return ", ".join(
        f"{name} {1000 * cpu_seconds(call, 0.2)[0]:.2f}" for name, call in calls.items()
    )


def print_matrix(data, options):
    (X, targets, _), ratios = data, defaultdict(list)
    print(f"\n{X.shape[0]:,} rows by {X.shape[1]} columns")
    print("array:", time_interfaces(X.to_numpy(), targets["numbers"]))
    print("frame:", time_interfaces(X, targets["numbers"]))
    print("\n| Model | Scoring |", " | ".join(options.selectors), "|")
    print("|---|---|" + "--:|" * len(options.selectors))
    for model in options.models:
        for scoring in MODELS[model][2]:
            cells = [time_cell(s, model, scoring, data, options, ratios) for s in options.selectors]
            print("|", " | ".join([model, scoring, *cells]), "|", flush=True)
    print("\n| Variant | Median ratio | Worst | Where |\n|---|--:|--:|---|")
    for variant, found in ratios.items():
        median, (worst, where) = np.median([ratio for ratio, _ in found]), max(found)
        print(f"| {variant} | {median:.2f} | {worst:.1f} | {where} |")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.matrix", description=__doc__)
    parser.add_argument("--sizes", nargs="*", default=SIZES, choices=SIZES)
    parser.add_argument("--selectors", nargs="*", default=SELECTORS, choices=SELECTORS)
    parser.add_argument("--models", nargs="*", default=MODELS, choices=MODELS)
    parser.add_argument("--variants", nargs="*", default=VARIANTS, choices=VARIANTS)
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for one fit")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for size in options.sizes:
        print_matrix(simulate(size, options.seed), options)


if __name__ == "__main__":
    main()
