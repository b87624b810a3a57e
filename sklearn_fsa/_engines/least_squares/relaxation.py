"""A lower bound on the cost of dropping many units at once: the perspective relaxation's dual.

With H a level's Gram matrix and b its products with y, dropping the columns T costs the greatest
2 u.b - u'Hu over the u that are zero outside T. Take a diagonal D with D - H positive semidefinite.
For any v, u'(D - H)u is at least 2 u'(D - H)v - v'(D - H)v, so with a = b + (D - H)v:

    cost(T) >= sum over T of a[j]^2 / D[j], less v'(D - H)v.

So a subset's sum of squares is at least the level's `base` plus the *shares* of the units that it
drops. Any v gives a true bound. A good one depends on what keeping a unit costs: the Lagrange
`multiplier` of the size, plus the `extra_multiplier` for each of its columns beyond the first.
"""

import numpy as np

from ..._runtime.jit import inlined
from .levels import Levels, Scratch, insert, n_extra

_ROUNDING = 1e-9
"""Taken off wherever large terms cancel, since a near-exact fit leaves almost nothing."""
_LEAST_SLACK = 1e-3
"""Keeps v finite where D equals H, and v has no effect."""


@inlined
def relax(levels: Levels, depth: int, scratch: Scratch, multiplier: float, n_sweeps: int) -> None:
    """Improve the level's v, and fill in its `base` and `shares`."""
    starts, n_units = levels.starts[depth], levels.n_units[depth]
    inverse, v, rest = levels.inverse_d[depth], levels.v[depth], scratch.overlap
    _improve(levels, depth, scratch, multiplier, n_sweeps)
    base = levels.rss[depth]
    for j in range(starts[n_units]):
        base -= v[j] * (v[j] / inverse[j] * (1 + _ROUNDING) - levels.with_y[depth, j] + rest[j])
    levels.base[depth], levels.multiplier[depth] = base, multiplier
    for unit in range(n_units):
        share = 0.0
        for j in range(starts[unit], starts[unit + 1]):
            share += (rest[j] + v[j] / inverse[j]) ** 2 * inverse[j]
        levels.shares[depth, unit] = share


@inlined
def extra_cost(levels: Levels, depth: int, unit: int) -> float:
    """What keeping a unit takes off the limit, through its columns beyond the first."""
    return levels.extra_multiplier[0] * n_extra(levels, depth, unit)


@inlined
def may_keep(levels: Levels, depth: int, scratch: Scratch, limits: np.ndarray) -> bool:
    """After `relax`: whether keeping r of the level's units might stay within `limits[r]`."""
    bound, rss, most = levels.base[depth], levels.rss[depth], len(limits) - 1
    while most and limits[most] < rss:
        most -= 1
    for unit in range(levels.n_units[depth]):
        cost = extra_cost(levels, depth, unit)
        insert(
            scratch.gains, scratch.order, min(unit, most), levels.shares[depth, unit] - cost, unit
        )
        bound += cost * (1 - _ROUNDING)
        if unit >= most:
            bound += scratch.gains[most]
    for r in range(most, 0, -1):
        if max(bound, rss) <= limits[r]:
            return True
        bound += scratch.gains[r - 1]
    return max(bound, rss) <= limits[0]


@inlined
def child_bound(levels: Levels, depth: int, unit: int) -> float:
    """A bound on dropping this unit and all later ones. Each kept takes the multiplier off."""
    bound, multiplier = levels.base[depth] + levels.shares[depth, unit], levels.multiplier[depth]
    for other in range(unit + 1, levels.n_units[depth]):
        bound += min(levels.shares[depth, other], multiplier + extra_cost(levels, depth, other))
    return bound - _ROUNDING * multiplier


@inlined
def inherit(levels: Levels, depth: int, scratch: Scratch) -> None:
    """After `descend`, start from the parent's v. D is the parent's, or Gershgorin's if less.

    Taking a unit out only lowers H. Making a block the identity again stretches it by at most one
    over its determinant. D is the same for all the columns of a unit.
    """
    starts, n_units = levels.starts[depth], levels.n_units[depth]
    inverse, inherited, advantage = levels.inverse_d[depth], scratch.overlap, 0.0
    for unit in range(n_units):
        first, stretch = starts[unit], 1.0
        for j in range(first, starts[unit + 1]):
            stretch *= scratch.keys[j] ** 2
            levels.v[depth, j] = levels.v[depth - 1, scratch.source[j]] / scratch.keys[j]
        own = 1 / _row_sum(levels, depth, unit, scratch.with_y)
        parents = levels.inverse_d[depth - 1, scratch.source[first]] / stretch
        advantage += parents - own
        for j in range(first, starts[unit + 1]):
            inverse[j], inherited[j] = own, parents
    if advantage > 0:
        for j in range(starts[n_units]):
            inverse[j] = inherited[j]


@inlined
def _row_sum(levels: Levels, depth: int, unit: int, squares: np.ndarray) -> float:
    """The sum of the norms of a unit's blocks with every unit."""
    starts, n_units, gram = levels.starts[depth], levels.n_units[depth], levels.gram[depth]
    n, total = starts[n_units], 0.0
    if n == n_units:
        for i in range(n):
            total += abs(gram[unit, i])
        return total
    for i in range(n):
        squares[i] = 0.0
    for j in range(starts[unit], starts[unit + 1]):
        for i in range(n):
            squares[i] += gram[j, i] ** 2
    for other in range(n_units):
        square = 0.0
        for i in range(starts[other], starts[other + 1]):
            square += squares[i]
        total += 1.0 if other == unit else np.sqrt(square)
    return total


@inlined
def _improve(
    levels: Levels, depth: int, scratch: Scratch, multiplier: float, n_sweeps: int
) -> None:
    """Move v towards its best, a unit at a time, and leave b - Hv in `scratch.overlap`."""
    starts, n_units, gram = levels.starts[depth], levels.n_units[depth], levels.gram[depth]
    inverse, v, rest = levels.inverse_d[depth], levels.v[depth], scratch.overlap
    n, thresholds, rates = starts[n_units], scratch.with_y, scratch.gains
    for j in range(n):
        total = levels.with_y[depth, j]
        for i in range(n):
            total -= gram[j, i] * v[i]
        rest[j] = total
    for unit in range(n_units):
        own = inverse[starts[unit]]
        thresholds[unit] = np.sqrt((multiplier + extra_cost(levels, depth, unit)) / own)
        rates[unit] = own / max(1 - own, _LEAST_SLACK)
    for _ in range(n_sweeps):
        for unit in range(n_units):
            # A weak unit takes its least-squares value, and a strong one zero. Between the two,
            # v holds the unit's share at what keeping it costs.
            first, end = starts[unit], starts[unit + 1]
            length = abs(rest[first] + v[first])
            if end > first + 1:
                length = 0.0
                for j in range(first, end):
                    length += (rest[j] + v[j]) ** 2
                length = np.sqrt(length)
            room = (thresholds[unit] - length) * rates[unit]
            scale = 0.0 if room <= 0 else 1.0 if room >= length else room / length
            for j in range(first, end):
                step = scale * (rest[j] + v[j]) - v[j]
                if step != 0:
                    v[j] += step
                    for i in range(n):
                        rest[i] -= step * gram[j, i]
