"""The one typed description of a search, which is all that engines and searches see."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .._data.table import Table
from .._objectives.base import Objective
from .._objectives.cross_validation import CrossValidation
from .._terms.design import Design
from .._terms.scope import Scope
from .dataset import Dataset
from .held_out import recode_test_rows

ObjectiveT = TypeVar("ObjectiveT", bound=Objective, covariant=True)


class CoefficientBounds(NamedTuple):
    """The least and the greatest coefficient allowed for each column of the design."""

    lower: np.ndarray
    upper: np.ndarray

    def are_broken(self, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """For models' padded `columns` (B, k) and their coefficients (B, outputs, k)."""
        is_outside = (coef < self.lower[columns][:, None]) | (coef > self.upper[columns][:, None])
        return (is_outside & (columns >= 0)[:, None]).any(axis=(1, 2))


@dataclass(frozen=True, kw_only=True)
class Problem(Dataset, Generic[ObjectiveT]):
    """Terms, rows and a model, with the objective that ranks subsets of the terms."""

    objective: ObjectiveT
    bounds: CoefficientBounds | None = None
    reads_coefficients: bool = False
    """Whether the models' coefficients are reported or bounded, as well as their scores."""
    test_tables: dict[int, Table] | None = None
    """Where the table is coded already: what stands in for the test rows of some folds."""

    @classmethod
    def of(cls, data: Dataset, objective: Objective) -> "Problem":
        """The dataset, with an objective."""
        given = {each.name: getattr(data, each.name) for each in fields(Dataset)}
        return Problem(**given, objective=objective)

    @cached_property
    def design(self) -> Design:
        """The terms on the training rows. Products are centred where nobody can tell."""
        named = self.objective.reads_names or self.model.reads_table
        return self.terms.design(self.table, named=named, centred=self._centres_products)

    @property
    def _centres_products(self) -> bool:
        is_seen = self.objective.reads_names or self.reads_coefficients
        if self.takes_formula and isinstance(self.terms, Scope):
            # A GAMLSS's folds code their own rows, and its predictors share their columns.
            is_seen |= isinstance(self.objective, CrossValidation) or not self.terms.has_lower_terms
        return self.model.ignores_shifts and not is_seen

    @cached_property
    def test_designs(self) -> dict[int, Design]:
        """By fold, the design on test rows that have a level which the training rows lack."""
        if not isinstance(self.objective, CrossValidation):
            return {}
        encoder, centred = self.terms.placement.encoder, self._centres_products
        if self.test_tables is None:
            matrices = recode_test_rows(self, self.objective.folds, centred=centred)
        else:
            origins = encoder.origins(self.table) if centred and self.test_tables else {}
            matrices = {f: encoder.matrix(X, origins=origins) for f, X in self.test_tables.items()}
        return {fold: replace(self.design, matrix=matrix) for fold, matrix in matrices.items()}
