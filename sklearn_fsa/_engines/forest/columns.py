"""Columns sorted once, so that growing a tree never sorts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# scikit-learn's trees never cut between values that are this close.
_SMALLEST_GAP = np.float32(1e-7)
# Pooling costs each tree two passes over the rows, which it wins back below this share of them.
_MOST_DISTINCT = 0.75


class SortedColumns(NamedTuple):
    """Arrays of shape (n_columns, n_rows). A tree may cut a column between any two of its bins."""

    values: np.ndarray  # By row, in float32 as scikit-learn's trees see them.
    ranks: np.ndarray  # By row: the first place of its value in `ordered`.
    bins: np.ndarray  # By row.
    ordered: np.ndarray  # By rank: the value.
    bin_ends: np.ndarray  # By bin: one past its last rank.
    n_bins: np.ndarray  # Of shape (n_columns,).
    mirrors: np.ndarray  # Of shape (n_columns,): its copy with NaN lowest, or -1.


def sort_columns(X: np.ndarray, positive: np.ndarray, *, merge_runs: bool) -> SortedColumns:
    """Give each distinct value a bin, or with `merge_runs`, each run of rows of one class.

    The best cut never falls inside such a run (Fayyad and Irani, 1992) unless leaves have a least
    size. A rare class of k rows thus needs 2k + 1 bins at most.

    Missing values may go to either side of a cut. So they count as the highest, and their column
    gets a *mirror* after the others, in which they are the lowest.
    """
    values = np.array(X.T, dtype=np.float32, order="C")
    has_gaps, largest = np.isnan(values).any(axis=1), float(np.finfo(np.float32).max)
    mirrors = np.where(has_gaps, len(values) + np.cumsum(has_gaps) - 1, -1)
    values = np.vstack(
        [np.nan_to_num(values, nan=largest), np.nan_to_num(values[has_gaps], nan=-largest)]
    )
    ranks, bins, bin_ends = np.zeros((3, *values.shape), dtype=np.uint32)
    ordered = np.empty_like(values)
    n_bins = np.empty(len(values), dtype=np.int64)
    for column, unsorted in enumerate(values):
        order = np.argsort(unsorted, kind="stable")
        ordered[column] = unsorted[order]
        ranked_bins = _bin(ordered[column], positive[order], merge_runs)
        ranks[column, order] = np.searchsorted(ordered[column], ordered[column])
        bins[column, order] = ranked_bins
        n_bins[column] = ranked_bins[-1] + 1
        bin_ends[column, : n_bins[column]] = np.bincount(ranked_bins).cumsum()
    return SortedColumns(values, ranks, bins, ordered, bin_ends, n_bins, mirrors)


def find_pools(data: SortedColumns, columns: np.ndarray) -> np.ndarray:
    """For each row, the first that equals it in `columns`. It is empty if few rows repeat."""
    n_rows = data.ranks.shape[1]
    labels = np.zeros(n_rows, dtype=np.int64)
    for column in columns:
        labels, distinct = pd.factorize(labels * n_rows + data.ranks[column])
        if len(distinct) > _MOST_DISTINCT * n_rows:
            return np.empty(0, dtype=np.uint32)
    _, first = np.unique(labels, return_index=True)
    return first[labels].astype(np.uint32)


def _bin(ordered: np.ndarray, positive: np.ndarray, merge_runs: bool) -> np.ndarray:
    level = np.cumsum(np.append(False, ordered[1:] > ordered[:-1] + _SMALLEST_GAP))
    if not merge_runs:
        return level
    rate = np.bincount(level, positive) / np.bincount(level)
    continues_run = (rate[1:] == rate[:-1]) & (rate[1:] % 1 == 0)
    return np.cumsum(np.append(False, ~continues_run))[level]
