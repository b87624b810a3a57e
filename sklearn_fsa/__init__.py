"""Fast best-subset, interaction and stepwise selection for scikit-learn."""

from importlib.metadata import version

from ._estimators.average import ModelAverage
from ._estimators.exhaustive import ExhaustiveSelector
from ._estimators.feasible import FeasibleSolutionSelector
from ._estimators.groups import GroupSubsetSelector
from ._estimators.phalanx import PhalanxEnsembleClassifier
from ._estimators.stepwise import StepwiseGAICSelector
from ._models.families import GLMFamily
from ._models.gamlss import Family, GAMLSSRegressor
from ._models.linear import unpenalised_logistic
from ._models.statsmodels import StatsmodelsEstimator
from ._objectives.criteria import InformationCriterion
from ._runtime.watcher import Progress, Watcher
from ._trust.permutation import permutation_test
from ._trust.stability import selection_stability

__version__ = version("sklearn-fsa")

__all__ = [
    "ExhaustiveSelector",
    "Family",
    "FeasibleSolutionSelector",
    "GAMLSSRegressor",
    "GLMFamily",
    "GroupSubsetSelector",
    "InformationCriterion",
    "ModelAverage",
    "PhalanxEnsembleClassifier",
    "Progress",
    "StatsmodelsEstimator",
    "StepwiseGAICSelector",
    "Watcher",
    "permutation_test",
    "selection_stability",
    "unpenalised_logistic",
]
