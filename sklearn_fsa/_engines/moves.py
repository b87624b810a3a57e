"""Neighbourhoods side by side in padded arrays, for engines that screen them together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.subsets import pack, sizes_of
from .._objectives.base import Tolerance
from .._terms.design import Design
from .screen import Neighbourhood, Shortlist


class Ranges(NamedTuple):
    """Some moves, each with the least and the greatest loss that it may have."""

    states: np.ndarray
    drops: np.ndarray
    adds: np.ndarray
    least: np.ndarray
    greatest: np.ndarray


class Moves:
    """The moves from B subsets of at most k columns. The last of the D drops is to drop nothing."""

    def __init__(self, design: Design, neighbourhoods: Sequence[Neighbourhood]) -> None:
        self.members = members = pack([subset for subset, _ in neighbourhoods])
        self.sizes, self.columns = sizes_of(members), design.columns_of(members)
        self.allowed = np.zeros((len(members), members.shape[1] + 1, design.n_units + 1), bool)
        for padded, (subset, allowed) in zip(self.allowed, neighbourhoods, strict=True):
            padded[: len(subset)], padded[-1] = allowed[:-1], allowed[-1]
        if not self.allowed[:, :-1].any():
            self.allowed, members = self.allowed[:, -1:], members[:, :0]
        self.owners = design.owners[self.columns]
        self.dropped = np.zeros((*self.allowed.shape[:2], self.columns.shape[1]))
        """(B, D, k): 1 for the columns that each drop removes."""
        units = members[..., None]
        self.dropped[:, :-1] = (units == self.owners[:, None]) & (units >= 0)
        widths = self.dropped.sum(axis=2)
        self.sizes_left = self.sizes[:, None] - (widths > 0)
        self.widths_left = np.count_nonzero(self.columns >= 0, axis=1)[:, None] - widths

    def shortlists(
        self, tolerance: Tolerance, known: Sequence[Ranges], is_open: np.ndarray
    ) -> list[Shortlist]:
        """The `known` moves that may be the best, and all those that the mask `is_open` marks."""
        states, drops, adds, least, greatest = map(np.concatenate, zip(*known, strict=True))
        to_beat = np.full(len(self.sizes), np.inf)
        np.fmin.at(to_beat, states, greatest)
        to_beat += 10 * tolerance(to_beat)
        stays = (drops == self.allowed.shape[1] - 1) & (adds == self.allowed.shape[2] - 1)
        with np.errstate(invalid="ignore"):
            is_precise = greatest - least <= tolerance(least)
        loss = np.where(is_precise | (least == np.inf), greatest, np.nan)
        listed: Any = (states, drops, adds, loss)
        listed = [part[stays | ~(least > to_beat[states])] for part in listed]
        if is_open.any():
            others = np.nonzero(is_open)
            listed = map(np.append, listed, (*others, np.full(len(others[0]), np.nan)))
        states, drops, adds, loss = listed
        drops = np.where(drops == self.allowed.shape[1] - 1, self.sizes[states], drops)
        order = np.argsort(states, kind="stable")
        drops, adds, loss = drops[order], adds[order], loss[order]
        ends = np.cumsum(np.bincount(states, minlength=len(self.sizes))).tolist()
        return [
            Shortlist(drops[a:b], adds[a:b], loss[a:b])
            for a, b in zip([0, *ends], ends, strict=False)
        ]
