"""Tell the user why a search has no result, or what makes its best one doubtful."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from .._data.subsets import Subset, pack
from .._engines.base import Engine
from .._objectives.base import Note
from .._problem.sizes import is_at_cap
from .._runtime.monitor import Monitor
from .._search.result import Failures, SearchResult
from .results import Search

_NOTES = {
    Note.UNCONVERGED: "The best model's fit did not converge, so its score may be off.",
    Note.SEPARATED: "The best model shows separation: its columns predict some rows perfectly, so "
    "some coefficients have no finite estimate. It is scored at its limit.",
    Note.REDUNDANT: "The best model has a unit that is constant or repeats the others, since no "
    "subset of this size was found without one. Lower n_features_to_select.",
}


def check_result(result: SearchResult, search: Search) -> None:
    """Raise if there is no result, and warn of anything that makes the best one doubtful."""
    engine, monitor = search.evaluator.engine, search.evaluator.monitor
    if not result.subsets:
        raise _why_none(result.failures, search)
    if result.failures.n_failed:
        warnings.warn(describe_failed(result.failures, engine), FitFailedWarning, stacklevel=3)
    warn_if_out_of_time(monitor, stacklevel=4)
    for doubt in _doubts(result.subsets[0], result.scores[0], search):
        warnings.warn(doubt, stacklevel=3)


def warn_if_out_of_time(monitor: Monitor, stacklevel: int = 3) -> None:
    """Say that `max_time` ended the search, if it did. A watcher's stop is no news."""
    if monitor.stop_reason == "max_time":
        margin = "" if (gap := monitor.gap) is None else f" The gap to the bound is {gap:.3g}."
        warnings.warn(
            f"The search reached max_time after {monitor.n_evaluations:,} models. The result is "
            f"the best so far, and a better one may exist.{margin}",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


def describe_failed(failures: Failures, engine: Engine) -> str:
    """How many candidates failed, and why one did."""
    assert failures.failed is not None
    cause, (example,) = (
        engine.failure(failures.failed),
        engine.problem.terms.features([failures.failed]),
    )
    return (
        f"{failures.n_failed} candidate models failed or scored NaN, and were left out. "
        f"One was {example}{f': {cause!r}' if cause else '.'}"
    )


def describe_unconverged(failures: Failures, engine: Engine) -> str:
    """How many candidates did not converge, and one of them."""
    assert failures.unconverged is not None
    (example,) = engine.problem.terms.features([failures.unconverged])
    return (
        f"{failures.n_unconverged} candidate models did not converge, and may be better than they "
        f"scored. One was {example}."
    )


def _why_none(failures: Failures, search: Search) -> Exception:
    problem, evaluator = search.problem, search.evaluator
    if failures.failed is not None:
        return evaluator.engine.failure(failures.failed) or ValueError(
            f"Every candidate model scored NaN under scoring={problem.objective.name!r}. Check "
            "that the score is defined on each fold."
        )
    if evaluator.monitor.stop_reason == "max_time":
        return ValueError("No eligible model was scored within max_time. Raise it.")
    if evaluator.monitor.stopped:
        return ValueError("The search was stopped before it had scored an eligible model.")
    if problem.bounds is not None:
        return ValueError(
            "Every subset has a coefficient outside lower_bounds or upper_bounds. Widen them."
        )
    causes = ["as many coefficients as rows"]
    causes += ["a product that adds nothing to its lower terms"] * problem.terms.multiplies
    causes += ["fewer complete rows than min_nonmissing"] * (problem.min_rows is not None)
    return ValueError(
        f"No model of {search.space.low} or more units is eligible on {len(problem.rows.y)} "
        f"samples: each has {', or '.join(causes)}. Lower n_features_to_select, or add rows."
    )


def _doubts(best: Subset, record: np.void, search: Search) -> list[str]:
    found, terms = [_NOTES[record["note"]]] if record["note"] else [], search.problem.terms
    if unresolved := search.evaluator.engine.redundancy.unresolved_terms():
        found.append(
            f"The columns of {[terms.names[place] for place in unresolved]} were taken to be "
            "dependent. They are not quite, but the difference is too small beside their spread to "
            "compute with. If it matters, give it as a column of its own."
        )
    if search.space.low and not terms.multiplies and _empty_is_better(record["loss"], search):
        contents = "only the fixed features" if terms.is_fixed.any() else "no features"
        is_cut_short = search.evaluator.monitor.stopped
        verdict = " so far" if is_cut_short else ", so no candidate seems to matter"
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
    engine = search.evaluator.engine
    if not engine.objective.needs_model:
        return False
    return bool(engine.evaluate(pack([()]))["loss"][0] < loss - engine.tolerance(loss))
