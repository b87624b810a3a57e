"""The move set that adds, drops and swaps units."""

import math
from dataclasses import dataclass, field, replace
from itertools import compress, groupby, islice

import numpy as np

from .._data.subsets import Space, Subset, pack
from .._engines.screen import Neighbourhood, Shortlist
from .._objectives.base import Note
from .evaluator import Evaluator
from .kernel import swap_search
from .parsimony import most_parsimonious
from .ranking import eligible_loss

_MOST_SCREENED, _MOST_LISTED = 1 << 24, 1 << 15
"""The moves that are held at once: as a mask, and as subsets."""


@dataclass(frozen=True)
class Exchanges:
    """The moves that stay in `space`.

    A subset outside it must move towards it, whether or not that improves the score. So forward
    selection is `add` from the empty subset, and backward elimination is `drop` from the full one.
    """

    space: Space
    add: bool = False
    drop: bool = False
    swap: bool = False
    must_arrive: bool = field(default=True, kw_only=True)
    """Whether a subset has to reach an allowed size even when time is up."""

    def allowed(self, subset: Subset) -> np.ndarray:
        """The `Neighbourhood.allowed` of a subset."""
        return self.space.moves(subset, add=self.add, drop=self.drop, swap=self.swap)

    def best_moves(self, states: list[Subset], evaluator: Evaluator) -> list[Subset | None]:
        """For each subset, where its best move leads, or None if it should stay."""
        moves: dict[Subset, Subset | None] = {}
        n_moves = [(len(state) + 1) * (self.space.n_units + 1) for state in states]
        for batch in _batches(
            states, n_moves, _MOST_SCREENED if evaluator.screens else _MOST_LISTED
        ):
            batch = self._still_moving(batch, evaluator)
            if evaluator.monitor.stopped:
                moves |= {state: filled for state in batch if (filled := self._filled(state))}
                batch = [state for state in batch if state not in moves]
            screened = self._shortlists(batch, evaluator)
            shortlists = dict(zip(batch, screened, strict=True))
            for part in _batches(batch, [len(each.loss) for each in screened], _MOST_LISTED):
                if part := self._still_moving(part, evaluator):
                    chosen = self._best_moves(part, [shortlists[s] for s in part], evaluator)
                    moves.update(zip(part, chosen, strict=True))
        return [moves.get(state) for state in states]

    def _shortlists(self, states: list[Subset], evaluator: Evaluator) -> list[Shortlist]:
        """Where units have a cost, the best move to each size is wanted, so each is screened."""
        whole = [Neighbourhood(state, self.allowed(state)) for state in states]
        if not self.space.min_gain:
            return evaluator.shortlists(whole)
        splits = [_by_size(each) for each in whole]
        found = iter(evaluator.shortlists([part for parts in splits for part in parts]))
        columns = (zip(*islice(found, len(parts)), strict=True) for parts in splits)
        return [Shortlist(*map(np.concatenate, each)) for each in columns]

    def _still_moving(self, states: list[Subset], evaluator: Evaluator) -> list[Subset]:
        """Once time is up, only the subsets that have yet to reach an allowed size."""
        if not (states and evaluator.monitor.stopped):
            return states
        return list(compress(states, ~self.space.contains(pack(states)) & self.must_arrive))

    def _filled(self, subset: Subset) -> Subset | None:
        """A subset that is too small, with the first units that it may take, all added at once."""
        n_missing = self.space.low - len(subset)
        if not (self.add and n_missing > 1 and self.space.max_width == math.inf):
            return None
        additions = np.flatnonzero(self.allowed(subset)[-1, :-1])[:n_missing].tolist()
        return tuple(sorted([*subset, *additions])) if additions else None

    def _best_moves(
        self, states: list[Subset], shortlists: list[Shortlist], evaluator: Evaluator
    ) -> list[Subset | None]:
        rivals = [
            each.destinations(state, self.space.n_units)
            for state, each in zip(states, shortlists, strict=True)
        ]
        losses = np.concatenate([shortlist.loss for shortlist in shortlists])
        if len(unknown := np.flatnonzero(np.isnan(losses))):
            everyone = [subset for subsets in rivals for subset in subsets]
            # Staying put is scored first, so that a move has its measure if time runs out.
            staying = np.cumsum([len(subsets) for subsets in rivals]) - 1
            unknown = unknown[np.argsort(~np.isin(unknown, staying), kind="stable")]
            losses[unknown] = evaluator.losses([everyone[place] for place in unknown.tolist()])
        remaining = iter(losses.tolist())
        each = [list(islice(remaining, len(subsets))) for subsets in rivals]
        return [self._choose(*case, evaluator) for case in zip(states, rivals, each, strict=True)]

    def _precedence(self, rival: Subset) -> Subset:
        """The key that orders tied subsets of one size."""
        return rival

    def _choose(
        self, subset: Subset, rivals: list[Subset], losses: list[float], evaluator: Evaluator
    ) -> Subset | None:
        if evaluator.monitor.stopped and self.space.contains(pack([subset]))[0]:
            own = dict(zip(rivals, losses, strict=True)).get(subset, math.inf)
            if own == math.inf:
                return None
        if not rivals:
            return None
        if min(losses) == math.inf:
            # Redundant subsets compete only where there is no other, as past the columns' rank.
            scores = evaluator.scores(rivals)
            if subset in rivals and len(subset) > self.space.low:
                return None
            losses = eligible_loss(scores, allows_redundant=True).tolist()
            if min(losses) == math.inf:
                return (
                    None if subset in rivals else self._make_do(subset, rivals, scores, evaluator)
                )
        if self.space.min_gain:
            size = len(rivals[most_parsimonious(rivals, losses, self.space, evaluator)])
            losses = np.where([len(rival) == size for rival in rivals], losses, np.inf).tolist()
        limit = (least := min(losses)) + float(evaluator.engine.tolerance(least))
        tied = [rival for rival, loss in zip(rivals, losses, strict=True) if loss <= limit]
        best = min(tied, key=lambda rival: (len(rival), rival != subset, self._precedence(rival)))
        if len(best) >= self.space.low:
            evaluator.report(least, best)
        return None if best == subset else best

    def _make_do(
        self, subset: Subset, rivals: list[Subset], scores: np.ndarray, evaluator: Evaluator
    ) -> Subset | None:
        """Choose a move that must be made, though none has a score."""
        if len(rivals[0]) < len(subset) or not np.isnan(scores["loss"]).any():
            return rivals[0]
        # The model needs more columns, as PLS does. Leap to the best of the first size that fits.
        grown, towards = rivals[-1], replace(self, space=replace(self.space, low=self.space.high))
        while np.isnan((record := evaluator.scores([grown])[0])["loss"]):
            additions = np.flatnonzero(towards.allowed(grown)[-1, :-1])
            if not len(additions):
                return None
            grown = tuple(sorted((*grown, int(additions[0]))))
        if record["loss"] == math.inf and record["note"] != Note.REDUNDANT:
            return grown
        required = (
            tuple(sorted({*subset, *self.space.required})) if not self.space.repeats else subset
        )
        same_size = replace(self.space, low=len(grown), high=len(grown), required=required)
        swaps = replace(self, space=same_size, add=False, drop=False, swap=True)
        return swap_search([grown], swaps, evaluator)[0][-1]


def _by_size(neighbourhood: Neighbourhood) -> list[Neighbourhood]:
    """Its drops, its adds, and its swaps with staying put, as far as it has any."""
    subset, allowed = neighbourhood
    drops, adds = np.zeros((2, *allowed.shape), bool)
    drops[:-1, -1], adds[-1, :-1] = allowed[:-1, -1], allowed[-1, :-1]
    masks = [mask for mask in (drops, adds, allowed & ~drops & ~adds) if mask.any()]
    return [Neighbourhood(subset, mask) for mask in masks or [allowed]]


def _batches(states: list[Subset], costs: list[int], most: int) -> list[list[Subset]]:
    """Runs of states that cost about `most` together, so that memory and delays stay bounded."""
    numbered = zip(np.cumsum(costs) // most, states, strict=True)
    return [[state for _, state in run] for _, run in groupby(numbered, lambda pair: pair[0])]
