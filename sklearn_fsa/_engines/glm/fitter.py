"""The compiled loops' view of one set of rows. Importing it loads Numba."""

from typing import NamedTuple

import numpy as np

from ..._numerics import Moments
from ..._objectives.base import Note
from .columns import ColumnStore
from .likelihood import GLMData
from .neighbours import Additions
from .newton import Quadratic, Work, fit_each
from .plain import NewtonFits
from .products import fill_hessian
from .rows import differentiate

_DEVIANCE_TOLERANCE = 1e-7
"""What a last Newton step may still gain. It is allowed for, so the error is far smaller."""
_COEF_TOLERANCE = 1e-12
"""The same for each unit of weight, where the coefficients are wanted."""


class Expanded(NamedTuple):
    """One fitted model, with room to add columns."""

    columns: np.ndarray
    at: Quadratic
    work: Work
    deviance: float
    note: Note


def with_intercept(columns: np.ndarray) -> np.ndarray:
    """Padded rows of the design's columns, as the `ColumnStore` number them."""
    numbers = np.zeros((*columns.shape[:-1], columns.shape[-1] + 1), np.intp)
    numbers[..., 1:] = np.where(columns < 0, -1, columns + 1)
    return numbers


class KernelFitter:
    """Fits models to the rows of `moments`, on columns that were laid out for `reference`."""

    def __init__(self, X: ColumnStore, reference: Moments, data: GLMData, moments: Moments) -> None:
        self.X, self.reference, self.q = X, reference, len(data.coupling)
        inverse_scale = reference.inverse_scale[: moments.p]
        self._scales = np.r_[1, inverse_scale * moments.scale[: moments.p], 0]
        self._shifts = np.r_[1, inverse_scale * (moments.centre[: moments.p] - X.centres[1:]), 0]
        penalty = data.penalty * self._scales[:-1] ** 2
        if len(moments.rows) < len(reference.rows):
            # A column that is constant on a fold's rows is held at zero.
            penalty[1:][moments.is_constant[: moments.p]] = 1.0
        at = Quadratic.allocate(0, self.q, len(data.weights))
        at.predictors[:] = data.intercepts[:, None] + data.offset
        rows = data.responses, data.logs, data.weights
        ceiling = differentiate(data.family, at.predictors, *rows, at.residuals, at.variances)
        self.data = data._replace(penalty=penalty, ceiling=ceiling * (1 + _DEVIANCE_TOLERANCE))

    def fit(
        self, columns: np.ndarray, *, coef: bool = False, near: Expanded | None = None
    ) -> NewtonFits:
        """Fit each padded row of the design's `columns`, starting from the model that is `near`.

        The coefficients are for the columns as `moments` standardises them.
        """
        models = with_intercept(columns)
        fits = self._fit(models, 0, coef, near)[0]
        intercepts = np.einsum("bk,bkq->bq", self._shifts[models], fits.coef)
        fits.coef[:] *= self._scales[models][..., None]
        fits.coef[:, 0] = intercepts
        return fits

    def expand(self, columns: np.ndarray, room: int = 0, near: Expanded | None = None) -> Expanded:
        """Fit one model, and keep its expansion with `room` for so many more columns."""
        model = with_intercept(columns)
        fits, at, work = self._fit(model[None], room, False, near)
        return Expanded(model, at, work, float(fits.deviance[0]), Note(fits.notes[0]))

    def additions(self, base: Expanded, columns: np.ndarray, widths: np.ndarray) -> Additions:
        """The units that have these columns of the design, as additions to a model."""
        columns = columns.astype(np.intp) + 1
        cross = np.empty((len(base.columns) * self.q, len(columns) * self.q))
        fill_hessian(
            self.X, base.columns, columns, False, base.at.variances, base.work.sums, cross, 0
        )
        return Additions(np.append(0, np.cumsum(widths)), columns, cross)

    def _fit(
        self, models: np.ndarray, room: int, coef: bool, near: Expanded | None
    ) -> tuple[NewtonFits, Quadratic, Work]:
        data, q, (n_models, k) = self.data, self.q, models.shape
        at, work = (
            Quadratic.allocate(k + room, q, len(data.weights)),
            Work.allocate(self.X, k + room, q),
        )
        start = np.zeros((len(data.penalty), q))
        start[0] = data.intercepts
        if near is not None and near.note != Note.UNCONVERGED:
            start[near.columns] = near.at.coef[: len(near.columns) * q].reshape(-1, q)
        tolerance = _COEF_TOLERANCE * data.weights.sum() if coef else np.inf
        tolerance = min(tolerance, _DEVIANCE_TOLERANCE * min(data.unit, 1))
        estimates, deviance = np.zeros((n_models, k * q)), np.empty(n_models)
        notes = np.empty(n_models, np.uint8)
        fit_each(self.X, data, models, tolerance, at, work, start, estimates, deviance, notes)
        return NewtonFits(estimates.reshape(n_models, k, q), deviance, notes), at, work
