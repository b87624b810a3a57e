"""Fit Cox models, and bound the deviances of their subsets.

Each event takes log Σ exp(η) over its risk set from the log-likelihood. For any weights q on that
set, log Σ exp(η) >= Σ q η - Σ q log q. Take q = p (1 + u), where p are a fit's own weights and u is
what a step d of the coefficients adds to η, less its mean under p. With the gradient g and the
information H at that fit's coefficients b, and λ = g - H d, summing over the events gives

    loglik(b') <= loglik(b) + λ'(b' - b) + c(m) d'H d

for every b', as long as no u is below -m >= -1. Here c(m) = ((1 - m) log(1 - m) + m) / m², which
rises from 1/2 to 1, is the most that (1 + u) log(1 + u) - u can be, over u². If λ is zero but for
the dropped columns, the right side is the same for all the subset's b', and so bounds its fit.
"""

import numpy as np
from scipy import sparse
from scipy.special import xlog1py

from ..._data.rows import Rows
from ..._models.fitting import repeated_rows
from ..._models.likelihood_model import CoxModel
from ..._models.statsmodels.newton import maximise
from ..._models.survival import FollowUp, PartialLikelihood, RiskSets
from ..._numerics import Matrix, Moments, dense
from ..likelihood.newton import Expansions, Maxima
from ..likelihood.solver import Block, LikelihoodSolver
from .sweep import plan_sweep

_SHARES = np.array([0.5, 0.7, 0.85, 1.0])
"""The shares of the longest valid step that are tried."""
_LEAST_MOVE = 1e-4
"""c(m) is taken at no less than this, where it still has its digits."""
_MOST_CONDITION = 1e8
"""Past this condition number of the information, a solved step leaves too large a λ."""
_SLACK = 1e-5
"""Taken off each bound, for that rounding and the sums'."""


class CoxSolver(LikelihoodSolver):
    """It sees only differences between rows that are at risk together."""

    model_type = CoxModel
    n_shared = n_intercepts = 0
    can_separate = True

    def __init__(self, matrix: Matrix, rows: Rows, model: CoxModel) -> None:
        if rows.sample_weight is not None:
            repeats = repeated_rows(rows.sample_weight, "PHReg")
            matrix, rows = matrix[repeats], rows[repeats]
        self._sets, self._efron = RiskSets(FollowUp.of(rows)), model.efron
        self._offset = np.zeros(len(rows.y)) if rows.offset is None else rows.offset
        self._sweep, self.order = plan_sweep(self._sets, self._offset, efron=model.efron)
        contrasts = self._sets.contrasts(matrix)
        contrasts = sparse.csc_array(contrasts) if sparse.issparse(contrasts) else contrasts
        shift = dense(matrix[self._sets.rows[-1:]])[0]
        self.moments = Moments(
            contrasts, np.zeros(contrasts.shape[0]), None, centred=True, shift=shift
        )
        self.centres = np.zeros(matrix.shape[1] + 1)
        self.n_observations = float(self._sets.event.sum())

    def guess(self) -> np.ndarray:
        return np.empty(0)

    def expand(self, block: Block, params: np.ndarray) -> Expansions:
        from .kernel import expand

        found = Expansions.blank(params)
        expand(self._sweep, block.X, block.places, *found)
        return found

    def climb(self, block: Block, starts: np.ndarray) -> Maxima:
        """Where running sums lose their digits, the plain likelihood takes over."""
        found = super().climb(block, starts)
        for model in np.flatnonzero(~found.converged):
            places = block.places[model]
            width = np.count_nonzero(places >= 0)
            X = np.zeros((len(self._offset), width))
            X[self._sets.rows[self.order]] = block.X[places[:width]].T
            likelihood = PartialLikelihood(self._sets, X, self._offset, efron=self._efron)
            params, value, converged = maximise(likelihood, np.zeros(width))
            found.params[model, :width], found.values[model] = params, value
            found.converged[model], found.last.values[model] = converged, np.nan
            gradient, information = likelihood.derivatives(params)
            found.last.gradients[model, :width] = gradient
            found.last.informations[model, :width, :width] = information
        return found

    def least_rises(self, block: Block, found: Maxima, dropped: np.ndarray) -> np.ndarray:
        from .kernel import fill_shortfalls

        params, values, gradients, informations = found.last
        is_sure = found.converged & np.isfinite(values)
        identity = np.eye(params.shape[1])
        informations = np.where(is_sure[:, None, None], informations, identity)
        # Scaled to a unit diagonal, a level that is on its way to infinity is no obstacle.
        sizes = np.sqrt(np.abs(informations.diagonal(0, 1, 2)))
        scales = sizes[:, None] * sizes[:, :, None]
        correlations = np.nan_to_num(informations / scales)
        is_sure &= np.linalg.eigvalsh(correlations)[:, 0] > 1 / _MOST_CONDITION
        covariances = (
            np.linalg.inv(np.where(is_sure[:, None, None], correlations, identity)) / scales
        )

        # Newton's step, which is tiny, and then Wald's for each drop.
        multipliers = _wald_multipliers(covariances, params, dropped)
        pulls = np.concatenate([gradients[:, None], -multipliers], axis=1)
        steps = np.where(is_sure[:, None, None], pulls @ covariances, 0.0)
        moves = np.zeros(steps.shape[:2])
        fill_shortfalls(self._sweep, block.X, block.places, params, steps, moves)
        lengths = np.sqrt(np.abs(np.vecdot(steps, pulls)))[..., None]
        moves, walds = np.maximum(moves, 0)[..., None], np.vecdot(multipliers, params[:, None])

        t = np.minimum((1 - moves[:, :1]) / moves[:, 1:], 1) * _SHARES
        m = np.clip(moves[:, :1] + t * moves[:, 1:], _LEAST_MOVE, 1)
        costs = (xlog1py(1 - m, -m) + m) / m**2 * (lengths[:, :1] + t * lengths[:, 1:]) ** 2
        gains = np.where(t > 0, t * walds[..., None] - costs, 0).max(axis=2)
        rises = 2 * (gains + (found.values - values)[:, None]) - _SLACK
        return np.where(is_sure[:, None] & (rises > 0), rises, 0.0)


def _wald_multipliers(
    covariances: np.ndarray, params: np.ndarray, dropped: np.ndarray
) -> np.ndarray:
    """For each drop (B, D, k), the λ whose step takes the dropped coefficients to zero."""
    multipliers = dropped * (params / covariances.diagonal(0, 1, 2))[:, None]
    for model, drop in zip(*np.nonzero(dropped.sum(axis=2) > 1), strict=True):
        own = np.flatnonzero(dropped[model, drop])
        multipliers[model, drop, own] = np.linalg.solve(
            covariances[model][own[:, None], own], params[model, own]
        )
    return multipliers
