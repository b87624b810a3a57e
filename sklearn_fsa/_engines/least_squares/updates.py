"""The fits after every add, drop and swap from some subsets, by updating the subsets' own fits.

Regress a unit on the subset, and make its residuals orthonormal. Let g be y's coordinates along
them. Take an orthonormal basis for what only the dropped unit spans, in which y has coordinates f,
and the added columns M. With coefficients c for the added columns, the move's sum of squares is

    rss - |g|^2 + |g - c|^2 + |f - Mc|^2,   which is least where (I + M'M) c = g + M'f.

One added column has a closed form. For more, a few steps of conjugate gradients serve all moves at
once. Since I + M'M >= I, a c that leaves a residual r in those equations has a sum of squares at
most |r|^2 above the least. Moves that may still win are then solved directly.

An added direction that depends on the subset has no residual, so it has no row of I and no g. It
adds rank only in place of a unit that it depends on. Such *irregular* moves are solved directly.

The error is the Gram error times v'v, for the residual's coefficients v. A move changes the fit by
a squared length of at most 2 (gain + cost), and v by at most that times the inflation.

Arrays begin with the F folds and the axes (B, D) of `Moves`. They end with U units of w columns.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..._numerics import Moments, in_blocks, svd
from ..._numerics.factorisations import whiten
from ..._numerics.rank import is_null, without_noise
from ..._numerics.rounding import LEAST_RANK_TOLERANCE, MOST_RELATIVE_ERROR
from .starting_fits import StartingFits, times

_N_STEPS = 2
"""Of conjugate gradients. Each step costs as much as solving dozens of moves directly."""


class AddedUnits(NamedTuple):
    """Units of similar widths. One with no column at all stands for adding nothing."""

    units: np.ndarray
    columns: np.ndarray
    """(U, w), padded with -1."""
    gram: np.ndarray
    """Their own inner products: (F, U, w, w)."""
    is_zero: np.ndarray
    """Which of their columns are padding, or constant: (F, U, w)."""

    @classmethod
    def of(cls, folds: Sequence[Moments], units: np.ndarray, columns: np.ndarray) -> Self:
        """With their products in these folds."""
        gram = np.array([_own_products(moments, columns) for moments in folds])
        return cls(units, columns, gram, np.array([each.is_constant[columns] for each in folds]))

    def penalised(self, penalty: np.ndarray) -> Self:
        """With each fold's ridge weights on the diagonal."""
        ridge = penalty[:, self.columns, None] * np.eye(self.columns.shape[1])
        return self._replace(gram=self.gram + ridge)

    def take(self, places: np.ndarray) -> "AddedUnits":
        """Some of the units."""
        units, columns, gram, is_zero = self
        return AddedUnits(units[places], columns[places], gram[:, places], is_zero[:, places])


def _own_products(moments: Moments, columns: np.ndarray) -> np.ndarray:
    if columns.shape[1] == 1:
        return (moments.diagonal[columns] * (columns >= 0))[..., None]
    blocks = in_blocks(len(columns), moments.cost(columns.shape[1]))
    return np.vstack([moments.gram_blocks(columns[block]).transpose(2, 0, 1) for block in blocks])


class Picks(NamedTuple):
    """P moves, as indices into a table (B, D, U)."""

    states: np.ndarray
    drops: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, is_picked: np.ndarray) -> Self:
        """The marked moves."""
        return cls(*np.unravel_index(np.flatnonzero(is_picked), is_picked.shape))

    def take(self, chosen: np.ndarray | slice) -> "Picks":
        """Some of the moves."""
        return Picks(*(part[chosen] for part in self))


class SolvedMoves(NamedTuple):
    """Direct solutions of P moves in each fold."""

    rss: np.ndarray
    coef: np.ndarray
    """c, (F, P, w)."""
    rows: np.ndarray
    """The places of the dropped columns in their subsets, padded with -1: (P, wd)."""
    left: np.ndarray
    """f - Mc, (F, P, wd)."""
    added_rank: np.ndarray
    inflation: np.ndarray


class Updates:
    """The moves that add these units. `gram` has any penalty on its diagonal already."""

    def __init__(self, fits: StartingFits, added: AddedUnits) -> None:
        self.fits, self.added = fits, added
        self.allowed = fits.moves.allowed.take(added.units, axis=2) & fits.is_sure[:, None, None]
        cross, with_y = fits.products.with_units(added.columns)
        coordinates = times(fits.basis, cross)
        own = added.gram + added.is_zero[..., None] * np.eye(added.gram.shape[-1])
        own = own[:, None] - unit_products(coordinates, coordinates)
        own[:, ~self.allowed.any(axis=1)] = np.eye(own.shape[-1])
        self.mixing, self.is_aliased = whiten(own)
        """Each unit's directions, as rows of coefficients for its columns: (F, B, U, w, w)."""
        self.regression = self.mixed(times(fits.basis.mT, coordinates))
        """The directions' coefficients on the subset's columns: (F, B, k, U, w)."""
        self.g = self.mixed(with_y[:, :, None] - times(fits.along[:, :, None], coordinates))
        norms = np.einsum("fbkuw,fbkuw->fbuw", self.regression, self.regression)
        norms += dot(self.mixing, self.mixing)
        is_confirmed = self._confirm_aliases(norms) if self.is_aliased.any() else True
        inflation = fits.inflation[..., None] + dot(norms, ~self.is_aliased)
        self.inflation = np.where(is_confirmed, np.minimum(inflation, fits.most_inflation), np.inf)
        """Of the subset and the unit together, (F, B, U)."""
        self.is_sure = fits.gram_error * self.inflation < MOST_RELATIVE_ERROR
        self.added_rank = (~(self.is_aliased | added.is_zero[:, None])).sum(axis=3)
        """That of regular moves, (F, B, U)."""
        self.M = times(fits.freeing, self.regression)
        self.f = times(fits.freeing, fits.coef[..., None])
        self.is_involved = np.zeros(self.regression.shape[:4], bool)
        """Which of the subset's columns each unit depends on, (F, B, k, U)."""
        self.is_irregular = np.zeros(self.allowed.shape, bool)
        regular = self.M
        if self.is_aliased.any():
            self.is_involved = dot(np.abs(self.regression), self.is_aliased[:, :, None]) > 0
            self.is_irregular = (fits.per_drop(self.is_involved) > 0).any(axis=0)
            regular = self.M * ~self.is_aliased[:, :, None]
        self._regular = regular
        self.coef, self.rss, self.excess = self._solve_all()
        """`excess` is |r|^2."""

    def mixed(self, values: np.ndarray) -> np.ndarray:
        """Turn `values` (F, B, m, U, w) for the units' columns into those for their directions."""
        if values.shape[-1] == 1:
            return values * self.mixing[:, :, None, :, 0]
        result = np.empty(self.mixing.shape[:2] + values.shape[2:])
        np.matmul(values.swapaxes(2, 3), self.mixing.mT, out=result.swapaxes(2, 3))
        return result

    def _confirm_aliases(self, norms: np.ndarray) -> np.ndarray:
        """Scale the aliased directions to unit coefficients. Return which units' are all null."""
        fits, is_confirmed = self.fits, np.ones(self.is_aliased.shape[:3], bool)
        k, width = self.regression.shape[2], self.is_aliased.shape[3]
        for fold, state in np.argwhere(self.is_aliased.any(axis=(2, 3))).tolist():
            found = np.argwhere(self.is_aliased[fold, state])
            regression, mixing = self.regression[fold, state], self.mixing[fold, state]
            for units, rows in (found[block].T for block in in_blocks(len(found), width, 128)):
                null = np.hstack([-regression[:, units, rows].T, mixing[units, rows]])
                null = without_noise(null) / norms[fold, state, units, rows, None] ** 0.5
                regression[:, units, rows], mixing[units, rows] = -null[:, :k].T, null[:, k:]
                apart = (np.eye(len(units))[..., None] * null[:, k:]).reshape(len(units), -1)
                columns = np.append(fits.moves.columns[state], self.added.columns[units])
                passes = is_null(fits.folds[fold], columns, np.hstack([null[:, :k], apart]))
                is_confirmed[fold, state, units[~passes]] = False
        self.g *= ~self.is_aliased[:, :, None]
        return is_confirmed

    def forward(self, coef: np.ndarray) -> np.ndarray:
        """Mc for every move, with each drop's part in its own rows: (F, B, k, U)."""
        return dot(self._regular, times(self.fits.dropped.mT, coef))

    def _back(self, values: np.ndarray) -> np.ndarray:
        """M' times such `values`, for every move."""
        return self.fits.per_drop(self._regular * values[..., None])

    def _solve_all(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if not (fits := self.fits).dropped.size:
            rss = fits.rss[..., None, None] - dot(self.g, self.g)
            return self.g, rss, np.zeros(rss.shape)
        side = self.g + self._back(self.f)
        dropped_rss = fits.rss[..., None, None] + fits.per_drop(self.f**2)
        if side.shape[-1] == 1:
            coef = side / (1 + fits.per_drop(self._regular**2))
            return coef, dropped_rss - dot(coef, side), np.zeros(coef.shape[:-1])
        coef = self.g
        step = residual = self._back(self.f - dot(self._regular, self.g))
        excess = dot(residual, residual)
        for _ in range(_N_STEPS):
            image = step + self._back(self.forward(step))
            length = _ratio(excess, dot(step, image))
            coef, residual = coef + length * step, residual - length * image
            excess, before = dot(residual, residual), excess
            step = residual + _ratio(excess, before) * step
        return coef, dropped_rss - dot(coef, side + residual), excess

    def squared_norms(
        self, rss: np.ndarray, inflation: np.ndarray, picks: Picks | None = None
    ) -> np.ndarray:
        """A bound on v'v for every move, or for `picks`. It is infinite where nothing is sure."""
        fits, gain = self.fits, dot(self.g, self.g)
        own = 2 + 2 * np.vecdot(fits.coef, fits.coef)[..., None, None]
        change = 2 * gain - fits.rss[..., None, None]
        if picks is not None:
            own, change = own[:, picks.states, 0, 0], change[:, picks.states, 0, picks.places]
        is_sure = fits.gram_error * inflation < MOST_RELATIVE_ERROR
        return np.where(is_sure, own, np.inf) + np.where(is_sure, 4 * inflation, 0) * np.abs(
            rss + change
        )

    def solve(self, picks: Picks) -> SolvedMoves:
        """Solve these moves directly."""
        fits, (states, drops, places) = self.fits, picks
        is_dropped = fits.dropped[states, drops] > 0
        widths = is_dropped.sum(axis=1, keepdims=True)
        steps = np.arange(widths.max())
        firsts = is_dropped.argmax(axis=1, keepdims=True) if len(steps) else widths
        rows = np.where(steps < widths, firsts + steps, -1)
        M = self.M[:, states[:, None], rows, places[:, None]] * (rows >= 0)[..., None]
        f = self.f[:, states[:, None], rows, 0] * (rows >= 0)
        g, is_aliased = self.g[:, states, 0, places], self.is_aliased[:, states, places]
        rank, inflation = self.added_rank[:, states, places], self.inflation[:, states, places]
        among = np.eye(g.shape[2]) + M.mT @ M
        coef = np.linalg.solve(among, (g + dot(M.mT, f[:, :, None]))[..., None])[..., 0]
        if (odd := is_aliased.any(axis=2)).any():
            identity = np.eye(g.shape[2]) * ~is_aliased[odd][:, None]
            left, values, right = svd(np.concatenate([identity, M[odd]], axis=1))
            noise = fits.gram_error * np.sqrt(fits.inflation[:, states][odd, None])
            values[is_lost := values <= noise + LEAST_RANK_TOLERANCE] = np.inf
            along = dot(left.mT, np.hstack([g[odd], f[odd]])[:, None]) / values
            coef[odd] = dot(right.mT, along[:, None])
            rank[odd] += is_aliased[odd].sum(axis=1) - is_lost.sum(axis=1)
            inflation[odd] /= values.min(axis=1, initial=1) ** 2
        unmet, left = (g - coef) * ~is_aliased, f - dot(M, coef[:, :, None])
        rss = fits.rss[:, states] - dot(g, g) + dot(unmet, unmet) + dot(left, left)
        return SolvedMoves(rss, coef, rows, left, rank, inflation)


def most_gains(fits: StartingFits, singles: AddedUnits) -> np.ndarray:
    """The most that adding each column may save, in the first fold: (B, U)."""
    coordinates, columns = fits.basis[0] @ fits.products.rows[0], singles.columns[:, 0]
    # No regression on the subset has a squared norm above the subset's inflation.
    error = fits.gram_error * (1 + fits.inflation[0, :, None])
    pivots = singles.gram[0, :, 0, 0] - np.einsum("bku,bku->bu", coordinates, coordinates).take(
        columns, axis=1
    )
    gains = (fits.products.of_y[0] - (fits.along[0, :, None] @ coordinates)[:, 0]).take(
        columns, axis=1
    )
    is_doubtful = pivots <= error / MOST_RELATIVE_ERROR
    pivots -= error
    np.abs(gains, out=gains)
    gains += error
    gains *= gains
    gains /= pivots
    gains[is_doubtful] = np.inf
    return gains


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Sums of products over a last axis that is short."""
    return a[..., 0] * b[..., 0] if a.shape[-1] == 1 else np.einsum("...w,...w->...", a, b)


def unit_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each unit, a'b of two arrays (F, B, k, U, w): (F, B, U, w, w)."""
    if a.shape[-1] == 1:
        return np.einsum("fbku,fbku->fbu", a[..., 0], b[..., 0])[..., None, None]
    return a.transpose(0, 1, 3, 4, 2) @ b.swapaxes(2, 3)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return (above / np.maximum(below, np.finfo(float).tiny))[..., None]
