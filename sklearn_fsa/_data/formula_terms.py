"""The terms of a formula, and the hierarchy among them."""

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self, TypeAlias


@dataclass(frozen=True)
class Smooth:
    """The arguments of `s`, `ti` or `te`."""

    kind: str
    margins: tuple["Factor", ...]
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Factor:
    """Columns of X as they are, or an expression in them, or a smooth of them."""

    name: str
    source: str = field(compare=False)
    """How a formula spells it."""
    inputs: tuple[int, ...]
    code: str | None = None
    """A Python expression, in which each column goes by its `alias`."""
    smooth: Smooth | None = None

    @classmethod
    def of_columns(cls, name: str, inputs: tuple[int, ...], columns: Sequence[str]) -> Self:
        source = " + ".join(quote(columns[column]) for column in inputs)
        return cls(name, source if len(inputs) == 1 else f"({source})", inputs)


@dataclass(frozen=True)
class FormulaTerm:
    """A product of factors, which enters or leaves a model whole."""

    factors: tuple[Factor, ...]
    name: str = field(compare=False)

    @classmethod
    def of(cls, *factors: Factor) -> Self:
        return cls(factors, ":".join(factor.name for factor in factors))

    @property
    def source(self) -> str:
        powers = Counter(self.factors).items()
        return ":".join(f.source if power == 1 else f"I({f.source}^{power})" for f, power in powers)

    @property
    def is_smooth(self) -> bool:
        return self.factors[0].smooth is not None

    def hierarchy(self) -> list["FormulaTerm"]:
        """The lower terms, and then this one."""
        orders = range(1, len(self.factors))
        return [*(self.of(*some) for k in orders for some in combinations(self.factors, k)), self]


Part: TypeAlias = tuple[FormulaTerm, ...]
"""The terms of one predictor, besides its intercept."""


def inputs_of(terms: Iterable[FormulaTerm]) -> list[int]:
    """The positions of the columns of X that the terms use."""
    return sorted({column for term in terms for factor in term.factors for column in factor.inputs})


def spell(parts: Sequence[Part]) -> str:
    """The formula that has these parts."""
    return " | ".join(" + ".join(term.source for term in part) or "1" for part in parts)


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def alias(position: int) -> str:
    """The name that formulaic sees, so that it never parses or evaluates a column's own."""
    return f"_column{position}_"


def with_distinct_names(parts: list[Part]) -> list[Part]:
    """Spell out the terms whose names clash, such as a column called a:b beside that product."""
    counts = Counter(term.name for term in {term for part in parts for term in part})
    return [
        tuple(replace(term, name=term.source) if counts[term.name] > 1 else term for term in part)
        for part in parts
    ]
