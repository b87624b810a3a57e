"""The slow work, which runs outside the server's thread."""

import logging
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pandas as pd

from .. import Watcher, selection_stability
from ._choices import Choices, Recipe
from ._table import TypedSheet

T = TypeVar("T")

STABILITY = {"n_resamples": 100, "random_state": 0}

_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


@dataclass
class Attempt(Generic[T]):
    """The value of some work, or else why it failed, and the warnings that it gave."""

    value: T | None = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)


def route_warnings() -> None:
    """Send each warning to the `Attempt` of its thread. `catch_warnings` would mix threads up."""
    show = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        heard = _heard.get()
        if heard is None or not issubclass(category, UserWarning):
            show(message, category, *where, **more)
        elif str(message) not in heard:
            heard.append(str(message))

    warnings.showwarning = route
    warnings.simplefilter("always", UserWarning)


def attempt(work: Callable[[], T], watcher: Watcher | None = None) -> Attempt[T]:
    """Do `work`, and turn any error into a sentence for the page."""
    result: Attempt[T] = Attempt()
    token = _heard.set(result.warnings)
    try:
        with watcher or Watcher():
            result.value = work()
    except ValueError as error:
        result.error = str(error)
    except Exception as error:
        logging.getLogger(__name__).exception("An unexpected error")
        result.error = f"An unexpected {type(error).__name__} occurred. The terminal has details."
    finally:
        _heard.reset(token)
    return result


@dataclass(frozen=True)
class Analysis:
    """Choices, with the data that they were made on. Later ones do not change it."""

    typed: TypedSheet
    choices: Choices
    X: pd.DataFrame
    y: pd.Series
    call: Recipe
    estimator: Any

    @classmethod
    def prepare(cls, typed: TypedSheet, choices: Choices) -> "Analysis":
        X, y = choices.rows(typed.frame())
        choices.check(X, y)
        call = choices.estimator(X)
        return cls(typed, choices, X, y, call, call.make())

    def fit(self) -> "Analysis":
        self.estimator.fit(self.X, self.y)
        return self

    def stability(self) -> Any:
        return selection_stability(self.estimator, self.X, self.y, **STABILITY)
