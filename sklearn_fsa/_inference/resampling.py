"""The spread of a penalised model's coefficients, by Efron's bootstrap."""

import numpy as np
from scipy.special import expit
from sklearn.utils import resample

from .._data.subsets import Subset
from .._data.table import take_rows
from .._models.linear import read_coefficients, steps_of
from .._problem.dataset import Dataset
from .._runtime.quiet import quietly
from .estimates import INTERCEPT, Estimates, Predictors, Scale

_N_RESAMPLES = 100


def bootstrap(data: Dataset, subset: Subset, seed: int = 0) -> Predictors:
    """Refit a subset's model to resampled rows. Each resample keeps the classes' sizes."""
    encoder, generator = data.terms.encoder(subset), np.random.RandomState(seed)
    data = data.complete_for(encoder)
    X, every_row = encoder.for_estimator(data.table), np.arange(len(data.rows.y))

    def fit(rows: np.ndarray) -> np.ndarray:
        fitted = data.fitter(rows).fit(take_rows(X, rows), encoder)
        if (found := read_coefficients(fitted, X.shape[1])) is None:
            raise ValueError(
                f"{type(steps_of(fitted)[-1]).__name__} has no coefficients. Plot its predictions "
                "with InteractionDisplay, or scikit-learn's PartialDependenceDisplay."
            )
        return np.column_stack(found[::-1])

    coefs, classes = fit(every_row), data.target if len(data.classes) else None
    with quietly():
        draws = (
            resample(every_row, random_state=generator, stratify=classes)
            for _ in range(_N_RESAMPLES)
        )
        refits = np.stack(list(map(fit, draws)), axis=-1)
    roots = (refits - refits.mean(axis=-1, keepdims=True)) / np.sqrt(_N_RESAMPLES - 1)
    is_by_class = len(coefs) == len(data.classes)
    labels = data.classes.tolist() if is_by_class else range(len(coefs))
    names, scale = [INTERCEPT, *encoder.names()], _scale(data)
    return {
        label if len(coefs) > 1 else None: Estimates(encoder, names, coef, root, scale)
        for label, coef, root in zip(labels, coefs, roots, strict=True)
    }


def _scale(data: Dataset) -> Scale:
    if len(data.classes) > 2 or data.model.linear is None:
        return Scale("linear predictor")
    if len(data.classes):
        return Scale("probability", expit)
    return Scale("mean", data.model.linear.family.inverse_link)
