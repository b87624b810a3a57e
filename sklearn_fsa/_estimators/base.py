"""What the four subset selectors share: the course of a fit, and what it leaves behind."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._data.rows import Rows
from .._data.table import Table, read_table
from .._engines.base import Engine
from .._engines.choice import build_engine
from .._inference.estimates import Predictors, tabulate_estimates
from .._inference.likelihood import estimate, has_standard_errors
from .._inference.resampling import bootstrap
from .._inference.seen import SeenRows
from .._problem.dataset import Dataset
from .._problem.problem import Problem
from .._problem.request import Request
from .._runtime.monitor import Monitor
from .._runtime.parallel import Workers
from .._search.evaluator import Evaluator
from .._search.result import SearchResult
from .delegation import PredictingSelector
from .doubts import check_result
from .final import fit_final
from .results import Search, tabulate
from .summary import Summary, count_events


class SubsetSelector(PredictingSelector):
    """Resolves its request into a problem, searches it, and fits the best subset.

    A subclass runs its own search, and records what is particular to that.
    """

    cv: object
    max_time: float | str | None
    n_jobs: int | None
    verbose: int

    _request_type: ClassVar[type[Request]] = Request
    _advice = "Set max_time to bound it, or verbose=1 to watch it."

    def fit(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Search for the best subset, and fit the estimator to it.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            The candidate and fixed columns. A text or category column is one unit.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The target, matched to X by position. A clusterer needs none.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts or relative weights, as `weight_type` says. They reach the fit and the score.
        groups : array-like of shape (n_samples,), default=None
            Groups of rows, which folds keep whole and clustered models use.
        offset : array-like of shape (n_samples,), default=None
            A known part of the linear predictor. Predictions then need it too.
        **params : dict
            Passed to the estimator's `fit`. Those that refer to columns, such as `eval_set`, are
            cut to each candidate's.

        Returns
        -------
        self
        """
        self._forget_fit()
        request = self._request_type.of(self)
        self._check_parameters()
        with self._monitor() as monitor:
            table = read_table(self, X, reset=True)
            rows = Rows.read(self, table.shape[0], y, sample_weight, groups, offset, params)
            data = request.dataset(table, rows)
            with self._start(request, data, monitor) as search:
                result = self._search(search)
                check_result(result, search)
                self._store(result, search)
        data = self._weighted(data)
        self._adopt(0, data)
        self._seen = SeenRows.of(data) if has_standard_errors(data) else None
        self.n_rows_, self.n_events_ = len(data.rows.y), count_events(data)
        self.fit_time_ = monitor.elapsed
        return self

    def with_solution(
        self,
        i: int,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Return a copy that is set to row `i` of `results_`, without searching again.

        Parameters
        ----------
        i : int
            The row's position.
        X, y, sample_weight, groups, offset, **params
            As in `fit`. The row's model is fitted to them.

        Returns
        -------
        selector
            Its `best_features_`, `best_score_`, `support_` and `estimator_` are that row's.
        """
        check_is_fitted(self)
        if not -len(self.results_) <= i < len(self.results_):
            raise IndexError(f"results_ has {len(self.results_)} rows, so there is no row {i}.")
        other = copy.deepcopy(self, {id(self.cv): self.cv})  # A generator cannot be copied.
        other._adopt(i, other._dataset(X, y, sample_weight, groups, offset, **params))
        return other

    def coefficients(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        confidence: float = 0.95,
        **params: Any,
    ) -> pd.DataFrame:
        """Fit the chosen model to these rows, and tabulate its coefficients.

        The intervals and p-values hold only on rows that the search did not see.

        Parameters
        ----------
        X, y, sample_weight, groups, offset
            As in `fit`.
        confidence : float, default=0.95
            The level of the intervals.
        **params : dict
            Passed to the estimator's `fit`.

        Returns
        -------
        DataFrame
            `estimate`, `std_error`, `lower`, `upper` and `pvalue`, by coefficient. Where the link
            has them, odds, rate or hazard ratios follow, with their own intervals. A model with
            several classes or parameters has those as the first level of the index.
        """
        data = self._dataset(X, y, sample_weight, groups, offset, **params)
        if not has_standard_errors(data):
            raise ValueError(
                "Standard errors need a maximum-likelihood model, such as LinearRegression(), "
                "unpenalised_logistic() or a StatsmodelsEstimator, with no penalty and no class "
                f"weights. Got {self.estimator!r}."
            )
        return tabulate_estimates(self._estimate(data), confidence)

    def _dataset(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> Dataset:
        """Read the arguments of a method that fits the chosen terms again."""
        check_is_fitted(self)
        table = read_table(self, X, reset=False)
        rows = Rows.read(self, table.shape[0], y, sample_weight, groups, offset, params)
        return self._weighted(self._request_type.of(self).dataset(table, rows))

    def _weighted(self, data: Dataset) -> Dataset:
        """The data with the type of weights that the search had."""
        return data.with_relative_weights() if self.weight_type_ == "relative" else data

    def _estimate(self, data: Dataset) -> Predictors:
        """The chosen model's coefficients on these rows, with their uncertainty."""
        if self._seen is not None and self._seen.recur_in(data):
            warnings.warn(
                "The search saw these rows, and chose the terms that suit them. So the intervals "
                "are too narrow, and the p-values too small. Pass rows that were held out, or use "
                "ModelAverage, selection_stability or permutation_test.",
                stacklevel=3,
            )
        if has_standard_errors(data) and self.weight_type_ is None:  # They depend on n.
            data = self._request_type.of(self).counted(data)
        fit = estimate if has_standard_errors(data) else bootstrap
        return fit(data, self._subsets[self._row])

    def summary(self) -> str:
        """Describe the search, the leading models and the coefficients of `estimator_`."""
        check_is_fitted(self)
        return Summary.of(self, self._description, self._row).text()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__() and "text/html" in bundle:
            bundle["text/html"] += Summary.of(self, self._description, self._row).html()
        return bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        super()._repr_html_  # noqa: B018 (It raises where scikit-learn is set to show text.)
        return lambda: self._repr_mimebundle_()["text/html"]

    @abstractmethod
    def _check_parameters(self) -> None:
        """Check the parameters of this selector's search."""

    @abstractmethod
    def _search(self, search: Search) -> SearchResult:
        """Run this selector's search."""

    @abstractmethod
    def _record(self, result: Any, search: Search) -> str:
        """Set its own attributes from its own kind of result, and describe that for the summary."""

    def _columns(self, result: Any, search: Search) -> Mapping[str, Sequence]:
        """Its own columns of `results_`."""
        return {}

    def _problems(self, request: Request, data: Dataset) -> dict[str, Problem]:
        return request.problems(data)

    def _engine(self, problem: Problem) -> Engine:
        return build_engine(problem)

    def _monitor(self) -> Monitor:
        return Monitor.of(self.max_time, self.verbose, self._advice)

    @contextmanager
    def _start(self, request: Request, data: Dataset, monitor: Monitor) -> Iterator[Search]:
        """An engine with its workers for each scoring."""
        problems, evaluators = self._problems(request, data), {}
        space = request.space(next(iter(problems.values())))
        with ExitStack() as stack:
            for label, problem in problems.items():
                engine = self._engine(problem)
                workers = stack.enter_context(Workers(engine, self.n_jobs, engine.prefers))
                evaluators[label] = Evaluator(workers, monitor)
            yield Search(space, evaluators)

    def _store(self, result: SearchResult, search: Search) -> None:
        objective, monitor = search.problem.objective, search.evaluator.monitor
        self.results_ = tabulate(result, search, self._columns(result, search))
        self._subsets, self._description = result.subsets, self._record(result, search)
        self.scoring_, self.engine_ = objective.label, search.evaluator.engine.name
        self._scoring_title = objective.title
        self.n_folds_, self.greater_is_better_ = objective.n_folds, objective.greater_is_better
        rows, self.scoring_reason_ = search.problem.rows, objective.reason
        is_counted = rows.is_relative or not objective.n_folds
        self.weight_type_ = rows.weight_type if is_counted else None
        self.n_observations_ = rows.total_weight if is_counted else float(len(rows.y))
        self.n_evaluations_, self.stop_reason_ = int(monitor.n_evaluations), monitor.stop_reason

    def _adopt(self, row: int, data: Dataset) -> None:
        """Make this row of the results the best model."""
        self._row, by_engine = (
            row % len(self.results_),
            self.engine_ != "refit" or not self.n_folds_,
        )
        self.model_ = fit_final(data, self._subsets[row], by_engine=by_engine)
        self.estimator_ = self.model_.estimator
        self.best_features_ = self.results_["features"].iloc[row]
        self.best_score_ = float(self.results_["score"].iloc[row])
        self._support(data.terms, self.model_.encoder.inputs)
