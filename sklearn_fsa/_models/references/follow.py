"""Find what refers to the columns of X, and rewrite it for each candidate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from ..._data.rows import Rows
from ..._data.table import Table, as_table, column_names, has_names, listing, take_columns
from ..empty import BLANK, blank
from ..routing import explicit_requests
from .catalogue import VALIDATION_SETS, rules_for
from .rules import CannotFollow, ColumnMap, Rule
from .sites import Site, Stage, sites


class Reference(NamedTuple):
    """One setting, or one argument of `fit`, that refers to columns."""

    site: int
    """The number of its part, in the order of `sites`."""
    name: str
    """What the part calls it."""
    key: str
    """What the user calls it: its name in `set_params`, or in the selector's `fit`."""
    rule: Rule
    whole: list[str]
    """The columns that its part would get from all of X."""
    is_argument: bool


@dataclass(frozen=True)
class References:
    """All that refers to the columns of X, in an estimator and in the arguments of its `fit`."""

    settings: Sequence[Reference] = ()
    validation: Sequence[tuple[str, str, Any]] = ()
    """The key, name and value of each argument that holds other rows of X itself."""

    @classmethod
    def find(cls, estimator: BaseEstimator, table: Table, rows: Rows) -> Self:
        """Raise if one is wrong for X, or could follow no candidate."""
        start, settings = Stage(column_names(table), lambda: table, rows.given_y), []
        parts = list(sites(Site(clone(estimator))))
        for number, site in enumerate(parts):
            for name, key, rule, values in _found(site, rows.params):
                is_argument = values is None
                with _naming(key):
                    whole = site.stage(start, name if is_argument else None).labels
                    for value in values or [rows.params[key]]:
                        rule.follow(value, ColumnMap(whole, whole, has_names(table)))
                settings.append(Reference(number, name, key, rule, whole, is_argument))
        names = {key: key.rpartition("__")[2] for key in rows.params}
        names.update(pair for s in parts for pair in _arguments(s, VALIDATION_SETS, rows.params))
        validation, like = [], partial(_like, table)
        for key, name in names.items():
            if name in VALIDATION_SETS and all(each.key != key for each in settings):
                with _naming(key):
                    validation.append((key, name, _each_table(name, rows.params[key], like)))
        return cls(settings, validation)

    def __bool__(self) -> bool:
        return bool(self.settings or self.validation)

    def refuse_new_columns(self) -> None:
        """Raise if a setting would have to say something of products or transformations."""
        for each in self.settings:
            with _naming(each.key):
                raise CannotFollow("products and transformations make new columns")

    def recoded(self, code: Callable[[Table], Table]) -> Self:
        """The same, for a table that `code` has made of X."""
        coded = [(key, name, _each_table(name, X, code)) for key, name, X in self.validation]
        return replace(self, validation=coded)

    def follow(
        self,
        estimator: BaseEstimator,
        arguments: dict[str, Any],
        start: Stage,
        code: Callable[[Table], Table],
    ) -> dict[str, Any]:
        """Rewrite an unfitted estimator for the columns at `start`, and return its arguments.

        `code` makes those columns of any rows of X.
        """
        coded = {key: value for key, _, value in self.recoded(code).validation}
        is_named, done = isinstance(start.table(), pd.DataFrame), set[tuple[int, str]]()
        is_blank = start.labels == [BLANK]
        for number, site in enumerate(sites(Site(estimator)) if self.settings else ()):
            for each in (each for each in self.settings if each.site == number):
                # A step that can do nothing with a blank is left out of the empty model.
                with suppress(CannotFollow) if is_blank else _naming(each.key):
                    argument = each.name if each.is_argument else None
                    stage = start if is_blank else site.stage(start, argument)
                    columns = ColumnMap(each.whole, stage.labels, is_named)
                    if not each.is_argument:
                        _follow_setting(site, each, columns, done)
                    elif each.key in arguments:
                        coded[each.key] = each.rule.follow(arguments[each.key], columns)
        return {key: coded.get(key, value) for key, value in arguments.items()}


def _found(site: Site, params: dict[str, Any]) -> Iterator[tuple[str, str, Rule, list | None]]:
    """The name, key and rule of each of a part's references. A setting has its values too."""
    rules, own = rules_for(site.part), site.part.get_params(deep=False)
    for name, rule in rules.items():
        if values := list(filter(rule.refers, [own.get(name), *site.alternatives(name)])):
            yield name, site.path + name, rule, values
    cut = {name: Rule(partial(_cut, name)) for name in VALIDATION_SETS if site.route_of(name)}
    for key, name in _arguments(site, [*rules, *cut], params):
        if (rule := (rules | cut)[name]).refers(params[key]):
            yield name, key, rule, None


def _arguments(site: Site, names: Sequence[str], params: dict[str, Any]) -> list[tuple[str, str]]:
    """Those of the `params` that reach the part's `fit` under one of these names, with the name."""
    if not params or not hasattr(site.part, "fit"):
        return []
    aliases, is_routed = (
        explicit_requests(site.part, "fit"),
        get_config()["enable_metadata_routing"],
    )
    keys = {name: name if is_routed else site.prefix + name for name in names}
    keys |= {name: alias for name, alias in aliases.items() if isinstance(alias, str)}
    is_last = len(list(sites(site))) == 1  # It has nothing to pass a `**params` on to.
    return [
        (keys[name], name)
        for name in names
        if keys[name] in params
        and (has_fit_parameter(site.part, name) or (is_last and not is_routed))
    ]


def _follow_setting(
    site: Site, reference: Reference, columns: ColumnMap, done: set[tuple[int, str]]
) -> None:
    def follow(value: Any) -> Any:
        return reference.rule.follow(value, columns) if reference.rule.refers(value) else value

    name, own = reference.name, site.part.get_params(deep=False)
    if name in own:
        site.part.set_params(**{name: follow(own[name])})
    for grid, key in site.tried(name):
        if (id(grid), key) not in done:  # A grid may try several parts that have this parameter.
            grid[key] = list(map(follow, grid[key]))
            done.add((id(grid), key))


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except CannotFollow as reason:
        raise ValueError(
            f"{key} refers to columns, and cannot follow them into each candidate: {reason}. "
            "Change it, or leave it out."
        ) from None


def _each_table(name: str, value: Any, change: Callable[[Table], Table]) -> Any:
    """Change the tables in a validation argument: one, a tuple of them, or pairs with their y."""
    if value is None:
        return None
    if name == "eval_set":
        is_one_pair = isinstance(value, tuple) and not isinstance(value[0], tuple)
        return [(change(X), *rest) for X, *rest in ([value] if is_one_pair else value)]
    is_several = name == "eval_X" and isinstance(value, tuple)
    return tuple(map(change, value)) if is_several else change(value)


def _like(table: Table, X: Any) -> Table:
    """Other rows of X, as the same kind of table."""
    other = as_table(X)
    if other.shape[1] != table.shape[1]:
        raise CannotFollow(f"it has {other.shape[1]} columns, and X has {table.shape[1]}")
    if has_names(other) and has_names(table) and not other.columns.equals(table.columns):
        raise CannotFollow(f"its columns are not those of X in order, {listing(table.columns)}")
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(other).set_axis(table.columns, axis="columns")
    return other.to_numpy() if isinstance(other, pd.DataFrame) else other


def _cut(name: str, value: Any, columns: ColumnMap) -> Any:
    """A validation set that a pipeline hands to a later step, as the user transformed it."""

    def cut(X: Any) -> Table:
        table = as_table(X)
        if table.shape[1] != len(columns.whole):
            raise CannotFollow(
                f"it has {table.shape[1]} columns, and its step gets {len(columns.whole)}. A "
                "pipeline transforms it only if it is named in transform_input"
            )
        if columns.part == [BLANK]:
            return blank(table if columns.is_named else np.asarray(table))
        if -1 in columns.originals:
            raise CannotFollow(f"it lacks {columns.part[columns.originals.index(-1)]!r}")
        part = take_columns(table, columns.originals)
        is_unseen = isinstance(part, pd.DataFrame) and not columns.is_named
        return part.to_numpy() if is_unseen else part

    return _each_table(name, value, cut)
