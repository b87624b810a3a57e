"""The engines for `LogisticRegression`, `PoissonRegressor`, `GammaRegressor` and other GLMs."""

from functools import cached_property

import numpy as np

from ..._data.subsets import Subset
from ..._numerics.rounding import CLEAR_EIGENVALUE
from ..._objectives.criteria import Counts, Criterion
from ..._objectives.cross_validation import CrossValidation
from ..._problem.problem import Problem
from ..linear.engine import LinearEngine, LinearFoldEngine
from .solver import GLMSolver

_FIRST_ROWS = 20_000
"""Rows times models in the first batch."""
_UNINVOLVED = 1e-20
"""A column with less of its square than this in the null space is in no dependence."""
_PRODUCTS_FOR_STARTS = 3e10
"""What the default starts of a swap search may cost together: two or three seconds."""
_PASSES_IN_A_MOVE, _PASSES_IN_A_FOLD = 2, 10
"""About the passes that a move costs: under a criterion, and on each fold."""


class GLMEngine(LinearEngine):
    """Under a criterion, each model is fitted to all the rows."""

    name = "glm"
    solver_type = GLMSolver
    solver: GLMSolver

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        self.first_batch = max(1, _FIRST_ROWS // len(problem.rows.y))

    def affordable_starts(self, typical: Subset) -> int:
        return _affordable_starts(self, typical, _PASSES_IN_A_MOVE)

    def max_deviance(self, loss: Counts, sizes: Counts, ranks: Counts) -> np.ndarray:
        """The residual deviance above which such models have more than this loss."""
        misfits = self.max_misfit(loss, sizes, ranks) + self.tolerance(0.0)
        if not self.solver.model.family.has_scale:
            return misfits - self.misfit(np.zeros(1))
        wanted, places = np.unique(misfits, return_inverse=True)
        logs = np.full(len(wanted), 512.0)  # By bisection from above, to the last digits.
        with np.errstate(all="ignore"):
            for step in 512 * 0.5 ** np.arange(50):
                logs -= step * (self.misfit(np.exp(logs - step)) > wanted)
        return np.where(np.isfinite(wanted), np.exp(logs), wanted)[places].reshape(misfits.shape)

    @cached_property
    def is_independent(self) -> np.ndarray:
        """For the intercept and each column, whether it is known to be outside the others' span."""
        whole = self.whole
        is_known = np.full(whole.p + 1, whole.is_full_rank)
        if whole.is_tall and not whole.is_full_rank:
            values, vectors = np.linalg.eigh(whole.gram[: whole.p, : whole.p])
            is_known[1:] = (vectors[:, values < CLEAR_EIGENVALUE] ** 2).sum(axis=1) < _UNINVOLVED
        return is_known


class GLMFoldEngine(LinearFoldEngine):
    """Under cross-validation, each model is fitted to each fold."""

    name = "glm"
    solver_type = GLMSolver
    solver: GLMSolver

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        self.first_batch = max(1, _FIRST_ROWS // len(problem.rows.y))

    def affordable_starts(self, typical: Subset) -> int:
        return _affordable_starts(self, typical, _PASSES_IN_A_FOLD * self.objective.n_folds)


def pass_cost(engine: GLMEngine | GLMFoldEngine, subset: Subset) -> int:
    """About the products in one pass over the rows for a neighbour of this subset.

    A factor costs as much as a few columns, and a row's own functions as much as twenty.
    """
    design = engine.problem.design
    width = len(design.fixed) + np.minimum(design.widths[list(subset)], 8).sum() + 20
    return len(engine.solver.y) * int(width) * engine.solver.n_predictors**2


def _affordable_starts(engine: GLMEngine | GLMFoldEngine, typical: Subset, passes: float) -> int:
    """A random start takes about as many steps as it has units, and each weighs every swap."""
    size, n_units = len(typical), engine.problem.design.n_units
    cost = (size + 1) ** 2 * (n_units - size + 1) * passes * pass_cost(engine, typical)
    return min(engine.n_starts, 1 + int(_PRODUCTS_FOR_STARTS / cost))
