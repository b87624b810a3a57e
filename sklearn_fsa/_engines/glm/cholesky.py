"""Cholesky factors of Hessians that may be singular, as with dependent or separating columns."""

from typing import NamedTuple, Self

import numpy as np

from ..._runtime.jit import in_place


class Factor(NamedTuple):
    """The factor of a matrix's leading rows and columns. One without a pivot is *aliased*."""

    upper: np.ndarray
    inverses: np.ndarray
    """The inverse of each pivot's root, or 0 where it is aliased."""
    scales: np.ndarray
    """The diagonal that the pivots are judged against."""

    @classmethod
    def allocate(cls, size: int) -> Self:
        return cls(np.zeros((size, size)), np.zeros(size), np.zeros(size))


@in_place
def decompose(matrix: np.ndarray, first: int, size: int, least: float, factor: Factor) -> None:
    """Extend the factor of `first` columns to `size`, from the matrix's upper triangle.

    A column is aliased if its pivot is below `least` times its entry of `factor.scales`.
    """
    upper = factor.upper
    for j in range(size):
        low = max(j, first)
        row, source = upper[j][low:size], matrix[j][low:size]
        for i in range(len(row)):
            row[i] = source[i]
        for m in range(0, j - 3, 4):
            u0, u1, u2, u3 = upper[m], upper[m + 1], upper[m + 2], upper[m + 3]
            f0, f1, f2, f3 = u0[j], u1[j], u2[j], u3[j]
            u0, u1, u2, u3 = u0[low:size], u1[low:size], u2[low:size], u3[low:size]
            for i in range(len(row)):
                row[i] -= f0 * u0[i] + f1 * u1[i] + f2 * u2[i] + f3 * u3[i]
        for m in range(j - j % 4, j):
            f0, u0 = upper[m, j], upper[m][low:size]
            for i in range(len(row)):
                row[i] -= f0 * u0[i]
        if j >= first:
            has_pivot = row[0] > least * factor.scales[j]
            factor.inverses[j] = 1 / np.sqrt(row[0]) if has_pivot else 0.0
        inverse = factor.inverses[j]
        for i in range(len(row)):
            row[i] *= inverse


@in_place
def solve(factor: Factor, step: np.ndarray) -> tuple[float, float]:
    """Turn a gradient into the Newton step, which leaves aliased coefficients as they are.

    Returns the deviance that the step should save, and the greatest part of the gradient that is
    left at an aliased column, squared and over that column's scale.
    """
    size, gain, unsolved = len(step), 0.0, 0.0
    for j in range(size):
        if factor.inverses[j] == 0:
            unsolved = max(unsolved, step[j] ** 2 / max(factor.scales[j], 1e-300))
        solved = step[j] = step[j] * factor.inverses[j]
        gain += solved * solved
        later, row = step[j + 1 :], factor.upper[j][j + 1 : size]
        for i in range(len(row)):
            later[i] -= solved * row[i]
    for j in range(size - 1, -1, -1):
        later, row, total = step[j + 1 :], factor.upper[j][j + 1 : size], step[j]
        for i in range(len(row)):
            total -= later[i] * row[i]
        step[j] = total * factor.inverses[j]
    return gain, unsolved
