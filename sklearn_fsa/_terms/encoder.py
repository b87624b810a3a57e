"""From a table to the columns of some terms, for an estimator or the next step of a pipeline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.table import Table, distinct
from .._numerics import Matrix, dense
from .._runtime import limits
from .coding import Coding, Form
from .term import Source, Term, Transform, Variable, inputs_of, lower_terms, monomials, sources_of


@dataclass(frozen=True)
class Encoder:
    """Codes some sources into a *base* matrix, and multiplies its columns as the terms require."""

    coding: Coding
    columns: Sequence[int]
    """The columns of X in the base. Those of the `transforms` follow."""
    transforms: Sequence[Transform]
    terms: Sequence[Term]
    """The terms whose columns are computed from the base."""
    keeps_base: bool
    """Whether the base itself comes before them."""

    @classmethod
    def in_table_order(cls, coding: Coding, terms: Sequence[Term]) -> Self:
        """For plain terms with all their lower terms: the columns as X has them, then products."""
        columns: list = sources_of(terms)
        return cls(
            coding, sorted(columns), (), [term for term in terms if len(term) > 1], keeps_base=True
        )

    @classmethod
    def by_term(cls, coding: Coding, terms: Sequence[Term]) -> Self:
        """For any terms: each one's columns in turn."""
        sources = sources_of(terms)
        columns = sorted(each for each in sources if isinstance(each, int))
        transforms = [each for each in sources if not isinstance(each, int)]
        return cls(coding, columns, transforms, terms, keeps_base=False)

    @property
    def sources(self) -> list[Source]:
        """Those of the base."""
        return [*self.columns, *self.transforms]

    @property
    def inputs(self) -> list[int]:
        """The columns of X that it reads."""
        return inputs_of(self.sources)

    @cached_property
    def blocks(self) -> list[list[tuple[int, ...]]]:
        """For each of the `terms` and each of its columns, the columns of the base to multiply."""
        if not self.terms:
            return []
        widths = self.coding.widths[self.columns].tolist()
        widths += [len(self.coding.coder(each).labels) for each in self.transforms]
        ends = np.cumsum(widths).tolist()
        places = dict(zip(self.sources, map(range, [0, *ends], ends), strict=True))
        variables: dict[Variable, list[int]] = {
            variable: [column for source in variable for column in places[source]]
            for variable in set(chain.from_iterable(self.terms))
        }
        n_columns = sum(math.prod(len(variables[v]) for v in {*t}) for t in self.terms if t[1:])
        limits.PRODUCT_COLUMNS.check(n_columns, "The design")
        blocks = [monomials(term, variables) for term in self.terms]
        return [[tuple(sorted(m)) for m in b] for b in blocks] if self.keeps_base else blocks

    @cached_property
    def _monomials(self) -> list[tuple[int, ...]]:
        return list(chain.from_iterable(self.blocks))

    def names(self, input_names: Sequence[str] | None = None) -> list[str]:
        """The names of the columns of `matrix`, given those of the `inputs` if they are others."""
        renamed = None if input_names is None else dict(zip(self.inputs, input_names, strict=True))
        base = self.coding.labels(self.columns, self.transforms, renamed)
        computed = [":".join(base[column] for column in each) for each in self._monomials]
        return distinct(base + computed if self.keeps_base else computed)

    def matrix(
        self, table: Table, *, centred: bool = False, origins: dict[int, float] | None = None
    ) -> Table:
        """The terms' columns.

        With `centred`, products are of centred columns wherever that spans the same model with an
        intercept. It keeps the digits that columns far from zero would lose. The `origins` may be
        those of another table.
        """
        base = self.coding.matrix(table, self.columns, self.transforms)
        if self.keeps_base and not self.terms:
            return base
        if origins is None:
            origins = self._origins(base) if centred else {}
        computed = _multiply(base, self._monomials, origins)
        if not self.keeps_base:
            return computed
        parts = [base, computed]
        return sparse.hstack(parts, format="csc") if sparse.issparse(base) else np.hstack(parts)

    def for_estimator(self, table: Table) -> Table:
        """The `matrix`, with its names if the estimator takes them."""
        matrix = self.matrix(table)
        if self.coding.form is Form.CODED and self.coding.keeps_names:
            matrix = pd.DataFrame(matrix, columns=self.names(), copy=False)
        if isinstance(matrix, pd.DataFrame) and isinstance(table, pd.DataFrame):
            return matrix.set_axis(table.index)
        return matrix

    def origins(self, table: Table) -> dict[int, float]:
        """What a `centred` matrix of these rows takes from the multiplied columns of the base."""
        if not self.has_products:
            return {}
        return self._origins(self.coding.matrix(table, self.columns, self.transforms))

    @property
    def has_products(self) -> bool:
        """Whether any term multiplies variables."""
        return any(len(term) > 1 for term in self.terms)

    def uncentre(self, coef: np.ndarray, table: Table) -> np.ndarray:
        """Turn coefficients for the `centred` matrix into those for the plain one.

        The last axis of `coef` is the intercept, and then the matrix's columns.
        """
        origins, plain = self.origins(table), coef.copy()
        listed = [(), *zip(range(coef.shape[-1] - 1 - len(self._monomials))), *self._monomials]
        places = {each: place for place, each in enumerate(listed)}
        for place, factors in enumerate(listed):
            for n_kept in range(len(factors) if origins and len(factors) > 1 else 0):
                for kept in combinations(range(len(factors)), n_kept):
                    shifts = [-origins[c] for i, c in enumerate(factors) if i not in kept]
                    lower = places[tuple(factors[i] for i in kept)]
                    plain[..., lower] += coef[..., place] * np.prod(shifts)
        return plain

    def _origins(self, base: Matrix) -> dict[int, float]:
        """What to subtract from each multiplied column: nothing, if a lower term is missing."""
        products, present = [m for m in self._monomials if len(m) > 1], set(self._monomials)
        if not self.keeps_base and not all(present.issuperset(lower_terms(m)) for m in products):
            return {}
        needed = sorted(set(chain.from_iterable(products)))
        values = dense(base[:, needed])
        least, greatest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        # A constant becomes exactly zero, and a dummy stays a dummy.
        is_left = (least == greatest) | ((least == 0) & (greatest == 1))
        origins = np.where(is_left, least, np.nanmean(values, axis=0))
        return dict(zip(needed, origins.tolist(), strict=True))


def _multiply(
    base: Matrix, products: Sequence[tuple[int, ...]], origins: dict[int, float]
) -> np.ndarray:
    limits.check_memory(
        len(products) * base.shape[0],
        f"The terms' {len(products):,} columns",
        "Use fewer terms, or factors with fewer levels.",
    )
    needed = sorted(set(chain.from_iterable(products)))
    values = dict(zip(needed, np.ascontiguousarray(dense(base[:, needed]).T), strict=True))
    shifted = values | {column: values[column] - origin for column, origin in origins.items()}
    result = np.empty((len(products), base.shape[0]))
    for row, columns in zip(result, products, strict=True):
        factors = shifted if len(columns) > 1 else values
        row[:] = reduce(np.multiply, [factors[column] for column in columns])
    return result.T
