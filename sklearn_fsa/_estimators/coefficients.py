"""The coefficients of a search's models, as columns of its results."""

import numpy as np

from .._data.subsets import Subset, pack
from .._engines.base import Engine
from .._engines.linear.engine import Solved
from .._problem.bounds import refit_coefficients

_NO_COEFFICIENTS = np.empty((1, 0)), np.full(1, np.nan)


def tabulate_coefficients(subsets: list[Subset], engine: Engine) -> dict[str, list]:
    """The columns `coef` and `intercept`, or none if the estimator has no coefficients."""
    problem = engine.problem
    if isinstance(engine, Solved):
        fits = _solve(engine, subsets)
    elif refit_coefficients(problem, max(subsets, key=len)) is None:
        return {}
    else:
        fits = [refit_coefficients(problem, subset) or _NO_COEFFICIENTS for subset in subsets]
    columns: dict[str, list] = {"coef": [], "intercept": []}
    for subset, (coef, intercept) in zip(subsets, fits, strict=True):
        names = problem.terms.encoder(subset).names()
        columns["coef"].append(dict(zip(names, map(_value, coef.T), strict=False)))
        columns["intercept"].append(_value(intercept))
    return columns


def _solve(engine: Solved, subsets: list[Subset]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each model's coefficients, in the order of the design's columns, and its intercept."""
    columns = engine.problem.design.columns_of(pack(subsets))
    solutions = zip(columns, *engine.solver.coefficients(columns), strict=True)
    return [(coef[:, np.argsort(row[row >= 0])], intercept) for row, coef, intercept in solutions]


def _value(outputs: np.ndarray) -> float | np.ndarray:
    """A number, or one for each class."""
    return float(outputs[0]) if len(outputs) == 1 else outputs
