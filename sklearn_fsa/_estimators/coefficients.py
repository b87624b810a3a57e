"""Bounds on the coefficients of a search's models, and those coefficients as columns of results."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._data.design import Design
from .._data.subsets import Subset, pack
from .._data.table import listing
from .._data.units import find_column
from .._engines.linear import LinearEngine
from .._models.fitting import Fitter
from .._models.linear import read_coefficients, recognise
from .._runtime.quiet import quietly
from .dataset import Dataset
from .encoder import Terms
from .results import Search

_NO_COEFFICIENTS = np.empty((1, 0)), np.full(1, np.nan)


def read_bounds(
    lower: Any, upper: Any, data: Dataset, design: Design
) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest coefficient for each column of the design."""
    bounds = (
        _read_bound(lower, "lower_bounds", -np.inf, data, design),
        _read_bound(upper, "upper_bounds", np.inf, data, design),
    )
    if len(crossed := np.flatnonzero(bounds[0] > bounds[1])):
        names = _design_names(data)
        raise ValueError(
            f"lower_bounds is above upper_bounds for {listing(names[c] for c in crossed)}."
        )
    if recognise(data.estimator) is None and _refit(data, (0,)) is None:
        raise ValueError(
            f"lower_bounds and upper_bounds need an estimator with a coef_ for each column, and "
            f"{data.estimator!r} has none. Use a linear model, or leave the bounds out."
        )
    return bounds


def _read_bound(
    bound: Any, parameter: str, default: float, data: Dataset, design: Design
) -> np.ndarray:
    values = np.full(design.matrix.shape[1], default)
    if bound is None:
        return values
    numbers = bound.values() if isinstance(bound, Mapping) else [bound]
    if not all(isinstance(number, Real) and number == number for number in numbers):
        raise ValueError(f"{parameter} must be a number or {{column: number}}, not {bound!r}.")
    if not isinstance(bound, Mapping):
        values[design.columns] = bound
        return values
    named = [(_bounded_columns(name, parameter, data), number) for name, number in bound.items()]
    # The widest first, so that a dummy's own bound overrides its column's, and that its group's.
    for columns, number in sorted(named, key=lambda entry: -len(entry[0])):
        values[columns] = number
    return values


def _bounded_columns(feature: Any, parameter: str, data: Dataset) -> np.ndarray:
    """The design's columns for a column of X, a group, or one coefficient such as `site[b]`."""
    units, widths, coefficients = data.units, data.encoder.widths, _design_names(data)
    if feature in units.column_names or feature not in (*units.names, *coefficients):
        others = [*units.names, *coefficients]
        inputs: Any = find_column(feature, units.column_names, parameter, others)
    elif feature in units.names:
        inputs = units.inputs[units.names.index(feature)]
    else:
        return np.array([coefficients.index(feature)])
    owners = np.repeat(np.arange(len(widths)), widths)
    return np.flatnonzero(np.isin(owners, inputs))


def tabulate_coefficients(subsets: list[Subset], search: Search) -> dict[str, Any]:
    """The columns `coef` and `intercept`, or none if the estimator has no coefficients."""
    if not subsets:
        return {}
    data, engine = search.data, search.scorer.engine
    if isinstance(engine, LinearEngine):
        fits = _solve(engine, subsets)
    elif _refit(data, max(subsets, key=len)) is None:
        return {}
    else:
        fits = [_refit(data, subset) or _NO_COEFFICIENTS for subset in subsets]
    columns: dict[str, list[Any]] = {"coef": [], "intercept": []}
    for subset, (coef, intercept) in zip(subsets, fits, strict=True):
        names = data.encoder.terms(subset).names()
        columns["coef"].append(dict(zip(names, map(_value, coef.T), strict=False)))
        columns["intercept"].append(_value(intercept))
    return columns


def _solve(engine: LinearEngine, subsets: list[Subset]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each model's coefficients, in the order of the design's columns, and its intercept."""
    columns = engine.design.columns_of(pack(subsets))
    solutions = zip(columns, *engine.coefficients(columns), strict=True)
    return [(coef[:, np.argsort(row[row >= 0])], intercept) for row, coef, intercept in solutions]


def _refit(data: Dataset, subset: Subset) -> Any:
    X = data.encoder.terms(subset).for_estimator(data.table)
    with quietly():
        return read_coefficients(Fitter(data.estimator, data.rows).fit(X), X.shape[1])


def _value(outputs: np.ndarray) -> Any:
    """A number, or one for each class."""
    return float(outputs[0]) if len(outputs) == 1 else outputs


def _design_names(data: Dataset) -> list[str]:
    return Terms(data.encoder, range(data.table.shape[1]), data.units.fixed_terms).names()
