"""The pages of evaluations and comparisons."""

import html
import io
import re
import uuid
from xml.etree import ElementTree

from PIL import Image
from playwright.sync_api import expect
from recording import record
from support.browser import HOSTILE, is_inert, sign_in
from support.evaluations import store_evaluation
from support.grading import ok, recorded
from support.listed import add_run, days_ago, expect_rows

from workings.evals.summary import overview, summarise
from workings.render.evaluation_plots import suite_plots
from workings.render.evaluation_report import evaluation_page
from workings.server.keys import Keys
from workings.settings import load_settings
from workings.store import open_store


def fits(page):
    return is_inert(page) and page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_the_list_to_a_comparison_to_two_runs_and_to_the_grid(page, server):
    right = recorded(ok("print(total)", "13"), answer="It is 13.").id
    wrong = recorded(ok(f"print({HOSTILE!r})", HOSTILE), answer=f"It is 12. {HOSTILE}").id
    tasks = [HOSTILE, *"bcdefgh"]
    store_evaluation(
        dict.fromkeys(tasks, "PP"), suite=HOSTILE, agent="old", each=lambda *_: {"trace_id": right}
    )
    new = store_evaluation(
        dict.fromkeys(tasks, "FF"),
        suite=HOSTILE,
        agent=HOSTILE,
        each=lambda *_: {"trace_id": wrong, "reason": HOSTILE},
    )
    page.set_viewport_size({"width": 380, "height": 700})
    sign_in(page, server, "/evaluations")
    expect(page.locator("tbody tr").last).to_contain_text("100% 6")
    expect(page.get_by_role("img", name=f"{HOSTILE}: success against cost")).to_be_visible()
    assert fits(page)
    page.get_by_label("A: number 2").check()
    page.get_by_label("B: number 1").check()
    page.get_by_role("button", name="Compare A with B").click()
    expect(page.locator("h1")).to_have_text("B's success is worse than A's on these tasks.")
    expect(page.locator(".changes tbody tr").first).to_contain_text("-100.0 pts")
    flip = page.locator(".grid tr", has_text=HOSTILE)
    links = [link.get_attribute("href") for link in flip.get_by_role("link", name="Open the trace").all()]
    assert links == [f"/traces/{right}", f"/traces/{wrong}"] and fits(page)

    flip.get_by_role("link", name="Both side by side").click()
    expect(page.get_by_label("Run A").locator(".claim.backed")).to_contain_text("13")
    expect(page.get_by_label("Run B").locator(".claim.flagged").first).to_contain_text("12")
    expect(page.get_by_label("Run B").locator(".output")).to_have_text(HOSTILE)
    assert fits(page)

    page.goto(f"{server.url}/evaluations/{new}")
    expect(page.locator(".trial").first).to_contain_text(HOSTILE)
    assert fits(page)
    page.get_by_role("link", name="b, trial 2: failed").click()
    page.wait_for_url(f"**/traces/{wrong}")


def test_downloads_are_the_reports_and_only_their_owners(client, server):
    a, b = store_evaluation({"x": "PF", "y": "PE"}), store_evaluation({"x": "FF", "y": "PP"})
    report = client.get(f"/evaluations/{a}/report.html")
    assert report.text == evaluation_page(summarise(open_store(), a))
    assert report.headers["content-disposition"].startswith("attachment")
    assert (
        len(ElementTree.fromstring(client.get(f"/evaluations/{a}/junit.xml").text).findall(".//testcase"))
        == 4
    )
    comparison = client.get(f"/compare/report.html?a={a}&b={b}").text
    assert "Tasks that flipped" in comparison and 'href="/' not in comparison + report.text

    other = {"x-api-key": server.other_key}
    assert "No evaluations yet" in client.get("/evaluations", headers=other).text
    runs = [recorded().id for _ in "ab"]
    for path in (
        *(f"/evaluations/{a}{end}" for end in ("", "/report.html", "/junit.xml")),
        *(f"/compare{end}?a={a}&b={b}" for end in ("", "/report.html")),
        "/compare?a={}&b={}".format(*runs),
    ):
        assert (client.get(path).status_code, client.get(path, headers=other).status_code) == (200, 404)


def test_a_run_that_answered_and_failed_its_task_says_so(client):
    run, other = recorded(ok("print(12)", "12"), tags=["eval=" + "e" * 32, "task=t"]), recorded(ok("1", "1"))
    store_evaluation({"t": "F"}, id="e" * 32, each=lambda *_: {"trace_id": run.id})
    for address in (f"/traces/{run.id}", f"/compare?a={other.id}&b={run.id}"):
        text = client.get(address).text
        assert text.count("✕ failed") == 1 and "12 is not 13" in text and f"/evaluations/{'e' * 32}" in text
    assert "The trial" not in client.get(f"/traces/{other.id}").text


def test_a_failures_picture_is_served_on_the_page_and_embedded_in_the_report(client):
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    trace_id = record(open_store(), "Draw it.", file=picture.getvalue())
    evaluation = store_evaluation({"x": "F"}, each=lambda *_: {"trace_id": trace_id})
    (source,) = re.findall(r'class="picture" src="([^"]+)"', client.get(f"/evaluations/{evaluation}").text)
    assert client.get(source).content == picture.getvalue()
    assert 'src="data:image/png' in client.get(f"/evaluations/{evaluation}/report.html").text


def test_what_cannot_be_compared_or_is_unfinished_says_what_to_do(client):
    def said(path, **query):
        return html.unescape(client.get(path, params=query).text)

    whole, apart = store_evaluation({"x": "PP"}), store_evaluation({"y": "P"})
    part, run = store_evaluation({"x": "P", "z": ""}, repeats=2), recorded().id
    assert "running, 1 of 4" in said("/evaluations") and "still running" in said(f"/evaluations/{part}")
    open_store().evaluations.release(part)
    assert "unfinished, 1 of 4" in said("/evaluations") and "command again" in said(f"/evaluations/{part}")
    assert "command again" in said("/compare", a=whole, b=part)
    assert "Choose two evaluations of the same suite" in said("/compare", a=whole, b=apart)
    assert "not one of each" in said("/compare", a=whole, b=run)
    assert "the same run" in said("/compare", a=run, b=run[:10])
    assert f'value="{whole}" selected' in said("/compare", b=whole)
    missing = client.get("/compare", params={"a": run, "b": HOSTILE})
    assert missing.status_code == 404 and f'value="{run}"' in missing.text and HOSTILE not in missing.text
    assert "No trial was scored" in said(f"/evaluations/{store_evaluation({'x': 'E'})}")
    for _ in range(17):
        store_evaluation({"x": "S"})
    assert whole not in said("/evaluations") and whole in said("/evaluations", page=2)


def test_an_unknown_cost_is_never_drawn_and_suites_are_not_mixed():
    ids = [store_evaluation({"x": "PF"}, each=lambda *_, c=cost: {"cost": c}) for cost in (0.01, 0.02, None)]
    ids.append(store_evaluation({"x": "PP"}, suite="another"))
    cost, tokens = suite_plots({n: overview(summarise(open_store(), each)) for n, each in enumerate(ids, 1)})
    assert [(point.label, point.x, point.y) for point in cost.series[0]] == [("1", 50, 50), ("2", 100, 50)]
    assert "unknown: 1 of 3" in cost.x_label and "Cost is unknown for 1 of 3" in tokens.x_label
    assert [point.label for point in tokens.series[0]] == ["1, 2, 3", "", ""]


def test_failed_trials_are_listed_as_failed(page, server):
    evaluation = uuid.uuid4().hex
    runs = {task: add_run(f"Task {task}?", days_ago(1, 1), tags=[f"eval={evaluation}"]) for task in "ab"}
    store_evaluation({"a": "P", "b": "F"}, id=evaluation, each=lambda task, _: {"trace_id": runs[task]})
    sign_in(page, server, f"/evaluations/{evaluation}")
    page.get_by_role("link", name="Traces of failed trials").press("Enter")
    expect_rows(page, "Task b?")
    expect(page.locator("tbody .status")).to_have_text("✕ trial failed")


def test_nothing_is_only_in_a_tooltip(page, server):
    answered = recorded(answer="It is **12**.").id
    evaluation = store_evaluation({"a": "PF", "b": "PP", "c": "SS"}, each=lambda *_: {"trace_id": answered})
    sign_in(page, server, f"/evaluations/{evaluation}")
    expect(page.get_by_text("Signed in as local")).to_be_visible()
    for _ in ("served", "as a file"):
        said = page.locator("main").inner_text()
        for words in ("pass@2: 100%", "pass^2: 50%", "a: 1 of 2 passed, $0.0100", "2 skipped: c went wrong"):
            assert words in said
        expect(page.locator(".trial strong")).to_have_text("12")
        page.goto("about:blank")
        page.set_content(evaluation_page(summarise(open_store(), evaluation)))


def test_a_comparison_says_what_differs_and_links_to_no_deleted_trace(page, server):
    kept, deleted = (recorded(answer=answer).id for answer in ("One.", "Two."))
    long = "Be careful. " * 30
    old, new = (
        store_evaluation(
            {"a": marks},
            started=1_700_000_000 * 10**9 + day * 86_400 * 10**9,
            configuration={"budget": {"steps": 5 + day, "seconds": 9}, "instructions": long + ending},
            each=lambda *_, trace=trace: {"trace_id": trace},
        )
        for day, marks, ending, trace in ((0, "P", "Use euros.", kept), (1, "F", "Use yen.", deleted))
    )
    open_store().deletion.delete([deleted])
    sign_in(page, server, f"/compare?a={old}&b={new}")
    expect(page.get_by_role("region", name="A", exact=True)).to_contain_text(
        f"2023-11-14 22:13 UTC, {old[:12]}"
    )
    expect(page.get_by_role("region", name="B", exact=True)).to_contain_text(
        f"2023-11-15 22:13 UTC, {new[:12]}"
    )
    differences = page.locator("h2:text('What differs') + dl")
    expect(differences.locator("dt")).to_have_text(["Budget steps", "Instructions"])
    expect(differences.locator("dd")).to_contain_text(["A: 5; B: 6", re.compile("Use euros.*Use yen")])
    for path in (page.url, f"{server.url}/evaluations/{new}"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("has been deleted")
        expect(page.locator(f"a[href*='{deleted}']")).to_have_count(0)


def test_a_colleague_is_told_the_true_cause(page, server):
    key = (keys := Keys(load_settings())).add("ana")
    page.goto(f"{server.url}/?key={key}")
    page.goto(f"{server.url}/evaluations")
    expect(page.locator(".empty code")).to_have_text("workings eval smoke --owner ana")
    page.goto(f"{server.url}/evaluations?page=0")
    expect(page.locator("main [role=alert]")).to_contain_text("has a “page” that the page cannot use")
    keys.revoke("ana")
    page.reload()
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    expect(page.locator("main [role=alert]")).to_have_text("The API key has been revoked.")
