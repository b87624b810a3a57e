"""Refit each candidate in turn, and keep one that fails from spoiling the others."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from ..._data.subsets import Members, Subset, unpack
from ..._models.fitting import Fitter
from ..._models.linear import likelihood_model, read_coefficients, recognise
from ..._objectives.criteria import Sample
from ..._objectives.cross_validation import HeldOut
from ..._runtime.quiet import quietly
from ..base import SCORES, BoundedEngine, Note, Problem
from ..redundancy import Span, Twins
from .criteria import TrainingFits
from .fits import Record, candidate_columns
from .folds import FoldFits


class RefitEngine(BoundedEngine):
    name = "refit"
    prefers = "processes"
    is_cheap = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.design, scoring = problem.design, problem.scoring
        model = recognise(problem.estimator)
        is_linear = model is not None or likelihood_model(problem.estimator) is not None
        is_coded = not isinstance(self.design.matrix, pd.DataFrame)
        self._twins = None if is_linear and is_coded else Twins(self.design)
        has_intercept = model is None or model.intercept
        self._span = Span(self.design, problem.rows.sample_weight, has_intercept)
        self._fitter = Fitter(problem.estimator, problem.rows)
        self._fits = (
            FoldFits(problem, scoring)
            if isinstance(scoring, HeldOut)
            else TrainingFits(problem, scoring, self._fitter, self._span)
        )

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        if self._twins is None:
            ranks, is_redundant = self._span.ranks(members)
        else:
            ranks, is_redundant = np.zeros(len(members)), self._twins.find(members)
        scores = np.zeros(len(members), SCORES)
        with quietly():
            for row, subset in enumerate(unpack(members)):
                try:
                    scores[row] = self._record(subset, ranks[row])
                except Exception:
                    scores["loss"][row] = np.nan
        scores["note"][is_redundant] = Note.REDUNDANT
        return scores

    def failure(self, subset: Subset) -> Exception | None:
        try:
            with quietly(), config_context(skip_parameter_validation=False):
                self._record(subset, 0)
        except Exception as error:
            return error
        return None

    def held_out(self, members: Members) -> np.ndarray:
        """Each row's probability of the positive class, from the fold that tests it: (B, n)."""
        assert isinstance(self._fits, FoldFits)
        probabilities = np.full((len(members), len(self.problem.rows.y)), np.nan)
        with quietly():
            for row, subset in enumerate(unpack(members)):
                probabilities[row] = self._fits.probabilities(subset)
        return probabilities

    @property
    def sample(self) -> Sample:
        assert isinstance(self._fits, TrainingFits)
        return self._fits.sample

    @property
    def has_bounds(self) -> bool:
        """A refit bounds its subsets only if it cannot have stopped at a local optimum."""
        is_concave = getattr(likelihood_model(self.problem.estimator), "_is_concave", False)
        return super().has_bounds and is_concave and self._twins is None

    @property
    def is_full_rank(self) -> bool:
        return self._span.moments.is_full_rank

    def largest_misfit(self, loss: Any, sizes: Any, ranks: Any) -> np.ndarray:
        assert isinstance(self._fits, TrainingFits)
        return self._fits.largest_misfit(loss, sizes, ranks)

    def _record(self, subset: Subset, rank: int) -> Record:
        fits = self._fits
        record = fits.record(subset) if isinstance(fits, FoldFits) else fits.record(subset, rank)
        return record._replace(loss=np.inf) if self._breaks_bounds(subset) else record

    def _breaks_bounds(self, subset: Subset) -> bool:
        if self.problem.bounds is None or not len(columns := self.design.model_columns(subset)):
            return False
        fitted = self._fitter.fit(candidate_columns(self.design, columns))
        coefficients = read_coefficients(fitted, len(columns))
        assert coefficients is not None
        return bool(self.problem.breaks_bounds(columns[None], coefficients[0][None])[0])
