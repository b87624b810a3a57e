"""Settings and fit parameters that refer to columns of X, and how they follow those columns."""

from .follow import References
from .sites import Stage

__all__ = ["References", "Stage"]
