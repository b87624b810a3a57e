"""The engines for `StatsmodelsEstimator(sm.PHReg)`."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..._models.survival import FollowUp, RiskSets
from ..likelihood.engine import LikelihoodEngine, LikelihoodFoldEngine
from .solver import CoxSolver

if TYPE_CHECKING:
    from ..._models.survival.concordance import Concordance


class CoxEngine(LikelihoodEngine):
    """Under a criterion. A fit also bounds the deviances of its subsets."""

    name, solver_type = "cox", CoxSolver


class CoxFoldEngine(LikelihoodFoldEngine):
    """Under cross-validation, by concordance."""

    name, solver_type = "cox", CoxSolver

    def own_scores(self, fold: int, predictors: np.ndarray) -> np.ndarray:
        return self._concordances[fold](predictors)

    @cached_property
    def _concordances(self) -> list["Concordance"]:
        from ..._models.survival.concordance import Concordance

        tests = (self.problem.rows[test] for _, test in self.objective.folds)
        return [Concordance(RiskSets(FollowUp.of(rows)), rows.weights) for rows in tests]
