"""The one typed description of a search, which is all that engines and searches see."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .._objectives.base import Objective
from .._terms.design import Design
from .dataset import Dataset

ObjectiveT = TypeVar("ObjectiveT", bound=Objective, covariant=True)


class CoefficientBounds(NamedTuple):
    """The least and the greatest coefficient allowed for each column of the design."""

    lower: np.ndarray
    upper: np.ndarray

    def are_broken(self, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """For models' padded `columns` (B, k) and their coefficients (B, outputs, k)."""
        is_outside = (coef < self.lower[columns][:, None]) | (coef > self.upper[columns][:, None])
        return (is_outside & (columns >= 0)[:, None]).any(axis=(1, 2))


@dataclass(frozen=True, kw_only=True)
class Problem(Dataset, Generic[ObjectiveT]):
    """Terms, rows and a model, with the objective that ranks subsets of the terms."""

    objective: ObjectiveT
    bounds: CoefficientBounds | None = None
    reads_coefficients: bool = False
    """Whether the models' coefficients are reported or bounded, as well as their scores."""

    @classmethod
    def of(cls, data: Dataset, objective: Objective) -> "Problem":
        """The dataset, with an objective."""
        given = {each.name: getattr(data, each.name) for each in fields(Dataset)}
        return Problem(**given, objective=objective)

    @cached_property
    def design(self) -> Design:
        """The terms on the training rows. Products are centred where nobody can tell."""
        named = self.objective.reads_names
        is_hidden = not (named or self.reads_coefficients or self.takes_formula)
        centred = self.model.ignores_shifts and is_hidden
        return self.terms.design(self.table, named=named, centred=centred)
