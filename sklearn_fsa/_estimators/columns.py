"""The part of a selector that passes the chosen columns on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from .._data.table import Table, has_names, read_table, take_columns
from .._terms.term_set import TermSet


class ColumnSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """The base of the five estimators.

    Unlike scikit-learn's own mixin, it keeps a frame a frame, with its dtypes and its NaN.
    """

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
            Of the same kind as X. With ``interactions=True`` or a `scope`, it holds numbers: each
            term once, products included.
        """
        return self._transform(X)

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
