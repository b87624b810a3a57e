"""Time the searches that no peer finishes in reasonable time."""

import argparse
import warnings
from functools import partial

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

import sklearn_fsa as fsa
from sklearn_fsa import unpenalised_logistic

from .peers import cpu_seconds
from .workloads import correlated, noise

_exact = partial(fsa.ExhaustiveSelector, LinearRegression(), n_best=1, max_time=60)

SEARCHES = {
    "5 of 350 columns": (partial(noise, 350), _exact(n_features_to_select=5, scoring="rss")),
    "5 of 100 triples": (
        partial(correlated, 300, 300, 10),
        _exact(n_features_to_select=5, scoring="rss", feature_groups=np.arange(300) // 3),
    ),
    "logistic AIC, 30 columns": (
        partial(correlated, 1000, 30, 8, binary=True),
        _exact().set_params(estimator=unpenalised_logistic()),
    ),
    "pairs of 5,000 columns": (partial(correlated, 1000, 5000, 10), _exact(interactions=True)),
    "hierarchical BIC, diabetes with all pairs": (
        lambda _: load_diabetes(return_X_y=True),
        _exact(scope=".^2", scoring="bic", n_best=10),
    ),
    **{
        f"BIC, {p} columns": (partial(correlated, 1000, p, p // 10), _exact(scoring="bic"))
        for p in (150, 180, 200, 220, 240)
    },
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reach", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the searches that start with these")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Search | Subsets | Seconds | Proven |\n|---|--:|--:|---|")
    for name, (data, selector) in SEARCHES.items():
        if name.startswith(tuple(options.names) or ""):
            X, y = data(options.seed)
            selector.set_params(max_time=0.5).fit(X, y)  # The warm-up.
            seconds, _ = cpu_seconds(partial(selector.set_params(max_time=60).fit, X, y), 1.0)
            proven = "yes" if selector.optimal_ else "no"
            print(f"| {name} | {selector.n_subsets_:.3g} | {seconds:.3g} | {proven} |", flush=True)


if __name__ == "__main__":
    main()
