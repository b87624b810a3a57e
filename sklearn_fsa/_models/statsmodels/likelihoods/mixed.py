"""The profile likelihood of a linear mixed model with one grouping (Bates et al. 2015)."""

import numpy as np

from ..newton import differentiate


class ProfileLikelihood:
    """The likelihood at its best coefficients and residual variance.

    The parameters fill the lower triangle of L, where LL' is the covariance of a group's random
    effects over the residual variance. A variance of zero is then an ordinary point.
    """

    def __init__(
        self, exog: np.ndarray, y: np.ndarray, effects: np.ndarray, groups: np.ndarray, floor: float
    ) -> None:
        self._n_rows, self._floor = len(y), floor
        self.triangle = np.tril_indices(effects.shape[1])
        codes = np.unique(groups, return_inverse=True)[1]
        table = np.column_stack([exog, y])

        def by_group(columns: np.ndarray) -> np.ndarray:
            sums = np.zeros((codes.max() + 1, effects.shape[1], columns.shape[1]))
            np.add.at(sums, codes, effects[:, :, None] * columns[:, None, :])
            return sums

        # Splitting the columns into their parts within and between groups leaves only sums of
        # positive terms, which keep their digits however large the groups' variance is.
        values, vectors = np.linalg.eigh(by_group(effects))
        is_spanned = values > len(y) * np.finfo(float).eps * values[:, -1:]
        roots = np.sqrt(np.where(is_spanned, values, np.inf))[:, :, None]
        whiten = vectors.transpose(0, 2, 1) / roots
        self._effects, self._between = whiten @ by_group(effects), whiten @ by_group(table)
        slopes = whiten.transpose(0, 2, 1) @ self._between
        within = table - np.einsum("re,rec->rc", effects, slopes[codes])
        self._within = np.linalg.qr(within, mode="r")

    def factor(self, params: np.ndarray) -> np.ndarray:
        factor = np.zeros(self._effects.shape[1:], dtype=params.dtype)
        factor[self.triangle] = params
        return factor

    def solve(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best coefficients, and the log-likelihood there."""
        spread = self._effects @ self.factor(params)
        covariance = np.eye(spread.shape[1]) + spread @ spread.transpose(0, 2, 1)
        between, within = self._between, self._within
        gram = within.T @ within + np.tensordot(
            between, np.linalg.solve(covariance, between), ([0, 1], [0, 1])
        )
        coefficients = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]).real
        mix = np.append(-coefficients, 1.0)
        outside = (between @ mix)[:, :, None]
        squares = np.sum((within @ mix) ** 2) + np.sum(
            outside * np.linalg.solve(covariance, outside)
        )
        variance = (squares if squares.real > self._floor else self._floor) / self._n_rows
        volume = np.log(np.linalg.det(covariance)).sum()
        return coefficients, -(volume + self._n_rows * (np.log(2 * np.pi * variance) + 1)) / 2

    def value(self, params: np.ndarray) -> float:
        try:
            return float(self.solve(params)[1])
        except np.linalg.LinAlgError:
            return -np.inf

    def derivatives(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        units = np.maximum(np.abs(params), 1.0)
        first, second = differentiate(
            lambda *each: self.solve(np.array(each) * units)[1], list(params / units)
        )
        return first / units, -second / np.outer(units, units)
