"""Find the units that add nothing to a model, for engines that do not see it in their own work."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._data.design import Design
from .._data.subsets import Members, unpack
from .._data.table import take_columns
from .._numerics import Moments, dense, remove_large_means, spans


@dataclass
class Span:
    """The ranks of a linear model's candidates."""

    design: Design
    weights: np.ndarray | None
    has_intercept: bool

    @cached_property
    def moments(self) -> Moments:
        matrix = self.design.matrix
        X = remove_large_means(matrix)[0] if self.has_intercept else matrix
        return Moments(X, np.zeros(X.shape[0]), self.weights, centred=self.has_intercept)

    def ranks(self, members: Members) -> tuple[np.ndarray, np.ndarray]:
        """Each subset's rank, and whether it has a unit that adds nothing to it."""
        return spans(self.moments, self.design.columns_of(members), self.design.removable_owners)


class Twins:
    """Constant and duplicated units. A total beside its parts may still help a nonlinear model."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._fixed = {self._fingerprint(column) for column in design.fixed} | {None}
        self._units: dict[int, set[int | None]] = {}

    def find(self, members: Members) -> np.ndarray:
        """Whether each subset has a unit whose every column is constant or repeats another's."""
        return np.array([self._has_twin(subset) for subset in unpack(members)], dtype=bool)

    def originals(self) -> list[int]:
        """The units with a column that varies and repeats none of an earlier unit's."""
        seen, units = set(self._fixed), []
        for unit in range(self._design.n_units):
            if new := set(map(self._fingerprint, self._design.unit_columns((unit,)))) - seen:
                seen |= new
                units.append(unit)
        return units

    def _has_twin(self, subset: tuple[int, ...]) -> bool:
        for unit in set(subset).difference(self._units):
            self._units[unit] = set(map(self._fingerprint, self._design.unit_columns((unit,))))
        units = [self._units[unit] for unit in subset]
        return any(
            unit <= self._fixed.union(*units[:i], *units[i + 1 :]) for i, unit in enumerate(units)
        )

    def _fingerprint(self, column: int) -> int | None:
        values = np.asarray(dense(take_columns(self._design.matrix, [column]))).ravel()
        hashes = pd.util.hash_array(values)
        return None if (hashes == hashes[0]).all() else hash(hashes.tobytes())
