"""Score against size."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._base import ACCENT, MAIN, MUTED, Display, fitted_attribute, score_name


class ScoreBySizeDisplay(Display):
    """The score of each reported subset against its size, with a line through the best of each.

    Parameters
    ----------
    results : DataFrame
        `size` and `score`, best first. An `error` column gives error bars.
    scoring : str
        The score's name.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import ScoreBySizeDisplay
    >>> selector = ExhaustiveSelector(LinearRegression(), per_size=True, n_best=3)
    >>> display = ScoreBySizeDisplay.from_estimator(selector.fit(*load_diabetes(return_X_y=True)))
    >>> display.ax_.get_ylabel()
    'AIC'
    """

    def __init__(self, results: pd.DataFrame, scoring: str) -> None:
        self.results = results
        self.scoring = scoring

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: Any = None) -> Self:
        """Plot a selector's `results_`, with one standard error over the folds if there are any.

        Parameters
        ----------
        selector : selector
            A fitted subset selector. ``per_size=True`` makes an exact one report every size.
        ax : matplotlib axes, default=None
            Where to draw.

        Returns
        -------
        ScoreBySizeDisplay
        """
        scoring = fitted_attribute(selector, "scoring_", cls, "a selector")
        reported = fitted_attribute(selector, "results_", cls, "a selector with results_")
        results = reported[["size", "score"]].copy()
        if selector.n_folds_ > 1:
            results["error"] = reported["score_std"] / np.sqrt(selector.n_folds_ - 1)
        return cls(results, scoring).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax, results = self._axes(ax, 6.0, 3.8), self.results
        is_other = results.duplicated("size")
        leaders, others, best = (
            results[~is_other].sort_values("size"),
            results[is_other],
            results[:1],
        )
        if len(others):
            ax.plot(others["size"], others["score"], ".", color=MUTED, label="others")
        errors = leaders.get("error")
        name = "best of each size" + ("" if errors is None else ", ± 1 standard error")
        ax.errorbar(
            leaders["size"], leaders["score"], errors, fmt="o-", ms=4, color=MAIN, label=name
        )
        ax.plot(best["size"], best["score"], "o", ms=9, color=ACCENT, zorder=3, label="best")
        ax.set(xlabel="number of units", ylabel=score_name(self.scoring))
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        spacing = {"ncols": 3, "columnspacing": 1, "handletextpad": 0.3, "fontsize": "small"}
        ax.legend(frameon=False, **above, **spacing)
