"""Read the arguments of a smooth in a formula."""

import ast
import math
from collections.abc import Callable

from .._data.table import listing
from .._runtime import limits
from .term import Expression, Smooth, Source

SMOOTHS = ("s", "ti", "te", "random")
_OPTIONS = ("k", "bs", "by", "period")
_BASES = {"cr": "cubic", "cc": "cyclic", "ad": "adaptive", "re": "a random intercept"}


def read_smooth(
    name: str,
    inputs: tuple[int, ...],
    kind: str,
    call: ast.Call,
    read: Callable[[ast.expr], Source],
) -> Smooth:
    """`read` turns an argument into the column or the expression that it stands for."""

    def plain(node: ast.expr) -> int | Expression:
        if isinstance(source := read(node), int | Expression):
            return source
        raise ValueError(f"{name} must be a smooth of columns, such as {kind}(x)")

    options = {str(option.arg): option.value for option in call.keywords}
    if unknown := options.keys() - _OPTIONS:
        raise ValueError(
            f"{name} has the option {min(unknown)}, but a smooth takes only {listing(_OPTIONS)}"
        )
    if not call.args:
        raise ValueError(f"{name} must be a smooth of columns, such as {kind}(x)")
    if kind == "random" or _constants(options.get("bs")) == "re":
        if len(call.args) > 1 or options.keys() - {"bs"} or not isinstance(read(_bare(call)), int):
            raise ValueError(f"{name} must have one column of groups, and no other argument")
        return Smooth(name, inputs, "random", inputs, (None,), ("re",))
    if kind == "s" and len(call.args) > 1:
        raise ValueError(f"{name} has several variables. Write te{name[1:]} for a surface")
    margins = tuple(map(plain, call.args))
    sizes = _sizes(name, options.get("k"), len(margins))
    bases = _bases(name, options.get("bs"), len(margins))
    period = _constants(options.get("period"))
    by = (plain(options["by"]),) if "by" in options else ()
    if period is not None and not (
        "cc" in bases and isinstance(period, int | float) and period > 0
    ):
        raise ValueError(f"period in {name} must be a number above 0, and needs bs='cc'")
    return Smooth(name, inputs, kind, margins + by, sizes, bases, period)


def _sizes(name: str, node: ast.expr | None, count: int) -> tuple[int | None, ...]:
    given = _one_each(node, count)
    if len(given) != count or not all(k is None or (isinstance(k, int) and k >= 3) for k in given):
        raise ValueError(f"k in {name} must be a whole number from 3 up, or one per variable")
    limits.BASIS.check(math.prod(k or 1 for k in given), name)
    return tuple(given)


def _bases(name: str, node: ast.expr | None, count: int) -> tuple[str | None, ...]:
    given = _one_each(node, count)
    allowed = (None, "cr", "cc") if count > 1 else (None, "cr", "cc", "ad")
    if len(given) != count or not all(basis in allowed for basis in given):
        known = ", ".join(f"{basis!r} ({meaning})" for basis, meaning in _BASES.items())
        raise ValueError(
            f"bs in {name} must be one of {known}. A surface takes the first two, or one of them "
            "per variable"
        )
    return tuple(given)


def _bare(call: ast.Call) -> ast.expr:
    """The first argument without a `factor` or `C` around it."""
    match call.args[0]:
        case ast.Call(ast.Name("factor" | "C"), [inner]):
            return inner
    return call.args[0]


def _one_each(node: ast.expr | None, count: int) -> list:
    found = _constants(node)
    return found if isinstance(found, list) else [found] * count


def _constants(node: ast.expr | None) -> object:
    """A constant, or a list of them from Python's `(4, 5)` or R's `c(4, 5)`. Else the node."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Tuple(items) | ast.List(items) | ast.Call(ast.Name("c"), items):
            return [_constants(item) for item in items]
    return node
