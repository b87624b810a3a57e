"""The engines for `StatsmodelsEstimator(sm.NegativeBinomial)`."""

import numpy as np

from ..._models.families import Response
from ..._objectives.metrics import METRICS
from ..likelihood.engine import LikelihoodEngine, LikelihoodFoldEngine
from .solver import DispersionSolver


class DispersionEngine(LikelihoodEngine):
    """Under a criterion. Each subset has its own dispersion, so a fit bounds it by itself alone."""

    name, solver_type = "negative_binomial", DispersionSolver


class DispersionFoldEngine(LikelihoodFoldEngine):
    """Under cross-validation, by any metric of the mean."""

    name, solver_type = "negative_binomial", DispersionSolver

    def respond(self, predictors: np.ndarray, response: Response) -> np.ndarray:
        return np.exp(predictors)

    def own_scores(self, fold: int, predictors: np.ndarray) -> np.ndarray:
        rows = self.problem.rows[self.objective.folds[fold][1]]
        return METRICS["d2_poisson"].function(rows.y, np.exp(predictors), rows.sample_weight)
