"""The multinomial logit likelihood. statsmodels' own overflows when the classes are separated."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_softmax, softmax


def class_predictors(exog: np.ndarray, params: np.ndarray) -> np.ndarray:
    """The linear predictor of each class. The first has none, and the others' `params` follow."""
    return np.column_stack([np.zeros(len(exog)), exog @ params.reshape(-1, exog.shape[1]).T])


@dataclass(frozen=True)
class SoftmaxLikelihood:
    """The log-likelihood of the classes `codes`, which count from 0."""

    exog: np.ndarray
    codes: np.ndarray

    def value(self, params: np.ndarray) -> float:
        logs = log_softmax(class_predictors(self.exog, params), axis=1)
        return float(np.take_along_axis(logs, self.codes[:, None], axis=1).sum())

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        exog = self.exog
        chances = softmax(class_predictors(exog, params), axis=1)[:, 1:]
        residuals = (self.codes[:, None] == np.arange(1, chances.shape[1] + 1)) - chances
        blocks = [exog * chance[:, None] for chance in chances.T]
        stacked = np.hstack(blocks)
        information = block_diag(*(block.T @ exog for block in blocks)) - stacked.T @ stacked
        return (residuals.T @ exog).ravel(), information
