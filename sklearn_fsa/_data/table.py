"""Read frames, arrays and sparse matrices, and code their columns as numbers."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from .._numerics import Matrix, dense
from .._runtime import limits
from .levels import (
    GAP,
    MISSING,
    UNSEEN,
    as_levels,
    distinct_levels,
    is_untrained,
    level_codes,
    level_shares,
    look_alikes,
    write_dummies,
)
from .text import check_text_column

Table: TypeAlias = Any
"""A pandas frame, a numeric array or a CSC matrix."""

NAN_REMEDY = (
    "Set missing='indicator', which makes a gap a level or a column of its own. Or impute them in "
    "a pipeline, or drop those rows."
)
_MOST_LISTED = 8


def as_table(X: Any) -> Table:
    """Return X as a `Table`."""
    if hasattr(X, "columns"):
        table = X if isinstance(X, pd.DataFrame) else _from_polars(X)
        if not table.columns.is_unique:
            twice = [name for name, count in Counter(table.columns).items() if count > 1]
            raise ValueError(f"X has duplicate column names: {listing(twice)}. Rename them.")
        if 0 in table.shape:
            check_array(np.empty(table.shape))
    else:
        table = _from_array(X)
    return table


def read_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Return X as a `Table`, and record or check its width and column names on `estimator`."""
    table = as_table(X)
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
    return list(_numbered_names(table.shape[1]))


@lru_cache(maxsize=1)
def _numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(count))


def take_rows(table: Table, rows: np.ndarray) -> Table:
    """The rows at these positions."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def take_columns(table: Table, columns: Sequence[int] | np.ndarray) -> Table:
    """The columns at these positions."""
    positions = np.asarray(columns, dtype=np.intp)
    return table.iloc[:, positions] if isinstance(table, pd.DataFrame) else table[:, positions]


def listing(values: Iterable[Any], most: int = _MOST_LISTED) -> str:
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
    """For each `category` column, the levels that its dtype declares and that no row has."""
    shares: dict[int, np.ndarray] = field(default_factory=dict)
    """Each level's share of the training rows. A number `with_gaps` is present or missing."""
    means: np.ndarray | None = None
    """If gaps are filled, what stands in for one in each numeric column."""
    with_gaps: frozenset[int] = frozenset()
    """The columns whose gaps are coded: by a factor's last level, or by a second column."""
    unread: frozenset[int] = frozenset()
    """The columns that only the estimator can read, such as dates. We never check them."""

    @classmethod
    def infer(
        cls,
        table: Table,
        columns: Sequence[int] | None = None,
        weights: np.ndarray | None = None,
        *,
        fills_gaps: bool = False,
    ) -> Self:
        """Look for levels in these columns, or in all. The others are never checked."""
        schema = cls(column_names(table), {})
        dtypes = table.dtypes.tolist() if isinstance(table, pd.DataFrame) else []
        for column, dtype in enumerate(dtypes):
            if dtype.kind in "biuf" or not (columns is None or column in columns):
                continue
            if (levels := _levels(schema.names[column], table.iloc[:, column])) is not None:
                schema.levels[column] = levels
            if isinstance(dtype, pd.CategoricalDtype):
                is_unused = level_codes(levels, dtype.categories) == UNSEEN
                schema.unused[column] = as_levels(dtype.categories[is_unused])
        weights = np.ones(table.shape[0]) if weights is None else weights
        if fills_gaps:
            schema = schema._filling_gaps(table, columns, weights)
        return schema.trained_on(table, weights)

    def _filling_gaps(
        self, table: Table, columns: Sequence[int] | None, weights: np.ndarray
    ) -> Self:
        with_gaps, levels = frozenset(self._incomplete(table, columns)), dict(self.levels)
        for column in with_gaps & levels.keys():
            label = MISSING
            while level_codes(self._declared(column), as_levels([label]))[0] != UNSEEN:
                label += "'"
            levels[column] = as_levels([*levels[column], label])
        numeric, means = self._numeric(columns), np.zeros(len(self.names))
        means[numeric] = _means(self._numbers(table, numeric), weights)
        return replace(self, levels=levels, means=means, with_gaps=with_gaps)

    def trained_on(self, table: Table, weights: np.ndarray) -> Self:
        """The same columns, for a model that is fitted to the rows of positive weight.

        What those rows lack, whether a level or a column's gaps, is coded as their mean.
        """
        shares, means = {}, None if self.means is None else self.means.copy()
        for column in self.discrete:
            n_levels = len(self.levels[column]) if column in self.levels else 2
            shares[column] = level_shares(self.codes(table, column), n_levels, weights)
            if means is not None and column not in self.levels and not shares[column][1]:
                means[column] = _means(self._numbers(table, [column]), weights)[0]
        return replace(self, shares=shares, means=means)

    def without_gaps(self) -> Self:
        """The schema of the rows that are complete."""
        levels, shares = dict(self.levels), dict(self.shares)
        for column in self.with_gaps & levels.keys():
            levels[column], known = levels[column][:-1], shares[column][:-1]
            shares[column] = known / (known.sum() or 1)
        return replace(self, levels=levels, shares=shares, means=None, with_gaps=frozenset())

    @property
    def fills_gaps(self) -> bool:
        """Whether a missing value is coded like any other."""
        return self.means is not None

    @property
    def discrete(self) -> list[int]:
        """The columns that have `codes`."""
        return sorted(self.levels.keys() | self.with_gaps)

    def warn_of_look_alikes(self) -> None:
        """Name the levels of text columns that may be one level, typed in several ways."""
        found = [
            f"{listing(alike)} in {self.names[column]!r}"
            for column, levels in self.levels.items()
            if column not in self.unused
            for alike in look_alikes(levels[: len(levels) - (column in self.with_gaps)])
        ]
        if found:
            more = f"; and {len(found) - _MOST_LISTED} more" * (len(found) > _MOST_LISTED)
            warnings.warn(
                "Some levels differ only by case, accents, punctuation or spacing: "
                f"{'; '.join(found[:_MOST_LISTED])}{more}. They are kept apart. If they are the "
                "same, spell them alike. If not, give the column the dtype 'category'.",
                stacklevel=5,
            )

    def widths(self, *, dummies: bool = True) -> np.ndarray:
        """How many columns each column becomes: of `matrix`, or without `dummies`, of `frame`."""
        widths = np.ones(len(self.names), dtype=np.intp)
        widths[list(self.with_gaps)] = 2
        for column, levels in self.levels.items():
            widths[column] = max(len(levels) - 1, 1) if dummies else 1
        return widths

    def coded_names(self, columns: Iterable[int], *, dummies: bool = True) -> list[str]:
        """The names of those columns: `age`, `age[missing]`, `race[white]`."""
        names = []
        for column in columns:
            name, levels = self.names[column], self.levels.get(column, ()) if dummies else ()
            names += [f"{name}[{level}]" for level in levels[1:]] or [name]
            if column in self.with_gaps and column not in self.levels:
                names.append(f"{name}[{MISSING}]")
        return names

    def matrix(self, table: Table, columns: Sequence[int] | None = None) -> Matrix:
        """The columns as float64, with a dummy for each level but the first.

        A gap becomes NaN, unless gaps are filled. The result may share memory with `table`.
        """
        chosen = range(len(self.names)) if columns is None else columns
        if not self.levels or self.levels.keys().isdisjoint(chosen):
            return self._with_indicators(self._numbers(table, columns), chosen)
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
        numeric = np.compress(is_numeric, chosen).tolist()
        numbers = self._with_indicators(self._numbers(table, numeric), numeric)
        matrix[:, np.repeat(is_numeric, widths)] = numbers
        for place in np.flatnonzero(~is_numeric).tolist():
            dummies = matrix[:, starts[place] : starts[place] + widths[place]]
            write_dummies(dummies, self.codes(table, chosen[place]), self.shares[chosen[place]])
        return matrix

    def _with_indicators(self, numbers: Matrix, columns: Sequence[int]) -> Matrix:
        """Fill the gaps of these numeric columns. Each one `with_gaps` is followed by its flags."""
        if self.means is None:
            return numbers
        filled, is_gap = _filled(numbers, self.means[columns])
        if not (places := [p for p, column in enumerate(columns) if column in self.with_gaps]):
            return filled
        is_trained = np.array([self.shares[columns[place]][1] > 0 for place in places], float)
        flags = is_gap[:, places] @ sparse.diags_array(is_trained)
        order = np.argsort([*range(len(columns)), *places], kind="stable")
        if sparse.issparse(filled):
            return sparse.hstack([filled, flags], format="csc")[:, order]
        return np.hstack([filled, flags])[:, order]

    def frame(self, table: Table, columns: Sequence[int] | None = None) -> pd.DataFrame:
        """The columns by name, each float64 or a category with the known levels."""
        chosen = range(len(self.names)) if columns is None else columns
        numeric = [column for column in chosen if column not in self.levels]
        numbers = iter(dense(self.matrix(table, numeric)).T)
        values = [
            self._category(table, column) if column in self.levels else next(numbers)
            for column in np.repeat(chosen, self.widths(dummies=False)[chosen]).tolist()
        ]
        frame = pd.DataFrame(dict(enumerate(values)), index=pd.RangeIndex(table.shape[0]))
        return frame.set_axis(distinct(self.coded_names(chosen, dummies=False)), axis="columns")

    def _category(self, table: Table, column: int) -> pd.Categorical:
        """A level that was not even declared becomes a gap, as it does inside the boosters."""
        declared = self._declared(column)
        codes = self._with_gap_level(level_codes(declared, _column(table, column)), column)
        if column in self.with_gaps:  # Encoders refuse a mixture of numbers and text.
            declared = as_levels(distinct(map(str, declared)))
        return pd.Categorical.from_codes(np.maximum(codes, GAP), declared)

    def tidied(self, part: pd.DataFrame, columns: Sequence[int]) -> pd.DataFrame:
        """These columns of a table as they came, but for the levels' spelling and filled gaps."""
        pieces, changed = [part.iloc[:, place] for place in range(len(columns))], False
        for place, (column, values) in enumerate(zip(columns, pieces, strict=True)):
            if column in self.levels:
                pieces[place] = self._respelt(values, column)
            elif (
                self.fills_gaps
                and column not in self.unread
                and (column in self.with_gaps or values.hasnans)
            ):
                numbers = self._with_indicators(_as_numbers(values)[:, None], [column])
                pieces[place] = pd.DataFrame(numbers, part.index, self.coded_names([column]))
            changed |= pieces[place] is not values
        return pd.concat(pieces, axis="columns") if changed else part

    def _respelt(self, values: pd.Series, column: int) -> pd.Series:
        codes = self._with_gap_level(level_codes(self.levels[column], values), column)
        labels = values.astype(object).to_numpy(copy=True)
        is_known, spelt = codes >= 0, self.levels[column].to_numpy()[codes[codes >= 0]]
        fills = self.fills_gaps and values.hasnans
        if not fills and (labels[is_known] == spelt).all():
            return values
        labels[is_known] = spelt
        if fills or column in self.with_gaps:
            labels[pd.isna(labels)] = MISSING
        respelt = pd.Series(labels, values.index, object, values.name)
        respelt = respelt.map(str) if fills else respelt
        is_category = isinstance(values.dtype, pd.CategoricalDtype)
        return respelt.astype("category" if is_category else values.dtype)

    def codes(self, table: Table, column: int) -> np.ndarray:
        """Each row's place among a factor's levels, `GAP` or `UNSEEN`. A number's gaps are 1."""
        if column not in self.levels:
            return self.is_missing(table, column).astype(np.intp)
        codes = level_codes(self.levels[column], _column(table, column))
        return self._with_gap_level(codes, column)

    def _with_gap_level(self, codes: np.ndarray, column: int) -> np.ndarray:
        if self.fills_gaps:
            has_level = column in self.with_gaps
            codes[codes == GAP] = len(self.levels[column]) - 1 if has_level else UNSEEN
        return codes

    def values(self, table: Table, column: int) -> np.ndarray:
        """A column's numbers or labels, with its gaps. A known level has its one spelling."""
        if column not in self.levels:
            return dense(self._numbers(table, [column]))[:, 0]
        labels = _column(table, column).astype(object).to_numpy(copy=True)
        codes = level_codes(self.levels[column], labels)
        labels[codes >= 0] = self.levels[column].to_numpy()[codes[codes >= 0]]
        return labels

    def is_missing(self, table: Table, column: int) -> np.ndarray:
        """For each row, whether the column has a gap."""
        if column in self.levels:
            return _column(table, column).isna().to_numpy()
        return np.isnan(self.values(table, column))

    def untrained(self, table: Table, columns: Sequence[int]) -> dict[str, list[Any]]:
        """By column, the levels that no training row had. Where gaps are filled, NaN may be one."""
        found: dict[str, list[Any]] = {}
        for column in self._incomplete(table, self._numeric(columns)) if self.fills_gaps else ():
            if not (column in self.with_gaps and self.shares[column][1]):
                found[self.names[column]] = [np.nan]
        for column in sorted(self.levels.keys() & columns):
            if (rows := is_untrained(self.codes(table, column), self.shares[column])).any():
                found[self.names[column]] = _column(table, column)[rows].unique().tolist()
        return found

    def check_finite(
        self, table: Table, columns: Sequence[int] | None = None, *, allow_nan: bool = False
    ) -> None:
        """Raise an error that names the columns with infinity or, unless allowed, NaN."""
        missing = self.missing(table, columns)
        if missing and not allow_nan:
            raise missing_values_error(missing)

    def missing(self, table: Table, columns: Sequence[int] | None = None) -> list[str]:
        """The names of the columns with gaps that are not filled. Infinity is an error."""
        incomplete = self._incomplete(table, columns)
        return [] if self.fills_gaps else [self.names[column] for column in incomplete]

    def _numeric(self, columns: Sequence[int] | None) -> list[int]:
        chosen = range(len(self.names)) if columns is None else columns
        return [column for column in chosen if column not in self.levels]

    def _incomplete(self, table: Table, columns: Sequence[int] | np.ndarray | None) -> list[int]:
        chosen = np.arange(len(self.names)) if columns is None else np.asarray(columns, np.intp)
        if self.unread:
            columns = chosen = np.setdiff1d(chosen, list(self.unread))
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
        found += [c for c in chosen[is_categorical].tolist() if _column(table, c).hasnans]
        return sorted(found)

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
        return as_levels([*levels, *unused]) if len(unused) else levels


def distinct(names: Iterable[str], mark: str = "'") -> list[str]:
    """Mark the later of two equal names, as for the product `a:b` beside a column of that name."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += mark
        seen[name] = None
    return list(seen)


def _column(table: Table, column: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, column]
    return pd.Series(dense(table[:, [column]])[:, 0])


def _filled(numbers: Matrix, values: np.ndarray) -> tuple[Matrix, Matrix]:
    """The numbers with each column's value in place of NaN, and where that was."""
    if not sparse.issparse(numbers):
        is_gap = np.isnan(numbers)
        return np.where(is_gap, values, numbers) if is_gap.any() else numbers, is_gap
    filled, flags = numbers.copy(), numbers.copy()
    flags.data = np.isnan(numbers.data).astype(np.float64)
    filled.data = np.where(flags.data, np.repeat(values, np.diff(numbers.indptr)), numbers.data)
    flags.eliminate_zeros()
    return filled, flags


def _means(numbers: Matrix, weights: np.ndarray) -> np.ndarray:
    """Each column's mean without its gaps, or zero if it has nothing else."""
    filled, is_gap = _filled(numbers, np.zeros(numbers.shape[1]))
    present = weights.sum() - weights @ is_gap
    return np.divide(weights @ filled, present, out=np.zeros(len(present)), where=present > 0)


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
        f"{remedy or 'Impute them in a pipeline, or drop those rows.'}"
    )


def _levels(name: str, values: pd.Series) -> pd.Index | None:
    """The levels that occur in a categorical column, or None if it holds numbers."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        counts = values.value_counts(sort=False)
        return distinct_levels(counts[counts > 0]).index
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
    counts = distinct_levels(values.value_counts())
    check_text_column(name, counts)
    return as_levels(sorted(counts.index, key=str))
