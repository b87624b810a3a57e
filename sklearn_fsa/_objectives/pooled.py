"""The objective of phalanxes: one ranking of all the rows, each by a model that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.subsets import Members
from .._numerics import in_blocks
from .base import new_scores
from .cross_validation import CrossValidation, FoldModels, FoldOutput

_MOST_SIMULATED = 1 << 16
"""The most rows of one class that weights are expanded to."""


class Chance(NamedTuple):
    """The gains of random rankings."""

    median: float
    critical: float


@dataclass(frozen=True, kw_only=True)
class PooledRanking(CrossValidation):
    """A metric of the held-out probabilities of all folds together. A *gain* is minus a loss."""

    is_rare: np.ndarray
    weights: np.ndarray | None
    is_out_of_bag: bool
    """If so, there is one fold of every row, which a forest predicts from its other trees."""

    @property
    def n_folds(self) -> int:
        return 0 if self.is_out_of_bag else len(self.folds)

    @cached_property
    def is_tested(self) -> np.ndarray:
        """For each row, whether it has a held-out probability."""
        return np.isin(np.arange(len(self.is_rare)), np.concatenate([t for _, t in self.folds]))

    def evaluate(self, models: FoldModels, members: Members) -> np.ndarray:
        blocks = in_blocks(len(members), len(self.is_rare))
        gains = [self.gains(self.probabilities(models, members[block])) for block in blocks]
        return new_scores(len(members), -np.concatenate(gains))

    def probabilities(self, models: FoldModels, members: Members) -> np.ndarray:
        """Each row's held-out probability of the rare class, or NaN: (subsets, rows)."""

        def predict(fold: int) -> FoldOutput:
            return models.predict_fold(members, fold, "probability")

        probabilities = np.full((len(members), len(self.is_rare)), np.nan)
        for (_, test), (values, _) in zip(self.folds, self._each_fold(predict), strict=True):
            probabilities[:, test] = values[..., self.positive]
        return probabilities

    def gains(self, probabilities: np.ndarray) -> np.ndarray:
        """The gain of each row of probabilities."""
        tested = self.is_tested
        weights = None if self.weights is None else self.weights[tested]
        return self._gains(self.is_rare[tested], probabilities[:, tested], weights)

    def chance(
        self, alpha: float, n_simulations: int, seed: int, must_stop: Callable[[], bool]
    ) -> Chance:
        """Rank the tested rows at random. A row of weight k is k rows, each ranked by itself."""
        is_rare = self.is_rare[self.is_tested]
        n_rows = np.bincount(is_rare)
        totals = np.bincount(
            is_rare, None if self.weights is None else self.weights[self.is_tested]
        )
        counts = np.maximum(n_rows, np.minimum(totals.round(), _MOST_SIMULATED)).astype(np.intp)
        is_rare = np.repeat([False, True], counts)
        weights = None if (totals == counts).all() else np.repeat(totals / counts, counts)
        generator, gains = np.random.default_rng(seed), np.empty(n_simulations)
        for block in in_blocks(n_simulations, len(is_rare)):
            if block.start and must_stop():
                gains = gains[: block.start]
                break
            rankings = generator.random((len(gains[block]), len(is_rare)))
            gains[block] = self._gains(is_rare, rankings, weights)
        return Chance(*np.quantile(gains, [0.5, alpha]))

    def _gains(
        self, is_rare: np.ndarray, rankings: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        assert self.metric is not None
        return -self.report(self.metric.function(is_rare, rankings, weights))
