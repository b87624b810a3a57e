"""Scores that are computed on held-out rows, and the one loop over folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from .._data.rows import Rows
from .._data.subsets import Members
from .._data.table import Table
from .._models.families import Response
from .._models.fitting import repeated_rows
from .._models.scorers import ScoreRequest
from .base import Note, Objective, Tolerance, new_scores
from .metrics import Metric

Fold: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The training rows and the test rows."""
Scorer: TypeAlias = Callable[..., float]
"""As in scikit-learn: (estimator, X, y) to a score for which higher is better."""

_ROUNDING_OF_SQUARES = 1e-10
"""A squared error is the square of a rounded one, so its ties are that much narrower."""


class FoldOutput(NamedTuple):
    """Something for each model of a batch, from its fit to one fold's training rows."""

    values: np.ndarray
    """The models come first. One that failed has NaN."""
    notes: np.ndarray | Note = Note.NONE


class FoldModels(Protocol):
    """Fits a batch of subsets to one fold's training rows."""

    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        """Their predictions for the fold's test rows."""

    def score_fold(self, members: Members, fold: int) -> FoldOutput:
        """Their scores on the fold's test rows."""


@dataclass(frozen=True)
class CrossValidation(Objective):
    """A score averaged over folds: by `metric` where we have one, else by calling `scorer`."""

    name: str
    folds: list[Fold]
    metric: Metric | None = None
    scorer: Scorer | None = None
    positive: int = 1
    """The number of the class that a two-class metric looks at."""
    y_spread: float = 1.0
    is_gain: bool = False
    """Whether an interaction is scored by its gain over the same model without its top term."""
    request: ScoreRequest | None = None
    """What the scorer is given besides the model, X and y."""

    def evaluate(self, models: FoldModels, members: Members) -> np.ndarray:
        """Each subset's record."""
        values, notes = self.fold_scores(models, members)
        with np.errstate(invalid="ignore"):
            loss, std = self.report(values.mean(axis=0)), values.std(axis=0)
        loss[~np.isfinite(loss)] = np.nan
        return new_scores(len(members), loss, std=std, note=notes)

    def fold_scores(self, models: FoldModels, members: Members) -> FoldOutput:
        """The scores (folds, subsets), and each subset's note."""
        outputs = list(self._each_fold(lambda fold: models.score_fold(members, fold)))
        return FoldOutput(np.array([each.values for each in outputs]), outputs[-1].notes)

    def _each_fold(self, fit: Callable[[int], FoldOutput]) -> Iterator[FoldOutput]:
        """Each fold's values, with the gravest notes so far."""
        notes = np.zeros((), np.uint8)
        for fold in range(len(self.folds)):
            values, new = fit(fold)
            is_unconverged = (notes == Note.UNCONVERGED) | np.equal(new, Note.UNCONVERGED)
            notes = np.where(is_unconverged, Note.UNCONVERGED, np.maximum(notes, new))
            yield FoldOutput(values, notes)

    def measure(self, y: np.ndarray, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """One fold's score for each model, from the values that the metric reads."""
        assert self.metric is not None
        if self.metric.positive is not None:
            y = y == self.positive
            if self.metric.response == "label":
                values = values == self.positive
            elif self.metric.response == "probability":
                values = values[..., self.positive].astype(np.float64, copy=False)
            elif self.positive == 0:
                values = -values
        with np.errstate(all="ignore"):
            return self.metric.function(y, values, weights)

    def test_rows(self, fold: int, rows: Rows) -> tuple[np.ndarray, Rows]:
        """A fold's test rows. For a scorer that takes no weights, they are repeated instead."""
        test = self.folds[fold][1]
        if rows.sample_weight is None or not (
            self.scorer and self.request and self.request.needs_repeats
        ):
            return test, rows[test]
        test = test[repeated_rows(rows.sample_weight[test], f"The scorer {self.name}")]
        return test, replace(rows[test], sample_weight=None)

    def call_scorer(self, fitted: BaseEstimator, X: Table, rows: Rows) -> float:
        """The scorer's verdict on a fitted model, for the `test_rows`."""
        assert self.scorer is not None and self.request is not None
        return self.request.call(self.scorer, fitted, X, rows)

    def on_rows(self, kept: np.ndarray, n_rows: int) -> Self | None:
        """The same for the `kept` rows alone, or None if they leave no fold."""
        folds = restrict_folds(self.folds, kept, n_rows)
        return replace(self, folds=folds) if folds else None

    @property
    def label(self) -> str:
        """A gain is not the score that it is a gain in, so it has a name of its own."""
        return f"{self.name}_gain" if self.is_gain else self.name

    @property
    def n_folds(self) -> int:
        return len(self.folds)

    @property
    def reads_names(self) -> bool:
        module = getattr(self.scorer, "__module__", None) or ""
        return self.scorer is not None and not module.startswith(("sklearn.", "sklearn_fsa."))

    @property
    def tests_top_term(self) -> bool:
        return self.is_gain

    def compare(self, full: np.ndarray, reduced: np.ndarray, n: float) -> np.ndarray:
        full["loss"] -= reduced["loss"]
        return full

    def report(self, loss: np.ndarray) -> np.ndarray:
        """The score as users know it. It is its own inverse."""
        return -loss if self.metric is None or self.metric.greater_is_better else loss

    def tolerance(self, n: float) -> Tolerance:
        """Two exact fits differ by rounding, which has the units of y."""
        power = 0 if self.metric is None else self.metric.y_power
        return Tolerance([0.0, self.y_spread, _ROUNDING_OF_SQUARES * self.y_spread**2][power])

    def columns(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {"score_std": scores["std"]}

    def identity(self) -> list[object]:
        return [self.name, self.folds, self.scorer, self.is_gain]


def restrict_folds(folds: list[Fold], kept: np.ndarray, n_rows: int) -> list[Fold]:
    """The folds in terms of the `kept` rows alone, without those that are left empty."""
    numbers = np.full(n_rows, -1)
    numbers[kept] = np.arange(len(kept))
    renumbered = [(numbers[train], numbers[test]) for train, test in folds]
    remaining = [(train[train >= 0], test[test >= 0]) for train, test in renumbered]
    return [(train, test) for train, test in remaining if len(train) and len(test)]
