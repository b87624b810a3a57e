"""Prune a box whose free units need one another, until it is plain enough for the engine."""

import numpy as np

from ..._data.subsets import Box, pack
from ..._engines.base import BoundedEngine, Engine
from ..._engines.brancher import Node, Pending
from ..._objectives.base import Note
from .top_list import TopList


def open_node(engine: Engine, node: Node, top: TopList) -> Pending:
    """Give a node to the brancher, which knows nothing of hierarchy, or split it first."""
    assert engine.brancher is not None and isinstance(engine, BoundedEngine)
    space, box = top.space, node.box
    if space.is_tangled(box):
        return [child for each in _bounded(engine, node, top) for child in each.split(space)[::-1]]
    if not space.requires or (idle := _idle_unit(engine, box, top)) is None:
        return engine.brancher.open(node, top)
    # Only a product of the idle unit can make it matter.
    top.saw_redundant = True
    needs_it = np.isin(box.free, space.hierarchy.higher[space.hierarchy.lower == idle])
    if not needs_it.any():
        return []
    reordered = Box(box.forced, box.free[np.argsort(~needs_it, kind="stable")])
    return [*Node(reordered, node.lower_bound).split(space)[::-1]]


def _bounded(engine: BoundedEngine, node: Node, top: TopList) -> list[Node]:
    """The node, unless the fit of all its units shows that none of its subsets can enter."""
    space, box = top.space, node.box
    largest = tuple(sorted([*box.forced, *box.free.tolist()]))
    if space.widths[list(largest)].sum() >= len(engine.problem.rows.y):
        return [node]
    _, bounds = engine.evaluate_with_bounds(pack([largest]), np.full((1, 1), -1))
    top.n_evaluations += 1
    sizes = len(box.forced) + np.array(space.room(box))
    limits = engine.max_misfit(top.cutoffs[sizes], sizes, engine.least_ranks(sizes))
    if (bounds.item() > limits + engine.tolerance(bounds.item())).all():
        return []
    return [Node(box, max(node.lower_bound, engine.least_loss(bounds.item(), space, box)))]


def _idle_unit(engine: BoundedEngine, box: Box, top: TopList) -> int | None:
    """A forced unit that adds nothing to the others, and that none of them needs."""
    forced = tuple(sorted(box.forced))
    if engine.is_full_rank or not forced:
        return None
    smaller = pack([forced[:place] + forced[place + 1 :] for place in range(len(forced))])
    (own,) = engine.evaluate(pack([forced]))
    if own["note"] != Note.REDUNDANT:
        return None
    removable = np.flatnonzero(top.space.hierarchy.is_kept(smaller))
    return forced[removable[engine.evaluate(smaller[removable])["df"].argmax()]]
