"""The engines for statsmodels' probit and complementary log-log models, and for binomial counts."""

import numpy as np
from scipy.special import xlogy

from ..._models.families import Response
from ..._models.likelihood_model import BinomialModel
from ..._models.statsmodels.likelihoods.rowwise import LOG_CHANCES
from ..likelihood.engine import LikelihoodEngine, LikelihoodFoldEngine
from .solver import BinomialSolver


class BinomialEngine(LikelihoodEngine):
    """Under a criterion."""

    name, solver_type = "binomial", BinomialSolver


class BinomialFoldEngine(LikelihoodFoldEngine):
    """Under cross-validation: labels by any metric of classes, and counts by their deviance."""

    name, solver_type = "binomial", BinomialSolver
    likelihood: BinomialModel

    def respond(self, predictors: np.ndarray, response: Response) -> np.ndarray:
        if response == "ranking":
            return predictors
        success, failure = LOG_CHANCES[self.likelihood.link](predictors)
        if response == "label":
            return (success > failure).astype(int)
        return np.exp(np.stack([failure, success], axis=-1))

    def own_scores(self, fold: int, predictors: np.ndarray) -> np.ndarray:
        test = self.objective.folds[fold][1]
        y, weights = self.problem.target[test], self.problem.rows.weights[test]
        if y.ndim == 1:
            return (self.respond(predictors, "label") == y) @ weights / weights.sum()
        counts = y * weights[:, None]
        success, failure = LOG_CHANCES[self.likelihood.link](predictors)
        fitted = success @ counts[:, 0] + failure @ counts[:, 1]
        saturated, null = _greatest_likelihood(counts), _greatest_likelihood(counts.sum(axis=0))
        return (fitted - null) / (saturated - null)


def _greatest_likelihood(counts: np.ndarray) -> float:
    """The log-likelihood where each row of `counts` has a chance of its own."""
    trials = counts.sum(axis=-1)
    return xlogy(counts, counts).sum() - xlogy(trials, trials).sum()
