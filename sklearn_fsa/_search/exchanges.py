"""The move set that adds, drops and swaps units."""

import math
from dataclasses import dataclass
from itertools import compress, groupby, islice

import numpy as np

from .._data.subsets import Space, Subset, pack
from .._engines.base import Neighbourhood, Note, Shortlist
from .ranking import best_first
from .scorer import Scorer

_MOST_SCREENED, _MOST_LISTED = 1 << 24, 1 << 15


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

    def allowed(self, subset: Subset) -> np.ndarray:
        """The `Neighbourhood.allowed` of a subset. Its last entry is staying put."""
        space, size, units = self.space, len(subset), list(subset)
        width = space.widths[units].sum()
        allowed = np.zeros((size + 1, space.n_units + 1), bool)
        if size < space.low:
            allowed[-1, :-1] = True
        elif not space.admits(size, width):
            allowed[:-1, -1] = True
        else:
            allowed[-1, -1] = True
            allowed[:-1, -1] = self.drop and size > space.low
            if self.add and size < space.high:
                allowed[-1, :-1] = width + space.widths <= space.max_width
            if self.swap and size > space.low and width + space.widths.max() > space.max_width:
                room = space.max_width - width + space.widths[units]
                allowed[:-1, :-1] = space.widths <= room[:, None]
            else:
                allowed[:-1, :-1] = self.swap
        if space.repeats:
            allowed[np.arange(size), units] = False
        else:
            allowed[:, units] = False
        for unit in set(space.required):
            if subset.count(unit) == space.required.count(unit):
                allowed[:-1][np.equal(units, unit)] = False
        return allowed

    def best_moves(self, states: list[Subset], scorer: Scorer) -> list[Subset | None]:
        moves: dict[Subset, Subset | None] = {}
        n_moves = [(len(state) + 1) * (self.space.n_units + 1) for state in states]
        most = _MOST_SCREENED if scorer.engine.screens else _MOST_LISTED
        for batch in _batches(states, n_moves, most):
            batch = self._still_moving(batch, scorer)
            screened = scorer.screen([Neighbourhood(state, self.allowed(state)) for state in batch])
            shortlists = dict(zip(batch, screened, strict=True))
            for part in _batches(batch, [len(each.loss) for each in screened], _MOST_LISTED):
                if part := self._still_moving(part, scorer):
                    chosen = self._best_moves(part, [shortlists[state] for state in part], scorer)
                    moves.update(zip(part, chosen, strict=True))
        return [moves.get(state) for state in states]

    def _still_moving(self, states: list[Subset], scorer: Scorer) -> list[Subset]:
        """Once time is up, only the subsets that have yet to reach an allowed size."""
        if not (states and scorer.monitor.stopped):
            return states
        return list(compress(states, ~self.space.contains(pack(states))))

    def _best_moves(
        self, states: list[Subset], shortlists: list[Shortlist], scorer: Scorer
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
            losses[unknown] = scorer.losses([everyone[place] for place in unknown.tolist()])
        remaining = iter(losses.tolist())
        each = [list(islice(remaining, len(subsets))) for subsets in rivals]
        return [self._choose(*case, scorer) for case in zip(states, rivals, each, strict=True)]

    def _precedence(self, rival: Subset) -> Subset:
        """The key that orders tied subsets of one size."""
        return rival

    def _choose(
        self, subset: Subset, rivals: list[Subset], losses: list[float], scorer: Scorer
    ) -> Subset | None:
        if scorer.monitor.stopped and self.space.contains(pack([subset]))[0]:
            own = dict(zip(rivals, losses, strict=True)).get(subset, math.inf)
            if own == math.inf:
                return None
        if (least := min(losses, default=math.inf)) == math.inf:
            return None if subset in rivals or not rivals else self._make_do(rivals, scorer)
        limit = least + float(scorer.engine.tolerance(least))
        tied = [rival for rival, loss in zip(rivals, losses, strict=True) if loss <= limit]
        best = min(tied, key=lambda rival: (len(rival), rival != subset, self._precedence(rival)))
        if len(best) >= self.space.low:
            scorer.report(least)
        return None if best == subset else best

    def _make_do(self, rivals: list[Subset], scorer: Scorer) -> Subset:
        """Choose a move that must be made, though none is eligible."""
        scores = scorer.scores(rivals)
        if len(rivals[0]) <= self.space.low and (scores["note"] == Note.REDUNDANT).all():
            scorer.allows_redundant = True
        order = best_first(pack(rivals), scores["loss"], scorer.engine.tolerance)
        return rivals[order[0] if len(order) else 0]


def _batches(states: list[Subset], costs: list[int], most: int) -> list[list[Subset]]:
    """Runs of states that cost about `most` together, so that memory and delays stay bounded."""
    numbered = zip(np.cumsum(costs) // most, states, strict=True)
    return [[state for _, state in run] for _, run in groupby(numbered, lambda pair: pair[0])]
