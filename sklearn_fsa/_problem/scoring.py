"""Turn the `scoring` and `cv` parameters into objectives that suit the model."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from .._data.rows import check_frequency_weights
from .._data.table import listing
from .._models.families import GAUSSIAN
from .._models.gamlss import GAMLSSRegressor
from .._models.gamlss.scoring import mean_log_likelihood
from .._models.linear import steps_of, unpenalised_logistic
from .._models.routing import explicit_requests
from .._models.scorers import ScoreRequest, own_score
from .._models.survival import FOLLOW_UP
from .._objectives.base import Objective
from .._objectives.criteria import (
    AIC,
    BIC,
    CRITERIA,
    Criterion,
    ExtendedBIC,
    InformationCriterion,
    InteractionPValue,
)
from .._objectives.cross_validation import CrossValidation, Fold, Scorer
from .._objectives.metrics import METRICS, Metric
from .._objectives.misfits import Misfit
from .dataset import Dataset
from .folds import make_folds

_NEED_TWO_ROWS = ("r2", "d2_poisson", "d2_gamma")
_WIDENED = ("neg_brier_score", "average_precision")
"""We compute them for two classes, and scikit-learn for more."""
_ROWS_FOR_AIC, _ROWS_FOR_BIC = 10, 5
"""The least rows per candidate column. `benchmarks/default_criterion.py` measures the choice."""
_RESULT_COLUMNS = ("features", "size", "score", "score_std", "delta", "note", "times")


@dataclass(frozen=True)
class ScoringReader:
    """Reads scorings for one dataset, and splits its rows once for all of them."""

    data: Dataset
    cv: object
    is_size_free: bool = False
    gaic: Criterion | None = None
    """What "gaic" means, for a selector that has it. It is then the default criterion."""

    def read(self, scoring: object) -> dict[str, Objective]:
        """One scoring, a list of them or a dict, by their columns in the results."""
        if isinstance(scoring, Mapping):
            labels, entries = list(scoring), list(scoring.values())
        else:
            labels, entries = [], list(scoring) if isinstance(scoring, list | tuple) else [scoring]
        if not entries:
            raise ValueError("scoring is empty. Name at least one, or use None.")
        objectives = [self._read_one(entry) for entry in entries]
        if self.cv is not None and not any(each.n_folds for each in objectives):
            raise ValueError(
                f"scoring={scoring!r} is computed on the training rows, so cv={self.cv!r} would do "
                "nothing. Leave cv out, or use a scorer such as 'r2' or 'roc_auc'."
            )
        labels = _distinct_labels(labels or [each.label for each in objectives])
        return dict(zip(labels, objectives, strict=True))

    @property
    def default_criterion(self) -> Criterion:
        """The fewer rows a column has, the more it must cost, or the search would select noise."""
        if not self.is_size_free:
            return AIC(reason="the size is fixed")
        n, n_columns = round(self.data.rows.total_weight, 6), self.data.terms.n_offered_columns
        rate = math.floor(10 * n / max(n_columns, 1)) / 10
        counts = f"there are {rate:,.1f} rows per candidate column"
        if n >= _ROWS_FOR_AIC * n_columns:
            return AIC(reason=f"{counts}, which is at least {_ROWS_FOR_AIC}")
        if n >= _ROWS_FOR_BIC * n_columns:
            return BIC(reason=f"{counts}, which is from {_ROWS_FOR_BIC} to under {_ROWS_FOR_AIC}")
        return ExtendedBIC(reason=f"{counts}, which is under {_ROWS_FOR_BIC}")

    def with_weights(self, criterion: Criterion) -> Criterion:
        """Least squares takes relative weights as precisions, which enter the likelihood."""
        rows = self.data.rows
        has_precisions = rows.is_relative and Misfit.RSS in self._misfits
        if has_precisions and isinstance(criterion, InformationCriterion):
            return criterion.plus(-float(np.log(rows.weights).sum()))
        return criterion

    def _read_one(self, scoring: object) -> Objective:
        if scoring is None:
            return self._default()
        if isinstance(scoring, Criterion):
            return self._checked(scoring)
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
        if scoring == "gaic" and self.gaic is not None:
            return self._checked(self.gaic)
        if scoring in CRITERIA:
            return self._checked(CRITERIA[scoring]())
        return self._named_scorer(scoring)

    def _default(self) -> Objective:
        multiplies = self.data.terms.multiplies
        are_rows_comparable = multiplies or self.data.min_rows is None
        if not (self.data.has_likelihood and self.cv is None and are_rows_comparable):
            return replace(self._default_held_out(), is_gain=multiplies)
        if multiplies:
            return self._checked(InteractionPValue())
        return self._checked(self.gaic or self.default_criterion)

    def _checked(self, criterion: Criterion) -> Criterion:
        if criterion.tests_top_term and not self.data.terms.multiplies:
            raise ValueError(
                f"scoring={criterion.name!r} tests an interaction, so it needs interactions=True."
            )
        if criterion.misfit not in self._misfits:
            raise self._unsuitable(criterion.name, needs_likelihood=criterion.needs_model)
        if self.data.min_rows is not None and not criterion.compares_rows:
            raise ValueError(
                f"With min_nonmissing each model has its own rows, and scoring={criterion.name!r} "
                "cannot be compared across different rows. Use 'adj_r2', 'interaction_pvalue' or "
                "a cross-validated score, or impute the missing values."
            )
        check_frequency_weights(self.data.rows.sample_weight)
        if isinstance(criterion, InteractionPValue):
            return InteractionPValue(is_least_squares=Misfit.RSS in self._misfits)
        return criterion

    @cached_property
    def _misfits(self) -> set[Misfit]:
        """What can be measured of this model's fits."""
        data, linear, traits = self.data, self.data.model.linear, self.data.model.traits
        is_glm = data.has_likelihood and linear is not None
        is_least_squares = is_glm and linear is not None and linear.family == GAUSSIAN
        has_quasi = traits is not None and traits.has_quasi_likelihood
        can_measure = {
            Misfit.DEVIANCE: data.has_likelihood,
            Misfit.LOG_PVALUE: data.has_likelihood and data.terms.multiplies,
            Misfit.RSS: is_least_squares,
            Misfit.PRESS: is_least_squares,
            Misfit.QUASI_DEVIANCE: has_quasi or (is_glm and len(data.classes) <= 2),
            Misfit.OVERLAP: len(data.classes) == 2,
        }
        return {misfit for misfit, can in can_measure.items() if can}

    def _unsuitable(self, name: str, *, needs_likelihood: bool = False) -> ValueError:
        model, reason = self.data.model, ""
        if needs_likelihood and model.linear is not None and not model.is_maximum_likelihood:
            plain = "LinearRegression()" if model.linear.family == GAUSSIAN else "alpha=0"
            plain = repr(unpenalised_logistic()) if model.is_classifier else plain
            reason = (
                " A criterion needs a maximum-likelihood fit, with no penalty and no class_weight: "
                f"use {plain.replace('C=inf', 'C=np.inf')}."
            )
        if needs_likelihood and model.weight_key in self.data.rows.params:
            reason = f" A criterion needs the weights as sample_weight, not {model.weight_key}."
        suitable = [name for name, kind in CRITERIA.items() if kind.misfit in self._misfits]
        criteria = f"{listing(suitable, 12)}, and " if suitable else ""
        example = "accuracy" if model.is_classifier else "r2"
        return ValueError(
            f"scoring={name!r} does not suit {model.estimator!r} with this y.{reason} As it is, "
            f"it takes {criteria}cross-validated scorers such as {example!r}."
        )

    @cached_property
    def _folds(self) -> list[Fold]:
        return make_folds(self.cv, self.data)

    @property
    def _has_distribution(self) -> bool:
        return isinstance(steps_of(self.data.model.estimator)[-1], GAMLSSRegressor)

    def _named_scorer(self, name: str) -> CrossValidation:
        if name == "log_likelihood":
            if not self._has_distribution:
                raise self._unsuitable(name)
            return self._held_out(name, scorer=mean_log_likelihood)
        is_widened = name in _WIDENED and len(self.data.classes) > 2
        metric = None if is_widened else METRICS.get(name)
        if metric is not None and self._can_measure(metric):
            if undefined := len(self._folds) - len(self._defined_folds(name)):
                need = "two rows" if metric.response == "mean" else "rows of both classes"
                raise ValueError(
                    f"scoring={name!r} needs {need} in each test fold, and {undefined} of the "
                    f"{len(self._folds)} folds lack them. Use fewer folds, or another scoring."
                )
            return self._held_out(name, metric)
        if metric is not None and metric.positive and len(self.data.classes) > 2:
            raise ValueError(
                f"scoring={name!r} is for two classes, and y has {len(self.data.classes)}. Use "
                "'roc_auc_ovr', 'neg_log_loss', 'balanced_accuracy' or 'f1_macro'."
            )
        if metric is not None and self._has_no_scorer(name, metric):
            raise self._unsuitable(name)
        if name not in get_scorer_names():
            known = [*CRITERIA, *METRICS, *get_scorer_names()]
            raise ValueError(
                f"scoring={name!r} is not known. Did you mean "
                f"{get_close_matches(name.lower(), known, n=1, cutoff=0)[0]!r}? The criteria are "
                f"{listing(CRITERIA, 12)}, and sklearn.metrics.get_scorer_names() lists the "
                "scorers."
            )
        return self._held_out(name, scorer=get_scorer(name))

    def _has_no_scorer(self, name: str, metric: Metric) -> bool:
        """For a metric that we cannot compute for this model: whether scikit-learn fails too."""
        is_scorable = name in get_scorer_names() and self._responds(metric)
        return self.data.rows.y.ndim == 1 and not is_scorable

    def _can_measure(self, metric: Metric) -> bool:
        n_classes = len(self.data.classes)
        if metric.response == "mean":
            return self.data.model.is_regressor and self.data.rows.y.ndim == 1
        takes_classes = n_classes == 2 or (n_classes > 2 and metric.positive is None)
        return takes_classes and self._responds(metric)

    def _responds(self, metric: Metric) -> bool:
        methods = {
            "probability": ["predict_proba"],
            "ranking": ["predict_proba", "decision_function"],
        }.get(metric.response, ["predict"])
        return any(hasattr(self.data.model.estimator, method) for method in methods)

    def _defined_folds(self, name: str) -> list[Fold]:
        y = self.data.rows.y
        if name in _NEED_TWO_ROWS:
            return [(train, test) for train, test in self._folds if len(test) > 1]
        if METRICS[name].response == "ranking" or name == "roc_auc_ovr":
            return [(train, test) for train, test in self._folds if (y[test] != y[test[0]]).any()]
        return self._folds

    def _default_held_out(self) -> CrossValidation:
        """The first usual metric that is defined on enough of the folds, else the model's own."""
        if self._has_distribution:
            return self._named_scorer("log_likelihood")
        for name, metric in self._usual_metrics():
            if self._can_measure(metric):
                folds, n_folds = self._defined_folds(name), len(self._folds)
                # A fold with one class is common, and is left out. One with one row is not.
                if len(folds) >= (min(2, n_folds) if len(self.data.classes) else n_folds):
                    return replace(self._held_out(name, metric), folds=folds)
        last = steps_of(self.data.model.estimator)[-1]
        if not hasattr(last, "score"):
            raise ValueError(f"{last!r} has no score method, so scoring must be given.")
        return self._held_out("score", scorer=own_score)

    def _usual_metrics(self) -> list[tuple[str, Metric]]:
        model, last = self.data.model.linear, steps_of(self.data.model.estimator)[-1]
        names = []
        if len(self.data.classes):
            names = ["roc_auc", "roc_auc_ovr", "neg_log_loss", "accuracy"]
        elif explicit_requests(last, "score") not in ({}, {"sample_weight": True}):
            pass  # Only its own `score` can be given just what it has asked for.
        elif model is not None and model.family.explained and _keeps_score(last):
            names = [model.family.explained, "neg_mean_squared_error"]
        elif getattr(type(last), "score", None) is RegressorMixin.score:
            names = ["r2", "neg_mean_squared_error"]
        metrics = {name: METRICS[name] for name in names}
        scores_each_class = getattr(last, "decision_function_shape", "ovr") == "ovr"
        if len(self.data.classes) > 2 and scores_each_class and not hasattr(last, "predict_proba"):
            metrics["roc_auc_ovr"] = replace(METRICS["roc_auc_ovr"], response="ranking")
        return list(metrics.items())

    def _held_out(
        self, name: str, metric: Metric | None = None, scorer: Scorer | None = None
    ) -> CrossValidation:
        rows, positive = self.data.rows, 1
        if metric is not None and metric.positive == "rare":
            positive = int(
                2 * rows.weights[rows.y == self.data.classes[1]].sum() <= rows.total_weight
            )
        elif metric is not None and metric.positive == "one":
            positive = int(self.data.classes.tolist()[0] != 1)
        spread = rows.y.std() if self.data.model.is_regressor else 1.0
        offered = FOLLOW_UP if self.data.model.is_survival else ()
        request = ScoreRequest.of(scorer, self.data.model.estimator, offered) if scorer else None
        return CrossValidation(name, self._folds, metric, scorer, positive, spread, request=request)


def _keeps_score(model: BaseEstimator) -> bool:
    """Whether its `score` is scikit-learn's or ours, and not that of a subclass."""
    return model.score.__module__.startswith(("sklearn.", "sklearn_fsa."))


def _refuse_bare_metric(scoring: Scorer) -> None:
    modules = ("sklearn.metrics.", "sklearn_fsa.metrics")
    if inspect.isfunction(scoring) and scoring.__module__.startswith(modules):
        raise ValueError(
            f"scoring={scoring.__name__} is a metric of y and predictions, and a scorer takes "
            "(estimator, X, y). Give a scorer's name, or wrap it in sklearn.metrics.make_scorer."
        )


def _is_scorer(scorer: Scorer, name: str) -> bool:
    """Whether it was made just as scikit-learn makes its scorer of this name."""
    if name not in get_scorer_names() or not type(scorer).__module__.startswith("sklearn."):
        return False
    named = get_scorer(name)
    return repr(scorer) == repr(named) and vars(scorer) == vars(named)


def _name_of(scorer: Scorer) -> str:
    return getattr(getattr(scorer, "_score_func", scorer), "__name__", type(scorer).__name__)


def _distinct_labels(names: list[str]) -> list[str]:
    taken = [*_RESULT_COLUMNS]
    for number, name in enumerate(names):
        taken.append(f"{name}_{number}" if name in taken else name)
    return taken[len(_RESULT_COLUMNS) :]
