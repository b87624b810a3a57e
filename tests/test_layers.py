"""The architecture: imports point down, and heavy libraries wait until they are needed."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import sklearn_fsa

LAYERS = [
    *["_runtime", "_numerics", "_data", "_models", "_objectives", "metrics"],
    *["_engines", "_search", "_estimators", "_trust", "plotting"],
]
ROOT = Path(sklearn_fsa.__file__).parent


def imported_layers(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("sklearn_fsa."))


def test_imports_point_down():
    upward = [
        (path.name, layer)
        for path in ROOT.rglob("*.py")
        if path != ROOT / "__init__.py"
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(Path(path.relative_to(ROOT).parts[0]).stem)
    ]
    assert upward == []


def test_least_squares_swaps_and_steps_load_nothing_heavy():
    script = """
import sys
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn_fsa import FeasibleSolutionSelector, StepwiseGAICSelector
for selector in FeasibleSolutionSelector, StepwiseGAICSelector:
    selector(LinearRegression()).fit(*load_diabetes(return_X_y=True))
print(*{"numba", "statsmodels", "formulaic", "matplotlib", "distributed"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
