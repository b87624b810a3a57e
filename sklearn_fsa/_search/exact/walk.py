"""A piece of an exact search that can be done a step at a time."""

from typing import Protocol

from ..._data.subsets import Box
from .top_list import TopList


class Walk(Protocol):
    def step(self, top: TopList) -> "list[Box | Walk]":
        """Offer `top` some subsets. Return what is left, which may include this walk."""

    def boxes(self) -> list[Box]:
        """What is left, in a form that can be stored, sent, or shared out."""
