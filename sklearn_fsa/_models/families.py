"""The likelihoods of least squares and of the generalised linear models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, softmax, xlogy


@dataclass(frozen=True)
class Family:
    """A response distribution with its usual link: identity, logit or log.

    A fit's *residual deviance* is measured from the saturated model, at unit dispersion. For least
    squares it is the residual sum of squares.
    """

    name: str

    @property
    def has_classes(self) -> bool:
        return self.name == "binomial"

    @property
    def has_scale(self) -> bool:
        return self.name in ("gaussian", "gamma")

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        """The inverse link. For classes, the last axis has one entry, or one per class."""
        if not self.has_classes:
            return predictor if self.name == "gaussian" else np.exp(predictor)
        if predictor.shape[-1] > 1:
            return softmax(predictor, axis=-1)
        probability = expit(predictor)
        return np.concatenate([1 - probability, probability], axis=-1)

    def respond(self, predictor: np.ndarray, response: str) -> np.ndarray:
        """What a metric reads, from linear predictors whose last axis is the outputs."""
        is_single = predictor.shape[-1] == 1
        match response:
            case "mean":
                return self.mean(predictor[..., 0])
            case "label":
                return (predictor[..., 0] > 0).astype(int) if is_single else predictor.argmax(-1)
            case "ranking":
                return predictor[..., 0]
        return self.mean(predictor)

    def row_deviances(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Each row's share of the residual deviance. Classes are numbered from 0."""
        match self.name:
            case "gaussian":
                return (y - mean) ** 2
            case "poisson":
                return 2 * (xlogy(y, y / mean) - y + mean)
            case "gamma":
                return 2 * (np.log(mean / y) + y / mean - 1)
        epsilon = np.finfo(float).eps
        return -2 * np.log(np.clip(mean[..., np.arange(len(y)), y], epsilon, 1 - epsilon))

    def constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        """The part of the deviance that depends on y alone."""
        if self.name == "poisson":
            return 2 * float(weights @ (y - xlogy(y, y) + gammaln(y + 1)))
        return 2 * float(weights @ np.log(y)) if self.name == "gamma" else 0.0

    def deviance(self, residual_deviance: Any, n: Any, constant: float) -> Any:
        """-2 times the log-likelihood. As in R, a scale is the residual deviance over n."""
        if self.name == "gaussian":
            return n * (np.log(2 * np.pi * residual_deviance / n) + 1)
        if self.name == "gamma":
            return n + constant + 2 * n * _stirling_gap(n / residual_deviance)
        return residual_deviance + constant

    def quasi_deviance(
        self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        """-2 times the quasi-likelihood at unit scale, and Pearson's statistic if it sets one."""
        deviances = self.row_deviances(y, mean)
        if self.name == "poisson":
            deviances = deviances - 2 * (xlogy(y, y) - y)
        elif self.name == "gamma":
            deviances = deviances + 2 * (np.log(y) + 1)
        pearson = (y / mean - 1) ** 2 if self.name == "gamma" else deviances
        return float(weights @ deviances), float(weights @ pearson)

    def check_target(self, y: np.ndarray) -> None:
        lowest = y.min() if self.name in ("poisson", "gamma") else 1
        if lowest < 0 or (lowest == 0 and self.name == "gamma"):
            support = "above zero" if self.name == "gamma" else "zero or more"
            raise ValueError(
                f"A {self.name} model needs y {support}, but y goes down to {lowest:g}. "
                "Choose a model that suits y."
            )


def _stirling_gap(shape: Any) -> Any:
    """log Gamma(shape) + shape - shape log(shape), without its cancellation at large shapes."""
    series = np.log(2 * np.pi / shape) / 2 + 1 / (12 * shape)
    return np.where(shape > 1e4, series, gammaln(shape) + shape * (1 - np.log(shape)))


GAUSSIAN, BINOMIAL, POISSON, GAMMA = map(Family, ("gaussian", "binomial", "poisson", "gamma"))
