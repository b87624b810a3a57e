"""The three pages as one app."""

from pathlib import Path

import matplotlib
from shiny import App, Inputs, Outputs, Session, reactive, ui

from ._data_page import data_page, serve_data
from ._guard import Guard
from ._question_page import question_page, serve_question
from ._results_page import results_page, serve_results
from ._work import route_warnings


def make_app() -> Guard:
    """The ASGI app. It takes over the process's warnings and its backend for figures."""
    matplotlib.use("agg")
    route_warnings()
    page = ui.page_fixed(
        ui.head_content(
            ui.tags.link(rel="icon", href="data:,"),
            ui.tags.link(rel="stylesheet", href="app.css"),
            ui.tags.script(src="app.js"),
        ),
        ui.tags.main(
            ui.h1("Subset selection", ui.span("sklearn_fsa", class_="hint")),
            ui.navset_underline(
                ui.nav_panel("1. Data", data_page(), value="data"),
                ui.nav_panel("2. Question", question_page(), value="question"),
                ui.nav_panel("3. Results", results_page(), value="results"),
                id="page",
            ),
        ),
        title="Subset selection",
        lang="en",
    )
    app = App(page, _serve, static_assets=Path(__file__).resolve().parent / "static")
    app.sanitize_errors = True
    app.sanitize_error_msg = "This part could not be shown. The terminal has details."
    return Guard(app)


def _serve(input: Inputs, output: Outputs, session: Session) -> None:
    typed = serve_data(input, output)
    serve_results(input, session, serve_question(input, typed))

    @reactive.effect
    @reactive.event(input.to_question)
    def go_on() -> None:
        ui.update_navset("page", selected="question")
