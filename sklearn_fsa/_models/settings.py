"""Whether an estimator's parameters are all ones whose meaning we know."""

import inspect
from collections.abc import Collection
from typing import Any

from sklearn.base import BaseEstimator


def defaults_of(kind: type) -> dict[str, Any]:
    """The parameters of an estimator class, with their defaults."""
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def has_known_settings(estimator: BaseEstimator, known: Collection[str]) -> bool:
    """Whether each parameter is `known` or is at its default.

    An engine may stand in only for such an estimator. A parameter that a later release adds then
    costs speed, and never changes the model in silence.
    """
    return all(
        name in known or _is_default(getattr(estimator, name, default), default)
        for name, default in defaults_of(type(estimator)).items()
    )


def _is_default(value: object, default: object) -> bool:
    is_scalar = isinstance(value, str | int | float)
    return value is default or (is_scalar and value == default)
