"""The tree that drops units: branch and bound, for any size. It needs full rank.

A level's units are sorted by what dropping them costs. Child i drops unit i and keeps those before
it for good, so the big subtrees lack the important units, and are the first to be ruled out.
Dropping d more units costs at least the d-th smallest single cost. By diagonal dominance, it also
costs at least the sum of the d smallest, each over its row's absolute sum in the Gram matrix.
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
    own_gain,
    rank_later,
    record,
    take_out,
)


@in_place
def shrink(
    levels: Levels, scratch: Scratch, hits: Hits, limits: np.ndarray, enough: int, work: int
) -> int:
    """Go on until there are `enough` hits or this much `work` is done.

    A hit is a subset whose residual sum of squares is at most `limits[size, extra]`.
    A child that is too deep for `levels` is handed back.
    """
    depth, most = levels.depth[0], len(limits) - 1
    if levels.cursor[0] == levels.n_units[0]:
        _sum_rows(levels, 0)
    while work > 0 and hits.count[0] < enough:
        unit = levels.cursor[depth] = levels.cursor[depth] - 1
        if unit < 0:
            if depth == 0:
                return FINISHED
            depth = levels.depth[0] = depth - 1
            continue
        starts, n_units = levels.starts[depth], levels.n_units[depth]
        size, n_later = levels.size[depth] - 1, n_units - unit - 1
        extra = levels.extra[depth] - (starts[unit + 1] - starts[unit] - 1)
        kept_extra = extra - (starts[n_units] - starts[unit + 1] - n_later)
        work -= 20 + n_later
        if size - n_later > most or kept_extra >= limits.shape[1]:
            continue
        rss = levels.rss[depth] + own_gain(levels, depth, unit)
        levels.n_visited[0] += 1
        if size <= most and extra < limits.shape[1] and rss <= limits[size, extra]:
            _record_child(levels, depth, hits, rss, extra)
        reachable = limits[size - n_later : min(size, most + 1), kept_extra]
        if not _is_within(rss, reachable):
            continue
        take_out(levels, depth, unit, scratch)
        if _may_reach(levels, depth, scratch, reachable, rss):
            if depth + 1 == len(levels.rss):
                return HANDED_BACK
            descend(levels, depth, unit, scratch)
            depth = levels.depth[0] = depth + 1
            levels.cursor[depth], levels.rss[depth] = n_later, rss
            levels.size[depth], levels.extra[depth] = size, extra
            _sum_rows(levels, depth)
            work -= n_later * n_later
    return PAUSED


@inlined
def _is_within(rss: float, limits: np.ndarray) -> bool:
    for limit in limits:  # noqa: SIM110 (Numba cannot compile a generator here.)
        if rss <= limit:
            return True
    return False


@inlined
def _may_reach(
    levels: Levels, depth: int, scratch: Scratch, limits: np.ndarray, rss: float
) -> bool:
    """Whether keeping only r of the later units might stay within `limits[r]`, for any r."""
    unit, starts = levels.cursor[depth], levels.starts[depth]
    n_later = levels.n_units[depth] - unit - 1
    rank_later(levels, depth, unit, scratch)
    shares = scratch.taken[0]
    for place in range(n_later):
        other, share = scratch.order[place], 0.0
        for column in range(starts[other], starts[other + 1]):
            share += scratch.with_y[column] ** 2 * levels.bound[depth, column]
        while place and shares[place - 1] < share:
            shares[place] = shares[place - 1]
            place -= 1
        shares[place] = share
    total = 0.0
    for r in range(n_later - 1, -1, -1):
        total += shares[r]
        if r < len(limits) and rss + max(total, scratch.gains[r]) <= limits[r]:
            return True
    return False


@inlined
def _sum_rows(levels: Levels, depth: int) -> None:
    n = levels.starts[depth, levels.n_units[depth]]
    for column in range(n):
        total = 0.0
        for i in range(n):
            total += abs(levels.gram[depth, column, i])
        levels.bound[depth, column] = 1 / total


@inlined
def _record_child(levels: Levels, depth: int, hits: Hits, rss: float, extra: int) -> None:
    picks, n_picks = hits.picks[hits.count[0]], 0
    for level in range(depth + 1):
        for place in range(levels.n_units[level] if level == depth else levels.cursor[level]):
            if place != levels.cursor[level]:
                picks[n_picks] = levels.units[level, place]
                n_picks += 1
    record(hits, n_picks, rss, extra)
