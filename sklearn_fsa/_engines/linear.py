"""What the least-squares and GLM engines share: folds, standardised columns, bounds and metrics."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.subsets import Members, sizes_of
from .._models.linear import LinearModel
from .._numerics import Moments, in_blocks, remove_large_means, spans
from .._objectives.criteria import Criterion, Sample
from .._objectives.cross_validation import HeldOut
from .base import BoundedEngine, Note, Problem, new_scores


class Solutions(NamedTuple):
    """Fits of B models with k padded columns, to one set of rows."""

    residual_deviance: np.ndarray
    coef: np.ndarray
    """For the standardised columns: (B, outputs, k)."""
    intercept: np.ndarray
    note: Any = Note.NONE


class LinearEngine(BoundedEngine):
    def __init__(self, problem: Problem, model: LinearModel) -> None:
        super().__init__(problem)
        self.model = model
        self.design = problem.design
        self.X, self.shift = self.design.matrix, np.zeros(self.design.matrix.shape[1])
        if model.intercept:
            self.X, self.shift = remove_large_means(self.X)
        self.y = self._working_target()
        self.whole = Moments(self.X, self.y, problem.rows.sample_weight, centred=model.intercept)
        self.n_predictors = len(problem.classes) - 1 if model.family.has_classes else 1

    @abstractmethod
    def _working_target(self) -> np.ndarray:
        """The y of the moments."""

    @abstractmethod
    def solve(self, moments: Moments, columns: np.ndarray, *, coef: bool = True) -> Solutions:
        """Fit each padded row of `columns` to the rows of `moments`."""

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        problem, columns = self.problem, self.design.columns_of(members)
        solutions = None
        if isinstance(problem.scoring, Criterion) or problem.bounds is not None:
            solutions = self.solve(self.whole, columns, coef=problem.bounds is not None)
        return self._score(members, columns, solutions)

    def _score(
        self, members: Members, columns: np.ndarray, solutions: Solutions | None
    ) -> np.ndarray:
        """`solutions` are to all the rows, which only criteria and bounds need."""
        problem = self.problem
        ranks, is_redundant = spans(self.whole, columns, self.design.removable_owners)
        if isinstance(problem.scoring, Criterion):
            assert solutions is not None
            misfit = self._misfit(columns, solutions.residual_deviance)
            scores = self.judge(misfit, sizes_of(members), ranks)
            scores["note"] = solutions.note
        else:
            scores = self._cross_validate(problem.scoring, columns)
        scores["note"][is_redundant] = Note.REDUNDANT
        if solutions is not None and problem.bounds is not None:
            coef, _ = self._in_original_units(columns, solutions)
            scores["loss"][problem.breaks_bounds(columns, coef)] = np.inf
        return scores

    @property
    def is_full_rank(self) -> bool:
        return self.whole.is_full_rank

    @cached_property
    def sample(self) -> Sample:
        n_intercepts = self.model.intercept * self.n_predictors
        return Sample(self.whole.total_weight, self.design.n_units, n_intercepts)

    @cached_property
    def _constant(self) -> float:
        return self.model.family.constant(self.problem.target, self.whole.weights)

    def _misfit(self, columns: np.ndarray | None, residual_deviance: np.ndarray) -> np.ndarray:
        return self.model.family.deviance(residual_deviance, self.sample.n, self._constant)

    def count_parameters(self, ranks: Any) -> tuple[Any, Any]:
        coefficients = ranks * self.n_predictors + self.sample.n_intercepts
        return coefficients, coefficients + self.model.family.has_scale

    def judge(self, misfit: np.ndarray, sizes: Any, ranks: Any) -> np.ndarray:
        """The criterion's records for models whose columns have these `ranks`."""
        _, df = self.count_parameters(ranks)
        return new_scores(len(misfit), self.loss(misfit, sizes, ranks), misfit=misfit, df=df)

    def loss(self, misfit: np.ndarray, sizes: Any, ranks: Any) -> np.ndarray:
        criterion = self.problem.scoring
        assert isinstance(criterion, Criterion)
        loss = criterion.loss(self.sample, misfit, sizes, *self.count_parameters(ranks))
        if self.n_predictors > 1:
            loss = np.where(ranks + self.model.intercept < self.sample.n, loss, np.inf)
        return loss

    def largest_misfit(self, loss: Any, sizes: Any, ranks: Any) -> np.ndarray:
        criterion = self.problem.scoring
        assert isinstance(criterion, Criterion)
        return criterion.largest_misfit(self.sample, loss, sizes, *self.count_parameters(ranks))

    @cached_property
    def training(self) -> list[Moments]:
        assert isinstance(self.problem.scoring, HeldOut)
        return [self._moments_of(train) for train, _ in self.problem.scoring.folds]

    def _moments_of(self, rows: np.ndarray, like: Moments | None = None) -> Moments:
        weights = np.bincount(rows, minlength=len(self.y)) * self.whole.weights
        return Moments(self.X, self.y, weights, centred=self.model.intercept, like=like)

    def penalty(self, moments: Moments) -> np.ndarray:
        """Each standardised column's ridge weight."""
        return self.model.penalty(moments.total_weight) * self.units(moments) ** 2

    def units(self, moments: Moments) -> np.ndarray:
        """What turns standardised coefficients into those that the estimator itself sees."""
        if self.model.standardised:
            return np.full(moments.p + 2, moments.total_weight**-0.5)
        return moments.inverse_scale

    def _cross_validate(self, scoring: HeldOut, columns: np.ndarray) -> np.ndarray:
        values = np.empty((len(scoring.folds), len(columns)))
        notes = np.zeros(len(columns), np.uint8)
        for fold, moments in enumerate(self.training):
            solutions = self.solve(moments, columns)
            values[fold] = self._score_fold(scoring, fold, columns, solutions)
            notes = np.maximum(notes, solutions.note)
        loss = scoring.report(values.mean(axis=0))
        return new_scores(len(columns), loss, std=values.std(axis=0), note=notes)

    def _score_fold(
        self, scoring: HeldOut, fold: int, columns: np.ndarray, solutions: Solutions
    ) -> np.ndarray:
        assert scoring.metric is not None
        _, test = scoring.folds[fold]
        y, weights = self.problem.target[test], self.problem.rows.sample_weight
        scores = np.empty(len(columns))
        for block in in_blocks(len(columns), len(test) * solutions.coef.shape[1], 1 << 16):
            coef, intercept = solutions.coef[block], solutions.intercept[block]
            predictor = self._predict(self.training[fold], test, columns[block], coef, intercept)
            values = self.model.family.respond(predictor, scoring.metric.response)
            scores[block] = scoring.measure(y, values, None if weights is None else weights[test])
        return scores

    def _predict(
        self,
        moments: Moments,
        rows: np.ndarray,
        columns: np.ndarray,
        coef: np.ndarray,
        intercept: np.ndarray,
    ) -> np.ndarray:
        """The linear predictors (B, rows, outputs)."""
        needed, places = np.unique(columns, return_inverse=True)
        values = moments.standardised(needed, rows)
        offset = self.problem.rows.offset
        offset = np.zeros(len(rows)) if offset is None else offset[rows]
        predictor = intercept[:, :, None] + offset
        # Column by column, so that equal rows get equal sums, and ranking metrics see their tie.
        for j, place in enumerate(places.reshape(columns.shape).T):
            predictor += coef[:, :, j, None] * values[place, None]
        return predictor.mT

    def held_out(self, members: Members) -> np.ndarray:
        """Each row's probability of the positive class, from the fold that tests it: (B, n)."""
        scoring = self.problem.scoring
        assert isinstance(scoring, HeldOut)
        columns = self.design.columns_of(members)
        probabilities = np.full((len(members), len(self.y)), np.nan)
        for moments, (_, test) in zip(self.training, scoring.folds, strict=True):
            _, coef, intercept, _ = self.solve(moments, columns)
            predictor = self._predict(moments, test, columns, coef, intercept)
            probabilities[:, test] = self.model.family.mean(predictor)[..., scoring.positive]
        return probabilities

    def coefficients(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients (B, outputs, k) and intercepts (B, outputs) of fits to all the rows."""
        return self._in_original_units(columns, self.solve(self.whole, columns))

    def _in_original_units(
        self, columns: np.ndarray, solutions: Solutions
    ) -> tuple[np.ndarray, np.ndarray]:
        coef = solutions.coef * self.whole.inverse_scale[columns][:, None]
        centres = (self.whole.centre + np.append(self.shift, [0, 0]))[columns]
        return coef, solutions.intercept - np.einsum("bok,bk->bo", coef, centres)
