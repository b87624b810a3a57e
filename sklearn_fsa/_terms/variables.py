"""The variables of a table: its columns, alone or in named groups."""

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.table import listing
from .term import Expression, Part, Smooth, Source, Term, Variable


@dataclass(frozen=True)
class Variables:
    """Each group, and each column outside the groups, in the order of their first columns."""

    column_names: list[str]
    names: list[str]
    members: list[tuple[int, ...]]
    """The positions in X of each variable's columns."""

    @classmethod
    def read(cls, column_names: list[str], feature_groups: object = None) -> Self:
        """Check the `feature_groups` parameter against the columns."""
        return cls(column_names, *_group_columns(column_names, feature_groups))

    def find(self, feature: object, parameter: str) -> tuple[int, ...]:
        """The variable with this name, or with the column of this name or position."""
        if isinstance(feature, str) and feature in self.names:
            return self.members[self.names.index(feature)]
        column = find_column(feature, self.column_names, parameter, self.names)
        return next(members for members in self.members if column in members)

    def is_formula(self, features: object) -> bool:
        """Whether it is a string other than the name of a column or a group."""
        is_name = isinstance(features, str) and features in (*self.names, *self.column_names)
        return isinstance(features, str) and not is_name

    def name(self, term: Term) -> str:
        """What the results call a term, such as `age:site`."""
        return ":".join(self._names.get(each) or self._name(each[0]) for each in term)

    def spell(self, term: Term) -> str:
        """The term as a formula has it, in which a group is the sum of its columns."""
        powers = [(self._spell(each), power) for each, power in Counter(term).items()]
        return ":".join(text if power == 1 else f"I({text}^{power})" for text, power in powers)

    def formula(self, parts: Sequence[Part]) -> str:
        """The formula that has these parts."""
        return " | ".join(" + ".join(map(self.spell, part)) or "1" for part in parts)

    @cached_property
    def _names(self) -> dict[Variable, str]:
        return dict(zip(self.members, self.names, strict=True))

    def _name(self, source: Source) -> str:
        assert isinstance(source, int | Expression | Smooth)
        return self.column_names[source] if isinstance(source, int) else source.name

    def _spell(self, variable: Variable) -> str:
        texts = [quote(self._name(s)) if isinstance(s, int) else self._name(s) for s in variable]
        return texts[0] if len(texts) == 1 else f"({' + '.join(texts)})"


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def as_list(features: object) -> list[Any]:
    """None as no items, and a string or a number as one."""
    if features is None:
        return []
    if isinstance(features, Iterable) and not isinstance(features, str):
        return list(features)
    return [features]


def find_column(
    feature: object, columns: list[str], parameter: str, also: Sequence[str] = ()
) -> int:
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
    columns: list[str], feature_groups: object
) -> tuple[list[str], list[tuple[int, ...]]]:
    """The variables' names, and the positions of their columns."""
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


def _named_groups(columns: list[str], feature_groups: object) -> dict[str, tuple[int, ...]]:
    def positions(members: object) -> tuple[int, ...]:
        return tuple(sorted({find_column(f, columns, "feature_groups") for f in as_list(members)}))

    groups = _members_by_name(columns, feature_groups)
    return {str(name): positions(members) for name, members in groups.items()}


def _members_by_name(columns: list[str], feature_groups: object) -> Mapping[Any, Any]:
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
