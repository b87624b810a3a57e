"""The screens' compiled loops: a model's neighbours, from its expansion and no new Hessian."""

from typing import NamedTuple

import numpy as np

from ..._runtime.jit import in_place, merged
from .cholesky import decompose, solve
from .columns import ColumnStore
from .duality import ALIASED, Submodel, approximate, lower_bound, share_needed
from .likelihood import GLMData
from .newton import Quadratic, Work, expand, largest, objective_at, penalised_gradient
from .products import predict

_MOST_STEPS = 12
_SLOWEST = 0.7
"""Steps that shrink by less than this factor say too little about how far there is to go."""


class Additions(NamedTuple):
    """Units to add to a model of k columns. One without columns stands for adding nothing."""

    starts: np.ndarray
    columns: np.ndarray
    cross: np.ndarray
    """(kq, columns * q): the Hessian between the model's coefficients and theirs."""


@merged
def _extend(
    X: ColumnStore, data: GLMData, adds: Additions, unit: int, at: Quadratic, work: Work
) -> np.ndarray:
    """Border the expansion with a unit's coefficients, which are zero. Returns its columns."""
    q, first = len(data.coupling), len(adds.cross)
    columns = adds.columns[adds.starts[unit] : adds.starts[unit + 1]]
    for j in range(len(columns) * q):
        at.coef[first + j] = 0.0
        for m in range(first):
            entry = adds.cross[m, adds.starts[unit] * q + j]
            at.hessian[m, first + j] = at.hessian[first + j, m] = entry
    expand(X, data, columns, first, at, work)
    return columns


@in_place
def bound_moves(
    X: ColumnStore,
    data: GLMData,
    at: Quadratic,
    deviance: float,
    columns: np.ndarray,
    owners: np.ndarray,
    adds: Additions,
    is_independent: np.ndarray,
    allowed: np.ndarray,
    limits: np.ndarray,
    likely: np.ndarray,
    bounds: np.ndarray,
    ranks: np.ndarray,
    valid: np.ndarray,
    trial: Submodel,
    work: Work,
) -> None:
    """Fill in the likely residual deviance of each `allowed` move (drop, add), and a bound.

    `owners` gives the drop that removes each column, and the last drop removes none. `ranks` gets
    the least that each addition adds to the rank. A bound need only pass `limits[drop, rank]`.
    With no `limits`, there are no bounds, and so no passes over the rows.
    """
    q, k, last, n_factored = len(data.coupling), len(columns), len(allowed) - 1, 0
    for add in range(allowed.shape[1]):
        is_wanted = False
        for drop in range(len(allowed)):
            is_wanted |= allowed[drop, add]
        if not is_wanted:
            continue
        added, n_valid = _extend(X, data, adds, add, at, work), 0
        for drop in range(last, -1, -1):
            if drop < last:
                # The model with the addition alone bounds all its swaps.
                bounds[drop, add] = bounds[last, add]
                is_out = len(limits) and bounds[drop, add] > limits[drop, ranks[add]]
                if is_out or not allowed[drop, add]:
                    continue
                n_factored = 0
            size = 0
            for j in range(k + len(added)):
                if j >= k or owners[j] != drop:
                    trial.columns[size] = columns[j] if j < k else added[j - k]
                    for a in range(q):
                        trial.places[size * q + a] = j * q + a
                    size += 1
            rise, unsolved = approximate(at, (k + len(added)) * q, trial, n_factored, size, work)
            likely[drop, add] = deviance + rise
            if drop == last:
                n_factored, ranks[add] = k, 0
                for j in range(k, size):
                    has_pivot = work.factor.inverses[j * q] > 0
                    ranks[add] += has_pivot or is_independent[trial.columns[j]]
            if not len(limits) or (drop < last and likely[drop, add] < limits[drop, ranks[add]]):
                continue
            wanted = limits[drop, ranks[add]]
            share = share_needed(likely[drop, add] - likely[last, add], likely[drop, add] - wanted)
            bound, is_valid, is_intact = lower_bound(
                X, data, at, trial, size, unsolved, valid[:n_valid], wanted, share, work
            )
            bounds[drop, add], n_factored = max(bounds[drop, add], bound), n_factored * is_intact
            if drop == last and is_valid:
                n_valid = q
                for a in range(q):
                    for i in range(valid.shape[1]):
                        valid[a, i] = trial.residuals[a, i]


@in_place
def predict_additions(
    X: ColumnStore,
    data: GLMData,
    at: Quadratic,
    columns: np.ndarray,
    adds: Additions,
    test: ColumnStore,
    tolerance: float,
    predictors: np.ndarray,
    errors: np.ndarray,
    model: np.ndarray,
    own: Quadratic,
    work: Work,
) -> None:
    """For each addition, the `test` rows' predictors (q, rows) and how far off they may be (rows).

    Each fit takes Newton steps with the Hessian that it starts from, which shrink geometrically.
    If the last shrank by the factor r, what is left is about r / (1 - r) times that step. The error
    is twice that, for the row's own share of the step plus a typical row's, or infinite if the
    steps shrink too slowly. They stop when a typical row's error is within `tolerance`.
    """
    q, k, n_test = len(data.coupling), len(columns), errors.shape[1]
    for j in range(k):
        model[j] = columns[j]
    for add in range(len(errors)):
        added = _extend(X, data, adds, add, at, work)
        whole, size = model[: k + len(added)], (k + len(added)) * q
        step, error, is_regular = work.step[:size], errors[add], True
        for j in range(len(added)):
            whole[k + j] = added[j]
        for j in range(size):
            own.coef[j], step[j] = at.coef[j], at.gradient[j]
            work.factor.scales[j] = at.hessian[j, j]
        decompose(at.hessian, k * q * (add > 0), size, ALIASED, work.factor)
        for j in range(q, size):
            is_regular &= work.factor.inverses[j] > 0
        factor, typical, last_gain, last_move = np.inf, 0.0, 0.0, 0.0
        for count in range(_MOST_STEPS * is_regular):
            if count:
                predict(X, whole, own.coef, own.predictors)
                for a in range(q):
                    for i in range(len(data.offset)):
                        own.predictors[a, i] += data.offset[i]
                objective_at(data, whole[:0], own.coef, own)
                penalised_gradient(X, data, whole, own.coef, own.residuals, step)
            gain = solve(work.factor, step)[0]
            predict(test, whole, step, predictors[add])
            typical = 0.0
            for i in range(n_test):
                error[i] = 0.0
            for a in range(q):
                moves = predictors[add, a]
                for i in range(n_test):
                    error[i] += abs(moves[i])
                    typical += moves[i] ** 2
            typical, move = np.sqrt(typical / n_test), largest(error, error)
            for j in range(size):
                own.coef[j] += step[j]
            if count:
                rate = max(np.sqrt(gain / last_gain), move / last_move) if move > 1e-9 else 0.5
                factor = 2 * rate / (1 - rate) if rate < _SLOWEST else np.inf
                if factor * typical <= tolerance or not gain < last_gain:
                    break
            last_gain, last_move = gain, move
        predict(test, whole, own.coef, predictors[add])
        for i in range(n_test):
            error[i] = factor * (error[i] + typical) + 1e-7 if factor < np.inf else np.inf
