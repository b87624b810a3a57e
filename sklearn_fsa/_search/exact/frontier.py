"""A lower bound on the best loss, from splitting whichever node has the lowest."""

import heapq
import itertools
import math
import time

from ..._engines.base import Engine
from ..._engines.brancher import Node
from ..._runtime.parallel import Pace
from .explore import Task, as_nodes, explore
from .top_list import TopList

_MOST_NODES = 8192
"""Past this, the half with the highest bounds is forgotten, so that memory stays bounded."""


class Frontier:
    """Nodes that hold every subset that the search has not settled, lowest bound first.

    The search itself goes depth first, which needs no memory and finishes soonest, but leaves the
    root's bound in force until near the end. The frontier is kept apart from it, since every node
    that it makes would have to be opened afresh there.
    """

    def __init__(self, nodes: list[Node]) -> None:
        self.seconds = 0.0
        """The time spent on it."""
        self._numbers = itertools.count(0, -1)  # Among equal bounds, the newest comes first.
        self._heap = sorted((node.lower_bound, next(self._numbers), node) for node in nodes)
        self._ceiling = math.inf
        """The lowest bound of the nodes that were given up."""

    @property
    def lower_bound(self) -> float:
        """No subset has a lower loss, apart from those that the top list was offered."""
        return min(self._heap[0][0], self._ceiling) if self._heap else self._ceiling

    def advance(self, engine: Engine, top: TopList, seconds: float) -> None:
        """Split the lowest nodes for about so long, and at least one."""
        started = time.perf_counter()
        while self._heap and self._heap[0][0] < self._ceiling:
            self._split_lowest(engine, top)
            if time.perf_counter() >= started + seconds:
                break
        self.seconds += time.perf_counter() - started

    def _split_lowest(self, engine: Engine, top: TopList) -> None:
        bound, _, node = self._heap[0]
        task = Task([node], top.fork(), Pace(engine.first_batch), 0.0, keeps_walks=True)
        task = explore(engine, explore(engine, task))  # Open the node, and take one step.
        top.offer(task.top.members, task.top.scores)
        children = [(max(each.lower_bound, bound), each) for each in as_nodes(task.pending)]
        heapq.heappop(self._heap)
        if task.top.failures:  # A subset in doubt may be as good as the bound.
            self._ceiling = bound
        for least, child in children:
            heapq.heappush(self._heap, (least, next(self._numbers), Node(child.box, least)))
        if len(self._heap) > _MOST_NODES:
            self._heap.sort()
            self._ceiling = min(self._ceiling, self._heap[_MOST_NODES // 2][0])
            del self._heap[_MOST_NODES // 2 :]
