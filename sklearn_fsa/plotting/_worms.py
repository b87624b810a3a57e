"""Van Buuren and Fredriks's (2001) worm plot."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri
from sklearn.utils import check_scalar

from .._data.table import column_names, read_table, take_columns
from .._numerics import dense
from .._terms.variables import find_column
from ._base import ACCENT, FAINT, MAIN, MUTED, Display, fitted_attribute, label

_MOST_LEVELS = 24


class WormDisplay(Display):
    """The Q-Q plot of a GAMLSS's quantile residuals, less its diagonal.

    If the model is right, the points are flat and about 95% are in the band. A shift shows a wrong
    location, a slope a wrong scale, a U the wrong skewness, and an S the wrong tails.

    Parameters
    ----------
    worms : dict of DataFrame
        By the panel's title. Each has the normal `quantile`, the residual's `deviation` from it,
        and the band from `lower` to `upper`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_fsa import GAMLSSRegressor
    >>> from sklearn_fsa.plotting import WormDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GAMLSSRegressor("gamma", "s(bmi) + s5").fit(X, y)
    >>> len(WormDisplay.from_estimator(model, X, y, by="bmi").worms)
    4
    """

    def __init__(self, worms: dict[str, pd.DataFrame]) -> None:
        self.worms = worms

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        by: str | int | None = None,
        n_panels: int = 4,
        offset: Any = None,
        random_state: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot the residuals of these rows.

        Parameters
        ----------
        model : GAMLSSRegressor, or a selector of one
            Fitted.
        X, y
            The rows, as for `fit`.
        by : str or int, default=None
            A column that divides the rows among panels. None draws one panel.
        n_panels : int, default=4
            The ranges, of equally many rows, that a numeric `by` is cut into.
        offset : array-like of shape (n_samples,), default=None
            The rows' offsets, if the model has them.
        random_state : int, RandomState or None, default=None
            Seeds the residuals of a discrete family.
        ax : matplotlib axes for each panel, default=None
            Where to draw.

        Returns
        -------
        WormDisplay
        """
        check_scalar(n_panels, "n_panels", Integral, min_val=1, max_val=_MOST_LEVELS)
        needs = "a GAMLSSRegressor, or a selector of one"
        fitted_attribute(model, "n_features_in_", cls, needs)
        table, inner = (
            read_table(model, X, reset=False),
            (model.model_.predictor if hasattr(model, "model_") else model),
        )
        columns = table if inner is model else model.model_.columns(table)
        residuals = pd.Series(
            fitted_attribute(inner, "quantile_residuals", cls, needs)(
                columns, y, random_state, offset
            )
        )
        if by is None:
            return cls({"": _worm(residuals)}).plot(ax)
        column = find_column(by, names := column_names(table), "by")
        values = (
            pd.DataFrame(dense(take_columns(table, [column]))).iloc[:, 0].reset_index(drop=True)
        )
        if values.dtype.kind in "iuf" and values.nunique() > n_panels:
            ranges = values.groupby(pd.qcut(values, n_panels, labels=False, duplicates="drop"))
            titles = {f"{own.min():.3g} to {own.max():.3g}": own.index for _, own in ranges}
        elif len(titles := values.groupby(values, observed=True).groups) > _MOST_LEVELS:
            raise ValueError(f"by={by!r} has more than {_MOST_LEVELS} levels. Merge some of them.")
        worms = {
            f"{names[column]}: {title}": _worm(residuals[rows]) for title, rows in titles.items()
        }
        return cls(worms).plot(ax)

    def _draw(self, ax: Any) -> None:
        size = (5.5, 3.8) if len(self.worms) == 1 else (3.8, 3.0)
        axes = self._panels(ax, len(self.worms), 2 if len(self.worms) == 4 else 3, *size)
        reach = 1.1 * max(
            max(w["deviation"].abs().max(), w["upper"].median() * 3) for w in self.worms.values()
        )
        for each, (title, worm) in zip(axes, self.worms.items(), strict=True):
            x, deviation = worm["quantile"], worm["deviation"]
            each.fill_between(x, worm["lower"], worm["upper"], color=FAINT, lw=0)
            each.axhline(0, color=MUTED, lw=1)
            each.scatter(x, deviation, 9, MAIN, alpha=0.7, linewidths=0)
            if len(x) > 3:
                each.plot(x, np.polynomial.Polynomial.fit(x, deviation, 3)(x), color=ACCENT, lw=1.2)
            each.set(xlabel="normal quantile", ylabel="deviation", ylim=(-reach, reach))
            each.set_title(label(title), fontsize="medium")


def _worm(residuals: pd.Series) -> pd.DataFrame:
    """The band is exact: the i-th of n uniform values has a beta distribution."""
    n = len(residuals)
    ranks = np.arange(1, n + 1)
    quantile = ndtri((ranks - 0.5) / n)
    lower, upper = ndtri(betaincinv(ranks, n + 1 - ranks, [[0.025], [0.975]])) - quantile
    deviation = np.sort(residuals) - quantile
    return pd.DataFrame(
        {"quantile": quantile, "deviation": deviation, "lower": lower, "upper": upper}
    )
