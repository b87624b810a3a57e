"""Cross-validate a candidate by refitting it on each fold."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..._data.subsets import Members, Subset, unpack
from ..._data.table import Table, take_rows
from ..._models.families import Response
from ..._models.gamlss.scoring import mean_log_likelihood
from ..._models.scorers import own_score
from ..._objectives.base import Note
from ..._objectives.cross_validation import CrossValidation, FoldOutput
from ..._problem.problem import Problem
from ..._runtime.quiet import quietly
from ..base import FoldEngine
from .base import Refitted, error_of, note_of

Reader: TypeAlias = Callable[[int, BaseEstimator, Table], np.ndarray | float]
"""Takes a fold, the model of its training rows and the columns of its test rows."""


class RefitFoldEngine(Refitted, FoldEngine):
    """A model that fails gets NaN, and spoils no other."""

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        self.check_offset(
            reaches_score=self.objective.scorer in (None, own_score, mean_log_likelihood)
        )
        folds, rows = self.objective.folds, problem.rows
        self._fitters = [problem.fitter(train, self._template()) for train, _ in folds]
        self._tests = [self.objective.test_rows(fold, rows) for fold in range(len(folds))]

    def _template(self) -> BaseEstimator:
        return self.problem.model.estimator

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        scores = super().evaluate(members)
        scores["note"][self.redundancy.ranks(members)[1]] = Note.REDUNDANT
        for row, subset in enumerate(unpack(members) if self.problem.bounds else ()):
            loss, scores["loss"][row] = scores["loss"][row], np.nan
            with quietly(), suppress(Exception):
                scores["loss"][row] = np.inf if self.breaks_bounds(subset) else loss
        return scores

    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        n_test, n_classes = len(self._tests[fold][0]), len(self.problem.classes)
        has_classes = response == "probability" or (response == "ranking" and n_classes > 2)
        shape = (n_test, n_classes) if has_classes else (n_test,)
        return self._read_each(members, fold, partial(self._predict, response), shape)

    def score_fold(self, members: Members, fold: int) -> FoldOutput:
        return self._read_each(members, fold, self._score, ())

    def failure(self, subset: Subset) -> Exception | None:
        folds = range(len(self._fitters))
        return error_of(lambda: [self._score(f, *self._fit(subset, f)) for f in folds])

    def _read_each(
        self, members: Members, fold: int, read: Reader, shape: tuple[int, ...]
    ) -> FoldOutput:
        values, notes = np.full((len(members), *shape), np.nan), np.zeros(len(members), np.uint8)
        with quietly():
            for row, subset in enumerate(unpack(members)):
                with suppress(Exception):
                    fitted, X = self._fit(subset, fold)
                    notes[row] = note_of(fitted)
                    values[row] = read(fold, fitted, X)
        return FoldOutput(values, notes)

    def _fit(self, subset: Subset, fold: int) -> tuple[BaseEstimator, Table]:
        """The model of the fold's training rows, and the columns of its test rows."""
        X, (train, test) = self.problem.design.model_matrix(subset), self.objective.folds[fold]
        encoder, scored = self.problem.terms.encoder(subset), self._tests[fold][0]
        fitted = self._fitters[fold].fit(self._indexed(take_rows(X, train), train), encoder)
        if (recoded := self.problem.test_designs.get(fold)) is None:
            return fitted, self._indexed(take_rows(X, scored), scored)
        places = np.empty(X.shape[0], np.intp)  # A scorer may get a row several times.
        places[test] = np.arange(len(test))
        return fitted, self._indexed(
            take_rows(recoded.model_matrix(subset), places[scored]), scored
        )

    def _indexed(self, X: Table, rows: np.ndarray) -> Table:
        """A frame that was coded gets its rows' labels back, so that it lines up with y."""
        given = (
            (self.problem.table, self.problem.rows.given_y) if isinstance(X, pd.DataFrame) else ()
        )
        indexes = [each.index for each in given if isinstance(each, pd.DataFrame | pd.Series)]
        return X.set_axis(indexes[0][rows]) if indexes else X

    def _predict(
        self, response: Response, fold: int, fitted: BaseEstimator, X: Table
    ) -> np.ndarray:
        return self.respond(fitted, X, response, self._tests[fold][1].offset)

    def _score(self, fold: int, fitted: BaseEstimator, X: Table) -> float:
        if (metric := self.objective.metric) is None:
            return self.objective.call_scorer(fitted, X, self._tests[fold][1])
        return self.measure(fold, self._predict(metric.response, fold, fitted, X)[None])[0]
