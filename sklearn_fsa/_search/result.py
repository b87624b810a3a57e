"""What every search returns."""

import math
from dataclasses import dataclass, field

import numpy as np

from .._data.subsets import Members, Subset, unpack
from .._objectives.base import Note


@dataclass
class Failures:
    """Counts the candidates that failed or did not converge, and remembers one of each."""

    n_failed: int = 0
    n_unconverged: int = 0
    failed: Subset | None = None
    unconverged: Subset | None = None

    def note(self, members: Members, scores: np.ndarray) -> None:
        """Count those of a batch."""
        failed = members[np.isnan(scores["loss"])]
        unconverged = members[(scores["note"] == Note.UNCONVERGED) & np.isfinite(scores["loss"])]
        if len(failed) or len(unconverged):
            examples = (next(iter(unpack(each[-1:])), None) for each in (failed, unconverged))
            self.merge(Failures(len(failed), len(unconverged), *examples))

    def merge(self, other: "Failures") -> None:
        """Add those of another part of the search. The empty model makes a poor example."""
        self.n_failed += other.n_failed
        self.n_unconverged += other.n_unconverged
        self.failed = self.failed or (self.failed if other.failed is None else other.failed)
        self.unconverged = other.unconverged if self.unconverged is None else self.unconverged

    def __bool__(self) -> bool:
        return bool(self.n_failed or self.n_unconverged)


@dataclass(frozen=True)
class SearchResult:
    """The subsets to report, best first, with their `SCORES` records."""

    subsets: list[Subset]
    scores: np.ndarray
    failures: Failures
    lower_bound: float = field(default=-math.inf, kw_only=True)
    """No allowed subset has a lower loss."""
    is_proven: bool = field(default=False, kw_only=True)
    """Whether every other subset was scored at its optimum, or ruled out by a valid bound."""
    unfinished: frozenset[Subset] = field(default=frozenset(), kw_only=True)
    """Those at which a swap search stood when time ran out."""
