"""The classes of statsmodels that model one of several outcomes, or Poisson counts."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from ...._data.rows import Rows
from ..likelihoods.softmax import SoftmaxLikelihood, class_predictors
from ..newton import maximise
from .base import Estimate, Kind, Options, ancestry, families, is_separated, is_theirs
from .generalised import as_weighted_glm


class Discrete(Kind):
    """A GLM under another name."""

    # Under separation, statsmodels' default of Newton's method loses its Hessian and raises.
    optimiser: ClassVar[Options] = {"method": "bfgs"}
    takes_offset = True

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        glm = as_weighted_glm(self)
        return super().estimate(exog, rows) if glm is None else glm.estimate(exog, rows)


class Binary(Discrete):
    """Logit and Probit."""

    @property
    def family(self) -> Any:
        is_probit = "Probit" in ancestry(self.model)
        return families().Binomial(families().links.Probit() if is_probit else None)


class PoissonCounts(Discrete):
    """Poisson regression."""

    @property
    def family(self) -> Any:
        return families().Poisson()


class Multinomial(Kind):
    """Logistic regression with more than two classes."""

    optimiser: ClassVar[Options] = Discrete.optimiser

    @property
    def is_classifier(self) -> bool:
        return True

    def estimate(self, exog: np.ndarray, rows: Rows) -> Estimate:
        if not is_theirs(self.model):
            return super().estimate(exog, rows)
        likelihood = SoftmaxLikelihood(exog, rows.y.astype(np.intp))
        best = maximise(likelihood, np.zeros(exog.shape[1] * int(rows.y.max())), self.max_iter)
        params = best.params.reshape(-1, exog.shape[1]).T
        separated = is_separated(likelihood, best, len(exog))
        return Estimate(params, -2 * best.value, best.converged, separated=separated)

    def predict(self, fit: Estimate, exog: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        if fit.model is not None:
            return super().predict(fit, exog, offset)
        return softmax(class_predictors(exog, fit.params.T), axis=1)
