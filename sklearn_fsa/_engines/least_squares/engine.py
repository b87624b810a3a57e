"""The engine for `LinearRegression` under a criterion."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._data.subsets import Members, Subset, pack
from ..._models.families import GAUSSIAN
from ..._numerics import in_blocks, leverages
from ..._objectives.criteria import Counts, Criterion, Sample
from ..._objectives.misfits import Misfit, press
from ..._problem.problem import Problem
from ..linear.engine import LinearEngine
from ..linear.solver import Solutions
from .solver import LeastSquaresSolver

_START_WORK = 1.2e9
"""The default starts of a swap search aim at about a second in all."""


class LeastSquaresEngine(LinearEngine):
    """Its screen and its trees work in *shares*: residual sums of squares over y's own."""

    name, n_starts = "least_squares", 100
    solver_type = LeastSquaresSolver
    solver: LeastSquaresSolver

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        self.design, self.total = problem.design, self.whole.scale[self.whole.p] ** 2
        self.first_batch = self.solver.first_batch(reads_rows=self.objective.misfit is Misfit.PRESS)

    def affordable_starts(self, typical: Subset) -> int:
        return min(
            self.n_starts, self.solver.affordable_starts(self.design, typical, 1, _START_WORK)
        )

    @cached_property
    def sample(self) -> Sample:
        criterion, sample = self.objective, replace(super().sample, total=self.total)
        if not criterion.needs_scale or criterion.scale is not None:
            return replace(sample, scale=criterion.scale or 1.0)
        everything = pack([tuple(range(self.design.n_units))])
        (rank,), _ = self.redundancy.ranks(everything)
        fit = self.solver.solve(self.whole, self.design.columns_of(everything), coef=False)
        residual_df = self.whole.total_weight - rank - sample.n_intercepts
        return replace(sample, scale=criterion.common_scale(fit.residual_deviance[0], residual_df))

    def misfit(self, residual_deviance: np.ndarray) -> np.ndarray:
        if self.objective.misfit is Misfit.RSS:
            return residual_deviance
        return GAUSSIAN.deviance(residual_deviance, self.whole.total_weight, 0.0)

    def _misfits(self, members: Members, solutions: Solutions) -> np.ndarray:
        if self.objective.misfit is not Misfit.PRESS:
            return super()._misfits(members, solutions)
        columns = self.design.columns_of(members)
        blocks = in_blocks(len(columns), len(self.solver.y) * (columns.shape[1] + 1))
        return np.concatenate([self._press(columns[block]) for block in blocks])

    def _press(self, columns: np.ndarray) -> np.ndarray:
        solver, whole = self.solver, self.whole
        _, coef, intercept, _ = solver.solve(whole, columns)
        fitted = solver.predict(whole, whole.rows, columns, coef, intercept)[..., 0]
        leverage = leverages(whole, columns, centred=solver.model.intercept)
        value = press(self.problem.target - fitted, leverage, self.problem.rows)
        return np.maximum(value, whole.floor * self.total)

    def misfit_of_shares(self, shares: np.ndarray) -> np.ndarray:
        """The misfit of fits that leave these shares."""
        return self.misfit(np.maximum(shares, self.whole.floor) * self.total)

    def scores_of_shares(self, shares: np.ndarray, sizes: Counts, ranks: Counts) -> np.ndarray:
        """Their records."""
        return self.scores(self.misfit_of_shares(shares), sizes, ranks)

    def loss_of_shares(self, shares: np.ndarray, sizes: Counts, ranks: Counts) -> np.ndarray:
        """Their losses."""
        return self.loss(self.misfit_of_shares(shares), sizes, ranks)

    def max_share(self, loss: Counts, sizes: Counts, ranks: Counts) -> np.ndarray:
        """The inverse of `loss_of_shares`. It is -inf where not even an exact fit would do."""
        misfit = self.max_misfit(loss, sizes, ranks)
        if self.objective.misfit is Misfit.RSS:
            shares = misfit / self.total
        else:
            with np.errstate(over="ignore"):
                shares = np.exp((misfit - self.misfit(self.total)) / self.sample.n)
        return np.where(shares < self.whole.floor, -np.inf, shares)
