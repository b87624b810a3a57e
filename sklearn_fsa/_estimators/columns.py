"""The part of a selector that passes the chosen columns on."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from .._data.table import Table, distinct, has_names, read_table, take_columns
from .._terms.term_set import TermSet

_IN_WORDS = str.maketrans({":": "_x_", "<": "lt", "]": "", "}": ""})
_REFUSED = re.compile(r'[\s\[{,"]+')
"""With those of `_IN_WORDS`, the characters that LightGBM or XGBoost refuses or replaces."""


class ColumnSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """The base of the five estimators.

    Unlike scikit-learn's own mixin, it keeps a frame a frame, with its dtypes and its NaN.
    """

    missing: str
    plain_names: bool
    support_: np.ndarray
    term_set_: TermSet

    def transform(self, X: Table) -> Table:
        """Reduce X to the chosen columns, as they came, or to the design of the chosen terms.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            The columns that `fit` was given.

        Returns
        -------
        frame, array or sparse matrix
            Of the same kind as X. With a `scope`, or a product or transformation in the best
            model, it holds numbers: each term once.
        """
        chosen = self._transform(X)
        if not (self.plain_names and hasattr(chosen, "columns")):
            return chosen
        names = self.get_feature_names_out().tolist()
        if isinstance(chosen, pd.DataFrame):
            return chosen.set_axis(names, axis="columns")
        return chosen.rename(dict(zip(chosen.columns, names, strict=True)))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input's columns, if they are not those seen in `fit`.

        Returns
        -------
        ndarray of str
        """
        names = self._names_out(super().get_feature_names_out(input_features).tolist())
        if self.plain_names:
            plain = (_REFUSED.sub("_", name.translate(_IN_WORDS)) for name in names)
            names = distinct(plain, mark="_")
        return np.array(names, dtype=object)

    def _names_out(self, chosen: list[str]) -> list[str]:
        """The output's names, given those of the chosen columns of X."""
        return chosen

    def _transform(self, X: Table) -> Table:
        return self._take_support(X, self._read_new(X))

    def _take_support(self, X: Table, table: Table) -> Table:
        columns = np.flatnonzero(self.support_)
        if has_names(table) and not hasattr(self, "feature_names_in_"):
            named = take_columns(table, columns)
            return named.set_axis(self.get_feature_names_out(), axis="columns")
        if hasattr(X, "columns"):
            return take_columns(X, columns) if X is table else X[:, columns.tolist()]
        if sparse.issparse(X):
            return table[:, columns].asformat(X.format)
        chosen = take_columns(table, columns)
        if isinstance(chosen, pd.DataFrame):  # An array or list with text was read as a frame.
            return chosen.to_numpy(dtype=getattr(X, "dtype", object))
        return chosen

    def _read_new(self, X: Table) -> Table:
        check_is_fitted(self)
        table = read_table(self, X, reset=False)
        # A named column that was not chosen may hold anything. Arrays follow scikit-learn's rule.
        columns = np.flatnonzero(self.support_).tolist() if has_names(table) else None
        coding = self.term_set_.coding
        if not coding.allows_infinity:
            coding.schema.check_finite(table, columns, allow_nan=coding.allows_nan)
        return table

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _support(self, terms: TermSet, columns: Sequence[int]) -> None:
        self.term_set_ = terms
        self.support_ = np.zeros(self.n_features_in_, dtype=bool)
        self.support_[list(columns)] = True

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def _forget_fit(self) -> None:
        """Leave nothing of an earlier fit, so that one that fails cannot pass for it."""
        fitted = [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]
        for name in fitted:
            delattr(self, name)


def framed_like(X: Table, values: Table, names: Sequence[str]) -> Table:
    """New columns for the rows of X, in a frame if X is one."""
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(values, index=X.index, columns=names, copy=False)
    return type(X)(dict(zip(names, values.T, strict=True))) if hasattr(X, "columns") else values
