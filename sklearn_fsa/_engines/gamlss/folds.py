"""The engine for the terms of a `GAMLSSRegressor` under a cross-validated score."""

from contextlib import suppress
from inspect import signature

import numpy as np

from ..._data.subsets import Members, Subset, unpack
from ..._data.table import take_rows
from ..._models.families import Response
from ..._models.gamlss.basis import Basis
from ..._models.gamlss.fitter import Fit
from ..._models.gamlss.pipeline import in_place_of
from ..._models.gamlss.scoring import mean_log_likelihood
from ..._models.gamlss.training import Training, log_likelihood
from ..._models.scorers import own_score
from ..._objectives.base import Note
from ..._objectives.cross_validation import CrossValidation, FoldOutput
from ..._problem.problem import Problem
from ..._runtime.quiet import quietly
from ..base import FoldEngine
from ..refit.base import error_of
from .engine import note_of
from .ranks import LinearRanks


class GAMLSSFoldEngine(FoldEngine):
    """Each fold codes the whole scope once. A scorer gets a fitted model and the rows of X."""

    name = "gamlss"
    prefers = "processes"
    is_cheap = False

    @classmethod
    def supports(cls, problem: Problem[CrossValidation]) -> bool:
        return problem.takes_formula

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        terms, table, rows = problem.terms, problem.table, problem.rows
        assert problem.model.gamlss is not None
        self._settings = problem.model.gamlss
        self._check_offset()
        self._ranks = LinearRanks(
            terms, Basis(problem.design.matrix, terms.penalties, rows.weights)
        )
        self._trainings, self._tests = [], []
        for fold, (train, _) in enumerate(self.objective.folds):
            seen, (test, test_rows) = take_rows(table, train), self.objective.test_rows(fold, rows)
            self._trainings.append(Training.on(self._settings, terms, seen, rows[train], "cg"))
            self._tests.append((take_rows(table, test), test_rows))

    def _check_offset(self) -> None:
        scorer = self.objective.scorer
        if self.problem.rows.offset is None or scorer is None or scorer is own_score:
            return
        if "offset" not in signature(scorer).parameters:
            raise ValueError(
                f"offset cannot be used with scoring={self.objective.name!r}. Use a criterion, one "
                "of the usual metrics, or a function (estimator, X, y, offset)."
            )

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        scores = super().evaluate(members)
        scores["note"][list(map(self._ranks.is_redundant, unpack(members)))] = Note.REDUNDANT
        return scores

    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        training, (table, rows) = self._trainings[fold], self._tests[fold]
        fits = training.fit(unpack(members))
        with quietly():
            means = training.family.mean(*training.predict(fits, table, rows.offset))
        return FoldOutput(means, _notes(fits))

    def score_fold(self, members: Members, fold: int) -> FoldOutput:
        if self.objective.metric is not None:
            return super().score_fold(members, fold)
        subsets, scores = unpack(members), np.full(len(members), np.nan)
        training, (table, rows) = self._trainings[fold], self._tests[fold]
        fits = training.fit(subsets)
        if self.objective.scorer is mean_log_likelihood:
            with quietly():
                parameters = training.predict(fits, table, rows.offset)
            scores = log_likelihood(training.family, parameters, rows) / rows.weights.sum()
            return FoldOutput(scores, _notes(fits))
        for place, (subset, fit) in enumerate(zip(subsets, fits, strict=True)):
            with quietly(), suppress(Exception):
                scores[place] = self._score(fold, subset, fit)
        return FoldOutput(scores, _notes(fits))

    def failure(self, subset: Subset) -> Exception | None:
        if self.objective.metric is not None:
            return None
        folds = enumerate(self._trainings)
        return error_of(lambda: [self._score(f, subset, *each.fit([subset])) for f, each in folds])

    def _score(self, fold: int, subset: Subset, fit: Fit) -> float:
        table, rows = self._tests[fold]
        fitted = self._settings._carrying(self._trainings[fold], subset, fit, table)
        fitted = in_place_of(self.problem.model.estimator, fitted)
        return self.objective.call_scorer(fitted, table, rows)


def _notes(fits: list[Fit]) -> np.ndarray:
    return np.array([note_of(fit) for fit in fits], np.uint8)
