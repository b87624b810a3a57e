"""Choose how to search each box of a least-squares search. Compiled trees load only if needed."""

import numpy as np

from ..._data.subsets import Box, Space, pack
from ..._numerics.rounding import CLEAR_EIGENVALUE, MOST_RELATIVE_ERROR, SUSPECT_PIVOT
from ..._objectives.base import Note
from ..brancher import Brancher, Incumbents, Node, Pending
from . import breadth_first
from .engine import LeastSquaresEngine
from .reduce import Reduced
from .tree_limits import Root, TreeLimits

_QUICK = 1_000_000
"""Enumerating a search whose Gram matrices have no more entries takes about 10 ms."""
_FEW_DEPENDENCES = 8
"""Splitting on each near dependence doubles the work. Past this many, a wider margin costs less."""


class TreeBrancher(Brancher[LeastSquaresEngine]):
    """Opens a node as a tree that grows subsets, or as one that shrinks them."""

    opens_quickly = True

    @classmethod
    def supports(cls, engine: LeastSquaresEngine) -> bool:
        return engine.has_bounds

    def prunes(self, space: Space, box: Box) -> bool:
        if space.room(box)[-1] < 2:
            return False
        if not self._grows_better(space, box):
            return True
        width = len(self.engine.design.fixed) + int(space.high * space.widths.mean()) + 1
        return space.count(space.whole) * self.engine.whole.cost(width) > _QUICK

    def _grows_better(self, space: Space, box: Box) -> bool:
        """Whether to add units to a box's forced ones, and not to drop them from all.

        Dropping is no use when few are to be kept, or when all of them would fit y exactly.
        """
        most, n_columns = space.room(box)[-1], space.widths[[*box.forced, *box.free]].sum()
        if n_columns + len(self.engine.design.fixed) >= len(self.engine.whole.rows) - 1:
            return True
        # A small search is better kept to one kind of tree, which may need no compiling.
        is_small = space.n_units <= breadth_first.MOST_UNITS and space.high > 6
        return most <= 6 and most < len(box.free) / 2 and not is_small

    def open(self, node: Node, top: Incumbents) -> Pending:
        """Deal with the box's smallest subset, and choose how to search the others."""
        engine, space, smallest = self.engine, top.space, pack([tuple(sorted(node.box.forced))])
        scores = engine.evaluate(smallest)
        top.record(smallest, scores)
        if scores["note"][0] == Note.REDUNDANT:
            return []
        reduced = Reduced.of(engine.whole, engine.design, node.box)
        top.saw_redundant |= len(reduced.box.free) < len(node.box.free)
        if not (room := space.room(reduced.box)) or room[-1] == 0:
            return []
        plain = TreeLimits(engine, reduced, space)
        if self._grows_better(space, reduced.box):
            from .trees import GrowingTree

            return [GrowingTree(plain, top, node.lower_bound)]
        if reduced.least_rss > (table := plain.table(top)).max():
            return []
        lower_bound = max(node.lower_bound, plain.box_bound(reduced.least_rss))
        n_doubtful = np.count_nonzero(reduced.eigenvalues < CLEAR_EIGENVALUE)
        is_regular = reduced.eigenvalues[-1] > SUSPECT_PIVOT / 10
        if n_doubtful == 0 or (n_doubtful > _FEW_DEPENDENCES and is_regular):
            root = Root.of(*reduced.dual(), reduced.widths, plain.extra_multiplier(table))
            limits = TreeLimits.of_dual(plain, np.linalg.eigvalsh(root.gram)[0])
            if limits.relative_error < MOST_RELATIVE_ERROR:
                return _shrink(root, limits, top, lower_bound)
        # With a dependent unit dropped, or forced and regressed out, the rest is nearer full rank.
        free, first = reduced.box.free, reduced.most_dependent()
        reordered = Box(node.box.forced, np.append(free[first], np.delete(free, first)))
        return [*Node(reordered, lower_bound).split(space)]


def _shrink(root: Root, limits: TreeLimits, top: Incumbents, lower_bound: float) -> Pending:
    if breadth_first.is_worth_trying(top) and breadth_first.search(root, limits, top):
        return []
    from .trees import ShrinkingTree

    return [ShrinkingTree(root, limits, top, lower_bound)]
