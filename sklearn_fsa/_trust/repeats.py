"""A selector with its data, and fits of it to many variants of them."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from .._data.rows import Rows
from .._data.table import Table, has_names, read_table, take_rows
from .._estimators.columns import ColumnSelector
from .._models.fitting import seeded
from .._models.linear import with_row_params
from .._models.routing import ROW_ARGUMENTS
from .._models.spec import ModelSpec
from .._problem.folds import numbers_rows
from .._runtime.monitor import Monitor
from .._runtime.parallel import Pace, Workers
from .._runtime.quiet import quietly


class FittedSelection(NamedTuple):
    """A fitted selector, and the table that it was given."""

    selector: Any
    table: Table
    names: list[str] | None = None
    """What the steps before it call their output, where that has no names of its own."""


@dataclass(frozen=True)
class Selection:
    """An unfitted selector, and the arguments of its `fit`."""

    selector: Any
    table: Table
    rows: Rows
    before: Pipeline | None = None
    """The steps that prepare the table. They are fitted afresh too."""

    @classmethod
    def read(cls, selector: Any, X: Any, y: Any, params: dict[str, Any]) -> Self:
        before = None
        if isinstance(selector, Pipeline):
            before, selector, params = _take_apart(selector, params)
        if not isinstance(selector, ColumnSelector):
            raise TypeError(
                "selector must be one of sklearn_fsa's five, or a Pipeline with one as a step, not "
                f"{selector!r}."
            )
        selector = copy.copy(selector)
        if numbers_rows(selector.cv):
            selector.cv = list(check_cv(selector.cv).split())
        selector = clone(selector).set_params(verbose=0)
        if hasattr(selector, "checkpoint"):  # It would hand every fit the first one's answer.
            selector.checkpoint = None
        table = read_table(copy.copy(selector), X, reset=True)
        given = [params.get(name) for name in ROW_ARGUMENTS]
        others = {name: value for name, value in params.items() if name not in ROW_ARGUMENTS}
        rows = replace(Rows.read(selector, table.shape[0], y, *given), params=others)
        return cls(selector, table, with_row_params(selector.estimator, rows), before)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """These rows. Each stays in its fold, if `cv` lists the folds."""
        selector, numbers = copy.copy(self.selector), np.arange(len(self.rows.y))
        if numbers_rows(selector.cv):
            selector.cv = [
                tuple(np.flatnonzero(np.isin(rows, numbers[part])) for part in split)
                for split in selector.cv
            ]
        return type(self)(selector, take_rows(self.table, rows), self.rows[rows], self.before)

    @property
    def is_survival(self) -> bool:
        """Whether y is a time to an event, which its last column marks."""
        return ModelSpec.of(self.selector.estimator).is_survival

    @property
    def has_counts(self) -> bool:
        """Whether the weights, if there are any, say how often each row was observed."""
        estimator = self.selector.estimator
        is_relative = self.selector.weight_type == "relative"
        is_relative |= estimator is not None and ModelSpec.of(estimator).has_relative_weights
        weights = self.rows.sample_weight
        return weights is None or not (is_relative or (weights % 1).any())

    def with_rows(self, **changes: Any) -> Self:
        rows = self.rows.with_target(changes["y"]) if "y" in changes else self.rows
        return replace(self, rows=replace(rows, **changes))

    def fit(self, seed: int) -> FittedSelection:
        """`seed` goes to every step and estimator that has none."""
        given = {name: getattr(self.rows, name) for name in ROW_ARGUMENTS}
        given = {name: values for name, values in given.items() if values is not None}
        selector, y, params = (
            clone(seeded(self.selector, seed)),
            self.rows.given_y,
            self.rows.params,
        )
        if self.before is None:
            return FittedSelection(selector.fit(self.table, y, **given, **params), self.table)
        before = clone(seeded(self.before, seed))
        theirs = {name: params[name] for name in params if _step_of(name) in before.named_steps}
        own = {name: value for name, value in params.items() if name not in theirs}
        X = before.fit_transform(self.table, y, **theirs)
        table = read_table(selector.fit(X, y, **given, **own), X, reset=False)
        return FittedSelection(selector, table, None if has_names(table) else _names_out(before))


def _take_apart(
    pipeline: Pipeline, params: dict[str, Any]
) -> tuple[Pipeline | None, object, dict[str, Any]]:
    """The steps before the last selector, that selector, and the arguments that reach the two."""
    places = [p for p, (_, step) in enumerate(pipeline.steps) if isinstance(step, ColumnSelector)]
    if not places:
        return None, pipeline, params
    (own, selector), later = pipeline.steps[places[-1]], pipeline[places[-1] + 1 :].named_steps
    kept = {n.removeprefix(f"{own}__"): v for n, v in params.items() if _step_of(n) not in later}
    return pipeline[: places[-1]] if places[-1] else None, selector, kept


def _step_of(argument: str) -> str | None:
    step, separator, _ = argument.partition("__")
    return step if separator else None


def _names_out(steps: Pipeline) -> list[str] | None:
    try:
        return steps.get_feature_names_out().tolist()
    except AttributeError:  # Some step does not name its output.
        return None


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
    read: Callable[[FittedSelection], Any],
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
            is_cut_short = vars(fitted.selector).get("stop_reason_") == "max_time"
            outcomes.append(Outcome(read(fitted), is_cut_short))
    return outcomes
