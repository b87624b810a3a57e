"""The columns of transformations and smooths. Each learns what it needs from the training rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from .._data.table import Schema, Table, listing
from .._numerics import dense
from .._runtime import limits
from .splines import SmoothBasis
from .term import Expression, Smooth, alias

_NUMPY_FUNCTIONS = ["abs", "cos", "expm1", "log1p", "sin", "sqrt", "tan", "tanh"]
_BASES = ["bs", "cc", "cr", "cs", "hashed", "poly"]


class Coder(ABC):
    """Computes one source's columns. Its first call, which has the weights, is on training rows."""

    labels: list[str]
    reference: str | None = None
    """For a factor, the label of the level that has no column."""
    penalties: np.ndarray | None = None
    """For a smooth, the diagonal of each roughness penalty: (penalties, columns)."""

    @abstractmethod
    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        """The columns for these rows, with NaN where an input is missing."""


class ColumnCoder(Coder):
    """A column of X: one number, or a factor's dummies."""

    def __init__(self, schema: Schema, column: int) -> None:
        self._schema, self._column = schema, column
        self.labels, name = schema.coded_names([column]), schema.names[column]
        if (levels := schema.levels.get(column)) is not None:
            self.reference = f"{name}[{levels[0]}]" if len(levels) > 1 else name

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        return dense(self._schema.matrix(table, [self._column]))


class ReferenceCoder(Coder):
    """The dummy of a factor's first level."""

    def __init__(self, factor: Coder) -> None:
        assert factor.reference is not None
        self._factor, self.labels = factor, [factor.reference]

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        return 1 - self._factor(table).sum(axis=1, keepdims=True)


class ExpressionCoder(Coder):
    """An expression's numbers or, if it gives labels, their dummies."""

    def __init__(self, schema: Schema, expression: Expression, levels: pd.Index | None) -> None:
        self._schema, self._expression, self.levels = schema, expression, levels
        self._state: dict[str, Any] = {}

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        inputs = {c: dense(self._schema.matrix(table, [c])) for c in self._expression.inputs}
        is_missing = np.any([np.isnan(block[:, 0]) for block in inputs.values()], axis=0)
        values = self._evaluate({alias(c): self._values(c, block) for c, block in inputs.items()})
        if values.shape[:1] != is_missing.shape:
            raise ValueError(f"The term {self._expression.name} must give a value for each row.")
        known = values[~is_missing]
        coded = self._numbers(known) if values.dtype.kind in "biuf" else self._dummies(known)
        matrix = np.full((len(values), coded.shape[1]), np.nan)
        matrix[~is_missing] = coded
        return matrix

    def _values(self, column: int, block: np.ndarray) -> np.ndarray:
        if column not in self._schema.levels:
            return block[:, 0]
        codes = np.nan_to_num(block) @ np.arange(1, block.shape[1] + 1)
        return self._schema.levels[column].to_numpy()[codes.astype(np.intp)]

    def _evaluate(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.stateful_transforms import stateful_eval

        bases = {name: _bounded(TRANSFORMS[name]) for name in _BASES}
        name, names = self._expression.name, {**TRANSFORMS, **bases, **_functions(), **columns}
        try:
            with np.errstate(all="ignore"):
                values = stateful_eval(self._expression.code, names, None, self._state, None)
        except Exception as error:
            raise ValueError(f"Cannot compute the term {name}: {error}") from error
        if isinstance(values, Mapping):
            return np.column_stack([v for k, v in values.items() if not str(k).startswith("__")])
        return np.asarray(values)

    def _numbers(self, values: np.ndarray) -> np.ndarray:
        name = self._expression.name
        matrix = (values[:, None] if values.ndim == 1 else values).astype(np.float64)
        if n_rows := np.count_nonzero(~np.isfinite(matrix).all(axis=1)):
            raise ValueError(
                f"The term {name} is NaN or infinite in {n_rows} rows. Change the "
                "transformation, or drop those rows."
            )
        self.labels = _numbered(name, matrix.shape[1])
        return matrix

    def _dummies(self, values: np.ndarray) -> np.ndarray:
        name = self._expression.name
        if self.levels is None:
            self.levels = pd.Index(np.unique(values), dtype=object)
        limits.LEVELS.check(len(self.levels), f"The term {name}")
        limits.check_memory(len(values) * len(self.levels), name, limits.LEVELS.remedy)
        codes = self.levels.get_indexer(values)
        if len(unseen := np.unique(values[codes < 0])):
            raise ValueError(
                f"The term {name} has levels that were not seen in fit: {listing(unseen)}. "
                f"Map them to one of {listing(self.levels)}."
            )
        labels = [f"{name}[{str(level).removesuffix('.0')}]" for level in self.levels]
        self.labels, self.reference = labels[1:] or labels, labels[0]
        return codes[:, None] == np.arange(1, max(len(labels), 2))


class SmoothCoder(Coder):
    """A penalised spline basis in its margins."""

    def __init__(self, smooth: Smooth, margins: list[tuple[str, Coder]]) -> None:
        self._smooth, self._margins = smooth, margins

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        smooth, blocks = self._smooth, [coder(table) for _, coder in self._margins]
        variables = [block[:, 0] for block in blocks]
        if weights is None:
            return self._basis.matrix(variables)
        for (name, coder), block in zip(self._margins, blocks, strict=True):
            if coder.reference is not None or block.shape[1] > 1 or len(np.unique(block)) < 3:
                raise ValueError(
                    f"The smooth {smooth.name} needs a numeric variable with at least 3 distinct "
                    f"values, and {name} is not one. Enter it as a linear term."
                )
        n_numbers = len(weights) * math.prod(smooth.sizes)
        limits.check_memory(n_numbers, f"The smooth {smooth.name}", limits.BASIS.remedy)
        pure = smooth.kind == "ti"
        self._basis: SmoothBasis = SmoothBasis.learn(variables, smooth.sizes, weights, pure=pure)
        self.penalties = self._basis.penalties()
        self.labels = _numbered(smooth.name, self.penalties.shape[1])
        return self._basis.matrix(variables)


def _bounded(basis: Callable[..., object]) -> Callable[..., object]:
    """One of formulaic's bases, which first checks the arguments that set its size."""

    @wraps(basis)
    def bounded(values: np.ndarray, *arguments: Any, **options: Any) -> object:
        given = dict(zip(list(signature(basis).parameters)[1:], arguments, strict=False)) | options
        limits.DEGREE.check(given.get("degree", 0), "it")
        size = given.get("df") or given.get("levels") or np.size(given.get("knots", ()))
        limits.BASIS.check(size, "it")
        limits.check_memory(len(values) * size, "its basis", limits.BASIS.remedy)
        return basis(values, *arguments, **options)

    return bounded


def _functions() -> dict[str, Callable[..., np.ndarray]]:
    def as_categories(values: np.ndarray) -> np.ndarray:
        return np.asarray(values).astype(object)

    numeric = {name: getattr(np, name) for name in _NUMPY_FUNCTIONS}
    return numeric | {"C": as_categories, "factor": as_categories}


def _numbered(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}[{number + 1}]" for number in range(width)]
