"""The engine for `LinearRegression` and `Ridge` under cross-validation."""

from functools import cached_property

import numpy as np

from ..._data.subsets import Subset
from ..._numerics import Moments, in_blocks
from ..._objectives.cross_validation import CrossValidation
from ..._problem.problem import Problem
from ..linear.engine import LinearFoldEngine
from .solver import LeastSquaresSolver

_START_WORK = 4e9
"""The default starts of a swap search aim at a few seconds in all."""
_CANCELLED = 1e-4
"""A quadratic form below this share of its terms has lost digits, and is computed from the rows."""


class LeastSquaresFoldEngine(LinearFoldEngine):
    """A fold's sum of squared test errors is a quadratic form in the coefficients."""

    name, n_starts = "least_squares", 100
    solver_type = LeastSquaresSolver
    solver: LeastSquaresSolver

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        self.first_batch = self.solver.first_batch(reads_rows=self.metric.from_squares is None)

    def affordable_starts(self, typical: Subset) -> int:
        design, n_passes = self.problem.design, 2 * self.objective.n_folds
        return min(
            self.n_starts, self.solver.affordable_starts(design, typical, n_passes, _START_WORK)
        )

    @cached_property
    def testing(self) -> list[Moments]:
        """The moments of each fold's test rows."""
        return [
            self.recoded.get(fold) or self.solver.moments_of(test, like=self.training[fold])
            for fold, (_, test) in enumerate(self.objective.folds)
        ]

    @cached_property
    def _test_scales(self) -> np.ndarray:
        """For each fold: what turns a sum of squares into a mean error, and the variance of y."""
        y, weights = self.problem.target, self.whole.weights
        factors = [each.scale[each.p] ** 2 / each.total_weight for each in self.testing]
        return np.array([factors, [_variance(y[t], weights[t]) for _, t in self.objective.folds]])

    def score_squares(self, folds: int | slice, squares: np.ndarray) -> np.ndarray:
        """Scores from the test rows' sums of squared standardised errors. Folds come first."""
        assert self.metric.from_squares is not None
        factors, variances = self._test_scales[:, folds]
        shape = (-1,) + (1,) * (squares.ndim - 1)
        error = np.maximum(squares, 0) * factors.reshape(shape)
        return self.metric.from_squares(error, variances.reshape(shape))

    def _score_fits(
        self, fold: int, columns: np.ndarray, coef: np.ndarray, intercept: np.ndarray
    ) -> np.ndarray:
        test = self.testing[fold] if self.metric.from_squares else None
        if test is None or not test.is_tall or test.is_constant[test.p]:
            return super()._score_fits(fold, columns, coef, intercept)
        with_y = np.column_stack([columns, np.full(len(columns), test.p)])
        residual = np.vstack([coef[:, 0].T / test.scale[test.p], np.full(len(columns), -1)])
        squares = np.empty(len(columns))
        for block in in_blocks(len(columns), test.cost(len(residual)), 1 << 17):
            gram, part = test.gram_blocks(with_y[block]), residual[:, block]
            squares[block] = np.einsum("ib,ib->b", np.einsum("ijb,jb->ib", gram, part), part)
        scores = self.score_squares(fold, squares)
        terms = np.einsum("ib,ib,bi->b", residual, residual, test.gram.diagonal()[with_y])
        if len(rough := np.flatnonzero(squares < _CANCELLED * terms)):
            scores[rough] = super()._score_fits(fold, columns[rough], coef[rough], intercept[rough])
        return scores


def _variance(values: np.ndarray, weights: np.ndarray) -> float:
    deviations = values - values @ weights / weights.sum()
    return float(deviations**2 @ weights / weights.sum())
