"""Pick the fastest engine that gives the estimator's own answers."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.rows import Rows
from .._models.families import GAUSSIAN
from .._models.fitting import accepts, own_score
from .._models.gamlss import GAMLSSRegressor
from .._models.linear import LinearModel, recognise, steps_of
from .._objectives.criteria import Criterion
from .._objectives.cross_validation import HeldOut
from .base import Engine, Problem
from .gamlss.engine import GAMLSSEngine
from .glm.engine import GLMEngine
from .least_squares.engine import LeastSquaresEngine
from .linear import LinearEngine
from .refit import RefitEngine
from .separation import SeparationEngine


def build_engine(problem: Problem) -> Engine:
    if problem.scoring.name == "bhattacharyya":
        return SeparationEngine(problem)
    model = plain_model(problem.estimator, problem.rows)
    if model is not None and _suits_engine(problem, model):
        return linear_engine(problem, model)
    if _suits_gamlss_engine(problem):
        return GAMLSSEngine(problem)
    if problem.rows.offset is not None:
        _check_offset(problem)
    return RefitEngine(problem)


def linear_engine(problem: Problem, model: LinearModel) -> LinearEngine:
    return (LeastSquaresEngine if model.family == GAUSSIAN else GLMEngine)(problem, model)


def plain_model(estimator: Any, rows: Rows) -> LinearModel | None:
    """The linear model that an engine can solve in place of fitting `estimator` to these rows."""
    model = recognise(estimator)
    if model is None or not model.is_plain or rows.params or rows.y.ndim > 1:
        return None
    if model.class_weight is not None and rows.sample_weight is not None:
        return None  # How the two combine depends on the version of scikit-learn.
    if model.family.has_classes and len(np.unique(rows.y)) > 2:
        is_ours = hasattr(steps_of(estimator)[-1], "_family")
        return None if is_ours or rows.offset is not None else model
    return model


def _suits_engine(problem: Problem, model: LinearModel) -> bool:
    scoring = problem.scoring
    if isinstance(scoring, Criterion):
        return scoring.misfit != "quasi_deviance"
    if scoring.metric is None or isinstance(problem.design.matrix, pd.DataFrame):
        return False
    return not model.family.has_classes or all(
        len(np.unique(problem.target[train])) == len(problem.classes) for train, _ in scoring.folds
    )


def _suits_gamlss_engine(problem: Problem) -> bool:
    return (
        type(problem.estimator) is GAMLSSRegressor
        and isinstance(problem.scoring, Criterion)
        and isinstance(problem.design.matrix, np.ndarray)
        and not problem.rows.params
    )


def _check_offset(problem: Problem) -> None:
    scoring = problem.scoring
    is_foreign = isinstance(scoring, HeldOut) and scoring.scorer not in (None, own_score)
    if is_foreign or not accepts(problem.estimator, "offset"):
        raise ValueError(
            f"offset cannot be used with {problem.estimator!r} and scoring={scoring.name!r}. It "
            "needs a linear, binary logistic, Poisson or gamma regression, GAMLSSRegressor or "
            "StatsmodelsEstimator, scored by a criterion or by one of the usual metrics."
        )
