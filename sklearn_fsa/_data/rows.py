"""What is known of each row besides X: its target, weight, group and offset."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from .table import listing

COUNTS_ADVICE = (
    "Give counts of successes and failures as sample_weight, with a row for each outcome, or as "
    "two columns of y to a binomial sm.GLM or GAMLSSRegressor('BI')."
)

_NOT_BY_ROW = re.compile(
    r"(.*__)?(eval_\w+|\w+_(val|eval_set)|(categorical_)?feature(_\w+)?|coef_init|callbacks)"
)
"""Arguments of `fit` that describe other rows, or columns, though their length may be that of y."""
_SAME_SUM = 1e-14
"""Weights that were scaled to a sum miss it by about this share."""


@dataclass(frozen=True)
class Rows:
    """Arrays with one entry per row. Those that the user did not give are None."""

    y: Any
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    offset: np.ndarray | None = None
    params: dict[str, Any] = field(default_factory=dict)
    """Further arguments for the estimator's `fit`. Those with an entry per row follow the rows."""
    is_relative: bool = False
    """Whether each row is one observation, whatever its weight. Otherwise weights are counts."""
    original_y: Any = None
    """y with its own shape, dtype and labels, where it is known."""
    has_y: bool = True
    """If not, as for a clusterer, `y` is zeros."""

    @classmethod
    def read(
        cls,
        estimator: Any,
        n_rows: int,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        params: dict[str, Any] | None = None,
    ) -> Self:
        """Check the arguments of `fit`. Missing targets are left for `check_target`."""
        return cls(
            _read_target(estimator, n_rows, y),
            read_weights(sample_weight, n_rows),
            None if groups is None else _one_per_row("groups", np.asarray(groups), n_rows),
            read_numbers("offset", offset, n_rows),
            params or {},
            original_y=_as_given(y),
            has_y=y is not None,
        )

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        def take(values: Any) -> Any:
            shape = (len(values),) if isinstance(values, list) else getattr(values, "shape", ())
            if shape[:1] != self.y.shape[:1]:
                return values
            if isinstance(values, pd.Series | pd.DataFrame):
                return values.iloc[rows]
            return (values.tocsr() if sparse.issparse(values) else np.asarray(values))[rows]

        params = {n: v if _NOT_BY_ROW.fullmatch(n) else take(v) for n, v in self.params.items()}
        by_row = ("y", "original_y", "sample_weight", "groups", "offset")
        return replace(self, params=params, **{name: take(getattr(self, name)) for name in by_row})

    @property
    def given_y(self) -> Any:
        """y as an estimator, a scorer or a splitter gets it."""
        return self.y if self.original_y is None and self.has_y else self.original_y

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    @property
    def total_weight(self) -> float:
        """The number of observations, since relative weights have a mean of one."""
        return float(self.weights.sum())

    @property
    def weight_type(self) -> str | None:
        """What the weights mean, if there are any."""
        if self.sample_weight is None:
            return None
        return "relative" if self.is_relative else "frequency"

    def with_relative_weights(self) -> Self:
        """The same, with its positive weights scaled to sum to their number."""
        if self.sample_weight is None:
            return self
        return replace(self, sample_weight=_with_unit_mean(self.sample_weight), is_relative=True)

    def with_target(self, y: np.ndarray) -> Self:
        """The same rows with other values of y, which keep the labels that y came with."""
        given = self.original_y
        if isinstance(given, pd.DataFrame):
            given = pd.DataFrame(y, given.index, given.columns)
        else:
            given = (
                pd.Series(y, given.index, name=given.name) if isinstance(given, pd.Series) else None
            )
        return replace(self, y=y, original_y=given)

    def with_plain_labels(self) -> Self:
        """Once the rows without a target are gone, the labels can have their own dtype."""
        return replace(self, y=_as_labels(self.y))

    def as_shares(self) -> Self:
        """Successes and failures become the share of successes, weighted by the trials."""
        if self.y.ndim == 1:
            return self
        trials = self.y.sum(axis=1)
        shares = self.y[:, 0] / np.maximum(trials, 1)
        return replace(self, y=shares, sample_weight=self.weights * trials)

    def has_target(self) -> np.ndarray:
        if self.y.dtype.names:
            return np.ones(len(self.y), bool)
        return ~pd.isna(self.y).reshape(len(self.y), -1).any(axis=1)

    def check_target(self, *, classes: bool) -> None:
        """Raise unless every row has a target and, with `classes`, there are at least two."""
        if n_missing := np.count_nonzero(~self.has_target()):
            raise ValueError(f"Input y contains NaN in {n_missing} rows. Drop those rows.")
        if classes:
            y = self.y
            if y.dtype.kind == "f" and (y % 1).any() and y.min() >= 0 and y.max() <= 1:
                raise ValueError(
                    f"Unknown label type: y is continuous, like shares. {COUNTS_ADVICE}"
                )
            check_classification_targets(y)
            if len(labels := np.unique(self.y)) < 2:
                raise ValueError(
                    f"y has only 1 class, {listing(labels)}. A classifier needs at least two."
                )


def read_numbers(name: str, values: Any, n_rows: int) -> np.ndarray | None:
    """Return one finite float64 for each row, or None for None."""
    if values is None:
        return None
    if np.isscalar(values):
        values = np.full(n_rows, values)
    numbers = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if numbers.shape[1:] == (1,):
        numbers = numbers[:, 0]
    if numbers.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but its shape is {numbers.shape}.")
    return _one_per_row(name, numbers, n_rows)


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """`sample_weight` as checked numbers, or None."""
    weights = read_numbers("sample_weight", sample_weight, n_rows)
    if weights is not None and weights.min() < 0:
        raise ValueError(
            f"sample_weight has negative values, down to {weights.min():g}. A weight is how much "
            "its row counts, so rescale the weights to be zero or more."
        )
    if weights is not None and not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be above zero.")
    return weights


def _with_unit_mean(weights: np.ndarray) -> np.ndarray:
    """They lie on a grid on which every sum is exact, so that n is a whole number."""
    n_rows = np.count_nonzero(weights)
    scaled = weights / weights.max()
    if abs(weights.max() * scaled.sum() / n_rows - 1) <= _SAME_SUM:
        return weights
    step = np.spacing(2.0 * n_rows)
    scaled = np.maximum(np.rint(scaled * (n_rows / scaled.sum()) / step), weights > 0) * step
    scaled[scaled.argmax()] += n_rows - scaled.sum()
    return scaled


def check_frequency_weights(weights: np.ndarray | None) -> None:
    """Refuse weights that look like shares, where their sum is taken as the number of rows."""
    if weights is None:
        return
    total, n_rows = weights.sum(), np.count_nonzero(weights)
    if total < n_rows and total < max(2, n_rows / 100):
        raise ValueError(
            f"sample_weight sums to {total:g} over {n_rows} rows. As frequencies, they "
            f"count {total:g} observations. Rescale them to sum to the number of "
            "rows: sample_weight * len(sample_weight) / sample_weight.sum(). In a selector, "
            "weight_type='relative' does that."
        )


def _read_target(estimator: Any, n_rows: int, y: Any) -> np.ndarray:
    tags = get_tags(estimator)
    if y is None:
        if tags.target_tags.required:
            raise ValueError(
                f"{type(estimator).__name__} requires y to be passed, but the target y is None."
            )
        return np.zeros(n_rows)
    target = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if target.dtype.kind == "U" and isinstance(y, list | tuple) and pd.isna(list(y)).any():
        target = np.asarray(y, dtype=object)  # Otherwise NaN would become the label "nan".
    if target.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    if target.dtype.names and tags.estimator_type == "regressor":
        target = _survival_columns(target)
    if target.ndim != 2 or target.shape[1] == 1:
        target = column_or_1d(target, warn=tags.target_tags.single_output)
    target = _as_numbers(target) if tags.estimator_type == "regressor" else _as_labels(target)
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise ValueError("Input y contains infinity. Drop those rows, or replace the values.")
    return _one_per_row("y", target, n_rows)


def _as_given(y: Any) -> Any:
    """None for numbers and booleans that are objects or nullable, which many estimators refuse."""
    if y is None or sparse.issparse(y):
        return None if y is None else y.tocsr()
    given = y if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)
    dtypes = given.dtypes if isinstance(given, pd.DataFrame) else [given.dtype]
    is_nullable = any(not isinstance(each, np.dtype) and each.kind in "biuf" for each in dtypes)
    values = np.asarray(given).ravel()
    is_boxed = values.dtype == object and pd.api.types.infer_dtype(values) != "string"
    is_spelt_out = values.dtype.kind == "U" and not isinstance(y, np.ndarray) and "nan" in values
    return None if is_nullable or is_boxed or is_spelt_out else given


def _survival_columns(records: np.ndarray) -> np.ndarray:
    """scikit-survival's records have the event first, and a survival y has it last."""
    fields = sorted(
        (records[name] for name in records.dtype.names or ()), key=lambda each: each.dtype == bool
    )
    return np.column_stack(fields)


def _as_labels(target: np.ndarray) -> np.ndarray:
    """Nullable booleans and integers arrive as objects, which scikit-learn takes only as text."""
    if target.dtype != object or target.ndim != 1:
        return target
    return np.asarray(pd.Series(target, dtype=object).infer_objects())


def _as_numbers(target: np.ndarray) -> np.ndarray:
    if target.dtype.kind in "mM":
        raise ValueError("y holds dates or times. Convert it to numbers, such as days.")
    if target.dtype == object:
        target = np.where(pd.isna(target), np.nan, target)
    try:
        return target.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A regressor needs numbers in y: {error}. Convert y, or use a classifier."
        ) from None


def _one_per_row(name: str, values: np.ndarray, n_rows: int) -> np.ndarray:
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, {name} has {len(values)}."
        )
    return values
