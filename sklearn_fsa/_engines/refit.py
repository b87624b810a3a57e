"""The engine for any estimator: fit a copy of it to each candidate's columns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from .._criteria.formulas import Criterion, Sample, common_scale, press
from .._criteria.held_out import HeldOut
from .._data.rows import Rows
from .._data.subsets import Members, Subset, unpack
from .._data.table import take_columns, take_rows
from .._models.fitting import (
    Fitter,
    call_model,
    has_converged,
    quietly,
    repeated_rows,
    takes_argument,
)
from .._models.linear import likelihood_model, read_coefficients, recognise, steps_of
from .base import SCORES, Engine, Note, Problem
from .least_squares.moments import Moments, remove_large_means
from .least_squares.solve import leverages, spans
from .redundancy import Twins


class RefitEngine(Engine):
    name = "refit"
    prefers = "processes"
    is_cheap = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.design, scoring = problem.design, problem.scoring
        self._model = recognise(problem.estimator)
        self._is_linear = self._model is not None or likelihood_model(problem.estimator) is not None
        self._is_linear &= not isinstance(self.design.matrix, pd.DataFrame)
        self._twins = None if self._is_linear else Twins(self.design)
        self._fitter = Fitter(problem.estimator, problem.rows)
        if isinstance(scoring, HeldOut):
            self._folds = [
                (
                    Fitter(problem.estimator, problem.rows[train]),
                    train,
                    self._scorable(scoring, test),
                )
                for train, test in scoring.folds
            ]

    def _scorable(self, scoring: HeldOut, test: np.ndarray) -> tuple[np.ndarray, Rows]:
        rows = self.problem.rows[test]
        if (
            rows.sample_weight is None
            or scoring.scorer is None
            or takes_argument(scoring.scorer, "sample_weight")
        ):
            return test, rows
        repeats = repeated_rows(rows.sample_weight, f"The scorer {scoring.name}")
        return test[repeats], replace(rows[repeats], sample_weight=None)

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        if self._twins is None:
            ranks, is_redundant = spans(self._moments, self.design, self.design.columns_of(members))
        else:
            ranks, is_redundant = np.zeros(len(members)), self._twins.find(members)
        scores = np.zeros(len(members), SCORES)
        with quietly():
            for row, subset in enumerate(unpack(members)):
                try:
                    scores[row] = self._record(subset, ranks[row])
                except Exception:
                    scores["loss"][row] = np.nan
        scores["note"][is_redundant] = Note.REDUNDANT
        return scores

    def failure(self, subset: Subset) -> Exception | None:
        try:
            with quietly(), config_context(skip_parameter_validation=False):
                self._record(subset, 0)
        except Exception as error:
            return error
        return None

    def _record(self, subset: Subset, rank: int) -> tuple[float, float, float, float, Note]:
        problem, columns = self.problem, self.design.model_columns(subset)
        X = self._columns(columns)
        if isinstance(problem.scoring, HeldOut):
            record = self._cross_validate(problem.scoring, X)
        else:
            record = self._judge(problem.scoring, columns, len(subset), rank)
        if problem.bounds is not None and len(columns):
            coefficients = read_coefficients(self._fitter.fit(X), len(columns))
            assert coefficients is not None
            if problem.breaks_bounds(columns[None], coefficients[0][None])[0]:
                return np.inf, *record[1:]
        return record

    def _columns(self, columns: np.ndarray) -> Any:
        X, names = take_columns(self.design.matrix, columns), self.design.column_names
        return X if names is None else pd.DataFrame(X, columns=[names[c] for c in columns])

    def _cross_validate(self, scoring: HeldOut, X: Any) -> tuple[float, float, float, float, Note]:
        values, note = [], Note.NONE
        for fitter, train, (test, rows) in self._folds:
            fitted = fitter.fit(take_rows(X, train))
            note = note if has_converged(fitted) else Note.UNCONVERGED
            with config_context(enable_metadata_routing=False):
                values.append(self._score(scoring, fitted, take_rows(X, test), test, rows))
        loss = scoring.report(float(np.mean(values)))
        return loss if np.isfinite(loss) else np.nan, float(np.std(values)), 0.0, 0.0, note

    def _score(self, scoring: HeldOut, fitted: Any, X: Any, test: np.ndarray, rows: Rows) -> float:
        given = {"offset": rows.offset, "sample_weight": rows.sample_weight}
        if scoring.metric is None:
            assert scoring.scorer is not None
            return scoring.scorer(
                fitted, X, rows.y, **{k: v for k, v in given.items() if v is not None}
            )
        values = self._respond(fitted, X, scoring.metric.response, rows.offset)
        return scoring.measure(self.problem.target[test], values[None], rows.sample_weight)[0]

    def _respond(self, fitted: Any, X: Any, response: str, offset: np.ndarray | None) -> np.ndarray:
        """What a metric reads, for all classes, though the training rows may have lacked one."""
        arguments = {} if offset is None else {"offset": offset}
        if response == "mean":
            return np.asarray(call_model(fitted, "predict", X, **arguments)).reshape(X.shape[0])
        classes = self.problem.classes
        if response == "label":
            return np.searchsorted(classes, call_model(fitted, "predict", X, **arguments))
        if response == "ranking" and hasattr(fitted, "decision_function"):
            seen, unseen = (
                np.asarray(call_model(fitted, "decision_function", X, **arguments)),
                -np.inf,
            )
            seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
        else:
            seen, unseen = call_model(fitted, "predict_proba", X, **arguments), 0.0
        values = np.full((len(seen), len(classes)), unseen)
        values[:, np.searchsorted(classes, fitted.classes_)] = seen
        return values[:, 1] if response == "ranking" and len(classes) == 2 else values

    def held_out(self, members: Members) -> np.ndarray:
        """Each row's probability of the positive class, from the fold that tests it: (B, n)."""
        assert isinstance(self.problem.scoring, HeldOut)
        probabilities = np.full((len(members), len(self.problem.rows.y)), np.nan)
        with quietly():
            for row, subset in zip(probabilities, unpack(members), strict=True):
                X = self._columns(self.design.model_columns(subset))
                for fitter, train, (test, rows) in self._folds:
                    fitted = fitter.fit(take_rows(X, train))
                    row[test] = self._respond(
                        fitted, take_rows(X, test), "probability", rows.offset
                    )[:, self.problem.scoring.positive]
        return probabilities

    @cached_property
    def _moments(self) -> Moments:
        centred = self._model is None or self._model.intercept
        X = remove_large_means(self.design.matrix)[0] if centred else self.design.matrix
        return Moments(X, np.zeros(X.shape[0]), self.problem.rows.sample_weight, centred=centred)

    def _judge(
        self, criterion: Criterion, columns: np.ndarray, size: int, rank: int
    ) -> tuple[float, float, float, float, Note]:
        fitted, X = self._fit_for_criterion(columns)
        sample, model = self.sample, steps_of(fitted)[-1]
        coefficients, df = self._count_parameters(model, rank)
        if hasattr(model, "n_observations_"):
            sample = replace(sample, n=model.n_observations_)
        misfit = self._misfit(criterion.misfit, fitted, X, columns)
        loss = float(criterion.loss(sample, misfit, size, coefficients, df))
        note = Note.NONE if has_converged(fitted) else Note.UNCONVERGED
        return np.nan if loss == -np.inf else loss, 0.0, misfit, df, note

    def _fit_for_criterion(self, columns: np.ndarray) -> tuple[Any, Any]:
        X = self._columns(columns)
        if self._model is not None and likelihood_model(self.problem.estimator) is None:
            # The likelihood is the same, and scikit-learn's solvers get much closer to it.
            X = self._moments.standardised(columns).T * np.sqrt(self._moments.total_weight)
        return self._fitter.fit(X), X

    def _count_parameters(self, model: Any, rank: int) -> tuple[float, float]:
        if hasattr(model, "df_"):
            return getattr(model, "n_coefficients_", model.df_), model.df_
        assert self._model is not None
        family = self._model.family
        n_predictors = len(self.problem.classes) - 1 if family.has_classes else 1
        coefficients = (rank + self._model.intercept) * n_predictors
        return coefficients, coefficients + family.has_scale

    def _misfit(self, kind: str, fitted: Any, X: Any, columns: np.ndarray) -> float:
        if kind == "quasi_deviance":
            return self._quasi_deviance(fitted, X)[0]
        if kind == "deviance" and hasattr(steps_of(fitted)[-1], "deviance_"):
            return steps_of(fitted)[-1].deviance_
        assert self._model is not None
        family, y, weights = self._model.family, self.problem.target, self.problem.rows.weights
        mean = self._mean(fitted, X)
        floor = 1e-22 * self.sample.total if family.has_scale else 0.0
        if kind == "press":
            pulls = leverages(self._moments, columns[None], centred=self._model.intercept)[0]
            return max(float(press(y - mean, pulls, weights)), floor)
        residual = max(
            weights @ family.row_deviances(y, mean), floor if family.name == "gaussian" else 0
        )
        return (
            residual
            if kind == "rss"
            else family.deviance(residual, weights.sum(), family.constant(y, weights))
        )

    def _mean(self, fitted: Any, X: Any) -> np.ndarray:
        response = "probability" if hasattr(fitted, "classes_") else "mean"
        return self._respond(fitted, X, response, self.problem.rows.offset)

    def _quasi_deviance(self, fitted: Any, X: Any) -> tuple[float, float]:
        rows = self.problem.rows
        if hasattr(steps_of(fitted)[-1], "_quasi_deviance"):
            return call_model(
                fitted, "_quasi_deviance", X, rows.y, rows.sample_weight, offset=rows.offset
            )
        assert self._model is not None
        return self._model.family.quasi_deviance(
            self.problem.target, self._mean(fitted, X), rows.weights
        )

    @cached_property
    def sample(self) -> Sample:
        criterion, rows, model = self.problem.scoring, self.problem.rows, self._model
        assert isinstance(criterion, Criterion)
        sample = Sample(rows.total_weight, self.design.n_units, model is None or model.intercept)
        if model is not None and model.family.name == "gaussian":
            y = rows.y if rows.offset is None else rows.y - rows.offset
            centre = model.intercept * np.average(y, weights=rows.weights)
            sample = replace(sample, total=rows.weights @ (y - centre) ** 2)
        if criterion.name not in ("cp", "qicu"):
            return sample
        return replace(
            sample, scale=criterion.scale or self._common_scale(criterion.name, sample.n)
        )

    def _common_scale(self, name: str, n: float) -> float:
        last = steps_of(self.problem.estimator)[-1]
        if getattr(last, "_fixed_scale", False) or (
            self._model and not self._model.family.has_scale
        ):
            return 1.0
        columns = self.design.model_columns(tuple(range(self.design.n_units)))
        rank = spans(self._moments, self.design, columns[None])[0][0]
        with quietly():
            fitted, X = self._fit_for_criterion(columns)
        if name == "cp":
            pearson = self.problem.rows.weights @ (self.problem.target - self._mean(fitted, X)) ** 2
        else:
            pearson = self._quasi_deviance(fitted, X)[1]
        return common_scale(
            name, pearson, n - self._count_parameters(steps_of(fitted)[-1], rank)[0]
        )
