"""formulaic's parser, with products that stop at the limits. Import it lazily, as formulaic is."""

from collections.abc import Callable, Iterable
from itertools import chain, product

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Term

from .._runtime import limits

_Factors = tuple[Factor, ...]


def _multiply(left: Iterable[_Factors], right: Iterable[_Factors]) -> list[_Factors]:
    """Each distinct product, in the order of its first appearance."""
    keyed = [[(frozenset(f.expr for f in each), each) for each in side] for side in (left, right)]
    found: dict[frozenset[str], _Factors] = {}
    for (left_key, first), (right_key, second) in product(*keyed):
        if (key := left_key | right_key) not in found:
            found[key] = first + second
            limits.ORDER.check(len(key - {"1"}), "it")
            limits.TERMS.check(len(found), "it")
    return list(found.values())


def _interact(left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
    return OrderedSet(map(Term, _multiply(*([t.factors for t in side] for side in (left, right)))))


def _cross(left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
    return OrderedSet(chain(left, right, _interact(left, right)))


def _power(terms: OrderedSet[Term], exponent: OrderedSet[Term]) -> OrderedSet[Term]:
    """formulaic's own forms every one of the n^k products before it drops the repeats."""
    if not (text := "+".join(map(str, exponent))).isdecimal() or not int(text):
        raise ValueError("the power after ^ must be a positive whole number")
    products = base = [term.factors for term in terms]
    for _ in range(min(int(text), len(base)) - 1):
        products = _multiply(products, base)
    return OrderedSet(map(Term, products))


_EXPANSIONS: dict[str, Callable[..., OrderedSet[Term]]] = {
    ":": _interact,
    "*": _cross,
    "**": _power,
}


class _BoundedResolver(DefaultOperatorResolver):
    """The usual operators, with our expansions."""

    @property
    def operators(self) -> list[Operator]:
        return [
            Operator(
                usual.symbol,
                arity=usual.arity,
                precedence=usual.precedence,
                associativity=usual.associativity,
                to_terms=_EXPANSIONS[usual.symbol],
            )
            if usual.symbol in _EXPANSIONS
            else usual
            for usual in super().operators
        ]


def bounded_parser() -> DefaultFormulaParser:
    """A parser that raises as soon as a product has too many terms, or too high an order."""
    return DefaultFormulaParser(operator_resolver=_BoundedResolver())
