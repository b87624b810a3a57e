"""One task of an exact search: work through a stack of nodes for a slice of time."""

import time
from typing import NamedTuple

import numpy as np

from ..._data.subsets import Box, Space, stack
from ..._engines.base import Engine
from ..._engines.brancher import Node, Pending
from ..._runtime.parallel import Pace
from .branching import open_node
from .top_list import TopList

_FEW = 64
"""A box of no more subsets is not worth bounding."""
_FEW_TANGLED = 4096
"""The same where the hierarchy must be settled first, if the engine scores so many at once."""


class Task(NamedTuple):
    """Work that pickles. It comes back with what is left, and with what it found."""

    pending: Pending
    top: TopList
    pace: Pace
    seconds: float
    keeps_walks: bool
    """Whether what is left stays in this process, so that no walk has to travel."""


def is_pruned(engine: Engine, top: TopList, box: Box) -> bool:
    """Whether the engine's brancher takes this box. Otherwise it is enumerated."""
    if engine.brancher is None or top.allows_redundant or (count := top.space.count(box)) <= _FEW:
        return False
    if top.space.is_tangled(box):
        return count > min(engine.first_batch, _FEW_TANGLED)
    return engine.brancher.prunes(top.space, box)


def explore(engine: Engine, task: Task) -> Task:
    """Do a task."""
    pending, top, pace = list(task.pending), task.top, task.pace
    deadline = time.perf_counter() + task.seconds
    while pending:
        item = pending[-1]
        if not isinstance(item, Node):
            pending[-1:] = item.step(engine, top)
        elif is_pruned(engine, top, item.box):
            pending[-1:] = open_node(engine, item, top)
        else:
            _enumerate(engine, pending, top, pace)
        if time.perf_counter() >= deadline:
            break
    return task._replace(pending=pending if task.keeps_walks else for_travel(pending))


def for_travel(pending: Pending) -> Pending:
    """The same work, in a form that can go to another process."""
    parts = ([item] if isinstance(item, Node) or item.travels else item.nodes() for item in pending)
    return [part for each in parts for part in each]


def as_nodes(pending: Pending) -> list[Node]:
    """The same work, with no walk."""
    return [
        node for item in pending for node in ([item] if isinstance(item, Node) else item.nodes())
    ]


def _enumerate(engine: Engine, pending: Pending, top: TopList, pace: Pace) -> None:
    """Evaluate one batch of subsets from the nodes on top of the stack."""
    space, n_subsets = top.space, 0
    batches: list[np.ndarray] = []
    while pending and 2 * n_subsets < pace.size:
        node = pending[-1]
        if not isinstance(node, Node) or (batches and is_pruned(engine, top, node.box)):
            break
        count = space.count(node.box)
        if count > pace.size:
            pending[-1:] = _halves(space, node)
            continue
        pending.pop()
        if count:
            batches.append(space.members(node.box))
            n_subsets += count
    members = stack(batches) if batches else np.empty((0, 0), np.int32)
    if len(members := members[space.contains(members)]):
        started = time.perf_counter()
        scores = engine.evaluate(members, top.cutoffs.max())
        pace.record(len(members), time.perf_counter() - started)
        top.record(members, scores)
        top.n_evaluations += len(members)


def _halves(space: Space, node: Node) -> list[Node]:
    """The more typical half goes on top, so that early batches foretell the time."""
    with_first, without = node.split(space)
    is_odd = len(node.box.free) % 2
    takes_first = (space.count(with_first.box), is_odd) > (space.count(without.box), 0)
    return [without, with_first] if takes_first else [with_first, without]
