"""From a table and its terms to the fitter, and from a fit to a model that can predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._data.formula_design import Block, Coding, blocks_of
from ..._data.formula_terms import Part
from ..._data.rows import Rows, check_frequency_weights
from ..._data.table import Schema, Table, take_rows
from .basis import Basis
from .catalogue import get_family
from .fitter import Fit, Fitter, Model
from .likelihood import Likelihood, Response

INTERCEPT = "(Intercept)"
_MAX_ITER = {"rs": 500, "cg": 100}


@dataclass(frozen=True)
class Predictor:
    """One parameter's fitted predictor. Its columns are centred, which keeps precision."""

    blocks: list[Block]
    level: float
    centre: np.ndarray
    coef: np.ndarray
    details: dict[str, Any]
    """The intercept and each column: `name`, `term`, `is_smooth`, `coef`, `std_error` and `df`."""

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.details).set_index("name").rename_axis(None)

    def contributions(self, coding: Coding, table: Table) -> np.ndarray:
        """What each column adds to `level`, for each row."""
        return (coding.matrix(table, self.blocks) - self.centre) * self.coef

    def term_df(self) -> pd.Series:
        return self.table.groupby("term", sort=False)["df"].sum()

    def describe(self) -> str:
        """A line for each linear coefficient, and one for each smooth."""
        is_smooth = self.table["is_smooth"]
        linear = self.table.loc[~is_smooth, ["coef", "std_error"]]
        lines = [linear.to_string(float_format="{:.5g}".format, na_rep="aliased")]
        smooths = self.term_df()[self.table.loc[is_smooth, "term"].unique()]
        return "\n".join(lines + [f"{term}: {df:.2f} effective df" for term, df in smooths.items()])


def make_fitter(
    settings: Any, matrix: np.ndarray, penalties: np.ndarray, rows: Rows, method: str
) -> Fitter:
    """`settings` is a `GAMLSSRegressor`, whose formula and method are not read."""
    if rows.y.ndim != 1:
        raise ValueError(f"y must have one column, but its shape is {rows.y.shape}.")
    if penalties.size:
        check_frequency_weights(rows.sample_weight)
    y = np.asarray(rows.y, dtype=np.float64)
    response = Response(get_family(settings.family), settings.links, y, rows.weights)
    likelihood = Likelihood(response, y, rows.weights, rows.offset)
    max_iter = settings.max_iter or _MAX_ITER[method]
    return Fitter(likelihood, Basis(matrix, penalties, rows.weights), method, max_iter)


class Training:
    """The training rows, coded once for every model within some terms."""

    def __init__(
        self,
        settings: Any,
        schema: Schema,
        table: Table,
        parts: Sequence[Part],
        rows: Rows,
        method: str,
        whole: Coding | None = None,
    ) -> None:
        if not rows.weights.all():
            counted = np.flatnonzero(rows.weights)
            table, rows = take_rows(table, counted), rows[counted]
        blocks = [block for part in parts for block in blocks_of(part)]
        self.coding, matrix = Coding.learn(blocks, schema, table, rows.weights, whole=whole)
        self.fitter = make_fitter(settings, matrix, self.coding.penalties, rows, method)

    def model(self, parts: Sequence[Part]) -> Model:
        return tuple(self.coding.columns_of(blocks_of(part)) for part in parts)

    def means(self, fits: Sequence[Fit], table: Table, offset: np.ndarray | None) -> np.ndarray:
        """Each fit's mean of y for each row of another table."""
        basis, response = self.fitter.basis, self.fitter.likelihood.response
        values = np.ones((basis.constant + 1, table.shape[0]))
        values[:-1] = ((self.coding.matrix(table) - basis.centre) / basis.scale).T
        predictors = [
            np.array([fit.coef[k] @ values[fit.rows[k]] for fit in fits])
            for k in range(len(response.links))
        ]
        predictors[0] += 0.0 if offset is None else offset
        return response.family.mean(*response.parameters(predictors))

    def predictors(self, parts: Sequence[Part], fit: Fit) -> list[Predictor]:
        covariance = self.fitter.covariance(self.model(parts), fit)
        ends = np.cumsum([len(rows) for rows in fit.rows])
        return [
            self._predictor(blocks_of(parts[k]), k, fit, covariance[start:end, start:end])
            for k, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        ]

    def _predictor(
        self, blocks: list[Block], k: int, fit: Fit, covariance: np.ndarray
    ) -> Predictor:
        basis, columns = self.fitter.basis, list(self.coding.columns_of(blocks))
        # Maps the fitted, standardised coefficients to the intercept and the columns as they came.
        is_fitted = np.equal.outer([basis.constant, *columns], fit.rows[k])
        unscale = is_fitted / np.r_[1.0, basis.scale[columns]][:, None]
        unscale[0] -= basis.centre[columns] @ unscale[1:]
        coef = unscale @ fit.coef[k]
        terms = [block.term for block in blocks for _ in self.coding.columns[block]]
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(((unscale @ covariance) * unscale).sum(axis=1))
        details = {
            "name": [INTERCEPT, *(self.coding.names[column] for column in columns)],
            "term": [INTERCEPT, *(term.name for term in terms)],
            "is_smooth": [False, *(term.is_smooth for term in terms)],
            "coef": coef,
            "std_error": np.where(is_fitted.any(axis=1), errors, np.nan),
            "df": is_fitted @ fit.coef_df[k],
        }
        return Predictor(blocks, fit.coef[k][0], basis.centre[columns], coef[1:], details)
