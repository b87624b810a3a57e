"""What an engine offers a guided search: one fold's fit, with the importance of its units."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from .._data.subsets import Subset
from .._objectives.base import Note
from .base import FoldEngine


class FoldFit(NamedTuple):
    """What is read from a subset's model of one fold's training rows."""

    loss: float
    """On the fold's test rows. It is NaN if the model failed."""
    note: Note = Note.NONE
    importances: np.ndarray | None = None
    """For each of the subset's units, by the training rows alone."""


class GuidingEngine(FoldEngine):
    """An engine that has each fitted model at hand."""

    @abstractmethod
    def fit_fold(self, subset: Subset, fold: int, *, ranks: bool) -> FoldFit:
        """Fit and score one model. With `ranks`, measure its units' importance too."""
