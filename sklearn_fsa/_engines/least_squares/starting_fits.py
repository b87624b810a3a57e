"""The fits of the subsets that moves start from, and what dropping each of their units would do.

Arrays begin with the F folds and the B subsets of `Moves`, each of k padded columns.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from ..._numerics import Moments, svd
from ..._numerics.factorisations import whiten
from ..._numerics.least_squares import shortest
from ..._numerics.rank import UNINVOLVED, is_null, without_noise
from ..._numerics.rounding import MOST_RELATIVE_ERROR
from ..moves import Moves

_STRETCH = 24
"""About how many columns of a block-diagonal matrix are factored together."""


class InnerProducts(NamedTuple):
    """The parts of each fold's Gram matrix that the moves from some subsets need."""

    rows: np.ndarray
    """(F, B, k, p + 1): the subsets' columns with every column, and then with y."""
    among: np.ndarray
    """(F, B, k, k): with each other."""
    of_y: np.ndarray
    """(F, 1, p + 1): y with every column."""

    @classmethod
    def of(cls, folds: Sequence[Moments], columns: np.ndarray) -> Self:
        """For the subsets with these padded columns, (B, k)."""
        each = [moments.gram_rows(np.append(columns, moments.p)) for moments in folds]
        rows = np.array(each) if len(each) > 1 else each[0][None]
        rows, of_y = rows[:, :-1].reshape(len(folds), *columns.shape, rows.shape[2]), rows[:, -1:]
        if len(columns) == 1:
            among = rows.take(columns[0], axis=3)
        else:
            among = np.take_along_axis(rows, columns[None, :, None], axis=3)
        among.mT[:, columns < 0] = 0
        return cls(rows, among, of_y)

    def with_units(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The subsets' columns (F, B, k, U, w), and y, with units' padded columns (U, w)."""
        cross = self.rows.take(columns, axis=3)
        cross[..., columns < 0] = 0
        return cross, self.of_y.take(columns, axis=2) * (columns >= 0)


class StartingFits:
    """The subsets' fits to each fold's rows.

    `penalty` is each column's ridge weight in each fold. Where columns are dependent, the
    coefficients are the shortest once multiplied by `units`, if those are given.
    """

    def __init__(
        self,
        folds: Sequence[Moments],
        moves: Moves,
        penalty: np.ndarray | None = None,
        units: np.ndarray | None = None,
    ) -> None:
        self.folds, self.moves, self.units = folds, moves, units
        self.gram_error = max(moments.gram_row_error for moments in folds)
        self.products = InnerProducts.of(folds, moves.columns)
        is_zero = np.array([moments.is_constant[moves.columns] for moments in folds])
        diagonal = np.einsum("fbii->fbi", self.products.among)
        diagonal += is_zero if penalty is None else is_zero + penalty[:, moves.columns]
        self.basis, is_aliased = whiten(self.products.among)
        """Rows of coefficients, which make an orthonormal basis for the columns."""
        self.null = np.zeros((*is_zero.shape[:2], is_aliased.sum(axis=2).max(), is_zero.shape[2]))
        """Rows of coefficients, which make a basis for the null combinations."""
        self.is_sure = np.ones(len(moves.columns), bool)
        for fold, state in np.argwhere(is_aliased.any(axis=2)).tolist():
            self._set_aside(fold, state, is_aliased[fold, state])
        self.inflation = np.einsum("fbij,fbij->fb", self.basis, self.basis)
        self.most_inflation = np.full((len(folds), 1, 1), np.inf)
        """The inflation stands for one over the least eigenvalue, which a penalty bounds too."""
        if penalty is not None and units is not None:
            self.most_inflation[:, 0, 0] = 1 / np.where(units > 0, penalty, 1).min(axis=1)
        self.is_sure &= (self.gram_error * self.inflation < MOST_RELATIVE_ERROR).all(axis=0)
        self.along = (self.basis @ self.products.rows[..., -1:])[..., 0]
        """y's coordinates in the basis."""
        self.coef = (self.along[:, :, None] @ self.basis)[:, :, 0]
        self.rss = self.products.of_y[..., -1] - np.vecdot(self.along, self.along)
        self.rank = np.count_nonzero(~(is_zero | is_aliased), axis=2)
        self.is_involved = self.null.any(axis=2)
        """Which columns take part in a dependence."""
        rotation, self.is_freed = self._own_combinations(is_zero)
        """For each dimension that only one unit spans, one of that unit's columns is marked."""
        self.dropped, self.freeing = moves.dropped[:, :, :0], rotation[:, :, :0]
        """`freeing` turns a vector's coefficients into its coordinates in those dimensions."""
        if moves.dropped.shape[1] > 1:
            self.dropped, self.freeing = moves.dropped, self._orthonormalised(rotation)

    def _set_aside(self, fold: int, state: int, is_aliased: np.ndarray) -> None:
        """Move a subset's null combinations out of its basis."""
        basis, columns = self.basis[fold, state], self.moves.columns[state]
        null = without_noise(basis[is_aliased])
        self.is_sure[state] &= is_null(self.folds[fold], columns, null).all()
        basis[is_aliased] = 0
        if self.units is not None:
            basis[:] = shortest(basis, null, self.units[fold, columns])
        self.null[fold, state, : len(null)] = null / np.linalg.norm(null, axis=1, keepdims=True)

    def _own_combinations(self, is_zero: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The combinations of each unit's coefficients that no null combination can change.

        Only those have to vanish when the unit is dropped. They are the marked rows of a
        block-diagonal matrix.
        """
        rotation, is_own = np.zeros(self.basis.shape), ~is_zero
        np.einsum("fbii->fbi", rotation)[:] = is_own
        for fold, state in np.argwhere(self.is_involved.any(axis=2)).tolist():
            involved = np.flatnonzero(self.is_involved[fold, state])
            null, owners = self.null[fold, state][:, involved], self.moves.owners[state, involved]
            for places in (owners == unit for unit in set(owners.tolist())):
                _, values, right = svd(null[:, places].T @ null[:, places])
                is_kept, own = values < UNINVOLVED**2, involved[places]
                rotation[fold, state][own[:, None], own] = right * is_kept[:, None]
                is_own[fold, state, own] = is_kept
        return rotation, is_own

    def _orthonormalised(self, rotation: np.ndarray) -> np.ndarray:
        """Make each unit's own combinations orthonormal under the inverse Gram matrix, in place."""
        owners = self.moves.owners
        if self.moves.dropped.sum(axis=2).max() == 1:
            lengths = np.einsum("fbij,fbij->fbj", self.basis, self.basis)
            return rotation / np.sqrt(np.where(self.is_freed, lengths, 1))[..., None]
        is_edge = ((owners[:, 1:] != owners[:, :-1]) | (owners[:, 1:] < 0)).all(axis=0)
        edges = 1 + np.flatnonzero(is_edge)
        edges = edges[np.diff(edges // _STRETCH, prepend=0) > 0]
        for part in (slice(*ends) for ends in pairwise([0, *edges, owners.shape[1]])):
            directions = self.basis[..., part] @ rotation[..., part, part].mT
            gram = directions.mT @ directions * (owners[:, part, None] == owners[:, None, part])
            np.einsum("fbii->fbi", gram)[:] += ~self.is_freed[..., part]
            combinations, is_aliased = whiten(gram)
            rotation[..., part, part] = combinations @ rotation[..., part, part]
            self.is_sure &= ~is_aliased.any(axis=(0, 2))
        return rotation

    def per_drop(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` (F, B, k, ...) over each drop's columns: (F, B, D, ...)."""
        return times(self.dropped, values[:, :, : self.dropped.shape[2]])


def times(matrices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Matrices (..., m, k) times `values` (F, B, k, ...)."""
    product = matrices @ values.reshape(*values.shape[:3], math.prod(values.shape[3:]))
    return product.reshape(product.shape[:3] + values.shape[3:])
