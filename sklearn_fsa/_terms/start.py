"""Find the model that a stepwise search starts from."""

from .._data.subsets import Subset
from .formula import FormulaReader
from .term import Term
from .term_set import TermSet
from .variables import as_list

_PARAMETER = "initial_features"


def find_start(terms: TermSet, features: object) -> Subset:
    """The units of a formula, or of a list for the first predictor, with their lower terms.

    Fixed terms may be named too, and are understood.
    """
    if terms.variables.is_formula(features) and features not in terms.names:
        parts = FormulaReader(terms.variables).read(str(features), terms.parameters, _PARAMETER)
    else:
        parts = [tuple(_listed(terms, feature) for feature in as_list(features))]
    places = {_place(terms, k, term) for k, part in enumerate(parts) for term in part}
    units = {unit for unit, place in enumerate(terms.candidates.tolist()) if place in places}
    return tuple(sorted(units | {lower for higher, lower in terms.requires if higher in units}))


def _listed(terms: TermSet, feature: object) -> Term:
    """A term's name, a column, or a tuple of columns for their product."""
    if isinstance(feature, str) and feature in terms.names:
        return terms.terms[terms.names.index(feature)]
    return tuple(terms.variables.find(each, _PARAMETER) for each in as_list(feature))


def _place(terms: TermSet, predictor: int, term: Term) -> int:
    for place, (own, offered) in enumerate(zip(terms.predictors, terms.terms, strict=True)):
        if own == predictor and {*offered} == {*term} and len(offered) == len(term):
            return place
    where = f" of {terms.parameters[predictor]}" if terms.parameters[1:] else ""
    raise ValueError(
        f"{_PARAMETER} has {terms.variables.name(term)!r}, which is not in the scope{where}. Add "
        "it to scope, or leave it out."
    )
