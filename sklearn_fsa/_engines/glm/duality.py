"""Lower bounds on a GLM's deviance, from one pass over the rows and no fit.

Give each row any residual s. Its deviance at the predictor e is at least h(s) - 2 s e, where h(s)
is the least of deviance + 2 s e over e. If the residuals are orthogonal to a model's columns, the
terms s e have the same sum for all its coefficients, so the sum of h bounds it: Fenchel duality.

An expansion of any nearby model gives such residuals. Let d be what the quadratic approximation's
best step to the model adds to the predictors. Then residuals - variances * d meets the model's
score equations exactly, however poor the approximation is. It may leave the range where h is
finite, as when a probability falls below zero. Then either the residuals are mixed with some that
are known to be valid, or the offending rows are pinned in range and the others make up for them.
"""

from typing import NamedTuple, Self

import numpy as np

from ..._runtime.jit import in_place, inlined
from .cholesky import decompose, solve
from .columns import ColumnStore
from .likelihood import GLMData
from .newton import Quadratic, Work, largest
from .products import fill_row, predict
from .rows import dual_deviance

ALIASED = 1e-10
"""A pivot below this share of its diagonal has too few digits left to solve by."""
_UNSOLVED = 1e-18
"""More gradient than this at an aliased column is not rounding, so the residuals give no bound."""
_OVERSHOOT = 1e-10
"""How far a residual may pass its limit, as a share of the row's weight, and count as on it."""
_SLACK = 1e-4
"""Taken off each bound, for those two allowances."""
_INSIDE = 0.9
"""How far to go towards a limit, where h falls steeply."""
_NEAR = 0.7
"""Rows that have gone this far towards separation are pinned along with those that overshoot."""
_N_REPAIRS = 3
_MOST_PINNED = 1 / 8
"""Past this share of the rows, a new fit costs less than pinning them."""


class Submodel(NamedTuple):
    """A model that is made of some of an expansion's columns, and the room to bound it."""

    places: np.ndarray
    """Of its coefficients, in the expansion."""
    columns: np.ndarray
    coef: np.ndarray
    hessian: np.ndarray
    predictors: np.ndarray
    residuals: np.ndarray
    mixed: np.ndarray
    strains: np.ndarray
    """For each row, the share of the way to its limit that its residuals have gone."""
    room: np.ndarray
    is_free: np.ndarray
    """0 for the rows that are pinned, and 1 for the others."""
    row: np.ndarray
    is_kept: np.ndarray

    @classmethod
    def allocate(cls, k: int, q: int, n: int) -> Self:
        places, columns = np.zeros(k * q, np.intp), np.zeros(k, np.intp)
        rows = [*np.zeros((3, q, n)), *np.zeros((3, n))]
        coef, hessian = np.zeros(k * q), np.zeros((k * q, k * q))
        return cls._make(
            [places, columns, coef, hessian, *rows, np.zeros(k), np.zeros(k * q, bool)]
        )


@in_place
def approximate(
    at: Quadratic, size: int, trial: Submodel, first: int, k: int, work: Work
) -> tuple[float, float]:
    """Fit the trial's k columns by the quadratic approximation of `size` coefficients.

    The factor of its `first` columns is in `work` already. Returns the rise in deviance, and the
    unsolved of `solve`.
    """
    q = len(at.residuals)
    places, step = trial.places[: k * q], work.step[: k * q]
    for j in range(size):
        trial.is_kept[j] = False
    for j in range(len(places)):
        trial.is_kept[places[j]] = True
        step[j], row, low = at.gradient[places[j]], at.hessian[places[j]], max(j, first * q)
        work.factor.scales[j], line, later = row[places[j]], trial.hessian[j][low:], places[low:]
        for m in range(len(later)):
            line[m] = row[np.uintp(later[m])]
    rise = 0.0
    for dropped in range(size):
        if not trial.is_kept[dropped]:
            coef, row, pull = at.coef[dropped], at.hessian[dropped], 2 * at.gradient[dropped]
            for j in range(len(places)):
                step[j] += coef * row[np.uintp(places[j])]
            for j in range(size):
                pull += row[j] * at.coef[j] * (not trial.is_kept[j])
            rise += coef * pull
    decompose(trial.hessian, first * q, k * q, ALIASED, work.factor)
    gain, unsolved = solve(work.factor, step)
    for j in range(len(places)):
        trial.coef[j] = at.coef[places[j]] + step[j]
    return rise - gain, unsolved


@in_place
def lower_bound(
    X: ColumnStore,
    data: GLMData,
    at: Quadratic,
    trial: Submodel,
    k: int,
    unsolved: float,
    valid: np.ndarray,
    wanted: float,
    share: float,
    work: Work,
) -> tuple[float, bool, bool]:
    """After `approximate`, a residual deviance that the trial's model cannot beat.

    `valid` are residuals that bound a model with all its columns, or are empty. Rows are pinned
    only while the bound is short of `wanted`, and mixing is tried only if it can go the `share` of
    the way that is likely to be enough. Also returns whether `trial.residuals` are valid now, and
    whether `work.factor` is still the approximation's.
    """
    q, n = at.residuals.shape
    bound, origin, rounding = -np.inf, valid if len(valid) else at.residuals, _SLACK * data.unit
    for j in range(k * q):
        rounding += 1e-13 * work.factor.scales[j] * trial.coef[j] ** 2
    for repair in range(_N_REPAIRS + 1):
        if not (data.has_dual and unsolved <= _UNSOLVED * data.unit):
            break
        predict(X, trial.columns[:k], work.step if repair else trial.coef, work.moves)
        for a in range(q * (repair == 0)):
            move, residual, predictor = work.moves[a], trial.residuals[a], trial.predictors[a]
            for i in range(n):
                predictor[i] = move[i] + data.offset[i]
                move[i] = predictor[i] - at.predictors[a, i]
            for i in range(n):
                residual[i], trial.is_free[i] = at.residuals[a, i], 1.0
        _follow(at.variances, work.moves, trial)
        is_within = q == 1 and _is_within(data, trial.residuals[0])
        strain = 0.0 if is_within else _strain(data, origin, trial)
        if strain <= 1:
            return max(bound, _dual(data, trial.residuals) - rounding), True, repair == 0
        if len(valid) and (_INSIDE / strain >= share or repair == _N_REPAIRS):
            for a in range(q):
                mixed, start, end = trial.mixed[a], valid[a], trial.residuals[a]
                for i in range(n):
                    mixed[i] = start[i] + _INSIDE / strain * (end[i] - start[i])
            bound = max(bound, _dual(data, trial.mixed) - rounding)
        if bound >= wanted or repair == _N_REPAIRS:
            break
        unsolved = _pin(X, data, at, origin, trial, k, work)
    return bound, False, repair == 0


@inlined
def share_needed(rise: float, slack: float) -> float:
    """The share t of a step that bounds its rise within `slack`, since it keeps t(2 - t)."""
    return 1 - np.sqrt(max(slack, 0.0) / rise) if rise > 0 else 0.0


@inlined
def _dual(data: GLMData, residuals: np.ndarray) -> float:
    total = dual_deviance(data.family, residuals, data.responses, data.logs, data.weights)
    for a in range(len(residuals)):
        residual = residuals[a]
        for i in range(len(residual)):
            total -= 2 * residual[i] * data.offset[i]
    return total if np.isfinite(total) else -np.inf


@inlined
def _follow(variances: np.ndarray, moves: np.ndarray, trial: Submodel) -> None:
    """Change the residuals of the rows that are not pinned, as these moves do to first order."""
    for a in range(len(moves)):
        for b in range(len(moves)):
            residual, variance, move = trial.residuals[a], variances[max(a, b), min(a, b)], moves[b]
            for i in range(len(residual)):
                residual[i] -= variance[i] * move[i] * trial.is_free[i]


@inlined
def _strain(data: GLMData, origin: np.ndarray, trial: Submodel) -> float:
    """Fill in the strains of the way from `origin` to `trial.residuals`. Return the greatest."""
    (q, n), strains, fall, room = origin.shape, trial.strains, trial.mixed[0], trial.room
    for i in range(n):
        strains[i], fall[i], room[i] = 0.0, 0.0, _OVERSHOOT * data.weights[i] - data.lowest[i]
    for a in range(q):
        start, end, highest = origin[a], trial.residuals[a], data.highest[a]
        for i in range(n):
            ahead = max(highest[i] + _OVERSHOOT * data.weights[i] - start[i], 1e-300)
            strains[i] = max(strains[i], (end[i] - start[i]) / ahead)
            fall[i] += start[i] - end[i]
            room[i] += start[i]
    for i in range(n):
        strains[i] = max(strains[i], fall[i] / max(room[i], 1e-300))
    return largest(strains, data.weights)


@inlined
def _pin(
    X: ColumnStore,
    data: GLMData,
    at: Quadratic,
    origin: np.ndarray,
    trial: Submodel,
    k: int,
    work: Work,
) -> float:
    """Hold the strained rows within their limits, and solve for the step that makes up for it.

    A limit of zero is where separation would take the row. Returns the unsolved of `solve`.
    """
    (q, n), n_pinned = origin.shape, 0
    step, row, hessian = work.step[: k * q], trial.row, trial.hessian
    for j in range(k * q):
        step[j] = 0.0
    for i in range(n):
        strain = trial.strains[i]
        if strain <= _NEAR or not trial.is_free[i]:
            continue
        limit = data.highest[0, i] if trial.residuals[0, i] > origin[0, i] else data.lowest[i]
        separates = q == 1 and limit == 0
        if strain <= 1 and not separates:
            continue
        n_pinned, trial.is_free[i] = n_pinned + 1, 0.0
        if n_pinned > _MOST_PINNED * n:
            return np.inf
        fill_row(X, trial.columns[:k], i, work.sums, row)
        for a in range(q):
            before = trial.residuals[a, i]
            after = 0.0 if separates else origin[a, i] + _INSIDE / strain * (before - origin[a, i])
            trial.residuals[a, i] = after
            for j in range(k):
                if row[j] == 0:
                    continue
                step[j * q + a] += row[j] * (after - before)
                line, later = hessian[j * q + a][j * q :], row[j:k]
                if q == 1:
                    weight = at.variances[0, 0, i] * row[j]
                    for m in range(len(later)):
                        line[m] -= weight * later[m]
                for b in range(q * (q > 1)):
                    weight = at.variances[max(a, b), min(a, b), i] * row[j]
                    for m in range(len(later)):
                        line[m * q + b] -= weight * later[m]
    decompose(hessian, 0, k * q, ALIASED, work.factor)
    return solve(work.factor, step)[1]


@inlined
def _is_within(data: GLMData, residuals: np.ndarray) -> bool:
    count, highest = 0, data.highest[0]
    for i in range(len(residuals)):
        excess = max(residuals[i] - highest[i], data.lowest[i] - residuals[i])
        count += not excess <= _OVERSHOOT * data.weights[i]
    return count == 0
