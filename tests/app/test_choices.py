"""From choices to an estimator, a script and a CSV file, without a browser."""

import ast
import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sklearn_fsa as fsa
from sklearn_fsa.app._cells import Reading, Source
from sklearn_fsa.app._choices import Choices, suitable_models
from sklearn_fsa.app._downloads import as_csv
from sklearn_fsa.app._examples import example_source
from sklearn_fsa.app._report import detail, models_table
from sklearn_fsa.app._script import write_script
from sklearn_fsa.app._table import Sheet, TypedSheet
from sklearn_fsa.app._work import Analysis

ODD = "it's \"a\" \\ ''' {b} $x_$"


def awkward_source():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 3)), columns=[ODD, "größe", "noise"])
    table["site"] = rng.integers(1, 4, 120)
    table["amount"] = np.exp(table[ODD] / 2 + table["site"] / 3 + rng.normal(size=120) / 4)
    table["count"] = rng.poisson(table["amount"])
    table["class"] = np.where(table["größe"] + rng.logistic(size=120) > 1, ODD, "no")
    table.loc[:5, "größe"] = table.loc[7:8, "amount"] = np.nan
    return Source("it's.csv", table.to_csv(sep=";", decimal=",", index=False).encode("cp1252"))


@pytest.mark.parametrize(
    ("values", "models"),
    [
        ([-1.5, 0, 2], ["linear"]),
        ([0.5, 1, 2], ["linear", "gamma"]),
        ([0, 1, 1, 2, 3], ["poisson", "linear"]),
        ([0, 150, 900], ["linear", "poisson"]),
        ([1, 2, 2], ["logistic"]),
        (pd.Categorical(["a", "b", "c"]), ["logistic"]),
    ],
)
def test_the_default_model_suits_the_response(values, models):
    assert suitable_models(pd.Series(values), "subsets") == models


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "choices",
    [
        Choices("subsets", "amount", "gamma", fixed=("site",), criterion="bic", most_columns=2),
        Choices("subsets", "count", "poisson", search="swap", gaps="indicator"),
        Choices("interaction", "amount", "linear", order=3, gaps="own"),
        Choices("interaction", "class", "logistic", ODD, fixed=(ODD,), gaps="own"),
        Choices("stepwise", "class", "logistic", ODD, criterion="ebic", gaps="indicator"),
        Choices("interaction", "amount", "linear", fixed=("noise",), gaps="indicator"),
        Choices("ranking", "class", "logistic", ODD, criterion="roc_auc", gaps="indicator"),
        Choices("ranking", "class", "forest", ODD, criterion="ahr"),
    ],
    ids=lambda choices: f"{choices.question}-{choices.model}",
)
@pytest.mark.slow
def test_the_script_repeats_the_analysis_and_every_part_is_drawn(choices, tmp_path, monkeypatch):
    source = awkward_source()
    sheet = Sheet(source, Reading("cp1252", ";", "1.234,5"))
    analysis = Analysis.prepare(TypedSheet(sheet, {"site": "category"}), choices).fit()
    monkeypatch.chdir(tmp_path)
    Path(source.name).write_bytes(source.content)
    exec(write_script(analysis, False), names := {})
    pd.testing.assert_frame_equal(names["X"], analysis.X)
    assert names["model"].best_score_ == analysis.estimator.best_score_

    shown = detail(analysis, len(models_table(analysis)) - 1)
    assert shown.table.error == ""
    assert {picture.drawn.error for picture in shown.pictures} == {""}


def test_the_script_of_an_example_needs_no_file():
    typed = TypedSheet(Sheet(example_source("diabetes"), Reading()), {})
    choices = Choices("stepwise", "progression", "linear", criterion="bic")
    exec(write_script(Analysis.prepare(typed, choices).fit(), False), names := {})
    assert {"BMI", "log triglycerides"} < set(names["model"].best_features_)


@pytest.mark.parametrize(
    ("n_columns", "kind"), [(20, fsa.ExhaustiveSelector), (90, fsa.FeasibleSolutionSelector)]
)
def test_the_automatic_search_is_exact_where_it_can_be(n_columns, kind):
    X = pd.DataFrame(np.zeros((1, n_columns)))
    assert Choices("subsets", "y", "linear").estimator(X).function is kind


def test_no_cell_of_a_download_is_a_formula():
    texts = ["=1+1", "+1", "-a", "@SUM(A1)", "\t=1", "plain", "a;=1"]
    table = pd.DataFrame({"=name": texts, "value": -1.5})
    header, *rows = csv.reader(io.StringIO(as_csv(table).decode("utf-8-sig")))
    assert header == ["'=name", "value"]
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:5]), *texts[5:]]
    assert {row[1] for row in rows} == {"-1.5"}


def test_the_app_imports_only_public_names():
    for path in Path(fsa.__file__).parent.glob("app/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level > 1:
                assert node.module is None
                assert {alias.name for alias in node.names} <= {*fsa.__all__, "plotting"}
