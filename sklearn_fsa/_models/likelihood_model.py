"""What a selector may ask of this package's own models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.rows import Rows
from .._data.table import Table
from .families import GLMFamily

MOST_REPEATED_ROWS = 1_000_000


def can_repeat(weights: np.ndarray) -> bool:
    """Whether a model that takes no weights can be given copies of its rows instead."""
    most = max(MOST_REPEATED_ROWS, np.count_nonzero(weights))
    return bool(not np.any(weights % 1) and weights.sum() <= most)


@dataclass(frozen=True)
class CoxModel:
    """Cox's partial likelihood, with Efron's ties or else Breslow's."""

    efron: bool


@dataclass(frozen=True)
class NegativeBinomialModel:
    """Counts with the log link, and the variance mean + alpha * mean² for an estimated alpha."""


@dataclass(frozen=True)
class BinomialModel:
    """Two labels, or counts of successes and failures."""

    link: str
    """ "logit", "probit" or "cloglog"."""


OtherLikelihood: TypeAlias = CoxModel | NegativeBinomialModel | BinomialModel


class Traits(NamedTuple):
    """What is known of such a model before it is fitted."""

    is_maximum_likelihood: bool = True
    family: GLMFamily | None = None
    """The family whose engine gives the same fit, if there is one."""
    likelihood: OtherLikelihood | None = None
    """Likewise, for a model or a y that the GLM engine does not take."""
    is_survival: bool = False
    """Whether y's last column marks the events, and `fit` takes strata and entry times."""
    is_concave: bool = False
    """Whether a fit that converges has the greatest likelihood, and not a local maximum."""
    has_quasi_likelihood: bool = False
    has_fixed_scale: bool = False
    takes_groups: bool = False
    has_relative_weights: bool = False
    parameters: tuple[str, ...] = ("mu",)
    """The parameters of the distribution that have a predictor."""


class LikelihoodModel(BaseEstimator, ABC):
    """A model that is linear in its columns, has an intercept and reports its own likelihood.

    Its methods have a leading underscore only to stay out of the users' namespace.
    """

    deviance_: float
    """Minus twice the log-likelihood."""
    df_: float
    n_coefficients_: float
    n_observations_: float
    converged_: bool
    separated_: bool

    @abstractmethod
    def _traits(self) -> Traits:
        """Check the parameters, and describe the model."""

    @abstractmethod
    def _fit_null(self, y: ArrayLike, **rows: np.ndarray) -> Self:
        """Fit the model that has no columns. It then predicts from the length of any X."""

    def _quasi_deviance(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: np.ndarray | None = None,
        offset: np.ndarray | None = None,
    ) -> tuple[float, float]:
        """Minus twice the quasi-likelihood under independence at scale 1, and Pearson's χ²."""
        raise NotImplementedError

    def _with_row_params(self, rows: Rows) -> Rows:
        """The rows, with the arrays among its own parameters that must be cut along with them."""
        return rows

    def _check_rows(self, rows: Rows) -> None:
        """Raise if it cannot describe their y. An engine never calls `fit`, which would."""

    def _check_as_candidate(self) -> None:
        """Raise if a selector cannot choose its columns."""
        self._traits()
