"""Which columns of a design each unit gives to which parameter of the distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from ..._data.design import Design
from ..._data.formula_design import Coding
from ..._data.scope import Scope
from ..._data.subsets import Subset
from ..._models.gamlss.basis import Basis, Columns
from ..._models.gamlss.fitter import Model


@dataclass(frozen=True)
class Layout:
    """Lists have an item for each candidate unit, and then for each fixed one."""

    parameters: list[int]
    columns: list[Columns]
    is_smooth: list[bool]
    n_candidates: int
    n_parameters: int
    penalties: np.ndarray
    needs: Sequence[tuple[int, int]] = ()
    """As in `Design`."""

    @classmethod
    def of_design(cls, design: Design, n_parameters: int) -> Self:
        """Every unit is linear in the first parameter."""
        units = [design.unit_columns((unit,)) for unit in range(design.n_units)]
        columns = [tuple(each.tolist()) for each in (*units, design.fixed)]
        penalties = np.empty((0, design.matrix.shape[1]))
        count = len(columns)
        return cls([0] * count, columns, [False] * count, len(units), n_parameters, penalties)

    @classmethod
    def of_scope(cls, scope: Scope, coding: Coding) -> Self:
        return cls(
            [entry.parameter for entry in scope.entries],
            [coding.columns_of([block]) for block in scope.blocks],
            [entry.term.is_smooth for entry in scope.entries],
            len(scope.candidates),
            len(scope.parameters),
            coding.penalties,
            scope.needs().tolist(),
        )

    def model(self, subset: Sequence[int]) -> Model:
        found: list[list[int]] = [[] for _ in range(self.n_parameters)]
        for unit in (*subset, *range(self.n_candidates, len(self.columns))):
            found[self.parameters[unit]] += self.columns[unit]
        return tuple(tuple(sorted(columns)) for columns in found)

    def is_redundant(self, subset: Subset, basis: Basis) -> bool:
        """Whether a linear unit that could leave adds nothing to the other linear ones."""
        if basis.is_well_conditioned:
            return False
        linear = [unit for unit in subset if not self.is_smooth[unit]]
        for parameter, columns in enumerate(self.model(linear)):
            columns = tuple(c for c in columns if c not in self._smooth_columns)
            if (rank := basis.rank(columns)) == len(columns):
                continue
            removable = set(linear) - {lower for higher, lower in self.needs if higher in linear}
            for own in (self.columns[u] for u in removable if self.parameters[u] == parameter):
                if basis.rank(tuple(c for c in columns if c not in own)) == rank:
                    return True
        return False

    @cached_property
    def _smooth_columns(self) -> set[int]:
        return {c for each in compress(self.columns, self.is_smooth) for c in each}
