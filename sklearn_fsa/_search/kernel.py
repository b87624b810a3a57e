"""The swap-search kernel."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol, TypeVar

from .cache import BatchCache

State = TypeVar("State", bound=Hashable)


class MoveSet(Protocol[State]):
    def best_moves(self, states: list[State], scorer: Any) -> Sequence[State | None]:
        """For each state, where its best move leads, or None if it should stay."""


def swap_search(starts: Sequence[State], moves: MoveSet[State], scorer: Any) -> list[list[State]]:
    """From each start, make the best improving move until none is left. Return the states passed.

    The starts move in lockstep, so that their candidates are scored together, and paths that meet
    share the rest of their work.
    """
    following = BatchCache[State, State | None](lambda states: moves.best_moves(states, scorer))
    moving = paths = [[start] for start in starts]
    while moving:
        steps = following.get([path[-1] for path in moving], default=None)
        # Near-ties could lead round in a circle, so no state is entered twice.
        advancing = [
            (path, step)
            for path, step in zip(moving, steps, strict=True)
            if step is not None and step not in path
        ]
        for path, step in advancing:
            path.append(step)
        moving = [path for path, _ in advancing]
    return paths
