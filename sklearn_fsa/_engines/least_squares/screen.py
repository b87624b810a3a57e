"""Score whole neighbourhoods at once, and list the moves that may be the best."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..._data.subsets import pack, ragged, tidy
from ..._numerics import Moments, in_blocks
from ..._numerics.rounding import ACCURACY
from ..._objectives.misfits import Misfit
from ..._terms.design import Design
from ..moves import Moves, Ranges
from ..screen import Neighbourhood, Screen, Shortlist
from .engine import LeastSquaresEngine
from .folds import LeastSquaresFoldEngine
from .held_out import HeldOutFits, HeldOutUpdates
from .move_tables import (
    ELIGIBLE,
    REDUNDANT,
    UNKNOWN,
    CriterionTable,
    FoldTable,
    MoveTable,
    eligibility,
    own_dimensions,
)
from .starting_fits import StartingFits
from .updates import AddedUnits, Picks, Updates, most_gains

SquaresEngine = TypeVar("SquaresEngine", bound=LeastSquaresEngine | LeastSquaresFoldEngine)

_N_PROBES = 8
_MANY_MOVES = 8000
"""From this many moves of single columns, it pays to rule some out by their additions first."""
_IN_CACHE = 1 << 17
_LARGE = 100
"""Subsets of more columns are screened one at a time, so that each unit's block can be too."""
_HUGE = np.finfo(float).max


class UpdateScreen(Screen[SquaresEngine]):
    """Scores every move by updating the fit of the subset that it leaves."""

    def __init__(self, engine: SquaresEngine, folds: list[Moments]) -> None:
        super().__init__(engine)
        self.design: Design = engine.problem.design
        self._folds = folds
        self.first_batch = max(4, min(128, 200_000_000 // max(self.design.matrix.size, 1)))
        self._groups = _by_width(self.design)
        self._whole = self._added_units([engine.whole])
        self._n_columns = sum(each.columns.size for each in self._whole) + len(self.design.fixed)
        self._n_own = sum(each.gram.size for each in self._whole)

    def _added_units(self, folds: Sequence[Moments]) -> list[AddedUnits]:
        """Each group of units, with its own products in these folds."""
        return [AddedUnits.of(folds, units, columns) for units, columns in self._groups]

    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        columns = self.design.columns_of(pack([subset for subset, _ in neighbourhoods]))
        for moments in self._folds:
            moments.fetch(np.append(columns, moments.p))  # One pass over X serves them all.
        cost = ((columns.shape[1] + 1) * self._n_columns + self._n_own) * len(self._folds)
        is_large = self.design.has_blocks and columns.shape[1] > _LARGE
        most = 0 if is_large else max(_IN_CACHE, min(2 * cost, 1 << 21))
        found: list[Shortlist] = []
        for block in in_blocks(len(neighbourhoods), cost, most):
            with np.errstate(all="ignore"):
                found += self._screen(Moves(self.design, neighbourhoods[block]))
        return found

    def _screen(self, moves: Moves) -> list[Shortlist]:
        parts, is_open = [], np.zeros(moves.allowed.shape, bool)
        for table, picks, status in self._tables(moves):
            adds, ranges = table.updates.added.units[picks.places], table.ranges(picks)
            parts.append((picks.states, picks.drops, adds, *ranges, status))
            if (is_unsolved := table.is_unsolved(picks, ranges)).any():
                is_unsolved &= self._rivals(len(moves.sizes), *_joined(parts))[-len(adds) :]
                if is_unsolved.any():  # The part holds views of these ranges.
                    ranges[:, is_unsolved] = table.solved(picks.take(is_unsolved))
        if not (is_sure := table.updates.fits.is_sure).all():
            is_open[~is_sure] = moves.allowed[~is_sure]
        known = self._eligible(moves, *_joined(parts))
        return moves.shortlists(self.engine.tolerance, [known], is_open)

    @abstractmethod
    def _tables(self, moves: Moves) -> Iterator[tuple[MoveTable, Picks, np.ndarray]]:
        """For each group of units: its table, the candidates, and their eligibility."""

    def _wanted(self, moves: Moves) -> Iterator[tuple[int, np.ndarray]]:
        """The groups with units that some move adds, and those units' places."""
        is_added = moves.allowed.any(axis=(0, 1))
        is_added[-1] = True
        for group, (units, _) in enumerate(self._groups):
            if len(places := np.flatnonzero(is_added[units])):
                yield group, places

    def _after_drops(self, fits: StartingFits) -> np.ndarray:
        """The eligibility of each drop alone, from unpenalised fits to all the rows: (B, D)."""
        moves, found = fits.moves, np.full(fits.moves.allowed.shape[:2], ELIGIBLE)
        if (fits.rank[0] == moves.widths_left[:, -1]).all():
            return found
        is_spare = own_dimensions(fits) == 0
        # Under a hierarchy, a unit that adds nothing may be needed by a product.
        found[is_spare.any(axis=1)] = verdict = UNKNOWN if len(self.design.requires) else REDUNDANT
        may_help = np.vecdot(moves.dropped, (fits.is_involved[0] | is_spare)[:, None]) > 0
        states, drops = np.nonzero(may_help & (found != ELIGIBLE))
        if len(states):
            nothing = np.full(len(states), self.design.n_units)
            found[states, drops] = self._are_redundant(moves, states, drops, nothing) * verdict
        return found

    def _are_redundant(
        self, moves: Moves, states: np.ndarray, drops: np.ndarray, adds: np.ndarray
    ) -> np.ndarray:
        """Ask the engine about these moves."""
        ends = np.column_stack([moves.members[states], adds])
        is_dropping = drops < moves.allowed.shape[1] - 1
        ends[is_dropping, drops[is_dropping]] = ends[ends == self.design.n_units] = -1
        return self.engine.redundancy.ranks(tidy(ends))[1]

    def _rivals(self, n_states: int, listed: Ranges, status: np.ndarray) -> np.ndarray:
        """The moves that may be the best. A redundant subset is chosen only if no other can be."""
        states, least, greatest = listed.states, listed.least, listed.greatest
        rank = status
        if status.any():
            is_hopeless = (
                np.bincount(states, (status != REDUNDANT) & (least < np.inf), n_states) == 0
            )
            rank = np.where(is_hopeless[states], ELIGIBLE, status)
        best = np.full(n_states, np.inf)
        np.fmin.at(best, states[rank == ELIGIBLE], greatest[rank == ELIGIBLE])
        to_beat = (best + 10 * self.engine.tolerance(best))[states]
        return (least <= to_beat) & ((rank != REDUNDANT) | (to_beat == np.inf))

    def _eligible(self, moves: Moves, listed: Ranges, status: np.ndarray) -> Ranges:
        """The rivals and staying put, in such a form that only an eligible move has a loss."""
        (states, drops, adds, least, greatest), n_each = listed, 1
        is_rival = self._rivals(len(moves.sizes), listed, status)
        while len(asked := np.flatnonzero(is_rival & (status == UNKNOWN) & (least > -np.inf))):
            asked = asked[np.lexsort((least[asked], states[asked]))]  # The best go first.
            turn = np.arange(len(asked)) - np.searchsorted(states[asked], states[asked])
            asked, n_each = asked[turn < n_each], 4 * n_each
            status[asked] = REDUNDANT * self._are_redundant(moves, *(a[asked] for a in listed[:3]))
            is_rival = self._rivals(len(moves.sizes), listed, status)
        # A range with one infinite end has its move evaluated. With two, it would pass for precise.
        least = np.maximum(least, -_HUGE)
        if status.any():
            least = np.where(status == ELIGIBLE, least, np.minimum(least, _HUGE))
            greatest = np.where(status == ELIGIBLE, greatest, np.inf)
            least[~is_rival & (status == REDUNDANT)] = np.inf
        # Without a rival, the winner needs no more digits than it has.
        is_decided = np.bincount(states[is_rival], minlength=len(moves.sizes)) == 1
        least = np.where(is_decided[states] & (greatest < np.inf), greatest, least)
        is_listed = is_rival | (
            (adds == self.design.n_units) & (drops == moves.allowed.shape[1] - 1)
        )
        return Ranges(*(part[is_listed] for part in (states, drops, adds, least, greatest)))


def _joined(parts: list[tuple[np.ndarray, ...]]) -> tuple[Ranges, np.ndarray]:
    *listed, status = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
    return Ranges(*listed), status


class CriterionScreen(UpdateScreen[LeastSquaresEngine]):
    """The screen for a criterion."""

    @classmethod
    def supports(cls, engine: LeastSquaresEngine) -> bool:
        return engine.objective.misfit is not Misfit.PRESS and engine.problem.bounds is None

    def __init__(self, engine: LeastSquaresEngine) -> None:
        super().__init__(engine, [engine.whole])

    def _tables(self, moves: Moves) -> Iterator[tuple[MoveTable, Picks, np.ndarray]]:
        fits = StartingFits(self._folds, moves)
        after_drops = self._after_drops(fits)
        for group, places in self._wanted(moves):
            added = self._whole[group]
            if group == 0 and len(places) * moves.allowed.shape[1] > _MANY_MOVES:
                places = self._strong_columns(fits, added)
            table = CriterionTable(self.engine, Updates(fits, added.take(places)))
            picks = table.candidates()
            yield table, picks, eligibility(table.updates, picks, after_drops)

    def _strong_columns(self, fits: StartingFits, singles: AddedUnits) -> np.ndarray:
        """Swapping a column in gains no more than adding it, so a few good moves rule out most."""
        gains, moves = most_gains(fits, singles), fits.moves
        # The strongest of each stretch of columns: that is quicker to find than the few strongest.
        stretches = np.array_split(np.where(gains < np.inf, gains, 0), _N_PROBES, axis=1)
        starts = np.cumsum([0, *(each.shape[1] for each in stretches[:-1])])
        probes = [
            start + each.argmax(axis=1)
            for start, each in zip(starts, stretches, strict=True)
            if each.size
        ]
        updates = Updates(fits, singles.take(np.unique(probes)))
        error = fits.gram_error * updates.squared_norms(updates.rss, updates.inflation[:, :, None])
        is_plain = updates.allowed & (updates.added_rank[0] == 1)[:, None]
        best = np.fmin.reduce(np.where(is_plain, (updates.rss + error)[0], np.inf), axis=2)
        # Swaps for units of one rank share a penalty, so the best of them is the one to beat.
        shapes = moves.widths_left
        best = np.where(shapes[:, :, None] == shapes[:, None], best[:, None], np.inf).min(axis=2)
        to_beat = np.where(moves.allowed[:, :, :-1].any(axis=2), best, 0).max(axis=1)
        to_beat[fits.rank[0] < shapes[:, -1]] = np.inf
        rounding = 4 * fits.gram_error * (1 + fits.inflation[0]) + 10 * ACCURACY
        is_strong = gains >= (fits.rss[0] - rounding - to_beat)[:, None]
        is_strong &= moves.allowed.any(axis=1).take(singles.units, axis=1)
        return np.flatnonzero(is_strong.any(axis=0) | (singles.columns[:, 0] < 0))


class FoldScreen(UpdateScreen[LeastSquaresFoldEngine]):
    """The screen for a metric of the test rows' squared errors."""

    @classmethod
    def supports(cls, engine: LeastSquaresFoldEngine) -> bool:
        return engine.metric.from_squares is not None and engine.problem.bounds is None

    def __init__(self, engine: LeastSquaresFoldEngine) -> None:
        training, testing = engine.training, engine.testing
        super().__init__(engine, training + testing)
        self._penalty = np.array([engine.solver.penalty(each) for each in training])
        self._units = np.array([engine.solver.units(each) for each in training])
        self._on_training = [each.penalised(self._penalty) for each in self._added_units(training)]
        self._on_testing = self._added_units(testing)

    def _tables(self, moves: Moves) -> Iterator[tuple[MoveTable, Picks, np.ndarray]]:
        engine = self.engine
        fits = StartingFits(engine.training, moves, self._penalty, self._units)
        fits.is_sure &= not any(each.is_constant[each.p] for each in engine.training)
        test, whole = HeldOutFits(fits, engine.testing), None
        if engine.problem.model.depends_on_span and not engine.whole.is_full_rank:
            whole = StartingFits([engine.whole], moves)
            after_drops = self._after_drops(whole)
        for group, places in self._wanted(moves):
            updates = Updates(fits, self._on_training[group].take(places))
            held_out = HeldOutUpdates(updates, test, self._on_testing[group].take(places))
            table = FoldTable(engine, held_out)
            picks = table.candidates()
            if whole is None:
                yield table, picks, self._with_constants(moves, updates.added.units, picks)
            else:
                on_all_rows = Updates(whole, self._whole[group].take(places))
                yield table, picks, eligibility(on_all_rows, picks, after_drops)

    def _with_constants(self, moves: Moves, units: np.ndarray, picks: Picks) -> np.ndarray:
        """The eligibility of moves where nothing but a constant is redundant."""
        is_constant = self._is_constant[moves.owners]
        n_left = is_constant.sum(axis=1, keepdims=True) - np.vecdot(
            moves.dropped, is_constant[:, None]
        )
        has_constant = (n_left[picks.states, picks.drops] > 0) | self._is_constant[
            units[picks.places]
        ]
        return has_constant * REDUNDANT

    @cached_property
    def _is_constant(self) -> np.ndarray:
        """Which units are redundant by themselves. The last entry is for no unit."""
        if self.engine.whole.is_full_rank:
            return np.zeros(self.design.n_units + 1, bool)
        alone = np.arange(self.design.n_units, dtype=np.int32)[:, None]
        return np.append(self.engine.redundancy.ranks(alone)[1], False)


def _by_width(design: Design) -> list[tuple[np.ndarray, np.ndarray]]:
    """Groups of units, with their padded columns. The first has the single columns, and no unit.

    Each group costs some calls of its own, so a unit may be padded to three times its width.
    """
    singles, others = np.flatnonzero(design.widths == 1), np.flatnonzero(design.widths > 1)
    groups = [
        (np.append(singles, design.n_units), np.append(design.unit_columns(singles), -1)[:, None])
    ]
    while len(others):
        is_taken = 3 * design.widths[others] > design.widths[others].max()
        units, others = others[is_taken], others[~is_taken]
        groups.append((units, ragged(design.unit_columns(units), design.widths[units])))
    return groups
