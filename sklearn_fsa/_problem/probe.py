"""Find the form of table that an estimator takes. Tags do not tell, least of all a pipeline's."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from .._data.table import Schema, Table, has_names, missing_values_error, take_rows
from .._data.text import NumbersAsTextError
from .._models.routing import is_native, parts_of
from .._numerics import dense
from .._runtime.quiet import quietly
from .._terms.coding import Coding, Form
from .._terms.encoder import Encoder
from .dataset import Dataset

_MOST_ROWS, _MOST_COLUMNS = 100, 20
_RESERVED = re.compile(r'[][{}<":,]|[^\S ]')

SchemaReader = Callable[[Sequence[int] | None], Schema]
"""Infers the schema of some columns, or of all."""


def choose_coding(data: Dataset, read: SchemaReader, nan_remedy: str) -> Coding:
    """The rawest form that the estimator takes. Named columns that no term reads are left alone."""
    model, skips_nan = data.model, data.min_rows is not None  # Each model then has its own rows.
    needs_numbers = data.terms.needs_numbers or skips_nan or model.is_linear
    schema, missing, refusal = _read_schema(data, read, needs_numbers)
    is_composite = len(parts_of(model.estimator)) > 1
    declares_nan = skips_nan or get_tags(model.estimator).input_tags.allow_nan
    if missing and not declares_nan:
        refusal = refusal or missing_values_error(missing, nan_remedy)
    if refusal is not None and model.is_linear:
        raise refusal
    allows_nan = declares_nan or bool(missing) or (is_composite and not model.is_linear)
    coding = Coding(schema, allows_nan=allows_nan, allows_infinity=allows_nan and not needs_numbers)
    codings = _codings(data, coding, needs_numbers)
    # One of the known libraries' own models takes numbers, so the last form needs no trial.
    is_sure = refusal is None and not (is_composite or model.reads_table)
    if len(codings) == 1 and refusal is None:
        return codings[0]
    for is_sample in (False,) if schema.unread else (True, False):
        for coding in codings:
            if (is_sure and coding is codings[-1]) or _takes(data, coding, missing, is_sample):
                return coding
    if refusal is not None:
        raise refusal
    # The search then reports the estimator's own error.
    return codings[0 if model.reads_table else -1]


def _read_schema(
    data: Dataset, read: SchemaReader, needs_numbers: bool
) -> tuple[Schema, list[str], ValueError | None]:
    """The schema and the columns with gaps, with the error for any that we could not code.

    Those, such as dates, free text and infinity, are left for the estimator to try.
    """
    table, inputs = data.table, data.terms.inputs

    def checked(columns: Sequence[int] | None) -> tuple[Schema, list[str]]:
        schema = read(columns)
        is_frame = has_names(table) or bool(schema.levels)
        return schema, schema.missing(table, columns if is_frame or columns is not inputs else None)

    try:
        return *checked(inputs), None
    except ValueError as error:
        if needs_numbers:
            raise
        refusal = error
    columns, unread = inputs or range(table.shape[1]), set()
    for column in _suspects(table, columns):
        try:
            checked([column])
        except ValueError as error:
            is_number = not isinstance(table, pd.DataFrame) or table.dtypes.iloc[column].kind == "f"
            if isinstance(error, NumbersAsTextError) or not (is_number or data.model.reads_table):
                raise
            unread.add(column)
    schema, missing = checked([column for column in columns if column not in unread])
    return replace(schema, unread=frozenset(unread)), missing, refusal


def _suspects(table: Table, columns: Sequence[int]) -> list[int]:
    if isinstance(table, pd.DataFrame):
        return list(columns)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.flatnonzero(~np.isfinite(np.ones(table.shape[0]) @ table)).tolist()


def _codings(data: Dataset, coded: Coding, needs_numbers: bool) -> list[Coding]:
    """The forms that are worth trying, the rawest first. Numbers are the quickest to hand over."""
    table, model, schema = data.table, data.model, coded.schema
    is_frame, forms = isinstance(table, pd.DataFrame), []
    dtypes = set() if needs_numbers else set(table.dtypes) if is_frame else {table.dtype}
    # A forest casts its columns to single precision in any case.
    keeps_precision = dtypes == {np.dtype(np.float32)} and model.forest is None
    if not needs_numbers:
        if (model.reads_table or keeps_precision) and not is_frame and not schema.fills_gaps:
            return [replace(coded, form=Form.RAW)]
        if is_frame and (model.reads_table or keeps_precision or schema.levels):
            forms = [Form.RAW, Form.CATEGORIES] if schema.levels else [Form.RAW]
    if not has_names(table) or all(map(is_native, parts_of(model.estimator))):
        names = [has_names(table)]
    elif model.reads_table:
        names = [True, False]
    else:  # The boosters refuse names such as race[white] and a:b.
        labels = coded.labels(range(table.shape[1]))
        names = [not (data.terms.has_new_columns or any(map(_RESERVED.search, labels)))]
    raw = [replace(coded, form=form) for form in forms]
    return raw + [replace(coded, keeps_names=keeps) for keeps in names]


def _takes(data: Dataset, coding: Coding, missing: list[str], is_sample: bool) -> bool:
    """Try the table, or a small part of it that has its awkward columns and values."""
    columns = list(data.terms.inputs or range(data.table.shape[1]))
    columns = _awkward(coding.schema, columns, missing) if is_sample else columns
    encoder = Encoder(coding, columns, (), (), keeps_base=True)
    try:
        with quietly():
            X = encoder.for_estimator(data.table)
            rows = _sample(data, X) if is_sample else np.arange(X.shape[0])
            X = take_rows(X, rows)
            if coding.keeps_names and data.terms.has_new_columns:
                X = X.rename(columns={X.columns[0]: "a:b[c]"})
            _try(data, X, rows, encoder)
            if any(map(_has_numeric_labels, _categories(X))):
                # Otherwise one that knows no categories would pass, by reading them as numbers.
                spelt = replace(data, references=data.references.recoded(_spelt_out))
                _try(spelt, _spelt_out(X), rows, encoder)
    except Exception:
        return False
    return True


def _try(data: Dataset, X: Table, rows: np.ndarray, encoder: Encoder) -> None:
    fitted = data.fitter(rows).fit(X, encoder)
    if hasattr(fitted, "predict") and data.rows.offset is None:
        fitted.predict(take_rows(X, np.arange(min(len(rows), _MOST_ROWS))))


def _awkward(schema: Schema, columns: list[int], missing: list[str]) -> list[int]:
    incomplete = [schema.names.index(name) for name in missing[:_MOST_COLUMNS]]
    by_marks = {frozenset(re.findall(r"\W", schema.names[column])): column for column in columns}
    kinds = list(schema.levels), incomplete, list(by_marks.values()), columns
    return sorted({column for kind in kinds for column in kind[:_MOST_COLUMNS]})


def _sample(data: Dataset, X: Table) -> np.ndarray:
    """The first rows of each class, with gaps and without."""
    has_gap = np.asarray(pd.isna(dense(X))).any(axis=1)
    strata = pd.DataFrame({"gap": has_gap, "label": data.target if len(data.classes) else 0})
    return np.flatnonzero(strata.groupby(["gap", "label"]).cumcount() < _MOST_ROWS)


def _categories(X: Table) -> list[pd.Series]:
    columns = X.select_dtypes("category").items() if isinstance(X, pd.DataFrame) else ()
    return [values for _, values in columns]


def _has_numeric_labels(values: pd.Series) -> bool:
    labels = pd.Series(values.cat.categories, dtype=object)
    return bool(pd.to_numeric(labels, errors="coerce").notna().any())


def _spelt_out(X: pd.DataFrame) -> pd.DataFrame:
    X = X.copy()
    for values in _categories(X):
        X[values.name] = values.cat.rename_categories(lambda label: f"level {label!r}")
    return X
