"""What the two exact selectors share."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from .._objectives.criteria import InformationCriterion
from .._problem.dataset import Dataset
from .._problem.folds import N_FOLDS
from .._problem.request import Request
from .._runtime import limits
from .._runtime.monitor import Monitor
from .._runtime.quiet import quietly
from .._search.exact.checkpoint import OtherSearchError
from .._search.exact.fingerprint import Fingerprint
from .._search.exact.search import exact_search, spell
from .._search.result import SearchResult
from .base import SubsetSelector
from .doubts import describe_failed, describe_unconverged
from .results import Search

AUTO_SECONDS = 600.0


class ExactSelector(SubsetSelector):
    """A selector whose search can prove its result."""

    n_best: int
    per_size: bool
    max_delta: float | None
    checkpoint: str | os.PathLike[str] | None
    _advice = (
        "Set max_time or a lower n_features_to_select to bound it, checkpoint to keep its work, or "
        "verbose=1 to watch it."
    )

    def _check_parameters(self) -> None:
        check_scalar(self.n_best, "n_best", Integral, min_val=1)
        check_scalar(self.per_size, "per_size", (bool, np.bool_))
        if self.max_delta is not None and not check_scalar(self.max_delta, "max_delta", Real) >= 0:
            raise ValueError(f"max_delta must be None or a number >= 0, not {self.max_delta!r}.")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise TypeError(f"checkpoint must be the path of a file, not {self.checkpoint!r}.")

    @property
    def _is_guarded(self) -> bool:
        return self.max_time == "auto" and self.checkpoint is None

    def _monitor(self) -> Monitor:
        if self.max_time != "auto":
            return super()._monitor()
        return Monitor(AUTO_SECONDS if self._is_guarded else None, self.verbose, self._advice)

    @contextmanager
    def _start(self, request: Request, data: Dataset, monitor: Monitor) -> Iterator[Search]:
        try:
            with super()._start(request, data, monitor) as search:
                yield search
        except OtherSearchError as error:
            if not (arguments := self._arguments_that_resume(error.digest, request, data)):
                raise
            raise ValueError(
                f"The checkpoint {os.fspath(self.checkpoint or '')!r} was scored under other "
                f"defaults. It was left as it is. To resume it, pass {arguments}. To search under "
                "today's defaults, choose another path."
            ) from None

    def _arguments_that_resume(self, digest: str, request: Request, data: Dataset) -> str:
        """The fewest settings that, in place of defaults, give a search this fingerprint."""
        n_rows = len(data.rows.y)
        settings: list[tuple[str, Any]] = [("scoring", "aic")] * (request.scoring is None)
        settings += [("weight_type", "frequency")] * (request.weight_type == "auto")
        settings += [("cv", min(N_FOLDS, n_rows))] * (request.cv is None)
        for some in (each for size in (1, 2) for each in combinations(settings, size)):
            other = replace(request, **dict(some))
            with quietly(), suppress(ValueError):  # Such as folds for a criterion.
                problem = next(iter(self._problems(other, data).values()))
                found = Fingerprint.of(
                    problem, other.space(problem), self.n_best, per_size=self.per_size
                )
                if found.digest == digest:
                    return ", ".join(f"{name}={value!r}" for name, value in some)
        return ""

    def _search(self, search: Search) -> SearchResult:
        space = search.space
        n_asked = self.n_best * (space.high - space.low + 1 if self.per_size else 1)
        if n_asked > limits.RESULTS.most:
            limits.RESULTS.check(space.count(space.whole), "n_best")
        if self.max_delta is not None and search.problem.objective.tests_top_term:
            raise ValueError("max_delta has no meaning for p-values. Set scoring='aic' or 'bic'.")
        return exact_search(
            space,
            search.evaluator,
            self.n_best,
            per_size=self.per_size,
            max_delta=None if self.max_delta is None else float(self.max_delta),
            checkpoint=self.checkpoint,
            most_seconds=AUTO_SECONDS if self._is_guarded else math.inf,
        )

    def _columns(self, result: SearchResult, search: Search) -> dict[str, list]:
        if not isinstance(search.problem.objective, InformationCriterion):
            return {}
        return {"weight": softmax(-result.scores["loss"] / 2).tolist()}

    def _record(self, result: SearchResult, search: Search) -> str:
        self.n_subsets_, self.optimal_ = search.space.count(search.space.whole), result.is_proven
        verdict = "proven the best" if self.optimal_ else "the best found"
        sentences = [f"The first model is {verdict} of {spell(self.n_subsets_)} subsets."]
        self.bound_ = float(search.problem.objective.report(np.array(result.lower_bound)))
        best = float(search.problem.objective.report(result.scores["loss"][:1])[0])
        self.gap_ = abs(best - self.bound_) if result.lower_bound > -math.inf else math.inf
        if not self.optimal_ and self.gap_ < math.inf:
            sentences.append(f"None can beat {self.bound_:.6g}, so the gap is {self.gap_:.3g}.")
        elif not self.optimal_:
            sentences.append("There is no bound on how much better another may be.")
        if result.failures.n_failed:
            sentences.append(describe_failed(result.failures, search.evaluator.engine))
        if result.failures.n_unconverged:
            sentences.append(describe_unconverged(result.failures, search.evaluator.engine))
            message = f"{sentences[-1]} So the result is not proven."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return " ".join(sentences)
