"""Score subsets for a search: through the cache, in parallel, and against the clock."""

import math
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from .._data.subsets import Members, Subset, pack, unpack
from .._engines.base import SCORES, Engine, Neighbourhood, Note, Shortlist, new_scores
from .._runtime.monitor import Monitor
from .._runtime.parallel import Pace, Workers
from .cache import BatchCache

_UNSCORED = new_scores(1)[0].item()


class Failures:
    """Counts the candidates whose loss is NaN, and remembers one."""

    def __init__(self) -> None:
        self.count = 0
        self.example: Subset = ()

    def note(self, members: Members, scores: np.ndarray) -> None:
        failed = members[np.isnan(scores["loss"])]
        if len(failed) and not self.example:
            self.example = unpack(failed[-1:])[0]
        self.count += len(failed)

    def merge(self, other: "Failures") -> None:
        self.count, self.example = self.count + other.count, self.example or other.example


def eligible_loss(scores: np.ndarray, allows_redundant: bool) -> np.ndarray:
    """The losses, with inf for subsets that failed or are padded by a redundant unit."""
    is_excluded = np.isnan(scores["loss"]) | (
        (scores["note"] == Note.REDUNDANT) & (not allows_redundant)
    )
    return np.where(is_excluded, np.inf, scores["loss"])


class Scorer:
    """An engine, for the length of one fit."""

    def __init__(self, workers: Workers, monitor: Monitor) -> None:
        self.engine: Engine = workers.shared
        self.workers, self.monitor = workers, monitor
        self.failures = Failures()
        self.allows_redundant = False
        """Set once the smallest allowed size proves to be more than the columns' rank."""
        self._cache = BatchCache(self._evaluate)
        self._best_loss = math.inf
        self._evaluating = Pace(self.engine.first_batch)
        self._narrowing, self._screening = Pace(), Pace(self.engine.first_screening)

    def scores(self, subsets: Sequence[Subset]) -> np.ndarray:
        """Each subset's record. Those that there was no time for have an infinite loss."""
        return np.array(self._cache.get(subsets, _UNSCORED), dtype=SCORES)

    def losses(self, subsets: Sequence[Subset]) -> np.ndarray:
        return eligible_loss(self.scores(subsets), self.allows_redundant)

    def final_scores(self, subsets: Sequence[Subset]) -> np.ndarray:
        """Records to report. Past the deadline, they are computed only until one is eligible."""
        if self.engine.is_cheap and (self.engine.screens or not self.monitor.stopped):
            # Afresh and in one batch, so that not even their last digits depend on the schedule.
            return self.engine.evaluate(pack(subsets))
        scores = self.scores(subsets)
        for place, subset in enumerate(subsets if self.monitor.stopped else ()):
            if np.isfinite(scores["loss"]).any():
                break
            scores[place] = self.engine.evaluate(pack([subset]))[0]
        return scores

    def _evaluate(self, subsets: list[Subset]) -> list[Any]:
        members = pack(subsets)
        records: list[Any] = []
        for scores in self.workers.in_batches(
            _evaluate, members, self._evaluating, self.monitor.deadline
        ):
            self.failures.note(members[len(records) :][: len(scores)], scores)
            records += scores.tolist()
            self.monitor.count(len(scores))
        if len(records) < len(subsets):
            self.monitor.stopped = True
        return records

    def screen(self, neighbourhoods: list[Neighbourhood]) -> list[Shortlist]:
        """Each neighbourhood's shortlist. One that there was no time for lists its first move."""
        if not self.engine.screens:
            return [Shortlist.of_all(allowed) for _, allowed in neighbourhoods]
        neighbourhoods = self._narrowed(neighbourhoods)
        splits = [self.engine.parts(each) for each in neighbourhoods]
        if all(len(parts) == 1 for parts in splits):
            return self._screen_each(neighbourhoods)
        found = iter(self._screen_each([part for parts in splits for part in parts]))
        columns = (zip(*islice(found, len(parts)), strict=True) for parts in splits)
        return [Shortlist(*map(np.concatenate, each)) for each in columns]

    def _narrowed(self, neighbourhoods: list[Neighbourhood]) -> list[Neighbourhood]:
        places = [place for place, each in enumerate(neighbourhoods) if self.engine.narrows(each)]
        wide, narrowed = [neighbourhoods[place] for place in places], list(neighbourhoods)
        batches = self.workers.in_batches(_narrow, wide, self._narrowing, self.monitor.deadline)
        for index, each in enumerate(chain.from_iterable(batches)):
            self.monitor.count(int(np.count_nonzero(wide[index].allowed & ~each.allowed)))
            narrowed[places[index]] = each
        return narrowed

    def _screen_each(self, neighbourhoods: list[Neighbourhood]) -> list[Shortlist]:
        shortlists: list[Shortlist] = []
        for batch in self.workers.in_batches(
            _screen, neighbourhoods, self._screening, self.monitor.deadline
        ):
            for shortlist in batch:
                allowed = neighbourhoods[len(shortlists)].allowed
                self.monitor.count(int(np.count_nonzero(allowed) - np.isnan(shortlist.loss).sum()))
                shortlists.append(shortlist)
        for _, allowed in neighbourhoods[len(shortlists) :]:
            self.monitor.stopped = True
            shortlists.append(Shortlist(*(part[:1] for part in Shortlist.of_all(allowed))))
        return shortlists

    def report(self, loss: float) -> None:
        """Show this loss as the best so far, if it is."""
        if loss < self._best_loss:
            self._best_loss = loss
            self.monitor.best = float(self.engine.problem.scoring.report(loss))


def _evaluate(engine: Engine, members: Members) -> np.ndarray:
    return engine.evaluate(members)


def _narrow(engine: Engine, neighbourhoods: list[Neighbourhood]) -> list[Neighbourhood]:
    return [engine.narrow(each) for each in neighbourhoods]


def _screen(engine: Engine, neighbourhoods: list[Neighbourhood]) -> list[Shortlist]:
    return engine.screen(neighbourhoods)
