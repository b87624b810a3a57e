"""A Python script that repeats an analysis. The user's text enters it only through `repr`."""

from dataclasses import asdict

from .. import selection_stability
from ._cells import Reading
from ._choices import Recipe
from ._examples import read_example
from ._table import read_table
from ._work import STABILITY, Analysis


def write_script(analysis: Analysis, with_stability: bool) -> str:
    """The script's text."""
    choices, sheet, call = analysis.choices, analysis.typed.sheet, analysis.call
    options: dict[str, object] = {"kinds": analysis.typed.changes} if analysis.typed.changes else {}
    if sheet.source.is_example:
        reader = Recipe(read_example, sheet.source.name, **options)
    else:
        options |= dict(sorted(asdict(sheet.reading).items() - asdict(Reading()).items()))
        reader = Recipe(read_table, sheet.source.name, **options)
    response = repr(choices.response)
    y = f"table[{response}]"
    functions = [reader.function, call.function]
    functions += [each.function for each in call.arguments if isinstance(each, Recipe)]
    functions += [selection_stability] * with_stability
    lines = [
        '"""Repeats an analysis from the sklearn_fsa app. Run it in the folder of the table."""\n',
        *sorted(f"from {_public_module(f.__module__)} import {f.__name__}" for f in functions),
        f"\ntable = {reader!r}",
        f"table = table.dropna({'' if choices.gaps == 'drop' else f'subset=[{response}]'})",
        f"X = table.drop(columns={response})",
        f"y = {y}" if choices.outcome is None else f"y = ({y} == {choices.outcome!r}).astype(int)",
        "",
    ]
    if analysis.estimator.stop_reason_ != "finished":
        lines.append("# The search was stopped in the app. Here it goes on, and may do better.")
    lines += [f"model = {call!r}", "model.fit(X, y)", "print(model.summary())"]
    if with_stability:
        settings = ", ".join(f"{name}={value}" for name, value in STABILITY.items())
        lines.append(f"print(selection_stability(model, X, y, {settings}).units)")
    return "\n".join(lines) + "\n"


def _public_module(module: str) -> str:
    return module.partition("._")[0]
