"""The feasible solutions algorithm: swap searches from many starts."""

import numpy as np

from .._data.subsets import Space, Subset
from .exchanges import Exchanges
from .kernel import swap_search
from .scorer import Scorer


def forward_selection(space: Space, scorer: Scorer) -> list[Subset]:
    """The subsets that forward selection passes."""
    return swap_search([space.required], Exchanges(space, add=True), scorer)[0]


def improve(starts: list[Subset], space: Space, scorer: Scorer) -> list[list[Subset]]:
    """Each start's path to a subset that no add, drop or swap improves."""
    return swap_search(starts, Exchanges(space, add=True, drop=True, swap=True), scorer)


def random_subsets(space: Space, size: int, count: int, seed: int) -> list[Subset]:
    generator = np.random.default_rng(seed)
    forced, free = space.whole
    draws = (generator.choice(free, size - len(forced), space.repeats) for _ in range(count))
    return [tuple(sorted([*forced, *draw.tolist()])) for draw in draws]
