"""The columns of transformations and smooths. Each learns what it needs from the training rows."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.levels import GAP, is_untrained, level_codes, level_shares, write_dummies
from .._data.table import Schema, Table, take_columns
from .._numerics import dense
from .._runtime import limits
from .smooths import GroupBasis, learn_basis
from .splines import row_products
from .term import Expression, Smooth, alias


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

    def codes(self, table: Table) -> np.ndarray | None:
        """Each row's level, if it has levels of its own."""
        return None

    def trained_on(self, table: Table, weights: np.ndarray) -> Self:
        """The same columns, with the levels' shares of the rows of positive weight."""
        return self

    def untrained(self, table: Table) -> dict[str, list[Any]]:
        """Under its name, the table's levels that no training row had."""
        return {}


class ColumnCoder(Coder):
    """A column of X: one number, or a factor's dummies."""

    def __init__(self, schema: Schema, column: int) -> None:
        self._schema, self._column = schema, column
        self.labels, name = schema.coded_names([column]), schema.names[column]
        if (levels := schema.levels.get(column)) is not None:
            self.reference = f"{name}[{levels[0]}]" if len(levels) > 1 else name

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        return dense(self._schema.matrix(table, [self._column]))

    def untrained(self, table: Table) -> dict[str, list[Any]]:
        return self._schema.untrained(table, [self._column])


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
        values, is_known = self._on_complete_rows(table)
        if values.dtype.kind in "biuf":
            coded = self._numbers(values)
        else:
            coded = self._dummies(values, None if weights is None else weights[is_known])
        matrix = np.full((len(is_known), coded.shape[1]), np.nan)
        matrix[is_known] = coded
        return matrix

    def _on_complete_rows(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The expression's values, and which rows have all its inputs."""
        inputs = {alias(c): self._schema.values(table, c) for c in self._expression.inputs}
        is_known = ~np.any([pd.isna(values) for values in inputs.values()], axis=0)
        values = self._evaluate(inputs)
        if values.shape[:1] != is_known.shape:
            raise ValueError(f"The term {self._expression.name} must give a value for each row.")
        return values[is_known], is_known

    def codes(self, table: Table) -> np.ndarray | None:
        if self.levels is None:
            return None
        values, is_known = self._on_complete_rows(table)
        codes = np.full(len(is_known), GAP)
        codes[is_known] = level_codes(self.levels, values)
        return codes

    def trained_on(self, table: Table, weights: np.ndarray) -> Self:
        other = copy.copy(self)
        if (codes := self.codes(table)) is not None:
            other._shares = level_shares(codes, len(self._shares), weights)
        return other

    def untrained(self, table: Table) -> dict[str, list[Any]]:
        if self.levels is None:
            return {}
        values, _ = self._on_complete_rows(table)
        found = values[is_untrained(level_codes(self.levels, values), self._shares)]
        return {self._expression.name: pd.unique(found).tolist()} if len(found) else {}

    def _evaluate(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        from formulaic.utils.stateful_transforms import stateful_eval

        from .functions import FUNCTIONS, advice_on

        name, names = self._expression.name, FUNCTIONS | columns
        try:
            with np.errstate(all="ignore"):
                values = stateful_eval(self._expression.code, names, None, self._state, None)
        except NameError as error:
            raise ValueError(f"Cannot compute the term {name}: {advice_on(error.name)}") from None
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

    def _dummies(self, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        name = self._expression.name
        if self.levels is None:
            self.levels = pd.Index(np.unique(values), dtype=object)
        limits.LEVELS.check(len(self.levels), f"The term {name}")
        limits.check_memory(len(values) * len(self.levels), name, limits.LEVELS.remedy)
        codes = level_codes(self.levels, values)
        if weights is not None:
            self._shares: np.ndarray = level_shares(codes, len(self.levels), weights)
        labels = [f"{name}[{str(level).removesuffix('.0')}]" for level in self.levels]
        self.labels, self.reference = labels[1:] or labels, labels[0]
        dummies = np.zeros((len(codes), len(self.labels)))
        write_dummies(dummies, codes, self._shares)
        return dummies


class SmoothCoder(Coder):
    """A penalised spline basis in its margins, or a random intercept's dummies.

    With `by`, the basis is multiplied by that number, or repeated for each level of that factor
    with its own penalty. The columns of `by` come first, since they are the constant's products.
    """

    def __init__(self, schema: Schema, smooth: Smooth, margins: list[tuple[str, Coder]]) -> None:
        self._schema = schema
        self._smooth, self._margins = smooth, margins[: len(smooth.sizes)]
        self._by = margins[-1][1] if len(margins) > len(smooth.sizes) else None

    def __call__(self, table: Table, weights: np.ndarray | None = None) -> np.ndarray:
        if self._smooth.kind == "random":
            return self._dummies(table, weights)
        variables = [self._variable(name, coder, table, weights) for name, coder in self._margins]
        main, multipliers = self._by_columns(table, weights)
        if weights is not None:
            self._basis = learn_basis(self._smooth, variables, weights, multipliers.shape[1])
            own = np.kron(np.eye(multipliers.shape[1]), self._basis.penalties())
            self.penalties = np.pad(own, [(0, 0), (main.shape[1], 0)])
            self.labels = _numbered(self._smooth.name, self.penalties.shape[1])
        matrix = self._basis.matrix(variables)
        return matrix if self._by is None else np.hstack([main, row_products(multipliers, matrix)])

    def untrained(self, table: Table) -> dict[str, list[Any]]:
        return {} if self._by is None else self._by.untrained(table)

    def _variable(
        self, name: str, coder: Coder, table: Table, weights: np.ndarray | None
    ) -> np.ndarray:
        block = coder(table, weights)
        is_number = coder.reference is None and block.shape[1] == 1
        if weights is not None and not (is_number and len(np.unique(block)) >= 3):
            raise ValueError(
                f"The smooth {self._smooth.name} needs a numeric variable with at least 3 distinct "
                f"values, and {name} is not one. Enter it as a linear term, or for a random "
                f"intercept write random({name})."
            )
        return block[:, 0]

    def _by_columns(self, table: Table, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The columns of `by`, and those that multiply the basis."""
        if self._by is None:
            return np.empty((table.shape[0], 0)), np.ones((table.shape[0], 1))
        main = self._by(table, weights)
        if self._by.reference is None:
            return main, main
        return main, np.column_stack([1 - main.sum(axis=1), main])

    def _dummies(self, table: Table, weights: np.ndarray | None) -> np.ndarray:
        if (column := self._smooth.inputs[0]) in self._schema.levels:
            labels = self._schema.values(table, column)
        else:
            labels = np.asarray(dense(take_columns(table, [column])), dtype=object)[:, 0]
        if weights is not None:
            self._groups = GroupBasis.learn(self._smooth.name, labels)
            self.labels = self._groups.labels()
            self.penalties = np.ones((1, len(self.labels)))
        return self._groups.matrix(labels)


def _numbered(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}[{number + 1}]" for number in range(width)]
