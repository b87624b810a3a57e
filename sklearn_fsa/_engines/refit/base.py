"""What goes into one refit, and what is read from it."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator

from ..._data.subsets import Subset
from ..._data.table import Table
from ..._models.families import Response
from ..._models.fitting import EstimatorFitter, accepts, call_model, has_converged
from ..._models.linear import read_coefficients, steps_of
from ..._objectives.base import Note
from ..._problem.problem import Problem
from ..._runtime.quiet import quietly
from ..redundancy import Redundancy


class Refitted:
    """The part of an engine that refits the estimator, which holds the GIL and may fail."""

    name = "refit"
    prefers: Literal["threads", "processes"] = "processes"
    is_cheap, n_starts = False, 3
    problem: Problem

    @cached_property
    def redundancy(self) -> Redundancy:
        """What finds the models' ranks."""
        return Redundancy(self.problem)

    @cached_property
    def fitter(self) -> EstimatorFitter:
        """What fits all the rows."""
        return EstimatorFitter(self.problem.model.estimator, self.problem.rows)

    def check_offset(self, *, reaches_score: bool = True) -> None:
        """Raise if there is an offset that the model or the score would ignore."""
        problem, estimator = self.problem, self.problem.model.estimator
        if problem.rows.offset is not None and not (reaches_score and accepts(estimator, "offset")):
            raise ValueError(
                f"offset cannot be used with {estimator!r} and scoring={problem.objective.name!r}. "
                "It needs a linear, binary logistic, Poisson or gamma regression, GAMLSSRegressor "
                "or StatsmodelsEstimator, scored by a criterion or by one of the usual metrics."
            )

    def breaks_bounds(self, subset: Subset) -> bool:
        """Whether the model of all the rows has a coefficient outside the problem's bounds."""
        design, bounds = self.problem.design, self.problem.bounds
        if bounds is None or not len(columns := design.model_columns(subset)):
            return False
        coefficients = read_coefficients(self.fitter.fit(design.model_matrix(subset)), len(columns))
        assert coefficients is not None
        return bool(bounds.are_broken(columns[None], coefficients[0][None])[0])

    def respond(
        self, fitted: BaseEstimator, X: Table, response: Response, offset: np.ndarray | None
    ) -> np.ndarray:
        """What a metric reads, for all classes, though the training rows may have lacked one."""
        arguments, classes = {} if offset is None else {"offset": offset}, self.problem.classes

        def call(method: str) -> np.ndarray:
            return np.asarray(call_model(fitted, method, X, **arguments))

        if response == "mean":
            return call("predict").reshape(X.shape[0])
        if response == "label":
            return np.searchsorted(classes, call("predict"))
        if response == "ranking" and hasattr(fitted, "decision_function"):
            seen, unseen = call("decision_function"), -np.inf
            seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
        else:
            seen, unseen = call("predict_proba"), 0.0
        values = np.full((len(seen), len(classes)), unseen)
        values[:, np.searchsorted(classes, fitted.classes_)] = seen
        return values[:, 1] if response == "ranking" and len(classes) == 2 else values


def note_of(fitted: BaseEstimator) -> Note:
    """What the model itself tells of its fit."""
    if getattr(steps_of(fitted)[-1], "separated_", False):
        return Note.SEPARATED
    return Note.NONE if has_converged(fitted) else Note.UNCONVERGED


def error_of(attempt: Callable[[], object]) -> Exception | None:
    """What a refit raises, with the checks on parameters that a search skips."""
    try:
        with quietly(), config_context(skip_parameter_validation=False):
            attempt()
    except Exception as error:
        return error
    return None
