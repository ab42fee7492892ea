"""Every page and report, wide and light, and narrow and dark. The model is scripted."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.arrivals import HONEST, MADE_UP, api, arrive
from support.browser import sign_in, watched_page
from support.evaluations import store_evaluation
from support.grading import failed, ok, recorded
from support.legibility import faults_of, installed_axe
from support.public import python
from support.serving import eventually, serving

from workings.models import ScriptedModel
from workings.store import open_store

SALES = Path(__file__).parents[2] / "examples/sales.csv"
TOTALS = "totals = load_table('sales.csv').groupby('region').revenue.sum()\nprint(totals)\ntotals.plot.bar();"
LOOKS = {
    "wide": {"viewport": {"width": 1200, "height": 800}},
    "narrow": {"viewport": {"width": 380, "height": 700}, "color_scheme": "dark"},
}


@pytest.fixture(scope="module")
def axe(tmp_path_factory):
    return installed_axe(tmp_path_factory.mktemp("axe"))


def test_the_check_finds_what_it_is_for(page, axe):
    page.set_content(
        "<main><input><p style='width: 2em; overflow-wrap: anywhere'>Category</p><hr width=2000>"
    )
    assert {"label: <input>", "broken word: Category", "too wide"} <= set(faults_of(page, axe))


@pytest.mark.parametrize("look", LOOKS)
def test_no_page_has_a_serious_fault(browser, axe, look, tmp_path):
    right = recorded(ok("print(total)", "13"), answer="It is 13.").id
    wrong = recorded(failed("print(x)"), answer="It is **12**.\n\n| a | b |\n|---|---|\n| 7 | 8 |").id
    tasks = ["total-revenue-by-region", *"bcdefg"]
    old = store_evaluation(dict.fromkeys(tasks, "PP"), each=lambda *_: {"trace_id": right})
    new = store_evaluation(
        dict.fromkeys(tasks, "FP") | {"b": "ES"},
        each=lambda *_: {"trace_id": wrong},
        configuration={"model": "made-up", "instructions": "Answer in one line."},
    )
    model = ScriptedModel([python(TOTALS), *["West sold most: 9,811.30. Its margin is 41.7%."] * 3])
    faults = {}
    with serving(model=model) as server, watched_page(browser, **LOOKS[look]) as page:

        def check(name, path=None):
            if path:
                page.goto(server.url + path)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{look}-{name}.png", full_page=True)
            faults[name] = faults_of(page, axe)

        check("sign-in", "/sign-in")
        sign_in(page, server)
        check("ask")
        page.locator("input[type=file]").set_input_files(SALES)
        expect(page.locator(".file .busy")).to_have_count(0, timeout=60_000)
        expect(page.locator(".file")).to_contain_text("region", timeout=60_000)
        check("file")
        page.get_by_role("textbox").last.fill("Which region sold most? Plot it.")
        page.keyboard.press("Enter")
        page.locator(".answer .claim", has_text="9,811.30").press("Enter")
        check("answer")
        asked = open_store().traces.resolve("last")
        page.get_by_role("button", name="Show the rows behind it").press("Enter")
        expect(page.locator("main")).to_contain_text("West")
        page.wait_for_load_state()
        check("rows")

        arrive(server, *[HONEST] * 18, MADE_UP, hours_ago=30)
        arrive(server, *[HONEST] * 8, *[MADE_UP] * 9, version="2")
        eventually(lambda: not api(server, "GET", "/api/watch").json()["waiting_runs"])
        paths = {
            "overview": "/overview",
            "traces": f"/traces?q=sold&pick={asked}",
            "trace": f"/traces/{asked}",
            "replay": f"/traces/{asked}/replay",
            "delete": f"/traces/{asked}/delete",
            "review": "/review",
            "evaluations": "/evaluations",
            "evaluation": f"/evaluations/{new}",
            "choose": f"/compare?b={new}",
            "comparison": f"/compare?a={old}&b={new}",
            "runs": f"/compare?a={right}&b={wrong}",
            "error": "/evaluations?page=0",
            "api": "/api/docs",
            "import": "/import",
        }
        for name, path in paths.items():
            check(name, path)
        page.locator("input[type=file]").set_input_files(SALES.with_name("graded_runs.jsonl"))
        page.get_by_role("button", name="Import and audit").press("Enter")
        expect(page.locator("h1")).to_have_text("Imported 2 runs")
        check("imported")
        page.goto(f"{server.url}/sql")
        page.get_by_role("link", name="Latest runs").press("Enter")
        expect(page.get_by_role("region", name="Result")).to_be_visible()
        check("sql")

        reports = {
            "run-report": f"/traces/{asked}/report",
            "evaluation-report": f"/evaluations/{new}/report.html",
            "comparison-report": f"/compare/report.html?a={old}&b={new}",
        }
        for name, path in reports.items():
            (file := tmp_path / f"{name}.html").write_bytes(page.request.get(server.url + path).body())
            page.goto(file.as_uri())
            check(name)
        for verdict in page.locator(".changes .status").all():
            box = verdict.bounding_box()
            assert box["x"] + box["width"] <= page.viewport_size["width"]
    assert {name: found for name, found in faults.items() if found} == {}
