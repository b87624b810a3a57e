"""Resolve a selector's parameters. Below this, no code looks at one."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from .._data.rows import COUNTS_ADVICE, Rows, read_weights
from .._data.subsets import Space
from .._data.table import NAN_REMEDY, Schema, Table, column_names, listing
from .._models.fitting import check_estimator_parameters, seeded
from .._models.likelihood_model import LikelihoodModel
from .._models.linear import steps_of, with_row_params
from .._models.references import References
from .._models.routing import check_requested, scorings_of
from .._models.spec import ModelSpec
from .._objectives.base import Objective
from .._objectives.criteria import BIC, CRITERIA, GAIC, Criterion, ExtendedBIC
from .._runtime import limits
from .._terms.scope import Scope
from .._terms.term_set import InteractionTerms, TermSet
from .._terms.variables import Variables
from .dataset import Dataset
from .probe import choose_coding
from .problem import Problem
from .scoring import ScoringReader
from .sizes import Sizes

_CHOICES = {"missing": ("error", "indicator"), "weight_type": ("auto", "frequency", "relative")}


@dataclass(frozen=True)
class Request:
    """The parameters that shape a problem. One that a selector lacks has its default."""

    estimator: BaseEstimator
    n_features_to_select: object = "auto"
    scoring: object = None
    cv: object = None
    feature_groups: object = None
    fixed_features: object = None
    scope: str | None = None
    interactions: bool = False
    quadratic: bool = False
    interaction_with: object = None
    min_nonmissing: int | None = None
    missing: str = "error"
    weight_type: str = "auto"
    plain_names: bool = False
    random_state: object = None
    nan_remedy: str = NAN_REMEDY
    """What this selector offers for missing values, as the error says it."""

    @classmethod
    def of(cls, selector: BaseEstimator, **changes: Any) -> Self:
        """Take the parameters from a selector, and check those that need no data."""
        names = {each.name for each in fields(cls)}
        given = {name: value for name, value in vars(selector).items() if name in names}
        if "min_nonmissing" in given:
            remedy = " Or set min_nonmissing, which fits each model to its own complete rows."
            given["nan_remedy"] = NAN_REMEDY + remedy
        request = cls(**given | changes)
        request.check()
        return request

    def check(self) -> None:
        """Raise if a parameter is wrong whatever the data."""
        check_estimator_parameters(self.estimator)
        for name in ("interactions", "quadratic", "plain_names"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        for name, choices in _CHOICES.items():
            if not (isinstance(value := getattr(self, name), str) and value in choices):
                raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}.")
        if self.min_nonmissing is not None and self.missing != "error":
            raise ValueError(
                "missing='indicator' fits each model to every row, and min_nonmissing to its "
                "complete rows. Use one of the two."
            )
        if self.min_nonmissing is not None:
            check_scalar(self.min_nonmissing, "min_nonmissing", Integral, min_val=1)
        if self.interactions and self.scope is not None:
            raise ValueError(
                "interactions=True looks for one product, and scope offers a formula's terms. Use "
                "one of the two: scope='(a + b + c)^2' offers every pair."
            )
        if not self.interactions and (self.quadratic or self.interaction_with is not None):
            name = "quadratic" if self.quadratic else "interaction_with"
            raise ValueError(f"{name} shapes an interaction, so it needs interactions=True.")

    def dataset(self, table: Table, rows: Rows) -> Dataset:
        """Find the terms, the rows that take part, and how the columns reach the estimator."""
        model = ModelSpec.of(seeded(self.estimator, self.random_state))
        terms = self.terms(Variables.read(column_names(table), self.feature_groups), model)
        check_requested(model.estimator, self.scoring, self.cv, rows)
        rows = self._with_model_weights(model, rows)
        own, rows = rows.params.keys(), with_row_params(model.estimator, rows)
        data = Dataset(terms, table, rows, model, np.ones(len(rows.y), bool), self.min_nonmissing)
        data = data.keep((rows.weights > 0) & (self.min_nonmissing is None or rows.has_target()))
        data = replace(data, rows=data.rows.with_plain_labels(), given_params=frozenset(own))
        _check_target(model, data.rows)
        data = replace(data, references=_find_references(data))
        coding = choose_coding(data, partial(self._schema, data), self.nan_remedy)
        coding.schema.warn_of_look_alikes()
        data = replace(data, terms=terms.coded(coding, data.table, data.rows.weights))
        if data.references.settings:  # One that cannot follow is an error, and not a failed fit.
            encoder = data.terms.placement.encoder
            data.fitter().set_up(encoder.for_estimator(data.table), encoder)
        return data.complete_for(data.terms.encoder(()))

    def _schema(self, data: Dataset, columns: Sequence[int] | None) -> Schema:
        fills_gaps = self.missing == "indicator"
        return Schema.infer(data.table, columns, data.rows.weights, fills_gaps=fills_gaps)

    def _with_model_weights(self, model: ModelSpec, rows: Rows) -> Rows:
        """A criterion must weight its misfit as the fit is weighted, under whatever name."""
        if (key := model.weight_key) not in rows.params:
            return rows
        if rows.sample_weight is not None and not model.refuses_weights:
            raise ValueError(f"Both sample_weight and {key} weight the model. Give only one.")
        is_criterion = [
            each is None or isinstance(each, Criterion) or str(each) in (*CRITERIA, "gaic")
            for each in scorings_of(self.scoring)
        ]
        is_same_fit = model.is_maximum_likelihood and model.ignores_shifts
        if self.cv is not None or not all(is_criterion) or model.refuses_weights or not is_same_fit:
            return rows
        params = {name: value for name, value in rows.params.items() if name != key}
        return replace(
            rows, sample_weight=read_weights(rows.params[key], len(rows.y)), params=params
        )

    def counted(self, data: Dataset) -> Dataset:
        """The data with weights that sum to the number of observations, as a criterion needs."""
        if self.weight_type == "auto" and (data.rows.weights % 1).any():
            return data.with_relative_weights()
        return self._weighted(data)

    def _weighted(self, data: Dataset) -> Dataset:
        is_relative = self.weight_type == "relative" or data.model.has_relative_weights
        return data.with_relative_weights() if is_relative else data

    def terms(self, variables: Variables, model: ModelSpec) -> TermSet:
        """The terms on offer, and the fixed ones."""
        if self.interactions:
            terms = InteractionTerms.read(variables, self.fixed_features)
            return terms.offering(self.interaction_with)
        if self.scope is None:
            return TermSet.read(variables, self.fixed_features)
        scope = self._scope(variables, model)
        if len(smooths := np.compress(scope.is_smooth & scope.is_candidate, scope.names)):
            raise ValueError(
                f"Only StepwiseGAICSelector chooses among smooths such as {listing(smooths)}. Use "
                "it, or a fixed basis such as poly(x, 3) or bs(x, df=5)."
            )
        return scope

    def _scope(self, variables: Variables, model: ModelSpec) -> Scope:
        parameters = ("mu",) if model.gamlss is None else model.gamlss._traits().parameters
        scope = Scope.offer(variables, parameters, self.scope, self.fixed_features)
        named = dict(zip(scope.names, scope.terms, strict=True))
        if not named:
            raise ValueError(f"scope={self.scope!r} has no terms. Name some columns of X in it.")
        if not model.takes_formula and len(smooths := np.compress(scope.is_smooth, scope.names)):
            raise ValueError(
                f"{type(model.estimator).__name__} cannot fit the smooth {listing(smooths)}. "
                "Use GAMLSSRegressor, bare or after scalers, or a fixed basis such as ns(x, df=5)."
            )
        if squares := [name for name, term in named.items() if len(set(term)) < len(term)]:
            raise ValueError(
                f"fixed_features repeats a unit in {listing(squares)}. Beside a scope or a "
                "GAMLSSRegressor, give a formula instead, as in 'a + I(a^2)'."
            )
        return scope

    def problems(self, data: Dataset) -> dict[str, Problem]:
        """A problem for each scoring, by its column in the results. The first decides."""
        counted, weighted = self.counted(data), self._weighted(data)
        reader = ScoringReader(counted, self.cv, self._sizes(data.terms).is_free)
        return {
            label: Problem.of(counted, reader.with_weights(each))
            if isinstance(each, Criterion)
            else Problem.of(weighted, each)
            for label, each in self.objectives(reader).items()
        }

    def objectives(self, reader: ScoringReader) -> dict[str, Objective]:
        """What `scoring` and `cv` come to."""
        return reader.read(self.scoring)

    def space(self, problem: Problem) -> Space:
        """The subsets that the search may report."""
        required = problem.terms.find_units(self.interaction_with, "interaction_with")
        required = required if self.quadratic else tuple(dict.fromkeys(required))
        return self._sizes(problem.terms).space(problem, required, repeats=bool(self.quadratic))

    def _sizes(self, terms: TermSet) -> Sizes:
        return Sizes.read(self.n_features_to_select, terms)


@dataclass(frozen=True)
class StepwiseRequest(Request):
    """It adds smooths and the GAIC, and offers each variable to each parameter of a GAMLSS."""

    penalty: float | str = "auto"

    def check(self) -> None:
        super().check()
        is_number = isinstance(self.penalty, Real) and 0 <= float(self.penalty) < np.inf
        if not is_number and str(self.penalty) not in ("auto", "bic", "ebic"):
            raise ValueError(
                f"penalty must be 'auto', 'bic', 'ebic' or a number >= 0, not {self.penalty!r}."
            )

    def terms(self, variables: Variables, model: ModelSpec) -> TermSet:
        has_formula = self.scope is not None or variables.is_formula(self.fixed_features)
        if not has_formula and model.gamlss is None:
            return super().terms(variables, model)
        return self._scope(variables, model)

    def objectives(self, reader: ScoringReader) -> dict[str, Objective]:
        gaic = self._gaic(reader)
        objectives = replace(reader, gaic=gaic).read(self.scoring)
        if self.penalty != "auto" and all(each is not gaic for each in objectives.values()):
            raise ValueError(
                f"penalty={self.penalty!r} belongs to the GAIC, but the score here is "
                f"{next(iter(objectives.values())).name!r}. The GAIC needs a maximum-likelihood "
                "model, such as LinearRegression() or unpenalised_logistic(), and no cv or other "
                "scoring."
            )
        return objectives

    def _gaic(self, reader: ScoringReader) -> Criterion:
        if self.penalty == "auto":
            default = reader.default_criterion
            return default if isinstance(default, BIC) else GAIC(reason=default.reason)
        if isinstance(self.penalty, str):
            return BIC() if self.penalty == "bic" else ExtendedBIC()
        return GAIC(float(self.penalty))


def _find_references(data: Dataset) -> References:
    if data.model.solvable(data.rows) is not None:
        return References()
    references = References.find(data.model.estimator, data.table, data.rows)
    if data.terms.has_new_columns:
        references.refuse_new_columns()
    return references


def _check_target(model: ModelSpec, rows: Rows) -> None:
    if isinstance(last := steps_of(model.estimator)[-1], LikelihoodModel):
        last._check_rows(rows)
    elif model.is_classifier and model.linear is not None and rows.y.ndim > 1:
        raise ValueError(
            f"y has {rows.y.shape[1]} columns, and {last!r} takes one. {COUNTS_ADVICE}"
        )
    rows.check_target(classes=model.is_classifier and (model.traits is None or rows.y.ndim == 1))
    if len(rows.y) == 1:
        raise ValueError("X has only 1 sample. Models cannot be compared on one row.")
    if model.is_regressor and (rows.y == rows.y[0]).all():
        raise ValueError(f"y is {rows.y[0]} in every row, so no column can explain any of it.")
    if model.linear is not None:
        if model.is_classifier and rows.y.ndim == 1:
            limits.CLASSES.check(len(pd.unique(rows.y)), "y")
        model.linear.family.check_target(rows.y)
