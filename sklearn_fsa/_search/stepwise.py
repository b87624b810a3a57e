"""Stepwise selection: adds, drops and exchanges that keep the hierarchy of terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.scope import Scope
from .._data.subsets import Space, Subset, pack
from .._engines.base import Note
from .._objectives.cross_validation import HeldOut
from .exchanges import Exchanges
from .kernel import swap_search
from .scorer import Scorer

_MOVES = {
    "forward": {"add": True},
    "backward": {"drop": True},
    "replace": {"swap": True},
    "both": {"add": True, "drop": True},
    "all": {"add": True, "drop": True, "swap": True},
}


class Strategy(NamedTuple):
    direction: str
    is_linear: bool
    """Whether it leaves the smooths as they are."""


def read_strategies(strategy: Any) -> list[Strategy]:
    """The linear strategies, and then the others."""
    names = list(strategy) if isinstance(strategy, list | tuple) else [strategy]
    if not names or any(str(name).removesuffix(".linear") not in _MOVES for name in names):
        raise ValueError(
            f"strategy must be one or several of {', '.join(map(repr, _MOVES))}, each with an "
            f"optional '.linear'. Got {strategy!r}."
        )
    found = [Strategy(name.removesuffix(".linear"), name.endswith(".linear")) for name in names]
    return sorted(found, key=lambda each: not each.is_linear)


class Relations(NamedTuple):
    """What a scope says of its candidates, as arrays."""

    parameters: np.ndarray
    is_smooth: np.ndarray
    needs: np.ndarray
    covers: np.ndarray

    @classmethod
    def of(cls, scope: Scope) -> "Relations":
        parameters = np.array([entry.parameter for entry in scope.candidates], dtype=np.intp)
        is_smooth = np.array([entry.term.is_smooth for entry in scope.candidates], dtype=bool)
        return cls(parameters, is_smooth, scope.needs(), scope.covers())


@dataclass(frozen=True, kw_only=True)
class Steps(Exchanges):
    """The exchanges among the `movable` units that keep the hierarchy."""

    relations: Relations
    movable: np.ndarray
    must_drop: bool = False
    drops_earliest: bool = False

    def allowed(self, subset: Subset) -> np.ndarray:
        allowed, units = super().allowed(subset), np.array(subset, dtype=np.intp)
        if self.must_drop:
            allowed[-1] = allowed[:, :-1] = False
        rows = np.full(self.space.n_units, -1)
        rows[units] = np.arange(len(units))
        is_in, (higher, lower) = rows >= 0, self.relations.needs.T
        may_enter, may_leave = self.movable.copy(), self.movable.copy()
        may_enter[higher[~is_in[lower]]] = False
        may_leave[lower[is_in[higher]]] = False
        if allowed[-1, -1]:
            # Dropping the straight part of a smooth gains nothing, and would bar its interactions.
            smooth, straight = self.relations.covers.T
            may_leave[straight[is_in[smooth]]] = False
        allowed[:, :-1] &= may_enter
        allowed[:-1] &= may_leave[units, None]
        if self.swap:
            parameters = self.relations.parameters
            allowed[:-1, :-1] &= parameters[units, None] == parameters
            allowed[rows[lower[is_in[lower]]], higher[is_in[lower]]] = False
        return allowed

    def best_moves(self, states: list[Subset], scorer: Scorer) -> list[Subset | None]:
        [subset] = states
        if scorer.monitor.stopped and (subset or not self.space.low):
            return [None]
        moves = self
        if self.drop and not self.add and len(subset) > self.space.low:
            # The whole scope may repeat itself, and then no single drop need make it eligible.
            is_sound = _is_sound(subset, scorer)
            is_held_out = isinstance(scorer.engine.problem.scoring, HeldOut)
            moves = replace(self, must_drop=not is_sound, drops_earliest=is_sound and is_held_out)
        if not moves.allowed(subset).ravel()[:-1].any():
            return [None]
        [move] = Exchanges.best_moves(moves, states, scorer)
        if move is not None and subset and scorer.monitor.stopped:
            # A move that there was no time to score is made only to leave the empty model.
            return [move if scorer.losses([move])[0] < np.inf else None]
        return [move]

    def _precedence(self, rival: Subset) -> Subset:
        """Ties are common under a scorer. Break them as `SequentialFeatureSelector` does."""
        return tuple(-unit for unit in rival) if self.drops_earliest else rival


def _is_sound(subset: Subset, scorer: Scorer) -> bool:
    [record] = scorer.scores([subset])
    return bool(np.isfinite(record["loss"]) and record["note"] != Note.REDUNDANT)


class StepwiseSearch:
    """One path through the models of a scope."""

    def __init__(self, scope: Scope, space: Space, scorer: Scorer, *, keep_order: bool) -> None:
        self._relations, self._space, self._scorer = Relations.of(scope), space, scorer
        self._keeps_order = keep_order
        self._path: list[Subset] = []

    def run(self, strategies: Sequence[Strategy]) -> list[Subset]:
        """Return the subsets passed, from the start on."""
        space, is_backward = self._space, all(s.direction == "backward" for s in strategies)
        if not self._relations.is_smooth.any():
            strategies = [Strategy(s.direction, False) for s in strategies]
        self._path = [self._whole_scope() if is_backward else ()]
        opening = closing = strategies
        if space.low == space.high:
            opening = [
                s._replace(direction="backward" if is_backward else "forward") for s in opening
            ]
            closing = [
                s._replace(direction="replace")
                for s in closing
                if s.direction not in ("forward", "backward")
            ]
        if self._keeps_order or len({s.is_linear for s in strategies}) > 1:
            # The first terms to have their turn must not be made to fill the size by themselves.
            wider = replace(space, low=0)
            if is_backward:
                wider = replace(space, high=space.n_units, max_width=math.inf)
            self._cycle(opening, wider)
        if not space.contains(pack(self._path[-1:]))[0]:
            self._enter_space(is_backward, all(s.is_linear for s in strategies))
        self._cycle(closing, space)
        return self._path

    def _whole_scope(self) -> Subset:
        whole = tuple(range(self._space.n_units))
        if self._scorer.scores([whole])["loss"][0] == np.inf and not self._scorer.monitor.stopped:
            raise ValueError(
                "strategy='backward' starts from the model with every term, which fits some or all "
                "of the rows exactly and has no score. Use strategy='both', or offer fewer terms."
            )
        return whole

    def _enter_space(self, is_backward: bool, is_linear: bool) -> None:
        """Make the best moves towards an allowed size, whether or not they improve the score."""
        size = self._space.high if is_backward else self._space.low
        exact = replace(self._space, low=min(size, self._space.low), high=size)
        movable = ~(self._relations.is_smooth & is_linear)
        self._follow(Steps(exact, drop=is_backward, relations=self._relations, movable=movable))

    def _cycle(self, strategies: Sequence[Strategy], space: Space) -> None:
        """Give each strategy its turns until none of them moves."""
        turns = [turn for each in dict.fromkeys(strategies) for turn in self._turns(each, space)]
        ends: list[Subset | None] = [None] * len(turns)
        seen = set()
        while self._path[-1] not in seen:
            seen.add(self._path[-1])
            for number, steps in enumerate(turns):
                if ends[number] != self._path[-1]:
                    ends[number] = self._follow(steps)

    def _turns(self, strategy: Strategy, space: Space) -> list[Steps]:
        relations = self._relations
        masks = [~(relations.is_smooth & strategy.is_linear)]
        if self._keeps_order:
            order = np.unique(relations.parameters)[
                :: -1 if strategy.direction == "backward" else 1
            ]
            masks = [masks[0] & (relations.parameters == parameter) for parameter in order]
        moves = _MOVES[strategy.direction]
        return [Steps(space, relations=relations, movable=m, **moves) for m in masks if m.any()]

    def _follow(self, steps: Steps) -> Subset:
        self._path += swap_search(self._path[-1:], steps, self._scorer)[0][1:]
        return self._path[-1]
