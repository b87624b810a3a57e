"""Tasks on the Dask cluster behind joblib's "dask" backend.

They go to its client directly, because joblib waits for ever on a task that the scheduler gives up.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from distributed import KilledWorker


class Cluster:
    """Runs tasks on the workers of a Dask cluster."""

    def __init__(self, backend: Any, shared: Any, n_workers: int) -> None:
        self._backend = backend
        self._n_workers = n_workers
        # Every worker gets a copy, so that any survivor can go on.
        (self._shared,) = backend.client.scatter([shared], broadcast=True, hash=False)

    def run(self, function: Callable[[Any, Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        client = self._backend.client
        pending: deque[Any] = deque()
        try:
            with self._backend.retrieval_context():
                for task in tasks:
                    call = _Call(function, task)
                    pending.append(client.submit(call, self._shared, pure=False))
                    if len(pending) == 2 * self._n_workers:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
        except (CancelledError, KilledWorker) as error:
            raise RuntimeError(
                f"The Dask cluster lost the workers of this search: {error}. Restart them and fit "
                "again. A checkpoint, if one was set, is intact and will be resumed."
            ) from error
        finally:
            client.cancel(list(pending))


class _Call:
    """Hides a task's tuples from Dask, which would run one that starts with a function."""

    def __init__(self, function: Callable[[Any, Any], Any], task: Any) -> None:
        self.function, self.task = function, task

    def __call__(self, shared: Any) -> Any:
        return self.function(shared, self.task)
