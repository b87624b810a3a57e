"""Stepwise selection of terms, for one predictor or for every parameter of a distribution."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metaestimators import available_if

from .._data.formula_terms import spell
from .._data.rows import Rows
from .._data.scope import Scope, is_formula
from .._data.table import column_names, listing, read_table
from .._data.units import Units
from .._engines.base import Engine, Problem
from .._engines.gamlss.engine import GAMLSSEngine
from .._engines.gamlss.folds import GAMLSSFoldsEngine
from .._engines.gamlss.layout import Layout
from .._models.gamlss import GAMLSSRegressor
from .._objectives.criteria import Criterion
from .._objectives.cross_validation import Scoring
from .._search.stepwise import StepwiseSearch, read_strategies
from .base import SubsetSelector
from .dataset import Dataset
from .results import Findings, Search
from .scoring import ScoringReader
from .stepwise_encoder import ScopeEncoder
from .stepwise_path import rank_path, score_path, tabulate_path


def _is_gamlss(selector: "StepwiseGAICSelector") -> bool:
    return isinstance(selector.estimator, GAMLSSRegressor)


class StepwiseGAICSelector(SubsetSelector):
    """Add, drop and exchange terms, one at a time, while the score improves.

    With a `GAMLSSRegressor` it chooses linear and smooth terms for every parameter of the
    distribution. With another maximum-likelihood model it does the job of R's `step`, and with a
    scorer that of `SequentialFeatureSelector`.

    Parameters
    ----------
    estimator : estimator
        The model. A `GAMLSSRegressor` must have no formula of its own.
    scope : str or None, default=None
        The terms on offer: the right-hand side of a formula, with ``|`` between the parameters of
        the distribution and ``.`` to repeat the first part, as in ``"a * b + s(x) | ."``. A
        parameter with no part keeps only its intercept. None offers every unit, linearly, to every
        parameter. Transformations run as Python code, so never use an untrusted scope.
    penalty : float, "bic", "ebic" or "auto", default="auto"
        What a degree of freedom adds to the deviance in the GAIC. "auto" is 2, or "ebic" when the
        size is free and the candidate columns outnumber half the rows.
    strategy : str or sequence of str, default=("both.linear", "both")
        "forward" adds, "backward" drops, "replace" exchanges, "both" adds or drops, and "all" does
        any of the three. With ".linear", a strategy moves no smooth and runs first. The set repeats
        until nothing improves. "backward" alone starts from the whole scope.
    keep_order : bool, default=False
        Finish one parameter before the next, in the family's order, or in reverse for "backward".
        Otherwise each step is the best move in any parameter.
    n_features_to_select : int, (low, high) or "auto", default="auto"
        The number of terms to choose over all parameters, not counting fixed ones. With "auto" the
        score decides, and at least one is kept unless some are fixed. With an int, the search runs
        forward (or backward) to that size, and any other strategy then goes on with exchanges.
    scoring : str, callable, list, dict or None, default=None
        A criterion, a scikit-learn scorer, or several, of which the first decides. None is "gaic"
        for a maximum-likelihood model without `cv`, and otherwise a cross-validated score.
    cv : int, splitter, list of splits, "train" or None, default=None
        The folds of a scorer. None is five.
    feature_groups : dict, list of lists, list of labels or None, default=None
        Columns that enter and leave together. A scope calls a group by its name.
    fixed_features : list, str or None, default=None
        Terms in every model: a formula like `scope`, or a list of names and column positions for
        the first parameter, in which a tuple is an interaction. That fixes its lower terms too.
    max_time : float or None, default=None
        Seconds after which the best so far is kept.
    n_jobs : int or None, default=None
        The number of workers. -1 is every core.
    verbose : int, default=0
        1 shows a progress bar with the best score so far.

    Attributes
    ----------
    terms_ : dict of tuple of str
        Each parameter's terms, fixed ones included. A model with one predictor has only "mu".
    formula_ : str
        The same terms, as a formula.
    path_ : DataFrame
        A row for the start, and one for each move: `move` ("add", "drop" or "replace"),
        `parameter`, `term`, and the `df` and `score` of the model that it led to. If there were
        exchanges, `replaced` has the terms that left.
    results_ : DataFrame
        The path's models of an allowed size, best first, with `formula` if there are several
        parameters.
    best_features_ : tuple of str
        The chosen terms, each once, without any that are fixed.
    best_score_ : float
        Their score, in its natural sign.
    scoring_ : str
        The name of the scoring that decided.
    support_ : ndarray of bool
        The input columns in the best model, fixed ones included.
    estimator_ : estimator
        The best model, fitted to all the rows. A `GAMLSSRegressor` has `formula_` as its formula,
        and takes all the columns of X.
    engine_ : str
        What scored the models: "refit" or the name of an engine.
    n_evaluations_ : int
        The number of models scored.
    stop_reason_ : {"finished", "max_time"}
        Why the search ended.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sklearn_fsa import GAMLSSRegressor, StepwiseGAICSelector
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.uniform(-2, 2, (500, 3)), columns=["a", "b", "c"])
    >>> y = rng.normal(np.cos(2 * X["a"]), np.exp(X["b"] / 2 - 1))
    >>> scope = "b + c + s(a) + s(c) | a + b + c"
    >>> selector = StepwiseGAICSelector(GAMLSSRegressor("normal"), scope=scope, penalty="bic")
    >>> selector.fit(X, y).terms_
    {'mu': ('s(a)',), 'sigma': ('b',)}
    """

    def __init__(
        self,
        estimator: Any,
        *,
        scope: str | None = None,
        penalty: float | str = "auto",
        strategy: Any = ("both.linear", "both"),
        keep_order: bool = False,
        n_features_to_select: Any = "auto",
        scoring: Any = None,
        cv: Any = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.scope = scope
        self.penalty = penalty
        self.strategy = strategy
        self.keep_order = keep_order
        self.n_features_to_select = n_features_to_select
        self.scoring = scoring
        self.cv = cv
        self.feature_groups = feature_groups
        self.fixed_features = fixed_features
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    @available_if(_is_gamlss)
    def predict_parameters(self, X: Any, offset: Any = None) -> pd.DataFrame:
        """Predict each row's distribution: a frame with a column for each of its parameters."""
        return self._call("predict_parameters", X, offset)

    @available_if(_is_gamlss)
    def predict_quantiles(
        self, X: Any, quantiles: Any = (0.05, 0.5, 0.95), offset: Any = None
    ) -> np.ndarray:
        """Predict quantiles of y, as `GAMLSSRegressor.predict_quantiles` does."""
        return self._call("predict_quantiles", X, offset, quantiles)

    @available_if(_is_gamlss)
    def log_likelihood(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> float:
        """Return the sum over the rows of the log-density of y under the best model."""
        return self._call("log_likelihood", X, offset, y, sample_weight)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        read_strategies(self.strategy)
        check_scalar(self.keep_order, "keep_order", (bool, np.bool_))
        is_number = isinstance(self.penalty, Real) and 0 <= float(self.penalty) < np.inf
        if not is_number and str(self.penalty) not in ("auto", "bic", "ebic"):
            raise ValueError(
                f"penalty must be 'auto', 'bic', 'ebic' or a number >= 0, not {self.penalty!r}."
            )

    def _read(self, X: Any, y: Any, *arguments: Any, reset: bool) -> Dataset:
        table, is_gamlss = read_table(self, X, reset=reset), _is_gamlss(self)
        units = Units.read(column_names(table), self.feature_groups)
        parameters = self.estimator._check_parameters() if is_gamlss else ["mu"]
        self._scope = Scope.read(units, parameters, self.scope, self.fixed_features)
        if self.scope is None and not is_gamlss and not is_formula(self.fixed_features, units):
            return super()._read(X, y, *arguments, reset=reset)
        self._check_terms()
        rows = Rows.read(self, table.shape[0], y, *arguments)
        return ScopeEncoder.dataset(
            self.estimator, table, rows, self._scope, reads_formulas=is_gamlss
        )

    def _check_terms(self) -> None:
        terms = dict.fromkeys(entry.term for entry in self._scope.entries)
        if not terms:
            raise ValueError(f"scope={self.scope!r} has no terms. Name some columns of X in it.")
        if (smooths := [term.name for term in terms if term.is_smooth]) and not _is_gamlss(self):
            raise ValueError(
                f"{type(self.estimator).__name__} cannot fit the smooth {listing(smooths)}. "
                "Use GAMLSSRegressor, or a fixed basis such as poly(x, 3) or bs(x, df=5)."
            )
        if squares := [term.name for term in terms if len(set(term.factors)) < len(term.factors)]:
            raise ValueError(
                f"fixed_features repeats a unit in {listing(squares)}. Beside a scope or a "
                "GAMLSSRegressor, give a formula instead, as in 'a + I(a^2)'."
            )

    def _read_scorings(self, reader: ScoringReader) -> list[Scoring]:
        is_by_default = reader.has_likelihood and self.cv is None
        is_used = False

        def resolve(scoring: Any) -> Any:
            nonlocal is_used
            if (scoring is None and is_by_default) or (
                isinstance(scoring, str) and scoring == "gaic"
            ):
                is_used = True
                return self._gaic(reader)
            return scoring

        if isinstance(self.scoring, Mapping):
            scorings = reader.read({label: resolve(each) for label, each in self.scoring.items()})
        elif isinstance(self.scoring, list | tuple):
            scorings = reader.read([resolve(each) for each in self.scoring])
        else:
            scorings = reader.read(resolve(self.scoring))
        if self.penalty != "auto" and not is_used:
            raise ValueError(
                f"penalty={self.penalty!r} belongs to the GAIC, but the score here is "
                f"{scorings[0].name!r}. The GAIC needs a maximum-likelihood model, such as "
                "LinearRegression() or unpenalised_logistic(), and no cv or other scoring."
            )
        return scorings

    def _gaic(self, reader: ScoringReader) -> Criterion:
        if self.penalty == "auto":
            return Criterion("ebic" if reader.default_criterion == "ebic" else "gaic")
        if isinstance(self.penalty, str):
            return Criterion(self.penalty)
        return Criterion("gaic", float(self.penalty))

    def _engine(self, problem: Problem, data: Dataset) -> Engine:
        if not _is_gamlss(self):
            return super()._engine(problem, data)
        encoder: Any = data.encoder
        if isinstance(problem.scoring, Criterion):
            return GAMLSSEngine(problem, Layout.of_scope(self._scope, encoder.coding))
        return GAMLSSFoldsEngine(problem, self._scope, encoder.coding, data.table)

    def _search(self, search: Search) -> Findings:
        steps = StepwiseSearch(self._scope, search.space, search.scorer, keep_order=self.keep_order)
        path = steps.run(read_strategies(self.strategy))
        scores = score_path(path, search.scorer)
        self.path_ = tabulate_path(path, scores, self._scope, search.scorer)
        return rank_path(path, scores, self._scope, search)

    def _record(self, findings: Findings, search: Search) -> None:
        super()._record(findings, search)
        self._expands = self.scope is not None
        if len(self._scope.parameters) > 1:
            fixed = {entry.term.name for entry in self._scope.fixed}
            self.results_["features"] = [
                tuple(name for name in dict.fromkeys(names) if name not in fixed)
                for names in self.results_["features"]
            ]

    def _adopt(self, row: int, data: Dataset) -> None:
        parts = self._scope.parts_of(self._subsets[row])
        names = (tuple(term.name for term in part) for part in parts)
        self.terms_ = dict(zip(self._scope.parameters, names, strict=True))
        self.formula_ = spell(parts)
        if not _is_gamlss(self):
            return super()._adopt(row, data)
        # The engine's method, so that the fit is the one that was scored even with several optima.
        scored = clone(self.estimator).set_params(formula=self.formula_, method="cg")
        super()._adopt(row, replace(data, estimator=scored))
        self.estimator_.set_params(method=self.estimator.method)

    def _describe_search(self) -> str:
        best = spell(self._scope.parts_of(self._subsets[0]))
        return f"{len(self.path_) - 1} step(s) were taken. The best model is {best}."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.scope is not None:
            tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
