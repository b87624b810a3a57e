"""Time the import, and what compilation adds to the first fit on a machine and in a process."""

import os
import subprocess
import sys
import tempfile

_SCRIPT = """
import time, warnings
import numpy as np, pandas
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from benchmarks.workloads import correlated
warnings.simplefilter("ignore")
X, y = correlated(200, 16, 4, 0)
times = [time.process_time()]
from sklearn_fsa import *
for _ in range(2):
    times.append(time.process_time())
    {}
print(*np.diff([*times, time.process_time()]))
"""
FITS = {
    "Swap search, least squares": "FeasibleSolutionSelector(LinearRegression()).fit(X, y)",
    "Stepwise, least squares": "StepwiseGAICSelector(LinearRegression()).fit(X, y)",
    "Exhaustive, few of many": (
        "ExhaustiveSelector(LinearRegression(), n_features_to_select=4).fit(X, y)"
    ),
    "Exhaustive, any size": "ExhaustiveSelector(LinearRegression()).fit(X, y)",
    "Exhaustive, logistic": "ExhaustiveSelector(unpenalised_logistic()).fit(X, y > 0)",
    "Swap search, logistic": "FeasibleSolutionSelector(unpenalised_logistic()).fit(X, y > 0)",
    "Stepwise, GAMLSS": "StepwiseGAICSelector(GAMLSSRegressor()).fit(X, y)",
    "Phalanxes": "PhalanxEnsembleClassifier(RandomForestClassifier(50)).fit(X[:, :4], y > 1)",
}


def seconds_added(fit, cache):
    """By the import, and by the first fit beyond the second, in a new process."""
    output = subprocess.check_output(
        [sys.executable, "-c", _SCRIPT.format(fit)], env=os.environ | {"NUMBA_CACHE_DIR": cache}
    )
    imported, first, second = map(float, output.split())
    return imported, first - second


def main():
    print("| Fit | Import, s | First on a machine, s | First in a process, s |\n|---|--:|--:|--:|")
    for name, fit in FITS.items():
        with tempfile.TemporaryDirectory() as cache:
            (_, compiling), (imported, loading) = (seconds_added(fit, cache) for _ in range(2))
        print(f"| {name} | {imported:.2f} | {compiling:.2f} | {loading:.2f} |", flush=True)


if __name__ == "__main__":
    main()
