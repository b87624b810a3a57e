"""Elementary functions for compiled loops, which vectorise as the C library's do not."""

from ..._runtime.jit import inlined
from ..glm.rows import _exp as exp
from ..glm.rows import _log as log

__all__ = ["exp", "log", "log1p"]

_SERIES_BELOW = 0.01
"""Below this, eight terms of log(1 + x) are exact to rounding."""


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for x >= 0, with its digits near 0."""
    tail = 1 / 5 - x * (1 / 6 - x * (1 / 7 - x / 8))
    series = x * (1 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x * tail))))
    return series if x < _SERIES_BELOW else log(1 + x)
