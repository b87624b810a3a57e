"""The path of a stepwise search."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._base import ACCENT, FAINT, MAIN, Display, fitted_attribute, score_name


class StepwisePathDisplay(Display):
    """The score after each move of a stepwise search, from the top down.

    Parameters
    ----------
    path : DataFrame
        A selector's `path_`.
    scoring : str
        The score's name.
    best_score : float
        The score of the chosen model, which is marked.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import StepwiseGAICSelector
    >>> from sklearn_fsa.plotting import StepwisePathDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = StepwiseGAICSelector(LinearRegression()).fit(X, y)
    >>> StepwisePathDisplay.from_estimator(selector).ax_.get_yticklabels()[1].get_text()
    'add bmi'
    """

    def __init__(self, path: pd.DataFrame, scoring: str, best_score: float) -> None:
        self.path = path
        self.scoring = scoring
        self.best_score = best_score

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: Any = None) -> Self:
        """Plot a selector's `path_`.

        Parameters
        ----------
        selector : StepwiseGAICSelector
            Fitted.
        ax : matplotlib axes, default=None
            Where to draw.

        Returns
        -------
        StepwisePathDisplay
        """
        path = fitted_attribute(selector, "path_", cls, "a StepwiseGAICSelector")
        return cls(path, selector.scoring_, selector.best_score_).plot(ax)

    def _draw(self, ax: Any) -> None:
        has_parameters = not self.path["parameter"][1:].eq("mu").all()
        names = [_describe(step, has_parameters) for step in self.path.to_dict("records")[1:]]
        ax, scores = self._named_rows(ax, ["start", *names], 4.6), self.path["score"].to_numpy()
        ax.plot(scores, range(len(scores)), "o-", ms=4, color=MAIN)
        best = np.nanargmin(np.abs(scores - self.best_score))
        ax.plot(scores[best], best, "o", ms=9, color=ACCENT)
        ax.set_xlabel(score_name(self.scoring))
        ax.grid(axis="y", color=FAINT)
        ax.locator_params(axis="x", nbins=5)


def _describe(step: dict[Any, Any], has_parameters: bool) -> str:
    replaced = f"{step['replaced']} with " if step["move"] == "replace" else ""
    return f"{step['move']} {replaced}{step['term']}" + f" ({step['parameter']})" * has_parameters
