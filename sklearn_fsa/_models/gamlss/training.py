"""From a table and its terms to the fitter, and from a fit to a model that can predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from ..._data.rows import Rows, check_frequency_weights
from ..._data.subsets import Subset
from ..._data.table import Table, take_rows
from ..._runtime.limits import check_memory
from ..._terms.encoder import Encoder
from ..._terms.term_set import TermSet
from .basis import Basis
from .catalogue import get_family
from .family import Family
from .fitter import Fit, Fitter, Model
from .likelihood import Likelihood, Response

INTERCEPT = "(Intercept)"
_MAX_ITER = {"rs": 500, "cg": 100}


@dataclass(frozen=True)
class Predictor:
    """One parameter's fitted predictor. Its columns are centred, which keeps precision."""

    encoder: Encoder
    level: float
    centre: np.ndarray
    coef: np.ndarray
    covariance: np.ndarray
    """Of `level` and `coef`."""
    details: dict[str, Any]
    """The intercept and each column: `name`, `term`, `is_smooth`, `coef`, `std_error`, `df` and,
    for a random intercept, `sd`."""

    @property
    def table(self) -> pd.DataFrame:
        """The `details`, by name."""
        return pd.DataFrame(self.details).set_index("name").rename_axis(None)

    def contributions(self, table: Table) -> np.ndarray:
        """What each column adds to `level`, for each row."""
        return (self.encoder.matrix(table) - self.centre) * self.coef

    def term_df(self) -> pd.Series:
        """Each term's degrees of freedom."""
        return self.table.groupby("term", sort=False)["df"].sum()

    def describe(self) -> str:
        """A line for each linear coefficient, and one for each smooth."""
        is_smooth = self.table["is_smooth"]
        linear = self.table.loc[~is_smooth, ["coef", "std_error"]]
        lines = [linear.to_string(float_format="{:.5g}".format, na_rep="aliased")]
        smooths = self.table[is_smooth].groupby("term", sort=False).agg({"df": "sum", "sd": "max"})
        for term, (df, sd) in smooths.iterrows():
            spread = "" if np.isnan(sd) else f", standard deviation {sd:.5g}"
            lines.append(f"{term}: {df:.2f} effective df{spread}")
        return "\n".join(lines)


class Settings(Protocol):
    """The parameters of `GAMLSSRegressor` that shape a fit."""

    family: str | Family
    links: Mapping[str, str] | None
    max_iter: int | None


def columns_by_parameter(terms: TermSet, subset: Subset) -> Model:
    """For each predictor that the terms can enter, the columns of a subset's model."""
    columns = terms.term_columns
    return tuple(
        tuple(c for p in places for c in columns[p]) for places in terms.by_predictor(subset)
    )


def log_likelihood(family: Family, parameters: Sequence[np.ndarray], rows: Rows) -> np.ndarray:
    """Each model's weighted sum of log-densities, from its parameters (models, rows)."""
    counted = rows.weights > 0
    family, y = family.read(rows.y[counted])
    with np.errstate(all="ignore"):
        densities = family.log_density(y, *(each[:, counted] for each in parameters))
        # NaN means that a parameter has left its range, where the model can produce no y at all.
        return np.where(np.isnan(densities), -np.inf, densities) @ rows.weights[counted]


class Training:
    """The training rows, coded once for every subset of some terms."""

    def __init__(
        self, settings: Settings, terms: TermSet, matrix: np.ndarray, rows: Rows, method: str
    ) -> None:
        if terms.penalties.size:
            check_frequency_weights(rows.sample_weight)
        y = np.asarray(rows.y, dtype=np.float64)
        response = Response(get_family(settings.family), settings.links, y, rows.weights)
        likelihood = Likelihood(response, y, rows.weights, rows.offset)
        basis = Basis(matrix, terms.penalties, rows.weights)
        self.terms, self.family, self.n_parameters = terms, response.family, len(response.links)
        self.fitter = Fitter(likelihood, basis, method, settings.max_iter or _MAX_ITER[method])

    @classmethod
    def on(cls, settings: Settings, terms: TermSet, table: Table, rows: Rows, method: str) -> Self:
        """Learn the terms' columns from these rows, without those of weight zero."""
        if not rows.weights.all():
            counted = np.flatnonzero(rows.weights)
            table, rows = take_rows(table, counted), rows[counted]
        terms = terms.coded(terms.coding, table, rows.weights)
        return cls(settings, terms, terms.placement.encoder.matrix(table), rows, method)

    def model(self, subset: Subset) -> Model:
        """The columns of each parameter. One that the terms cannot enter has only an intercept."""
        given = columns_by_parameter(self.terms, subset)
        return given + ((),) * (self.n_parameters - len(given))

    def fit(self, subsets: Sequence[Subset]) -> list[Fit]:
        """Fit each subset's model."""
        return self.fitter.fit([self.model(subset) for subset in subsets])

    def predict(
        self, fits: Sequence[Fit], table: Table, offset: np.ndarray | None
    ) -> list[np.ndarray]:
        """Each parameter's values (fits, rows) for another table."""
        basis, response = self.fitter.basis, self.fitter.likelihood.response
        values = np.ones((basis.constant + 1, table.shape[0]))
        values[:-1] = ((self.terms.placement.encoder.matrix(table) - basis.centre) / basis.scale).T
        predictors = [
            np.array([fit.coef[k] @ values[fit.rows[k]] for fit in fits])
            for k in range(len(response.links))
        ]
        predictors[0] += 0.0 if offset is None else offset
        return response.parameters(predictors)

    def predictors(self, subset: Subset, fit: Fit) -> list[Predictor]:
        """Each parameter's predictor, from the fit of a subset's model."""
        places = self.terms.by_predictor(subset)
        covariance = self.fitter.covariance(self.model(subset), fit)
        ends = np.cumsum([len(rows) for rows in fit.rows])
        return [
            self._predictor(places[k], k, fit, covariance[start:end, start:end])
            for k, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        ]

    def _predictor(self, places: list[int], k: int, fit: Fit, covariance: np.ndarray) -> Predictor:
        basis, terms, encoder = self.fitter.basis, self.terms, self.terms.encode(places)
        columns = [column for place in places for column in terms.term_columns[place]]
        subject = f"The covariance of {len(columns):,} coefficients"
        check_memory(len(columns) ** 2, subject, "Name fewer columns in the formula.")
        # Maps the fitted, standardised coefficients to the intercept and the columns as they came.
        is_fitted = np.equal.outer([basis.constant, *columns], fit.rows[k])
        unscale = is_fitted / np.r_[1.0, basis.scale[columns]][:, None]
        centred = unscale @ covariance @ unscale.T
        unscale[0] -= basis.centre[columns] @ unscale[1:]
        coef = unscale @ fit.coef[k]
        owners = [place for place in places for _ in terms.term_columns[place]]
        with np.errstate(all="ignore"):
            errors = np.sqrt(((unscale @ covariance) * unscale).sum(axis=1))
            sd = (is_fitted @ fit.shrinkage[k])[1:] ** -0.5 / basis.scale[columns]
        details = {
            "name": [INTERCEPT, *encoder.names()],
            "term": [INTERCEPT, *(terms.names[place] for place in owners)],
            "is_smooth": [False, *terms.is_smooth[owners]],
            "coef": coef,
            "std_error": np.where(is_fitted.any(axis=1), errors, np.nan),
            "df": is_fitted @ fit.coef_df[k],
            "sd": np.r_[np.nan, np.where(basis.is_random[columns], sd, np.nan)],
        }
        return Predictor(encoder, fit.coef[k][0], basis.centre[columns], coef[1:], centred, details)
