"""The one way that loops are compiled. Import it lazily: Numba is slow to load."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from .jit_cache import CheckedCache, source_digest

# Reassociation lets sums vectorise. Full fastmath would also assume that NaN never occurs.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` at its first call, and keep the result on disk."""
    kernel = _kernel(function, **options)
    with suppress(RuntimeError):  # No cache folder is writable.
        kernel._cache = CheckedCache(function, kernel.source_digest)
    return kernel


def in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that allocates nothing. Without reference counts, slices cost nothing."""
    return compiled(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile such a loop as a part of its callers, which are the only ones to call it."""
    return _kernel(
        function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )


def merged(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `inlined`, for a large part with one or two callers. It is never compiled by itself."""
    return _kernel(function, inline="always", _nrt=False)


def _kernel(function: Callable[..., Any], **options: Any) -> Any:
    kernel: Any = numba.njit(function, **(_OPTIONS | options))
    kernel.source_digest = source_digest(function)
    return kernel
