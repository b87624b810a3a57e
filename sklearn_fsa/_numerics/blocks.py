"""Matrices that may be sparse, and work on them in blocks of bounded memory."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._runtime import limits

Matrix: TypeAlias = Any
"""A float64 array, or a CSC matrix."""

BLOCK = 1 << 20
"""Elements in a temporary array."""


def dense(matrix: Matrix) -> np.ndarray:
    """The matrix as an array."""
    if not sparse.issparse(matrix):
        return matrix
    limits.check_memory(
        math.prod(matrix.shape),
        "This model needs its sparse columns as a dense array, which",
        "Use fewer columns, or a linear model.",
    )
    return matrix.toarray()


def in_blocks(n_items: int, elements_each: int, elements: int = BLOCK) -> Iterator[slice]:
    """Slices of the items, each of about so many `elements`. There is always at least one."""
    step = max(1, elements // max(elements_each, 1))
    return (slice(start, start + step) for start in range(0, max(n_items, 1), step))
