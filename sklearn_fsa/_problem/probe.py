"""Find the form of table that an estimator takes. Tags do not tell, least of all a pipeline's."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from .._data.table import Schema, has_names, missing_values_error, take_rows
from .._models.fitting import EstimatorFitter, parts_of
from .._numerics import dense
from .._runtime.quiet import quietly
from .._terms.coding import Coding, Form
from .dataset import Dataset

_MOST_ROWS, _MOST_COLUMNS = 100, 20


def choose_coding(data: Dataset, schema: Schema, nan_remedy: str) -> Coding:
    """The rawest form that the estimator takes. Named columns that no term reads are left alone."""
    table, model, inputs = data.table, data.model, data.terms.inputs
    parts = parts_of(model.estimator)
    missing = schema.missing(table, inputs if has_names(table) or schema.levels else None)
    is_native = all(type(part).__module__.startswith("sklearn") for part in parts)
    is_composite = len(parts) > 1
    skips_nan = data.min_rows is not None  # Each model then has its own complete rows.
    declares_nan = skips_nan or get_tags(model.estimator).input_tags.allow_nan
    allows_nan = declares_nan or bool(missing) or (is_composite and not model.is_linear)

    def coding(form: Form) -> Coding:
        # Other libraries refuse names such as race[white] and a:b.
        keeps_names = form is Form.CODED and has_names(table) and is_native
        return Coding(schema, form, keeps_names, allows_nan)

    def takes(form: Form) -> bool:
        return _fits(data, coding(form), missing)

    needs_numbers = data.terms.needs_numbers or skips_nan or model.is_linear
    if isinstance(table, pd.DataFrame) and not needs_numbers:
        reads_frames = any(isinstance(p, ColumnTransformer | FunctionTransformer) for p in parts)
        reads_frames |= is_composite and not is_native
        if reads_frames and not (schema.levels or missing):
            return coding(Form.RAW)
        if reads_frames or schema.levels:
            for form in filter(takes, (Form.RAW, Form.CATEGORIES)):
                return coding(form)
    if missing and not declares_nan and (model.is_linear or not takes(Form.CODED)):
        raise missing_values_error(missing, nan_remedy)
    return coding(Form.CODED)


def _fits(data: Dataset, coding: Coding, missing: list[str]) -> bool:
    """Try a small part of the table that has its awkward columns and values."""
    names, rows = coding.schema.names, data.rows
    incomplete = [names.index(name) for name in missing[:_MOST_COLUMNS]]
    kinds = list(coding.schema.levels), incomplete, data.terms.inputs or range(len(names))
    columns = sorted({column for kind in kinds for column in kind[:_MOST_COLUMNS]})
    X = coding.matrix(data.table, columns)
    has_gap = np.asarray(pd.isna(dense(X))).any(axis=1)
    labels = data.target if len(data.classes) else 0
    strata = pd.DataFrame({"gap": has_gap, "label": labels})
    sample = np.flatnonzero(strata.groupby(["gap", "label"]).cumcount() < _MOST_ROWS)
    X = take_rows(X, sample)
    if isinstance(X, pd.DataFrame):
        X = X.apply(_without_numeric_labels)
    try:
        with quietly():
            EstimatorFitter(data.model.estimator, rows[sample]).fit(X)
    except Exception:
        return False
    return True


def _without_numeric_labels(column: pd.Series) -> pd.Series:
    """Otherwise an estimator that knows no categories would pass, by reading them as numbers."""
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return column.cat.rename_categories(lambda label: f"level {label!r}") if is_category else column
