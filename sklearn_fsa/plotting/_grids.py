"""How a model's output varies over a grid of a few columns, with the others held still."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._data.table import Schema, Table, take_rows
from .._numerics import dense
from ._base import MAIN, MUTED, label

FINE = 60
"""The points along a curve."""


def values_of(table: Table, schema: Schema, column: int, count: int) -> list[Any]:
    """The levels, or `count` values: across the range if that is many, else typical ones."""
    if column in schema.levels:
        return schema.levels[column].tolist()
    numbers = dense(schema.matrix(table, [column])).ravel()
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) <= min(count, 3):
        return distinct.tolist()
    if count >= FINE:
        return np.linspace(distinct[0], distinct[-1], count).tolist()
    levels = np.linspace(0.1, 0.9, count) if count > 1 else [0.5]
    return np.unique(np.nanquantile(numbers, levels)).tolist()


def evaluate(
    function: Callable[[Any], Any],
    table: Table,
    schema: Schema,
    varied: dict[int, list[Any]],
    held: Sequence[int] = (),
) -> pd.Series:
    """The function at each combination of values. `held` columns are at their median or mode."""
    index, rows = grid_of(table, schema, varied, held)
    effect = pd.Series(np.asarray(function(rows), dtype=float), index)
    effect.attrs["deciles"] = values_of(table, schema, next(iter(varied)), 9)
    return effect


def grid_of(
    table: Table, schema: Schema, varied: dict[int, list[Any]], held: Sequence[int]
) -> tuple[pd.MultiIndex, Table]:
    """Each combination of values, and a row like the table's for it."""
    points = list(product(*varied.values()))
    grid = pd.DataFrame(dense(take_rows(table, np.zeros(len(points), np.intp))))
    grid = grid.reset_index(drop=True)
    columns: dict[int, Any] = {c: [_typical(table, schema, c)] * len(points) for c in held}
    for column, values in (
        columns | dict(zip(varied, zip(*points, strict=True), strict=True))
    ).items():
        name = grid.columns[column]
        is_category = column in schema.levels
        grid[name] = pd.Series(values, dtype=grid[name].dtype if is_category else float)
    index = pd.MultiIndex.from_tuples(points, names=[schema.names[column] for column in varied])
    return index, grid if isinstance(table, pd.DataFrame) else grid.to_numpy()


def _typical(table: Table, schema: Schema, column: int) -> Any:
    if column in schema.levels:
        return table.iloc[:, column].mode().iloc[0]
    return np.nanquantile(dense(schema.matrix(table, [column])), 0.5, method="nearest")


def draw_curves(ax: Any, effect: pd.Series, bands: pd.DataFrame | None = None) -> None:
    """Plot against the index's first level, with a curve for each value of its second.

    `bands` has the same index, with `lower` and `upper`.
    """
    names = effect.index.names
    curves = [(None, effect)] if len(names) == 1 else list(effect.groupby(level=1, sort=False))
    x = effect.index.unique(0)
    is_continuous = x.dtype.kind == "f" and len(x) > 3
    for place, (value, curve) in enumerate(curves):
        colour = MAIN if len(curves) == 1 else f"C{place}"
        dodge = 0 if bands is None else 0.3 * (place - (len(curves) - 1) / 2) / len(curves)
        at, style = (x, "-") if is_continuous else (np.arange(len(x)) + dodge, "o:")
        ax.plot(at, curve.to_numpy(), style, color=colour, label=value_label(value))
        if bands is not None:
            ends = bands.loc[curve.index, ["lower", "upper"]].to_numpy().T
            if is_continuous:
                ax.fill_between(at, *ends, color=colour, alpha=0.18, lw=0)
            else:
                ax.vlines(at, *ends, color=colour)
    if is_continuous:
        deciles, edge = effect.attrs.get("deciles", ()), ax.get_xaxis_transform()
        ax.vlines(deciles, 0, 0.03, transform=edge, color=MUTED, lw=1)
        ax.locator_params(axis="x", nbins=5)
    else:
        labels = [value_label(value) for value in x]
        slant = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 28 else {}
        ax.set_xticks(range(len(x)), labels, **slant)
        # A legend avoids lines, but not intervals, so it gets room of its own.
        room = 0.3 * len(x) if bands is not None and len(names) > 1 else 0
        ax.set_xlim(-0.5, len(x) - 0.5 + room)
    ax.set_xlabel(label(names[0]))
    if len(names) > 1:
        legend = {"title": label(names[1]), "fontsize": "small", "title_fontsize": "small"}
        legend |= {} if is_continuous or bands is None else {"loc": "upper right"}
        ax.legend(framealpha=0.8, edgecolor="none", **legend)


def value_label(value: Any) -> str:
    """A number to three digits, or a level cut to fit a legend."""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else label(value, 24)
