"""The engine for a `GAMLSSRegressor` after steps that change its fit, such as an imputer."""

from sklearn.base import BaseEstimator

from ..._data.subsets import Subset
from ..._data.table import Table, take_rows
from ..._models.gamlss.pipeline import fit_by_parameter
from ..._objectives.cross_validation import CrossValidation
from ..._problem.problem import Problem
from ..refit.folds import RefitFoldEngine


class GAMLSSPipelineEngine(RefitFoldEngine):
    """Refits the pipeline on each fold, with the terms of every parameter."""

    @classmethod
    def supports(cls, problem: Problem[CrossValidation]) -> bool:
        return problem.prepares_parameters

    def _fit(self, subset: Subset, fold: int) -> tuple[BaseEstimator, Table]:
        problem, train = self.problem, self.objective.folds[fold][0]
        X = problem.terms.encoder(subset).for_estimator(problem.table)
        fitted = fit_by_parameter(
            problem.model.estimator, problem.terms, subset, take_rows(X, train), problem.rows[train]
        )
        return fitted, take_rows(X, self._tests[fold][0])
