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

_WAVES = 0.25, 0.5
"""The shares of the default starts after which the search asks whether it needs the others."""
_ENOUGH_TIMES, _ENOUGH_SHARE = 5, 0.6
"""It does not, if so many of the starts so far, and such a share, reached the best solution."""


def forward_selection(space: Space, evaluator: Evaluator) -> list[Subset]:
    """The subsets that forward selection passes."""
    return swap_search([space.required], Exchanges(space, add=True), evaluator)[0]


@dataclass(frozen=True)
class _RecordedExchanges(Exchanges):
    """Keeps the best move of each subset whose every move was weighed."""

    examined: dict[Subset, Subset | None] = field(default_factory=dict)

    def best_moves(self, states: list[Subset], evaluator: Evaluator) -> list[Subset | None]:
        new = [state for state in states if state not in self.examined]
        moves = dict(zip(new, super().best_moves(new, evaluator), strict=True))
        if not evaluator.monitor.stopped:
            self.examined.update(moves)
        return [moves[state] if state in moves else self.examined[state] for state in states]


@dataclass(frozen=True)
class Run:
    """Each start's path to a subset that no add, drop or swap improves."""

    paths: list[list[Subset]]
    examined: dict[Subset, Subset | None]
    """The subsets whose every move was weighed before time ran out, with the best of each."""
    is_exact: bool
    """Whether the moves that were left out were certain to lose."""

    @classmethod
    def of(
        cls, starts: list[Subset], space: Space, evaluator: Evaluator, after: "Run | None" = None
    ) -> Self:
        """Run the starts. Given an earlier run, they join it and share its work."""
        paths, examined = ([], {}) if after is None else (after.paths, dict(after.examined))
        moves = _RecordedExchanges(space, add=True, drop=True, swap=True, examined=examined)
        paths, screen = paths + swap_search(starts, moves, evaluator), evaluator.engine.screen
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
    runs = [run_starts(space, e, n_starts, initial, seed) for e in evaluators]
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
        unfinished=frozenset(subsets).difference(*(run.examined.keys() & run.ends for run in runs)),
    )


def run_starts(
    space: Space, evaluator: Evaluator, count: int | None, initial: list[Subset], seed: int
) -> Run:
    """Run the user's start, then forward selection's answer, then random ones of its size.

    A product's score says nothing of that with one more factor, so there all are random. With no
    `count`, they come in waves until the best solution has been reached often enough. Only results
    and sizes decide that, and never the clock, so neither the machine nor `n_jobs` can change it.
    """
    engine, starts, size = evaluator.engine, list(initial), space.low
    most = count or engine.n_starts
    goes_forward = not engine.problem.terms.multiplies and most > len(starts)
    if goes_forward and len(forward := forward_selection(space, evaluator)[-1]) >= space.low:
        starts.append(forward)
        most, size = count or max(engine.affordable_starts(forward), len(starts)), len(forward)
    starts += random_subsets(space, size, most - len(starts), seed)
    # An interaction's solutions are wanted for their own sake, and not only the best.
    waves = _WAVES if count is None and goes_forward else ()
    run = Run.of([], space, evaluator)
    for end in [round(share * most) for share in waves]:
        if end >= _ENOUGH_TIMES:
            run = Run.of(starts[len(run.paths) : end], space, evaluator, run)
            if not evaluator.monitor.stopped and _is_settled(run.ends, space, evaluator):
                return run
    return Run.of(starts[len(run.paths) :], space, evaluator, run)


def _is_settled(ends: list[Subset], space: Space, evaluator: Evaluator) -> bool:
    """Whether the best of these ends, or those tied with it, were reached often enough."""
    losses = np.where(space.contains(pack(ends)), evaluator.losses(ends), np.inf)
    if (best := losses.min()) == np.inf:
        return False
    times = np.count_nonzero(losses <= best + evaluator.engine.tolerance(best))
    return bool(times >= max(_ENOUGH_TIMES, _ENOUGH_SHARE * len(ends)))


def random_subsets(space: Space, size: int, count: int, seed: int) -> list[Subset]:
    """Subsets of one size, drawn evenly from the space, or of that and more under a hierarchy.

    There forward selection stops short, wherever a product matters and its lower terms do not.
    """
    generator, sizes = np.random.default_rng(seed), [size] * count
    if space.requires:
        sizes = generator.integers(size, min(space.high, 2 * size + 15) + 1, count).tolist()
    return [space.draw(each, generator) for each in sizes]
