"""Turn the `scoring` and `cv` parameters into scorings that suit the estimator."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import get_scorer, get_scorer_names

from .._data.rows import check_frequency_weights
from .._data.table import listing
from .._models.families import GAUSSIAN
from .._models.fitting import own_score
from .._models.linear import (
    is_maximum_likelihood,
    likelihood_model,
    recognise,
    refuses_weights,
    steps_of,
    unpenalised_logistic,
)
from .._objectives.criteria import Criterion
from .._objectives.cross_validation import Fold, HeldOut, Scoring
from .._objectives.metrics import METRICS, Metric
from .dataset import Dataset
from .folds import make_folds

_BY_LIKELIHOOD = ("aic", "aicc", "bic", "ebic")
_BY_SQUARES = ("rss", "adj_r2", "cp", "press")
_CRITERIA = (*_BY_LIKELIHOOD, *_BY_SQUARES, "qicu", "interaction_pvalue", "bhattacharyya")
_FOR_ANY_ROWS = ("adj_r2", "interaction_pvalue", "bhattacharyya")
_EXPLAINED = {"gaussian": "r2", "poisson": "d2_poisson", "gamma": "d2_gamma"}
_RESULT_COLUMNS = ("features", "size", "score", "score_std", "delta", "note", "times")


@dataclass
class ScoringReader:
    data: Dataset
    cv: Any
    is_size_free: bool = False
    interactions: bool = False
    own_rows: bool = False

    def read(self, scoring: Any) -> list[Scoring]:
        """One scoring, a list of them or a dict. The first decides."""
        if isinstance(scoring, Mapping):
            labels, entries = list(scoring), list(scoring.values())
        else:
            labels, entries = [], list(scoring) if isinstance(scoring, list | tuple) else [scoring]
        if not entries:
            raise ValueError("scoring is empty. Name at least one, or use None.")
        scorings = [self._read_one(entry) for entry in entries]
        if self.cv is not None and all(isinstance(each, Criterion) for each in scorings):
            raise ValueError(
                f"scoring={scoring!r} is computed on the training rows, so cv={self.cv!r} would do "
                "nothing. Leave cv out, or use a scorer such as 'r2' or 'roc_auc'."
            )
        self.labels = _distinct_labels(labels or [label_of(each) for each in scorings])
        return scorings

    @property
    def has_likelihood(self) -> bool:
        estimator, rows = self.data.estimator, self.data.rows
        if rows.sample_weight is not None and refuses_weights(steps_of(estimator)[-1]):
            return False
        is_single = rows.y.ndim == 1 or likelihood_model(estimator) is not None
        return is_single and is_maximum_likelihood(estimator)

    @property
    def default_criterion(self) -> str:
        """Among many columns, AIC would select noise."""
        units, widths = self.data.units, self.data.encoder.widths
        fixed = units.columns_of(range(units.n_candidates, len(units.names)))
        is_wide = widths.sum() - widths[fixed].sum() > self.data.rows.total_weight / 2
        return "ebic" if self.is_size_free and is_wide else "aic"

    def _read_one(self, scoring: Any) -> Scoring:
        if scoring is None:
            are_rows_comparable = self.interactions or not self.own_rows
            if not (self.has_likelihood and self.cv is None and are_rows_comparable):
                return replace(self._default_held_out(), is_gain=self.interactions)
            scoring = "interaction_pvalue" if self.interactions else self.default_criterion
        if isinstance(scoring, Criterion):
            return replace(self.criterion(scoring.name), penalty=scoring.penalty)
        if callable(scoring):
            _refuse_bare_metric(scoring)
            known = next((name for name in METRICS if _is_scorer(scoring, name)), None)
            if known is None:
                return self._held_out(_name_of(scoring), scorer=scoring)
            scoring = known
        if not isinstance(scoring, str):
            raise ValueError(
                f"scoring takes names and callables (estimator, X, y), not {scoring!r}."
            )
        return self.criterion(scoring) if scoring in _CRITERIA else self._named_scorer(scoring)

    def criterion(self, name: str) -> Criterion:
        if name == "interaction_pvalue" and not self.interactions:
            raise ValueError(
                "scoring='interaction_pvalue' tests an interaction, so it needs interactions=True."
            )
        if ("aic" if name == "gaic" else name) not in self._suitable_criteria():
            raise self._unsuitable(name)
        if self.own_rows and name not in _FOR_ANY_ROWS:
            raise ValueError(
                f"With min_nonmissing each model has its own rows, and scoring={name!r} cannot be "
                "compared across different rows. Use 'adj_r2', 'interaction_pvalue' or a "
                "cross-validated score, or impute the missing values."
            )
        check_frequency_weights(self.data.rows.sample_weight)
        return Criterion(name)

    def _suitable_criteria(self) -> list[str]:
        estimator = self.data.estimator
        model, names = recognise(estimator), []
        if self.has_likelihood:
            names += [*_BY_LIKELIHOOD, *["interaction_pvalue"] * self.interactions]
            names += _BY_SQUARES if model is not None and model.family == GAUSSIAN else ()
        is_glm = model is not None and self.has_likelihood and len(self._classes) <= 2
        if is_glm or getattr(likelihood_model(estimator), "_has_quasi_likelihood", False):
            names.append("qicu")
        return names + ["bhattacharyya"] * (len(self._classes) == 2)

    def _unsuitable(self, name: str) -> ValueError:
        estimator, suitable = self.data.estimator, self._suitable_criteria()
        model, reason = recognise(estimator), ""
        if model is not None and not model.is_maximum_likelihood and name != "bhattacharyya":
            plain = "LinearRegression()" if model.family == GAUSSIAN else "alpha=0"
            plain = repr(unpenalised_logistic()) if model.family.has_classes else plain
            reason = (
                " A criterion needs a maximum-likelihood fit, with no penalty and no class_weight: "
                f"use {plain}."
            )
        example = "accuracy" if is_classifier(estimator) else "r2"
        criteria = f"{listing(suitable, 12)}, and " if suitable else ""
        return ValueError(
            f"scoring={name!r} does not suit {estimator!r} with this y.{reason} As it is, it takes "
            f"{criteria}cross-validated scorers such as {example!r}."
        )

    @cached_property
    def _classes(self) -> np.ndarray:
        y = self.data.rows.y
        return np.unique(y) if is_classifier(self.data.estimator) and y.ndim == 1 else np.empty(0)

    @cached_property
    def _folds(self) -> list[Fold]:
        return make_folds(self.cv, self.data)

    def _named_scorer(self, name: str) -> HeldOut:
        metric = METRICS.get(name)
        if metric is not None and self._can_measure(metric):
            if undefined := len(self._folds) - len(self._defined_folds(name)):
                need = "two rows" if metric.response == "mean" else "rows of both classes"
                raise ValueError(
                    f"scoring={name!r} needs {need} in each test fold, and {undefined} of the "
                    f"{len(self._folds)} folds lack them. Use fewer folds, or another scoring."
                )
            return self._held_out(name, metric)
        if metric is not None and metric.positive and len(self._classes) > 2:
            raise ValueError(
                f"scoring={name!r} is for two classes, and y has {len(self._classes)}. Use "
                "'roc_auc_ovr', 'neg_log_loss', 'balanced_accuracy' or 'f1_macro'."
            )
        if metric is not None and self._has_no_scorer(name, metric):
            raise self._unsuitable(name)
        if name not in get_scorer_names():
            known = [*_CRITERIA, *METRICS, *get_scorer_names()]
            raise ValueError(
                f"scoring={name!r} is not known. Did you mean "
                f"{get_close_matches(name.lower(), known, n=1, cutoff=0)[0]!r}? The criteria are "
                f"{listing(_CRITERIA, 12)}, and sklearn.metrics.get_scorer_names() lists the "
                "scorers."
            )
        return self._held_out(name, scorer=get_scorer(name))

    def _has_no_scorer(self, name: str, metric: Metric) -> bool:
        """Whether scikit-learn cannot compute what we cannot either."""
        reads_classes = metric.response in ("ranking", "probability")
        return self.data.rows.y.ndim == 1 and (reads_classes or name not in get_scorer_names())

    def _can_measure(self, metric: Metric) -> bool:
        estimator, n_classes = self.data.estimator, len(self._classes)
        if metric.response == "mean":
            return is_regressor(estimator) and self.data.rows.y.ndim == 1
        methods = {
            "label": ["predict"],
            "probability": ["predict_proba"],
            "ranking": ["predict_proba", "decision_function"],
        }[metric.response]
        has_method = any(hasattr(estimator, method) for method in methods)
        return has_method and (n_classes == 2 or (n_classes > 2 and metric.positive is None))

    def _defined_folds(self, name: str) -> list[Fold]:
        y = self.data.rows.y
        if name in _EXPLAINED.values():
            return [(train, test) for train, test in self._folds if len(test) > 1]
        if METRICS[name].response == "ranking" or name == "roc_auc_ovr":
            return [(train, test) for train, test in self._folds if (y[test] != y[test[0]]).any()]
        return self._folds

    def _default_held_out(self) -> HeldOut:
        """The first usual metric that is defined on enough of the folds, else the model's own."""
        for name, metric in self._usual_metrics():
            if self._can_measure(metric):
                folds, n_folds = self._defined_folds(name), len(self._folds)
                # A fold with one class is common, and is left out. One with one row is not.
                if len(folds) >= (min(2, n_folds) if len(self._classes) else n_folds):
                    return replace(self._held_out(name, metric), folds=folds)
        last = steps_of(self.data.estimator)[-1]
        if not hasattr(last, "score"):
            raise ValueError(f"{last!r} has no score method, so scoring must be given.")
        return self._held_out("score", scorer=own_score)

    def _usual_metrics(self) -> list[tuple[str, Metric]]:
        model, last = recognise(self.data.estimator), steps_of(self.data.estimator)[-1]
        names = []
        if len(self._classes):
            names = ["roc_auc", "roc_auc_ovr", "neg_log_loss", "accuracy"]
        elif model is not None and model.family.name in _EXPLAINED:
            names = [_EXPLAINED[model.family.name], "neg_mean_squared_error"]
        elif getattr(type(last), "score", None) is RegressorMixin.score:
            names = ["r2", "neg_mean_squared_error"]
        metrics = {name: METRICS[name] for name in names}
        scores_each_class = getattr(last, "decision_function_shape", "ovr") == "ovr"
        if len(self._classes) > 2 and scores_each_class and not hasattr(last, "predict_proba"):
            metrics["roc_auc_ovr"] = replace(METRICS["roc_auc_ovr"], response="ranking")
        return list(metrics.items())

    def _held_out(self, name: str, metric: Metric | None = None, scorer: Any = None) -> HeldOut:
        rows, positive = self.data.rows, 1
        if metric is not None and metric.positive == "rare":
            positive = int(2 * rows.weights[rows.y == self._classes[1]].sum() <= rows.total_weight)
        elif metric is not None and metric.positive == "one":
            positive = int(self._classes.tolist()[0] != 1)
        spread = rows.y.std() if is_regressor(self.data.estimator) else 1.0
        return HeldOut(name, self._folds, metric, scorer, positive, spread)


def label_of(scoring: Scoring) -> str:
    """A gain is not the score that it is a gain in, so it has a name of its own."""
    is_gain = isinstance(scoring, HeldOut) and scoring.is_gain
    return f"{scoring.name}_gain" if is_gain else scoring.name


def _refuse_bare_metric(scoring: Any) -> None:
    modules = ("sklearn.metrics.", "sklearn_fsa.metrics")
    if inspect.isfunction(scoring) and scoring.__module__.startswith(modules):
        raise ValueError(
            f"scoring={scoring.__name__} is a metric of y and predictions, and a scorer takes "
            "(estimator, X, y). Give a scorer's name, or wrap it in sklearn.metrics.make_scorer."
        )


def _is_scorer(scorer: Any, name: str) -> bool:
    """Whether it was made just as scikit-learn makes its scorer of this name."""
    if name not in get_scorer_names() or not type(scorer).__module__.startswith("sklearn."):
        return False
    named = get_scorer(name)
    return repr(scorer) == repr(named) and vars(scorer) == vars(named)


def _name_of(scorer: Any) -> str:
    return getattr(getattr(scorer, "_score_func", scorer), "__name__", type(scorer).__name__)


def _distinct_labels(names: list[str]) -> list[str]:
    taken = [*_RESULT_COLUMNS]
    for number, name in enumerate(names):
        taken.append(f"{name}_{number}" if name in taken else name)
    return taken[len(_RESULT_COLUMNS) :]
