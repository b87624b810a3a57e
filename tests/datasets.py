"""The tables and R's answers that tests compare against."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

HERE = Path(__file__).parent


def load(name, target):
    """Return X and y of a table, or skip the test if that table is not at hand."""
    path = HERE / "data" / f"{name}.csv"
    if not path.exists():
        if "SKLEARN_FSA_DATA" not in os.environ:
            pytest.skip(f"{name}.csv needs SKLEARN_FSA_DATA")
        path = Path(os.environ["SKLEARN_FSA_DATA"]) / f"{name}.csv"
    table = pd.read_csv(path)
    return table.drop(columns=target), table[target]


def reference(name):
    return json.loads((HERE / "reference" / f"{name}.json").read_text())
