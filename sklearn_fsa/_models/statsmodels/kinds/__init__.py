"""How each kind of statsmodels model is built, fitted and read, behind one interface."""

from typing import Any

from .base import Kind, ancestry
from .cox import Cox
from .discrete import Binary, Counts, Multinomial, Poisson
from .generalised import EstimatingEquations, Generalised, as_weighted_glm
from .location import LeastSquares, Location, Mixed, Quantile, Robust

__all__ = ["Kind", "as_weighted_glm", "find_kind"]

# By the name of a model's nearest listed ancestor, which needs no import of statsmodels.
_KINDS: dict[str, type[Kind]] = {
    "WLS": LeastSquares,
    "RegressionModel": Location,
    "QuantReg": Quantile,
    "RLM": Robust,
    "MixedLM": Mixed,
    "GLM": Generalised,
    "GEE": EstimatingEquations,
    "BinaryModel": Binary,
    "MultinomialModel": Multinomial,
    "Poisson": Poisson,
    "CountModel": Counts,
    "PHReg": Cox,
    "GenericLikelihoodModel": Kind,
}
# Their designs do not have the form of an intercept and some columns.
_UNSUPPORTED = {"OrderedModel", "OrdinalGEE", "NominalGEE", "GLMGam", "HurdleCountModel"}


def find_kind(model: Any) -> type[Kind] | None:
    """The kind of a model class, or None if it is not a supported one."""
    names = ancestry(model)
    if _UNSUPPORTED.intersection(names):
        return None
    return next((_KINDS[name] for name in names if name in _KINDS), None)
