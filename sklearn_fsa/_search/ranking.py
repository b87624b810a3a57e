"""The order of subsets: by loss, then the smaller, then the one with earlier units."""

import numpy as np

from .._data.subsets import Members, sizes_of
from .._objectives.base import Note, Tolerance


def eligible_loss(scores: np.ndarray, *, allows_redundant: bool = False) -> np.ndarray:
    """The losses, with inf for subsets that failed or, unless that is allowed, are redundant."""
    is_redundant = (scores["note"] == Note.REDUNDANT) & (not allows_redundant)
    return np.where(np.isnan(scores["loss"]) | is_redundant, np.inf, scores["loss"])


def rank_found(
    members: Members, scores: np.ndarray, is_allowed: np.ndarray, tolerance: Tolerance
) -> np.ndarray:
    """The places of the allowed subsets, best first. Redundant ones count if there is no other."""
    loss = np.where(is_allowed, eligible_loss(scores), np.inf)
    if not (loss < np.inf).any():
        loss = np.where(is_allowed, eligible_loss(scores, allows_redundant=True), np.inf)
    return best_first(members, loss, tolerance)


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
