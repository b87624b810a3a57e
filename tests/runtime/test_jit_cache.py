"""Compiled code is reused from disk, unless its source has changed or its file is damaged."""

import importlib
import sys
from pathlib import Path

import pytest

import sklearn_fsa

JIT = "from sklearn_fsa._runtime.jit import compiled, inlined\n"
FILES = {
    "constants": "SHIFT = 10",
    "far": "SCALE = 100",
    "near": "from .far import SCALE",
    "record": "from typing import NamedTuple\nclass Pair(NamedTuple):\n  a: int\n  b: int",
    "inner": JIT + "@inlined\ndef twice(x):\n  return 2 * x",
    "middle": JIT + "from .inner import twice\n@inlined\ndef relay(x):\n  return twice(x)",
    "other": JIT + "@compiled\ndef apart(x):\n  return x",
    "outer": JIT
    + "from . import near\nfrom .constants import SHIFT\n"
    + "from .middle import relay\nfrom .record import Pair\n"
    + "@compiled\ndef kernel(pair):\n  return relay(pair.a) + SHIFT + near.SCALE",
}


class Kernels:
    """A folder of kernels inside the package, imported anew for each run."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in FILES.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(FILES[name].replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("sklearn_fsa.trial")]:
            del sys.modules[name]

    def load(self):
        self.forget()
        return importlib.import_module("sklearn_fsa.trial.outer")

    def run(self, module=None):
        """The kernel's answer, and whether its code came from disk."""
        module = module or self.load()
        return module.kernel(module.Pair(1, 3)), bool(module.kernel.stats.cache_hits)

    def stored(self):
        (path,) = Path(self.load().kernel.stats.cache_path).glob("*.nbc")
        return path


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(sklearn_fsa, "__path__", [*sklearn_fsa.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    kernels = Kernels(tmp_path / "trial")
    assert kernels.run() == (112, False)
    yield kernels
    kernels.forget()
    del sklearn_fsa.trial


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        (("inner", "2 * x", "5 * x"), 115),
        (("constants", "10", "20"), 122),
        (("far", "100", "200"), 212),
        (("record", "a: int\n  b", "b: int\n  a"), 116),
    ],
)
def test_an_edit_to_anything_that_a_kernel_uses_compiles_it_again(kernels, edit, answer):
    kernels.edit(*edit)
    assert kernels.run() == (answer, False)
    assert kernels.run() == (answer, True)


def test_an_edit_to_another_kernel_does_not(kernels):
    kernels.edit("other", "return x", "return -x")
    assert kernels.run() == (112, True)


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_for_the_new_release(kernels):
    kernels.stored().unlink()
    running = kernels.load()
    kernels.edit("inner", "2 * x", "5 * x")
    assert kernels.run(running) == (112, False)
    assert kernels.run() == (115, False)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-50], lambda b: b[:900] + b"\xff" * 99 + b[999:]]
)
def test_a_damaged_file_is_replaced(kernels, damage):
    path = kernels.stored()
    path.write_bytes(damage(path.read_bytes()))
    assert kernels.run() == (112, False)
    assert kernels.run() == (112, True)


def test_a_file_that_can_be_neither_read_nor_written_is_passed_over(kernels):
    path = kernels.stored()
    path.unlink()
    path.mkdir()
    assert kernels.run() == (112, False)
    assert list(path.parent.iterdir()) == [path]
