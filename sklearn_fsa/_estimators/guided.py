"""What a guided search reports."""

import numpy as np
import pandas as pd

from .._search.guided.search import GuidedResult
from .._terms.term_set import TermSet
from .results import Search, reported


def tabulate_elimination(result: GuidedResult, search: Search) -> pd.DataFrame:
    """A row for each step."""
    scores = np.concatenate([step.record() for step in result.steps])
    columns = {
        "size": [step.size for step in result.steps],
        "score": reported(scores["loss"], search.problem.objective),
        "score_std": scores["std"],
    }
    return pd.DataFrame(columns)


def tabulate_guided_starts(result: GuidedResult, search: Search) -> pd.DataFrame:
    """A row for each start of the swaps."""
    features = search.problem.terms.features
    columns = {
        "start": features([path[0] for path in result.paths]),
        "solution": features([path[-1] for path in result.paths]),
        "score": reported(result.end_losses, search.problem.objective),
        "n_swaps": [len(path) - 1 for path in result.paths],
        "note": "guided",
    }
    return pd.DataFrame(columns)


def describe_guided(result: GuidedResult, elimination: pd.DataFrame) -> str:
    """The search, for the summary."""
    steps = ", ".join(f"{size}: {score:.4g}" for size, score, _ in elimination.itertuples(False))
    return (
        f"A guided search kept {len(result.subsets[0]):,} unit(s), and did not try every swap.\n"
        f"Scores by size, with each fold choosing its own units: {steps}."
    )


def rank_columns(support: np.ndarray, order: list[int], terms: TermSet) -> np.ndarray:
    """1 for the columns in the model, and for the rest their first unit's place in `order`."""
    ranking, rank = support.astype(int), 2
    for unit in order:
        if unranked := [column for column in terms.columns_of((unit,)) if not ranking[column]]:
            ranking[unranked], rank = rank, rank + 1
    return np.where(ranking > 0, ranking, rank)
