"""Screen a GLM's neighbourhoods by a criterion.

A swap is an addition and then a drop. So each addition is fitted once, and bounds all its swaps.
"""

from collections.abc import Sequence

import numpy as np

from ..._data.subsets import pack, tidy
from ..._objectives.base import Note
from ..moves import Moves, Ranges
from ..screen import Neighbourhood, Screen, Shortlist
from .engine import GLMEngine
from .narrow import narrow

_PRODUCTS = 2_000_000_000
"""Rows times squared coefficients, over the fits of about one slice of time."""
_FEW_PRODUCTS = 20_000_000
"""Fitting a neighbourhood of no more costs less than narrowing it."""


class GLMScreen(Screen[GLMEngine]):
    """Rules out moves by the dual bounds of `bounds.py`."""

    first_batch = 1

    @classmethod
    def supports(cls, engine: GLMEngine) -> bool:
        return engine.solver.is_compiled and engine.problem.bounds is None

    def narrows(self, neighbourhood: Neighbourhood) -> bool:
        n_fits = np.count_nonzero(neighbourhood.allowed[:, :-1].any(axis=0))
        return bool(n_fits > 8 and n_fits * self._products(neighbourhood) > _FEW_PRODUCTS)

    def narrow(self, neighbourhood: Neighbourhood) -> Neighbourhood:
        return narrow(self.engine, neighbourhood)

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        n_fits = min(max(4, _PRODUCTS // self._products(neighbourhood)), 1024)
        n_drops = int(neighbourhood.allowed[:, :-1].sum(0).max(initial=1))
        return neighbourhood.split(n_fits * n_drops)

    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return _shortlist(self.engine, neighbourhoods)

    def _products(self, neighbourhood: Neighbourhood) -> int:
        """About what one of its fits costs."""
        design, solver = self.engine.problem.design, self.engine.solver
        width = len(design.fixed) + design.widths[list(neighbourhood.subset)].sum() + 4
        return len(solver.y) * int(width * solver.n_predictors) ** 2


def _shortlist(engine: GLMEngine, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
    design, moves = engine.problem.design, Moves(engine.problem.design, neighbourhoods)
    states, adds = np.nonzero(moves.allowed.any(axis=1))
    added = np.where(adds < design.n_units, adds, -1)
    members = pack([subset for subset, _ in neighbourhoods])[states]
    dropped = np.column_stack([members, np.full(len(states), -1)])[:, -moves.allowed.shape[1] :]
    grown = tidy(np.column_stack([members, added]))
    scores, bounds = engine.evaluate_with_bounds(grown, dropped)

    ranks = np.count_nonzero(design.columns_of(grown) >= 0, axis=1)
    is_sure = np.isfinite(scores["loss"]) & (scores["note"] != Note.UNCONVERGED)
    is_sure &= scores["df"] == engine.complexity(0, ranks).df  # So its subsets have full rank.
    is_open = np.zeros_like(moves.allowed)
    is_open[states, :, adds] = moves.allowed[states, :, adds] & ~is_sure[:, None]

    fits, drops = np.nonzero(moves.allowed[states, :, adds] & is_sure[:, None])
    states, adds, added, dropped = states[fits], adds[fits], added[fits], dropped[fits, drops]
    sizes = moves.sizes_left[states, drops] + (added >= 0)
    ranks = moves.widths_left[states, drops] + np.append(design.widths, 0)[added]
    least = engine.loss(bounds[fits, drops], sizes, ranks)
    greatest = np.where(dropped < 0, least, np.inf)

    # Each subset's most promising move is fitted, so that the others have a score to beat.
    order = np.lexsort((least, states))
    probes = order[np.unique(states[order], return_index=True)[1]]
    if len(probes := probes[dropped[probes] >= 0]):
        kept = grown[fits[probes]]
        loss = engine.evaluate(tidy(np.where(kept == dropped[probes, None], -1, kept)))["loss"]
        least[probes] = greatest[probes] = loss
    return moves.shortlists(
        engine.tolerance, [Ranges(states, drops, adds, least, greatest)], is_open
    )
