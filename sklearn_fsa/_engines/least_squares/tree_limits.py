"""Between a tree's sums of squares and the search's losses, with allowance for rounding."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..._data.subsets import Space, ranges, sizes_of
from ..._numerics.rounding import ACCURACY, gram_error
from ..brancher import Incumbents
from .engine import LeastSquaresEngine
from .reduce import Reduced


class Root(NamedTuple):
    """A tree's first level: its units in order, their columns' Gram matrix and products with y."""

    units: np.ndarray
    widths: np.ndarray
    gram: np.ndarray
    with_y: np.ndarray

    @classmethod
    def of(
        cls, vectors: np.ndarray, y: np.ndarray, widths: np.ndarray, extra_multiplier: float = 0.0
    ) -> Self:
        """The unit comes first whose gain is greatest, after a charge for its extra columns."""
        with_y, starts = vectors @ y, np.cumsum(widths) - widths
        units = np.argsort(extra_multiplier * (widths - 1) - np.add.reduceat(with_y**2, starts))
        columns = ranges(starts[units], widths[units])
        vectors = vectors[columns]
        return cls(units, widths[units], vectors @ vectors.T, with_y[columns])


@dataclass(frozen=True)
class TreeLimits:
    """A sum of squares is in the terms of `reduced`. It may be off in three ways."""

    engine: LeastSquaresEngine
    reduced: Reduced
    space: Space
    length_error: float = 0.0
    """In its root."""
    relative_error: float = 0.0
    absolute_error: float = 0.0

    @classmethod
    def of_dual(cls, plain: "TreeLimits", least_eigenvalue: float) -> "TreeLimits":
        """For drops from a root whose Gram matrix has this least eigenvalue."""
        reduced = plain.reduced
        least = max(min(least_eigenvalue, reduced.eigenvalues[-1]), np.finfo(float).tiny)
        # A drop's cost is b'H^-1 b, and H is rounded again at each level.
        relative_error = 10 * gram_error(0) / max(least_eigenvalue, np.finfo(float).tiny)
        return cls(
            plain.engine, reduced, plain.space, reduced.residual_error(least**-0.5), relative_error
        )

    @cached_property
    def most(self) -> int:
        """The most free units in a subset."""
        return self.space.room(self.reduced.box)[-1]

    def table(self, top: Incumbents) -> np.ndarray:
        """The largest sum of squares that can enter, by free units and their extra columns."""
        reduced, n_free = self.reduced, np.arange(self.most + 1)[:, None]
        columns = n_free + np.arange(np.sort(reduced.widths - 1)[::-1][: self.most].sum() + 1)
        sizes = len(reduced.box.forced) + n_free
        shares = self.engine.max_share(top.cutoffs[sizes], sizes, reduced.rank + columns)
        width = self.space.widths[list(reduced.box.forced)].sum() + columns
        is_open = self.space.admits(sizes, width) & (shares >= 0)
        limits = (np.sqrt(np.abs(shares) / reduced.share) + self.length_error) ** 2
        return np.where(is_open, limits * self._growth + self.absolute_error, -np.inf)

    @property
    def _growth(self) -> float:
        return 1 + self.relative_error + ACCURACY

    def extra_multiplier(self, table: np.ndarray) -> float:
        """The least that a limit falls for one more extra column, while a subset can meet it."""
        counts = (table[:, 1:] >= self.reduced.least_rss) & (table[:, :-1] < np.inf)
        falls = table[:, :-1][counts] - table[:, 1:][counts]
        return max(float(falls.min()), 0.0) if len(falls) else 0.0

    def least_loss(self, rss: np.ndarray, n_free: np.ndarray, n_columns: np.ndarray) -> np.ndarray:
        """A lower bound for subsets with at least this sum of squares, and these free units."""
        sizes, ranks = len(self.reduced.box.forced) + n_free, self.reduced.rank + n_columns
        with np.errstate(all="ignore"):
            loss = self.engine.loss_of_shares(self._shares(rss), sizes, ranks)
        return np.where((self.space.low <= sizes) & (sizes <= self.space.high), loss, np.inf)

    def least_of_any_size(self, rss: np.ndarray, n_columns: np.ndarray) -> np.ndarray:
        """The least along the last axis, whatever the number of units."""
        sizes = len(self.reduced.box.forced) + np.array(self.space.room(self.reduced.box))
        with np.errstate(all="ignore"):
            ranks = self.reduced.rank + n_columns[..., None]
            return self.engine.loss_of_shares(self._shares(rss)[..., None], sizes, ranks).min(
                axis=(-2, -1)
            )

    def _shares(self, rss: np.ndarray) -> np.ndarray:
        """The least share of y's spread that a computed sum of squares may stand for."""
        rss = np.maximum(rss - self.absolute_error, 0) / self._growth
        return np.maximum(np.sqrt(rss) - self.length_error, 0) ** 2 * self.reduced.share

    def box_bound(self, rss: float) -> float:
        """A lower bound for the whole box, if no subset in it has a lower sum of squares."""
        n_free = np.arange(self.most + 1)
        return float(self.least_loss(np.array(rss), n_free, n_free).min())

    @cached_property
    def _is_accurate(self) -> bool:
        """Whether the tree's sums of squares and ranks can stand as they are."""
        engine, reduced = self.engine, self.reduced
        if self.absolute_error or not (reduced.is_whole and engine.whole.is_full_rank):
            return False
        spare = (ACCURACY / 5 - self.relative_error) * reduced.least_rss**0.5
        return 2 * self.length_error < spare and engine.problem.bounds is None

    def offer(self, top: Incumbents, picks: np.ndarray, rss: np.ndarray, extra: np.ndarray) -> None:
        """Score some hits, which are padded places in the box, and give them to `top`."""
        engine, reduced = self.engine, self.reduced
        members = reduced.box.completed(picks)
        if self._is_accurate:
            sizes = sizes_of(members)
            ranks = reduced.rank + sizes - len(reduced.box.forced) + extra
            top.record(members, engine.scores_of_shares(rss * reduced.share, sizes, ranks))
        else:
            top.record(members, engine.evaluate(members))
