"""Each row's probability of the last class, from a forest's trees that never saw the row."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from ..._criteria.held_out import Fold
from ..._data.subsets import Members, unpack
from ..._data.table import dense, take_columns
from ..._models.fitting import Fitter
from ..base import Problem
from .bags import draw_bags
from .columns import sort_columns
from .rules import tree_rules


class CompiledForest:
    """Stands in for a `RandomForestClassifier`, out of fold or, without `folds`, out of bag.

    Like clones of one seeded forest, all subsets get the same bags. They are drawn again from the
    seed for each batch, so neither memory nor the results depend on how the work is divided.
    """

    name = "forest"
    prefers = "threads"

    def __init__(self, problem: Problem, folds: Sequence[Fold] | None) -> None:
        self.problem = problem
        every_row = np.arange(len(problem.rows.y))
        self._folds = [(every_row, every_row)] if folds is None else folds
        self._seed = check_random_state(problem.estimator.random_state).randint(2**31 - 1)
        self._positive = problem.target == 1
        merge_runs = tree_rules(problem.estimator, len(every_row), 1).min_leaf == 1
        self._data = sort_columns(
            dense(problem.design.matrix), self._positive, merge_runs=merge_runs
        )

    def held_out(self, members: Members) -> np.ndarray:
        from .kernel import SEED_LIMIT, add_votes, list_rows

        forest, rows, rng = (
            self.problem.estimator,
            self.problem.rows,
            np.random.default_rng(self._seed),
        )
        subsets = [self.problem.design.model_columns(subset) for subset in unpack(members)]
        votes, n_votes = np.zeros((len(subsets), len(rows.y))), np.zeros(len(rows.y))
        for train, test in self._folds:
            may_vote = np.isin(np.arange(len(rows.y)), test)
            rules = [tree_rules(forest, len(train), len(columns)) for columns in subsets]
            for draws in draw_bags(forest, rows, train, rng):
                bags, seed = (
                    list_rows(draws, self._positive, may_vote),
                    int(rng.integers(1, SEED_LIMIT)),
                )
                n_votes += np.count_nonzero(draws == 0, axis=0) * may_vote
                for columns, rule, total in zip(subsets, rules, votes, strict=True):
                    add_votes(self._data, columns, rule, bags, seed, total)
        return np.where(n_votes > 0, votes / np.maximum(n_votes, 1), _base_rate(self.problem))


class RefittedForest:
    """Asks the forest itself for its out-of-bag votes."""

    name = "refit"
    prefers = "processes"

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._fitter = Fitter(clone(problem.estimator).set_params(oob_score=True), problem.rows)

    def held_out(self, members: Members) -> np.ndarray:
        design, votes = self.problem.design, []
        for subset in unpack(members):
            fitted = self._fitter.fit(take_columns(design.matrix, design.model_columns(subset)))
            shares = fitted.oob_decision_function_
            votes.append(np.where(shares.sum(axis=1) > 0, shares[:, 1], _base_rate(self.problem)))
        return np.array(votes)


def _base_rate(problem: Problem) -> float:
    """The probability for a row that was in every bag."""
    return np.average(problem.target, weights=problem.rows.weights)
