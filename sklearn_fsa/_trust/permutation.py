"""A p-value for the best score that accounts for the whole search."""

from dataclasses import dataclass
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._models.fitting import repeated_rows
from .._runtime import limits
from .repeats import Selection, draw_seeds, repeat
from .shuffles import choose_shuffle


@dataclass(frozen=True)
class PermutationTest:
    """The result of `permutation_test`.

    Attributes
    ----------
    score : float
        The best score on the data as they are, in its natural sign.
    permuted_scores : ndarray of shape (n_permutations,)
        The best score of the whole search on each permutation. NaN where the fit failed.
    pvalue : float
        One plus the permutations that did as well or better, over one plus all of them.
    """

    score: float
    permuted_scores: np.ndarray
    pvalue: float


def permutation_test(
    selector: Any,
    X: Any,
    y: Any,
    *,
    n_permutations: int = 199,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    **params: Any,
) -> PermutationTest:
    """Test whether the best score is better than the same search finds in noise.

    The null hypothesis is that y is independent of every candidate column, given the fixed features
    and the `groups` if there are any. A small p-value says that some candidate matters. It does not
    say that each chosen one does.

    y is shuffled within `groups`, and among rows with equal fixed features. Where those take many
    values, the residuals of a least-squares model are shuffled, and other models are refused.

    Parameters
    ----------
    selector : selector or Pipeline
        Any of the five estimators, or a pipeline with one as a step. The steps before it are fitted
        afresh each time, and those after it play no part. It is not changed, and need not be
        fitted.
    X, y
        As for its `fit`.
    n_permutations : int, default=199
        The smallest possible p-value is one over this plus one.
    random_state : int, RandomState or None, default=None
        Seeds the permutations, and a selector that has no seed of its own.
    n_jobs : int or None, default=None
        The number of workers. -1 is every core.
    verbose : int, default=0
        1 shows a progress bar.
    **params : dict
        Passed to the selector's `fit`: `sample_weight`, `groups`, `offset` and any others. Weights
        must be whole numbers, since the rows are repeated. An offset moves with its y.

    Returns
    -------
    PermutationTest
        With `score`, `permuted_scores` and `pvalue`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_fsa import FeasibleSolutionSelector, permutation_test
    >>> X, y = load_diabetes(return_X_y=True)
    >>> selector = FeasibleSolutionSelector(LinearRegression(), n_features_to_select=3)
    >>> permutation_test(selector, X, y, n_permutations=19, random_state=0).pvalue
    0.05
    """
    check_scalar(n_permutations, "n_permutations", Integral, min_val=1)
    limits.REPEATS.check(n_permutations, "n_permutations")
    selection = Selection.read(selector, X, y, params)
    if not selection.has_counts:
        raise ValueError(
            "permutation_test shuffles single observations, so sample_weight must count them. "
            "These weights are relative, or not whole numbers, so the rows are not exchangeable. "
            "Leave the weights out."
        )
    if (weights := selection.rows.sample_weight) is not None:
        repeats = repeated_rows(
            weights, "A permutation of single observations", selection.table.shape[1]
        )
        selection = selection[repeats].with_rows(sample_weight=None)
    seeds = draw_seeds(random_state, 1 + n_permutations)
    fitted = selection.fit(int(seeds[0]))
    shuffle, fate = choose_shuffle(selection, fitted), "count as doing as well as the data"
    found = repeat(shuffle, attrgetter("selector.best_score_"), seeds[1:], n_jobs, verbose, fate)
    score, scores = fitted.selector.best_score_, np.array(found, dtype=float)
    shortfall = score - scores if fitted.selector.greater_is_better_ else scores - score
    n_worse = int(np.count_nonzero(shortfall > 1e-10 * abs(score)))
    return PermutationTest(score, scores, (1 + len(scores) - n_worse) / (1 + len(scores)))
