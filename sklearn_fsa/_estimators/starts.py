"""The table of where the starts of a swap search led."""

import numpy as np
import pandas as pd

from .._data.subsets import Subset
from .._search.feasible import Run
from .results import UNFINISHED, Search, reported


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
