"""The scikit-learn estimator."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..._data.rows import Rows, read_numbers
from ..._data.subsets import Subset
from ..._data.table import (
    NAN_REMEDY,
    Schema,
    Table,
    column_names,
    listing,
    missing_values_error,
    read_table,
    take_rows,
)
from ..._terms.coding import Coding
from ..._terms.formula import FormulaReader
from ..._terms.scope import Scope
from ..._terms.term import Part, inputs_of
from ..._terms.variables import Variables
from ..likelihood_model import LikelihoodModel, Traits
from .binomial import Trials
from .catalogue import get_family
from .family import Family
from .fitter import Fit
from .training import Training, log_likelihood


class GAMLSSRegressor(RegressorMixin, LikelihoodModel):
    """A generalised additive model for location, scale and shape.

    Each parameter of the distribution of y has its own link and its own predictor, made of linear
    terms and penalised smooths.

    Parameters
    ----------
    family : str or Family, default="NO"
        One of "NO", "GA", "LOGNO", "IG", "WEI", "TF", "SHASHo", "BCCG", "BCT", "BCPE", "ZAGA",
        "BE", "BEINF", "PO", "NBI", "ZIP", "ZINBI", "BI" and "BB", parameterised as in R's gamlss,
        or a plain name such as "gamma".
    formula : str, default=None
        The right-hand side of a formula, with ``|`` between the parameters and ``.`` to repeat
        the first part, such as ``"a * b + s(x) | a"``. A parameter with no part has only an
        intercept. None is every column, linear, in the first parameter. The transformations in a
        formula run as Python code, so never take one from an untrusted source.
    method : {"rs", "cg"}, default="rs"
        Update the parameters in turn (Rigby and Stasinopoulos) or together (Cole and Green). After
        20 cycles "rs" goes on as "cg", which is far quicker when the parameters are correlated.
    links : dict, default=None
        Links to use in place of the family's, such as ``{"mu": "log"}``. They are "identity",
        "log", "logit", "sqrt" and "inverse".
    max_iter : int, default=None
        The most cycles or joint updates. None is 500 for "rs" and 100 for "cg".
    missing : {"error", "indicator"}, default="error"
        "indicator" makes a gap a level of its factor. In any other term it gets the term's mean,
        and a coefficient of its own.

    Attributes
    ----------
    deviance_ : float
        Minus twice the log-likelihood of the training rows.
    df_ : float
        The degrees of freedom: the number of independent coefficients, with each smooth counted
        by its effective number, which includes the cost of choosing its smoothness.
    coefficients_ : dict of pandas.Series
        Each parameter's intercept and coefficients, on the scale of its link. A column that adds
        nothing to the ones before it has 0.
    standard_errors_ : dict of pandas.Series
        Their standard errors, from the observed information. A column with no estimate has NaN.
    term_df_ : dict of pandas.Series
        The degrees of freedom of each parameter's terms.
    n_coefficients_, n_observations_ : float
        `df_` and the sum of the weights, under the names that `StatsmodelsEstimator` has too.
    term_set_ : TermSet
        The terms, with the columns of X that each reads.
    family_ : Family
        The distribution.
    converged_ : bool
        Whether the fit reached a maximum of the likelihood.
    n_iter_ : int
        The number of cycles or joint updates.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sklearn_fsa import GAMLSSRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"x": rng.uniform(0, 3, 2000)})
    >>> y = rng.normal(np.sin(2 * X["x"]), np.exp(X["x"] - 3))
    >>> model = GAMLSSRegressor("normal", "s(x) | x").fit(X, y)
    >>> model.predict_parameters(pd.DataFrame({"x": [0.8, 2.3]})).round(1)
        mu  sigma
    0  1.0    0.1
    1 -1.0    0.5
    """

    def __init__(
        self,
        family: str | Family = "NO",
        formula: str | None = None,
        method: str = "rs",
        *,
        links: Mapping[str, str] | None = None,
        max_iter: int | None = None,
        missing: str = "error",
    ) -> None:
        self.family = family
        self.formula = formula
        self.method = method
        self.links = links
        self.max_iter = max_iter
        self.missing = missing

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model by penalised maximum likelihood.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            An array's columns are called ``x0``, ``x1``, ... in the formula.
        y : array of shape (n_samples,) or (n_samples, 2)
            The target, within the family's support. For "BI" and "BB", two columns are the
            successes and the failures.
        sample_weight : array of shape (n_samples,), default=None
            How often each row was observed.
        offset : array of shape (n_samples,), default=None
            Added to the first parameter's predictor. Predictions then need it too.

        Returns
        -------
        self
        """
        parameters = self._traits().parameters
        table = read_table(self, X, reset=True)
        rows = Rows.read(self, table.shape[0], y, sample_weight, offset=offset)
        variables = Variables.read(column_names(table))
        if self.formula is None:
            parts = [FormulaReader(variables).every_variable()] + [()] * (len(parameters) - 1)
        else:
            parts = FormulaReader(variables).read(self.formula, parameters, "formula")
        return self._fit_parts(variables, parts, table, rows)

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The mean of y for each row. For "BI" and "BB", it is the share of successes."""
        parameters = self._parameters(X, offset)
        return self.family_.mean(*parameters)

    def predict_parameters(self, X: Any, offset: Any = None) -> pd.DataFrame:
        """Each row's distribution: a frame of `mu`, `sigma`, `nu` and `tau`, as it has them."""
        parameters = self._parameters(X, offset)
        return pd.DataFrame(dict(zip(self.family_.links, parameters, strict=True)), _index(X))

    def predict_quantiles(
        self, X: Any, quantiles: Any = (0.05, 0.5, 0.95), offset: Any = None, trials: Any = None
    ) -> np.ndarray:
        """Quantiles of y, of shape (n_samples, n_quantiles), or (n_samples,) for one number.

        After a fit to successes and failures, they are of the successes in each row's `trials`.
        """
        levels = np.asarray(quantiles, dtype=np.float64)
        if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"quantiles must be between 0 and 1, both excluded, not {quantiles}.")
        parameters, family = self._parameters(X, offset), self.family_
        if (counts := read_numbers("trials", trials, len(parameters[0]))) is not None:
            if not isinstance(family, Trials):
                raise ValueError(f"trials is for the families BI and BB, and not {family.name}.")
            family = family.with_trials(counts)
        elif self._has_trials:
            raise ValueError("The model was fitted to successes and failures, so pass trials=.")
        return family.distribution(*parameters).ppf(levels[..., None]).T

    def predict_terms(self, X: Any, parameter: str = "mu") -> pd.DataFrame:
        """What each term adds to a parameter's predictor, with a column for each term.

        Values are on the scale of the link. Each column has mean zero over the training rows.
        """
        check_is_fitted(self)
        if parameter not in self._predictors:
            raise ValueError(f"parameter must be one of {listing(self._predictors)}.")
        predictor = self._predictors[parameter]
        values = predictor.contributions(self._read_new(X))
        owners = predictor.table["term"].to_numpy()[1:]
        terms = {name: values[:, owners == name].sum(axis=1) for name in dict.fromkeys(owners)}
        return pd.DataFrame(terms, index=range(len(values)) if _index(X) is None else X.index)

    def log_likelihood(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> float:
        """The sum over the rows of the log-density of y."""
        parameters = self._parameters(X, offset)
        rows = self._read_rows(len(parameters[0]), y, sample_weight)
        return float(log_likelihood(self.family_, [each[None] for each in parameters], rows)[0])

    def quantile_residuals(
        self, X: Any, y: Any, random_state: Any = None, offset: Any = None
    ) -> np.ndarray:
        """Residuals that are standard normal if the model is right.

        Where y has a probability of its own, as a count does, its residual is drawn within that
        step of the distribution function, with `random_state`.
        """
        parameters = self._parameters(X, offset)
        family, y = self.family_.read(self._read_rows(len(parameters[0]), y).y)
        probability = family.distribution(*parameters).cdf(y)
        if (jump := family.point_mass(y, *parameters)).any():
            probability = probability - jump * check_random_state(random_state).uniform(size=len(y))
        return ndtri(np.clip(probability, 2.0**-53, 1 - 2.0**-53))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R² of the predicted mean. To judge the whole distribution, use `log_likelihood`."""
        predicted = self.predict(X, offset)
        if np.shape(y)[1:] == (2,):  # Each row's share of successes counts once for each trial.
            rows = self._read_rows(len(predicted), y, sample_weight)
            family, successes = self.family_.read(rows.y)
            y, sample_weight = family.on_scale_of_mean(successes), rows.weights * rows.y.sum(axis=1)
        return r2_score(y, predicted, sample_weight=sample_weight)

    def summary(self) -> str:
        """The deviance, and each parameter's coefficients and smooths, as text."""
        check_is_fitted(self)
        lines = [
            f"GAMLSS, family {self.family_.name}{'' if self.converged_ else ', not converged'}",
            f"Deviance {self.deviance_:.2f}, df {self.df_:.2f}, "
            f"AIC {self.deviance_ + 2 * self.df_:.2f}",
        ]
        for (name, predictor), link in zip(
            self._predictors.items(), self._response.links, strict=True
        ):
            lines += ["", f"{name} ({link.name} link)", predictor.describe()]
        return "\n".join(lines)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "indicator"
        tags.input_tags.sparse = tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "deviance_")

    def _traits(self) -> Traits:
        if self.method not in ("rs", "cg"):
            raise ValueError(f"method must be 'rs' or 'cg', not {self.method!r}.")
        if self.missing not in ("error", "indicator"):
            raise ValueError(f"missing must be 'error' or 'indicator', not {self.missing!r}.")
        if self.max_iter is not None:
            check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        if not isinstance(self.links, Mapping | None):
            raise ValueError(f"links must be a dict such as {{'mu': 'log'}}, not {self.links!r}.")
        return Traits(parameters=tuple(get_family(self.family).links))

    def _check_as_candidate(self) -> None:
        self._traits()
        if self.formula is not None:
            raise ValueError(
                f"A selector chooses the terms, so its GAMLSSRegressor cannot have formula="
                f"{self.formula!r}. Give that to StepwiseGAICSelector, as scope or fixed_features."
            )

    def _fit_null(self, y: ArrayLike, **given: np.ndarray) -> Self:
        n_rows, parts = len(np.asarray(y)), [()] * len(self._traits().parameters)
        rows = Rows.read(self, n_rows, y, given.get("sample_weight"), offset=given.get("offset"))
        self.n_features_in_ = 0
        return self._fit_parts(Variables.read([]), parts, np.empty((n_rows, 0)), rows)

    def _fit_parts(
        self, variables: Variables, parts: Sequence[Part], table: Table, rows: Rows
    ) -> Self:
        rows.check_target(classes=False)
        terms = Scope.of(variables, self._traits().parameters, parts, fixed=parts)
        fills_gaps, counted = self.missing == "indicator", np.flatnonzero(rows.weights)
        schema = Schema.infer(table, terms.inputs, rows.weights, fills_gaps=fills_gaps)
        if missing := schema.missing(take_rows(table, counted), terms.inputs):
            raise missing_values_error(missing, NAN_REMEDY)
        schema.warn_of_look_alikes()
        training = Training.on(
            self, replace(terms, coding=Coding(schema)), table, rows, self.method
        )
        [fit] = training.fit([()])
        if not fit.is_regular:
            cause = _why_not_converged(fit, training.fitter.max_iter)
            warnings.warn(cause, ConvergenceWarning, stacklevel=3)
        return self._store(training, (), fit)

    def _carrying(self, training: Training, subset: Subset, fit: Fit, table: Table) -> Self:
        """A copy that has a fit which was made elsewhere, for tables like this one."""
        other = type(self)(
            **self.get_params(deep=False) | {"formula": training.terms.formula(subset)}
        )
        read_table(other, table, reset=True)
        return other._store(training, subset, fit)

    def _store(self, training: Training, subset: Subset, fit: Fit) -> Self:
        likelihood = training.fitter.likelihood
        self._response, self.term_set_ = likelihood.response, training.terms
        self._has_offset, self.family_ = likelihood.offset is not None, self._response.family
        self._has_trials = likelihood.family is not self.family_
        predictors = training.predictors(subset, fit)
        self._predictors = dict(zip(self.family_.links, predictors, strict=True))
        self.n_coefficients_, self.n_observations_ = fit.df, float(likelihood.weights.sum())
        self.deviance_, self.df_, self.separated_ = fit.deviance, fit.df, fit.separated
        self.converged_, self.n_iter_ = fit.converged and not fit.exact, fit.n_iter
        return self

    @property
    def coefficients_(self) -> dict[str, pd.Series]:
        check_is_fitted(self)
        return {name: predictor.table["coef"] for name, predictor in self._predictors.items()}

    @property
    def standard_errors_(self) -> dict[str, pd.Series]:
        check_is_fitted(self)
        return {name: each.table["std_error"] for name, each in self._predictors.items()}

    @property
    def term_df_(self) -> dict[str, pd.Series]:
        check_is_fitted(self)
        return {name: predictor.term_df() for name, predictor in self._predictors.items()}

    def _parameters(self, X: Any, offset: Any) -> list[np.ndarray]:
        check_is_fitted(self)
        if self._has_offset and offset is None:
            raise ValueError("The model was fitted with an offset, so pass offset= here too.")
        table = self._read_new(X)
        predictors = [
            predictor.level + predictor.contributions(table).sum(axis=1)
            for predictor in self._predictors.values()
        ]
        if (shift := read_numbers("offset", offset, table.shape[0])) is not None:
            predictors[0] += shift
        return self._response.parameters(predictors)

    def _read_new(self, X: Any) -> Table:
        if not self.n_features_in_:
            return np.empty((np.shape(X)[0], 0))
        table = read_table(self, X, reset=False)
        sources = [s for each in self._predictors.values() for s in each.encoder.sources]
        self.term_set_.coding.schema.check_finite(table, inputs_of(sources))
        self.term_set_.coding.warn_of_untrained(table, sources)
        return table

    def _read_rows(self, n_rows: int, y: Any, sample_weight: Any = None) -> Rows:
        rows = Rows.read(self, n_rows, y, sample_weight)
        rows.check_target(classes=False)
        return rows


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def _why_not_converged(fit: Fit, max_iter: int) -> str:
    if fit.separated:
        return (
            "The terms show separation: they predict some rows perfectly, so some coefficients "
            "have no finite estimate. The deviance is at its limit."
        )
    if fit.exact:
        return (
            "The likelihood has no maximum: the model fits every row exactly, so sigma shrinks to "
            "nothing. Check whether y was computed from X, or use fewer terms."
        )
    if fit.collapsed:
        return (
            "The likelihood has no maximum: the model fits some rows exactly, and shrinks the "
            "spread around them to nothing. Give sigma fewer terms, or merge rare levels."
        )
    if fit.n_iter < max_iter:
        return (
            "The fit stopped at the edge of a parameter's range, or at a corner of the "
            "likelihood. Try links={'mu': 'log'}, fewer terms or another family."
        )
    return (
        f"The fit did not converge in max_iter={max_iter} iterations. Raise max_iter or, since a "
        "shape can have no finite estimate, use fewer terms or a simpler family."
    )
