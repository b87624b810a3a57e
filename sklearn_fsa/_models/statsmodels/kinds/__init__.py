"""How each kind of statsmodels model is built, fitted and read, behind one interface."""

from typing import Any

from .base import Estimate, Kind, ancestry
from .counts import Counts
from .cox import Cox
from .discrete import Binary, Multinomial, PoissonCounts
from .generalised import EstimatingEquations, Generalised, as_weighted_glm
from .location import LeastSquares, Location, Mixed, Quantile, Robust

__all__ = ["Cox", "Estimate", "Kind", "as_weighted_glm", "find_kind"]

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
    "Poisson": PoissonCounts,
    "CountModel": Counts,
    "PHReg": Cox,
    "GenericLikelihoodModel": Kind,
}
# Their designs do not have the form of an intercept and some columns.
_UNSUPPORTED = {
    "OrderedModel": "ordinal",
    "OrdinalGEE": "ordinal",
    "NominalGEE": "nominal GEE",
    "GLMGam": "additive",
    "HurdleCountModel": "hurdle",
    "_ConditionalModel": "conditional",
    "TimeSeriesModel": "time-series",
}


def find_kind(model: Any) -> type[Kind]:
    """The kind of a model class. Raise ValueError if it is not a supported one."""
    names = ancestry(model)
    for name in _UNSUPPORTED.keys() & names:
        raise ValueError(
            f"{model.__name__} is not supported: StatsmodelsEstimator takes no "
            f"{_UNSUPPORTED[name]} models."
        )
    for name in names:
        if name in _KINDS:
            return _KINDS[name]
    advice = "" if isinstance(model, type) else ", and not an instance"
    raise ValueError(
        "model must be a statsmodels regression class, such as sm.OLS, sm.GLM, sm.GEE, "
        f"sm.MixedLM or sm.PHReg{advice}. Got {model!r}."
    )
