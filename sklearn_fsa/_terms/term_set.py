"""The terms of one search: those on offer, which are its *units*, and those in every model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .._data.subsets import Subset, ranges
from .._data.table import Schema, Table, listing
from .coding import Coding
from .design import Design
from .encoder import Encoder
from .term import Part, Term, hierarchy, inputs_of, sources_of
from .variables import Variables, as_list


class Placement(NamedTuple):
    """Where each term's columns are in the matrix of all the terms."""

    encoder: Encoder
    columns: np.ndarray
    """Term after term. Terms of different predictors may share a column."""
    widths: np.ndarray


@dataclass(frozen=True)
class TermSet:
    """Columns, factors and groups, and any products of them. Products come last.

    Lists and arrays have an entry for each term. A subset numbers the candidates alone.
    """

    variables: Variables
    terms: Sequence[Term]
    names: Sequence[str]
    is_candidate: np.ndarray
    is_fixed: np.ndarray
    coding: Coding
    parameters: Sequence[str] = field(default=("mu",), kw_only=True)
    """The names of the predictors that terms can enter."""
    expands: bool = field(default=False, kw_only=True)
    """Whether the next step of a pipeline gets the terms' own columns, in place of X's."""

    multiplies: ClassVar[bool] = False
    """Whether a subset stands for the product of its units."""
    separator: ClassVar[str] = ", "

    @classmethod
    def read(cls, variables: Variables, fixed_features: object = None) -> Self:
        """Offer every variable that `fixed_features` does not name."""
        products = [
            tuple(sorted(variables.find(each, "fixed_features") for each in as_list(entry)))
            for entry in as_list(fixed_features)
        ]
        fixed = hierarchy(products)
        higher = [term for term in fixed if len(term) > 1]
        terms = [*zip(variables.members), *higher]
        is_fixed = np.zeros(len(terms), bool)
        is_fixed[[terms.index(term) for term in fixed]] = True
        names = [*variables.names, *map(variables.name, higher)]
        return cls(variables, terms, names, ~is_fixed, is_fixed, numeric(variables))

    def coded(self, coding: Coding, table: Table, weights: np.ndarray) -> Self:
        """The same terms, with a coding that has learnt them from these rows."""
        return replace(self, coding=coding)

    @property
    def inputs(self) -> Sequence[int] | None:
        """The columns of X that the terms read, or None for all."""
        return None

    @property
    def needs_numbers(self) -> bool:
        """Whether the columns must be coded, even for an estimator that takes text."""
        return self.multiplies or len(self.terms[-1]) > 1

    @property
    def has_new_columns(self) -> bool:
        """Whether a model may have products or transformations of the columns of X."""
        if self.multiplies or not self.needs_numbers:
            return self.multiplies
        is_plain = all(isinstance(source, int) for source in sources_of(self.terms))
        return not is_plain or any(len(term) > 1 for term in self.terms)

    @cached_property
    def candidates(self) -> np.ndarray:
        """Each unit's place among the terms."""
        return np.flatnonzero(self.is_candidate)

    @cached_property
    def unit_names(self) -> list[str]:
        """The names of the candidates."""
        return list(compress(self.names, self.is_candidate.tolist()))

    @property
    def fixed_names(self) -> list[str]:
        """The names of the terms that are in every model."""
        return [self.names[place] for place in self._fixed_places]

    @property
    def predictors(self) -> np.ndarray:
        """For each term, the number of the parameter whose predictor it enters."""
        return np.zeros(len(self.terms), np.intp)

    @property
    def is_smooth(self) -> np.ndarray:
        """For each term, whether it is a smooth."""
        return np.zeros(len(self.terms), bool)

    @property
    def requires(self) -> list[tuple[int, int]]:
        """Pairs of units, of which the first is an interaction and the second a lower term."""
        return []

    @property
    def covers(self) -> list[tuple[int, int]]:
        """Pairs of units, of which the first is a smooth that includes the linear second."""
        return []

    def find_units(self, features: object, parameter: str) -> Subset:
        """The sorted units that `features` names, none of which may be fixed."""
        places = [self._find(feature, parameter) for feature in as_list(features)]
        if fixed := [self.names[place] for place in places if not self.is_candidate[place]]:
            raise ValueError(
                f"{parameter} names {listing(fixed)}, which fixed_features already puts in every "
                "model. Remove it from one of the two."
            )
        return tuple(np.searchsorted(self.candidates, sorted(places)).tolist())

    def _find(self, feature: object, parameter: str) -> int:
        return self.terms.index((self.variables.find(feature, parameter),))

    def features(self, subsets: Sequence[Subset]) -> list[tuple[str, ...]]:
        """Each subset's names, as the results give them."""
        name = self.unit_names.__getitem__
        return [tuple(map(name, subset)) for subset in subsets]

    def places(self, subset: Subset) -> list[int]:
        """The terms of a subset's model, fixed ones included, in their order."""
        return sorted({*self.candidates[list(subset)].tolist(), *self._fixed_places})

    @cached_property
    def _fixed_places(self) -> list[int]:
        return np.flatnonzero(self.is_fixed).tolist()

    def by_predictor(self, subset: Subset) -> list[list[int]]:
        """The same places, for each parameter."""
        places, predictors = self.places(subset), self.predictors
        return [[p for p in places if predictors[p] == k] for k in range(len(self.parameters))]

    def formula(self, subset: Subset) -> str:
        """A subset's model, as a formula."""
        parts: list[Part] = [tuple(self.terms[p] for p in k) for k in self.by_predictor(subset)]
        return self.variables.formula(parts)

    def encoder(self, subset: Subset) -> Encoder:
        """What computes the columns of a subset's model."""
        return self.encode(self.places(subset))

    def encode(self, places: Sequence[int]) -> Encoder:
        """What computes the columns of these terms."""
        return Encoder.in_table_order(self.coding, [self.terms[place] for place in places])

    @cached_property
    def placement(self) -> Placement:
        """Where the terms' columns are. It takes no Python loop over a wide table's columns."""
        widths = self.coding.widths
        if 0 < len(widths) == len(self.variables.members) == len(self.terms):
            encoder = Encoder(self.coding, list(range(len(widths))), (), [], keeps_base=True)
            return Placement(encoder, np.arange(widths.sum()), widths)  # A term for each column.
        encoder = Encoder.in_table_order(self.coding, self.terms)
        mains = list(chain.from_iterable(self.terms[: len(self.terms) - len(encoder.terms)]))
        inputs = np.fromiter(chain.from_iterable(mains), np.intp)
        counts = np.fromiter(map(len, mains), np.intp, len(mains))
        widths = np.zeros_like(self.coding.widths)
        widths[inputs] = self.coding.widths[inputs]
        columns = ranges((np.cumsum(widths) - widths)[inputs], widths[inputs])
        own = np.add.reduceat(widths[inputs], np.cumsum(counts) - counts)
        higher = np.fromiter(map(len, encoder.blocks), np.intp)
        products = np.arange(len(columns), len(columns) + higher.sum())
        return Placement(encoder, np.append(columns, products), np.append(own, higher))

    @cached_property
    def term_columns(self) -> list[tuple[int, ...]]:
        """Each term's columns in the matrix of all the terms."""
        _, columns, widths = self.placement
        return [tuple(each.tolist()) for each in np.split(columns, np.cumsum(widths)[:-1])]

    @property
    def penalties(self) -> np.ndarray:
        """The diagonal of each roughness penalty: (penalties, columns)."""
        return np.empty((0, len(self.placement.columns)))

    @cached_property
    def free_widths(self) -> np.ndarray:
        """Each term's unpenalised columns. Only those use up rows, and count towards a size."""
        _, columns, widths = self.placement
        is_free = np.append(0, np.cumsum(~self.penalties.any(axis=0)[columns]))
        return np.diff(is_free[np.append(0, np.cumsum(widths))])

    @property
    def n_offered_columns(self) -> int:
        """The unpenalised columns that no fixed term has."""
        _, columns, widths = self.placement
        is_offered = ~self.penalties.any(axis=0)
        is_offered[columns[np.repeat(~self.is_candidate, widths)]] = False
        return int(np.count_nonzero(is_offered))

    def design(self, table: Table, *, named: bool = False, centred: bool = False) -> Design:
        """All the terms on these rows. `centred` is as in `Encoder.matrix`."""
        encoder, columns, widths = self.placement
        is_offered = np.repeat(self.is_candidate, widths)
        return Design(
            encoder.matrix(table, centred=centred),
            columns[is_offered],
            widths[self.is_candidate],
            columns[~is_offered],
            encoder.names() if named and self.coding.keeps_names else None,
            self.requires,
        )

    def columns_of(self, subset: Subset) -> list[int]:
        """The positions in X of the columns of these units alone."""
        terms = (self.terms[place] for place in self.candidates[list(subset)])
        return inputs_of(sources_of(terms))


@dataclass(frozen=True)
class InteractionTerms(TermSet):
    """The units are variables, and a subset stands for their product with all its lower terms."""

    multiplies: ClassVar[bool] = True
    separator: ClassVar[str] = ":"

    def offering(self, features: object) -> Self:
        """The same terms, with these variables as units even where they are fixed."""
        is_candidate = self.is_candidate.copy()
        is_candidate[[self._find(each, "interaction_with") for each in as_list(features)]] = True
        return replace(self, is_candidate=is_candidate, expands=True)

    def encoder(self, subset: Subset) -> Encoder:
        """What computes the columns of the product, its lower terms and the fixed terms."""
        top = tuple(self.terms[place][0] for place in self.candidates[list(subset)])
        fixed = compress(self.terms, self.is_fixed)
        return Encoder.in_table_order(self.coding, hierarchy([*fixed, top]))


def numeric(variables: Variables) -> Coding:
    """The coding of a table of numbers, which is where a set of terms starts."""
    return Coding(Schema(variables.column_names, {}))
