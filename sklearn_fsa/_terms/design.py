"""The design matrix, and which of its columns each unit owns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._data.subsets import Members, Subset, ragged, ranges
from .._data.table import Table, take_columns


@dataclass(frozen=True)
class Design:
    """A set of terms, evaluated on the training rows."""

    matrix: Table
    """A `Matrix`, or a frame for an estimator that reads text itself."""
    columns: np.ndarray
    """The candidate units' columns, unit after unit."""
    widths: np.ndarray
    """How many of those each candidate unit owns."""
    fixed: np.ndarray
    """The columns that every model has."""
    column_names: Sequence[str] | None = None
    """Set when models should be given frames."""
    requires: Sequence[tuple[int, int]] = ()
    """As in `Space`."""

    @property
    def n_units(self) -> int:
        """The number of candidate units."""
        return len(self.widths)

    @property
    def has_blocks(self) -> bool:
        """Whether any unit has more than one column."""
        return len(self.columns) > len(self.widths)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each unit's run of `columns` starts."""
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def owners(self) -> np.ndarray:
        """Each column's candidate unit, or -1. One more -1 at the end serves padding."""
        owners = np.full(self.matrix.shape[1] + 1, -1)
        owners[self.columns] = np.repeat(np.arange(self.n_units), self.widths)
        return owners

    def removable_owners(self, columns: np.ndarray) -> np.ndarray:
        """The `owners` of models' padded columns, with -1 for a unit that another one needs."""
        owners = self.owners[columns]
        removable = owners.copy()
        for higher, lower in self.requires:
            removable[(owners == lower) & (owners == higher).any(axis=1, keepdims=True)] = -1
        return removable

    def unit_columns(self, units: Subset | np.ndarray) -> np.ndarray:
        """The columns of these candidate units, unit after unit."""
        places = np.asarray(units, dtype=np.intp)
        if self.has_blocks:
            places = ranges(self.starts[places], self.widths[places])
        return self.columns[places]

    def model_columns(self, subset: Subset) -> np.ndarray:
        """The columns of one model, fixed ones included, in the matrix's order."""
        return np.sort(np.concatenate([self.fixed, self.unit_columns(subset)]))

    def model_matrix(self, subset: Subset) -> Table:
        """Those columns themselves, as an estimator is given them."""
        columns, names = self.model_columns(subset), self.column_names
        X = take_columns(self.matrix, columns)
        return X if names is None else pd.DataFrame(X, columns=[names[c] for c in columns])

    def columns_of(self, members: Members) -> np.ndarray:
        """Each model's columns as a row padded with -1, the fixed ones first."""
        if self.has_blocks:
            lengths = np.append(self.widths, 0)[members].sum(axis=1)
            columns = ragged(self.unit_columns(members[members >= 0]), lengths)
        else:
            columns = np.append(self.columns, -1)[members]
        if not len(self.fixed):
            return columns
        return np.hstack([np.tile(self.fixed, (len(members), 1)), columns])
