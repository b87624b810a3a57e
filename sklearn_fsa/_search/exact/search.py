"""Share out an exact search, a slice of time at a time, and keep its books."""

import copy
import math
from dataclasses import replace

from ..._data.subsets import Box, pack
from ..._engines.base import Shortlist
from ..._engines.least_squares.engine import LeastSquaresEngine
from ..._runtime.parallel import SLICE, Pace
from ..exchanges import Exchanges
from ..feasible import Run, forward_selection
from ..kernel import swap_search
from ..scorer import Scorer
from .checkpoint import Checkpoint
from .explore import Task, as_boxes, explore, for_travel, is_pruned
from .top_list import TopList
from .walk import Walk

_SAMPLE_SECONDS = 0.5
_FEW_UNITS = 100


class ExactSearch:
    """Fills `top`. A search that is projected to pass `most_seconds` without bounds is refused."""

    def __init__(
        self,
        scorer: Scorer,
        top: TopList,
        checkpoint: Checkpoint | None,
        most_seconds: float = math.inf,
    ) -> None:
        self.scorer, self.top = scorer, top
        self.checkpoint, self.most_seconds = checkpoint, most_seconds
        self.space, self.engine, self.monitor = top.space, scorer.engine, scorer.monitor
        self.n_subsets = self.space.count(self.space.whole)
        self.pending: list[Box | Walk] = [self.space.whole]
        self._saved: tuple[TopList, list[Box]] | None = None
        self._pace = Pace(self.engine.first_batch)

    def run(self) -> None:
        self.monitor.completed = self._completed
        if self.checkpoint is not None and self.checkpoint.exists():
            self.pending = [*self.checkpoint.load(self.top, self.engine.tolerance)]
        else:
            self._refuse_if_hopeless()
            self._save(now=True)
            self._find_incumbents()
        self._work()
        found_nothing = not (len(self.top.scores) or self.pending)
        if found_nothing and self.top.saw_redundant and not self.top.allows_redundant:
            # No subset of an allowed size is free of redundant units.
            self.top.allows_redundant, self.pending = True, [self.space.whole]
            self._work()
        self.scorer.allows_redundant = self.top.allows_redundant
        self.scorer.failures.merge(self.top.failures)

    def _completed(self) -> float:
        return max(0.0, 1 - sum(map(self.space.count, as_boxes(self.pending))) / self.n_subsets)

    def _refuse_if_hopeless(self) -> None:
        if self.most_seconds == math.inf:
            return
        if not is_pruned(self.engine, self.top, self.space.whole):
            seconds = self._time_enumeration()
        elif isinstance(self.engine, LeastSquaresEngine):
            from .trees import least_seconds

            seconds = least_seconds(self.engine, self.space)
        else:
            return
        if (seconds := seconds / self.scorer.workers.n_workers) > self.most_seconds:
            raise ValueError(
                f"Searching all {spell(self.n_subsets)} subsets would take about "
                f"{_duration(seconds)}. Lower n_features_to_select, use FeasibleSolutionSelector, "
                "or allow it with max_time=None, a number of seconds or a checkpoint."
            )

    def _time_enumeration(self) -> float:
        """Begin the search, and project its length. The first batch may compile: it is untimed."""
        self._round(0.0)
        started, before = self.monitor.elapsed, self.top.n_evaluations
        while self.pending and self.monitor.elapsed < started + _SAMPLE_SECONDS:
            self._round(0.0)
        if not self.pending:
            return 0.0
        rate = max(self.top.n_evaluations - before, 1) / (self.monitor.elapsed - started)
        return min(sum(map(self.space.count, as_boxes(self.pending))), 10**300) / rate

    def _find_incumbents(self) -> None:
        """Good subsets early make bounds bite, and a search that is cut short worth having."""
        space, scorer = self.space, self.scorer
        if prunes := is_pruned(self.engine, self.top, space.whole):
            if self.n_subsets < 1000 * max(self.top.n_best, 10):
                return
        elif self.monitor.deadline == math.inf or self.most_seconds < math.inf or not self.pending:
            return
        if self.top.per_size or self.top.n_best > 1:
            # Forward selection goes on past its best, for subsets of every size.
            longest = replace(space, low=space.high if self.top.per_size else space.low)
            found = swap_search([space.required], Exchanges(longest, add=True), scorer)[0]
        else:
            found = forward_selection(space, scorer)
        if not self.top.per_size:
            found += Run.of(found[-1:], space, scorer).paths[0]
            if prunes and self.top.n_best > 1 and space.n_units <= _FEW_UNITS:
                # The runners-up are mostly a unit away from the best.
                allowed = Exchanges(space, add=True, drop=True).allowed(found[-1])
                found += Shortlist.of_all(allowed).destinations(found[-1], space.n_units)
        scorer.allows_redundant = scorer.allows_redundant and not self.top.per_size
        self.top.allows_redundant = scorer.allows_redundant
        found = [subset for subset in dict.fromkeys(found) if len(subset) >= space.low]
        self.top.offer(pack(found), scorer.final_scores(found), self.engine.tolerance)

    def _work(self) -> None:
        try:
            while self.pending and not (len(self.top.scores) and self.monitor.must_stop()):
                self._round(min(SLICE, self.monitor.remaining))
                self._save()
                if self.pending and self.monitor.remaining < -1:
                    self.monitor.stopped = True
                    break
        finally:
            self._save(now=True)

    def _round(self, seconds: float) -> None:
        workers, top = self.scorer.workers, self.top
        is_shared = seconds > 0 and workers.are_worthwhile(self._seconds_ahead())
        if workers.n_workers > 1 and not is_shared:
            seconds /= 4  # The other workers should not have to wait long.
        shares = self._deal(workers.n_workers) if is_shared else [self.pending]
        keeps_walks = workers.shares_memory or not is_shared
        if not keeps_walks:
            shares = [for_travel(share) for share in shares]
        tasks = [
            Task(share, top.fork(), copy.copy(self._pace), seconds, keeps_walks) for share in shares
        ]
        if self.checkpoint is not None:
            # Walks change as they go, so an interrupt saves this instead.
            self._saved = top.fork(), as_boxes(self.pending)
        done = (
            list(workers.run(explore, tasks)) if is_shared else [workers.run_here(explore, *tasks)]
        )
        before = top.n_evaluations
        for task in done:
            top.join(task.top, self.engine.tolerance)
        longest = max(len(task.pending) for task in done)
        self.pending = [
            t.pending[-i] for i in range(longest, 0, -1) for t in done if i <= len(t.pending)
        ]
        self._pace, self._saved = done[0].pace, None
        if len(top.scores):
            self.scorer.report(top.scores["loss"][0])
        self.monitor.count(top.n_evaluations - before)

    def _seconds_ahead(self) -> float:
        """Only slow models are sure to take long, since bounds may yet skip the quick ones."""
        each = self._pace.seconds_each
        return each * min(self.n_subsets - self.top.n_evaluations, 10**9) if each > 1e-4 else 0.0

    def _deal(self, n_shares: int) -> list[list[Box | Walk]]:
        pending = self.pending
        if len(pending) < 2 * n_shares:
            pieces = ([i] if isinstance(i, Box) else i.divide(2 * n_shares) for i in pending)
            pending = [piece for each in pieces for piece in each]
            while 0 < len(pending) < 8 * n_shares:
                counts = list(map(self._divisible_count, pending))
                box = pending[largest := counts.index(max(counts))]
                if counts[largest] <= 1 or not isinstance(box, Box):
                    break
                pending[largest : largest + 1] = self.space.split(box)[::-1]
        return [pending[::-1][share::n_shares][::-1] for share in range(n_shares)]

    def _divisible_count(self, item: Box | Walk) -> int:
        """A box that will become a deviance walk is dear to open, so it is divided only then."""
        if not isinstance(item, Box):
            return 0
        is_cheap = isinstance(self.engine, LeastSquaresEngine)
        return self.space.count(item) * (is_cheap or not is_pruned(self.engine, self.top, item))

    def _save(self, *, now: bool = False) -> None:
        if self.checkpoint is not None and (now or self.checkpoint.is_due()):
            self.checkpoint.save(*(self._saved or (self.top, as_boxes(self.pending))))


def spell(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"10^{math.log10(count):.0f}"


def _duration(seconds: float) -> str:
    units = {"years": 3.156e7, "days": 86400, "hours": 3600, "minutes": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), "minutes")
    return f"{seconds / units[name]:.3g} {name}"
