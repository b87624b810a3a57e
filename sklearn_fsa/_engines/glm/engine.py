"""The engine for `LogisticRegression`, `PoissonRegressor` and `GammaRegressor`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._data.subsets import Members
from ..._models.linear import LinearModel
from ..._numerics import BLOCK, Moments
from ..._objectives.criteria import Criterion
from ..base import Neighbourhood, Note, Problem, Shortlist
from ..linear import LinearEngine, Solutions
from .batch import Batch
from .narrow import narrow
from .screen import screen

_PRODUCTS = 2_000_000_000
"""Rows times squared coefficients, over the fits of about one slice of time."""
_FEW_PRODUCTS = 20_000_000
"""Fitting a neighbourhood of no more costs less than narrowing it."""


class GLMEngine(LinearEngine):
    name = "glm"
    first_screening = 1

    def __init__(self, problem: Problem, model: LinearModel) -> None:
        super().__init__(problem, model)
        self.first_batch = max(1, 20_000 // len(self.y))
        self.screens = isinstance(problem.scoring, Criterion) and problem.bounds is None

    def _working_target(self) -> np.ndarray:
        return self.problem.target.astype(np.float64)

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        batches = (
            Batch(self, moments, columns[rows]) for rows in self._runs(columns, len(columns))
        )
        return _joined([batch.solutions(batch.fit(coef=coef)) for batch in batches])

    def evaluate_with_floors(
        self, members: Members, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        columns, has_drops = self.design.columns_of(members), bool((dropped >= 0).any())
        found, costs = [], np.zeros(dropped.shape)
        for rows in self._runs(columns, BLOCK // ((columns.shape[1] + 1) * self.n_predictors) ** 2):
            batch = Batch(self, self.whole, columns[rows])
            fits = batch.fit(coef=self.problem.bounds is not None, keeps_factors=has_drops)
            found.append(batch.solutions(fits))
            if has_drops:
                units, owners = dropped[rows, :, None], self.design.owners[columns[rows, None]]
                marks = batch.per_coefficient((units == owners) & (units >= 0))
                costs[rows] = batch.fitted(fits).drop_costs(marks)
        solutions = _joined(found)
        floors = self._misfit(None, solutions.residual_deviance[:, None] + costs)
        is_sure = np.isfinite(floors) & (solutions.note != Note.UNCONVERGED)[:, None]
        return self._score(members, columns, solutions), np.where(is_sure, floors, -np.inf)

    def _runs(self, columns: np.ndarray, most: int, first: int = 0) -> Iterator[slice]:
        """Runs of at `most` so many models, whose columns can be made dense together."""
        n_needed = len(np.unique(columns)) - columns.shape[1] - 2
        if len(columns) < 2 or (len(columns) <= most and n_needed * len(self.y) <= 4 * BLOCK):
            yield slice(first, first + len(columns))
        else:
            half = len(columns) // 2
            yield from self._runs(columns[:half], most, first)
            yield from self._runs(columns[half:], most, first + half)

    def loss_of_deviance(self, residual_deviance: np.ndarray, sizes: Any, ranks: Any) -> np.ndarray:
        return self.loss(self._misfit(None, residual_deviance), sizes, ranks)

    def narrows(self, neighbourhood: Neighbourhood) -> bool:
        n_fits = np.count_nonzero(neighbourhood.allowed[:, :-1].any(axis=0))
        return bool(n_fits > 8 and n_fits * self._products(neighbourhood) > _FEW_PRODUCTS)

    def narrow(self, neighbourhood: Neighbourhood) -> Neighbourhood:
        return narrow(self, neighbourhood)

    def parts(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        n_fits = min(max(4, _PRODUCTS // self._products(neighbourhood)), 1024)
        return neighbourhood.split(
            n_fits * int(neighbourhood.allowed[:, :-1].sum(0).max(initial=1))
        )

    def screen(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return screen(self, neighbourhoods)

    def _products(self, neighbourhood: Neighbourhood) -> int:
        """About what one of its fits costs."""
        width = len(self.design.fixed) + self.design.widths[list(neighbourhood.subset)].sum() + 4
        return len(self.y) * int(width * self.n_predictors) ** 2


def _joined(parts: list[Solutions]) -> Solutions:
    return Solutions(*map(np.concatenate, zip(*parts, strict=True)))
