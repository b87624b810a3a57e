"""Screen a GLM's neighbourhoods by a criterion.

A swap is an addition and then a drop. So each addition is fitted once, and bounds all its swaps.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._data.subsets import pack, tidy
from ..base import Neighbourhood, Note, Shortlist
from ..moves import Moves, Ranges

if TYPE_CHECKING:
    from .engine import GLMEngine


def screen(engine: "GLMEngine", neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
    design, moves = engine.design, Moves(engine.design, neighbourhoods)
    states, adds = np.nonzero(moves.allowed.any(axis=1))
    added = np.where(adds < design.n_units, adds, -1)
    members = pack([subset for subset, _ in neighbourhoods])[states]
    dropped = np.column_stack([members, np.full(len(states), -1)])[:, -moves.allowed.shape[1] :]
    grown = tidy(np.column_stack([members, added]))
    scores, floors = engine.evaluate_with_floors(grown, dropped)

    ranks = np.count_nonzero(design.columns_of(grown) >= 0, axis=1)
    is_sure = np.isfinite(scores["loss"]) & (scores["note"] != Note.UNCONVERGED)
    is_sure &= scores["df"] == engine.count_parameters(ranks)[1]  # So its subsets have full rank.
    is_open = np.zeros_like(moves.allowed)
    is_open[states, :, adds] = moves.allowed[states, :, adds] & ~is_sure[:, None]

    fits, drops = np.nonzero(moves.allowed[states, :, adds] & is_sure[:, None])
    states, adds, added, dropped = states[fits], adds[fits], added[fits], dropped[fits, drops]
    sizes = moves.sizes_left[states, drops] + (added >= 0)
    ranks = moves.widths_left[states, drops] + np.append(design.widths, 0)[added]
    least = engine.loss(floors[fits, drops], sizes, ranks)
    greatest = np.where(dropped < 0, least, np.inf)

    # Each subset's most promising move is fitted, so that the others have a score to beat.
    order = np.lexsort((least, states))
    probes = order[np.unique(states[order], return_index=True)[1]]
    if len(probes := probes[dropped[probes] >= 0]):
        kept = grown[fits[probes]]
        loss = engine.evaluate(tidy(np.where(kept == dropped[probes, None], -1, kept)))["loss"]
        least[probes] = greatest[probes] = loss
    return moves.shortlists(engine, [Ranges(states, drops, adds, least, greatest)], is_open)
