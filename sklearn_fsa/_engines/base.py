"""What every engine takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from .._data.design import Design
from .._data.rows import Rows
from .._data.subsets import Members, Subset
from .._objectives.criteria import Criterion
from .._objectives.cross_validation import Scoring


class Note(IntEnum):
    NONE = 0
    UNCONVERGED = 1
    SEPARATED = 2
    REDUNDANT = 3
    """A unit adds nothing to the span of the others."""


SCORES = np.dtype([("loss", "f8"), ("std", "f8"), ("misfit", "f8"), ("df", "f8"), ("note", "u1")])
"""A model's record. The loss is lower for better models, inf for one that is not eligible, and NaN
for one that failed. `std` is over folds. `misfit` and `df` are those of a criterion."""


def new_scores(n_models: int, loss: Any = np.inf, **fields: Any) -> np.ndarray:
    scores = np.zeros(n_models, SCORES)
    for name, values in {"loss": loss, **fields}.items():
        scores[name] = values
    return scores


@dataclass(frozen=True)
class Problem:
    estimator: Any
    design: Design
    rows: Rows
    scoring: Scoring
    bounds: tuple[np.ndarray, np.ndarray] | None = None
    """The least and the greatest coefficient allowed for each column of the design."""

    @cached_property
    def classes(self) -> np.ndarray:
        return np.unique(self.rows.y)

    @cached_property
    def target(self) -> np.ndarray:
        """y, with a classifier's labels replaced by their numbers."""
        y = self.rows.y
        return np.searchsorted(self.classes, y) if is_classifier(self.estimator) else y

    def breaks_bounds(self, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """For models' padded `columns` (B, k) and their coefficients (B, outputs, k)."""
        assert self.bounds is not None
        lower, upper = (bound[columns][:, None] for bound in self.bounds)
        return (((coef < lower) | (coef > upper)) & (columns >= 0)[:, None]).any(axis=(1, 2))


class Neighbourhood(NamedTuple):
    """Moves from a subset of k of p units.

    `allowed[i, j]`, of shape (k + 1, p + 1), drops the subset's i-th unit and adds unit j.
    The last row drops nothing, and the last column adds nothing.
    """

    subset: Subset
    allowed: np.ndarray

    def split(self, size: int) -> list["Neighbourhood"]:
        """Parts of about `size` moves, or larger if there would be very many. Each may stay."""
        if np.count_nonzero(self.allowed) <= size:
            return [self]
        # Moves that add the same unit stay together, since they may share a fit.
        moves, parts = np.flatnonzero(self.allowed.T), []
        for some in np.array_split(moves, min(len(moves) // size + 1, 256)):
            parts.append(Neighbourhood(self.subset, np.zeros_like(self.allowed)))
            parts[-1].allowed.T.flat[some] = True
            parts[-1].allowed[-1, -1] = self.allowed[-1, -1]
        return parts


class Shortlist(NamedTuple):
    """The moves of a neighbourhood that may be its best, as rows and columns of `allowed`."""

    drops: np.ndarray
    adds: np.ndarray
    loss: np.ndarray
    """NaN where the move has still to be evaluated."""

    @classmethod
    def of_all(cls, allowed: np.ndarray) -> "Shortlist":
        drops, adds = np.nonzero(allowed)
        return cls(drops, adds, np.full(len(drops), np.nan))

    def destinations(self, subset: Subset, n_units: int) -> list[Subset]:
        """Where each move leads from `subset`."""
        remainders = {drop: subset[:drop] + subset[drop + 1 :] for drop in set(self.drops.tolist())}
        return [
            remainders[drop] if add == n_units else tuple(sorted((*remainders[drop], add)))
            for drop, add in zip(self.drops.tolist(), self.adds.tolist(), strict=True)
        ]


class Engine(ABC):
    """Scores subsets of one problem's units. It pickles, and threads may share it."""

    name: str
    prefers: Literal["threads", "processes"] = "threads"
    first_batch = 1
    """How many subsets can safely be evaluated at once, before any has been timed."""
    is_cheap = True
    """Whether evaluating a subset again costs less than keeping track of its record."""
    screens = False
    """Whether it has `screen` for this problem."""
    first_screening = 4
    """How many neighbourhoods can safely be screened at once, before any has been timed."""
    screen_size: int | None = None
    """How many moves to screen at once, if a whole neighbourhood may take too long."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        """Each subset's `SCORES` record. A loss known to be above `cutoff` may be given as inf."""

    def narrows(self, neighbourhood: Neighbourhood) -> bool:
        """Whether to `narrow` it before it is cut into parts."""
        return False

    def narrow(self, neighbourhood: Neighbourhood) -> Neighbourhood:
        """Leave out moves that are certain to lose, in a time that one pass over X sets."""
        raise NotImplementedError

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        """The pieces in which to screen it, each quick enough for time limits and Ctrl-C."""
        return neighbourhood.split(self.screen_size) if self.screen_size else [neighbourhood]

    def screen(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        """Leave out the moves that are certain to lose. Staying put is kept, if it is allowed."""
        raise NotImplementedError

    def failure(self, subset: Subset) -> Exception | None:
        """The error behind this subset's NaN loss, if there was one."""
        return None

    @cached_property
    def magnitude(self) -> float:
        return self.problem.scoring.magnitude(self.problem.rows.total_weight)

    def tolerance(self, loss: Any) -> Any:
        """How far from `loss` another loss may be and still tie with it."""
        return 1e-10 * np.maximum(np.abs(loss), self.magnitude)


class BoundedEngine(Engine):
    """An engine whose models may bound the misfit of their subsets."""

    @property
    def has_bounds(self) -> bool:
        """Whether adding columns is certain not to raise this problem's misfit."""
        scoring = self.problem.scoring
        return isinstance(scoring, Criterion) and scoring.misfit in ("deviance", "rss")

    @property
    @abstractmethod
    def is_full_rank(self) -> bool:
        """Whether all the columns are known to be independent."""

    @abstractmethod
    def largest_misfit(self, loss: Any, sizes: Any, ranks: Any) -> np.ndarray:
        """The misfit above which a model with at least these `ranks` has more than this loss."""

    def evaluate_with_floors(
        self, members: Members, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each model's record, and the least misfit without each of its `dropped` units (B, D).

        Dropping -1 is dropping nothing. A fit that may have stopped short has floors of -inf.
        """
        scores = self.evaluate(members)
        is_sure = (scores["note"] == Note.NONE) & ~np.isnan(scores["loss"])
        floors = np.where(is_sure & np.isfinite(scores["misfit"]), scores["misfit"], -np.inf)
        return scores, np.broadcast_to(floors[:, None], dropped.shape)
