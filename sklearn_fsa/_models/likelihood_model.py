"""What a selector may ask of this package's own models."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.table import Table
from .families import GLMFamily


class Traits(NamedTuple):
    """What is known of such a model before it is fitted."""

    is_maximum_likelihood: bool = True
    family: GLMFamily | None = None
    """The family whose engine gives the same fit, if there is one."""
    is_concave: bool = False
    """Whether a fit that converges has the greatest likelihood, and not a local maximum."""
    has_quasi_likelihood: bool = False
    has_fixed_scale: bool = False
    takes_groups: bool = False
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

    def _check_as_candidate(self) -> None:
        """Raise if a selector cannot choose its columns."""
        self._traits()
