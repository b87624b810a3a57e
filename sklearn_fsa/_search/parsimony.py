"""How much better a larger subset must be: `Space.min_gain` for each further unit."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from .._data.subsets import Space, Subset, pack
from .._engines.base import FoldEngine
from .evaluator import Evaluator
from .ranking import best_first

ONE_SE: Final = "1se"


def standard_error(differences: np.ndarray) -> float:
    """That of the mean of two models' differences, fold by fold. One fold gives 0."""
    n_folds = len(differences)
    return float(np.std(differences, ddof=1) / np.sqrt(n_folds)) if n_folds > 1 else 0.0


def unit_cost(space: Space) -> float:
    """What each unit adds to a loss, where that is a fixed amount."""
    return 0.0 if isinstance(space.min_gain, str) else space.min_gain


def most_parsimonious(
    subsets: Sequence[Subset], losses: Sequence[float], space: Space, evaluator: Evaluator
) -> int:
    """The place of the best subset, once each has paid for its units. Some loss must be finite.

    Under "1se" it is the best of the smallest size that is within a standard error of the best.
    """
    engine, sizes = evaluator.engine, np.array([len(subset) for subset in subsets])
    order = best_first(pack(subsets), losses + unit_cost(space) * sizes, engine.tolerance)
    best = int(order[0])
    if space.min_gain != ONE_SE or evaluator.monitor.stopped:
        return best
    _, firsts = np.unique(sizes[order], return_index=True)
    if not (smaller := [int(each) for each in order[firsts] if sizes[each] < sizes[best]]):
        return best
    assert isinstance(engine, FoldEngine)
    contenders = pack([subsets[place] for place in [best, *smaller]])
    own, *others = engine.objective.fold_scores(engine, contenders).values.T
    for place, scores in zip(smaller, others, strict=True):
        if losses[place] - losses[best] <= standard_error(scores - own):
            return place
    return best


def parsimonious_first(
    subsets: Sequence[Subset], losses: np.ndarray, space: Space, evaluator: Evaluator
) -> list[int]:
    """The places of subsets that are ranked by loss, with the most parsimonious moved first."""
    places = list(range(len(subsets)))
    if places and space.min_gain:
        places.insert(0, places.pop(most_parsimonious(subsets, losses.tolist(), space, evaluator)))
    return places
