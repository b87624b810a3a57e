"""The criterion cache."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class BatchCache(Generic[Key, Value]):
    """An `lru_cache` that is filled a batch at a time, so that misses can be computed together.

    `compute` may stop early, and return values for only the first keys. Keep the cache for one fit:
    it does not pickle.
    """

    def __init__(
        self, compute: Callable[[list[Key]], Iterable[Value]], size: int = 1 << 17
    ) -> None:
        self._compute = compute
        self._cell: Callable[[Key], list[Value]] = lru_cache(size)(lambda _: [])

    def get(self, keys: Sequence[Key], default: Value) -> list[Value]:
        """Each key's value, or `default` where none was computed."""
        cells = {key: self._cell(key) for key in keys}
        if missing := [key for key, cell in cells.items() if not cell]:
            for key, value in zip(missing, list(self._compute(missing)), strict=False):
                cells[key].append(value)
        return [cells[key][0] if cells[key] else default for key in keys]
