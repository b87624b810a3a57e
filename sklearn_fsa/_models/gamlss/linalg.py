"""Stacks of small symmetric systems, some of which may not be positive definite."""

import numpy as np
from scipy.linalg.lapack import dposv


def penalise(gram: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
    """Add the diagonal penalty in place.

    A trace of ridge goes with it, for padding and for coefficients that the likelihood ignores.
    """
    diagonal = np.einsum("mii->mi", gram)
    diagonal *= 1 + 1e-13
    diagonal += shrinkage + 1e-100
    return gram


def solve(matrices: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Solve each system by Cholesky's method. One that is not positive definite gives NaN."""
    solutions = np.empty(sides.shape)
    for model, (matrix, side) in enumerate(zip(matrices, sides, strict=True)):
        _, solution, failed = dposv(matrix.T, side)
        solutions[model] = np.nan if failed else solution
    return solutions


def invert(matrices: np.ndarray) -> np.ndarray:
    """The inverse of each matrix in a stack."""
    return solve(matrices, np.broadcast_to(np.eye(matrices.shape[1]), matrices.shape))
