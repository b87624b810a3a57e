"""The built-in families, by gamlss's abbreviation or by a plain name."""

import re
from typing import Any

from .binomial import BB, BI
from .box_cox import BCCG, BCPE, BCT
from .continuous import BE, GA, IG, LOGNO, NO, TF, WEI
from .discrete import NBI, PO
from .family import Family
from .inflated import BEINF, ZAGA, ZINBI, ZIP
from .sinh_arcsinh import SHASHo

FAMILIES: dict[type[Family], tuple[str, ...]] = {
    NO: ("normal", "gaussian"),
    GA: ("gamma",),
    LOGNO: ("lognormal",),
    IG: ("inverse_gaussian",),
    WEI: ("weibull",),
    TF: ("t", "student_t"),
    BCCG: ("box_cox_normal", "box_cox_cole_green"),
    BCT: ("box_cox_t",),
    BCPE: ("box_cox_power_exponential",),
    BE: ("beta",),
    PO: ("poisson",),
    NBI: ("negative_binomial",),
    ZIP: ("zero_inflated_poisson",),
    BI: ("binomial", "bernoulli"),
    ZINBI: ("zero_inflated_negative_binomial",),
    BB: ("beta_binomial",),
    ZAGA: ("zero_adjusted_gamma",),
    BEINF: ("inflated_beta",),
    SHASHo: ("sinh_arcsinh",),
}


def get_family(family: Any) -> Family:
    """A family from its name, in any case and with any separators, or the `Family` itself."""
    if isinstance(family, Family):
        return family
    for known, names in FAMILIES.items():
        if _letters(str(family)) in map(_letters, (known.__name__, *names)):
            return known()
    choices = ", ".join(f"{known.__name__!r} ({names[0]!r})" for known, names in FAMILIES.items())
    raise ValueError(f"Unknown family {family!r}. Pass an instance of Family, or one of {choices}.")


def _letters(name: str) -> str:
    return re.sub(r"[-_. ]", "", name).lower()
