"""statsmodels' models as scikit-learn estimators."""

from .estimator import StatsmodelsEstimator

__all__ = ["StatsmodelsEstimator"]
