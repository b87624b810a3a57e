"""Stepwise selection of terms, for one predictor or for every parameter of a distribution."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.metaestimators import available_if

from .._data.subsets import Subset
from .._data.table import Table
from .._models.gamlss import GAMLSSRegressor
from .._models.linear import steps_of
from .._problem.dataset import Dataset
from .._problem.request import StepwiseRequest
from .._search.stepwise import StepwiseResult, read_strategies, stepwise_search
from .._terms.start import find_start
from .._terms.term_set import TermSet
from .base import SubsetSelector
from .results import Search, reported
from .tol import space_with_tol


def _is_gamlss(selector: "StepwiseGAICSelector") -> bool:
    return isinstance(steps_of(selector.estimator)[-1], GAMLSSRegressor)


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
        What a degree of freedom adds to the deviance in the GAIC. "auto" is 2. With a free size,
        it is "bic" under 10 rows a column, and "ebic" under 5.
    strategy : str or sequence of str, default=("both.linear", "both")
        "forward" adds, "backward" drops, "replace" exchanges, "both" adds or drops, and "all" does
        any of the three. With ".linear", a strategy moves no smooth and runs first. The set repeats
        until nothing improves. One that begins with "backward" starts from the whole scope.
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
    initial_features : list, str or None, default=None
        The terms to start from, in the forms of `fixed_features`. They may leave again.
    tol : float or "1se", default=0
        The least gain in the score for which a term is added or kept. "1se" is one standard error
        of the differences between two models' folds.
    missing : {"error", "indicator"}, default="error"
        "indicator" makes a gap a level of its factor. In a numeric column it is filled with the
        mean, and flagged in a second column of the same unit. With "error", NaN is refused unless
        the estimator takes it.
    weight_type : {"auto", "frequency", "relative"}, default="auto"
        Whether `sample_weight` counts observations, or gives the same answer at any scale. Under a
        criterion, "auto" is "frequency" for whole numbers.
    plain_names : bool, default=False
        Spell the names of the columns of `transform` so that LightGBM and XGBoost accept them.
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
    scoring_reason_ : str
        Why a default criterion was chosen, or else "".
    support_ : ndarray of bool
        The input columns in the best model, fixed ones included.
    estimator_ : estimator
        The best model, fitted to all the rows. A `GAMLSSRegressor` has `formula_` as its formula,
        and takes all the columns of X.
    n_rows_, n_events_, fit_time_ : int, float or None, float
        The rows that took part, the events of a binary or survival y, and the seconds that it took.
    n_folds_, greater_is_better_ : int, bool
        The folds behind a score, or 0, and the direction of `scoring_`.
    weight_type_, n_observations_ : str or None, float
        How the weights were counted, if they were, and the number of observations that gave.
    term_set_ : TermSet
        The units on offer and the fixed terms, with the columns of X that each reads.
    model_ : FittedModel
        `estimator_`, with what computes its columns.
    engine_ : str
        What scored the models: "refit" or the name of an engine.
    n_evaluations_ : int
        The number of models scored.
    stop_reason_ : {"finished", "max_time", "stopped"}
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

    _request_type = StepwiseRequest

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        scope: str | None = None,
        penalty: float | str = "auto",
        strategy: ArrayLike = ("both.linear", "both"),
        keep_order: bool = False,
        n_features_to_select: Any = "auto",
        scoring: Any = None,
        cv: Any = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        initial_features: Any = None,
        tol: float | str = 0,
        missing: str = "error",
        weight_type: str = "auto",
        plain_names: bool = False,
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
        self.initial_features = initial_features
        self.tol = tol
        self.missing = missing
        self.weight_type = weight_type
        self.plain_names = plain_names
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    @available_if(_is_gamlss)
    def predict_parameters(self, X: Table, offset: ArrayLike | None = None) -> pd.DataFrame:
        """Predict each row's distribution: a frame with a column for each of its parameters."""
        return self._call("predict_parameters", X, offset)

    @available_if(_is_gamlss)
    def predict_quantiles(
        self,
        X: Table,
        quantiles: Any = (0.05, 0.5, 0.95),
        offset: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> np.ndarray:
        """Predict quantiles of y, as `GAMLSSRegressor.predict_quantiles` does."""
        return self._call("predict_quantiles", X, offset, quantiles, trials=trials)

    @available_if(_is_gamlss)
    def log_likelihood(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the sum over the rows of the log-density of y under the best model."""
        return self._call("log_likelihood", X, offset, y, sample_weight)

    def _check_parameters(self) -> None:
        read_strategies(self.strategy)
        check_scalar(self.keep_order, "keep_order", (bool, np.bool_))

    def _search(self, search: Search) -> StepwiseResult:
        strategies = read_strategies(self.strategy)
        space, initial = space_with_tol(search, self.tol), self.initial_features
        start = None if initial is None else find_start(search.problem.terms, initial)
        return stepwise_search(
            space, search.evaluator, strategies, start, keep_order=self.keep_order
        )

    def _record(self, result: StepwiseResult, search: Search) -> str:
        self.path_ = _tabulate_path(result, search)
        best = search.problem.terms.formula(result.subsets[0])
        return f"{len(self.path_) - 1} step(s) were taken. The best model is {best}."

    def _adopt(self, row: int, data: Dataset) -> None:
        terms, subset = data.terms, self._subsets[row]
        names = (tuple(terms.names[place] for place in each) for each in terms.by_predictor(subset))
        self.terms_ = dict(zip(terms.parameters, names, strict=True))
        self.formula_ = terms.formula(subset)
        super()._adopt(row, data)


def _tabulate_path(result: StepwiseResult, search: Search) -> pd.DataFrame:
    terms, objective, scores = search.problem.terms, search.problem.objective, result.path_scores
    steps = [("start", "", "", ""), *(_describe(*pair, terms) for pair in pairwise(result.path))]
    moves, parameters, names, replaced = map(list, zip(*steps, strict=True))
    columns = {
        "move": moves,
        "parameter": parameters,
        "term": names,
        "df": np.full(len(scores), np.nan) if objective.n_folds else scores["df"],
        "score": reported(scores["loss"], objective),
    }
    return pd.DataFrame(columns | ({"replaced": replaced} if "replace" in moves else {}))


def _describe(before: Subset, after: Subset, terms: TermSet) -> tuple[str, str, str, str]:
    """A step's move, parameter and term, and the term that it replaced."""
    added, dropped = sorted(set(after) - set(before)), sorted(set(before) - set(after))
    move = "replace" if added and dropped else "add" if added else "drop"
    parameter = terms.parameters[terms.predictors[terms.candidates[(added or dropped)[0]]]]
    name = " + ".join(terms.unit_names[unit] for unit in added or dropped)
    return move, parameter, name, terms.unit_names[dropped[0]] if move == "replace" else ""
