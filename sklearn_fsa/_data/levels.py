"""A factor's levels: how they are spelt, and their dummies."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

GAP, UNSEEN = -1, -2
"""The codes of a missing value, and of a value that is none of the levels."""
MISSING = "missing"
"""What the names of columns call a gap."""

_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_ACCENTS = re.compile("[\u0300-\u036f]")


def spelling(label: Hashable) -> Hashable:
    """What is left of text without the differences that cannot be seen: spaces and Unicode form."""
    if not isinstance(label, str):
        return label
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", label)).split())


def distinct_levels(counts: pd.Series) -> pd.Series:
    """The `counts` of labels, summed under the plainest of those that have the same `spelling`."""
    alike = defaultdict(list)
    for label, count in counts.items():
        alike[spelling(label)].append((label != spelling(label), -count, str(label), label))
    labels = [min(each)[-1] for each in alike.values()]
    totals = [-sum(entry[1] for entry in each) for each in alike.values()]
    return pd.Series(totals, as_levels(labels), dtype=np.intp)


def as_levels(labels: Iterable[Hashable]) -> pd.Index:
    """An index that keeps each label as it is."""
    return pd.Index(list(labels), dtype=object, tupleize_cols=False)


def look_alikes(levels: Iterable[Hashable]) -> list[list[str]]:
    """The sets of levels that differ only by case, accents, punctuation or the spaces inside."""
    alike = defaultdict(list)
    for level in levels:
        if isinstance(level, str) and (letters := _letters(level)):
            alike[letters].append(level)
    return [each for each in alike.values() if len(each) > 1]


def _letters(text: str) -> str:
    """Symbols stay, since they tell <38 from >38."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.replace("\u00b4", "'")).casefold())
    return "".join(c for c in plain if c != "`" and unicodedata.category(c)[0] not in "PZC")


def level_codes(levels: pd.Index, values: pd.Series | np.ndarray) -> np.ndarray:
    """Each value's place among the levels, or else `GAP` or `UNSEEN`."""
    places = {spelling(level): place for place, level in enumerate(levels)}
    numbers, labels = pd.factorize(values)
    return np.array([*(places.get(spelling(each), UNSEEN) for each in labels), GAP])[numbers]


def level_shares(codes: np.ndarray, n_levels: int, weights: np.ndarray | None) -> np.ndarray:
    """Each level's share of the weight of the rows that have one."""
    totals = np.bincount(codes - UNSEEN, weights, minlength=n_levels - UNSEEN)[-UNSEEN:]
    return totals / (totals.sum() or 1)


def is_untrained(codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each row, whether it has a level that no training row had."""
    return np.append(shares == 0, [True, False])[codes]


def write_dummies(dummies: np.ndarray, codes: np.ndarray, shares: np.ndarray) -> None:
    """Fill zeroed columns with a dummy for each level but the first, and NaN for a gap.

    A level without training rows gets the levels' shares. A linear model then gives it the mean of
    their effects, whichever level is the first.
    """
    dummies[codes > 0, codes[codes > 0] - 1] = 1
    dummies[codes == GAP] = np.nan
    if len(shares) > 1:
        dummies[is_untrained(codes, shares)] = shares[1:]
