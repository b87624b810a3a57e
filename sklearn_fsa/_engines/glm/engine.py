"""The engines for `LogisticRegression`, `PoissonRegressor`, `GammaRegressor` and other GLMs."""

import numpy as np

from ..._data.subsets import Members
from ..._numerics import BLOCK
from ..._objectives.base import Note
from ..._objectives.criteria import Counts, Criterion
from ..._objectives.cross_validation import CrossValidation
from ..._problem.problem import Problem
from ..linear.engine import LinearEngine, LinearFoldEngine
from .batch import GLMBatch
from .solver import GLMSolver, joined

_FIRST_ROWS = 20_000
"""Rows times models in the first batch."""


class GLMEngine(LinearEngine):
    """Under a criterion. A fit also bounds the deviances of its subsets."""

    name = "glm"
    solver_type = GLMSolver
    solver: GLMSolver

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        self.first_batch = max(1, _FIRST_ROWS // len(problem.rows.y))

    def evaluate_with_bounds(
        self, members: Members, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        solver, design = self.solver, self.problem.design
        if not solver.is_compiled:
            return super().evaluate_with_bounds(members, dropped)
        columns, has_drops = design.columns_of(members), bool((dropped >= 0).any())
        found, costs = [], np.zeros(dropped.shape)
        for run in solver.runs(
            columns, BLOCK // ((columns.shape[1] + 1) * solver.n_predictors) ** 2
        ):
            batch = GLMBatch(solver, self.whole, columns[run])
            fits = batch.fit(coef=self.problem.bounds is not None, keeps_factors=has_drops)
            found.append(batch.solutions(fits))
            if has_drops:
                units, owners = dropped[run, :, None], design.owners[columns[run, None]]
                marks = batch.per_coefficient((units == owners) & (units >= 0))
                costs[run] = batch.fitted(fits).drop_costs(marks)
        solutions = joined(found)
        bounds = self.misfit(solutions.residual_deviance[:, None] + costs)
        is_sure = np.isfinite(bounds) & np.not_equal(solutions.note, Note.UNCONVERGED)[:, None]
        return self.score(members, solutions), np.where(is_sure, bounds, -np.inf)

    def loss_of_deviance(self, residual: np.ndarray, sizes: Counts, ranks: Counts) -> np.ndarray:
        """The loss of models with these residual deviances."""
        return self.loss(self.misfit(residual), sizes, ranks)


class GLMFoldEngine(LinearFoldEngine):
    """Under cross-validation, each model is fitted to each fold."""

    name = "glm"
    solver_type = GLMSolver

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        self.first_batch = max(1, _FIRST_ROWS // len(problem.rows.y))
