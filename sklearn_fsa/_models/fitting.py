"""Fit any estimator to some columns, with all that goes with those columns and with its rows."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression
from sklearn.utils import check_random_state, get_tags

from .._data.rows import Rows
from .._data.table import Table, take_rows
from .._runtime import limits
from .._terms.encoder import Encoder
from .empty import BLANK, blank, fit_average, fit_blank
from .likelihood_model import LikelihoodModel
from .linear import recognise, steps_of
from .references import References, Stage
from .routing import (
    ROW_ARGUMENTS,
    accepts,
    fit_arguments,
    model_of,
    parts_of,
    requesting_rows,
    row_arguments,
    splits_rows,
)
from .survival import FOLLOW_UP


def check_estimator_parameters(estimator: BaseEstimator) -> None:
    """An engine never calls `fit`, which is where scikit-learn would check them."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(
            f"estimator must be an instance, such as LinearRegression(), not {estimator!r}."
        )
    for part in parts_of(estimator):
        if hasattr(part, "_parameter_constraints"):
            part._validate_params()
        if isinstance(part, LikelihoodModel):
            part._check_as_candidate()


def seeded(estimator: BaseEstimator, random_state: object) -> BaseEstimator:
    """The estimator with a seed from `random_state`, if there is one, wherever it has none."""
    settings = {} if random_state is None else estimator.get_params()
    unset = [n for n, value in settings.items() if n.endswith("random_state") and value is None]
    if not unset or recognise(estimator) is not None:
        return estimator
    seed = check_random_state(random_state).randint(2**31 - 1)
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


class EstimatorFitter:
    """Fits fresh copies of an estimator to different columns of the same rows."""

    def __init__(
        self, estimator: BaseEstimator, rows: Rows, references: References | None = None
    ) -> None:
        self._repeats, self._references = None, references or References()
        if rows.sample_weight is not None and not accepts(estimator, "sample_weight"):
            self._repeats = _repeats_for(estimator, rows.sample_weight)
            rows = replace(rows[self._repeats], sample_weight=None)
        rows = rows if accepts(estimator, "offset") else replace(rows, offset=None)
        is_routed = get_config()["enable_metadata_routing"]
        self._template = requesting_rows(estimator) if is_routed else clone(estimator)
        self._rows, self._arguments = rows, fit_arguments(self._template, rows)
        self._y = rows.y if isinstance(model_of(estimator), LikelihoodModel) else rows.given_y
        _make_safe(self._template)

    def fit(self, X: Table, encoder: Encoder | None = None) -> BaseEstimator:
        """A copy that is fitted to X, the columns that `encoder` makes of the rows.

        With no columns, it is the estimator's own model of a constant.
        """
        if not X.shape[1]:
            return self._fit_without_columns(self._repeated(X))
        estimator, arguments = self.set_up(X, encoder)
        estimator.fit(self._repeated(X), self._y, **arguments)
        return estimator

    def set_up(self, X: Table, encoder: Encoder | None) -> tuple[BaseEstimator, dict[str, Any]]:
        """An unfitted copy and the arguments of its `fit`, as one would write them for X."""
        if not self._references:
            return copy.deepcopy(self._template), self._arguments
        assert encoder is not None, "Only an encoder says which columns the references follow."
        code = encoder.for_estimator if isinstance(X, pd.DataFrame) else encoder.matrix
        return self._followed(self._repeated(X), encoder.names(), code)

    def _followed(
        self, X: Table, labels: list[str], code: Callable[[Table], Table]
    ) -> tuple[BaseEstimator, dict[str, Any]]:
        estimator, start = copy.deepcopy(self._template), Stage(labels, lambda: X, self._y)
        return estimator, self._references.follow(estimator, self._arguments, start, code)

    def _repeated(self, X: Table) -> Table:
        return X if self._repeats is None else take_rows(X, self._repeats)

    def _fit_without_columns(self, X: Table) -> BaseEstimator:
        model, rows = clone(steps_of(self._template)[-1]), self._rows
        if isinstance(model, LikelihoodModel):
            given = row_arguments(rows).items()
            own = {n: v for n, v in given if n in ROW_ARGUMENTS + FOLLOW_UP and accepts(model, n)}
            model._fit_null(self._y, **own)
            return model
        is_predictor = get_tags(model).estimator_type in ("classifier", "regressor", None)
        if not is_predictor or self._y is None:
            raise ValueError(f"{type(model).__name__} has no model without columns.")
        code = blank if isinstance(X, pd.DataFrame) else lambda table: np.asarray(blank(table))
        estimator, arguments = self._followed(blank(X), [BLANK], code)
        own_model = fit_blank(estimator, blank(X), self._y, arguments)
        return own_model or fit_average(model, rows.y, rows.sample_weight)


def _repeats_for(estimator: BaseEstimator, weights: np.ndarray) -> np.ndarray:
    name = type(model_of(estimator)).__name__
    if (splitter := splits_rows(estimator)) is not None and (weights != 1).any():
        raise ValueError(
            f"{name} does not take sample_weight here, and the rows cannot be repeated instead: "
            f"{type(splitter).__name__} would test on copies of its own training rows. Leave the "
            "weights out, or use a model that takes them. Some wrappers pass them on only after "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    return repeated_rows(weights, name)


def _make_safe(template: BaseEstimator) -> None:
    """Change the settings that would spoil a search, and that are no part of the model."""
    model = steps_of(template)[-1]
    if isinstance(model, LinearRegression) and getattr(model, "tol", None) == 1e-6:
        model.tol = 1e-12  # The default silently drops columns that are on a smaller scale.
    for part in parts_of(template):
        for name in ("copy", "copy_X"):
            if getattr(part, name, None) is False:
                setattr(part, name, True)  # It would write into the user's table.


def repeated_rows(weights: np.ndarray, consumer: str, n_columns: int = 1) -> np.ndarray:
    """Each row's number as often as its weight says, for what cannot take weights itself."""
    counts = weights.astype(np.intp)
    if (counts != weights).any():
        raise ValueError(
            f"{consumer} does not take sample_weight, and the weights are not whole numbers, so "
            "the rows cannot be repeated instead. Round the weights, or leave them out."
        )
    limits.check_memory(
        weights.sum() * (n_columns + 2),
        f"{consumer} does not take sample_weight, and repeating the rows instead",
        "Use smaller weights.",
    )
    return np.repeat(np.arange(len(weights)), counts)


def has_converged(fitted: BaseEstimator) -> bool:
    """Whether the model reached its optimum, as far as it tells."""
    model = steps_of(fitted)[-1]
    limit = getattr(model, "max_iter", None)
    # Boosting runs all its iterations by design.
    is_iterative = limit is not None and limit > 0 and "ensemble" not in type(model).__module__
    n_iterations = getattr(model, "n_iter_", None)
    if is_iterative and n_iterations is not None and np.max(n_iterations, initial=0) >= limit:
        return False
    return bool(getattr(model, "converged_", True))
