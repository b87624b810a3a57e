"""Branch and bound for a GLM: no subset has a lower deviance than its supersets."""

from typing import NamedTuple, Self

import numpy as np

from ..._data.subsets import Box, tidy
from ..._engines.glm.engine import GLMEngine
from .top_list import TopList
from .walk import Walk

_WORK = 20_000_000
"""About how many products the fits of one step may need for one Hessian each."""


def is_worth_pruning(room: np.ndarray | int, n_free: np.ndarray | int) -> np.ndarray:
    """A bound costs a fit of every free unit, which is too dear where few may be kept."""
    return np.logical_or(4 * room >= n_free, room >= 7)


class _Nodes(NamedTuple):
    """Boxes whose largest subset has been fitted. Rows are nodes, and columns free units."""

    forced: np.ndarray
    free: np.ndarray
    floors: np.ndarray
    """For each free unit, a deviance that no subset without it can beat."""

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(part[rows] for part in self))


class DevianceWalk:
    """Expands nodes in batches. Child i drops the i-th dearest unit and keeps the dearer ones."""

    def __init__(self, engine: GLMEngine, box: Box) -> None:
        self.engine, self.box = engine, box
        self._stack: list[_Nodes] = []
        self._floors: list[float] = []
        """The root's deviance, and then those without each unit, as they become known."""
        width = len(engine.design.fixed) + engine.design.widths[[*box.forced, *box.free]].sum() + 4
        self._n_fits = max(1, min(_WORK // (len(engine.y) * width**2 // 4), 512))

    def step(self, top: TopList) -> list[Box | Walk]:
        n_free = len(self.box.free)
        if len(self._floors) <= n_free:
            dropped = np.arange(len(self._floors) - 1, n_free)[: self._n_fits, None]
            self._floors += self._fit(np.arange(n_free) != dropped, top)[:, -1].tolist()
            if len(self._floors) > n_free:
                floors = np.maximum(self._floors[1:], self._floors[0])[None]
                self._stack.append(
                    _Nodes(np.zeros((1, n_free), bool), np.ones((1, n_free), bool), floors)
                )
            return [self]
        limits, nodes = self._limits(top), self._pop()
        nodes = nodes.take(self._may_enter(nodes, limits))
        room = top.space.high - len(self.box.forced) - nodes.forced.sum(axis=1)
        is_pruned = is_worth_pruning(room, nodes.free.sum(axis=1))
        self._expand(nodes.take(is_pruned), limits, top)
        return [*([self] if self._stack else []), *self._as_boxes(nodes.take(~is_pruned))]

    def _pop(self) -> _Nodes:
        taken, n_children = [], 0
        while self._stack and n_children < self._n_fits:
            nodes = self._stack.pop()
            counts = n_children + np.cumsum(nodes.free.sum(axis=1))
            cut = np.searchsorted(counts, self._n_fits) + 1
            if cut < len(counts):
                self._stack.append(nodes.take(slice(cut, None)))
            taken.append(nodes.take(slice(cut)))
            n_children = counts[:cut][-1]
        return _Nodes(*map(np.concatenate, zip(*taken, strict=True)))

    def _limits(self, top: TopList) -> np.ndarray:
        """The largest deviance that can enter, by the number of the root's free units."""
        engine, sizes = self.engine, len(self.box.forced) + np.arange(len(self.box.free) + 1)
        allowed = np.minimum(sizes, top.space.high)
        ranks = sizes  # Each unit of an eligible subset adds at least one.
        if engine.whole.is_full_rank:
            widths = engine.design.widths
            taken = len(engine.design.fixed) + widths[list(self.box.forced)].sum()
            ranks = taken + np.append(0, np.cumsum(np.sort(widths[self.box.free])))
        limits = engine.largest_misfit(top.cutoffs[allowed], allowed, ranks)
        return np.where(sizes == allowed, limits + engine.tolerance(0.0), -np.inf)

    def _may_enter(self, nodes: _Nodes, limits: np.ndarray) -> np.ndarray:
        """Dropping d units leaves a deviance of at least the d-th smallest floor."""
        floors = np.sort(np.where(nodes.free, nodes.floors, np.nan), axis=1)
        largest = (nodes.forced | nodes.free).sum(axis=1, keepdims=True)
        return (floors <= limits[largest - 1 - np.arange(floors.shape[1])]).any(axis=1)

    def _expand(self, nodes: _Nodes, limits: np.ndarray, top: TopList) -> None:
        places = np.argsort(np.argsort(np.where(nodes.free, -nodes.floors, np.inf), axis=1), axis=1)
        parents, dropped = np.nonzero(nodes.free)
        place, floor = places[parents, dropped, None], nodes.floors[parents, dropped]
        nodes = nodes.take(parents)
        children = _Nodes(
            nodes.forced | (places[parents] < place),
            nodes.free & (places[parents] > place),
            np.maximum(nodes.floors, floor[:, None]),
        )
        models = children.forced | children.free
        is_needed = (floor <= limits[models.sum(axis=1)]) | self._may_enter(children, limits)
        found = self._fit(models[is_needed], top)
        floor[is_needed] = np.maximum(floor[is_needed], found[:, -1])
        # A sibling's deviance is a floor for every subset that lacks its unit too.
        siblings = np.full(places.shape, -np.inf)
        siblings[parents, dropped] = floor
        children = children._replace(floors=np.maximum(siblings[parents], floor[:, None]))
        children.floors[is_needed] = np.maximum(children.floors[is_needed], found[:, :-1])
        order = np.argsort(floor)
        order = order[(is_needed & children.free.any(axis=1))[order]]
        if len(order):
            self._stack.append(children.take(order))

    def _fit(self, models: np.ndarray, top: TopList) -> np.ndarray:
        """Offer these subsets. Return floors without each free unit, and then with them all."""
        members = self.box.completed(tidy(np.where(models, np.arange(models.shape[1]), -1)))
        units = np.append(self.box.free, -1)
        if not len(members):
            return np.empty((0, len(units)))
        scores, floors = self.engine.evaluate_with_floors(
            members, np.tile(units, (len(members), 1))
        )
        top.offer(members, scores, self.engine.tolerance)
        top.n_evaluations += len(members)
        return np.maximum(floors, np.finfo(float).min)

    def _as_boxes(self, nodes: _Nodes) -> list[Box]:
        forced, free = self.box
        return [
            Box((*forced, *free[a].tolist()), free[b])
            for a, b in zip(nodes.forced, nodes.free, strict=True)
        ]

    def boxes(self) -> list[Box]:
        if len(self._floors) <= len(self.box.free):
            return [self.box]
        return [box for nodes in self._stack for box in self._as_boxes(nodes)]
