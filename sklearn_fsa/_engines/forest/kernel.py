"""Compiled trees that vote on the rows that they were not grown on.

A search stores no tree. The voters go down with the bagged rows as the tree grows, and take their
votes at the leaves. Each cut comes from one histogram over a column's bins. No cut can part rows
that are equal in the tree's columns, so they go down as one *pool*.

A *tally* packs three counts into one integer, so that a histogram costs one addition a row. From
the low bits up, they are the distinct rows, the draws of those rows, and the positive draws.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from ..._runtime.jit import compiled, in_place, inlined
from .columns import SortedColumns
from .rules import COUNT_BITS, TreeRules

Node: TypeAlias = tuple[int, int, int, int, int, int, int]
"""The range of its bagged rows, the range of its voters, its tally, its depth and its number."""
Bag: TypeAlias = tuple[np.ndarray, np.ndarray, Node]
"""The tally of each row, a list of the bagged rows and the voters, and the root node."""
Bags: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The parts of many bags, with a row for each."""
Cut: TypeAlias = tuple[int, int, int]
"""A column, or -1 for none, the last bin on the left, and the tally on the left."""

_COUNT_MASK = (1 << COUNT_BITS) - 1
# Equally pure cuts are common, and rounding, which varies by processor, must not choose among them.
_TIE = 1e-9
SEED_LIMIT = 2**31 - 1
"""A seed is above zero and below this prime."""
NODE_RECORD = np.dtype(
    [(name, np.int64) for name in ("tally", "depth", "left_child", "column")]
    + [("threshold", np.float64)]
)
"""A stored node. Its right child follows its left one, and a leaf's `left_child` is 0."""


class _Workspace(NamedTuple):
    """Working arrays. The histogram, the pooled tallies and the shares are left as zeros."""

    buffers: np.ndarray
    pending: np.ndarray
    histogram: np.ndarray
    occupied: np.ndarray
    pooled_tallies: np.ndarray
    pooled_rows: np.ndarray
    shares: np.ndarray


def _scratch(n_rows: int) -> _Workspace:
    return _Workspace(
        buffers=np.empty((2, 2 * n_rows + 2), dtype=np.uint32),
        pending=np.empty((n_rows + 1, 7), dtype=np.int64),
        histogram=np.zeros(n_rows, dtype=np.int64),
        occupied=np.empty(n_rows + 1, dtype=np.uint32),
        pooled_tallies=np.zeros(n_rows, dtype=np.int64),
        pooled_rows=np.empty(2 * n_rows + 2, dtype=np.uint32),
        shares=np.zeros(n_rows),
    )


@compiled
def list_rows(draws: np.ndarray, positive: np.ndarray, may_vote: np.ndarray) -> Bags:
    """Make bags from how often each tree draws each row. The rest vote, if they may."""
    n_rows = draws.shape[1]
    tallies = np.empty(draws.shape, dtype=np.int64)
    rows = np.empty(draws.shape, dtype=np.uint32)
    roots = np.empty((len(draws), 7), dtype=np.int64)
    for tree in range(len(draws)):
        n_bagged, n_voters, total = 0, 0, 0
        for row, count in enumerate(draws[tree]):
            tally = (count > 0) + (count << COUNT_BITS) + (count * positive[row] << 2 * COUNT_BITS)
            tallies[tree, row] = tally
            total += tally
            rows[tree, n_bagged] = rows[tree, -1 - n_voters] = row
            n_bagged += count > 0
            n_voters += (count == 0) & may_vote[row]
        _store(roots[tree], (0, n_bagged, n_rows - n_voters, n_rows, total, 0, 0))
    return tallies, rows, roots


def add_votes(
    data: SortedColumns,
    columns: np.ndarray,
    pools: np.ndarray,
    rules: TreeRules,
    bags: Bags,
    seed: int,
    votes: np.ndarray,
) -> None:
    """Grow a tree on `columns` for each of the `bags` from `list_rows`, and add its votes."""
    nowhere = np.empty((len(bags[0]), 0), NODE_RECORD)
    _grow(data, columns.copy(), pools, rules, bags, seed, votes, nowhere, _scratch(len(votes)))


def store_trees(
    data: SortedColumns,
    columns: np.ndarray,
    pools: np.ndarray,
    rules: TreeRules,
    bags: Bags,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Grow a whole tree for each bag. Return the trees' nodes in turn, and each tree's size."""
    n_trees, n_rows = bags[0].shape
    nodes = np.zeros((n_trees, 2 * n_rows), NODE_RECORD)
    _grow(data, columns.copy(), pools, rules, bags, seed, np.zeros(n_rows), nodes, _scratch(n_rows))
    is_used = nodes["tally"] > 0
    return nodes[is_used], is_used.sum(axis=1)


@in_place
def _grow(
    data: SortedColumns,
    columns: np.ndarray,
    pools: np.ndarray,
    rules: TreeRules,
    bags: Bags,
    seed: int,
    votes: np.ndarray,
    nodes: np.ndarray,
    scratch: _Workspace,
) -> None:
    tallies, rows, roots = bags
    for tree in range(len(roots)):
        root = _load(roots[tree])
        bag, ballots = (tallies[tree], rows[tree], root), votes
        if len(pools):
            bag, ballots = _pool(bag, pools, scratch), scratch.shares
        seed = _grow_tree(data, columns, rules, bag, seed, ballots, nodes[tree], scratch)
        if len(pools):
            for row in rows[tree, root[2] : root[3]]:
                votes[row] += ballots[pools[row]]
            ballots[:] = 0
            scratch.pooled_tallies[:] = 0


@inlined
def _pool(bag: Bag, pools: np.ndarray, scratch: _Workspace) -> Bag:
    """The bag in which each pool's first row stands for it. A pool may be bagged and vote too."""
    tallies, rows, (start, stop, first_voter, last_voter, total, _, _) = bag
    pooled, listed, has_voted = scratch.pooled_tallies, scratch.pooled_rows, scratch.shares
    n_listed = 0
    for row in rows[start:stop]:
        listed[n_listed] = pool = pools[row]
        n_listed += pooled[pool] == 0
        pooled[pool] += tallies[row]
    n_bagged = n_listed
    for row in rows[first_voter:last_voter]:
        listed[n_listed] = pool = pools[row]
        n_listed += has_voted[pool] == 0
        has_voted[pool] = 1
    has_voted[:] = 0
    return pooled, listed, (0, n_bagged, n_bagged, n_listed, total, 0, 0)


@inlined
def _grow_tree(
    data: SortedColumns,
    columns: np.ndarray,
    rules: TreeRules,
    bag: Bag,
    seed: int,
    votes: np.ndarray,
    nodes: np.ndarray,
    scratch: _Workspace,
) -> int:
    """Add a tree's votes, store it if `nodes` has room, and return the next seed."""
    (tallies, rows, root), pending, buffers = bag, scratch.pending, scratch.buffers
    n_pending, n_nodes = _push(pending, 0, root, nodes), 1
    while n_pending:
        n_pending -= 1
        node = _load(pending[n_pending])
        start, stop, first_voter, last_voter, tally, depth, number = node
        # Rows move between the two buffers at each level.
        source, target = buffers[depth & 1] if depth else rows, buffers[~depth & 1]
        cut = (-1, 0, 0)
        if _may_split(tally, depth, rules):
            bagged = source[start:stop], tallies, tally
            seed, cut = _best_cut(data, columns, seed, bagged, rules, scratch)
        if cut[0] < 0:
            _vote(votes, source[first_voter:last_voter], tally)
            continue
        left, right, threshold = _divide(data, node, cut, source, target, n_nodes)
        if len(nodes):
            record = nodes[number]
            record["left_child"], record["column"], record["threshold"] = n_nodes, cut[0], threshold
        n_pending = _push(pending, _push(pending, n_pending, left, nodes), right, nodes)
        n_nodes += 2
    return seed


@inlined
def _push(pending: np.ndarray, n_pending: int, node: Node, nodes: np.ndarray) -> int:
    """Add a node to the stack, unless growing it could change no vote and no stored tree."""
    _, _, first_voter, last_voter, tally, depth, number = node
    _store(pending[n_pending], node)
    if len(nodes):
        nodes[number]["tally"], nodes[number]["depth"] = tally, depth
    return n_pending + ((last_voter > first_voter or len(nodes) > 0) and _counts(tally)[2] > 0)


@inlined
def _divide(
    data: SortedColumns, node: Node, cut: Cut, source: np.ndarray, target: np.ndarray, number: int
) -> tuple[Node, Node, float]:
    """Move a node's rows from `source` to `target`. Return its children, and the threshold."""
    start, stop, first_voter, last_voter, tally, depth, _ = node
    column, last_bin, left = cut
    n_left, below, above = _divide_bagged(
        source[start:stop], target[start:stop], data.ranks[column], data.bin_ends[column, last_bin]
    )
    threshold = data.ordered[column, below] / 2.0 + data.ordered[column, above] / 2.0
    voters = source[first_voter:last_voter], target[first_voter:last_voter]
    middle_voter = first_voter + _divide_voters(*voters, data.values[column], threshold)
    return (
        (start, start + n_left, first_voter, middle_voter, left, depth + 1, number),
        (start + n_left, stop, middle_voter, last_voter, tally - left, depth + 1, number + 1),
        threshold,
    )


@inlined
def _store(slot: np.ndarray, node: Node) -> None:
    slot[0], slot[1], slot[2], slot[3], slot[4], slot[5], slot[6] = node


@inlined
def _load(slot: np.ndarray) -> Node:
    return slot[0], slot[1], slot[2], slot[3], slot[4], slot[5], slot[6]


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
    scratch: _Workspace,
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
            is_left_larger = 2 * (left & _COUNT_MASK) > bagged[2] & _COUNT_MASK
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
    scratch: _Workspace,
) -> tuple[float, int, int, bool]:
    """Return a column's best purity, that cut's last bin and left tally, and whether it varies."""
    total, histogram, occupied = bagged[2], scratch.histogram, scratch.occupied
    best_purity, best_bin, best_left, left = -np.inf, 0, 0, 0
    n_occupied = _fill(histogram[: data.n_bins[column]], occupied, data.bins[column], bagged)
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
    bagged: tuple[np.ndarray, np.ndarray, int],
) -> int:
    """Tally the rows by bin, list the occupied bins in order, and return their number."""
    (rows, tallies, total), n_occupied = bagged, 0
    if len(histogram) > 32 * len(rows):
        for row in rows:
            occupied[n_occupied] = bins[row]
            n_occupied += histogram[bins[row]] == 0
            histogram[bins[row]] += tallies[row]
        _shell_sort(occupied[:n_occupied])
        return n_occupied
    if len(histogram) == 2:
        # A sum in a register does not wait for the last row's store, as a dummy's full bin would.
        upper = 0
        for row in rows:
            upper += tallies[row] & -np.int64(bins[row])
        histogram[0], histogram[1] = total - upper, upper
    else:
        for row in rows:
            histogram[bins[row]] += tallies[row]
    for index, tally in enumerate(histogram):
        occupied[n_occupied] = index
        n_occupied += tally != 0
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
) -> tuple[np.int64, np.uint32, np.uint32]:
    """Put the rows ranked below `cut` first. Return their number, and the ranks nearest the cut."""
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
    return np.int64(left), np.uint32(cut + largest), np.uint32(cut + smallest)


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
