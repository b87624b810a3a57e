"""Times to an event: risk sets, Cox's partial likelihood and concordance."""

from .follow_up import FOLLOW_UP, FollowUp
from .likelihood import PartialLikelihood
from .risk_sets import RiskSets

__all__ = ["FOLLOW_UP", "FollowUp", "PartialLikelihood", "RiskSets"]
