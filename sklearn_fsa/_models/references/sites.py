"""Walk an estimator's parts, and work out which columns reach each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline

from ..._data.table import Table, take_columns
from ..._runtime.quiet import quietly
from .rules import CannotFollow, positions


class Stage(NamedTuple):
    """The columns at some point inside an estimator. Their values are computed only on demand."""

    labels: list[str]
    table: Callable[[], Table]
    y: Any


Route: TypeAlias = tuple[Callable[[Stage], Stage], ...]
"""What happens to the columns on their way to a part."""


@dataclass(frozen=True)
class Site:
    """One part of an estimator, with its place in the whole."""

    part: Any
    route: Route = ()
    path: str = ""
    """What `set_params` of the whole puts before the names of its parameters."""
    prefix: str = ""
    """What `fit` of the whole puts before the names of its arguments, without metadata routing."""
    grids: tuple[tuple[dict, str], ...] = ()
    """The parameter grid of each search around it, with the path of the searched estimator."""
    transformed: Mapping[str, Route] = field(default_factory=dict)
    """For an argument that a pipeline transforms for it, the route to that pipeline."""

    def tried(self, name: str) -> list[tuple[dict, str]]:
        """Each grid that tries values for this parameter, with its key there."""
        keys = [(grid, (self.path + name).removeprefix(path)) for grid, path in self.grids]
        return [(grid, key) for grid, key in keys if isinstance(grid.get(key), list | tuple)]

    def alternatives(self, name: str) -> list[Any]:
        """The values that those grids try."""
        return [value for grid, key in self.tried(name) for value in grid[key]]

    def stage(self, start: Stage, argument: str | None = None) -> Stage:
        """The columns that it is given, or those that an argument of its `fit` is given in."""
        for hop in self.route_of(argument):
            start = hop(start)
        return start

    def route_of(self, argument: str | None) -> Route:
        """The route to where the columns of this argument, or with None its own, are found."""
        return self.transformed.get(argument or "", self.route)


def sites(site: Site) -> Iterator[Site]:
    """This part and all those inside it. Each comes after those that its columns depend on."""
    yield site
    for name, inner in _children(site):
        for part in [inner.part, *site.alternatives(name)]:
            if hasattr(part, "get_params") and not isinstance(part, type):
                yield from sites(replace(inner, part=part, path=f"{site.path}{name}__"))


def _children(site: Site) -> Iterator[tuple[str, Site]]:
    part, route = site.part, site.route
    if isinstance(part, Pipeline):
        yield from _steps(site)
    elif isinstance(part, ColumnTransformer):
        for number, (name, transformer, _) in enumerate(part.transformers):
            hop = partial(_selected, part, number)
            yield name, replace(site, part=transformer, route=(*route, hop))
        hop = partial(_selected, part, None)
        yield "remainder", replace(site, part=part.remainder, route=(*route, hop))
    else:
        settings = part.get_params(deep=False)
        tried = settings.get("param_grid") or settings.get("param_distributions") or []
        grids = [(grid, f"{site.path}estimator__") for grid in np.ravel([tried])]
        site = replace(site, grids=(*site.grids, *grids))
        for name, value in settings.items():
            if _sees_columns(part, name):
                inner = replace(site, route=(*route, *_hidden_changes(part, name)))
                yield from ((n, replace(inner, part=each)) for n, each in _named(name, value))


def _steps(site: Site) -> Iterator[tuple[str, Site]]:
    route, inputs = site.route, getattr(site.part, "transform_input", None) or ()
    site = replace(site, transformed={**dict.fromkeys(inputs, route), **site.transformed})
    for name, step in site.part.steps:
        yield name, replace(site, part=step, route=route, prefix=f"{site.prefix}{name}__")
        if site.alternatives(name):
            route = (*route, partial(_lost, f"a search tries other steps for {name!r}"))
        elif hasattr(step, "transform"):
            route = (*route, partial(_transformed, step))


def _named(name: str, value: object) -> list[tuple[str, Any]]:
    """An ensemble lists its parts with their names."""
    if name in ("estimators", "transformer_list") and isinstance(value, list | tuple):
        return [(each[0], each[1]) for each in value if isinstance(each, tuple)]
    return [(name, value)]


def _sees_columns(part: BaseEstimator, name: str) -> bool:
    """A target's transformer sees y, and a stack's last model sees predictions."""
    if name == "final_estimator":
        return bool(getattr(part, "passthrough", False))
    return name != "transformer" or not hasattr(part, "regressor")


def _hidden_changes(part: BaseEstimator, name: str) -> Route:
    """Some meta-estimators decide as they fit which columns their model gets."""
    kind = type(part).__name__
    is_bagging = hasattr(part, "bootstrap_features")
    takes_all = is_bagging and repr(part.max_features) == "1.0" and not part.bootstrap_features
    changes = kind in ("RFE", "RFECV", "SequentialFeatureSelector", "IterativeImputer")
    changes |= kind in ("ClassifierChain", "RegressorChain") or name == "final_estimator"
    if changes or (is_bagging and not takes_all):
        return (partial(_lost, f"{kind} gives its model other columns"),)
    return ()


def _lost(reason: str, stage: Stage) -> Stage:
    raise CannotFollow(reason)


def _selected(transformer: ColumnTransformer, number: int | None, stage: Stage) -> Stage:
    """The columns of one of its transformers, or with None of its remainder."""

    def places(columns: Any) -> list[int]:
        return positions(columns(stage.table()) if callable(columns) else columns, stage.labels)

    if number is None:
        taken = {place for _, _, columns in transformer.transformers for place in places(columns)}
        chosen = [place for place in range(len(stage.labels)) if place not in taken]
    else:
        chosen = places(transformer.transformers[number][2])
    labels = [stage.labels[place] for place in chosen]
    return Stage(labels, lambda: take_columns(stage.table(), chosen), stage.y)


def _transformed(step: BaseEstimator, stage: Stage) -> Stage:
    """A step's output. Unless it keeps each column in place, it is fitted to find their names."""
    kind = type(step).__name__
    if isinstance(step, SelectorMixin):
        raise CannotFollow(f"{kind} chooses its own columns before it")

    @cache
    def fit() -> tuple[BaseEstimator, Table]:
        table, fitted = stage.table(), clone(step)
        if isinstance(table, pd.DataFrame):
            table = table.set_axis(stage.labels, axis="columns")
        with quietly():
            return fitted, fitted.fit_transform(table, stage.y)

    if isinstance(step, OneToOneFeatureMixin) or not stage.labels:
        return Stage(stage.labels, lambda: fit()[1], stage.y)
    fitted, output = fit()
    try:
        labels = fitted.get_feature_names_out(stage.labels)
    except AttributeError:
        if (labels := getattr(output, "columns", None)) is None:
            raise CannotFollow(
                f"{kind} before it does not name its output with get_feature_names_out"
            ) from None
    return Stage(list(map(str, labels)), lambda: output, stage.y)
