"""Each row's probability of the positive class, from a forest's trees that never saw the row."""

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from ..._data.subsets import Members, unpack
from ..._data.table import take_columns
from ..._models.fitting import Fitter
from ..._numerics import dense
from ..._objectives.cross_validation import HeldOut
from ..._runtime.quiet import quietly
from ..base import Problem
from .bags import draw_bags
from .columns import sort_columns
from .rules import tree_rules


class _Forest:
    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.scoring, HeldOut)
        self.problem, self.scoring = problem, problem.scoring
        self._positive = problem.target == problem.scoring.positive

    def _shares(self, votes: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
        """A row that was in every bag gets the overall rate."""
        rate = np.average(self._positive, weights=self.problem.rows.weights)
        return np.divide(votes, n_votes, out=np.full(votes.shape, rate), where=n_votes > 0)


class CompiledForest(_Forest):
    """Stands in for a `RandomForestClassifier`, out of fold or, without folds, out of bag.

    Like clones of one seeded forest, all subsets get the same bags. They are drawn again from the
    seed for each batch, so neither memory nor the results depend on how the work is divided.
    """

    name = "forest"
    prefers = "threads"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        every_row = np.arange(len(problem.rows.y))
        self._folds = self.scoring.folds or [(every_row, every_row)]
        self._seed = check_random_state(problem.estimator.random_state).randint(2**31 - 1)
        merge_runs = tree_rules(problem.estimator, len(every_row), 1).min_leaf == 1
        self._data = sort_columns(
            dense(problem.design.matrix), self._positive, merge_runs=merge_runs
        )

    def held_out(self, members: Members) -> np.ndarray:
        from .kernel import SEED_LIMIT, add_votes, list_rows

        forest, rows = self.problem.estimator, self.problem.rows
        rng = np.random.default_rng(self._seed)
        subsets = [self.problem.design.model_columns(subset) for subset in unpack(members)]
        votes, n_votes = np.zeros((len(subsets), len(rows.y))), np.zeros(len(rows.y))
        for train, test in self._folds:
            may_vote = np.isin(np.arange(len(rows.y)), test)
            rules = [tree_rules(forest, len(train), len(columns)) for columns in subsets]
            for draws in draw_bags(forest, rows, train, rng):
                bags = list_rows(draws, self._positive, may_vote)
                seed = int(rng.integers(1, SEED_LIMIT))
                n_votes += np.count_nonzero(draws == 0, axis=0) * may_vote
                for columns, rule, total in zip(subsets, rules, votes, strict=True):
                    add_votes(self._data, columns, rule, bags, seed, total)
        return self._shares(votes, n_votes)


class RefittedForest(_Forest):
    """Asks the forest itself for its out-of-bag votes."""

    name = "refit"
    prefers = "processes"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._fitter = Fitter(clone(problem.estimator).set_params(oob_score=True), problem.rows)

    def held_out(self, members: Members) -> np.ndarray:
        design = self.problem.design
        parts = (take_columns(design.matrix, design.model_columns(s)) for s in unpack(members))
        with quietly():
            shares = np.array([self._fitter.fit(X).oob_decision_function_ for X in parts])
        return self._shares(shares[..., self.scoring.positive], shares.sum(axis=2).round())
