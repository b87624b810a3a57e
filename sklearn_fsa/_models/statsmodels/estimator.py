"""The scikit-learn face of a statsmodels model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._data.rows import Rows, read_numbers
from ..._data.table import Schema, read_table
from ..._numerics import dense
from ..._terms.coding import Coding
from ..likelihood_model import LikelihoodModel, Traits
from ..survival import FOLLOW_UP
from .fit import StatsmodelsFit
from .kinds import Cox, Kind, find_kind
from .kinds.base import ancestry

_TIED_TO_COLUMNS = "it refers to particular columns, which a search changes"
_REFUSED = {
    "offset": "pass offset to fit and predict",
    "exposure": "pass offset=np.log(exposure) to fit and predict",
    "freq_weights": "pass sample_weight to fit",
    "status": "give y two columns, time and event",
    "exog_infl": "the inflation has an intercept alone, so that new rows can be predicted",
    "start_params": _TIED_TO_COLUMNS,
    "constraint": _TIED_TO_COLUMNS,
    "fe_pen": _TIED_TO_COLUMNS,
    "free": _TIED_TO_COLUMNS,
}
_SEPARATED = (
    "The columns separate the outcomes, so a coefficient is infinite. deviance_ is at its limit."
)
_STOPPED_SHORT = "It may need a higher maxiter in fit_params, or have no optimum on these rows."


def _is_classifier(estimator: "StatsmodelsEstimator") -> bool:
    return estimator.__sklearn_tags__().estimator_type == "classifier"


def _is_cox(estimator: "StatsmodelsEstimator") -> bool:
    return "PHReg" in ancestry(estimator.model)


class StatsmodelsEstimator(LikelihoodModel):
    """A statsmodels model class as a scikit-learn estimator.

    It adds the intercept where the model has one, dummy-codes text and category columns, and
    leaves out the columns that add no rank. Binomial and multinomial models are classifiers, and
    the others are regressors. Mixed models are fitted by maximum likelihood, and Cox models use
    Efron's ties, unless the parameters say otherwise.

    Parameters
    ----------
    model : class
        Such as ``OLS``, ``GLM``, ``Logit``, ``GEE``, ``MixedLM``, ``PHReg``, ``QuantReg``,
        ``NegativeBinomial`` or ``ZeroInflatedPoisson``.
    model_params : dict, default=None
        Arguments of the class, such as ``family`` or ``cov_struct``.
    fit_params : dict, default=None
        Arguments of its ``fit`` method, such as ``q`` or ``cov_type``.

    Attributes
    ----------
    results_ : statsmodels results
        The fit, with named columns. A column too badly scaled for statsmodels is standardised
        here, and named ``scale(name)``.
    coef_ : ndarray of shape (n_coded_columns,)
        In the columns' own units, and 0 for a column that adds no rank. A multinomial model has a
        row for each class but the first.
    intercept_ : float
        0 for a Cox model.
    deviance_ : float
        Minus twice the log-likelihood, with R's constants. NaN if the model has no likelihood.
    df_ : int
        The parameters that R counts, so that AIC is ``deviance_ + 2 * df_``.
    n_coefficients_ : int
        The rank of the design, with the intercept.
    n_observations_ : float
        The n of BIC: the sum of the weights, or a Cox model's events. Binomial trials do not count.
    converged_ : bool
        Whether the fit is at an optimum with finite coefficients. A dispersion, inflation or
        variance that is best at zero counts as one.
    separated_ : bool
        Whether the columns separate the classes, or a Cox model's events from the rows at risk.
        ``converged_`` is then False, though ``deviance_`` has reached its limit.
    classes_ : ndarray of shape (n_classes,)
        The labels, for a classifier.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> from sklearn_fsa import StatsmodelsEstimator
    >>> X, y = [[0], [0], [1], [1]], [1, 3, 5, 7]
    >>> model = StatsmodelsEstimator(sm.GLM, model_params={"family": sm.families.Poisson()})
    >>> model.fit(X, y).predict([[0], [1]]).round(6)
    array([2., 6.])
    """

    def __init__(
        self,
        model: Any,
        *,
        model_params: Mapping[str, Any] | None = None,
        fit_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.model_params = model_params
        self.fit_params = fit_params

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            The columns, without a constant.
        y : array-like of shape (n_samples,)
            The target. For ``PHReg`` it is the columns (time, event) or (start, stop, event), or
            scikit-survival's records. For a binomial ``GLM`` it may be (successes, failures).
        sample_weight : array-like of shape (n_samples,), default=None
            How often each row was observed. Least squares and GLMs take any weights, and the
            other models take whole numbers.
        groups : array-like of shape (n_samples,), default=None
            The cluster of each row, for ``GEE`` and ``MixedLM``.
        offset : array-like of shape (n_samples,), default=None
            A known part of the linear predictor. Predictions then need it too.
        strata : array-like of shape (n_samples,), default=None
            For ``PHReg``, labels of rows that have their own baseline hazard.
        entry : array-like of shape (n_samples,), default=None
            For ``PHReg``, the time after which each row is at risk.

        Returns
        -------
        self
        """
        table = read_table(self, X, reset=True)
        params = {"strata": strata, "entry": entry}
        rows = Rows.read(self, table.shape[0], y, sample_weight, groups, offset, params)
        self._schema = Schema.infer(table, weights=rows.weights)
        self._schema.check_finite(table)
        self._schema.warn_of_look_alikes()
        names = self._schema.coded_names(range(table.shape[1]))
        return self._fit_design(dense(self._schema.matrix(table)), names, rows)

    def _fit_null(self, y: ArrayLike, **given: np.ndarray) -> Self:
        self._schema, n_rows = Schema([], {}), len(np.asarray(y))
        weights, groups, offset = map(given.get, ("sample_weight", "groups", "offset"))
        rows = Rows.read(
            self, n_rows, y, weights, groups, offset, {name: given.get(name) for name in FOLLOW_UP}
        )
        return self._fit_design(np.empty((n_rows, 0)), [], rows)

    def _fit_design(self, X: np.ndarray, names: list[str], rows: Rows) -> Self:
        kind, rows = self._kind(), self._with_row_params(rows)
        self._check_rows(rows)
        _check_arguments(kind, rows)
        self._rows = rows
        if kind.is_classifier:
            self.classes_ = (
                np.unique(rows.y[rows.weights > 0]) if rows.y.ndim == 1 else np.arange(2)
            )
        self._fit = fit = StatsmodelsFit(kind, X, names, self._encode(rows))
        self.coef_, self.intercept_ = fit.coefficients()
        self.deviance_, self.df_ = float(fit.deviance), fit.n_parameters
        self.n_coefficients_ = fit.n_coefficients
        self.n_observations_ = kind.count_observations(rows)
        self.converged_, self.separated_ = bool(fit.converged), bool(fit.separated)
        if not self.converged_:
            cause = _SEPARATED if self.separated_ else _STOPPED_SHORT
            warnings.warn(
                f"{kind.name} did not converge. {cause}", ConvergenceWarning, stacklevel=3
            )
        return self

    @property
    def results_(self) -> Any:
        """statsmodels' own results."""
        check_is_fitted(self)
        return self._fit.named_results

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """Predict the mean, the quantile, the class, or a Cox model's log relative hazard.

        A mixed model predicts from its fixed effects. A Cox model's hazard is relative to the
        mean training row.
        """
        check_is_fitted(self)
        if self._fit.kind.is_classifier:
            return self.classes_[self.predict_proba(X, offset).argmax(axis=1)]
        return self._fit.predict(*self._read(X, offset))

    @available_if(_is_classifier)
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """Predict the probability of each class in `classes_`."""
        check_is_fitted(self)
        chance = self._fit.predict(*self._read(X, offset))
        return np.column_stack([1 - chance, chance]) if chance.ndim == 1 else chance

    @available_if(_is_classifier)
    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The linear predictor of the second class, or of each class if there are more."""
        check_is_fitted(self)
        design, offset = self._read(X, offset)
        linear = self._fit.linear_predictor(design)
        if len(self.classes_) > 2:
            return np.column_stack([np.zeros(len(linear)), linear])
        return linear.ravel() + (0 if offset is None else offset)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> float:
        """Score the predictions. Higher is better.

        It is accuracy for labels, concordance for a Cox model, the share of the deviance or pinball
        loss that is explained for a GLM, count or quantile model, and otherwise R².

        Concordance compares rows within `strata`, and after their `entry`. For the y that the
        model was fitted to, those default to the fit's own.
        """
        check_is_fitted(self)
        kind, predicted = self._fit.kind, self._fit.predict(*self._read(X, offset))
        rows = Rows.read(self, len(predicted), y, sample_weight)
        if kind.is_classifier and rows.y.ndim == 1:
            labels = self.predict(X, offset)
            return float(accuracy_score(rows.y, labels, sample_weight=rows.sample_weight))
        if not kind.row_params and rows.y.shape[1:] != self._rows.y.shape[1:]:
            raise ValueError(
                f"y has the shape {rows.y.shape}, and that of the fit was {self._rows.y.shape}."
            )
        own = self._rows.params if np.array_equal(rows.y, self._rows.y) else {}
        given = _read_params(kind, {"strata": strata, "entry": entry}, len(predicted))
        return float(kind.score(replace(rows, params=own | given), predicted))

    @available_if(_is_cox)
    def predict_survival_function(
        self,
        X: Any,
        times: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Predict each row's chance of having had no event by each time, as R's `survfit` does.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        times : array-like of shape (n_times,), default=None
            By default, the event times of the training rows.
        offset, strata : array-like of shape (n_samples,), default=None
            Each is needed if the fit had it.

        Returns
        -------
        DataFrame of shape (n_samples, n_times)
            Its columns are the times.
        """
        predicted, fit = self.predict(X, offset), self._fit
        assert isinstance(fit.kind, Cox)
        if times is not None:
            times = read_numbers("times", np.ravel(times), np.size(times))
        strata = _read_params(fit.kind, {"strata": strata}, len(predicted)).get("strata")
        return fit.kind.survival(fit.rows, fit.fitted_predictor(), predicted, strata, times)

    def _with_row_params(self, rows: Rows) -> Rows:
        kind = self._kind()
        given = {name: rows.params[name] for name in FOLLOW_UP if rows.params.get(name) is not None}
        own = {name: kind.model_params.get(name) for name in kind.row_params if name not in given}
        others = {name: value for name, value in rows.params.items() if name not in FOLLOW_UP}
        return replace(rows, params=others | _read_params(kind, own | given, len(rows.y)))

    def _check_rows(self, rows: Rows) -> None:
        self._kind().check_rows(rows[rows.weights > 0])

    def _quasi_deviance(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> tuple[float, float]:
        mean = self._fit.predict(*self._read(X, offset))
        rows = self._encode(Rows.read(self, len(mean), y, sample_weight))
        return self._fit.kind.quasi_deviance(rows, mean)

    def _traits(self) -> Traits:
        kind = self._kind()
        return Traits(
            is_maximum_likelihood=kind.maximum_likelihood,
            family=kind.fast_family,
            is_concave=kind.is_concave,
            has_quasi_likelihood=kind.family is not None,
            has_fixed_scale=kind.fixed_scale,
            takes_groups=kind.takes_groups,
            has_relative_weights=kind.name == "WLS",
            likelihood=kind.fast_likelihood,
            is_survival=isinstance(kind, Cox),
        )

    def _kind(self) -> Kind:
        kind = find_kind(self.model)
        for name in ("model_params", "fit_params"):
            params = getattr(self, name)
            if not isinstance(params, Mapping | None):
                raise ValueError(f"{name} must be a dict or None, got {params!r}.")
            for key in _REFUSED.keys() & (params or ()):
                raise ValueError(f"{name} cannot hold {key!r}: {_REFUSED[key]}.")
        return kind(self.model, dict(self.model_params or {}), dict(self.fit_params or {}))

    def _read(self, X: Any, offset: Any) -> tuple[np.ndarray, np.ndarray | None]:
        if offset is None and self._fit.rows.offset is not None:
            raise ValueError("The model was fitted with an offset, so predictions need offset too.")
        _check_offset(self._fit.kind, offset)
        if self._schema.names:
            table = read_table(self, X, reset=False)
            self._schema.check_finite(table)
            Coding(self._schema).warn_of_untrained(table, range(table.shape[1]))
            design = dense(self._schema.matrix(table))
        else:
            design = np.empty((np.shape(X)[0], 0))
        return design, read_numbers("offset", offset, len(design))

    def _encode(self, rows: Rows) -> Rows:
        if not _is_classifier(self) or rows.y.ndim > 1:
            return replace(rows, y=rows.y.astype(float, copy=False))
        return replace(rows, y=np.searchsorted(self.classes_, rows.y).astype(float))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        try:
            kind = self._kind()
        except ValueError:  # Tags must not fail. Fitting reports the error.
            return tags
        if kind.is_classifier:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=not kind.is_binary)
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags


def _read_params(kind: Kind, params: Mapping[str, Any], n_rows: int) -> dict[str, np.ndarray]:
    """The strata and entry times that are given, as arrays."""
    arrays = {name: np.asarray(values) for name, values in params.items() if values is not None}
    for name, values in arrays.items():
        if name not in kind.row_params:
            raise ValueError(f"{kind.name} takes no {name}. That is for PHReg.")
        if values.shape != (n_rows,):
            raise ValueError(
                f"{name} needs one value for each of the {n_rows} rows of X, but its shape is "
                f"{values.shape}. To split the rows yourself, pass it to fit, not in model_params."
            )
    return arrays


def _check_arguments(kind: Kind, rows: Rows) -> None:
    _check_offset(kind, rows.offset)
    if kind.takes_groups and rows.groups is None and "groups" not in kind.model_params:
        raise ValueError(f"{kind.name} needs the cluster of each row: fit(X, y, groups=...).")
    if rows.groups is not None and not kind.takes_groups:
        raise ValueError(f"{kind.name} takes no groups. GEE and MixedLM model clustered rows.")


def _check_offset(kind: Kind, offset: Any) -> None:
    if offset is not None and not kind.takes_offset:
        raise ValueError(f"{kind.name} takes no offset. Leave it out, or make it a column of X.")
