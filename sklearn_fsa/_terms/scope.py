"""The terms of a formula: transformations, products and smooths, for one predictor or several."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from .._data.subsets import Subset, ranges
from .._data.table import Table
from .coding import Coding
from .encoder import Encoder
from .formula import FormulaReader
from .term import Part, Term, inputs_of, lower_terms, smooth_of, sources_of
from .term_set import Placement, TermSet, numeric
from .variables import Variables, as_list


@dataclass(frozen=True)
class Scope(TermSet):
    """Terms in the order of a formula, predictor after predictor."""

    parts: Sequence[Part]

    @classmethod
    def of(
        cls,
        variables: Variables,
        parameters: Sequence[str],
        parts: Sequence[Part],
        fixed: Sequence[Part],
    ) -> Self:
        """`parts` has every term of each parameter, and `fixed` those that no model lacks."""
        terms = list(chain.from_iterable(parts))
        pairs = zip(parts, map(set, fixed), strict=True)
        is_fixed = np.array([term in held for part, held in pairs for term in part], dtype=bool)
        # Terms whose names clash, such as a column called a:b and that product, are spelt out.
        plain = {term: variables.name(term) for term in terms}
        counts = Counter(plain.values())
        names = [variables.spell(t) if counts[plain[t]] > 1 else plain[t] for t in terms]
        coding = numeric(variables)
        return cls(
            variables, terms, names, ~is_fixed, is_fixed, coding, parts, parameters=parameters
        )

    @classmethod
    def offer(
        cls,
        variables: Variables,
        parameters: Sequence[str],
        scope: str | None,
        fixed_features: object,
    ) -> Self:
        """Read a selector's parameters. With no `scope`, each variable is offered to each."""
        reader = FormulaReader(variables)
        if scope is None:
            offered = [reader.every_variable()] * len(parameters)
        else:
            offered = reader.read(scope, parameters, "scope")
        if variables.is_formula(fixed_features):
            held = reader.read(str(fixed_features), parameters, "fixed_features")
        else:
            listed = [
                _term(each, offered[0], variables, reader) for each in as_list(fixed_features)
            ]
            held = [tuple(listed)] + [()] * (len(parameters) - 1)
        held = [tuple(t for term in part for t in (*lower_terms(term), term)) for part in held]
        # Simple terms come first, because they win ties.
        parts = [
            tuple(sorted(dict.fromkeys(a + b), key=lambda t: (bool(smooth_of(t)), len(t))))
            for a, b in zip(offered, held, strict=True)
        ]
        return replace(cls.of(variables, parameters, parts, held), expands=scope is not None)

    def coded(self, coding: Coding, table: Table, weights: np.ndarray) -> Self:
        return replace(self, coding=coding.learn(sources_of(self.terms), table, weights))

    @cached_property
    def inputs(self) -> list[int]:
        return inputs_of(sources_of(self.terms))

    @property
    def needs_numbers(self) -> bool:
        return True

    @cached_property
    def predictors(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.parts)), list(map(len, self.parts)))

    @cached_property
    def is_smooth(self) -> np.ndarray:
        return np.array([smooth_of(term) is not None for term in self.terms], dtype=bool)

    @cached_property
    def requires(self) -> list[tuple[int, int]]:
        return self._pairs(lower_terms)

    @property
    def has_lower_terms(self) -> bool:
        """Whether each predictor has all the lower terms of its products."""
        return all(part.issuperset(lower_terms(t)) for part in map(set, self.parts) for t in part)

    @cached_property
    def covers(self) -> list[tuple[int, int]]:
        return self._pairs(self._linear_parts)

    def _linear_parts(self, term: Term) -> list[Term]:
        if (smooth := smooth_of(term)) is None:
            return []
        return list(filter(smooth.includes, dict.fromkeys(self.terms)))

    def _pairs(self, relatives: Callable[[Term], Iterable[Term]]) -> list[tuple[int, int]]:
        """Each unit with those of its `relatives` that are units of the same predictor."""
        units = {(self.predictors[p], self.terms[p]): u for u, p in enumerate(self.candidates)}
        return [
            (unit, units[k, relative])
            for (k, term), unit in units.items()
            for relative in relatives(term)
            if (k, relative) in units
        ]

    def _find(self, feature: object, parameter: str) -> int:
        if isinstance(feature, str) and feature in self.names:
            return self.names.index(feature)
        term = (self.variables.find(feature, parameter),)
        if term not in self.terms:
            raise ValueError(f"{parameter} names {feature!r}, which is not in the scope.")
        return self.terms.index(term)

    def features(self, subsets: Sequence[Subset]) -> list[tuple[str, ...]]:
        """A term is named once, and not at all if it is fixed for some parameter."""
        fixed = set(self.fixed_names)
        found = super().features(subsets)
        return [tuple(name for name in dict.fromkeys(each) if name not in fixed) for each in found]

    @cached_property
    def _coded_terms(self) -> list[Term]:
        """R's coding: a factor drops its first level where the term without it is in the part.

        Under strong hierarchy that term is in every model that has this one, so no column changes.
        """
        coded = []
        for part in self.parts:
            present = {(), *part}
            for term in part:
                has_margin = (term[:i] + term[i + 1 :] in present for i in range(len(term)))
                pairs = zip(term, has_margin, strict=True)
                coded.append(
                    tuple(v if has else self.coding.with_every_level(v) for v, has in pairs)
                )
        return coded

    def encode(self, places: Sequence[int]) -> Encoder:
        first: dict[Term, Term] = {}
        for place in places:
            first.setdefault(self.terms[place], self._coded_terms[place])
        return Encoder.by_term(self.coding, list(first.values()))

    @cached_property
    def placement(self) -> Placement:
        numbers = {term: n for n, term in enumerate(dict.fromkeys(self._coded_terms))}
        encoder = Encoder.by_term(self.coding, list(numbers))
        widths = np.fromiter(map(len, encoder.blocks), np.intp)
        own = [numbers[term] for term in self._coded_terms]
        return Placement(
            encoder, ranges((np.cumsum(widths) - widths)[own], widths[own]), widths[own]
        )

    @cached_property
    def penalties(self) -> np.ndarray:
        encoder = self.placement.encoder
        ends = np.cumsum([0, *map(len, encoder.blocks)])
        rows = [np.empty((0, ends[-1]))]
        for term, start, stop in zip(encoder.terms, ends, ends[1:], strict=False):
            smooth = smooth_of(term)
            if smooth is not None and (own := self.coding.coder(smooth).penalties) is not None:
                rows.append(np.pad(own, [(0, 0), (start, ends[-1] - stop)]))
        return np.vstack(rows)


def _term(feature: object, offered: Part, variables: Variables, reader: FormulaReader) -> Term:
    """The term that an item of `fixed_features` names."""
    if variables.is_formula(feature):
        for term in offered:
            if variables.name(term) == feature:
                return term
    return reader.product([variables.find(each, "fixed_features") for each in as_list(feature)])
