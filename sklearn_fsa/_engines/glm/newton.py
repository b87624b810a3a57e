"""Newton's method for many generalised linear models on the same rows."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.jit import in_place, inlined
from ..base import Note
from .rows import BINOMIAL, GAMMA, POISSON, differentiate

_FAMILIES = {"binomial": BINOMIAL, "poisson": POISSON, "gamma": GAMMA}
_NONE, _UNCONVERGED, _SEPARATED = int(Note.NONE), int(Note.UNCONVERGED), int(Note.SEPARATED)
_MAX_ITERATIONS = 100


class Data(NamedTuple):
    """What the models of a batch share. There are q linear predictors and n rows."""

    family: int
    values: np.ndarray
    """(columns, n). The first column is the intercept's."""
    penalty: np.ndarray
    """Each column's ridge weight."""
    coupling: np.ndarray
    """(q, q): the quadratic form in one column's coefficients that is penalised."""
    responses: np.ndarray
    logs: np.ndarray
    weights: np.ndarray
    offset: np.ndarray


class _Work(NamedTuple):
    predictors: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    scaled: np.ndarray
    hessian: np.ndarray
    step: np.ndarray


def fit_models(
    family: str,
    arrays: tuple[np.ndarray, ...],
    places: np.ndarray,
    intercepts: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit each padded row of `places` in `values`, until the deviance is within `tolerance`.

    `arrays` are those of `Data`. Returns the coefficients (B, k, q), the penalised residual
    deviances and the notes.
    """
    data = Data(_FAMILIES[family], *(np.require(a, float, ["C", "W"]) for a in arrays))
    (q, n), (n_models, k) = data.responses.shape, places.shape
    work = _Work(*map(np.empty, [(q, n), (q, n), (q, q, n), n, (k * q, k * q), k * q]))
    start = np.zeros((len(data.values), q))
    start[0] = intercepts
    coef, deviance, notes = (
        np.zeros((n_models, k * q)),
        np.empty(n_models),
        np.empty(n_models, np.uint8),
    )
    _fit_each(
        data,
        work,
        np.require(places, np.intp, ["C", "W"]),
        start,
        start.copy(),
        tolerance,
        coef,
        deviance,
        notes,
    )
    return coef.reshape(n_models, k, q), deviance, notes


@in_place
def _fit_each(
    data: Data,
    work: _Work,
    places: np.ndarray,
    null: np.ndarray,
    latest: np.ndarray,
    tolerance: float,
    coef: np.ndarray,
    deviance: np.ndarray,
    notes: np.ndarray,
) -> None:
    """Successive models share most columns, so each starts from their `latest` coefficients."""
    q = null.shape[1]
    null_objective = _objective(data, work, places[0, :1], null[0])
    for model in range(len(places)):
        k = 0
        while k < places.shape[1] and places[model, k] >= 0:
            k += 1
        columns, beta = places[model, :k], coef[model, : k * q]
        for start in (latest, null):
            for j in range(k * q):
                beta[j] = start[columns[j // q], j % q]
            objective = _objective(data, work, columns, beta)
            if objective <= null_objective:
                break
        deviance[model], notes[model] = _minimise(data, work, columns, beta, objective, tolerance)
        if notes[model] == _NONE:
            for j in range(k * q):
                latest[columns[j // q], j % q] = beta[j]


@inlined
def _minimise(
    data: Data,
    work: _Work,
    columns: np.ndarray,
    beta: np.ndarray,
    objective: float,
    tolerance: float,
) -> tuple[float, int]:
    step, note = work.step[: len(beta)], _NONE
    for _ in range(_MAX_ITERATIONS):
        _fill_derivatives(data, work, columns, beta)
        gain = _solve(work.hessian, step)
        if gain < 1e-7:
            # Under separation the gain vanishes while the predictors still run off to infinity.
            _predict(data.values, columns, step, data.offset, 0.0, work.predictors)
            movement = 0.0
            for value in work.predictors.flat:
                movement = max(movement, abs(value))
            note = _SEPARATED if movement > 0.1 else note
            if (movement < 1e-3 and gain < tolerance) or gain < 1e-12:
                for j in range(len(beta)):
                    beta[j] += step[j]
                return max(objective - gain, 0.0), note
        length, previous = 1.0, objective
        for j in range(len(beta)):
            beta[j] += step[j]
        while True:
            objective = _objective(data, work, columns, beta)
            if objective <= previous + 1e-11 * (1 + previous) or length < 1e-12:
                break
            length /= 2
            for j in range(len(beta)):
                beta[j] -= length * step[j]
        if length < 1e-12:
            break
    return objective, _UNCONVERGED


@in_place
def _objective(data: Data, work: _Work, columns: np.ndarray, beta: np.ndarray) -> float:
    """The penalised residual deviance. It leaves the rows' derivatives in `work`."""
    _predict(data.values, columns, beta, data.offset, 1.0, work.predictors)
    total = differentiate(
        data.family,
        work.predictors,
        data.responses,
        data.logs,
        data.weights,
        work.slopes,
        work.curvatures,
    )
    q = len(data.coupling)
    for j in range(len(columns)):
        for a in range(q):
            for b in range(q):
                total += (
                    data.penalty[columns[j]]
                    * data.coupling[a, b]
                    * beta[j * q + a]
                    * beta[j * q + b]
                )
    return total


@in_place
def _predict(
    values: np.ndarray,
    columns: np.ndarray,
    beta: np.ndarray,
    offset: np.ndarray,
    offset_weight: float,
    predictors: np.ndarray,
) -> None:
    q, n = predictors.shape
    for a in range(q):
        for i in range(n):
            predictors[a, i] = offset_weight * offset[i]
        for j in range(len(columns)):
            column, coefficient = columns[j], beta[j * q + a]
            for i in range(n):
                predictors[a, i] += coefficient * values[column, i]


@inlined
def _fill_derivatives(data: Data, work: _Work, columns: np.ndarray, beta: np.ndarray) -> None:
    """Put the gradient in `work.step`, and the Hessian in its lower triangle."""
    values, scaled, hessian = data.values, work.scaled, work.hessian
    q, n = work.slopes.shape
    for j in range(len(columns)):
        column = columns[j]
        for a in range(q):
            row, slope = j * q + a, 0.0
            for i in range(n):
                slope += work.slopes[a, i] * values[column, i]
            for b in range(q):
                curvature = work.curvatures[max(a, b), min(a, b)]
                for i in range(n):
                    scaled[i] = curvature[i] * values[column, i]
                # Four products at a time share their loads. Past the end, the last one repeats.
                for first in range(0, j + 1, 4):
                    t1, t2, t3 = min(first + 1, j), min(first + 2, j), min(first + 3, j)
                    sums = _four_products(
                        scaled,
                        values[columns[first]],
                        values[columns[t1]],
                        values[columns[t2]],
                        values[columns[t3]],
                    )
                    hessian[row, first * q + b], hessian[row, t1 * q + b] = sums[0], sums[1]
                    hessian[row, t2 * q + b], hessian[row, t3 * q + b] = sums[2], sums[3]
                ridge = data.penalty[column] * data.coupling[a, b]
                hessian[row, j * q + b] += ridge
                slope -= ridge * beta[j * q + b]
            work.step[row] = slope


@inlined
def _four_products(
    x: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> Any:
    with_a = with_b = with_c = with_d = 0.0
    for i in range(len(x)):
        with_a += x[i] * a[i]
        with_b += x[i] * b[i]
        with_c += x[i] * c[i]
        with_d += x[i] * d[i]
    return with_a, with_b, with_c, with_d


@inlined
def _solve(hessian: np.ndarray, step: np.ndarray) -> float:
    """Turn the gradient into the Newton step, and return the deviance that it should save.

    A column that depends on earlier ones keeps its coefficient. The diagonal ends up inverted.
    """
    size, gain = len(step), 0.0
    for row in range(size):
        for column in range(row + 1):
            entry = hessian[row, column]
            for inner in range(column):
                entry -= hessian[row, inner] * hessian[column, inner]
            if column < row:
                hessian[row, column] = entry * hessian[column, column]
            else:
                hessian[row, row] = 1 / np.sqrt(entry) if entry > 1e-14 * hessian[row, row] else 0.0
        for column in range(row):
            step[row] -= hessian[row, column] * step[column]
        step[row] *= hessian[row, row]
        gain += step[row] ** 2
    for row in range(size - 1, -1, -1):
        step[row] *= hessian[row, row]
        for column in range(row):
            step[column] -= hessian[row, column] * step[row]
    return gain
