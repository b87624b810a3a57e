"""The engine for `GAMLSSRegressor` under an information criterion."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._data.subsets import Members, Subset, unpack
from ..._models.gamlss.fitter import Fit
from ..._models.gamlss.forecast import forecast
from ..._models.gamlss.race import Race
from ..._models.gamlss.training import make_fitter
from ..._objectives.criteria import Criterion, Sample
from ..base import Engine, Neighbourhood, Note, Problem, Shortlist, new_scores
from .layout import Layout

_SCREEN_CELLS = 1 << 22  # Moves times their cost: the rows times the cube of the parameters.
_LEAST_FORECAST = 1 << 13  # Moves times rows. Fewer are raced in less time.
_MEMORY = 1024
_FEW_ROWS, _MANY_ROWS = 200, 5000
_SMOOTH_TIE = 0.01


class GAMLSSEngine(Engine):
    """Moves are screened from the fit that they leave: by a forecast, and then by a race.

    On few rows a likelihood can have several optima. The winner is then fitted again from a fresh
    start, as `GAMLSSRegressor` would fit it, so that no score depends on the path to it.
    """

    name = "gamlss"
    screens = True
    first_screening = 1

    def __init__(self, problem: Problem, layout: Layout | None = None) -> None:
        super().__init__(problem)
        assert isinstance(problem.scoring, Criterion)
        estimator, design, rows = problem.estimator, problem.design, problem.rows
        self._layout = layout or Layout.of_design(design, len(estimator._check_parameters()))
        self._fitter = make_fitter(estimator, design.matrix, self._layout.penalties, rows, "cg")
        self._criterion = problem.scoring
        self.sample = Sample(rows.total_weight, design.n_units)
        cost = len(rows.y) * max(self._layout.n_parameters, 2) ** 3
        self.screen_size = max(16, _SCREEN_CELLS // cost)
        self.first_batch = max(1, _SCREEN_CELLS // (64 * cost))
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
            moves.loss[places] = self._losses([rivals[place] for place in places], subset)
        return moves

    def _losses(self, rivals: list[Subset], origin: Subset) -> np.ndarray:
        """The rivals' losses, or inf for those that cannot win."""
        [parent], losses = self._fits([origin]), np.full(len(rivals), np.inf)
        is_fitted = np.array([rival == origin for rival in rivals])
        losses[is_fitted] = self._judge([origin], [parent])["loss"]
        reached, floors = self._forecast(rivals, origin)
        limit = np.fmin(reached.min(), losses.min())
        # A second round is needed only if the leader collapses, or ends above its forecast.
        while len(places := np.flatnonzero(~is_fitted & ~(floors > limit))):
            best = np.fmin.reduce(losses, initial=np.inf)
            losses[places] = self._race([rivals[place] for place in places], parent, best)
            is_fitted[places], limit = True, np.fmin.reduce(losses, initial=np.inf)
        return losses

    def _forecast(self, rivals: list[Subset], origin: Subset) -> np.ndarray:
        """For each rival, the loss that one step reaches, and a floor."""
        losses = np.full((2, len(rivals)), [[np.inf], [-np.inf]])
        if self._layout.n_parameters > 2 or len(self.problem.rows.y) < _FEW_ROWS:
            # A flat stretch of such a likelihood can lead on to a far better optimum.
            return losses
        # A swap is nearer to the model without the unit that leaves.
        followers = defaultdict(list)
        for place, rival in enumerate(rivals):
            is_swap = len(rival) == len(origin)
            followers[tuple(u for u in origin if u in rival) if is_swap else origin].append(place)
        fewest = max(3, _LEAST_FORECAST // len(self.problem.rows.y))
        parents = [parent for parent, places in followers.items() if len(places) >= fewest]
        for parent, fit in zip(parents, self._fits(parents), strict=True):
            own = [rivals[place] for place in followers[parent]]
            *deviances, df = forecast(self._fitter, fit, list(map(self._layout.model, own)))
            sizes = np.array(list(map(len, own)))
            with np.errstate(invalid="ignore"):
                losses[:, followers[parent]] = [self._loss(d, sizes, df) for d in deviances]
        return losses

    def _race(self, rivals: list[Subset], parent: Fit, best: float) -> np.ndarray:
        """The rivals' losses, or inf for those that fall behind each other or `best`."""
        sizes, losses = np.array(list(map(len, rivals))), np.full(len(rivals), np.inf)
        race = Race(lambda some, df: self._loss(0.0, sizes[some], df), best)
        models = list(map(self._layout.model, rivals))
        fits = self._fitter.race(models, parent if parent.is_regular else None, race)
        finished = {rivals[place]: fit for place, fit in fits.items()}
        losses[list(fits)] = self._judge(list(finished), list(fits.values()))["loss"]
        if len(self.problem.rows.y) > _MANY_ROWS:
            self._remember(finished)
            return losses
        is_fresh = np.zeros(len(rivals), dtype=bool)
        limit = best + self.tolerance(best)
        while not is_fresh[leader := np.argmin(losses)] and losses[leader] < limit:
            subsets, is_fresh[leader] = [rivals[leader]], True
            losses[leader] = self._judge(subsets, self._fits(subsets))["loss"][0]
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
