"""A fitted selector as text."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .._models.linear import read_coefficients, steps_of
from .._models.predictor import LinearPredictor

_N_LEADING = 10


def summarise(selector: Any) -> str:
    units = selector._encoder.units
    separator = ":" if selector._interacts else ", "
    lines = [
        f"{type(selector).__name__} of {' '.join(repr(selector.estimator).split())}",
        selector._describe_search(),
        _effort(selector),
    ]
    if fixed := [":".join(units.names[unit] for unit in term) for term in units.fixed_terms]:
        lines.append(f"Fixed: {', '.join(fixed)}")
    lines += ["", _leading_models(selector.results_, separator)]
    if selector._row:
        features = _spell(selector.best_features_, separator)
        lines += ["", f"This selector is set to row {selector._row}: {features}"]
    if coefficients := _coefficients(selector):
        lines += ["", coefficients]
    return "\n".join(line.rstrip() for line in "\n".join(lines).splitlines())


def _effort(selector: Any) -> str:
    folds = f" on {selector._n_folds} fold(s)" if selector._n_folds else ""
    stop = "" if selector.stop_reason_ == "finished" else " Stopped at max_time."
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


def _coefficients(selector: Any) -> str:
    predictor, names = selector._predictor, selector._terms.names()
    model = steps_of(predictor)[-1]
    if hasattr(model, "summary") and hasattr(model, "_maximum_likelihood"):
        return str(model.summary())
    if isinstance(predictor, LinearPredictor):
        found: Any = predictor.coef, predictor.intercept
    elif (found := read_coefficients(predictor, len(names))) is None:
        return ""
    coef, intercept = found
    labels = _output_labels(model, getattr(selector, "classes_", ()), len(coef))
    table = pd.DataFrame(np.vstack([intercept, coef.T]), ["(intercept)", *names], labels)
    return table.to_string(float_format="{:.6g}".format)


def _output_labels(model: Any, classes: Any, n_outputs: int) -> Any:
    if n_outputs == 1:
        return ["coefficient"]
    if hasattr(model, "decision_function_shape"):  # SVC has a row for each pair of classes.
        return [f"{first} v {second}" for first, second in combinations(classes, 2)]
    return classes if len(classes) == n_outputs else None
