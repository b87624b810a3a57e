"""The best combinations of groups of columns, with their coefficients."""

from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator

from .._problem.bounds import read_bounds
from .._problem.dataset import Dataset
from .._problem.problem import Problem
from .._problem.request import Request
from .._search.result import SearchResult
from .coefficients import tabulate_coefficients
from .exact import ExactSelector
from .results import Search


class GroupSubsetSelector(ExactSelector):
    """Find the best combinations of groups of each size, within bounds on their coefficients.

    It is the exact search of Guo, Berman and Gao (2014), for any estimator.

    Parameters
    ----------
    estimator : estimator
        The model. Any estimator works, and linear ones are scored without being refitted.
    n_features_to_select : int, (low, high) or "auto", default="auto"
        The number of units to choose, not counting fixed ones. With "auto" the score decides, and
        at least one is kept unless some are fixed. `high` may be None.
    scoring : str, callable, list, dict or None, default=None
        A criterion such as "aic" or "bic", a scikit-learn scorer, or several, of which the first
        decides. None is "aic" for a maximum-likelihood model, and otherwise a cross-validated
        score. With a free size, it is "bic" under 10 rows a column, and "ebic" under 5.
    cv : int, splitter, list of splits, "train" or None, default=None
        The folds of a scorer. None is five.
    feature_groups : dict, list of lists, list of labels or None, default=None
        Columns that enter and leave together. Any other column is a unit of its own.
    fixed_features : list or None, default=None
        Units in every model, by name or column position. A tuple in the list fixes that
        interaction, with its lower terms.
    n_best : int, default=1
        The number of subsets to report.
    max_delta : float or None, default=None
        Report every subset whose score is within this of the best, in place of `n_best`.
    per_size : bool, default=True
        Report that many of each size.
    lower_bounds, upper_bounds : float, dict or None, default=None
        A bound for every column that is not fixed, or ``{name: bound}`` for columns, groups and
        keys of `coef`. A subset whose fitted coefficients break one is discarded, not refitted
        under the constraint.
    missing : {"error", "indicator"}, default="error"
        "indicator" makes a gap a level of its factor. In a numeric column it is filled with the
        mean, and flagged in a second column of the same unit. With "error", NaN is refused unless
        the estimator takes it.
    weight_type : {"auto", "frequency", "relative"}, default="auto"
        Whether `sample_weight` counts observations, or gives the same answer at any scale. Under a
        criterion, "auto" is "frequency" for whole numbers.
    plain_names : bool, default=False
        Spell the names of the columns of `transform` so that LightGBM and XGBoost accept them.
    max_time : float, "auto" or None, default="auto"
        Seconds after which the best so far is kept. With "auto" and no `checkpoint`, an enumeration
        that would pass ten minutes is refused, and a pruned search stops then. None is unlimited.
    checkpoint : path or None, default=None
        A file that keeps the state of the search. A later `fit` of the same search resumes it.
    n_jobs : int or None, default=None
        The number of workers. -1 is every core.
    verbose : int, default=0
        1 shows a progress bar with the best score so far.

    Attributes
    ----------
    results_ : DataFrame
        The best subsets, best first. For a linear model, `coef` is a ``{column: value}`` in the
        units of X, beside `intercept`. A size with no admissible subset has no row.
    optimal_ : bool
        Whether the result is proven: every subset was scored at its optimum, or ruled out by a
        bound. It is False if time ran out, or if a candidate failed or did not converge.
    bound_ : float
        A score that no subset can beat, in the sign of `best_score_`.
    gap_ : float
        Its distance from the best score: 0 when that is proven, and infinite with no bound.
    n_subsets_ : int
        The number of subsets in the space. It is an upper bound when a free size is capped and
        units have several columns.
    best_features_ : tuple of str
        The chosen units, in input order, without the fixed ones.
    best_score_ : float
        Their score, in its natural sign.
    scoring_ : str
        The name of the scoring that decided.
    scoring_reason_ : str
        Why a default criterion was chosen, or else "".
    support_ : ndarray of bool
        The input columns in the best model, fixed ones included.
    estimator_ : estimator
        The best model, fitted to all the rows.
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
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import GroupSubsetSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> groups = {"body": ["bmi", "bp"], "lipids": ["s1", "s2", "s3", "s4", "s5"]}
    >>> selector = GroupSubsetSelector(LinearRegression(), feature_groups=groups)
    >>> selector.fit(X, y).best_features_
    ('sex', 'body', 'lipids')
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        n_features_to_select: Any = "auto",
        scoring: Any = None,
        cv: Any = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        n_best: int = 1,
        max_delta: float | None = None,
        per_size: bool = True,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        missing: str = "error",
        weight_type: str = "auto",
        plain_names: bool = False,
        max_time: float | str | None = "auto",
        checkpoint: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.scoring = scoring
        self.cv = cv
        self.feature_groups = feature_groups
        self.fixed_features = fixed_features
        self.n_best = n_best
        self.max_delta = max_delta
        self.per_size = per_size
        self.lower_bounds = lower_bounds
        self.upper_bounds = upper_bounds
        self.missing = missing
        self.weight_type = weight_type
        self.plain_names = plain_names
        self.max_time = max_time
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _problems(self, request: Request, data: Dataset) -> dict[str, Problem]:
        bounds = read_bounds(self.lower_bounds, self.upper_bounds, data)
        return {
            label: replace(problem, bounds=bounds, reads_coefficients=True)
            for label, problem in request.problems(data).items()
        }

    def _columns(self, result: SearchResult, search: Search) -> dict[str, list]:
        coefficients = tabulate_coefficients(result.subsets, search.evaluator.engine)
        return super()._columns(result, search) | coefficients
