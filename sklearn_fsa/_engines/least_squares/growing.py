"""The tree that adds units, for small subsets of many units. It does not need full rank.

Before a level is formed, the best that r more units could gain is bounded. Take rho as a unit's
greatest correlation with another, and q as what the unit just added took from it. By diagonal
dominance, r units gain at most the sum of their own gains, each over 1 - (r - 1) rho - r q.
"""

import numpy as np

from ..._runtime.jit import in_place, inlined
from .levels import (
    FINISHED,
    HANDED_BACK,
    PAUSED,
    Hits,
    Levels,
    Scratch,
    descend,
    gain_after,
    insert,
    rank_later,
    record,
    take_out,
)

_DOUBTFUL = 1e-5


@in_place
def grow(
    levels: Levels, scratch: Scratch, hits: Hits, limits: np.ndarray, enough: int, work: int
) -> int:
    """Go on until there are `enough` hits or this much `work` is done.

    A hit is a subset whose residual sum of squares is at most `limits[size, extra]`, or in doubt.
    A child that has lost too many digits to go on from is handed back.
    """
    depth, most = levels.depth[0], len(limits) - 1
    if levels.cursor[0] < 0 and most > 2:
        _find_correlations(levels, 0, scratch)
    while work > 0 and hits.n_found[0] < enough:
        unit = levels.cursor[depth] = levels.cursor[depth] + 1
        if unit == levels.n_units[depth]:
            if depth == 0:
                return FINISHED
            depth = levels.depth[0] = depth - 1
            continue
        starts, n_later = levels.starts[depth], levels.n_units[depth] - unit - 1
        rss = levels.rss[depth] - take_out(levels, depth, unit, scratch)
        extra = levels.extra[depth] + starts[unit + 1] - starts[unit] - 1
        work -= 20 + n_later
        levels.n_visited[0] += 1
        if rss <= limits[depth + 1, min(extra, limits.shape[1] - 1)]:
            _record_path(levels, depth, hits, -1, rss, extra)
        room = min(most - depth - 1, n_later)
        if room == 0 or extra >= limits.shape[1]:
            continue
        if room == 1:
            levels.n_visited[0] += n_later
            _try_last_units(levels, depth, scratch, hits, limits[depth + 2], rss, extra)
        elif _may_reach(levels, depth, scratch, limits[depth + 1 :, extra], rss, room):
            is_last_level = depth + 1 == len(levels.rss)
            least_left = rank_later(levels, depth, unit, scratch)
            if least_left < _DOUBTFUL or rss < _DOUBTFUL or is_last_level:
                return HANDED_BACK
            descend(levels, depth, unit, scratch)
            depth = levels.depth[0] = depth + 1
            levels.cursor[depth], levels.rss[depth], levels.extra[depth] = -1, rss, extra
            work -= n_later * n_later
            if room > 2:
                _find_correlations(levels, depth, scratch)
    return PAUSED


@inlined
def _record_path(levels: Levels, depth: int, hits: Hits, last: int, rss: float, extra: int) -> None:
    picks = hits.picks[hits.n_found[0]]
    for level in range(depth + 1):
        picks[level] = levels.units[level, levels.cursor[level]]
    if last >= 0:
        picks[depth + 1] = levels.units[depth, last]
    record(hits, depth + 1 + (last >= 0), rss, extra)


@inlined
def _find_correlations(levels: Levels, depth: int, scratch: Scratch) -> None:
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
        for i in range(n):
            greatest[i] = squares[i] if squares[i] > greatest[i] else greatest[i]
    for unit in range(n_units):
        total = 0.0
        for column in range(starts[unit], starts[unit + 1]):
            total += greatest[column]
        levels.bound[depth, unit] = np.sqrt(total)


@inlined
def _later_units(levels: Levels, depth: int, scratch: Scratch) -> tuple[np.ndarray, np.ndarray]:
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
def _try_last_units(
    levels: Levels,
    depth: int,
    scratch: Scratch,
    hits: Hits,
    limits: np.ndarray,
    rss: float,
    extra: int,
) -> None:
    lengths, overlaps = _later_units(levels, depth, scratch)
    need, n_promising = rss - limits[extra], 0
    for i in range(len(lengths)):  # No branch and no division, so that it vectorises.
        n_promising += lengths[i] * lengths[i] >= need * (1 - overlaps[i] - _DOUBTFUL)
    if n_promising == 0 and need > 0:
        return
    unit, starts = levels.cursor[depth], levels.starts[depth]
    for i in range(len(lengths)):
        if need <= 0 or lengths[i] * lengths[i] >= need * (1 - overlaps[i] - _DOUBTFUL):
            other = unit + 1 + i
            gain, left = gain_after(levels, depth, unit, other, scratch)
            with_other = extra + starts[other + 1] - starts[other] - 1
            if left < _DOUBTFUL or (with_other < len(limits) and rss - gain <= limits[with_other]):
                _record_path(levels, depth, hits, other, rss - gain, with_other)


@inlined
def _may_reach(
    levels: Levels, depth: int, scratch: Scratch, limits: np.ndarray, rss: float, room: int
) -> bool:
    """Whether adding r of the later units might reach `limits[r]`, for any r up to `room`."""
    need_each = np.inf
    for r in range(1, room + 1):
        if limits[r] >= 0:
            need_each = min(need_each, (rss - limits[r]) / r)
    if need_each <= 0 or need_each == np.inf:
        return need_each <= 0
    lengths, overlaps = _later_units(levels, depth, scratch)
    rho, n_promising = levels.bound[depth, levels.cursor[depth] + 1 :], 0
    for i in range(len(lengths)):
        left = 1 - (room - 1) * rho[i] - room * overlaps[i] - _DOUBTFUL
        n_promising += lengths[i] * lengths[i] >= need_each * left
    if n_promising == 0:
        return False
    best = scratch.keys[:room]
    for r in range(room):
        best[r] = 0.0
    for i in range(len(lengths)):
        left = 1 - (room - 1) * rho[i] - room * overlaps[i] - _DOUBTFUL
        if left <= 0:
            return True
        if lengths[i] * lengths[i] > best[room - 1] * left:
            insert(best, scratch.order, room - 1, lengths[i] * lengths[i] / left, i)
    for r in range(room):
        rss -= best[r]
        if limits[r + 1] >= 0 and rss <= limits[r + 1]:
            return True
    return False
