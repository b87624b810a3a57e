"""Each row's probabilities, from a forest's trees that never saw the row."""

from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from ..._data.subsets import Members, unpack
from ..._data.table import Table
from ..._models.bags import draw_bags
from ..._models.families import Response
from ..._numerics import dense
from ..._objectives.cross_validation import CrossValidation, FoldOutput
from ..._objectives.pooled import PooledRanking
from ..._problem.problem import Problem
from ..base import FoldEngine
from ..refit.folds import RefitFoldEngine
from .columns import find_pools, sort_columns
from .rules import is_reproduced, tree_rules


class ForestEngine(FoldEngine):
    """Stands in for a `RandomForestClassifier` that ranks a rare class, out of fold or of bag.

    Like clones of one seeded forest, all subsets get the same bags. They are drawn again from the
    seed for each batch, so neither memory nor the results depend on how the work is divided.
    """

    name = "forest"
    is_cheap = False

    @classmethod
    def supports(cls, problem: Problem[CrossValidation]) -> bool:
        forest = problem.model.forest
        is_ranking = isinstance(problem.objective, PooledRanking) and forest is not None
        return is_ranking and is_reproduced(forest, problem.design.matrix, problem.rows)

    def __init__(self, problem: Problem[CrossValidation]) -> None:
        super().__init__(problem)
        self._forest = problem.model.estimator
        self._positive = problem.target == problem.objective.positive
        self._seed = check_random_state(self._forest.random_state).randint(2**31 - 1)
        merge_runs = tree_rules(self._forest, len(self._positive), 1).min_leaf == 1
        matrix = dense(problem.design.matrix)
        sort = partial(sort_columns, positive=self._positive, merge_runs=merge_runs)
        self._columns = [sort(matrix)] * len(self.objective.folds)
        for fold, design in problem.test_designs.items():
            recoded = matrix.copy()
            recoded[self.objective.folds[fold][1]] = dense(design.matrix)
            self._columns[fold] = sort(recoded)

    def predict_fold(self, members: Members, fold: int, response: Response) -> FoldOutput:
        from .kernel import SEED_LIMIT, add_votes, list_rows

        forest, rows, (train, test) = self._forest, self.problem.rows, self.objective.folds[fold]
        data, rng = self._columns[fold], np.random.default_rng(self._seed + fold)
        subsets = [self.problem.design.model_columns(subset) for subset in unpack(members)]
        pools = [find_pools(data, columns) for columns in subsets]
        votes, n_votes = np.zeros((len(subsets), len(rows.y))), np.zeros(len(rows.y))
        may_vote = np.isin(np.arange(len(rows.y)), test)
        rules = [tree_rules(forest, len(train), len(columns)) for columns in subsets]
        for draws in draw_bags(forest, rows, train, rng):
            bags = list_rows(draws, self._positive, may_vote)
            seed = int(rng.integers(1, SEED_LIMIT))
            n_votes += np.count_nonzero(draws == 0, axis=0)
            for columns, pool, rule, total in zip(subsets, pools, rules, votes, strict=True):
                add_votes(data, columns, pool, rule, bags, seed, total)
        return FoldOutput(_probabilities(self.problem, votes[:, test], n_votes[test]))


class OutOfBagEngine(RefitFoldEngine):
    """Asks the forest itself for its out-of-bag votes."""

    @classmethod
    def supports(cls, problem: Problem[CrossValidation]) -> bool:
        return isinstance(problem.objective, PooledRanking) and problem.objective.is_out_of_bag

    def _template(self) -> BaseEstimator:
        return clone(self.problem.model.estimator).set_params(oob_score=True)

    def _predict(
        self, response: Response, fold: int, fitted: BaseEstimator, X: Table
    ) -> np.ndarray:
        shares = fitted.oob_decision_function_
        votes = shares[:, self.objective.positive]
        return _probabilities(self.problem, votes, shares.sum(axis=1).round())


def _probabilities(
    problem: Problem[CrossValidation], votes: np.ndarray, n_votes: np.ndarray
) -> np.ndarray:
    """Of both classes, from the positive one's votes. A row in every bag gets the overall rate."""
    positive = problem.objective.positive
    rate = np.average(problem.target == positive, weights=problem.rows.weights)
    shares = np.divide(votes, n_votes, out=np.full(votes.shape, rate), where=n_votes > 0)
    return np.stack([1 - shares, shares] if positive else [shares, 1 - shares], axis=-1)
