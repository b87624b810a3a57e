"""Compiled code on disk, used only while it is whole and the source behind it is unchanged.

Numba's own cache watches the file of a function, but not those of its callees or constants, and
it loads whatever a damaged file holds.
"""

import hashlib
import inspect
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_PACKAGE = __name__.partition(".")[0]


def source_digest(function: Callable[..., Any]) -> bytes:
    """A hash of the file that defines `function`, and of all that the file takes from the package.

    Take it on import, since the files may be replaced while the old code is still running.
    """
    return hashlib.sha256(b"\0".join(_sources(inspect.getmodule(function), set()))).digest()


def _sources(value: object, seen: set[ModuleType]) -> Iterator[bytes]:
    """What `value` can contribute to compiled code."""
    module = inspect.getmodule(value)
    is_ours = module is not None and module.__name__.partition(".")[0] == _PACKAGE
    if isinstance(value, tuple):
        for item in value:
            yield from _sources(item, seen)
    elif isinstance(value, Number | str | np.generic | np.ndarray):
        yield pickle.dumps(value)
    elif hasattr(value, "source_digest") and not isinstance(value, ModuleType):
        yield value.source_digest
    # The first module is the function's own, wherever it lives.
    if module is not None and (is_ours or not seen) and module not in seen:
        yield _read(module)
        if value is module:
            seen.add(module)
            for name, member in vars(module).items():
                if not name.startswith("__"):
                    yield from _sources(member, seen)


def _read(module: Any) -> bytes:
    """The module's file. A frozen program has none, and is known by its release."""
    try:
        return module.__loader__.get_data(module.__file__)
    except (AttributeError, OSError):
        return version("sklearn-fsa").encode()


class CheckedCache(FunctionCache):
    """Numba's cache for one function, with its files kept by `_CheckedFiles`."""

    def __init__(self, function: Callable[..., Any], digest: bytes) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _CheckedFiles(stem, digest + numba.__version__.encode())

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # A full disk costs the next process a compilation, and no more.
            super().save_overload(signature, result)


class _CheckedFiles:
    """One file for each signature, led by a checksum of its content and of the source."""

    def __init__(self, stem: Path, stamp: bytes) -> None:
        self._stem, self._stamp = stem, stamp

    def load(self, key: object) -> object:
        try:
            checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        return pickle.loads(content) if checksum == self._checksum(content) else None

    def save(self, key: object, code: object) -> None:
        content = dumps(code)
        draft = self._stem.with_name(f"{uuid.uuid4().hex}.part")
        try:
            draft.write_bytes(self._checksum(content) + b"\n" + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._stamp + content).hexdigest().encode()
