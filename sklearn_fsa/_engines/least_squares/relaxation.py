"""A bound on the cost of dropping many units at once: the dual of the perspective relaxation.

With H a level's Gram matrix and b its products with y, dropping the columns T costs the greatest
2 u.b - u'Hu over the u that are zero outside T. Take a diagonal D with D - H positive semidefinite.
For any multipliers v, u'(D - H)u is at least 2 u'(D - H)v - v'(D - H)v, so with a = b + (D - H)v:

    cost(T) >= sum over T of a[j]^2 / D[j], less v'(D - H)v.

Each unit thus has a *share*, and the best case keeps the units with the greatest. Any v gives a
true bound. A good one depends on the *price*: the share above which a unit is worth keeping.
`Levels.bound` holds the inverse of D.
"""

import numpy as np

from ..._runtime.jit import inlined
from .levels import Levels, Scratch, insert

_N_SWEEPS = 2
_ROUNDING = 1e-9
"""Taken off wherever large terms cancel, since a near-exact fit leaves almost nothing."""


@inlined
def relax(
    levels: Levels, depth: int, scratch: Scratch, limits: np.ndarray, rss: float, price: float
) -> bool:
    """After `descend`: whether keeping r of the level's units might stay within `limits[r]`."""
    starts, n_units = levels.starts[depth], levels.n_units[depth]
    inverse, v, rest = levels.bound[depth], levels.multipliers[depth], scratch.overlap
    _inherit(levels, depth, scratch)
    _improve(levels, depth, scratch, price)
    floor = rss
    for j in range(starts[n_units]):
        floor -= v[j] * (v[j] / inverse[j] * (1 + _ROUNDING) - levels.with_y[depth, j] + rest[j])
    levels.floor[depth], levels.price[depth] = floor, price
    most = len(limits) - 1
    while most and limits[most] < rss:
        most -= 1
    for unit in range(n_units):
        share = 0.0
        for j in range(starts[unit], starts[unit + 1]):
            share += (rest[j] + v[j] / inverse[j]) ** 2 * inverse[j]
        levels.shares[depth, unit] = share
        insert(scratch.gains, scratch.order, min(unit, most), share, unit)
        if unit >= most:
            floor += scratch.gains[most]
    for r in range(most, 0, -1):
        if max(floor, rss) <= limits[r]:
            return True
        floor += scratch.gains[r - 1]
    return max(floor, rss) <= limits[0]


@inlined
def child_floor(levels: Levels, depth: int, unit: int) -> float:
    """A bound on dropping this unit and all later ones, which falls by the price for each kept."""
    floor = levels.floor[depth] + levels.shares[depth, unit]
    for other in range(unit + 1, levels.n_units[depth]):
        floor += min(levels.shares[depth, other], levels.price[depth])
    return floor - _ROUNDING * levels.price[depth]


@inlined
def _inherit(levels: Levels, depth: int, scratch: Scratch) -> None:
    """Start from the parent's v. D is the parent's, or H's absolute row sums if they are less."""
    n_units = levels.n_units[depth]
    n, inverse, inherited = levels.starts[depth, n_units], levels.bound[depth], scratch.overlap
    advantage = 0.0
    for j in range(n):
        total, source, scale = 0.0, scratch.source[j], scratch.keys[j]
        for i in range(n):
            total += abs(levels.gram[depth, j, i])
        inverse[j], inherited[j] = 1 / total, levels.bound[depth - 1, source] / scale**2
        advantage += inherited[j] - inverse[j]
        levels.multipliers[depth, j] = levels.multipliers[depth - 1, source] / scale
    if advantage > 0 and n == n_units:  # A block's columns have been mixed, not only scaled.
        for j in range(n):
            inverse[j] = inherited[j]


@inlined
def _improve(levels: Levels, depth: int, scratch: Scratch, price: float) -> None:
    """Move v towards its best, a column at a time, and leave b - Hv in `scratch.overlap`."""
    n, gram = levels.starts[depth, levels.n_units[depth]], levels.gram[depth]
    inverse, v, rest = levels.bound[depth], levels.multipliers[depth], scratch.overlap
    knees, slopes = scratch.with_y, scratch.gains
    for j in range(n):
        total = levels.with_y[depth, j]
        for i in range(n):
            total -= gram[j, i] * v[i]
        rest[j] = total
    for j in range(n):
        knees[j], slopes[j] = np.sqrt(price / inverse[j]), inverse[j] / max(1 - inverse[j], 1e-3)
    for _ in range(_N_SWEEPS):
        for j in range(n):
            # A weak column takes its least-squares value, and a strong one zero. Between the two,
            # v holds the column's share at the price.
            alone = rest[j] + v[j]
            size = max(min(abs(alone), (knees[j] - abs(alone)) * slopes[j]), 0.0)
            step = (size if alone > 0 else -size) - v[j]
            v[j] += step
            for i in range(n):
                rest[i] -= step * gram[j, i]
