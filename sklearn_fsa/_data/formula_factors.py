"""The columns of a formula's factors. Each coder learns what it needs from the training rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._numerics import dense
from .formula_terms import Factor, alias
from .splines import SmoothBasis
from .table import Schema, Table, listing

_NUMPY_FUNCTIONS = ["abs", "cos", "expm1", "log1p", "sin", "sqrt", "tan", "tanh"]


@dataclass(frozen=True)
class Coded:
    """A factor's columns, with a label for each."""

    matrix: np.ndarray
    labels: list[str]
    reference: str | None = None
    """For a categorical factor, the label of the level that has no column."""
    penalties: np.ndarray | None = None

    def with_every_level(self) -> "Coded":
        if self.reference is None or self.labels == [self.reference]:
            return self
        first = 1 - self.matrix.sum(axis=1, keepdims=True)
        return Coded(np.hstack([first, self.matrix]), [self.reference, *self.labels])


class Columns:
    """Some columns of a table, coded once for all the factors that use them."""

    def __init__(self, schema: Schema, table: Table, inputs: list[int], allows_nan: bool) -> None:
        self.schema = schema
        matrix = dense(schema.matrix(table, inputs)) if inputs else np.empty((0, 0))
        if not np.isfinite(matrix).all():
            schema.check_finite(table, inputs, allow_nan=allows_nan)
        blocks = np.split(matrix, np.cumsum(schema.widths()[inputs]), axis=1)
        self._blocks = dict(zip(inputs, blocks, strict=False))

    def coded(self, inputs: tuple[int, ...]) -> Coded:
        matrix = np.hstack([self._blocks[column] for column in inputs])
        labels, reference = self.schema.coded_names(inputs), None
        if len(inputs) == 1 and (levels := self.schema.levels.get(inputs[0])) is not None:
            name = self.schema.names[inputs[0]]
            reference = f"{name}[{levels[0]}]" if len(levels) > 1 else name
        return Coded(matrix, labels, reference)

    def are_missing(self, inputs: tuple[int, ...]) -> np.ndarray:
        return np.any([np.isnan(self._blocks[column][:, 0]) for column in inputs], axis=0)

    def values(self, column: int) -> np.ndarray:
        block = self._blocks[column]
        if column not in self.schema.levels:
            return block[:, 0]
        codes = np.nan_to_num(block) @ np.arange(1, block.shape[1] + 1)
        return self.schema.levels[column].to_numpy()[codes.astype(np.intp)]


@dataclass
class FactorCoder:
    """Codes one factor. The first call, which has the weights, is on the training rows."""

    factor: Factor
    levels: pd.Index | None = None
    _transforms: dict[str, Any] = field(default_factory=dict)
    _margins: list["FactorCoder"] = field(default_factory=list)
    _basis: SmoothBasis | None = None

    def __call__(self, columns: Columns, weights: np.ndarray | None = None) -> Coded:
        if self.factor.smooth is not None:
            return self._smooth(columns, weights)
        if self.factor.code is None:
            return columns.coded(self.factor.inputs)
        values = self._evaluate(columns)
        if isinstance(values, Mapping):
            values = np.column_stack([v for k, v in values.items() if not str(k).startswith("__")])
        values, is_missing = np.asarray(values), columns.are_missing(self.factor.inputs)
        if values.shape[:1] != is_missing.shape:
            raise ValueError(f"The term {self.factor.name} must give a value for each row.")
        known = values[~is_missing]
        coded = self._numbers(known) if values.dtype.kind in "biuf" else self._dummies(known)
        matrix = np.full((len(values), len(coded.labels)), np.nan)
        matrix[~is_missing] = coded.matrix
        return replace(coded, matrix=matrix)

    def _evaluate(self, columns: Columns) -> Any:
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.stateful_transforms import stateful_eval

        variables = {alias(column): columns.values(column) for column in self.factor.inputs}
        names = {**TRANSFORMS, **_functions(), **variables}
        try:
            with np.errstate(all="ignore"):
                return stateful_eval(str(self.factor.code), names, None, self._transforms, None)
        except Exception as error:
            raise ValueError(f"Cannot compute the term {self.factor.name}: {error}") from error

    def _numbers(self, values: np.ndarray) -> Coded:
        name = self.factor.name
        matrix = (values[:, None] if values.ndim == 1 else values).astype(np.float64)
        if n_rows := np.count_nonzero(~np.isfinite(matrix).all(axis=1)):
            raise ValueError(
                f"The term {name} is NaN or infinite in {n_rows} rows. Change the "
                "transformation, or drop those rows."
            )
        return Coded(matrix, _numbered(name, matrix.shape[1]))

    def _dummies(self, values: np.ndarray) -> Coded:
        name = self.factor.name
        if self.levels is None:
            self.levels = pd.Index(np.unique(values), dtype=object)
        codes = self.levels.get_indexer(values)
        if len(unseen := np.unique(values[codes < 0])):
            raise ValueError(
                f"The term {name} has levels that were not seen in fit: {listing(unseen)}. "
                f"Map them to one of {listing(self.levels)}."
            )
        labels = [f"{name}[{str(level).removesuffix('.0')}]" for level in self.levels]
        matrix = codes[:, None] == np.arange(1, max(len(labels), 2))
        return Coded(matrix.astype(np.float64), labels[1:] or labels, labels[0])

    def _smooth(self, columns: Columns, weights: np.ndarray | None) -> Coded:
        smooth = self.factor.smooth
        assert smooth is not None
        self._margins = self._margins or [FactorCoder(margin) for margin in smooth.margins]
        margins = [coder(columns) for coder in self._margins]
        variables = [margin.matrix[:, 0] for margin in margins]
        if self._basis is None:
            assert weights is not None
            for factor, margin in zip(smooth.margins, margins, strict=True):
                _check_smoothable(self.factor.name, factor.name, margin)
            pure = smooth.kind == "ti"
            self._basis = SmoothBasis.learn(variables, smooth.sizes, weights, pure=pure)
        matrix = self._basis.matrix(variables)
        labels = _numbered(self.factor.name, matrix.shape[1])
        return Coded(matrix, labels, penalties=self._basis.penalties())


def _functions() -> dict[str, Callable[..., Any]]:
    def as_categories(values: np.ndarray) -> np.ndarray:
        return np.asarray(values).astype(object)

    numeric = {name: getattr(np, name) for name in _NUMPY_FUNCTIONS}
    return numeric | {"C": as_categories, "factor": as_categories}


def _numbered(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}[{number + 1}]" for number in range(width)]


def _check_smoothable(term: str, name: str, margin: Coded) -> None:
    is_number = margin.reference is None and margin.matrix.shape[1] == 1
    if not is_number or len(np.unique(margin.matrix)) < 3:
        raise ValueError(
            f"The smooth {term} needs a numeric variable with at least 3 distinct values, and "
            f"{name} is not one. Enter it as a linear term."
        )
