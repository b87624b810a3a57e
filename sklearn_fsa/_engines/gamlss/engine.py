"""The engine for `GAMLSSRegressor` under an information criterion."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._criteria.formulas import Criterion, Sample
from ..._data.subsets import Members, Subset, unpack
from ..._models.gamlss.fitter import Fit
from ..._models.gamlss.race import Race
from ..._models.gamlss.training import make_fitter
from ..base import Engine, Neighbourhood, Note, Problem, Shortlist, new_scores
from .layout import Layout

_SCREEN_CELLS = 1 << 17  # Moves times rows.
_MEMORY = 1024
_MANY_ROWS = 5000
_SMOOTH_TIE = 0.01


class GAMLSSEngine(Engine):
    """Moves are screened from the fit that they leave, which takes few iterations.

    On few rows a likelihood can have several optima. The winner is then fitted again from a fresh
    start, as `GAMLSSRegressor` would fit it, so that no score depends on the path to it.
    """

    name = "gamlss"
    screens = True

    def __init__(self, problem: Problem, layout: Layout | None = None) -> None:
        super().__init__(problem)
        assert isinstance(problem.scoring, Criterion)
        estimator, design, rows = problem.estimator, problem.design, problem.rows
        self._layout = layout or Layout.of_design(design, len(estimator._check_parameters()))
        self._fitter = make_fitter(estimator, design.matrix, self._layout.penalties, rows, "cg")
        self._criterion = problem.scoring
        self.sample = Sample(rows.total_weight, design.n_units)
        self.screen_size = max(8, _SCREEN_CELLS // len(rows.y))
        self.first_batch = max(1, self.screen_size // 16)
        self._memory: dict[Subset, Fit] = {}

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        subsets = unpack(members)
        scores = self._judge(subsets, self._fits(subsets))
        scores["note"][self._are_redundant(subsets)] = Note.REDUNDANT
        return scores

    def screen(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return [self._screen(*neighbourhood) for neighbourhood in neighbourhoods]

    def tolerance(self, loss: Any) -> Any:
        # A smooth that has become straight only nears the score of its linear term.
        return np.maximum(super().tolerance(loss), _SMOOTH_TIE * any(self._layout.is_smooth))

    def _screen(self, subset: Subset, allowed: np.ndarray) -> Shortlist:
        """Smoothness can have several optima, so models with smooths are left to `evaluate`.

        So are redundant models, which the search may or may not allow.
        """
        moves = Shortlist.of_all(allowed)
        rivals = moves.destinations(subset, self._layout.n_candidates)
        is_open = self._are_redundant(rivals) | [self._layout.has_smooths(r) for r in rivals]
        if len(places := np.flatnonzero(~is_open)):
            moves.loss[places] = self._race([rivals[place] for place in places], subset)
        return moves

    def _race(self, rivals: list[Subset], origin: Subset) -> np.ndarray:
        """The rivals' losses, or inf for those that cannot win."""
        [parent], losses = self._fits([origin]), np.full(len(rivals), np.inf)
        is_fresh = np.array([rival == origin for rival in rivals])
        losses[is_fresh] = self._judge([origin], [parent])["loss"]
        places = np.flatnonzero(~is_fresh)
        sizes = np.array([len(rivals[place]) for place in places])
        race = Race(
            lambda some, df: self._loss(0.0, sizes[some], df), np.fmin(losses.min(), np.inf)
        )
        models = [self._layout.model(rivals[place]) for place in places]
        is_regular = parent.converged and not parent.separated
        fits = self._fitter.race(models, parent if is_regular else None, race)
        places = places[list(fits)]
        losses[places] = self._judge([rivals[p] for p in places], list(fits.values()))["loss"]
        if len(self.problem.rows.y) > _MANY_ROWS:
            self._remember({rivals[p]: fit for p, fit in zip(places, fits.values(), strict=True)})
            return losses
        while not is_fresh[best := np.argmin(losses)] and np.isfinite(losses[best]):
            subsets = [rivals[best]]
            losses[best], is_fresh[best] = (
                self._judge(subsets, self._fits(subsets))["loss"][0],
                True,
            )
        return losses

    def _fits(self, subsets: list[Subset]) -> list[Fit]:
        known = {s: fit for s in subsets if (fit := self._memory.get(s)) is not None}
        unknown = [subset for subset in subsets if subset not in known]
        fits = self._fitter.fit([self._layout.model(subset) for subset in unknown])
        self._remember(known := known | dict(zip(unknown, fits, strict=True)))
        return [known[subset] for subset in subsets]

    def _remember(self, fits: dict[Subset, Fit]) -> None:
        if len(self._memory) > _MEMORY:
            self._memory.clear()
        self._memory.update(fits)

    def _judge(self, subsets: list[Subset], fits: list[Fit]) -> np.ndarray:
        deviance, df = np.array([(fit.deviance, fit.df) for fit in fits]).reshape(-1, 2).T
        loss = self._loss(deviance, np.array([len(subset) for subset in subsets]), df)
        loss[~np.isfinite(deviance + df)] = np.nan
        loss[[fit.collapsed for fit in fits]] = np.inf
        return new_scores(len(fits), loss, misfit=deviance, df=df, note=list(map(note_of, fits)))

    def _loss(self, deviance: Any, sizes: np.ndarray, df: np.ndarray) -> np.ndarray:
        return self._criterion.loss(self.sample, deviance, sizes, df, df)

    def _are_redundant(self, subsets: list[Subset]) -> np.ndarray:
        basis = self._fitter.basis
        return np.array([self._layout.is_redundant(each, basis) for each in subsets], dtype=bool)


def note_of(fit: Fit) -> Note:
    return Note.SEPARATED if fit.separated else Note.NONE if fit.converged else Note.UNCONVERGED
