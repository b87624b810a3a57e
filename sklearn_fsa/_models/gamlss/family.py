"""What the fitter needs to know of a distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

Information: TypeAlias = dict[tuple[int, int], Any]
"""The upper triangle of a symmetric matrix for each row. Entries that are left out are zero."""


@dataclass(frozen=True)
class Support:
    description: str
    contains: Callable[[np.ndarray], np.ndarray]
    is_discrete: bool = False


REAL = Support("any number", np.isfinite)
POSITIVE = Support("above 0", lambda y: y > 0)
UNIT = Support("between 0 and 1, both excluded", lambda y: (y > 0) & (y < 1))
COUNT = Support("a whole number from 0 up", lambda y: (y >= 0) & (y == np.floor(y)), True)
BINARY = Support("0 or 1", lambda y: (y == 0) | (y == 1), True)
_SUPPORTS = {"real": REAL, "positive": POSITIVE, "unit": UNIT, "count": COUNT, "binary": BINARY}


class Family(ABC):
    """A distribution for `GAMLSSRegressor`. Subclass it to add your own.

    Each method takes one argument for each parameter, in the order of `links`. Arguments are
    arrays that broadcast against one another. Derivatives are with respect to the parameters,
    and the fitter applies the links.

    Attributes
    ----------
    links : dict
        The name of each parameter's default link, such as ``{"mu": "log", "sigma": "log"}``.
    support : {"real", "positive", "unit", "count", "binary"}
        The values that y may take.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from sklearn_fsa import Family, GAMLSSRegressor
    >>> class Exponential(Family):
    ...     links = {"mu": "log"}
    ...     support = "positive"
    ...     def start(self, mean, sd): return (mean,)
    ...     def log_density(self, y, mu): return -np.log(mu) - y / mu
    ...     def score(self, y, mu): return ((y - mu) / mu**2,)
    ...     def information(self, mu): return {(0, 0): 1 / mu**2}
    ...     def distribution(self, mu): return stats.expon(scale=mu)
    >>> model = GAMLSSRegressor(Exponential()).fit([[0], [0], [1], [1]], [1, 3, 4, 8])
    >>> model.predict([[0], [1]]).round(3)
    array([2., 6.])
    """

    links: ClassVar[dict[str, str]]
    support: ClassVar[str] = "real"

    reach: ClassVar[tuple[float, ...]] = (30.0, 20.0, 12.0, 12.0)
    """How far a log or logit predictor may move from its start.

    An estimate can be infinite, as the degrees of freedom of a t are for normal data. These limits
    are where the likelihood has stopped changing, and before rounding takes over.
    """

    @abstractmethod
    def start(self, mean: float, sd: float) -> tuple[float, ...]:
        """Rough values of the parameters, from the mean and standard deviation of y."""

    @abstractmethod
    def log_density(self, y: Any, *parameters: Any) -> Any:
        """The log of the density or probability of y."""

    @abstractmethod
    def score(self, y: Any, *parameters: Any) -> tuple[Any, ...]:
        """The derivative of `log_density` with respect to each parameter."""

    @abstractmethod
    def information(self, *parameters: Any) -> Information:
        """Fisher's information, or a positive definite approximation, as ``{(j, k): value}``.

        Give the entries with j <= k that are not zero.
        """

    @abstractmethod
    def distribution(self, *parameters: Any) -> Any:
        """An object with the `mean`, `cdf` and `ppf` of a frozen SciPy distribution."""

    def observed_information(
        self, y: Any, score: Any, expected: Information, *parameters: Any
    ) -> Information:
        """Minus the derivatives of `score`, given it and `information`. Optional, for speed.

        Where ``(k, k)`` is left out, the fitter finds every ``(j, k)`` by differences.
        """
        return {}

    def mean(self, *parameters: Any) -> Any:
        """The expected value of y."""
        return self.distribution(*parameters).mean()

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def is_discrete(self) -> bool:
        return _SUPPORTS[self.support].is_discrete

    def check_support(self, y: np.ndarray) -> None:
        """Raise if the distribution cannot produce these values."""
        support = _SUPPORTS[self.support]
        if len(outside := y[~support.contains(y)]):
            raise ValueError(
                f"y is outside the support of the {self.name} family in {len(outside)} rows, such "
                f"as {outside[0]:g}: it must be {support.description}. Choose another family, or "
                "transform y."
            )

    def __repr__(self) -> str:
        return f"{self.name}()"


def stats() -> Any:
    """`scipy.stats`, which is slow to import and which no fit needs."""
    import scipy.stats

    return scipy.stats
