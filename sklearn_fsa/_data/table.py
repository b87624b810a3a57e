"""Read frames, arrays and sparse matrices, and code their columns as numbers."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from .._numerics import Matrix, dense
from .._runtime import limits
from .text import check_text_column

Table: TypeAlias = Any
"""A pandas frame, a numeric array or a CSC matrix."""


def read_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Return X as a `Table`, and record or check its width and column names on `estimator`."""
    if hasattr(X, "columns"):
        table = X if isinstance(X, pd.DataFrame) else _from_polars(X)
        if not table.columns.is_unique:
            twice = [name for name, count in Counter(table.columns).items() if count > 1]
            raise ValueError(f"X has duplicate column names: {listing(twice)}. Rename them.")
        if 0 in table.shape:
            check_array(np.empty(table.shape))
    else:
        table = _from_array(X)
    validate_data(estimator, table, reset=reset, skip_check_array=True)
    labels = X.columns if isinstance(X, pd.DataFrame) else None
    if reset:
        estimator._column_labels = labels
    elif labels is not None:
        _check_order(labels, getattr(estimator, "_column_labels", None))
    return table


def _check_order(labels: pd.Index, fitted: pd.Index | None) -> None:
    """scikit-learn checks only the names that are text."""
    if fitted is not None and not labels.equals(fitted) and labels.isin(fitted).all():
        raise ValueError(
            "X has the columns of fit in another order. The feature names should match those "
            f"that were passed during fit: {listing(fitted)}."
        )


def _from_polars(X: Any) -> pd.DataFrame:
    if type(X).__name__ != "DataFrame" or not hasattr(X, "schema"):
        raise TypeError(
            f"X is a {type(X).__name__} of {type(X).__module__.partition('.')[0]}. Convert it to "
            "a pandas or polars DataFrame."
        )
    # Column by column, because to_pandas needs pyarrow.
    frame = pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    for name, dtype in X.schema.items():
        if str(dtype).startswith("Enum"):
            frame[name] = pd.Categorical(frame[name], dtype.categories.to_list())
        elif str(dtype).startswith("Categorical"):
            frame[name] = frame[name].astype("category")
    return frame


def _from_array(X: Any) -> Table:
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, dtype=object)  # Keeps the numbers beside the text as numbers.
    array = check_array(X, accept_sparse="csc", dtype=None, ensure_all_finite=False)
    return array if array.dtype.kind in "biuf" else pd.DataFrame(array).infer_objects()


def has_names(table: Table) -> bool:
    """Whether the table's columns are named by strings."""
    return isinstance(table, pd.DataFrame) and isinstance(table.columns[0], str)


def column_names(table: Table) -> list[str]:
    """The table's column names, or x0, x1, ... if it has none."""
    if has_names(table):
        return table.columns.tolist()
    return [f"x{column}" for column in range(table.shape[1])]


def take_rows(table: Table, rows: np.ndarray) -> Table:
    """The rows at these positions."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def take_columns(table: Table, columns: Sequence[int] | np.ndarray) -> Table:
    """The columns at these positions."""
    positions = np.asarray(columns, dtype=np.intp)
    return table.iloc[:, positions] if isinstance(table, pd.DataFrame) else table[:, positions]


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values, for an error message."""
    quoted = [repr(value.item() if isinstance(value, np.generic) else value) for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


@dataclass(frozen=True)
class Schema:
    """The names of a table's columns, and the levels of the categorical ones, by position."""

    names: list[str]
    levels: dict[int, pd.Index]
    unused: dict[int, pd.Index] = field(default_factory=dict)
    """The levels that a column's `category` dtype declares, and that no row has."""

    @classmethod
    def infer(cls, table: Table, columns: Sequence[int] | None = None) -> Self:
        """Look for levels in these columns, or in all. The others are never checked."""
        schema = cls(column_names(table), {})
        dtypes = table.dtypes.tolist() if isinstance(table, pd.DataFrame) else []
        for column, dtype in enumerate(dtypes):
            if dtype.kind in "biuf" or not (columns is None or column in columns):
                continue
            if (levels := _levels(schema.names[column], table.iloc[:, column])) is not None:
                schema.levels[column] = levels
            if isinstance(dtype, pd.CategoricalDtype):
                schema.unused[column] = dtype.categories.astype(object).drop(levels)
        return schema

    def widths(self) -> np.ndarray:
        """How many columns of `matrix` each column becomes."""
        widths = np.ones(len(self.names), dtype=np.intp)
        for column, levels in self.levels.items():
            widths[column] = max(len(levels) - 1, 1)
        return widths

    def coded_names(self, columns: Iterable[int]) -> list[str]:
        """The names of the columns of `matrix`: `age`, `race[white]`."""
        names = []
        for column in columns:
            name, levels = self.names[column], self.levels.get(column, ())
            names += [f"{name}[{level}]" for level in levels[1:]] or [name]
        return names

    def matrix(self, table: Table, columns: Sequence[int] | None = None) -> Matrix:
        """The columns as float64, with a dummy for each level but the first.

        A missing value becomes NaN. The result may share memory with `table`.
        """
        chosen = range(len(self.names)) if columns is None else columns
        if not self.levels or self.levels.keys().isdisjoint(chosen):
            return self._numbers(table, columns)
        is_numeric = np.array([column not in self.levels for column in chosen])
        widths = self.widths()[chosen]
        starts = np.cumsum(widths) - widths
        name = f"Column {self.names[chosen[int(widths.argmax())]]!r}"
        limits.LEVELS.check(widths.max() + 1, name)
        limits.check_memory(
            table.shape[0] * widths.sum(),
            f"With their dummies, the {widths.sum():,} columns",
            f"{name} has the most levels. {limits.LEVELS.remedy}",
        )
        matrix = np.zeros((table.shape[0], widths.sum()), order="F")
        matrix[:, starts[is_numeric]] = self._numbers(table, np.compress(is_numeric, chosen))
        for place in np.flatnonzero(~is_numeric).tolist():
            codes = self._trained_codes(table, chosen[place])
            dummies = matrix[:, starts[place] : starts[place] + widths[place]]
            dummies[codes > 0, codes[codes > 0] - 1] = 1
            dummies[codes < 0] = np.nan
        return matrix

    def frame(self, table: Table, columns: Sequence[int] | None = None) -> pd.DataFrame:
        """The columns by name, each float64 or a category with the known levels."""
        chosen = range(len(self.names)) if columns is None else columns
        numeric = [column for column in chosen if column not in self.levels]
        numbers = dense(self._numbers(table, numeric))
        values: dict[int, Any] = dict(zip(numeric, numbers.T, strict=True))
        for column in self.levels.keys() & chosen:
            codes = self._codes(table, column)
            values[column] = pd.Categorical.from_codes(codes, self._declared(column))
        named = {self.names[column]: values[column] for column in chosen}
        return pd.DataFrame(named, index=pd.RangeIndex(table.shape[0]))

    def check_finite(
        self, table: Table, columns: Sequence[int] | None = None, *, allow_nan: bool = False
    ) -> None:
        """Raise an error that names the columns with infinity or, unless allowed, NaN."""
        missing = self.missing(table, columns)
        if missing and not allow_nan:
            raise missing_values_error(missing)

    def missing(self, table: Table, columns: Sequence[int] | None = None) -> list[str]:
        """The names of the columns with missing values. Infinity is an error."""
        chosen = np.arange(len(self.names)) if columns is None else np.asarray(columns, np.intp)
        is_categorical = np.isin(chosen, list(self.levels))
        numeric = chosen[~is_categorical]
        matrix = self._numbers(table, numeric if self.levels else columns)
        with np.errstate(invalid="ignore", over="ignore"):
            suspects = np.flatnonzero(~np.isfinite(np.ones(table.shape[0]) @ matrix))
        values = dense(matrix[:, suspects])
        if len(infinite := numeric[suspects[np.isinf(values).any(axis=0)]]):
            raise ValueError(
                f"X contains infinity in {listing(self.names[c] for c in infinite)}. "
                "Replace it with a number or with NaN."
            )
        found = numeric[suspects[np.isnan(values).any(axis=0)]].tolist()
        found += [c for c in chosen[is_categorical] if pd.DataFrame(table).iloc[:, c].hasnans]
        return [self.names[column] for column in sorted(found)]

    def _numbers(self, table: Table, columns: Sequence[int] | np.ndarray | None) -> Matrix:
        part = table if columns is None else take_columns(table, columns)
        if not isinstance(part, pd.DataFrame):
            return part.astype(np.float64, copy=False)
        kinds = {
            dtype.kind if isinstance(dtype, np.dtype) else "O"
            for dtype in set(part.dtypes.tolist())
        }
        if kinds <= set("biuf"):
            return part.to_numpy(dtype=np.float64)
        return np.array([_as_numbers(values) for _, values in part.items()]).T

    def _declared(self, column: int) -> pd.Index:
        """The levels that occur, and then the unused ones."""
        levels, unused = self.levels[column], self.unused.get(column, ())
        return pd.Index([*levels, *unused], dtype=object) if len(unused) else levels

    def _codes(self, table: Table, column: int) -> np.ndarray:
        """Each row's place among the declared levels, or -1 where it is missing."""
        values = pd.DataFrame(table).iloc[:, column]
        codes = self._declared(column).get_indexer(values.astype(object))
        if len(unseen := values[(codes < 0) & values.notna().to_numpy()].unique()):
            raise ValueError(
                f"Column {self.names[column]!r} has levels that were not seen in fit: "
                f"{listing(unseen)}. Map them to one of {listing(self.levels[column])}, or declare "
                "them before fitting, with the dtype 'category' (Enum in polars)."
            )
        return codes

    def _trained_codes(self, table: Table, column: int) -> np.ndarray:
        """An unused level has no dummy, so it falls together with the first level."""
        codes, levels = self._codes(table, column), self.levels[column]
        if (is_unused := codes >= len(levels)).any():
            unused = self._declared(column)[np.unique(codes[is_unused])]
            warnings.warn(
                f"Column {self.names[column]!r} has levels that no training row had: "
                f"{listing(unused)}. They are treated as its first level, {listing(levels[:1])}.",
                stacklevel=2,
            )
        return np.where(is_unused, 0, codes)


def _as_numbers(values: pd.Series) -> np.ndarray:
    expected = f"Expected numbers in column {values.name!r}"
    if values.dtype.kind in "mM":
        raise ValueError(f"{expected}: it holds dates or times. Convert or drop it.")
    try:
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:  # scikit-learn tells the two apart.
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{expected}: {error}. Convert or drop it.") from None


def missing_values_error(names: list[str], remedy: str = "") -> ValueError:
    """The error for gaps in the named columns that the estimator cannot take."""
    return ValueError(
        f"X contains NaN in {listing(names)}, and the estimator does not accept missing values. "
        f"Impute them in a pipeline, or drop those rows.{remedy}"
    )


def _levels(name: str, values: pd.Series) -> pd.Index | None:
    """The levels that occur in a categorical column, or None if it holds numbers."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories().cat.categories.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if values.dtype.kind in "mM" or kind.startswith(("date", "time", "period")):
        raise ValueError(
            f"Column {name!r} holds dates or times. Derive numbers or categories from it, "
            "such as the year or the weekday, or drop it."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}.")
    if kind != "string" and not any(isinstance(value, str) for value in values):
        return None
    counts = values.value_counts()
    check_text_column(name, counts)
    return pd.Index(sorted(counts.index, key=str), dtype=object)
