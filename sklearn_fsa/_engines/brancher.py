"""What an engine may offer an exact search: a way to rule out whole boxes of subsets."""

import math
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, Protocol, TypeAlias

import numpy as np

from .._data.subsets import Box, Members, Space
from .screen import EngineT


class Incumbents(Protocol):
    """The best subsets so far, which a box has to beat."""

    space: Space
    n_best: int
    per_size: bool
    cutoffs: np.ndarray
    """For each size, the loss above which a subset cannot enter. It is replaced, never changed."""
    n_evaluations: int
    saw_redundant: bool

    def record(
        self, members: Members, scores: np.ndarray, may_enter: np.ndarray | bool = True
    ) -> None:
        """Take these scores. One that is in doubt spoils the proof, if its subset `may_enter`."""


class Node(NamedTuple):
    """A box of subsets that has still to be searched."""

    box: Box
    lower_bound: float = -math.inf
    """No subset in the box has a lower loss."""

    def split(self, space: Space) -> list["Node"]:
        """The subsets with the first free unit, and those without."""
        return [Node(box, self.lower_bound) for box in space.split(self.box)]


class Walk(ABC, Generic[EngineT]):
    """An opened node, which is searched a step at a time."""

    travels = False
    """Whether it is small enough to go to another process, in place of its nodes."""

    @abstractmethod
    def step(self, engine: EngineT, top: Incumbents) -> "Pending":
        """Give `top` some subsets. Return what is left, which may include this walk."""

    @abstractmethod
    def nodes(self) -> list[Node]:
        """What is left, in a form that can be stored or sent."""

    def divide(self, n_parts: int) -> "Pending":
        """What is left, in pieces for about so many workers."""
        return [*self.nodes()]

    def least_seconds(self, top: Incumbents) -> float:
        """A low estimate of the time that is left, from timing samples of it, or else zero."""
        return 0.0


Pending: TypeAlias = list[Node | Walk]
"""A stack of work. The last item is the next."""


class Brancher(ABC, Generic[EngineT]):
    """Searches a node by branch and bound."""

    opens_quickly = False
    """Whether a node may be split for several workers before it is opened."""

    def __init__(self, engine: EngineT) -> None:
        self.engine = engine

    @classmethod
    @abstractmethod
    def supports(cls, engine: EngineT) -> bool:
        """Whether its bounds hold for this engine's problem."""

    @abstractmethod
    def prunes(self, space: Space, box: Box) -> bool:
        """Whether bounding this box is less work than scoring its every subset."""

    @abstractmethod
    def open(self, node: Node, top: Incumbents) -> Pending:
        """Start on a node. Return what is left of it."""
