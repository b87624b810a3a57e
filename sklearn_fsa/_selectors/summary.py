"""A fitted selector as text."""

from typing import Any

import numpy as np
import pandas as pd

from .._models.linear import read_coefficients, steps_of
from .._models.predictor import LinearPredictor

_N_LEADING = 10


def summarise(selector: Any) -> str:
    n_folds, units = selector._n_folds, selector._encoder.units
    fixed = [":".join(units.names[unit] for unit in term) for term in units.fixed_terms]
    stop = "" if selector.stop_reason_ == "finished" else " Stopped at max_time."
    lines = [
        f"{type(selector).__name__} of {' '.join(repr(selector.estimator).split())}",
        selector._describe_search(),
        f"Scored {selector.n_evaluations_:,} models by {selector.scoring_}"
        f"{f' on {n_folds} fold(s)' if n_folds else ''}, with the {selector.engine_} engine.{stop}",
        *([f"Fixed: {', '.join(fixed)}"] if fixed else []),
        "",
        _leading_models(selector.results_, ":" if selector._interacts else ", "),
    ]
    if coefficients := _coefficients(selector):
        lines += ["", coefficients]
    return "\n".join(line.rstrip() for line in "\n".join(lines).splitlines())


def _leading_models(results: pd.DataFrame, separator: str) -> str:
    table = results.head(_N_LEADING).drop(columns=["coef", "intercept"], errors="ignore")
    if not table["note"].any():
        table = table.drop(columns="note")
    features = [separator.join(names) or "(none)" for names in table.pop("features")]
    lines = table.to_string(float_format="{:.6g}".format).splitlines()
    return "\n".join(
        f"{line}  {names}" for line, names in zip(lines, ["features", *features], strict=True)
    )


def _coefficients(selector: Any) -> str:
    predictor, names = selector._predictor, selector._terms.names()
    if hasattr(model := steps_of(predictor)[-1], "summary") and hasattr(
        model, "_maximum_likelihood"
    ):
        return str(model.summary())
    if isinstance(predictor, LinearPredictor):
        found: Any = predictor.coef, predictor.intercept
    elif (found := read_coefficients(predictor, len(names))) is None:
        return ""
    coef, intercept = found
    labels = getattr(selector, "classes_", ())
    labels = ["coefficient"] if len(coef) == 1 else labels if len(labels) == len(coef) else None
    table = pd.DataFrame(np.vstack([intercept, coef.T]), ["(intercept)", *names], labels)
    return table.to_string(float_format="{:.6g}".format)
