"""The fits after every add, drop and swap from some subsets, by updating the subsets' own fits.

Take an orthonormal basis for a subset's columns. Each other column is then its `coordinates` in
that basis plus a residual. Dropping a unit hands some directions of the basis back to the
residuals, and adding a unit is a regression of y's residual on those of its columns.

Arrays have the axes (B, D, ...) of `Moves`, and end with the U units that are added.
"""

from typing import Any, NamedTuple

import numpy as np

from ..moves import Moves
from .moments import Moments
from .solve import add_to_diagonal, factor, substitute_back

DOUBTFUL = 1e-4
"""The squared length of a residual below which its moves are left to a full evaluation."""


class Additions(NamedTuple):
    """Units of w columns each."""

    units: np.ndarray
    columns: np.ndarray
    """(w, U)"""
    gram: np.ndarray
    """Their own inner products, (w, w, U)."""

    def take(self, places: np.ndarray) -> "Additions":
        return Additions(*(part[..., places] for part in self))


class Residuals:
    """Inner products of residuals after each drop, on the rows of the fit or on others.

    That of a with b is their own, less `coordinates[a] @ back[b] + rest[a] @ coordinates[b]`, plus
    `freed[a] * half[b] + half[a] * freed[b]` for each freed direction. On the rows of the fit, `rest`
    vanishes and `half` is half of `freed`.
    """

    def __init__(
        self,
        moves: Moves,
        with_y: np.ndarray,
        coordinates: np.ndarray,
        directions: np.ndarray,
        test: Any = None,
    ) -> None:
        self.moves, self.with_y, self._coordinates = moves, with_y, coordinates
        self._directions, self._test = directions, test
        self._y = self._parts(np.array([[-1]]))
        self.of_y = self._products(with_y[-1], self._y, self._y)[:, :, 0]
        """y's own, (B, D, 1)."""

    def _parts(self, columns: np.ndarray) -> list[np.ndarray]:
        coordinates = self._coordinates.take(columns.ravel(), axis=2)
        parts = [coordinates, self._directions @ coordinates]
        if self._test is not None:
            with_columns, basis, among_freed = self._test
            back = with_columns.take(columns.ravel(), axis=2)
            rest = back - basis @ coordinates
            parts += [back, rest, self._directions @ rest + among_freed @ parts[1] / 2]
        return [part.reshape(*part.shape[:2], *columns.shape) for part in parts]

    def _products(self, own: Any, a: list[np.ndarray], b: list[np.ndarray]) -> np.ndarray:
        if self._test is None:
            kept, changes = _dot(a[0], b[0]), a[1] * b[1]
        else:
            kept, changes = _dot(a[0], b[2]) + _dot(a[3], b[0]), a[1] * b[4] + a[4] * b[1]
        dropped = self.moves.dropped[:, :, : changes.shape[1]]
        products = dropped @ changes.reshape(*changes.shape[:2], kept[0].size)
        products += (own - kept).reshape(len(kept), 1, -1)
        return products.reshape(*products.shape[:2], *kept.shape[1:])

    def of(self, additions: Additions) -> tuple[np.ndarray, np.ndarray]:
        """The products of each unit's columns with each other (B, D, w, w, U), and with y."""
        parts = self._parts(additions.columns)
        rows, columns = [p[:, :, :, None] for p in parts], [p[:, :, None] for p in parts]
        among = self._products(additions.gram, rows, columns)
        return among, self._products(self.with_y[additions.columns], parts, self._y)

    def squares(self, additions: Additions, coef: np.ndarray) -> np.ndarray:
        """The sum of squared errors of each move, given the added columns' coefficients."""
        among, with_y = self.of(additions)
        change = np.einsum("bdiju,bdju->bdiu", among, coef) - 2 * with_y
        return self.of_y + np.einsum("bdiu,bdiu->bdu", change, coef)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("bk...,bk...->b...", a, b)


class Fits:
    """The subsets' fits to one set of rows. `penalty` is each column's ridge weight."""

    def __init__(self, moments: Moments, moves: Moves, penalty: np.ndarray | None = None) -> None:
        self.moves, self._penalty = moves, penalty
        rows, gram, with_y = _gram_rows(moments, moves.columns)
        gram = np.ascontiguousarray(gram.transpose(1, 2, 0))
        add_to_diagonal(
            gram, (moves.columns < 0) + (0 if penalty is None else penalty[moves.columns])
        )
        self.is_sure = factor(gram).min(axis=0, initial=1) >= DOUBTFUL
        gram[..., ~self.is_sure] = np.eye(len(gram))[..., None]
        self._inverse = np.linalg.inv(np.tril(gram.transpose(2, 0, 1)))
        self._coordinates = self._inverse @ rows
        self._directions = freed_directions(self._inverse, moves)
        self.residuals = Residuals(moves, with_y, self._coordinates, self._directions)
        coef = self._coordinates[:, None, :, -1] @ self._inverse
        inflation = 1 + np.einsum("bij,bij->b", self._inverse, self._inverse) / max(len(gram), 1)
        self.error = 1e-15 * (1 + (coef**2).sum(axis=2, keepdims=True))
        """A generous bound on the rounding in a drop's sum of squares, (B, 1, 1)."""
        self._error_per_pivot = (
            1e-15 * np.abs(self.residuals.of_y[:, -1:]) * inflation[:, None, None]
        )

    def add(self, additions: Additions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each move's added coefficients and sum of squares, and the error in that, (B, 1, U).

        The error is infinite for a unit that depends on the subset, or nearly.
        """
        among, with_y = self.residuals.of(additions)
        width = len(additions.columns)
        if self._penalty is not None:
            among += np.eye(width)[..., None] * self._penalty[additions.columns]
        if width == 1:
            coef, pivots = with_y / among[:, :, 0], among[:, -1:, 0, 0]
        else:
            coef, pivots = _solve_blocks(among, with_y)
        rss = self.residuals.of_y - np.einsum("bdiu,bdiu->bdu", coef, with_y)
        return (
            coef,
            rss,
            np.where(pivots > DOUBTFUL, self.error + self._error_per_pivot / pivots, np.inf),
        )

    def gains(self, additions: Additions) -> np.ndarray:
        """What adding each single column saves, (B, U). It is infinite where it is in doubt."""
        coordinates, (columns,) = self._coordinates, additions.columns
        lengths = additions.gram[0] - _dot(coordinates, coordinates)[:, columns]
        with_y = (self.residuals.with_y - (coordinates[:, None, :, -1] @ coordinates)[:, 0])[
            :, columns
        ]
        return np.where(lengths > DOUBTFUL, with_y**2 / lengths, np.inf)

    def on(self, test: Moments) -> Residuals:
        rows, gram, with_y = _gram_rows(test, self.moves.columns)
        inverse, directions, owners = self._inverse, self._directions, self.moves.owners
        basis, owners = inverse @ gram @ inverse.mT, owners[:, : directions.shape[1]]
        among_freed = (directions @ basis @ directions.mT) * (owners[:, :, None] == owners[:, None])
        return Residuals(
            self.moves, with_y, self._coordinates, directions, (inverse @ rows, basis, among_freed)
        )


def _gram_rows(moments: Moments, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The products of the subsets' columns with all columns and with each other, and y's with all."""
    rows = moments.gram_rows(np.append(columns, moments.p))
    rows, with_y = rows[:-1].reshape(*columns.shape, moments.p + 1), rows[-1]
    among = np.take_along_axis(rows, columns[:, None], axis=2) * (columns >= 0)[:, None]
    return rows, among, with_y


def freed_directions(inverse: np.ndarray, moves: Moves) -> np.ndarray:
    """For each unit, an orthonormal basis of what only it spans: a row for each of its columns."""
    if moves.dropped.shape[1] == 1:
        return inverse[:, :0]
    if moves.dropped.sum(axis=2).max() == 1:
        return inverse.mT / np.sqrt(np.einsum("bij,bij->bj", inverse, inverse))[..., None]
    same_unit = moves.owners[:, :, None] == moves.owners[:, None]
    return np.linalg.solve(np.linalg.cholesky((inverse.mT @ inverse) * same_unit), inverse.mT)


def _solve_blocks(among: np.ndarray, with_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_states, n_drops, width, n_units = with_y.shape
    system = np.zeros((width + 1, width + 1, n_states, n_drops, n_units))
    system[:-1, :-1], system[-1, :-1] = among.transpose(2, 3, 0, 1, 4), with_y.transpose(2, 0, 1, 3)
    system = system.reshape(width + 1, width + 1, -1)
    pivots = factor(system)[:-1].min(axis=0).reshape(n_states, n_drops, n_units)
    coef = substitute_back(system).T.reshape(width, n_states, n_drops, n_units)
    return coef.transpose(1, 2, 0, 3), pivots[:, -1:]
