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
_TINY = 1e-30
"""Stands in for a vanished pivot, whose unit is then handed back or evaluated afresh."""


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
    precision: np.ndarray
    """A column is a combination v of the root's columns. This is 1 / v'v, or less."""
    rho: np.ndarray
    """For `prospects`: each unit's greatest correlation with another."""
    inverse_d: np.ndarray
    """With the next four, the level's `relaxation`."""
    v: np.ndarray
    shares: np.ndarray
    base: np.ndarray
    multiplier: np.ndarray
    extra_multiplier: np.ndarray
    """Like the rest, this is one number for the whole tree."""
    stride: np.ndarray
    """A growing tree that shares its root with others takes every so many of its children."""
    depth: np.ndarray
    n_visited: np.ndarray

    @classmethod
    def allocate(cls, root: np.ndarray, n_levels: int, n_units: int) -> "Levels":
        """Room for a tree of so many levels, of which the first has this Gram matrix."""
        gram, n_columns = root[None], len(root)
        if n_levels > 1:
            gram = np.empty((n_levels, n_columns, n_columns))
            gram[0] = root
        return cls._make(
            [
                gram,
                np.empty((n_levels, n_columns)),
                *np.zeros((2, n_levels, n_units + 1), np.intp),
                *np.zeros((2, n_levels), np.intp),
                np.zeros(n_levels),
                *np.zeros((2, n_levels), np.intp),
                *np.ones((3, n_levels, n_columns)),
                *np.zeros((2, n_levels, n_columns)),
                *np.zeros((2, n_levels)),
                np.zeros(1),
                np.ones(1, np.intp),
                *np.zeros((2, 1), np.intp),
            ]
        )


class Scratch(NamedTuple):
    """Room for the step from one level to the next. Arrays are reused once they have been read."""

    with_y: np.ndarray
    """Each column's product with y, once a unit is taken out."""
    overlap: np.ndarray
    """The squared length that it lost."""
    gains: np.ndarray
    order: np.ndarray
    source: np.ndarray
    """For each column of a new level, its place in the level above."""
    taken: np.ndarray
    factors: np.ndarray
    """The rows of each unit's Cholesky factor, with the diagonal inverted."""
    keys: np.ndarray
    is_wanted: np.ndarray
    """For each later unit, whether the next level needs it."""
    correlations: np.ndarray
    """Between the units of the last level whose `rho` was found."""

    @classmethod
    def allocate(cls, n_columns: int, widest: int, n_correlated: int) -> "Scratch":
        """Room for levels of so many columns, and for so many units' `correlations`."""
        with_y, overlap, gains, keys = np.empty((4, n_columns))
        order, source = np.empty(n_columns, np.intp), np.empty(n_columns, np.uintp)
        taken, factors = np.empty((widest, n_columns)), np.empty((n_columns, widest))
        is_wanted, correlations = np.ones(n_columns, bool), np.empty((n_correlated, n_correlated))
        return cls(
            with_y, overlap, gains, order, source, taken, factors, keys, is_wanted, correlations
        )


class Hits(NamedTuple):
    """Subsets that may enter the list of the best, as padded places in the box."""

    picks: np.ndarray
    rss: np.ndarray
    extra: np.ndarray
    n_found: np.ndarray


@inlined
def n_extra(levels: Levels, depth: int, unit: int) -> int:
    """A unit's columns beyond its first."""
    return levels.starts[depth, unit + 1] - levels.starts[depth, unit] - 1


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
    """A unit's gain at its level."""
    gain = 0.0
    for column in range(levels.starts[depth, unit], levels.starts[depth, unit + 1]):
        gain += levels.with_y[depth, column] ** 2
    return gain


@inlined
def gain_after(
    levels: Levels, depth: int, unit: int, other: int, scratch: Scratch
) -> tuple[float, float]:
    """A later unit's gain after `take_out`, and the least precision left to its columns."""
    starts, gram, factors = levels.starts[depth], levels.gram[depth], scratch.factors
    first, gain, least, small = starts[other], 0.0, 1.0, 1.0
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
                least = min(least, entry * small * levels.precision[depth, first + a])
                small *= abs(entry) if entry < 0.1 else 1.0  # Small pivots may compound.
                factors[first + a, a] = 1 / np.sqrt(max(entry, _TINY))
        scratch.keys[a] = solved * factors[first + a, a]
        gain += scratch.keys[a] ** 2
    return gain, least


@inlined
def rank_later(levels: Levels, depth: int, unit: int, scratch: Scratch) -> tuple[int, float]:
    """After `take_out`, put the wanted units in `scratch.order` and their gains in `scratch.gains`.

    The greatest gain comes first. Returns their number, and the least precision left to any column.
    """
    starts, n_units = levels.starts[depth], levels.n_units[depth]
    gains, order, count, least = scratch.gains, scratch.order, 0, 1.0
    for other in range(unit + 1, n_units):
        if not scratch.is_wanted[other - unit - 1]:
            continue
        column = starts[other]
        if starts[other + 1] == column + 1:
            left = 1 - scratch.overlap[column]
            gain = scratch.with_y[column] ** 2 / max(left, _TINY)
            left *= levels.precision[depth, column]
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
                scale[n] = 1 / np.sqrt(max(1 - scratch.overlap[column], _TINY))
            else:
                scale[n] = factors[column, column - starts[other]]
            levels.with_y[depth + 1, n] = scratch.with_y[column] * scale[n]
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
def track_precision(levels: Levels, depth: int, unit: int, scratch: Scratch) -> float:
    """After `descend`, fill in the next level's `precision`, and return the least.

    A column's v is its old one less multiples of others, so the triangle inequality bounds its
    length. Pivots alone would miss the growth along a chain of modest correlations. The v of one
    unit's columns are taken to be orthogonal, or the bound would grow with its width.
    """
    starts, new_starts = levels.starts[depth], levels.starts[depth + 1]
    n, lengths = new_starts[levels.n_units[depth + 1]], levels.precision[depth + 1]
    for a in range(n):
        lengths[a] = 0.0
    for s in range(starts[unit + 1] - starts[unit]):
        square = 1 / levels.precision[depth, starts[unit] + s]
        for a in range(n):
            lengths[a] += scratch.taken[s, a] ** 2 * square
    for other in range(levels.n_units[depth + 1]):
        for a in range(new_starts[other], new_starts[other + 1]):
            source, square = scratch.source[a], 0.0
            for b in range(new_starts[other], a):
                square += (scratch.factors[source, b - new_starts[other]] * lengths[b]) ** 2
            own = 1 / np.sqrt(levels.precision[depth, source])
            lengths[a] = (own + np.sqrt(lengths[a]) + np.sqrt(square)) * scratch.keys[a]
    least = 1.0
    for a in range(n):
        lengths[a] = 1 / lengths[a] ** 2
        least = min(least, lengths[a])
    return least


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
