"""The bases of smooths and random intercepts, as the training rows shape them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._data.levels import as_levels, distinct_levels, level_codes
from .._runtime import limits
from .splines import SmoothBasis, Spline
from .term import Smooth

_FEWEST_KNOTS, _MOST_KNOTS = 10, 50
_FEWEST_IN_PRODUCTS, _MOST_PRODUCTS = 5, 150
_ROWS_TO_ADAPT = 1000
"""On fewer rows, a smoothness that changes along x was found to predict no better, or far worse."""


def learn_basis(
    smooth: Smooth, variables: list[np.ndarray], weights: np.ndarray, n_copies: int
) -> SmoothBasis:
    """The smooth's splines. `by` gives it `n_copies` of them, which share the rows."""
    n_rows = weights.sum() / n_copies
    sizes = [size or _default_size(smooth, n_rows) for size in smooth.sizes]
    width, subject = n_copies * math.prod(sizes), f"The smooth {smooth.name}"
    limits.BASIS.check(width, subject)
    limits.check_memory(len(weights) * width, subject, limits.BASIS.remedy)
    is_pure = smooth.kind == "ti"
    # Only where other terms are to be read as main effects does the centre matter.
    centring = weights if is_pure or len(smooth.margins) > len(sizes) else None
    adapts = smooth.sizes == smooth.bases == (None,) and n_rows >= _ROWS_TO_ADAPT
    splines = []
    for x, size, basis in zip(variables, sizes, smooth.bases, strict=True):
        if basis == "cc":
            splines.append(Spline.cyclic(x, size, centring, smooth.period))
        else:
            learn = Spline.adaptive if adapts or basis == "ad" else Spline.natural
            splines.append(learn(x, size, centring))
    return SmoothBasis(splines, is_pure)


def _default_size(smooth: Smooth, n_rows: float) -> int:
    """Knots for each margin: enough that the penalty, and not the basis, limits the fit."""
    n_margins = len(smooth.sizes)
    if smooth.kind == "s" or (n_margins == 1 and n_rows >= _ROWS_TO_ADAPT):
        return min(max(round(math.sqrt(2 * n_rows)), _FEWEST_KNOTS), _MOST_KNOTS)
    size = min(n_rows ** (1 / (n_margins + 2)), _MOST_PRODUCTS ** (1 / n_margins))
    return max(int(size), _FEWEST_IN_PRODUCTS)


@dataclass(frozen=True)
class GroupBasis:
    """A dummy for each group. A new group has none, and so the effect 0."""

    name: str
    groups: pd.Index

    @classmethod
    def learn(cls, name: str, labels: np.ndarray) -> Self:
        """Find the groups of the training rows."""
        distinct = distinct_levels(pd.Series(labels, dtype=object).value_counts(sort=False))
        groups = as_levels(sorted(distinct.index, key=_natural_order))
        limits.LEVELS.check(len(groups), f"The term {name}")
        return cls(name, groups)

    def labels(self) -> list[str]:
        """The names of the dummies."""
        return [f"{self.name}[{str(group).removesuffix('.0')}]" for group in self.groups]

    def matrix(self, labels: np.ndarray) -> np.ndarray:
        """The dummies of rows with these labels."""
        limits.check_memory(len(labels) * len(self.groups), self.name, limits.LEVELS.remedy)
        codes = level_codes(self.groups, labels)
        return (codes[:, None] == np.arange(len(self.groups))).astype(np.float64)


def _natural_order(label: object) -> tuple[bool, object]:
    return (False, label) if isinstance(label, int | float) else (True, str(label))
