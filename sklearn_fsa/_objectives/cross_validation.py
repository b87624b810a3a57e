"""Scores that are computed on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .criteria import Criterion
from .metrics import Metric

Fold: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The training rows and the test rows."""


@dataclass(frozen=True)
class HeldOut:
    """A score averaged over folds: by `metric` where we have one, else by calling `scorer`."""

    name: str
    folds: list[Fold]
    metric: Metric | None = None
    scorer: Callable[..., float] | None = None
    positive: int = 1
    """The number of the class that a two-class metric looks at."""
    y_spread: float = 1.0
    is_gain: bool = False
    """Whether an interaction is scored by its gain over the same model without its top term."""
    is_information = False

    @property
    def is_users(self) -> bool:
        """Whether the scorer is code of the user's own."""
        module = getattr(self.scorer, "__module__", None) or ""
        return self.scorer is not None and not module.startswith(("sklearn.", "sklearn_fsa."))

    def report(self, loss: Any) -> Any:
        """The score as users know it. It is its own inverse."""
        return -loss if self.metric is None or self.metric.greater_is_better else loss

    def magnitude(self, n: float) -> float:
        """The size below which differences are rounding, as between two exact fits."""
        if self.name == "neg_mean_squared_error":
            return 1e-10 * self.y_spread**2
        return self.y_spread if self.name.endswith(("squared_error", "absolute_error")) else 0.0

    def measure(self, y: np.ndarray, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """One fold's score for each model, from the values that the metric reads."""
        assert self.metric is not None
        if self.metric.positive is not None:
            y = y == self.positive
            if self.metric.response == "label":
                values = values == self.positive
            elif self.metric.response == "probability":
                values = values[..., self.positive]
            elif self.positive == 0:
                values = -values
        with np.errstate(all="ignore"):
            return self.metric.function(y, values, weights)


Scoring: TypeAlias = Criterion | HeldOut


def restrict_folds(folds: list[Fold], kept: np.ndarray, n_rows: int) -> list[Fold]:
    """The folds in terms of the `kept` rows alone, without those that are left empty."""
    numbers = np.full(n_rows, -1)
    numbers[kept] = np.arange(len(kept))
    renumbered = [(numbers[train], numbers[test]) for train, test in folds]
    remaining = [(train[train >= 0], test[test >= 0]) for train, test in renumbered]
    return [(train, test) for train, test in remaining if len(train) and len(test)]
