"""Newton's method with a line search, which reports whether it reached a maximum."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

# A fit has converged when a Newton step would add this little to the log-likelihood.
_GAIN = 1e-11
# If no step helps, rounding in the log-likelihood is to blame for a predicted gain up to this.
GAIN_LOST_IN_ROUNDING = 1e-6
# Curvature below this share of the greatest is rounding.
LEAST_CURVATURE = 1e-14
# Armijo's rule: a step must deliver this share of the gain that its slope predicts.
SUFFICIENT_GAIN = 1e-4
_HALVINGS = 80
# A maximum at infinity is approached by a constant factor a step, so it takes dozens.
MAX_ITER = 200


class LogLikelihood(Protocol):
    """A function to maximise. It is NaN or minus infinity outside its domain."""

    def value(self, params: np.ndarray) -> float: ...

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and the information: minus the Hessian."""
        ...


class Maximum(NamedTuple):
    """Where the method stopped. If the supremum is a limit, `value` is that limit."""

    params: np.ndarray
    value: float
    converged: bool


def maximise(likelihood: LogLikelihood, start: np.ndarray, max_iter: int = MAX_ITER) -> Maximum:
    """Climb from `start`. No step goes down, so the result is never worse than the start."""
    params, value = start, likelihood.value(start)
    if not np.isfinite(value):
        return Maximum(params, -np.inf, False)
    for iteration in range(max_iter + 1):
        gradient, information = likelihood.derivatives(params)
        if not (np.isfinite(gradient).all() and np.isfinite(information).all()):
            break
        step = solve_uphill(information, gradient)
        gain = gradient @ step / 2
        if gain <= _GAIN:
            # The last step doubles the digits of the parameters, though the value cannot show it.
            last = likelihood.value(params + step)
            is_safe = abs(last - value) <= GAIN_LOST_IN_ROUNDING
            return Maximum(params + step, last, True) if is_safe else Maximum(params, value, True)
        if iteration == max_iter:
            break
        for length in 0.5 ** np.arange(_HALVINGS):
            trial = likelihood.value(params + length * step)
            if value + SUFFICIENT_GAIN * length * 2 * gain < trial < np.inf:
                params, value = params + length * step, trial
                break
            if length * gain < _GAIN:
                return Maximum(params, value, bool(gain <= GAIN_LOST_IN_ROUNDING))
        else:
            break
    return Maximum(params, value, False)


def highest(maxima: Iterable[Maximum]) -> Maximum:
    """The best of several climbs. Between equals, it is one that converged."""
    return max(maxima, key=lambda each: each.value + each.converged * GAIN_LOST_IN_ROUNDING)


def solve_uphill(information: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Newton's step, turned uphill along any direction in which the function is convex."""
    if not gradient.any():
        return gradient
    curvatures, directions = np.linalg.eigh(information)
    curvatures = np.abs(curvatures)
    curvatures = np.maximum(curvatures, LEAST_CURVATURE * curvatures.max() or 1.0)
    return directions @ (gradient @ directions / curvatures).T


# A complex step subtracts nothing, so it can be far below the rounding of its argument.
_COMPLEX_STEP = 1e-30
# The Hessian only steers, so a forward difference of exact gradients is accurate enough.
_FORWARD_STEP = 1e-6


def differentiate(
    function: Callable[..., np.ndarray], arguments: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The first and second derivatives of an elementwise analytic function, by argument.

    The first are exact to rounding: f'(x) = Im f(x + ih) / h for a tiny h.
    """

    def slope(at: list[np.ndarray], index: int) -> np.ndarray:
        moved = [each + 1j * _COMPLEX_STEP if i == index else each for i, each in enumerate(at)]
        return function(*moved).imag / _COMPLEX_STEP

    count = len(arguments)
    first = np.array([slope(arguments, index) for index in range(count)])
    second = np.empty((count, *first.shape))
    for outer in range(count):
        ahead = [each + _FORWARD_STEP * (i == outer) for i, each in enumerate(arguments)]
        for inner in range(outer + 1):
            change = (slope(ahead, inner) - first[inner]) / _FORWARD_STEP
            second[outer, inner] = second[inner, outer] = change
    return first, second
