"""The second page: what to ask of the table."""

from collections.abc import Callable

import pandas as pd
from htmltools import TagChild, TagList
from shiny import Inputs, reactive, render, req, ui

from ._choices import (
    CRITERIA,
    MODELS,
    QUESTIONS,
    RANKING_CRITERIA,
    SEARCHES,
    Choices,
    gap_rules,
    outcome_name,
    outcomes,
    suitable_models,
)
from ._table import TypedSheet
from ._widgets import hint, select
from ._work import Analysis

_RESPONSE_NAMES = ("y", "response", "outcome", "target")
_SIZES = {"": "As many as the criterion prefers"} | {str(n): str(n) for n in range(1, 31)}
_ORDERS = {"2": "Two", "3": "Three", "4": "Four"}


def question_page() -> TagList:
    """The page's controls. Their lists are filled once a table is open."""

    def asked_for(*questions: str, then: TagChild) -> TagChild:
        return ui.panel_conditional(f"{list(questions)}.includes(input.question)", then)

    questions = {key: ui.span(name, hint(text)) for key, (name, text) in QUESTIONS.items()}
    fixed = ui.input_checkbox_group("fixed", "Fixed columns, kept in every model", [], width="100%")
    most = select("most", "Most columns to choose", _SIZES)
    what = ui.div(
        ui.h2("What to find"),
        select("response", "Response: the column to explain"),
        ui.panel_conditional("input.outcome", select("outcome", "Outcome of interest")),
        ui.input_radio_buttons("question", "Question", questions, width="100%"),
        asked_for("interaction", then=select("order", "Columns in the interaction", _ORDERS)),
        asked_for("subsets", "interaction", "stepwise", then=fixed),
    )
    how = ui.div(
        ui.h2("How to search"),
        hint("The defaults suit the response and the question."),
        select("model", "Model"),
        select("criterion", "Criterion"),
        asked_for("subsets", "stepwise", then=most),
        asked_for("subsets", "interaction", then=select("search", "Search", SEARCHES)),
        select("gaps", "Gaps"),
        ui.output_ui("rows_used"),
        ui.output_ui("refusal"),
        ui.input_action_button("run", "Run the search", class_="btn-primary"),
    )
    return TagList(ui.output_ui("no_table"), ui.div(what, how, class_="halves"))


class _Lists:
    """Fills the lists that depend on other choices, and keeps what the user picked from each.

    A pick that leaves its list, as when a file is misread, comes back with it.
    """

    def __init__(self, input: Inputs) -> None:
        self._input = input
        self._set_to: dict[str, str | None] = {}
        self._picked: dict[str, str] = {}
        self._boxes: set[str] = set()
        self._ticked: set[str] = set()

    def offer(self, name: str, choices: dict[str, str], default: str | None = None) -> None:
        """Fill a list. Without a `default`, that is its first choice."""
        with reactive.isolate():
            if (now := self._input[name]()) and now != self._set_to.get(name):
                self._picked[name] = now
        likely = [self._picked.get(name), default, *choices]
        self._set_to[name] = next((each for each in likely if each in choices), None)
        ui.update_select(name, choices=choices, selected=self._set_to[name])

    def offer_boxes(self, name: str, choices: list[str]) -> None:
        """Fill the list of check boxes."""
        with reactive.isolate():
            self._ticked = (self._ticked - self._boxes) | set(self._input[name]())
        self._boxes = set(choices)
        ui.update_checkbox_group(name, choices=choices, selected=list(self._ticked & self._boxes))


def serve_question(input: Inputs, typed: Callable[[], TypedSheet | None]) -> Callable[[], Analysis]:
    """Wire the page, and give the function that turns its choices into an analysis."""
    lists = _Lists(input)

    @reactive.calc
    def table() -> pd.DataFrame:
        return sheet.frame() if (sheet := typed()) else pd.DataFrame()

    @reactive.calc
    def response() -> pd.Series:
        req(input.response() in table())
        return table()[input.response()]

    @reactive.effect
    def offer_responses() -> None:
        if names := list(table()):
            named = [name for name in names if name.lower() in _RESPONSE_NAMES]
            lists.offer("response", {name: name for name in names}, default=[*named, names[-1]][0])

    @reactive.effect
    def offer_fixed() -> None:
        target = response().name
        lists.offer_boxes("fixed", [name for name in table() if name != target])

    @reactive.effect
    def offer_for_response() -> None:
        values, counts = outcomes(response()), response().value_counts()
        if input.question() == "ranking":
            values.sort(key=lambda value: counts[value])
        lists.offer("outcome", {str(v): f"{outcome_name(v)} ({counts[v]:,} rows)" for v in values})
        models = suitable_models(response(), input.question())
        lists.offer("model", {name: MODELS[name][0] for name in models})

    @reactive.effect
    def offer_for_question() -> None:
        special = {
            "ranking": RANKING_CRITERIA,
            "interaction": {"auto": "The interaction's p-value"},
        }
        lists.offer("criterion", special.get(input.question(), CRITERIA))
        lists.offer("gaps", gap_rules(input.question()))

    def choices() -> Choices:
        question = input.question()
        has_size = question in ("subsets", "stepwise") and input.most()
        return Choices(
            question,
            input.response(),
            input.model(),
            {str(value): value for value in outcomes(response())}.get(input.outcome()),
            () if question == "ranking" else tuple(input.fixed()),
            input.criterion(),
            input.search(),
            int(input.most()) if has_size else None,
            int(input.order()),
            input.gaps(),
        )

    @render.ui
    def no_table() -> TagChild:
        return None if typed() else ui.p("Open a table on the Data page first.", class_="mt-3")

    @render.ui
    def rows_used() -> TagChild:
        n_unknown, n_complete = response().isna().sum(), len(table().dropna())
        n_gappy = len(table()) - n_complete - n_unknown
        return hint(
            f"{n_gappy:,} of the {len(table()):,} rows have a gap. " if n_gappy else "",
            f"{n_unknown:,} have no response, and are always left out." if n_unknown else "",
            "" if n_gappy or n_unknown else "This table has no gaps.",
        )

    def prepare() -> Analysis:
        if (sheet := typed()) is None or input.response() not in table():
            raise ValueError("Open a table with columns that can be used, on the Data page.")
        return Analysis.prepare(sheet, choices())

    return prepare
