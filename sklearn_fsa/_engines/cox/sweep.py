"""The order in which running sums meet the rows."""

from typing import NamedTuple

import numpy as np

from ..._models.survival import RiskSets


class Sweep(NamedTuple):
    """The rows, from the last event time back to the first, as they join and leave the risk set.

    A row that leaves while others stay has a second entry, of the opposite sign. Where all leave,
    an entry of sign 0 restarts the sums. At each time, the rows with an event join last.
    """

    signs: np.ndarray
    carries: np.ndarray
    """0 for a restart, and otherwise 1."""
    is_event: np.ndarray
    offset: np.ndarray
    before: np.ndarray
    """For each event, the last entry before those that tie with it."""
    after: np.ndarray
    """The last of those that tie with it."""
    shares: np.ndarray
    """How much of the tied rows' risk it is compared with."""


def plan_sweep(sets: RiskSets, offset: np.ndarray, *, efron: bool) -> tuple[Sweep, np.ndarray]:
    """The sweep, and each entry's place among `sets.rows`."""
    first, stop, event = sets.first[sets.rows], sets.stop[sets.rows], sets.event[sets.rows]
    starts = np.append(sets.starts_chain, True)
    leaving = np.flatnonzero(~starts[first])
    ends = np.flatnonzero(starts[1:])
    # A restart borrows a row of its own chain, so that it is no outlier among the predictors.
    anyone = np.empty(len(sets.times), np.intp)
    anyone[stop[event] - 1] = np.flatnonzero(event)
    places = np.concatenate([anyone[ends], leaving, np.arange(len(stop))])
    times = np.concatenate([ends, first[leaving] - 1, stop - 1])
    turns = np.concatenate([np.zeros_like(ends), np.ones_like(leaving), 2 + event])
    order = np.argsort(turns - 4 * times, kind="stable")
    places, times, turns = places[order], times[order], turns[order]
    events = np.flatnonzero(turns == 3)
    n_tied = sets.n_tied[times[events]]
    after = np.searchsorted(-times, -times[events], side="right") - 1
    return Sweep(
        np.array([0.0, -1.0, 1.0, 1.0])[turns],
        1.0 * (turns > 0),
        1.0 * (turns == 3),
        offset[sets.rows[places]],
        (after - n_tied).astype(np.uintp),
        after.astype(np.uintp),
        (after - events + 1) / n_tied if efron else np.ones(len(events)),
    ), places
