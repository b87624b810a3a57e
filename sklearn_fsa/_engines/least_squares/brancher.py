"""Prune a least-squares search with the compiled trees, which load only when a node is opened."""

import math

from ..._data.subsets import Box, Space
from ..brancher import Brancher, Incumbents, Node, Pending
from .engine import LeastSquaresEngine


class TreeBrancher(Brancher[LeastSquaresEngine]):
    """Opens a node as a tree that grows subsets, or as one that shrinks them."""

    opens_quickly = True

    @classmethod
    def supports(cls, engine: LeastSquaresEngine) -> bool:
        return engine.has_bounds

    def prunes(self, space: Space, box: Box) -> bool:
        return space.room(box)[-1] > 1

    def open(self, node: Node, top: Incumbents) -> Pending:
        from .trees import open_node

        return open_node(self.engine, node, top)

    def least_seconds(self, space: Space) -> float:
        """The growing tree's bounds seldom cut more than its last three levels."""
        if not self.engine.grows_better(space, space.whole):
            return 0.0
        depth = min(max(space.high - 3, 0), space.n_units // 2)
        return 1e-7 * min(math.comb(space.n_units, depth), 10**300)
