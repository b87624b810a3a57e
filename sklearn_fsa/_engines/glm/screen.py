"""Screen a GLM's neighbourhoods by a criterion: one fit, and at most a pass for each move."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from ..._data.subsets import Members, pack, sizes_of
from ..._objectives.base import Note
from ..linear.solver import Solutions
from ..screen import Neighbourhood, Screen, Shortlist
from .engine import GLMEngine, GLMFoldEngine, pass_cost

GLMEngineT = TypeVar("GLMEngineT", GLMEngine, GLMFoldEngine)
Moves: TypeAlias = tuple[np.ndarray, np.ndarray]
"""Rows and columns of a neighbourhood."""

_PRODUCTS = 2_000_000_000
"""The passes of about one slice of time."""
_FEW_PRODUCTS = 600_000
"""Fitting every move of a neighbourhood whose passes are no more costs less than screening it."""
_N_SWAPPED_IN = 4
"""The likeliest move is looked for among the swaps for so many of the best additions."""
_MOST_FITTED = 64
"""Past this many fits, the moves that are left go back to the search, which minds the clock."""


class PassScreen(Screen[GLMEngineT]):
    """What the two screens of the GLMs share."""

    first_batch = 1

    @classmethod
    def supports(cls, engine: GLMEngineT) -> bool:
        return engine.solver.is_compiled and engine.problem.bounds is None

    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return [
            self._shortlist(each) if self._repays(each) else Shortlist.of_all(each.allowed)
            for each in neighbourhoods
        ]

    @abstractmethod
    def _shortlist(self, neighbourhood: Neighbourhood) -> Shortlist: ...

    def _repays(self, neighbourhood: Neighbourhood) -> bool:
        engine, (subset, allowed) = self.engine, neighbourhood
        n_moves = int(np.count_nonzero(allowed))
        width = len(engine.problem.design.model_columns(subset))
        is_plain = engine.solver.is_plain(n_moves * max(engine.objective.n_folds, 1), width)
        return not is_plain and n_moves > 2 and n_moves * pass_cost(engine, subset) > _FEW_PRODUCTS


class GLMScreen(PassScreen[GLMEngine]):
    """Rules out moves by the dual bounds of `duality.py`."""

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        return neighbourhood.split(
            max(16, _PRODUCTS // pass_cost(self.engine, neighbourhood.subset))
        )

    def _shortlist(self, neighbourhood: Neighbourhood) -> Shortlist:
        return _Screening(self.engine, neighbourhood).shortlist()


class _Screening:
    """One neighbourhood. Its arrays have a column for each unit that may be added, and for none."""

    def __init__(self, engine: GLMEngine, neighbourhood: Neighbourhood) -> None:
        from .duality import Submodel

        design, (self.subset, allowed) = engine.problem.design, neighbourhood
        self.engine, self.fitter = engine, engine.solver.fitter(engine.whole)
        units = np.flatnonzero(allowed[:, :-1].any(axis=0))
        self.adds = np.append(units, design.n_units)
        self.is_open = np.ascontiguousarray(allowed[:, self.adds])
        columns = design.columns_of(pack([self.subset]))[0]
        widths, own_widths = np.append(design.widths[units], 0), design.widths[list(self.subset)]
        self.base = self.fitter.expand(columns, widths.max())
        self.additions = self.fitter.additions(self.base, design.unit_columns(units), widths)
        self.owners = np.repeat(
            np.arange(-1, len(self.subset)), [1 + len(design.fixed), *own_widths]
        )
        self.trial = Submodel.allocate(
            len(columns) + 1 + widths.max(), *self.base.at.residuals.shape
        )
        self.likely = np.full(self.is_open.shape, np.inf)
        self.bounds = np.full(self.is_open.shape, -np.inf)
        self.losses = np.full(self.is_open.shape, np.nan)
        self.is_fitted = np.zeros_like(self.is_open)
        self.added_ranks = np.zeros(len(self.adds), np.intp)
        self.sizes_left = np.append(np.full(len(self.subset), -1), 0)[:, None] + len(self.subset)
        self.widths_dropped = np.append(own_widths, 0)[:, None]
        self.rank = 0
        """No more than the subset's own."""

    def shortlist(self) -> Shortlist:
        """Fit the likeliest move, bound the rest against it, and fit those that may be better."""
        self._approximate()
        self._fit(self._likeliest(1))
        self._bound(self.is_open, self._limits(np.arange(np.diff(self.additions.starts).max() + 1)))
        if not self.fitter.data.has_dual:
            self._bound_by_fits()
        count = 1
        while self._prune() and count < _MOST_FITTED:
            self._fit(self._likeliest(count))
            count *= 2
        drops, adds = np.nonzero(self.is_open | self.is_fitted)
        return Shortlist(drops, self.adds[adds], self.losses[drops, adds])

    def _approximate(self) -> None:
        """Find the likely deviances of the drops and additions, and of the most promising swaps."""
        tried = np.zeros_like(self.is_open)
        tried[-1, :-1], tried[:, -1] = True, self.is_open[:, -1]
        stay = np.zeros_like(tried)
        stay[-1, -1] = True
        self._bound(stay, np.empty((0, 0)))
        k, q = len(self.base.columns), self.fitter.q
        has_pivot = self.base.work.factor.inverses[q : k * q : q] > 0
        self.rank = int((has_pivot | self.engine.is_independent[self.base.columns[1:]]).sum())
        self._bound(tried, np.empty((0, 0)))
        if self.is_open[:-1, :-1].any():
            is_best = np.argsort(np.argsort(self._loss(self.likely)[-1])) <= _N_SWAPPED_IN
            self._bound(self.is_open & is_best, np.empty((0, 0)))
        if self.is_open[-1, -1] and self.engine.solver.model.family.has_scale:
            self._fit((np.array([len(self.subset)]), np.array([-1])))  # It may need more digits.
        elif self.is_open[-1, -1]:
            fit = Solutions(
                np.array([self.base.deviance]), np.empty(0), np.empty(0), self.base.note
            )
            self._note((np.array([-1]), np.array([-1])), pack([self.subset]), fit)

    def _bound(self, moves: np.ndarray, limits: np.ndarray) -> None:
        from .neighbours import bound_moves

        fitter, base = self.fitter, self.base
        bound_moves(
            *(fitter.X, fitter.data, base.at, base.deviance, base.columns, self.owners),
            *(self.additions, self.engine.is_independent, moves, limits),
            *(self.likely, self.bounds, self.added_ranks),
            *(np.empty_like(base.at.residuals), self.trial, base.work),
        )

    def _bound_by_fits(self) -> None:
        """Without a dual, the fit of an addition still bounds its swaps."""
        adds = np.flatnonzero(self.is_open[:-1].any(axis=0))
        _, fits = self._fits((np.full(len(adds), len(self.subset)), adds))
        is_sure = np.not_equal(fits.note, Note.UNCONVERGED)
        self.bounds[:, adds] = np.where(is_sure, fits.residual_deviance, -np.inf)

    def _ranks(self, added: np.ndarray) -> np.ndarray:
        return np.maximum(self.rank - self.widths_dropped, 0) + added

    def _loss(self, deviances: np.ndarray) -> np.ndarray:
        """The least loss of each move, if it has this residual deviance."""
        sizes = self.sizes_left + (self.adds < self.engine.problem.design.n_units)
        with np.errstate(all="ignore"):
            misfits = self.engine.misfit(deviances)
            return self.engine.loss(misfits, sizes, self._ranks(self.added_ranks))

    def _to_beat(self) -> float:
        best = np.fmin.reduce(self.losses, axis=None, initial=np.inf)
        return float(best + 10 * self.engine.tolerance(best))

    def _limits(self, added: np.ndarray) -> np.ndarray:
        """The residual deviance that rules out each drop, by the rank that is added with it."""
        ranks = self._ranks(added)
        limits = self.engine.max_deviance(self._to_beat(), self.sizes_left + (added > 0), ranks)
        return np.ascontiguousarray(np.broadcast_to(limits, ranks.shape))

    def _prune(self) -> bool:
        """Close the moves whose bounds lose. Returns whether any is left to fit."""
        self.is_open &= ~(self._loss(self.bounds) > self._to_beat())
        return bool(self.is_open.any())

    def _likeliest(self, count: int) -> Moves:
        """So many of the open moves."""
        drops, adds = np.nonzero(self.is_open)
        order = np.argsort(self._loss(self.likely)[drops, adds], kind="stable")[:count]
        return drops[order], adds[order]

    def _fits(self, moves: Moves) -> tuple[Members, Solutions]:
        design, solver = self.engine.problem.design, self.engine.solver
        listed = Shortlist(moves[0], self.adds[moves[1]], np.empty(0))
        members = pack(listed.destinations(self.subset, design.n_units))
        columns = design.columns_of(members)
        fits = self.fitter.fit(columns, near=self.base)
        return members, solver.solutions(solver.whole, columns, fits)

    def _fit(self, moves: Moves) -> None:
        if len(moves[0]):
            self._note(moves, *self._fits(moves))

    def _note(self, moves: Moves, members: Members, fits: Solutions) -> None:
        """Close these moves. One that is in doubt goes back to the search, which counts those."""
        engine, ranks = self.engine, self._ranks(self.added_ranks)[moves]
        if (ranks == (engine.problem.design.columns_of(members) >= 0).sum(axis=1)).all():
            # The pivots have shown full rank, so dependence elsewhere in X costs nothing here.
            scores = engine.scores(engine.misfit(fits.residual_deviance), sizes_of(members), ranks)
            scores["note"] = fits.note
        else:
            scores = engine.score(members, fits)
        is_doubtful = np.isnan(scores["loss"]) | (scores["note"] == Note.UNCONVERGED)
        losses = np.where(scores["note"] == Note.REDUNDANT, np.inf, scores["loss"])
        self.losses[moves] = np.where(is_doubtful, np.nan, losses)
        self.is_open[moves], self.is_fitted[moves] = False, True
