"""The app as its users meet it: one server, and Chromium."""

import http.client
import os
import re
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from playwright.sync_api import expect, sync_playwright

from sklearn_fsa.app._guard import MAX_BYTES

from ..datasets import load, reference

pytestmark = pytest.mark.slow

PATIENCE = 90_000
"""Milliseconds to wait for the page, which covers a first compilation on a busy machine."""
MARKUP = "=<i>dose</i>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    command = [sys.executable, "-m", "sklearn_fsa.app", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            host = re.search(r"http://(\S+)", process.stdout.readline())[1]
            yield SimpleNamespace(host=host, url=f"http://{host}/", temporary=folder)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def browser():
    if (path := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser, server, tmp_path, monkeypatch):
    """A tab, which must ask nothing of any other address, and show no error."""
    monkeypatch.chdir(tmp_path)
    page = browser.new_page()
    page.set_default_timeout(PATIENCE)
    addresses, errors = [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.url)
    expect(page.get_by_text("Find the columns that matter")).to_be_visible()
    yield page
    errors += page.locator(".shiny-output-error").all_inner_texts()
    page.close()
    assert errors == []
    assert [each for each in addresses if not each.startswith((server.url, "data:"))] == []


@pytest.fixture
def trial():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(300, 4)), columns=[MARKUP, "age", "noise", "weight"])
    table["site"] = rng.choice(["north", "<b>south</b>"], 300)
    table["relapse"] = np.where(3 * table["weight"] + rng.logistic(size=300) > 4, "yes", "no")
    table["pain"] = table[MARKUP] + table["age"] + rng.normal(size=300)
    return table


def upload(page, table, name="table.csv", **options):
    (table.to_csv if name.endswith("csv") else table.to_excel)(name, index=False, **options)
    page.set_input_files("#file", name)
    expect(page.locator("#overview")).to_contain_text(name)


def ask(page, question, response, model, **choices):
    page.get_by_role("tab", name="Question").click()
    page.get_by_label(question).check()
    page.select_option("#response", response)
    expect(page.locator("#model")).to_have_value(model)
    for name, value in choices.items():
        page.select_option(f"#{name}", value)


def run(page):
    page.get_by_role("button", name="Run the search").click()
    expect(page.locator("#model_detail img").first).to_be_visible()


def download(page, part, label):
    with page.expect_download() as started:
        page.locator(part).get_by_role("link", name=label).first.click()
    started.value.save_as(started.value.suggested_filename)
    return Path(started.value.suggested_filename)


def downloaded_results(page):
    """The table of models, and the model that the script fits."""
    script = download(page, "#models", "Python script")
    return pd.read_csv(download(page, "#models", "CSV")), runpy.run_path(str(script))["model"]


def test_best_subsets(page, trial):
    upload(page, trial)
    ask(page, "The best subsets", "pain", "linear", criterion="bic")
    page.get_by_role("checkbox", name="age").check()
    run(page)
    expect(page.locator("#status")).to_contain_text("Proven best.")
    expect(page.locator("#models")).to_contain_text("These scores are optimistic")
    table, model = downloaded_results(page)
    fit = sm.OLS(trial["pain"], sm.add_constant(trial[[MARKUP, "age"]])).fit()
    assert (table["Columns"][0], model.best_features_) == (f"'{MARKUP}", (MARKUP,))
    assert [table["BIC"][0], model.best_score_] == pytest.approx([fit.bic + np.log(300)] * 2)
    coefficients = pd.read_csv(download(page, "#model_detail", "CSV"))
    assert coefficients["Estimate"].tolist() == pytest.approx(fit.params.tolist())
    assert coefficients["Standard error"].tolist() == pytest.approx(fit.bse.tolist())
    assert download(page, "#model_detail", "PNG").read_bytes().startswith(b"\x89PNG")

    page.get_by_role("radio", name="2", exact=True).check()
    expect(page.locator("#model_detail h2")).to_have_text(f"Model 2: {table['Columns'][1][1:]}")
    page.get_by_role("button", name="Check stability").click()
    expect(page.locator("#stability")).to_contain_text(f"100 halves: {MARKUP}.")
    assert pd.read_csv(download(page, "#stability", "CSV"))["Share"][0] == 1
    assert page.locator("main i, main b").count() == 0


def test_an_interaction(page, trial):
    upload(page, trial.assign(pain=trial["pain"] + trial["age"] * trial["weight"]))
    ask(page, "An interaction", "pain", "linear", gaps="own")
    run(page)
    table, model = downloaded_results(page)
    assert table["Columns"][0] == "age \N{MULTIPLICATION SIGN} weight"
    assert model.best_features_ == ("age", "weight")


def test_the_census_gives_the_papers_interaction(page):
    X, y = load("census", "y")
    upload(page, pd.concat([y, X], axis=1), "census.csv")
    ask(page, "An interaction", "y", "linear")
    expect(page.locator("#gaps")).to_have_value("own")
    run(page)
    table, model = downloaded_results(page)
    best = reference("census_interactions")["two_way_feasible_solutions"][0]
    assert table["Columns"][0].split()[::2] == list(model.best_features_) == best["features"]
    expected = pytest.approx([best["score"]] * 2, rel=1e-6, abs=0)
    assert [table["p-value"][0], model.best_score_] == expected


def test_a_stepwise_model_from_a_workbook(page, trial):
    upload(page, trial, "table.xlsx", startrow=2)
    ask(page, "A stepwise model", "relapse", "logistic", criterion="bic")
    run(page)
    expect(page.locator("#status")).to_contain_text("relapse being yes")
    expect(page.locator("#status")).to_contain_text("Not proven")
    table, model = downloaded_results(page)
    fit = sm.Logit(trial["relapse"] == "yes", sm.add_constant(trial["weight"])).fit(disp=0)
    assert table["Columns"][0] == "weight"
    assert [table["BIC"][0], model.best_score_] == pytest.approx([fit.bic] * 2)


def test_a_ranking_of_a_rare_class(page, trial):
    upload(page, trial)
    ask(page, "A ranking of a rare class", "pain", "linear")
    page.get_by_role("button", name="Run the search").click()
    expect(page.locator("#refusal")).to_contain_text("needs a response that is a class")
    ask(page, "A ranking of a rare class", "relapse", "logistic")
    run(page)
    table, model = downloaded_results(page)
    assert table["Average hit rate"].tolist() == pytest.approx(list(model.phalanx_scores_))
    top = pd.read_csv(download(page, "#model_detail", "CSV"))["Data row"][:10]
    assert (trial["relapse"][top - 1] == "yes").sum() >= 9


def test_stop_keeps_the_best_so_far(page):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 150))).add_prefix("x").round(3)
    upload(page, table.assign(y=table.sum(axis=1) + 40 * rng.normal(size=2000)))
    ask(page, "The best subsets", "y", "linear", search="exact")
    page.get_by_role("button", name="Run the search").click()
    expect(page.locator("#progress")).to_contain_text(re.compile(r"Best so far.*: x\d+"))
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_contain_text("You stopped the search")
    expect(page.locator("#status")).to_contain_text("No model can score better by more than")
    expect(page.locator("#model_detail h2")).to_contain_text("Model 1: x")


def test_each_message_is_beside_its_control_and_no_choice_is_lost(page, trial):
    table = trial.rename(columns={"age": "âge"})
    upload(page, table, sep=";", decimal=",", encoding="cp1252")
    expect(page.locator("#encoding_message")).to_contain_text("not UTF-8")
    page.select_option("#encoding", "cp1252")
    expect(page.locator("#numbers_message")).to_contain_text("decimal comma")
    page.select_option("#numbers", "1.234,5")
    expect(page.get_by_label("Kind of noise")).to_have_value("number")
    page.get_by_label("Kind of noise").select_option("left out")
    ask(page, "A stepwise model", "weight", "linear", criterion="bic")
    page.get_by_role("checkbox", name="âge").check()

    page.get_by_role("tab", name="Data").click()
    for control, wrong, right in ("encoding", "utf-8", "cp1252"), ("numbers", "1234.5", "1.234,5"):
        page.select_option(f"#{control}", wrong)
        expect(page.locator(f"#{control}_message .alert")).to_be_visible()
        page.select_option(f"#{control}", right)
        expect(page.locator(f"#{control}_message .alert")).to_be_hidden()
    with open("large.csv", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    page.set_input_files("#file", "large.csv")
    expect(page.locator("#file_message")).to_contain_text("larger than 50 MB")

    page.get_by_role("tab", name="Question").click()
    run(page)
    expect(page.locator("#status")).to_contain_text(
        "for weight, on 300 rows of table.csv. In every model: âge. Left out: noise."
    )
    expect(page.locator("#models")).to_contain_text("BIC")


def test_the_keyboard_is_enough(page):
    def tab_to(selector):
        expect(page.locator(selector)).to_be_visible()
        for _ in range(40):
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#file")
    tab_to("#example")
    page.keyboard.press("ArrowDown")
    tab_to("#kind_1")
    page.keyboard.press("End")
    expect(page.locator("#overview")).to_contain_text("Left out: sex.")
    expect(page.locator("#kind_1")).to_be_focused()
    for button in "#to_question", "#run":
        tab_to(button)
        page.keyboard.press("Enter")
    tab_to("input[name=row]:checked")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#model_detail h2")).to_contain_text("Model 2")
    tab_to("#check")


def test_nothing_is_kept_once_the_tab_closes(browser, server, trial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = browser.new_page()
    page.goto(server.url)
    expect(page.get_by_text("Find the columns that matter")).to_be_visible()
    upload(page, trial)
    assert [path for path in server.temporary.rglob("*") if path.is_file()] == []
    ask(page, "A stepwise model", "pain", "linear")
    run(page)
    path = "/" + page.locator("#models a").first.get_attribute("href")
    assert status(server, path=path) == 200
    page.close()
    for _ in range(100):
        if status(server, path=path) == 404:
            return
        time.sleep(0.1)
    pytest.fail("The results are still served.")


SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def status(server, headers=None, method="GET", path="/"):
    connection = http.client.HTTPConnection(server.host, timeout=30)
    try:
        connection.request(method, path, headers=headers or {})
        return connection.getresponse().status
    finally:
        connection.close()


def test_only_the_apps_own_page_is_served(server):
    assert server.host.startswith("127.0.0.1:")
    own = {"Origin": f"http://{server.host}"}
    assert status(server, own) == 200
    assert status(server, SOCKET | own, path="/websocket/") == 101
    for foreign in (
        {"Host": "other.test", "Origin": "http://other.test"},
        {"Host": "localhost.other.test"},
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert status(server, foreign) == 403
        assert status(server, SOCKET | foreign, path="/websocket/") == 403


def test_the_server_refuses_a_large_upload_unread(server):
    assert status(server, {"Content-Length": str(MAX_BYTES + 1)}, "POST") == 413
    assert status(server, {"Transfer-Encoding": "chunked"}, "POST") == 411
