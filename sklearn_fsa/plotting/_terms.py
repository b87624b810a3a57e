"""The effect of each term of a GAMLSS."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.table import Table, listing, read_table
from ._base import FAINT, Display, fitted_attribute, label
from ._grids import FINE, draw_curves, evaluate, values_of


class TermEffectsDisplay(Display):
    """What each term of a GAMLSS adds to its parameter, on the scale of the link.

    A term of one column is a curve, or a point for each level. One of two numeric columns is a map.

    Parameters
    ----------
    effects : dict of Series
        By parameter and term. Each has an index level for each of one or two columns.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_fsa import GAMLSSRegressor
    >>> from sklearn_fsa.plotting import TermEffectsDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GAMLSSRegressor("gamma", "s(bmi) + s5 | bmi").fit(X, y)
    >>> sorted(TermEffectsDisplay.from_estimator(model, X).effects)
    [('mu', 's(bmi)'), ('mu', 's5'), ('sigma', 'bmi')]
    """

    def __init__(self, effects: dict[tuple[str, str], pd.Series]) -> None:
        self.effects = effects

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, *, parameter: str | None = None, ax: Any = None
    ) -> Self:
        """Plot `predict_terms` over the range of each term's columns.

        A term of more than two columns is shown over two, with the rest at their median or mode.

        Parameters
        ----------
        model : GAMLSSRegressor, or a selector of one
            Fitted.
        X : frame or array-like of shape (n_samples, n_features)
            The rows that give the columns' ranges.
        parameter : str, default=None
            "mu", "sigma", "nu" or "tau". None is all.
        ax : matplotlib axes for each term, default=None
            Where to draw.

        Returns
        -------
        TermEffectsDisplay
        """
        fitted_attribute(model, "n_features_in_", cls, "a GAMLSSRegressor, or a selector of one")
        table = read_table(model, X, reset=False)
        if hasattr(model, "results_") and hasattr(model, "estimator_"):
            model, table = model.model_.predictor, model.model_.columns(table)
        terms = fitted_attribute(model, "term_df_", cls, "a GAMLSSRegressor, or a selector of one")
        if parameter not in (None, *terms):
            raise ValueError(f"parameter must be one of {listing(terms)}, not {parameter!r}.")
        effects = {
            (name, term): _effect(model, table, name, term)
            for name in (terms if parameter is None else [parameter])
            for term in terms[name].index[1:]
        }
        if not effects:
            raise ValueError("There is no term to plot, only an intercept.")
        return cls(effects).plot(ax)

    def _draw(self, ax: Any) -> None:
        axes = self._panels(ax, len(self.effects), 2 if len(self.effects) == 4 else 3, 3.8, 3.1)
        for each, ((parameter, term), effect) in zip(axes, self.effects.items(), strict=True):
            each.set_title(label(f"{parameter}: {term}"), fontsize="medium")
            if effect.index.nlevels == 2 and _is_fine(effect.index.levels[1]):
                _draw_map(each, effect)
            else:
                draw_curves(each, effect)
                each.axhline(0, color=FAINT, zorder=0)
                each.set_ylabel("effect")


def _effect(model: Any, table: Table, parameter: str, term: str) -> pd.Series:
    terms = model.term_set_
    schema, inputs = terms.coding.schema, terms.encode([terms.names.index(term)]).inputs
    values = {column: values_of(table, schema, column, FINE) for column in inputs}
    shown = sorted(inputs, key=lambda column: not _is_fine(pd.Index(values[column])))[:2]
    predict = partial(model.predict_terms, parameter=parameter)
    varied = {column: values[column] for column in shown}
    return evaluate(lambda X: predict(X)[term], table, schema, varied, inputs)


def _is_fine(values: pd.Index) -> bool:
    return values.dtype.kind == "f" and len(values) == FINE


def _draw_map(ax: Any, effect: pd.Series) -> None:
    surface, reach = effect.unstack(level=0), np.abs(effect).max() or 1.0
    shading = {"levels": 14, "cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    image = ax.contourf(surface.columns, surface.index, surface, **shading)
    ax.figure.colorbar(image, ax=ax)
    ax.set(xlabel=label(surface.columns.name), ylabel=label(surface.index.name, 30))
