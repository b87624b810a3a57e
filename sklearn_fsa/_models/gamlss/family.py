"""What the fitter needs to know of a distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy.special import ndtr

Information: TypeAlias = dict[tuple[int, int], Any]
"""The upper triangle of a symmetric matrix for each row. Entries that are left out are zero."""

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


@dataclass(frozen=True)
class Support:
    """The values that y may take."""

    description: str
    contains: Callable[[np.ndarray], np.ndarray]
    is_discrete: bool = False
    atoms: tuple[float, ...] = ()
    """In a continuous support, the values that have a probability of their own."""


SUPPORTS = {
    "real": Support("any number", np.isfinite),
    "positive": Support("above 0", lambda y: y > 0),
    "unit": Support("between 0 and 1, both excluded", lambda y: (y > 0) & (y < 1)),
    "nonnegative": Support("0 or more", lambda y: y >= 0, atoms=(0,)),
    "closed_unit": Support("from 0 to 1", lambda y: (y >= 0) & (y <= 1), atoms=(0, 1)),
    "count": Support("a whole number from 0 up", lambda y: (y >= 0) & (y == np.floor(y)), True),
    "binary": Support(
        "0 or 1 with any counts as weights, or two columns of successes and failures",
        lambda y: (y == 0) | (y == 1),
        True,
    ),
}


class Family(ABC):
    """A distribution for `GAMLSSRegressor`. Subclass it to add your own.

    Each method takes one argument for each parameter, in the order of `links`. Arguments are
    arrays that broadcast against one another. Derivatives are with respect to the parameters,
    and the fitter applies the links.

    Attributes
    ----------
    links : dict
        The name of each parameter's default link, such as ``{"mu": "log", "sigma": "log"}``.
    support : {"real", "positive", "unit", "nonnegative", "closed_unit", "count", "binary"}
        The values that y may take. In "nonnegative" and "closed_unit", the ends have
        probabilities of their own.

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
    def distribution(self, *parameters: Any) -> Any:
        """An object with the `mean`, `cdf` and `ppf` of a frozen SciPy distribution."""

    def information(self, *parameters: Any) -> Information:
        """Fisher's information, or a positive definite approximation, as ``{(j, k): value}``.

        Give the entries with j <= k that are not zero. Optional, for speed: the default averages
        the products of `score` over quantiles, by Gauss-Hermite quadrature.
        """
        distribution = self.distribution(*parameters)
        entries: Information = {}
        for level, weight in zip(ndtr(_NODES), _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True):
            score = self.score(distribution.ppf(level), *parameters)
            for j, k in combinations_with_replacement(range(len(score)), 2):
                entries[j, k] = entries.get((j, k), 0.0) + weight * score[j] * score[k]
        return entries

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
        """The abbreviation that messages use."""
        return type(self).__name__

    @property
    def is_discrete(self) -> bool:
        """Whether y takes only whole numbers."""
        return SUPPORTS[self.support].is_discrete

    def point_mass(self, y: np.ndarray, *parameters: Any) -> np.ndarray:
        """The probability of exactly y, which is 0 where the distribution is continuous."""
        is_atom = self.is_discrete | np.isin(y, SUPPORTS[self.support].atoms)
        return np.exp(np.where(is_atom, self.log_density(y, *parameters), -np.inf))

    def read(self, y: np.ndarray) -> tuple["Family", np.ndarray]:
        """Check the target. Return the family of its rows, and the y that its methods take."""
        if y.ndim != 1:
            raise ValueError(
                f"y must have one column for the {self.name} family, but its shape is {y.shape}. "
                "For successes and failures, use the family 'BI' or 'BB'."
            )
        self._check_support(y, self.support)
        return self, y

    def on_scale_of_mean(self, y: np.ndarray) -> np.ndarray:
        """What `mean` predicts: y itself, unless it counts successes out of several trials."""
        return y

    def _check_support(self, y: np.ndarray, name: str) -> None:
        support = SUPPORTS[name]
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
