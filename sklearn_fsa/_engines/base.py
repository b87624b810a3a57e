"""The interface of every engine, and what those of one kind of objective share."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Generic, Literal

import numpy as np

from .._data.subsets import Box, Members, Space, Subset, pack
from .._models.families import Response
from .._objectives.base import Note, Tolerance, new_scores
from .._objectives.criteria import Complexity, Counts, Criterion, Sample
from .._objectives.cross_validation import CrossValidation, FoldOutput
from .._problem.problem import ObjectiveT, Problem
from .brancher import Brancher
from .redundancy import Redundancy
from .screen import Screen


class Engine(ABC, Generic[ObjectiveT]):
    """Scores subsets of one problem's units. It pickles, and threads may share it."""

    name: str
    prefers: Literal["threads", "processes"] = "threads"
    first_batch = 1
    """How many subsets can safely be evaluated at once, before any has been timed."""
    is_cheap = True
    """Whether evaluating a subset again costs less than keeping track of its record."""
    n_starts = 20
    """How many starts of a swap search it can afford by default."""
    screen_type: type[Screen] | None = None
    brancher_type: type[Brancher] | None = None

    def __init__(self, problem: Problem[ObjectiveT]) -> None:
        self.problem, self.objective = problem, problem.objective

    @classmethod
    def supports(cls, problem: Problem[ObjectiveT]) -> bool:
        """Whether it gives the estimator's own scores for this problem."""
        return True

    @abstractmethod
    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        """Each subset's `SCORES` record. A loss known to be above `cutoff` may be given as inf."""

    def affordable_starts(self, typical: Subset) -> int:
        """How many of `n_starts` it can afford where solutions are about as large as this one."""
        return self.n_starts

    def failure(self, subset: Subset) -> Exception | None:
        """The error behind this subset's NaN loss, if there was one."""
        return None

    @cached_property
    def tolerance(self) -> Tolerance:
        """The width of a tie."""
        return self.objective.tolerance(self.problem.rows.total_weight)

    @cached_property
    def redundancy(self) -> Redundancy:
        """What finds the models' ranks."""
        return Redundancy(self.problem)

    @cached_property
    def screen(self) -> Screen | None:
        """What shortlists a swap search's moves, if anything does."""
        return None if self.screen_type is None else self.screen_type(self)

    @cached_property
    def brancher(self) -> Brancher | None:
        """What prunes an exact search, if anything does."""
        return None if self.brancher_type is None else self.brancher_type(self)


class BoundedEngine(Engine[Criterion]):
    """An engine under a criterion, whose models may bound the misfit of their subsets."""

    @property
    @abstractmethod
    def sample(self) -> Sample:
        """What the criterion needs to know of the rows."""

    @abstractmethod
    def complexity(self, sizes: Counts, ranks: Counts) -> Complexity:
        """The parameters of models with so many units, whose columns have these ranks."""

    @property
    @abstractmethod
    def is_full_rank(self) -> bool:
        """Whether all the columns are known to be independent."""

    @property
    def has_bounds(self) -> bool:
        """Whether adding columns is certain not to raise this problem's misfit."""
        return self.objective.misfit.is_monotone

    def loss(self, misfit: Counts, sizes: Counts, ranks: Counts) -> np.ndarray:
        """The loss of such models."""
        return self.objective.loss(self.sample, misfit, self.complexity(sizes, ranks))

    def scores(self, misfit: np.ndarray, sizes: Counts, ranks: Counts) -> np.ndarray:
        """Their records."""
        df = self.complexity(sizes, ranks).df
        return new_scores(len(misfit), self.loss(misfit, sizes, ranks), misfit=misfit, df=df)

    def max_misfit(self, loss: Counts, sizes: Counts, ranks: Counts) -> np.ndarray:
        """The misfit above which a model with at least these `ranks` has more than this loss."""
        return self.objective.max_misfit(self.sample, loss, self.complexity(sizes, ranks))

    def least_loss(self, misfit: float, space: Space, box: Box) -> float:
        """A lower bound for a box in which no misfit is lower."""
        sizes = len(box.forced) + np.array(space.room(box))
        with np.errstate(all="ignore"):
            losses = self.loss(misfit, sizes, self.least_ranks(sizes))
        return float(np.fmin.reduce(losses, initial=np.inf))

    def least_ranks(self, sizes: np.ndarray) -> np.ndarray:
        """Each unit of an eligible subset adds to its rank, unless a product needs that unit."""
        return np.maximum(sizes - self._n_idle, 0)

    @cached_property
    def _n_idle(self) -> int:
        """The most needed units that can add nothing: the nullity of all their columns."""
        design = self.problem.design
        if not design.requires or self.is_full_rank:
            return 0
        needed = tuple(sorted({lower for _, lower in design.requires}))
        (rank,), _ = self.redundancy.ranks(pack([needed]))
        return min(len(needed), int(len(design.model_columns(needed)) - rank))

    def evaluate_with_bounds(
        self, members: Members, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each model's record, and the least misfit without each of its `dropped` units (B, D).

        Dropping -1 is dropping nothing. A fit that may have stopped short has bounds of -inf.
        """
        scores = self.evaluate(members)
        is_sure = (scores["note"] == Note.NONE) & ~np.isnan(scores["loss"])
        bounds = np.where(is_sure & np.isfinite(scores["misfit"]), scores["misfit"], -np.inf)
        return scores, np.broadcast_to(bounds[:, None], dropped.shape)


class FoldEngine(Engine[CrossValidation]):
    """An engine under cross-validation. It fits one fold at a time, as the objective asks."""

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        return self.objective.evaluate(self, members)

    @abstractmethod
    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        """Each model's predictions for the fold's test rows."""

    def score_fold(self, members: Members, fold: int) -> FoldOutput:
        """Each model's score on the fold's test rows."""
        assert self.objective.metric is not None
        values, notes = self.predict_fold(members, fold, self.objective.metric.response)
        return FoldOutput(self.measure(fold, values), notes)

    def measure(self, fold: int, values: np.ndarray) -> np.ndarray:
        """The metric of each model's predictions for the fold's test rows."""
        test, weights = self.objective.folds[fold][1], self.problem.rows.sample_weight
        weights = None if weights is None else weights[test]
        return self.objective.measure(self.problem.target[test], values, weights)
