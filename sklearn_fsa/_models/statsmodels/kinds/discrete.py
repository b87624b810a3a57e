"""Models of classes and counts."""

from typing import Any, ClassVar

import numpy as np

from ...._data.rows import Rows
from .base import Kind, Options, ancestry, families


class Discrete(Kind):
    fit_defaults: ClassVar[Options] = {"disp": False, "maxiter": 100}

    def fit(self, exog: Any, rows: Rows, **options: Any) -> Any:
        try:
            return super().fit(exog, rows, **options)
        except np.linalg.LinAlgError:  # Under separation, Newton's method loses its Hessian.
            return super().fit(exog, rows, **options, method="bfgs", gtol=1e-12, maxiter=500)


class Binary(Discrete):
    takes_offset = True

    @property
    def family(self) -> Any:
        is_probit = "Probit" in ancestry(self.model)
        return families().Binomial(families().links.Probit() if is_probit else None)


class Multinomial(Discrete):
    @property
    def is_classifier(self) -> bool:
        return True


class Poisson(Discrete):
    takes_offset = True

    @property
    def family(self) -> Any:
        return families().Poisson()


class Counts(Kind):
    """Overdispersed, zero-inflated and truncated counts."""

    optimiser: ClassVar[Options] = {"gtol": 1e-6}
    takes_offset = True

    def check_target(self, y: np.ndarray) -> None:
        if y.min() < 0:
            raise ValueError(f"{self.name} needs counts, but y has {y.min():g}.")

    def score(self, rows: Rows, predicted: np.ndarray) -> float:
        return Poisson(self.model, {}, {}).score(rows, predicted)
