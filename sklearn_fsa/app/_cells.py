"""From the bytes of a CSV or Excel file to named columns of text."""

import io
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, TypeAlias

import pandas as pd

MAX_MEGABYTES = 50
MAX_COLUMNS = 2000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_TOP = 50
"""The rows among which the header is looked for."""

Control: TypeAlias = Literal["file", "encoding", "separator", "numbers"]
Numbers: TypeAlias = Literal["1234.5", "1,234.5", "1.234,5"]


class ReadError(ValueError):
    """A file that cannot be read, with the control that can fix that."""

    def __init__(self, control: Control, message: str) -> None:
        super().__init__(message)
        self.control = control


@dataclass(frozen=True)
class Reading:
    """What a file cannot say about itself. `read_table` describes the fields."""

    encoding: str = "utf-8"
    separator: str | None = None
    numbers: Numbers = "1234.5"
    sheet: str | None = None


@dataclass(frozen=True)
class Source:
    """A file's name and content."""

    name: str
    content: bytes
    is_example: bool = False

    @property
    def is_workbook(self) -> bool:
        return PurePath(self.name).suffix.lower() in WORKBOOKS

    def sheets(self) -> list[str]:
        """The names of a workbook's sheets."""
        return [str(name) for name in _workbook(self).sheet_names] if self.is_workbook else []


def read_cells(source: Source, reading: Reading) -> pd.DataFrame:
    """The table below the header, as text, with its rows numbered from 1. A label may be empty."""
    grid = _read_sheet(source, reading) if source.is_workbook else _read_text(source, reading)
    if grid.shape[1] > MAX_COLUMNS:
        message = f"The table has {grid.shape[1]:,} columns, and the app takes {MAX_COLUMNS:,}."
        raise ReadError("file", message)
    grid = grid.fillna("").astype(str).apply(lambda cells: cells.str.strip())
    grid = grid.loc[(grid != "").any(axis=1), (grid != "").any(axis=0)]
    if source.is_workbook and min(grid.shape) < 2:
        raise ReadError("file", "This sheet holds no table. Choose another sheet, or another file.")
    if len(grid) < 2:
        raise ReadError("file", "The file has no rows of data.")
    if grid.shape[1] < 2:
        raise ReadError("separator", "Only one column was found. Choose the separator.")
    # A title fills few cells of its row. The first column is no guide: row names have no heading.
    filled = (grid.iloc[:_TOP, 1:] != "").sum(axis=1).to_numpy()
    header = int((filled > filled.max() / 2).argmax())
    cells = grid.iloc[header + 1 :]
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    cells.columns = pd.Index([" ".join(name.split()) for name in grid.iloc[header]])
    return cells


def _read_text(source: Source, reading: Reading) -> pd.DataFrame:
    import duckdb

    try:
        text = source.content.decode(reading.encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text[:8]:  # UTF-16 can pass for UTF-8, with a zero in every other byte.
        raise ReadError(
            "encoding",
            f"The file is not {reading.encoding.upper()} text. Choose the encoding that it was "
            "saved in. Excel on Windows often uses Western European, or UTF-16 for Unicode text.",
        )
    try:
        with duckdb.connect() as connection:
            grid = connection.read_csv(
                io.StringIO(text, newline=None),
                sep=reading.separator,
                header=False,
                all_varchar=True,
                null_padding=True,
                quotechar='"',
                escapechar='"',
                comment="",
                sample_size=-1,
                parallel=False,
            ).df()
    except duckdb.Error as error:
        raise ReadError(
            "separator",
            "The rows could not be split into cells. Choose the separator, and check that each "
            'quotation mark (") in the file is closed.',
        ) from error
    if reading.separator is None:
        _check_split(grid)
    return grid


def _check_split(grid: pd.DataFrame) -> None:
    """Refuse a split such as that of "1,5;2,5" into "1", "5;2" and "5", which is as regular."""
    top = grid.iloc[:_TOP].fillna("").astype(str)
    is_joined = top.map(lambda cell: bool(re.search(r"^\d+[;\t]", cell))).to_numpy(bool)
    if is_joined.any(axis=1).sum() > len(top) / 2 and (top.iloc[0] == "").any():
        raise ReadError(
            "separator",
            f"Splitting at commas gives cells such as “{top.to_numpy()[is_joined][0]}”, so the "
            "commas may be decimal commas. Choose the separator.",
        )


def _read_sheet(source: Source, reading: Reading) -> pd.DataFrame:
    decimal_mark = reading.numbers[-2]

    def as_text(cell: object) -> str:
        return str(cell).replace(".", decimal_mark) if isinstance(cell, float) else str(cell)

    workbook, sheet = _workbook(source), reading.sheet or 0
    grid = pd.read_excel(workbook, sheet, header=None, dtype=object, na_filter=False)
    return grid.map(as_text)


def _workbook(source: Source) -> pd.ExcelFile:
    from python_calamine import CalamineError

    try:
        return pd.ExcelFile(io.BytesIO(source.content), engine="calamine")
    except CalamineError as error:
        message = "The file is not a workbook, or is damaged, or is protected by a password."
        raise ReadError("file", message) from error
