"""The architecture: imports point down, and heavy libraries wait until they are needed."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import sklearn_fsa

LAYERS = [
    *["_runtime", "_numerics", "_data", "_terms", "_models", "_objectives", "metrics", "_problem"],
    *["_engines", "_search", "_inference", "_estimators", "_trust", "plotting", "app"],
]
ENGINE_INTERFACES = {"base", "brancher", "guiding", "screen"}
ROOT = Path(sklearn_fsa.__file__).parent
PATHS = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in PATHS.items()}


def imported_modules(name):
    """Those of the package, wherever the import stands: in a function, or only for its types."""
    package = name if PATHS[name].stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(TREES[name]):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            each = (f"{module}.{alias.name}" for alias in node.names)
            yield from (full if full in PATHS else module for full in each if module in PATHS)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in PATHS)


IMPORTS = {name: set(imported_modules(name)) for name in PATHS if name != "sklearn_fsa"}


def layer(name):
    return LAYERS.index(name.split(".")[1])


def test_imports_point_down():
    pairs = [(name, other) for name in IMPORTS for other in IMPORTS[name] - {"sklearn_fsa"}]
    assert [(name, other) for name, other in pairs if layer(other) > layer(name)] == []


def test_imports_make_no_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= IMPORTS.keys()


def test_searches_know_no_concrete_engine():
    used = set().union(*(IMPORTS[name] for name in IMPORTS if "._search" in name))
    assert {name.split(".")[2] for name in used if "._engines." in name} <= ENGINE_INTERFACES


def test_no_class_name_is_used_twice():
    classes = (n for tree in TREES.values() for n in ast.walk(tree) if isinstance(n, ast.ClassDef))
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


def test_classes_and_public_functions_have_docstrings():
    bare = [
        f"{name}.{node.name}"
        for name, tree in TREES.items()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
        or (isinstance(node, ast.FunctionDef) and not node.name.startswith("_"))
        if not ast.get_docstring(node)
    ]
    assert bare == []


def test_plots_read_only_public_state():
    private = [
        f"{name}: {ast.unparse(node)}"
        for name, tree in TREES.items()
        if ".plotting" in name
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_")
        if not node.attr.startswith("__") and ast.unparse(node.value) != "self"
    ]
    assert private == []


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
