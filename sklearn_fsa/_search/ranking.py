"""The order of subsets: by loss, then the smaller, then the one with earlier units."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._data.subsets import Members, sizes_of

Tolerance: TypeAlias = Callable[[Any], Any]


def best_first(members: Members, loss: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """The places of the distinct subsets with a finite loss, best first."""
    order = np.argsort(loss)[: np.count_nonzero(loss < np.inf)]
    order = _distinct(members, order)
    ordered = loss[order]
    follows_closely = np.diff(ordered) <= tolerance(ordered[1:])
    if not follows_closely.any():
        return order
    ties = np.append(0, np.cumsum(~follows_closely))
    tied = np.flatnonzero(np.append(follows_closely, False) | np.append(False, follows_closely))
    rivals = members[order[tied]]
    order[tied] = order[tied][np.lexsort((*rivals.T[::-1], sizes_of(rivals), ties[tied]))]
    return order


def _distinct(members: Members, order: np.ndarray) -> np.ndarray:
    """Keep each subset's first place. Two scores of one subset need not be close enough to tie."""
    hashes = members @ np.cumprod(np.full(members.shape[1], 0x5851F42D4C957F2D))
    if np.diff(np.sort(hashes)).all():
        return order
    _, groups, counts = np.unique(hashes[order], return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[groups] > 1)
    _, firsts = np.unique(members[order[suspects]], axis=0, return_index=True)
    return np.delete(order, np.delete(suspects, firsts))
