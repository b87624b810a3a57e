"""One fit of a statsmodels model to a numeric design."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..._data.rows import Rows
from ..likelihood_model import MOST_REPEATED_ROWS, can_repeat
from .basis import OrthogonalBasis
from .kinds import Kind, as_weighted_glm
from .kinds.base import offset_of

_PER_ROW = {"weights", "var_weights", "groups", "time", "dep_data", "exog_re"}
# statsmodels keeps about half its digits on a column this far from unit scale or from zero.
_WORST_SCALE = 1e6


class StatsmodelsFit:
    """The model fitted on an orthogonal basis, and read back in the columns' own units."""

    def __init__(self, kind: Kind, X: np.ndarray, names: list[str], rows: Rows) -> None:
        self.kind, taken, self.rows = _apply_weights(kind, rows)
        X = X[taken]
        self._basis = OrthogonalBasis.of(self.kind.identified(X, self.rows))
        self._columns, self._names = X[:, self._basis.kept], names
        exog = self._with_intercept(self._basis.transform(X))
        with np.errstate(all="ignore"):
            self._estimate = estimate = self.kind.estimate(exog, self.rows)
        self.separated = estimate.reached and estimate.separated
        self.converged = estimate.reached and not estimate.separated
        self.deviance = estimate.deviance if self.kind.maximum_likelihood else np.nan
        self.n_parameters = estimate.params.size + self.kind.n_shapes
        # A zero-inflated model lists its inflation's parameters first.
        first = getattr(estimate.model, "k_inflate", 0)
        self._slopes = slice(first + self.kind.has_intercept, first + exog.shape[1])
        self.n_coefficients = estimate.params[first : self._slopes.stop].size

    def coefficients(self) -> tuple[np.ndarray, Any]:
        """A slope for each column of X, zero where it adds no rank, and the intercept."""
        params = self._in_units(0.0, 1.0)
        slopes = np.zeros((len(self._names), *params.shape[1:]))
        slopes[self._basis.kept] = params[self._slopes]
        return slopes.T, params[self._slopes.start - 1] if self.kind.has_intercept else 0.0

    def predict(self, X: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        exog = self._with_intercept(self._basis.transform(X))
        with np.errstate(over="ignore"):
            return self.kind.predict(self._estimate, exog, offset)

    def fitted_predictor(self) -> np.ndarray:
        """The linear predictor of each of `rows`, with its offset."""
        exog = self._with_intercept((self._columns - self._basis.means) @ self._basis.rotation)
        return exog @ self._estimate.params + offset_of(self.rows)

    def linear_predictor(self, X: np.ndarray) -> np.ndarray:
        return self._with_intercept(self._basis.transform(X)) @ self._estimate.params

    @cached_property
    def named_results(self) -> Any:
        """statsmodels' results for the columns as they came. Most fits of a search never ask."""
        means, spreads = self._basis.means, self._columns.std(axis=0)
        sizes = np.array([spreads, 1 / spreads, np.abs(means) / spreads])
        is_extreme = sizes.max(axis=0) > _WORST_SCALE
        origins, units = np.where(is_extreme, means, 0), np.where(is_extreme, spreads, 1)
        names = ["const"] * self.kind.has_intercept + [
            f"scale({self._names[column]})" if extreme else self._names[column]
            for column, extreme in zip(self._basis.kept, is_extreme, strict=True)
        ]
        exog = pd.DataFrame(self._with_intercept((self._columns - origins) / units), columns=names)
        estimate = self._estimate._replace(params=self._in_units(origins, units))
        with np.errstate(all="ignore"):
            return self.kind.results(exog, self.rows, estimate)

    def _in_units(self, origins: Any, units: Any) -> np.ndarray:
        """The parameters of the same model on the columns (X - origins) / units."""
        params = np.array(self._estimate.params)
        slopes = self._basis.rotation @ params[self._slopes]
        params[self._slopes] = (slopes.T * units).T
        if self.kind.has_intercept:
            params[self._slopes.start - 1] -= (self._basis.means - origins) @ slopes
        return params

    def _with_intercept(self, columns: np.ndarray) -> np.ndarray:
        return np.hstack([np.ones((len(columns), int(self.kind.has_intercept))), columns])


def _apply_weights(kind: Kind, rows: Rows) -> tuple[Kind, np.ndarray, Rows]:
    """Return the model that honours the weights, and the positions and values of its rows."""
    weights = rows.weights
    # A binomial row of no trials says nothing, and statsmodels would divide by them.
    taken = np.flatnonzero(
        weights * rows.y.any(axis=1) if kind.is_binary and rows.y.ndim > 1 else weights
    )
    is_repeatable = can_repeat(weights)
    if is_repeatable and not kind.takes_weights:
        taken = np.repeat(taken, weights[taken].astype(np.intp))
        rows = replace(rows, sample_weight=None)
    kind = replace(kind, model_params=_take_rows(kind.model_params, taken, len(weights)))
    weighted = kind if is_repeatable or kind.takes_weights else as_weighted_glm(kind)
    if weighted is None:
        raise ValueError(
            f"{kind.name} has no frequency weights, so its rows are repeated instead. "
            f"sample_weight must be whole numbers that sum to {MOST_REPEATED_ROWS:,} at most."
        )
    return weighted, taken, rows[taken]


def _take_rows(params: dict[str, Any], taken: np.ndarray, n_rows: int) -> dict[str, Any]:
    per_row = {name: np.asarray(params[name]) for name in params.keys() & _PER_ROW}
    for name, values in per_row.items():
        if values.ndim and len(values) != n_rows:
            raise ValueError(
                f"model_params[{name!r}] has {len(values)} rows and X has {n_rows}. Arrays in "
                "model_params cannot follow a split or a resample of the rows. Where you can, pass "
                "groups, sample_weight or offset to fit instead."
            )
    return params | {name: values[taken] for name, values in per_row.items() if values.ndim}
