"""The manual's code and the examples run, and public docstrings match their signatures."""

import inspect
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import sklearn_fsa
from sklearn_fsa import metrics, plotting

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    page.name: text
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(text := page.read_text(encoding="utf-8"))
}
SIMULATED = {
    "feasible": ("best_features_", ("gene4", "gene57", "gene120")),
    "groups": ("best_features_", ("mineral3", "mineral11", "mineral20")),
    "raw_table": ("best_features_", ("contract", "tenure", "fee", "complaints")),
    "stepwise": ("terms_", {"mu": ("hour", "distance", "s(hour)"), "sigma": ("weather",)}),
}
"""What the `selector` of an example must find."""


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_page_runs(page, sandbox, capsys):
    """A page's blocks share their names, and check their own claims with `assert`."""
    text, names = PAGES[page], {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback give the line in the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), names)
    assert capsys.readouterr().out or plt.get_fignums(), "The page shows no result."


@pytest.mark.parametrize("example", sorted(path.stem for path in ROOT.glob("examples/*.py")))
def test_example_runs(example, sandbox, capsys):
    names = runpy.run_path(str(ROOT / "examples" / f"{example}.py"), run_name="__main__")
    assert capsys.readouterr().out
    if example in SIMULATED:
        attribute, expected = SIMULATED[example]
        assert getattr(names["selector"], attribute) == expected


def public_callables():
    for module in sklearn_fsa, metrics, plotting:
        for name in module.__all__:
            yield name, (public := getattr(module, name))
            for method, value in inspect.getmembers(public, inspect.isroutine):
                if not method.startswith("_") and value.__module__.startswith("sklearn_fsa."):
                    yield f"{name}.{method}", value


def documented_parameters(docstring):
    """The names under numpydoc's Parameters heading, or None if there is no such heading."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    if "Parameters" not in sections:
        return None
    entries = re.findall(r"^\S[^:\n]*", sections["Parameters"], re.MULTILINE)
    return [name.strip("* ") for entry in entries for name in entry.split(",")]


PUBLIC = dict(public_callables())


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_lists_its_parameters(name):
    docstring = inspect.getdoc(PUBLIC[name])
    assert docstring
    documented = documented_parameters(docstring)
    # A method may be described in a sentence instead.
    if documented is not None or "." not in name:
        actual = [each for each in inspect.signature(PUBLIC[name]).parameters if each != "self"]
        assert (documented or []) == actual
