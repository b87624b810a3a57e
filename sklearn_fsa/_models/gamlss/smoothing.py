"""Choose smoothness by marginal likelihood, in Laplace's approximation.

At the optimum, each penalty's `cost` in the fit equals the degrees of freedom that it leaves
`free`. The update of Wood and Fasiolo (2017) multiplies a smoothing parameter by their ratio.
Newton's method on the logs of those ratios has the same solution, and is much faster.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LARGEST_STEP = 2.5
_FLATTEST = 0.01
_RANGE = 30.0
_TINY = 1e-100
_TOLERANCE = 1e-4


@dataclass
class Smoothing:
    """The logs of the smoothing parameters, of shape (models, penalties), and how they move."""

    level: np.ndarray
    origin: np.ndarray
    last_step: np.ndarray
    damping: np.ndarray

    @classmethod
    def start(cls, penalties: np.ndarray, information: np.ndarray) -> Self:
        """Let each penalty match the `information` (models, coefficients) in a typical column."""
        applies = penalties > 0
        ratios = np.log(np.where(applies, information[:, None] / penalties, 1.0))
        level = ratios.sum(axis=2) / np.maximum(applies.sum(axis=2), 1)
        return cls(level, level.copy(), np.zeros(level.shape), np.ones(level.shape))

    def __getitem__(self, models: np.ndarray) -> Self:
        return type(self)(*(part[models] for part in vars(self).values()))

    def shrinkage(self, penalties: np.ndarray) -> np.ndarray:
        """The diagonal of each model's whole penalty."""
        return (np.exp(self.level)[:, None] @ penalties)[:, 0]

    def update(self, penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Take one step, and return whether each model's smoothness had already settled."""
        step, free = _newton_step(np.exp(self.level)[..., None] * penalties, coef, covariance)
        is_settled = np.abs(step) * np.minimum(free, 1) < _TOLERANCE
        # The step ignores that the weights depend on the fit, so it can overshoot.
        reverses = step * self.last_step < -0.5 * self.last_step**2 / self.damping
        self.damping = np.where(reverses, self.damping / 2, np.minimum(self.damping * 1.2, 1))
        moved = self.level + self.damping * step
        level = np.clip(moved, self.origin - _RANGE, self.origin + _RANGE)
        self.last_step, self.level = level - self.level, level
        return (is_settled | (level != moved)).all(axis=1)

    def df(self, penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Each coefficient's effective degrees of freedom, with the cost of choosing smoothness.

        That cost is the first-order one of Wood, Pya and Säfken (2016), within their upper bound.
        """
        weighted, shrinkage = np.exp(self.level)[..., None] * penalties, self.shrinkage(penalties)
        shrunk = np.einsum("mii->mi", covariance) * shrinkage
        bounds = np.maximum(shrunk - (shrinkage[:, None] @ covariance**2)[:, 0] * shrinkage, 0)
        free, cost, moves, inverse = _curvature(weighted, coef, covariance)
        pulls = weighted * coef[:, None]
        shifts = pulls @ covariance  # How the coefficients move with the log of each parameter.
        changes = _inner(shifts, pulls) - _inner(shifts * shrinkage[:, None], shifts)
        extra = 2 * (_scaled(changes, np.maximum(free, cost), moves) * inverse).sum(axis=(1, 2))
        share = np.minimum(extra / (bounds.sum(axis=1) + _TINY), 1)
        return 1 - shrunk + share[:, None] * bounds


def _newton_step(
    penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A step towards log(free / cost) = 0 for each of the weighted penalties, and `free`."""
    free, cost, moves, inverse = _curvature(penalties, coef, covariance)
    size = np.sqrt(np.maximum(free, cost))
    step = (inverse @ (moves * size * np.log(free / cost))[..., None])[..., 0] / size
    return np.clip(moves * step, -_LARGEST_STEP, _LARGEST_STEP), free


def _curvature(
    penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`free`, `cost`, whether each penalty can move, and the inverse of the scaled Hessian."""
    shares = penalties / (penalties.sum(axis=1, keepdims=True) + _TINY)
    pulls = penalties * coef[:, None]
    variances = np.einsum("mii->mi", covariance)[:, None]
    free = np.maximum((shares - penalties * variances).sum(axis=2), _TINY)
    cost = np.maximum((pulls * coef[:, None]).sum(axis=2), _TINY)
    # A smooth that has become straight, or that a model lacks, has nowhere further to go.
    moves = np.maximum(free, cost) > _TOLERANCE / 10
    overlap = _inner(shares, shares) - _inner(penalties @ covariance**2, penalties)
    slopes = _scaled(overlap, free, moves) - 2 * _scaled(
        _inner(pulls @ covariance, pulls), cost, moves
    )
    values, vectors = np.linalg.eigh(np.nan_to_num(slopes))
    return free, cost, moves, _inner(vectors / np.maximum(values, _FLATTEST)[:, None], vectors)


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right.swapaxes(1, 2)


def _scaled(matrices: np.ndarray, sizes: np.ndarray, keep: np.ndarray) -> np.ndarray:
    factors = keep / np.sqrt(sizes)
    return matrices * factors[:, None] * factors[..., None]
