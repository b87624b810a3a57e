"""Branch and bound for a likelihood: no subset has a lower deviance than its supersets."""

import copy
from typing import NamedTuple, Self

import numpy as np

from .._data.subsets import Box, Space, tidy
from .base import BoundedEngine
from .brancher import Brancher, Incumbents, Node, Pending, Walk

_WORK = 100_000_000
"""About how many products the fits of one step may need for one Hessian each."""


def is_worth_pruning(room: np.ndarray | int, n_free: np.ndarray | int) -> np.ndarray:
    """A bound costs a fit of every free unit, which is too dear where few may be kept."""
    return np.logical_or(4 * room >= n_free, room >= 7)


class _Nodes(NamedTuple):
    """Boxes whose largest subset has been fitted. Rows are nodes, and columns free units."""

    forced: np.ndarray
    free: np.ndarray
    bounds: np.ndarray
    """For each free unit, a deviance that no subset without it can beat."""

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(part[rows] for part in self))

    def may_enter(self, limits: np.ndarray) -> np.ndarray:
        """Dropping d units leaves a deviance of at least the d-th smallest bound."""
        bounds = np.sort(np.where(self.free, self.bounds, np.nan), axis=1)
        largest = (self.forced | self.free).sum(axis=1, keepdims=True)
        return (bounds <= limits[largest - 1 - np.arange(bounds.shape[1])]).any(axis=1)


class _Expansion:
    """Child i of a node drops its i-th dearest unit, and keeps the dearer ones for good."""

    def __init__(self, nodes: _Nodes, limits: np.ndarray) -> None:
        self.nodes = nodes
        places = np.argsort(np.argsort(np.where(nodes.free, -nodes.bounds, np.inf), axis=1), axis=1)
        self._parents, self._dropped = parents, dropped = np.nonzero(nodes.free)
        place, self._bound = places[parents, dropped, None], nodes.bounds[parents, dropped]
        self._children = children = _Nodes(
            nodes.forced[parents] | (places[parents] < place),
            nodes.free[parents] & (places[parents] > place),
            np.maximum(nodes.bounds[parents], self._bound[:, None]),
        )
        models = children.forced | children.free
        may_enter = self._bound <= limits[models.sum(axis=1)]
        self._is_needed = may_enter | children.may_enter(limits)
        self.may_enter = may_enter[self._is_needed]
        """For each of the `models`, whether no bound keeps it out of the list."""
        self.models = models[self._is_needed]
        """The children's largest subsets, where they have to be fitted."""

    def children(self, found: np.ndarray) -> _Nodes:
        """Those with subsets left, the best first. `found` are the bounds of the `models`."""
        bound, is_needed = self._bound, self._is_needed
        bound[is_needed] = np.maximum(bound[is_needed], found[:, -1])
        # A sibling's deviance is a bound for every subset that lacks its unit too.
        siblings = np.full(self.nodes.bounds.shape, -np.inf)
        siblings[self._parents, self._dropped] = bound
        bounds = np.maximum(siblings[self._parents], bound[:, None])
        bounds[is_needed] = np.maximum(bounds[is_needed], found[:, :-1])
        order = np.argsort(bound)
        order = order[(is_needed & self._children.free.any(axis=1))[order]]
        return self._children._replace(bounds=bounds).take(order)


class _Opening:
    """The fits that make the root: with every free unit, and then without each."""

    def __init__(self, n_free: int) -> None:
        self.models = np.arange(n_free) != np.arange(-1, n_free)[:, None]
        self.may_enter = np.ones(n_free + 1, bool)

    def children(self, found: np.ndarray) -> _Nodes:
        is_free = self.models[:1]
        return _Nodes(~is_free, is_free, np.maximum(found[None, 1:, -1], found[0, -1]))


class DevianceWalk(Walk[BoundedEngine]):
    """Expands nodes in batches, and can pause between any two batches of fits."""

    travels = True

    def __init__(self, engine: BoundedEngine, node: Node) -> None:
        (box, self.lower_bound), design = node, engine.problem.design
        self.box = box
        self._stack: list[_Nodes] = []
        self._job: _Opening | _Expansion | None = _Opening(len(box.free))
        self._n_fitted = 0
        self._found = np.empty((0, len(box.free) + 1))
        width = len(design.fixed) + design.widths[[*box.forced, *box.free]].sum() + 4
        n_products = len(engine.problem.rows.y) * width**2 // 4
        self._n_fits = max(1, min(_WORK // n_products, 512)) if engine.is_cheap else 1

    def step(self, engine: BoundedEngine, top: Incumbents) -> Pending:
        unpruned: list[Node] = []
        if self._job is None:
            limits, nodes = self._limits(engine, top), self._pop()
            nodes = nodes.take(nodes.may_enter(limits))
            room = top.space.high - len(self.box.forced) - nodes.forced.sum(axis=1)
            is_pruned = is_worth_pruning(room, nodes.free.sum(axis=1))
            self._job = _Expansion(nodes.take(is_pruned), limits)
            unpruned = self._unpack(nodes.take(~is_pruned))
        batch = slice(len(self._found), len(self._found) + self._n_fits)
        if len(models := self._job.models[batch]):
            self._n_fitted += len(models)
            found = self._fit(engine, models, self._job.may_enter[batch], top)
            if isinstance(self._job, _Opening) and not batch.start:
                least = engine.least_loss(found[0, -1], top.space, self.box)
                self.lower_bound = max(self.lower_bound, least)
            self._found = np.vstack([self._found, found])
        if len(self._found) == len(self._job.models):
            if len((children := self._job.children(self._found)).free):
                self._stack.append(children)
            self._job, self._found = None, self._found[:0]
        return [*([self] if self._stack or self._job else []), *unpruned]

    def nodes(self) -> list[Node]:
        if isinstance(self._job, _Opening):
            return [Node(self.box, self.lower_bound)]
        unfinished = self._stack if self._job is None else [*self._stack, self._job.nodes]
        return [node for nodes in unfinished for node in self._unpack(nodes)]

    def divide(self, n_parts: int) -> Pending:
        """Each part keeps its nodes' bounds, which boxes would have to fit again."""
        parts, first = [copy.copy(self) for _ in range(n_parts)], int(self._job is not None)
        for part in parts[first:]:
            part._job, part._found = None, self._found[:0]
        for part in parts:
            part._stack = []
        for nodes in self._stack:
            for turn in range(min(n_parts, len(nodes.free))):
                share = nodes.take(slice(turn, None, n_parts))
                parts[(first + turn) % n_parts]._stack.append(share)
            first += len(nodes.free)
        return [part for part in parts if part._stack or part._job]

    def _pop(self) -> _Nodes:
        # Most children need no fit. Batches start small, while depth still finds better subsets.
        taken, n_children = [], 0
        wanted = min(16 * self._n_fits, self._n_fits // 4 + self._n_fitted // 8 + 1)
        while self._stack and n_children < wanted:
            nodes = self._stack.pop()
            counts = n_children + np.cumsum(nodes.free.sum(axis=1))
            cut = np.searchsorted(counts, wanted) + 1
            if cut < len(counts):
                self._stack.append(nodes.take(slice(cut, None)))
            taken.append(nodes.take(slice(cut)))
            n_children = counts[:cut][-1]
        return _Nodes(*map(np.concatenate, zip(*taken, strict=True)))

    def _limits(self, engine: BoundedEngine, top: Incumbents) -> np.ndarray:
        """The largest deviance that can enter, by the number of the root's free units."""
        design, (forced, free) = engine.problem.design, self.box
        sizes = len(forced) + np.arange(len(free) + 1)
        allowed = np.minimum(sizes, top.space.high)
        ranks = engine.least_ranks(sizes)
        if engine.is_full_rank:
            taken = len(design.fixed) + design.widths[list(forced)].sum()
            ranks = taken + np.append(0, np.cumsum(np.sort(design.widths[free])))
        limits = engine.max_misfit(top.cutoffs[allowed], allowed, ranks)
        return np.where(sizes == allowed, limits + engine.tolerance(0.0), -np.inf)

    def _fit(
        self, engine: BoundedEngine, models: np.ndarray, may_enter: np.ndarray, top: Incumbents
    ) -> np.ndarray:
        """Offer these subsets. Return bounds without each free unit, and then with them all."""
        members = self.box.completed(tidy(np.where(models, np.arange(models.shape[1]), -1)))
        dropped = np.tile(np.append(self.box.free, -1), (len(members), 1))
        if top.cutoffs.max() == np.inf and not top.per_size:
            dropped[:] = -1  # Until the list is full, little could be ruled out.
        scores, bounds = engine.evaluate_with_bounds(members, dropped)
        top.record(members, scores, may_enter)
        top.n_evaluations += len(members)
        return np.maximum(bounds, np.finfo(float).min)

    def _unpack(self, nodes: _Nodes) -> list[Node]:
        forced, free = self.box
        return [
            Node(Box((*forced, *free[a].tolist()), free[b]), self.lower_bound)
            for a, b in zip(nodes.forced, nodes.free, strict=True)
        ]


class DevianceBrancher(Brancher[BoundedEngine]):
    """Opens a node as a `DevianceWalk`."""

    @classmethod
    def supports(cls, engine: BoundedEngine) -> bool:
        return engine.has_bounds

    def prunes(self, space: Space, box: Box) -> bool:
        is_saturated = space.widths[[*box.forced, *box.free]].sum() >= len(
            self.engine.problem.rows.y
        )
        return bool(is_worth_pruning(space.room(box)[-1], len(box.free))) and not is_saturated

    def open(self, node: Node, top: Incumbents) -> Pending:
        return [DevianceWalk(self.engine, node)]
