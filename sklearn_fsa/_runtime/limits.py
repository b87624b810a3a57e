"""Every limit on the size of a request. The manual lists them under "Limits"."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Limit(NamedTuple):
    """The most of something, and what to do about having more."""

    most: int
    things: str
    remedy: str

    def check(self, count: int, subject: str) -> None:
        """Raise if `subject` needs too many. It may need more than `count`, which is a minimum."""
        if count > self.most:
            raise ValueError(
                f"{subject} is past the limit of {self.most:,} {self.things}. {self.remedy}"
            )


LEVELS = Limit(5_000, "levels for dummies", "Merge its rare levels, or encode it as numbers.")
ORDER = Limit(10, "variables in one interaction", "Lower the order.")
TERMS = Limit(50_000, "terms in a formula", "Lower its powers, or multiply fewer columns.")
PRODUCT_COLUMNS = Limit(
    100_000, "columns of products", "Multiply fewer variables, or factors with fewer levels."
)
BASIS = Limit(1_000, "basis functions in one term", "Lower its k or df.")
DEGREE = Limit(50, "for a polynomial's degree", "Use a spline of low degree, such as bs(x, df=20).")
CLASSES = Limit(1_000, "classes in a linear model", "If y is a quantity, use a regressor.")
STARTS = Limit(10_000, "starts", "Ask for fewer.")
RESULTS = Limit(2_000_000, "rows of results", "Lower n_best.")
NEAR_MODELS = Limit(100_000, "models", "Lower max_delta, use scoring='bic', or offer fewer units.")
REPEATS = Limit(1_000_000, "repetitions", "Ask for fewer.")
FOLDS = Limit(100_000, "folds", "Ask for fewer.")
PHALANX_GROUPS = Limit(2_000, "groups of columns", "Join columns in feature_groups.")

_MEMORY_SHARE = 0.25
"""The share of the memory that one array may take. A fit holds a few of its largest at once."""
_SMALL = 1 << 22
"""Numbers that are too few to be worth asking the system about."""


def check_memory(n_numbers: float, subject: str, remedy: str) -> None:
    """Raise before `subject`, an array of so many eight-byte numbers, outgrows the memory."""
    if n_numbers > _SMALL and 8 * n_numbers > (most := _MEMORY_SHARE * _memory()):
        raise ValueError(
            f"{subject} would take {8 * n_numbers / 1e9:,.2f} GB. The limit is a quarter of the "
            f"memory, which is {most / 1e9:,.2f} GB here. {remedy}"
        )


def _memory() -> int:
    """The bytes of the machine, of its container, or left under `ulimit -v`: the least of them."""
    sizes = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # No container, or one whose limit is "max".
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    if sys.platform == "linux":
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            sizes.append(cap - process.memory_info().vms)
    return min(sizes)
