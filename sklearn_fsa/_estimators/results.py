"""A search's result as the table `results_`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.subsets import Space
from .._objectives.base import Objective
from .._problem.problem import Problem
from .._search.evaluator import Evaluator
from .._search.result import SearchResult

UNFINISHED = "unfinished"
_NOTES = np.array(["", "unconverged", "separated", "redundant"], dtype=object)


class Search(NamedTuple):
    """All that a search needs."""

    space: Space
    evaluators: dict[str, Evaluator]
    """By their columns in the results."""

    @property
    def evaluator(self) -> Evaluator:
        """The one that decides."""
        return next(iter(self.evaluators.values()))

    @property
    def problem(self) -> Problem:
        """Its problem."""
        return self.evaluator.engine.problem


def reported(loss: np.ndarray, objective: Objective) -> np.ndarray:
    """The scores as users know them, with NaN for a model that has none."""
    return objective.report(np.where(np.isfinite(loss), loss, np.nan))


def tabulate(result: SearchResult, search: Search, extra: Mapping[str, Sequence]) -> pd.DataFrame:
    """A row for each subset. `extra` has the columns that are particular to the selector."""
    objective, scores = search.problem.objective, result.scores
    columns = {
        "features": search.problem.terms.features(result.subsets),
        "size": np.fromiter(map(len, result.subsets), np.int64),
        "score": objective.report(scores["loss"]),
        **objective.columns(scores),
    }
    if (terms := search.problem.terms).parameters[1:]:
        extra = {**extra, "formula": list(map(terms.formula, result.subsets))}
    adjusted: dict[str, np.ndarray] = {}
    for label, each in search.evaluators.items():
        loss = (scores if each is search.evaluator else each.final_scores(result.subsets))["loss"]
        if len(search.evaluators) > 1:
            columns[label] = reported(loss, each.engine.objective)
        adjusted = each.engine.objective.adjusted(loss, search.space) | adjusted
    return pd.DataFrame({**columns, **extra, **adjusted, "note": _notes(result)})


def _notes(result: SearchResult) -> np.ndarray:
    notes = _NOTES[result.scores["note"]]
    for row, subset in enumerate(result.subsets if result.unfinished else ()):
        if subset in result.unfinished:
            notes[row] = f"{notes[row]}, {UNFINISHED}" if notes[row] else UNFINISHED
    return notes
