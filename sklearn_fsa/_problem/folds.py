"""Split the rows once, so that every candidate sees the same folds."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from .._data.table import listing
from .._models.routing import is_native, split_arguments
from .._objectives.cross_validation import Fold, restrict_folds
from .._runtime import limits
from .dataset import Dataset

N_FOLDS = 5
_MOST_REVERSALS = 0.1
"""In sorted rows, at most this share of y's steps go the other way, as between sorted blocks."""
_LEAST_CORRELATION = 0.99
"""Rows also count as sorted if y's ranks follow their order this closely. A trend seldom does."""


def make_folds(cv: Any, data: Dataset) -> list[Fold]:
    """The folds that the `cv` parameter gives, among the rows that take part."""
    rows, n_given = data.rows, len(data.is_kept)
    if isinstance(cv, str):
        if cv != "train":
            raise ValueError(
                f"cv={cv!r} is not known. Give a number of folds, a splitter, a list of splits "
                "or 'train'."
            )
        return [(np.arange(len(rows.y)),) * 2]
    is_default = cv is None
    if is_default or isinstance(cv, Integral):
        if data.model.is_survival:
            return _folds_with_events(None if cv is None else int(cv), data)
        cv = _default_splitter(cv, data)
        if is_default and (spanning := _spanning_folds(data, cv.n_splits)):
            return spanning
    if is_native(cv) and not numbers_rows(cv):
        folds = _split(cv, data)
    else:  # A splitter of the user's own may number the rows too, so it gets them as they came.
        among, splits = (
            partial(_among, np.arange(n_given)),
            _split(check_cv(cv), data.as_given or data),
        )
        given = [(among(train), among(test)) for train, test in splits]
        folds = restrict_folds(given, np.flatnonzero(data.is_kept), n_given)
    if not folds:
        raise ValueError(
            "cv gives no split with both training and test rows. A generator is used up by one "
            "fit, so pass the splitter itself, or a list."
        )
    return folds


def numbers_rows(cv: Any) -> bool:
    """Whether `cv` lists the rows of each fold, and so suits only one table."""
    is_general = cv is None or isinstance(cv, str | Integral) or hasattr(cv, "split")
    return isinstance(cv, PredefinedSplit | type(check_cv([]))) or not is_general


def _split(cv: Any, data: Dataset) -> list[Fold]:
    """A splitter's folds, once it is known that they can be held."""
    rows, arguments = data.rows, split_arguments(cv, data.rows)
    y = rows.y if is_native(cv) and rows.has_y else rows.given_y
    if hasattr(cv, "get_n_splits") and not numbers_rows(cv):
        n_folds = cv.get_n_splits(data.table, y, groups=arguments["groups"])
        limits.FOLDS.check(n_folds, "cv")
        n_numbers = n_folds * len(data.rows.y)
        limits.check_memory(n_numbers, f"The rows of the {n_folds:,} folds", "Use fewer folds.")
    return list(cv.split(data.table, y, **arguments))


def _among(numbers: np.ndarray, rows: Sequence[int] | np.ndarray | slice) -> np.ndarray:
    try:
        if isinstance(rows, slice):
            return numbers[rows]
        return numbers[np.asarray(rows)] if len(rows) else numbers[:0]
    except IndexError as error:
        raise ValueError(
            f"cv has a split that does not suit the {len(numbers)} rows of X: {error}."
        ) from None


def _folds_with_events(n_folds: int | None, data: Dataset) -> list[Fold]:
    """Survival tables are often sorted by outcome, and a fold without events has no score."""
    events, groups = data.rows.y[:, -1], data.rows.groups
    n_spread = np.count_nonzero(events) if groups is None else len(np.unique(groups[events > 0]))
    if n_spread < (2 if n_folds is None else n_folds):
        raise ValueError(
            f"Each fold needs an event, and only {n_spread} rows or groups have one. Use fewer "
            "folds, or a criterion."
        )
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    n_folds = min(N_FOLDS, int(n_spread)) if n_folds is None else n_folds
    if np.count_nonzero(events == 0) < n_folds:
        events = np.ones(len(events))
    return list(splitter(n_folds, shuffle=True, random_state=0).split(events, events, groups))


def _spanning_folds(data: Dataset, n_folds: int) -> list[Fold]:
    """If the rows are sorted by y, deal them out in turn. A run of them would have no spread."""
    if not data.model.is_regressor or data.rows.groups is not None:
        return []
    target = next(filter(_is_sorted, data.rows.y.reshape(len(data.rows.y), -1).T), None)
    if target is None:
        return []
    return list(PredefinedSplit((rankdata(target, "ordinal") - 1) % n_folds).split())


def _is_sorted(y: np.ndarray) -> bool:
    n_up, n_down = np.count_nonzero(y[1:] > y[:-1]), np.count_nonzero(y[1:] < y[:-1])
    if not n_up + n_down:
        return False
    if min(n_up, n_down) <= _MOST_REVERSALS * (n_up + n_down):
        return True
    return bool(abs(np.corrcoef(rankdata(y), np.arange(len(y)))[0, 1]) >= _LEAST_CORRELATION)


def _default_splitter(n_folds: int | Integral | None, data: Dataset) -> BaseCrossValidator:
    rows = data.rows
    is_stratified = bool(len(data.classes))
    if n_folds is None:
        most = len(rows.y)
        if is_stratified:
            labels, counts = np.unique(rows.y, return_counts=True)
            if (most := np.sort(counts)[-2]) < 2:
                raise ValueError(
                    f"y has only 1 sample of {listing(labels[counts < 2])}, and cross-validation "
                    "needs two. Add rows, or use a criterion or cv='train'."
                )
        if rows.groups is not None:
            most = min(most, max(len(np.unique(rows.groups)), 2))
        n_folds = min(N_FOLDS, int(most))
    if rows.groups is None:
        return check_cv(n_folds, rows.y, classifier=is_stratified)
    return (StratifiedGroupKFold if is_stratified else GroupKFold)(n_folds)
