"""What goes into one refit, and what is read from it."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets

from ..._data.subsets import Subset
from ..._data.table import Table
from ..._models.families import Response
from ..._models.fitting import EstimatorFitter, has_converged
from ..._models.linear import read_coefficients, steps_of
from ..._models.routing import accepts
from ..._models.scorers import call_model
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
        return self.problem.fitter()

    def fit_all(self, subset: Subset, X: Table) -> BaseEstimator:
        """The model of a subset on all the rows, given its columns."""
        return self.fitter.fit(X, self.problem.terms.encoder(subset))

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
        coefficients = read_coefficients(
            self.fit_all(subset, design.model_matrix(subset)), len(columns)
        )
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
            return call("predict").reshape(X.shape[0]).astype(np.float64, copy=False)
        if response == "label":
            return _number_labels(call("predict").reshape(X.shape[0]), classes)
        if response == "ranking" and hasattr(fitted, "decision_function"):
            seen, unseen = call("decision_function").reshape(X.shape[0], -1), -np.inf
            seen = np.hstack([-1.0 * seen, seen]) if seen.shape[1] == 1 else seen
        else:
            seen, unseen = call("predict_proba").reshape(X.shape[0], -1), 0.0
            if seen.shape[1] < len(fitted.classes_) == 2:  # It gives the second class's alone.
                seen = np.hstack([1 - seen, seen])
        dtype = seen.dtype if seen.dtype.kind == "f" else np.float64
        values = np.full((len(seen), len(classes)), unseen, dtype)
        values[:, np.searchsorted(classes, fitted.classes_)] = seen
        if response == "probability" or len(classes) > 2:
            return values
        # Each class is ranked by its own column, since the other's ties where it rounds to 1.
        return values[:, 1] if self.problem.objective.positive else -values[:, 0]


def _number_labels(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place among the classes. A label that y lacks gets a number past them."""
    numbers = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    if (is_new := classes[numbers] != labels).any():
        check_classification_targets(labels)
        numbers[is_new] = len(classes) + np.unique(labels[is_new], return_inverse=True)[1]
    return numbers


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
