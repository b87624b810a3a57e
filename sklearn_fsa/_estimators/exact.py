"""What the two exact selectors share."""

import math
import os
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._data.subsets import unpack
from .._runtime.monitor import Monitor
from .._search.exact.checkpoint import Checkpoint
from .._search.exact.search import ExactSearch, spell
from .._search.exact.top_list import TopList
from .._search.ranking import best_first
from .base import SubsetSelector
from .fingerprint import fingerprint
from .results import Findings, Search

AUTO_SECONDS = 600.0


class ExactSelector(SubsetSelector):
    n_best: int
    per_size: bool
    checkpoint: Any
    _advice = (
        "Set max_time or a lower n_features_to_select to bound it, checkpoint to keep its work, or "
        "verbose=1 to watch it."
    )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_scalar(self.n_best, "n_best", Integral, min_val=1)
        check_scalar(self.per_size, "per_size", (bool, np.bool_))
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise TypeError(f"checkpoint must be the path of a file, not {self.checkpoint!r}.")

    @property
    def _is_guarded(self) -> bool:
        return self.max_time == "auto" and self.checkpoint is None

    def _monitor(self) -> Monitor:
        if self.max_time != "auto":
            return super()._monitor()
        return Monitor(AUTO_SECONDS if self._is_guarded else None, self.verbose, self._advice)

    def _search(self, search: Search) -> Findings:
        scorer, space = search.scorer, search.space
        top = TopList(space, self.n_best, per_size=self.per_size)
        checkpoint = None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(self.checkpoint, fingerprint(self, search))
        ExactSearch(scorer, top, checkpoint, AUTO_SECONDS if self._is_guarded else math.inf).run()
        self.n_subsets_, self.optimal_ = space.count(space.whole), not scorer.monitor.stopped
        members, scores = top.members, top.scores
        if scorer.engine.is_cheap and len(members):
            # Afresh, so that not even the last digits depend on how the work was shared out.
            # In the order of their units, each fit is a good start for the next.
            members = members[np.lexsort(members.T[::-1])] if members.size else members
            scores = scorer.engine.evaluate(members)
        order = best_first(members, scores["loss"], scorer.engine.tolerance)
        return Findings(unpack(members[order]), scores[order])

    def _describe_search(self) -> str:
        verdict = "proven the best" if self.optimal_ else "the best found"
        return f"The first model is {verdict} of {spell(self.n_subsets_)} subsets."
