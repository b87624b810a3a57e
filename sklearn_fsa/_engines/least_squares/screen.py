"""Score every add, drop and swap from a subset at once, by updating its fit.

Take an orthonormal basis for the subset's columns. Each other column is then its `coordinates` in
that basis plus a residual. Dropping a unit hands some directions of the basis back to the
residuals, and adding a column is a regression of y's residual on that column's.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..base import Neighbourhood, Shortlist
from .moments import Moments

if TYPE_CHECKING:
    from .engine import LeastSquaresEngine

_DOUBTFUL = 1e-4
"""The squared length of a residual below which its moves are left to a full evaluation."""
_N_PROBES = 8


class _Fit:
    """A subset's fit to one set of rows, and the residuals of the columns that `places` selects."""

    def __init__(
        self,
        moments: Moments,
        columns: np.ndarray,
        widths: np.ndarray,
        penalty: np.ndarray | None = None,
    ) -> None:
        self.columns, self.widths = columns, widths
        rows = moments.gram_rows(np.append(columns, moments.p))
        gram, self.lengths = rows[:-1, columns], moments.diagonal
        if penalty is not None:
            gram = gram + np.diag(penalty[columns])
            self.lengths = self.lengths + np.append(penalty[:-2], 0)
        self.inverse = _inverse_factor(gram)
        self.coordinates = self.inverse @ rows[:-1]
        self.lengths = self.lengths - np.einsum("ij,ij->j", self.coordinates, self.coordinates)
        self.with_y = rows[-1] - self.coordinates[:, -1] @ self.coordinates
        coef = self.coordinates[:, -1] @ self.inverse
        inflation = np.einsum("ij,ij->", self.inverse, self.inverse)
        self._growth = (
            1 + coef @ coef,
            max(self.with_y[-1], 0) * (1 + inflation / max(len(gram), 1)),
        )

    def error(self, places: np.ndarray) -> float:
        """A generous bound on the rounding error in the sums of squares of these columns' moves."""
        return 1e-15 * (
            self._growth[0] + self._growth[1] / self.lengths[places[:-1]].min(initial=1)
        )

    def freed_directions(self) -> np.ndarray:
        """For each unit that may be dropped, an orthonormal basis of what only it spans, as rows."""
        directions = self.inverse.T[len(self.columns) - self.widths.sum() :]
        directions = directions / np.sqrt(np.einsum("ij,ij->i", directions, directions))[:, None]
        for unit in np.flatnonzero(self.widths > 1):
            block = directions[self.widths[:unit].sum() :][: self.widths[unit]]
            block[:] = np.linalg.qr(block.T).Q.T
        return directions

    def after_drops(self, before: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """A row for each dropped unit: `before` plus its directions' changes. Then `before`."""
        result = np.empty((len(self.widths) + 1, len(before)))
        if len(changes) > len(self.widths):
            changes = np.add.reduceat(changes, np.cumsum(self.widths) - self.widths)
        np.add(changes, before, out=result[:-1])
        result[-1] = before
        return result

    def moves(
        self, places: np.ndarray, directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The added column's coefficient and its product with y's residual, for each move.

        `places` ends with y, which stands for adding nothing. Also returns the freed coordinates.
        """
        freed = directions @ self.coordinates[:, places]
        with_y = self.after_drops(self.with_y[places], freed * freed[:, -1:])
        lengths = self.after_drops(self.lengths[places], freed * freed)
        lengths[:, -1] = np.inf
        return with_y / lengths, with_y, freed

    def rss(self, places: np.ndarray, directions: np.ndarray) -> np.ndarray:
        coef, with_y, _ = self.moves(places, directions)
        coef *= with_y
        return np.subtract(with_y[:, -1:], coef, out=coef)

    def test_squares(self, test: Moments, places: np.ndarray) -> np.ndarray:
        """Each move's sum of squared errors on the test rows."""
        directions = self.freed_directions()
        coef, _, freed = self.moves(places, directions)
        rows = test.gram_rows(np.append(self.columns, test.p))
        coordinates = self.coordinates[:, places]
        # Inner products on the test rows: of the basis with itself, the columns and the residuals.
        basis = self.inverse @ rows[:-1, self.columns] @ self.inverse.T
        with_columns = self.inverse @ rows[:-1, places]
        with_residuals = with_columns - basis @ coordinates
        lengths = test.diagonal[places] - np.einsum(
            "ij,ij->j", coordinates, with_columns + with_residuals
        )
        with_y = (
            rows[-1, places]
            - coordinates[:, -1] @ with_columns
            - with_residuals[:, -1] @ coordinates
        )
        units = np.repeat(np.arange(len(self.widths)), self.widths)
        among_freed = (directions @ basis @ directions.T) * (units[:, None] == units)
        half = directions @ with_residuals + among_freed @ freed / 2
        lengths = self.after_drops(lengths, 2 * freed * half)
        with_y = self.after_drops(with_y, freed * half[:, -1:] + half * freed[:, -1:])
        return with_y[:, -1:] + coef * (coef * lengths - 2 * with_y)


def _inverse_factor(gram: np.ndarray) -> np.ndarray:
    if not len(gram):
        return gram
    lower, failed = lapack.dpotrf(gram, lower=True)
    if failed or lower.diagonal().min() ** 2 < _DOUBTFUL:
        raise np.linalg.LinAlgError
    return lapack.dtrtri(lower, lower=True)[0]


class _Moves(NamedTuple):
    """A neighbourhood in terms of columns. If nothing may be dropped, `allowed` has one row."""

    allowed: np.ndarray
    columns: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, engine: "LeastSquaresEngine", neighbourhood: Neighbourhood) -> "_Moves":
        subset, allowed = neighbourhood
        design = engine.design
        columns = np.concatenate([design.fixed, design.unit_columns(subset)])
        if allowed[:-1].any():
            return cls(allowed, columns, design.widths[list(subset)])
        return cls(allowed[-1:], columns, design.widths[:0])

    def sort_units(
        self, engine: "LeastSquaresEngine", fits: list[_Fit]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The units whose addition can be screened, and those that must be evaluated."""
        design = engine.design
        first = design.columns[design.starts] if design.has_blocks else design.columns
        is_single = design.widths == 1
        is_sure = is_single.copy()
        for fit in fits:
            is_sure &= fit.lengths[first] > _DOUBTFUL
        is_offered = self.allowed[:, :-1].any(axis=0)
        is_useful = ~(is_single & engine.whole.is_constant[first])
        return np.flatnonzero(is_offered & is_sure & is_useful), np.flatnonzero(
            is_offered & ~is_sure & is_useful
        )

    def shortlist(
        self,
        neighbourhood: Neighbourhood,
        drops: np.ndarray,
        adds: np.ndarray,
        loss: np.ndarray,
        unsure: np.ndarray,
    ) -> Shortlist:
        if len(unsure):
            rows, places = np.nonzero(self.allowed[:, unsure])
            drops, adds = np.append(drops, rows), np.append(adds, unsure[places])
            loss = np.append(loss, np.full(len(rows), np.nan))
        if not len(drops):
            return Shortlist.of_all(neighbourhood.allowed)
        return Shortlist(drops + len(neighbourhood.allowed) - len(self.allowed), adds, loss)


def _places(engine: "LeastSquaresEngine", units: np.ndarray) -> np.ndarray:
    return np.append(engine.design.columns[engine.design.starts[units]], engine.whole.p)


def screen_by_criterion(engine: "LeastSquaresEngine", neighbourhood: Neighbourhood) -> Shortlist:
    moves = _Moves.of(engine, neighbourhood)
    try:
        fit = _Fit(engine.whole, moves.columns, moves.widths)
    except np.linalg.LinAlgError:
        return Shortlist.of_all(neighbourhood.allowed)
    units, unsure = moves.sort_units(engine, [fit])
    error = fit.error(_places(engine, units))
    margin = 1e-9 * abs(fit.with_y[-1]) + 100 * error
    directions = fit.freed_directions()
    if fit.with_y[-1] < margin and _fits_exactly(engine, moves.columns):
        # Every addition ties, and ties go to the earliest.
        units = units[: len(moves.columns) + _N_PROBES]
    elif len(units) * len(moves.widths) > 5000 and moves.widths.max() == 1:
        units = _strong_units(engine, fit, moves, units, directions, margin)
    adds = np.append(units, engine.design.n_units)
    rss = fit.rss(_places(engine, units), directions)
    rss[~moves.allowed[:, adds]] = np.inf
    # In one row every addition has the same penalty, so only the closest fits can win.
    is_listed = rss <= np.minimum(
        rss[:, :-1].min(axis=1, initial=np.inf, keepdims=True) + margin, 2
    )
    is_listed[:, -1] = moves.allowed[:, -1]
    drops, places = np.nonzero(is_listed)
    rss, is_add = rss[drops, places], places < len(units)
    sizes = len(neighbourhood.subset) - (drops < len(moves.widths)) + is_add
    ranks = len(moves.columns) - np.append(moves.widths, 0)[drops] + is_add
    loss = np.where(error < 1e-11 * rss, engine.judge_shares(rss, sizes, ranks)["loss"], np.nan)
    return moves.shortlist(neighbourhood, drops, adds[places], loss, unsure)


def _fits_exactly(engine: "LeastSquaresEngine", columns: np.ndarray) -> bool:
    rss = engine.solve(engine.whole, columns[None], coef=False).residual_deviance[0]
    return rss <= engine.whole.floor * engine.total


def _strong_units(
    engine: "LeastSquaresEngine",
    fit: _Fit,
    moves: _Moves,
    units: np.ndarray,
    directions: np.ndarray,
    margin: float,
) -> np.ndarray:
    """Swapping a unit in gains no more than adding it, so a few good swaps rule out most units."""
    places = _places(engine, units)
    gains = fit.with_y[places[:-1]] ** 2 / fit.lengths[places[:-1]]
    probes = units[np.argpartition(-gains, min(_N_PROBES, len(units) - 1))[:_N_PROBES]]
    rss = fit.rss(_places(engine, probes), directions)[:, :-1]
    rss[~moves.allowed[:, probes]] = np.inf
    to_beat = max(rss[:-1].min(), rss[-1].min() if moves.allowed[-1, :-1].any() else 0)
    return units[gains >= fit.with_y[-1] - to_beat - margin]


def screen_by_folds(engine: "LeastSquaresEngine", neighbourhood: Neighbourhood) -> Shortlist:
    moves = _Moves.of(engine, neighbourhood)
    try:
        fits = [
            _Fit(
                moments, moves.columns, moves.widths, engine.penalty(moments) + moments.is_constant
            )
            for moments in engine.training
        ]
        # A penalty hides the columns that add no rank, and so does a fold that they are constant in.
        unpenalised = (
            [] if engine.whole.is_full_rank else [_Fit(engine.whole, moves.columns, moves.widths)]
        )
    except np.linalg.LinAlgError:
        return Shortlist.of_all(neighbourhood.allowed)
    if any(moments.is_constant[moments.p] for moments in engine.training):
        return Shortlist.of_all(neighbourhood.allowed)
    units, unsure = moves.sort_units(engine, fits + unpenalised)
    adds, places = np.append(units, engine.design.n_units), _places(engine, units)
    worst, best = np.zeros((2, len(moves.allowed), len(adds)))
    for fold, (fit, test) in enumerate(zip(fits, engine.testing, strict=True)):
        squares = fit.test_squares(test, places)
        error = (
            10
            * fit.error(places)
            * max(test.diagonal[-1], test.diagonal[moves.columns].max(initial=0))
        )
        worst -= engine.score_squares(fold, squares + error)
        best -= engine.score_squares(fold, squares - error)
    is_allowed, loss = moves.allowed[:, adds], (worst + best) / (2 * len(fits))
    slack = 100 * (worst - best) + 10 * engine.tolerance(loss)
    is_listed = is_allowed & (loss - slack <= (loss + slack)[is_allowed].min(initial=np.inf))
    is_listed[-1, -1] = is_allowed[-1, -1]
    drops, places = np.nonzero(is_listed)
    loss = loss[is_listed]
    loss[(worst - best)[is_listed] / len(fits) > engine.tolerance(loss)] = np.nan
    return moves.shortlist(neighbourhood, drops, adds[places], loss, unsure)
