"""The coefficients of one linear predictor with their uncertainty, and tables of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from sklearn.utils import check_scalar

from .._data.table import Table
from .._numerics import dense
from .._terms.encoder import Encoder

INTERCEPT = "(intercept)"


class Scale(NamedTuple):
    """How a linear predictor is read."""

    response: str
    """The name of what `inverse_link` gives."""
    inverse_link: Callable[[np.ndarray], np.ndarray] = np.positive
    ratio: str | None = None
    """The name of a coefficient's exponential, where that has a meaning."""


@dataclass(frozen=True)
class Estimates:
    """The first entry of each array is the intercept's, which is 0 in a model that has none."""

    encoder: Encoder
    """What computes the other entries' columns."""
    names: Sequence[str | None]
    """None marks an entry that tables leave out, such as a smooth's basis function."""
    coef: np.ndarray
    root: np.ndarray
    """Times its transpose, the covariance. Unlike that, it keeps the digits of distant columns."""
    scale: Scale
    residual_df: float = np.inf
    uses_t: bool = False
    """Whether tests allow for those degrees of freedom, as they must for an estimated scale."""

    @property
    def _df(self) -> float:
        return self.residual_df if self.uses_t else np.inf

    def table(self, confidence: float) -> pd.DataFrame:
        """Wald's intervals and tests. A column that adds nothing to those before it has NaN."""
        errors = np.linalg.norm(self.root, axis=1)
        coef = np.where((errors == 0) & (self.coef == 0), np.nan, self.coef)
        table = intervals(coef, np.where(np.isnan(coef), np.nan, errors), confidence, self._df)
        table["pvalue"] = 2 * stdtr(self._df, -(table["estimate"] / errors).abs())
        if (ratio := self.scale.ratio) is not None:
            with np.errstate(over="ignore"):
                ratios = np.exp(table[["estimate", "lower", "upper"]].to_numpy())
            table[[ratio, f"{ratio}_lower", f"{ratio}_upper"]] = ratios
        table.index = pd.Index(self.names, name="coefficient")
        return table[table.index.notna()]

    def band(self, table: Table, confidence: float) -> pd.DataFrame:
        """For each row, the response with its pointwise interval."""
        columns = np.asarray(dense(self.encoder.matrix(table)), dtype=float)
        design = np.column_stack([np.ones(len(columns)), columns])
        errors = np.linalg.norm(design @ self.root, axis=1)
        found = intervals(design @ self.coef, errors, confidence, self._df)
        with np.errstate(all="ignore"):
            estimate, *ends = self.scale.inverse_link(
                found[["estimate", "lower", "upper"]].T.values
            )
        lower, upper = np.sort(ends, axis=0)  # A link may fall.
        return pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper})


Predictors: TypeAlias = dict[Hashable, Estimates]
"""A model's linear predictors, by class or by parameter. One that is alone has the key None."""


def tabulate_estimates(predictors: Predictors, confidence: float) -> pd.DataFrame:
    """A row for each coefficient. Several predictors make the first level of the index."""
    tables = {key: each.table(confidence) for key, each in predictors.items()}
    return tables[None] if None in tables else pd.concat(tables, names=["predictor"])


def intervals(
    estimate: np.ndarray, errors: np.ndarray, confidence: float, residual_df: float = np.inf
) -> pd.DataFrame:
    """Estimates, give or take so many standard errors as Student's distribution asks."""
    check_scalar(confidence, "confidence", Real, min_val=0, max_val=1, include_boundaries="neither")
    reach = stdtrit(residual_df, (1 + confidence) / 2) * errors
    ends = {"lower": estimate - reach, "upper": estimate + reach}
    return pd.DataFrame({"estimate": estimate, "std_error": errors, **ends})


def square_root(covariance: np.ndarray) -> np.ndarray:
    """A matrix that gives the covariance when multiplied by its transpose. NaN if none does."""
    variances = np.diag(covariance)
    if not np.isfinite(covariance).all() or (variances < 0).any():
        return np.full(covariance.shape, np.nan)
    spreads = np.sqrt(variances)
    units = np.where(spreads > 0, spreads, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(units, units))
    return spreads[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def uncentring(means: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The map to X's intercept and coefficients, from those of `(X - means) @ rotation`."""
    slopes = np.column_stack([np.zeros(len(rotation)), rotation])
    return np.vstack([np.eye(1, slopes.shape[1]) - means @ slopes, slopes])
