"""The ways in which a setting can refer to columns, and how each is rewritten for fewer of them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..._data.table import listing


class CannotFollow(ValueError):
    """Why a setting cannot be rewritten for a candidate."""


@dataclass(frozen=True)
class ColumnMap:
    """The columns that a setting was written for, and those that a candidate has instead."""

    whole: list[str]
    part: list[str]
    is_named: bool
    """Whether the estimator can see the names."""

    @cached_property
    def sources(self) -> list[int]:
        """Each of `part` as a place in `whole`, or -1. `site[b]` and `age[missing]` have one."""
        places = {label: place for place, label in enumerate(self.whole)}

        def source(label: str) -> int:
            stems = (label[: bracket.start()] for bracket in re.finditer(r"\[", label))
            return next((places[each] for each in (label, *stems) if each in places), -1)

        return list(map(source, self.part))

    @cached_property
    def originals(self) -> list[int]:
        """The same, with -1 for such a dummy."""
        pairs = zip(self.sources, self.part, strict=True)
        return [s if s >= 0 and self.whole[s] == label else -1 for s, label in pairs]

    def moved(self, places: Sequence[int], *, dummies: bool) -> list[int]:
        """Where the columns at these places in `whole` are in `part`, in the same order."""
        ranks = {place: rank for rank, place in enumerate(places)}
        sources = self.sources if dummies else self.originals
        kept = [(ranks[source], new) for new, source in enumerate(sources) if source in ranks]
        return [new for _, new in sorted(kept)]

    def spelt(self, places: list[int], like: object) -> list[Any]:
        """Places in `part` as names, if the user's value has names and the estimator sees them."""
        return [self.part[p] for p in places] if self.is_named and _has_names(like) else places


def positions(columns: Any, labels: list[str]) -> list[int]:
    """The places of columns that are given by name, position, slice or mask."""
    if isinstance(columns, slice):
        start, stop = (
            positions(end, labels)[0] + is_stop if isinstance(end, str) else end
            for is_stop, end in enumerate([columns.start, columns.stop])
        )
        return list(range(len(labels)))[start : stop : columns.step]
    items: list[Any] = [columns] if isinstance(columns, str | Integral) else list(columns)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        _check_length(items, labels)
        return np.flatnonzero(items).tolist()
    places: dict[Any, int] = {label: place for place, label in enumerate(labels)}
    places |= {place: place % len(labels) for place in range(-len(labels), len(labels))}
    if unknown := [item for item in items if item not in places]:
        raise CannotFollow(
            f"it names {listing(unknown)}, and the columns are {listing(labels)}. Only labels "
            "that are text count as names"
        )
    return [places[item] for item in items]


def _check_length(values: Sequence, labels: list[str]) -> None:
    if len(values) != len(labels):
        raise CannotFollow(f"it has {len(values)} entries for {len(labels)} columns")


def _has_names(value: Any) -> bool:
    if isinstance(value, slice):
        return _has_names([value.start, value.stop])
    return isinstance(value, str) or (np.iterable(value) and any(map(_has_names, value)))


def _parsed(value: Any) -> Any:
    """The boosters also take lists as text, such as "(1,0)", "0,2" and "[0,1],[2]"."""
    if not isinstance(value, str):
        return value
    text = re.sub(r",\s*(?=]|$)", "", value.replace("(", "[").replace(")", "]"))
    try:
        return json.loads(f"[{text}]")
    except ValueError:
        raise CannotFollow(f"{value!r} is not a list of numbers") from None


def _flat(value: Any) -> Any:
    return np.ravel(_parsed(value)).tolist() if isinstance(value, str) else value


def lists_columns(value: Any) -> bool:
    """Whether it is a list, and not a default such as None, "auto" or one number for all."""
    if isinstance(value, str):
        return any(map(str.isdigit, value)) or value.startswith("name:")
    return bool(np.iterable(value)) and any(True for _ in value)


class Rule(NamedTuple):
    """How to rewrite one kind of setting, and how to tell whether a value needs it."""

    follow: Callable[[Any, ColumnMap], Any]
    refers: Callable[[Any], bool] = lists_columns


def _members(value: Any, columns: ColumnMap) -> list[Any]:
    value = _flat(value)
    return columns.spelt(columns.moved(positions(value, columns.whole), dummies=False), value)


def _groups(value: Any, columns: ColumnMap) -> list[list[Any]]:
    groups = _parsed(value)
    if isinstance(value, str) and re.match(r"\s*\[\s*\[", value):
        (groups,) = groups
    moved = (columns.moved(positions(group, columns.whole), dummies=True) for group in groups)
    return [columns.spelt(group, groups) for group in moved if group]


def _xgboost_groups(value: Any, columns: ColumnMap) -> Any:
    """It takes a list of names, or positions as text."""
    groups = _groups(value, columns)
    return groups if _has_names(groups) else json.dumps(groups)


def _entries(values: Any, sources: list[int], columns: ColumnMap, other: object) -> Any:
    _check_length(values, columns.whole)
    if other is None and min(sources, default=0) < 0:
        raise CannotFollow(f"it has no entry for {columns.part[sources.index(-1)]!r}")
    listed = list(values)
    entries = [other if source < 0 else listed[source] for source in sources]
    return tuple(entries) if isinstance(values, tuple) else entries


def each_column(other: object = None, *, dummies: bool = False) -> Rule:
    """An entry for each column. A column that has none gets `other`, and `dummies` inherit."""
    return Rule(partial(_each_column, other, dummies))


def _each_column(other: object, dummies: bool, value: Any, columns: ColumnMap) -> Any:
    entries = _entries(
        _flat(value), columns.sources if dummies else columns.originals, columns, other
    )
    return np.array(entries) if isinstance(value, np.ndarray) and value.dtype != object else entries


def _directions(value: Any, columns: ColumnMap) -> Any:
    """Monotone constraints, for each column or by name."""
    signs = _flat(value)
    if isinstance(value, Mapping):
        signs = np.zeros(len(columns.whole), int)
        signs[positions(list(value), columns.whole)] = list(value.values())
    entries = _entries(signs, columns.originals, columns, 0)
    coded = set(columns.sources) - {-1, *columns.originals}
    if factors := [columns.whole[place] for place in sorted(coded) if list(signs)[place]]:
        raise CannotFollow(f"{listing(factors)} reaches the estimator as dummies")
    entries = list(map(int, entries))
    if isinstance(value, Mapping) and columns.is_named:
        return {name: sign for name, sign in zip(columns.part, entries, strict=True) if sign}
    return entries


def _xgboost_directions(value: Any, columns: ColumnMap) -> Any:
    """It takes a tuple, in which the last columns may be left out."""
    if not isinstance(value, Mapping):
        value = list(_flat(value))
        value += [0] * (len(columns.whole) - len(value))
    signs = _directions(value, columns)
    return signs if isinstance(signs, Mapping) else tuple(signs)


def _last_axis(value: Any, columns: ColumnMap) -> np.ndarray:
    return each_column().follow(np.asarray(value).T, columns).T


def _feature_names(value: Any, columns: ColumnMap) -> list[str]:
    entries = _entries(value, columns.originals, columns, "")
    return [entry or f"column_{place}" for place, entry in enumerate(entries)]


def _metric_params(value: Mapping[str, Any], columns: ColumnMap) -> dict[str, Any]:
    if "VI" in value:
        raise CannotFollow("VI is the inverse of the covariance of all the columns")
    return {**value, **{key: _last_axis(value[key], columns) for key in value.keys() & {"w", "V"}}}


def _transformers(value: Any, columns: ColumnMap) -> list[tuple]:
    def follow(chosen: Any) -> Any:
        is_one = isinstance(chosen, str | Integral)  # Its transformer then gets a vector.
        places = columns.moved(positions(chosen, columns.whole), dummies=not is_one)
        spelt = columns.spelt(places, chosen)
        return spelt[0] if is_one and spelt else spelt

    return [(name, step, follow(each) if _is_fixed(each) else each) for name, step, each in value]


def _is_fixed(chosen: Any) -> bool:
    return not (callable(chosen) or (isinstance(chosen, slice) and chosen == slice(None)))


def refused(reason: str) -> Rule:
    """For a setting that holds for all the columns or for none."""
    return Rule(partial(_refuse, reason), _is_set)


def _refuse(reason: str, value: object, columns: ColumnMap) -> None:
    raise CannotFollow(reason)


def _is_set(value: object) -> bool:
    return not isinstance(value, bool | None) and not (
        isinstance(value, str) and value in ("", "auto")
    )


def _names_members(value: object) -> bool:
    return lists_columns(value) or (isinstance(value, Integral) and not isinstance(value, bool))


def _has_axis(value: Any) -> bool:
    """One entry stands for every column."""
    return lists_columns(value) and np.shape(value)[-1] > 1


def _weighs_columns(value: Mapping | None) -> bool:
    return bool({"w", "V", "VI"} & set(value or ()))


def _fixes_columns(value: Any) -> bool:
    return any(_is_fixed(each[2]) for each in value or ())


MEMBERS = Rule(_members, _names_members)
GROUPS, XGBOOST_GROUPS = Rule(_groups), Rule(_xgboost_groups)
DIRECTIONS, XGBOOST_DIRECTIONS = Rule(_directions), Rule(_xgboost_directions)
LAST_AXIS = Rule(_last_axis, _has_axis)
FEATURE_NAMES = Rule(_feature_names)
METRIC_PARAMS = Rule(_metric_params, _weighs_columns)
TRANSFORMERS = Rule(_transformers, _fixes_columns)
