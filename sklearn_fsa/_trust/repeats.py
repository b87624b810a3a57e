"""A selector with its data, and fits of it to many variants of them."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.utils import check_random_state

from .._data.rows import Rows
from .._data.table import Table, read_table, take_rows
from .._estimators.columns import ColumnSelector
from .._models.fitting import ROW_ARGUMENTS, seeded
from .._models.linear import with_row_params
from .._models.spec import ModelSpec
from .._runtime.monitor import Monitor
from .._runtime.parallel import Pace, Workers
from .._runtime.quiet import quietly


@dataclass(frozen=True)
class Selection:
    """An unfitted selector, and the arguments of its `fit`."""

    selector: Any
    table: Table
    rows: Rows

    @classmethod
    def read(cls, selector: Any, X: Any, y: Any, params: dict[str, Any]) -> Self:
        if not isinstance(selector, ColumnSelector):
            raise TypeError(
                f"selector must be one of sklearn_fsa's five, not {selector!r}. Put any "
                "preprocessing inside its estimator, as a pipeline."
            )
        selector = copy.copy(selector)
        if _numbers_rows(selector.cv):
            selector.cv = list(check_cv(selector.cv).split())
        selector = clone(selector).set_params(verbose=0)
        if hasattr(selector, "checkpoint"):  # It would hand every fit the first one's answer.
            selector.checkpoint = None
        table = read_table(copy.copy(selector), X, reset=True)
        given = [params.get(name) for name in ROW_ARGUMENTS]
        others = {name: value for name, value in params.items() if name not in ROW_ARGUMENTS}
        rows = replace(Rows.read(selector, table.shape[0], y, *given), params=others)
        return cls(selector, table, with_row_params(selector.estimator, rows))

    def __getitem__(self, rows: np.ndarray) -> Self:
        """These rows. Each stays in its fold, if `cv` lists the folds."""
        selector, numbers = copy.copy(self.selector), np.arange(len(self.rows.y))
        if _numbers_rows(selector.cv):
            selector.cv = [
                tuple(np.flatnonzero(np.isin(rows, numbers[part])) for part in split)
                for split in selector.cv
            ]
        return type(self)(selector, take_rows(self.table, rows), self.rows[rows])

    @property
    def is_survival(self) -> bool:
        """Whether y is a time to an event, which its last column marks."""
        return ModelSpec.of(self.selector.estimator).is_survival

    def with_rows(self, **changes: Any) -> Self:
        return replace(self, rows=replace(self.rows, **changes))

    def fit(self, seed: int) -> Any:
        """`seed` goes to the selector and its estimator, where they have none."""
        given = {name: getattr(self.rows, name) for name in ROW_ARGUMENTS}
        given = {name: values for name, values in given.items() if values is not None}
        selector = clone(seeded(self.selector, seed))
        return selector.fit(self.table, self.rows.y, **given, **self.rows.params)


def _numbers_rows(cv: Any) -> bool:
    is_general = cv is None or isinstance(cv, str | Integral) or hasattr(cv, "split")
    return isinstance(cv, PredefinedSplit) or not is_general


class Outcome(NamedTuple):
    """What was read from one fit, or the error that it raised."""

    value: Any = None
    is_cut_short: bool = False
    error: Exception | None = None


def draw_seeds(random_state: Any, count: int) -> np.ndarray:
    """One seed for each repeat."""
    return check_random_state(random_state).randint(2**31 - 1, size=count)


def repeat(
    vary: Callable[[np.random.Generator], Selection],
    read: Callable[[Any], Any],
    seeds: np.ndarray,
    n_jobs: int | None,
    verbose: int,
    fate: str,
) -> list[Any]:
    """Fit a variant for each seed, and `read` it. A fit that fails gives None, and its `fate`."""
    outcomes: list[Outcome] = []
    with Monitor(None, verbose) as monitor, Workers((vary, read), n_jobs, "processes") as workers:
        monitor.completed = lambda: len(outcomes) / len(seeds)
        for batch in workers.in_batches(_fit_variants, seeds, Pace(), monitor.deadline):
            if monitor.must_stop():  # A watcher may have cut this batch's searches short.
                break
            outcomes += batch
            monitor.count(len(batch))
    if not outcomes:
        raise ValueError("It was stopped before the first search had finished.")
    errors = [outcome.error for outcome in outcomes if outcome.error is not None]
    if len(errors) == len(outcomes):
        raise errors[0]
    if errors:
        message = (
            f"{len(errors)} of the {len(outcomes)} fits failed, and {fate}. One: {errors[0]!r}"
        )
        warnings.warn(message, FitFailedWarning, stacklevel=3)
    if n_cut := sum(outcome.is_cut_short for outcome in outcomes):
        message = (
            f"{n_cut} of the {len(outcomes)} searches reached max_time, and gave the best so far."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return [outcome.value for outcome in outcomes]


def _fit_variants(shared: tuple[Any, Any], seeds: np.ndarray) -> list[Outcome]:
    (vary, read), outcomes = shared, []
    for seed in seeds.tolist():
        try:
            with quietly():
                fitted = vary(np.random.default_rng(seed)).fit(seed)
        except ValueError as error:
            outcomes.append(Outcome(error=error))
        else:
            outcomes.append(Outcome(read(fitted), vars(fitted).get("stop_reason_") == "max_time"))
    return outcomes
