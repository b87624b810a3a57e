"""Exact search of a box by one of the compiled least-squares trees."""

import copy
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._data.subsets import Box, ranges
from ..._numerics.factorisations import invert_lower
from ..._numerics.rounding import LEAST_RANK_TOLERANCE, gram_error
from ..._runtime.limits import check_memory
from ..brancher import Incumbents, Node, Pending, Walk
from . import growing, shrinking
from .engine import LeastSquaresEngine
from .levels import FINISHED, HANDED_BACK, Hits, Levels, Scratch
from .prospects import DOUBTFUL
from .tree_limits import Root, TreeLimits

_WORK = 5_000_000
"""About how many matrix entries a tree visits in one step."""
_MEMORY, _MEMORY_OF_TWO = 1 << 24, 1 << 27
"""The entries in all of a tree's levels. Its second level is worth more than the others."""
_MOST_HITS = 1 << 16
"""The subsets that a tree collects before it offers them."""
_MOST_COPIED = 1 << 22
"""The entries in the levels of a tree that may be copied for another worker."""
_N_PROBES, _N_MEANS = 8, 3
_SHORT = 30.0
"""An estimate of fewer seconds is not worth refining."""
_N_SCALINGS = 20


class _Tree(Walk[LeastSquaresEngine]):
    """Drives a compiled tree, and offers its hits."""

    kernel: Callable[..., int]

    def __init__(
        self, root: Root, limits: TreeLimits, top: Incumbents, lower_bound: float, n_levels: int
    ) -> None:
        self.limits, self.lower_bound = limits, lower_bound
        n_units, n = len(root.units), len(root.gram)
        n_levels = min(n_levels, max(_MEMORY // n**2, 1 + (2 * n**2 <= _MEMORY_OF_TWO)))
        self.levels = levels = Levels.allocate(root.gram, n_levels, n_units)
        levels.with_y[0], levels.n_units[0] = root.with_y, n_units
        levels.units[0, :-1], levels.starts[0, 1:] = root.units, np.cumsum(root.widths)
        self.enough = min(max(8, top.n_best // 2), _MOST_HITS)
        capacity = self.enough + n_units + 1
        self.hits = Hits(
            np.empty((capacity, limits.most), np.intp),
            np.empty(capacity),
            np.empty(capacity, np.intp),
            np.zeros(1, np.intp),
        )
        self.scratch: Scratch
        self._cutoffs: np.ndarray | None = None

    @abstractmethod
    def _pending(self, depth: int) -> list[Node]:
        """The subsets that a level has still to come to."""

    @abstractmethod
    def _child(self, depth: int, unit: int) -> Box: ...

    def _advance(self, top: Incumbents, work: int) -> int:
        if top.cutoffs is not self._cutoffs:
            self._cutoffs, self._table = top.cutoffs, self.limits.table(top)
            self._take_limits()
        self.hits.n_found[0] = self.levels.n_visited[0] = 0
        return self.kernel(self.levels, self.scratch, self.hits, self._table, self.enough, work)

    def _take_limits(self) -> None:
        """Prepare for a new table of limits."""

    def step(self, engine: LeastSquaresEngine, top: Incumbents) -> Pending:
        status, hits = self._advance(top, _WORK), self.hits
        top.n_evaluations += int(self.levels.n_visited[0])
        if count := hits.n_found[0]:
            self.limits.offer(top, hits.picks[:count], hits.rss[:count], hits.extra[:count])
        if status == HANDED_BACK:
            depth = self.levels.depth[0]
            return [self, Node(self._child(depth, self.levels.cursor[depth]), self.lower_bound)]
        return [] if status == FINISHED else [self]

    def nodes(self) -> list[Node]:
        return [node for depth in range(self.levels.depth[0] + 1) for node in self._pending(depth)]

    def _box(self, forced: list[int], free: np.ndarray) -> Box:
        box = self.limits.reduced.box
        return Box((*box.forced, *box.free[forced].tolist()), box.free[free])


class GrowingTree(_Tree):
    """The walk of `growing`."""

    kernel = staticmethod(growing.grow)

    def __init__(self, limits: TreeLimits, top: Incumbents, lower_bound: float) -> None:
        reduced, squared_norm = limits.reduced, 4 * limits.most / DOUBTFUL
        limits = replace(
            limits,
            length_error=reduced.residual_error(squared_norm**0.5),
            absolute_error=gram_error(reduced.vectors.shape[1]) * squared_norm,
        )
        subject = f"An exact search of {len(reduced.vectors):,} columns"
        remedy = "Use FeasibleSolutionSelector, or fewer columns."
        check_memory(len(reduced.vectors) ** 2 * min(limits.most - 1, 2), subject, remedy)
        started = time.thread_time()
        root = Root.of(reduced.vectors, reduced.y, reduced.widths)
        self._seconds_to_open = time.thread_time() - started
        super().__init__(root, limits, top, lower_bound, max(limits.most - 1, 1))
        n, n_units = len(root.gram), len(root.units)
        del root
        self.scratch = Scratch.allocate(n, reduced.widths.max(), n_units * (limits.most > 2))
        self.levels.rss[0], self.levels.cursor[0] = reduced.y @ reduced.y, -1

    def _after(self, depth: int, n_forced: int, unit: int) -> Box:
        units, cursor = self.levels.units, self.levels.cursor
        forced = [units[level, cursor[level]] for level in range(n_forced)]
        return self._box(forced, units[depth, unit + 1 : self.levels.n_units[depth]])

    def _child(self, depth: int, unit: int) -> Box:
        return self._after(depth, depth + 1, unit)

    def _pending(self, depth: int) -> list[Node]:
        cursor, stride = self.levels.cursor, self.levels.stride[0]
        if depth or stride == 1:
            first = cursor[0] + (depth == 0)
            return [self._node(self._after(depth, depth, cursor[depth]), first)]
        units = self.levels.units[0, :-1]
        children = range(cursor[0] + stride, len(units), stride)
        return [self._node(self._box([units[i]], units[i + 1 :]), i) for i in children]

    def _node(self, box: Box, first: int) -> Node:
        """With the bound of a box that has none of the root's units before the `first`."""
        return Node(box, max(self.limits.box_bound(self._least_rss[first]), self.lower_bound))

    def divide(self, n_parts: int) -> Pending:
        """Copies take turns at the root's children, which is fair to each, and opens no box."""
        cursor, stride = self.levels.cursor[0], self.levels.stride[0]
        if (
            cursor + n_parts * stride >= self.levels.n_units[0]
            or self.levels.gram.size > _MOST_COPIED
        ):
            return [*self.nodes()]
        self.levels.stride[0] *= n_parts
        others = [copy.copy(self) for _ in range(n_parts - 1)]
        for turn, other in enumerate(others, start=1):
            other.levels, other.scratch, other.hits = copy.deepcopy(
                (self.levels, self.scratch, self.hits)
            )
            other.levels.depth[0], other.levels.cursor[0] = 0, cursor + (turn - n_parts) * stride
        return [self, *others]

    @cached_property
    def _least_rss(self) -> np.ndarray:
        """For each of the root's units, a lower bound on the fit of it and all later ones."""
        reduced, units = self.limits.reduced, self.levels.units[0, :-1]
        starts, length = np.cumsum(reduced.widths) - reduced.widths, len(reduced.y)
        columns = ranges(starts[units], reduced.widths[units])[::-1][: length - 1]
        lower = np.linalg.qr(np.vstack([reduced.vectors[columns], reduced.y]).T, mode="r").T
        lengths = np.sqrt(np.cumsum(lower[-1, ::-1] ** 2)[::-1])
        diagonal = np.einsum("ii->i", lower)
        diagonal[np.abs(diagonal) < LEAST_RANK_TOLERANCE] = LEAST_RANK_TOLERANCE
        with np.errstate(all="ignore"):
            inflations = np.cumsum(np.append(0, (invert_lower(lower[:-1, :-1]) ** 2).sum(axis=1)))
        lengths -= reduced.residual_error(np.fmin(inflations**0.5, 1 / LEAST_RANK_TOLERANCE))
        n_later = len(reduced.vectors) - self.levels.starts[0]
        return np.append(np.maximum(lengths, 0), 0)[np.minimum(n_later, len(lengths))] ** 2

    def least_seconds(self, top: Incumbents) -> float:
        """Knuth's estimate: follow random children, and time the last level that they reach.

        Most of the work lies under the first children, so they are drawn more often. A median of
        means keeps one draw from deciding. The root's present child starts again afterwards.
        """
        levels, generator = self.levels, np.random.default_rng(0)
        cursor, stride, is_inside = levels.cursor[0], levels.stride[0], levels.depth[0] > 0
        first, levels.stride[0] = max(cursor + (not is_inside), 1), 1
        means: list[float] = []
        while len(means) < _N_MEANS and min(means, default=np.inf) > _SHORT:
            means.append(
                sum(self._probe(top, first, generator) for _ in range(_N_PROBES)) / _N_PROBES
            )
        levels.depth[0], levels.cursor[0], levels.stride[0] = 0, cursor - is_inside * stride, stride
        return float(np.median(means) / stride)

    def _probe(self, top: Incumbents, first: int, generator: np.random.Generator) -> float:
        levels, n_alike, depth = self.levels, 1.0, 0
        while first < (n_units := levels.n_units[depth]):
            span = np.log(n_units - first + 1)
            rank = min(int(np.exp(span * generator.random())), n_units - first)
            levels.depth[0], levels.cursor[depth] = depth, first + rank - 2
            n_children = span / np.log1p(1 / rank)  # One over the chance of this draw.
            if self._advance(top, 1) == HANDED_BACK:  # It would become a tree of its own.
                share = (n_units - levels.cursor[depth]) / levels.n_units[0]
                return n_alike * n_children * share**2 * self._seconds_to_open
            if levels.depth[0] == depth:
                break
            n_alike, first, depth = n_alike * n_children, 0, depth + 1
        if depth == 0:
            return 0.0
        levels.depth[0], levels.cursor[:depth], levels.cursor[depth] = (
            depth,
            levels.n_units[:depth] - 1,
            -1,
        )
        return n_alike * max(self._time(top, _WORK) - self._time(top, 0), 0.0)

    def _time(self, top: Incumbents, work: int) -> float:
        started = time.thread_time()
        self._advance(top, work)
        return time.thread_time() - started


class ShrinkingTree(_Tree):
    """The walk of `shrinking`."""

    kernel = staticmethod(shrinking.shrink)

    def __init__(self, root: Root, limits: TreeLimits, top: Incumbents, lower_bound: float) -> None:
        n_units, n = len(root.units), len(root.gram)
        super().__init__(root, limits, top, lower_bound, n_units)
        levels, self.scratch = self.levels, Scratch.allocate(n, root.widths.max(), 0)
        levels.rss[0], levels.cursor[0] = limits.reduced.full_fit[0], n_units
        levels.size[0], levels.extra[0] = n_units, n - n_units
        levels.inverse_d[0] = 1 / dominating_diagonal(root.gram, root.widths)
        self._known: dict[int, tuple[bytes, list[Node]]] = {}
        if n_units <= limits.most:
            limits.offer(top, np.arange(n_units)[None], levels.rss[:1], levels.extra[:1])

    def _take_limits(self) -> None:
        self.levels.extra_multiplier[0] = self.limits.extra_multiplier(self._table)

    def _kept(self, depth: int) -> list[int]:
        units, cursor = self.levels.units, self.levels.cursor
        return [place for level in range(depth) for place in units[level, : cursor[level]]]

    def _child(self, depth: int, unit: int) -> Box:
        units = self.levels.units[depth, : self.levels.n_units[depth]]
        return self._box([*self._kept(depth), *units[:unit]], units[unit + 1 :])

    def _pending(self, depth: int) -> list[Node]:
        """A level keeps its nodes until the path to it changes."""
        cursor, (path, nodes) = self.levels.cursor, self._known.get(depth, (None, []))
        if path != cursor[:depth].tobytes():
            bounds = np.maximum(self._child_bounds(depth), self.lower_bound).tolist()
            nodes = [Node(self._child(depth, unit), bound) for unit, bound in enumerate(bounds)]
            self._known[depth] = cursor[:depth].tobytes(), nodes
        return nodes[: cursor[depth]]

    def _child_bounds(self, depth: int) -> np.ndarray:
        """The least loss under each child that is still to come, by the level's relaxation.

        The best case keeps the later units of greatest share, or the columns. Both are bounds.
        """
        levels, n_units = self.levels, self.levels.n_units[depth]
        starts, shares = levels.starts[depth, : n_units + 1], levels.shares[depth, :n_units]
        children, widths = np.arange(levels.cursor[depth])[:, None], np.diff(starts)
        if not len(children):
            return np.empty(0)
        gains = np.add.reduceat(levels.with_y[depth, : starts[-1]] ** 2, starts[:-1])
        n_kept = levels.size[depth] - n_units + children
        n_columns = levels.size[depth] + levels.extra[depth] - starts[-1] + starts[children]

        def best_cases(owners: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            order = np.argsort(shares)
            is_later = np.pad(owners[order] > children, [(0, 0), (1, 0)])
            dropped = np.cumsum(np.append(0, shares[order]) * is_later, axis=1)
            relaxed = levels.base[depth] + levels.shares[depth, children] + dropped
            counts = is_later.sum(axis=1, keepdims=True) - is_later.cumsum(axis=1)
            return np.maximum(relaxed, levels.rss[depth] + gains[children]), counts

        rss, counts = best_cases(np.arange(n_units), shares)
        bounds = self.limits.least_loss(rss, n_kept + counts, n_columns + counts).min(axis=1)
        if starts[-1] == n_units:
            return bounds
        rss, counts = best_cases(
            np.arange(n_units).repeat(widths), (shares / widths).repeat(widths)
        )
        return np.maximum(bounds, self.limits.least_of_any_size(rss, n_columns + counts))


def dominating_diagonal(gram: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A small diagonal D, constant within each unit, for which D - `gram` is positive definite.

    The one of least trace solves the dual of the max-cut relaxation. A few power steps on that
    give its shape, and an eigenvalue then makes it safe.
    """
    starts, rank = np.cumsum(widths) - widths, int(np.sqrt(2 * len(gram))) + 1
    vectors, diagonal = np.random.default_rng(0).normal(size=(len(gram), rank)), np.ones(len(gram))
    for _ in range(_N_SCALINGS):
        vectors = gram @ vectors
        diagonal = np.sqrt(np.add.reduceat(np.vecdot(vectors, vectors), starts)).repeat(widths)
        vectors /= diagonal[:, None]
    greatest = np.linalg.eigvalsh(gram / np.sqrt(np.outer(diagonal, diagonal)))[-1]
    return diagonal * greatest * (1 + DOUBTFUL)
