"""Score whole neighbourhoods at once, and list the moves that may be the best."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..._data.subsets import pack
from ..._numerics import Moments, in_blocks
from ..._objectives.misfits import Misfit
from ..._terms.design import Design
from ..moves import Moves, Ranges
from ..screen import Neighbourhood, Screen, Shortlist
from .engine import LeastSquaresEngine
from .folds import LeastSquaresFoldEngine
from .updates import Additions, Fits

SquaresEngine = TypeVar("SquaresEngine", bound=LeastSquaresEngine | LeastSquaresFoldEngine)

_WIDEST = 16
"""Adding a unit of more columns is left to a full evaluation."""
_N_PROBES = 8
_IN_CACHE = 1 << 17


class UpdateScreen(Screen[SquaresEngine]):
    """Scores every move by updating the fit of the subset that it leaves."""

    def __init__(self, engine: SquaresEngine, folds: list[Moments]) -> None:
        super().__init__(engine)
        self.design: Design = engine.problem.design
        self._folds = folds
        self.first_batch = max(4, min(128, 200_000_000 // max(self.design.matrix.size, 1)))
        is_constant = np.logical_and.reduceat(
            engine.whole.is_constant[self.design.columns], self.design.starts
        )
        self._units, self._nothing = np.flatnonzero(~is_constant), np.array([self.design.n_units])
        self._is_wide = np.append(self.design.widths > _WIDEST, False)
        self._whole = self._additions([engine.whole])

    def _additions(self, folds: Sequence[Moments], penalty: Any = None) -> list[Additions]:
        """The units that vary, sorted by their widths."""
        found, widths = [], self.design.widths[self._units]
        for width in np.flatnonzero(np.bincount(widths)[: _WIDEST + 1]).tolist():
            units = self._units[widths == width]
            columns = self.design.unit_columns(units).reshape(-1, width)
            gram = np.array([_own_products(moments, columns) for moments in folds])
            if penalty is not None:
                gram += np.eye(width)[..., None] * penalty[:, None, columns.T]
            found.append(Additions(units, columns.T, gram[:, None]))
        return found

    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        columns = self.design.columns_of(pack([subset for subset, _ in neighbourhoods]))
        for moments in self._folds:
            moments.fetch(np.append(columns, moments.p))  # One pass over X serves them all.
        n_products = len(self.design.columns) + sum(each.gram.size for each in self._whole)
        cost = (columns.shape[1] + 1) * n_products * len(self._folds)
        found: list[Shortlist] = []
        for block in in_blocks(len(neighbourhoods), cost, max(_IN_CACHE, min(2 * cost, 1 << 21))):
            with np.errstate(all="ignore"):
                found += self._screen(Moves(self.design, neighbourhoods[block]))
        # A list is empty when only constant columns are left to add.
        return [
            each if len(each.loss) else Shortlist.of_all(allowed)
            for each, (_, allowed) in zip(found, neighbourhoods, strict=True)
        ]

    def _screen(self, moves: Moves) -> list[Shortlist]:
        is_open = moves.allowed & self._is_wide
        known, is_sure = self._bound(moves, is_open, adds=bool(moves.allowed[:, :, :-1].any()))
        if not is_sure.all():
            is_open[~is_sure] = moves.allowed[~is_sure]
            known = [Ranges(*(part[is_sure[each.states]] for part in each)) for each in known]
        return moves.shortlists(self.engine.tolerance, known, is_open)

    @abstractmethod
    def _bound(
        self, moves: Moves, is_open: np.ndarray, *, adds: bool
    ) -> tuple[list[Ranges], np.ndarray]:
        """The moves that may win, and whether each subset's own fit was accurate.

        Moves that cannot be bounded are marked in `is_open`.
        """


class CriterionScreen(UpdateScreen[LeastSquaresEngine]):
    """For a criterion of the residual sum of squares."""

    def __init__(self, engine: LeastSquaresEngine) -> None:
        super().__init__(engine, [engine.whole])

    @classmethod
    def supports(cls, engine: LeastSquaresEngine) -> bool:
        return engine.objective.misfit is not Misfit.PRESS and engine.problem.bounds is None

    def _bound(
        self, moves: Moves, is_open: np.ndarray, *, adds: bool
    ) -> tuple[list[Ranges], np.ndarray]:
        fits = Fits(self._folds, moves)
        (own,), (own_error,) = fits.residuals.of_y, fits.error
        known = [self._ranges(moves, self._nothing, 0, own, own_error, moves.allowed[:, :, -1:])]
        is_exact = self._fit_exactly(moves.columns, (own[:, -1:] < 100 * own_error).ravel())
        for each in self._whole if adds else ():
            if len(each.columns) == 1 and each.units.size * (moves.allowed.shape[1] - 1) > 8000:
                each = each.take(_strong_units(fits, moves, each))
            _, (rss,), (error,) = fits.add(each)
            is_listed = _settle(moves, each.units, error, is_open)
            if is_exact.any():  # Every addition ties, and ties go to the earliest.
                is_listed[is_exact] &= is_listed[is_exact].cumsum(axis=2) == 1
            # In one row every addition has the same penalty, so only the closest fits can win.
            slack = 100 * error + 1e-9 * np.abs(own[:, -1:])
            closest = np.where(is_listed, rss + slack, np.inf).min(axis=2, initial=np.inf)
            is_listed &= rss - slack <= closest[..., None]
            known.append(self._ranges(moves, each.units, len(each.columns), rss, error, is_listed))
        return known, fits.is_sure

    def _fit_exactly(self, columns: np.ndarray, is_close: np.ndarray) -> np.ndarray:
        if is_close.any():
            engine = self.engine
            rss = engine.solver.solve(engine.whole, columns[is_close], coef=False).residual_deviance
            is_close[is_close] = rss <= engine.whole.floor * engine.total
        return is_close

    def _ranges(
        self,
        moves: Moves,
        units: np.ndarray,
        width: int,
        rss: np.ndarray,
        error: np.ndarray,
        is_listed: np.ndarray,
    ) -> Ranges:
        states, drops, places = np.unravel_index(np.flatnonzero(is_listed), is_listed.shape)
        rss, error = rss[states, drops, places], error[states, 0, places]
        sizes = moves.sizes_left[states, drops] + (width > 0)
        ranks = moves.widths_left[states, drops] + width
        # Precise moves are ranked by their scores. The others get the benefit of every doubt.
        doubt = np.where(error < 1e-11 * rss, 0, 100 * error)
        ends = np.array([rss - doubt, rss + doubt])
        least, greatest = self.engine.loss_of_shares(ends, sizes, ranks)
        return Ranges(states, drops, units[places], least, greatest)


class FoldScreen(UpdateScreen[LeastSquaresFoldEngine]):
    """For a cross-validated metric of the squared errors."""

    @classmethod
    def supports(cls, engine: LeastSquaresFoldEngine) -> bool:
        return engine.metric.from_squares is not None and engine.problem.bounds is None

    def __init__(self, engine: LeastSquaresFoldEngine) -> None:
        training, testing = engine.training, engine.testing
        super().__init__(engine, training + testing)
        self._penalty = np.array(
            [engine.solver.penalty(each) + each.is_constant for each in training]
        )
        self._on_training = self._additions(training, self._penalty)
        self._on_testing = self._additions(testing)
        self._lengths = np.array([np.append(each.diagonal, each.diagonal[-1]) for each in testing])
        self._is_varied = not any(each.is_constant[each.p] for each in training)

    def _bound(
        self, moves: Moves, is_open: np.ndarray, *, adds: bool
    ) -> tuple[list[Ranges], np.ndarray]:
        engine = self.engine
        fits = Fits(engine.training, moves, self._penalty)
        residuals, is_sure = fits.on(engine.testing), fits.is_sure & self._is_varied
        # A fold in which they are constant hides the columns that make a model redundant.
        unpenalised = None
        if engine.solver.model.ridge:
            is_sure &= ~(engine.whole.is_constant[moves.columns] & (moves.columns >= 0)).any(axis=1)
        elif not engine.whole.is_full_rank:
            unpenalised = Fits([engine.whole], moves)
        longest = self._lengths[:, moves.columns].max(axis=2, initial=0) + self._lengths[:, -1:]
        longest = longest[..., None, None]
        only_drops = moves.allowed[:, :, -1:]
        known = [self._ranges(self._nothing, residuals.of_y, fits.error * longest, only_drops)]
        additions = zip(self._whole, self._on_training, self._on_testing, strict=True)
        for whole, train, test in additions if adds else ():
            coef, _, error = fits.add(train)
            error = error * np.maximum(longest, test.gram.max(axis=(2, 3))[:, :, None])
            overall = error.sum(axis=0)
            if unpenalised is not None:
                overall += unpenalised.add(whole)[2][0]
            is_listed = _settle(moves, whole.units, overall, is_open)
            known.append(self._ranges(whole.units, residuals.squares(test, coef), error, is_listed))
        return known, is_sure if unpenalised is None else is_sure & unpenalised.is_sure

    def _ranges(
        self, units: np.ndarray, squares: np.ndarray, error: np.ndarray, is_listed: np.ndarray
    ) -> Ranges:
        ends = np.stack([squares - 10 * error, squares + 10 * error], axis=1)
        least, greatest = -self.engine.score_squares(slice(None), ends).mean(axis=0)
        loss, tolerance = (least + greatest) / 2, self.engine.tolerance(greatest)
        doubt = np.where(greatest - least <= tolerance, 0, 100 * (greatest - least))
        if units is not self._nothing:
            best = np.where(is_listed, loss + doubt + 10 * tolerance, np.inf).min(axis=(1, 2))
            is_listed = is_listed & ~(loss - doubt > best[:, None, None])
        states, drops, places = np.nonzero(is_listed)
        loss, doubt = loss[is_listed], doubt[is_listed]
        return Ranges(states, drops, units[places], loss - doubt, loss + doubt)


def _own_products(moments: Moments, columns: np.ndarray) -> np.ndarray:
    if columns.shape[1] == 1:
        return moments.diagonal[columns.T][None]
    blocks = in_blocks(len(columns), moments.cost(columns.shape[1]))
    return np.concatenate([moments.gram_blocks(columns[block]) for block in blocks], axis=2)


def _settle(moves: Moves, units: np.ndarray, error: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Open the allowed moves that add a doubtful unit, and return the other allowed ones."""
    allowed, is_sure = moves.allowed.take(units, axis=2), np.isfinite(error)
    if (is_doubtful := allowed & ~is_sure).any():
        is_open[:, :, units] |= is_doubtful
    return allowed & is_sure


def _strong_units(fits: Fits, moves: Moves, singles: Additions) -> np.ndarray:
    """Swapping a column in gains no more than adding it, so a few good moves rule out most."""
    gains, rss = fits.gains(singles), fits.residuals.of_y[0, :, -1]
    # The strongest of each stretch of columns: that is quicker to find than the few strongest.
    stretches = np.array_split(
        np.where(gains < np.inf, gains, 0), min(_N_PROBES, gains.shape[1]), axis=1
    )
    starts = np.cumsum([0, *(each.shape[1] for each in stretches[:-1])])
    probes = singles.take(np.unique(starts[:, None] + [each.argmax(axis=1) for each in stretches]))
    _, (probed,), (error,) = fits.add(probes)
    probed = np.where(moves.allowed[:, :, probes.units], probed + 100 * error, np.inf)
    best = np.fmin.reduce(probed, axis=2, initial=np.inf)
    # Swaps for units of one width share a penalty, so the best of them is the one to beat.
    shapes = moves.widths_left
    best = np.where(shapes[:, :, None] == shapes[:, None], best[:, None], np.inf).min(axis=2)
    to_beat = np.where(moves.allowed[:, :, :-1].any(axis=2), best, 0).max(axis=1, keepdims=True)
    return np.flatnonzero((gains >= rss * (1 - 1e-8) - to_beat).any(axis=0))
