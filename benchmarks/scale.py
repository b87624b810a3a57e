"""Time and peak memory as the rows and the columns grow tenfold, and the gain from a second core.

Memory is the most that Python and NumPy hold during `fit`, beyond X itself.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import sklearn_fsa as fsa
from sklearn_fsa import unpenalised_logistic

from .workloads import correlated

_LINEAR, _LOGISTIC = LinearRegression(), unpenalised_logistic()
_SWAP = fsa.FeasibleSolutionSelector(_LINEAR, n_features_to_select=5, random_state=0)
_FOREST = RandomForestClassifier(100)

GROWING = {
    "feasible": (_SWAP, [(100_000, 50), (1_000_000, 50), (500, 10_000), (500, 100_000)]),
    "exhaustive": (
        fsa.ExhaustiveSelector(_LINEAR, n_features_to_select=(1, 4)),
        [(100_000, 50), (1_000_000, 50), (100_000, 500)],
    ),
    "groups": (
        fsa.GroupSubsetSelector(_LINEAR, n_features_to_select=(1, 3)),
        [(10_000, 60), (100_000, 60), (10_000, 600)],
    ),
    "stepwise": (
        fsa.StepwiseGAICSelector(_LINEAR, penalty="bic"),
        [(100_000, 50), (1_000_000, 50), (100_000, 500)],
    ),
    "stepwise logistic": (
        fsa.StepwiseGAICSelector(_LOGISTIC, penalty="bic"),
        [(10_000, 50), (100_000, 50), (10_000, 500)],
    ),
    "phalanx": (
        fsa.PhalanxEnsembleClassifier(_FOREST, random_state=0),
        [(300, 5), (3000, 5), (300, 50)],
    ),
}
SHARED = {
    "feasible": (clone(_SWAP).set_params(n_starts=200), (500, 40_000)),
    "feasible logistic": (
        fsa.FeasibleSolutionSelector(LogisticRegression(), n_starts=12, random_state=0),
        (2000, 30),
    ),
    "exhaustive": (fsa.ExhaustiveSelector(_LINEAR, n_best=1, per_size=True), (1000, 68)),
    "exhaustive logistic": (fsa.ExhaustiveSelector(_LOGISTIC), (1000, 44)),
    "groups": (fsa.GroupSubsetSelector(_LINEAR, n_features_to_select=(1, 5)), (300, 660)),
    "stepwise tree": (
        fsa.StepwiseGAICSelector(
            DecisionTreeClassifier(max_depth=4, random_state=0),
            n_features_to_select=5,
            strategy="forward",
        ),
        (3000, 40),
    ),
    "phalanx": (fsa.PhalanxEnsembleClassifier(random_state=0), (1000, 8)),
}


def prepare(name, selector, shape, seed):
    is_binary = any(word in name for word in ("logistic", "tree", "phalanx"))
    X, y = correlated(*shape, min(5, shape[1]), seed, binary=is_binary)
    if name == "groups":
        selector.set_params(feature_groups=np.arange(shape[1]) // 3)
    return X, y


def wall_seconds(selector, X, y):
    started = time.perf_counter()
    selector.fit(X, y)
    return time.perf_counter() - started


def print_growth(names, seed):
    print("| Selector | Rows | Columns | Seconds | X, MB | Peak, MB |\n|---|--:|--:|--:|--:|--:|")
    for name, (selector, shapes) in GROWING.items():
        for shape in shapes if name.startswith(names) else ():
            X, y = prepare(name, selector, shape, seed)
            tracemalloc.start()
            selector.fit(X, y)  # It is also the warm-up.
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            cells = f"{wall_seconds(selector, X, y):.3g} | {X.nbytes / 1e6:.3g} | {peak / 1e6:.3g}"
            print(f"| {name} | {shape[0]:,} | {shape[1]:,} | {cells} |", flush=True)


def print_cores(names, seed):
    print("| Selector | One core, s | Two cores, s | Gain |\n|---|--:|--:|--:|")
    for name, (selector, shape) in SHARED.items():
        if name.startswith(names):
            X, y = prepare(name, selector, shape, seed)
            _, two, one = (wall_seconds(selector.set_params(n_jobs=n), X, y) for n in (2, 2, 1))
            print(f"| {name} | {one:.3g} | {two:.3g} | {one / two:.2f} |", flush=True)


def main():
    tables = {"growth": print_growth, "cores": print_cores}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("names", nargs="*", help="run only the selectors that start with these")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tables[options.table](tuple(options.names) or "", options.seed)


if __name__ == "__main__":
    main()
