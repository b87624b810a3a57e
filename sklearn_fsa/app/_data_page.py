"""The first page: open a table, and settle what its columns are."""

from collections.abc import Callable
from pathlib import Path

from htmltools import Tag, TagChild, TagList
from shiny import Inputs, reactive, render, req, ui

from ._cells import MAX_MEGABYTES, WORKBOOKS, Control, ReadError, Reading, Source
from ._columns import Column, Kind
from ._examples import EXAMPLES, example_source
from ._guard import MAX_BYTES, TOO_LARGE
from ._table import Sheet, TypedSheet
from ._widgets import alert, frame_grid, grid, hint, listed, select, tags
from ._work import attempt

_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16 (Unicode text)",
    "cp1252": "Western European (Windows)",
    "mac-roman": "Western European (Mac)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp932": "Japanese",
    "cp949": "Korean",
}
_SEPARATORS = {"auto": None, "comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_NUMBERS = {
    "1234.5": "1234.5",
    "1,234.5": "1,234.5 (thousands marked)",
    "1.234,5": "1.234,5 (decimal comma)",
}


def data_page() -> TagList:
    """The page's controls, and places for what is read."""
    accepted = [".csv", ".tsv", ".txt", *WORKBOOKS]
    separators = {name: name.capitalize() for name in _SEPARATORS} | {"auto": "Work it out"}
    controls = ui.div(
        ui.h2("Open a table"),
        ui.div(
            ui.input_file(
                "file", "A CSV or Excel file", accept=accepted, placeholder="No file", width="100%"
            ),
            data_max_bytes=MAX_BYTES,
        ),
        ui.output_ui("file_message"),
        ui.output_ui("sheet_choice"),
        hint(f"Up to {MAX_MEGABYTES} MB. It stays on this computer, until you close the tab."),
        select("example", "Or an example", {"": "None"} | EXAMPLES),
        ui.h2("How it is written"),
        select("numbers", "Numbers look like", _NUMBERS),
        ui.output_ui("numbers_message"),
        select("separator", "Separator", separators),
        ui.output_ui("separator_message"),
        select("encoding", "Encoding", _ENCODINGS),
        ui.output_ui("encoding_message"),
    )
    shown = ui.div(ui.output_ui("overview"), ui.output_ui("columns"), ui.output_ui("preview"))
    return TagList(ui.div(controls, shown, class_="two-parts"))


def serve_data(input: Inputs, output: Callable[..., Callable]) -> Callable[[], TypedSheet | None]:
    """Wire the page, and give the reactive table."""
    source: reactive.Value[Source | None] = reactive.value(None)
    chosen: reactive.Value[dict[str, Kind]] = reactive.value({})
    is_too_large = reactive.value(False)

    @reactive.effect
    @reactive.event(input.file)
    def take_upload() -> None:
        for upload in input.file():
            path = Path(upload["datapath"])
            source.set(Source(upload["name"], path.read_bytes()))
            path.unlink()
        is_too_large.set(False)
        ui.update_select("example", selected="")

    @reactive.effect
    @reactive.event(input.too_large)
    def refuse_upload() -> None:
        is_too_large.set(True)

    @reactive.effect
    def take_example() -> None:
        source.set(example_source(req(input.example())))
        is_too_large.set(False)

    @reactive.effect
    @reactive.event(input.kind)
    def take_kind() -> None:
        chosen.set(chosen() | {input.kind()["key"]: input.kind()["value"]})

    @reactive.calc
    def sheet_names() -> list[str]:
        return attempt(opened.sheets).value or [] if (opened := source()) else []

    @reactive.calc
    def read() -> Sheet | ReadError | None:
        if (opened := source()) is None:
            return None
        name = input.sheet() if "sheet" in input and input.sheet() in sheet_names() else None
        reading = Reading(input.encoding(), _SEPARATORS[input.separator()], input.numbers(), name)

        def read_or_refuse() -> Sheet | ReadError:
            try:
                return Sheet(opened, Reading() if opened.is_example else reading)
            except ReadError as error:
                return error

        result = attempt(read_or_refuse)
        return result.value or ReadError("file", result.error)

    @reactive.calc
    def typed() -> TypedSheet | None:
        sheet = read()
        return TypedSheet(sheet, chosen()) if isinstance(sheet, Sheet) else None

    def show_message(control: Control) -> None:
        @output(id=f"{control}_message")
        @render.ui
        def message() -> TagChild:
            if control == "file" and is_too_large():
                return alert(TOO_LARGE)
            if isinstance(error := read(), ReadError) and error.control == control:
                return alert(str(error))
            return _numbers_message(table) if control == "numbers" and (table := typed()) else None

    for control in "file", "encoding", "separator", "numbers":
        show_message(control)

    @render.ui
    def sheet_choice() -> TagChild:
        names = sheet_names()
        return select("sheet", "Sheet", {name: name for name in names}) if names[1:] else None

    @render.ui
    def overview() -> TagChild:
        return _overview(table) if (table := typed()) else _introduction(source())

    @render.ui
    def columns() -> TagChild:
        return _columns(table) if (table := typed()) else None

    @render.ui
    def preview() -> TagChild:
        if not isinstance(sheet := read(), Sheet):
            return None
        return TagList(ui.h2("The first rows"), frame_grid("The first rows", sheet.preview))

    return typed


def _introduction(source: Source | None) -> TagList:
    if source is not None:
        return TagList(ui.h2(source.name), ui.p("It could not be read. The message says why."))
    return TagList(
        ui.h2("Find the columns that matter"),
        tags.ol(
            tags.li("Open a table, with a row for each case and a name above each column."),
            tags.li("Choose the column to explain, and your question."),
            tags.li("Compare the best models, and download the results."),
        ),
    )


def _numbers_message(typed: TypedSheet) -> Tag | None:
    for column in typed.sheet.columns.values():
        if column.other_style and column.name not in typed.changes:
            cause = "a decimal comma" if column.other_style == "1.234,5" else "another form"
            return alert(
                f"“{column.name}” has {column.first_non_number}, which may be a number with "
                f"{cause}. Choose how numbers look in this file."
            )
    return None


def _overview(typed: TypedSheet) -> TagList:
    sheet = typed.sheet
    left_out = [name for name, kind in typed.kinds.items() if kind == "left out"]
    onward = ui.input_action_button("to_question", "Next: the question", class_="btn-primary")
    return TagList(
        ui.div(ui.h2(sheet.source.name), onward, class_="heading"),
        ui.p(f"{sheet.n_rows:,} rows and {len(sheet.columns):,} columns."),
        alert(f"Left out: {listed(left_out)}.", level="warning") if left_out else None,
    )


def _columns(typed: TypedSheet) -> Tag:
    def row(place: int, column: Column, kind: Kind) -> list[TagChild]:
        options = [
            tags.option(each.capitalize(), value=each, selected=each == kind)
            for each in column.kinds
        ]
        chooser = tags.select(
            *options,
            id=f"kind_{place}",
            class_="form-select form-select-sm",
            aria_label=f"Kind of {column.name}",
            data_sends="kind",
            data_key=column.name,
            data_shiny_no_bind_input=True,
        )
        remark = column.remark(kind)
        cells = ui.span(", ".join(cell[:20] for cell in column.first_cells), class_="hint")
        return [
            column.name,
            chooser,
            f"{column.n_gaps:,}",
            tags.strong(remark) if remark else cells,
        ]

    kinds = typed.kinds
    rows = [row(i, each, kinds[name]) for i, (name, each) in enumerate(typed.sheet.columns.items())]
    return grid("Columns", ["Column", "Kind", "Gaps", "Values"], rows, [False, False, True, False])
