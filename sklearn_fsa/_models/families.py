"""The response distributions of least squares and of the generalised linear models."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from scipy.special import expit, gammaln, logit, softmax, xlogy

Response: TypeAlias = Literal["mean", "label", "probability", "ranking"]
"""What a metric reads. A ranking is of the last class when there are two, else of each class."""

_LEAST_PROBABILITY = float(np.finfo(float).eps)
"""As in scikit-learn's log loss."""
_LARGE_SHAPE = 1e4
"""From here on, two terms of Stirling's series are more accurate than the direct difference."""


class GLMFamily(ABC):
    """A response distribution with its link. Subclass it to give another GLM the fast engine.

    The deviance must be convex in the linear predictor, so that a fit has one optimum and bounds
    the fits of its subsets. A fit's *residual deviance* is the weighted sum of `unit_deviance`.
    """

    name: ClassVar[str]
    in_statsmodels: ClassVar[tuple[str, str]]
    """The names of statsmodels' classes for the same family and link."""
    has_classes: ClassVar[bool] = False
    has_scale: ClassVar[bool] = False
    """Whether the likelihood has a dispersion that is estimated, and that a criterion counts."""
    explained: ClassVar[str | None] = None
    """The name of the metric for the share of the deviance that is explained, if there is one."""

    _known: ClassVar[list[type["GLMFamily"]]] = []

    def __init_subclass__(cls) -> None:
        GLMFamily._known.append(cls)

    @classmethod
    def from_statsmodels(cls, family: Any) -> Self | None:
        """This family, if it is the same model as that instance of statsmodels' own."""
        kinds = type(family), type(family.link)
        is_theirs = all(kind.__module__.startswith("statsmodels.") for kind in kinds)
        names = tuple(kind.__name__ for kind in kinds)
        return cls() if is_theirs and names == getattr(cls, "in_statsmodels", None) else None

    @abstractmethod
    def link(self, mean: np.ndarray) -> np.ndarray:
        """The linear predictor that gives this mean."""

    @abstractmethod
    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        """The mean of y."""

    @abstractmethod
    def unit_deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Twice the log-likelihood that each row loses, beside a mean that equals y."""

    @abstractmethod
    def gradient_hessian(self, y: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first two derivatives of half the `unit_deviance`, in the linear predictor."""

    def constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        """The part of minus twice the log-likelihood that depends on y alone."""
        return 0.0

    def deviance(self, residual_deviance: np.ndarray, n: float, constant: float) -> np.ndarray:
        """Minus twice the log-likelihood. As in R, a scale is the residual deviance over n."""
        return residual_deviance + constant

    def quasi_deviance(
        self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        """Minus twice the quasi-likelihood at unit scale, and Pearson's statistic for a scale."""
        deviance = float(weights @ self.unit_deviance(y, mean))
        return deviance, deviance

    def least_deviance(self, y: np.ndarray, weights: np.ndarray) -> float:
        """The residual deviance below which a fit is exact, and what is left is rounding."""
        return 0.0

    def d2_score(self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray | None) -> float:
        """The share of a constant's deviance that these means explain."""
        fitted, null = (
            np.average(self.unit_deviance(y, each), weights=weights)
            for each in (mean, np.average(y, weights=weights))
        )
        return float(1 - fitted / null)

    def check_target(self, y: np.ndarray) -> None:  # noqa: B027 (Most families take any y.)
        """Raise if the distribution cannot produce these values."""

    def respond(self, predictor: np.ndarray, response: Response) -> np.ndarray:
        """What a metric reads, from predictors whose last axis has one entry, or one per class."""
        if response == "ranking":
            return predictor[..., 0]
        if predictor.shape[-1] > 1:
            return predictor.argmax(axis=-1) if response == "label" else softmax(predictor, axis=-1)
        if response == "label":
            return (predictor[..., 0] > self.link(np.array(0.5))).astype(int)
        mean = self.inverse_link(predictor)
        return mean[..., 0] if response == "mean" else np.concatenate([1 - mean, mean], axis=-1)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))


def find_family(statsmodels_family: Any) -> GLMFamily | None:
    """The family that is the same model as one of statsmodels', if any is."""
    found = (kind.from_statsmodels(statsmodels_family) for kind in GLMFamily._known)
    return next(filter(None, found), None)


class Gaussian(GLMFamily):
    """Least squares. The residual deviance is the residual sum of squares."""

    name, in_statsmodels = "gaussian", ("Gaussian", "Identity")
    has_scale, explained = True, "r2"

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return (y - mean) ** 2

    def gradient_hessian(self, y: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean - y, np.ones_like(mean)

    def deviance(self, residual_deviance: np.ndarray, n: float, constant: float) -> np.ndarray:
        return n * (np.log(2 * np.pi * residual_deviance / n) + 1)

    def least_deviance(self, y: np.ndarray, weights: np.ndarray) -> float:
        return _rounding(y, weights)


class Binomial(GLMFamily):
    """Logistic regression. Past two classes it is multinomial, with a predictor for each."""

    name, in_statsmodels = "binomial", ("Binomial", "Logit")
    has_classes = True

    def link(self, mean: np.ndarray) -> np.ndarray:
        return logit(mean)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return expit(predictor)

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        observed = np.where(y == 1, mean, 1 - mean)
        return -2 * np.log(np.clip(observed, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    def gradient_hessian(self, y: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean - y, mean * (1 - mean)


def check_binomial_counts(y: np.ndarray) -> None:
    """Raise unless the two columns of y can be successes and failures."""
    if y.dtype.kind not in "biuf" or y.min() < 0 or (y % 1).any():
        raise ValueError(
            "The two columns of a binomial y are the successes and the failures, so they must be "
            "whole numbers, zero or more."
        )
    if not y.any(axis=0).all():
        raise ValueError("y has only 1 class: it needs both a success and a failure.")


def log_binomial_coefficients(y: np.ndarray) -> np.ndarray:
    """The log of the number of orders in which each row's successes and failures can come."""
    return gammaln(y.sum(axis=1) + 1.0) - gammaln(y + 1.0).sum(axis=1)


class LogLinkFamily(GLMFamily):
    """A family whose linear predictor is the log of its mean."""

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(predictor)

    def _refuse(self, y: np.ndarray, support: str) -> ValueError:
        return ValueError(
            f"A {self.name} model needs y {support}, but y goes down to {y.min():g}. Choose a "
            "model that suits y."
        )


class Poisson(LogLinkFamily):
    """Counts whose variance is their mean."""

    name, in_statsmodels = "poisson", ("Poisson", "Log")
    explained = "d2_poisson"

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return 2 * (xlogy(y, y / mean) - y + mean)

    def gradient_hessian(self, y: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean - y, mean

    def constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        return 2 * float(weights @ (y - xlogy(y, y) + gammaln(y + 1)))

    def quasi_deviance(
        self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        return 2 * float(weights @ (mean - xlogy(y, mean))), float(
            weights @ ((y - mean) ** 2 / mean)
        )

    def check_target(self, y: np.ndarray) -> None:
        if y.min() < 0:
            raise self._refuse(y, "zero or more")


class Gamma(LogLinkFamily):
    """Positive values with a constant coefficient of variation."""

    name, in_statsmodels = "gamma", ("Gamma", "Log")
    has_scale, explained = True, "d2_gamma"

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        ratio = y / mean
        return 2 * ((ratio - 1) - np.log(ratio))  # In this order, a close fit keeps its digits.

    def gradient_hessian(self, y: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 1 - y / mean, y / mean

    def constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        return 2 * float(weights @ np.log(y))

    def deviance(self, residual_deviance: np.ndarray, n: float, constant: float) -> np.ndarray:
        shape = n / residual_deviance
        # log Gamma(shape) + shape - shape log(shape), which cancels at large shapes.
        series = np.log(2 * np.pi / shape) / 2 + 1 / (12 * shape)
        gap = np.where(shape > _LARGE_SHAPE, series, gammaln(shape) + shape * (1 - np.log(shape)))
        return n + constant + 2 * n * gap

    def quasi_deviance(
        self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        return 2 * float(weights @ (y / mean + np.log(mean))), float(weights @ (y / mean - 1) ** 2)

    def least_deviance(self, y: np.ndarray, weights: np.ndarray) -> float:
        # Near an exact fit, the deviance is the sum of squared errors in log y.
        return _rounding(np.log(y), weights) + _ROUNDING_OF_VALUES * weights.sum()

    def check_target(self, y: np.ndarray) -> None:
        if y.min() <= 0:
            raise self._refuse(y, "above zero")


_ROUNDING_OF_SPREAD, _ROUNDING_OF_VALUES = 1e-22, 1e-30
"""The shares of y's centred and plain sums of squares that an exact fit may leave."""


def _rounding(y: np.ndarray, weights: np.ndarray) -> float:
    spread = weights @ (y - np.average(y, weights=weights)) ** 2
    return float(_ROUNDING_OF_SPREAD * spread + _ROUNDING_OF_VALUES * weights @ y**2)


GAUSSIAN, BINOMIAL, POISSON, GAMMA = Gaussian(), Binomial(), Poisson(), Gamma()
