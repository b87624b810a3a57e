"""Find the form of table that an estimator takes. Tags do not tell, least of all a pipeline's."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from .._data.rows import Rows
from .._data.table import Schema, Table, has_names, missing_values_error, take_rows
from .._data.units import Units
from .._models.fitting import Fitter, parts_of
from .._models.linear import likelihood_model, recognise
from .._numerics import dense
from .._runtime.quiet import quietly
from .encoder import Encoder, Form

_MOST_ROWS, _MOST_COLUMNS = 100, 20


def choose_encoder(
    estimator: Any,
    table: Table,
    rows: Rows,
    units: Units,
    *,
    coded: bool,
    own_rows: bool,
    nan_remedy: str,
) -> Encoder:
    """With `own_rows`, models skip their incomplete rows, so the estimator never meets NaN."""
    schema, parts = Schema.infer(table), parts_of(estimator)
    missing = schema.missing(table)
    is_linear = recognise(estimator) is not None or likelihood_model(estimator) is not None
    is_native = all(type(part).__module__.startswith("sklearn") for part in parts)
    is_composite = len(parts) > 1
    declares_nan = own_rows or get_tags(estimator).input_tags.allow_nan
    allows_nan = declares_nan or bool(missing) or (is_composite and not is_linear)

    def encoder(form: Form) -> Encoder:
        # Other libraries refuse names such as race[white] and a:b.
        keeps_names = form is Form.CODED and has_names(table) and is_native
        return Encoder(schema, units, form, keeps_names, allows_nan)

    def takes(form: Form) -> bool:
        return _fits(estimator, encoder(form), table, rows, missing)

    if isinstance(table, pd.DataFrame) and not (coded or own_rows or is_linear):
        reads_frames = any(isinstance(p, ColumnTransformer | FunctionTransformer) for p in parts)
        reads_frames |= is_composite and not is_native
        if reads_frames and not (schema.levels or missing):
            return encoder(Form.RAW)
        if reads_frames or schema.levels:
            for form in filter(takes, (Form.RAW, Form.CATEGORIES)):
                return encoder(form)
    if missing and not declares_nan and (is_linear or not takes(Form.CODED)):
        raise missing_values_error(missing, nan_remedy)
    return encoder(Form.CODED)


def _fits(estimator: Any, encoder: Encoder, table: Table, rows: Rows, missing: list[str]) -> bool:
    """Try a small part of the table that has its awkward columns and values."""
    names = encoder.schema.names
    incomplete = [names.index(name) for name in missing[:_MOST_COLUMNS]]
    kinds = list(encoder.schema.levels), incomplete, range(len(names))
    columns = sorted({column for kind in kinds for column in kind[:_MOST_COLUMNS]})
    X = encoder.columns(table, columns)
    has_gap = np.asarray(pd.isna(dense(X))).any(axis=1)
    labels = rows.y if is_classifier(estimator) and rows.y.ndim == 1 else 0
    strata = pd.DataFrame({"gap": has_gap, "label": labels})
    sample = np.flatnonzero(strata.groupby(["gap", "label"]).cumcount() < _MOST_ROWS)
    X = take_rows(X, sample)
    if isinstance(X, pd.DataFrame):
        X = X.apply(_without_numeric_labels)
    try:
        with quietly():
            Fitter(estimator, rows[sample]).fit(X)
    except Exception:
        return False
    return True


def _without_numeric_labels(column: pd.Series) -> pd.Series:
    """Otherwise an estimator that knows no categories would pass, by reading them as numbers."""
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return column.cat.rename_categories(lambda label: f"level {label!r}") if is_category else column
