"""A fitted selector as text."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._models.gamlss import GAMLSSRegressor
from .._models.linear import read_coefficients, steps_of
from .._models.linear_predictor import LinearPredictor

_N_LEADING = 10
_STOPS = {"finished": "", "max_time": " Stopped at max_time.", "stopped": " Stopped on request."}


def summarise(selector: BaseEstimator, description: str, row: int) -> str:
    """The search's `description`, the leading models, and the coefficients of the model in use."""
    terms = selector.term_set_
    lines = [
        f"{type(selector).__name__} of {' '.join(repr(selector.estimator).split())}",
        description,
        _effort(selector),
    ]
    if terms.fixed_names:
        lines.append(f"Fixed: {', '.join(terms.fixed_names)}")
    lines += ["", _leading_models(selector.results_, terms.separator)]
    if row:
        features = _spell(selector.best_features_, terms.separator)
        lines += ["", f"This selector is set to row {row}: {features}"]
    if coefficients := _coefficients(selector):
        lines += ["", coefficients]
    return "\n".join(line.rstrip() for line in "\n".join(lines).splitlines())


def _effort(selector: BaseEstimator) -> str:
    folds = f" on {selector.n_folds_} fold(s)" if selector.n_folds_ else ""
    stop = _STOPS[selector.stop_reason_]
    return (
        f"Scored {selector.n_evaluations_:,} models by {selector.scoring_}{folds}, with the "
        f"{selector.engine_} engine.{stop}"
    )


def _spell(features: tuple[str, ...], separator: str) -> str:
    return separator.join(features) or "(none)"


def _leading_models(results: pd.DataFrame, separator: str) -> str:
    table = results.head(_N_LEADING).drop(columns=["coef", "intercept"], errors="ignore")
    if not table["note"].any():
        table = table.drop(columns="note")
    features = [_spell(names, separator) for names in table.pop("features")]
    lines = table.to_string(float_format="{:.6g}".format).splitlines()
    return "\n".join(
        f"{line}  {names}" for line, names in zip(lines, ["features", *features], strict=True)
    )


def _coefficients(selector: BaseEstimator) -> str:
    predictor, names = selector.model_.predictor, selector.model_.encoder.names()
    model = steps_of(predictor)[-1]
    if isinstance(model, GAMLSSRegressor):
        return str(model.summary())
    if isinstance(predictor, LinearPredictor):
        found: Any = predictor.coef, predictor.intercept
    elif (found := read_coefficients(predictor, len(names))) is None:
        return ""
    coef, intercept = found
    labels = _output_labels(model, getattr(selector, "classes_", ()), len(coef))
    table = pd.DataFrame(np.vstack([intercept, coef.T]), ["(intercept)", *names], labels)
    return table.to_string(float_format="{:.6g}".format)


def _output_labels(model: BaseEstimator, classes: Sequence, n_outputs: int) -> Sequence | None:
    if n_outputs == 1:
        return ["coefficient"]
    if hasattr(model, "decision_function_shape"):  # SVC has a row for each pair of classes.
        return [f"{first} v {second}" for first, second in combinations(classes, 2)]
    return classes if len(classes) == n_outputs else None
