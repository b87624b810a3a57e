"""A digest of the data and the search, by which a checkpoint knows its own.

Stored checkpoints depend on it. It is made of plain values, so that it outlasts the versions of
this package's dependencies.
"""

import hashlib
import inspect
import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from .._numerics import dense
from .._objectives.cross_validation import HeldOut
from .results import Search

_HARMLESS = ("n_jobs", "verbose", "memory")


def fingerprint(selector: Any, search: Search) -> str:
    data, space, problem = search.data, search.space, search.scorer.engine.problem
    scoring, rows, units = problem.scoring, data.rows, data.units
    held_out: list[Any] = []
    if isinstance(scoring, HeldOut):
        held_out = [scoring.folds, scoring.scorer, scoring.is_gain]
    facts = [
        data.estimator,
        [scoring.name, *held_out],
        [problem.target, rows.weights, rows.groups, rows.offset, rows.params],
        [units.names, units.inputs, units.fixed_terms],
        [space.low, space.high, space.required, space.repeats, search.interactions, problem.bounds],
        [selector.n_best, selector.per_size, getattr(selector, "min_nonmissing", None)],
    ]
    digest = hashlib.sha256(json.dumps(_plain(facts)).encode())
    for column in range(data.table.shape[1]):
        digest.update(_bytes(dense(data.encoder.schema.matrix(data.table, [column]))))
    return digest.hexdigest()


def _bytes(numbers: np.ndarray) -> bytes:
    return np.where(np.isnan(numbers), np.inf, numbers + 0.0).astype("<f8").tobytes()


def _plain(value: Any, depth: int = 0) -> Any:
    """`value` as JSON. An estimator is its class and the parameters that are not at a default."""
    plain = partial(_plain, depth=depth + 1)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return hashlib.sha256(_bytes(value)).hexdigest()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type) or inspect.isroutine(value) or depth > 12:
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
