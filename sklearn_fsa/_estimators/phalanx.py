"""An ensemble of classifiers on disjoint groups of columns."""

import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Tags, check_random_state, check_scalar, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from .._data.rows import Rows
from .._data.table import Table, read_table
from .._engines.base import Engine
from .._engines.choice import build_engine
from .._engines.forest.stored import regrow
from .._engines.redundancy import distinct_units
from .._models.routing import requesting_rows, selector_router
from .._models.spec import ModelSpec
from .._problem.dataset import Dataset
from .._problem.problem import Problem
from .._problem.ranking import read_ranking
from .._problem.request import Request
from .._runtime import limits
from .._runtime.monitor import Monitor
from .._runtime.parallel import Pace, Workers
from .._search.evaluator import Evaluator
from .._search.phalanx import Partition, Stages, form_phalanxes, union
from .._search.phalanx_gains import EvaluatedGains
from .._search.result import Failures
from .columns import ColumnSelector
from .doubts import describe_failed, warn_if_out_of_time
from .final import FittedModel, fit_final

_FEWER = "The work grows with the square of the number of groups: join columns in feature_groups."
_N_TREES = 500
_FEWEST_TREES, _TREES_TIMES_ROWS = 100, 1_000_000
"""The default forest's size while phalanxes form. More rows need fewer trees for a steady score."""


class PhalanxEnsembleClassifier(ClassifierMixin, ColumnSelector):
    """Rank a rare class with an ensemble of classifiers, each on its own group of columns.

    Columns that do better in one model than in two are merged into a *phalanx*, and those that add
    nothing are screened out. The prediction is the mean of the phalanxes' probabilities. It is the
    method of Tomal, Welch and Zamar (2015). `transform` keeps the columns of the final phalanxes.

    Parameters
    ----------
    estimator : classifier or None, default=None
        The model of each phalanx. It needs `predict_proba`. None is a random forest of 500 trees.
        Past 2,000 rows, that forms the phalanxes with fewer, down to 100.
    scoring : str or scorer, default="ahr"
        A metric of ranks alone: "ahr", "ie", "top1", "rkl", "roc_auc", "average_precision", or
        `make_scorer` of such a metric.
    cv : int, splitter, list of splits or None, default=None
        The folds that give each row its held-out probability. With None, a forest is scored out of
        bag, unless `fit` is given `groups`, and any other model on five stratified folds.
    feature_groups : dict, list of lists, list of labels or None, default=None
        The groups to start from. Any other column is a group of its own. From g groups, the search
        fits up to about g² models.
    alpha : float, default=0.95
        A group must score as well as this quantile of random rankings.
    n_simulations : int, default=1000
        The number of random rankings.
    merge_threshold : float, default=1.0
        Two groups merge while the score of their mean, over that of one model on both, is below
        this. A lower value gives more and smaller phalanxes.
    pos_label : label or None, default=None
        The class to rank first. None is the rarer one.
    max_time : float or None, default=None
        Seconds after which merging ends, and the groups that beat chance so far are the phalanxes.
    missing : {"error", "indicator"}, default="error"
        "indicator" makes a gap a level of its factor. In a numeric column it is filled with the
        mean, and flagged in a second column of the same unit. With "error", NaN is refused unless
        the estimator takes it.
    weight_type : {"auto", "frequency", "relative"}, default="auto"
        Whether `sample_weight` counts observations, or gives the same answer at any scale. "auto"
        is "frequency" for whole numbers.
    plain_names : bool, default=False
        Spell the names of the columns of `transform` so that LightGBM and XGBoost accept them.
    random_state : int, RandomState or None, default=None
        Seeds the random rankings, and an estimator that has no seed of its own.
    n_jobs : int or None, default=None
        The number of workers. -1 is every core.
    verbose : int, default=0
        1 shows a progress bar with the best score of one model so far.

    Attributes
    ----------
    phalanxes_ : list of tuple of str
        The columns of each final phalanx, in input order.
    stages_ : DataFrame
        For each column, the number of its group at each stage: `initial`, `filtered`, `merged` and
        `final`. Numbers start at 1, and 0 is screened out.
    phalanx_scores_ : ndarray of shape (n_phalanxes,)
        The score of each phalanx's held-out probabilities.
    oob_predictions_ : ndarray of shape (n_samples, n_phalanxes)
        Each row's held-out probability of `pos_label_`. NaN for a row that has no weight, or that
        no fold tests.
    best_score_ : float
        The score of their mean. It guided the search, so it is optimistic.
    chance_scores_ : tuple of float
        The median score of the random rankings, and the score that a group had to reach.
    estimators_ : list of classifiers
        The model of each phalanx, fitted to all the rows.
    classes_ : ndarray of shape (2,)
        The labels.
    pos_label_ : label
        The class that is ranked first.
    scoring_ : str
        The name of the scoring.
    support_ : ndarray of bool
        The input columns in the final phalanxes.
    n_folds_, greater_is_better_ : int, bool
        The folds behind a score, or 0, and the direction of `scoring_`.
    weight_type_, n_observations_ : str or None, float
        How the weights were counted, if they were, and the number of observations that gave.
    term_set_ : TermSet
        The units on offer, with the columns of X that each reads.
    models_ : list of FittedModel
        `estimators_`, each with what computes its columns.
    engine_ : str
        What gave the held-out probabilities: "forest", "glm" or "refit".
    n_evaluations_ : int
        The number of models scored.
    stop_reason_ : str
        "finished", "max_time", or "stopped" by a :class:`Watcher`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_fsa import PhalanxEnsembleClassifier
    >>> X = np.random.default_rng(0).uniform(size=(2000, 5))
    >>> y = (X[:, :2] > 0.8).all(axis=1) | (X[:, 2:4] > 0.8).all(axis=1)
    >>> tree = DecisionTreeClassifier(max_depth=2)
    >>> PhalanxEnsembleClassifier(tree, random_state=0).fit(X, y).phalanxes_
    [('x0', 'x1'), ('x2', 'x3')]
    """

    # Under metadata routing they are used unless refused: ignoring them would change the answer.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        scoring: Any = "ahr",
        cv: Any = None,
        feature_groups: Any = None,
        alpha: float = 0.95,
        n_simulations: int = 1000,
        merge_threshold: float = 1.0,
        pos_label: Any = None,
        max_time: float | None = None,
        missing: str = "error",
        weight_type: str = "auto",
        plain_names: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.feature_groups = feature_groups
        self.alpha = alpha
        self.n_simulations = n_simulations
        self.merge_threshold = merge_threshold
        self.pos_label = pos_label
        self.max_time = max_time
        self.missing = missing
        self.weight_type = weight_type
        self.plain_names = plain_names
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Form the phalanxes, and fit the estimator to each.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            The columns. A text or category column is one unit.
        y : array-like of shape (n_samples,)
            Two labels, matched to X by position.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts or relative weights, as `weight_type` says. They reach the fit and the score.
        groups : array-like of shape (n_samples,), default=None
            Groups of rows, which folds keep whole.
        **params : dict
            Passed to the estimator's `fit`. Those that refer to columns, such as `eval_set`, are
            cut to each group's.

        Returns
        -------
        self
        """
        self._forget_fit()
        rng = check_random_state(self.random_state)
        request = Request.of(self, estimator=self._base_model, random_state=rng)
        self._check_parameters()
        advice = f"{_FEWER} Set max_time to bound it, or verbose=1 to watch it."
        with Monitor.of(self.max_time, self.verbose, advice) as monitor:
            table = read_table(self, X, reset=True)
            rows = Rows.read(self, table.shape[0], y, sample_weight, groups, params=params)
            data = request.dataset(table, rows)
            _check_size(len(data.terms.candidates), len(data.rows.y))
            data = request.counted(data)
            objective = read_ranking(data, self.scoring, self.cv, self.pos_label)
            n_trees = min(_N_TREES, max(_FEWEST_TREES, _TREES_TIMES_ROWS // len(data.rows.y)))
            searched = _with_trees(data, n_trees) if self.estimator is None else data
            engine = build_engine(Problem.of(searched, objective))
            with Workers(engine, self.n_jobs, engine.prefers) as workers:
                gains = EvaluatedGains(Evaluator(workers, monitor))
                stages = self._search(gains, monitor, rng.randint(2**31 - 1))
                self._record(stages, gains, data)
            self.n_evaluations_, self.stop_reason_ = monitor.n_evaluations, monitor.stop_reason
        warn_if_out_of_time(monitor)
        if gains.failed:
            failures = Failures(len(gains.failed), failed=min(gains.failed))
            warnings.warn(describe_failed(failures, engine), FitFailedWarning, stacklevel=2)
        self._adopt(stages.final, data, engine)
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        """Predict the mean of the phalanxes' probabilities of each class in `classes_`."""
        return np.mean(self._each_proba(X), axis=0)

    def predict(self, X: Table) -> np.ndarray:
        """Predict the more probable class. To find a rare one, rank by `predict_proba` instead."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def predict_phalanxes(self, X: Table) -> np.ndarray:
        """Predict each phalanx's probability of `pos_label_`: (n_samples, n_phalanxes)."""
        return np.column_stack([each[:, self._positive] for each in self._each_proba(X)])

    def summary(self) -> str:
        """Describe the stages, and each phalanx with its score, as text."""
        check_is_fitted(self)
        counts, (median, critical) = self.stages_.max(), self.chance_scores_
        where = f"on {self.n_folds_} fold(s)" if self.n_folds_ else "out of bag"
        phalanxes = enumerate(zip(self.phalanx_scores_, self.phalanxes_, strict=True), start=1)
        weights, n = self.weight_type_, self.n_observations_
        lines = [
            f"{type(self).__name__} of {' '.join(repr(self._base_model).split())}",
            f"Of {counts['initial']} group(s), {counts['filtered']} passed screening. Merging left "
            f"{counts['merged']}, and the ensemble has {counts['final']}.",
            f"Scored {self.n_evaluations_:,} models by {self.scoring_} {where}, with the "
            f"{self.engine_} engine.",
            f"Random rankings have median {median:.4g}, and a group had to reach {critical:.4g}.",
            *([f"{weights.capitalize()} weights, n = {n:,.10g}."] if weights else []),
            "",
            f"{'phalanx':>8} {'score':>10}  columns",
            *(f"{n:>8} {score:>10.4g}  {', '.join(names)}" for n, (score, names) in phalanxes),
            f"{'ensemble':>8} {self.best_score_:>10.4g}",
        ]
        return "\n".join(lines)

    @property
    def _base_model(self) -> BaseEstimator:
        return RandomForestClassifier(_N_TREES) if self.estimator is None else self.estimator

    def _check_parameters(self) -> None:
        model = self._base_model
        if not (is_classifier(model) and hasattr(model, "predict_proba")):
            raise ValueError(
                f"estimator must be a classifier with predict_proba, and {model!r} is not. "
                "CalibratedClassifierCV gives probabilities to a classifier that has none."
            )
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise ValueError(f"alpha is a quantile, such as 0.95, not {self.alpha!r}.")
        check_scalar(self.n_simulations, "n_simulations", Integral, min_val=1)
        limits.REPEATS.check(self.n_simulations, "n_simulations")
        if not (isinstance(self.merge_threshold, Real) and self.merge_threshold >= 0):
            raise ValueError(f"merge_threshold is a ratio from 0 up, not {self.merge_threshold!r}.")

    def _search(self, gains: EvaluatedGains, monitor: Monitor, seed: int) -> Stages:
        design = gains.evaluator.engine.problem.design
        groups: Partition = tuple(zip(distinct_units(design)))
        most = len(groups) ** 2
        monitor.announce(f"{len(groups):,} groups need up to {most:,} models. {_FEWER}")
        monitor.completed = lambda: monitor.n_evaluations / max(most, 1)
        groups = _that_fit(gains.in_time(groups), gains)
        chance = gains.objective.chance(self.alpha, self.n_simulations, seed, monitor.must_stop)
        self.chance_scores_ = tuple(gains.objective.report(-np.array(chance)).tolist())
        stages = form_phalanxes(groups, gains, chance, self.merge_threshold)
        if not monitor.stopped:
            monitor.completed = lambda: 1.0
        if stages.final:
            return stages
        warnings.warn(
            f"No group of columns beats a random ranking{' so far' * monitor.stopped}, so one "
            "phalanx holds all the columns. It may well predict nothing. Add rows of the rare "
            "class, or lower alpha.",
            stacklevel=3,
        )
        units = (unit for unit in range(design.n_units) if (unit,) not in gains.failed)
        return stages._replace(final=(tuple(units),))

    def _record(self, stages: Stages, gains: EvaluatedGains, data: Dataset) -> None:
        objective, terms, names = gains.objective, data.terms, data.terms.variables.column_names
        initial = tuple(zip(range(len(terms.candidates))))
        self.stages_ = pd.DataFrame(0, pd.Index(names), ["initial", *stages._fields])
        for place, groups in enumerate([initial, *stages]):
            for number, group in enumerate(groups, start=1):
                self.stages_.iloc[terms.columns_of(group), place] = number
        self.phalanxes_ = [tuple(names[c] for c in terms.columns_of(each)) for each in stages.final]
        self.phalanx_scores_ = objective.report(-gains.alone(stages.final))
        held_out = gains.probabilities(stages.final)
        self.best_score_ = float(objective.report(-objective.gains(held_out.mean(axis=0)[None]))[0])
        self.oob_predictions_ = np.full((len(data.is_kept), len(held_out)), np.nan)
        self.oob_predictions_[data.is_kept] = held_out.T
        self.classes_, self._positive = data.classes, objective.positive
        self.pos_label_ = self.classes_.tolist()[self._positive]
        self.scoring_, self.engine_ = objective.name, gains.evaluator.engine.name
        self.weight_type_, self.n_observations_ = data.rows.weight_type, data.rows.total_weight
        self.n_folds_, self.greater_is_better_ = objective.n_folds, objective.greater_is_better

    def _adopt(self, phalanxes: Partition, data: Dataset, engine: Engine) -> None:
        if self.estimator is None and engine.name == "forest":
            self.models_ = _grow_each(data, phalanxes, self.n_jobs)
        else:
            self.models_ = _refit_each(data, phalanxes, engine, self.n_jobs)
        self.estimators_ = [model.estimator for model in self.models_]
        self._support(data.terms, data.terms.columns_of(union(phalanxes)))

    def _each_proba(self, X: Table) -> list[np.ndarray]:
        table = self._read_new(X)
        self.term_set_.coding.warn_of_untrained(table, np.flatnonzero(self.support_).tolist())
        return [model.predictor.predict_proba(model.columns(table)) for model in self.models_]

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that the classifier uses itself, and passes on."""
        model = requesting_rows(self._base_model)
        return selector_router(model, cv=self.cv, owner=type(self).__name__).add_self_request(self)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._base_model).input_tags
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = inner.sparse
        tags.input_tags.allow_nan = inner.allow_nan or self.missing == "indicator"
        tags.input_tags.positive_only = inner.positive_only
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_size(n_groups: int, n_rows: int) -> None:
    limits.PHALANX_GROUPS.check(n_groups, f"X, with {n_groups:,} groups to pair,")
    subject = f"The held-out probabilities of {n_groups:,} groups"
    limits.check_memory(n_groups * n_rows, subject, limits.PHALANX_GROUPS.remedy)


def _that_fit(groups: Partition, gains: EvaluatedGains) -> Partition:
    """Without the groups whose own model fails. If all do, the estimator's error is raised."""
    if groups and np.isnan(gains.alone(groups)).all():
        raise gains.evaluator.engine.failure(groups[-1]) or ValueError(
            "Every group's model scored NaN. Check that the estimator's probabilities are finite."
        )
    return tuple(group for group in groups if group not in gains.failed)


def _with_trees(data: Dataset, n_trees: int) -> Dataset:
    forest = clone(data.model.estimator).set_params(n_estimators=n_trees)
    return replace(data, model=ModelSpec.of(forest))


def _grow_each(data: Dataset, phalanxes: Partition, n_jobs: int | None) -> list[FittedModel]:
    """The default forests. Fitting one tree gives each its attributes, and ours take its place."""
    models = _fit_each((_with_trees(data, 1), False), phalanxes)
    tables = [model.columns(data.table) for model in models]
    regrow([model.estimator for model in models], tables, data.rows.y, _N_TREES, n_jobs)
    return models


def _refit_each(
    data: Dataset, phalanxes: Partition, engine: Engine, n_jobs: int | None
) -> list[FittedModel]:
    # scikit-learn takes a millisecond or more a tree, so forests are shared out from the first.
    n_trees = data.model.estimator.n_estimators if engine.name == "forest" else 0
    with Workers((data, engine.name == "glm"), n_jobs, engine.prefers) as workers:
        batches = workers.in_batches(_fit_each, phalanxes, Pace(seconds_each=n_trees / 1000))
        return [model for batch in batches for model in batch]


def _fit_each(shared: tuple[Dataset, bool], phalanxes: Partition) -> list[FittedModel]:
    data, by_engine = shared
    return [fit_final(data, phalanx, by_engine=by_engine) for phalanx in phalanxes]
