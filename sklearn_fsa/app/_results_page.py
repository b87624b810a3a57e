"""The third page: the search as it runs, its models, and their stability."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import pandas as pd
from htmltools import Tag, TagChild, TagList
from shiny import Inputs, Session, reactive, render, req, ui

from .. import Progress, Watcher, plotting
from . import _report as report
from ._downloads import Downloads, as_csv
from ._script import write_script
from ._widgets import alert, frame_grid, hint, listed, number, progress_bar, tags
from ._work import STABILITY, Analysis, Attempt, attempt

T = TypeVar("T")

_REFRESH = 0.3
"""Seconds between two updates of the progress."""
_ROWS_SHOWN = 200


class Background(Generic[T]):
    """One tab's work of one kind, done in another thread. New work stops the old."""

    def __init__(self, session: Session) -> None:
        self._watcher = Watcher()
        self._current: reactive.Value[Watcher | None] = reactive.value(None)
        self._task = reactive.extended_task(self._run)
        session.on_ended(self.stop)

    @staticmethod
    async def _run(work: Callable[[], T], watcher: Watcher) -> tuple[Watcher, Attempt[T]]:
        return watcher, await asyncio.to_thread(attempt, work, watcher)

    def start(self, work: Callable[[], T]) -> None:
        self.stop()
        self._watcher = Watcher()
        self._current.set(self._watcher)
        self._task(work, self._watcher)

    def stop(self) -> None:
        self._watcher.stop()

    def forget(self) -> None:
        self.stop()
        self._current.set(None)

    def result(self) -> Attempt[T] | None:
        """The result of the latest work, once it is there."""
        if self._current() is None or self._task.status() != "success":
            return None
        watcher, result = self._task.result()
        return result if watcher is self._current() else None

    def value(self) -> Any:
        """The value of the latest work. None until it has succeeded."""
        return None if (result := self.result()) is None else result.value

    def is_running(self) -> bool:
        return self._current() is not None and self.result() is None

    def progress(self) -> Progress:
        """How far the work is. An output that reads this is blank unless it is running."""
        req(self.is_running())
        reactive.invalidate_later(_REFRESH)
        return self._watcher.progress


def results_page() -> TagList:
    """Places for the results, in reading order."""
    names = ["status", "progress", "models", "model_detail", "stability", "stability_progress"]
    return TagList(*map(ui.output_ui, names))


def serve_results(input: Inputs, session: Session, prepare: Callable[[], Analysis]) -> None:
    """Wire the page, and the button that leads to it."""
    search: Background[Analysis] = Background(session)
    viewing: Background[report.Detail] = Background(session)
    resampling: Background[tuple[Any, report.Picture]] = Background(session)
    refused = reactive.value("")
    downloads = Downloads(session)

    @reactive.calc
    def analysis() -> Analysis:
        return req(search.value())

    @reactive.effect
    @reactive.event(input.run)
    def run() -> None:
        prepared = attempt(prepare)
        refused.set(prepared.error)
        if prepared.value is not None:
            viewing.forget()
            resampling.forget()
            search.start(prepared.value.fit)
            ui.update_navset("page", selected="results")

    @reactive.effect
    @reactive.event(input.stop)
    def stop() -> None:
        search.stop()

    def view(row: int) -> None:
        fitted = analysis()
        viewing.start(lambda: report.detail(fitted, row))

    @reactive.effect
    @reactive.event(analysis)
    def view_best() -> None:
        view(0)

    @reactive.effect
    @reactive.event(input.row)
    def view_picked() -> None:
        view(int(input.row()["value"]))

    @reactive.effect
    @reactive.event(input.check)
    def check_stability() -> None:
        fitted = analysis()

        def resample() -> tuple[Any, report.Picture]:
            result = fitted.stability()
            return result, report.picture("stability", plotting.StabilityDisplay(result).plot)

        resampling.start(resample)

    @reactive.effect
    @reactive.event(input.stop_check)
    def stop_checking() -> None:
        resampling.stop()

    @render.ui
    def refusal() -> TagChild:
        return alert(refused()) if refused() else None

    @render.ui
    def status() -> TagChild:
        if search.is_running():
            return _heading("Searching", _stop_button("stop", "Stop, and keep the best so far"))
        if (result := search.result()) is None:
            return ui.p("The results appear here once you run a search.", class_="mt-3")
        if result.value is None:
            advice = hint("Your choices are kept. Change them, and run the search again.")
            return TagList(ui.h2("The search failed"), alert(result.error), advice)
        is_proven, reason = report.verdict(result.value)
        verdict = tags.strong("Proven best. " if is_proven else "Not proven best. ")
        return TagList(
            ui.h2("Results"),
            ui.p(report.describe(result.value)),
            alert(verdict, reason, level="success" if is_proven else "info"),
            *_warnings(result),
        )

    @render.ui
    def progress() -> TagChild:
        now = search.progress()
        bar = progress_bar(now, "models scored")
        if now.best_score is None:
            return TagList(bar, hint("The first search after installing takes longer to start."))
        best = tags.strong(f"Best so far, with a score of {number(now.best_score)}: ")
        return TagList(bar, ui.p(best, listed(now.best_features, 40)), report.describe_gap(now.gap))

    @render.ui
    def models() -> TagChild:
        fitted = analysis()
        table = report.models_table(fitted)
        is_ranking = fitted.choices.question == "ranking"
        links = [
            downloads.link("Table (CSV)", "models.csv", as_csv(table)),
            downloads.link("Python script", "analysis.py", write_script(fitted, False).encode()),
        ]
        title = "Groups of columns, whose models are averaged" if is_ranking else "The best models"
        return TagList(
            _heading(title, *links),
            frame_grid(title, table if is_ranking else _with_pickers(table.head(_ROWS_SHOWN))),
            alert(report.OPTIMISM, level="warning"),
        )

    @render.ui
    def model_detail() -> TagChild:
        if viewing.is_running():
            return ui.p("Drawing the model…", class_="placeholder-height")
        if (result := viewing.result()) is None:
            return None
        return _detail(result.value, downloads) if result.value else alert(result.error)

    @render.ui
    def stability() -> TagChild:
        fitted, result = analysis(), resampling.result()
        button = (
            _stop_button("stop_check", "Stop, and keep the halves so far")
            if resampling.is_running()
            else ui.input_action_button("check", "Check stability", class_="btn-primary")
        )
        advice = (
            "A ranking keeps weak columns too, so being chosen does not show that one matters."
            if fitted.choices.question == "ranking"
            else "A column that matters much is nearly always chosen. Correlated ones take turns."
        )
        return TagList(
            _heading("Would other rows give the same columns?", button),
            hint(
                f"This repeats the search on {STABILITY['n_resamples']} random halves of the rows. "
                f"{advice}"
            ),
            _stability(fitted, result, downloads) if result else None,
        )

    @render.ui
    def stability_progress() -> TagChild:
        return progress_bar(resampling.progress(), "halves searched")


def _heading(title: str, *buttons: TagChild) -> Tag:
    return ui.div(ui.h2(title), ui.div(*buttons), class_="heading")


def _stop_button(name: str, label: str) -> Tag:
    return ui.input_action_button(name, label, class_="btn-danger")


def _warnings(result: Attempt[Any]) -> list[Tag]:
    return [alert(message, level="warning") for message in result.warnings]


def _with_pickers(table: pd.DataFrame) -> pd.DataFrame:
    def picker(row: int) -> Tag:
        button = tags.input(type="radio", name="row", value=row, checked=not row, data_sends="row")
        return tags.label(button, f" {row + 1}", class_="picker")

    pickers = pd.Series([picker(row) for row in range(len(table))], table.index, name="Show")
    return pd.concat([pickers, table], axis=1)


def _figure(picture: report.Picture, downloads: Downloads) -> Tag:
    if (png := picture.drawn.value) is None:
        return hint(f"{picture.caption}. This could not be drawn: {picture.drawn.error}")
    name = f"{picture.name}.png"
    return tags.figure(
        tags.figcaption(ui.span(picture.caption), downloads.link("Figure (PNG)", name, png)),
        ui.img(srcset=f"{downloads.address(name, png)} 2.4x", alt=picture.caption),
    )


def _detail(detail: report.Detail, downloads: Downloads) -> TagList:
    if (table := detail.table.value) is None:
        shown = TagList(ui.h2(detail.title), alert(detail.table.error, level="warning"))
    else:
        link = downloads.link("Table (CSV)", f"{detail.name}.csv", as_csv(table))
        shown = TagList(
            _heading(detail.title, link),
            frame_grid(detail.title, table.head(_ROWS_SHOWN)),
            hint(detail.advice),
        )
    return TagList(
        shown,
        ui.div(*(_figure(each, downloads) for each in detail.pictures), class_="figures"),
        tags.details(tags.summary("The summary that the script prints"), tags.pre(detail.summary)),
    )


def _stability(
    analysis: Analysis, result: Attempt[tuple[Any, report.Picture]], downloads: Downloads
) -> TagChild:
    if result.value is None:
        return alert(result.error)
    stability, picture = result.value
    table = pd.DataFrame({"Column": stability.units.index, "Share": stability.units.to_numpy()})
    steady = listed(table["Column"][table["Share"] >= 0.8].tolist(), 30)
    n_halves = stability.n_resamples
    script = write_script(analysis, True).encode()
    return TagList(
        ui.p(f"Chosen in 80% or more of the {n_halves} halves: {steady or 'no column'}."),
        *_warnings(result),
        ui.p(
            downloads.link("Table (CSV)", "stability.csv", as_csv(table)),
            downloads.link("Python script, with this check", "stability.py", script),
        ),
        ui.div(_figure(picture, downloads), class_="figures"),
    )
