"""The fits after every add, drop and swap from some subsets, by updating the subsets' own fits.

Take an orthonormal basis for a subset's columns. Each other column is then its `coordinates` in
that basis plus a residual. Dropping a unit hands some directions of the basis back to the
residuals, and adding a unit is a regression of y's residual on those of its columns.

Arrays begin with the F folds and the axes (B, D) of `Moves`, and end with the U added units.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._numerics import Moments, factor
from ..._numerics.factorisations import substitute_back
from ..._numerics.rounding import CLEAR_EIGENVALUE
from ..moves import Moves

DOUBTFUL = 1e-4
"""The squared length of a residual below which its moves are left to a full evaluation."""
_Y = np.array([[-1]])


class Additions(NamedTuple):
    """Units of w columns each."""

    units: np.ndarray
    columns: np.ndarray
    """(w, U)"""
    gram: np.ndarray
    """Their own inner products, with any penalty: (F, 1, w, w, U)."""

    def take(self, places: np.ndarray) -> "Additions":
        return Additions(*(part[..., places] for part in self))


class Residuals:
    """Inner products of residuals after each drop, on the rows of the fit or on `test` rows.

    That of a with b is their own, less `coordinates[a] @ back[b] + rest[a] @ coordinates[b]`, plus
    `freed[a] * half[b] + half[a] * freed[b]` for each freed direction. On the rows of the fit,
    `back` is the coordinates, `rest` vanishes and `half` is half of `freed`.
    """

    def __init__(self, fits: "Fits", with_y: np.ndarray, test: Any = None) -> None:
        self._coordinates, self._directions = fits.coordinates, fits.directions
        self._dropped = fits.moves.dropped[:, :, : fits.directions.shape[2]]
        self.with_y, self._test = with_y, test
        self._y = self._parts(_Y)
        self.of_y = self._products(with_y[..., _Y], self._y, self._y)[..., 0]
        """y's own, (F, B, D, 1)."""

    def _parts(self, columns: np.ndarray) -> list[np.ndarray]:
        coordinates = self._coordinates.take(columns.ravel(), axis=3)
        parts = [coordinates, self._directions @ coordinates]
        if self._test is not None:
            with_columns, basis, among_freed = self._test
            back = with_columns.take(columns.ravel(), axis=3)
            rest = back - basis @ coordinates
            parts += [back, rest, self._directions @ rest + among_freed @ parts[1]]
        return [part.reshape(part.shape[:3] + columns.shape) for part in parts]

    def _products(self, own: np.ndarray, a: list[np.ndarray], b: list[np.ndarray]) -> np.ndarray:
        if self._test is None:
            kept, changes = own - _dot(a[0], b[0]), a[1] * b[1]
        else:
            kept, changes = own - _dot(a[0], b[2]) - _dot(a[3], b[0]), a[1] * b[4] + a[4] * b[1]
        products = self._dropped @ changes.reshape(*changes.shape[:3], kept[0, 0].size)
        products = products.reshape(products.shape[:3] + kept.shape[2:])
        products += kept[:, :, None]
        return products

    def of(self, additions: Additions) -> tuple[np.ndarray, np.ndarray]:
        """The products of each unit's columns with each other, (F, B, D, w, w, U), and with y."""
        parts = self._parts(additions.columns)
        rows, columns = [p[..., None, :] for p in parts], [p[..., None, :, :] for p in parts]
        among = self._products(additions.gram, rows, columns)
        return among, self._products(self.with_y[..., additions.columns], parts, self._y)

    def squares(self, additions: Additions, coef: np.ndarray) -> np.ndarray:
        """The sum of squared errors of each move, given the added columns' coefficients."""
        among, with_y = self.of(additions)
        change = np.einsum("...iju,...ju->...iu", among, coef) - 2 * with_y
        return self.of_y + np.einsum("...iu,...iu->...u", change, coef)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("fbk...,fbk...->fb...", a, b)


class Fits:
    """The subsets' fits to each fold's rows. `penalty` is each column's ridge weight in each."""

    def __init__(
        self, folds: Sequence[Moments], moves: Moves, penalty: np.ndarray | None = None
    ) -> None:
        self.moves = moves
        rows, gram, with_y = _gram_rows(folds, moves.columns)
        ridge = (moves.columns < 0) + (0 if penalty is None else penalty[:, moves.columns])
        self._inverse, is_sure = inverse_factors(gram + np.eye(gram.shape[2]) * ridge[..., None])
        self.is_sure: Any = is_sure.all(axis=0)
        self.coordinates = self._inverse @ rows
        self.directions = freed_directions(self._inverse, moves)
        self.residuals = Residuals(self, with_y)
        coef = self.coordinates[:, :, None, :, -1] @ self._inverse
        self.error = 1e-15 * (1 + coef @ coef.mT)
        """A generous bound on the rounding in a drop's sum of squares, (F, B, 1, 1)."""
        inflation = 1 + (self._inverse**2).sum(axis=(2, 3), keepdims=True)
        self._error_per_pivot = 1e-15 * np.abs(self.residuals.of_y[:, :, -1:]) * inflation

    def add(self, additions: Additions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each move's added coefficients and sum of squares, and the error in that, (F, B, 1, U).

        The error is infinite for a unit that depends on the subset, or nearly.
        """
        among, with_y = self.residuals.of(additions)
        if len(additions.columns) == 1:
            coef, pivots = with_y / among[..., 0, :], among[:, :, -1:, 0, 0]
        else:
            coef, pivots = _solve_blocks(among, with_y)
        rss = self.residuals.of_y - np.einsum("...iu,...iu->...u", coef, with_y)
        error = np.where(pivots > DOUBTFUL, self.error + self._error_per_pivot / pivots, np.inf)
        return coef, rss, error

    def gains(self, singles: Additions) -> np.ndarray:
        """What adding each column saves in the first fold, (B, U). It is infinite if in doubt."""
        coordinates, (columns,) = self.coordinates[0], singles.columns
        kept = np.einsum("bku,bku->bu", coordinates, coordinates)
        lengths = singles.gram[0, 0, 0] - kept.take(columns, axis=1)
        with_y = self.residuals.with_y[0] - (coordinates[:, None, :, -1] @ coordinates)[:, 0]
        return np.where(lengths > DOUBTFUL, with_y.take(columns, axis=1) ** 2 / lengths, np.inf)

    def on(self, tests: Sequence[Moments]) -> Residuals:
        rows, gram, with_y = _gram_rows(tests, self.moves.columns)
        directions, owners = self.directions, self.moves.owners[:, : self.directions.shape[2]]
        basis = self._inverse @ gram @ self._inverse.mT
        among_freed = (directions @ basis @ directions.mT) * (owners[:, :, None] == owners[:, None])
        return Residuals(self, with_y, (self._inverse @ rows, basis, among_freed / 2))


def _gram_rows(folds: Sequence[Moments], columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """The products of the subsets' columns with all columns and with each other, and y's."""
    needed = np.append(columns, folds[0].p)
    each = [moments.gram_rows(needed) for moments in folds]
    rows = np.array(each) if len(each) > 1 else each[0][None]
    rows, with_y = rows[:, :-1].reshape(len(folds), *columns.shape, rows.shape[2]), rows[:, -1:]
    among = np.take_along_axis(rows, columns[None, :, None], axis=3) * (columns >= 0)[:, None]
    return rows, among, with_y


def inverse_factors(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stack's inverse Cholesky factors, and which are accurate. The others are identities."""
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        flat = gram.reshape(-1, *gram.shape[-2:]).transpose(1, 2, 0).copy()
        factor(flat)
        lower = np.tril(flat.transpose(2, 0, 1)).reshape(gram.shape)
    is_sure = lower.diagonal(0, -2, -1).min(axis=-1, initial=1) ** 2 >= DOUBTFUL
    lower[~is_sure] = np.eye(gram.shape[-1])
    inverse = np.linalg.inv(lower)
    is_sure &= (inverse**2).sum(axis=(-2, -1)) < 1 / CLEAR_EIGENVALUE
    inverse[~is_sure] = np.eye(gram.shape[-1])
    return inverse, is_sure


def freed_directions(inverse: np.ndarray, moves: Moves) -> np.ndarray:
    """For each unit, an orthonormal basis of what only it spans: a row for each of its columns."""
    if moves.dropped.shape[1] == 1:
        return inverse[..., :0, :]
    if moves.dropped.sum(axis=2).max() == 1:
        return (inverse / np.sqrt((inverse**2).sum(axis=-2, keepdims=True))).mT
    same_unit = moves.owners[:, :, None] == moves.owners[:, None]
    return np.linalg.solve(np.linalg.cholesky((inverse.mT @ inverse) * same_unit), inverse.mT)


def _solve_blocks(among: np.ndarray, with_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with_y = np.moveaxis(with_y, 3, 0)
    width, *shape = with_y.shape
    system = np.zeros((width + 1, width + 1, *shape))
    system[:-1, :-1], system[-1, :-1] = np.moveaxis(among, (3, 4), (0, 1)), with_y
    system = system.reshape(width + 1, width + 1, -1)
    pivots = factor(system)[:-1].min(axis=0).reshape(shape)
    return np.moveaxis(substitute_back(system).T.reshape(with_y.shape), 0, 3), pivots[:, :, -1:]
