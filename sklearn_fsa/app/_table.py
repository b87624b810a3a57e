"""A file as a table of typed columns."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from ._cells import Numbers, Reading, Source, read_cells
from ._columns import Column, Kind

_PREVIEW_ROWS = 6


class Sheet:
    """The columns of a file, before any kind is chosen."""

    def __init__(self, source: Source, reading: Reading) -> None:
        self.source, self.reading = source, reading
        cells = read_cells(source, reading)
        self.n_rows = len(cells)
        self.columns: dict[str, Column] = {}
        for place, heading in enumerate(cells.columns):
            name = unicodedata.normalize("NFC", heading) or "unnamed"
            while name in self.columns:
                name += f" (column {place + 1})"
            self.columns[name] = Column(name, cells.iloc[:, place], reading.numbers, bool(heading))
        self.preview = cells.head(_PREVIEW_ROWS).set_axis(list(self.columns), axis=1)


@dataclass(frozen=True)
class TypedSheet:
    """A sheet, with the kinds that the user has chosen for some of its columns."""

    sheet: Sheet
    chosen: Mapping[str, Kind]

    @property
    def changes(self) -> dict[str, Kind]:
        """The choices that apply to this sheet, and differ from its defaults."""
        return {
            name: kind
            for name, kind in self.chosen.items()
            if (column := self.sheet.columns.get(name))
            and kind in column.kinds
            and kind != column.default_kind
        }

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: each.default_kind for name, each in self.sheet.columns.items()} | self.changes

    def frame(self) -> pd.DataFrame:
        """The columns that are not left out."""
        used = {name: kind for name, kind in self.kinds.items() if kind != "left out"}
        return pd.DataFrame({name: self.sheet.columns[name].values(used[name]) for name in used})


def read_table(
    path: str | PathLike[str],
    kinds: Mapping[str, Kind] | None = None,
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    numbers: Numbers = "1234.5",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV or Excel file as the app does, without the columns that it leaves out.

    Parameters
    ----------
    path : str or path
        The file.
    kinds : dict or None, default=None
        "number", "category" or "left out", for the columns whose kind is not the default.
    encoding : str, default="utf-8"
        The encoding of a text file.
    separator : str or None, default=None
        The character between its cells. None works it out.
    numbers : {"1234.5", "1,234.5", "1.234,5"}, default="1234.5"
        How numbers are written.
    sheet : str or None, default=None
        The sheet of a workbook. None is the first.

    Returns
    -------
    DataFrame
        Columns of floats and of categories, with the rows numbered from 1.
    """
    source = Source(Path(path).name, Path(path).read_bytes())
    reading = Reading(encoding, separator, numbers, sheet)
    return TypedSheet(Sheet(source, reading), kinds or {}).frame()
