"""Exact search of a box by one of the compiled least-squares trees."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..._data.subsets import Box, pack, ranges, sizes_of
from ..._objectives.base import Note
from ..._runtime.limits import check_memory
from ..brancher import Incumbents, Node, Pending, Walk
from . import growing, shrinking
from .engine import LeastSquaresEngine
from .levels import FINISHED, HANDED_BACK, Hits, Levels, Scratch
from .reduce import Reduced

_WORK = 5_000_000
"""About how many matrix entries a tree visits in one step."""
_MEMORY = 1 << 24
_MOST_HITS = 1 << 16
"""The subsets that a tree collects before it offers them."""
_SINGULAR = 1e-9


def open_node(engine: LeastSquaresEngine, node: Node, top: Incumbents) -> Pending:
    """Deal with the box's smallest subset, and choose how to search the others."""
    box, space, smallest = node.box, top.space, pack([tuple(sorted(node.box.forced))])
    scores = engine.evaluate(smallest)
    top.record(smallest, scores)
    if scores["note"][0] == Note.REDUNDANT:
        return []
    reduced = Reduced.of(engine.whole, engine.design, box)
    top.saw_redundant |= len(reduced.box.free) < len(box.free)
    room = space.room(reduced.box)
    if not room or room[-1] == 0:
        return []
    if engine.grows_better(space, reduced.box):
        return [_Growing(engine, reduced, top, node.lower_bound)]
    if reduced.closest_fit > _limits(engine, reduced, top).max() + 1e-12:
        return []
    least = engine.misfit_of_shares(np.array(reduced.closest_fit * reduced.share))
    lower_bound = max(node.lower_bound, engine.least_loss(float(least), space, box))
    if reduced.smallest_eigenvalue > _SINGULAR:
        return [_Shrinking(engine, reduced, top, lower_bound)]
    # With a dependent unit dropped, or forced and regressed out, the rest is nearer to full rank.
    free, first = reduced.box.free, reduced.most_dependent()
    reordered = Box(box.forced, np.append(free[first], np.delete(free, first)))
    return [*Node(reordered, lower_bound).split(space)]


def _limits(engine: LeastSquaresEngine, reduced: Reduced, top: Incumbents) -> np.ndarray:
    """The largest residual sum of squares that can enter, by free units and their extra columns."""
    space, n_forced = top.space, len(reduced.box.forced)
    n_free = np.arange(space.room(reduced.box)[-1] + 1)[:, None]
    most_extra = np.sort(reduced.widths - 1)[::-1][: len(n_free) - 1].sum()
    columns = n_free + np.arange(most_extra + 1)
    sizes = n_forced + n_free
    shares = engine.max_share(top.cutoffs[sizes], sizes, reduced.rank + columns)
    width = space.widths[list(reduced.box.forced)].sum() + columns
    return np.where(space.admits(sizes, width), shares / reduced.share, -np.inf)


class _Tree(Walk[LeastSquaresEngine]):
    """Drives a compiled tree, and offers its hits."""

    lower_bound: float
    slack = 0.0
    """The relative error that the tree's sums of squares may have."""
    margin = 0.0
    """Their absolute error."""
    doubtful = 0.0
    """Below this, a sum of squares may have no correct digit, so its subset is always a hit."""
    is_accurate = False

    def __init__(
        self,
        engine: LeastSquaresEngine,
        reduced: Reduced,
        top: Incumbents,
        vectors: np.ndarray,
        y: np.ndarray,
        n_levels: int,
    ) -> None:
        self.engine, self.reduced = engine, reduced
        self.most = top.space.room(reduced.box)[-1]
        n_units, n = len(reduced.widths), len(vectors)
        n_levels = max(1, min(n_levels, max(2, _MEMORY // n**2)))
        check_memory(
            n_levels * n**2,
            f"An exact search of {n:,} columns",
            "Use FeasibleSolutionSelector, or fewer columns.",
        )
        self.levels = Levels.allocate(n_levels, n_units, n)
        self.scratch = Scratch.allocate(n_units, n, reduced.widths.max())
        self.enough = min(max(8, top.n_best // 2), _MOST_HITS)
        capacity = self.enough + n_units + 1
        self.hits = Hits(
            np.empty((capacity, self.most), np.intp),
            np.empty(capacity),
            np.empty(capacity, np.intp),
            np.zeros(1, np.intp),
        )
        self._fill_root(vectors, y)
        self._cutoffs: Any = None

    def _fill_root(self, vectors: np.ndarray, y: np.ndarray) -> None:
        levels, widths, with_y = self.levels, self.reduced.widths, vectors @ y
        starts = np.cumsum(widths) - widths
        order = np.argsort(-np.add.reduceat(with_y**2, starts))
        columns = ranges(starts[order], widths[order])
        vectors = vectors[columns]
        np.matmul(vectors, vectors.T, out=levels.gram[0])
        levels.with_y[0], levels.n_units[0] = with_y[columns], len(order)
        levels.units[0, :-1], levels.starts[0, 1:] = order, np.cumsum(widths[order])

    @abstractmethod
    def _advance(self, *arguments: Any) -> int: ...

    @abstractmethod
    def _pending(self, depth: int) -> list[Box]:
        """The subsets that a level has still to come to."""

    @abstractmethod
    def _child(self, depth: int, unit: int) -> Box: ...

    def step(self, engine: LeastSquaresEngine, top: Incumbents) -> Pending:
        if top.cutoffs is not self._cutoffs:
            self._cutoffs = top.cutoffs
            limits = _limits(self.engine, self.reduced, top) * (1 + self.slack) + self.margin
            self._limits = np.where(limits < 0, limits, np.maximum(limits, self.doubtful))
        hits = self.hits
        hits.n_found[0] = 0
        status = self._advance(self.levels, self.scratch, hits, self._limits, self.enough, _WORK)
        top.n_evaluations += int(self.levels.n_visited[0])
        self.levels.n_visited[0] = 0
        if count := hits.n_found[0]:
            self._offer(top, hits.picks[:count], hits.rss[:count], hits.extra[:count])
        if status == HANDED_BACK:
            depth = self.levels.depth[0]
            return [self, Node(self._child(depth, self.levels.cursor[depth]), self.lower_bound)]
        return [] if status == FINISHED else [self]

    def _offer(
        self, top: Incumbents, picks: np.ndarray, rss: np.ndarray, extra: np.ndarray
    ) -> None:
        engine, reduced = self.engine, self.reduced
        members = reduced.box.completed(picks)
        if self.is_accurate:
            sizes = sizes_of(members)
            ranks = reduced.rank + sizes - len(reduced.box.forced) + extra
            scores = engine.scores_of_shares(rss * reduced.share, sizes, ranks)
        else:
            scores = engine.evaluate(members)
        top.record(members, scores)

    def nodes(self) -> list[Node]:
        depths = range(self.levels.depth[0] + 1)
        return [Node(box, self.lower_bound) for depth in depths for box in self._pending(depth)]

    def _box(self, forced: list[int], free: np.ndarray) -> Box:
        box = self.reduced.box
        return Box((*box.forced, *box.free[forced].tolist()), box.free[free])


class _Growing(_Tree):
    """The tree that starts from no unit and adds one at each level."""

    margin, doubtful = 1e-9, 1e-6

    def __init__(
        self, engine: LeastSquaresEngine, reduced: Reduced, top: Incumbents, lower_bound: float
    ) -> None:
        self.lower_bound = lower_bound
        n_levels = top.space.room(reduced.box)[-1] - 1
        super().__init__(engine, reduced, top, reduced.vectors, reduced.y, n_levels)
        self.levels.rss[0], self.levels.cursor[0] = reduced.y @ reduced.y, -1

    def _advance(self, *arguments: Any) -> int:
        return growing.grow(*arguments)

    def _after(self, depth: int, n_forced: int, unit: int) -> Box:
        units, cursor = self.levels.units, self.levels.cursor
        forced = [units[level, cursor[level]] for level in range(n_forced)]
        return self._box(forced, units[depth, unit + 1 : self.levels.n_units[depth]])

    def _child(self, depth: int, unit: int) -> Box:
        return self._after(depth, depth + 1, unit)

    def _pending(self, depth: int) -> list[Box]:
        return [self._after(depth, depth, self.levels.cursor[depth])]


class _Shrinking(_Tree):
    """The tree that starts from every unit and drops one at each level."""

    def __init__(
        self, engine: LeastSquaresEngine, reduced: Reduced, top: Incumbents, lower_bound: float
    ) -> None:
        self.lower_bound = lower_bound
        n_units = len(reduced.widths)
        super().__init__(engine, reduced, top, *reduced.dual(), n_units)
        levels = self.levels
        levels.rss[0], levels.cursor[0] = reduced.closest_fit, n_units
        levels.size[0], levels.extra[0] = n_units, len(reduced.vectors) - n_units
        levels.bound[0] = 1 / (np.linalg.eigvalsh(levels.gram[0])[-1] * (1 + 1e-6))
        self.slack = 1e-13 / reduced.smallest_eigenvalue
        self.margin = (
            1e-28 / reduced.smallest_eigenvalue**2
            + 1e-14 * (reduced.closest_fit / reduced.smallest_eigenvalue) ** 0.5
        )
        self.doubtful = 1e-27 / (reduced.smallest_eigenvalue * reduced.shortest**2 * reduced.share)
        error = self.margin + self.doubtful
        is_precise = self.slack + error / max(reduced.closest_fit, 1e-300) < 2e-11
        self.is_accurate = (
            is_precise
            and reduced.is_whole
            and engine.whole.is_full_rank
            and engine.problem.bounds is None
        )
        if n_units <= self.most:
            self._offer(top, np.arange(n_units)[None], levels.rss[:1], levels.extra[:1])

    def _advance(self, *arguments: Any) -> int:
        return shrinking.shrink(*arguments)

    def _child(self, depth: int, unit: int) -> Box:
        units, cursor = self.levels.units, self.levels.cursor
        kept = [place for level in range(depth) for place in units[level, : cursor[level]]]
        return self._box(
            [*kept, *units[depth, :unit]], units[depth, unit + 1 : self.levels.n_units[depth]]
        )

    def _pending(self, depth: int) -> list[Box]:
        return [self._child(depth, unit) for unit in range(self.levels.cursor[depth])]
