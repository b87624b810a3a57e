"""What the GLMs on one set of rows share."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..._models.families import Binomial, Gamma, GLMFamily, Poisson
from ..._numerics import Moments
from ..linear.solver import LinearSolver

KERNELS: dict[type[GLMFamily], int] = {Binomial: 0, Poisson: 1, Gamma: 2}
"""The families that have a compiled loop, with its number in `rows.py`."""
_RANGES: dict[type[GLMFamily], Callable[[np.ndarray], tuple]] = {
    Binomial: lambda y: (y.sum(axis=0) - 1, y),
    Poisson: lambda y: (-np.inf, y),
    Gamma: lambda y: (-1.0, np.inf),
}
"""Those that also have a `dual_deviance`, with the range of their residuals. Any other family is
bounded by fits alone."""
_LEAST_MEAN = 1e-10
"""It keeps the intercepts finite where y is all zero or all one."""


class GLMData(NamedTuple):
    """There are q linear predictors and n rows. Column 0 is the intercept's."""

    family: int
    responses: np.ndarray
    """(q, n): y, or an indicator of each class but the first."""
    logs: np.ndarray
    weights: np.ndarray
    """Zero for the rows that are held out."""
    offset: np.ndarray
    penalty: np.ndarray
    """Each column's ridge weight."""
    coupling: np.ndarray
    """(q, q): the quadratic form in one column's coefficients that is penalised."""
    intercepts: np.ndarray
    """Of the model with no columns, or near them."""
    unit: float
    """The mean weight of a row in use, which is the scale of tolerances on the deviance."""
    has_dual: bool
    lowest: np.ndarray
    highest: np.ndarray
    """Each of a row's residuals is at most `highest` (q, n), and their sum at least `lowest`."""
    ceiling: float = np.inf
    """No fit starts from coefficients with a greater deviance."""

    @classmethod
    def of(cls, solver: LinearSolver, moments: Moments) -> Self:
        """On the rows of `moments`, with the penalty for its standardised columns."""
        model, rows, y, q = solver.model, solver.rows, solver.y, solver.n_predictors
        family, weights, used = model.family, moments.weights.astype(float), moments.rows
        if model.class_weight is not None:
            weights[used] *= compute_sample_weight(model.class_weight, rows.y[used])
        responses = (y == np.arange(1, q + 1)[:, None] if family.has_classes else y[None]) * 1.0
        offset = np.zeros(len(y)) if rows.offset is None else np.array(rows.offset, float)
        means = np.maximum(responses @ weights / weights.sum(), _LEAST_MEAN)
        if q > 1:
            intercepts = np.log(means / max(1 - means.sum(), _LEAST_MEAN))
        else:
            intercepts = family.link(
                np.minimum(means, 1 - _LEAST_MEAN) if family.has_classes else means
            )
        lowest, highest = _RANGES.get(type(family), lambda _: (-np.inf, np.inf))(responses)
        return cls(
            KERNELS.get(type(family), -1),
            responses,
            np.log(np.where(y > 0, y, 1)),
            weights,
            offset,
            np.append(0.0, solver.penalty(moments)[: moments.p]),
            # scikit-learn penalises a coefficient for every class, and they sum to zero.
            np.eye(q) - (q > 1) / (q + 1),
            model.intercept * (intercepts - offset @ weights / weights.sum()),
            float(weights[used].mean()),
            type(family) in _RANGES,
            np.where(weights > 0, lowest, 0.0) * weights,
            np.where(weights > 0, highest, np.zeros_like(responses)) * weights,
        )
