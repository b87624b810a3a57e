"""Score a `LikelihoodSolver`'s fits, by a criterion or on folds."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..._data.subsets import Members, sizes_of
from ..._data.table import take_rows
from ..._models.families import Response
from ..._models.scorers import own_score
from ..._numerics import in_blocks
from ..._objectives.base import Note
from ..._objectives.criteria import Complexity, Counts, Criterion, Sample
from ..._objectives.cross_validation import CrossValidation, FoldOutput
from ..._objectives.misfits import Misfit
from ..._problem.problem import Problem
from ..base import BoundedEngine, FoldEngine
from ..redundancy import Redundancy
from .solver import LikelihoodSolver

_FIRST_ROWS = 200_000
"""Rows times models in the first batch."""


class LikelihoodSolved:
    """The part of an engine that owns the solver of all the rows."""

    solver_type: ClassVar[type[LikelihoodSolver]]
    problem: Problem

    @classmethod
    def solves(cls, problem: Problem) -> bool:
        """Whether its solver can stand in for the problem's estimator."""
        model = problem.model.solvable_likelihood(problem.rows)
        return isinstance(model, cls.solver_type.model_type) and problem.bounds is None

    @cached_property
    def solver(self) -> LikelihoodSolver:
        """What fits all the rows."""
        problem = self.problem
        return self.solver_type(problem.design.matrix, problem.rows, self.likelihood)

    @cached_property
    def likelihood(self) -> object:
        """The solver's description of the model."""
        return self.problem.model.solvable_likelihood(self.problem.rows)

    @cached_property
    def redundancy(self) -> Redundancy:
        """What finds the models' ranks."""
        return Redundancy(self.problem, self.solver.moments)


class LikelihoodEngine(LikelihoodSolved, BoundedEngine):
    """Under a criterion, each model is fitted once to all the rows."""

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        self.first_batch = max(1, _FIRST_ROWS // len(problem.rows.y))

    @classmethod
    def supports(cls, problem: Problem[Criterion]) -> bool:
        return cls.solves(problem) and problem.objective.misfit is Misfit.DEVIANCE

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        return self.evaluate_with_bounds(members, np.empty((len(members), 0), np.intp))[0]

    def evaluate_with_bounds(
        self, members: Members, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        design = self.problem.design
        columns, units = design.columns_of(members), dropped[:, :, None]
        fits = self.solver.fit(columns, (units == design.owners[columns][:, None]) & (units >= 0))
        ranks, is_redundant = self.redundancy.ranks(members)
        scores = self.scores(fits.deviance, sizes_of(members), ranks)
        scores["note"] = np.where(is_redundant, Note.REDUNDANT, fits.note)
        is_sure = fits.note != Note.UNCONVERGED
        return scores, np.where(is_sure[:, None], fits.deviance[:, None] + fits.rises, -np.inf)

    @cached_property
    def sample(self) -> Sample:
        solver = self.solver
        return Sample(solver.n_observations, self.problem.design.n_units, solver.n_intercepts)

    def complexity(self, sizes: Counts, ranks: Counts) -> Complexity:
        return Complexity(sizes, ranks + self.solver.n_intercepts, ranks + self.solver.n_shared)

    @property
    def is_full_rank(self) -> bool:
        return self.solver.moments.is_full_rank


class LikelihoodFoldEngine(LikelihoodSolved, FoldEngine):
    """Under cross-validation, each model is fitted to each fold."""

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        self.first_batch = max(1, _FIRST_ROWS // len(problem.rows.y) // problem.objective.n_folds)

    @classmethod
    def supports(cls, problem: Problem[CrossValidation]) -> bool:
        objective = problem.objective
        if not cls.solves(problem) or not (objective.metric or objective.scorer is own_score):
            return False
        return all(cls.solver_type.can_fit(problem.rows[train]) for train, _ in objective.folds)

    def respond(self, predictors: np.ndarray, response: Response) -> np.ndarray:
        """What a metric reads, given the linear predictors (B, rows)."""
        return predictors

    @abstractmethod
    def own_scores(self, fold: int, predictors: np.ndarray) -> np.ndarray:
        """What the estimator's `score` gives, for each model's predictors of the test rows."""

    @cached_property
    def training(self) -> list[LikelihoodSolver]:
        """What fits each fold's training rows."""
        matrix, rows, solvers = self.problem.design.matrix, self.problem.rows, []
        for train, _ in self.objective.folds:
            solvers.append(self.solver_type(take_rows(matrix, train), rows[train], self.likelihood))
            solvers[-1].predicts = True
        return solvers

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        scores = super().evaluate(members)
        scores["note"][self.redundancy.ranks(members)[1]] = Note.REDUNDANT
        return scores

    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        predictors, notes = self._predictors(members, fold)
        with np.errstate(all="ignore"):
            return FoldOutput(self.respond(predictors, response), notes)

    def score_fold(self, members: Members, fold: int) -> FoldOutput:
        scores, notes = np.empty(len(members)), np.empty(len(members), np.uint8)
        for block in in_blocks(len(members), len(self.objective.folds[fold][1])):
            if self.objective.metric is not None:
                scores[block], notes[block] = super().score_fold(members[block], fold)
                continue
            predictors, notes[block] = self._predictors(members[block], fold)
            with np.errstate(all="ignore"):
                scores[block] = self.own_scores(fold, predictors)
        return FoldOutput(scores, notes)

    def _predictors(self, members: Members, fold: int) -> FoldOutput:
        design, offset = self.problem.design, self.problem.rows.offset
        solver, test = self.training[fold], self.objective.folds[fold][1]
        columns = design.columns_of(members)
        fits = solver.fit(columns)
        if (recoded := self.problem.test_designs.get(fold)) is None:
            predictors = solver.predict(design.matrix, test, columns, fits)
        else:
            predictors = solver.predict(recoded.matrix, np.arange(len(test)), columns, fits)
        return FoldOutput(predictors + (0 if offset is None else offset[test]), fits.note)
