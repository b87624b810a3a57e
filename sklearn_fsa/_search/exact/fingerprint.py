"""A digest of the data and the search, by which a checkpoint knows its own.

Stored checkpoints depend on it. It is made of plain values, so that it outlasts the versions of
this package's dependencies.
"""

import hashlib
import inspect
import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..._data.subsets import Space
from ..._data.table import Schema, Table, take_columns
from ..._models.families import GAUSSIAN
from ..._numerics import dense
from ..._problem.problem import Problem
from ..._terms.scope import Scope
from ..._terms.term import hierarchy
from ..._terms.term_set import TermSet

_HARMLESS = ("n_jobs", "verbose", "memory")
_DEEPEST = 12


class Fingerprint(NamedTuple):
    """What tells one exact search from another."""

    digest: str
    names_code: bool
    """Whether it knows some function of the user's only by name."""

    @classmethod
    def of(cls, problem: Problem, space: Space, wanted: object, *, per_size: bool) -> Self:
        """The fingerprint of a search. `wanted` says how long its list is."""
        rows, terms, functions = problem.rows, problem.terms, list[object]()
        params = {name: rows.params[name] for name in problem.given_params}
        facts = [
            problem.model.estimator,
            problem.objective.identity(),
            [problem.target, rows.weights, rows.groups, rows.offset, params],
            _units(terms),
            [
                space.low,
                space.high,
                space.required,
                space.repeats,
                terms.multiplies,
                problem.bounds,
            ],
            [wanted, per_size, problem.min_rows],
        ]
        # Least squares has another likelihood with relative weights, even where they sum to n.
        if rows.is_relative and getattr(problem.model.linear, "family", None) == GAUSSIAN:
            facts.append("relative")
        digest = hashlib.sha256(json.dumps(_plain(facts, functions)).encode())
        for column in terms.inputs or range(problem.table.shape[1]):
            digest.update(_column_bytes(terms.coding.schema, problem.table, column))
        modules = (str(getattr(each, "__module__", "")) for each in functions)
        return cls(digest.hexdigest(), not all(m.startswith("sklearn") for m in modules))


def _units(terms: TermSet) -> list[object]:
    """The variables' names and columns, candidates first, and the fixed terms by those numbers."""
    if isinstance(terms, Scope):
        return [terms.names, terms.parts, terms.is_fixed]
    mains = [place for place, term in enumerate(terms.terms) if len(term) == 1]
    mains.sort(key=lambda place: not terms.is_candidate[place])
    numbers = {terms.terms[place][0]: number for number, place in enumerate(mains)}
    fixed = (tuple(sorted(map(numbers.__getitem__, terms.terms[p]))) for p in terms.places(()))
    return [[terms.names[place] for place in mains], list(numbers), hierarchy(fixed)]


def _column_bytes(schema: Schema, table: Table, column: int) -> bytes:
    if column in schema.unread:
        return _hashes(pd.DataFrame(dense(take_columns(table, [column])))).tobytes()
    return _bytes(dense(schema.matrix(table, [column])))


def _hashes(values: pd.DataFrame | pd.Series) -> np.ndarray:
    return pd.util.hash_pandas_object(values.astype(str), index=False).to_numpy("<u8")


def _bytes(numbers: np.ndarray) -> bytes:
    return np.where(np.isnan(numbers), np.inf, numbers + 0.0).astype("<f8").tobytes()


def _plain(value: Any, functions: list[object], depth: int = 0) -> Any:
    """`value` as JSON. An estimator is its class and the parameters that are not at a default.

    Code is known by its name, and is added to `functions`.
    """
    plain = partial(_plain, functions=functions, depth=depth + 1)
    if isinstance(value, pd.DataFrame | pd.Series):
        return hashlib.sha256(_hashes(value).tobytes()).hexdigest()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return hashlib.sha256(_bytes(value)).hexdigest()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if callable(value) and not isinstance(value, type | partial):
        functions.append(value)
    if isinstance(value, type) or inspect.isroutine(value) or depth > _DEEPEST:
        return getattr(value, "__qualname__", type(value).__qualname__)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return [[str(key), plain(value[key])] for key in sorted(value, key=str)]
    if isinstance(value, partial):
        return plain([value.func, value.args, value.keywords])
    if not hasattr(value, "get_params"):
        return [type(value).__qualname__, plain(getattr(value, "__dict__", {}))]
    defaults = inspect.signature(type(value)).parameters
    changed = {
        name: setting
        for name, setting in value.get_params(deep=False).items()
        if name not in _HARMLESS
        and (name not in defaults or repr(setting) != repr(defaults[name].default))
    }
    return [type(value).__qualname__, plain(changed)]
