"""Fit a linear model to many subsets of one matrix's columns. It knows no objective."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..._data.rows import Rows
from ..._models.linear import LinearModel
from ..._numerics import Matrix, Moments, dense, remove_large_means
from ..._objectives.base import Note


class Solutions(NamedTuple):
    """Fits of B models with k padded columns, to one set of rows."""

    residual_deviance: np.ndarray
    coef: np.ndarray
    """For the standardised columns: (B, outputs, k)."""
    intercept: np.ndarray
    note: np.ndarray | Note = Note.NONE


class LinearSolver(ABC):
    """A model is a padded row of the matrix's columns. A set of rows is its `Moments`."""

    def __init__(self, matrix: Matrix, rows: Rows, model: LinearModel) -> None:
        self.rows, self.model = rows, model
        self.X, self.shift = matrix, np.zeros(matrix.shape[1])
        if model.intercept:
            self.X, self.shift = remove_large_means(matrix)
        self.y = self._working_target()
        self.whole = Moments(
            self.X, self.y, rows.sample_weight, centred=model.intercept, shift=self.shift
        )
        self.n_predictors = int(self.y.max()) if model.family.has_classes else 1

    @classmethod
    @abstractmethod
    def solves(cls, model: LinearModel) -> bool:
        """Whether it is the solver for this model."""

    @abstractmethod
    def _working_target(self) -> np.ndarray:
        """The y of the moments. Classes are numbered from 0."""

    @abstractmethod
    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        """Fit each model to the rows of `moments`. Without `coef`, only deviances are needed."""

    def moments_of(self, rows: np.ndarray, like: Moments | None = None) -> Moments:
        """Some of the rows. Test rows are standardised `like` their training rows."""
        weights = np.bincount(rows, minlength=len(self.y)) * self.whole.weights
        return Moments(
            self.X, self.y, weights, centred=self.model.intercept, like=like, shift=self.shift
        )

    def moments_in_place_of(self, rows: np.ndarray, matrix: Matrix, like: Moments) -> Moments:
        """Test rows that have other columns than in the solver's own matrix."""
        X = dense(matrix) - self.shift if self.shift.any() else matrix
        y, weights = self.y[rows], self.whole.weights[rows]
        return Moments(X, y, weights, centred=self.model.intercept, like=like, shift=self.shift)

    def penalty(self, moments: Moments) -> np.ndarray:
        """Each standardised column's ridge weight."""
        return self.model.penalty(moments.total_weight) * self.units(moments) ** 2

    def units(self, moments: Moments) -> np.ndarray:
        """What turns standardised coefficients into those that the estimator itself sees."""
        if self.model.standardised:
            return np.full(moments.p + 2, moments.total_weight**-0.5)
        return moments.inverse_scale

    def predict(
        self,
        moments: Moments,
        rows: np.ndarray,
        columns: np.ndarray,
        coef: np.ndarray,
        intercept: np.ndarray,
        recoded: Moments | None = None,
    ) -> np.ndarray:
        """The linear predictors (B, rows, outputs) of fits to `moments`.

        `recoded` has the rows' columns, if they are not those of the solver's own matrix.
        """
        needed, places = np.unique(columns, return_inverse=True)
        values = recoded.standardised(needed) if recoded else moments.standardised(needed, rows)
        offset = np.zeros(len(rows)) if self.rows.offset is None else self.rows.offset[rows]
        predictor = intercept[:, :, None] + offset
        # Column by column, so that equal rows get equal sums, and ranking metrics see their tie.
        for j, place in enumerate(places.reshape(columns.shape).T):
            predictor += coef[:, :, j, None] * values[place, None]
        return predictor.mT

    def coefficients(
        self, columns: np.ndarray, solutions: Solutions | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the matrix's units, for all the rows: (B, outputs, k), and intercepts (B, outputs)."""
        solutions = solutions or self.solve(self.whole, columns)
        coef = solutions.coef * self.whole.inverse_scale[columns][:, None]
        centres = (self.whole.centre + np.append(self.shift, [0, 0]))[columns]
        return coef, solutions.intercept - np.einsum("bok,bk->bo", coef, centres)
