"""The arguments of `fit`, read and checked."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._data.rows import Rows
from .._data.table import Table, column_names, take_rows
from .._data.units import Units
from .._models.linear import recognise
from .encoder import Encoder, Terms
from .probe import choose_encoder


@dataclass(frozen=True)
class Dataset:
    """The rows that take part, and how their columns reach the estimator."""

    estimator: Any
    table: Table
    rows: Rows
    encoder: Encoder
    is_kept: np.ndarray
    """For each row that was given, whether it takes part."""

    @classmethod
    def read(
        cls,
        estimator: Any,
        table: Table,
        rows: Rows,
        units: Units,
        *,
        coded: bool = False,
        own_rows: bool = False,
        nan_remedy: str = "",
    ) -> Self:
        """`coded` insists on numbers. With `own_rows`, each model will skip its incomplete rows."""
        is_kept = rows.weights > 0
        if own_rows:
            is_kept &= rows.has_target()
        table, rows = _keep(table, rows, is_kept)
        rows = rows.with_plain_labels()
        _check_target(estimator, rows)
        coded |= any(len(term) > 1 for term in units.fixed_terms)
        encoder = choose_encoder(
            estimator, table, rows, units, coded=coded, own_rows=own_rows, nan_remedy=nan_remedy
        )
        data = cls(estimator, table, rows, encoder, is_kept)
        return data.complete_for(encoder.terms(())) if own_rows else data

    @property
    def units(self) -> Units:
        return self.encoder.units

    def complete_for(self, terms: Terms) -> Self:
        """Without the rows that lack any of the model's columns."""
        matrix = terms.matrix(self.table)
        is_complete = ~np.isnan(matrix @ np.ones(matrix.shape[1]))
        table, rows = _keep(self.table, self.rows, is_complete)
        is_kept = self.is_kept.copy()
        is_kept[is_kept] = is_complete
        return type(self)(self.estimator, table, rows, self.encoder, is_kept)


def read_units(table: Table, selector: Any) -> Units:
    return Units.read(
        column_names(table),
        selector.feature_groups,
        getattr(selector, "fixed_features", None),
        getattr(selector, "interaction_with", None),
    )


def _keep(table: Table, rows: Rows, is_kept: np.ndarray) -> tuple[Table, Rows]:
    if is_kept.all():
        return table, rows
    if not is_kept.any():
        raise ValueError("No row has both y and all the fixed features.")
    kept = np.flatnonzero(is_kept)
    return take_rows(table, kept), rows[kept]


def _check_target(estimator: Any, rows: Rows) -> None:
    rows.check_target(classes=is_classifier(estimator))
    if len(rows.y) == 1:
        raise ValueError("X has only 1 sample. Models cannot be compared on one row.")
    if is_regressor(estimator) and (rows.y == rows.y[0]).all():
        raise ValueError(f"y is {rows.y[0]} in every row, so no column can explain any of it.")
    if (model := recognise(estimator)) is not None:
        model.family.check_target(rows.y)
