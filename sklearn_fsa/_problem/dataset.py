"""The arguments of `fit`, read and checked: all of a problem but its objective."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from .._data.rows import Rows
from .._data.subsets import Subset
from .._data.table import Table, take_rows
from .._models.fitting import EstimatorFitter
from .._models.references import References
from .._models.spec import ModelSpec
from .._terms.encoder import Encoder
from .._terms.scope import Scope
from .._terms.term_set import TermSet


@dataclass(frozen=True)
class Dataset:
    """The terms, the rows that take part, and the model to fit to them."""

    terms: TermSet
    table: Table
    rows: Rows
    model: ModelSpec
    is_kept: np.ndarray
    """For each row that was given, whether it takes part."""
    min_rows: int | None = None
    """If set, each model is fitted to its own complete rows, and needs this many."""
    given_params: frozenset[str] = frozenset()
    """Those of the rows' `params` that were passed to `fit`. The rest are the estimator's own."""
    references: References = field(default_factory=References)
    as_given: "Dataset | None" = None
    """The dataset with every row, if some take no part."""

    @cached_property
    def classes(self) -> np.ndarray:
        """A classifier's labels. There are none for other models, or for several outputs."""
        has_classes = self.model.is_classifier and self.rows.y.ndim == 1
        return np.unique(self.rows.y) if has_classes else np.empty(0)

    @cached_property
    def target(self) -> np.ndarray:
        """y, with a classifier's labels replaced by their numbers."""
        return np.searchsorted(self.classes, self.rows.y) if len(self.classes) else self.rows.y

    @property
    def has_likelihood(self) -> bool:
        """Whether the model is fitted to these rows by maximum likelihood."""
        model, rows = self.model, self.rows
        if model.weight_key in rows.params or (
            rows.sample_weight is not None and model.refuses_weights
        ):
            return False
        return model.is_maximum_likelihood and (rows.y.ndim == 1 or model.traits is not None)

    @property
    def takes_formula(self) -> bool:
        """Whether the estimator is given the table itself, with a formula for its terms."""
        return self.model.takes_formula and isinstance(self.terms, Scope)

    @property
    def prepares_parameters(self) -> bool:
        """Whether each parameter's columns pass through a pipeline's steps, on to a GAMLSS."""
        return len(self.terms.parameters) > 1 and not self.takes_formula

    def with_formula(self, subset: Subset) -> BaseEstimator:
        """Where it `takes_formula`: the estimator that is a subset's model.

        It has the engine's method, so that its fit is the one that was scored even with several
        optima.
        """
        model = clone(self.model.gamlss)
        if self.terms.coding.schema.fills_gaps:
            model.set_params(missing="indicator")
        return model.set_params(formula=self.terms.formula(subset), method="cg")

    def fitter(
        self, rows: np.ndarray | None = None, estimator: BaseEstimator | None = None
    ) -> EstimatorFitter:
        """What fits the estimator, or a variant of it, to these rows or to all."""
        estimator = self.model.estimator if estimator is None else estimator
        return EstimatorFitter(
            estimator, self.rows if rows is None else self.rows[rows], self.references
        )

    def keep(self, is_kept: np.ndarray) -> Self:
        """Only these of its rows."""
        if is_kept.all():
            return self
        if not is_kept.any():
            raise ValueError("No row has both y and all the fixed features.")
        kept, of_given = np.flatnonzero(is_kept), self.is_kept.copy()
        of_given[of_given] = is_kept
        table = take_rows(self.table, kept)
        return replace(
            self,
            table=table,
            rows=self.rows[kept],
            is_kept=of_given,
            as_given=self.as_given or self,
        )

    def with_relative_weights(self) -> Self:
        """The same, where only the ratios of the weights matter. Smooths are sized anew."""
        if self.rows.sample_weight is None or self.rows.is_relative:
            return self
        rows, terms = self.rows.with_relative_weights(), self.terms
        return replace(self, rows=rows, terms=terms.coded(terms.coding, self.table, rows.weights))

    def complete_for(self, encoder: Encoder) -> Self:
        """Where models have their own rows: those that have all of this model's columns."""
        if self.min_rows is None:
            return self
        matrix = encoder.matrix(self.table)
        return self.keep(~np.isnan(matrix @ np.ones(matrix.shape[1])))
