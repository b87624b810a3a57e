"""How each source becomes columns, as learnt from the training rows."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._data.table import Schema, Table, has_names, listing, take_columns
from .._numerics import dense
from .gaps import GapCoder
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
    allows_infinity: bool = False
    """Whether it is for the estimator to refuse infinity in later tables."""
    coders: dict[Transform, Coder] = field(default_factory=dict)

    def learn(self, sources: Iterable[Source], table: Table, weights: np.ndarray) -> Self:
        """A coding that has learnt these sources from these rows. Known levels are kept."""
        learnt = replace(self, schema=self.schema.trained_on(table, weights), coders={})
        complete = learnt.schema.without_gaps()
        for source in sources:
            if isinstance(source, Expression | Smooth):
                coder = self._new_coder(source, complete)
                if self.schema.fills_gaps:
                    coder = GapCoder(learnt.schema, source, coder)
                learnt.coders[source] = coder
                coder(table, weights)
        return learnt

    def _new_coder(self, source: int | Expression | Smooth, schema: Schema) -> Coder:
        if isinstance(source, int):
            return ColumnCoder(schema, source)
        if isinstance(source, Smooth):
            names = [schema.names[m] if isinstance(m, int) else m.name for m in source.margins]
            coders = (self._new_coder(margin, schema) for margin in source.margins)
            return SmoothCoder(schema, source, list(zip(names, coders, strict=True)))
        known = self.coders.get(source)
        known = known.complete if isinstance(known, GapCoder) else known
        return ExpressionCoder(schema, source, getattr(known, "levels", None))

    def trained_on(self, table: Table, weights: np.ndarray) -> Self:
        """The same columns, for a model that is fitted to the rows of positive weight.

        Those rows are coded as before. A level that they lack is coded as their mean.
        """
        coders = {source: each.trained_on(table, weights) for source, each in self.coders.items()}
        return replace(self, schema=self.schema.trained_on(table, weights), coders=coders)

    def codes(self, table: Table) -> list[np.ndarray]:
        """The rows' levels, for each source whose columns depend on which levels training had."""
        columns = self.schema.discrete
        if self.form is not Form.CODED:  # The estimator gets the levels themselves.
            columns = [column for column in columns if column not in self.schema.levels]
        derived = (coder.codes(table) for coder in self.coders.values())
        own = [self.schema.codes(table, column) for column in columns]
        return own + [each for each in derived if each is not None]

    def warn_of_untrained(self, table: Table, sources: Iterable[Source]) -> None:
        """Name the levels of these sources that no training row had, in one warning."""
        sources = dict.fromkeys(s.factor if isinstance(s, ReferenceLevel) else s for s in sources)
        columns = [each for each in sources if isinstance(each, int)]
        if self.form is Form.RAW:  # The estimator has its own rule for a new level.
            columns = [column for column in columns if column not in self.schema.levels]
        found = self.schema.untrained(table, columns)
        for source in sources:
            found |= {} if isinstance(source, int) else self.coder(source).untrained(table)
        if found:
            listed = "; ".join(f"{listing(levels)} in {name!r}" for name, levels in found.items())
            fate = (
                "Each is coded as the mean training row, so a linear model gives the mean effect."
            )
            if self.form is not Form.CODED:
                fate = "The estimator gets a new level as a gap, unless the dtype declared it."
            warnings.warn(f"X has levels that no training row had: {listed}. {fate}", stacklevel=4)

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
        return self.schema.widths(dummies=self.form is Form.CODED)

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
            part = take_columns(table, columns)
            return self.schema.tidied(part, columns) if isinstance(part, pd.DataFrame) else part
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
        return schema.coded_names(columns, dummies=self.form is Form.CODED) + derived
