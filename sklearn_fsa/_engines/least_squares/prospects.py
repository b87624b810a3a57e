"""Upper bounds on what a few more units could gain, before their level is formed.

Let b hold some units' products with y, and G their inner products, once the unit just added has
been taken out. Together they gain b'G^-1 b.

**Any r units.** Let rho be a unit's greatest correlation with another, and q the squared length
that it lost to the unit just added. The correlations are at least I - (r - 1) diag(rho), since the
difference is diagonally dominant. The loss is at most r diag(q), by Cauchy and Schwarz. So

    gain <= sum of |b_j|^2 / (1 - (r - 1) rho_j - r q_j),   if every divisor is positive.

**Two units.** With l = 1 - q, and s = |correlation| + sqrt(q_i q_j) >= |G_ij|, the inverse of a
2 x 2 matrix gives

    gain <= (|b_i|^2 l_j + 2 s |b_i| |b_j| + |b_j|^2 l_i) / (l_i l_j - s^2).

Both hold for units of several columns, with norms in place of absolute values. Each rules out the
whole level, or at least its weak units.
"""

import numpy as np

from ..._runtime.jit import inlined
from .levels import Levels, Scratch, insert

DOUBTFUL = 1e-5
"""The least `precision` that the growing tree works with. Its inner products are then within about
1e-10, so taking this off every divisor keeps the bounds true."""


@inlined
def find_correlations(levels: Levels, depth: int, scratch: Scratch) -> None:
    """Set each unit's rho: for blocks, a bound on the norm of its block with any other."""
    starts, n_units = levels.starts[depth], levels.n_units[depth]
    n, greatest, squares = starts[n_units], scratch.gains, scratch.keys
    for i in range(n):
        greatest[i] = 0.0
    for unit in range(n_units):
        for i in range(n):
            squares[i] = 0.0
        for column in range(starts[unit], starts[unit + 1]):
            for i in range(n):
                squares[i] += levels.gram[depth, column, i] ** 2
        for column in range(starts[unit], starts[unit + 1]):
            squares[column] = 0.0
        for other in range(unit + 1, n_units):
            total = 0.0
            for column in range(starts[other], starts[other + 1]):
                total += squares[column]
            scratch.correlations[unit, other] = np.sqrt(total)
        for i in range(n):
            greatest[i] = squares[i] if squares[i] > greatest[i] else greatest[i]
    for unit in range(n_units):
        total = 0.0
        for column in range(starts[unit], starts[unit + 1]):
            total += greatest[column]
        levels.rho[depth, unit] = np.sqrt(total)


@inlined
def later_units(levels: Levels, depth: int, scratch: Scratch) -> tuple[np.ndarray, np.ndarray]:
    """After `take_out`: the length of each later unit's products with y, and its q."""
    starts, first, n_units = levels.starts[depth], levels.cursor[depth] + 1, levels.n_units[depth]
    if starts[n_units] == n_units:
        return scratch.with_y[first:n_units], scratch.overlap[first:n_units]
    lengths, overlaps = scratch.gains[first:n_units], scratch.taken[0, first:n_units]
    for i in range(n_units - first):
        squares = overlap = 0.0
        for column in range(starts[first + i], starts[first + i + 1]):
            squares += scratch.with_y[column] ** 2
            overlap += scratch.overlap[column]
        lengths[i], overlaps[i] = np.sqrt(squares), overlap
    return lengths, overlaps


@inlined
def _least_left(rho: float, q: float, room: int) -> float:
    """What a unit's own gain is divided by, to bound its part in the gain of `room` units."""
    return 1 - (room - 1) * rho - room * q - DOUBTFUL


@inlined
def may_reach(
    levels: Levels, depth: int, scratch: Scratch, limits: np.ndarray, rss: float, room: int
) -> bool:
    """Whether adding r of the later units might reach `limits[r]`, for any r up to `room`.

    If so, `scratch.is_wanted` marks the units that might be among them.
    """
    need_each = np.inf
    for r in range(1, room + 1):
        if limits[r] >= 0:
            need_each = min(need_each, (rss - limits[r]) / r)
    if need_each == np.inf:
        return False
    lengths, overlaps = later_units(levels, depth, scratch)
    rho, n_promising = levels.rho[depth, levels.cursor[depth] + 1 :], 0
    for i in range(len(lengths)):
        left = _least_left(rho[i], overlaps[i], room)
        n_promising += lengths[i] * lengths[i] >= need_each * left
    if n_promising == 0 and need_each > 0:
        return False
    for i in range(len(lengths)):
        scratch.is_wanted[i] = True
    best = scratch.keys[:room]
    for r in range(room):
        best[r] = 0.0
    for i in range(len(lengths)):
        left = _least_left(rho[i], overlaps[i], room)
        if left <= 0:
            return True
        if lengths[i] * lengths[i] > best[room - 1] * left:
            insert(best, scratch.order, room - 1, lengths[i] * lengths[i] / left, i)
    need = np.inf  # Of the weakest unit, when the others are the strongest.
    for r in range(room):
        if limits[r + 1] >= 0 and rss - best[r] <= limits[r + 1]:
            need = min(need, rss - limits[r + 1])
        rss -= best[r]
    for i in range(len(lengths)):
        left = _least_left(rho[i], overlaps[i], room)
        scratch.is_wanted[i] = lengths[i] * lengths[i] >= need * left
    return need < np.inf


@inlined
def may_pair(levels: Levels, depth: int, scratch: Scratch, limits: np.ndarray, rss: float) -> bool:
    """After `may_reach` with room for two: the same, from each pair's own correlation."""
    alone, together, first = rss - limits[1], rss - limits[2], levels.cursor[depth] + 1
    if min(alone, together) <= 0:
        return True
    lengths, overlaps = later_units(levels, depth, scratch)
    n = len(lengths)
    roots, marks = scratch.keys[:n], scratch.order[:n]
    for i in range(n):
        roots[i], marks[i] = np.sqrt(overlaps[i]), 0
    for i in range(n):
        if not scratch.is_wanted[i]:
            continue
        length, root, left = abs(lengths[i]), roots[i], max(1 - overlaps[i], 0.0)
        n_promising = int(length * length >= alone * (left - DOUBTFUL))
        others, other_roots, other_overlaps = lengths[i + 1 :], roots[i + 1 :], overlaps[i + 1 :]
        correlations, other_marks = scratch.correlations[first + i, first + i + 1 :], marks[i + 1 :]
        for j in range(len(others)):
            other, other_left = abs(others[j]), max(1 - other_overlaps[j], 0.0)
            shared = correlations[j] + root * other_roots[j]
            gain = length * (length * other_left + 2 * shared * other) + other * other * left
            is_promising = gain >= together * (left * other_left - shared * shared - DOUBTFUL)
            other_marks[j] = 1 if is_promising else other_marks[j]
            n_promising += is_promising
        marks[i] = 1 if n_promising else marks[i]
    is_any = False
    for i in range(n):
        scratch.is_wanted[i] &= marks[i] > 0
        is_any |= scratch.is_wanted[i]
    return is_any
