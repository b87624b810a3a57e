"""Branch and bound for a GLM, in which most nodes cost one pass over the rows.

A node has forced units and free ones, and its *model* has them all. No subset has a lower deviance
than that model. The free units are sorted by what dropping them would cost. Child i drops the i-th
and forces those before it, so the large subtrees lack the important units.

A child's model is solved on the quadratic approximation that it inherits, and duality turns that
solution into a bound. The approximation is renewed only where the bound disagrees with it.
"""

from typing import NamedTuple, Self

import numpy as np

from ..._runtime.jit import in_place, inlined, merged
from .cholesky import decompose, solve
from .columns import ColumnStore
from .duality import ALIASED, Submodel, approximate, lower_bound, share_needed
from .likelihood import GLMData
from .newton import UNCONVERGED, Quadratic, Work, minimise, objective_at

_LAG = 0.5
"""How far a node's bound may be from its approximate deviance before the model is fitted."""
_DUALITY_GAP = 3.0
"""The same for the true deviance at the approximate solution, which shows a lost separation."""
_LOOSE, _TIGHT = 0.5, 1e-7
"""The deviance that a fit may leave: one that only renews an expansion, and one that must bound."""


class Units(NamedTuple):
    """The units of the root. Unit 0 stands for all that its every subset has."""

    starts: np.ndarray
    columns: np.ndarray
    is_independent: np.ndarray
    """For each column of X, whether it is known to be outside the span of all the others."""
    least_ranks: np.ndarray
    """What each unit adds to the rank of any subset that may be reported."""
    is_pruned: np.ndarray
    """Whether a node is worth bounding, by its numbers of forced and of free units."""


class Anchors(NamedTuple):
    """The expansions that the nodes of a path use, along the first axis of each array."""

    expansions: Quadratic
    deviance: np.ndarray
    n_coefficients: np.ndarray
    places: np.ndarray
    """Where each unit's columns start in the expansion."""
    valid: np.ndarray
    """Residuals that bound the expansion's model, if `has_valid`."""
    has_valid: np.ndarray

    @classmethod
    def allocate(cls, count: int, n_units: int, k: int, q: int, n: int) -> Self:
        return cls(
            Quadratic.allocate(k, q, n, count),
            np.zeros(count),
            np.zeros(count, np.intp),
            np.zeros((count, n_units), np.intp),
            np.zeros((count, q, n)),
            np.zeros(count, np.intp),
        )


class NodeStack(NamedTuple):
    """The nodes from the root down. The first axis of each array is the depth.

    The root is at depth 1, as the one child of a node that has a last unit of no columns.
    """

    order: np.ndarray
    """The forced units, and then the free ones."""
    ranks: np.ndarray
    """The least rank of each number of leading units."""
    bounds_without: np.ndarray
    """A bound on the deviance of the node's model without each unit."""
    bound: np.ndarray
    n_forced: np.ndarray
    n_units: np.ndarray
    first: np.ndarray
    cursor: np.ndarray
    """The children that drop `order[first:cursor]` are still to come, the last one first."""
    anchor: np.ndarray
    depth: np.ndarray
    """One entry, which is -1 once the walk is over."""
    is_surveyed: np.ndarray
    """One entry: whether the root's children have all been bounded, and sorted by that."""

    @classmethod
    def start(cls, n_units: int, bound: float) -> Self:
        """Above a root with so many units, and this bound on its deviance."""
        shape = n_units + 2, n_units + 2
        path = cls(
            np.zeros(shape, np.intp),
            np.zeros(shape, np.intp),
            np.full(shape, -np.inf),
            np.full(n_units + 2, bound),
            *np.zeros((5, n_units + 2), np.intp),
            *np.zeros((2, 1), np.intp),
        )
        path.order[0], path.first[0] = np.arange(n_units + 2), n_units
        path.n_units[0] = path.cursor[0] = n_units + 1
        return path


class Leftovers(NamedTuple):
    """Nodes that are left to the caller: single subsets, and those that this tree will not walk."""

    order: np.ndarray
    n_forced: np.ndarray
    n_units: np.ndarray
    ranks: np.ndarray
    bound: np.ndarray
    n_found: np.ndarray

    @classmethod
    def allocate(cls, capacity: int, n_units: int) -> Self:
        order, counts = np.zeros((capacity, n_units), np.intp), np.zeros((3, capacity), np.intp)
        return cls._make([order, *counts, np.zeros(capacity), np.zeros(1, np.intp)])


@in_place
def walk(
    X: ColumnStore,
    data: GLMData,
    units: Units,
    limits: np.ndarray,
    path: NodeStack,
    anchors: Anchors,
    found: Leftovers,
    trial: Submodel,
    work: Work,
    effort: int,
) -> int:
    """Go on for about `effort` passes, or until `found` is full. Returns the models bounded.

    `limits[n_units, rank]` is the greatest residual deviance of a subset that matters.
    """
    depth, n_bounded = path.depth[0], 0
    while effort > 0 and found.n_found[0] < len(found.bound) and depth >= 0:
        is_survey, child = depth == 1 and not path.is_surveyed[0], depth + 1
        if path.cursor[depth] == path.first[depth]:
            if is_survey:
                _end_survey(units, path, trial.row)
            else:
                depth -= 1
            continue
        path.cursor[depth] -= 1
        most = len(path.order) if is_survey or depth == 0 else len(limits) - 1
        is_whole = _begin_child(path, depth, most)
        wanted = np.inf if is_survey else _greatest_limit(limits, path, child)
        if not path.bound[child] <= wanted:
            continue
        n_forced, n_units = path.n_forced[child], path.n_units[child]
        has_room = path.anchor[child] + 1 < len(anchors.deviance)
        if has_room:
            effort -= _bound(X, data, units, path, child, anchors, wanted, trial, work)
            n_bounded += not is_survey
        if is_whole and depth:
            path.bounds_without[depth, path.order[depth, path.cursor[depth]]] = path.bound[child]
        if is_survey or not path.bound[child] <= _greatest_limit(limits, path, child):
            continue
        if not (has_room and units.is_pruned[n_forced, n_units - n_forced]):
            _leave(path, child, n_forced, found)
            continue
        _sort_by_wald(units, path, child, len(data.coupling), trial, work)
        if n_units < len(limits) and path.bound[child] <= _limit(limits, path, child, n_units, 0):
            _leave(path, child, n_units, found)
        depth, path.first[child], path.cursor[child] = child, n_forced, n_units
    path.depth[0] = depth
    return n_bounded


@inlined
def _limit(limits: np.ndarray, path: NodeStack, depth: int, n_leading: int, n_more: int) -> float:
    """For the subsets with the node's leading units and so many others."""
    return limits[
        n_leading + n_more, min(path.ranks[depth, n_leading] + n_more, limits.shape[1] - 1)
    ]


@merged
def _begin_child(path: NodeStack, depth: int, most: int) -> bool:
    """Fill in the next depth. Returns whether its model lacks only the dropped unit.

    A child that has the `most` units among its forced ones has no free ones.
    """
    child, place, n_units = depth + 1, path.cursor[depth], path.n_units[depth] - 1
    for j in range(n_units):
        path.order[child, j] = path.order[depth, j + (j >= place)]
    for j in range(place + 1):
        path.ranks[child, j] = path.ranks[depth, j]
    for unit in range(path.order.shape[1]):
        path.bounds_without[child, unit] = path.bounds_without[depth, unit]
    path.n_forced[child] = place if depth else 1
    path.n_units[child] = n_units if place < most else place
    without = path.bounds_without[depth, path.order[depth, place]]
    path.bound[child], path.anchor[child] = max(path.bound[depth], without), path.anchor[depth]
    return path.n_units[child] == n_units


@inlined
def _greatest_limit(limits: np.ndarray, path: NodeStack, depth: int) -> float:
    """The greatest limit among the sizes at which the node may be within it, or NaN if none.

    Dropping d units leaves a deviance of at least the d-th smallest bound without one.
    """
    n_forced, n_units, greatest = path.n_forced[depth], path.n_units[depth], -np.inf
    for size in range(n_forced, min(n_units + 1, len(limits))):
        limit = _limit(limits, path, depth, n_forced, size - n_forced)
        if limit > greatest and limit >= path.bound[depth]:
            n_droppable = 0
            for place in range(n_forced, n_units):
                n_droppable += path.bounds_without[depth, path.order[depth, place]] <= limit
            if n_droppable >= n_units - size:
                greatest = limit
    return greatest if greatest > -np.inf else np.nan


@inlined
def _expansion(anchors: Anchors, anchor: int) -> Quadratic:
    each = anchors.expansions
    return Quadratic(
        each.coef[anchor],
        each.gradient[anchor],
        each.hessian[anchor],
        each.predictors[anchor],
        each.residuals[anchor],
        each.variances[anchor],
    )


@merged
def _list_columns(
    units: Units, path: NodeStack, depth: int, places: np.ndarray, q: int, trial: Submodel
) -> int:
    """Make the node's model the trial. Returns its number of columns."""
    k = 0
    for unit in path.order[depth, : path.n_units[depth]]:
        for j in range(units.starts[unit + 1] - units.starts[unit]):
            trial.columns[k] = units.columns[units.starts[unit] + j]
            for a in range(q):
                trial.places[k * q + a] = (places[unit] + j) * q + a
            k += 1
    return k


@merged
def _bound(
    X: ColumnStore,
    data: GLMData,
    units: Units,
    path: NodeStack,
    depth: int,
    anchors: Anchors,
    wanted: float,
    trial: Submodel,
    work: Work,
) -> int:
    """Raise the node's bound to about its model's deviance, or past `wanted`.

    It tries the inherited expansion, then a new one, then a full fit. Unless the bound passes, the
    model's factor and coefficients are left in `work` and `trial`. Returns the effort.
    """
    q, scale, effort = len(data.coupling), min(data.unit, 1.0), 1
    spare = path.anchor[depth] + 1
    own, is_tight = _expansion(anchors, spare), False
    while True:
        anchor = path.anchor[depth]
        at, size = _expansion(anchors, anchor), anchors.n_coefficients[anchor]
        k = _list_columns(units, path, depth, anchors.places[anchor], q, trial)
        rise, unsolved = approximate(at, size, trial, 0, k, work)
        likely = anchors.deviance[anchor] + rise
        target = wanted if likely > wanted else likely - _LAG * scale
        valid = anchors.valid[anchor][: q * anchors.has_valid[anchor]]
        share = share_needed(rise, likely - target)
        bound, is_valid, is_intact = lower_bound(
            X, data, at, trial, k, unsolved, valid, target, share, work
        )
        path.bound[depth] = max(path.bound[depth], bound)
        if is_valid and k * q == size:
            anchors.has_valid[anchor] = True
            for a in range(q):
                for i in range(len(data.weights)):
                    anchors.valid[anchor, a, i] = trial.residuals[a, i]
        if path.bound[depth] > wanted:
            return effort
        is_close = abs(bound - likely) <= _LAG * scale
        if is_close and anchor < spare:
            at_trial = Quadratic(
                own.coef, own.gradient, own.hessian, trial.predictors, own.residuals, own.variances
            )
            reached = objective_at(data, trial.columns[:0], trial.coef, at_trial)
            is_close = reached - bound <= _DUALITY_GAP * scale
        if is_close or is_tight:
            break
        effort, is_tight = effort + k, anchor == spare or not data.has_dual
        for j in range(k * q):
            own.coef[j] = trial.coef[j]
        tolerance = _TIGHT * data.unit if is_tight else _LOOSE * scale
        objective, _, note = minimise(X, data, trial.columns[:k], tolerance, own, work)
        if is_tight and note != UNCONVERGED:
            path.bound[depth] = max(path.bound[depth], objective - 10 * tolerance)
        path.anchor[depth], anchors.n_coefficients[spare] = spare, k * q
        anchors.deviance[spare], anchors.has_valid[spare], first = objective, False, 0
        for unit in path.order[depth, : path.n_units[depth]]:
            anchors.places[spare, unit] = first
            first += units.starts[unit + 1] - units.starts[unit]
    if not is_intact:
        approximate(at, size, trial, 0, k, work)
    _count_ranks(units, path, depth, q, trial, work)
    return effort


@merged
def _count_ranks(
    units: Units, path: NodeStack, depth: int, q: int, trial: Submodel, work: Work
) -> None:
    """Raise the forced units' rank to what the pivots show."""
    n_forced, k, rank = path.n_forced[depth], 0, 0
    for unit in path.order[depth, :n_forced]:
        k += units.starts[unit + 1] - units.starts[unit]
    for j in range(1, k):
        rank += units.is_independent[trial.columns[j]] or work.factor.inverses[j * q] > 0
    path.ranks[depth, n_forced] = max(path.ranks[depth, n_forced], rank)


@merged
def _sort_by_wald(
    units: Units, path: NodeStack, depth: int, q: int, trial: Submodel, work: Work
) -> None:
    """Order the free units by their Wald statistics, or by their known costs if those are more."""
    order, n_forced, n_units = path.order[depth], path.n_forced[depth], path.n_units[depth]
    low = size = 0
    for place in range(n_units):
        size += (units.starts[order[place] + 1] - units.starts[order[place]]) * q
        low = size if place < n_forced else low
    _invert(work, low, size, trial.hessian)
    for place in range(n_forced, n_units):
        high = low + (units.starts[order[place] + 1] - units.starts[order[place]]) * q
        known = path.bounds_without[depth, order[place]] - path.bound[depth]
        trial.row[place], low = max(_wald(trial.hessian, low, high, size, trial, work), known), high
    _sort(units, path, depth, trial.row)


@merged
def _end_survey(units: Units, path: NodeStack, costs: np.ndarray) -> None:
    """Order the root's units by their own bounds. A Wald statistic is blind to separation."""
    for place in range(1, path.n_units[1]):
        costs[place] = max(path.bounds_without[1, path.order[1, place]] - path.bound[1], 0.0)
    _sort(units, path, 1, costs)
    path.cursor[1], path.is_surveyed[0] = path.n_units[1], True


@inlined
def _sort(units: Units, path: NodeStack, depth: int, costs: np.ndarray) -> None:
    """Order the free units by the cost of dropping each, times its rank: that of forcing it."""
    order, n_forced, n_units = path.order[depth], path.n_forced[depth], path.n_units[depth]
    for place in range(n_forced, n_units):
        unit = order[place]
        key = costs[place] * units.least_ranks[unit]
        while place > n_forced and costs[place - 1] < key:
            costs[place], order[place] = costs[place - 1], order[place - 1]
            place -= 1
        costs[place], order[place] = key, unit
    for place in range(n_forced, n_units):
        path.ranks[depth, place + 1] = path.ranks[depth, place] + units.least_ranks[order[place]]


@merged
def _invert(work: Work, low: int, size: int, root: np.ndarray) -> None:
    """The factor's inverse from row `low` on. Its rows' products are the covariances."""
    for j in range(size - 1, low - 1, -1):
        inverse, line = work.factor.inverses[j], root[j][:size]
        for i in range(low, size):
            line[i] = 0.0
        line[j] = inverse
        for m in range(j + 1, size):
            weight, ours, theirs = inverse * work.factor.upper[j, m], line[m:], root[m][m:size]
            for i in range(len(ours)):
                ours[i] -= weight * theirs[i]


@merged
def _wald(root: np.ndarray, low: int, high: int, size: int, trial: Submodel, work: Work) -> float:
    """The statistic of the coefficients from `low` to `high`. It uses up the factor."""
    covariance = work.factor.upper
    for a in range(high - low):
        ours = root[low + a][low:size]
        for b in range(a, high - low):
            theirs, total = root[low + b][low:size], 0.0
            for i in range(len(ours)):
                total += ours[i] * theirs[i]
            covariance[a, b] = total
        work.step[a], work.factor.scales[a] = trial.coef[low + a], covariance[a, a]
    if high - low == 1:
        return work.step[0] ** 2 / covariance[0, 0] if covariance[0, 0] > 0 else 0.0
    decompose(covariance, 0, high - low, ALIASED, work.factor)
    return solve(work.factor, work.step[: high - low])[0]


@inlined
def _leave(path: NodeStack, depth: int, n_forced: int, found: Leftovers) -> None:
    """Put the node in `found`, with so many of its units forced."""
    row = found.n_found[0]
    for place in range(path.n_units[depth]):
        found.order[row, place] = path.order[depth, place]
    found.n_forced[row], found.n_units[row] = n_forced, path.n_units[depth]
    found.bound[row], found.ranks[row] = path.bound[depth], path.ranks[depth, n_forced]
    found.n_found[0] += 1
