"""Fit many models on one basis at once, by penalised maximum likelihood."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress, groupby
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

Spans: TypeAlias = dict[Columns, Span]
Starts: TypeAlias = dict[Model, list[np.ndarray] | None]
"""Each model's first coefficients, for each parameter. None is the constant model."""

_BATCH_CELLS = 2**17  # Of the stacked designs. Larger batches fall out of the processor's cache.
_MAX_WARM_UP = 50
_MOST_CYCLES = 20  # Where more are needed the parameters are correlated, and joint steps take over.
_ROUGH = 10.0  # A fall in the deviance after which Newton's method can take over.
_SMALL_GAIN = 1e-4  # Above it, the ratio of two gains says little of the next.
_STATIONARY = 0.01  # The largest Newton decrement at which a fit that gains no more has converged.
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
        self._n_cycles = _MOST_CYCLES if method == "rs" else 0

    def fit(self, models: Sequence[Model]) -> list[Fit]:
        """Fit each model. Its start and its steps do not depend on the other models."""
        with np.errstate(all="ignore"):  # A step too far has an infinite deviance, and is halved.
            spans = {columns: self.basis.span(columns) for m in [((),), *models] for columns in m}
            fits: dict[Model, Fit] = {}
            starts = self._starts(models, spans, min(len(self._all) - 1, 2))
            for some, descent in self._descents(starts, spans):
                fits.update(self._fit(some, descent, spans))
        return [fits[model] for model in models]

    def covariance(self, model: Model, fit: Fit) -> np.ndarray:
        """The inverse of the penalised observed information on the coefficients of `fit`.

        Away from a maximum that may not be positive definite, and the expected one stands in.
        """
        spans = [self.basis.span(columns) for columns in model]
        batch, shrinkage = Batch.stack(self.basis, [spans]), np.concatenate(fit.shrinkage)
        with np.errstate(all="ignore"):
            derivatives = self.likelihood.derivatives(self._predictors(fit))
            for information in (derivatives.observed, derivatives.expected):
                [inverse] = invert(penalise(batch.gram(information, self._all), shrinkage))
                if not np.isnan(inverse).any():
                    break
        mixing = block_diag(*(np.eye(len(rows)) if mix is None else mix for rows, mix in spans))
        return mixing @ inverse @ mixing.T

    def _starts(self, models: Sequence[Model], spans: Spans, n_free: int) -> Starts:
        """Fit the location and then the scale roughly, or a shape would stand in for them.

        Only the first `n_free` parameters have their columns, so many models share one such fit.
        """
        if not n_free:
            return dict.fromkeys(models)
        simpler = {model: model[:n_free] + ((),) * (len(model) - n_free) for model in models}
        rough: Starts = {}
        earlier = self._starts(list(dict.fromkeys(simpler.values())), spans, n_free - 1)
        for some, descent in self._descents(earlier, spans):
            rough.update(zip(some, self._warm_up(descent), strict=True))
        return {model: rough[simpler[model]] for model in models}

    def _descents(self, starts: Starts, spans: Spans) -> Iterator[tuple[list[Model], Descent]]:
        """Batches of models with like shapes, at their starts."""
        shapes = {model: [len(spans[columns].rows) for columns in model] for model in starts}

        def kind(model: Model) -> list[bool]:
            return [width > 1 for width in shapes[model][1:]]

        for _, group in groupby(sorted(starts, key=lambda m: (kind(m), shapes[m])), kind):
            models = list(group)
            cells = max(sum(shapes[model]) for model in models) * len(self.likelihood.y)
            n_batches = min(math.ceil(len(models) * cells / _BATCH_CELLS), len(models))
            for numbers in np.array_split(np.arange(len(models)), n_batches):
                some = [models[number] for number in numbers]
                batch = Batch.stack(self.basis, [[spans[c] for c in model] for model in some])
                known = [start for model in some if (start := starts[model]) is not None]
                coef = batch.pad(known) if known else None
                yield some, Descent.start(self.likelihood, batch, coef)

    def _warm_up(self, descent: Descent) -> list[list[np.ndarray]]:
        """The coefficients after Fisher scoring on the location and the scale has slowed."""
        coef, moving = descent.coef.copy(), np.arange(len(descent.coef))
        for _ in range(_MAX_WARM_UP):
            gain = descent.step(descent.derivatives(observed=False), self._all[:2])[0]
            coef[moving] = descent.coef
            if not (stays := gain > _ROUGH).any():
                break
            if not stays.all():
                descent, moving = descent[stays], moving[stays]
        return [[each[place] for place in descent.batch.slices] for each in coef]

    def _fit(
        self, models: list[Model], descent: Descent, spans: Spans
    ) -> Iterator[tuple[Model, Fit]]:
        last_gain = np.zeros(len(models))
        for n_iter in range(1, self.max_iter + 1):
            cycles = n_iter <= self._n_cycles
            blocks = [range(k, k + 1) for k in self._all] if cycles else [self._all]
            is_settled, gain, decrement = self._iterate(descent, blocks, is_first=n_iter == 1)
            # What is left, if the gains go on shrinking. Joint steps converge quadratically.
            ratio = gain / last_gain
            left = gain * ratio ** (1 if len(blocks) > 1 else 2)
            is_close = (gain < _SMALL_GAIN) & (left < TOLERANCE * (1 - ratio))
            is_done = is_settled & (is_close | (gain < TOLERANCE))
            leaves, last_gain = is_done | (n_iter == self.max_iter), gain
            if n_iter > _PATIENCE:
                leaves |= self.likelihood.is_collapsed(descent.predictors())
            if not leaves.any():
                continue
            done, converged = list(compress(models, leaves)), is_done & (decrement < _STATIONARY)
            own = [[spans[columns] for columns in model] for model in done]
            ended = descent if leaves.all() else descent[leaves]
            yield from zip(done, _collect(ended, own, n_iter, converged[leaves]), strict=True)
            if not (models := list(compress(models, ~leaves))):
                break
            descent, last_gain = descent[~leaves], gain[~leaves]

    def _iterate(
        self, descent: Descent, blocks: list[range], *, is_first: bool
    ) -> tuple[np.ndarray, ...]:
        """One cycle: whether smoothness had settled, the objective's fall, and the decrement."""
        is_settled = ~descent.batch.has_smooths
        gain, decrement = outcome = np.zeros((2, len(is_settled)))
        for block in blocks:
            # From the start, Newton's step on a scale overshoots, and Fisher's costs less.
            derivatives = descent.derivatives(observed=not is_first)
            if not is_first and block is blocks[0] and not is_settled.all():
                is_settled = descent.smooth(derivatives)
            outcome += descent.step(derivatives, block)
        return is_settled, gain, decrement

    def _predictors(self, fit: Fit) -> list[np.ndarray]:
        pairs = zip(fit.coef, fit.rows, strict=True)
        eta = [coef[None] @ self.basis.values[rows] for coef, rows in pairs]
        return self.likelihood.with_offset(eta)


def _collect(
    descent: Descent, spans: list[list[Span]], n_iter: int, converged: np.ndarray
) -> Iterator[Fit]:
    eta = descent.predictors()
    collapsed, exact = descent.likelihood.is_collapsed(eta), descent.likelihood.is_exact(eta)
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
