"""How often each unit is chosen."""

from numbers import Integral
from typing import Any, Self

from sklearn.utils import check_scalar

from .._trust.stability import Stability, selection_stability
from ._base import FAINT, MAIN, Display


class StabilityDisplay(Display):
    """The share of half-samples that chose each unit.

    Parameters
    ----------
    stability : Stability
        The result of `selection_stability`.
    n_units : int, default=20
        The most units to show.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector
    >>> from sklearn_fsa.plotting import StabilityDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> selector = ExhaustiveSelector(LinearRegression())
    >>> StabilityDisplay.from_estimator(selector, X, y, n_resamples=10).stability.n_resamples
    10
    """

    def __init__(self, stability: Stability, *, n_units: int = 20) -> None:
        self.stability = stability
        self.n_units = n_units

    @classmethod
    def from_estimator(
        cls, selector: Any, X: Any, y: Any, *, n_units: int = 20, ax: Any = None, **options: Any
    ) -> Self:
        """Run `selection_stability`, and plot its result.

        Parameters
        ----------
        selector : selector
            Any of the five estimators. It need not be fitted.
        X, y
            As for its `fit`.
        n_units : int, default=20
            The most units to show.
        ax : matplotlib axes, default=None
            Where to draw.
        **options : dict
            Passed to `selection_stability`, such as `n_resamples` and `random_state`.

        Returns
        -------
        StabilityDisplay
        """
        check_scalar(n_units, "n_units", Integral, min_val=1)
        return cls(selection_stability(selector, X, y, **options), n_units=n_units).plot(ax)

    def _draw(self, ax: Any) -> None:
        units = self.stability.units.head(self.n_units)
        ax = self._named_rows(ax, units.index, 4.2)
        ax.barh(range(len(units)), units, 0.7, color=MAIN)
        ax.set(xlim=(0, 1), axisbelow=True)
        ax.set_xlabel(f"share of {self.stability.n_resamples} half-samples that chose it")
        ax.grid(axis="x", color=FAINT)
