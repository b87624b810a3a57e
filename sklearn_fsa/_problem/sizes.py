"""Turn `n_features_to_select` into the space of subsets to search."""

import math
import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._data.subsets import Space, Subset
from .._objectives.criteria import Criterion
from .._runtime import limits
from .._terms.term_set import TermSet
from .problem import Problem


@dataclass(frozen=True)
class Sizes:
    """The fewest and the most units to choose. None is no limit."""

    low: int
    high: int | None

    @classmethod
    def read(cls, value: Any, terms: TermSet) -> Self:
        """Check the `n_features_to_select` parameter."""
        if isinstance(value, str) and value == "auto":
            return cls(2, 2) if terms.multiplies else cls(0 if terms.is_fixed.any() else 1, None)
        pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
        is_valid = len(pair) == 2 and _is_count(pair[0])
        if not (is_valid and (pair[1] is None or (_is_count(pair[1]) and pair[0] <= pair[1]))):
            raise ValueError(
                "n_features_to_select must be 'auto', a whole number, or a pair (low, high) with "
                f"0 <= low <= high, where high may be None. Got {value!r}."
            )
        if terms.multiplies and (pair[0] < 1 or pair[1] is None):
            raise ValueError(
                "With interactions=True, n_features_to_select is the order of the interaction, "
                f"such as 2 or (2, 3). Got {value!r}."
            )
        return cls(int(pair[0]), None if pair[1] is None else int(pair[1]))

    @property
    def is_free(self) -> bool:
        """Whether the score has a say in the size."""
        return self.low != self.high

    def space(self, problem: Problem, required: Subset = (), *, repeats: bool = False) -> Space:
        """The subsets of these sizes, within the cap that a criterion puts on a free size."""
        terms, objective = problem.terms, problem.objective
        widths, n_units = terms.free_widths[terms.is_candidate], len(terms.candidates)
        low, high = self.low, n_units if self.high is None else self.high
        if len(required) > high:
            raise ValueError(
                f"interaction_with names {len(required)} units, more than the order of the "
                f"interaction, {high}. Raise n_features_to_select."
            )
        if max(low, high) > n_units and not (repeats and n_units):
            warnings.warn(
                f"n_features_to_select asks for {max(low, high)} units, but there are only "
                f"{n_units} to choose from. It is lowered to that.",
                stacklevel=2,
            )
            low, high = min(low, n_units), n_units
        if terms.multiplies:
            _check_interactions(widths, high, terms.unit_names)
        low = max(low, len(required))
        space = Space(
            widths, low, high, required=required, repeats=repeats, requires=terms.requires
        )
        if self.high is not None or not isinstance(objective, Criterion):
            return space
        most = objective.max_coefficients(problem.rows.total_weight, widths.sum())
        if (most := most - terms.free_widths[~terms.is_candidate].sum()) >= widths.sum():
            return space
        n_fitting = np.count_nonzero(np.cumsum(np.sort(widths)) <= most)
        return replace(space, high=max(low, int(n_fitting)), max_width=most)


def is_at_cap(space: Space, subset: Subset) -> bool:
    """Whether the limit on coefficients leaves no room for another unit."""
    if space.max_width == np.inf or len(subset) == space.n_units:
        return False
    narrowest_left = np.delete(space.widths, subset).min()
    return space.widths[list(subset)].sum() + narrowest_left > space.max_width


def _check_interactions(widths: np.ndarray, order: int, names: list[str]) -> None:
    limits.ORDER.check(order, "With interactions=True, n_features_to_select")
    widest = np.argsort(-widths, kind="stable")[:order].tolist()
    subject = f"The interaction {':'.join(names[unit] for unit in widest)}"
    limits.PRODUCT_COLUMNS.check(math.prod((widths[widest] + 1).tolist()), subject)


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0
