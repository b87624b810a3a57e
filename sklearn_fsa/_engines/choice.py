"""The one place that chooses an engine: the fastest that gives the estimator's own answers."""

from typing import NamedTuple

from .._data.rows import Rows
from .._models.linear import LinearModel
from .._numerics import Matrix
from .._objectives.criteria import Criterion
from .._problem.problem import Problem
from .base import Engine
from .bhattacharyya import BhattacharyyaEngine
from .binomial.engine import BinomialEngine, BinomialFoldEngine
from .brancher import Brancher
from .cox.engine import CoxEngine, CoxFoldEngine
from .deviance_walk import DevianceBrancher
from .dispersion.engine import DispersionEngine, DispersionFoldEngine
from .forest.engine import ForestEngine, OutOfBagEngine
from .gamlss.engine import GAMLSSEngine
from .gamlss.folds import GAMLSSFoldEngine
from .gamlss.pipeline import GAMLSSPipelineEngine
from .glm.brancher import GLMBrancher
from .glm.engine import GLMEngine, GLMFoldEngine
from .glm.fold_screen import GLMFoldScreen
from .glm.screen import GLMScreen
from .glm.solver import GLMSolver
from .interactions.expanded import ExpandedEngine
from .interactions.products import ProductsEngine, ProductsScreen
from .least_squares.brancher import TreeBrancher
from .least_squares.engine import LeastSquaresEngine
from .least_squares.folds import LeastSquaresFoldEngine
from .least_squares.screen import CriterionScreen, FoldScreen
from .least_squares.solver import LeastSquaresSolver
from .likelihood.screen import SupersetScreen
from .linear.solver import LinearSolver
from .refit.criteria import RefitEngine
from .refit.folds import RefitFoldEngine
from .screen import Screen


class Option(NamedTuple):
    """An engine, with the screen and the brancher that it has where they support its problem."""

    engine: type[Engine]
    screen: type[Screen] | None = None
    brancher: type[Brancher] | None = None


UNDER_CRITERIA = [
    Option(ProductsEngine, ProductsScreen),
    Option(ExpandedEngine),
    Option(BhattacharyyaEngine),
    Option(LeastSquaresEngine, CriterionScreen, TreeBrancher),
    Option(GLMEngine, GLMScreen, GLMBrancher),
    Option(BinomialEngine, brancher=DevianceBrancher),
    Option(CoxEngine, SupersetScreen, DevianceBrancher),
    Option(DispersionEngine, brancher=DevianceBrancher),
    Option(GAMLSSEngine),
    Option(RefitEngine, brancher=DevianceBrancher),
]
UNDER_CROSS_VALIDATION = [
    Option(ExpandedEngine),
    Option(LeastSquaresFoldEngine, FoldScreen),
    Option(GLMFoldEngine, GLMFoldScreen),
    Option(BinomialFoldEngine),
    Option(CoxFoldEngine),
    Option(DispersionFoldEngine),
    Option(GAMLSSFoldEngine),
    Option(GAMLSSPipelineEngine),
    Option(ForestEngine),
    Option(OutOfBagEngine),
    Option(RefitFoldEngine),
]


def build_engine(problem: Problem) -> Engine:
    """The first engine that supports the problem. Refitting supports every one."""
    options = UNDER_CRITERIA if isinstance(problem.objective, Criterion) else UNDER_CROSS_VALIDATION
    kind, screen, brancher = next(each for each in options if each.engine.supports(problem))
    engine = kind(problem, build_engine) if issubclass(kind, ExpandedEngine) else kind(problem)
    engine.screen_type = screen if screen and screen.supports(engine) else None
    engine.brancher_type = brancher if brancher and brancher.supports(engine) else None
    return engine


def build_solver(matrix: Matrix, rows: Rows, model: LinearModel) -> LinearSolver:
    """What the linear engines would fit this model with."""
    return (LeastSquaresSolver if LeastSquaresSolver.solves(model) else GLMSolver)(
        matrix, rows, model
    )
