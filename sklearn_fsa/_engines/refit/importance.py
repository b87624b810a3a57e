"""Refit a candidate on one fold, and read its units' importance as well as its score."""

import numpy as np

from ..._data.subsets import Subset
from ..._data.table import take_rows
from ..._models.fitting import has_converged
from ..._models.importance import importances
from ..._objectives.base import Note
from ..._runtime.quiet import quietly
from ..guiding import FoldFit, GuidingEngine
from .base import error_of
from .folds import RefitFoldEngine


class ImportanceEngine(RefitFoldEngine, GuidingEngine):
    """The refit engine, for a guided search."""

    def fit_fold(self, subset: Subset, fold: int, *, ranks: bool) -> FoldFit:
        try:
            with quietly():
                return self._fit_fold(subset, fold, ranks)
        except Exception:
            return FoldFit(np.nan)

    def failure(self, subset: Subset) -> Exception | None:
        return super().failure(subset) or error_of(lambda: self._fit_fold(subset, 0, True))

    def _fit_fold(self, subset: Subset, fold: int, ranks: bool) -> FoldFit:
        fitted, X = self._fit(subset, fold)
        loss = float(self.objective.report(np.array(self._score(fold, fitted, X))))
        note = Note.NONE if has_converged(fitted) else Note.UNCONVERGED
        if not (ranks and subset):
            return FoldFit(loss, note)
        design, train = self.problem.design, self.objective.folds[fold][0]
        owners, rows = design.owners[design.model_columns(subset)], self.problem.rows[train]
        order = np.argsort(owners, kind="stable")
        groups = np.split(order, np.searchsorted(owners[order], subset))[1:]
        X = take_rows(design.model_matrix(subset), train)
        return FoldFit(loss, note, importances(fitted, X, groups, rows.weights, rows.offset))
