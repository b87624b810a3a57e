"""What every objective has, and the record that a model gets from one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from .._data.subsets import Space

_TIE = 1e-10
"""Losses that agree to this share are tied. The engines' rounding stays below it."""


class Note(IntEnum):
    """Something that a reader of a model's score should know."""

    NONE = 0
    UNCONVERGED = 1
    SEPARATED = 2
    REDUNDANT = 3
    """The model is the same without one of its units."""


SCORES = np.dtype([("loss", "f8"), ("std", "f8"), ("misfit", "f8"), ("df", "f8"), ("note", "u1")])
"""A model's record. The loss is lower for better models, inf for one that is not eligible, and NaN
for one that failed. `std` is over folds. `misfit` and `df` are those of a criterion."""


def new_scores(n_models: int, loss: ArrayLike = np.inf, **fields: ArrayLike) -> np.ndarray:
    """`SCORES` records, with zero in the fields that are not given."""
    scores = np.zeros(n_models, SCORES)
    for name, values in {"loss": loss, **fields}.items():
        scores[name] = values
    return scores


@dataclass(frozen=True)
class Tolerance:
    """How far from a loss another may be and still tie with it."""

    magnitude: float
    """The size of the terms that sum to a loss. It sets the width of a tie near zero."""

    def __call__(self, loss: ArrayLike) -> np.ndarray:
        return _TIE * np.maximum(np.abs(loss), self.magnitude)

    def at_least(self, width: float) -> "Tolerance":
        """The same, with ties that are never narrower than this."""
        return Tolerance(max(self.magnitude, width / _TIE))


class Objective(ABC):
    """What a search minimises. Its *loss* is lower for better models."""

    name: str
    reason = ""
    """Why it was chosen, if the user left that to a rule."""
    needs_model = True
    """Whether it depends on the estimator, and not on the columns alone."""

    @property
    def label(self) -> str:
        """What the results call it."""
        return self.name

    @property
    def title(self) -> str:
        """What a summary calls it."""
        return self.label

    @property
    def n_folds(self) -> int:
        """The number of folds that a loss is averaged over, or 0."""
        return 0

    @property
    def reads_names(self) -> bool:
        """Whether it runs code of the user's own, which may look for columns by name."""
        return False

    @property
    def tests_top_term(self) -> bool:
        """Whether an interaction is judged against the same model without its top term."""
        return False

    @property
    def greater_is_better(self) -> bool:
        """Whether the reported score rises as the loss falls."""
        low, high = self.report(np.array([0.0, 1.0]))
        return bool(low > high)

    @abstractmethod
    def report(self, loss: np.ndarray) -> np.ndarray:
        """The score as users know it."""

    @abstractmethod
    def tolerance(self, n: float) -> Tolerance:
        """The width of a tie, for n observations."""

    def columns(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """What the results show beside the scores of these records, which are best first."""
        return {}

    def adjusted(self, loss: np.ndarray, space: Space) -> dict[str, np.ndarray]:
        """Columns of the results that allow for the size of the search."""
        return {}

    def compare(self, full: np.ndarray, reduced: np.ndarray, n: float) -> np.ndarray:
        """Where it `tests_top_term`: the records, from those of models with and without it."""
        raise NotImplementedError

    @abstractmethod
    def identity(self) -> list[object]:
        """What tells it from another objective, for a checkpoint."""
