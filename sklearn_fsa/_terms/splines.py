"""Penalised spline bases, turned so that every penalty is a diagonal matrix."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Spline:
    """Natural cubic splines of one variable: a constant, a straight line and ever rougher curves.

    The integral of a combination's squared second derivative is `roughness @ coefficients**2`.
    Each has unit length at the knots, so that a tensor product's penalties are diagonal too.
    """

    origin: float
    span: float
    centre: float
    curves: Any
    roughness: np.ndarray

    @classmethod
    def learn(cls, x: np.ndarray, size: int, weights: np.ndarray | None) -> Self:
        """Put up to `size` knots at evenly spaced quantiles of the distinct values.

        All but the constant have mean zero: over the rows with `weights`, and else over the knots.
        """
        from scipy.interpolate import CubicSpline

        origin, span = x.min(), np.ptp(x)
        position = (x - origin) / span
        distinct = np.unique(position)
        knots = np.quantile(distinct, np.linspace(0, 1, min(size, len(distinct))))
        cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        means = np.average(cardinal(knots if weights is None else position), 0, weights)
        centred = np.linalg.qr(means[:, None], mode="complete")[0][:, 1:]
        _, singular, axes = np.linalg.svd(_roughness_root(knots) @ centred, full_matrices=False)
        values = centred @ axes[::-1].T
        curves = CubicSpline(knots, values * np.copysign(1, values[0]), bc_type="natural")
        return cls(origin, span, means @ knots, curves, np.r_[0.0, 0.0, singular[::-1] ** 2])

    def basis(self, x: np.ndarray) -> np.ndarray:
        """The functions at x. Beyond the outer knots they go on as straight lines."""
        knots, position = self.curves.x, (x - self.origin) / self.span
        inside = np.clip(position, 0, 1)
        curves = self.curves(inside) + (position - inside)[:, None] * self.curves(inside, 1)
        line = (position - self.centre) / np.linalg.norm(knots - self.centre)
        return np.column_stack([np.full(len(x), len(knots) ** -0.5), line, curves])


@dataclass(frozen=True)
class SmoothBasis:
    """The products of one spline for each variable, without the constant."""

    splines: list[Spline]
    is_pure: bool
    """Whether each variable's constant is left out, and with it any main effect."""

    @classmethod
    def learn(
        cls, variables: list[np.ndarray], sizes: tuple[int, ...], weights: np.ndarray, *, pure: bool
    ) -> Self:
        pairs = zip(variables, sizes, strict=True)
        return cls([Spline.learn(x, size, weights if pure else None) for x, size in pairs], pure)

    def matrix(self, variables: list[np.ndarray]) -> np.ndarray:
        first = int(self.is_pure)
        bases = [s.basis(x)[:, first:] for s, x in zip(self.splines, variables, strict=True)]
        return reduce(row_products, bases)[:, 1 - first :]

    def penalties(self) -> np.ndarray:
        """For each variable, the diagonal of the penalty on roughness along it."""
        first = int(self.is_pure)
        grids = np.meshgrid(*(spline.roughness[first:] for spline in self.splines), indexing="ij")
        return np.array([grid.ravel()[1 - first :] for grid in grids])


def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Every column of `left` times every column of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _roughness_root(knots: np.ndarray) -> np.ndarray:
    """R such that |R v|**2 is the roughness of the natural spline with values v at the knots.

    From Green and Silverman's relation between second differences and second derivatives.
    """
    gaps = np.diff(knots)
    second_differences = np.diff(np.diff(np.eye(len(knots)), axis=0) / gaps[:, None], axis=0)
    overlaps = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, -1)
    return np.linalg.solve(np.linalg.cholesky(overlaps), second_differences)
