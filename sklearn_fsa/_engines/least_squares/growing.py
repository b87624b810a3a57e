"""The tree that adds units, for small subsets of many units. It does not need full rank."""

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
    n_extra,
    rank_later,
    record,
    take_out,
    track_precision,
)
from .prospects import DOUBTFUL, find_correlations, later_units, may_pair, may_reach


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
        find_correlations(levels, 0, scratch)
    while work > 0 and hits.n_found[0] < enough:
        unit = levels.cursor[depth] = levels.cursor[depth] + (1 if depth else levels.stride[0])
        if unit >= levels.n_units[depth]:
            if depth == 0:
                return FINISHED
            depth = levels.depth[0] = depth - 1
            continue
        n_later = levels.n_units[depth] - unit - 1
        rss = levels.rss[depth] - take_out(levels, depth, unit, scratch)
        extra = levels.extra[depth] + n_extra(levels, depth, unit)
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
            continue
        reachable = limits[depth + 1 :, extra]
        is_open = may_reach(levels, depth, scratch, reachable, rss, room)
        if is_open and depth == most - 3:
            is_open = may_pair(levels, depth, scratch, reachable, rss)
        if is_open:
            is_last_level = depth + 1 == len(levels.rss)
            n_wanted, least_left = rank_later(levels, depth, unit, scratch)
            if least_left < DOUBTFUL or rss < DOUBTFUL or is_last_level:
                return HANDED_BACK
            descend(levels, depth, unit, n_wanted, scratch)
            if track_precision(levels, depth, unit, scratch) < DOUBTFUL:
                return HANDED_BACK
            depth = levels.depth[0] = depth + 1
            levels.cursor[depth], levels.rss[depth], levels.extra[depth] = -1, rss, extra
            work -= n_wanted * n_wanted
            if room > 2:
                find_correlations(levels, depth, scratch)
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
def _try_last_units(
    levels: Levels,
    depth: int,
    scratch: Scratch,
    hits: Hits,
    limits: np.ndarray,
    rss: float,
    extra: int,
) -> None:
    """Record the hits that add one of the later units."""
    lengths, overlaps = later_units(levels, depth, scratch)
    need, n_promising = rss - limits[extra], 0
    for i in range(len(lengths)):  # No branch and no division, so that it vectorises.
        n_promising += lengths[i] * lengths[i] >= need * (1 - overlaps[i] - DOUBTFUL)
    if n_promising == 0 and need > 0:
        return
    unit = levels.cursor[depth]
    for i in range(len(lengths)):
        if need <= 0 or lengths[i] * lengths[i] >= need * (1 - overlaps[i] - DOUBTFUL):
            other = unit + 1 + i
            gain, left = gain_after(levels, depth, unit, other, scratch)
            with_other = extra + n_extra(levels, depth, other)
            if left < DOUBTFUL or (with_other < len(limits) and rss - gain <= limits[with_other]):
                _record_path(levels, depth, hits, other, rss - gain, with_other)
