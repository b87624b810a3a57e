"""Where the starts of a swap search led, and which of them had time to finish."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from .._data.subsets import Space, Subset
from .._search.exchanges import Exchanges
from .._search.kernel import swap_search
from .._search.scorer import Scorer
from .results import UNFINISHED, Search, reported


@dataclass(frozen=True)
class _RecordedExchanges(Exchanges):
    examined: set[Subset] = field(default_factory=set)

    def best_moves(self, states: list[Subset], scorer: Scorer) -> list[Subset | None]:
        moves = super().best_moves(states, scorer)
        if not scorer.monitor.stopped:
            self.examined.update(states)
        return moves


@dataclass(frozen=True)
class Run:
    """The starts under one scoring."""

    paths: list[list[Subset]]
    examined: set[Subset]
    """The subsets whose every move was weighed before time ran out."""

    @classmethod
    def of(cls, starts: list[Subset], space: Space, scorer: Scorer) -> Self:
        moves = _RecordedExchanges(space, add=True, drop=True, swap=True)
        return cls(swap_search(starts, moves, scorer), moves.examined)

    @property
    def ends(self) -> list[Subset]:
        return [path[-1] for path in self.paths]

    @property
    def solutions(self) -> set[Subset]:
        """The ends that no move improves."""
        return self.examined.intersection(self.ends)

    def first_is_feasible(self) -> bool | None:
        start, *moves = self.paths[0]
        return not moves if start in self.examined else None


def tabulate_starts(
    runs: dict[str, Run], search: Search, deciding: dict[Subset, float]
) -> pd.DataFrame:
    """Each start's score is by the scoring that it ran under. `deciding` has the first's losses."""
    tables = []
    for label, run in runs.items():
        scorer, ends = search.scorers[label], run.ends
        if scorer is search.scorer:
            loss = np.array([deciding[end] for end in ends])
        else:
            loss = scorer.final_scores(ends)["loss"]
        columns = {
            "start": search.names([path[0] for path in run.paths]),
            "solution": search.names(ends),
            "score": reported(loss, scorer),
            "n_swaps": np.array([len(path) - 1 for path in run.paths]),
            **({"scoring": label} if len(runs) > 1 else {}),
            "note": ["" if end in run.examined else UNFINISHED for end in ends],
        }
        tables.append(pd.DataFrame(columns))
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
