"""The tree that drops units: branch and bound, for any size. It needs full rank.

It works in the dual basis, where taking a unit out drops it. A level's units are sorted by their
importance. Child i drops unit i and keeps those before it for good, so the big subtrees lack the
important units, and are the first to be ruled out.

A child meets three lower bounds, the cheapest first: its parent's `relaxation`, the single costs,
and its own relaxation. A model fits no better than any that contains it, so the second is

    cost of dropping some units >= the greatest cost of dropping one of them alone.

A limit falls by at least the `extra_multiplier` for each extra column. So each bound is on the sum
of squares plus that charge for the later units that are kept.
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
    insert,
    n_extra,
    own_gain,
    rank_later,
    record,
    take_out,
)
from .relaxation import child_bound, extra_cost, inherit, may_keep, relax

_N_SWEEPS, _N_ROOT_SWEEPS = 2, 30
_CAUTION = 0.9
"""The limits flatten as units are added, so the multiplier is taken a little below their slope."""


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
        _relax_root(levels, scratch, limits[:, 0])
    while work > 0 and hits.n_found[0] < enough:
        unit = levels.cursor[depth] = levels.cursor[depth] - 1
        if unit < 0:
            if depth == 0:
                return FINISHED
            depth = levels.depth[0] = depth - 1
            continue
        starts, n_units = levels.starts[depth], levels.n_units[depth]
        size, n_later = levels.size[depth] - 1, n_units - unit - 1
        extra = levels.extra[depth] - n_extra(levels, depth, unit)
        kept_extra = extra - (starts[n_units] - starts[unit + 1] - n_later)
        work -= 20 + n_later
        if size - n_later > most or kept_extra >= limits.shape[1]:
            continue
        rss = levels.rss[depth] + own_gain(levels, depth, unit)
        levels.n_visited[0] += 1
        if size <= most and extra < limits.shape[1] and rss <= limits[size, extra]:
            _record_child(levels, depth, hits, rss, extra)
        reachable = limits[size - n_later : min(size, most + 1), kept_extra]
        bound, multiplier = child_bound(levels, depth, unit), levels.multiplier[depth]
        if not _is_within(rss, bound, multiplier, reachable):
            continue
        take_out(levels, depth, unit, scratch)
        rank_later(levels, depth, unit, scratch)
        _charge_extras(levels, depth, n_later, scratch)
        kept = _most_promising(rss, bound, multiplier, scratch.gains, reachable)
        if kept < 0:
            continue
        if depth + 1 == len(levels.rss):
            return HANDED_BACK
        multiplier = _multiplier(reachable, kept, levels.shares[depth, unit + 1 + kept])
        for count in range(n_later):
            other = scratch.order[count]
            worth = levels.shares[depth, other] - extra_cost(levels, depth, other)
            insert(scratch.gains, scratch.order, count, worth, other)
        descend(levels, depth, unit, n_later, scratch)
        work -= n_later * n_later
        levels.rss[depth + 1] = rss
        inherit(levels, depth + 1, scratch)
        relax(levels, depth + 1, scratch, multiplier, _N_SWEEPS)
        if may_keep(levels, depth + 1, scratch, reachable):
            depth = levels.depth[0] = depth + 1
            levels.cursor[depth], levels.size[depth], levels.extra[depth] = n_later, size, extra
    return PAUSED


@inlined
def _relax_root(levels: Levels, scratch: Scratch, limits: np.ndarray) -> None:
    kept = min(len(limits) - 1, levels.n_units[0] // 2)
    multiplier = _multiplier(limits, kept, own_gain(levels, 0, kept))
    relax(levels, 0, scratch, multiplier, _N_ROOT_SWEEPS)


@inlined
def _is_within(rss: float, bound: float, multiplier: float, limits: np.ndarray) -> bool:
    """Whether keeping only r of the later units might stay within `limits[r]`, for any r."""
    for r in range(len(limits)):  # noqa: SIM110 (Numba cannot compile a generator here.)
        if max(rss, bound - r * multiplier) <= limits[r]:
            return True
    return False


@inlined
def _charge_extras(levels: Levels, depth: int, n_later: int, scratch: Scratch) -> None:
    """After `rank_later`, make `gains[r]` the least that keeping r units costs, with their charge.

    The dearest unit to be dropped is among the first r + 1, and all those before it are kept.
    """
    least, charge = np.inf, 0.0
    for r in range(n_later):
        least = scratch.gains[r] = min(least, scratch.gains[r] + charge)
        charge += extra_cost(levels, depth, scratch.order[r])


@inlined
def _most_promising(
    rss: float, bound: float, multiplier: float, costs: np.ndarray, limits: np.ndarray
) -> int:
    """The r that is furthest within its limit, or -1 if none is."""
    kept, widest = -1, 0.0
    for r in range(len(limits)):
        gap = limits[r] - max(rss + costs[r], bound - r * multiplier)
        if gap >= widest:
            kept, widest = r, gap
    return kept


@inlined
def _multiplier(limits: np.ndarray, kept: int, share: float) -> float:
    """What one more unit must save, near this many. With one size allowed, the last one's share."""
    for r in (kept, kept - 1):
        if 0 <= r < len(limits) - 1 and limits[r + 1] > 0 and 0 < limits[r] < np.inf:
            return _CAUTION * max(limits[r] - limits[r + 1], 0.0)
    return share


@inlined
def _record_child(levels: Levels, depth: int, hits: Hits, rss: float, extra: int) -> None:
    picks, n_picks = hits.picks[hits.n_found[0]], 0
    for level in range(depth + 1):
        for place in range(levels.n_units[level] if level == depth else levels.cursor[level]):
            if place != levels.cursor[level]:
                picks[n_picks] = levels.units[level, place]
                n_picks += 1
    record(hits, n_picks, rss, extra)
