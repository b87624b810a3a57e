"""Distributional regression: a link and a predictor for each parameter of a distribution."""

from .family import Family
from .regressor import GAMLSSRegressor

__all__ = ["Family", "GAMLSSRegressor"]
