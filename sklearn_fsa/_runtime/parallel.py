"""The one parallel helper. Tasks pickle and return their results, so any joblib backend works."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import joblib
import sklearn.utils.parallel
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from .process_state import SharedContext
from .quiet import restoring_filters
from .watcher import stop_time

SLICE = 0.2
"""Seconds that a task aims to take: short enough for Ctrl-C, long enough to hide its dispatch."""

_DISPATCH = 0.03
_START_UP = {"threads": 0.05, "processes": 1.5}
_KEPT_ALIVE = 240.0
"""Seconds for which joblib keeps idle processes, so that the next search need not start any."""

_one_blas_thread = SharedContext(
    lambda: ThreadpoolController().select(user_api="blas").limit(limits=1)
)


@dataclass
class Pace:
    """How many items make a task of about one slice, learnt from the tasks so far."""

    size: int = 1
    seconds_each: float = 0.0

    def record(self, n_items: int, seconds: float) -> None:
        self.seconds_each = max(seconds, 1e-6) / n_items
        self.size = max(1, int(min(SLICE / self.seconds_each, max(self.size, 8 * n_items), 2**18)))


class Workers:
    """Runs `function(shared, task)` for many tasks, sending `shared` to a cluster only once.

    Unless the user chose a backend, work stays in this thread until there has been enough of it
    to repay starting a pool.
    """

    _last_run: ClassVar = dict.fromkeys(_START_UP, -math.inf)

    def __init__(
        self, shared: Any, n_jobs: int | None, prefer: Literal["threads", "processes"]
    ) -> None:
        self.shared = shared
        self.n_workers = joblib.effective_n_jobs(n_jobs)
        # The user's call for threads outranks our preference, which joblib would refuse beside it.
        kinds = ["threads"] if getattr(get_active_backend()[0], "uses_threads", 0) else _START_UP
        self._prefer = prefer if prefer in kinds else "threads"
        self._backend, _ = get_active_backend(prefer=self._prefer)
        self._on_cluster = hasattr(self._backend, "client")
        if self._on_cluster and n_jobs == 1:
            self.n_workers = 1
        elif self._backend.nesting_level and not self._on_cluster:
            # An outer pool, such as GridSearchCV's, has told its workers their share of the cores.
            self.n_workers = min(self.n_workers, _openmp_threads())
        backends = {type(get_active_backend(prefer=kind)[0]) for kind in kinds}
        self._is_chosen = len(backends) == 1 and not self._backend.nesting_level
        self._serial_seconds = 0.0
        self._pool: Any = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)

    @property
    def shares_memory(self) -> bool:
        return self.n_workers == 1 or getattr(self._backend, "supports_sharedmem", False)

    def are_worthwhile(self, seconds_ahead: float = 0.0) -> bool:
        """Whether to share out work that would take this long in one thread."""
        if self.n_workers == 1 or self._is_chosen:
            return self.n_workers > 1
        is_running = time.monotonic() < self._last_run[self._prefer] + _KEPT_ALIVE
        start_up = _START_UP["threads" if is_running else self._prefer]
        return self._serial_seconds + seconds_ahead > start_up

    def run_here(self, function: Callable[[Any, Any], Any], task: Any) -> Any:
        started = time.perf_counter()
        result = function(self.shared, task)
        self._serial_seconds += time.perf_counter() - started
        return result

    def run(self, function: Callable[[Any, Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Yield each task's result in order, computed by the pool."""
        function = _Configured(function)
        if self._on_cluster:
            from .cluster import Cluster

            self._pool = self._pool or Cluster(self._backend, self.shared, self.n_workers)
            return self._pool.run(function, tasks)
        self._last_run[self._prefer] = time.monotonic()
        # scikit-learn's pool takes the warning filters to other processes. In threads it would
        # rewrite the ones that all of them share.
        library = joblib if self.shares_memory else sklearn.utils.parallel
        if self._pool is None:
            self._resources.enter_context(_one_blas_thread)
            if self.shares_memory:
                self._resources.enter_context(restoring_filters())
            pool = library.Parallel(
                self.n_workers,
                prefer=self._prefer,
                batch_size=1,
                return_as="generator" if self._backend.supports_return_generator else "list",
            )
            self._pool = self._resources.enter_context(pool)
        results = self._pool(library.delayed(function)(self.shared, task) for task in tasks)
        return iter(results)

    def in_batches(
        self,
        function: Callable[[Any, Any], Any],
        items: Any,
        pace: Pace,
        deadline: float | None = None,
    ) -> Iterator[Any]:
        """Yield `function(shared, batch)` for successive slices of `items`, until `deadline`.

        Where there is a deadline, even an infinite one, a watcher can bring it forward.
        """
        context = copy_context()  # joblib draws the tasks in a thread of its own.

        def due() -> float:
            return math.inf if deadline is None else min(deadline, context.run(stop_time))

        done = 0
        while done < len(items) and time.time() < due():
            seconds_ahead = pace.seconds_each * (len(items) - done)
            is_long = self._is_chosen or seconds_ahead > _DISPATCH
            if is_long and len(items) - done > 1 and self.are_worthwhile(seconds_ahead):
                yield from self._share_out(function, items[done:], pace, due)
                return
            batch = items[done : done + pace.size]
            result, n_items, seconds = self.run_here(_timed, (function, batch, math.inf))
            pace.record(n_items, seconds)
            done += n_items
            yield result

    def _share_out(
        self, function: Callable[[Any, Any], Any], items: Any, pace: Pace, due: Callable[[], float]
    ) -> Iterator[Any]:
        def tasks() -> Iterator[Any]:
            done = 0
            while done < len(items) and time.time() < (deadline := due()):
                # Batches shrink towards the end, so that the workers finish together.
                size = min(pace.size, math.ceil((len(items) - done) / (2 * self.n_workers)))
                size = max(size, min(pace.size // 16, len(items) // self.n_workers))
                yield function, items[done : done + size], deadline
                done += size

        is_late = False
        for result, n_items, seconds in self.run(_timed, tasks()):
            is_late = is_late or not n_items
            if not is_late:
                pace.record(n_items, seconds)
                yield result


class _Configured:
    """A task's function, run under the scikit-learn configuration of the thread that sent it."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function, self.config = function, get_config()

    def __call__(self, shared: Any, task: Any) -> Any:
        with config_context(**self.config):
            return self.function(shared, task)


def _openmp_threads() -> int:
    """The outermost level of OMP_NUM_THREADS, which may list several. 1 if it names none."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(int(outermost), 1) if outermost.isdecimal() else 1


def _timed(shared: Any, task: Any) -> tuple[Any, int, float]:
    function, batch, deadline = task
    if time.time() >= deadline:
        return None, 0, 0.0
    started = time.perf_counter()
    return function(shared, batch), len(batch), time.perf_counter() - started
