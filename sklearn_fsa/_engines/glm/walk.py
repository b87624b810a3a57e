"""An opened node of a GLM's exact search: the compiled tree, and the books that it needs."""

import numpy as np

from ..._data.subsets import Box
from ..._numerics import BLOCK
from ..._objectives.base import Note
from ..brancher import Incumbents, Node, Pending, Walk
from ..deviance_walk import is_worth_pruning
from .duality import Submodel
from .engine import GLMEngine
from .tree import Anchors, Leftovers, NodeStack, Units, walk

_PRODUCTS = 200_000_000
"""Rows times coefficients, over the passes of one step."""
_FEWEST_ANCHORS = 6
_ROOT_ERROR = 1e-6
"""Taken off the root's deviance, for each unit of a row's weight."""
_LEAST_DISPERSION = 1e-4
"""Under a scale, the tree's tolerances shrink with it, down to the digits that its loops have."""


class DualWalk(Walk[GLMEngine]):
    """Unit 0 of the tree is the box's forced and fixed units, and unit j + 1 its j-th free one.

    It has `nodes` only after its first step, which opens the root.
    """

    def __init__(self, engine: GLMEngine, node: Node, top: Incumbents) -> None:
        self.engine, self.space, (self.box, self.lower_bound) = engine, top.space, node
        design, (forced, free) = engine.problem.design, node.box
        self.fitter = engine.solver.fitter(engine.whole)
        taken = np.concatenate([design.fixed, design.unit_columns(forced)])
        root = self.fitter.expand(np.concatenate([taken, design.unit_columns(free)]))
        self.data, self.work = self.fitter.data, root.work
        if engine.solver.model.family.has_scale:
            dispersion = np.clip(root.deviance / self.data.weights.sum(), _LEAST_DISPERSION, 1)
            self.data = self.data._replace(unit=float(self.data.unit * dispersion))

        starts = np.cumsum([0, 1 + len(taken), *design.widths[free]])
        ranks = np.add.reduceat(engine.is_independent[root.columns], starts[:-1], dtype=np.intp)
        n_units, (q, n), k = len(free) + 1, root.at.residuals.shape, len(root.columns)
        counts = np.arange(n_units + 1)
        room = self.space.high - len(forced) - (counts[:, None] - 1)
        is_pruned = is_worth_pruning(room, counts)
        self.units = Units(
            starts, root.columns, engine.is_independent, np.maximum(ranks, 1), is_pruned
        )

        is_sure = root.note != Note.UNCONVERGED
        bound = root.deviance - _ROOT_ERROR * self.fitter.data.unit if is_sure else -np.inf
        self.path = NodeStack.start(n_units, bound)
        self.path.ranks[0, 1] = len(forced)
        size = sum(part.size for part in root.at) + q * n
        count = min(max(max(8 * BLOCK, n * k) // size, _FEWEST_ANCHORS), n_units + 2)
        self.anchors = Anchors.allocate(count, n_units, k, q, n)
        for each, part in zip(self.anchors.expansions, root.at, strict=True):
            each[0] = part
        self.anchors.deviance[0], self.anchors.n_coefficients[0] = root.deviance, k * q
        self.anchors.places[0] = starts[:-1]
        self.found = Leftovers.allocate(int(np.clip(top.n_best // 2, 8, 1024)), n_units)
        self.trial = Submodel.allocate(k, q, n)
        self._passes = max(1, _PRODUCTS // (n * (k + 20) * q * q))
        self._cutoffs, self._limits = top.cutoffs, self._limits_under(top.cutoffs)

    def step(self, engine: GLMEngine, top: Incumbents) -> Pending:
        if top.cutoffs is not self._cutoffs:
            self._cutoffs, self._limits = top.cutoffs, self._limits_under(top.cutoffs)
        self.found.n_found[0] = 0
        top.n_evaluations += walk(
            *(self.fitter.X, self.data, self.units, self._limits, self.path, self.anchors),
            *(self.found, self.trial, self.work, self._passes),
        )
        order, n_forced, n_units, ranks, bounds = (
            part[: self.found.n_found[0]] for part in self.found[:-1]
        )
        is_single = n_forced == n_units
        picks = np.where(np.arange(order.shape[1]) < n_units[:, None], order - 1, -1)
        members = self.box.completed(picks[is_single])
        if len(members := members[self.space.contains(members)]):
            top.record(members, engine.evaluate(members))
        boxes = [
            self._box(order[row, : n_forced[row]], order[row, n_forced[row] : n_units[row]])
            for row in np.flatnonzero(~is_single)
        ]
        left = self._with_bounds(boxes, ranks[~is_single], bounds[~is_single])
        return [self, *left] if self.path.depth[0] >= 0 else [*left]

    def _limits_under(self, cutoffs: np.ndarray) -> np.ndarray:
        """The greatest residual deviance that can enter, by the tree's units and by rank."""
        sizes = len(self.box.forced) + np.arange(self.space.room(self.box)[-1] + 1)[:, None]
        limits = np.full((len(sizes) + 1, len(self.units.columns)), -np.inf)
        ranks = self.engine.least_ranks(np.arange(limits.shape[1]))
        limits[1:] = self.engine.max_deviance(cutoffs[sizes], sizes, ranks)
        return limits

    def nodes(self) -> list[Node]:
        path = self.path
        stops = path.cursor if path.is_surveyed[0] else path.n_units  # A survey settles no child.
        depths = range(1, path.depth[0] + 1)
        return [node for depth in depths for node in self._children(depth, stops[depth])]

    def divide(self, n_parts: int) -> Pending:
        """Only the shallowest children leave, since each has to be opened afresh."""
        path, parts = self.path, list[Node]()
        for depth in range(1, (path.depth[0] + 1) * path.is_surveyed[0]):
            while len(parts) < n_parts and path.first[depth] < path.cursor[depth]:
                children = self._children(depth, path.first[depth] + 1)
                parts += [each for each in children if each.lower_bound <= self._cutoffs.max()]
                path.first[depth] += 1
        return [*parts, self]

    def _children(self, depth: int, stop: int) -> list[Node]:
        """Those still to come at this depth, up to a place in its order."""
        path = self.path
        order, places = path.order[depth, : path.n_units[depth]], np.arange(path.first[depth], stop)
        places = places[len(self.box.forced) + places - 1 <= self.space.high]
        boxes = [self._box(order[:place], order[place + 1 :]) for place in places.tolist()]
        bounds = np.maximum(path.bound[depth], path.bounds_without[depth, order[places]])
        return self._with_bounds(boxes, path.ranks[depth, places], bounds)

    def _box(self, forced: np.ndarray, free: np.ndarray) -> Box:
        units = self.box.free
        return Box((*self.box.forced, *units[forced[1:] - 1].tolist()), units[free - 1])

    def _with_bounds(
        self, boxes: list[Box], ranks: np.ndarray, deviances: np.ndarray
    ) -> list[Node]:
        """The boxes as nodes, given bounds on their forced units' rank and on their deviance."""
        if not boxes:
            return []
        engine, n_more = self.engine, np.arange(len(self.box.free) + 1)
        n_forced, n_free = np.array([(len(forced), len(free)) for forced, free in boxes]).T[
            ..., None
        ]
        sizes, ranks = n_forced + n_more, engine.least_ranks(ranks[:, None] + n_more)
        is_allowed = (n_more <= n_free) & (sizes >= self.space.low) & (sizes <= self.space.high)
        with np.errstate(all="ignore"):
            misfits = np.where(deviances > 0, engine.misfit(deviances), -np.inf)[:, None]
            losses = engine.loss(misfits, np.minimum(sizes, self.space.high), ranks)
        least = np.fmin.reduce(np.where(is_allowed, losses, np.inf), axis=1, initial=np.inf)
        return list(map(Node, boxes, np.maximum(least, self.lower_bound).tolist()))
