"""Generalised linear models and estimating equations."""

from typing import Any, ClassVar

import numpy as np

from ...._data.rows import Rows
from .base import REPORTING_ONLY, Kind, Options, families


class Generalised(Kind):
    fit_defaults: ClassVar[Options] = {}
    optimiser: ClassVar[Options] = {"atol": 1e-11, "rtol": 1e-12}
    takes_weights = True
    takes_offset = True

    @property
    def family(self) -> Any:
        return self.model_params.get("family") or families().Gaussian()

    @property
    def maximum_likelihood(self) -> bool:
        return self.family_name != "Tweedie"

    def check_target(self, y: np.ndarray) -> None:
        super().check_target(y)
        if not self.fixed_scale and y.min() == y.max():
            raise ValueError(f"y is constant, so {self.name} cannot estimate its scale.")

    def arguments(self, rows: Rows) -> Options:
        weights = {} if rows.sample_weight is None else {"freq_weights": rows.sample_weight}
        return super().arguments(rows) | weights

    def deviance(self, results: Any, rows: Rows) -> float:
        # R estimates the scale from the deviance, and statsmodels from Pearson's chi-square.
        scale = 1.0 if self.fixed_scale else results.deviance / rows.total_weight
        model, scale = results.model, max(scale, np.finfo(float).tiny)
        return -2 * self.family.loglike(rows.y, results.mu, model.var_weights, rows.weights, scale)

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params) + (not self.fixed_scale)


class EstimatingEquations(Generalised):
    optimiser: ClassVar[Options] = {}
    takes_groups = True
    takes_weights = False

    @property
    def maximum_likelihood(self) -> bool:
        return False

    def count_parameters(self, results: Any) -> int:
        return np.size(results.params)


def as_weighted_glm(kind: Kind) -> Generalised | None:
    """The same model in a form that takes any frequency weights, if there is one."""
    if kind.family is None or kind.takes_groups:
        return None
    from statsmodels.genmod.generalized_linear_model import GLM

    model_params = {"family": kind.family}
    if "weights" in kind.model_params:  # Those of WLS are precisions.
        model_params["var_weights"] = kind.model_params["weights"]
    reporting = {name: kind.fit_params[name] for name in kind.fit_params.keys() & REPORTING_ONLY}
    return Generalised(GLM, model_params, reporting)
