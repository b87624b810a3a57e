"""Fast best-subset, interaction and stepwise selection for scikit-learn."""

from importlib.metadata import version

from ._models.gamlss import Family, GAMLSSRegressor
from ._models.statsmodels import StatsmodelsEstimator
from ._selectors.exhaustive import ExhaustiveSelector
from ._selectors.feasible import FeasibleSolutionSelector
from ._selectors.groups import GroupSubsetSelector
from ._selectors.phalanx import PhalanxEnsembleClassifier
from ._selectors.stepwise import StepwiseGAICSelector
from ._trust.permutation import permutation_test
from ._trust.stability import selection_stability

__version__ = version("sklearn-fsa")

__all__ = [
    "ExhaustiveSelector",
    "Family",
    "FeasibleSolutionSelector",
    "GAMLSSRegressor",
    "GroupSubsetSelector",
    "PhalanxEnsembleClassifier",
    "StatsmodelsEstimator",
    "StepwiseGAICSelector",
    "permutation_test",
    "selection_stability",
]
