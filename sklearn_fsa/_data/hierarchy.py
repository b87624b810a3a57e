"""Strong hierarchy: a product is never in a model without its lower terms."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self, TypeAlias

import numpy as np

_MOST_WORK = 300_000
"""The units that one count may look at. Counting is #P-hard, and this takes about 0.1 s."""

_Undecided: TypeAlias = tuple[tuple[int, int], ...]
"""For each unit, its own bit if another needs it, and the bits of those that it still needs."""


@dataclass(frozen=True)
class Hierarchy:
    """Pairs of units, of which the `higher` needs the `lower`.

    A unit is paired with all its lower terms, and comes after them.
    """

    n_units: int
    higher: np.ndarray
    lower: np.ndarray

    def __bool__(self) -> bool:
        return bool(len(self.higher))

    def among(self, units: np.ndarray) -> Self:
        """The pairs within these units, by their places."""
        places = np.full(self.n_units, -1)
        places[units] = np.arange(len(units))
        higher, lower = places[self.higher], places[self.lower]
        is_within = (higher >= 0) & (lower >= 0)
        return type(self)(len(units), higher[is_within], lower[is_within])

    def is_kept(self, members: np.ndarray) -> np.ndarray:
        """Whether each subset of a batch has the lower terms of all its units."""
        has = np.zeros((len(members), self.n_units + 1), bool)
        np.put_along_axis(has, members, True, axis=1)
        return (has[:, self.higher] <= has[:, self.lower]).all(axis=1)

    def restrict(self, allowed: np.ndarray, units: list[int]) -> None:
        """Clear the entries of `Space.moves` that would break it."""
        rows = np.full(self.n_units, -1)
        rows[units] = np.arange(len(units))
        is_in, higher, lower = rows >= 0, self.higher, self.lower
        allowed[:, higher[~is_in[lower]]] = False
        allowed[rows[lower[is_in[lower] & is_in[higher]]]] = False
        allowed[rows[lower[is_in[lower]]], higher[is_in[lower]]] = False

    def draw(self, size: int, generator: np.random.Generator) -> np.ndarray:
        """Units in a random order, each after its lower terms, until there are `size`."""
        turns = generator.random(self.n_units)
        np.minimum.at(turns, self.lower, turns[self.higher])
        return np.argsort(turns, kind="stable")[:size]

    def picks(self, room: range) -> list[np.ndarray]:
        """For each size in `room`, every ascending choice of units that keeps it."""
        picks, has = np.empty((1, 0), np.int32), np.zeros((1, self.n_units), bool)
        batches = [picks[: 0 in room]]
        for size in range(1, room.stop):
            is_later = np.arange(self.n_units) > picks.max(axis=1, initial=-1, keepdims=True)
            is_next = is_later & self._has_needs(has)
            if size <= room.start:
                n_reachable = (is_later & self._has_needs(has | is_later)).sum(axis=1)
                is_next[size - 1 + n_reachable < room.start] = False
            parents, added = np.nonzero(is_next)
            picks, has = np.column_stack([picks[parents], added]), has[parents]
            has[np.arange(len(has)), added] = True
            if size in room:
                batches.append(picks)
        return batches

    def _has_needs(self, has: np.ndarray) -> np.ndarray:
        units, starts, lower = self._runs
        is_met = np.ones_like(has)
        is_met[:, units] = np.logical_and.reduceat(has[:, lower], starts, axis=1)
        return is_met

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        order = np.argsort(self.higher)
        return *np.unique(self.higher[order], return_index=True), self.lower[order]

    def patterns(self, most: int) -> dict[tuple[int, int], int]:
        """The ways to settle the needed units, by how many are taken and how many are left free.

        No more than `most` are taken. Where the pairs are too tangled to go through, the last
        units are all left free, which overstates the number of subsets.
        """
        needed = np.unique(self.lower).tolist()
        bits = {unit: 1 << place for place, unit in enumerate(needed)}
        needs = dict.fromkeys(needed, 0)
        for higher, lower in zip(self.higher.tolist(), self.lower.tolist(), strict=True):
            needs[higher] = needs.get(higher, 0) | bits[lower]
        undecided = tuple(sorted((bits.get(unit, 0), mask) for unit, mask in needs.items()))
        return _patterns(undecided, self.n_units - len(needs), min(most, len(needed)))


@lru_cache(maxsize=1024)
def _patterns(undecided: _Undecided, n_free: int, most: int) -> dict[tuple[int, int], int]:
    """Settle one needed unit after another. Ways that leave the same units undecided merge."""
    states, work = {undecided: Counter({(0, n_free): 1})}, 0
    for bit in sorted(own for own, _ in undecided if own):
        if (work := work + sum(map(len, states))) > _MOST_WORK:
            break
        following: defaultdict[_Undecided, Counter] = defaultdict(Counter)
        for state, ways in states.items():
            following[tuple(each for each in state if not (each[0] | each[1]) & bit)].update(ways)
            if (bit, 0) not in state:
                continue
            rest = [(own, mask & ~bit) for own, mask in state if own != bit]
            left = tuple(sorted(filter(any, rest)))
            for (taken, free), count in ways.items():
                if taken < most:
                    following[left][taken + 1, free + len(rest) - len(left)] += count
        states = dict(following)
    total: Counter = Counter()
    for state, ways in states.items():
        total.update({(taken, free + len(state)): count for (taken, free), count in ways.items()})
    return total
