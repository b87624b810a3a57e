"""Score subsets for any search: through the cache, in parallel, and against the clock."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from .._data.subsets import Members, Subset, pack
from .._engines.base import Engine
from .._engines.screen import Neighbourhood, Shortlist
from .._objectives.base import SCORES, new_scores
from .._runtime.monitor import Monitor
from .._runtime.parallel import Pace, Workers
from .cache import BatchCache
from .ranking import eligible_loss
from .result import Failures

_UNSCORED = new_scores(1)[0].item()
_GRACE = 0.5
"""Seconds past the deadline for scoring the subsets that will be reported."""


class Evaluator:
    """An engine, for the length of one fit."""

    def __init__(self, workers: Workers, monitor: Monitor) -> None:
        self.engine: Engine = workers.shared
        self.workers, self.monitor = workers, monitor
        self.failures = Failures()
        self._cache = BatchCache(self._evaluate)
        self._best_loss = math.inf
        self._evaluating, self._narrowing = Pace(self.engine.first_batch), Pace()
        self._screening: Pace | None = None

    @property
    def screens(self) -> bool:
        """Whether the engine has a screen. Asking does not build it."""
        return self.engine.screen_type is not None

    def scores(self, subsets: Sequence[Subset]) -> np.ndarray:
        """Each subset's record. Those that there was no time for have an infinite loss."""
        return np.array(self._cache.get(subsets, _UNSCORED), dtype=SCORES)

    def losses(self, subsets: Sequence[Subset]) -> np.ndarray:
        """Their losses, with inf for those that failed or are redundant."""
        return eligible_loss(self.scores(subsets))

    def final_scores(self, subsets: Sequence[Subset]) -> np.ndarray:
        """Records to report. Past the deadline, they are computed only until one is eligible."""
        if self.engine.is_cheap and not self.monitor.stopped:
            # Afresh and in one batch, so that not even their last digits depend on the schedule.
            return self.engine.evaluate(pack(subsets))
        scores, done = self.scores(subsets), 0
        # A screen keeps no records, so its search gets a little longer to make them.
        until = self.monitor.elapsed + _GRACE * (self.engine.is_cheap and self.screens)
        while self.monitor.stopped and done < len(subsets):
            is_late = self.monitor.elapsed >= until
            if is_late and np.isfinite(scores["loss"]).any():
                break
            batch = slice(done, done + (1 if is_late else done + 1))
            scores[batch], done = self.engine.evaluate(pack(subsets[batch])), batch.stop
        return scores

    def in_batches(
        self, function: Callable[[Engine, Members], np.ndarray], subsets: Sequence[Subset]
    ) -> Iterator[tuple[Members, np.ndarray]]:
        """Share out a function that fits the subsets, and yield its results until time is up."""
        members, done = pack(subsets), 0
        for found in self.workers.in_batches(
            function, members, self._evaluating, self.monitor.deadline
        ):
            yield members[done : done + len(found)], found
            done += len(found)
            self.monitor.count(len(found))
        if done < len(subsets):
            self.monitor.stopped = True

    def _evaluate(self, subsets: list[Subset]) -> Iterator[tuple]:
        for members, scores in self.in_batches(_evaluate, subsets):
            self.failures.note(members, scores)
            yield from scores.tolist()

    def shortlists(self, neighbourhoods: list[Neighbourhood]) -> list[Shortlist]:
        """Each neighbourhood's shortlist. One that there was no time for lists its first move."""
        if (screen := self.engine.screen) is None:
            return [Shortlist.of_all(allowed) for _, allowed in neighbourhoods]
        self._screening = pace = self._screening or Pace(screen.first_batch)
        wide = [place for place, each in enumerate(neighbourhoods) if screen.narrows(each)]
        splits = [screen.parts(each) for each in self._narrowed(neighbourhoods, wide)]
        found = self._screen_each([part for parts in splits for part in parts], pace)
        if len(found) == len(splits):
            return found
        remaining = iter(found)
        columns = (zip(*islice(remaining, len(parts)), strict=True) for parts in splits)
        return [Shortlist(*map(np.concatenate, each)) for each in columns]

    def _narrowed(
        self, neighbourhoods: list[Neighbourhood], places: list[int]
    ) -> list[Neighbourhood]:
        wide, narrowed = [neighbourhoods[place] for place in places], list(neighbourhoods)
        batches = self.workers.in_batches(_narrow, wide, self._narrowing, self.monitor.deadline)
        for index, each in enumerate(chain.from_iterable(batches)):
            self.monitor.count(int(np.count_nonzero(wide[index].allowed & ~each.allowed)))
            narrowed[places[index]] = each
        return narrowed

    def _screen_each(self, neighbourhoods: list[Neighbourhood], pace: Pace) -> list[Shortlist]:
        shortlists: list[Shortlist] = []
        for batch in self.workers.in_batches(
            _shortlist, neighbourhoods, pace, self.monitor.deadline
        ):
            for shortlist in batch:
                allowed = neighbourhoods[len(shortlists)].allowed
                self.monitor.count(int(np.count_nonzero(allowed) - np.isnan(shortlist.loss).sum()))
                shortlists.append(shortlist)
        for _, allowed in neighbourhoods[len(shortlists) :]:
            self.monitor.stopped = True
            shortlists.append(Shortlist(*(part[:1] for part in Shortlist.of_all(allowed))))
        return shortlists

    def report(self, loss: float, subset: Subset) -> None:
        """Show this subset as the best so far, if it is."""
        if loss < self._best_loss:
            self._best_loss = loss
            (self.monitor.best_features,) = self.engine.problem.terms.features([subset])
            self.monitor.best = float(self.engine.objective.report(np.array(loss)))


def _evaluate(engine: Engine, members: Members) -> np.ndarray:
    return engine.evaluate(members)


def _narrow(engine: Engine, neighbourhoods: list[Neighbourhood]) -> list[Neighbourhood]:
    assert engine.screen is not None
    return list(map(engine.screen.narrow, neighbourhoods))


def _shortlist(engine: Engine, neighbourhoods: list[Neighbourhood]) -> list[Shortlist]:
    assert engine.screen is not None
    return engine.screen.shortlist(neighbourhoods)
