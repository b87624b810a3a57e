"""Time a peer, as (CPU seconds, its name and version, the scores it found)."""

import shutil
import subprocess
import tempfile
import time
from importlib import metadata, util
from pathlib import Path

import numpy as np
import pandas as pd


class MissingError(Exception):
    """The peer is not installed."""


def cpu_seconds(function, budget=2.0):
    """The median CPU time of calls that fill the budget, and the last one's result."""
    times = []
    while sum(times) < budget and len(times) < 30:
        started = time.process_time()
        result = function()
        times.append(time.process_time() - started)
    return float(np.median(times)), result


def in_r(name, *arguments):
    package = name.split(".")[0]

    def run(X, y):
        if not shutil.which("Rscript"):
            raise MissingError(package)
        with tempfile.TemporaryDirectory() as folder:
            frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
            target = y if isinstance(y, pd.DataFrame) else pd.Series(y, name="y")
            path = Path(folder) / "data.csv"
            pd.concat([target, frame], axis=1).to_csv(path, index=False)
            command = [
                "Rscript",
                Path(__file__).with_suffix(".R"),
                name,
                path,
                *map(str, arguments),
            ]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 3:
            raise MissingError(package)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, version, *scores = done.stdout.splitlines()[-1].split()
        return float(seconds), f"{package} {version}", np.array(scores, dtype=float)

    return run


def in_python(module, fit, score):
    """`fit(X, y)` is timed, and `score(fitted, X, y)` is not."""

    def run(X, y):
        if not util.find_spec(module):
            raise MissingError(module)
        fit(X[:, :12], y) if module == "abess" else __import__(module)
        seconds, fitted = cpu_seconds(lambda: fit(X, y))
        name = metadata.packages_distributions()[module][0]
        return seconds, f"{name} {metadata.version(name)}", np.atleast_1d(score(fitted, X, y))

    return run
