"""The files of one tab, which are held in memory and served only to it."""

import csv
import io
import mimetypes
import re
import secrets

import pandas as pd
from htmltools import Tag
from shiny import Session, ui
from starlette.requests import Request
from starlette.responses import Response


def as_csv(table: pd.DataFrame) -> bytes:
    """A table for spreadsheets. Text that one would run as a formula gets an apostrophe."""

    def as_text(cell: object) -> object:
        is_risky = isinstance(cell, str) and re.match(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]", cell)
        return f"'{cell}" if is_risky else cell

    file = io.BytesIO()
    safe = table.astype(object).map(as_text).rename(columns=as_text)
    # Excel reads UTF-8 only after a byte-order mark.
    safe.to_csv(file, index=False, quoting=csv.QUOTE_NONNUMERIC, encoding="utf-8-sig")
    return file.getvalue()


class Downloads:
    """Gives addresses to files. A new file takes the place of the last one of its name."""

    def __init__(self, session: Session) -> None:
        self._files: dict[str, bytes] = {}
        self._route = session.dynamic_route("file", self._serve)

    def address(self, name: str, content: bytes) -> str:
        self._files[name] = content
        return f"{self._route}&name={name}&version={secrets.token_hex(4)}"

    def link(self, label: str, name: str, content: bytes) -> Tag:
        """A button that saves the file."""
        address = self.address(name, content)
        return ui.a(label, href=address, download=name, class_="btn btn-sm btn-outline-primary")

    def _serve(self, request: Request) -> Response:
        name = request.query_params.get("name", "")
        if name not in self._files:
            return Response(status_code=404)
        return Response(self._files[name], media_type=mimetypes.guess_type(name)[0])
