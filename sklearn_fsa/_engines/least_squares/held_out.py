"""The moves of `updates`, judged by their sums of squared errors on each fold's test rows.

A move's residual is the subset's, less c times the added directions, plus f - Mc times the freed
ones. So its test error is a quadratic form in those, and needs only their test inner products.

Rounding moves the coefficients by the inverse Gram matrix times Ev. That moves the predictions by
at most the Gram error times |v| sqrt(inflation * stretch), where the *stretch* is the ratio of a
direction's squared length on the test rows to that on the training rows.
"""

from collections.abc import Sequence

import numpy as np

from ..._numerics import Moments, svd
from ..._numerics.factorisations import whiten
from ..._numerics.rank import UNINVOLVED
from ..._numerics.rounding import LEAST_RANK_TOLERANCE
from .starting_fits import InnerProducts, StartingFits, times
from .updates import AddedUnits, Picks, SolvedMoves, Updates, dot, unit_products


class HeldOutFits:
    """The subsets' fits, on the test rows."""

    def __init__(self, fits: StartingFits, tests: Sequence[Moments]) -> None:
        self.products = products = InnerProducts.of(tests, fits.moves.columns)
        self.gram_error = max(fits.gram_error, *(moments.gram_row_error for moments in tests))
        with_y = products.rows[..., -1]
        self.with_residual = with_y - (products.among @ fits.coef[..., None])[..., 0]
        """Each column's product with the subset's residual."""
        self.squares = products.of_y[..., -1] - np.vecdot(fits.coef, with_y + self.with_residual)
        self.longest = np.einsum("fbii->fbi", products.among).max(axis=2, initial=0)
        self.longest += products.of_y[..., -1]
        self.freed = fits.freeing @ fits.basis.mT @ fits.basis
        """The freed directions' coefficients, as rows."""
        directions, owners = self.freed if fits.dropped.size else fits.basis, fits.moves.owners
        gram = directions @ products.among @ directions.mT
        lengths = np.einsum("fbii->fbi", gram)
        self.stretch, self.freed_length = 1 + lengths.max(axis=2, initial=0), fits.per_drop(lengths)
        n_freed = self.freed.shape[2]
        self.among_freed = (gram * (owners[..., None] == owners[:, None]))[..., :n_freed, :n_freed]


class HeldOutUpdates:
    """The `updates` on the test rows, of which `added` has the units' own products."""

    def __init__(self, updates: Updates, test: HeldOutFits, added: AddedUnits) -> None:
        self.updates, self.test, self.added = updates, test, added
        fits = updates.fits
        self.is_irregular = updates.is_irregular | updates.is_aliased.any(axis=(0, 3))[:, None]
        """Which solution of a dependent fit is the shortest changes with these moves."""
        self.is_irregular |= (fits.per_drop(fits.is_involved) > 0).any(axis=0)[..., None]
        self.cross, self.with_y = test.products.with_units(added.columns)
        self.longest = test.longest[..., None] + added.gram.max(axis=(2, 3))[:, None]
        cross, regression = updates.mixed(self.cross), updates.regression
        with_subset = cross - times(test.products.among, regression)
        own = updates.mixing @ added.gram[:, None] @ updates.mixing.mT
        own -= unit_products(regression, cross) + unit_products(with_subset, regression)
        with_residual = updates.mixed(self.with_y[:, :, None]) - times(fits.coef[:, :, None], cross)
        with_residual -= times(test.with_residual[:, :, None], regression)
        lengths = np.einsum("...ii->...", own)
        self.stretch = test.stretch[..., None] + lengths

        coef, left = updates.coef, updates.f - updates.forward(updates.coef)
        image = coef * own[:, :, None, :, 0] if coef.shape[-1] == 1 else _each(coef, own)
        self.squares = test.squares[..., None, None] + dot(coef, image - 2 * with_residual)
        shared = dot(times(test.freed, with_subset), times(fits.dropped.mT, coef))
        linear = test.freed @ test.with_residual[..., None] - shared
        self.squares += fits.per_drop(left * (2 * linear + test.among_freed @ left))

        inflation = updates.inflation[:, :, None]
        norms = updates.squared_norms(updates.rss, inflation)
        unsolved = np.sqrt(
            updates.excess * np.abs(lengths[:, :, None] + test.freed_length[..., None])
        )
        sensitivity, longest = inflation * self.stretch[:, :, None], self.longest[:, :, None]
        self.error = self._error(self.squares, norms, sensitivity, longest, unsolved)

    def _error(
        self,
        squares: np.ndarray,
        norms: np.ndarray,
        sensitivity: np.ndarray,
        longest: np.ndarray,
        unsolved: np.ndarray | float = 0.0,
    ) -> np.ndarray:
        """`unsolved` is how far the predictions may be from the solution's, but for rounding."""
        moved = unsolved + self.test.gram_error * np.sqrt(norms * sensitivity)
        return (
            moved * (2 * np.sqrt(np.abs(squares)) + moved) + self.test.gram_error * longest * norms
        )

    def solve(self, picks: Picks) -> tuple[np.ndarray, np.ndarray]:
        """The sums of squares of some moves from one subset, and their errors: (F, P)."""
        updates, test, places = self.updates, self.test, picks.places
        fits, solved, state = updates.fits, updates.solve(picks), picks.states[0]
        kept = fits.coef[:, state, None] - np.einsum(
            "fpw,fkpw->fpk", solved.coef, updates.regression[:, state][:, :, places]
        )
        left = np.zeros((*solved.left.shape[:2], test.freed.shape[2]))
        moves, steps = np.nonzero(solved.rows >= 0)
        left[:, moves, solved.rows[moves, steps]] = solved.left[:, moves, steps]
        kept -= left @ test.freed[:, state]
        added = dot(updates.mixing[:, state, places].mT, solved.coef[:, :, None])
        coef, is_sure = np.concatenate([kept, added], axis=2), np.ones(solved.rss.shape, bool)
        if self.is_irregular[picks].any():
            for fold in range(len(coef)):
                is_sure[fold] = self._shorten(coef[fold], fold, picks, solved)
        kept, added = np.split(coef, [kept.shape[2]], axis=2)
        products = test.products
        with_kept = kept @ products.among[:, state] - 2 * products.rows[:, state, None, :, -1]
        with_added = np.einsum("fpk,fkpw->fpw", kept, self.cross[:, state][:, :, places])
        with_added = 2 * (with_added - self.with_y[:, 0, places])
        with_added += dot(self.added.gram[:, places], added[:, :, None])
        squares = products.of_y[..., -1] + np.vecdot(kept, with_kept) + dot(added, with_added)
        is_sure &= np.isfinite(updates.squared_norms(solved.rss, solved.inflation, picks))
        norms = np.where(is_sure, 1 + np.vecdot(coef, coef), np.inf)
        sensitivity = solved.inflation * self.stretch[:, state, places]
        return squares, self._error(squares, norms, sensitivity, self.longest[:, state, places])

    def _shorten(
        self, coef: np.ndarray, fold: int, picks: Picks, solved: SolvedMoves
    ) -> np.ndarray:
        """Add to each move's coefficients the null combination that makes them the shortest of
        those that are zero for the dropped unit. Return where that is clear."""
        updates, fits, state = self.updates, self.updates.fits, picks.states[0]
        is_sure = np.ones(len(coef), bool)
        is_changed = updates.is_aliased[fold, state, picks.places].any(axis=1)
        is_changed |= (fits.is_involved[fold, state, solved.rows] & (solved.rows >= 0)).any(axis=1)
        if not len(moves := np.flatnonzero(is_changed)):
            return is_sure
        places, which = np.unique(picks.places[moves], return_inverse=True)
        null, lengths, is_clear = self._null_bases(fold, state, places)
        null, lengths, rows = null[which], lengths[which], solved.rows[moves]
        found = coef[moves] * lengths
        found -= (dot(null, found[:, None])[:, None] @ null)[:, 0]
        # In these terms the basis is orthonormal, so the least step is the pseudo-inverse's.
        of_dropped = np.take_along_axis(null, rows[:, None], axis=2) * (rows >= 0)[:, None]
        if len(some := np.flatnonzero(of_dropped.any(axis=(1, 2)))):
            left, values, right = svd(of_dropped[some])
            is_sure[moves[some]] = ((values < LEAST_RANK_TOLERANCE) | (values > UNINVOLVED**2)).all(
                1
            )
            unmet = np.take_along_axis(found[some], rows[some], axis=1)
            steps = dot(right, unmet[:, None]) / np.where(
                values < LEAST_RANK_TOLERANCE, np.inf, values
            )
            found[some] -= (dot(left, steps[:, None])[:, None] @ null[some])[:, 0]
        coef[moves] = found / np.where(lengths > 0, lengths, np.inf)
        is_sure[moves] &= is_clear[which]
        return is_sure

    def _null_bases(
        self, fold: int, state: int, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the subset with each of these units: the columns' `units`, an orthonormal basis for
        the null combinations in those terms, and whether that basis is accurate."""
        updates, fits = self.updates, self.updates.fits
        assert fits.units is not None
        is_aliased, own = updates.is_aliased[fold, state, places], fits.null[fold, state]
        regression = updates.regression[fold, state][:, places].transpose(1, 2, 0)
        new = np.concatenate([-regression, updates.mixing[fold, state, places]], axis=2)
        order = np.argsort(~is_aliased, axis=1)[:, : is_aliased.sum(axis=1).max(), None]
        new = np.take_along_axis(new * is_aliased[..., None], order, axis=1)
        own = np.pad(own, [(0, 0), (0, is_aliased.shape[1])])
        null = np.concatenate([np.broadcast_to(own, (len(places), *own.shape)), new], axis=1)
        columns = np.hstack(
            [np.tile(fits.moves.columns[state], (len(places), 1)), self.added.columns[places]]
        )
        lengths = fits.units[fold, columns]
        null = null * lengths[:, None]
        norms = np.linalg.norm(null, axis=2, keepdims=True)
        null /= np.where(norms > 0, norms, 1)
        gram = null @ null.mT + np.eye(null.shape[1]) * (norms == 0)
        combinations, _ = whiten(gram)
        is_clear = (combinations**2).sum(axis=(1, 2)) < 1 / UNINVOLVED
        return combinations @ null, lengths, is_clear


def _each(coef: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Each move's coefficients (F, B, D, U, w) times its unit's matrix."""
    return (coef.swapaxes(2, 3) @ matrices).swapaxes(2, 3)
