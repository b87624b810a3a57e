"""Residuals against fitted values, and their Q-Q plots."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils import check_scalar

from .._data.rows import Rows
from .._data.table import Table, read_table, take_columns, take_rows
from .._models.families import BINOMIAL, GAUSSIAN
from .._models.linear import recognise
from .._models.routing import ROW_ARGUMENTS
from .._numerics import dense
from ._base import ACCENT, MAIN, MUTED, Display, fitted_attribute, label


class ResidualsDisplay(Display):
    """For each of a few models, its residuals against its fitted values, and their Q-Q plot.

    A GAMLSS has quantile residuals, which are standard normal if the model is right. A binary
    classifier and a Poisson or gamma regression have deviance residuals.

    Parameters
    ----------
    residuals : dict of DataFrame
        By the model's title. Each has `fitted` and `residual`.
    kind : {"residual", "deviance residual", "quantile residual"}, default="residual"
        The label of the vertical axes.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import ResidualsDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = ExhaustiveSelector(LinearRegression(), n_features_to_select=2).fit(X, y)
    >>> list(ResidualsDisplay.from_estimator(selector, X, y, n_best=2).residuals)
    ['1. bmi, s5', '2. bmi, bp']
    """

    def __init__(self, residuals: dict[str, pd.DataFrame], *, kind: str = "residual") -> None:
        self.residuals = residuals
        self.kind = kind

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        n_best: int = 4,
        random_state: Any = None,
        ax: Any = None,
        **params: Any,
    ) -> Self:
        """Plot a `GAMLSSRegressor`, or the leading rows of a selector's `results_`.

        Parameters
        ----------
        model : subset selector or GAMLSSRegressor
            Fitted. Each of a selector's models is fitted to X and y, as by `with_solution`.
        X, y
            The rows, as for `fit`.
        n_best : int, default=4
            The most rows of `results_` to show.
        random_state : int, RandomState or None, default=None
            Seeds the quantile residuals of a discrete family.
        ax : two matplotlib axes for each model, default=None
            Where to draw.
        **params : dict
            `sample_weight`, `groups`, `offset` and any others, as for `fit`.

        Returns
        -------
        ResidualsDisplay
        """
        check_scalar(n_best, "n_best", Integral, min_val=1)
        needs = "a subset selector or a GAMLSSRegressor"
        if hasattr(model, "quantile_residuals"):
            models = {
                f"GAMLSS, family {fitted_attribute(model, 'family_', cls, needs).name}": model
            }
        else:
            fitted_attribute(model, "with_solution", cls, needs)
            models = {
                _title(model, row): model.with_solution(row, X, y, **params)
                for row in range(min(n_best, len(model.results_)))
            }
        table = read_table(model, X, reset=False)
        rows = Rows.read(model, table.shape[0], y, *map(params.get, ROW_ARGUMENTS))
        found = [_residuals(each, table, rows, random_state) for each in models.values()]
        kinds, frames = zip(*found, strict=True)
        return cls(dict(zip(models, frames, strict=True)), kind=kinds[0]).plot(ax)

    def _draw(self, ax: Any) -> None:
        titles = [label(title, 48) for title in self.residuals]
        height = 2.9 + 0.15 * max(title.count("\n") for title in titles)
        self.ax_ = self._panels(ax, 2 * len(titles), 2, 4.0, height).reshape(-1, 2)
        for (left, right), title, frame in zip(
            self.ax_, titles, self.residuals.values(), strict=True
        ):
            dots = {"s": 9, "color": MAIN, "alpha": 0.6, "linewidths": 0}
            left.scatter(frame["fitted"], frame["residual"], **dots)
            left.axhline(0, color=MUTED, zorder=0)
            left.set(xlabel="fitted", ylabel=self.kind)
            left.set_title(title, fontsize="small", loc="left")
            ordered = np.sort(frame["residual"])
            right.scatter(ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), ordered, **dots)
            low, high = np.quantile(ordered, [0.25, 0.75])
            centre, slope = (low + high) / 2, (high - low) / (2 * ndtri(0.75))
            if self.kind == "quantile residual":
                centre, slope = 0, 1
            right.axline((0, centre), slope=slope, color=ACCENT, lw=1)
            right.set(xlabel="normal quantile", ylabel=self.kind)


def _title(selector: Any, row: int) -> str:
    result = selector.results_.iloc[row]
    features = (" : " if selector.term_set_.multiplies else ", ").join(result["features"])
    return f"{row + 1}. {result.get('formula', features) or '(none)'}"


def _residuals(model: Any, table: Table, rows: Rows, random_state: Any) -> tuple[str, pd.DataFrame]:
    is_used = (rows.weights > 0) & rows.has_target()
    if getattr(model, "min_nonmissing", None) is not None:
        values = dense(take_columns(table, np.flatnonzero(model.support_)))
        is_used &= ~np.asarray(pd.isna(values)).any(axis=1)
    used = np.flatnonzero(is_used)
    X, y, offset = take_rows(table, used), rows[used].y, rows[used].offset
    inner, kind = (
        (model.model_.predictor if hasattr(model, "model_") else model),
        "quantile residual",
    )
    if hasattr(inner, "quantile_residuals"):
        given = X if inner is model else model.model_.columns(X)
        fitted = model.predict(X, offset)
        residual = inner.quantile_residuals(given, y, random_state, offset)
    else:
        family, y, fitted = _means(model, X, y, offset)
        kind = "residual" if family == GAUSSIAN else "deviance residual"
        residual = np.sign(y - fitted) * np.sqrt(np.maximum(family.unit_deviance(y, fitted), 0))
    return kind, pd.DataFrame({"fitted": fitted, "residual": residual}, index=used)


def _means(selector: Any, X: Table, y: np.ndarray, offset: Any) -> tuple[Any, Any, Any]:
    classes: Any = getattr(selector, "classes_", ())
    if y.ndim > 1 or len(classes) > 2 or (len(classes) and not hasattr(selector, "predict_proba")):
        raise ValueError("Residuals need one numeric target, or two classes and predict_proba.")
    if len(classes):
        return BINOMIAL, (y == classes[1]).astype(int), selector.predict_proba(X, offset)[:, 1]
    linear = recognise(selector.estimator)
    return GAUSSIAN if linear is None else linear.family, y, selector.predict(X, offset)
