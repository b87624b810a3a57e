"""Fit negative binomial regressions, with coefficients and dispersion in one Newton step."""

from functools import cached_property

import numpy as np
from scipy.special import gammaln, xlogy

from ..._data.rows import Rows
from ..._models.likelihood_model import NegativeBinomialModel
from ..._models.statsmodels.likelihoods.counts import LEAST_EXCESS, VANISHED
from ..._numerics import Matrix
from ..likelihood.newton import Expansions, Maxima
from ..likelihood.solver import Block, RowwiseSolver

_NEAR = 2.0
"""A start's log(alpha) is kept if it is no further than this below that of the empty model."""
_POISSON_LIKE = 1e-6
"""A fit whose variance exceeds Poisson's by no more than this share has reached that limit."""


class DispersionSolver(RowwiseSolver):
    """The shared parameters are log(alpha) and the intercept.

    The likelihood is not concave in alpha. It may have a maximum at Poisson's limit and another
    inside, so both are sought unless no Poisson model could do as well.
    """

    model_type = NegativeBinomialModel
    n_shared = 2

    def __init__(self, matrix: Matrix, rows: Rows, model: NegativeBinomialModel) -> None:
        from .kernel import Tally

        super().__init__(matrix, rows, model)
        y, weights = self.rows.y, self.rows.weights
        distinct, places = np.unique(y, return_inverse=True)
        totals = np.bincount(places, weights)
        constant = -float(totals @ gammaln(distinct + 1))
        self._tally = Tally(y, weights, self.offset, distinct, totals, constant)
        self._typical = np.average(y, weights=weights)

    def guess(self) -> np.ndarray:
        y, weights, offset = self._tally[:3]
        intercept = np.log(weights @ y / (weights @ np.exp(offset)))
        mean = np.exp(intercept + offset)
        excess = max(weights @ (y - mean) ** 2 / (weights @ y) - 1, LEAST_EXCESS)
        return np.array([np.log(excess / self._typical), intercept])

    def expand(self, block: Block, params: np.ndarray) -> Expansions:
        from .kernel import expand

        found = Expansions.blank(params)
        expand(self._tally, block.X, block.places, *found)
        return found

    def climb(self, block: Block, starts: np.ndarray) -> Maxima:
        # Near Poisson's limit the likelihood is too flat to leave, so a climb comes from above.
        highest = max(self.empty.params[0, 0], np.log(LEAST_EXCESS / self._typical))
        starts[starts[:, 0] < highest - _NEAR, 0] = highest
        found = super().climb(block, starts)
        is_inside = np.exp(found.params[:, 0]) * self._typical > _POISSON_LIKE
        is_beatable = is_inside & (found.values < self._poisson_ceiling)
        if len(models := np.flatnonzero(is_beatable)):
            limits = found.params[models]
            limits[:, 0] = VANISHED
            found.improve(models, super().climb(block.of_models(models), limits))
        return found

    @cached_property
    def _poisson_ceiling(self) -> float:
        """A log-likelihood that no subset's Poisson model exceeds."""
        if self.full is not None:
            start = np.append(VANISHED, self.full.params[0, 1:])
            poisson = super().climb(self.block(np.arange(self.moments.p)[None]), start[None])
            if poisson.converged[0]:
                return float(poisson.values[0])
        *_, distinct, totals, constant = self._tally
        return float(totals @ (xlogy(distinct, distinct) - distinct)) + constant
