"""Spline bases. The penalised ones are turned so that every penalty is a diagonal matrix."""

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Self

import numpy as np

from .._numerics import svd

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

_DECIMALS = 9  # Positions that are whole periods apart differ by rounding, and must share a knot.


@dataclass(frozen=True)
class Spline:
    """Cubic splines of one variable, the constant first, on a position that runs from 0 to 1.

    A combination's roughness, the integral of its squared second derivative, is
    `penalties @ coefficients**2`. All but the constant have mean zero.
    """

    origin: float
    span: float
    curves: "PPoly"
    penalties: np.ndarray
    """Of shape (penalties, functions)."""

    @classmethod
    def natural(cls, x: np.ndarray, size: int, weights: np.ndarray | None) -> Self:
        """A straight line and ever rougher curves, with knots at quantiles of the distinct values.

        Means are over the rows with `weights`, and else over the knots. Each function has unit
        length at the knots, so that a tensor product's penalties are diagonal too.
        """
        origin, span = x.min(), np.ptp(x)
        position = (x - origin) / span
        knots = _quantiles(position, size)
        cardinal = _interpolate(knots, np.eye(len(knots)))
        means = np.average(cardinal(knots if weights is None else position), 0, weights)
        values, roughness = _by_roughness(cardinal, means)
        values[:, 1] = (knots - means @ knots) / np.linalg.norm(knots - means @ knots)
        roughness[1] = 0.0
        return cls(origin, span, _interpolate(knots, values), roughness[None])

    @classmethod
    def cyclic(
        cls, x: np.ndarray, size: int, weights: np.ndarray | None, period: float | None
    ) -> Self:
        """Curves that repeat, like `natural` in all else. The period defaults to the range of x."""
        origin, span = x.min(), period or np.ptp(x)
        position = (x - origin) / span % 1
        knots = _quantiles(np.append(position.round(_DECIMALS), 1.0), size)
        if len(knots) < 3:
            raise ValueError(f"With the period {span:g}, a cyclic smooth's variable is constant.")
        closed = np.eye(len(knots) - 1)[np.r_[: len(knots) - 1, 0]]
        cardinal = _interpolate(knots, closed, "periodic")
        means = np.average(cardinal(knots[:-1] if weights is None else position), 0, weights)
        values, roughness = _by_roughness(cardinal, means)
        return cls(origin, span, _interpolate(knots, closed @ values, "periodic"), roughness[None])

    @classmethod
    def adaptive(cls, x: np.ndarray, size: int, weights: np.ndarray | None) -> Self:
        """A natural spline whose smoothness can change along x, as a growth curve's does.

        At position t, roughness costs a * t**2 + b * (1 - t)**2, and the fit chooses a and b. With
        b = 0 that is like smoothing against a root of x. Each curve bends near one knot, so both
        penalties are diagonal. Knots crowd towards the ends, where the curve may bend most.
        """
        origin, span = x.min(), np.ptp(x)
        position = (x - origin) / span
        knots = _quantiles(position, size, favours_ends=True)
        cardinal = _interpolate(knots, np.eye(len(knots)))
        means = np.average(cardinal(knots if weights is None else position), 0, weights)
        bends, inner = cardinal(knots[1:-1], 2), knots[1:-1]
        # The symmetric root favours neither end, so -x gives the same fit as x.
        sizes, axes = np.linalg.eigh(_overlaps(knots)[1:-1, 1:-1])
        conditions = np.vstack([np.ones(len(knots)), knots, bends])
        curves = np.linalg.solve(
            conditions, np.pad(axes / np.sqrt(sizes) @ axes.T, [(2, 0), (0, 0)])
        )
        values = np.column_stack([knots, curves])
        values = np.column_stack([np.ones(len(knots)), values - means @ values])
        penalties = np.pad([inner**2, (1 - inner) ** 2], [(0, 0), (2, 0)])
        return cls(origin, span, _interpolate(knots, values), penalties)

    def basis(self, x: np.ndarray) -> np.ndarray:
        """The functions at x. Unless they repeat, they go on beyond the knots as straight lines."""
        position = (x - self.origin) / self.span
        if self.curves.extrapolate == "periodic":
            return self.curves(position)
        return _with_straight_ends(self.curves, position, 0.0, 1.0)


@dataclass(frozen=True)
class SmoothBasis:
    """The products of one spline for each variable, without the constant."""

    splines: list[Spline]
    is_pure: bool
    """Whether each variable's constant is left out, and with it any main effect."""

    def matrix(self, variables: list[np.ndarray]) -> np.ndarray:
        """The functions at these values of the variables."""
        first = int(self.is_pure)
        bases = [s.basis(x)[:, first:] for s, x in zip(self.splines, variables, strict=True)]
        return reduce(row_products, bases)[:, 1 - first :]

    def penalties(self) -> np.ndarray:
        """The diagonal of each penalty on roughness along each variable."""
        first = int(self.is_pure)
        own = [spline.penalties[:, first:] for spline in self.splines]
        flat = [np.ones((1, each.shape[1])) for each in own]
        spread = [reduce(np.kron, [*flat[:k], own[k], *flat[k + 1 :]]) for k in range(len(own))]
        return np.vstack(spread)[:, 1 - first :]


def natural_basis(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Natural cubic splines that are 0 at the first knot, in the B-spline form of R's `ns`."""
    from scipy.interpolate import BSpline

    low, high = knots[0], knots[-1]
    splines = BSpline(np.r_[[low] * 3, knots, [high] * 3], np.eye(len(knots) + 2)[:, 1:], 3)
    unbent = np.linalg.qr(splines([low, high], 2).T, mode="complete")[0][:, 2:]
    return _with_straight_ends(splines, x, low, high) @ unbent


def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Every column of `left` times every column of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _quantiles(position: np.ndarray, size: int, *, favours_ends: bool = False) -> np.ndarray:
    """Up to `size` quantiles of the distinct values, at even levels or at Chebyshev's."""
    distinct = np.unique(position)
    if size >= len(distinct):
        return distinct
    levels = np.linspace(0, 1, size)
    if favours_ends:
        # Each knot first gets a value of its own, since two knots between two values are wasted.
        spare = (len(distinct) - size) / (len(distinct) - 1)
        levels += spare * ((1 - np.cos(np.pi * levels)) / 2 - levels)
    return np.quantile(distinct, levels)


def _interpolate(knots: np.ndarray, values: np.ndarray, ends: str = "natural") -> "PPoly":
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, values, bc_type=ends)


def _with_straight_ends(curves: "PPoly", x: np.ndarray, low: float, high: float) -> np.ndarray:
    inside = np.clip(x, low, high)
    return curves(inside) + (x - inside)[:, None] * curves(inside, 1)


def _overlaps(knots: np.ndarray) -> np.ndarray:
    """The integrals of the products of the hat functions, of which a second derivative is a sum."""
    gaps = np.diff(knots)
    beside = np.diag(gaps / 6, 1)
    return np.diag(np.r_[gaps, 0] + np.r_[0, gaps]) / 3 + beside + beside.T


def _by_roughness(cardinal: "PPoly", means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The constant and orthonormal centred combinations, smoothest first, and their roughness."""
    root = np.linalg.cholesky(_overlaps(cardinal.x)).T @ cardinal(cardinal.x, 2)
    centred = np.linalg.qr(means[:, None], mode="complete")[0][:, 1:]
    _, singular, axes = svd(root @ centred)
    values = centred @ axes[::-1].T
    constant = np.full(len(means), len(means) ** -0.5)
    values = np.column_stack([constant, values * np.copysign(1, values[0])])
    return values, np.r_[0.0, singular[::-1] ** 2]
