"""What a term is made of.

A *source* is a column of X or a transformation of some. A *variable* is the sources that always
come together: one, or a group of columns. A *term* is a product of variables. All are plain tuples,
since a table may have a million of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, groupby, product
from typing import TypeAlias, TypeVar

from .._runtime import limits

Item = TypeVar("Item")


@dataclass(frozen=True)
class Expression:
    """Python code, in which each column goes by its `alias`."""

    name: str
    inputs: tuple[int, ...]
    code: str


@dataclass(frozen=True)
class Smooth:
    """A penalised term: a call of `s`, `ti`, `te` or `random`."""

    name: str
    inputs: tuple[int, ...]
    kind: str
    margins: tuple[int | Expression, ...]
    """Its variables. One more than there are `sizes` is its `by`."""
    sizes: tuple[int | None, ...]
    """The knots of each margin. None leaves them to the number of rows, as it does in `bases`."""
    bases: tuple[str | None, ...]
    period: float | None = None

    def includes(self, term: "Term") -> bool:
        """Whether this linear term is among its unpenalised functions."""
        own, by = self.margins[: len(self.sizes)], set(zip(self.margins[len(self.sizes) :]))
        pairs = zip(own, self.bases, strict=True)
        straight = {(margin,) for margin, basis in pairs if basis not in ("cc", "re")}
        needed = set(zip(own)) if self.kind == "ti" else set()
        return needed | by <= set(term) <= straight | by


@dataclass(frozen=True)
class ReferenceLevel:
    """The dummy that a factor's coding leaves out."""

    factor: int | Expression

    @property
    def inputs(self) -> tuple[int, ...]:
        """The columns of X that it is computed from."""
        return (self.factor,) if isinstance(self.factor, int) else self.factor.inputs


Transform: TypeAlias = Expression | Smooth | ReferenceLevel
Source: TypeAlias = int | Transform
Variable: TypeAlias = tuple[Source, ...]
Term: TypeAlias = tuple[Variable, ...]
Part: TypeAlias = tuple[Term, ...]
"""The terms of one predictor, besides its intercept."""


def alias(position: int) -> str:
    """The name that formulaic sees, so that it never parses or evaluates a column's own."""
    return f"_column{position}_"


def smooth_of(term: Term) -> Smooth | None:
    """The smooth that a term is, if it is one. Smooths are never multiplied."""
    source = term[0][0]
    return source if isinstance(source, Smooth) else None


def sources_of(terms: Iterable[Term]) -> list[Source]:
    """The terms' sources, each once, in the order of their first use."""
    return list(dict.fromkeys(chain.from_iterable(chain.from_iterable(terms))))


def inputs_of(sources: Iterable[Source]) -> list[int]:
    """The positions of the columns of X that the sources read."""
    each = ((source,) if isinstance(source, int) else source.inputs for source in sources)
    return sorted(set(chain.from_iterable(each)))


def lower_terms(term: tuple[Item, ...]) -> list[tuple[Item, ...]]:
    """The products of fewer of its variables, lowest order first."""
    limits.ORDER.check(len(term), "A term")
    return [some for order in range(1, len(term)) for some in combinations(term, order)]


def hierarchy(terms: Iterable[tuple[Item, ...]]) -> list[tuple[Item, ...]]:
    """The terms with all their lower terms, each once, lowest order first."""
    closed: set[tuple[Item, ...]] = {
        each for term in terms if term for each in (*lower_terms(term), term)
    }
    return sorted(sorted(closed), key=len)


def monomials(term: Sequence[Item], columns: Mapping[Item, Sequence[int]]) -> list[tuple[int, ...]]:
    """The columns to multiply for each column of a term, given each variable's `columns`.

    A repeated variable is a power of each of its columns, with no products between them.
    """
    powers = [(variable, len(list(run))) for variable, run in groupby(term)]
    each = ([(column,) * power for column in columns[variable]] for variable, power in powers)
    return [tuple(chain.from_iterable(choice)) for choice in product(*each)]
