"""Watching and stopping a fit from another thread."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Progress:
    """How far a fit is, as :attr:`Watcher.progress` reports it.

    Parameters
    ----------
    n_evaluations : int
        The models scored so far.
    best_score : float or None
        The best score so far, in the sign of ``best_score_``.
    best_features : tuple of str
        That model's units.
    share_done : float or None
        The share of the work that is settled, from 0 to 1, where the search can tell.
    seconds : float
        The time for which the fit has run.
    gap : float or None
        The most by which any model could beat `best_score`, where an exact search has a bound.
    """

    n_evaluations: int = 0
    best_score: float | None = None
    best_features: tuple[str, ...] = ()
    share_done: float | None = None
    seconds: float = 0.0
    gap: float | None = None


class Watcher:
    """Follow the fits inside a ``with`` block, and stop them, from any other thread.

    Enter it in the thread that calls ``fit``. Where one fit runs others, as
    :func:`selection_stability` does, :attr:`progress` describes the outer one.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import ExhaustiveSelector, Watcher
    >>> X, y = load_diabetes(return_X_y=True)
    >>> with Watcher() as watcher:
    ...     selector = ExhaustiveSelector(LinearRegression()).fit(X, y)
    >>> watcher.progress.share_done
    1.0
    """

    def __init__(self) -> None:
        self._stopped_at = math.inf
        self._read: Callable[[], Progress] | None = None
        self._last = Progress()
        self._tokens: list[Token[Watcher | None]] = []

    def __enter__(self) -> Self:
        self._tokens.append(_current.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._tokens.pop())

    @property
    def progress(self) -> Progress:
        """The :class:`Progress` of the fit that is running, or else of the last one."""
        read = self._read
        return self._last if read is None else read()

    def stop(self) -> None:
        """End the search as ``max_time`` would, keeping the best so far. This does not wait.

        Any later fit under this watcher stops at once too.
        """
        self._stopped_at = min(self._stopped_at, time.time())


_current: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def is_watched() -> bool:
    """Whether this thread's fit has a watcher."""
    return _current.get() is not None


def stop_time() -> float:
    """When this thread's fit was told to stop. Infinite if it has not been."""
    watcher = _current.get()
    return math.inf if watcher is None else watcher._stopped_at


@contextmanager
def reporting(read: Callable[[], Progress]) -> Iterator[None]:
    """Let this thread's watcher `read` the progress, unless it is following an outer fit."""
    watcher = _current.get()
    if watcher is None or watcher._read is not None:
        yield
        return
    watcher._read = read
    try:
        yield
    finally:
        watcher._last, watcher._read = read(), None
