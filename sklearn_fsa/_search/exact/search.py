"""Share out an exact search, a slice of time at a time, and keep its books."""

import copy
import math
import os
import warnings
from dataclasses import replace

import numpy as np

from ..._data.subsets import Space, pack, unpack
from ..._engines.brancher import Node, Pending, Walk
from ..._engines.screen import Shortlist
from ..._objectives.base import Note
from ..._runtime.parallel import SLICE, Pace
from ..evaluator import Evaluator
from ..exchanges import Exchanges
from ..feasible import Run, forward_selection, run_starts
from ..kernel import swap_search
from ..ranking import best_first
from ..result import Failures, SearchResult
from .checkpoint import Checkpoint
from .explore import Task, as_nodes, explore, for_travel, is_pruned
from .fingerprint import Fingerprint
from .frontier import Frontier
from .top_list import NearList, TopList

_SAMPLE_SECONDS = 0.5
_N_TIMED = 4
_FEW_UNITS = 100
_LONG_SECONDS, _LONG_SHARE = 1.0, 0.1
"""A search may yet be cut short if it outlasts the one, or the other's share of its time limit."""
_BOUND_SHARE, _BOUND_SECONDS = 0.1, 60.0
"""The share of the time that goes to the bound grows to the one, by the other or the time limit."""


def exact_search(
    space: Space,
    evaluator: Evaluator,
    n_best: int,
    *,
    per_size: bool,
    max_delta: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    most_seconds: float = math.inf,
) -> SearchResult:
    """Find the best subsets. A search that is projected to pass `most_seconds` is refused."""
    engine, stored = evaluator.engine, None
    if checkpoint is not None:
        wanted = n_best if max_delta is None else {"max_delta": max_delta}
        stored = Checkpoint(
            checkpoint, Fingerprint.of(engine.problem, space, wanted, per_size=per_size)
        )
    if max_delta is None:
        top = TopList(space, engine.tolerance, n_best, per_size=per_size)
    else:
        top = NearList(space, engine.tolerance, max_delta, per_size=per_size)
    return _Scheduler(evaluator, top, stored, most_seconds).run()


class _Scheduler:
    """Hands out the pending nodes, until none is left or time is up."""

    def __init__(
        self, evaluator: Evaluator, top: TopList, checkpoint: Checkpoint | None, most_seconds: float
    ) -> None:
        self.evaluator, self.top = evaluator, top
        self.checkpoint, self.most_seconds = checkpoint, most_seconds
        self.space, self.engine, self.monitor = top.space, evaluator.engine, evaluator.monitor
        self.n_subsets = self.space.count(self.space.whole)
        self.pending: Pending = [Node(self.space.whole)]
        self._saved: tuple[TopList, list[Node]] | None = None
        self._pace = Pace(self.engine.first_batch)
        self._frontier: Frontier | None = None
        self._has_run_starts = self._is_projected = False

    def run(self) -> SearchResult:
        self.monitor.completed, top = self._completed, self.top
        self.monitor.bound = self._reported_bound
        if not self._resume():
            if self.most_seconds < math.inf and not is_pruned(self.engine, top, self.space.whole):
                self._refuse_if_hopeless(self._time_enumeration())
            self._save(now=True)
            self._find_incumbents()
        self._work()
        if not (len(top.scores) or self.pending or top.allows_redundant) and top.saw_redundant:
            # No subset of an allowed size is free of redundant units.
            top.allows_redundant, top.failures = True, Failures()
            self.pending, self._frontier = [Node(self.space.whole)], None
            self._work()
        top.check_length()
        self._report_best()
        return self._result()

    def _resume(self) -> bool:
        if self.checkpoint is None or not self.checkpoint.exists():
            return False
        if (pending := self.checkpoint.load(self.top, self.engine)) is None:
            kept = self.checkpoint.set_aside()
            warnings.warn(
                f"The checkpoint {str(self.checkpoint.path)!r} holds results that this release "
                f"corrects, so the search starts again. It is kept as {kept!r}.",
                stacklevel=2,
            )
            return False
        self.pending = [*pending]
        return True

    def _result(self) -> SearchResult:
        members, scores, failures = self.top.members, self.top.scores, self.top.failures
        if self.engine.is_cheap and len(members):
            # Afresh, so that not even the last digits depend on how the work was shared out.
            # In the order of their units, each fit is a good start for the next.
            members = members[np.lexsort(members.T[::-1])] if members.size else members
            scores = self.engine.evaluate(members)
        order = best_first(members, scores["loss"], self.engine.tolerance)
        return SearchResult(
            unpack(members[order]),
            scores[order],
            failures or (Failures() if len(order) else self.evaluator.failures),
            lower_bound=self._lower_bound(scores["loss"][order[:1]]),
            is_proven=not (self.pending or failures),
        )

    def _nodes(self) -> list[Node]:
        """What is left, with the frontier's bound wherever that is the higher."""
        least = -math.inf if self._frontier is None else self._frontier.lower_bound
        least = min(least, self.top.scores["loss"].min(initial=math.inf))
        return [Node(box, max(bound, least)) for box, bound in as_nodes(self.pending)]

    def _lower_bound(self, best: np.ndarray) -> float:
        """No subset has a lower loss. `best` holds the best loss so far, if there is one."""
        if self.top.failures:
            return -math.inf
        return float(min([*best, *(node.lower_bound for node in self._nodes())], default=math.inf))

    def _reported_bound(self) -> float:
        bound = self._lower_bound(self.top.scores["loss"][:1])
        return float(self.engine.objective.report(np.array(bound)))

    def _n_pending(self) -> int:
        return sum(self.space.count(node.box) for node in as_nodes(self.pending))

    def _completed(self) -> float:
        return max(0.0, 1 - self._n_pending() / self.n_subsets)

    def _project_pruning(self, seconds_worked: float) -> None:
        """Once a pruned search has proved not to be quick, have its first walks time the rest."""
        if (
            self.most_seconds < math.inf
            and not self._is_projected
            and seconds_worked > _SAMPLE_SECONDS
        ):
            walks = [item for item in self.pending if isinstance(item, Walk)][:_N_TIMED]
            self._refuse_if_hopeless(sum(walk.least_seconds(self.top) for walk in walks))

    def _refuse_if_hopeless(self, seconds: float) -> None:
        self._is_projected = True
        if (seconds := seconds / self.evaluator.workers.n_workers) > self.most_seconds:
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
        return min(self._n_pending(), 10**300) / rate

    def _find_incumbents(self) -> None:
        """Good subsets early make bounds bite, and a search that is cut short worth having."""
        space, evaluator = self.space, self.evaluator
        if prunes := is_pruned(self.engine, self.top, space.whole):
            if self.n_subsets < 1000 * max(self.top.n_best, 10):
                return
        elif not (self._may_be_cut_short and self.pending):
            return
        if self.top.per_size or self.top.n_best > 1:
            # Forward selection goes on past its best, for subsets of every size.
            longest = replace(space, low=space.high if self.top.per_size else space.low)
            moves = Exchanges(longest, add=True, must_arrive=not self.top.per_size)
            found = swap_search([space.required], moves, evaluator)[0]
        else:
            found = forward_selection(space, evaluator)
        if not self.top.per_size:
            found += Run.of(found[-1:], space, evaluator).paths[0]
            if prunes and self.top.n_best > 1 and space.n_units <= _FEW_UNITS:
                # The runners-up are mostly a unit away from the best.
                allowed = Exchanges(space, add=True, drop=True).allowed(found[-1])
                found += Shortlist.of_all(allowed).destinations(found[-1], space.n_units)
        if not (found := [subset for subset in dict.fromkeys(found) if len(subset) >= space.low]):
            return
        scores = evaluator.final_scores(found)
        # With single columns, greedy growth reaches the greatest rank, so no subset can do better.
        is_past_rank = (scores["note"] == Note.REDUNDANT).all() and (space.widths == 1).all()
        self.top.allows_redundant = bool(
            is_past_rank and not (self.top.per_size or evaluator.failures)
        )
        self.top.offer(pack(found), scores)

    def _work(self) -> None:
        started = self.monitor.elapsed
        try:
            while self.pending and not (len(self.top.scores) and self.monitor.must_stop()):
                self._round(min(SLICE, self.monitor.remaining))
                self._project_pruning(self.monitor.elapsed - started)
                self._prepare_for_stop()
                self._save()
                if self.pending and self.monitor.remaining < -1:
                    self.monitor.stopped = True
                    break
        finally:
            self._save(now=True)

    def _prepare_for_stop(self) -> None:
        """Once a search proves long, give it the swap search's answer and a bound worth having."""
        monitor, top = self.monitor, self.top
        allowed = monitor.elapsed + monitor.remaining
        if not self.pending or monitor.elapsed < min(_LONG_SECONDS, _LONG_SHARE * allowed):
            return
        prunes = is_pruned(self.engine, top, self.space.whole)
        if (
            not self._has_run_starts
            and (prunes or self._may_be_cut_short)
            and monitor.remaining > 0
        ):
            self._has_run_starts = True
            ends = list(
                dict.fromkeys(run_starts(self.space, self.evaluator, None, [], seed=0).ends)
            )
            top.offer(pack(ends), self.evaluator.final_scores(ends))
        if prunes and monitor.remaining > 0:
            self._frontier = self._frontier or Frontier(self._nodes())
            share = _BOUND_SHARE * min(monitor.elapsed / min(allowed, _BOUND_SECONDS), 1)
            if (owed := share * monitor.elapsed - self._frontier.seconds) > 0:
                self._frontier.advance(self.engine, top, min(owed, SLICE, monitor.remaining))

    @property
    def _may_be_cut_short(self) -> bool:
        """Whether an enumeration has a time limit that it was not projected to meet."""
        return self.monitor.deadline < math.inf and self.most_seconds == math.inf

    def _round(self, seconds: float) -> None:
        workers, top = self.evaluator.workers, self.top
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
            self._saved = copy.copy(top), self._nodes()
            self._saved[0].failures = replace(top.failures)
        done = (
            list(workers.run(explore, tasks)) if is_shared else [workers.run_here(explore, *tasks)]
        )
        before = top.n_evaluations
        for task in done:
            top.join(task.top)
        longest = max(len(task.pending) for task in done)
        self.pending = [
            t.pending[-i] for i in range(longest, 0, -1) for t in done if i <= len(t.pending)
        ]
        self._pace, self._saved = done[0].pace, None
        self._report_best()
        self.monitor.count(top.n_evaluations - before)

    def _report_best(self) -> None:
        if len(self.top.scores):
            self.evaluator.report(self.top.scores["loss"][0], unpack(self.top.members[:1])[0])

    def _seconds_ahead(self) -> float:
        """Only slow models are sure to take long, since bounds may yet skip the quick ones."""
        each = self._pace.seconds_each
        return each * min(self.n_subsets - self.top.n_evaluations, 10**9) if each > 1e-4 else 0.0

    def _deal(self, n_shares: int) -> list[Pending]:
        pending = self.pending
        if len(pending) < 2 * n_shares:
            pieces = ([i] if isinstance(i, Node) else i.divide(2 * n_shares) for i in pending)
            pending = [piece for each in pieces for piece in each]
            while 0 < len(pending) < 8 * n_shares:
                counts = list(map(self._divisible_count, pending))
                node = pending[largest := counts.index(max(counts))]
                if counts[largest] <= 1 or not isinstance(node, Node):
                    break
                pending[largest : largest + 1] = node.split(self.space)[::-1]
        return [pending[::-1][share::n_shares][::-1] for share in range(n_shares)]

    def _divisible_count(self, item: Node | Walk) -> int:
        """A node that is dear to open is divided only afterwards, as a walk."""
        if not isinstance(item, Node):
            return 0
        brancher = self.engine.brancher
        is_dear = brancher is not None and not brancher.opens_quickly
        return (
            0
            if is_dear and is_pruned(self.engine, self.top, item.box)
            else self.space.count(item.box)
        )

    def _save(self, *, now: bool = False) -> None:
        if self.checkpoint is not None and (now or self.checkpoint.is_due()):
            self.checkpoint.save(*(self._saved or (self.top, self._nodes())))


def spell(count: int) -> str:
    """A count of subsets, as a power of ten if it is long."""
    return f"{count:,}" if count < 10**15 else f"10^{math.log10(count):.0f}"


def _duration(seconds: float) -> str:
    units = {"years": 3.156e7, "days": 86400, "hours": 3600, "minutes": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), "minutes")
    return f"{seconds / units[name]:.3g} {name}"
