"""Choose smoothness by marginal likelihood, in Laplace's approximation.

At the optimum, each penalty's `cost` in the fit equals the degrees of freedom that it leaves
`free`. The update of Wood and Fasiolo (2017) multiplies a smoothing parameter by their ratio.
Newton's method on the logs of those ratios has the same solution, and is much faster.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

# These three are in the log of a smoothing parameter.
_LARGEST_STEP = 2.5
_SHORT_STEP = 0.2
_RANGE = 30.0  # From the start. Beyond it a smooth is straight, or unpenalised.
_FLATTEST = 0.01  # The least eigenvalue allowed to the scaled Hessian, which may be indefinite.
_TINY = 1e-100  # Spares a division by zero for a penalty that a model lacks.
_TOLERANCE = 1e-4  # About the change in degrees of freedom that is not worth another step.


@dataclass
class Smoothing:
    """The logs of the smoothing parameters, of shape (models, penalties), and how they move."""

    level: np.ndarray
    origin: np.ndarray
    last_step: np.ndarray
    length: np.ndarray
    """The multiple of Newton's step that is taken."""

    @classmethod
    def start(cls, penalties: np.ndarray, information: np.ndarray) -> Self:
        """Let each penalty match the `information` (models, coefficients) in a typical column."""
        applies = (penalties > 0) & (information[:, None] > 0)  # A level may have no rows.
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
        self._adapt_length(step)
        moved = self.level + np.clip(self.length * step, -_LARGEST_STEP, _LARGEST_STEP)
        level = np.clip(moved, self.origin - _RANGE, self.origin + _RANGE)
        self.last_step, self.level = level - self.level, level
        return (is_settled | (level != moved)).all(axis=1)

    def _adapt_length(self, step: np.ndarray) -> None:
        """The step ignores that the weights depend on the fit, so it can overshoot or creep."""
        length, last = self.length, np.abs(self.last_step)
        reverses = step * self.last_step < -0.5 * last**2 / length
        creeps = (np.abs(length * step - self.last_step) < last / 3) & (last < _SHORT_STEP)
        towards_one = np.minimum(1.2 * length, np.maximum(length / 2, 1))
        shorter = np.minimum(length, 2) / 2
        self.length = np.where(reverses, shorter, np.where(creeps, 2 * length, towards_one))

    def df(self, penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Each coefficient's effective degrees of freedom, with the cost of choosing smoothness.

        That cost is the first-order one of Wood, Pya and Säfken (2016), within their upper bound.
        """
        weighted, shrinkage = np.exp(self.level)[..., None] * penalties, self.shrinkage(penalties)
        shrunk = np.einsum("mii->mi", covariance) * shrinkage
        bounds = np.maximum(shrunk - (shrinkage[:, None] @ covariance**2)[:, 0] * shrinkage, 0)
        free, cost, moves, inverse = _inverse_hessian(weighted, coef, covariance)
        gradients = weighted * coef[:, None]
        shifts = gradients @ covariance  # How the coefficients move with the log of each parameter.
        changes = _inner(shifts, gradients) - _inner(shifts * shrinkage[:, None], shifts)
        extra = 2 * (_scaled(changes, np.maximum(free, cost), moves) * inverse).sum(axis=(1, 2))
        share = np.minimum(extra / (bounds.sum(axis=1) + _TINY), 1)
        return 1 - shrunk + share[:, None] * bounds


def _newton_step(
    penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A step towards log(free / cost) = 0 for each of the weighted penalties, and `free`."""
    free, cost, moves, inverse = _inverse_hessian(penalties, coef, covariance)
    size = np.sqrt(np.maximum(free, cost))
    step = (inverse @ (moves * size * np.log(free / cost))[..., None])[..., 0] / size
    return np.clip(moves * step, -_LARGEST_STEP, _LARGEST_STEP), free


def _inverse_hessian(
    penalties: np.ndarray, coef: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`free`, `cost`, whether each penalty can move, and the inverse of the scaled Hessian."""
    shares = penalties / (penalties.sum(axis=1, keepdims=True) + _TINY)
    gradients = penalties * coef[:, None]
    variances = np.einsum("mii->mi", covariance)[:, None]
    free = np.maximum((shares - penalties * variances).sum(axis=2), _TINY)
    cost = np.maximum((gradients * coef[:, None]).sum(axis=2), _TINY)
    # A smooth that has become straight, or that a model lacks, has nowhere further to go.
    moves = np.maximum(free, cost) > _TOLERANCE / 10
    overlap = _inner(shares, shares) - _inner(penalties @ covariance**2, penalties)
    slopes = _scaled(overlap, free, moves) - 2 * _scaled(
        _inner(gradients @ covariance, gradients), cost, moves
    )
    values, vectors = np.linalg.eigh(np.nan_to_num(slopes))
    return free, cost, moves, _inner(vectors / np.maximum(values, _FLATTEST)[:, None], vectors)


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right.swapaxes(1, 2)


def _scaled(matrices: np.ndarray, sizes: np.ndarray, keep: np.ndarray) -> np.ndarray:
    factors = keep / np.sqrt(sizes)
    return matrices * factors[:, None] * factors[..., None]
