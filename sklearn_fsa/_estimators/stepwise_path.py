"""A stepwise search's path, as findings and as a table."""

from itertools import pairwise

import numpy as np
import pandas as pd

from .._data.formula_terms import spell
from .._data.scope import Scope
from .._data.subsets import Subset, pack
from .._engines.base import new_scores
from .._objectives.criteria import Criterion
from .._search.ranking import best_first
from .._search.scorer import Scorer, eligible_loss
from .results import Findings, Search

_RUN = 8
_GRACE = 0.3  # Seconds past `max_time` in which the path may still be scored.


def score_path(path: list[Subset], scorer: Scorer) -> np.ndarray:
    """Each model's record. An estimator that cannot fit the empty start has not failed."""
    if scorer.engine.is_cheap:
        return _score_from_the_end(path, scorer)
    if path[0]:
        return scorer.final_scores(path)
    start = scorer.engine.evaluate(pack(path[:1]))
    return np.append(start, scorer.final_scores(path[1:])) if path[1:] else start


def _score_from_the_end(path: list[Subset], scorer: Scorer) -> np.ndarray:
    """In runs, since a batch costs as much as its widest model. The early ones may miss out."""
    scores = new_scores(len(path))
    for end in range(len(path), 0, -_RUN):
        run = slice(max(end - _RUN, 0), end)
        scores[run] = scorer.final_scores(path[run])
        if run.start and scorer.monitor.remaining < -_GRACE and scorer.monitor.must_stop():
            break
    return scores


def rank_path(path: list[Subset], scores: np.ndarray, scope: Scope, search: Search) -> Findings:
    """The models of an allowed size, best first. If time ran out before any, the last one."""
    scorer, members = search.scorer, pack(path)
    is_allowed = search.space.contains(members)
    loss = eligible_loss(scores, scorer.allows_redundant)
    if not is_allowed.any() and scorer.monitor.stopped:
        is_allowed[-1], loss = True, eligible_loss(scores, allows_redundant=True)
    elif not is_allowed.any():
        raise ValueError(
            "No model of an allowed size is within reach, since a '.linear' strategy moves no "
            "smooth. Add a strategy without '.linear', or change n_features_to_select."
        )
    order = best_first(members, np.where(is_allowed, loss, np.inf), scorer.engine.tolerance)
    subsets = [path[place] for place in order]
    columns = {}
    if len(scope.parameters) > 1:
        columns["formula"] = [spell(scope.parts_of(subset)) for subset in subsets]
    return Findings(subsets, scores[order], columns)


def tabulate_path(
    path: list[Subset], scores: np.ndarray, scope: Scope, scorer: Scorer
) -> pd.DataFrame:
    scoring, loss = scorer.engine.problem.scoring, scores["loss"]
    steps = [("start", "", "", ""), *(_describe(*pair, scope) for pair in pairwise(path))]
    moves, parameters, terms, replaced = map(list, zip(*steps, strict=True))
    columns = {
        "move": moves,
        "parameter": parameters,
        "term": terms,
        "df": scores["df"] if isinstance(scoring, Criterion) else np.full(len(path), np.nan),
        "score": scoring.report(np.where(np.isinf(loss), np.nan, loss)),
    }
    return pd.DataFrame(columns | ({"replaced": replaced} if "replace" in moves else {}))


def _describe(before: Subset, after: Subset, scope: Scope) -> tuple[str, str, str, str]:
    added = [scope.candidates[unit] for unit in set(after) - set(before)]
    dropped = [scope.candidates[unit] for unit in set(before) - set(after)]
    move = "replace" if added and dropped else "add" if added else "drop"
    parameter, term = (added or dropped)[0]
    replaced = dropped[0].term.name if move == "replace" else ""
    return move, scope.parameters[parameter], term.name, replaced
