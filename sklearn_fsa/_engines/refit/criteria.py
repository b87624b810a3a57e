"""Compute a candidate's criterion from one refit to all the rows."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._data.subsets import Subset, pack
from ..._models.families import BINOMIAL, GAUSSIAN
from ..._models.fitting import Fitter, call_model, has_converged
from ..._models.linear import LinearModel, likelihood_model, recognise, steps_of
from ..._numerics import leverages
from ..._objectives.criteria import Criterion, Sample, common_scale, press
from ..._runtime.quiet import quietly
from ..base import Engine, Note, Problem
from ..glm.engine import GLMEngine
from ..redundancy import Span
from .fits import Record, candidate_columns, respond


class TrainingFits:
    """For a linear model that we recognise, or one of ours that reports its own likelihood."""

    def __init__(self, problem: Problem, criterion: Criterion, fitter: Fitter, span: Span) -> None:
        self._problem, self._criterion, self._fitter, self._span = problem, criterion, fitter, span
        self._model = recognise(problem.estimator)

    def record(self, subset: Subset, rank: int) -> Record:
        columns = self._problem.design.model_columns(subset)
        fitted, X = self._fit(columns)
        sample, model = self.sample, steps_of(fitted)[-1]
        coefficients, df = self._count_parameters(model, rank)
        if hasattr(model, "n_observations_"):
            sample = replace(sample, n=model.n_observations_)
        misfit = self._misfit(fitted, X, columns)
        loss = float(self._criterion.loss(sample, misfit, len(subset), coefficients, df))
        note = Note.NONE if has_converged(fitted) else Note.UNCONVERGED
        if self._is_separated(subset):
            note = Note.SEPARATED
        return Record(np.nan if loss == -np.inf else loss, misfit=misfit, df=df, note=note)

    def largest_misfit(self, loss: Any, sizes: Any, ranks: Any) -> np.ndarray:
        """For a model of ours, whose columns add their coefficients to the empty model's."""
        is_classes = is_classifier(self._problem.estimator)
        added = ranks * (len(self._problem.classes) - 1 if is_classes else 1)
        sample = replace(self.sample, n=self._empty.n_observations_)
        return self._criterion.largest_misfit(sample, loss, sizes, ranks, self._empty.df_ + added)

    @cached_property
    def _empty(self) -> Any:
        with quietly():
            return steps_of(self._fit(np.arange(0))[0])[-1]

    @cached_property
    def sample(self) -> Sample:
        rows, model, criterion = self._problem.rows, self._model, self._criterion
        sample = Sample(rows.total_weight, self._problem.design.n_units, self._span.has_intercept)
        if model is not None and model.family == GAUSSIAN:
            y = rows.y if rows.offset is None else rows.y - rows.offset
            centre = model.intercept * np.average(y, weights=rows.weights)
            sample = replace(sample, total=rows.weights @ (y - centre) ** 2)
        if criterion.name in ("cp", "qicu"):
            sample = replace(sample, scale=criterion.scale or self._common_scale())
        return sample

    def _is_separated(self, subset: Subset) -> bool:
        """scikit-learn's solvers do not tell. It is a property of the data, whatever the link."""
        if not is_classifier(self._problem.estimator):
            return False
        return self._logistic.evaluate(pack([subset]))["note"][0] == Note.SEPARATED

    @cached_property
    def _logistic(self) -> Engine:
        problem, rows = self._problem, replace(self._problem.rows, offset=None)
        plain = Problem(problem.estimator, problem.design, rows, Criterion("deviance"))
        return GLMEngine(plain, LinearModel(BINOMIAL, self._span.has_intercept))

    def _fit(self, columns: np.ndarray) -> tuple[Any, Any]:
        if likelihood_model(self._problem.estimator) is None:
            # The likelihood is the same, and scikit-learn's solvers get much closer to it.
            moments = self._span.moments
            X = moments.standardised(columns).T * np.sqrt(moments.total_weight)
        else:
            X = candidate_columns(self._problem.design, columns)
        return self._fitter.fit(X), X

    def _count_parameters(self, model: Any, rank: int) -> tuple[float, float]:
        """The coefficients, and all the parameters."""
        if hasattr(model, "df_"):
            return getattr(model, "n_coefficients_", model.df_), model.df_
        assert self._model is not None
        family = self._model.family
        n_predictors = len(self._problem.classes) - 1 if family.has_classes else 1
        coefficients = (rank + self._model.intercept) * n_predictors
        return coefficients, coefficients + family.has_scale

    def _misfit(self, fitted: Any, X: Any, columns: np.ndarray) -> float:
        kind, last = self._criterion.misfit, steps_of(fitted)[-1]
        if kind == "quasi_deviance":
            return self._quasi_deviance(fitted, X)[0]
        if kind == "deviance" and hasattr(last, "deviance_"):
            return last.deviance_
        assert self._model is not None
        family, y, weights = self._model.family, self._problem.target, self._problem.rows.weights
        mean = self._mean(fitted, X)
        # What is left of an exact fit is rounding, which must not rank the fits.
        floor = 1e-22 * self.sample.total if family == GAUSSIAN else 0.0
        if kind == "press":
            pulls = leverages(self._span.moments, columns[None], centred=self._model.intercept)[0]
            return max(float(press(y - mean, pulls, weights)), floor)
        residual = max(weights @ family.row_deviances(y, mean), floor)
        if kind == "rss":
            return residual
        return family.deviance(residual, weights.sum(), family.constant(y, weights))

    def _mean(self, fitted: Any, X: Any) -> np.ndarray:
        response = "probability" if hasattr(fitted, "classes_") else "mean"
        return respond(self._problem, fitted, X, response, self._problem.rows.offset)

    def _quasi_deviance(self, fitted: Any, X: Any) -> tuple[float, float]:
        """Minus twice the quasi-likelihood at scale 1, and Pearson's chi-square."""
        rows = self._problem.rows
        if hasattr(steps_of(fitted)[-1], "_quasi_deviance"):
            arguments = X, rows.y, rows.sample_weight
            return call_model(fitted, "_quasi_deviance", *arguments, offset=rows.offset)
        assert self._model is not None
        mean = self._mean(fitted, X)
        return self._model.family.quasi_deviance(self._problem.target, mean, rows.weights)

    def _common_scale(self) -> float:
        """The dispersion of the model with every column."""
        problem, rows, name = self._problem, self._problem.rows, self._criterion.name
        is_fixed = getattr(steps_of(problem.estimator)[-1], "_fixed_scale", False)
        if is_fixed or (self._model and not self._model.family.has_scale):
            return 1.0
        everything = tuple(range(problem.design.n_units))
        (rank,), _ = self._span.ranks(pack([everything]))
        with quietly():
            fitted, X = self._fit(problem.design.model_columns(everything))
        if name == "cp":
            pearson = rows.weights @ (problem.target - self._mean(fitted, X)) ** 2
        else:
            pearson = self._quasi_deviance(fitted, X)[1]
        coefficients, _ = self._count_parameters(steps_of(fitted)[-1], rank)
        return common_scale(name, pearson, rows.total_weight - coefficients)
