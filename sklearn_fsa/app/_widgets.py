"""Small parts of the page. Text that is passed to a tag is escaped, so it stays text."""

from collections.abc import Iterable, Sequence

import pandas as pd
from htmltools import Tag, TagChild, TagFunction
from shiny import ui

from .. import Progress

tags = ui.tags


def alert(*content: TagChild, level: str = "danger") -> Tag:
    """A message in a coloured box."""
    role = "alert" if level == "danger" else "status"
    return ui.div(*content, class_=f"alert alert-{level}", role=role)


def hint(*content: TagChild) -> Tag:
    """A line of explanation."""
    return ui.p(*content, class_="hint")


def select(name: str, label: str, choices: dict[str, str] | None = None) -> Tag:
    """A plain list to choose from, as wide as its place."""
    return ui.input_select(name, label, choices or {}, width="100%")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names with commas between them, cut short if they are many."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def number(value: float) -> str:
    """A number with enough digits to read, and no more."""
    if pd.isna(value):
        return ""
    return f"{value:,.1f}" if 100 <= abs(value) < 1e9 else f"{value:#.4g}" if value else "0"


def grid(
    label: str, headings: Sequence[str], rows: Iterable[Sequence[TagChild]], numeric: Sequence[bool]
) -> Tag:
    """A table that scrolls inside its box, by keyboard too."""
    styles = ["number" if is_numeric else None for is_numeric in numeric]

    def line(make: TagFunction, cells: Sequence[TagChild]) -> Tag:
        return tags.tr(*(make(c, class_=style) for c, style in zip(cells, styles, strict=True)))

    body = tags.tbody(*(line(tags.td, row) for row in rows))
    table = tags.table(tags.thead(line(tags.th, headings)), body, class_="table table-sm")
    return ui.div(table, class_="scrolls", tabindex="0", role="region", aria_label=label)


def frame_grid(label: str, frame: pd.DataFrame) -> Tag:
    """A frame as a `grid`."""
    rows = (
        [number(cell) if isinstance(cell, float) else cell for cell in row]
        for row in frame.astype(object).to_numpy().tolist()
    )
    return grid(label, list(frame), rows, [dtype.kind in "fi" for dtype in frame.dtypes])


def progress_bar(progress: Progress, counted: str) -> Tag:
    """A bar, which only sways where the share done is unknown, and the count so far."""
    share = progress.share_done
    done = "" if share is None else f", {int(100 * share)}% done"
    return ui.div(
        tags.progress(value=share, max=1, aria_label="Progress"),
        ui.p(f"{progress.n_evaluations:,} {counted} in {progress.seconds:,.0f} s{done}"),
    )
