"""The solver for logistic, Poisson, gamma and other generalised linear models."""

from collections.abc import Iterator

import numpy as np

from ..._data.rows import Rows
from ..._models.families import GAUSSIAN
from ..._models.linear import LinearModel
from ..._numerics import BLOCK, Moments
from ..linear.solver import LinearSolver, Solutions
from .batch import KERNELS, GLMBatch
from .plain import fit_plainly


class GLMSolver(LinearSolver):
    """Newton's method: compiled where the family has a loop over the rows, and else in NumPy."""

    @classmethod
    def solves(cls, model: LinearModel) -> bool:
        return model.family != GAUSSIAN

    @property
    def is_compiled(self) -> bool:
        """Whether the family has a compiled loop."""
        return type(self.model.family) in KERNELS

    def _working_target(self) -> np.ndarray:
        y = self.rows.y
        y = np.unique(y, return_inverse=True)[1] if self.model.family.has_classes else y
        return y.astype(np.float64)

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        if not self.is_compiled:
            return joined([self._solve_plainly(moments, each) for each in columns])
        batches = (
            GLMBatch(self, moments, columns[run]) for run in self.runs(columns, len(columns))
        )
        return joined([batch.solutions(batch.fit(coef=coef)) for batch in batches])

    def _solve_plainly(self, moments: Moments, columns: np.ndarray) -> Solutions:
        family, used, offset = self.model.family, moments.rows, self.rows.offset
        rows = Rows(
            self.y[used], moments.weights[used], offset=None if offset is None else offset[used]
        )
        values = np.vstack(
            [np.full(len(used), self.model.intercept), moments.standardised(columns)]
        )
        start, penalty = np.zeros(len(values)), np.append(0, self.penalty(moments)[columns])
        start[0] = family.link(np.average(rows.y, weights=rows.weights))
        start[0] -= 0 if rows.offset is None else rows.offset.mean()
        coef, deviance, note = fit_plainly(
            family, values, rows, penalty, start * self.model.intercept
        )
        return Solutions(
            np.array([deviance]), coef[None, None, 1:], coef[None, :1], np.array([note])
        )

    def runs(self, columns: np.ndarray, most: int, first: int = 0) -> Iterator[slice]:
        """Runs of at `most` so many models, whose columns can be made dense together."""
        n_needed = len(np.unique(columns)) - columns.shape[1] - 2
        if len(columns) < 2 or (len(columns) <= most and n_needed * len(self.y) <= 4 * BLOCK):
            yield slice(first, first + len(columns))
        else:
            half = len(columns) // 2
            yield from self.runs(columns[:half], most, first)
            yield from self.runs(columns[half:], most, first + half)


def joined(parts: list[Solutions]) -> Solutions:
    """The solutions of several runs, end to end."""
    return Solutions(*map(np.concatenate, zip(*parts, strict=True)))
