"""An orthogonal basis for a design, on which statsmodels' optimisers are accurate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

# A unit column adds rank if this much of its length is left by the earlier ones, as in R's lm.
_RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class OrthogonalBasis:
    """Maps X to centred, uncorrelated columns of unit variance that span the same models."""

    kept: np.ndarray
    means: np.ndarray
    rotation: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        varying = np.flatnonzero(X.max(axis=0) > X.min(axis=0))
        means = X[:, varying].mean(axis=0)
        centred = X[:, varying] - means
        # Far from zero, the rounding of a mean is large enough to hide a dependency.
        centred -= centred.mean(axis=0)
        lengths = np.linalg.norm(centred, axis=0)
        independent, triangle = _orthogonalise(centred / lengths)
        inverse = solve_triangular(triangle, np.eye(len(triangle))) if independent else triangle
        rotation = inverse * np.sqrt(len(X)) / lengths[independent, None]
        return cls(varying[independent], means[independent], rotation)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X[:, self.kept] - self.means) @ self.rotation


def _orthogonalise(columns: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Return the unit columns that add rank to the earlier ones, and their QR triangle."""
    most = min(columns.shape)
    directions, triangle = np.empty((most, len(columns))), np.zeros((most, most))
    kept: list[int] = []
    for index, column in enumerate(columns.T):
        rank = len(kept)
        overlap = np.zeros(rank)
        for _ in range(2):  # A second pass restores the orthogonality that the first one loses.
            step = directions[:rank] @ column
            column, overlap = column - step @ directions[:rank], overlap + step
        if (length := np.linalg.norm(column)) > _RANK_TOLERANCE:
            directions[rank] = column / length
            triangle[:rank, rank], triangle[rank, rank] = overlap, length
            kept.append(index)
    return kept, triangle[: len(kept), : len(kept)]
