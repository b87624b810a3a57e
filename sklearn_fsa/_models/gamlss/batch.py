"""Several models stacked in arrays of one shape, so that each NumPy call serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from .basis import Basis, Span
from .family import Information
from .likelihood import Predictors


@dataclass(frozen=True)
class Batch:
    """A model with fewer columns than the widest is padded with columns of zeros.

    A vector of coefficients holds each parameter's in turn, at `slices`.
    """

    designs: list[np.ndarray]
    """For each parameter, an array of shape (models, columns, rows)."""
    slices: list[slice]
    penalties: np.ndarray
    """Diagonals of shape (models, penalties, coefficients), zero where a model lacks the smooth."""
    is_random: np.ndarray
    """Whether each of each model's coefficients is a random intercept."""

    @classmethod
    def stack(cls, basis: Basis, models: Sequence[Sequence[Span]]) -> Self:
        designs, penalties, is_random = [], [], []
        for spans in zip(*models, strict=True):
            rows = np.full((len(spans), max(len(span.rows) for span in spans)), basis.zeros)
            for padded, span in zip(rows, spans, strict=True):
                padded[: len(span.rows)] = span.rows
            designs.append(basis.values[rows])
            for design, (own, mixing) in zip(designs[-1], spans, strict=True):
                if mixing is not None:
                    design[: len(own)] = mixing.T @ design[: len(own)]
            is_random.append(basis.is_random[rows])
            diagonals = basis.penalties[:, rows]
            penalties.append(diagonals[diagonals.any(axis=(1, 2))].swapaxes(0, 1))
        slices = _slices([design.shape[1] for design in designs])
        places = _slices([penalty.shape[1] for penalty in penalties])
        joined = np.zeros((len(models), places[-1].stop, slices[-1].stop))
        for penalty, place, columns in zip(penalties, places, slices, strict=True):
            joined[:, place, columns] = penalty
        return cls(designs, slices, joined, np.hstack(is_random))

    def __getitem__(self, models: np.ndarray) -> Self:
        designs = [design[models] for design in self.designs]
        return type(self)(designs, self.slices, self.penalties[models], self.is_random[models])

    @property
    def has_smooths(self) -> Any:
        return self.penalties.any(axis=(1, 2))

    def pad(self, models: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Join each model's leading coefficients for each parameter. The rest are zero."""
        padded = np.zeros((len(models), self.slices[-1].stop))
        for row, model in zip(padded, models, strict=True):
            for place, coef in zip(self.slices, model, strict=True):
                row[place][: len(coef)] = coef[: place.stop - place.start]
        return padded

    def place_of(self, parameters: range) -> slice:
        """Where the coefficients of these parameters are."""
        return slice(self.slices[parameters[0]].start, self.slices[parameters[-1]].stop)

    def predictor(self, coef: np.ndarray, k: int) -> np.ndarray:
        """Without the offset. A lone intercept stays one number, which spares special functions."""
        design, own = self.designs[k], coef[:, self.slices[k]]
        return own if design.shape[1] == 1 else (own[:, None] @ design)[:, 0]

    def predictors(self, coef: np.ndarray) -> list[np.ndarray]:
        """Each parameter's `predictor`."""
        return [self.predictor(coef, k) for k in range(len(self.designs))]

    def project(self, values: Predictors) -> np.ndarray:
        """X'v, where each parameter has its own X and v."""
        sums = [design @ v[..., None] for design, v in zip(self.designs, values, strict=True)]
        return np.concatenate(sums, axis=1)[..., 0]

    def gram(self, information: Information, parameters: range) -> np.ndarray:
        """X'WX for the coefficients of these parameters."""
        size = self.slices[parameters[-1]].stop
        gram = np.zeros((len(self.penalties), size, size))
        for pair, weights in information.items():
            if pair[0] in parameters and pair[1] in parameters:
                j, k = sorted(pair, key=lambda each: self.designs[each].shape[1])
                block = (self.designs[j] * weights[..., None, :]) @ self.designs[k].swapaxes(1, 2)
                gram[:, self.slices[j], self.slices[k]] = block
                gram[:, self.slices[k], self.slices[j]] = block.swapaxes(1, 2)
        own = self.place_of(parameters)
        return gram[:, own, own]


def _slices(widths: list[int]) -> list[slice]:
    return [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]
