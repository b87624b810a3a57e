"""Ways to break the link between y and the candidates, and to keep the rest."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from .._data.table import take_columns
from .._engines.redundancy import column_moments
from .._models.families import GAUSSIAN
from .._models.linear import recognise
from .._models.survival import FOLLOW_UP
from .._numerics import dense
from .._numerics.rank import ScaledSVD
from .repeats import FittedSelection, Selection

# With fewer rows than this to a stratum, on average, a shuffle would leave much of y in place.
_LEAST_STRATUM = 4


def choose_shuffle(
    selection: Selection, fitted: FittedSelection
) -> Callable[[np.random.Generator], Selection]:
    """The `fitted` selector knows its fixed terms, since it has seen the data."""
    rows, fixed = selection.rows, fitted.selector.term_set_.encoder(())
    keys = [rows.has_target(), *([] if rows.groups is None else [rows.groups])]
    if selection.is_survival and "strata" in rows.params:
        keys.append(rows.params["strata"])
    values = pd.DataFrame(dense(take_columns(fitted.table, fixed.inputs)))
    strata = _number([*keys, *values.to_numpy().T])
    if values.shape[1] and (strata.max() + 1) * _LEAST_STRATUM > len(strata):
        strata = _number(keys)
        _check_movable(selection, strata)
        basis = _fixed_basis(selection, dense(fixed.matrix(fitted.table)))
        return partial(_shuffle_residuals, selection, strata, basis)
    _check_movable(selection, strata)
    return partial(_shuffle_target, selection, strata)


def _number(columns: list[np.ndarray]) -> np.ndarray:
    """Give rows the same number where all the columns agree."""
    codes = np.column_stack([pd.factorize(column)[0] for column in columns])
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def _check_movable(selection: Selection, strata: np.ndarray) -> None:
    targets = selection.rows.y.reshape(len(strata), -1).T
    if _number([strata, *targets]).max() == strata.max():
        raise ValueError(
            "y is shuffled within groups and within the levels of fixed features, and it is "
            "constant within each. If y belongs to whole groups, test with one row for each group."
        )


def _within(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which each row's place goes to a row of its own stratum."""
    order = np.empty(len(strata), np.intp)
    order[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return order


def _shuffle_target(
    selection: Selection, strata: np.ndarray, rng: np.random.Generator
) -> Selection:
    moved = selection.rows[_within(strata, rng)]
    params = selection.rows.params
    if selection.is_survival:
        params = params | {name: moved.params[name] for name in params.keys() & FOLLOW_UP}
    return selection.with_rows(y=moved.y, offset=moved.offset, params=params)


def _fixed_basis(selection: Selection, fixed: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the least-squares model of the fixed features."""
    model, y = recognise(selection.selector.estimator), selection.rows.y
    is_least_squares = model and model.family == GAUSSIAN and model.is_maximum_likelihood
    if not (model and is_least_squares and y.ndim == 1 and np.isfinite(fixed.sum() + y.sum())):
        raise ValueError(
            "permutation_test cannot hold these fixed features still. It needs either few distinct "
            "combinations of their values, or LinearRegression with nothing missing in them or in "
            "y. Bin the fixed features, as with pandas.qcut."
        )
    moments = column_moments(fixed, None, centred=model.intercept)
    columns = np.arange(moments.p)
    found = ScaledSVD.of(moments.weighted(columns).T, moments.tolerances[columns])
    constant = np.full((len(fixed), int(model.intercept)), len(fixed) ** -0.5)
    return np.hstack([constant, found.left[:, ~found.is_null]])


def _shuffle_residuals(
    selection: Selection, strata: np.ndarray, basis: np.ndarray, rng: np.random.Generator
) -> Selection:
    """Freedman and Lane (1983), with the fixed model's fit kept exactly, so that scores compare."""
    y, offset = selection.rows.y, selection.rows.offset
    residuals = y if offset is None else y - offset
    residuals = residuals - basis @ (basis.T @ residuals)
    moved = residuals[_within(strata, rng)]
    moved -= basis @ (basis.T @ moved)
    moved *= np.linalg.norm(residuals) / max(np.linalg.norm(moved), np.finfo(float).tiny)
    return selection.with_rows(y=y - residuals + moved)
