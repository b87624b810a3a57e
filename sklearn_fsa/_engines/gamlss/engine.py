"""The engine for `GAMLSSRegressor` under an information criterion."""

from typing import Any

import numpy as np

from ..._data.subsets import Members, unpack
from ..._models.gamlss.fitter import Fit
from ..._models.gamlss.training import make_fitter
from ..._objectives.criteria import Criterion, Sample
from ..base import Engine, Note, Problem, new_scores
from .layout import Layout

_FIRST_BATCH_CELLS = 1 << 16  # Models times their cost: the rows times the cube of the parameters.
_SMOOTH_TIE = 0.01


class GAMLSSEngine(Engine):
    """Fits every model in full, in batches, from the start that `GAMLSSRegressor` takes.

    Nothing is screened. The likelihood need not be concave, so no fit bounds its neighbours, and a
    start from a neighbour can end at another optimum.
    """

    name = "gamlss"
    prefers = "processes"
    is_cheap = False

    def __init__(self, problem: Problem, layout: Layout | None = None) -> None:
        super().__init__(problem)
        assert isinstance(problem.scoring, Criterion)
        estimator, design, rows = problem.estimator, problem.design, problem.rows
        self._layout = layout or Layout.of_design(design, len(estimator._check_parameters()))
        self._fitter = make_fitter(estimator, design.matrix, self._layout.penalties, rows, "cg")
        self._criterion = problem.scoring
        self.sample = Sample(rows.total_weight, design.n_units)
        cost = len(rows.y) * max(self._layout.n_parameters, 2) ** 3
        self.first_batch = max(1, _FIRST_BATCH_CELLS // cost)

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        subsets, layout = unpack(members), self._layout
        fits = self._fitter.fit([layout.model(subset) for subset in subsets])
        deviance, df = np.array([(fit.deviance, fit.df) for fit in fits]).reshape(-1, 2).T
        sizes = np.array([len(subset) for subset in subsets])
        loss = self._criterion.loss(self.sample, deviance, sizes, df, df)
        loss[~np.isfinite(deviance + df)] = np.nan
        loss[[fit.collapsed for fit in fits]] = np.inf
        notes = [
            Note.REDUNDANT if layout.is_redundant(subset, self._fitter.basis) else note_of(fit)
            for subset, fit in zip(subsets, fits, strict=True)
        ]
        return new_scores(len(fits), loss, misfit=deviance, df=df, note=notes)

    def tolerance(self, loss: Any) -> Any:
        # A smooth that has become straight only nears the score of its linear term.
        return np.maximum(super().tolerance(loss), _SMOOTH_TIE * any(self._layout.is_smooth))


def note_of(fit: Fit) -> Note:
    return Note.SEPARATED if fit.separated else Note.NONE if fit.converged else Note.UNCONVERGED
