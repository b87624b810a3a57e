"""What an engine may offer a swap search: a quick way to rule out most moves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .._data.subsets import Subset

EngineT = TypeVar("EngineT")


class Neighbourhood(NamedTuple):
    """Moves from a subset of k of p units.

    `allowed` is the mask of `Space.moves`.
    """

    subset: Subset
    allowed: np.ndarray

    def split(self, size: int) -> list["Neighbourhood"]:
        """Parts of about `size` moves, or more if there are very many. Each keeps staying put."""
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
        """Every allowed move, with none evaluated."""
        drops, adds = np.nonzero(allowed)
        return cls(drops, adds, np.full(len(drops), np.nan))

    def destinations(self, subset: Subset, n_units: int) -> list[Subset]:
        """Where each move leads from `subset`."""
        remainders = {drop: subset[:drop] + subset[drop + 1 :] for drop in set(self.drops.tolist())}
        return [
            remainders[drop] if add == n_units else tuple(sorted((*remainders[drop], add)))
            for drop, add in zip(self.drops.tolist(), self.adds.tolist(), strict=True)
        ]


class Screen(ABC, Generic[EngineT]):
    """Shortlists the moves of a neighbourhood without evaluating each."""

    is_exact = True
    """Whether a move that it leaves out is certain to lose, and not merely likely to."""
    first_batch = 4
    """How many neighbourhoods can safely be screened at once, before any has been timed."""

    def __init__(self, engine: EngineT) -> None:
        self.engine = engine

    @classmethod
    def supports(cls, engine: EngineT) -> bool:
        """Whether it serves this engine's problem."""
        return True

    def narrows(self, neighbourhood: Neighbourhood) -> bool:
        """Whether to `narrow` it before it is cut into parts."""
        return False

    def narrow(self, neighbourhood: Neighbourhood) -> Neighbourhood:
        """Leave out some moves that lose, in a time that one pass over X sets."""
        return neighbourhood

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        """The pieces in which to screen it, each quick enough for time limits and Ctrl-C."""
        return [neighbourhood]

    @abstractmethod
    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        """The moves that may be the best. Staying put is kept, if it is allowed."""
