"""The swap-search kernel."""

from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar

from .cache import BatchCache

State = TypeVar("State", bound=Hashable)
Judge = TypeVar("Judge", contravariant=True)
"""What a move set asks for scores."""


class MoveSet(Protocol[State, Judge]):
    """Knows the moves from a state, and picks the best."""

    def best_moves(self, states: list[State], evaluator: Judge) -> Sequence[State | None]:
        """For each state, where its best move leads, or None if it should stay."""


def swap_search(
    starts: Sequence[State], moves: MoveSet[State, Judge], evaluator: Judge
) -> list[list[State]]:
    """From each start, make the best improving move until none is left. Return the states passed.

    The starts move in lockstep, so that their candidates are scored together, and paths that meet
    share the rest of their work.
    """
    following = BatchCache[State, State | None](lambda states: moves.best_moves(states, evaluator))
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
