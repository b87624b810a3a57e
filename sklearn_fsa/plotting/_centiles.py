"""The centile curves of a GAMLSS, over the data."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.rows import Rows
from .._data.table import read_table
from .._numerics import dense
from .._terms.variables import find_column
from ._base import ACCENT, MAIN, MUTED, Display, fitted_attribute, label
from ._grids import FINE, grid_of, values_of


class CentilesDisplay(Display):
    """Quantiles of y against one column, with the others at their median or mode.

    Parameters
    ----------
    curves : DataFrame
        Indexed by that column's values, with a column for each quantile.
    points : DataFrame
        The rows' `x` and `y`.
    response : str, default="y"
        The label of the vertical axis.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_fsa import GAMLSSRegressor
    >>> from sklearn_fsa.plotting import CentilesDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GAMLSSRegressor("gamma", "s(bmi) | bmi").fit(X, y)
    >>> CentilesDisplay.from_estimator(model, X, y).curves.index.name
    'bmi'
    """

    def __init__(self, curves: pd.DataFrame, points: pd.DataFrame, *, response: str = "y") -> None:
        self.curves = curves
        self.points = points
        self.response = response

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        feature: str | int | None = None,
        quantiles: Sequence[float] = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97),
        offset: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot `predict_quantiles` over the range of a column.

        Parameters
        ----------
        model : GAMLSSRegressor, or a StepwiseGAICSelector of one
            Fitted.
        X, y
            The rows to draw.
        feature : str or int, default=None
            The numeric column for the horizontal axis. None is the only one in the model.
        quantiles : list of float, default=(0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
            A curve for each.
        offset : float, default=None
            The curves' offset, if the model has one.
        ax : matplotlib axes, default=None
            Where to draw.

        Returns
        -------
        CentilesDisplay
        """
        needs = "a GAMLSSRegressor, or a StepwiseGAICSelector of one"
        predict = fitted_attribute(model, "predict_quantiles", cls, needs)
        table, schema = read_table(model, X, reset=False), model.term_set_.coding.schema
        inputs = (model.model_.predictor if hasattr(model, "model_") else model).term_set_.inputs
        numeric = [column for column in inputs if column not in schema.levels]
        chosen = numeric if feature is None else [find_column(feature, schema.names, "feature")]
        if len(chosen) != 1 or chosen[0] not in numeric:
            raise ValueError(
                "feature must name one of the model's numeric columns, which are "
                f"{[schema.names[column] for column in numeric]}."
            )
        target = Rows.read(model, table.shape[0], y).y
        if target.ndim > 1:
            raise ValueError("Centiles need one column of y: they vary with the number of trials.")
        varied = {chosen[0]: values_of(table, schema, chosen[0], 4 * FINE)}
        index, rows = grid_of(table, schema, varied, inputs)
        levels = np.sort(np.ravel(quantiles))
        curves = pd.DataFrame(predict(rows, levels, offset), index.get_level_values(0), levels)
        points = pd.DataFrame({"x": dense(schema.matrix(table, chosen))[:, 0], "y": target})
        return cls(curves, points, response=getattr(y, "name", None) or "y").plot(ax)

    def _draw(self, ax: Any) -> None:
        ax, curves = self._axes(ax, 6.5, 4.5), self.curves
        faintness = float(np.clip(20 / np.sqrt(len(self.points)), 0.1, 0.7))
        ax.scatter(self.points["x"], self.points["y"], 8, MUTED, alpha=faintness, linewidths=0)
        # The legend runs from the top, as the curves do.
        for quantile in curves.columns[::-1]:
            reach = abs(quantile - 0.5)
            style = "-" if reach <= 0.25 else "--" if reach <= 0.4 else ":"
            colour, name = MAIN if reach else ACCENT, f"{100 * quantile:g}%"
            ax.plot(curves.index, curves[quantile], style, color=colour, lw=1.3, label=name)
        ax.legend(title="centile", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        ax.set(xlabel=label(curves.index.name), ylabel=label(self.response))
