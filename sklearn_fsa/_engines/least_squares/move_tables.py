"""From the sums of squares of `updates` to each move's range of losses, and its redundancy."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._numerics import in_blocks
from ..._numerics.rounding import ACCURACY
from .engine import LeastSquaresEngine
from .folds import LeastSquaresFoldEngine
from .held_out import HeldOutUpdates
from .starting_fits import StartingFits
from .updates import Picks, Updates

ELIGIBLE, UNKNOWN, REDUNDANT = range(3)
"""What is known of whether a move leads to a subset with a redundant unit."""

_FEW_MOVES = 200
"""It is quicker to give so many their ranges than to sift them first."""


def own_dimensions(fits: StartingFits) -> np.ndarray:
    """For each column, how many dimensions only its unit spans. Infinite if it cannot leave."""
    owners = fits.moves.owners
    keys = owners + 1 + np.arange(len(owners))[:, None] * (owners.max(initial=0) + 2)
    return np.where(owners >= 0, np.bincount(keys.ravel(), fits.is_freed[0].ravel())[keys], np.inf)


def eligibility(updates: Updates, picks: Picks, after_drops: np.ndarray) -> np.ndarray:
    """From updates of unpenalised fits to all the rows, and the eligibility of each drop alone.

    A unit is needed while it spans a dimension of its own. It can lose one only to a unit that
    depends on it.
    """
    fits, (states, drops, places) = updates.fits, picks
    adds_nothing = (updates.added_rank[0] == 0) & (updates.added.columns[:, 0] >= 0)
    found = adds_nothing[states, places] * REDUNDANT
    if (is_aliased := updates.is_aliased[0]).any():
        is_at_risk = own_dimensions(fits)[..., None] <= is_aliased.sum(axis=2)[:, None]
        may_displace = (is_at_risk & updates.is_involved[0]).any(axis=1)
        found = np.maximum(found, may_displace[states, places] * UNKNOWN)
    found[updates.is_irregular[picks] | ~updates.is_sure[0, states, places]] = UNKNOWN
    return np.where(fits.is_sure[states], np.maximum(found, after_drops[states, drops]), UNKNOWN)


class MoveTable(ABC):
    """The least and the greatest loss of the moves that add one of some units."""

    def __init__(self, updates: Updates, is_irregular: np.ndarray) -> None:
        self.updates, self.is_irregular = updates, is_irregular

    def candidates(self) -> Picks:
        """The moves that are worth a range."""
        return Picks.of(self.updates.allowed)

    def ranges(self, picks: Picks) -> np.ndarray:
        """Their least and greatest losses, (2, P), without solving any."""
        return _unbounded_where(self.is_irregular[picks], self._ranges(picks))

    def is_unsolved(self, picks: Picks, ranges: np.ndarray) -> np.ndarray:
        """Whose `ranges` `solved` would narrow."""
        excess = self.updates.excess[:, *picks].max(axis=0)
        return self.is_irregular[picks] | (excess > ACCURACY**2)

    def solved(self, picks: Picks) -> np.ndarray:
        """As `ranges`, by solving each."""
        return np.hstack([self._solved(picks.take(part)) for part in self._parts(picks)])

    def _parts(self, picks: Picks) -> Iterator[slice]:
        n_folds, _, k, _, width = self.updates.regression.shape
        return in_blocks(len(picks.states), n_folds * (k + width) * width)

    @abstractmethod
    def _ranges(self, picks: Picks) -> np.ndarray: ...

    @abstractmethod
    def _solved(self, picks: Picks) -> np.ndarray: ...


class CriterionTable(MoveTable):
    """The losses under a criterion."""

    def __init__(self, engine: LeastSquaresEngine, updates: Updates) -> None:
        super().__init__(updates, updates.is_irregular)
        fits, self.engine = updates.fits, engine
        self._ranks_left = fits.rank[0, :, None] - fits.per_drop(fits.is_freed)[0]
        norms = updates.squared_norms(updates.rss, updates.inflation[:, :, None])
        self._error = fits.gram_error * norms[0]

    def candidates(self) -> Picks:
        """After one drop, all single columns have the same penalty, so the closest fit wins."""
        updates = self.updates
        if updates.added.columns.shape[1] > 1 or updates.allowed.size <= _FEW_MOVES:
            return super().candidates()
        is_plain = updates.allowed & ((updates.added_rank[0] == 1) & updates.is_sure[0])[:, None]
        rss, margin = (
            updates.rss[0],
            self._error + 10 * ACCURACY * updates.fits.rss[0, :, None, None],
        )
        closest = np.where(is_plain, rss + margin, np.inf).min(axis=2, keepdims=True)
        is_beaten = is_plain & (rss - margin > closest)
        if (is_exact := self._fit_exactly()).any():  # Every addition ties, and the earliest wins.
            is_beaten[is_exact] |= is_plain[is_exact] & (is_plain[is_exact].cumsum(axis=2) > 1)
        return Picks.of(updates.allowed & ~is_beaten)

    def _fit_exactly(self) -> np.ndarray:
        engine, fits = self.engine, self.updates.fits
        is_close = fits.rss[0] < 2 * fits.gram_error * (1 + np.vecdot(fits.coef[0], fits.coef[0]))
        if is_close.any():
            solved = engine.solver.solve(engine.whole, fits.moves.columns[is_close], coef=False)
            is_close[is_close] = solved.residual_deviance <= engine.whole.floor * engine.total
        return is_close

    def _ranges(self, picks: Picks) -> np.ndarray:
        updates = self.updates
        rss, rank = updates.rss[0][picks], updates.added_rank[0, picks.states, picks.places]
        return self._losses(picks, rss - updates.excess[0][picks], rss, self._error[picks], rank)

    def _solved(self, picks: Picks) -> np.ndarray:
        updates, solved = self.updates, self.updates.solve(picks)
        error = updates.fits.gram_error * updates.squared_norms(solved.rss, solved.inflation, picks)
        return self._losses(picks, solved.rss[0], solved.rss[0], error[0], solved.added_rank[0])

    def _losses(
        self, picks: Picks, least: np.ndarray, most: np.ndarray, error: np.ndarray, rank: np.ndarray
    ) -> np.ndarray:
        states, drops, places = picks
        adds_unit = self.updates.added.columns[places, 0] >= 0
        sizes = self.updates.fits.moves.sizes_left[states, drops] + adds_unit
        ends = np.array([least - error, most + error])
        losses = self.engine.loss_of_shares(ends, sizes, self._ranks_left[states, drops] + rank)
        return _unbounded_where(~np.isfinite(error), losses)


class FoldTable(MoveTable):
    """The losses under cross-validation."""

    def __init__(self, engine: LeastSquaresFoldEngine, held_out: HeldOutUpdates) -> None:
        super().__init__(held_out.updates, held_out.is_irregular)
        self.engine, self.held_out = engine, held_out

    def is_unsolved(self, picks: Picks, ranges: np.ndarray) -> np.ndarray:
        """A solved move's error comes from its own coefficients, and not from a bound on them."""
        is_rough = ranges[1] - ranges[0] > self.engine.tolerance(ranges[0])
        return is_rough | super().is_unsolved(picks, ranges)

    def _parts(self, picks: Picks) -> Iterator[slice]:
        """Each has the moves of one subset."""
        ends = np.flatnonzero(np.diff(picks.states, append=-1)) + 1
        for start, end in pairwise([0, *ends.tolist()]):
            for part in super()._parts(picks.take(slice(start, end))):
                yield slice(start + part.start, min(start + part.stop, end))

    def _ranges(self, picks: Picks) -> np.ndarray:
        return self._losses(self.held_out.squares[:, *picks], self.held_out.error[:, *picks])

    def _solved(self, picks: Picks) -> np.ndarray:
        return self._losses(*self.held_out.solve(picks))

    def _losses(self, squares: np.ndarray, error: np.ndarray) -> np.ndarray:
        ends = np.stack([squares - error, squares + error], axis=1)
        losses = -self.engine.score_squares(slice(None), ends).mean(axis=0)
        return _unbounded_where(~np.isfinite(error).all(axis=0), losses)


def _unbounded_where(is_unknown: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return np.where(is_unknown, [[-np.inf], [np.inf]], ranges)
