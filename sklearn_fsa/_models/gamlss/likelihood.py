"""A family's log-likelihood and its derivatives, as functions of the predictors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._data.table import listing
from .family import SUPPORTS, Family, Information
from .links import get_link

Predictors: TypeAlias = Sequence[np.ndarray]
"""An array for each parameter, of shape (models, rows), or (models, 1) if it is constant."""

_DIFFERENCE = 1e-5
# Shares of the scale's reach. With the usual reach, the first is a factor of three million.
_COLLAPSED, _SOUND, _AT_LIMIT = 0.75, 0.6, 0.999


class Response:
    """A family with its links, and the range that each predictor is kept within."""

    def __init__(
        self, family: Family, links: Mapping[str, str] | None, y: np.ndarray, weights: np.ndarray
    ) -> None:
        of_rows, y = family.read(y)
        if unknown := (links or {}).keys() - family.links.keys():
            raise ValueError(
                f"links names {listing(sorted(unknown))}, but the parameters of the {family.name} "
                f"family are {listing(family.links)}."
            )
        self.family, self.names = family, list(family.links)
        self.links = [get_link(name) for name in (family.links | dict(links or {})).values()]
        starts = of_rows.start(*_moments(family, of_rows.on_scale_of_mean(y), weights))
        with np.errstate(all="ignore"):
            self.start = [
                link.forward(float(s)) for link, s in zip(self.links, starts, strict=True)
            ]
        if not np.isfinite(self.start).all():
            raise ValueError(f"The links {links} do not suit these values of y. Choose others.")
        self.reach = [
            reach if link.is_logarithmic else np.inf
            for link, reach in zip(self.links, family.reach, strict=False)
        ]

    def confine(self, predictors: Predictors, margin: float = 0.0) -> list[np.ndarray]:
        confined = []
        for eta, start, reach in zip(predictors, self.start, self.reach, strict=True):
            if np.isfinite(reach) and _exceeds(eta, start, reach - margin):
                eta = np.clip(eta, start - reach + margin, start + reach - margin)
            confined.append(eta)
        return confined

    def parameters(self, predictors: Predictors) -> list[np.ndarray]:
        confined = self.confine(predictors)
        return [link.inverse(eta) for link, eta in zip(self.links, confined, strict=True)]


class Derivatives(NamedTuple):
    """Each row's weighted derivatives with respect to its predictors."""

    score: list[np.ndarray]
    expected: Information
    observed: Information


class Likelihood:
    """The training rows' likelihood. The offset belongs to the first parameter."""

    def __init__(
        self, response: Response, y: np.ndarray, weights: np.ndarray, offset: np.ndarray | None
    ) -> None:
        self.response, self.weights, self.offset = response, weights, offset
        self.family, self.y = response.family.read(y)

    def intercepts(self) -> list[float]:
        """Rough values to start from."""
        first, *others = self.response.start
        shift = 0.0 if self.offset is None else np.average(self.offset, weights=self.weights)
        return [first - shift, *others]

    def constant_predictors(self) -> list[np.ndarray]:
        return self.with_offset([np.full((1, 1), value) for value in self.intercepts()])

    def with_offset(self, predictors: list[np.ndarray], sign: int = 1) -> list[np.ndarray]:
        if self.offset is None:
            return predictors
        return [predictors[0] + sign * self.offset, *predictors[1:]]

    def deviance(self, predictors: Predictors) -> np.ndarray:
        """Minus twice the log-likelihood of each model, or infinity where it is not defined."""
        densities = self.family.log_density(self.y, *self.response.parameters(predictors))
        deviance = -2 * densities @ self.weights
        return np.where(np.isfinite(deviance), deviance, np.inf)

    def score(self, predictors: Predictors) -> list[np.ndarray]:
        """`Derivatives.score` alone."""
        parameters, slopes = self._parameters_and_slopes(predictors)
        pairs = zip(self.family.score(self.y, *parameters), slopes, strict=True)
        return [value * (slope * self.weights) for value, slope in pairs]

    def derivatives(self, predictors: Predictors, *, observed: bool = True) -> Derivatives:
        parameters, slopes = self._parameters_and_slopes(predictors)
        by_parameter = self.family.score(self.y, *parameters)
        information = self.family.information(*parameters)
        weighted = [slope * self.weights for slope in slopes]
        score = [value * slope for value, slope in zip(by_parameter, weighted, strict=True)]

        def through_links(entries: Information) -> Information:
            return {(j, k): value * slopes[j] * weighted[k] for (j, k), value in entries.items()}

        expected = through_links(information)
        if not observed:
            return Derivatives(score, expected, expected)
        curvature = through_links(
            self.family.observed_information(self.y, by_parameter, information, *parameters)
        )
        for k, link in enumerate(self.response.links):
            if (k, k) in curvature:
                curvature[k, k] -= score[k] * link.bend(predictors[k], parameters[k])
            else:
                curvature |= self._differences(k, predictors, score, expected)
        return Derivatives(score, expected, curvature)

    def log_precision_slope(self, predictors: Predictors) -> np.ndarray:
        """How the log of each row's information on the first predictor moves with the second."""
        moved = [predictors[0], predictors[1] + _DIFFERENCE, *predictors[2:]]
        before, after = (
            self.family.information(*self.response.parameters(eta))[0, 0]
            for eta in (predictors, moved)
        )
        return np.log(after / before) / _DIFFERENCE

    def is_collapsed(self, predictors: Predictors) -> np.ndarray:
        """Whether each model has shrunk its distribution to a point for some rows but not all.

        The likelihood has no maximum there, and the fit means nothing. Overdispersed counts
        collapse onto 0 as their dispersion runs past its limit.
        """
        moved = self._scale_move(predictors)
        if self.family.is_discrete:
            is_dispersion = (self.family.support, self.family.links.get("sigma")) == (
                "count",
                "log",
            )
            return is_dispersion & (moved.max(axis=1) > 1) & (moved.min(axis=1) < _SOUND)
        return (np.abs(moved).max(axis=1) > _COLLAPSED) & (np.abs(moved).min(axis=1) < _SOUND)

    def is_exact(self, predictors: Predictors) -> np.ndarray:
        """Whether each model fits every row, so that its spread has gone as far as it may."""
        is_at_limit = np.abs(self._scale_move(predictors)).min(axis=1) > _AT_LIMIT
        return is_at_limit & (not self.family.is_discrete)

    def _scale_move(self, predictors: Predictors) -> np.ndarray:
        """How far the scale's predictor has moved from its start, as a share of its reach."""
        if len(predictors) < 2:
            return np.zeros((len(predictors[0]), 1))
        return (predictors[1] - self.response.start[1]) / self.response.reach[1]

    def _parameters_and_slopes(self, predictors: Predictors) -> tuple[list[Any], list[Any]]:
        parameters, slopes = [], []
        confined = self.response.confine(predictors)
        for link, eta, within in zip(self.response.links, predictors, confined, strict=True):
            parameters.append(link.inverse(within))
            slope = link.slope(within, parameters[-1])
            slopes.append(slope if within is eta else slope * (within == eta))
        return parameters, slopes

    def _differences(
        self, k: int, predictors: Predictors, score: list[np.ndarray], expected: Information
    ) -> Information:
        """Column k of the observed information, from a forward difference of the score."""
        step = _DIFFERENCE
        if not self.response.links[k].is_logarithmic:
            # The predictor may have the units of y, so its step is a share of its own spread.
            step = step * np.sqrt(self.weights / expected[k, k])
        moved = [eta + step if j == k else eta for j, eta in enumerate(predictors)]
        after = self.score(moved)
        return {(j, k): (score[j] - after[j]) / step for j in range(k + 1)}


def _exceeds(eta: np.ndarray, start: float, reach: float) -> bool:
    return not start - reach <= eta.min() <= eta.max() <= start + reach  # True for NaN too.


def _moments(family: Family, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    if not family.is_discrete and len(family.links) > 1 and y.min() == y.max():
        cause = "There is only 1 sample" if len(y) == 1 else f"y is {y[0]:g} in every row"
        raise ValueError(
            f"{cause}, so the spread of the {family.name} family cannot be estimated. "
            "It needs at least two different values of y."
        )
    if np.isin(y, SUPPORTS[family.support].atoms).all():
        raise ValueError(
            f"y is at an end of its range in every row, so the continuous part of the "
            f"{family.name} family cannot be estimated. For 0 and 1 alone, use the family 'BI'."
        )
    mean = np.average(y, weights=weights)
    return mean, np.sqrt(np.average((y - mean) ** 2, weights=weights))
