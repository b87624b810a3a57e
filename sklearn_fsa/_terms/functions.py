"""The functions that a formula can call. Import it lazily, as formulaic is."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform
from numpy.typing import ArrayLike

from .._runtime import limits
from .smooth_call import SMOOTHS
from .splines import natural_basis

_NUMPY_FUNCTIONS = ["abs", "cos", "expm1", "log1p", "sin", "sqrt", "tan", "tanh"]
_BASES = ["bs", "cc", "cr", "cs", "hashed", "poly"]


@stateful_transform
def _natural_spline(
    x: np.ndarray,
    df: int | None = None,
    knots: ArrayLike | None = None,
    boundary_knots: ArrayLike | None = None,
    *,
    _state: dict[str, np.ndarray],
) -> np.ndarray:
    """R's `ns`: `df` natural cubic splines, with inner knots at quantiles of the training rows."""
    x = np.asarray(x, dtype=np.float64)
    if "knots" not in _state:
        ends = [np.nanmin(x), np.nanmax(x)] if boundary_knots is None else boundary_knots
        low, high = np.sort(np.asarray(ends, dtype=np.float64))
        if knots is None:
            if not isinstance(df, Integral) or df < 1:
                raise ValueError("give df, a whole number from 1 up, or knots")
            knots = np.quantile(x[(low <= x) & (x <= high)], np.arange(1, df) / df)
        elif not np.all(np.less(low, knots) & np.less(knots, high)):
            raise ValueError(f"its knots must lie between {low:g} and {high:g}")
        if low == high:
            raise ValueError("its variable is constant")
        _state["knots"] = np.unique(np.r_[low, knots, high])
    return natural_basis(x, _state["knots"])


def _bounded(basis: Callable[..., object]) -> Callable[..., object]:
    """One of formulaic's bases, which first checks the arguments that set its size."""

    @wraps(basis)
    def bounded(values: np.ndarray, *arguments: Any, **options: Any) -> object:
        given = dict(zip(list(signature(basis).parameters)[1:], arguments, strict=False)) | options
        limits.DEGREE.check(given.get("degree", 0), "it")
        size = given.get("df") or given.get("levels") or np.size(given.get("knots", ()))
        limits.BASIS.check(size, "it")
        limits.check_memory(len(values) * size, "its basis", limits.BASIS.remedy)
        return basis(values, *arguments, **options)

    return bounded


def _as_categories(values: np.ndarray) -> np.ndarray:
    return np.asarray(values).astype(object)


FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: _bounded(TRANSFORMS[name]) for name in _BASES},
    **{name: getattr(np, name) for name in _NUMPY_FUNCTIONS},
    "ns": _bounded(_natural_spline),
    "C": _as_categories,
    "factor": _as_categories,
    "c": lambda *numbers: np.array(numbers),
}
_LISTED = [
    *("I", "C", "factor", "center", "scale", "poly", "ns", "log", "log2", "log10", "exp"),
    *_NUMPY_FUNCTIONS,
    *_BASES,
]


def advice_on(unknown: str | None) -> str:
    """What to say of a function that a formula calls, and that is none of these."""
    if unknown in SMOOTHS:
        return f"{unknown}() is a term of its own, and cannot be inside another function."
    return (
        f"{unknown}() is not a known function. The penalised terms are {', '.join(SMOOTHS)}. The "
        f"transformations are {', '.join(sorted(set(_LISTED)))}, and NumPy's, as in np.clip."
    )
