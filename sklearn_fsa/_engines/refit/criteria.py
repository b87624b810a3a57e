"""Compute a candidate's criterion from one refit to all the rows."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..._data.subsets import Members, Subset, pack, unpack
from ..._data.table import Table
from ..._models.families import BINOMIAL, GAUSSIAN
from ..._models.likelihood_model import LikelihoodModel
from ..._models.linear import LinearModel, steps_of
from ..._models.scorers import call_model
from ..._numerics import leverages
from ..._objectives.base import Note, new_scores
from ..._objectives.criteria import Complexity, Counts, Criterion, Sample
from ..._objectives.misfits import Misfit, press
from ..._problem.problem import Problem
from ..._runtime.quiet import quietly
from ..base import BoundedEngine
from ..glm.solver import GLMSolver
from .base import Refitted, error_of, note_of


class RefitEngine(Refitted, BoundedEngine):
    """For a linear model that we recognise, or one of ours that reports its own likelihood."""

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        self.check_offset()
        self._linear, self._traits = problem.model.linear, problem.model.traits
        self._n_predictors = max(len(problem.classes) - 1, 1)
        self.fitter  # noqa: B018 (Weights that it cannot take are an error, and not a failed fit.)

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        (ranks, is_redundant), scores = (
            self.redundancy.ranks(members),
            new_scores(len(members), np.nan),
        )
        with quietly():
            for row, subset in enumerate(unpack(members)):
                with suppress(Exception):
                    scores[row] = self._record(subset, ranks[row])
        scores["note"][is_redundant] = Note.REDUNDANT
        return scores

    def failure(self, subset: Subset) -> Exception | None:
        return error_of(lambda: self._record(subset, 0))

    @property
    def has_bounds(self) -> bool:
        """A refit bounds its subsets only if it cannot have stopped at a local optimum."""
        return super().has_bounds and self._traits is not None and self._traits.is_concave

    @property
    def is_full_rank(self) -> bool:
        return self.redundancy.moments.is_full_rank

    def complexity(self, sizes: Counts, ranks: Counts) -> Complexity:
        """For a model of ours, whose columns add their coefficients to the empty model's."""
        return Complexity(sizes, ranks, self._empty.df_ + ranks * self._n_predictors)

    @cached_property
    def sample(self) -> Sample:
        if self.has_bounds:
            return replace(self._sample, n=self._empty.n_observations_)
        return self._sample

    @cached_property
    def _empty(self) -> LikelihoodModel:
        with quietly():
            return self.fit_all((), np.empty((len(self.problem.rows.y), 0)))

    @cached_property
    def _sample(self) -> Sample:
        problem, rows, criterion = self.problem, self.problem.rows, self.objective
        sample = Sample(rows.total_weight, problem.design.n_units, problem.model.has_intercept)
        if self._linear is not None and self._linear.family == GAUSSIAN:
            y = rows.y if rows.offset is None else rows.y - rows.offset
            centre = self._linear.intercept * np.average(y, weights=rows.weights)
            sample = replace(sample, total=rows.weights @ (y - centre) ** 2)
        if criterion.needs_scale:
            sample = replace(sample, scale=criterion.scale or self._common_scale())
        return sample

    def _record(self, subset: Subset, rank: int) -> np.ndarray:
        fitted, X = self._fit(subset)
        sample, model = self._sample, steps_of(fitted)[-1]
        if isinstance(model, LikelihoodModel):
            sample = replace(sample, n=model.n_observations_)
        misfit, complexity = self._misfit(fitted, X, subset), self._count(model, len(subset), rank)
        loss = float(self.objective.loss(sample, misfit, complexity))
        loss = np.nan if loss == -np.inf else np.inf if self.breaks_bounds(subset) else loss
        note = note_of(fitted)
        note = Note.SEPARATED if self._is_separated(model, subset) else note
        return new_scores(1, loss, misfit=misfit, df=complexity.df, note=note)[0]

    def _is_separated(self, model: BaseEstimator, subset: Subset) -> bool:
        """scikit-learn's solvers do not tell. It is a property of the data, so ours can."""
        if isinstance(model, LikelihoodModel):
            return model.separated_
        if not self.problem.model.is_classifier or self._traits is not None:
            return False
        solver, columns = self._logistic, self.problem.design.columns_of(pack([subset]))
        return bool(solver.solve(solver.whole, columns, coef=False).note == Note.SEPARATED)

    @cached_property
    def _logistic(self) -> GLMSolver:
        problem = self.problem
        model = LinearModel(BINOMIAL, problem.model.has_intercept)
        return GLMSolver(problem.design.matrix, replace(problem.rows, offset=None), model)

    def _fit(self, subset: Subset) -> tuple[BaseEstimator, Table]:
        design, moments = self.problem.design, self.redundancy.moments
        if self._traits is None:
            # The likelihood is the same, and scikit-learn's solvers get much closer to it.
            X = moments.standardised(design.model_columns(subset)).T * np.sqrt(moments.total_weight)
            if self.problem.model.reads_table and design.column_names is not None:
                X = pd.DataFrame(X, columns=self.problem.terms.encoder(subset).names())
        else:
            X = design.model_matrix(subset)
        return self.fit_all(subset, X), X

    def _count(self, model: BaseEstimator, size: int, rank: int) -> Complexity:
        if isinstance(model, LikelihoodModel):
            return Complexity(size, model.n_coefficients_, model.df_)
        assert self._linear is not None
        coefficients = (rank + self._linear.intercept) * self._n_predictors
        return Complexity(size, coefficients, coefficients + self._linear.family.has_scale)

    def _misfit(self, fitted: BaseEstimator, X: Table, subset: Subset) -> float:
        kind, last = self.objective.misfit, steps_of(fitted)[-1]
        if kind is Misfit.QUASI_DEVIANCE:
            return self._quasi_deviance(fitted, X)[0]
        if kind is Misfit.DEVIANCE and isinstance(last, LikelihoodModel):
            return last.deviance_
        assert self._linear is not None
        family, weights = self._linear.family, self.problem.rows.weights
        y, mean = self._observed_and_fitted(fitted, X)
        # What is left of an exact fit is rounding, which must not rank the fits.
        least = family.least_deviance(y, weights)
        if kind is Misfit.PRESS:
            columns = self.problem.design.model_columns(subset)[None]
            (leverage,) = leverages(
                self.redundancy.moments, columns, centred=self._linear.intercept
            )
            return max(float(press(y - mean, leverage, self.problem.rows)), least)
        residual = np.maximum(weights @ family.unit_deviance(y, mean), least)
        if kind is Misfit.RSS:
            return float(residual)
        return float(family.deviance(residual, weights.sum(), family.constant(y, weights)))

    def _observed_and_fitted(
        self, fitted: BaseEstimator, X: Table
    ) -> tuple[np.ndarray, np.ndarray]:
        """y and its mean. For classes, y is 1, and the mean is the chance of the row's class."""
        y, offset = self.problem.target, self.problem.rows.offset
        if not self.problem.model.is_classifier:
            return y, self.respond(fitted, X, "mean", offset)
        return np.ones(len(y)), self.respond(fitted, X, "probability", offset)[np.arange(len(y)), y]

    def _quasi_deviance(self, fitted: BaseEstimator, X: Table) -> tuple[float, float]:
        """Minus twice the quasi-likelihood at scale 1, and Pearson's chi-square."""
        rows = self.problem.rows
        if self._traits is not None:
            arguments = X, rows.y, rows.sample_weight
            return call_model(fitted, "_quasi_deviance", *arguments, offset=rows.offset)
        assert self._linear is not None
        return self._linear.family.quasi_deviance(
            *self._observed_and_fitted(fitted, X), rows.weights
        )

    def _common_scale(self) -> float:
        """The dispersion of the model with every column."""
        is_fixed = self._traits is not None and self._traits.has_fixed_scale
        if is_fixed or (self._linear is not None and not self._linear.family.has_scale):
            return 1.0
        everything = tuple(range(self.problem.design.n_units))
        (rank,), _ = self.redundancy.ranks(pack([everything]))
        with quietly():
            fitted, X = self._fit(everything)
        coefficients = float(self._count(steps_of(fitted)[-1], len(everything), rank).rank)
        residual_df = self.problem.rows.total_weight - coefficients
        return self.objective.common_scale(self._quasi_deviance(fitted, X)[1], residual_df)
