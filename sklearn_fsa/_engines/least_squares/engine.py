"""The engine for `LinearRegression` and `Ridge`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._models.linear import LinearModel
from ..._numerics import Moments, fit_least_squares, in_blocks, leverages, spans
from ..._objectives.criteria import Criterion, Sample, common_scale, press
from ..._objectives.cross_validation import HeldOut
from ..base import Neighbourhood, Problem, Shortlist
from ..linear import LinearEngine, Solutions
from .screen import CriterionScreen, FoldScreen, Screen


class LeastSquaresEngine(LinearEngine):
    name = "least_squares"

    def __init__(self, problem: Problem, model: LinearModel) -> None:
        super().__init__(problem, model)
        scoring = problem.scoring
        if isinstance(scoring, Criterion):
            reads_rows = scoring.name == "press"
        else:
            reads_rows = scoring.metric is None or scoring.metric.from_squares is None
        self.screens = not reads_rows and problem.bounds is None
        is_quick = self.whole.is_tall and not reads_rows
        self.first_batch = 4096 if is_quick else max(1, 500_000 // len(self.y))
        self.first_screening = max(4, min(128, 200_000_000 // max(self.X.size, 1)))
        self.total = self.whole.scale[self.whole.p] ** 2

    def _working_target(self) -> np.ndarray:
        rows = self.problem.rows
        y = self.problem.target.astype(np.float64)
        return y if rows.offset is None else y - rows.offset

    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        penalty = self.penalty(moments) if self.model.ridge else None
        fits = fit_least_squares(moments, columns, penalty, coef=coef, units=self.units(moments))
        scale = moments.scale[moments.p]
        intercept = np.full((len(columns), 1), moments.centre[moments.p])
        return Solutions(fits.rss * scale**2, fits.coef[:, None] * scale, intercept)

    @cached_property
    def sample(self) -> Sample:
        sample = replace(super().sample, total=self.total)
        criterion = self.problem.scoring
        if not isinstance(criterion, Criterion) or criterion.name != "cp":
            return sample
        if criterion.scale is not None:
            return replace(sample, scale=criterion.scale)
        everything = np.concatenate([self.design.fixed, self.design.columns])[None]
        rank = (
            spans(self.whole, everything, self.design.removable_owners)[0][0] + sample.n_intercepts
        )
        rss = self.solve(self.whole, everything, coef=False).residual_deviance[0]
        return replace(sample, scale=common_scale("cp", rss, sample.n - rank))

    def _misfit(self, columns: np.ndarray | None, residual_deviance: np.ndarray) -> np.ndarray:
        assert isinstance(self.problem.scoring, Criterion)
        match self.problem.scoring.misfit:
            case "rss":
                return residual_deviance
            case "press" if columns is not None:
                blocks = in_blocks(len(columns), len(self.y) * (columns.shape[1] + 1))
                return np.concatenate([self._press(columns[block]) for block in blocks])
        return super()._misfit(columns, residual_deviance)

    def _press(self, columns: np.ndarray) -> np.ndarray:
        _, coef, intercept, _ = self.solve(self.whole, columns)
        fitted = self._predict(self.whole, self.whole.rows, columns, coef, intercept)[..., 0]
        pulls = leverages(self.whole, columns, centred=self.model.intercept)
        value = press(self.problem.target - fitted, pulls, self.whole.weights)
        return np.maximum(value, self.whole.floor * self.total)

    def judge_shares(self, shares: np.ndarray, sizes: Any, ranks: Any) -> np.ndarray:
        """As `judge`, from residual sums of squares given as shares of y's spread."""
        return self.judge(self._misfit_of_shares(shares), sizes, ranks)

    def loss_of_shares(self, shares: np.ndarray, sizes: Any, ranks: Any) -> np.ndarray:
        return self.loss(self._misfit_of_shares(shares), sizes, ranks)

    def _misfit_of_shares(self, shares: np.ndarray) -> np.ndarray:
        return self._misfit(None, np.maximum(shares, self.whole.floor) * self.total)

    def largest_share(self, loss: Any, sizes: Any, ranks: Any) -> np.ndarray:
        """The inverse of `judge_shares`. It is -inf where not even an exact fit would do."""
        assert isinstance(self.problem.scoring, Criterion)
        misfit = self.largest_misfit(loss, sizes, ranks)
        if self.problem.scoring.misfit == "rss":
            shares = misfit / self.total
        else:
            with np.errstate(over="ignore"):
                shares = np.exp((misfit - self._misfit(None, self.total)) / self.sample.n)
        return np.where(shares < self.whole.floor, -np.inf, shares)

    @cached_property
    def testing(self) -> list[Moments]:
        assert isinstance(self.problem.scoring, HeldOut)
        pairs = zip(self.problem.scoring.folds, self.training, strict=True)
        return [self._moments_of(test, like=training) for (_, test), training in pairs]

    @cached_property
    def _test_scales(self) -> np.ndarray:
        """For each fold: what turns a sum of squares into a mean error, and the variance of y."""
        assert isinstance(self.problem.scoring, HeldOut)
        y, weights = self.problem.target, self.whole.weights
        factors = [each.scale[each.p] ** 2 / each.total_weight for each in self.testing]
        return np.array(
            [factors, [variance(y[test], weights[test]) for _, test in self.problem.scoring.folds]]
        )

    def score_squares(self, folds: int | slice, squares: np.ndarray) -> np.ndarray:
        """Scores from the test rows' sums of squared standardised errors. Folds come first."""
        scoring, (factors, variances) = self.problem.scoring, self._test_scales[:, folds]
        assert isinstance(scoring, HeldOut) and scoring.metric and scoring.metric.from_squares
        shape = (-1,) + (1,) * (squares.ndim - 1)
        error = np.maximum(squares, 0) * factors.reshape(shape)
        return scoring.metric.from_squares(error, variances.reshape(shape))

    def _score_fold(
        self, scoring: HeldOut, fold: int, columns: np.ndarray, solutions: Solutions
    ) -> np.ndarray:
        assert scoring.metric is not None
        test = self.testing[fold] if scoring.metric.from_squares else None
        if test is None or not test.is_tall or test.is_constant[test.p]:
            return super()._score_fold(scoring, fold, columns, solutions)
        with_y = np.column_stack([columns, np.full(len(columns), test.p)])
        residual = np.vstack(
            [solutions.coef[:, 0].T / test.scale[test.p], np.full(len(columns), -1)]
        )
        squares = np.empty(len(columns))
        for block in in_blocks(len(columns), test.cost(len(residual)), 1 << 17):
            gram, part = test.gram_blocks(with_y[block]), residual[:, block]
            squares[block] = np.einsum("ib,ib->b", np.einsum("ijb,jb->ib", gram, part), part)
        scores = self.score_squares(fold, squares)
        # The quadratic form cancels when the error is small beside its terms.
        terms = np.einsum("ib,ib,bi->b", residual, residual, test.gram.diagonal()[with_y])
        if len(rough := np.flatnonzero(squares < 1e-4 * terms)):
            some = Solutions(*(part[rough] for part in solutions[:3]))
            scores[rough] = super()._score_fold(scoring, fold, columns[rough], some)
        return scores

    def screen(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        return self._screen(neighbourhoods)

    @cached_property
    def _screen(self) -> Screen:
        return (
            FoldScreen(self) if isinstance(self.problem.scoring, HeldOut) else CriterionScreen(self)
        )


def variance(values: np.ndarray, weights: np.ndarray) -> float:
    deviations = values - values @ weights / weights.sum()
    return float(deviations**2 @ weights / weights.sum())
