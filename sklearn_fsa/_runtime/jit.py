"""The one way that loops are compiled. Import it lazily: Numba is slow to load."""

from collections.abc import Callable
from typing import Any

import numba

# Reassociation lets sums vectorise. Full fastmath would also assume that NaN never occurs.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` at its first call, and keep the result on disk."""
    try:
        return numba.njit(function, cache=True, **(_OPTIONS | options))
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(function, **(_OPTIONS | options))


def in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that allocates nothing. Without reference counts, slices cost nothing."""
    return compiled(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile such a loop as a part of its callers, which are the only ones to call it."""
    bare: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=True, **bare, **_OPTIONS)
