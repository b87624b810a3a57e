"""All that a search needs to know of the user's estimator, found out once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from .._data.rows import Rows
from .gamlss import GAMLSSRegressor
from .gamlss.pipeline import gamlss_in
from .likelihood_model import OtherLikelihood, Traits, can_repeat
from .linear import (
    LinearModel,
    has_plain_scalers,
    likelihood_model,
    recognise,
    refuses_weights,
    steps_of,
)
from .routing import reads_table, weight_key
from .survival import FOLLOW_UP


@dataclass(frozen=True)
class ModelSpec:
    """A description of an estimator. Engines read this, and use the estimator only to refit it."""

    estimator: BaseEstimator
    linear: LinearModel | None
    """The objective that it minimises, if it is least squares or a GLM."""
    traits: Traits | None
    """Set for one of our own models, bare or after scalers."""
    is_classifier: bool
    is_regressor: bool
    has_intercept: bool
    refuses_weights: bool
    """Whether metadata routing keeps `sample_weight` from its fit."""
    gamlss: GAMLSSRegressor | None
    """The GAMLSS whose every parameter can have terms: bare, or after steps that take numbers."""
    forest: RandomForestClassifier | ExtraTreesClassifier | None
    """The estimator, if it is one of the forests that can vote out of bag."""
    reads_table: bool
    """Whether it could tell a frame from its numbers, and so must be given the table as it came."""
    weight_key: str | None
    """The name under which `fit` can give weights to its model alone, if it has one."""

    @classmethod
    def of(cls, estimator: BaseEstimator) -> Self:
        """Describe an estimator."""
        own, last = likelihood_model(estimator), steps_of(estimator)[-1]
        is_forest = type(estimator) in (RandomForestClassifier, ExtraTreesClassifier)
        return cls(
            estimator,
            recognise(estimator),
            None if own is None else own._traits(),
            is_classifier(estimator),
            is_regressor(estimator),
            bool(getattr(last, "fit_intercept", True)),
            refuses_weights(last),
            gamlss_in(estimator),
            estimator if is_forest else None,
            reads_table=reads_table(estimator),
            weight_key=weight_key(estimator),
        )

    @property
    def takes_formula(self) -> bool:
        """Whether it is a GAMLSS that is bare, or after scalers, which do not change its fit."""
        return self.gamlss is not None and self.traits is not None

    @property
    def is_linear(self) -> bool:
        """Whether it is linear in its columns, which must then be finite numbers."""
        return self.linear is not None or self.traits is not None

    @property
    def is_maximum_likelihood(self) -> bool:
        """Whether its fit maximises a likelihood that criteria can compare."""
        if self.linear is not None:
            return self.linear.is_maximum_likelihood
        return self.traits is not None and self.traits.is_maximum_likelihood

    @property
    def has_relative_weights(self) -> bool:
        """Whether its weights are precisions by definition, and never counts."""
        return self.traits is not None and self.traits.has_relative_weights

    @property
    def depends_on_span(self) -> bool:
        """Whether columns with the same span give the same fit. Under a penalty they do not."""
        return not self.linear.ridge if self.linear is not None else self.traits is not None

    @property
    def ignores_shifts(self) -> bool:
        """Whether its fit depends only on what its columns span together with a constant."""
        return self.depends_on_span and self.has_intercept

    @property
    def is_survival(self) -> bool:
        """Whether y is a time to an event, which its last column marks."""
        return self.traits is not None and self.traits.is_survival

    def solvable_likelihood(self, rows: Rows) -> OtherLikelihood | None:
        """As `solvable`, for a model or a y that the GLM engine does not take."""
        is_plain = has_plain_scalers(self.estimator) and not self.refuses_weights
        has_known_params = rows.params.keys() <= set(FOLLOW_UP if self.is_survival else ())
        takes_weights = self.is_classifier or can_repeat(rows.weights)
        if self.traits is not None and is_plain and has_known_params and takes_weights:
            return self.traits.likelihood
        return None

    def solvable(self, rows: Rows) -> LinearModel | None:
        """The linear model that an engine can solve in place of fitting it to these rows."""
        model = self.linear
        if model is None or not model.is_plain or rows.params or rows.y.ndim > 1:
            return None
        if model.class_weight is not None and rows.sample_weight is not None:
            return None  # How the two combine depends on the version of scikit-learn.
        is_binary_only = self.traits is not None or rows.offset is not None
        if model.family.has_classes and is_binary_only and len(np.unique(rows.y)) > 2:
            return None
        return model
