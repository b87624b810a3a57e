"""A piece of an exact search that can be done a step at a time."""

from typing import Protocol

from ..._data.subsets import Box
from ..._engines.base import Engine
from .top_list import TopList


class Walk(Protocol):
    travels: bool
    """Whether it is small enough to go to another process, in place of its boxes."""

    def step(self, engine: Engine, top: TopList) -> "list[Box | Walk]":
        """Offer `top` some subsets. Return what is left, which may include this walk."""

    def boxes(self) -> list[Box]:
        """What is left, in a form that can be stored or sent."""

    def divide(self, n_parts: int) -> "list[Box | Walk]":
        """What is left, in pieces for about so many workers."""
