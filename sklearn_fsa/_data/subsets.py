"""Subsets of units, one at a time and in batches, and the space of those that are allowed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .hierarchy import Hierarchy

Subset: TypeAlias = tuple[int, ...]
"""Candidate units, in ascending order. The fixed units are understood."""
Members: TypeAlias = np.ndarray
"""A batch of subsets: one int32 row each, padded on the right with -1."""


def pack(subsets: Sequence[Subset]) -> Members:
    """Subsets as a batch."""
    sizes = np.fromiter(map(len, subsets), np.intp, len(subsets))
    return ragged(np.fromiter(chain.from_iterable(subsets), np.int32), sizes)


def unpack(members: Members) -> list[Subset]:
    """A batch as subsets."""
    rows, sizes = members.tolist(), sizes_of(members).tolist()
    return [tuple(row[:size]) for row, size in zip(rows, sizes, strict=True)]


def sizes_of(members: Members) -> np.ndarray:
    """The number of units in each subset of a batch."""
    return np.count_nonzero(members >= 0, axis=1)


def ragged(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Deal `values` into rows of these lengths, padded with -1."""
    rows = np.full((len(lengths), lengths.max(initial=0)), -1, values.dtype)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = values
    return rows


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges with these starts and lengths, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def tidy(members: np.ndarray) -> Members:
    """Sort each row, with its padding last, and cut the padding that all rows share."""
    ordered = np.sort(members.astype(np.uint32), axis=1).view(np.int32)  # -1 wraps to the largest.
    return ordered[:, : np.count_nonzero(ordered.max(axis=0, initial=-1) >= 0)]


def stack(batches: Sequence[Members]) -> Members:
    """Join batches, and pad them to the widest."""
    members = np.full((sum(map(len, batches)), max(b.shape[1] for b in batches)), -1, np.int32)
    row = 0
    for batch in batches:
        members[row : row + len(batch), : batch.shape[1]] = batch
        row += len(batch)
    return members


class Box(NamedTuple):
    """The subsets made of all the `forced` units and any of the `free` ones."""

    forced: Subset
    free: np.ndarray

    def completed(self, picks: np.ndarray) -> Members:
        """The subsets that add to the forced units each row of `picks`: places in `free`, or -1."""
        members = np.empty((len(picks), len(self.forced) + picks.shape[1]), np.int32)
        members[:, : len(self.forced)] = self.forced
        members[:, len(self.forced) :] = np.append(self.free, -1)[picks]
        return tidy(members)


@dataclass(frozen=True)
class Space:
    """The subsets that a search may report: those of `low` to `high` units."""

    widths: np.ndarray
    """Each unit's number of design columns."""
    low: int
    high: int
    max_width: float = math.inf
    """The most design columns in a subset of more than `low` units."""
    required: Subset = ()
    """Units that every subset has."""
    repeats: bool = False
    """Whether a unit may occur more than once, as in the square `a:a`."""
    requires: Sequence[tuple[int, int]] = ()
    """The hierarchy: pairs of units, of which the first is never in a subset without the second."""
    min_gain: float | Literal["1se"] = 0.0
    """By how much each further unit must lower the loss: an amount, or one standard error."""

    @property
    def n_units(self) -> int:
        """The number of candidate units."""
        return len(self.widths)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The same pairs, with what follows from them."""
        return Hierarchy(self.n_units, *np.array(self.requires, np.intp).reshape(-1, 2).T)

    @property
    def whole(self) -> Box:
        """The box of every subset."""
        units = np.arange(self.n_units, dtype=np.int32)
        return Box(self.required, units if self.repeats else np.delete(units, self.required))

    def admits(self, sizes: np.ndarray | int, widths: np.ndarray | int) -> np.ndarray:
        """Whether subsets of these sizes and numbers of columns are allowed."""
        within = (sizes <= self.high) & (np.asarray(widths) <= self.max_width)
        return (sizes == self.low) | ((sizes > self.low) & within)

    def contains(self, members: Members) -> np.ndarray:
        """Whether each subset has an allowed size, and keeps the hierarchy."""
        is_in = self.admits(sizes_of(members), np.append(self.widths, 0)[members].sum(axis=1))
        return is_in & self.hierarchy.is_kept(members) if self.requires else is_in

    def moves(self, subset: Subset, *, add: bool, drop: bool, swap: bool) -> np.ndarray:
        """Which moves from a subset of k of p units stay in the space, or lead towards it.

        Entry (i, j) of the (k + 1, p + 1) mask drops the subset's i-th unit and adds unit j. The
        last row drops nothing and the last column adds nothing, so the last entry is staying put.
        """
        size, units = len(subset), list(subset)
        width = self.widths[units].sum()
        allowed = np.zeros((size + 1, self.n_units + 1), bool)
        if size < self.low:
            allowed[-1, :-1] = True
        elif not self.admits(size, width):
            allowed[:-1, -1] = True
        else:
            allowed[-1, -1] = True
            allowed[:-1, -1] = drop and size > self.low
            if add and size < self.high:
                allowed[-1, :-1] = width + self.widths <= self.max_width
            if swap and size > self.low and width + self.widths.max() > self.max_width:
                room = self.max_width - width + self.widths[units]
                allowed[:-1, :-1] = self.widths <= room[:, None]
            else:
                allowed[:-1, :-1] = swap
        if self.repeats:
            allowed[np.arange(size), units] = False
        else:
            allowed[:, units] = False
        for unit in set(self.required):
            if subset.count(unit) == self.required.count(unit):
                allowed[:-1][np.equal(units, unit)] = False
        if self.requires:
            self.hierarchy.restrict(allowed, units)
        return allowed

    def draw(self, size: int, generator: np.random.Generator) -> Subset:
        """A random subset of this size."""
        forced, free = self.whole
        if self.requires:
            drawn = free[self.hierarchy.among(free).draw(size - len(forced), generator)]
        else:
            drawn = generator.choice(free, size - len(forced), self.repeats)
        return tuple(sorted([*forced, *drawn.tolist()]))

    def room(self, box: Box) -> range:
        """The numbers of free units that complete the box's forced ones to an allowed size."""
        most = self.high - len(box.forced)
        if not (self.repeats and len(box.free)):
            most = min(most, len(box.free))
        return range(max(self.low - len(box.forced), 0), most + 1)

    def is_tangled(self, box: Box) -> bool:
        """Whether one of the box's free units needs another."""
        return bool(self.requires and self.hierarchy.among(box.free))

    def count(self, box: Box) -> int:
        """How many of the box's subsets have an allowed size, and keep the hierarchy."""
        room = self.room(box)
        if not (room and self.requires and (ties := self.hierarchy.among(box.free))):
            return _count(len(box.free), room, self.repeats)
        return sum(
            ways * _count(n_free, range(max(room.start - taken, 0), room.stop - taken), False)
            for (taken, n_free), ways in ties.patterns(room[-1]).items()
        )

    def split(self, box: Box) -> tuple[Box, Box]:
        """The box's subsets with one of its free units, and those without.

        It is the first that another needs, or else the first. Those that need it go with it.
        """
        place, rest = 0, box.free[1:]
        without = rest
        if self.requires and (ties := self.hierarchy.among(box.free)):
            place = ties.lower.min()
            rest = np.delete(box.free, place)
            without = np.delete(box.free, [place, *ties.higher[ties.lower == place]])
        with_it = Box((*box.forced, int(box.free[place])), box.free if self.repeats else rest)
        return with_it, Box(box.forced, without)

    def members(self, box: Box) -> Members:
        """The subsets that `count` counts."""
        if self.requires and (ties := self.hierarchy.among(box.free)):
            return box.completed(stack(ties.picks(self.room(box))))
        return box.completed(_picks(len(box.free), self.room(box), self.repeats))


@lru_cache(maxsize=4096)
def _count(n_free: int, room: range, repeats: bool) -> int:
    return sum(math.comb(n_free + repeats * max(size - 1, 0), size) for size in room)


def _picks(n_free: int, room: range, repeats: bool) -> np.ndarray:
    """Every ascending choice from range(n_free) whose size is in `room`."""
    picks, first_allowed = np.empty((1, 0), np.int32), np.zeros(1, np.intp)
    batches = [picks[: 0 in room]]
    for size in range(1, room.stop):
        reserved = 0 if repeats else max(room.start - size, 0)
        counts = np.maximum(n_free - reserved - first_allowed, 0)
        last = ranges(first_allowed, counts)
        picks = np.column_stack([np.repeat(picks, counts, axis=0), last])
        first_allowed = last + (not repeats)
        if size in room:
            batches.append(picks)
    return stack(batches)
