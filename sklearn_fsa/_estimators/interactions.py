"""What the feasible and exhaustive selectors share: interactions, and models on their own rows."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_scalar

from .._data.subsets import Space
from .._engines.base import Engine, Problem
from .._engines.interactions.choice import build_expanded_engine
from .base import SubsetSelector
from .dataset import Dataset
from .results import Findings, Search
from .sizes import Sizes


class InteractionSelector(SubsetSelector):
    interactions: bool
    quadratic: bool
    interaction_with: Any
    min_nonmissing: int | None
    _nan_remedy = " Or set min_nonmissing, which fits each model to its own complete rows."

    @property
    def _interacts(self) -> bool:
        return bool(self.interactions)

    @property
    def _has_own_rows(self) -> bool:
        return self.min_nonmissing is not None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("interactions", "quadratic"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if self.min_nonmissing is not None:
            check_scalar(self.min_nonmissing, "min_nonmissing", Integral, min_val=1)
        if not self.interactions and (self.quadratic or self.interaction_with is not None):
            name = "quadratic" if self.quadratic else "interaction_with"
            raise ValueError(f"{name} shapes an interaction, so it needs interactions=True.")

    def _engine(self, problem: Problem, data: Dataset) -> Engine:
        return build_expanded_engine(
            problem, interactions=self._interacts, min_rows=self.min_nonmissing
        )

    def _space(self, sizes: Sizes, problem: Problem, data: Dataset) -> Space:
        required = data.units.find_candidates(self.interaction_with, "interaction_with")
        required = required if self.quadratic else tuple(dict.fromkeys(required))
        return sizes.space(problem, required, repeats=bool(self.quadratic))

    def _record(self, findings: Findings, search: Search) -> None:
        super()._record(findings, search)
        for label, scorer in search.scorers.items():
            if scorer.engine.problem.scoring.name == "interaction_pvalue":
                pvalues = self.results_["score" if scorer is search.scorer else label]
                adjusted = np.minimum(pvalues * float(search.space.count(search.space.whole)), 1.0)
                self.results_.insert(self.results_.shape[1] - 1, "adjusted_pvalue", adjusted)
                break

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= self._has_own_rows
        if self._interacts:
            tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
