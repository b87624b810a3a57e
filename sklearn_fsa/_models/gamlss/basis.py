"""The columns that all candidate models share, and each model's independent part of them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._numerics import column_tolerances, independent_columns

Columns: TypeAlias = tuple[int, ...]
"""The columns of one predictor, besides its intercept."""

_MOST_INFLATION = 1e6
"""Columns whose variance inflation factors sum to more are made orthogonal before a fit."""


class Span(NamedTuple):
    """How a predictor is fitted: `mixing.T @ basis.values[rows]` are its working columns."""

    rows: np.ndarray
    mixing: np.ndarray | None = None
    """Makes nearly dependent columns orthogonal. None leaves them as they are."""


class Basis:
    """Standardised columns, stored as rows, followed by the constant and then by zeros."""

    def __init__(self, matrix: np.ndarray, penalties: np.ndarray, weights: np.ndarray) -> None:
        n_rows, n_columns = matrix.shape
        shares = weights / weights.sum()
        self.constant, self.zeros = n_columns, n_columns + 1
        is_constant = (matrix == matrix[0]).all(axis=0)
        self.centre = np.where(is_constant, matrix[0], shares @ matrix)
        centred = matrix - self.centre
        self.scale = np.where(is_constant, 1.0, np.sqrt(shares @ centred**2))
        self.values = np.zeros((n_columns + 2, n_rows))
        self.values[:n_columns], self.values[self.constant] = (centred / self.scale).T, 1.0
        self.penalties = np.pad(penalties / self.scale**2, [(0, 0), (0, 2)])
        self.is_random = np.pad((penalties == 1).any(axis=0), (0, 2))
        """Whether each column has the unit penalty, which makes it a random intercept."""
        self._is_free: Any = ~self.penalties.any(axis=0)
        # The triangular factor has the columns' lengths and angles, in few rows.
        self._triangle: Any = np.linalg.qr((self.values[:-1] * np.sqrt(shares)).T, mode="r")
        free = np.append(self.constant, np.flatnonzero(self._is_free)[:-2])
        self._tolerances = np.append(column_tolerances(matrix, self.centre, self.scale), 0)
        kept, mixing = self._independent(free)
        self.is_well_conditioned = len(kept) == len(free) and mixing is None

    def span(self, columns: Columns) -> Span:
        """Leave out the unpenalised columns that add nothing to the ones before them."""
        rows = np.array([self.constant, *columns])
        if self.is_well_conditioned:
            return Span(rows)
        free, penalised = rows[self._is_free[rows]], rows[~self._is_free[rows]]
        free, inverse = self._independent(free)
        kept = np.r_[free, penalised]
        if inverse is None:
            return Span(kept)
        mixing = np.eye(len(kept))
        mixing[: len(free), : len(free)] = inverse
        return Span(kept, mixing)

    def rank(self, columns: Columns) -> int:
        """How many of the columns are fitted."""
        return len(self.span(columns).rows) - 1

    def _independent(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Those that add rank to the earlier ones, and the mixing that they need, if any."""
        kept, triangle = independent_columns(self._triangle[:, rows].T, self._tolerances[rows])
        inverse = np.linalg.inv(triangle)
        return rows[kept], inverse if np.vdot(inverse, inverse) > _MOST_INFLATION else None
