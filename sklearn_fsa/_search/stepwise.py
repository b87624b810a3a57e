"""Stepwise selection: adds, drops and exchanges that keep the hierarchy of terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.subsets import Space, Subset, pack
from .._objectives.base import Note, new_scores
from .evaluator import Evaluator
from .exchanges import Exchanges
from .kernel import swap_search
from .parsimony import parsimonious_first
from .ranking import rank_found
from .result import SearchResult

_RUN = 8
"""The models of a path that are scored together."""
_GRACE = 0.3
"""Seconds past `max_time` in which the path may still be scored."""

_MOVES = {
    "forward": (True, False, False),
    "backward": (False, True, False),
    "replace": (False, False, True),
    "both": (True, True, False),
    "all": (True, True, True),
}
"""Whether each direction adds, drops and swaps."""


class Strategy(NamedTuple):
    """Which kinds of move a stretch of the path may make."""

    direction: str
    is_linear: bool
    """Whether it leaves the smooths as they are."""


def read_strategies(strategy: object) -> list[Strategy]:
    """Check the `strategy` parameter."""
    names = list(map(str, strategy if isinstance(strategy, list | tuple) else [strategy]))
    if not names or any(name.removesuffix(".linear") not in _MOVES for name in names):
        raise ValueError(
            f"strategy must be one or several of {', '.join(map(repr, _MOVES))}, each with an "
            f"optional '.linear'. Got {strategy!r}."
        )
    return [Strategy(name.removesuffix(".linear"), name.endswith(".linear")) for name in names]


@dataclass(frozen=True, kw_only=True)
class Steps(Exchanges):
    """The exchanges among the `movable` units, each within one predictor."""

    predictors: np.ndarray
    covers: Sequence[tuple[int, int]]
    """As in `TermSet`."""
    movable: np.ndarray
    must_drop: bool = False
    drops_earliest: bool = False

    def allowed(self, subset: Subset) -> np.ndarray:
        allowed, units = super().allowed(subset), np.array(subset, dtype=np.intp)
        if self.must_drop:
            allowed[-1] = allowed[:, :-1] = False
        may_leave = self.movable.copy()
        if allowed[-1, -1]:
            # Dropping the linear part of a smooth gains nothing, and would bar its interactions.
            may_leave[[linear for smooth, linear in self.covers if smooth in subset]] = False
        allowed[:, :-1] &= self.movable
        allowed[:-1] &= may_leave[units, None]
        if self.swap:
            allowed[:-1, :-1] &= self.predictors[units, None] == self.predictors
        return allowed

    def best_moves(self, states: list[Subset], evaluator: Evaluator) -> list[Subset | None]:
        [subset] = states
        if evaluator.monitor.stopped and (subset or not self.space.low):
            return [None]
        moves = self
        if self.drop and not self.add and len(subset) > self.space.low:
            # The whole scope may repeat itself, and then no single drop need make it eligible.
            is_sound = _is_sound(subset, evaluator)
            is_held_out = evaluator.engine.objective.n_folds > 0
            moves = replace(self, must_drop=not is_sound, drops_earliest=is_sound and is_held_out)
        if not moves.allowed(subset).ravel()[:-1].any():
            return [None]
        [move] = Exchanges.best_moves(moves, states, evaluator)
        if move is not None and subset and evaluator.monitor.stopped:
            # A move that there was no time to score is made only to leave the empty model.
            return [move if evaluator.losses([move])[0] < np.inf else None]
        return [move]

    def _precedence(self, rival: Subset) -> Subset:
        """Ties are common under a scorer. Break them as `SequentialFeatureSelector` does."""
        return tuple(-unit for unit in rival) if self.drops_earliest else rival


def _is_sound(subset: Subset, evaluator: Evaluator) -> bool:
    [record] = evaluator.scores([subset])
    return bool(np.isfinite(record["loss"]) and record["note"] != Note.REDUNDANT)


@dataclass(frozen=True)
class StepwiseResult(SearchResult):
    """The subsets are those of the path that have an allowed size."""

    path: list[Subset]
    path_scores: np.ndarray


def stepwise_search(
    space: Space,
    evaluator: Evaluator,
    strategies: Sequence[Strategy],
    start: Subset | None,
    *,
    keep_order: bool,
) -> StepwiseResult:
    """Follow one path, and rank its models. If time ran out before any size, keep the last."""
    path = _Path(space, evaluator, keep_order=keep_order).run(strategies, start)
    scores, members = score_path(path, evaluator), pack(path)
    is_allowed = space.contains(members)
    if not is_allowed.any() and evaluator.monitor.stopped:
        is_allowed[-1] = True
    elif not is_allowed.any() and not evaluator.failures.n_failed:
        raise ValueError(
            "No model of an allowed size is within reach, since a '.linear' strategy moves no "
            "smooth. Add a strategy without '.linear', or change n_features_to_select."
        )
    order = rank_found(members, scores, is_allowed, evaluator.engine.tolerance)
    ranked = [path[place] for place in order]
    order = order[parsimonious_first(ranked, scores["loss"][order], space, evaluator)]
    subsets = [path[place] for place in order]
    return StepwiseResult(subsets, scores[order], evaluator.failures, path, scores)


def score_path(path: list[Subset], evaluator: Evaluator) -> np.ndarray:
    """Each model's record. An estimator that cannot fit the empty start has not failed."""
    if evaluator.engine.is_cheap:
        return _score_from_the_end(path, evaluator)
    if path[0]:
        return evaluator.final_scores(path)
    start = evaluator.engine.evaluate(pack(path[:1]))
    return np.append(start, evaluator.final_scores(path[1:])) if path[1:] else start


def _score_from_the_end(path: list[Subset], evaluator: Evaluator) -> np.ndarray:
    """In runs, since a batch costs as much as its widest model. The early ones may miss out."""
    scores, monitor = new_scores(len(path)), evaluator.monitor
    for end in range(len(path), 0, -_RUN):
        run = slice(max(end - _RUN, 0), end)
        scores[run] = evaluator.final_scores(path[run])
        if run.start and monitor.remaining < -_GRACE and monitor.must_stop():
            break
    return scores


class _Path:
    """One path through the models of a scope."""

    def __init__(self, space: Space, evaluator: Evaluator, *, keep_order: bool) -> None:
        self._space, self._evaluator, terms = space, evaluator, evaluator.engine.problem.terms
        self._predictors = terms.predictors[terms.candidates]
        self._is_smooth = terms.is_smooth[terms.candidates]
        self._steps = partial(Steps, predictors=self._predictors, covers=terms.covers)
        self._keeps_order = keep_order
        self._path: list[Subset] = []

    def run(self, strategies: Sequence[Strategy], start: Subset | None) -> list[Subset]:
        """Return the subsets passed. With no `start`, the first strategy decides on one."""
        space, is_backward = self._space, strategies[0].direction == "backward"
        if start is None:
            self._path = [self._whole_scope() if is_backward else ()]
        else:
            self._path = [start]
            self._make_sound(strategies)
            last = self._path[-1]
            is_backward = len(last) > space.low and not space.contains(pack([last]))[0]
        strategies = sorted(strategies, key=lambda each: not each.is_linear)
        if not self._is_smooth.any():
            strategies = [Strategy(s.direction, False) for s in strategies]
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
        if (
            self._evaluator.scores([whole])["loss"][0] == np.inf
            and not self._evaluator.monitor.stopped
        ):
            raise ValueError(
                "strategy='backward' starts from the model with every term, which fits some or all "
                "of the rows exactly and has no score. Use strategy='both', or offer fewer terms."
            )
        return whole

    def _make_sound(self, strategies: Sequence[Strategy]) -> None:
        """Drop terms from a start that repeats itself or has no score, if any strategy drops."""
        if not any(_MOVES[each.direction][1] for each in strategies):
            return
        drops = self._steps(self._space, drop=True, movable=np.ones(self._space.n_units, bool))
        while len(self._path[-1]) > self._space.low and not _is_sound(
            self._path[-1], self._evaluator
        ):
            [move] = drops.best_moves(self._path[-1:], self._evaluator)
            if move is None:
                return
            self._path.append(move)

    def _enter_space(self, is_backward: bool, is_linear: bool) -> None:
        """Make the best moves towards an allowed size, whether or not they improve the score."""
        size = self._space.high if is_backward else self._space.low
        exact = replace(self._space, low=min(size, self._space.low), high=size)
        movable = ~(self._is_smooth & is_linear)
        self._follow(self._steps(exact, drop=is_backward, movable=movable))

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
        masks = [~(self._is_smooth & strategy.is_linear)]
        if self._keeps_order:
            order = np.unique(self._predictors)[:: -1 if strategy.direction == "backward" else 1]
            masks = [masks[0] & (self._predictors == parameter) for parameter in order]
        moves = _MOVES[strategy.direction]
        return [self._steps(space, *moves, movable=m) for m in masks if m.any()]

    def _follow(self, steps: Steps) -> Subset:
        self._path += swap_search(self._path[-1:], steps, self._evaluator)[0][1:]
        return self._path[-1]
