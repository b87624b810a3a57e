"""Tell the rows that a search saw from new ones, without keeping them."""

from dataclasses import dataclass
from itertools import islice, repeat
from typing import Self

import numpy as np
import pandas as pd

from .._data.table import take_columns
from .._numerics import dense
from .._problem.dataset import Dataset

_N_COLUMNS = 8
"""With y, this many numeric columns tell most rows apart."""
_MOST_KEPT = 4096


@dataclass(frozen=True)
class SeenRows:
    """A sample of the rows' hashes: those up to `greatest`, so that any table can take the same."""

    greatest: np.uint64
    hashes: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Remember a dataset's rows."""
        hashes = _hashes(data)
        greatest = np.uint64(min(2**64 - 1, (_MOST_KEPT << 64) // len(hashes)))
        return cls(greatest, hashes[hashes <= greatest])

    def recur_in(self, data: Dataset) -> bool:
        """Whether a dataset has these rows, or more of them than new rows would by chance."""
        hashes = _hashes(data)
        hashes = hashes[hashes <= self.greatest]
        if len(hashes) and np.array_equal(hashes, self.hashes):
            return True
        distinct, counts = np.unique(self.hashes, return_counts=True)
        if not len(singles := distinct[counts == 1]):
            return False
        # Good and Turing's estimate of how many new rows repeat one that has occurred once.
        repeats = len(hashes) * 2 * (np.count_nonzero(counts == 2) + 1) / len(self.hashes)
        expected = -len(singles) * np.expm1(-repeats / len(singles))
        return bool(np.isin(singles, hashes).sum() > 1.25 * expected + 3 * np.sqrt(expected) + 2)


def _hashes(data: Dataset) -> np.ndarray:
    table = data.table
    dtypes = (
        table.dtypes if isinstance(table, pd.DataFrame) else repeat(table.dtype, table.shape[1])
    )
    numeric = (column for column, dtype in enumerate(dtypes) if dtype.kind in "biuf")
    numbers = dense(take_columns(table, list(islice(numeric, _N_COLUMNS))))
    if isinstance(numbers, pd.DataFrame):
        numbers = numbers.to_numpy(float, na_value=np.nan)
    values = np.column_stack([data.target, numbers]).astype(float) + 0.0
    mixed = pd.util.hash_array(values.ravel()).reshape(values.shape)
    return pd.util.hash_array(mixed @ np.arange(1, 2 * values.shape[1], 2, dtype=np.uint64))
