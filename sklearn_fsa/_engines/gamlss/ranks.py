"""Redundancy among the linear terms of a GAMLSS."""

from functools import cached_property
from itertools import compress

from ..._data.subsets import Subset
from ..._models.gamlss.basis import Basis
from ..._models.gamlss.training import columns_by_parameter
from ..._terms.term_set import TermSet


class LinearRanks:
    """Finds the subsets of a GAMLSS's terms that have a redundant unit."""

    def __init__(self, terms: TermSet, basis: Basis) -> None:
        self._terms, self._basis = terms, basis

    def is_redundant(self, subset: Subset) -> bool:
        """Whether a linear unit that could leave adds nothing to the other linear ones."""
        terms, basis = self._terms, self._basis
        if basis.is_well_conditioned:
            return False
        linear = tuple(unit for unit in subset if not terms.is_smooth[terms.candidates[unit]])
        for parameter, columns in enumerate(columns_by_parameter(terms, linear)):
            columns = tuple(c for c in columns if c not in self._smooth_columns)
            if (rank := basis.rank(columns)) == len(columns):
                continue
            removable = set(linear) - {
                lower for higher, lower in terms.requires if higher in linear
            }
            for place in terms.candidates[list(removable)]:
                others = tuple(c for c in columns if c not in terms.term_columns[place])
                if terms.predictors[place] == parameter and basis.rank(others) == rank:
                    return True
        return False

    @cached_property
    def _smooth_columns(self) -> set[int]:
        smooths = compress(self._terms.term_columns, self._terms.is_smooth)
        return {column for each in smooths for column in each}
