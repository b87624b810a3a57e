"""Compiled trees that exist only to vote on the rows that they were not grown on.

No tree is stored. The voters go down with the bagged rows as the tree grows, and take their votes
at the leaves. Each cut comes from one histogram over a column's bins.

A *tally* packs three counts into one integer, so that a histogram costs one addition a row. From
the low bits up, they are the distinct rows, the draws of those rows, and the positive draws.
"""

from typing import TypeAlias

import numpy as np

from ..._runtime.jit import compiled, in_place, inlined
from .columns import SortedColumns
from .rules import COUNT_BITS, TreeRules

Node: TypeAlias = tuple[int, int, int, int, int, int]
"""The range of its bagged rows, the range of its voters, its tally and its depth."""
Bags: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each tree: the tally of each row, its bagged rows and voters, and its root node."""
Cut: TypeAlias = tuple[int, int, int]
"""A column, or -1 for none, the last bin on the left, and the tally on the left."""

_COUNT_MASK = (1 << COUNT_BITS) - 1
# Equally pure cuts are common, and rounding, which varies by processor, must not choose among them.
_TIE = 1e-9
SEED_LIMIT = 2**31 - 1
"""A seed is above zero and below this prime."""


@compiled
def list_rows(draws: np.ndarray, positive: np.ndarray, may_vote: np.ndarray) -> Bags:
    """Make bags from how often each tree draws each row. The rest vote, if they may."""
    n_rows = draws.shape[1]
    tallies = np.empty(draws.shape, dtype=np.int64)
    rows = np.empty(draws.shape, dtype=np.uint32)
    roots = np.empty((len(draws), 6), dtype=np.int64)
    for tree in range(len(draws)):
        n_bagged, n_voters, total = 0, 0, 0
        for row, count in enumerate(draws[tree]):
            tally = (count > 0) + (count << COUNT_BITS) + (count * positive[row] << 2 * COUNT_BITS)
            tallies[tree, row] = tally
            total += tally
            rows[tree, n_bagged] = rows[tree, -1 - n_voters] = row
            n_bagged += count > 0
            n_voters += (count == 0) & may_vote[row]
        _store(roots[tree], (0, n_bagged, n_rows - n_voters, n_rows, total, 0))
    return tallies, rows, roots


def add_votes(
    data: SortedColumns,
    columns: np.ndarray,
    rules: TreeRules,
    bags: Bags,
    seed: int,
    votes: np.ndarray,
) -> None:
    """Grow a tree on `columns` for each of the `bags` from `list_rows`, and add its votes."""
    n_rows = len(votes)
    buffers = np.empty((2, n_rows), dtype=np.uint32)
    pending = np.empty((n_rows + 1, 6), dtype=np.int64)
    scratch = np.zeros(n_rows, dtype=np.int64), np.empty(n_rows + 1, dtype=np.uint32)
    _grow(data, columns.copy(), rules, bags, seed, votes, buffers, pending, scratch)


@in_place
def _grow(
    data: SortedColumns,
    columns: np.ndarray,
    rules: TreeRules,
    bags: Bags,
    seed: int,
    votes: np.ndarray,
    buffers: np.ndarray,
    pending: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    tallies, rows, roots = bags
    for tree in range(len(roots)):
        n_pending = _push(pending, 0, _load(roots[tree]))
        while n_pending:
            n_pending -= 1
            node = _load(pending[n_pending])
            start, stop, first_voter, last_voter, tally, depth = node
            # Rows move between the two buffers at each level.
            source, target = buffers[depth & 1] if depth else rows[tree], buffers[~depth & 1]
            cut = (-1, 0, 0)
            if _may_split(tally, depth, rules):
                bagged = source[start:stop], tallies[tree], tally
                seed, cut = _best_cut(data, columns, seed, bagged, rules, scratch)
            if cut[0] < 0:
                _vote(votes, source[first_voter:last_voter], tally)
            else:
                left, right = _divide(data, node, cut, source, target)
                n_pending = _push(pending, _push(pending, n_pending, left), right)


@inlined
def _push(pending: np.ndarray, n_pending: int, node: Node) -> int:
    """Add a node to the stack, unless it has no voters or no positive rows and so adds no vote."""
    _store(pending[n_pending], node)
    return n_pending + (node[3] > node[2] and _counts(node[4])[2] > 0)


@inlined
def _divide(
    data: SortedColumns, node: Node, cut: Cut, source: np.ndarray, target: np.ndarray
) -> tuple[Node, Node]:
    """Move a node's rows from `source` to its children's places in `target`."""
    start, stop, first_voter, last_voter, tally, depth = node
    column, last_bin, left = cut
    below, above = _divide_bagged(
        source[start:stop], target[start:stop], data.ranks[column], data.bin_ends[column, last_bin]
    )
    threshold = data.ordered[column, below] / 2.0 + data.ordered[column, above] / 2.0
    voters = source[first_voter:last_voter], target[first_voter:last_voter]
    middle_voter = first_voter + _divide_voters(*voters, data.values[column], threshold)
    middle = start + (left & _COUNT_MASK)
    return (
        (start, middle, first_voter, middle_voter, left, depth + 1),
        (middle, stop, middle_voter, last_voter, tally - left, depth + 1),
    )


@inlined
def _store(slot: np.ndarray, node: Node) -> None:
    slot[0], slot[1], slot[2], slot[3], slot[4], slot[5] = node


@inlined
def _load(slot: np.ndarray) -> Node:
    return slot[0], slot[1], slot[2], slot[3], slot[4], slot[5]


@inlined
def _counts(tally: int) -> tuple[int, int, int]:
    return tally & _COUNT_MASK, (tally >> COUNT_BITS) & _COUNT_MASK, tally >> 2 * COUNT_BITS


@inlined
def _may_split(tally: int, depth: int, rules: TreeRules) -> bool:
    n_rows, n_draws, n_positive = _counts(tally)
    return 0 < n_positive < n_draws and n_rows >= rules.min_split and depth < rules.max_depth


@inlined
def _vote(votes: np.ndarray, voters: np.ndarray, tally: int) -> None:
    _, n_draws, n_positive = _counts(tally)
    share = n_positive / n_draws
    for row in voters:
        votes[row] += share


@inlined
def _best_cut(
    data: SortedColumns,
    columns: np.ndarray,
    seed: int,
    bagged: tuple[np.ndarray, np.ndarray, int],
    rules: TreeRules,
    scratch: tuple[np.ndarray, np.ndarray],
) -> tuple[int, Cut]:
    """Return the next seed, and the best cut of a few random columns."""
    best_purity, best = -np.inf, (-1, 0, 0)
    any_varies = False
    for tried in range(len(columns)):
        # As in scikit-learn, constant columns use up tries, but the tries go on until one varies.
        if tried >= rules.n_tries and any_varies:
            break
        seed = _swap_in_random(columns, tried, seed)
        column, mirror = columns[tried], data.mirrors[columns[tried]]
        purity, last_bin, left, varies = _scan(data, column, bagged, rules, scratch)
        if mirror >= 0:
            other_purity, other_bin, other_left, _ = _scan(data, mirror, bagged, rules, scratch)
            # The cuts agree if no bagged row is missing. Missing voters then join the larger side.
            is_left_larger = 2 * (left & _COUNT_MASK) > len(bagged[0])
            if other_purity > purity + _TIE or (other_left == left and is_left_larger):
                column, purity, last_bin, left = mirror, other_purity, other_bin, other_left
        any_varies |= varies
        if purity > best_purity + _TIE:
            best_purity, best = purity, (column, last_bin, left)
    return seed, best


@inlined
def _scan(
    data: SortedColumns,
    column: int,
    bagged: tuple[np.ndarray, np.ndarray, int],
    rules: TreeRules,
    scratch: tuple[np.ndarray, np.ndarray],
) -> tuple[float, int, int, bool]:
    """Return a column's best purity, that cut's last bin and left tally, and whether it varies."""
    (rows, tallies, total), (histogram, occupied) = bagged, scratch
    best_purity, best_bin, best_left, left = -np.inf, 0, 0, 0
    n_occupied = _fill(histogram[: data.n_bins[column]], occupied, data.bins[column], rows, tallies)
    for last_bin in occupied[:n_occupied]:
        left += histogram[last_bin]
        histogram[last_bin] = 0
        if min(left & _COUNT_MASK, (total - left) & _COUNT_MASK) >= rules.min_leaf:
            purity = _purity(left, rules.entropy) + _purity(total - left, rules.entropy)
            if purity > best_purity + _TIE:
                best_purity, best_bin, best_left = purity, int(last_bin), left
    return best_purity, best_bin, best_left, n_occupied > 1


@inlined
def _swap_in_random(columns: np.ndarray, place: int, seed: int) -> int:
    """Take one step of a shuffle, with Park and Miller's generator."""
    seed = (seed * 48271) % SEED_LIMIT
    other = place + (seed * (len(columns) - place) >> 31)
    columns[place], columns[other] = columns[other], columns[place]
    return seed


@inlined
def _purity(tally: int, entropy: bool) -> float:
    """Minus a child's weighted impurity, up to terms that are the same for every cut."""
    _, n_draws, n_positive = _counts(tally)
    share = n_positive / n_draws
    if not entropy:
        return n_positive * share
    if n_positive == 0 or n_positive == n_draws:
        return 0.0
    return n_positive * np.log(share) + (n_draws - n_positive) * np.log(1 - share)


@inlined
def _fill(
    histogram: np.ndarray,
    occupied: np.ndarray,
    bins: np.ndarray,
    bagged: np.ndarray,
    tallies: np.ndarray,
) -> int:
    """Tally the rows by bin, list the occupied bins in order, and return their number."""
    n_occupied = 0
    if len(histogram) <= 32 * len(bagged):
        for row in bagged:
            histogram[bins[row]] += tallies[row]
        for index, tally in enumerate(histogram):
            occupied[n_occupied] = index
            n_occupied += tally != 0
        return n_occupied
    for row in bagged:
        occupied[n_occupied] = bins[row]
        n_occupied += histogram[bins[row]] == 0
        histogram[bins[row]] += tallies[row]
    _shell_sort(occupied[:n_occupied])
    return n_occupied


@inlined
def _shell_sort(values: np.ndarray) -> None:
    """Sort in place. Numba's own sort allocates on every call and takes seconds to compile."""
    gap = len(values)
    while gap > 1:
        gap = (gap // 4) | 1
        for index in range(gap, len(values)):
            value, place = values[index], index
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@inlined
def _divide_bagged(
    rows: np.ndarray, target: np.ndarray, ranks: np.ndarray, cut: int
) -> tuple[np.uint32, np.uint32]:
    """Put the rows ranked below `cut` first in `target`. Return the ranks on either side of it."""
    # Writing each row to both ends avoids a branch that the processor cannot predict.
    left, right = np.uint64(0), np.uint64(len(rows) - 1)
    # Distances wrap round below the cut, so the nearest rank below it has the largest.
    largest, smallest = np.uint32(0), np.uint32(0xFFFFFFFF)
    for row in rows:
        target[left] = target[right] = row
        left += np.uint64(ranks[row] < cut)
        right -= np.uint64(ranks[row] >= cut)
        distance = np.uint32(ranks[row] - cut)
        largest, smallest = max(largest, distance), min(smallest, distance)
    return np.uint32(cut + largest), np.uint32(cut + smallest)


@inlined
def _divide_voters(
    rows: np.ndarray, target: np.ndarray, values: np.ndarray, threshold: float
) -> np.int64:
    """Put the rows at or below `threshold` first in `target`, and return their number."""
    left, right = np.uint64(0), np.uint64(len(rows) - 1)
    for row in rows:
        goes_left = values[row] <= threshold
        target[left] = target[right] = row
        left += np.uint64(goes_left)
        right -= np.uint64(not goes_left)
    return np.int64(left)
