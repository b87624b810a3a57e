"""The feasible solutions algorithm: swap searches from many starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._data.subsets import Space, Subset, pack
from .evaluator import Evaluator
from .exchanges import Exchanges
from .kernel import swap_search
from .ranking import rank_found
from .result import SearchResult


def forward_selection(space: Space, evaluator: Evaluator) -> list[Subset]:
    """The subsets that forward selection passes."""
    return swap_search([space.required], Exchanges(space, add=True), evaluator)[0]


@dataclass(frozen=True)
class _RecordedExchanges(Exchanges):
    """Notes the subsets whose every move was weighed."""

    examined: set[Subset] = field(default_factory=set)

    def best_moves(self, states: list[Subset], evaluator: Evaluator) -> list[Subset | None]:
        moves = super().best_moves(states, evaluator)
        if not evaluator.monitor.stopped:
            self.examined.update(states)
        return moves


@dataclass(frozen=True)
class Run:
    """Each start's path to a subset that no add, drop or swap improves."""

    paths: list[list[Subset]]
    examined: set[Subset]
    """The subsets whose every move was weighed before time ran out."""
    is_exact: bool
    """Whether the moves that were left out were certain to lose."""

    @classmethod
    def of(cls, starts: list[Subset], space: Space, evaluator: Evaluator) -> Self:
        """Run the starts."""
        moves = _RecordedExchanges(space, add=True, drop=True, swap=True)
        paths, screen = swap_search(starts, moves, evaluator), evaluator.engine.screen
        return cls(paths, moves.examined, screen is None or screen.is_exact)

    @property
    def ends(self) -> list[Subset]:
        """Where each start stopped."""
        return [path[-1] for path in self.paths]

    def first_is_feasible(self) -> bool | None:
        """Whether no move improves the first start, or None if that is not known."""
        start, *moves = self.paths[0]
        return not moves if start in self.examined and (moves or self.is_exact) else None


@dataclass(frozen=True)
class FeasibleResult(SearchResult):
    """The subsets are those where starts ended."""

    runs: list[Run]
    """One for each objective."""
    end_losses: list[np.ndarray]
    """For each run, the loss of each start's end, by that run's objective."""
    times: list[int]
    """How many starts reached each subset."""


def feasible_search(
    space: Space,
    evaluators: Sequence[Evaluator],
    n_starts: int | None,
    initial: list[Subset],
    seed: int,
) -> FeasibleResult:
    """Run the starts under each evaluator, and rank all their ends by the first."""
    runs = [Run.of(_starts(space, e, n_starts, initial, seed), space, e) for e in evaluators]
    times = Counter(end for run in runs for end in run.ends)
    (deciding, *others), ends = evaluators, list(times)
    scores = deciding.final_scores(ends)
    order = rank_found(pack(ends), scores, space.contains(pack(ends)), deciding.engine.tolerance)
    subsets, loss_of = (
        [ends[place] for place in order],
        dict(zip(ends, scores["loss"], strict=True)),
    )
    end_losses = [np.array([loss_of[end] for end in runs[0].ends])]
    end_losses += [
        e.final_scores(run.ends)["loss"] for e, run in zip(others, runs[1:], strict=True)
    ]
    return FeasibleResult(
        subsets,
        scores[order],
        deciding.failures,
        runs,
        end_losses,
        [times[subset] for subset in subsets],
        unfinished=frozenset(subsets).difference(*(run.examined & {*run.ends} for run in runs)),
    )


def _starts(
    space: Space, evaluator: Evaluator, count: int | None, initial: list[Subset], seed: int
) -> list[Subset]:
    """The user's, then forward selection's answer, then random ones of its size.

    A product's score says nothing of that with one more factor, so there all are random.
    """
    count, starts, size = count or evaluator.engine.n_starts, list(initial), space.low
    goes_forward = not evaluator.engine.problem.terms.multiplies and count > len(starts)
    if goes_forward and len(forward := forward_selection(space, evaluator)[-1]) >= space.low:
        starts.append(forward)
        size = len(forward)
    return starts + random_subsets(space, size, count - len(starts), seed)


def random_subsets(space: Space, size: int, count: int, seed: int) -> list[Subset]:
    """Subsets of one size, drawn evenly from the space."""
    generator = np.random.default_rng(seed)
    return [space.draw(size, generator) for _ in range(count)]
