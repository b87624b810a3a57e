"""Pictures of a selection, as Display classes in scikit-learn's style.

Each class's ``from_estimator`` computes and draws. The display keeps its numbers, its ``ax_`` and
its ``figure_``, and ``plot`` draws it again. They need matplotlib, which loads at the first plot.
"""

from ._centiles import CentilesDisplay
from ._coefficients import CoefficientsDisplay
from ._effects import EffectsDisplay
from ._hit_curves import HitCurveDisplay
from ._interaction import InteractionDisplay
from ._path import StepwisePathDisplay
from ._residuals import ResidualsDisplay
from ._sizes import ScoreBySizeDisplay
from ._stability import StabilityDisplay
from ._subsets import SubsetsDisplay
from ._terms import TermEffectsDisplay
from ._worms import WormDisplay

__all__ = [
    "CentilesDisplay",
    "CoefficientsDisplay",
    "EffectsDisplay",
    "HitCurveDisplay",
    "InteractionDisplay",
    "ResidualsDisplay",
    "ScoreBySizeDisplay",
    "StabilityDisplay",
    "StepwisePathDisplay",
    "SubsetsDisplay",
    "TermEffectsDisplay",
    "WormDisplay",
]
