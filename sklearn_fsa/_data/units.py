"""Units: the sets of input columns that enter or leave a model whole."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, combinations
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from .table import listing

Term: TypeAlias = tuple[int, ...]
"""The units whose product it is, in order. A main effect has one."""


@dataclass(frozen=True)
class Units:
    """Units in the order of their first columns: the candidates, and then the fixed ones."""

    names: list[str]
    inputs: list[tuple[int, ...]]
    """The positions in X of each unit's columns."""
    column_names: list[str]
    n_candidates: int
    fixed_terms: tuple[Term, ...] = ()

    @classmethod
    def read(
        cls,
        columns: list[str],
        feature_groups: Any = None,
        fixed_features: Any = None,
        interaction_with: Any = None,
    ) -> Self:
        """A unit of `interaction_with` is in every model anyway, and stays a candidate."""
        names, inputs = _group_columns(columns, feature_groups)
        units = cls(names, inputs, columns, len(names))
        fixed = [
            tuple(units.find(part, "fixed_features") for part in as_list(entry))
            for entry in as_list(fixed_features)
        ]
        required = {units.find(part, "interaction_with") for part in as_list(interaction_with)}
        return units._fixing(fixed, required) if fixed else units

    @cached_property
    def flattened(self) -> tuple[np.ndarray, np.ndarray]:
        """All the `inputs` end to end, and how many each unit has."""
        counts = np.fromiter(map(len, self.inputs), np.intp, len(self.inputs))
        return np.fromiter(chain.from_iterable(self.inputs), np.intp), counts

    def find(self, feature: Any, parameter: str) -> int:
        """The unit with this name, or with the column of this name or position."""
        if isinstance(feature, str) and feature in self.names:
            return self.names.index(feature)
        column = find_column(feature, self.column_names, parameter, self.names)
        return next(unit for unit, inputs in enumerate(self.inputs) if column in inputs)

    def find_candidates(self, features: Any, parameter: str) -> tuple[int, ...]:
        """The sorted units that `features` names, none of which may be fixed."""
        found = sorted(self.find(feature, parameter) for feature in as_list(features))
        if fixed := [self.names[unit] for unit in found if unit >= self.n_candidates]:
            raise ValueError(
                f"{parameter} names {listing(fixed)}, which fixed_features already puts in every "
                "model. Remove it from one of the two."
            )
        return tuple(found)

    def columns_of(self, units: Iterable[int]) -> list[int]:
        return sorted({column for unit in units for column in self.inputs[unit]})

    def _fixing(self, fixed: list[Term], required: set[int]) -> Self:
        is_fixed = {unit for term in fixed for unit in term} - required
        order = sorted(range(len(self.names)), key=is_fixed.__contains__)
        place = {unit: position for position, unit in enumerate(order)}
        terms = hierarchy(tuple(sorted(place[unit] for unit in term)) for term in fixed)
        names, inputs = [self.names[u] for u in order], [self.inputs[u] for u in order]
        n_candidates = len(order) - len(is_fixed)
        return type(self)(names, inputs, self.column_names, n_candidates, tuple(terms))


def hierarchy(terms: Iterable[Term]) -> list[Term]:
    """The terms with all their lower terms, each once, lowest order first."""
    lower = {
        part
        for term in terms
        for order in range(1, len(term) + 1)
        for part in combinations(term, order)
    }
    return sorted(lower, key=lambda term: (len(term), term))


def as_list(features: Any) -> list[Any]:
    if features is None:
        return []
    is_several = isinstance(features, Iterable) and not isinstance(features, str)
    return list(features) if is_several else [features]


def find_column(feature: Any, columns: list[str], parameter: str, also: Sequence[str] = ()) -> int:
    """The position of a column that is given by name or by position."""
    if isinstance(feature, Integral) and not isinstance(feature, bool):
        if not -len(columns) <= int(feature) < len(columns):
            raise ValueError(
                f"{parameter} names position {feature}, but X has {len(columns)} feature(s)."
            )
        return int(feature) % len(columns)
    if not isinstance(feature, str):
        raise ValueError(f"{parameter} takes column names and positions, not {feature!r}.")
    if feature not in columns:
        nearest = get_close_matches(feature, [*columns, *also], n=1, cutoff=0)
        raise ValueError(
            f"{parameter} names {feature!r}, which is not in X. Did you mean {nearest[0]!r}?"
        )
    return columns.index(feature)


def _group_columns(
    columns: list[str], feature_groups: Any
) -> tuple[list[str], list[tuple[int, ...]]]:
    """The units' names, and the positions of their columns."""
    if feature_groups is None:
        return columns, list(zip(range(len(columns))))
    groups = _named_groups(columns, feature_groups)
    owners: dict[int, str] = {}
    for name, members in groups.items():
        if not members:
            raise ValueError(f"Group {name!r} of feature_groups has no columns. Remove it.")
        for column in members:
            if owners.setdefault(column, name) != name:
                raise ValueError(
                    f"Column {columns[column]!r} is in both {owners[column]!r} and {name!r}. "
                    "The groups of feature_groups may not overlap."
                )
    alone = {name: (column,) for column, name in enumerate(columns) if column not in owners}
    if clashes := sorted(alone.keys() & groups.keys()):
        raise ValueError(
            f"feature_groups has a group named {listing(clashes)}, as is a column outside it. "
            "Rename the group."
        )
    units = sorted((groups | alone).items(), key=lambda unit: unit[1])
    return [name for name, _ in units], [members for _, members in units]


def _named_groups(columns: list[str], feature_groups: Any) -> dict[str, tuple[int, ...]]:
    def positions(members: Any) -> tuple[int, ...]:
        return tuple(sorted({find_column(f, columns, "feature_groups") for f in as_list(members)}))

    groups = _members_by_name(columns, feature_groups)
    return {str(name): positions(members) for name, members in groups.items()}


def _members_by_name(columns: list[str], feature_groups: Any) -> Mapping[Any, Any]:
    if isinstance(feature_groups, Mapping):
        return feature_groups
    entries = as_list(feature_groups)
    keys = feature_groups.index.tolist() if isinstance(feature_groups, pd.Series) else []
    if all(np.ndim(entry) == 1 for entry in entries):
        is_named = any(isinstance(key, str) for key in keys)
        names = keys if is_named else [f"g{number}" for number in range(len(entries))]
        return dict(zip(names, entries, strict=True))
    is_by_name = not set(keys).isdisjoint(columns)
    are_labels = all(map(pd.api.types.is_scalar, entries))
    if not (are_labels and (is_by_name or len(entries) == len(columns))):
        raise ValueError(
            "feature_groups must be {name: [columns]}, a list of lists of columns, or one label "
            f"per column. It has {len(entries)} entries, and X has {len(columns)} feature(s)."
        )
    groups: dict[Any, list[Any]] = {}
    for column, label in zip(keys if is_by_name else range(len(columns)), entries, strict=True):
        if not pd.isna(label):
            groups.setdefault(label, []).append(column)
    return groups
