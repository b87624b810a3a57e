"""The coefficients of a fitted selector or GAMLSS, in the form that plots read."""

from typing import Any

from numpy.typing import ArrayLike

from .._data.table import Table
from .._inference.estimates import Predictors
from .._inference.likelihood import of_gamlss
from .._models.gamlss import GAMLSSRegressor
from .base import SubsetSelector


def estimates_of(
    model: SubsetSelector | GAMLSSRegressor, X: Table, y: ArrayLike | None, params: dict[str, Any]
) -> Predictors:
    """A GAMLSS has its own. A selector's chosen model is fitted to these rows."""
    if isinstance(model, GAMLSSRegressor):
        return of_gamlss(model)
    if y is None:
        raise ValueError("Pass y too: the selector's model is fitted to these rows for its bands.")
    return model._estimate(model._dataset(X, y, **params))
