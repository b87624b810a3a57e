"""The effect of each variable, with its confidence band."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, Self

import pandas as pd

from .._data.table import Table, listing, read_table
from .._estimators.uncertainty import estimates_of
from .._inference.estimates import Estimates
from .._terms.term import inputs_of, sources_of
from ._base import Display, fitted_attribute, label, use_ratio_scale
from ._grids import FINE, draw_curves, grid_of, values_of

_MOST_CURVES = 5


class EffectsDisplay(Display):
    """How the response moves with each variable, through all the terms that read it.

    The other variables are at their median or mode. One that is in a product has a curve for each
    of a few values of its partner there.

    Parameters
    ----------
    effects : dict of DataFrame
        By response and variable. Each has `estimate`, `lower` and `upper`, with an index level for
        the variable, and one for any partner.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import EffectsDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=2)
    >>> selector = selector.fit(X[:300], y[:300])
    >>> list(EffectsDisplay.from_estimator(selector, X[300:], y[300:]).effects)
    [('mean', 'bmi'), ('mean', 's5')]
    """

    def __init__(self, effects: dict[tuple[str, str], pd.DataFrame]) -> None:
        self.effects = effects

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        predictor: Hashable = None,
        confidence: float = 0.95,
        ax: Any = None,
        **params: Any,
    ) -> Self:
        """Plot a model that has coefficients.

        The bands are pointwise, from the standard errors. A penalised model has none, so its
        bands show the spread of 100 bootstrap refits, which leaves out the bias of its penalty.

        Parameters
        ----------
        model : subset selector or GAMLSSRegressor
            Fitted. A selector's chosen model is fitted to X and y, as by its `coefficients`.
        X, y
            The rows, as for `fit`. A `GAMLSSRegressor` needs no y.
        predictor : str or label, default=None
            One parameter of a GAMLSS, or one class of several. None is all.
        confidence : float, default=0.95
            The level of the bands.
        ax : matplotlib axes for each panel, default=None
            Where to draw.
        **params : dict
            `sample_weight`, `groups`, `offset` and any others, as for `fit`. The curves are for
            an offset of zero.

        Returns
        -------
        EffectsDisplay
        """
        needs = "a subset selector or a GAMLSSRegressor"
        fitted_attribute(model, "family_" if hasattr(model, "family") else "model_", cls, needs)
        predictors = estimates_of(model, X, y, params)
        if predictor is not None and predictor not in predictors:
            raise ValueError(f"predictor must be one of {listing(predictors)}, not {predictor!r}.")
        table, names = read_table(model, X, reset=False), model.term_set_.coding.schema.names
        effects = {
            (_response(key, own), names[column]): _effect(own, column, table, confidence)
            for key, own in predictors.items()
            if predictor in (None, key)
            for column in own.encoder.inputs
        }
        if not effects:
            raise ValueError("There is no variable to plot, only an intercept.")
        return cls(effects).plot(ax)

    def _draw(self, ax: Any) -> None:
        axes = self._panels(ax, len(self.effects), 2 if len(self.effects) == 4 else 3, 3.8, 3.1)
        for each, ((response, _), effect) in zip(axes, self.effects.items(), strict=True):
            draw_curves(each, effect["estimate"], effect)
            each.set_ylabel(label(response, 28))
            if response == "hazard ratio" or "odds against" in response:
                use_ratio_scale(each.yaxis)


def _response(key: Hashable, estimates: Estimates) -> str:
    response = estimates.scale.response
    return response if key in (None, response) else f"{key}: {response}"


def _effect(estimates: Estimates, column: int, table: Table, confidence: float) -> pd.DataFrame:
    encoder, schema = estimates.encoder, estimates.encoder.coding.schema
    varied = {column: values_of(table, schema, column, FINE)}
    terms = (inputs_of(sources_of([term])) for term in encoder.terms)
    partners = Counter(each for inputs in terms if column in inputs for each in inputs)
    for partner, _ in partners.most_common():
        if (
            partner != column
            and len(values := values_of(table, schema, partner, 3)) <= _MOST_CURVES
        ):
            varied[partner] = values
            break
    index, rows = grid_of(table, schema, varied, encoder.inputs)
    effect = estimates.band(rows, confidence).set_index(index)
    effect.attrs["deciles"] = values_of(table, schema, column, 9)
    return effect
