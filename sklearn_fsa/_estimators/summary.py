"""A fitted selector as text, and as tables for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._inference.estimates import INTERCEPT
from .._models.gamlss import GAMLSSRegressor
from .._models.linear import read_coefficients, steps_of
from .._models.linear_predictor import LinearPredictor
from .._problem.dataset import Dataset

_N_LEADING = 10
_STOPS = {"finished": "", "max_time": " Stopped at max_time.", "stopped": " Stopped on request."}
_NUMBER = "{:.6g}".format


@dataclass(frozen=True)
class Summary:
    """What a search did, its leading models, and the coefficients of the model in use."""

    facts: list[str]
    models: pd.DataFrame
    remark: str
    coefficients: pd.DataFrame | str

    @classmethod
    def of(cls, selector: BaseEstimator, description: str, row: int) -> Self:
        """`description` is the search's own, and `row` that of the model in use."""
        terms = selector.term_set_
        facts = [
            f"{type(selector).__name__} of {' '.join(repr(selector.estimator).split())}",
            _rows(selector),
            description,
            _effort(selector),
            *_defaults(selector),
            *([f"Fixed: {', '.join(terms.fixed_names)}"] if terms.fixed_names else []),
        ]
        features = _spell(selector.best_features_, terms.separator)
        remark = f"This selector is set to row {row}: {features}" if row else ""
        models = _leading_models(selector.results_, terms.separator)
        return cls(facts, models, remark, _coefficients(selector))

    def text(self) -> str:
        """For a terminal."""
        numbers = self.models.drop(columns="features").to_string(float_format=_NUMBER).splitlines()
        rows = zip(numbers, ["features", *self.models["features"]], strict=True)
        last = self.coefficients
        parts = [
            "\n".join(self.facts),
            "\n".join(map("  ".join, rows)),
            self.remark,
            last if isinstance(last, str) else last.to_string(float_format=_NUMBER),
        ]
        return "\n".join(line.rstrip() for line in "\n\n".join(filter(None, parts)).splitlines())

    def html(self) -> str:
        """For a notebook."""
        last = self.coefficients
        parts = [
            f"<p>{'<br>'.join(map(escape, self.facts))}</p>",
            self.models.to_html(float_format=_NUMBER),
            f"<p>{escape(self.remark)}</p>",
            f"<pre>{escape(last)}</pre>"
            if isinstance(last, str)
            else last.to_html(float_format=_NUMBER),
        ]
        # Otherwise a notebook would set what lies between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def count_events(data: Dataset) -> float | None:
    """The failures of a survival model, or the successes of a binomial one. Others have none."""
    y, traits = data.target, data.model.traits
    if len(data.classes) == 2:
        events = y
    elif traits is not None and y.ndim == 2:
        events = y[:, -1 if traits.is_survival else 0]
    else:
        return None
    return float(events.sum() if data.rows.is_relative else data.rows.weights @ events)


def _rows(selector: BaseEstimator) -> str:
    rows = f"{selector.n_rows_:,} rows"
    if selector.n_events_ is None:
        return f"{rows}."
    classes = list(getattr(selector, "classes_", ()))
    label = f" (y = {classes[1]})" if len(classes) == 2 else ""
    return f"{rows}, with {selector.n_events_:,.10g} events{label}."


def _effort(selector: BaseEstimator) -> str:
    folds = f" on {selector.n_folds_} fold(s)" if selector.n_folds_ else ""
    seconds, stop = selector.fit_time_, _STOPS[selector.stop_reason_]
    return (
        f"Scored {selector.n_evaluations_:,} models by {selector._scoring_title}{folds}, with the "
        f"{selector.engine_} engine, in {seconds:{',.0f' if seconds >= 10 else '.2g'}} s.{stop}"
    )


def _defaults(selector: BaseEstimator) -> list[str]:
    facts = []
    if reason := selector.scoring_reason_:
        facts.append(f"The criterion is {selector.scoring_} by default: {reason}.")
    if weight_type := selector.weight_type_:
        facts.append(f"{weight_type.capitalize()} weights, n = {selector.n_observations_:,.10g}.")
    return facts


def _spell(features: tuple[str, ...], separator: str) -> str:
    return separator.join(features) or "(none)"


def _leading_models(results: pd.DataFrame, separator: str) -> pd.DataFrame:
    table = results.head(_N_LEADING).drop(columns=["coef", "intercept"], errors="ignore")
    if not table["note"].any():
        table = table.drop(columns="note")
    features = [_spell(names, separator) for names in table.pop("features")]
    return table.assign(features=features)


def _coefficients(selector: BaseEstimator) -> pd.DataFrame | str:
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
    table = pd.DataFrame(np.vstack([intercept, coef.T]), [INTERCEPT, *names], labels)
    return table if intercept.any() or not names else table.iloc[1:]


def _output_labels(model: BaseEstimator, classes: Sequence, n_outputs: int) -> Sequence | None:
    if n_outputs == 1:
        return ["coefficient"]
    if hasattr(model, "decision_function_shape"):  # SVC has a row for each pair of classes.
        return [f"{first} v {second}" for first, second in combinations(classes, 2)]
    return classes if len(classes) == n_outputs else None
