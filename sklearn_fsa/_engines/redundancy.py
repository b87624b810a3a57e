"""Find the subsets whose model is the same without one of their units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.subsets import Members
from .._data.table import Table, take_columns
from .._numerics import Matrix, Moments, dense, remove_large_means, spans, unresolved_columns
from .._problem.problem import Problem
from .._terms.design import Design


@dataclass
class Redundancy:
    """An unpenalised linear model gains nothing from a unit within the span of the others.

    Any other model may change with a total or a copy of its columns, so that only a constant is
    sure to tell it nothing.
    """

    problem: Problem
    known_moments: Moments | None = None

    @cached_property
    def moments(self) -> Moments:
        """Those of the design's columns."""
        problem = self.problem
        return self.known_moments or column_moments(
            problem.design.matrix, problem.rows.sample_weight, centred=problem.model.has_intercept
        )

    def ranks(self, members: Members) -> tuple[np.ndarray, np.ndarray]:
        """Each subset's rank, where the model has one, and whether the subset is redundant."""
        design = self.problem.design
        if self.problem.model.depends_on_span:
            return spans(self.moments, design.columns_of(members), design.removable_owners)
        return np.zeros(len(members)), self._is_constant[members].any(axis=1)

    def unresolved_terms(self) -> list[int]:
        """The places of the terms whose columns count as dependent, but not by rounding error."""
        problem = self.problem
        if not problem.model.depends_on_span or problem.min_rows is not None:
            return []
        columns = set(unresolved_columns(self.moments).tolist())
        terms = enumerate(problem.terms.term_columns) if columns else ()
        return [place for place, own in terms if columns.intersection(own)]

    @cached_property
    def _is_constant(self) -> np.ndarray:
        """For each unit, and then for padding. Without an intercept, a constant would be one."""
        design = self.problem.design
        is_constant = _constant_columns(
            design.matrix, only_zero=not self.problem.model.has_intercept
        )
        return np.append(np.logical_and.reduceat(is_constant[design.columns], design.starts), False)


def column_moments(matrix: Matrix, weights: np.ndarray | None, *, centred: bool) -> Moments:
    """The moments of some columns, with no y."""
    X, shift = remove_large_means(matrix) if centred else (matrix, None)
    return Moments(X, np.zeros(X.shape[0]), weights, centred=centred, shift=shift)


def _constant_columns(matrix: Table, *, only_zero: bool) -> np.ndarray:
    if isinstance(matrix, pd.DataFrame):
        return (matrix.nunique(dropna=False) == 1).to_numpy() & (not only_zero)
    least, greatest = dense(matrix.min(axis=0)).ravel(), dense(matrix.max(axis=0)).ravel()
    is_constant = (least == greatest) & ((least == 0) | (not only_zero))
    return is_constant if sparse.issparse(matrix) else is_constant | np.isnan(matrix).all(axis=0)


def distinct_units(design: Design) -> list[int]:
    """The units with a column that varies, and that repeats none of an earlier unit's."""

    def fingerprint(column: int) -> int | None:
        hashes = pd.util.hash_array(
            np.asarray(dense(take_columns(design.matrix, [column]))).ravel()
        )
        return None if (hashes == hashes[0]).all() else hash(hashes.tobytes())

    seen, units = {None, *map(fingerprint, design.fixed)}, []
    for unit in range(design.n_units):
        if new := set(map(fingerprint, design.unit_columns((unit,)))) - seen:
            seen |= new
            units.append(unit)
    return units
