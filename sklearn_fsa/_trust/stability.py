"""How often a selection comes out the same on halves of the data."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from .._runtime import limits
from .repeats import FittedSelection, Selection, draw_seeds, repeat


@dataclass(frozen=True)
class Stability:
    """The result of `selection_stability`.

    Attributes
    ----------
    units : Series
        For each candidate unit, the share of half-samples that chose it, highest first.
    subsets : DataFrame
        For each subset that was chosen: `features`, `size` and `frequency`, highest first.
    n_resamples : int
        The number of half-samples that gave a result.
    """

    units: pd.Series
    subsets: pd.DataFrame
    n_resamples: int


def selection_stability(
    selector: Any,
    X: Any,
    y: Any,
    *,
    n_resamples: int = 100,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    **params: Any,
) -> Stability:
    """Repeat the whole selection on random halves of the rows, and count what is chosen.

    With `groups`, a half is of whole groups. For a classifier, it has half of each class.

    Parameters
    ----------
    selector : selector or Pipeline
        Any of the five estimators, or a pipeline with one as a step. The steps before it are fitted
        afresh each time, and those after it play no part. It is not changed, and need not be
        fitted.
    X, y
        As for its `fit`.
    n_resamples : int, default=100
        The number of half-samples.
    random_state : int, RandomState or None, default=None
        Seeds the half-samples, and a selector that has no seed of its own.
    n_jobs : int or None, default=None
        The number of workers. -1 is every core.
    verbose : int, default=0
        1 shows a progress bar.
    **params : dict
        Passed to the selector's `fit`: `sample_weight`, `groups`, `offset` and any others.

    Returns
    -------
    Stability
        With `units`, the share of half-samples that chose each unit, and `subsets`, the same for
        each whole subset.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import FeasibleSolutionSelector, selection_stability
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = FeasibleSolutionSelector(LinearRegression(), n_features_to_select=3)
    >>> stability = selection_stability(selector, X, y, n_resamples=20, random_state=0)
    >>> stability.units.index[:2].tolist()
    ['bmi', 's5']
    """
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    limits.REPEATS.check(n_resamples, "n_resamples")
    selection = Selection.read(selector, X, y, params)
    vary = partial(_halve, selection, _Blocks.of(selection))
    seeds = draw_seeds(random_state, n_resamples)
    found = list(filter(None, repeat(vary, _read_choice, seeds, n_jobs, verbose, "are left out")))
    times = Counter({unit: 0 for offered, _ in found for unit in offered})
    times.update(unit for _, chosen in found for unit in dict.fromkeys(chosen))
    subsets = Counter(chosen for _, chosen in found).most_common()
    return Stability(
        pd.Series(dict(times.most_common()), name="frequency", dtype=float) / len(found),
        pd.DataFrame(
            [(chosen, len(chosen), count / len(found)) for chosen, count in subsets],
            columns=["features", "size", "frequency"],
        ),
        len(found),
    )


@dataclass(frozen=True)
class _Blocks:
    """What is drawn whole: a group, a row, or one of the observations that a row stands for."""

    of_row: np.ndarray
    copies: np.ndarray
    """How many of each block there are to draw."""
    strata: list[np.ndarray]

    @classmethod
    def of(cls, selection: Selection) -> "_Blocks":
        rows, weights = selection.rows, selection.rows.weights
        if rows.groups is None:
            of_row = np.arange(len(weights))
            copies = weights if selection.has_counts else weights > 0
        else:
            of_row = pd.factorize(rows.groups, use_na_sentinel=False)[0]
            copies = np.bincount(of_row, weights) > 0
        if copies.sum() < 2:
            raise ValueError("There is only 1 sample or group, which cannot be halved.")
        # A block counts for its rarest class, so that each half gets its share of the rare rows.
        rarest = np.zeros(len(copies), np.intp)
        outcomes = rows.y[:, -1] if selection.is_survival and rows.y.ndim == 2 else rows.y
        if outcomes.ndim == 1 and (selection.is_survival or is_classifier(selection.selector)):
            labels = pd.factorize(outcomes, use_na_sentinel=False)[0]
            rarity = np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))
            np.maximum.at(rarest, of_row, rarity[labels] * (weights > 0))
        strata = [np.flatnonzero(rarest == each) for each in np.unique(rarest)]
        return cls(of_row, copies.astype(np.int64), strata)


def _halve(selection: Selection, blocks: _Blocks, rng: np.random.Generator) -> Selection:
    counts = np.zeros(len(blocks.copies))
    for stratum in blocks.strata:
        copies = blocks.copies[stratum]
        counts[stratum] = rng.multivariate_hypergeometric(copies, (copies.sum() + 1) // 2)
    drawn, copies = counts[blocks.of_row], blocks.copies[blocks.of_row]
    kept = np.flatnonzero(drawn * selection.rows.weights)
    half = selection[kept]
    if half.rows.sample_weight is None:
        return half
    return half.with_rows(sample_weight=half.rows.sample_weight / copies[kept] * drawn[kept])


def _read_choice(fitted: FittedSelection) -> tuple[list[str], tuple[str, ...]]:
    """The units on offer, and those chosen."""
    selector, terms = fitted.selector, fitted.selector.term_set_
    if hasattr(selector, "best_features_"):
        chosen = selector.best_features_
    else:
        is_chosen = [selector.support_[columns[0]] for columns in terms.variables.members]
        chosen = compress(terms.unit_names, is_chosen)
    # An encoder's third column, say, is another one in each half.
    names = {f"x{column}": name for column, name in enumerate(fitted.names or ())}

    def rename(unit: str) -> str:
        return re.sub(r"\bx\d+\b", lambda found: names.get(found[0], found[0]), unit)

    return list(map(rename, terms.unit_names)), tuple(map(rename, chosen))
