"""Screen a neighbourhood by the bounds that each fit gives on its subsets."""

from collections.abc import Sequence

import numpy as np

from ..._data.subsets import tidy
from ..._objectives.base import Note
from ..screen import Neighbourhood, Screen, Shortlist
from .engine import LikelihoodEngine

_PRODUCTS = 500_000_000
"""Rows times squared coefficients, over the fits of about one slice of time."""


class SupersetScreen(Screen[LikelihoodEngine]):
    """A swap is an addition and then a drop. Each addition is fitted once, and bounds its swaps."""

    first_batch = 1

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        problem = self.engine.problem
        width = len(problem.design.model_columns(neighbourhood.subset)) + 4
        n_fits = max(4, _PRODUCTS // (len(problem.rows.y) * width**2))
        return neighbourhood.split(n_fits * int(neighbourhood.allowed.sum(axis=0).max(initial=1)))

    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return list(map(self._shortlist, neighbourhoods))

    def _shortlist(self, neighbourhood: Neighbourhood) -> Shortlist:
        engine, design, (subset, allowed) = self.engine, self.engine.problem.design, neighbourhood
        drops, adds, loss = Shortlist.of_all(allowed)
        if not len(drops):
            return Shortlist(drops, adds, loss)
        added, fits = np.unique(adds, return_inverse=True)
        units = np.array([*subset, -1])
        grown = np.tile(units, (len(added), 1))
        grown[:, -1] = np.where(added < design.n_units, added, -1)
        dropped = np.where(allowed[:, added].T, units, -1)
        scores, bounds = engine.evaluate_with_bounds(tidy(grown), dropped)

        members = tidy(np.where(grown[fits] == units[drops, None], -1, grown[fits]))
        sizes = np.count_nonzero(members >= 0, axis=1)
        ranks = np.count_nonzero(design.columns_of(members) >= 0, axis=1)
        # A subset of independent columns is independent. In any other, each unit adds at least one.
        widths = np.count_nonzero(design.columns_of(tidy(grown)) >= 0, axis=1)
        ranks = np.where((scores["df"] == engine.complexity(0, widths).df)[fits], ranks, sizes)
        least = engine.loss(bounds[fits, drops], sizes, ranks)

        is_fitted = drops == len(subset)
        loss[is_fitted] = _sure_loss(scores[fits[is_fitted]])
        # The most promising drop is fitted too, so that the others have a score to beat.
        probe = np.argmin(np.where(is_fitted, np.inf, least))
        if not is_fitted[probe] and least[probe] < np.fmin.reduce(loss, initial=np.inf):
            loss[probe] = _sure_loss(engine.evaluate(members[probe, None]))[0]
        best = np.fmin.reduce(loss, initial=np.inf)
        may_win = ~(least > best + 10 * engine.tolerance(best))
        may_win |= is_fitted & (adds == design.n_units)
        return Shortlist(drops[may_win], adds[may_win], loss[may_win])


def _sure_loss(scores: np.ndarray) -> np.ndarray:
    """NaN for a fit that the search must see for itself, to count it or to pass it over."""
    is_sure = np.isin(scores["note"], (Note.NONE, Note.SEPARATED))
    return np.where(is_sure, scores["loss"], np.nan)
