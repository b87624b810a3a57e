"""Turn `lower_bounds` and `upper_bounds` into a bound for each column of the design."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._data.subsets import Subset
from .._data.table import listing
from .._models.linear import read_coefficients
from .._runtime.quiet import quietly
from .._terms.term_set import TermSet
from .._terms.variables import find_column
from .dataset import Dataset
from .problem import CoefficientBounds


def read_bounds(lower: object, upper: object, data: Dataset) -> CoefficientBounds | None:
    """The bounds, or None if there are none."""
    if lower is None and upper is None:
        return None
    bounds = CoefficientBounds(
        _read_bound(lower, "lower_bounds", -np.inf, data.terms),
        _read_bound(upper, "upper_bounds", np.inf, data.terms),
    )
    if len(crossed := np.flatnonzero(bounds.lower > bounds.upper)):
        names = data.terms.placement.encoder.names()
        raise ValueError(
            f"lower_bounds is above upper_bounds for {listing(names[c] for c in crossed)}."
        )
    if data.model.linear is None and refit_coefficients(data, (0,)) is None:
        raise ValueError(
            f"lower_bounds and upper_bounds need an estimator with a coef_ for each column, and "
            f"{data.model.estimator!r} has none. Use a linear model, or leave the bounds out."
        )
    return bounds


def refit_coefficients(data: Dataset, subset: Subset) -> tuple[np.ndarray, np.ndarray] | None:
    """Fit a subset's model, and read its coefficients and intercepts if it has any."""
    X = (encoder := data.terms.encoder(subset)).for_estimator(data.table)
    with quietly():
        return read_coefficients(data.fitter().fit(X, encoder), X.shape[1])


def _read_bound(bound: Any, parameter: str, default: float, terms: TermSet) -> np.ndarray:
    _, columns, widths = terms.placement
    values = np.full(len(columns), default)
    if bound is None:
        return values
    numbers = bound.values() if isinstance(bound, Mapping) else [bound]
    if not all(isinstance(number, Real) and number == number for number in numbers):
        raise ValueError(f"{parameter} must be a number or {{column: number}}, not {bound!r}.")
    if not isinstance(bound, Mapping):
        values[columns[np.repeat(terms.is_candidate, widths)]] = bound
        return values
    named = [(_bounded_columns(name, parameter, terms), number) for name, number in bound.items()]
    # The widest first, so that a dummy's own bound overrides its column's, and that its group's.
    for bounded, number in sorted(named, key=lambda entry: -len(entry[0])):
        values[bounded] = number
    return values


def _bounded_columns(feature: object, parameter: str, terms: TermSet) -> np.ndarray:
    """The design's columns for a column of X, a group, or one coefficient such as `site[b]`."""
    variables, coefficients = terms.variables, terms.placement.encoder.names()
    others = [*variables.names, *coefficients]
    inputs: tuple[int, ...]
    if feature in variables.column_names or feature not in others:
        inputs = (find_column(feature, variables.column_names, parameter, others),)
    elif feature in variables.names:
        inputs = variables.find(feature, parameter)
    else:
        return np.array([coefficients.index(str(feature))])
    owners = np.repeat(np.arange(len(terms.coding.widths)), terms.coding.widths)
    return np.flatnonzero(np.isin(owners, inputs))
