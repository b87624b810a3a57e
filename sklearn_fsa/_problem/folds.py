"""Split the rows once, so that every candidate sees the same folds."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from .._data.table import listing
from .._objectives.cross_validation import Fold, restrict_folds
from .._runtime import limits
from .dataset import Dataset

_N_FOLDS = 5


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
    if cv is None or isinstance(cv, Integral):
        if data.model.is_survival:
            return _folds_with_events(None if cv is None else int(cv), data)
        cv = _default_splitter(cv, data)
    if hasattr(cv, "split") and not isinstance(cv, PredefinedSplit):
        folds = _split(cv, data)
    else:  # These number the rows as they were given.
        among = partial(_among, np.arange(n_given))
        given = [(among(train), among(test)) for train, test in check_cv(cv).split()]
        folds = restrict_folds(given, np.flatnonzero(data.is_kept), n_given)
    if not folds:
        raise ValueError(
            "cv gives no split with both training and test rows. A generator is used up by one "
            "fit, so pass the splitter itself, or a list."
        )
    return folds


def _split(cv: Any, data: Dataset) -> list[Fold]:
    """A splitter's folds, once it is known that they can be held."""
    if hasattr(cv, "get_n_splits"):
        n_folds = cv.get_n_splits(data.table, data.rows.y, data.rows.groups)
        limits.FOLDS.check(n_folds, "cv")
        n_numbers = n_folds * len(data.rows.y)
        limits.check_memory(n_numbers, f"The rows of the {n_folds:,} folds", "Use fewer folds.")
    return list(cv.split(data.table, data.rows.y, data.rows.groups))


def _among(numbers: np.ndarray, rows: Sequence[int]) -> np.ndarray:
    try:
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
    n_folds = min(_N_FOLDS, int(n_spread)) if n_folds is None else n_folds
    if np.count_nonzero(events == 0) < n_folds:
        events = np.ones(len(events))
    return list(splitter(n_folds, shuffle=True, random_state=0).split(events, events, groups))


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
        n_folds = min(_N_FOLDS, int(most))
    if rows.groups is None:
        return check_cv(n_folds, rows.y, classifier=is_stratified)
    return (StratifiedGroupKFold if is_stratified else GroupKFold)(n_folds)
