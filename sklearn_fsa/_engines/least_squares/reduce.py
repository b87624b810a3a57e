"""A box of subsets as a small regression of its own, for the compiled trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..._data.subsets import Box, ranges
from ..._numerics import Moments, svd
from ..._numerics.rank import ScaledSVD
from ..._numerics.rounding import GREATEST_RANK_TOLERANCE, LEAST_RANK_TOLERANCE, is_exact_fit
from ..._terms.design import Design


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
        free = design.unit_columns(box.free)
        vectors = moments.vectors(np.concatenate([taken, free, [moments.p]]))
        vectors, coef, rank = _regress_out(vectors, moments.tolerances[taken])
        if is_exact_fit(vectors[-1] @ vectors[-1], coef[-1]):
            vectors[-1] = 0
        share = max(float(vectors[-1] @ vectors[-1]), moments.floor / 4)
        # Each residual is a combination of its own column and the taken ones.
        tolerances = np.linalg.norm(coef[:-1] * moments.tolerances[taken], axis=1)
        tolerances = np.hypot(tolerances, moments.tolerances[free])
        widths = design.widths[box.free]
        bases, values = orthonormal_units(vectors[:-1] / tolerances[:, None], widths)
        is_kept, owners = values > 1, np.repeat(np.arange(len(widths)), widths)
        norms = np.hypot(1, np.linalg.norm(coef[:-1], axis=1)) / tolerances
        growth = (np.bincount(owners, norms**2)[owners[is_kept]] ** 0.5 / values[is_kept]).max(
            initial=1
        )
        left = np.bincount(owners[is_kept], minlength=len(widths))
        kept, is_whole = Box(box.forced, box.free[left > 0]), (left == widths)[left > 0].all()
        y, bases = vectors[-1] / share**0.5, bases if is_kept.all() else bases[is_kept]
        return cls(kept, bases, left[left > 0], y, share, rank, bool(is_whole), 1 / growth)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return svd(self.vectors)

    @property
    def smallest_eigenvalue(self) -> float:
        values = self.spectrum[1]
        return float(values[-1] ** 2) if len(values) == len(self.vectors) else 0.0

    @cached_property
    def closest_fit(self) -> float:
        """The residual sum of squares with every free unit, or a little less."""
        _, values, basis = self.spectrum
        basis = basis[values > LEAST_RANK_TOLERANCE / 10]
        residual = self.y - (basis @ self.y) @ basis
        return float(residual @ residual)

    def most_dependent(self) -> int:
        """The place of the free unit that is most involved in the nearest dependence."""
        left, values, _ = self.spectrum
        independent = left[:, values > max(values[-1], GREATEST_RANK_TOLERANCE)]
        involvement = 1 - (independent**2).sum(axis=1)
        return int(np.repeat(np.arange(len(self.widths)), self.widths)[involvement.argmax()])

    def dual(self) -> tuple[np.ndarray, np.ndarray]:
        """For each unit, an orthonormal basis of what only it spans, and y in those terms."""
        left, values, basis = self.spectrum
        return orthonormal_units(left / values, self.widths)[0], basis @ self.y


def _regress_out(vectors: np.ndarray, tolerances: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Regress the other vectors on those with `tolerances`: residuals, coefficients and rank."""
    first, others = vectors[: len(tolerances)], vectors[len(tolerances) :]
    if not len(first):
        return others, np.empty((len(others), 0)), 0
    found = ScaledSVD.of(first.T, tolerances)
    rank = np.count_nonzero(~found.is_null)
    along = others @ found.left[:, :rank]
    others -= along @ found.left[:, :rank].T
    return others, (along / found.values[:rank]) @ found.right[:rank] / tolerances, int(rank)


def orthonormal_units(vectors: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace each unit's rows by their right singular vectors. Also return the singular values."""
    values = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    bases = vectors / np.where(values > 0, values, np.inf)[:, None]
    starts = np.cumsum(widths) - widths
    for width in np.unique(widths[widths > 1]):
        rows = ranges(starts[widths == width], widths[widths == width]).reshape(-1, width)
        _, found, basis = svd(vectors[rows])
        values[rows], spanning = 0, rows[:, : found.shape[1]]
        values[spanning], bases[spanning] = found, basis
    return bases, values
