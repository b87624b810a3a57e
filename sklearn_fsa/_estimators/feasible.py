"""Swap searches from many starts."""

from collections import Counter
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar

from .._data.subsets import Space, Subset, pack
from .._data.table import listing
from .._engines.base import Engine
from .._engines.refit.folds import RefitFoldEngine
from .._engines.refit.importance import ImportanceEngine
from .._problem.dataset import Dataset
from .._problem.problem import Problem
from .._problem.request import Request
from .._runtime import limits
from .._search.feasible import FeasibleResult, feasible_search
from .._search.guided.search import GuidedResult, guided_search
from .._search.parsimony import parsimonious_first
from .base import SubsetSelector
from .guided import describe_guided, rank_columns, tabulate_elimination, tabulate_guided_starts
from .results import UNFINISHED, Search, reported
from .tol import space_with_tol

_SEARCHES = ("auto", "full", "guided")
_MOST_UNITS_IN_FULL = 12
"""A full search refits about the square of this many models at each move."""
_N_FOLDS = 5


class FeasibleSolutionSelector(SubsetSelector):
    """Find the subsets, or the interactions, that no single exchange improves.

    From each start, the search makes the exchange of a chosen unit for an unchosen one that
    improves the score most, until none does. It is the feasible solutions algorithm of Lambert et
    al. (2018), for spaces that are too large to search in full. For a model that must be refitted,
    such as a booster, the model's own importances guide it.

    Parameters
    ----------
    estimator : estimator
        The model. Any estimator works, and linear ones are scored without being refitted.
    scope : str or None, default=None
        A formula without smooths, such as ``"(a + b + c)^2 + log(d)"``. Its terms are the units,
        and a product is in a model only with its lower terms.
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
    search : {"auto", "full", "guided"}, default="auto"
        "full" weighs every exchange. "guided" drops units by importance, and tries only promising
        exchanges. "auto" is "guided" for a model that is refitted on folds, with over 12 units and
        neither `n_starts` nor `initial_features`, and otherwise "full".
    tol : float or "1se", default=0
        The least gain in the score for which a unit is added or kept. "1se" is one standard error
        of the differences between two models' folds.
    n_starts : int or "auto", default="auto"
        "auto" is up to 100 for least squares, 20 with another engine and 3 when refitting. It
        stops early once most starts agree, and takes fewer on a large table. Without
        interactions, one start is the answer of forward selection. The rest are random.
        A guided search makes its own start, and ignores this.
    initial_features : list or None, default=None
        A subset that takes the place of one start.
    interactions : bool, default=False
        Search for one interaction, fitted with all its lower terms. The size is then its order,
        2 by default, and the default score is its p-value.
    quadratic : bool, default=False
        Let a unit repeat in the interaction, as in the square ``a:a``.
    interaction_with : list or None, default=None
        Units that the interaction must contain. A fixed unit takes part only if it is named here.
    min_nonmissing : int or None, default=None
        Fit each model on its own complete rows, and skip a model with fewer than this many.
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
    random_state : int, RandomState or None, default=None
        Seeds the starts, and an estimator that has no seed of its own.
    n_jobs : int or None, default=None
        The number of workers. -1 is every core.
    verbose : int, default=0
        1 shows a progress bar with the best score so far.

    Attributes
    ----------
    results_ : DataFrame
        One row for each feasible solution, best first. `times` counts the starts that reached it.
        After `max_time`, a row whose `note` says "unfinished" is only where some starts stood.
    starts_ : DataFrame
        One row for each start: `start`, `solution`, `score`, `n_swaps` and `note`, which is
        "unfinished" if `max_time` cut it short. With several scorings, `scoring` names the one
        that the start ran under, and that its `score` is by.
    initial_is_feasible_ : bool or None
        Whether no move improved `initial_features`. None without them, or if `max_time` came first.
    baseline_score_ : float or None
        The score of the model with every unit, if models were refitted on folds.
    ranking_ : ndarray of int
        For each input column, 1 if it is in the best model. A guided search ranks the other units
        from 2 up, the most important first. After a full search they are all 2.
    elimination_ : DataFrame or None
        A guided search's steps: `size`, `score` and `score_std`. Each fold chose its own units, so
        unlike `best_score_` these scores gain nothing from the choice of units.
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
    >>> from sklearn_fsa import FeasibleSolutionSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = FeasibleSolutionSelector(LinearRegression(), interactions=True, random_state=0)
    >>> selector.fit(X, y).get_feature_names_out().tolist()
    ['age', 's2', 'age:s2']
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        scope: str | None = None,
        n_features_to_select: Any = "auto",
        scoring: Any = None,
        cv: Any = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        search: str = "auto",
        tol: float | str = 0,
        n_starts: int | str = "auto",
        initial_features: Any = None,
        interactions: bool = False,
        quadratic: bool = False,
        interaction_with: Any = None,
        min_nonmissing: int | None = None,
        missing: str = "error",
        weight_type: str = "auto",
        plain_names: bool = False,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.scope = scope
        self.n_features_to_select = n_features_to_select
        self.scoring = scoring
        self.cv = cv
        self.feature_groups = feature_groups
        self.fixed_features = fixed_features
        self.search = search
        self.tol = tol
        self.n_starts = n_starts
        self.initial_features = initial_features
        self.interactions = interactions
        self.quadratic = quadratic
        self.interaction_with = interaction_with
        self.min_nonmissing = min_nonmissing
        self.missing = missing
        self.weight_type = weight_type
        self.plain_names = plain_names
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        if not (isinstance(self.search, str) and self.search in _SEARCHES):
            raise ValueError(f"search must be 'auto', 'full' or 'guided', not {self.search!r}.")
        if self.search == "guided" and (self.interactions or self.min_nonmissing is not None):
            raise ValueError(
                "search='guided' starts from one model of every unit on all the rows, so it cannot "
                "go with interactions=True or min_nonmissing. Use search='full'."
            )
        if self.n_starts != "auto":
            check_scalar(self.n_starts, "n_starts", Integral, min_val=1)
            limits.STARTS.check(int(self.n_starts), "n_starts")

    def _problems(self, request: Request, data: Dataset) -> dict[str, Problem]:
        if self.search != "guided":
            return request.problems(data)
        if self.scoring is None and self.cv is None and data.has_likelihood:
            request = replace(request, cv=_N_FOLDS)
        problems = request.problems(data)
        if not (objective := next(iter(problems.values())).objective).n_folds:
            raise ValueError(
                f"search='guided' compares models fold by fold, and scoring={objective.name!r} has "
                "no folds. Use a cross-validated score, or search='full'."
            )
        return problems

    def _engine(self, problem: Problem) -> Engine:
        if self.search == "guided" and problem.objective.n_folds:
            return ImportanceEngine(problem)
        engine = super()._engine(problem)
        has_starts = self.n_starts != "auto" or self.initial_features is not None
        is_large = len(problem.terms.candidates) > _MOST_UNITS_IN_FULL
        is_guided = self.search == "auto" and is_large and not has_starts
        return (
            ImportanceEngine(problem) if is_guided and type(engine) is RefitFoldEngine else engine
        )

    def _search(self, search: Search) -> FeasibleResult | GuidedResult:
        space, initial = space_with_tol(search, self.tol), self._read_initial(search)
        if isinstance(search.evaluator.engine, ImportanceEngine):
            result = guided_search(space, search.evaluator, initial)
            # A model that cannot take every unit at once may still take a few.
            if result.subsets or self.search == "guided":
                return result
        return self._search_in_full(space, search, initial)

    def _search_in_full(
        self, space: Space, search: Search, initial: list[Subset]
    ) -> FeasibleResult:
        result = feasible_search(
            space,
            list(search.evaluators.values()),
            None if self.n_starts == "auto" else int(self.n_starts),
            initial,
            check_random_state(self.random_state).randint(2**31 - 1),
        )
        order = parsimonious_first(result.subsets, result.scores["loss"], space, search.evaluator)
        subsets, times = [result.subsets[i] for i in order], [result.times[i] for i in order]
        return replace(result, subsets=subsets, scores=result.scores[order], times=times)

    def _read_initial(self, search: Search) -> list[Subset]:
        if self.initial_features is None:
            return []
        space = search.space
        subset = search.problem.terms.find_units(self.initial_features, "initial_features")
        if not space.repeats and len(set(subset)) < len(subset):
            raise ValueError(
                "initial_features names a unit twice. Only quadratic=True allows that."
            )
        if not space.low <= len(subset) <= space.high:
            sizes = f"{space.low} to {space.high}" if space.low < space.high else space.low
            raise ValueError(
                f"initial_features has {len(subset)} units, but n_features_to_select allows "
                f"{sizes}."
            )
        if lacking := {b for a, b in space.requires if a in subset and b not in subset}:
            (names,) = search.problem.terms.features([tuple(sorted(lacking))])
            raise ValueError(f"initial_features has a product without its terms {listing(names)}.")
        if Counter(space.required) - Counter(subset):
            raise ValueError("initial_features must include the units of interaction_with.")
        return [subset]

    def _columns(self, result: FeasibleResult | GuidedResult, search: Search) -> dict[str, list]:
        return {"times": result.times}

    def _record(self, result: FeasibleResult | GuidedResult, search: Search) -> str:
        if isinstance(result, GuidedResult):
            description = self._record_guided(result, search)
        else:
            description = self._record_full(result, search)
        if self.baseline_score_ is None:
            return description
        return (
            f"{description}\nAll {search.space.n_units:,} units score {self.baseline_score_:.6g}, "
            f"and the best subset {self.results_['score'].iloc[0]:.6g}."
        )

    def _record_guided(self, result: GuidedResult, search: Search) -> str:
        self.elimination_ = tabulate_elimination(result, search)
        self.baseline_score_: float | None = float(self.elimination_["score"].iloc[0])
        self.results_["note"] = [f"{note}, guided".lstrip(", ") for note in self.results_["note"]]
        self.starts_, self._order = tabulate_guided_starts(result, search), result.order
        has_moved = any(path[1:] for path in result.paths[1:])
        self.initial_is_feasible_: bool | None = False if has_moved else None
        return describe_guided(result, self.elimination_)

    def _record_full(self, result: FeasibleResult, search: Search) -> str:
        self.baseline_score_, self.elimination_, self._order = _baseline(search), None, []
        has_initial = self.initial_features is not None
        self.initial_is_feasible_ = result.runs[0].first_is_feasible() if has_initial else None
        self.starts_ = _tabulate_starts(result, search)
        n_cut = (self.starts_["note"] == UNFINISHED).sum()
        n_solutions = len(result.subsets) - len(result.unfinished)
        cut = f" Another {n_cut} ran out of time." if n_cut else ""
        return (
            f"{len(self.starts_) - n_cut} starts reached {n_solutions} feasible solution(s).{cut}"
        )

    def _adopt(self, row: int, data: Dataset) -> None:
        super()._adopt(row, data)
        self.ranking_ = rank_columns(self.support_, self._order, data.terms)


def _baseline(search: Search) -> float | None:
    """The score of every unit, where that is one more cross-validation and there is time."""
    engine = search.evaluator.engine
    if not isinstance(engine, RefitFoldEngine) or search.evaluator.monitor.stopped:
        return None
    loss = engine.evaluate(pack([tuple(range(search.space.n_units))]))["loss"]
    return float(engine.objective.report(loss)[0]) if np.isfinite(loss[0]) else None


def _tabulate_starts(result: FeasibleResult, search: Search) -> pd.DataFrame:
    """Each start's score is by the scoring that it ran under."""
    tables, features = [], search.problem.terms.features
    each = zip(search.evaluators.items(), result.runs, result.end_losses, strict=True)
    for (label, evaluator), run, loss in each:
        columns = {
            "start": features([path[0] for path in run.paths]),
            "solution": features(run.ends),
            "score": reported(loss, evaluator.engine.objective),
            "n_swaps": np.array([len(path) - 1 for path in run.paths]),
            **({"scoring": label} if len(result.runs) > 1 else {}),
            "note": ["" if end in run.examined else UNFINISHED for end in run.ends],
        }
        tables.append(pd.DataFrame(columns))
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
