"""Branch and bound in NumPy, for boxes that are done before a tree could be compiled or loaded.

Each unit in turn is kept or dropped, in all the open subsets at once. A subset stays open while its
sum of squares, with all the later units kept, is within the limit for some size that it can reach.
"""

import numpy as np

from ..._data.subsets import ragged
from ..brancher import Incumbents
from .tree_limits import Root, TreeLimits

MOST_UNITS = 40
"""In a larger search, the attempt would seldom succeed."""
_WORK = 3_000_000
"""The matrix entries that it may compute. They take about a fortieth of loading a tree."""


def is_worth_trying(top: Incumbents) -> bool:
    """Whether the search is small. A long list leaves the limits loose until late."""
    return top.space.n_units <= (MOST_UNITS if top.n_best <= 100 else 16)


def search(root: Root, limits: TreeLimits, top: Incumbents) -> bool:
    """Give `top` the best of a box, from its dual `root`. Return False if that is too much work."""
    if np.isposinf(top.cutoffs).any():
        _find_incumbents(root, limits, top)
    table, work = limits.table(top), 0
    # Beside the Gram matrix are the products with y, and then minus the sum of squares.
    last = np.append(root.with_y, -limits.reduced.full_fit[0])
    state = np.vstack([np.column_stack([root.gram, root.with_y]), last])[..., None]
    kept = np.zeros(1, np.int64)
    size, extra = np.zeros((2, 1), np.intp)
    table, n_visited = np.pad(table, [(0, 1), (0, 1)], constant_values=-np.inf), 0
    for unit, width in enumerate(root.widths.tolist()):
        if (work := work + state.size * width) > _WORK:
            return False
        dropped = state
        for _ in range(width):
            dropped = dropped[1:, 1:] - dropped[1:, :1] * (dropped[0, 1:] / dropped[0, 0])
        state, n_visited = np.dstack([state[width:, width:], dropped]), n_visited + len(kept)
        kept, size = np.append(kept | 1 << unit, kept), np.append(size + 1, size)
        extra = np.append(np.minimum(extra + width - 1, table.shape[1] - 1), extra)
        reachable = np.arange(len(table))[:, None] + np.arange(len(root.widths) - unit)
        loosest = table[np.minimum(reachable, len(table) - 1)].max(axis=1)
        is_open = -state[-1, -1] <= loosest[size, extra]
        state = state.compress(is_open, axis=2)
        kept, size, extra = kept[is_open], size[is_open], extra[is_open]
    top.n_evaluations += n_visited
    rss, count = -state[0, 0], max(top.n_best, 16)
    # The likeliest go first, so that they rule out the others.
    waiting = np.argsort(limits.least_loss(rss, size, size + extra))
    while len(waiting):
        some, waiting, count = waiting[:count], waiting[count:], 4 * count
        places = np.nonzero(kept[some, None] >> np.arange(len(root.units)) & 1)[1]
        limits.offer(top, ragged(root.units[places], size[some]), rss[some], extra[some])
        waiting = waiting[rss[waiting] <= limits.table(top)[size[waiting], extra[waiting]]]
    return True


def _find_incumbents(root: Root, limits: TreeLimits, top: Incumbents) -> None:
    """Score each run of the most important units, and then the best run's neighbours."""

    def score(is_in: np.ndarray) -> np.ndarray:
        members = limits.reduced.box.completed(np.where(is_in, root.units, -1))
        scores = limits.engine.evaluate(members)
        top.record(members, scores)
        top.n_evaluations += len(members)
        return np.where(top.space.contains(members), scores["loss"], np.inf)

    runs = np.tri(limits.most, len(root.units), dtype=bool)
    neighbours = runs[score(runs).argmin()] ^ np.eye(len(root.units), dtype=bool)
    score(neighbours[neighbours.sum(axis=1) <= limits.most])
