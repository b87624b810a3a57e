"""The solver for `LinearRegression` and `Ridge`."""

import numpy as np

from ..._data.subsets import Subset
from ..._models.families import GAUSSIAN
from ..._models.linear import LinearModel
from ..._numerics import Moments, fit_least_squares
from ..._terms.design import Design
from ..linear.solver import LinearSolver, Solutions


class LeastSquaresSolver(LinearSolver):
    """Solves from the columns' inner products, without reading the rows again."""

    @classmethod
    def solves(cls, model: LinearModel) -> bool:
        return model.family == GAUSSIAN

    def _working_target(self) -> np.ndarray:
        y = self.rows.y.astype(np.float64)
        return y if self.rows.offset is None else y - self.rows.offset

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        penalty = self.penalty(moments) if self.model.ridge else None
        fits = fit_least_squares(moments, columns, penalty, coef=coef, units=self.units(moments))
        scale = moments.scale[moments.p]
        intercept = np.full((len(columns), 1), moments.centre[moments.p])
        return Solutions(fits.rss * scale**2, fits.coef[:, None] * scale, intercept)

    def affordable_starts(self, design: Design, typical: Subset, n_passes: int, work: float) -> int:
        """How many starts of a swap search take about this `work`, in nanoseconds on one core.

        Each wrong unit of a random start takes a step, and each step so many passes of updates.
        """
        n_columns = len(design.fixed) + design.widths[list(typical)].sum() + 1
        n_steps = len(typical) * (1 - len(typical) / design.n_units) + 3
        each = n_passes * n_steps * n_columns * self.whole.p * (20 + n_columns / 5)
        return 1 + int(work / each)

    def first_batch(self, *, reads_rows: bool) -> int:
        """How many models are sure to be quick, if scoring each does or does not read the rows."""
        return 4096 if self.whole.is_tall and not reads_rows else max(1, 500_000 // len(self.y))
