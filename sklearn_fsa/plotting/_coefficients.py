"""A forest plot."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._inference.estimates import INTERCEPT
from ._base import MAIN, MUTED, Display, fitted_attribute, use_ratio_scale


class CoefficientsDisplay(Display):
    """A forest plot: each coefficient but the intercept, with its interval.

    Odds, rate and hazard ratios are drawn in place of the estimates, where every row has one.

    Parameters
    ----------
    table : DataFrame
        From a selector's `coefficients`, or `ModelAverage.coefficients_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import CoefficientsDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=2)
    >>> selector = selector.fit(X[:300], y[:300])
    >>> CoefficientsDisplay.from_estimator(selector, X[300:], y[300:]).table.index.tolist()
    ['(intercept)', 'bmi', 's5']
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any = None, y: Any = None, *, ax: Any = None, **params: Any
    ) -> Self:
        """Plot a selector's `coefficients` on these rows, or the averages of a `ModelAverage`.

        Parameters
        ----------
        model : subset selector or ModelAverage
            Fitted.
        X, y
            The rows, as for `coefficients`. A `ModelAverage` needs none.
        ax : matplotlib axes, default=None
            Where to draw.
        **params : dict
            The other arguments of `coefficients`.

        Returns
        -------
        CoefficientsDisplay
        """
        needs = "a subset selector or a ModelAverage"
        if hasattr(model, "selector"):
            return cls(fitted_attribute(model, "coefficients_", cls, needs)).plot(ax)
        tabulate = fitted_attribute(model, "coefficients", cls, needs)
        if X is None:
            raise ValueError("Pass the X and y to which the selector's model should be fitted.")
        return cls(tabulate(X, y, **params)).plot(ax)

    def _draw(self, ax: Any) -> None:
        table = self.table[self.table.index.get_level_values(-1) != INTERCEPT]
        table = table.dropna(subset="estimate")
        if table.empty:
            raise ValueError("There is no coefficient to plot, only an intercept.")
        ratios = [name for name in table if name.endswith("ratio") and table[name].notna().all()]
        names = [name if isinstance(name, str) else "{}: {}".format(*name) for name in table.index]
        ax, rows = self._named_rows(ax, names, 5.6), np.arange(len(table))
        values = table[["estimate", "lower", "upper"]].to_numpy().T
        with np.errstate(over="ignore"):
            values = np.exp(values) if ratios else values
        drawn = np.clip(values, 1e-6, 1e6) if ratios else values  # Separation has no end.
        ax.axvline(1 if ratios else 0, color=MUTED, lw=1, zorder=0)
        ax.hlines(rows, *drawn[1:], color=MAIN)
        ax.plot(drawn[0], rows, "s", color=MAIN, ms=5)
        ax.set_xlabel(ratios[0].replace("_", " ") if ratios else "coefficient")
        if ratios:
            use_ratio_scale(ax.xaxis)
        figures = ax.secondary_yaxis("right")
        figures.set_yticks(rows, ["{:#.3g} ({:#.3g} to {:#.3g})".format(*row) for row in values.T])
        figures.tick_params(length=0, labelsize="small")
        figures.spines["right"].set_visible(False)
