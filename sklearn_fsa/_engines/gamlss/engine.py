"""The engine for `GAMLSSRegressor` under an information criterion."""

from functools import cached_property

import numpy as np

from ..._data.subsets import Members, sizes_of, unpack
from ..._models.gamlss import GAMLSSRegressor
from ..._models.gamlss.fitter import Fit
from ..._models.gamlss.training import Training
from ..._objectives.base import Note, Tolerance, new_scores
from ..._objectives.criteria import Complexity, Criterion, Sample
from ..._problem.problem import Problem
from ..base import Engine
from .ranks import LinearRanks

_FIRST_BATCH_CELLS = 1 << 16  # Models times their cost: the rows times the cube of the parameters.
_SMOOTH_TIE = 0.01
"""A smooth that has become straight only nears the score of its linear term."""


class GAMLSSEngine(Engine[Criterion]):
    """Fits every model in full, in batches, from the start that `GAMLSSRegressor` takes.

    Nothing is screened. The likelihood need not be concave, so no fit bounds its neighbours, and a
    start from a neighbour can end at another optimum.
    """

    name = "gamlss"
    prefers = "processes"
    is_cheap = False

    @classmethod
    def supports(cls, problem: Problem[Criterion]) -> bool:
        model = problem.model
        is_plain = model.takes_formula and type(model.gamlss) is GAMLSSRegressor
        is_plain &= not problem.rows.params
        return problem.takes_formula or (is_plain and isinstance(problem.design.matrix, np.ndarray))

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        terms, rows, settings = problem.terms, problem.rows, problem.model.gamlss
        assert settings is not None
        self._training = Training(settings, terms, problem.design.matrix, rows, "cg")
        self._ranks = LinearRanks(terms, self._training.fitter.basis)
        self._sample = Sample(rows.total_weight, problem.design.n_units)
        cost = len(rows.y) * max(self._training.n_parameters, 2) ** 3
        self.first_batch = max(1, _FIRST_BATCH_CELLS // cost)

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        subsets = unpack(members)
        fits = self._training.fit(subsets)
        deviance, df = np.array([(fit.deviance, fit.df) for fit in fits]).reshape(-1, 2).T
        loss = self.objective.loss(self._sample, deviance, Complexity(sizes_of(members), df, df))
        loss[~np.isfinite(deviance + df)] = np.nan
        loss[[fit.collapsed for fit in fits]] = np.inf
        notes = [
            Note.REDUNDANT if self._ranks.is_redundant(subset) else note_of(fit)
            for subset, fit in zip(subsets, fits, strict=True)
        ]
        return new_scores(len(fits), loss, misfit=deviance, df=df, note=notes)

    @cached_property
    def tolerance(self) -> Tolerance:
        return super().tolerance.at_least(_SMOOTH_TIE * self.problem.terms.is_smooth.any())


def note_of(fit: Fit) -> Note:
    """What the results say of a fit."""
    return Note.SEPARATED if fit.separated else Note.NONE if fit.converged else Note.UNCONVERGED
