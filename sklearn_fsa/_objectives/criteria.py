"""The criteria that are computed on the training rows. Constants follow R's `AIC()`."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import gammaln

from .._data.subsets import Space
from .base import Note, Objective, Tolerance, new_scores
from .misfits import Misfit
from .pvalues import log_f_test, log_likelihood_ratio_test

Counts: TypeAlias = np.ndarray | float
"""A number for each model, or one for all."""

CRITERIA: dict[str, type["Criterion"]] = {}
"""The criteria that `scoring` can name. A subclass with a `name` enters itself."""


@dataclass(frozen=True)
class Sample:
    """What all the candidates of one search have in common."""

    n: Counts
    """The number of observations."""
    n_units: int
    n_intercepts: int = 1
    total: Counts = 1.0
    """The residual sum of squares of the model with no columns."""
    scale: float = 1.0
    """The dispersion of the model with every column, where the criterion `needs_scale`."""


class Complexity(NamedTuple):
    """How large some models are."""

    size: Counts
    """Their units."""
    rank: Counts
    """Their independent coefficients, with the intercepts."""
    df: Counts
    """All their parameters, with an estimated scale."""


@dataclass(frozen=True)
class Criterion(Objective):
    """A loss that is a rising straight line in a misfit, so that bounds on one bound the other."""

    scale: float | None = field(default=None, kw_only=True)
    """The `Sample.scale`, where it comes from other columns than those at hand."""
    reason: str = field(default="", kw_only=True, compare=False)

    misfit: ClassVar[Misfit]
    sign: ClassVar[int] = 1
    """-1 where users know the score as the negative of the loss."""
    needs_scale: ClassVar[bool] = False
    compares_rows: ClassVar[bool] = False
    """Whether it can compare models that were fitted to different rows."""

    def __init_subclass__(cls, listed: bool = True) -> None:
        if listed and "name" in vars(cls):
            CRITERIA.setdefault(cls.name, cls)

    def line(self, sample: Sample, models: Complexity) -> tuple[Counts, Counts]:
        """The slope and the offset. An infinite offset marks a model that is not eligible."""
        return 1.0, 0.0

    def loss(self, sample: Sample, misfit: Counts, models: Complexity) -> np.ndarray:
        """The loss of models with these misfits."""
        slope, offset = self._eligible_line(sample, models)
        return slope * misfit + offset

    def max_misfit(self, sample: Sample, loss: Counts, models: Complexity) -> np.ndarray:
        """The inverse of `loss`. It is -inf for a model that is not eligible."""
        slope, offset = self._eligible_line(sample, models)
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(offset), -np.inf, (loss - offset) / slope)

    def _eligible_line(self, sample: Sample, models: Complexity) -> tuple[Counts, np.ndarray]:
        slope, offset = self.line(sample, models)
        return slope, np.where(models.rank < sample.n, offset, np.inf)

    def max_coefficients(self, n: float, n_columns: int) -> float:
        """Where a free size stops, before the criterion starts to reward near-saturated fits."""
        return n / 2

    def common_scale(self, pearson: float, residual_df: float) -> float:
        """The dispersion, from Pearson's statistic for the model with every column."""
        if residual_df <= 0:
            raise ValueError(
                f"scoring={self.name!r} takes its scale from the model with every column, which "
                "has no residual degrees of freedom here. Use 'ebic', or offer fewer columns."
            )
        return pearson / residual_df

    def of_one_model(self) -> "Criterion":
        """What scores the terms of one interaction's model, without regard to the search."""
        return self

    def multiplicity(self, n_units: int, size: Counts) -> Counts:
        """What it adds to `of_one_model` for the number of models that were searched."""
        return 0.0

    def report(self, loss: np.ndarray) -> np.ndarray:
        return self.sign * loss

    def tolerance(self, n: float) -> Tolerance:
        return Tolerance(0.0)

    def identity(self) -> list[object]:
        is_ours = type(self).__module__ == __name__
        return [self.name] if is_ours else [self.name, self.line]


@dataclass(frozen=True)
class InformationCriterion(Criterion):
    """Minus twice the log-likelihood, plus a penalty. Subclass it to add a criterion.

    Give the subclass a `name` and a `penalty`, and pass an instance as `scoring`. Every engine,
    screen and bound then works with it.

    Parameters
    ----------
    scale : float or None, default=None
        The dispersion, for a criterion of a quasi-likelihood. A likelihood needs none.
    reason : str, default=""
        Why it was chosen, for `summary()` to say.
    """

    misfit = Misfit.DEVIANCE
    constant = 0.0
    """A part of minus twice the log-likelihood that all models share, and that fits leave out."""

    def plus(self, constant: float) -> Self:
        """The same criterion with this `constant`."""
        other = copy.copy(self)  # A subclass may have any constructor.
        object.__setattr__(other, "constant", constant)
        return other

    @abstractmethod
    def penalty(self, n: Counts, df: Counts) -> Counts:
        """The cost of `df` parameters on n observations. It must not fall as `df` rises."""

    def line(self, sample: Sample, models: Complexity) -> tuple[Counts, Counts]:
        """A slope of one, and the penalty."""
        penalty = self.penalty(sample.n, models.df) + self.constant
        return 1.0, penalty + self.multiplicity(sample.n_units, models.size)

    def tolerance(self, n: float) -> Tolerance:
        """A deviance is a sum over the n observations."""
        return Tolerance(n)

    def columns(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """`delta`, the distance from the best score."""
        return {"delta": scores["loss"] - scores["loss"][0]}


class AIC(InformationCriterion):
    """Akaike's information criterion."""

    name = "aic"

    def penalty(self, n: Counts, df: Counts) -> Counts:
        return 2 * df


class AICc(InformationCriterion):
    """The AIC with Hurvich and Tsai's correction for small samples."""

    name = "aicc"

    def penalty(self, n: Counts, df: Counts) -> Counts:
        is_eligible = df + 1 < n
        return np.where(is_eligible, 2 * df * n / np.where(is_eligible, n - df - 1, 1), np.inf)


class BIC(InformationCriterion):
    """Schwarz's Bayesian information criterion."""

    name = "bic"

    def penalty(self, n: Counts, df: Counts) -> Counts:
        return np.log(n) * df


class ExtendedBIC(BIC):
    """Chen and Chen's BIC, which also charges for the number of models of each size."""

    name = "ebic"

    def of_one_model(self) -> Criterion:
        return BIC().plus(self.constant)

    def multiplicity(self, n_units: int, size: Counts) -> Counts:
        size = np.minimum(size, n_units)  # A power has more factors than units.
        return 2 * (gammaln(n_units + 1) - gammaln(size + 1) - gammaln(n_units - size + 1))

    def max_coefficients(self, n: float, n_columns: int) -> float:
        return n / (2 * max(np.log(max(n_columns, 1)), 1))


@dataclass(frozen=True)
class GAIC(InformationCriterion, listed=False):
    """The generalised AIC, with any cost for a degree of freedom."""

    cost: float = 2.0
    name = "gaic"

    @property
    def title(self) -> str:
        return f"gaic with a penalty of {self.cost:g}{' (the AIC)' * (self.cost == 2)}"

    def penalty(self, n: Counts, df: Counts) -> Counts:
        return self.cost * df


class RSS(Criterion):
    """The residual sum of squares."""

    name, misfit = "rss", Misfit.RSS


class AdjustedR2(Criterion):
    """R², with each sum of squares over its degrees of freedom."""

    name, misfit = "adj_r2", Misfit.RSS
    sign, compares_rows = -1, True

    def line(self, sample: Sample, models: Complexity) -> tuple[Counts, Counts]:
        residual_df = np.where(models.rank < sample.n, sample.n - models.rank, 1)
        return (sample.n - sample.n_intercepts) / (residual_df * sample.total), -1.0

    def tolerance(self, n: float) -> Tolerance:
        return Tolerance(1.0)


class MallowsCp(Criterion):
    """Mallows' Cp, with the variance from the model with every column."""

    name, misfit = "cp", Misfit.RSS
    needs_scale = True

    def line(self, sample: Sample, models: Complexity) -> tuple[Counts, Counts]:
        return 1 / sample.scale, 2 * models.rank - sample.n

    def tolerance(self, n: float) -> Tolerance:
        return Tolerance(n)


class PRESS(Criterion):
    """Allen's sum of squared leave-one-out errors."""

    name, misfit = "press", Misfit.PRESS


class QICu(InformationCriterion):
    """Pan's criterion for a quasi-likelihood, which counts only the coefficients."""

    name, misfit = "qicu", Misfit.QUASI_DEVIANCE
    needs_scale = True

    def penalty(self, n: Counts, df: Counts) -> Counts:
        return 2 * df

    def line(self, sample: Sample, models: Complexity) -> tuple[Counts, Counts]:
        return 1 / sample.scale, self.penalty(sample.n, models.rank)


@dataclass(frozen=True)
class InteractionPValue(Criterion):
    """The test of an interaction's top term: an F test, or else a likelihood ratio test."""

    is_least_squares: bool = False
    name, misfit = "interaction_pvalue", Misfit.LOG_PVALUE
    compares_rows = True

    @property
    def tests_top_term(self) -> bool:
        return True

    def of_one_model(self) -> Criterion:
        return RSS() if self.is_least_squares else GAIC(0.0)

    def compare(self, full: np.ndarray, reduced: np.ndarray, n: float) -> np.ndarray:
        term_df, both = np.round(full["df"] - reduced["df"], 6), full["loss"] + reduced["loss"]
        is_tested, loss = (
            np.isfinite(both) & (term_df > 0),
            np.where(np.isnan(both), np.nan, np.inf),
        )
        before, after = reduced["misfit"][is_tested], full["misfit"][is_tested]
        if self.is_least_squares:
            residual_df = n - (full["df"][is_tested] - 1)
            loss[is_tested] = log_f_test(before, after, term_df[is_tested], residual_df)
        else:
            loss[is_tested] = log_likelihood_ratio_test(before - after, term_df[is_tested])
        # Lower terms may overlap: only the top one has to add something.
        notes = np.where(full["note"] == Note.REDUNDANT, Note.NONE, full["note"])
        notes[reduced["note"] == Note.UNCONVERGED] = Note.UNCONVERGED
        return new_scores(len(full), loss, df=full["df"], note=notes)

    def report(self, loss: np.ndarray) -> np.ndarray:
        return np.exp(loss)

    def adjusted(self, loss: np.ndarray, space: Space) -> dict[str, np.ndarray]:
        """Bonferroni's correction, for every interaction that the search allows."""
        pvalues = np.where(np.isfinite(loss), self.report(loss), np.nan)
        return {"adjusted_pvalue": np.minimum(pvalues * float(space.count(space.whole)), 1.0)}

    def tolerance(self, n: float) -> Tolerance:
        return Tolerance(1.0)


class Bhattacharyya(Criterion):
    """The distance between two classes, each taken as Gaussian in the chosen columns."""

    name, misfit = "bhattacharyya", Misfit.OVERLAP
    sign, compares_rows, needs_model = -1, True, False

    def tolerance(self, n: float) -> Tolerance:
        return Tolerance(1.0)
