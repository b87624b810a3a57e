"""Give up on models that are too far behind the best to be worth finishing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .descent import Descent

# Near an optimum each Newton step gains a small share of the last. These leave ample room.
_OPTIMISM = 4.0
_MARGIN = 1.0


def floor(deviance: np.ndarray, promise: np.ndarray) -> np.ndarray:
    """Well below where a descent will end, if its steps promise this much."""
    return deviance - _OPTIMISM * promise - _MARGIN


@dataclass
class Race:
    price: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """What is added to the deviances of the models with these numbers and degrees of freedom."""
    best: float
    """The least deviance plus price that some model is sure to reach."""

    def is_lost(
        self,
        descent: Descent,
        numbers: np.ndarray,
        df: np.ndarray,
        gain: np.ndarray,
        promise: np.ndarray,
    ) -> np.ndarray:
        """Judge only models without smooths, whose last step gained about what it promised."""
        loss = descent.deviance + self.price(numbers, df)
        is_known = ~descent.batch.has_smooths
        is_known &= (np.abs(gain - promise) < promise / 2 + 1e-6) & (promise < 10)
        # A model that is still gaining may be on its way to a collapse, and then cannot win.
        is_sure = (
            is_known & (promise < 0.01) & ~descent.likelihood.is_collapsed(descent.predictors())
        )
        self.best = np.min(loss, initial=self.best, where=is_sure)
        return is_known & (floor(loss, promise) > self.best)
