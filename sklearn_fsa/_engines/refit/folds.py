"""Cross-validate a candidate by refitting it on each fold."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from ..._data.rows import Rows
from ..._data.subsets import Subset
from ..._data.table import take_rows
from ..._models.fitting import Fitter, has_converged, repeated_rows, takes_argument
from ..._objectives.cross_validation import HeldOut
from ..base import Note, Problem
from .fits import Record, candidate_columns, respond


class _Fold(NamedTuple):
    fitter: Fitter
    train: np.ndarray
    test: np.ndarray
    test_rows: Rows


class FoldFits:
    def __init__(self, problem: Problem, scoring: HeldOut) -> None:
        self._problem, self._scoring = problem, scoring
        self._folds = [self._prepare(train, test) for train, test in scoring.folds]

    def record(self, subset: Subset) -> Record:
        values, note = [], Note.NONE
        for fold, fitted, X in self._fit_each(subset):
            note = note if has_converged(fitted) else Note.UNCONVERGED
            with config_context(enable_metadata_routing=False):
                values.append(self._score(fold, fitted, X))
        loss = self._scoring.report(float(np.mean(values)))
        return Record(loss if np.isfinite(loss) else np.nan, float(np.std(values)), note=note)

    def probabilities(self, subset: Subset) -> np.ndarray:
        """Of the positive class, and NaN for a row that no fold tests."""
        probabilities = np.full(len(self._problem.rows.y), np.nan)
        for fold, fitted, X in self._fit_each(subset):
            by_class = respond(self._problem, fitted, X, "probability", fold.test_rows.offset)
            probabilities[fold.test] = by_class[:, self._scoring.positive]
        return probabilities

    def _prepare(self, train: np.ndarray, test: np.ndarray) -> _Fold:
        """For a scorer that takes no weights, the test rows are repeated instead."""
        fitter = Fitter(self._problem.estimator, self._problem.rows[train])
        rows, scorer = self._problem.rows[test], self._scoring.scorer
        if rows.sample_weight is None or scorer is None or takes_argument(scorer, "sample_weight"):
            return _Fold(fitter, train, test, rows)
        repeats = repeated_rows(rows.sample_weight, f"The scorer {self._scoring.name}")
        return _Fold(fitter, train, test[repeats], replace(rows[repeats], sample_weight=None))

    def _fit_each(self, subset: Subset) -> Iterator[tuple[_Fold, Any, Any]]:
        """Each fold, with the model of its training rows and the columns of its test rows."""
        design = self._problem.design
        X = candidate_columns(design, design.model_columns(subset))
        for fold in self._folds:
            yield fold, fold.fitter.fit(take_rows(X, fold.train)), take_rows(X, fold.test)

    def _score(self, fold: _Fold, fitted: Any, X: Any) -> float:
        scoring, rows = self._scoring, fold.test_rows
        if scoring.metric is not None:
            values = respond(self._problem, fitted, X, scoring.metric.response, rows.offset)
            y = self._problem.target[fold.test]
            return scoring.measure(y, values[None], rows.sample_weight)[0]
        assert scoring.scorer is not None
        arguments = {"offset": rows.offset, "sample_weight": rows.sample_weight}
        given = {name: values for name, values in arguments.items() if values is not None}
        return scoring.scorer(fitted, X, rows.y, **given)
