"""How low the deviances of a fit's neighbours may go, without fitting them.

Each neighbour takes one Newton step with the curvature at that fit, so that one cross-product of
the columns serves them all. The deviance and the gradient where it lands show what is left to gain.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .basis import Span
from .batch import Batch
from .fitter import Fit, Fitter, Model
from .linalg import penalise, solve
from .race import floor

_MOST_MIXING = 1e5  # Beyond it, the cross-products of nearly dependent columns have few digits.
_TOGETHER = 48  # Models. The cross-product of more would be mostly of columns that never meet.
_CELLS = 1 << 14  # Models times rows. Larger temporary arrays fall out of the processor's cache.


class Forecast(NamedTuple):
    """Each array has an entry for each model."""

    reached: np.ndarray
    """The deviance after the step, or inf."""
    floor: np.ndarray
    """Well below the deviance at the optimum, or -inf where the step says nothing of that."""
    df: np.ndarray


def forecast(fitter: Fitter, parent: Fit, models: Sequence[Model]) -> Forecast:
    """The models have no smooths."""
    spans = fitter.spans(models)
    reached, floors = np.full((2, len(models)), np.nan)
    with np.errstate(all="ignore"):
        for start in range(0, len(models) * parent.is_regular, _TOGETHER):
            part = slice(start, start + _TOGETHER)
            reached[part], floors[part] = _Surface(fitter, parent, spans[part]).descend()
    is_known = np.isfinite(floors) & [all(map(_is_sound, model)) for model in spans]
    df = np.array([sum(len(span.rows) for span in model) for model in spans])
    return Forecast(np.where(is_known, reached, np.inf), np.where(is_known, floors, -np.inf), df)


def _is_sound(span: Span) -> bool:
    return span.mixing is None or bool(np.abs(span.mixing).max() < _MOST_MIXING)


class _Surface:
    """The quadratic that matches the deviance at `parent`, over the columns of some models."""

    def __init__(self, fitter: Fitter, parent: Fit, spans: list[list[Span]]) -> None:
        self.likelihood, self.deviance = fitter.likelihood, parent.deviance
        masks, union, coef = [], [], []
        for k, own in enumerate(parent.rows):
            each = [model[k].rows for model in spans]
            rows, places = np.unique(np.concatenate([own, *each]), return_inverse=True)
            union.append(Span(rows))
            coef.append(np.bincount(places[: len(own)], parent.coef[k], len(rows)))
            masks.append(np.zeros((len(spans), len(rows)), dtype=bool))
            owners = np.repeat(np.arange(len(spans)), list(map(len, each)))
            masks[-1][owners, places[len(own) :]] = True
        self.batch = Batch.stack(fitter.basis, [union])
        self.coef, self.masks = np.concatenate(coef), np.hstack(masks)
        derivatives = self.likelihood.derivatives(self._predictors(self.coef[None]))
        gram = self.batch.gram(derivatives.observed, range(len(union)))
        self.curvature = penalise(gram, np.zeros(1))[0]
        self.gradient = self._project(derivatives.score)[0]

    def descend(self) -> tuple[np.ndarray, np.ndarray]:
        """Each model's deviance after its step and its floor, which may not be finite."""
        matrices = [self.curvature[own][:, own] for own in self.masks]
        coef = self._solve(matrices, (self.gradient + self.curvature @ self.coef)[None])
        step, (reached, gradient) = coef - self.coef, self._land(coef)
        promise = ((2 * self.gradient - step @ self.curvature) * step).sum(axis=1)
        left = (self._solve(matrices, gradient) * gradient).sum(axis=1)
        miss = np.abs(self.deviance - promise - reached)
        is_vague = (self.masks & self._is_vague()).any(axis=1)
        return reached, np.where(is_vague, np.nan, floor(reached, left + miss))

    def _land(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deviances and the gradients at these coefficients."""
        eta, n_rows = self._predictors(coef), len(self.likelihood.y)
        deviance, score = np.empty(len(coef)), np.empty((len(eta), len(coef), n_rows))
        size = max(1, _CELLS // n_rows)
        for part in (slice(start, start + size) for start in range(0, len(coef), size)):
            some = [each[part] for each in eta]
            deviance[part], score[:, part] = (
                self.likelihood.deviance(some),
                self.likelihood.score(some),
            )
        return deviance, self._project(score)

    def _is_vague(self) -> np.ndarray:
        """For each new column, whether the data leave its effect on some row's log or logit open.

        The likelihood is far from quadratic there, as when counts are hardly overdispersed.
        """
        is_vague = np.zeros(len(self.coef), dtype=bool)
        links, information = self.likelihood.response.links, self.curvature.diagonal()
        for link, design, own in zip(links, self.batch.designs, self.batch.slices, strict=True):
            if link.is_logarithmic:
                is_new = self.coef[own] == 0
                is_vague[own][is_new] = (design[0, is_new] ** 2).max(axis=1) > information[own][
                    is_new
                ]
        return is_vague

    def _solve(self, matrices: list[np.ndarray], sides: np.ndarray) -> np.ndarray:
        solutions, sides = np.zeros(self.masks.shape), np.broadcast_to(sides, self.masks.shape)
        for solution, own, matrix, side in zip(solutions, self.masks, matrices, sides, strict=True):
            solution[own] = solve(matrix[None], side[None, own])[0]
        return solutions

    def _predictors(self, coef: np.ndarray) -> list[np.ndarray]:
        pairs = zip(self.batch.designs, self.batch.slices, strict=True)
        eta = [coef[:, own] if len(x) == 1 else coef[:, own] @ x for [x], own in pairs]
        return self.likelihood.with_offset(eta)

    def _project(self, score: Iterable[np.ndarray]) -> np.ndarray:
        return np.hstack([v @ x.T for [x], v in zip(self.batch.designs, score, strict=True)])
