"""Problems for tests that call an engine directly."""

import numpy as np

from sklearn_fsa._data.rows import Rows
from sklearn_fsa._problem.request import Request


def problem_of(estimator, X, y, weights=None, **settings):
    """The problem that a selector with these parameters would search."""
    request = Request(estimator, **settings)
    (problem,) = request.problems(request.dataset(X, Rows(y, weights))).values()
    return problem


def problem_of_blocks(estimator, blocks, y, scoring):
    """With a unit for each block of columns."""
    labels = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return problem_of(estimator, np.hstack(blocks), y, feature_groups=labels, scoring=scoring)
