"""Score a solver's fits, by a criterion or on folds."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._data.subsets import Members, sizes_of
from ..._models.families import Response
from ..._numerics import Moments, in_blocks
from ..._objectives.base import Note
from ..._objectives.criteria import Complexity, Counts, Criterion, Sample
from ..._objectives.cross_validation import CrossValidation, FoldOutput
from ..._objectives.misfits import Misfit
from ..._problem.problem import Problem
from ..._runtime.limits import check_memory
from ..base import BoundedEngine, FoldEngine
from ..redundancy import Redundancy
from .solver import LinearSolver, Solutions

_IN_CACHE = 1 << 16
"""Predictions that are scored at once."""


class Solved:
    """The part of an engine that owns a solver."""

    solver_type: ClassVar[type[LinearSolver]]
    problem: Problem

    @classmethod
    def solves(cls, problem: Problem) -> bool:
        """Whether its solver can stand in for the problem's estimator."""
        model = problem.model.solvable(problem.rows)
        return model is not None and cls.solver_type.solves(model)

    @cached_property
    def solver(self) -> LinearSolver:
        """What fits the design's columns."""
        problem = self.problem
        assert problem.model.linear is not None
        return self.solver_type(problem.design.matrix, problem.rows, problem.model.linear)

    @cached_property
    def whole(self) -> Moments:
        """The moments of all the rows."""
        return self.solver.whole

    @cached_property
    def redundancy(self) -> Redundancy:
        """What finds the models' ranks."""
        return Redundancy(self.problem, self.whole)

    def breaks_bounds(self, members: Members, solutions: Solutions | None = None) -> np.ndarray:
        """Whether each model has a coefficient outside the problem's bounds."""
        if self.problem.bounds is None:
            return np.zeros(len(members), bool)
        columns = self.problem.design.columns_of(members)
        coef, _ = self.solver.coefficients(columns, solutions)
        return self.problem.bounds.are_broken(columns, coef)


class LinearEngine(Solved, BoundedEngine):
    """Under a criterion, each model is fitted once to all the rows."""

    @classmethod
    def supports(cls, problem: Problem[Criterion]) -> bool:
        return cls.solves(problem) and problem.objective.misfit is not Misfit.QUASI_DEVIANCE

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        columns, has_bounds = (
            self.problem.design.columns_of(members),
            self.problem.bounds is not None,
        )
        return self.score(members, self.solver.solve(self.whole, columns, coef=has_bounds))

    def score(self, members: Members, solutions: Solutions) -> np.ndarray:
        """The records of these subsets, given their fits."""
        ranks, is_redundant = self.redundancy.ranks(members)
        scores = self.scores(self._misfits(members, solutions), sizes_of(members), ranks)
        scores["note"] = np.where(is_redundant, Note.REDUNDANT, solutions.note)
        scores["loss"][self.breaks_bounds(members, solutions)] = np.inf
        return scores

    def _misfits(self, members: Members, solutions: Solutions) -> np.ndarray:
        return self.misfit(solutions.residual_deviance)

    def misfit(self, residual_deviance: np.ndarray) -> np.ndarray:
        """What the criterion reads of fits with these residual deviances."""
        constant, least = self._deviance_terms
        family, n = self.solver.model.family, self.whole.total_weight
        return family.deviance(np.maximum(residual_deviance, least), n, constant)

    @cached_property
    def _deviance_terms(self) -> tuple[float, float]:
        family, y, weights = self.solver.model.family, self.solver.y, self.whole.weights
        return family.constant(y, weights), family.least_deviance(y, weights)

    @cached_property
    def sample(self) -> Sample:
        n_intercepts = self.solver.model.intercept * self.solver.n_predictors
        return Sample(self.whole.total_weight, self.problem.design.n_units, n_intercepts)

    def complexity(self, sizes: Counts, ranks: Counts) -> Complexity:
        coefficients = ranks * self.solver.n_predictors + self.sample.n_intercepts
        return Complexity(sizes, coefficients, coefficients + self.solver.model.family.has_scale)

    @property
    def is_full_rank(self) -> bool:
        return self.whole.is_full_rank


class LinearFoldEngine(Solved, FoldEngine):
    """Under cross-validation, the folds share one matrix and differ in their rows' weights."""

    @classmethod
    def supports(cls, problem: Problem[CrossValidation]) -> bool:
        objective, n_classes = problem.objective, len(problem.classes)
        if objective.metric is None or not cls.solves(problem):
            return False
        has_every_class = not n_classes or all(
            len(np.unique(problem.target[train])) == n_classes for train, _ in objective.folds
        )
        return has_every_class and not isinstance(problem.design.matrix, pd.DataFrame)

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        assert problem.objective.metric is not None
        self.metric = problem.objective.metric

    @cached_property
    def training(self) -> list[Moments]:
        """The moments of each fold's training rows."""
        n_folds, n_products = len(self.objective.folds), self.whole.is_tall * self.whole.p**2
        subject = f"The inner products of the columns in each of {n_folds:,} folds"
        check_memory(n_folds * n_products, subject, "Use fewer folds, or fewer columns.")
        return [self.solver.moments_of(train) for train, _ in self.objective.folds]

    @cached_property
    def recoded(self) -> dict[int, Moments]:
        """By fold, the moments of test rows that have a level which the training rows lack."""
        folds, solver = self.objective.folds, self.solver
        return {
            fold: solver.moments_in_place_of(folds[fold][1], design.matrix, self.training[fold])
            for fold, design in self.problem.test_designs.items()
        }

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        scores = super().evaluate(members)
        scores["note"][self.redundancy.ranks(members)[1]] = Note.REDUNDANT
        scores["loss"][self.breaks_bounds(members)] = np.inf
        return scores

    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        columns = self.problem.design.columns_of(members)
        _, coef, intercept, notes = self.solver.solve(self.training[fold], columns)
        return FoldOutput(self._respond(fold, columns, coef, intercept, response), notes)

    def score_fold(self, members: Members, fold: int) -> FoldOutput:
        columns = self.problem.design.columns_of(members)
        _, coef, intercept, notes = self.solver.solve(self.training[fold], columns)
        return FoldOutput(self._score_fits(fold, columns, coef, intercept), notes)

    def _score_fits(
        self, fold: int, columns: np.ndarray, coef: np.ndarray, intercept: np.ndarray
    ) -> np.ndarray:
        scores, n_test = np.empty(len(columns)), len(self.objective.folds[fold][1])
        for block in in_blocks(len(columns), n_test * coef.shape[1], _IN_CACHE):
            fits = columns[block], coef[block], intercept[block]
            scores[block] = self.measure(fold, self._respond(fold, *fits, self.metric.response))
        return scores

    def _respond(
        self,
        fold: int,
        columns: np.ndarray,
        coef: np.ndarray,
        intercept: np.ndarray,
        response: Response,
    ) -> np.ndarray:
        test, fits = self.objective.folds[fold][1], (columns, coef, intercept)
        predictor = self.solver.predict(self.training[fold], test, *fits, self.recoded.get(fold))
        return self.solver.model.family.respond(predictor, response)
