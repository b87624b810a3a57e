"""What a column of text holds: its numbers or levels, its gaps, and whether it can be used."""

import re
import unicodedata
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from ._cells import Numbers

Kind: TypeAlias = Literal["number", "category", "left out"]

GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", ".", "?")

_FEW_LEVELS = 12
"""Up to this many values are a category even if some are numbers, as in 0, 1, 2 and "3+"."""
_MANY_LEVELS = 100
"""Past this many, a category is left out until the user asks for it."""


def _number_pattern(thousands: str, mark: str) -> re.Pattern[str]:
    whole = "[0-9]+" + (f"|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+" if thousands else "")
    return re.compile(f"[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_NUMBER: dict[Numbers, re.Pattern[str]] = {
    "1234.5": _number_pattern("", "."),
    "1,234.5": _number_pattern(",' ", "."),
    "1.234,5": _number_pattern(".' ", ","),
}
_TYPOGRAPHY = {0xA0: " ", 0x202F: " ", 0x2212: "-"} | {
    code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)
}
"""No-break spaces, the minus sign and full-width digits, with their plain forms."""
_NEARLY_A_NUMBER = r"[^\w]{0,3}\d[\d., ]*\D{0,4}"
_DATE = r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b.*|\d{1,2}[- ][A-Z][a-z]{2,8}[- ]\d{2,4}|\d\d?:\d\d.*"


class Column:
    """One column of a file. Each distinct cell is examined once."""

    def __init__(self, name: str, cells: pd.Series, numbers: Numbers, is_named: bool) -> None:
        self.name, self._style, self._is_named = name, numbers, is_named
        self._index = cells.index
        self._codes, distinct = pd.factorize(cells.mask(cells.isin(GAPS)))
        self._distinct: list[str] = [unicodedata.normalize("NFC", cell) for cell in distinct]
        self._numbers = _parse(self._distinct, numbers)
        self.n_gaps = int(np.count_nonzero(self._codes < 0))

    def values(self, kind: Kind) -> pd.Series:
        """The column as this kind. As a number, any cell that is not one becomes a gap."""
        if kind == "number":
            return pd.Series(np.append(self._numbers, np.nan)[self._codes], self._index)
        # Codes go in numerical order, and words after them in alphabetical order.
        order = np.lexsort((np.array(self._distinct, dtype=object), self._numbers))
        levels = dict.fromkeys(self._distinct[place] for place in order)
        cells = np.array([*self._distinct, None], dtype=object)[self._codes]
        return pd.Series(pd.Categorical(cells, list(levels)), self._index)

    @property
    def first_cells(self) -> list[str]:
        return self._distinct[:4]

    @property
    def kinds(self) -> list[Kind]:
        """The kinds that the column can have."""
        counts: dict[Kind, int] = {
            "number": len(np.unique(self._numbers[np.isfinite(self._numbers)])),
            "category": len(self._distinct),
        }
        return [*(kind for kind, count in counts.items() if count > 1), "left out"]

    @property
    def default_kind(self) -> Kind:
        if self.objection:
            return "left out"
        return "number" if self._is_numeric else "category"

    @cached_property
    def other_style(self) -> Numbers | None:
        """A way of writing numbers that fits every cell, where the chosen one does not."""
        if not self._is_numeric:
            for style in _NUMBER:
                if all(np.isfinite(_parse([cell], style)[0]) for cell in self._distinct):
                    return style
        return None

    @property
    def first_non_number(self) -> str:
        """The first cell that is not a number, and where it is."""
        place = int(np.isnan(self._numbers).argmax())
        row = self._index[int((self._codes == place).argmax())]
        return f"“{self._distinct[place][:40]}” in data row {row}"

    @cached_property
    def objection(self) -> str:
        """Why the column is left out by default. Empty if it is not."""
        n_values, n_filled = len(self._distinct), len(self._codes) - self.n_gaps
        if ("number" if self._is_numeric else "category") not in self.kinds:
            return "Every row has the same value." if n_values else "It is empty."
        if not self._is_named:
            return "It has no name."
        if self._is_numeric:
            counts_up = self._numbers[0] in (0, 1) and (np.diff(self._numbers) == 1).all()
            return "It numbers the rows." if counts_up and n_values == len(self._codes) else ""
        if self.other_style:
            return f"{self.first_non_number} is not written like {self._style}."
        if self._share_like(_DATE) > 0.5:
            return "It holds dates or times."
        if n_values > _FEW_LEVELS and self._share_like(_NEARLY_A_NUMBER) > 0.5:
            return f"{self.first_non_number} is not a number."
        if n_values > min(_MANY_LEVELS, max(_FEW_LEVELS, n_filled / 2)):
            return f"It has {n_values:,} different values, like names or free text."
        return ""

    def remark(self, kind: Kind) -> str:
        """What the user should know about the column as this kind."""
        if kind == "left out":
            return self.objection
        if kind == "number":
            return "" if self._is_numeric else f"Text, such as {self.first_non_number}, is a gap."
        if np.count_nonzero(np.isnan(self._numbers)) == 1 < len(self._numbers) - 1:
            return f"All are numbers but {self.first_non_number}."
        spellings: dict[str, str] = {}
        for level in self._distinct:
            first = spellings.setdefault(" ".join(level.casefold().split()), level)
            if first != level:
                return f"“{first}” and “{level}” count as different values."
        return ""

    @property
    def _is_numeric(self) -> bool:
        return not np.isnan(self._numbers).any()

    def _share_like(self, pattern: str) -> float:
        sample = self._distinct[:1000]
        return sum(bool(re.fullmatch(pattern, cell)) for cell in sample) / len(sample)


def _parse(cells: list[str], style: Numbers) -> np.ndarray:
    """Each cell's number, or NaN."""
    marks = str.maketrans(dict.fromkeys(".,' ", "") | {style[-2]: "."})
    plain = (cell if cell.isascii() else cell.translate(_TYPOGRAPHY) for cell in cells)
    is_number = _NUMBER[style].fullmatch
    numbers = np.array([float(c.translate(marks)) if is_number(c) else np.nan for c in plain])
    return np.where(np.isinf(numbers), np.nan, numbers)
