"""Fit binomial regressions with the logit, probit or complementary log-log link."""

import numpy as np

from ..._data.rows import Rows
from ..._models.families import log_binomial_coefficients
from ..._models.likelihood_model import BinomialModel
from ..._numerics import Matrix
from ..likelihood.newton import Expansions
from ..likelihood.solver import Block, RowwiseSolver


class BinomialSolver(RowwiseSolver):
    """y is two labels, or two columns of counts. The intercept is the shared parameter."""

    model_type = BinomialModel
    n_shared, can_separate = 1, True

    def __init__(self, matrix: Matrix, rows: Rows, model: BinomialModel) -> None:
        from .kernel import LINKS, Outcomes

        super().__init__(matrix, rows, model)
        counts, constant = outcome_counts(self.rows.y), 0.0
        if rows.y.ndim > 1:
            constant = float(self.rows.weights @ log_binomial_coefficients(counts))
        successes, failures = np.ascontiguousarray(counts.T * self.rows.weights)
        self._trials = Outcomes(LINKS.index(model.link), successes, failures, self.offset, constant)

    @classmethod
    def informative(cls, rows: Rows) -> np.ndarray:
        return rows.y.any(axis=1) if rows.y.ndim > 1 else super().informative(rows)

    @classmethod
    def can_fit(cls, rows: Rows) -> bool:
        return bool(outcome_counts(rows.y).any(axis=0).all())

    def guess(self) -> np.ndarray:
        return np.array([-self.offset.mean()])

    def expand(self, block: Block, params: np.ndarray) -> Expansions:
        from .kernel import expand

        found = Expansions.blank(params)
        expand(self._trials, block.X, block.places, *found)
        return found


def outcome_counts(y: np.ndarray) -> np.ndarray:
    """Each row's successes and failures. Of two labels, the later one is the success."""
    if y.ndim > 1:
        return y.astype(float)
    return np.eye(2)[1 - np.unique(y, return_inverse=True)[1]]
