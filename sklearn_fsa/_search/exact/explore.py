"""One task of an exact search: work through a stack of boxes for a slice of time."""

import time
from typing import NamedTuple

import numpy as np

from ..._data.subsets import Box, Space, stack
from ..._engines.base import BoundedEngine, Engine
from ..._engines.least_squares.engine import LeastSquaresEngine
from ..._runtime.parallel import Pace
from .deviance import DevianceWalk, is_worth_pruning
from .top_list import TopList
from .walk import Walk

_FEW = 64
"""A box of no more subsets is not worth bounding."""


class Task(NamedTuple):
    pending: list[Box | Walk]
    top: TopList
    pace: Pace
    seconds: float
    keeps_walks: bool
    """Whether what is left stays in this process, so that no walk has to travel."""


def has_bounds(engine: Engine) -> bool:
    return isinstance(engine, BoundedEngine) and engine.has_bounds


def is_pruned(engine: Engine, top: TopList, box: Box) -> bool:
    space = top.space
    if not has_bounds(engine) or top.allows_redundant or space.count(box) <= _FEW:
        return False
    room = space.room(box)[-1]
    if isinstance(engine, LeastSquaresEngine):
        return room > 1
    is_saturated = space.widths[[*box.forced, *box.free]].sum() >= len(engine.problem.rows.y)
    return bool(is_worth_pruning(room, len(box.free))) and not is_saturated


def explore(engine: Engine, task: Task) -> Task:
    pending, top, pace = list(task.pending), task.top, task.pace
    deadline = time.perf_counter() + task.seconds
    while pending:
        item = pending[-1]
        if not isinstance(item, Box):
            pending[-1:] = item.step(engine, top)
        elif is_pruned(engine, top, item):
            pending[-1:] = _open(engine, item, top)
        else:
            _enumerate(engine, pending, top, pace)
        if time.perf_counter() >= deadline:
            break
    return task._replace(pending=pending if task.keeps_walks else for_travel(pending))


def for_travel(pending: list[Box | Walk]) -> list[Box | Walk]:
    parts = ([item] if isinstance(item, Box) or item.travels else item.boxes() for item in pending)
    return [part for each in parts for part in each]


def as_boxes(pending: list[Box | Walk]) -> list[Box]:
    return [box for item in pending for box in ([item] if isinstance(item, Box) else item.boxes())]


def _open(engine: Engine, box: Box, top: TopList) -> list[Box | Walk]:
    if isinstance(engine, LeastSquaresEngine):
        from .trees import open_box

        return open_box(engine, box, top)
    return [DevianceWalk(engine, box)]


def _enumerate(engine: Engine, pending: list[Box | Walk], top: TopList, pace: Pace) -> None:
    """Evaluate one batch of subsets from the boxes on top of the stack."""
    space, n_subsets = top.space, 0
    batches: list[np.ndarray] = []
    while pending and 2 * n_subsets < pace.size:
        box = pending[-1]
        if not isinstance(box, Box) or (batches and is_pruned(engine, top, box)):
            break
        count = space.count(box)
        if count > pace.size:
            pending[-1:] = _halves(space, box)
            continue
        pending.pop()
        if count:
            batches.append(space.members(box))
            n_subsets += count
    members = stack(batches) if batches else np.empty((0, 0), np.int32)
    if len(members := members[space.contains(members)]):
        started = time.perf_counter()
        scores = engine.evaluate(members, top.cutoffs.max())
        pace.record(len(members), time.perf_counter() - started)
        top.offer(members, scores, engine.tolerance)
        top.n_evaluations += len(members)


def _halves(space: Space, box: Box) -> list[Box]:
    """The more typical half goes on top, so that early batches foretell the time."""
    with_first, without = space.split(box)
    takes_first = (space.count(with_first), len(box.free) % 2) > (space.count(without), 0)
    return [without, with_first] if takes_first else [with_first, without]
