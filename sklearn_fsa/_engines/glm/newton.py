"""Newton's method for generalised linear models."""

from typing import NamedTuple, Self

import numpy as np

from ..._objectives.base import Note
from ..._runtime.jit import in_place, inlined, merged
from .cholesky import Factor, decompose, solve
from .columns import ColumnStore
from .likelihood import GLMData
from .products import fill_gradient, fill_hessian, predict
from .rows import differentiate

REGULAR, UNCONVERGED, SEPARATED = int(Note.NONE), int(Note.UNCONVERGED), int(Note.SEPARATED)
_MAX_ITERATIONS = 100
_ALIASED, _DOUBTFUL = 1e-14, 1e-10
"""A pivot below the first share of its diagonal is rounding. So may one be up to the second, and
that shows when steps bring next to nothing of what they promise."""
_STALLED = 1e-8
"""More gradient than this at an aliased column means that the variance has underflowed."""
_SMALL_GAIN, _NO_GAIN = 1e-7, 1e-12
"""Below the first, a step that still moves a predictor shows separation. The second ends a fit."""
_SETTLED = 1e-4
"""A row with less residual and variance than this can wait, in a fit that need not be close."""
_SHORT = 0.01
"""A step that has to be cut to this length did not keep its promise."""


class Quadratic(NamedTuple):
    """A model's log-likelihood to second order, about some coefficients."""

    coef: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    predictors: np.ndarray
    residuals: np.ndarray
    """(q, n): each row's gradient in its predictors, which for a canonical link is y - mean."""
    variances: np.ndarray
    """(q, q, n): the lower triangle of each row's Hessian, which is then the variance of y."""

    @classmethod
    def allocate(cls, k: int, q: int, n: int, *leading: int) -> Self:
        shapes = [(k * q,), (k * q,), (k * q, k * q), (q, n), (q, n), (q, q, n)]
        return cls._make(np.zeros((*leading, *shape)) for shape in shapes)


class Work(NamedTuple):
    """The room for one Newton step."""

    factor: Factor
    step: np.ndarray
    moves: np.ndarray
    """(q, n): what the step adds to the predictors."""
    sums: np.ndarray

    @classmethod
    def allocate(cls, X: ColumnStore, k: int, q: int) -> Self:
        moves = np.zeros((q, X.values.shape[1]))
        return cls(Factor.allocate(k * q), np.zeros(k * q), moves, np.zeros(len(X.places)))


@in_place
def fit_each(
    X: ColumnStore,
    data: GLMData,
    models: np.ndarray,
    tolerance: float,
    at: Quadratic,
    work: Work,
    latest: np.ndarray,
    coef: np.ndarray,
    deviances: np.ndarray,
    notes: np.ndarray,
) -> None:
    """Fit each padded row of columns in `models`, and leave `at` as the last fit's expansion.

    Successive models share most columns, so each starts from their `latest` coefficients.
    """
    q = len(data.coupling)
    for model in range(len(models)):
        k = 0
        while k < models.shape[1] and models[model, k] >= 0:
            k += 1
        columns = models[model, :k]
        for j in range(k * q):
            at.coef[j] = latest[columns[j // q], j % q]
        objective, gain, note = minimise(X, data, columns, tolerance, at, work)
        deviances[model], notes[model] = max(objective - gain, 0.0), note
        for j in range(k * q):
            coef[model, j] = at.coef[j] + work.step[j]
            if note == REGULAR:
                latest[columns[j // q], j % q] = coef[model, j]


@in_place
def minimise(
    X: ColumnStore, data: GLMData, columns: np.ndarray, tolerance: float, at: Quadratic, work: Work
) -> tuple[float, float, int]:
    """Improve `at.coef` until the next step, `work.step`, would save less than `tolerance`.

    Returns the penalised residual deviance, that saving and a `Note`. A start that proves bad
    gives way to the model with no columns. Under a loose tolerance, settled rows are left out of
    the expansion, so the saving bounds nothing.
    """
    q = len(data.coupling)
    coef, step = at.coef[: len(columns) * q], work.step[: len(columns) * q]
    for is_warm in (True, False):
        if not is_warm:
            for j in range(len(coef)):
                coef[j] = data.intercepts[j] if j < q else 0.0
        predict(X, columns, coef, at.predictors)
        for a in range(q):
            for i in range(len(data.offset)):
                at.predictors[a, i] += data.offset[i]
        objective, note = objective_at(data, columns, coef, at), REGULAR
        if is_warm and not objective <= data.ceiling:
            continue
        least, is_loose = _ALIASED, is_warm and tolerance > _SMALL_GAIN * data.unit
        for _ in range(_MAX_ITERATIONS):
            if is_loose:
                _forget_settled(data.weights, at)
            gain, unsolved = _newton_step(X, data, columns, least, at, work)
            if unsolved > _STALLED * data.unit or np.isnan(gain):
                break
            if is_loose and gain < tolerance:
                return objective, gain, note
            predict(X, columns, step, work.moves)
            movement = 0.0
            for a in range(q):
                movement = max(movement, largest(work.moves[a], data.weights))
            if gain <= _SMALL_GAIN * data.unit:
                # Under separation the gain vanishes while the predictors still run off.
                note = SEPARATED if movement > 0.1 else note
                if (movement < 1e-3 and gain < tolerance) or gain < _NO_GAIN * data.unit:
                    return objective, gain, note
            objective, length = _line_search(data, columns, at, work, objective, gain, movement)
            if length < _SHORT and gain < data.unit and least < _DOUBTFUL:
                least *= 100
            elif length == 0:
                break
    for j in range(len(step)):
        step[j] = 0.0
    return objective, 0.0, UNCONVERGED


@merged
def _forget_settled(weights: np.ndarray, at: Quadratic) -> None:
    """Leave out the rows that are predicted all but perfectly, as under separation."""
    if len(at.residuals) == 1:
        residual, variance = at.residuals[0], at.variances[0, 0]
        for i in range(len(weights)):
            matters = max(abs(residual[i]), variance[i]) > _SETTLED * weights[i]
            residual[i], variance[i] = residual[i] * matters, variance[i] * matters


@inlined
def largest(values: np.ndarray, weights: np.ndarray) -> float:
    """The greatest absolute value on the rows in use, or NaN. Integers compare in vectors."""
    bits = np.int64(0)
    for i in range(len(values)):
        bits = max(bits, np.float64(abs(values[i]) if weights[i] > 0 else 0.0).view(np.int64))
    return np.int64(bits).view(np.float64)


@merged
def _line_search(
    data: GLMData,
    columns: np.ndarray,
    at: Quadratic,
    work: Work,
    objective: float,
    gain: float,
    movement: float,
) -> tuple[float, float]:
    """Move along the step. Returns the new objective and the length, or 0 if none is better.

    Each step towards separation saves only 63% of what is left, but more than it promises. Such a
    step is doubled, though not so far that the separation would pass unseen.
    """
    limit = objective + 1e-11 * (data.unit + objective)
    taken, length = 0.0, 1.0
    unseen = _SMALL_GAIN / 2 if gain > _SMALL_GAIN * data.unit else _NO_GAIN / 10
    longest = np.log(gain / (unseen * data.unit))
    while length * max(movement, 1.0) > 1e-12:
        _move(at, work, len(columns), length - taken)
        taken, found = length, objective_at(data, columns, at.coef, at)
        if not found <= limit:
            length, longest = length / 2, 0.0
        elif objective - found > 1.2 * gain and movement > 0.5 and 2 * length <= longest:
            length, limit = 2 * length, found + 1e-11 * (data.unit + found)
        else:
            return found, length
    return objective, 0.0


@merged
def _move(at: Quadratic, work: Work, k: int, length: float) -> None:
    for j in range(k * len(work.moves)):
        at.coef[j] += length * work.step[j]
    for a in range(len(work.moves)):
        predictor, move = at.predictors[a], work.moves[a]
        for i in range(len(move)):
            predictor[i] += length * move[i]


@inlined
def objective_at(data: GLMData, columns: np.ndarray, coef: np.ndarray, at: Quadratic) -> float:
    """The penalised residual deviance at `at.predictors`. It fills in the rows' derivatives."""
    total = differentiate(
        data.family,
        at.predictors,
        data.responses,
        data.logs,
        data.weights,
        at.residuals,
        at.variances,
    )
    q = len(data.coupling)
    for j in range(len(columns)):
        for a in range(q):
            for b in range(q):
                ridge = data.penalty[columns[j]] * data.coupling[a, b]
                total += ridge * coef[j * q + a] * coef[j * q + b]
    return total


@merged
def penalised_gradient(
    X: ColumnStore,
    data: GLMData,
    columns: np.ndarray,
    coef: np.ndarray,
    residuals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Put the gradient at these coefficients, whose rows have these residuals, in `out`."""
    fill_gradient(X, columns, residuals, out)
    q = len(data.coupling)
    for j in range(len(columns)):
        for a in range(q):
            for b in range(q):
                out[j * q + a] -= data.penalty[columns[j]] * data.coupling[a, b] * coef[j * q + b]


@merged
def expand(
    X: ColumnStore, data: GLMData, columns: np.ndarray, first: int, at: Quadratic, work: Work
) -> None:
    """Fill in the gradient of these columns and their block of the Hessian, from place `first`."""
    q = len(data.coupling)
    penalised_gradient(X, data, columns, at.coef[first:], at.residuals, at.gradient[first:])
    fill_hessian(X, columns, columns, True, at.variances, work.sums, at.hessian, first)
    for j in range(len(columns)):
        for a in range(q):
            for b in range(q):
                ridge = data.penalty[columns[j]] * data.coupling[a, b]
                at.hessian[first + j * q + a, first + j * q + b] += ridge


@merged
def _newton_step(
    X: ColumnStore, data: GLMData, columns: np.ndarray, least: float, at: Quadratic, work: Work
) -> tuple[float, float]:
    size = len(columns) * len(data.coupling)
    expand(X, data, columns, 0, at, work)
    for j in range(size):
        work.step[j], work.factor.scales[j] = at.gradient[j], at.hessian[j, j]
    decompose(at.hessian, 0, size, least, work.factor)
    return solve(work.factor, work.step[:size])
