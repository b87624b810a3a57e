"""The `tol` parameter of the searches that move one unit at a time."""

from dataclasses import replace
from numbers import Real

import numpy as np

from .._data.subsets import Space
from .._engines.base import FoldEngine
from .._search.parsimony import ONE_SE
from .results import Search


def space_with_tol(search: Search, tol: float | str) -> Space:
    """The search's space, in which each further unit must gain `tol`."""
    is_number = isinstance(tol, Real) and not isinstance(tol, bool) and 0 <= float(tol) < np.inf
    if not is_number and not (isinstance(tol, str) and tol == ONE_SE):
        raise ValueError(f"tol is the least gain for a unit: a number >= 0 or '1se', not {tol!r}.")
    if tol and search.problem.terms.multiplies:
        raise ValueError(
            "tol is the least gain for a unit, so it cannot go with interactions=True."
        )
    engines = [each.engine for each in search.evaluators.values()]
    if tol == ONE_SE and not all(
        isinstance(engine, FoldEngine) and engine.objective.n_folds > 1 for engine in engines
    ):
        raise ValueError(
            "tol='1se' compares models fold by fold, so it needs a cross-validated score on two "
            "or more folds, and no min_nonmissing. Give cv=5, or a number for tol."
        )
    return replace(search.space, min_gain=float(tol) if is_number else ONE_SE)
