"""What the four subset selectors share: the course of a fit, and what it leaves behind."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted, check_scalar

from .._data.rows import Rows
from .._data.subsets import Space
from .._data.table import read_table
from .._engines.base import Engine, Problem
from .._engines.choice import build_engine
from .._models.fitting import check_estimator_parameters, seeded
from .._models.linear import ignores_shifts
from .._objectives.criteria import Criterion
from .._objectives.cross_validation import HeldOut, Scoring
from .._runtime.monitor import Monitor
from .._runtime.parallel import Workers
from .._search.scorer import Scorer
from .dataset import Dataset, read_units
from .delegation import PredictingSelector
from .final import fit_final
from .results import Findings, Search, check_findings, tabulate
from .scoring import ScoringReader, label_of
from .sizes import Sizes
from .summary import summarise


class SubsetSelector(PredictingSelector):
    n_features_to_select: Any
    scoring: Any
    cv: Any
    max_time: Any
    n_jobs: int | None
    verbose: int
    _reads_coefficients = False
    _advice = "Set max_time to bound it, or verbose=1 to watch it."
    _nan_remedy = ""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        **params: Any,
    ) -> Self:
        """Search for the best subset, and fit the estimator to it.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            The candidate and fixed columns. A text or category column is one unit.
        y : array-like of shape (n_samples,)
            The target, matched to X by position.
        sample_weight : array-like of shape (n_samples,), default=None
            How often each row was observed. Weights reach both the fit and the score.
        groups : array-like of shape (n_samples,), default=None
            Groups of rows, which folds keep whole and clustered models use.
        offset : array-like of shape (n_samples,), default=None
            A known part of the linear predictor. Predictions then need it too.
        **params : dict
            Passed to the estimator's `fit`.

        Returns
        -------
        self
        """
        self._forget_fit()
        self._check_parameters()
        with self._monitor() as monitor:
            data = self._read(X, y, sample_weight, groups, offset, params, reset=True)
            with self._prepare(data, monitor) as search:
                findings = self._search(search)
                check_findings(findings, search)
                self._record(findings, search)
        self._adopt(0, data)
        return self

    def with_solution(
        self,
        i: int,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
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
        other._adopt(i, other._read(X, y, sample_weight, groups, offset, params, reset=False))
        return other

    def summary(self) -> str:
        """Describe the search, the leading models and the coefficients of `estimator_`."""
        check_is_fitted(self)
        return summarise(self)

    @abstractmethod
    def _search(self, search: Search) -> Findings:
        """Run this selector's search."""

    @abstractmethod
    def _describe_search(self) -> str:
        """One sentence for the summary."""

    def _check_parameters(self) -> None:
        check_estimator_parameters(self.estimator)

    def _monitor(self) -> Monitor:
        if self.max_time is None:
            return Monitor(None, self.verbose, self._advice)
        return Monitor(check_scalar(self.max_time, "max_time", Real, min_val=0), self.verbose)

    def _read(self, X: Any, y: Any, *arguments: Any, reset: bool) -> Dataset:
        table = read_table(self, X, reset=reset)
        rows = Rows.read(self, table.shape[0], y, *arguments)
        estimator = seeded(self.estimator, getattr(self, "random_state", None))
        return Dataset.read(
            estimator,
            table,
            rows,
            read_units(table, self),
            coded=self._interacts,
            own_rows=self._has_own_rows,
            nan_remedy=self._nan_remedy,
        )

    @property
    def _interacts(self) -> bool:
        return False

    @property
    def _has_own_rows(self) -> bool:
        return False

    @contextmanager
    def _prepare(self, data: Dataset, monitor: Monitor) -> Iterator[Search]:
        has_fixed = bool(data.units.fixed_terms)
        size = self.n_features_to_select
        sizes = Sizes.read(size, has_fixed=has_fixed, interactions=self._interacts)
        reader = ScoringReader(data, self.cv, sizes.is_free, self._interacts, self._has_own_rows)
        scorings = self._read_scorings(reader)
        problem = self._problem(data, scorings)
        with ExitStack() as stack:
            engines = [self._engine(replace(problem, scoring=each), data) for each in scorings]
            workers = [stack.enter_context(Workers(e, self.n_jobs, e.prefers)) for e in engines]
            scorers = dict(zip(reader.labels, (Scorer(w, monitor) for w in workers), strict=True))
            yield Search(data, self._space(sizes, problem, data), scorers, self._interacts)

    def _read_scorings(self, reader: ScoringReader) -> list[Scoring]:
        return reader.read(self.scoring)

    def _problem(self, data: Dataset, scorings: list[Scoring]) -> Problem:
        # A user's own scorer may well look for columns by name.
        named = any(isinstance(s, HeldOut) and s.is_users for s in scorings)
        centred = ignores_shifts(data.estimator) and not (named or self._reads_coefficients)
        design = data.encoder.design(data.table, named=named, centred=centred)
        return Problem(data.estimator, design, data.rows, scorings[0])

    def _engine(self, problem: Problem, data: Dataset) -> Engine:
        return build_engine(problem)

    def _space(self, sizes: Sizes, problem: Problem, data: Dataset) -> Space:
        return sizes.space(problem)

    def _record(self, findings: Findings, search: Search) -> None:
        scoring, monitor = search.scorer.engine.problem.scoring, search.scorer.monitor
        self.results_ = tabulate(findings, search)
        self.scoring_, self.engine_ = label_of(scoring), search.scorer.engine.name
        self.n_evaluations_ = int(monitor.n_evaluations)
        self.stop_reason_ = "max_time" if monitor.stopped else "finished"
        self._subsets, self._expands = findings.subsets, self._interacts
        self._by_engine = self.engine_ != "refit" or isinstance(scoring, Criterion)
        self._n_folds = len(scoring.folds) if isinstance(scoring, HeldOut) else 0
        self._greater_is_better = bool(scoring.report(0.0) > scoring.report(1.0))

    def _adopt(self, row: int, data: Dataset) -> None:
        """Make this row of the results the best model."""
        self._row = row % len(self.results_)
        self._encoder, self._has_offset = data.encoder, data.rows.offset is not None
        self._terms = data.encoder.terms(self._subsets[row], interactions=self._interacts)
        data = data.complete_for(self._terms) if self._has_own_rows else data
        X = self._terms.for_estimator(data.table)
        self.estimator_, self._predictor = fit_final(
            data, X, self._terms.products, by_engine=self._by_engine
        )
        self.best_features_ = self.results_["features"].iloc[row]
        self.best_score_ = float(self.results_["score"].iloc[row])
        self._support(self._terms.inputs)
