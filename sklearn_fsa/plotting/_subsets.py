"""The leading subsets as a grid of units."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from ._base import ACCENT, FAINT, MAIN, Display, fitted_attribute, score_labels, score_name


class SubsetsDisplay(Display):
    """Which units the leading subsets hold: a row for each unit, and a column for each subset.

    Parameters
    ----------
    membership : DataFrame of bool
        Units by subsets.
    scores : array-like
        Each subset's score.
    scoring : str
        The score's name.
    is_ranked : bool, default=True
        Whether the subsets are rivals, best first, rather than the phalanxes of one ensemble.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import SubsetsDisplay
    >>> selector = ExhaustiveSelector(LinearRegression()).fit(*load_diabetes(return_X_y=True))
    >>> SubsetsDisplay.from_estimator(selector, n_best=3).membership.sum().tolist()
    [6, 7, 7]
    """

    def __init__(
        self, membership: pd.DataFrame, scores: Any, scoring: str, *, is_ranked: bool = True
    ) -> None:
        self.membership = membership
        self.scores = scores
        self.scoring = scoring
        self.is_ranked = is_ranked

    @classmethod
    def from_estimator(cls, selector: Any, *, n_best: int = 10, ax: Any = None) -> Self:
        """Plot the first rows of a selector's `results_`, or all the phalanxes of an ensemble.

        Parameters
        ----------
        selector : selector
            Any of the five estimators, fitted.
        n_best : int, default=10
            The most rows of `results_` to show.
        ax : matplotlib axes, default=None
            Where to draw.

        Returns
        -------
        SubsetsDisplay
        """
        check_scalar(n_best, "n_best", Integral, min_val=1)
        scoring = fitted_attribute(selector, "scoring_", cls, "a selector")
        if is_ranked := hasattr(selector, "results_"):
            leading = selector.results_.head(n_best)
            subsets, scores = leading["features"].tolist(), leading["score"].to_numpy()
        else:
            subsets, scores = selector.phalanxes_, selector.phalanx_scores_
        units = list(dict.fromkeys(unit for subset in subsets for unit in subset))
        membership = pd.DataFrame(
            {place: [unit in subset for unit in units] for place, subset in enumerate(subsets)},
            index=units,
            dtype=bool,
        )
        if is_ranked:
            membership = membership.iloc[np.argsort(-membership.sum(axis=1), kind="stable")]
        return cls(membership, scores, scoring, is_ranked=is_ranked).plot(ax)

    def _draw(self, ax: Any) -> None:
        n_subsets, labels = self.membership.shape[1], score_labels(self.scores)
        is_crowded = n_subsets > 12
        step = 0.3 if is_crowded else 0.14 + 0.075 * max(map(len, labels))
        ax = self._named_rows(ax, self.membership.index, max(0.4 + step * n_subsets, 2.6))
        rows, columns = np.indices(self.membership.shape).reshape(2, -1)
        colours = np.where(self.is_ranked & (columns == 0), ACCENT, MAIN)
        colours = np.where(self.membership.to_numpy().ravel(), colours, FAINT)
        ax.bar(columns, 0.84, 0.9, bottom=rows - 0.42, color=colours.tolist())
        ax.set_xticks(range(n_subsets), labels, rotation=90 * is_crowded, fontsize="small")
        ax.set_xlim(-0.5, n_subsets - 0.5)
        kind = "subset, best first" if self.is_ranked else "phalanx"
        ax.set_xlabel(f"{score_name(self.scoring)} of each {kind}")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
