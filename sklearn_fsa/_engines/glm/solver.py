"""The solver for logistic, Poisson, gamma and other generalised linear models."""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..._models.families import GAUSSIAN
from ..._models.linear import LinearModel
from ..._numerics import BLOCK, Moments, in_blocks, independent_columns, spans
from ..._objectives.base import Note
from ..linear.solver import LinearSolver, Solutions
from .columns import ColumnStore
from .likelihood import KERNELS, GLMData
from .plain import NewtonFits, fit_plainly

if TYPE_CHECKING:
    from .fitter import KernelFitter

_CLOSE_FIT = 1e-4
"""Below this mean deviance, the compiled loops leave too few digits for a scale's logarithm."""
_FAINT = 1e-12
"""A Hessian has too few digits for an eigenvalue of the columns' Gram matrix below this."""
_SHRUNK = 1e-3
"""A column with less than this of its spread on a fold's rows is too near the intercept there."""


class GLMSolver(LinearSolver):
    """Newton's method: compiled where the family has a loop over the rows, and else in NumPy."""

    plain_seconds: ClassVar[float] = 1.0
    """The work that this process will still do in NumPy, before it turns to the compiled loops.

    Those take seconds to compile, which a small search never earns back. Both give the same fits.
    """

    @classmethod
    def solves(cls, model: LinearModel) -> bool:
        return model.family != GAUSSIAN

    def __getstate__(self) -> dict[str, object]:
        """Another process lays out the columns for itself, which is quicker than sending them."""
        return {
            key: each for key, each in vars(self).items() if key not in ("_fitters", "_columns")
        }

    @property
    def is_compiled(self) -> bool:
        """Whether the family has a compiled loop, and the columns are fit for it."""
        return type(self.model.family) in KERNELS and not self._has_faint_columns

    @cached_property
    def _has_faint_columns(self) -> bool:
        """Whether the rank test finds a direction among the columns that a Hessian would lose."""
        whole = self.whole
        if self.model.ridge or not whole.is_tall or whole.is_full_rank:
            return False
        n_clear = np.count_nonzero(np.linalg.eigvalsh(whole.gram[: whole.p, : whole.p]) > _FAINT)
        return bool(spans(whole, np.arange(whole.p)[None], np.asarray)[0][0] > n_clear)

    def is_plain(self, n_models: float, width: int) -> bool:
        """Whether so many models, of so many columns, would be fitted in NumPy."""
        return not self.is_compiled or self._seconds(n_models, width) < GLMSolver.plain_seconds

    def _seconds(self, n_models: float, width: int) -> float:
        """About what NumPy takes. It is a count of the work, and not a timing."""
        k = (width + 1) * self.n_predictors
        return 1e-3 + n_models * (1e-6 * k**2 + 1e-9 * len(self.y) * (150 + 15 * k + k**2))

    def _working_target(self) -> np.ndarray:
        y = self.rows.y
        y = np.unique(y, return_inverse=True)[1] if self.model.family.has_classes else y
        return y.astype(np.float64)

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        if not self.is_plain(*columns.shape):
            return self.solutions(moments, columns, self.fitter(moments).fit(columns, coef=coef))
        GLMSolver.plain_seconds -= self.is_compiled * self._seconds(*columns.shape)
        data = GLMData.of(self, moments)
        start = np.zeros((len(columns), columns.shape[1] + 1, self.n_predictors))
        start[:, 0] = data.intercepts
        return self._as_solutions(self._fit_plainly(moments, data, columns, start))

    def solutions(self, moments: Moments, columns: np.ndarray, fits: NewtonFits) -> Solutions:
        """From the compiled loops' fits."""
        if self.model.family.has_scale and not self.model.ridge:
            is_close = fits.deviance < _CLOSE_FIT * moments.total_weight
            if is_close.any():
                data = GLMData.of(self, moments)
                closer = self._fit_plainly(moments, data, columns[is_close], fits.coef[is_close])
                for part, values in zip(fits, closer, strict=True):
                    part[is_close] = values
        return self._as_solutions(fits)

    def _as_solutions(self, fits: NewtonFits) -> Solutions:
        coef, deviance, notes = fits
        if self.model.ridge:  # A penalised optimum is finite, however flat the way to it.
            notes[notes == Note.SEPARATED] = Note.NONE
        if self.n_predictors > 1:
            coef = np.pad(coef, [(0, 0), (0, 0), (1, 0)])
            coef -= coef.mean(axis=2, keepdims=True)
        return Solutions(deviance, coef[:, 1:].mT, coef[:, 0], notes)

    def _fit_plainly(
        self, moments: Moments, data: GLMData, columns: np.ndarray, start: np.ndarray
    ) -> NewtonFits:
        used, (n_models, k, q) = np.flatnonzero(data.weights), start.shape
        fits = NewtonFits(start.copy(), np.empty(n_models), np.empty(n_models, np.uint8))
        for block in in_blocks(n_models, k * q * q * len(used), BLOCK // 4):
            models = np.pad(columns[block], [(0, 0), (1, 0)], constant_values=-1)
            needed, places = np.unique(models, return_inverse=True)
            values = moments.standardised(needed, used)[places.reshape(models.shape)]
            values[:, 0] = self.model.intercept
            penalty = data.penalty[models + 1]
            if not self._has_faint_columns:
                found = fit_plainly(self.model.family, data, values, penalty, start[block])
            else:
                bases = np.array([_orthonormaliser(moments, each) for each in columns[block]])
                found = fit_plainly(
                    self.model.family, data, bases.mT @ values, penalty, start[block]
                )
                found.coef[:] = bases @ found.coef
            for part, each in zip(fits, found, strict=True):
                part[block] = each
        return fits

    def fitter(self, moments: Moments) -> "KernelFitter":
        """The compiled loops, for the rows of `moments`. Folds share one layout where they can."""
        from .fitter import KernelFitter

        GLMSolver.plain_seconds = 0.0
        if moments not in self._fitters:
            is_shrunk = (moments.scale > 0) & (moments.scale < _SHRUNK * self.whole.scale)
            reference = moments if is_shrunk[: moments.p].any() else self.whole
            X = (
                self._columns
                if reference is self.whole
                else ColumnStore.of(moments, self.model.intercept)
            )
            self._fitters[moments] = KernelFitter(X, reference, GLMData.of(self, moments), moments)
        return self._fitters[moments]

    @cached_property
    def _fitters(self) -> dict[Moments, "KernelFitter"]:
        return {}

    @cached_property
    def _columns(self) -> ColumnStore:
        return ColumnStore.of(self.whole, self.model.intercept)


def _orthonormaliser(moments: Moments, columns: np.ndarray) -> np.ndarray:
    """The combinations of the intercept and these padded columns that make an orthonormal basis."""
    own = np.flatnonzero(~moments.is_constant[columns])
    combinations = np.zeros((len(columns) + 1, len(columns) + 1))
    combinations[0, 0] = 1
    if len(own):
        vectors, tolerances = moments.vectors(columns[own]), moments.tolerances[columns[own]]
        kept, triangle = independent_columns(vectors, tolerances)
        combinations[np.ix_(own[kept] + 1, own[kept] + 1)] = np.linalg.inv(triangle)
    return combinations
