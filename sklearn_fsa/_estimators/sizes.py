"""Turn `n_features_to_select` into the space of subsets to search."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._data.subsets import Space, Subset
from .._engines.base import Problem
from .._objectives.criteria import Criterion


@dataclass(frozen=True)
class Sizes:
    low: int
    high: int | None

    @classmethod
    def read(cls, value: Any, *, has_fixed: bool, interactions: bool = False) -> Self:
        if isinstance(value, str) and value == "auto":
            return cls(2, 2) if interactions else cls(0 if has_fixed else 1, None)
        pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
        is_valid = len(pair) == 2 and _is_count(pair[0])
        if not (is_valid and (pair[1] is None or (_is_count(pair[1]) and pair[0] <= pair[1]))):
            raise ValueError(
                "n_features_to_select must be 'auto', a whole number, or a pair (low, high) with "
                f"0 <= low <= high, where high may be None. Got {value!r}."
            )
        if interactions and (pair[0] < 1 or pair[1] is None):
            raise ValueError(
                "With interactions=True, n_features_to_select is the order of the interaction, "
                f"such as 2 or (2, 3). Got {value!r}."
            )
        return cls(int(pair[0]), None if pair[1] is None else int(pair[1]))

    @property
    def is_free(self) -> bool:
        return self.low != self.high

    def space(self, problem: Problem, required: Subset = (), *, repeats: bool = False) -> Space:
        design, scoring = problem.design, problem.scoring
        low, high = self.low, design.n_units if self.high is None else self.high
        if len(required) > high:
            raise ValueError(
                f"interaction_with names {len(required)} units, more than the order of the "
                f"interaction, {high}. Raise n_features_to_select."
            )
        if max(low, high) > design.n_units and not (repeats and design.n_units):
            warnings.warn(
                f"n_features_to_select asks for {max(low, high)} units, but there are only "
                f"{design.n_units} to choose from. It is lowered to that.",
                stacklevel=2,
            )
            low, high = min(low, design.n_units), design.n_units
        low = max(low, len(required))
        space = Space(design.widths, low, high, required=required, repeats=repeats)
        if self.high is not None or not isinstance(scoring, Criterion):
            return space
        most = scoring.max_coefficients(problem.rows.total_weight, len(design.columns))
        if (most := most - len(design.fixed)) >= len(design.columns):
            return space
        n_fitting = np.count_nonzero(np.cumsum(np.sort(design.widths)) <= most)
        return replace(space, high=max(low, int(n_fitting)), max_width=most)


def is_at_cap(space: Space, subset: Subset) -> bool:
    """Whether the limit on coefficients leaves no room for another unit."""
    if space.max_width == np.inf or len(subset) == space.n_units:
        return False
    narrowest_left = np.delete(space.widths, subset).min()
    return space.widths[list(subset)].sum() + narrowest_left > space.max_width


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0
