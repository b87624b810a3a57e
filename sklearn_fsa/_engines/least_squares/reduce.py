"""A box of subsets as a small regression of its own, for the trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.subsets import Box, ranges
from ..._numerics import Moments, svd
from ..._numerics.rank import ScaledSVD
from ..._numerics.rounding import (
    GREATEST_RANK_TOLERANCE,
    LEAST_RANK_TOLERANCE,
    VECTOR_ERROR,
    is_exact_fit,
)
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
    vector_error: float
    """The rounding in `vectors`, which grew as they were combined and scaled up."""
    y_error: float

    @classmethod
    def of(cls, moments: Moments, design: Design, box: Box) -> Self:
        """Reduce one box of a design's subsets."""
        taken = np.concatenate([design.fixed, design.unit_columns(box.forced)])
        free, widths = design.unit_columns(box.free), design.widths[box.free]
        vectors = moments.vectors(np.concatenate([taken, free, [moments.p]]))
        vectors, coef, rank = _regress_out(vectors, moments.tolerances[taken])
        if is_exact_fit(vectors[-1] @ vectors[-1], coef[-1]):
            vectors[-1] = 0
        share = max(float(vectors[-1] @ vectors[-1]), moments.floor / 4)
        # Each residual is a combination of its own column and the taken ones.
        errors = VECTOR_ERROR * np.hypot(1, np.linalg.norm(coef, axis=1))
        tolerances = np.linalg.norm(coef[:-1] * moments.tolerances[taken], axis=1)
        tolerances = np.hypot(tolerances, moments.tolerances[free])
        vectors[:-1] /= tolerances[:, None]
        bases, values = orthonormal_units(vectors[:-1], widths)
        is_kept, owners = values > 1, np.repeat(np.arange(len(widths)), widths)
        worst = np.zeros(len(widths))
        np.maximum.at(worst, owners, errors[:-1] / tolerances)
        left = np.bincount(owners[is_kept], minlength=len(widths))
        return cls(
            box=Box(box.forced, box.free[left > 0]),
            vectors=bases if is_kept.all() else bases[is_kept],
            widths=left[left > 0],
            y=vectors[-1] / share**0.5,
            share=share,
            rank=rank,
            is_whole=bool((left == widths)[left > 0].all()),
            vector_error=(worst[owners[is_kept]] / values[is_kept]).max(initial=VECTOR_ERROR),
            y_error=errors[-1] / share**0.5,
        )

    def residual_error(self, coef_length: Any) -> Any:
        """The error in the length of a residual whose coefficients are no longer than this.

        It is tripled, so that it also covers each fit that the engine would call exact.
        """
        return 3 * (self.y_error + self.vector_error * coef_length)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The singular value decomposition of `vectors`."""
        return svd(self.vectors)

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of the vectors' Gram matrix, the least last."""
        values = self.spectrum[1]
        return np.pad(values**2, (0, len(self.vectors) - len(values)))

    @cached_property
    def full_fit(self) -> tuple[float, float]:
        """The residual sum of squares with every free unit, and its coefficients' length.

        Directions somewhat below any rank tolerance take part, so that no subset can fit better.
        """
        _, values, basis = self.spectrum
        rank = np.count_nonzero(values > LEAST_RANK_TOLERANCE / 10)
        along = basis[:rank] @ self.y
        residual = self.y - along @ basis[:rank]
        return float(residual @ residual), float(np.linalg.norm(along / values[:rank]))

    @property
    def least_rss(self) -> float:
        """A lower bound on every subset's residual sum of squares."""
        rss, coef_length = self.full_fit
        return max(rss**0.5 - self.residual_error(coef_length), 0) ** 2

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
