"""Screen a GLM's neighbourhoods under cross-validation, by fits that stop early.

Every move is an addition to the subset less one of its units, or less none. That model is fitted
once to each fold, and its Hessian serves all the additions. Each is fitted only so far that its
held-out predictors are known to within some error. If it loses even with every one of them moved
that far towards the truth, it is out.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from ..._data.subsets import Subset, pack
from ..._numerics import in_blocks
from ..._objectives.base import Note
from ..screen import Neighbourhood, Shortlist
from .columns import ColumnStore
from .engine import GLMFoldEngine, pass_cost
from .screen import PassScreen

if TYPE_CHECKING:
    from .fitter import Expanded

_ERRORS = 3e-2, 1e-4
"""The error that a typical held-out predictor may have, in each round."""
_PRODUCTS = 400_000_000
"""The first passes of about one slice of time."""
_FEW_MOVES = 3
"""No more than these are left to full fits."""


class GLMFoldScreen(PassScreen[GLMFoldEngine]):
    """Every metric that the engine computes gets no worse as a row moves towards its truth."""

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        """Moves that drop the same unit stay together, since they share a fit."""
        subset, allowed = neighbourhood
        size = max(
            16, _PRODUCTS // (pass_cost(self.engine, subset) * self.engine.objective.n_folds)
        )
        return [
            Neighbourhood(subset, part.allowed.T)
            for part in Neighbourhood(subset, allowed.T).split(size)
        ]

    def _shortlist(self, neighbourhood: Neighbourhood) -> Shortlist:
        engine, (subset, allowed) = self.engine, neighbourhood
        is_open, to_beat = allowed.copy(), np.inf
        least, losses = np.full(allowed.shape, -np.inf), np.full(allowed.shape, np.nan)
        room = engine.problem.design.widths[allowed[:, :-1].any(axis=0)].max(initial=0)
        own = self._expand(subset, room, [])
        for error in _ERRORS:
            for drop in np.flatnonzero(is_open.any(axis=1)).tolist():
                adds, kept = np.flatnonzero(is_open[drop]), subset[:drop] + subset[drop + 1 :]
                bases = own if kept == subset else self._expand(kept, room, own)
                least[drop, adds] = np.fmax(
                    least[drop, adds], self._least_losses(bases, adds, error)
                )
            # The most promising move is scored in full, for the others to be measured against.
            drops, adds = np.nonzero(is_open & (least > -np.inf))
            if len(first := np.argsort(least[drops, adds])[:1]):
                move = drops[first], adds[first]
                rival = Shortlist(*move, first).destinations(subset, allowed.shape[1] - 1)
                (record,) = engine.evaluate(pack(rival))
                if record["note"] == Note.NONE and np.isfinite(record["loss"]):
                    to_beat, is_open[move] = min(to_beat, record["loss"]), False
                    losses[move] = record["loss"]
            is_open &= ~(least > to_beat + 10 * engine.tolerance(to_beat))
            if np.count_nonzero(is_open) <= _FEW_MOVES:
                break
        is_open[-1, -1] = allowed[-1, -1]
        drops, adds = np.nonzero(is_open | np.isfinite(losses))
        return Shortlist(drops, adds, losses[drops, adds])

    def _expand(self, subset: Subset, room: int, near: "list[Expanded]") -> "list[Expanded]":
        """Fit a model to each fold, starting from those `near` it, or else from the last fold's."""
        engine, bases = self.engine, list["Expanded"]()
        columns = engine.problem.design.columns_of(pack([subset]))[0]
        for fold, moments in enumerate(engine.training):
            start = near[fold] if near else next(reversed(bases), None)
            bases.append(engine.solver.fitter(moments).expand(columns, room, start))
        return bases

    def _least_losses(self, bases: "list[Expanded]", adds: np.ndarray, error: float) -> np.ndarray:
        """For each addition, a loss that it is not expected to beat, or -inf."""
        scores = [self._best_scores(fold, base, adds, error) for fold, base in enumerate(bases)]
        losses = self.engine.objective.report(np.mean(scores, axis=0))
        return np.where(np.isfinite(losses), losses, -np.inf)

    def _best_scores(
        self, fold: int, base: "Expanded", adds: np.ndarray, error: float
    ) -> np.ndarray:
        from .neighbours import predict_additions
        from .newton import Quadratic

        engine, design = self.engine, self.engine.problem.design
        fitter, test = engine.solver.fitter(engine.training[fold]), engine.objective.folds[fold][1]
        scores, widths = np.full(len(adds), np.nan), np.append(design.widths, 0)[adds]
        if base.note == Note.UNCONVERGED or (base.note and not engine.solver.model.ridge):
            return scores
        k, q = len(base.columns) + widths.max(), fitter.q
        own, model = Quadratic.allocate(k, q, len(fitter.data.weights)), np.empty(k, np.intp)
        for block in in_blocks(len(adds), q * len(test)):
            units = adds[block]
            columns = design.unit_columns(units[units < design.n_units])
            predictors, errors = (
                np.empty((len(units), q, len(test))),
                np.empty((len(units), len(test))),
            )
            predict_additions(
                *(fitter.X, fitter.data, base.at, base.columns),
                *(fitter.additions(base, columns, widths[block]), self._tests[fold], error),
                *(predictors, errors, model, own, base.work),
            )
            is_known = np.isfinite(errors.sum(axis=1))
            predictors = predictors[is_known] + fitter.data.offset[test]
            values = self._most_favourable(test, predictors, errors[is_known])
            scores[block][is_known] = engine.measure(fold, values)
        return scores

    def _most_favourable(
        self, test: np.ndarray, predictors: np.ndarray, errors: np.ndarray
    ) -> np.ndarray:
        """What the metric reads, once the predictors (B, q, rows) have moved towards the truth."""
        solver, response = self.engine.solver, self.engine.metric.response
        family, y = solver.model.family, solver.y[test]
        if solver.n_predictors > 1:
            predictors = np.pad(predictors, [(0, 0), (1, 0), (0, 0)])
            shifts = np.where(y == np.arange(predictors.shape[1])[:, None], 1, -1) * errors[:, None]
            if response == "probability":  # Each class by itself, so they need not sum to one.
                shares = softmax(predictors, axis=1) * np.exp(shifts)
                return np.minimum(shares, 1).mT
            return family.respond((predictors + shifts).mT, response)
        with np.errstate(divide="ignore"):
            truth = family.link(y)
        moved = np.clip(truth, predictors[:, 0] - errors, predictors[:, 0] + errors)
        return family.respond(moved[..., None], response)

    @cached_property
    def _tests(self) -> list[ColumnStore]:
        """Each fold's test rows, as its training rows are laid out."""
        solver, tests = self.engine.solver, []
        for fold, (_, test) in enumerate(self.engine.objective.folds):
            reference = solver.fitter(self.engine.training[fold]).reference
            recoded = self.engine.recoded.get(fold)
            matrix = solver.X[test] if recoded is None else recoded.X
            tests.append(ColumnStore.of(reference, solver.model.intercept, matrix))
        return tests
