"""Newton's method for many generalised linear models on the same rows."""

from typing import NamedTuple

import numpy as np

from ..._objectives.base import Note
from ..._runtime.jit import in_place, inlined
from .products import fill_gradient, fill_hessian, predict
from .rows import differentiate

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
    """The arrays that one Newton fit writes over."""

    predictors: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    scaled: np.ndarray
    hessian: np.ndarray
    step: np.ndarray


class NewtonFits(NamedTuple):
    """B models of k columns and q linear predictors, fitted by Newton's method."""

    coef: np.ndarray
    """(B, k * q)."""
    deviance: np.ndarray
    """The penalised residual deviance."""
    notes: np.ndarray
    factors: np.ndarray
    """The Hessians' Cholesky factors, as `_solve` leaves them. Zero for a fit with a note."""


def fit_models(
    data: Data,
    places: np.ndarray,
    intercepts: np.ndarray,
    tolerance: float,
    keeps_factors: bool,
) -> NewtonFits:
    """Fit each padded row of `places` in the values, until the deviance is within `tolerance`."""
    (q, n), (n_models, k) = data.responses.shape, places.shape
    work = _Work(*map(np.empty, [(q, n), (q, n), (q, q, n), (2, n), (k * q, k * q), k * q]))
    start = np.zeros((len(data.values), q))
    start[0] = intercepts
    factors = np.zeros((n_models * keeps_factors, k * q, k * q))
    fits = NewtonFits(
        np.zeros((n_models, k * q)), np.empty(n_models), np.empty(n_models, np.uint8), factors
    )
    _fit_each(data, work, np.ascontiguousarray(places), start, start.copy(), tolerance, fits)
    return fits


@in_place
def _fit_each(
    data: Data,
    work: _Work,
    places: np.ndarray,
    null: np.ndarray,
    latest: np.ndarray,
    tolerance: float,
    fits: NewtonFits,
) -> None:
    """Successive models share most columns, so each starts from their `latest` coefficients."""
    q = null.shape[1]
    null_objective = _objective(data, work, places[0, :1], null[0])
    for model in range(len(places)):
        k = 0
        while k < places.shape[1] and places[model, k] >= 0:
            k += 1
        columns, beta = places[model, :k], fits.coef[model, : k * q]
        for start in (latest, null):
            for j in range(k * q):
                beta[j] = start[columns[j // q], j % q]
            objective = _objective(data, work, columns, beta)
            if objective <= null_objective:
                break
        objective, note = _minimise(data, work, columns, beta, objective, tolerance)
        fits.deviance[model], fits.notes[model] = objective, note
        if note != _NONE:
            continue
        for j in range(k * q):
            latest[columns[j // q], j % q] = beta[j]
        if len(fits.factors):
            for row in range(k * q):
                for j in range(row + 1):
                    fits.factors[model, row, j] = work.hessian[row, j]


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
            predict(data.values, columns, step, data.offset, 0.0, work.predictors)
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
    predict(data.values, columns, beta, data.offset, 1.0, work.predictors)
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
                ridge = data.penalty[columns[j]] * data.coupling[a, b]
                total += ridge * beta[j * q + a] * beta[j * q + b]
    return total


@inlined
def _fill_derivatives(data: Data, work: _Work, columns: np.ndarray, beta: np.ndarray) -> None:
    """Put the gradient in `work.step`, and the Hessian in its lower triangle."""
    fill_gradient(data.values, columns, work.slopes, work.step)
    fill_hessian(data.values, columns, work.curvatures, work.scaled, work.hessian)
    q = len(data.coupling)
    for row in range(len(beta)):
        j, a = row // q, row % q
        for b in range(q):
            ridge = data.penalty[columns[j]] * data.coupling[a, b]
            work.hessian[row, j * q + b] += ridge
            work.step[row] -= ridge * beta[j * q + b]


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
