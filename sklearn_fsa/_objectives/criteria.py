"""The criteria that are computed on the training rows. Constants follow R's `AIC()`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

MISFITS = {
    "aic": "deviance",
    "aicc": "deviance",
    "bic": "deviance",
    "ebic": "deviance",
    "gaic": "deviance",
    "deviance": "deviance",
    "rss": "rss",
    "adj_r2": "rss",
    "cp": "rss",
    "press": "press",
    "qicu": "quasi_deviance",
    "interaction_pvalue": "log_pvalue",
    "bhattacharyya": "closeness",
}
"""What each criterion needs to know of a fit. The deviance is -2 times the log-likelihood."""
INFORMATION_CRITERIA = ("aic", "aicc", "bic", "ebic", "gaic", "qicu")


@dataclass(frozen=True)
class Sample:
    """What all the candidates of one search have in common."""

    n: Any
    """The number of observations: the sum of the weights."""
    n_units: int
    n_intercepts: int = 1
    total: Any = 1.0
    """The residual sum of squares of the model with no columns."""
    scale: float = 1.0
    """The dispersion of the model with every column, for `cp` and `qicu`."""


@dataclass(frozen=True)
class Criterion:
    """A loss that is a straight line in a fit's misfit, so that bounds on one bound the other."""

    name: str
    penalty: float = 2.0
    """The cost of a degree of freedom, for `gaic`."""
    scale: float | None = None
    """The `Sample.scale`, where it comes from other columns than those at hand."""

    @property
    def misfit(self) -> str:
        return MISFITS[self.name]

    @property
    def is_information(self) -> bool:
        return self.name in INFORMATION_CRITERIA

    def report(self, loss: Any) -> Any:
        """The score as users know it."""
        if self.name == "interaction_pvalue":
            return np.exp(loss)
        return -loss if self.name in ("adj_r2", "bhattacharyya") else loss

    def magnitude(self, n: float) -> float:
        """The size of the terms that sum to a loss. It sets the width of a tie near zero."""
        if self.name in ("rss", "press"):
            return 0.0
        return n if self.is_information or self.name == "cp" else 1.0

    def loss(self, sample: Sample, misfit: Any, size: Any, rank: Any, df: Any) -> np.ndarray:
        """The loss of models of `size` units, `rank` coefficients and `df` parameters in all."""
        slope, offset = self._line(sample, size, rank, df)
        return slope * misfit + offset

    def largest_misfit(
        self, sample: Sample, loss: Any, size: Any, rank: Any, df: Any
    ) -> np.ndarray:
        """The inverse of `loss`. It is -inf for a model that is not eligible."""
        slope, offset = self._line(sample, size, rank, df)
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(offset), -np.inf, (loss - offset) / slope)

    def _line(self, sample: Sample, size: Any, rank: Any, df: Any) -> tuple[Any, np.ndarray]:
        n = sample.n
        is_eligible = rank < n
        slope: Any = 1.0
        offset: Any = 0.0
        match self.name:
            case "aic":
                offset = 2 * df
            case "gaic":
                offset = self.penalty * df
            case "aicc":
                is_eligible = df + 1 < n
                offset = 2 * df * n / np.where(is_eligible, n - df - 1, 1)
            case "bic":
                offset = np.log(n) * df
            case "ebic":
                offset = np.log(n) * df + 2 * log_choose(sample.n_units, size)
            case "adj_r2":
                residual_df = np.where(is_eligible, n - rank, 1)
                slope, offset = (n - sample.n_intercepts) / (residual_df * sample.total), -1.0
            case "cp":
                slope, offset = 1 / sample.scale, 2 * rank - n
            case "qicu":
                slope, offset = 1 / sample.scale, 2 * rank
        return slope, np.where(is_eligible, offset, np.inf)

    def max_coefficients(self, n: float, n_columns: int) -> float:
        """Where a free size stops, before the criterion starts to reward near-saturated fits."""
        return n / (2 * np.log(max(n_columns, np.e))) if self.name == "ebic" else n / 2


def log_choose(n: int, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def bhattacharyya(difference: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distances between pairs of Gaussians, from their means' differences and covariances."""
    pooled = (first + second) / 2
    separation = np.linalg.solve(pooled, difference[..., None])[..., 0]
    log_pooled, log_first, log_second = (np.linalg.slogdet(c)[1] for c in (pooled, first, second))
    spread = log_pooled - (log_first + log_second) / 2
    return (difference * separation).sum(axis=-1) / 8 + spread / 2


def press(residuals: np.ndarray, leverages: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of squared errors when each observation in turn is left out of a linear fit."""
    is_predictable = (leverages < 1 - 1e-9).all(axis=-1)
    errors = residuals / np.maximum(1 - leverages, 1e-9)
    return np.where(is_predictable, errors**2 @ weights, np.inf)


def common_scale(name: str, pearson: float, residual_df: float) -> float:
    """The dispersion that `cp` and `qicu` take from the model with every column."""
    if residual_df <= 0:
        raise ValueError(
            f"scoring={name!r} takes its scale from the model with every column, which has no "
            "residual degrees of freedom here. Use 'ebic', or offer fewer columns."
        )
    return pearson / residual_df
