"""Rule out most of a GLM's neighbourhood from one fit, and one pass over the other columns."""

from collections.abc import Iterator

import numpy as np

from ..._data.subsets import pack
from ..._numerics import in_blocks
from ..moves import Moves
from ..screen import Neighbourhood, Shortlist
from .batch import GLMBatch
from .bounds import AddedColumns, Fitted
from .engine import GLMEngine


def narrow(engine: GLMEngine, neighbourhood: Neighbourhood) -> Neighbourhood:
    """The same neighbourhood, without the additions and swaps that are certain to lose."""
    subset, allowed = neighbourhood.subset, neighbourhood.allowed.copy()
    if (found := bound_moves(engine, neighbourhood)) is None:
        return neighbourhood
    least, likely = found
    to_beat = least[-1, -1] if allowed[-1, -1] else np.inf
    likely[~(allowed & np.isfinite(likely))] = np.inf
    if likely.min() < to_beat:  # The likeliest move is fitted, to lower the score to beat.
        drops, adds = np.unravel_index([likely.argmin()], likely.shape)
        probe = Shortlist(drops, adds, np.empty(1)).destinations(
            subset, engine.problem.design.n_units
        )
        to_beat = np.fmin(to_beat, engine.evaluate(pack(probe))["loss"][0])
    allowed[:, :-1] &= ~(least[:, :-1] > to_beat + 10 * engine.tolerance(to_beat))
    return Neighbourhood(subset, allowed)


def bound_moves(engine: GLMEngine, neighbourhood: Neighbourhood) -> np.ndarray | None:
    """The least and the likely loss of the moves that add a unit, and of staying put.

    Both are shaped like `allowed`, with NaN for other moves. None if the subset's fit is irregular.
    """
    design, moves = engine.problem.design, Moves(engine.problem.design, [neighbourhood])
    batch = GLMBatch(engine.solver, engine.whole, moves.columns)
    fits = batch.fit(keeps_factors=True)
    fitted = Fitted._make(part[0] for part in batch.fitted(fits))
    if not fitted.is_sound or engine.whole.is_constant[moves.columns].any():
        return None
    values, slopes, curvatures = batch.derivatives(fitted.coef)
    weighted = values[:, None, None] * curvatures
    # What is left of a dependent column cancels only if all products have the same curvatures.
    hessian = (weighted @ values.T).swapaxes(2, 3).reshape(fitted.covariance.shape)
    fitted = fitted._replace(covariance=np.linalg.inv(hessian + np.diag(fitted.extents == 0)))
    dropped = batch.per_coefficient(moves.dropped[0])
    losses = np.full((2, *neighbourhood.allowed.shape), np.nan)
    losses[:, -1, -1] = engine.loss_of_deviance(fits.deviance, moves.sizes, moves.columns.shape[1])
    is_wanted = np.count_nonzero(neighbourhood.allowed[:, :-1], axis=0) > 0
    for units, additions in _additions(engine, slopes, curvatures, weighted, is_wanted):
        with np.errstate(all="ignore"):
            deviance = fits.deviance + np.array(fitted.move_costs(dropped, additions))
            ranks = moves.widths_left + design.widths[units, None]
            loss = engine.loss_of_deviance(deviance, moves.sizes_left + 1, ranks)
        losses[:, -len(dropped) :, units] = loss.mT
    return losses


def _additions(
    engine: GLMEngine,
    slopes: np.ndarray,
    curvatures: np.ndarray,
    weighted: np.ndarray,
    is_wanted: np.ndarray,
) -> Iterator[tuple[np.ndarray, AddedColumns]]:
    """The wanted units by width. `weighted` is the fit's columns times the rows' curvatures."""
    design, moments, (q, n) = engine.problem.design, engine.whole, slopes.shape
    gradient = moments.products(slopes).T
    cross = moments.products(weighted.reshape(-1, n))
    cross = cross.reshape(-1, q, cross.shape[1])
    for width in np.unique(design.widths[is_wanted]).tolist():
        alike = np.flatnonzero(is_wanted & (design.widths == width))
        for block in in_blocks(len(alike), 1 if width == 1 else n * width * q * q):
            units = alike[block]
            columns = design.unit_columns(units).reshape(-1, width)
            if width == 1:
                own = moments.squares(curvatures.reshape(-1, n)).T[columns]
            else:
                blocks = moments.standardised(columns.ravel()).reshape(-1, width, n)
                own = (blocks[:, :, None, None] * curvatures).reshape(len(units), -1, n) @ blocks.mT
                own = own.reshape(-1, width, q, q, width).swapaxes(3, 4)
            size = width * q
            yield (
                units,
                AddedColumns(
                    gradient[columns].reshape(-1, size),
                    cross[:, :, columns].transpose(2, 0, 3, 1).reshape(len(units), -1, size),
                    own.reshape(-1, size, size),
                    moments.extents[columns].repeat(q, axis=1),
                ),
            )
