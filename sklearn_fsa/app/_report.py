"""A fitted analysis in words, tables and figures."""

import io
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib import pyplot

from .. import ExhaustiveSelector, FeasibleSolutionSelector, plotting
from ._choices import MODELS, outcome_name
from ._widgets import listed, number
from ._work import Analysis, Attempt, attempt

OPTIMISM = (
    "These scores are optimistic. The search tried many models on the same rows and kept the "
    "best, so expect less on new data."
)

_ABOUT_RANKING = (
    "Each probability comes from models that were not fitted to that row. Data rows count from the "
    "first below the header, without empty ones. The CSV file has them all."
)
_ABOUT_COEFFICIENTS = (
    "The columns were chosen on these same rows, so the intervals are too narrow and the p-values "
    "too small. For figures to publish, fit this model to rows that the search has not seen."
)
_SCORE_NAMES = {
    "ebic": "Extended BIC",
    "interaction_pvalue": "p-value",
    "ahr": "Average hit rate",
    "roc_auc": "ROC AUC",
}
_HEADINGS = {
    "std_error": "Standard error",
    "lower": "Lower 95%",
    "upper": "Upper 95%",
    "pvalue": "p-value",
}
_CAPTIONS = {
    "coefficients": "The coefficients, with 95% intervals",
    "effects": "The effect of each column, with a 95% band",
    "groups": "The columns in each group",
    "hits": "Outcomes found, going down the ranking",
    "interaction": "How the columns change one another's effect",
    "models": "The columns in each model",
    "residuals": "Residuals: a pattern suggests a poor fit",
    "stability": "How often each column was chosen",
    "steps": "The score after each step",
}
_MOST_DRAWN = 24
"""Past this many columns, a panel for each is slow to draw and too much to read."""
_pyplot_lock = threading.Lock()


def score_name(analysis: Analysis) -> str:
    """The criterion that ranked the models."""
    is_ranking = analysis.choices.question == "ranking"
    name = analysis.choices.criterion if is_ranking else analysis.estimator.scoring_
    return _SCORE_NAMES.get(name, name.upper())


def describe(analysis: Analysis) -> str:
    """What was fitted, and to what."""
    choices, sheet = analysis.choices, analysis.typed.sheet
    being = "" if choices.outcome is None else f" being {outcome_name(choices.outcome)}"
    target = choices.response + being
    rows = f"{len(analysis.y):,}" + (f" of the {sheet.n_rows:,}" * (len(analysis.y) < sheet.n_rows))
    left_out = [name for name, kind in analysis.typed.kinds.items() if kind == "left out"]
    return (
        f"{MODELS[choices.model][0].partition(',')[0]} for {target}, on {rows} rows of "
        f"{sheet.source.name}."
        + (f" In every model: {listed(choices.fixed)}." if choices.fixed else "")
        + (f" Left out: {listed(left_out)}." if left_out else "")
    )


def describe_gap(gap: float | None) -> str:
    """How much better a model could be, where that is known."""
    if gap is None or math.isinf(gap):
        return ""
    return f"No model can score better by more than {number(gap)}."


def verdict(analysis: Analysis) -> tuple[bool, str]:
    """Whether the result is proven, and why."""
    model = analysis.estimator
    is_exact = isinstance(model, ExhaustiveSelector)
    if is_exact and model.optimal_:
        return True, f"No other model that the question allows has a better {score_name(analysis)}."
    if model.stop_reason_ != "finished":
        gap = describe_gap(model.gap_ if is_exact else None)
        return False, f"You stopped the search. This is the best that it had found. {gap}"
    if is_exact:
        return False, "Some models could not be fitted, and one of them may be better."
    if isinstance(model, FeasibleSolutionSelector):
        times, n_starts = model.results_["times"].iloc[0], len(model.starts_)
        return False, (
            f"No single swap improves these models. {times} of {n_starts} starts reached the first."
        )
    if analysis.choices.question == "stepwise":
        return False, "A stepwise search follows one path, and can miss the best model."
    return False, "The columns were merged into groups one pair at a time."


def models_table(analysis: Analysis) -> pd.DataFrame:
    """The ranked models, or the groups of columns whose predictions a ranking averages."""
    model, score = analysis.estimator, score_name(analysis)
    if analysis.choices.question == "ranking":
        groups = [", ".join(names) for names in model.phalanxes_]
        return pd.DataFrame({"Columns": groups, score: model.phalanx_scores_})
    joint = " \N{MULTIPLICATION SIGN} " if analysis.choices.question == "interaction" else ", "
    headings = {
        "score": score,
        "delta": "Behind the best",
        "adjusted_pvalue": "Adjusted for the search",
        "times": "Starts",
        "note": "Note",
    }
    results = model.results_
    shown = [key for key in headings if key in results and (key != "note" or any(results[key]))]
    table = results[shown].rename(columns=headings)
    table.insert(0, "Columns", [joint.join(names) or "None" for names in results["features"]])
    return table


def ranked_rows(analysis: Analysis) -> pd.DataFrame:
    """The rows by their probability of the outcome, from models that were not fitted to them."""
    probability = analysis.estimator.oob_predictions_.mean(axis=1)
    table = pd.DataFrame({"Data row": analysis.y.index, "Probability": probability})
    table["Has the outcome"] = analysis.y.map({0: "no", 1: "yes"}).to_numpy()
    return table.sort_values("Probability", ascending=False, kind="stable")


@dataclass(frozen=True)
class Picture:
    """A figure as PNG, or the reason that there is none."""

    name: str
    caption: str
    drawn: Attempt[bytes]


def picture(name: str, draw: Callable[..., Any], *arguments: object) -> Picture:
    """Render the display that `draw` makes of the `arguments`."""

    def as_png() -> bytes:
        with _pyplot_lock:
            try:
                draw(*arguments).figure_.savefig(file := io.BytesIO(), format="png", dpi=200)
            finally:
                pyplot.close("all")
        return file.getvalue()

    return Picture(name, _CAPTIONS[name], attempt(as_png))


@dataclass(frozen=True)
class Detail:
    """What is shown of one row of the results."""

    name: str
    title: str
    advice: str
    table: Attempt[pd.DataFrame]
    pictures: list[Picture]
    summary: str


def detail(analysis: Analysis, row: int) -> Detail:
    """Fit the model in this row, and draw it."""
    return _ranking(analysis) if analysis.choices.question == "ranking" else _model(analysis, row)


def _ranking(analysis: Analysis) -> Detail:
    model, y = analysis.estimator, analysis.y
    pictures = [
        picture("hits", plotting.HitCurveDisplay.from_estimator, model, None, y),
        picture("groups", plotting.SubsetsDisplay.from_estimator, model),
    ]
    title = f"The ranking: {score_name(analysis)} {number(model.best_score_)}"
    ranked = Attempt(ranked_rows(analysis))
    return Detail("ranking", title, _ABOUT_RANKING, ranked, pictures, model.summary())


def _model(analysis: Analysis, row: int) -> Detail:
    search, X, y, question = analysis.estimator, analysis.X, analysis.y, analysis.choices.question
    model = search.with_solution(row, X, y) if row else search
    if analysis.choices.gaps == "own":
        is_complete = X.loc[:, model.support_].notna().all(axis=1)
        X, y = X[is_complete], y[is_complete]
    pictures = []
    if question == "interaction":
        pictures += [picture("interaction", plotting.InteractionDisplay.from_estimator, model, X)]
    elif 0 < model.support_.sum() <= _MOST_DRAWN:
        pictures += [
            picture("effects", plotting.EffectsDisplay.from_estimator, model, X, y),
            picture("coefficients", plotting.CoefficientsDisplay.from_estimator, model, X, y),
        ]
    if analysis.choices.outcome is None:  # Those of a class form two bands, however good the fit.
        residuals = partial(plotting.ResidualsDisplay.from_estimator, n_best=1)
        pictures += [picture("residuals", residuals, model, X, y)]
    pictures += [picture("models", plotting.SubsetsDisplay.from_estimator, search)]
    if question == "stepwise":
        pictures += [picture("steps", plotting.StepwisePathDisplay.from_estimator, search)]
    title = f"Model {row + 1}: {models_table(analysis)['Columns'].iloc[row]}"
    table = attempt(lambda: _in_words(model.coefficients(X, y)))
    return Detail("coefficients", title, _ABOUT_COEFFICIENTS, table, pictures, model.summary())


def _in_words(coefficients: pd.DataFrame) -> pd.DataFrame:
    table = coefficients.rename_axis("term").reset_index()
    return table.rename(columns=lambda c: _HEADINGS.get(c, c.replace("_", " ").capitalize()))
