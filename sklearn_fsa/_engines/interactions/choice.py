"""Pick the engine for a search over interactions, or over models with their own rows."""

from ..._models.families import GAUSSIAN
from ..._objectives.criteria import Criterion
from ..base import Engine, Problem
from ..choice import build_engine, plain_model
from .expanded import ExpandedEngine
from .products import ProductsEngine


def build_expanded_engine(problem: Problem, *, interactions: bool, min_rows: int | None) -> Engine:
    scoring = problem.scoring
    interactions = interactions and scoring.name != "bhattacharyya"
    if not interactions and min_rows is None:
        return build_engine(problem)
    model = plain_model(problem.estimator, problem.rows)
    is_least_squares = model is not None and model.family == GAUSSIAN and model.intercept
    misfit = scoring.misfit if isinstance(scoring, Criterion) else None
    reads_rss = misfit in ("log_pvalue", "deviance", "rss")
    matrix = problem.design.matrix
    fits_densely = matrix.shape[0] * matrix.shape[1] <= max(matrix.size, 1 << 25)
    if interactions and is_least_squares and reads_rss and fits_densely:
        return ProductsEngine(problem, min_rows=min_rows)
    return ExpandedEngine(problem, interactions=interactions, min_rows=min_rows)
