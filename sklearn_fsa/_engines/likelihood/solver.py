"""Fit one likelihood to many subsets of a matrix's columns. It knows no objective."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from ..._data.rows import Rows
from ..._models.statsmodels.kinds.base import NO_INFORMATION, STILL
from ..._numerics import BLOCK, Matrix, Moments, dense, independent_columns, remove_large_means
from ..._numerics.rounding import CLEAR_EIGENVALUE
from ..._objectives.base import Note
from .newton import Expansions, Maxima, maximise_each, solve_each

_FEW_MODELS = 3
"""A batch of no more gains nothing from fitting a typical model first."""
_RUNAWAY = 0.02
"""A predictor that a step moves this far for no gain is on its way to infinity."""
_MOST_COLUMNS = 100
"""With more, the model of every column costs more than it saves."""
_ROWS_PER_COLUMN = 5
"""With fewer, that model is too overfitted to tell much of the others."""


class Block(NamedTuple):
    """B models, and the values of the columns that they need."""

    X: np.ndarray
    """(columns, rows), of unit variance. The last is a constant 1."""
    places: np.ndarray
    """(B, k): each model's columns in X, padded at the end with -1."""
    extents: np.ndarray
    """The range of each of X's columns."""

    @classmethod
    def of(cls, X: np.ndarray, places: np.ndarray) -> "Block":
        """The last row of X is overwritten."""
        X[-1] = 1
        return cls(X, np.ascontiguousarray(places, np.intp), np.ptp(X, axis=1))

    def of_models(self, models: np.ndarray) -> "Block":
        """Only these."""
        return self._replace(places=self.places[models])


class LikelihoodFits(NamedTuple):
    """Fits of B models with k padded columns."""

    deviance: np.ndarray
    """Minus twice the log-likelihood."""
    coef: np.ndarray
    """(B, k), for the solver's columns in their own units, less their centres."""
    shared: np.ndarray
    """(B, `n_shared`)."""
    note: np.ndarray
    rises: np.ndarray
    """(B, D): the least rise in deviance for each drop that was asked about."""


class LikelihoodSolver(ABC):
    """A model's parameters are those that every model has, followed by its columns' slopes."""

    model_type: ClassVar[type]
    n_shared: ClassVar[int]
    n_intercepts: ClassVar[int]
    can_separate: ClassVar[bool] = False
    """Whether an infinite coefficient is worth a note."""
    moments: Moments
    """Those of the columns, as far as the likelihood can see them."""
    order: np.ndarray
    """The rows of `moments` that the kernel reads, in its order."""
    centres: np.ndarray
    """The origin of each of the matrix's columns in a predictor, and 0 for padding."""
    n_observations: float
    predicts = False
    """Whether its coefficients are used, which need a closer fit than its deviances do."""

    @abstractmethod
    def __init__(self, matrix: Matrix, rows: Rows, model: object) -> None: ...

    @classmethod
    def can_fit(cls, rows: Rows) -> bool:
        """Whether there is an event or a count, without which no model has a fit."""
        return bool(rows.y.reshape(len(rows.y), -1)[:, -1].any())

    @abstractmethod
    def expand(self, block: Block, params: np.ndarray) -> Expansions:
        """Each model's log-likelihood near these parameters."""

    @abstractmethod
    def guess(self) -> np.ndarray:
        """A start for the shared parameters of the model with no columns."""

    def climb(self, block: Block, starts: np.ndarray) -> Maxima:
        """Maximise each model's likelihood."""
        extents = np.hstack([np.ones((len(starts), self.n_shared)), block.extents[block.places]])
        return maximise_each(
            lambda some, at: self.expand(block.of_models(some), at),
            starts,
            extents,
            polishes=self.predicts,
        )

    def least_rises(self, block: Block, found: Maxima, dropped: np.ndarray) -> np.ndarray:
        """The least rise in each deviance without the columns that `dropped` (B, D, k) marks."""
        return np.zeros(dropped.shape[:2])

    @cached_property
    def empty(self) -> Maxima:
        """The fit of the model with no columns."""
        block = Block.of(np.empty((1, len(self.order))), np.empty((1, 0), np.intp))
        return LikelihoodSolver.climb(self, block, self.guess()[None])

    @cached_property
    def full(self) -> Maxima | None:
        """The fit of every column, if that is quick and near enough to start the others from."""
        if self.moments.p > min(_MOST_COLUMNS, self.n_observations / _ROWS_PER_COLUMN):
            return None
        block = self.block(np.arange(self.moments.p)[None])
        found = LikelihoodSolver.climb(self, block, self._cold_starts(block))
        return found if found.converged[0] else None

    def fit(self, columns: np.ndarray, dropped: np.ndarray | None = None) -> LikelihoodFits:
        """Fit each row of `columns` (B, k), and bound the drops that `dropped` (B, D, k) marks."""
        count, width = columns.shape
        dropped = np.zeros((count, 0, width), bool) if dropped is None else dropped
        fits = LikelihoodFits(
            np.empty(count),
            np.zeros((count, width)),
            np.empty((count, self.n_shared)),
            np.empty(count, np.uint8),
            np.zeros(dropped.shape[:2]),
        )
        with np.errstate(all="ignore"):
            for run in self._runs(columns, np.arange(count)):
                grams = self.moments.gram_blocks(columns[run]).transpose(2, 0, 1)
                grams = grams + (columns[run] < 0)[:, None] * np.eye(width)
                is_clear = np.full(len(run), True)
                if width and not self.moments.is_full_rank:
                    is_clear = np.linalg.eigvalsh(grams)[:, 0] > CLEAR_EIGENVALUE
                if len(models := run[is_clear]):
                    self._fit_together(
                        columns[models], grams[is_clear], dropped[models], fits, models
                    )
                for model in run[~is_clear]:
                    self._fit_on_basis(columns[model], fits, model)
        fits.coef[:] *= self._scales[columns]
        return fits

    def predict(
        self, matrix: Matrix, rows: np.ndarray, columns: np.ndarray, fits: LikelihoodFits
    ) -> np.ndarray:
        """The linear predictors (B, rows) for these rows of the matrix, without their offset."""
        needed, places = np.unique(columns, return_inverse=True)
        values = dense(matrix[:, needed][rows]).T - self.centres[needed, None]
        intercepts = fits.shared[:, self.n_shared - self.n_intercepts :].sum(axis=1)
        predictors = np.tile(intercepts[:, None], len(rows))
        # Column by column, so that equal rows get equal sums, and ranking metrics see their tie.
        for coef, place in zip(fits.coef.T, places.reshape(columns.shape).T, strict=True):
            predictors += coef[:, None] * values[place]
        return predictors

    def block(self, columns: np.ndarray) -> Block:
        """These models, with their columns' values."""
        if self.moments.p * len(self.order) <= BLOCK:
            return self._every_column._replace(places=np.ascontiguousarray(columns, np.intp))
        needed = np.unique(columns[columns >= 0])
        places = np.where(columns < 0, -1, np.searchsorted(needed, columns))
        return Block.of(self._values(needed), places)

    @cached_property
    def _every_column(self) -> Block:
        columns = np.arange(self.moments.p)
        return Block.of(self._values(columns), columns[None])

    def _values(self, columns: np.ndarray) -> np.ndarray:
        X = self.moments.standardised(np.append(columns, -1), self.order)
        X *= np.sqrt(self.moments.total_weight)
        return X

    @cached_property
    def _scales(self) -> np.ndarray:
        return self.moments.inverse_scale * np.sqrt(self.moments.total_weight)

    def _runs(self, columns: np.ndarray, models: np.ndarray) -> Iterator[np.ndarray]:
        """Runs of models whose columns and informations fit in temporary arrays."""
        width = columns.shape[1]
        n_values = (len(np.unique(columns[models])) - width) * len(self.order)
        if len(models) < 2 or max(n_values, len(models) * width**2) <= BLOCK:
            yield models
        else:
            for half in np.array_split(models, 2):
                yield from self._runs(columns, half)

    def _fit_together(
        self,
        columns: np.ndarray,
        grams: np.ndarray,
        dropped: np.ndarray,
        fits: LikelihoodFits,
        models: np.ndarray,
    ) -> None:
        block = self.block(columns)
        found = self._maximise(block, columns)
        self._store(block, found, grams, fits, models)
        fits.coef[models] = found.params[:, self.n_shared :]
        if dropped.any():
            fits.rises[models] = self.least_rises(block, found, dropped)

    def _fit_on_basis(self, columns: np.ndarray, fits: LikelihoodFits, model: int) -> None:
        """Dependent columns are left out, and nearly dependent ones are made orthogonal."""
        columns = columns[columns >= 0]
        moments = self.moments
        kept, triangle = independent_columns(moments.vectors(columns), moments.tolerances[columns])
        X, places, _ = self.block(columns[None, kept])
        X = np.vstack([np.linalg.solve(triangle.T, X[places[0]]), X[-1]])
        block = Block.of(np.ascontiguousarray(X), np.arange(len(triangle))[None])
        found = self.climb(block, self._cold_starts(block))
        self._store(block, found, np.eye(len(triangle))[None], fits, np.array([model]))
        slopes = np.linalg.solve(triangle, found.params[0, self.n_shared :])
        fits.coef[model, : len(columns)][kept] = slopes

    def _store(
        self,
        block: Block,
        found: Maxima,
        grams: np.ndarray,
        fits: LikelihoodFits,
        models: np.ndarray,
    ) -> None:
        fits.deviance[models] = -2 * found.values
        fits.shared[models] = found.params[:, : self.n_shared]
        fits.note[models] = np.where(found.converged, Note.NONE, Note.UNCONVERGED)
        if self.can_separate and found.params.size:
            fits.note[models[self._are_separated(block, found, grams)]] = Note.SEPARATED

    def _are_separated(self, block: Block, found: Maxima, grams: np.ndarray) -> np.ndarray:
        """Which fits have a flat direction along which they still move, or one that is level."""
        informations, slopes = np.nan_to_num(found.last.informations), slice(self.n_shared, None)

        def is_flatter_than(share: float) -> np.ndarray:
            spare = informations.copy()
            spare[:, slopes, slopes] -= share * self.moments.total_weight * grams
            return np.linalg.eigvalsh(spare)[:, 0] < 0

        is_flat = found.converged & is_flatter_than(NO_INFORMATION)
        if not is_flat.any():
            return is_flat
        steps = solve_each(informations, found.last.gradients)[:, slopes]
        is_moving = np.vecdot(np.abs(steps), block.extents[block.places]) > _RUNAWAY
        return is_flat & (is_moving | is_flatter_than(STILL * NO_INFORMATION))

    def _maximise(self, block: Block, columns: np.ndarray) -> Maxima:
        """Start from a related model's fit, and where that fails, from the empty model's."""
        cold = self._cold_starts(block)
        if self.full is not None:
            starts = _projected(self.full, columns, self.n_shared)
        elif len(columns) > _FEW_MODELS:
            starts = self._starts_near_typical(block)
        else:
            return self.climb(block, cold)
        found = self.climb(block, starts)
        if len(failed := np.flatnonzero(~found.converged)):
            found.improve(failed, self.climb(block.of_models(failed), cold[failed]))
        return found

    def _cold_starts(self, block: Block) -> np.ndarray:
        starts = np.zeros((len(block.places), self.n_shared + block.places.shape[1]))
        starts[:, : self.n_shared] = self.empty.params
        return starts

    def _starts_near_typical(self, block: Block) -> np.ndarray:
        """The typical model has the columns that most of these have."""
        counts = np.bincount(block.places[block.places >= 0], minlength=len(block.X))
        is_common = 2 * counts > len(block.places)
        typical = block._replace(places=np.flatnonzero(is_common)[None])
        fit = LikelihoodSolver.climb(self, typical, self._cold_starts(typical))
        numbers = np.where(is_common, np.cumsum(is_common) - 1, -1)
        return _projected(fit, numbers[block.places], self.n_shared)


class RowwiseSolver(LikelihoodSolver):
    """For a sum over weighted rows. The last shared parameter is the intercept."""

    n_intercepts = 1

    def __init__(self, matrix: Matrix, rows: Rows, model: object) -> None:
        X, shift = remove_large_means(matrix)
        weights = rows.weights * self.informative(rows)
        weights = None if (weights == 1).all() else weights
        self.moments = Moments(X, np.zeros(len(rows.y)), weights, centred=True, shift=shift)
        self.centres = np.append(self.moments.centre[:-2] + shift, 0)
        self.order, self.n_observations = self.moments.rows, self.moments.total_weight
        self.rows = rows[self.order]
        self.offset = np.zeros(len(self.order)) if rows.offset is None else rows.offset[self.order]

    @classmethod
    def informative(cls, rows: Rows) -> np.ndarray:
        """Which rows the likelihood depends on."""
        return np.full(len(rows.y), True)


def _projected(fit: Maxima, places: np.ndarray, n_shared: int) -> np.ndarray:
    """Each model's best parameters by one fit's quadratic approximation.

    `places` (B, k) are the models' columns among the fit's. The others are -1, and start at zero.
    """
    params, information = np.append(fit.params, 0), np.pad(fit.last.informations[0], (0, 1))
    shared = np.tile(np.arange(n_shared), (len(places), 1))
    own = np.hstack([shared, np.where(places < 0, -1, places + n_shared)])
    left_out = np.tile(params, (len(own), 1))
    np.put_along_axis(left_out, own, 0, axis=1)
    blocks = information[own[:, None], own[:, :, None]] + (own < 0)[:, None] * np.eye(own.shape[1])
    return params[own] + solve_each(blocks, np.take_along_axis(left_out @ information, own, axis=1))
