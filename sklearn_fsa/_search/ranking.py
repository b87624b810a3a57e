"""The order of subsets: by loss, then the smaller, then the one with earlier units."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._data.subsets import Members, sizes_of

Tolerance: TypeAlias = Callable[[Any], Any]


def best_first(members: Members, loss: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """The places of the distinct subsets with a finite loss, best first."""
    order = np.argsort(loss)[: np.count_nonzero(loss < np.inf)]
    ordered = loss[order]
    follows_closely = np.diff(ordered) <= tolerance(ordered[1:])
    if not follows_closely.any():
        return order
    ties = np.append(0, np.cumsum(~follows_closely))
    tied = np.flatnonzero(np.append(follows_closely, False) | np.append(False, follows_closely))
    rivals = members[order[tied]]
    within = np.lexsort((*rivals.T[::-1], sizes_of(rivals), ties[tied]))
    order[tied], rivals = order[tied][within], rivals[within]
    return np.delete(order, tied[1:][(rivals[1:] == rivals[:-1]).all(axis=1)])
