"""The engine for the terms of a `GAMLSSRegressor` under a cross-validated score."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context

from ..._data.formula_design import Coding
from ..._data.rows import Rows
from ..._data.scope import Scope
from ..._data.subsets import Members, Subset, unpack
from ..._data.table import Table, take_rows
from ..._models.fitting import own_score, repeated_rows, takes_argument
from ..._models.gamlss import GAMLSSRegressor
from ..._models.gamlss.basis import Basis
from ..._models.gamlss.training import Training
from ..._objectives.cross_validation import HeldOut
from ..._objectives.metrics import METRICS
from ..._runtime.quiet import quietly
from ..base import Engine, Note, Problem, new_scores
from .engine import note_of
from .layout import Layout


class GAMLSSFoldsEngine(Engine):
    """Each fold codes the whole scope once. A scorer gets a fitted model and the rows of X."""

    name = "gamlss"
    prefers = "processes"
    is_cheap = False

    def __init__(self, problem: Problem, scope: Scope, coding: Coding, table: Table) -> None:
        super().__init__(problem)
        assert isinstance(problem.scoring, HeldOut)
        self._scoring, self._scope, rows = problem.scoring, scope, problem.rows
        if self._scoring.scorer is own_score and type(problem.estimator) is GAMLSSRegressor:
            self._scoring = replace(self._scoring, metric=METRICS["r2"], scorer=None)
        self._check_offset()
        self._layout = Layout.of_scope(scope, coding)
        self._basis = Basis(problem.design.matrix, coding.penalties, rows.weights)
        self._folds = []
        for train, test in self._scoring.folds:
            seen = take_rows(table, train)
            training = Training(
                problem.estimator, coding.schema, seen, scope.parts, rows[train], "cg", coding
            )
            self._folds.append((training, *self._scorable(table, test)))

    def _check_offset(self) -> None:
        scorer = self._scoring.scorer
        if self.problem.rows.offset is None or scorer is None or scorer is own_score:
            return
        if "offset" not in signature(scorer).parameters:
            raise ValueError(
                f"offset cannot be used with scoring={self._scoring.name!r}. Use a criterion, one "
                "of the usual metrics, or a function (estimator, X, y, offset)."
            )

    def _scorable(self, table: Table, test: np.ndarray) -> tuple[Table, Rows]:
        rows, scorer = self.problem.rows[test], self._scoring.scorer
        if rows.sample_weight is None or scorer is None or takes_argument(scorer, "sample_weight"):
            return take_rows(table, test), rows
        repeats = repeated_rows(rows.sample_weight, f"The scorer {self._scoring.name}")
        return take_rows(table, test[repeats]), replace(rows[repeats], sample_weight=None)

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        subsets = unpack(members)
        values, notes, _ = self._cross_validate(subsets)
        with np.errstate(invalid="ignore"):
            loss, std = self._scoring.report(values.mean(axis=0)), values.std(axis=0)
        notes[[self._layout.is_redundant(each, self._basis) for each in subsets]] = Note.REDUNDANT
        loss[~np.isfinite(loss)] = np.nan
        return new_scores(len(subsets), loss, std=std, note=notes)

    def failure(self, subset: Subset) -> Exception | None:
        return self._cross_validate([subset])[2]

    def _cross_validate(
        self, subsets: list[Subset]
    ) -> tuple[np.ndarray, np.ndarray, Exception | None]:
        """The scores (folds, models), each model's note, and the last error."""
        values = np.full((len(self._folds), len(subsets)), np.nan)
        notes, error = np.zeros(len(subsets), np.uint8), None
        models = [self._scope.parts_of(subset) for subset in subsets]
        for scores, (training, table, rows) in zip(values, self._folds, strict=True):
            fits = training.fitter.fit([training.model(parts) for parts in models])
            notes = np.maximum(notes, np.array([note_of(fit) for fit in fits], np.uint8))
            with quietly(), config_context(enable_metadata_routing=False):
                if self._scoring.metric is not None:
                    means = training.means(fits, table, rows.offset)
                    scores[:] = self._scoring.measure(rows.y, means, rows.sample_weight)
                    continue
                for place, (parts, fit) in enumerate(zip(models, fits, strict=True)):
                    fitted = self.problem.estimator._carrying(training, parts, fit, table)
                    try:
                        scores[place] = self._call_scorer(fitted, table, rows)
                    except Exception as raised:
                        error = raised
        return values, notes, error

    def _call_scorer(self, fitted: Any, table: Table, rows: Rows) -> float:
        assert self._scoring.scorer is not None
        given = {"offset": rows.offset, "sample_weight": rows.sample_weight}
        given = {name: values for name, values in given.items() if values is not None}
        return self._scoring.scorer(fitted, table, rows.y, **given)
