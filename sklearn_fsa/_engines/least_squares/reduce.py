"""A box of subsets as a small regression of its own, for the compiled trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..._data.design import Design
from ..._data.subsets import Box, ranges
from ..._numerics import Moments
from ..._numerics.least_squares import NEGLIGIBLE, is_rounding


@dataclass(frozen=True)
class Reduced:
    """The free units and y, with the fixed and forced columns regressed out."""

    box: Box
    """Without the units that had nothing left."""
    vectors: np.ndarray
    """An orthonormal basis for each free unit, as rows."""
    widths: np.ndarray
    y: np.ndarray
    """Of unit length."""
    share: float
    """Its squared length before that, as a share of y's spread."""
    rank: int
    """Of the fixed and forced columns."""
    is_whole: bool
    """Whether every free unit kept all its columns."""
    shortest: float
    """The least length that was scaled up to one. Rounding has grown by its inverse."""

    @classmethod
    def of(cls, moments: Moments, design: Design, box: Box) -> Self:
        taken = np.concatenate([design.fixed, design.unit_columns(box.forced)])
        vectors = moments.vectors(
            np.concatenate([taken, design.unit_columns(box.free), [moments.p]])
        )
        basis, vectors = vectors[: len(taken)], vectors[len(taken) :]
        shortest = 1.0
        if len(taken):
            _, values, basis = np.linalg.svd(basis, full_matrices=False)
            basis = basis[values >= NEGLIGIBLE]
            shortest = values[: len(basis)].min(initial=1)
            along = vectors @ basis.T
            vectors -= along @ basis
            if is_rounding(vectors[-1] @ vectors[-1], along[-1] / values[: len(basis)]):
                vectors[-1] = 0
        share = max(float(vectors[-1] @ vectors[-1]), moments.floor / 4)
        bases, widths, least = orthonormal_units(vectors[:-1], design.widths[box.free], NEGLIGIBLE)
        kept = Box(box.forced, box.free[widths > 0])
        is_whole = len(bases) == design.widths[kept.free].sum()
        y, shortest = vectors[-1] / share**0.5, max(shortest * least, NEGLIGIBLE)
        return cls(kept, bases, widths[widths > 0], y, share, len(basis), is_whole, shortest)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.linalg.svd(self.vectors, full_matrices=False)

    @property
    def smallest_eigenvalue(self) -> float:
        values = self.spectrum[1]
        return float(values[-1] ** 2) if len(values) == len(self.vectors) else 0.0

    @cached_property
    def closest_fit(self) -> float:
        """The residual sum of squares with every free unit, or a little less."""
        _, values, basis = self.spectrum
        basis = basis[values > NEGLIGIBLE / 1000]
        residual = self.y - (basis @ self.y) @ basis
        return float(residual @ residual)

    def most_dependent(self) -> int:
        """The place of the free unit that is most involved in the nearest dependence."""
        left, values, _ = self.spectrum
        independent = left[:, values > max(values[-1], NEGLIGIBLE)]
        involvement = 1 - (independent**2).sum(axis=1)
        return int(np.repeat(np.arange(len(self.widths)), self.widths)[involvement.argmax()])

    def dual(self) -> tuple[np.ndarray, np.ndarray]:
        """For each unit, an orthonormal basis of what only it spans, and y in those terms."""
        left, values, basis = self.spectrum
        return orthonormal_units(left / values, self.widths, 0.0)[0], basis @ self.y


def orthonormal_units(
    vectors: np.ndarray, widths: np.ndarray, negligible: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """An orthonormal basis for each unit's rows, their sizes, and the least length that is kept."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    bases = vectors / np.where(lengths > 0, lengths, np.inf)[:, None]
    starts = np.cumsum(widths) - widths
    for width in np.unique(widths[widths > 1]):
        rows = ranges(starts[widths == width], widths[widths == width]).reshape(-1, width)
        _, values, basis = np.linalg.svd(vectors[rows], full_matrices=False)
        lengths[rows], spanning = 0, rows[:, : values.shape[1]]
        lengths[spanning], bases[spanning] = values, basis
    is_kept = lengths > negligible
    kept = np.add.reduceat(is_kept, starts, dtype=np.intp) if len(starts) else widths
    return bases if is_kept.all() else bases[is_kept], kept, lengths[is_kept].min(initial=1)
