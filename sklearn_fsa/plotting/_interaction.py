"""An interaction's effect."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.table import read_table
from .._terms.variables import as_list, find_column
from ._base import Display, fitted_attribute, label
from ._grids import FINE, draw_curves, evaluate, value_label, values_of


class InteractionDisplay(Display):
    """The prediction against one column, at several values of a second and of a third.

    Curves that are not parallel, on the scale of the model's link, show an interaction.

    Parameters
    ----------
    effect : Series
        Predictions, with an index level for each of one to three columns. The first is the
        horizontal axis, the second has a curve for each value, and the third a panel.
    response : str, default="prediction"
        The label of the vertical axis.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import InteractionDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = ExhaustiveSelector(LinearRegression(), interactions=True).fit(X, y)
    >>> list(InteractionDisplay.from_estimator(selector, X).effect.index.names)
    ['age', 's2']
    """

    def __init__(self, effect: pd.Series, *, response: str = "prediction") -> None:
        self.effect = effect
        self.response = response

    @classmethod
    def from_estimator(
        cls, selector: Any, X: Any, *, features: Any = None, target: Any = None, ax: Any = None
    ) -> Self:
        """Plot the best model's predictions, with its other columns at their median or mode.

        A numeric second or third column is set to its 10th, 50th and 90th percentiles. An offset is
        set to zero.

        Parameters
        ----------
        selector : selector
            Any of the five estimators, fitted.
        X : frame or array-like of shape (n_samples, n_features)
            The rows that give the columns' ranges.
        features : list of str or int, default=None
            One to three columns. None is the interaction found with ``interactions=True``.
        target : label, default=None
            The class whose probability is shown. None is the last, or an ensemble's rare one.
        ax : matplotlib axes, or one for each panel, default=None
            Where to draw.

        Returns
        -------
        InteractionDisplay
        """
        schema = fitted_attribute(selector, "term_set_", cls, "a selector").coding.schema
        table = read_table(selector, X, reset=False)
        if features is None:
            values = {c: values_of(table, schema, c, FINE) for c in _interacting(selector)}
            columns = sorted(values, key=lambda column: -len(values[column]))
        else:
            columns = [find_column(each, schema.names, "features") for each in as_list(features)]
        if not 1 <= len(set(columns)) == len(columns) <= 3:
            raise ValueError(
                "Name one to three different columns in features. Only an interaction of that "
                "many columns, from a selector with interactions=True, needs no names."
            )
        varied = {c: values_of(table, schema, c, FINE if c == columns[0] else 3) for c in columns}
        predict, response = _response(selector, target)
        effect = evaluate(
            predict, table, schema, varied, np.flatnonzero(selector.support_).tolist()
        )
        return cls(effect, response=response).plot(ax)

    def _draw(self, ax: Any) -> None:
        names, panels = self.effect.index.names, [(None, self.effect)]
        if len(names) == 3:
            panels = [
                (v, part.droplevel(2)) for v, part in self.effect.groupby(level=2, sort=False)
            ]
        axes = self._panels(ax, len(panels), 3, 5.5 if len(panels) == 1 else 3.8, 3.8)
        for each, (value, effect) in zip(axes, panels, strict=True):
            draw_curves(each, effect)
            if len(panels) > 1:
                each.set_title(f"{label(names[2])} = {value_label(value)}", fontsize="medium")
            if each is not axes[0]:
                each.sharey(axes[0])
                each.get_legend().remove()
        axes[0].autoscale(axis="y")
        axes[0].set_ylabel(label(self.response))
        self.ax_ = axes[0] if len(axes) == 1 else axes


def _interacting(selector: Any) -> list[int]:
    terms = selector.term_set_
    if not terms.multiplies:
        return []
    return terms.columns_of(tuple(map(terms.unit_names.index, selector.best_features_)))


def _response(selector: Any, target: Any) -> tuple[Callable[[Any], Any], str]:
    options = {"offset": 0.0} if hasattr(selector, "model_") and selector.model_.has_offset else {}
    if not hasattr(selector, "classes_"):
        return lambda X: selector.predict(X, **options), "prediction"
    classes = selector.classes_.tolist()
    target = getattr(selector, "pos_label_", classes[-1]) if target is None else target
    if target not in classes:
        raise ValueError(f"target={target!r} is not one of the classes {classes}.")
    place = classes.index(target)
    if hasattr(selector, "predict_proba"):
        return lambda X: selector.predict_proba(X, **options)[:, place], f"probability of {target}"

    def decide(X: Any) -> np.ndarray:
        values = selector.decision_function(X, **options)
        return (np.column_stack([-values, values]) if values.ndim == 1 else values)[:, place]

    return decide, f"decision function for {target}"
