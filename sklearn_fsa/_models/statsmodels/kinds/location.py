"""Least squares, and robust, mixed and quantile regression."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import d2_pinball_score

from ...._data.rows import Rows
from .base import Kind, Options, families


class Location(Kind):
    """Models of y itself as a linear function plus noise, where an offset comes off y."""

    fit_defaults: ClassVar[Options] = {}
    takes_offset = True
    takes_start = False

    def arguments(self, rows: Rows) -> Options:
        if rows.offset is not None:
            rows = replace(rows, y=rows.y - rows.offset, offset=None)
        return super().arguments(rows)

    def predict(self, results: Any, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        return exog @ results.params[: exog.shape[1]] + (0 if offset is None else offset)

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params) + 1


class LeastSquares(Location):
    @property
    def family(self) -> Any:
        return families().Gaussian()

    def deviance(self, results: Any, rows: Rows) -> float:
        n_rows, precisions = len(rows.y), results.model.weights
        variance = max(results.ssr / n_rows, np.finfo(float).tiny)
        return n_rows * (np.log(2 * np.pi * variance) + 1) - np.log(precisions).sum()


class Robust(Location):
    @property
    def maximum_likelihood(self) -> bool:
        return False


class Mixed(Location):
    # REML likelihoods cannot be compared between models with different columns.
    fit_defaults: ClassVar[Options] = {"reml": False}
    # The gradient methods stall, or fail, when a variance is near zero.
    optimiser: ClassVar[Options] = {"method": "powell", "ftol": 1e-12}
    takes_groups = True

    @property
    def maximum_likelihood(self) -> bool:
        return not (self.fit_params.get("reml") or self.fit_params.get("cov_pen"))


class Quantile(Location):
    """Quantile regression, with the asymmetric Laplace likelihood of R's quantreg."""

    fit_defaults: ClassVar[Options] = {"max_iter": 5000}

    def converged(self, results: Any) -> bool:
        return results.iterations < (self.fit_defaults | self.fit_params)["max_iter"]

    def deviance(self, results: Any, rows: Rows) -> float:
        q, residuals = results.q, results.resid
        loss = max(np.mean(residuals * (q - (residuals < 0))), np.finfo(float).tiny)
        return 2 * len(residuals) * (1 + np.log(loss / (q * (1 - q))))

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params)

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        quantile = self.fit_params.get("q", 0.5)
        return d2_pinball_score(rows.y, predicted, sample_weight=rows.sample_weight, alpha=quantile)
