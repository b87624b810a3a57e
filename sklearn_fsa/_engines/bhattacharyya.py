"""The engine for `bhattacharyya`, which looks at the columns and needs no model."""

import numpy as np

from .._data.subsets import Members, Subset
from .._numerics import Moments, in_blocks, spans
from .._objectives.base import Note, new_scores
from .._objectives.criteria import Criterion
from .._objectives.misfits import Misfit, bhattacharyya
from .._problem.problem import Problem
from .base import Engine
from .redundancy import column_moments


class BhattacharyyaEngine(Engine[Criterion]):
    """Compares the two classes' means and covariances."""

    name = "bhattacharyya"
    first_batch = 256

    @classmethod
    def supports(cls, problem: Problem[Criterion]) -> bool:
        return problem.objective.misfit is Misfit.OVERLAP

    def __init__(self, problem: Problem[Criterion]) -> None:
        super().__init__(problem)
        rows = problem.rows
        self._whole = whole = column_moments(
            problem.design.matrix, rows.sample_weight, centred=True
        )
        self._classes = [
            Moments(whole.X, whole.y, rows.weights * (rows.y == label), centred=True)
            for label in problem.classes
        ]

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        design = self.problem.design
        columns = design.columns_of(members)
        _, is_redundant = spans(self._whole, columns, design.removable_owners)
        # A class that is flat in some direction has no Gaussian fit.
        widths = np.count_nonzero(columns >= 0, axis=1)
        is_fitted = np.all(
            [spans(each, columns, design.removable_owners)[0] == widths for each in self._classes],
            axis=0,
        )
        scores = new_scores(
            len(members), np.where(is_redundant, np.inf, np.nan), note=is_redundant * Note.REDUNDANT
        )
        fitted = np.flatnonzero(is_fitted)
        for block in in_blocks(len(fitted), self._whole.cost(columns.shape[1])):
            scores["loss"][fitted[block]] = -self._distances(columns[fitted[block]])
        return scores

    def _distances(self, columns: np.ndarray) -> np.ndarray:
        padding = np.eye(columns.shape[1]) * (columns < 0)[:, None]
        unit = self._whole.inverse_scale[columns]
        covariances = []
        for each in self._classes:
            spread = each.scale[columns] * unit / np.sqrt(max(each.total_weight - 1, 1))
            correlation = each.gram_blocks(columns).transpose(2, 0, 1)
            covariances.append(correlation * spread[:, None] * spread[:, :, None] + padding)
        first, second = self._classes
        return bhattacharyya((first.centre - second.centre)[columns] * unit, *covariances)

    def failure(self, subset: Subset) -> Exception:
        return ValueError(
            "scoring='bhattacharyya' needs columns that vary, independently, within each class."
        )
