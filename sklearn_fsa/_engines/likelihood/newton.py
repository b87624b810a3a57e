"""Newton's method with a line search, for a batch of models at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._models.statsmodels.newton import (
    GAIN_LOST_IN_ROUNDING,
    LEAST_CURVATURE,
    MAX_ITER,
    SUFFICIENT_GAIN,
    solve_uphill,
)

_ERROR = 1e-10
"""The error allowed in a log-likelihood."""
_SAFE_MOVE = 10.0
"""A failed step is cut faster while it may move a row's predictor by more than this."""


class Expansions(NamedTuple):
    """The log-likelihoods of B models of K padded parameters, to second order."""

    params: np.ndarray
    values: np.ndarray
    """NaN where it could not be computed."""
    gradients: np.ndarray
    informations: np.ndarray
    """Minus the Hessians. Padding has a 1 on the diagonal."""

    @classmethod
    def blank(cls, params: np.ndarray) -> "Expansions":
        """Room for a kernel to fill."""
        count, width = params.shape
        identities = np.zeros((count, width, width))
        identities.reshape(count, -1)[:, :: width + 1] = 1
        return cls(params, np.empty(count), np.zeros((count, width)), identities)


class Maxima(NamedTuple):
    """Where each model's climb ended."""

    params: np.ndarray
    values: np.ndarray
    converged: np.ndarray
    last: Expansions
    """At the point from which the last, short step was taken."""

    def improve(self, models: np.ndarray, others: "Maxima") -> None:
        """For these models, adopt the `others` where they are higher or alone in converging."""
        ours = self.values[models] + self.converged[models] * GAIN_LOST_IN_ROUNDING
        is_better = ~(others.values + others.converged * GAIN_LOST_IN_ROUNDING <= ours)
        is_better &= ~np.isnan(others.values)
        for own, other in zip((*self[:3], *self.last), (*others[:3], *others.last), strict=True):
            own[models[is_better]] = other[is_better]


def maximise_each(
    expand: Callable[[np.ndarray, np.ndarray], Expansions],
    starts: np.ndarray,
    extents: np.ndarray,
    *,
    polishes: bool,
) -> Maxima:
    """Climb from each start. `expand` takes some models' numbers and their parameters.

    A parameter's extent is the most that a unit of it moves any row's predictor. The third
    derivative along a step is at most the second times that movement, which bounds the error of the
    gain that the step predicts. So the last step is taken without a pass over the rows. If it
    `polishes`, that step is so short that the parameters are as accurate as the value.
    """
    active = np.arange(len(starts))
    at = expand(active, starts.copy())
    found = Maxima(at.params.copy(), at.values.copy(), np.zeros(len(starts), bool), at)
    active, lengths = active[np.isfinite(at.values)], np.ones(len(starts))
    for _ in range(2 * MAX_ITER):
        gradients = at.gradients[active]
        steps = solve_each(at.informations[active], gradients)
        gains, moves = np.vecdot(gradients, steps) / 2, np.vecdot(np.abs(steps), extents[active])
        is_close = gains * (1 if polishes else np.minimum(moves, 1)) <= _ERROR
        is_done = is_close | ~(lengths[active] * gains > _ERROR)
        if is_done.any():
            done, is_taken = active[is_done], (is_close & (moves < 1))[is_done]
            found.params[done] = at.params[done] + is_taken[:, None] * steps[is_done]
            found.values[done] = at.values[done] + is_taken * gains[is_done]
            found.converged[done] = (is_close | (gains <= GAIN_LOST_IN_ROUNDING))[is_done]
            active, steps, gains, moves = (part[~is_done] for part in (active, steps, gains, moves))
        if not len(active):
            return found
        length = lengths[active]
        trial = expand(active, at.params[active] + length[:, None] * steps)
        is_higher = trial.values > at.values[active] + SUFFICIENT_GAIN * length * 2 * gains
        for kept, new in zip(at, trial, strict=True):
            kept[active[is_higher]] = new[is_higher]
        lengths[active] = np.where(
            is_higher, 1, np.clip(_SAFE_MOVE / moves, length / 16, length / 2)
        )
    found.params[active], found.values[active] = at.params[active], at.values[active]
    return found


def solve_each(informations: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Newton's steps, which go uphill even where an information is not positive definite."""
    ridges = LEAST_CURVATURE * np.trace(informations, axis1=1, axis2=2)
    steadied = informations + ridges[:, None, None] * np.eye(gradients.shape[1])
    try:
        np.linalg.cholesky(steadied)
    except np.linalg.LinAlgError:
        return np.array(list(map(solve_uphill, np.nan_to_num(informations), gradients)))
    return np.linalg.solve(steadied, gradients[..., None])[..., 0]
