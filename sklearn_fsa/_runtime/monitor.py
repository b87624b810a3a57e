"""The clock and the progress bar of one fit."""

import math
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from numbers import Real
from typing import Any, Self

from sklearn.utils import check_scalar

from .watcher import Progress, is_watched, reporting, stop_time

PATIENCE = 60.0
"""Seconds after which a silent search with no limit says how far it is."""

_REFRESH = 0.1
"""Seconds between two updates of the progress."""


class Monitor:
    """Tells a search when to stop, and tells the user how it is going.

    `advice` names the ways to bound the search. None means that the user has bounded it.
    """

    def __init__(self, max_time: float | None, verbose: int, advice: str | None = None) -> None:
        self.started = time.time()
        self._time_limit = self.started + (math.inf if max_time is None else max_time)
        self.stopped = False
        self.n_evaluations = 0
        self.best: float | None = None
        self.best_features: tuple[str, ...] = ()
        self.completed: Callable[[], float] | None = None
        """Gives the share of the search that is done, where that is known."""
        self.bound: Callable[[], float] | None = None
        """Gives a score that no model can beat, in an exact search."""
        self._advice = None if verbose else advice
        self._bar: Any = None
        self._refreshed = 0.0
        self._share_done: float | None = None
        self._gap: float | None = None
        self._is_interrupted = False
        self._resources = ExitStack()
        if verbose and sys.stderr is not None:  # A windowed program has none.
            from tqdm.auto import tqdm

            self._bar = tqdm(unit=" models", unit_scale=True)

    @classmethod
    def of(cls, max_time: object, verbose: int, advice: str) -> Self:
        """Check the `max_time` parameter. A user who has set it needs no advice."""
        if max_time is None:
            return cls(None, verbose, advice)
        return cls(check_scalar(max_time, "max_time", Real, min_val=0), verbose)

    def __enter__(self) -> Self:
        self._resources.enter_context(reporting(self._progress))
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._resources.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGINT, self._interrupt)
        return self

    def _interrupt(self, *_: object) -> None:
        """Remember Ctrl-C, since neural networks, finalisers and the compiler all swallow it."""
        self._is_interrupted = True
        raise KeyboardInterrupt

    def __exit__(self, *_: object) -> None:
        with self._resources:
            self._refresh()
        if self._bar is not None:
            self._bar.close()

    @property
    def deadline(self) -> float:
        """When the search must end. A watcher can bring it forward at any moment."""
        return min(self._time_limit, stop_time())

    @deadline.setter
    def deadline(self, deadline: float) -> None:
        self._time_limit = deadline

    @property
    def stop_reason(self) -> str:
        """Why the search ended, as `stop_reason_` gives it."""
        if not self.stopped:
            return "finished"
        return "stopped" if stop_time() < self._time_limit else "max_time"

    @property
    def elapsed(self) -> float:
        return time.time() - self.started

    @property
    def remaining(self) -> float:
        return self.deadline - time.time()

    def announce(self, text: str) -> None:
        """Print a line above the progress bar, if there is one."""
        if self._bar is not None:
            self._bar.write(text, file=self._bar.fp)

    def must_stop(self) -> bool:
        """Whether time is up. Ask only with work left, since yes marks the search as cut short."""
        self.stopped = self.stopped or time.time() >= self.deadline
        return self.stopped

    def count(self, n_evaluations: int) -> None:
        if self._is_interrupted:
            raise KeyboardInterrupt
        self.n_evaluations += n_evaluations
        if self.elapsed > self._refreshed + _REFRESH:
            self._refresh()
        if self._advice is not None and self.elapsed > PATIENCE and not is_watched():
            advice, self._advice = self._advice, None
            warnings.warn(
                f"The search has run for {self.elapsed:.0f} s and scored {self.n_evaluations:,} "
                f"models ({self._status() or 'no result yet'}). {advice}",
                stacklevel=2,
            )

    @property
    def gap(self) -> float | None:
        """How far a model could beat the best so far, where the search has a bound."""
        if self.bound is None or self.best is None or math.isinf(bound := self.bound()):
            return None
        return abs(self.best - bound)

    def _status(self) -> str:
        parts = [] if self.completed is None else [f"{self.completed():.2%} done"]
        parts += [] if self.best is None else [f"best score {self.best:.6g}"]
        return ", ".join(parts + ([] if (gap := self.gap) is None else [f"gap {gap:.3g}"]))

    def _progress(self) -> Progress:
        """Other threads call this, so it reads plain values and never the search itself."""
        return Progress(
            self.n_evaluations,
            self.best,
            self.best_features,
            self._share_done,
            self.elapsed,
            self._gap,
        )

    def _refresh(self) -> None:
        self._refreshed = self.elapsed
        if self.completed is not None and is_watched():
            self._share_done, self._gap = self.completed(), self.gap
        if self._bar is not None:
            self._bar.n = self.n_evaluations
            self._bar.set_postfix_str(self._status())
