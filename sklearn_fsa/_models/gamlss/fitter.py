"""Fit many models on one basis at once, by penalised maximum likelihood."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import block_diag

from .basis import Basis, Columns, Span
from .batch import Batch
from .descent import TOLERANCE, Descent
from .likelihood import Likelihood
from .linalg import invert, penalise

Model: TypeAlias = tuple[Columns, ...]
"""The columns of each parameter's predictor."""

_BATCH_CELLS = 2**19  # Of the stacked designs. Larger batches fall out of the processor's cache.
_MAX_WARM_UP = 50
_PATIENCE = 8  # Iterations, after which a collapse is taken to be for good.


class Fit(NamedTuple):
    """A fitted model. Each list has an entry for each parameter."""

    rows: list[np.ndarray]
    """The rows of `Basis.values` that were fitted, the constant first."""
    coef: list[np.ndarray]
    shrinkage: list[np.ndarray]
    """The diagonal penalty on `coef`."""
    coef_df: list[np.ndarray]
    deviance: float
    df: float
    n_iter: int
    converged: bool
    collapsed: bool
    separated: bool
    exact: bool
    """Whether it fits every row. As under separation, the deviance is then at its limit."""

    @property
    def is_regular(self) -> bool:
        """Whether it is at a maximum of the likelihood."""
        return self.converged and not (self.separated or self.exact)


class Fitter:
    """Newton's method with step halving, on one parameter at a time ("rs") or on all ("cg")."""

    def __init__(self, likelihood: Likelihood, basis: Basis, method: str, max_iter: int) -> None:
        self.likelihood, self.basis, self.max_iter = likelihood, basis, max_iter
        self._all = range(len(likelihood.response.links))
        self._cycle = [self._all[k : k + 1] for k in self._all]
        self._blocks = self._cycle if method == "rs" else [self._all]

    def spans(self, models: Sequence[Model]) -> list[list[Span]]:
        found = {columns: self.basis.span(columns) for columns in {c for m in models for c in m}}
        return [[found[columns] for columns in model] for model in models]

    def fit(self, models: Sequence[Model]) -> list[Fit]:
        """Fit each model from a fresh start."""
        spans = self.spans(models)
        width = max((sum(len(span.rows) for span in model) for model in spans), default=1)
        size = max(1, _BATCH_CELLS // (width * len(self.likelihood.y)))
        fits: dict[int, Fit] = {}
        with np.errstate(all="ignore"):  # A step too far has an infinite deviance, and is halved.
            for numbers in np.split(np.arange(len(spans)), range(size, len(spans), size)):
                fits.update(self._fit(spans, numbers) if spans else ())
        return [fits[number] for number in range(len(models))]

    def covariance(self, model: Model, fit: Fit) -> np.ndarray:
        """The inverse of the penalised expected information on the coefficients of `fit`."""
        spans = [self.basis.span(columns) for columns in model]
        with np.errstate(all="ignore"):
            derivatives = self.likelihood.derivatives(self._predictors(fit), observed=False)
            gram = Batch.stack(self.basis, [spans]).gram(derivatives.expected, self._all)
        mixing = block_diag(*(np.eye(len(rows)) if mix is None else mix for rows, mix in spans))
        return mixing @ invert(penalise(gram, np.concatenate(fit.shrinkage)))[0] @ mixing.T

    def _fit(self, spans: list[list[Span]], numbers: np.ndarray) -> Iterator[tuple[int, Fit]]:
        descent = self._start(Batch.stack(self.basis, [spans[i] for i in numbers]))
        last_gain = np.zeros(len(numbers))
        for n_iter in range(1, self.max_iter + 1):
            is_settled, gain, promise = self._iterate(descent, smooths=n_iter > 1)
            # If the gains go on shrinking at this rate, gain**2 / (last_gain - gain) is left.
            is_close = (gain < 1e-4) & (gain**2 < TOLERANCE * (last_gain - gain))
            is_done = is_settled & (is_close | (gain < TOLERANCE))
            leaves, last_gain = is_done | (n_iter == self.max_iter), gain
            if n_iter > _PATIENCE:
                leaves |= self.likelihood.is_collapsed(descent.predictors())
            if leaves.any():
                done, converged = numbers[leaves].tolist(), (is_done & (promise < 0.01))[leaves]
                found = _collect(descent[leaves], [spans[i] for i in done], n_iter, converged)
                yield from zip(done, found, strict=True)
            if not (stays := ~leaves).any():
                break
            if not stays.all():
                descent, numbers, last_gain = descent[stays], numbers[stays], gain[stays]

    def _start(self, batch: Batch) -> Descent:
        eta = self.likelihood.constant_predictors()
        gram = batch.gram(self.likelihood.derivatives(eta, observed=False).expected, self._all)
        descent = Descent.start(self.likelihood, batch, gram)
        self._warm_up(descent)
        return descent

    def _warm_up(self, descent: Descent) -> None:
        """Fit the location and then the scale roughly, or a shape would stand in for them."""
        for n_free in range(1, min(len(self._all), 3)):
            for _ in range(_MAX_WARM_UP):
                blocks = self._cycle[:n_free]
                gains = [descent.step(descent.derivatives(observed=False), b)[0] for b in blocks]
                if np.max(gains) < 1:
                    break

    def _iterate(self, descent: Descent, *, smooths: bool) -> tuple[np.ndarray, ...]:
        """One cycle: whether smoothness had settled, the objective's fall, and its promise."""
        is_settled = ~descent.batch.has_smooths
        gain, promise = outcome = np.zeros((2, len(is_settled)))
        for block in self._blocks:
            derivatives = descent.derivatives()
            if smooths and block is self._blocks[0] and not is_settled.all():
                is_settled = descent.smooth(derivatives)
            outcome += descent.step(derivatives, block)
        return is_settled, gain, promise

    def _predictors(self, fit: Fit) -> list[np.ndarray]:
        pairs = zip(fit.coef, fit.rows, strict=True)
        eta = [coef[None] @ self.basis.values[rows] for coef, rows in pairs]
        return self.likelihood.with_offset(eta)


def _collect(
    descent: Descent, spans: list[list[Span]], n_iter: int, converged: np.ndarray
) -> Iterator[Fit]:
    collapsed = descent.likelihood.is_collapsed(descent.predictors())
    exact = np.broadcast_to(descent.likelihood.is_exact(descent.predictors()), len(spans))
    converged = converged | exact
    separated = descent.is_separated()
    df = np.ones(descent.coef.shape)
    if descent.shrinkage.any():
        covariance = invert(descent.information(descent.derivatives(observed=False)))
        df = descent.smoothing.df(descent.batch.penalties, descent.coef, covariance)
    for i, model in enumerate(spans):
        coef, shrinkage, coef_df = [], [], []
        for (rows, mixing), padded in zip(model, descent.batch.slices, strict=True):
            own = slice(padded.start, padded.start + len(rows))
            coef.append(descent.coef[i, own] if mixing is None else mixing @ descent.coef[i, own])
            shrinkage.append(descent.shrinkage[i, own])
            coef_df.append(df[i, own])
        yield Fit(
            [span.rows for span in model],
            coef,
            shrinkage,
            coef_df,
            deviance=float(descent.deviance[i]),
            df=float(sum(each.sum() for each in coef_df)),
            n_iter=n_iter,
            converged=bool(converged[i] and not collapsed[i]),
            collapsed=bool(collapsed[i]),
            separated=bool(separated[i]),
            exact=bool(exact[i]),
        )
