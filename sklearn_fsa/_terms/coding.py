"""How each source becomes columns, as learnt from the training rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._data.table import Schema, Table, has_names, take_columns
from .._numerics import dense
from .term import Expression, ReferenceLevel, Smooth, Source, Transform, Variable
from .transforms import Coder, ColumnCoder, ExpressionCoder, ReferenceCoder, SmoothCoder


class Form(Enum):
    """The kind of table that an estimator takes."""

    RAW = "the frame's slice"
    CATEGORIES = "a frame in which text has become categories"
    CODED = "numbers, with dummies for categories"


@dataclass(frozen=True)
class Coding:
    """Codes the columns of X through their `schema`, and each transformation through its coder."""

    schema: Schema
    form: Form = Form.CODED
    keeps_names: bool = False
    """Whether coded columns may be given to the estimator as a frame."""
    allows_nan: bool = False
    coders: dict[Transform, Coder] = field(default_factory=dict)

    def learn(self, sources: Iterable[Source], table: Table, weights: np.ndarray) -> Self:
        """A coding that has learnt these sources from these rows. Known levels are kept."""
        learnt = replace(self, coders={})
        for source in sources:
            if isinstance(source, Expression | Smooth):
                learnt.coders[source] = self._new_coder(source)
                learnt.coders[source](table, weights)
        return learnt

    def _new_coder(self, source: int | Expression | Smooth) -> Coder:
        if isinstance(source, int):
            return ColumnCoder(self.schema, source)
        if isinstance(source, Smooth):
            names = [self.schema.names[m] if isinstance(m, int) else m.name for m in source.margins]
            coders = map(self._new_coder, source.margins)
            return SmoothCoder(source, list(zip(names, coders, strict=True)))
        return ExpressionCoder(
            self.schema, source, getattr(self.coders.get(source), "levels", None)
        )

    def coder(self, source: Source) -> Coder:
        """What computes and labels this source's columns."""
        if isinstance(source, ReferenceLevel):
            return ReferenceCoder(self.coder(source.factor))
        return ColumnCoder(self.schema, source) if isinstance(source, int) else self.coders[source]

    def with_every_level(self, variable: Variable) -> Variable:
        """A factor with a dummy for its first level too. Any other variable stays as it is."""
        factor = variable[0]
        if len(variable) > 1 or not isinstance(factor, int | Expression):
            return variable
        coder = self.coder(factor)
        has_reference = coder.reference is not None and coder.labels != [coder.reference]
        return (ReferenceLevel(factor), factor) if has_reference else variable

    @cached_property
    def widths(self) -> np.ndarray:
        """How many columns each of the table's becomes."""
        if self.form is Form.CODED:
            return self.schema.widths()
        return np.ones(len(self.schema.names), dtype=np.intp)

    def matrix(
        self, table: Table, columns: Sequence[int], transforms: Sequence[Transform] = ()
    ) -> Table:
        """These columns of X, in ascending order, and then those of the transformations."""
        chosen = None if len(columns) == len(self.schema.names) > 0 else columns
        if self.form is Form.CATEGORIES:
            return self.schema.frame(table, chosen)
        if self.form is Form.RAW:
            if isinstance(table, pd.DataFrame) and not has_names(table):
                # A ColumnTransformer would take labels that are numbers for positions in the slice.
                table = table.set_axis(self.schema.names, axis="columns")
            return take_columns(table, columns)
        matrix = self.schema.matrix(table, chosen)
        if not transforms:
            return matrix
        return np.hstack([dense(matrix), *(self.coder(each)(table) for each in transforms)])

    def labels(
        self,
        columns: Sequence[int],
        transforms: Sequence[Transform] = (),
        renamed: Mapping[int, str] | None = None,
    ) -> list[str]:
        """The names of the columns of `matrix`. Some of the table's columns may be `renamed`."""
        schema, derived = self.schema, [n for each in transforms for n in self.coder(each).labels]
        if renamed:
            others = {schema.names[column]: name for column, name in renamed.items()}
            derived = [re.sub(r"\bx\d+\b", lambda x: others.get(x[0], x[0]), n) for n in derived]
            schema = replace(schema, names=[others.get(name, name) for name in schema.names])
        if self.form is Form.CODED:
            return schema.coded_names(columns) + derived
        return [schema.names[column] for column in columns]
