"""Links between a parameter of a distribution and its predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Link:
    """A link, with the first two derivatives of its inverse."""

    name: str
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any, Any], Any]
    """The derivative of `inverse`, given the predictor and the parameter."""
    bend: Callable[[Any, Any], Any]
    """The second derivative of `inverse` over the first."""
    is_logarithmic: bool = False
    """Whether the predictor has no units, and is infinite at the edge of the parameter's range."""

    def __reduce__(self) -> tuple[Any, ...]:
        return get_link, (self.name,)


_LINKS = {
    link.name: link
    for link in [
        Link("identity", np.positive, np.positive, lambda eta, _: 1.0, lambda eta, _: 0.0),
        Link("log", np.log, np.exp, lambda _, theta: theta, lambda eta, _: 1.0, True),
        Link(
            "logit",
            special.logit,
            special.expit,
            lambda _, theta: theta * (1 - theta),
            lambda _, theta: 1 - 2 * theta,
            True,
        ),
        Link("sqrt", np.sqrt, np.square, lambda eta, _: 2 * eta, lambda eta, _: 1 / eta),
        Link(
            "inverse",
            np.reciprocal,
            np.reciprocal,
            lambda _, theta: -(theta**2),
            lambda _, theta: -2 * theta,
        ),
    ]
}


def get_link(name: str) -> Link:
    """The link of this name."""
    if name not in _LINKS:
        raise ValueError(f"Unknown link {name!r}. Choose from {', '.join(map(repr, _LINKS))}.")
    return _LINKS[name]
