"""Changes to the whole process that several threads may need at once."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class SharedContext:
    """Enters a context for the first thread that asks, and leaves it with the last.

    Threads that each save and restore a global setting end by restoring one another's changes.
    """

    def __init__(self, make_context: Callable[[], AbstractContextManager[object]]) -> None:
        self._make_context = make_context
        self._lock = threading.RLock()
        self._n_users = 0
        self._stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._stack.enter_context(self._make_context())
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._stack.close()
