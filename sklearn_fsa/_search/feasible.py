"""The feasible solutions algorithm: swap searches from many starts."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._data.subsets import Space, Subset
from .exchanges import Exchanges
from .kernel import swap_search
from .scorer import Scorer


def forward_selection(space: Space, scorer: Scorer) -> list[Subset]:
    """The subsets that forward selection passes."""
    return swap_search([space.required], Exchanges(space, add=True), scorer)[0]


@dataclass(frozen=True)
class _RecordedExchanges(Exchanges):
    examined: set[Subset] = field(default_factory=set)

    def best_moves(self, states: list[Subset], scorer: Scorer) -> list[Subset | None]:
        moves = super().best_moves(states, scorer)
        if not scorer.monitor.stopped:
            self.examined.update(states)
        return moves


@dataclass(frozen=True)
class Run:
    """Each start's path to a subset that no add, drop or swap improves."""

    paths: list[list[Subset]]
    examined: set[Subset]
    """The subsets whose every move was weighed before time ran out."""

    @classmethod
    def of(cls, starts: list[Subset], space: Space, scorer: Scorer) -> Self:
        moves = _RecordedExchanges(space, add=True, drop=True, swap=True)
        return cls(swap_search(starts, moves, scorer), moves.examined)

    @property
    def ends(self) -> list[Subset]:
        return [path[-1] for path in self.paths]

    @property
    def solutions(self) -> set[Subset]:
        """The ends that no move improves."""
        return self.examined.intersection(self.ends)

    def first_is_feasible(self) -> bool | None:
        start, *moves = self.paths[0]
        return not moves if start in self.examined else None


def random_subsets(space: Space, size: int, count: int, seed: int) -> list[Subset]:
    generator = np.random.default_rng(seed)
    forced, free = space.whole
    draws = (generator.choice(free, size - len(forced), space.repeats) for _ in range(count))
    return [tuple(sorted([*forced, *draw.tolist()])) for draw in draws]
