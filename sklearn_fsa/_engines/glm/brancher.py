"""Prune a GLM's exact search with the compiled tree, which loads only when a node is opened."""

from ..brancher import Incumbents, Node, Pending
from ..deviance_walk import DevianceBrancher
from .engine import GLMEngine

_FITTED_SHARE = 0.25
"""About the most of a small box's subsets that the walk by fits comes to."""


class GLMBrancher(DevianceBrancher):
    """Opens a node as a `DualWalk`, or as a walk by fits where NumPy will do those."""

    engine: GLMEngine

    def open(self, node: Node, top: Incumbents) -> Pending:
        box, space = node.box, top.space
        if node.lower_bound > top.cutoffs.max():
            return []
        n_fits = min(space.count(box), 10**18) * _FITTED_SHARE
        if self.engine.solver.is_plain(n_fits, int(space.widths[[*box.forced, *box.free]].sum())):
            return super().open(node, top)
        from .walk import DualWalk

        return DualWalk(self.engine, node, top).step(self.engine, top)
