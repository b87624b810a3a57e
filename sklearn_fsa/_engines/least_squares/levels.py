"""The algebra of both least-squares trees: take one unit out of a Gram matrix.

A level holds the inner products of its free units' columns, and their products with y. Each unit's
own block is the identity, so a unit's *gain* is the sum of its squared products with y. For the
units' own columns, the gain is what adding the unit saves. For their dual basis, it is what
dropping the unit costs.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.jit import inlined

PAUSED, FINISHED, HANDED_BACK = range(3)


class Levels(NamedTuple):
    """A path down a tree. The first axis of each array is the depth."""

    gram: np.ndarray
    with_y: np.ndarray
    starts: np.ndarray
    """Where each unit's columns start, and where the last one's end."""
    units: np.ndarray
    """Each unit's place in the box."""
    n_units: np.ndarray
    cursor: np.ndarray
    """The unit that is being, or was last, taken out."""
    rss: np.ndarray
    size: np.ndarray
    """The units of the box in the level's own subset."""
    extra: np.ndarray
    """How many more columns than units that subset has."""
    bound: np.ndarray
    """A number for each column that each tree keeps for its bound."""
    length: np.ndarray
    """How much of each column's squared length is left, which tells how many digits are."""
    multipliers: np.ndarray
    """With the next three, the level's `relaxation`."""
    shares: np.ndarray
    floor: np.ndarray
    price: np.ndarray
    depth: np.ndarray
    n_visited: np.ndarray

    @classmethod
    def allocate(cls, n_levels: int, n_units: int, n_columns: int) -> "Levels":
        return cls._make(
            [
                np.empty((n_levels, n_columns, n_columns)),
                np.empty((n_levels, n_columns)),
                *np.zeros((2, n_levels, n_units + 1), np.intp),
                *np.zeros((2, n_levels), np.intp),
                np.zeros(n_levels),
                *np.zeros((2, n_levels), np.intp),
                *np.ones((2, n_levels, n_columns)),
                *np.zeros((2, n_levels, n_columns)),
                *np.zeros((2, n_levels)),
                *np.zeros((2, 1), np.intp),
            ]
        )


class Scratch(NamedTuple):
    """The arrays that one step down the tree writes over."""

    with_y: np.ndarray
    """Each column's product with y, once a unit is taken out."""
    overlap: np.ndarray
    """The squared length that it lost."""
    gains: np.ndarray
    order: np.ndarray
    source: np.ndarray
    taken: np.ndarray
    factors: np.ndarray
    """The rows of each unit's Cholesky factor, with the diagonal inverted."""
    keys: np.ndarray
    is_wanted: np.ndarray
    """For each later unit, whether the next level needs it."""
    correlations: np.ndarray
    """Between the units of the last level whose `rho` was found."""

    @classmethod
    def allocate(cls, n_units: int, n_columns: int, widest: int) -> "Scratch":
        with_y, overlap, gains, keys = np.empty((4, n_columns))
        order, source = np.empty(n_columns, np.intp), np.empty(n_columns, np.uintp)
        taken, factors = np.empty((widest, n_columns)), np.empty((n_columns, widest))
        is_wanted, correlations = np.ones(n_columns, bool), np.empty((n_units, n_units))
        return cls(
            with_y, overlap, gains, order, source, taken, factors, keys, is_wanted, correlations
        )


class Hits(NamedTuple):
    """The subsets that a walk has found below their thresholds."""

    picks: np.ndarray
    rss: np.ndarray
    extra: np.ndarray
    n_found: np.ndarray


@inlined
def take_out(levels: Levels, depth: int, unit: int, scratch: Scratch) -> float:
    """Update the later columns' entries in `scratch` for taking out a unit. Return its gain."""
    starts, before = levels.starts[depth], levels.with_y[depth]
    first, end = starts[unit + 1], starts[levels.n_units[depth]]
    with_y, overlap, gain = scratch.with_y[first:end], scratch.overlap[first:end], 0.0
    for column in range(starts[unit], first):
        row, product = levels.gram[depth, column, first:end], before[column]
        gain += product * product
        if column == starts[unit]:
            later = before[first:end]
            for i in range(len(row)):
                with_y[i], overlap[i] = later[i] - product * row[i], row[i] * row[i]
        else:
            for i in range(len(row)):
                with_y[i] -= product * row[i]
                overlap[i] += row[i] * row[i]
    return gain


@inlined
def own_gain(levels: Levels, depth: int, unit: int) -> float:
    """By how much a unit lowers the residual sum of squares at this depth."""
    gain = 0.0
    for column in range(levels.starts[depth, unit], levels.starts[depth, unit + 1]):
        gain += levels.with_y[depth, column] ** 2
    return gain


@inlined
def gain_after(
    levels: Levels, depth: int, unit: int, other: int, scratch: Scratch
) -> tuple[float, float]:
    """A later unit's gain after `take_out`, and the least that is left of any of its columns."""
    starts, gram, factors = levels.starts[depth], levels.gram[depth], scratch.factors
    first, gain, least = starts[other], 0.0, 1.0
    for a in range(starts[other + 1] - first):
        solved = scratch.with_y[first + a]
        for b in range(a + 1):
            entry = 1.0 if a == b else 0.0
            for column in range(starts[unit], starts[unit + 1]):
                entry -= gram[column, first + a] * gram[column, first + b]
            for inner in range(b):
                entry -= factors[first + a, inner] * factors[first + b, inner]
            if b < a:
                factors[first + a, b] = entry * factors[first + b, b]
                solved -= factors[first + a, b] * scratch.keys[b]
            else:
                least = min(least, entry * levels.length[depth, first + a])
                factors[first + a, a] = 1 / np.sqrt(max(entry, 1e-30))
        scratch.keys[a] = solved * factors[first + a, a]
        gain += scratch.keys[a] ** 2
    return gain, least


@inlined
def rank_later(levels: Levels, depth: int, unit: int, scratch: Scratch) -> tuple[int, float]:
    """After `take_out`, put the wanted units in `scratch.order` and their gains in `scratch.gains`.

    The greatest gain comes first. Returns their number, and the least that is left of any column.
    """
    starts, n_units = levels.starts[depth], levels.n_units[depth]
    gains, order, count, least = scratch.gains, scratch.order, 0, 1.0
    for other in range(unit + 1, n_units):
        if not scratch.is_wanted[other - unit - 1]:
            continue
        column = starts[other]
        if starts[other + 1] == column + 1:
            left = 1 - scratch.overlap[column]
            gain = scratch.with_y[column] ** 2 / max(left, 1e-30)
            left *= levels.length[depth, column]
        else:
            gain, left = gain_after(levels, depth, unit, other, scratch)
        least = min(least, left)
        insert(gains, order, count, gain, other)
        count += 1
    return count, least


@inlined
def insert(keys: np.ndarray, items: np.ndarray, count: int, key: float, item: int) -> None:
    """Add to `count` items that are sorted by falling keys. They come nearly in order."""
    while count and keys[count - 1] < key:
        keys[count], items[count] = keys[count - 1], items[count - 1]
        count -= 1
    keys[count], items[count] = key, item


@inlined
def descend(levels: Levels, depth: int, unit: int, n_units: int, scratch: Scratch) -> None:
    """After `rank_later`, fill in the next level's units, Gram matrix and products with y."""
    starts, new_starts = levels.starts[depth], levels.starts[depth + 1]
    levels.n_units[depth + 1] = n_units
    source, scale, factors, n = scratch.source, scratch.keys, scratch.factors, 0
    for place in range(n_units):
        other = scratch.order[place]
        levels.units[depth + 1, place], new_starts[place] = levels.units[depth, other], n
        for column in range(starts[other], starts[other + 1]):
            source[n] = column
            if starts[other + 1] == starts[other] + 1:
                scale[n] = 1 / np.sqrt(max(1 - scratch.overlap[column], 1e-30))
            else:
                scale[n] = factors[column, column - starts[other]]
            levels.with_y[depth + 1, n] = scratch.with_y[column] * scale[n]
            levels.length[depth + 1, n] = levels.length[depth, column] / scale[n] ** 2
            n += 1
    new_starts[n_units] = n
    gram, new, taken = levels.gram[depth], levels.gram[depth + 1], scratch.taken
    width = starts[unit + 1] - starts[unit]
    for s in range(width):
        for b in range(n):
            taken[s, b] = gram[starts[unit] + s, source[b]]
    for a in range(n):
        old, row, first, own = gram[source[a]], new[a], taken[0, a], scale[a]
        for b in range(n):
            row[b] = (old[source[b]] - first * taken[0, b]) * (own * scale[b])
        for s in range(1, width):
            share = taken[s, a] * own
            for b in range(n):
                row[b] -= share * taken[s, b] * scale[b]
    if n > n_units:
        _orthogonalise_blocks(levels, depth + 1, scratch)


@inlined
def _orthogonalise_blocks(levels: Levels, depth: int, scratch: Scratch) -> None:
    """Finish what `descend` began by scaling: make each unit's own block the identity."""
    starts, gram, with_y = levels.starts[depth], levels.gram[depth], levels.with_y[depth]
    n = starts[levels.n_units[depth]]
    for unit in range(levels.n_units[depth]):
        for a in range(starts[unit] + 1, starts[unit + 1]):
            for b in range(starts[unit], a):
                weight = scratch.factors[scratch.source[a], b - starts[unit]] * scratch.keys[a]
                with_y[a] -= weight * with_y[b]
                for i in range(n):
                    gram[a, i] -= weight * gram[b, i]
                for i in range(n):
                    gram[i, a] -= weight * gram[i, b]


@inlined
def record(hits: Hits, n_picks: int, rss: float, extra: int) -> None:
    """Close the hit whose first `n_picks` picks have been written."""
    row = hits.n_found[0]
    for place in range(n_picks, hits.picks.shape[1]):
        hits.picks[row, place] = -1
    hits.rss[row], hits.extra[row] = rss, extra
    hits.n_found[0] += 1
