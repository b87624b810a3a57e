"""An orthogonal basis for a design, on which statsmodels' optimisers are accurate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from ..._numerics import column_tolerances, independent_columns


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
        tolerances = column_tolerances(X[:, varying], means, lengths / np.sqrt(len(X)))
        independent, triangle = independent_columns((centred / lengths).T, tolerances)
        inverse = solve_triangular(triangle, np.eye(len(triangle))) if len(triangle) else triangle
        rotation = inverse * np.sqrt(len(X)) / lengths[independent, None]
        return cls(varying[independent], means[independent], rotation)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X[:, self.kept] - self.means) @ self.rotation
