"""A search's findings, the doubts that they raise, and their table."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from .._data.subsets import Space, Subset, pack
from .._engines.base import Note
from .._objectives.criteria import Criterion
from .._objectives.cross_validation import HeldOut
from .._search.scorer import Scorer
from .dataset import Dataset
from .sizes import is_at_cap

UNFINISHED = "unfinished"
_NOTES = np.array(["", "unconverged", "separated", "redundant"], dtype=object)


@dataclass(frozen=True)
class Search:
    """All that a search needs."""

    data: Dataset
    space: Space
    scorers: dict[str, Scorer]
    """By their columns in the results."""
    interactions: bool = False

    @property
    def scorer(self) -> Scorer:
        """The one that decides."""
        return next(iter(self.scorers.values()))

    def names(self, subsets: list[Subset]) -> list[tuple[str, ...]]:
        name = self.data.units.names.__getitem__
        return [tuple(map(name, subset)) for subset in subsets]


@dataclass(frozen=True)
class Findings:
    """The subsets to report, best first, with their records and any further columns."""

    subsets: list[Subset]
    scores: np.ndarray
    columns: dict[str, Any] = field(default_factory=dict)
    unfinished: set[Subset] = field(default_factory=set)
    """Those at which a swap search stood when time ran out."""


def reported(loss: np.ndarray, scorer: Scorer) -> np.ndarray:
    """The scores as users know them, with NaN for a model that has none."""
    return scorer.engine.problem.scoring.report(np.where(np.isfinite(loss), loss, np.nan))


def tabulate(findings: Findings, search: Search) -> pd.DataFrame:
    scoring, scores = search.scorer.engine.problem.scoring, findings.scores
    columns = {
        "features": search.names(findings.subsets),
        "size": np.fromiter(map(len, findings.subsets), np.int64),
        "score": scoring.report(scores["loss"]),
    }
    if isinstance(scoring, HeldOut):
        columns["score_std"] = scores["std"]
    elif scoring.is_information:
        columns["delta"] = scores["loss"] - scores["loss"][0]
    if len(search.scorers) > 1:
        for label, scorer in search.scorers.items():
            records = scores if scorer is search.scorer else scorer.final_scores(findings.subsets)
            columns[label] = reported(records["loss"], scorer)
    return pd.DataFrame(columns | findings.columns | {"note": _notes(findings)})


def _notes(findings: Findings) -> np.ndarray:
    notes = _NOTES[findings.scores["note"]]
    if findings.unfinished:
        for row, subset in enumerate(findings.subsets):
            if subset in findings.unfinished:
                notes[row] = f"{notes[row]}, {UNFINISHED}" if notes[row] else UNFINISHED
    return notes


def check_findings(findings: Findings, search: Search) -> None:
    """Raise if there is no result, and warn of anything that makes the best one doubtful."""
    scorer = search.scorer
    if not findings.subsets:
        raise _why_none(search)
    if scorer.failures.count:
        cause = scorer.engine.failure(scorer.failures.example)
        (example,) = search.names([scorer.failures.example])
        warnings.warn(
            f"{scorer.failures.count} candidate models failed or scored NaN, and were ranked last. "
            f"One was {example}{f': {cause!r}' if cause else '.'}",
            FitFailedWarning,
            stacklevel=3,
        )
    if scorer.monitor.stopped:
        warnings.warn(
            f"The search reached max_time after {scorer.monitor.n_evaluations:,} models. The "
            "result is the best so far, and a better one may exist.",
            ConvergenceWarning,
            stacklevel=3,
        )
    for doubt in _doubts(findings.subsets[0], findings.scores[0], search):
        warnings.warn(doubt, stacklevel=3)


def _why_none(search: Search) -> Exception:
    scorer, problem = search.scorer, search.scorer.engine.problem
    if scorer.failures.count:
        return scorer.engine.failure(scorer.failures.example) or ValueError(
            f"Every candidate model scored NaN under scoring={problem.scoring.name!r}. Check that "
            "the score is defined on each fold."
        )
    if scorer.monitor.stopped:
        return ValueError("No eligible model was scored within max_time. Raise it.")
    if problem.bounds is not None:
        return ValueError(
            "Every subset has a coefficient outside lower_bounds or upper_bounds. Widen them."
        )
    has_own_rows = getattr(scorer.engine, "min_rows", None) is not None
    causes = ["as many coefficients as rows"]
    causes += ["a product that adds nothing to its lower terms"] * search.interactions
    causes += ["fewer complete rows than min_nonmissing"] * has_own_rows
    return ValueError(
        f"No model of {search.space.low} or more units is eligible on {len(problem.rows.y)} "
        f"samples: each has {', or '.join(causes)}. Lower n_features_to_select, or add rows."
    )


def _doubts(best: Subset, record: Any, search: Search) -> list[str]:
    doubts = {
        Note.UNCONVERGED: "The best model's fit did not converge, so its score may be off.",
        Note.SEPARATED: "The best model shows separation: its columns predict some rows perfectly, "
        "so some coefficients have no finite estimate. It is scored at its limit.",
        Note.REDUNDANT: "The best model has a unit that is constant or repeats the others, since "
        "no subset of this size was found without one. Lower n_features_to_select.",
    }
    found = [doubts[record["note"]]] if record["note"] else []
    if search.space.low and not search.interactions and _empty_is_better(record["loss"], search):
        contents = "only the fixed features" if search.data.units.fixed_terms else "no features"
        verdict = (
            " so far" if search.scorer.monitor.stopped else ", so no candidate seems to matter"
        )
        found.append(
            f"The empty model, with {contents}, scores better than the best subset{verdict}. "
            "n_features_to_select=(0, None) allows it."
        )
    elif is_at_cap(search.space, best):
        found.append(
            f"The best model is at the cap of {search.space.max_width:.0f} coefficients that a "
            "free size has on this many rows. A larger one may score better: give "
            "n_features_to_select an upper limit to search further."
        )
    return found


def _empty_is_better(loss: float, search: Search) -> bool:
    engine = search.scorer.engine
    if engine.problem.scoring == Criterion("bhattacharyya"):
        return False
    return bool(engine.evaluate(pack([()]))["loss"][0] < loss - engine.tolerance(loss))
