"""Form phalanxes: screen the groups, merge them, and screen again (Tomal, Welch and Zamar, 2015).

The rules compare *gains*, which are scores signed so that greater is better.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from .._data.subsets import Subset
from .._objectives.pooled import Chance
from .kernel import swap_search

Partition: TypeAlias = tuple[Subset, ...]
"""Disjoint groups of units, in the order of their first units."""
Pair: TypeAlias = tuple[Subset, Subset]

_TIE = 1e-10
"""Gains and ratios that agree to this share are tied."""


class Gains(Protocol):
    """Gives gains, with NaN for a model that failed."""

    def alone(self, groups: Sequence[Subset]) -> np.ndarray:
        """a(i): of one model on the group."""

    def joined(self, pairs: Sequence[Pair]) -> np.ndarray:
        """a(ij): of one model on both groups."""

    def averaged(self, pairs: Sequence[Pair]) -> np.ndarray:
        """e(ij): of the mean of the two groups' separate probabilities."""


class Stages(NamedTuple):
    """The groups that each step leaves. All are empty if none beats chance."""

    filtered: Partition
    merged: Partition
    final: Partition


def form_phalanxes(
    groups: Partition, gains: Gains, chance: Chance, merge_threshold: float
) -> Stages:
    """Run the three steps on these groups."""
    filtered = _screen(groups, gains, chance, tries_joining=True)
    merged = swap_search([filtered], Merges(merge_threshold), gains)[0][-1]
    return Stages(filtered, merged, _screen(merged, gains, chance, tries_joining=False) or merged)


def _screen(groups: Partition, gains: Gains, chance: Chance, *, tries_joining: bool) -> Partition:
    """Keep the groups that beat chance alone, or by what they add to another."""
    if not groups:
        return groups
    alone, pairs = gains.alone(groups), list(combinations(groups, 2))
    paired = gains.averaged(pairs)
    if tries_joining:
        paired = np.fmax(paired, gains.joined(pairs))
    first, second = np.triu_indices(len(groups), 1)
    best = alone.copy()
    np.fmax.at(best, first, chance.median + paired - alone[second])
    np.fmax.at(best, second, chance.median + paired - alone[first])
    is_kept = best >= chance.critical - _TIE * abs(chance.critical)
    return tuple(groups[place] for place in np.flatnonzero(is_kept))


class Merges:
    """The move that joins the two groups which gain most from sharing one model."""

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def best_moves(self, states: list[Partition], gains: Gains) -> list[Partition | None]:
        """For each partition, the one after its best merge, or None if none is good enough."""
        return [self._best_move(groups, gains) for groups in states]

    def _best_move(self, groups: Partition, gains: Gains) -> Partition | None:
        if not (pairs := list(combinations(groups, 2))):
            return None
        ratios = _ratios(gains.averaged(pairs), gains.joined(pairs))
        if ratios.min() >= self.threshold - _TIE:
            return None
        pair = pairs[np.argmax(ratios <= ratios.min() + _TIE)]
        return tuple(sorted([union(pair), *(group for group in groups if group not in pair)]))


def union(groups: Sequence[Subset]) -> Subset:
    """The units of all these groups."""
    return tuple(sorted(unit for group in groups for unit in group))


def _ratios(averaged: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Below 1 where one model beats the mean of two. For negative gains the ratio turns round."""
    with np.errstate(divide="ignore", invalid="ignore"):
        cases = [joined > 0, averaged < 0, averaged == joined]
        ratios = np.select(cases, [averaged / joined, joined / averaged, 1.0], np.inf)
    return np.where(np.isnan(ratios), np.inf, ratios)
