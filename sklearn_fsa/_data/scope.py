"""The terms that a stepwise search may give to each parameter, and the hierarchy among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .formula import FormulaReader
from .formula_design import Block, blocks_of
from .formula_terms import Factor, FormulaTerm, Part, with_distinct_names
from .subsets import Subset
from .units import Units, as_list


class Entry(NamedTuple):
    """A term in the predictor of one parameter."""

    parameter: int
    term: FormulaTerm


@dataclass(frozen=True)
class Scope:
    """The entries that are not fixed are the units of the search."""

    parameters: list[str]
    parts: list[Part]
    """Every term of each parameter, the fixed ones included."""
    fixed: frozenset[Entry]

    @classmethod
    def read(cls, units: Units, parameters: list[str], scope: Any, fixed_features: Any) -> Self:
        """`units` has none fixed. Without a `scope`, each is offered to every parameter."""
        reader = FormulaReader(
            units.column_names, dict(zip(units.names, units.inputs, strict=True))
        )
        if scope is None:
            offered = [reader.every_unit()] * len(parameters)
        else:
            offered = reader.read(scope, parameters, "scope")
        if is_formula(fixed_features, units):
            held = reader.read(fixed_features, parameters, "fixed_features")
        else:
            listed = [_find(each, offered[0], units, reader) for each in as_list(fixed_features)]
            held = [tuple(listed)] + [()] * (len(parameters) - 1)
        held = [tuple(lower for term in part for lower in term.hierarchy()) for part in held]
        # Simple terms come first, because they win ties.
        parts = [
            tuple(sorted(dict.fromkeys(a + b), key=lambda t: (t.is_smooth, len(t.factors))))
            for a, b in zip(offered, held, strict=True)
        ]
        return cls(parameters, with_distinct_names(parts), frozenset(_entries(held)))

    @cached_property
    def entries(self) -> list[Entry]:
        """The candidates, and then the fixed entries."""
        return sorted(_entries(self.parts), key=self.fixed.__contains__)

    @cached_property
    def candidates(self) -> list[Entry]:
        return self.entries[: len(self.entries) - len(self.fixed)]

    @cached_property
    def blocks(self) -> list[Block]:
        """How each of the `entries` is coded."""
        blocks = [block for part in self.parts for block in blocks_of(part)]
        coded = dict(zip(_entries(self.parts), blocks, strict=True))
        return [coded[entry] for entry in self.entries]

    def parts_of(self, subset: Subset) -> list[Part]:
        """The model that has these candidates and the fixed entries."""
        chosen = self.fixed.union(self.candidates[unit] for unit in subset)
        return [
            tuple(term for term in part if (k, term) in chosen) for k, part in enumerate(self.parts)
        ]

    def needs(self) -> np.ndarray:
        """Pairs of candidates, in which the first is an interaction and the second a lower term."""
        return self._pairs(
            (unit, term.hierarchy()[:-1])
            for unit, (_, term) in enumerate(self.candidates)
            if len(term.factors) > 1
        )

    def covers(self) -> np.ndarray:
        """Pairs of candidates, in which the first is a smooth that includes the linear second."""
        return self._pairs(
            (unit, self._straight_parts(term.factors[0]))
            for unit, (_, term) in enumerate(self.candidates)
            if term.is_smooth
        )

    def _straight_parts(self, factor: Factor) -> list[FormulaTerm]:
        assert factor.smooth is not None
        margins, is_pure = set(factor.smooth.margins), factor.smooth.kind == "ti"
        return [
            term
            for _, term in self.candidates
            if set(term.factors) == margins or (not is_pure and set(term.factors) < margins)
        ]

    def _pairs(self, relatives: Iterator[tuple[int, Sequence[FormulaTerm]]]) -> np.ndarray:
        places = {entry: unit for unit, entry in enumerate(self.candidates)}
        pairs = [
            (unit, places[entry])
            for unit, terms in relatives
            for term in terms
            if (entry := Entry(self.candidates[unit].parameter, term)) in places
        ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def is_formula(fixed_features: Any, units: Units) -> bool:
    """A string is a formula unless it is the name of a column or a group."""
    return isinstance(fixed_features, str) and not (
        fixed_features in units.names or fixed_features in units.column_names
    )


def _find(feature: Any, offered: Part, units: Units, reader: FormulaReader) -> FormulaTerm:
    """The term that an item of `fixed_features` names."""
    if is_formula(feature, units):
        for term in offered:
            if term.name == feature:
                return term
    found = [units.find(each, "fixed_features") for each in as_list(feature)]
    return reader.product([units.names[unit] for unit in found])


def _entries(parts: Sequence[Part]) -> Iterator[Entry]:
    return (Entry(k, term) for k, part in enumerate(parts) for term in part)
