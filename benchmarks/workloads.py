"""The benchmarks' inputs."""

import os
from pathlib import Path

import numpy as np
import pandas as pd


def correlated(n_rows, n_columns, n_signals, seed, *, binary=False):
    """An AR(1) chain of columns with correlation 0.5, a few of which carry a weak signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    for previous, column in zip(X.T, X.T[1:], strict=False):
        column[:] = 0.5 * previous + np.sqrt(0.75) * column
    signal = X[:, rng.choice(n_columns, n_signals, replace=False)].sum(axis=1)
    if binary:
        return X, (rng.random(n_rows) < 1 / (1 + np.exp(-signal / 2))).astype(int)
    return X, 0.3 * signal + rng.normal(size=n_rows)


def noise(n_columns, seed):
    """The simulation of Lambert et al. 2018: 250 rows, half the columns binary, no signal."""
    rng = np.random.default_rng(seed)
    shape = (250, n_columns // 2)
    return np.hstack([rng.normal(size=shape), rng.integers(0, 2, shape)]), rng.normal(size=250)


def table(name, target):
    """A table from the tests' folder or from `SKLEARN_FSA_DATA`."""
    path = Path(__file__).parents[1] / "tests" / "data" / f"{name}.csv"
    if not path.exists():
        path = Path(os.environ.get("SKLEARN_FSA_DATA", "")) / path.name
    frame = pd.read_csv(path)
    return frame.drop(columns=target), frame[target]
