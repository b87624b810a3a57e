"""Score whole neighbourhoods at once, and list the moves that may be the best."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._criteria.held_out import HeldOut
from ..._data.design import Design
from ..._data.subsets import pack
from ..base import Neighbourhood, Shortlist
from ..moves import Moves, Ranges
from .moments import Moments, in_blocks
from .updates import Additions, Fits

if TYPE_CHECKING:
    from .engine import LeastSquaresEngine

_WIDEST = 16
"""Adding a unit of more columns is left to a full evaluation."""
_N_PROBES = 8
_IN_CACHE = 1 << 15


def additions(moments: Moments, design: Design, units: np.ndarray) -> list[Additions]:
    """These units, sorted by their widths."""
    found, widths = [], design.widths[units]
    for width in np.flatnonzero(np.bincount(widths)[: _WIDEST + 1]):
        alike = units[widths == width]
        columns = design.unit_columns(alike).reshape(-1, width)
        if width == 1:
            gram = moments.diagonal[columns.T][None]
        else:
            blocks = in_blocks(len(alike), moments.cost(width))
            gram = np.concatenate([moments.gram_blocks(columns[block]) for block in blocks], axis=2)
        found.append(Additions(alike, columns.T, gram))
    return found


class Screen:
    def __init__(self, engine: "LeastSquaresEngine") -> None:
        self.engine, design = engine, engine.design
        self.is_held_out = isinstance(engine.problem.scoring, HeldOut)
        is_constant = (design.widths == 1) & engine.whole.is_constant[design.columns[design.starts]]
        self._units = np.flatnonzero(~is_constant)
        self._is_wide = np.append(design.widths > _WIDEST, False)
        self._whole = additions(engine.whole, design, self._units)

    @cached_property
    def _folds(self) -> list[tuple[list[Additions], list[Additions]]]:
        engine = self.engine
        pairs = zip(engine.training, engine.testing, strict=True)
        return [
            (
                additions(train, engine.design, self._units),
                additions(test, engine.design, self._units),
            )
            for train, test in pairs
        ]

    def __call__(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        engine, design = self.engine, self.engine.design
        columns = design.columns_of(pack([subset for subset, _ in neighbourhoods]))
        for moments in (*engine.training, *engine.testing) if self.is_held_out else (engine.whole,):
            moments.fetch(np.append(columns, moments.p))  # One pass over X serves them all.
        cost = (columns.shape[1] + 1) * (
            len(design.columns) + sum(each.gram.size for each in self._whole)
        )
        found: list[Shortlist] = []
        for block in in_blocks(len(neighbourhoods), cost, 2 * _IN_CACHE):
            with np.errstate(all="ignore"):
                found += self._screen(Moves(design, neighbourhoods[block]))
        # Only constant columns are left to add.
        return [
            each if len(each.loss) else Shortlist.of_all(allowed)
            for each, (_, allowed) in zip(found, neighbourhoods, strict=True)
        ]

    def _screen(self, moves: Moves) -> list[Shortlist]:
        is_open = moves.allowed & self._is_wide
        known, is_sure = (self._by_folds if self.is_held_out else self._by_criterion)(
            moves, is_open
        )
        if not is_sure.all():
            is_open[~is_sure] = moves.allowed[~is_sure]
            known = [Ranges(*(part[is_sure[each.states]] for part in each)) for each in known]
        return moves.shortlists(self.engine, known, is_open)

    def _by_criterion(self, moves: Moves, is_open: np.ndarray) -> tuple[list[Ranges], np.ndarray]:
        fits, nothing = Fits(self.engine.whole, moves), np.array([self.engine.design.n_units])
        known = [
            self._judge(
                moves, nothing, 0, fits.residuals.of_y, fits.error, moves.allowed[:, :, -1:]
            )
        ]
        is_exact = self._fits_exactly(moves, fits)
        for each in self._whole if moves.allowed[:, :, :-1].any() else ():
            if len(each.columns) == 1 and each.units.size * moves.columns.shape[1] > _IN_CACHE // 4:
                each = each.take(_strong_units(fits, moves, each))
            _, rss, error = fits.add(each)
            is_listed = _settle(moves, each.units, error, is_open)
            if is_exact.any():  # Every addition ties, and ties go to the earliest.
                is_listed[is_exact] &= is_listed[is_exact].cumsum(axis=2) == 1
            # In one row every addition has the same penalty, so only the closest fits can win.
            slack = 100 * error + 1e-9 * np.abs(fits.residuals.of_y[:, -1:])
            closest = np.where(is_listed, rss + slack, np.inf).min(
                axis=2, keepdims=True, initial=np.inf
            )
            is_listed &= rss - slack <= closest
            known.append(self._judge(moves, each.units, len(each.columns), rss, error, is_listed))
        return known, fits.is_sure

    def _fits_exactly(self, moves: Moves, fits: Fits) -> np.ndarray:
        engine, is_exact = self.engine, (fits.residuals.of_y[:, -1:] < 100 * fits.error).ravel()
        if is_exact.any():
            rss = engine.solve(engine.whole, moves.columns[is_exact], coef=False).residual_deviance
            is_exact[is_exact] = rss <= engine.whole.floor * engine.total
        return is_exact

    def _judge(
        self,
        moves: Moves,
        units: np.ndarray,
        width: int,
        rss: np.ndarray,
        error: np.ndarray,
        is_listed: np.ndarray,
    ) -> Ranges:
        states, drops, places = np.nonzero(is_listed)
        rss, error = rss[states, drops, places], error[states, 0, places]
        sizes, ranks = (
            moves.sizes_left[states, drops] + (width > 0),
            moves.widths_left[states, drops] + width,
        )
        # Precise moves are ranked by their scores. The others get the benefit of every doubt.
        doubt = np.where(error < 1e-11 * rss, 0, 100 * error)
        least, greatest = self.engine.loss_of_shares(
            np.array([rss - doubt, rss + doubt]), sizes, ranks
        )
        return Ranges(states, drops, units[places], least, greatest)

    def _by_folds(self, moves: Moves, is_open: np.ndarray) -> tuple[list[Ranges], np.ndarray]:
        engine = self.engine
        kinds = self._whole if moves.allowed[:, :, :-1].any() else []
        totals: Any = [0.0] * (1 + len(kinds))
        errors: Any = [0.0] * len(kinds)
        is_sure = np.full(len(moves.sizes), not any(m.is_constant[m.p] for m in engine.training))
        if not engine.whole.is_full_rank:
            # A penalty hides the columns that add no rank, as does a fold that they are constant in.
            fits = Fits(engine.whole, moves)
            is_sure, errors = is_sure & fits.is_sure, [fits.add(each)[2] for each in kinds]
        for fold, (train, test) in enumerate(zip(engine.training, engine.testing, strict=True)):
            penalty = engine.penalty(train) + train.is_constant
            fits = Fits(train, moves, penalty if penalty[:-1].any() else None)
            residuals, is_sure = fits.on(test), is_sure & fits.is_sure
            longest = np.append(test.diagonal, 0)[moves.columns].max(
                axis=1, initial=test.diagonal[-1]
            )
            totals[0] += self._score(fold, residuals.of_y, 10 * fits.error * longest[:, None, None])
            for kind in range(len(kinds)):
                on_train, on_test = (each[kind] for each in self._folds[fold])
                coef, _, error = fits.add(on_train)
                error = (
                    10 * error * np.maximum(longest[:, None, None], on_test.gram.max(axis=(0, 1)))
                )
                totals[1 + kind] += self._score(fold, residuals.squares(on_test, coef), error)
                errors[kind] += error
        units = [np.array([engine.design.n_units]), *(each.units for each in kinds)]
        masks = [
            moves.allowed[:, :, -1:],
            *map(partial(_settle, moves, is_open=is_open), units[1:], errors),
        ]
        return [self._rivals(*each) for each in zip(units, totals, masks, strict=True)], is_sure

    def _score(self, fold: int, squares: np.ndarray, error: np.ndarray) -> np.ndarray:
        """The fold's shares of the least and the greatest loss."""
        scores = self.engine.score_squares(fold, np.array([squares - error, squares + error]))
        return scores / -len(self._folds)

    def _rivals(self, units: np.ndarray, losses: np.ndarray, is_listed: np.ndarray) -> Ranges:
        least, greatest = losses
        loss, tolerance = (least + greatest) / 2, self.engine.tolerance(greatest)
        doubt = np.where(greatest - least <= tolerance, 0, 100 * (greatest - least))
        best = np.where(is_listed, loss + doubt + 10 * tolerance, np.inf).min(
            axis=(1, 2), keepdims=True
        )
        if units[0] < self.engine.design.n_units:
            is_listed = is_listed & ~(loss - doubt > best)
        states, drops, places = np.nonzero(is_listed)
        loss, doubt = loss[is_listed], doubt[is_listed]
        return Ranges(states, drops, units[places], loss - doubt, loss + doubt)


def _settle(moves: Moves, units: np.ndarray, error: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Open the allowed moves that add a doubtful unit, and return the other allowed ones."""
    allowed, is_sure = moves.allowed.take(units, axis=2), np.isfinite(error)
    if (is_doubtful := allowed & ~is_sure).any():
        is_open[:, :, units] |= is_doubtful
    return allowed & is_sure


def _strong_units(fits: Fits, moves: Moves, singles: Additions) -> np.ndarray:
    """Swapping a column in gains no more than adding it, so a few good moves rule out most."""
    gains, rss = fits.gains(singles), fits.residuals.of_y[:, -1]
    n_probes = min(_N_PROBES, gains.shape[1] - 1)
    probes = np.argpartition(np.where(gains < np.inf, -gains, 0), n_probes)[:, :n_probes]
    probes = singles.take(np.unique(probes))
    _, probed, error = fits.add(probes)
    probed = np.where(moves.allowed[:, :, probes.units], probed + 100 * error, np.inf)
    best = np.fmin.reduce(probed, axis=2, initial=np.inf)
    # Swaps for units of one width share a penalty, so the best of them is the one to beat.
    widths = moves.widths_left
    best = np.where(widths[:, :, None] == widths[:, None], best[:, None], np.inf).min(axis=2)
    to_beat = np.where(moves.allowed[:, :, :-1].any(axis=2), best, 0).max(axis=1, keepdims=True)
    return np.flatnonzero((gains >= rss * (1 - 1e-8) - to_beat).any(axis=0))
