"""Transformations and smooths of columns that have gaps."""

import copy
from typing import Any, Self

import numpy as np

from .._data.levels import MISSING
from .._data.table import Schema, Table, take_rows
from .term import Expression, Smooth
from .transforms import Coder


class GapCoder(Coder):
    """Computes a source on its complete rows, and gives the others its mean.

    If an input had gaps in training, one more column flags those rows. Beside a factor's dummies,
    that column is one more level.
    """

    def __init__(self, schema: Schema, source: Expression | Smooth, complete: Coder) -> None:
        self._schema, self._source, self.complete = schema, source, complete
        self._has_flag = not schema.with_gaps.isdisjoint(source.inputs)

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        is_missing = self._is_missing(table)
        if weights is not None:
            self._learn(table, weights, is_missing)
        matrix = np.tile(self._gap_row, (len(is_missing), 1))
        if len(rows := np.flatnonzero(~is_missing)):
            values = self.complete(take_rows(table, rows))
            matrix[rows] = np.pad(values, [(0, 0), (0, int(self._has_flag))])
        return matrix

    def _is_missing(self, table: Table) -> np.ndarray:
        is_missing = np.zeros(table.shape[0], bool)
        for column in self._source.inputs:
            is_missing |= self._schema.is_missing(table, column)
        return is_missing

    def _learn(self, table: Table, weights: np.ndarray, is_missing: np.ndarray) -> None:
        name, complete, rows = self._source.name, self.complete, np.flatnonzero(~is_missing)
        if not len(rows):
            raise ValueError(f"The term {name} has a missing input in every row. Leave it out.")
        mean = np.average(complete(take_rows(table, rows), weights[rows]), 0, weights[rows])
        self._set_gap_row(mean, has_gaps=bool(is_missing.any()))
        self.labels = [*complete.labels, *[f"{name}[{MISSING}]"] * self._has_flag]
        self.reference = complete.reference
        if complete.penalties is not None:
            self.penalties = np.pad(complete.penalties, [(0, 0), (0, int(self._has_flag))])

    def _set_gap_row(self, mean: np.ndarray, *, has_gaps: bool) -> None:
        is_level = has_gaps and self.complete.reference is not None
        self._gap_row = np.append(0 * mean if is_level else mean, [has_gaps] * self._has_flag)
        self._has_seen_gaps = has_gaps

    def codes(self, table: Table) -> np.ndarray:
        is_known = ~self._is_missing(table)
        codes = np.where(is_known, 0, -1)
        if (own := self.complete.codes(take_rows(table, np.flatnonzero(is_known)))) is not None:
            codes[is_known] = own
        return codes

    def trained_on(self, table: Table, weights: np.ndarray) -> Self:
        is_missing, other = self._is_missing(table), copy.copy(self)
        rows = np.flatnonzero(~is_missing)
        known = take_rows(table, rows)
        other.complete = self.complete.trained_on(known, weights[rows])
        if not weights[is_missing].any():
            other._set_gap_row(np.average(other.complete(known), 0, weights[rows]), has_gaps=False)
        return other

    def untrained(self, table: Table) -> dict[str, list[Any]]:
        is_missing = self._is_missing(table)
        rows = np.flatnonzero(~is_missing)
        found = self.complete.untrained(take_rows(table, rows)) if len(rows) else {}
        if is_missing.any() and not self._has_seen_gaps:
            found.setdefault(self._source.name, []).append(np.nan)
        return found
