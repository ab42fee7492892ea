"""The review queue, in Chromium and over plain HTTP."""

import html
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from recording import workings
from support.browser import HOSTILE, is_inert, sign_in, watched_page
from support.evaluations import store_evaluation
from support.grading import add_step, failed, finish, graded, ok, recorded, rubric_of, start
from support.listed import expect_rows

from workings.auditing import claims_in
from workings.grading import queue as queue_module
from workings.grading.queue import Queue
from workings.grading.reviews import all_cases, decide
from workings.grading.rubric import load_rubric
from workings.store import flags, open_store
from workings.trace import keys
from workings.trace.recorder import Recorder
from workings.trace.runs import load_run


def audited(answer, *steps, question="How much?", tags=None):
    """A run as an analyst leaves it: its claims are stored, and nobody has graded it."""
    root = Recorder(open_store()).start(
        "ask", "agent", {keys.INPUT: question, keys.OUTPUT: answer}, tags=tags
    )
    for step in steps or [ok("print(total)", "12")]:
        add_step(root, step)
    claims = claims_in(load_run(root.store, root.trace_id))
    root.child("audit", "audit", {keys.CLAIMS: [claim.to_json() for claim in claims]}).end()
    return finish(root, answer)


def grade(run, rubric):
    """In a thread, since Playwright has this one's event loop."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(graded, run, rubric).result()


def decisions():
    return [case.flag.decision for case in all_cases(open_store())]


def press(page, key):
    page.wait_for_selector("body[data-ready]")
    with page.expect_navigation():
        page.keyboard.press(key)


def shown(page):
    return page.locator("#decision h2")


def test_flags_are_decided_from_the_keyboard(page, server, monkeypatch, capsys):
    audited("The total is 333.", ok("print(total)", HOSTILE), question=HOSTILE)
    grade(audited("The sum is 111 and the mean is 222."), load_rubric())
    sign_in(page, server, "/review")
    expect(shown(page)).to_contain_text("111")
    expect(page.locator(".in-review")).to_contain_text("111")
    expect(page.locator("#decision")).to_contain_text("is backed by a step that ran")
    expect(page.get_by_role("link", name="Open 3")).to_be_visible()

    page.keyboard.press("n")
    page.keyboard.type(f"cdjku {HOSTILE}")
    page.keyboard.press("Escape")
    press(page, "j")
    expect(shown(page)).to_contain_text("222")
    press(page, "k")
    press(page, "d")
    expect(shown(page)).to_contain_text("222")
    press(page, "c")
    expect(shown(page)).to_contain_text("333")
    expect(page.locator(".question")).to_have_text(HOSTILE)
    assert decisions() == ["dismissed", "confirmed", "open"] and is_inert(page)

    press(page, "u")
    expect(shown(page)).to_contain_text("222")
    assert decisions() == ["dismissed", "open", "open"]
    page.get_by_role("link", name="Dismissed 1").click()
    expect(page.locator(".history")).to_contain_text(f"cdjku {HOSTILE}")
    assert is_inert(page)
    press(page, "c")
    expect(page.get_by_text("No dismissed flags")).to_be_visible()
    press(page, "u")
    assert decisions() == ["dismissed", "open", "open"]

    listed = workings(monkeypatch, capsys, "review", "--all", "--json")
    review = json.loads(listed.stdout.splitlines()[0])["review"]
    assert (review["reviewer"], review["note"]) == ("local", f"cdjku {HOSTILE}")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_no_note_and_no_other_reviewers_decision_is_lost(page, server):
    audited("They are 111, 222 and 333.")
    sign_in(page, server, "/review")
    note = page.locator("#decision textarea")
    note.fill("see row 4")
    note.blur()
    page.route("**/review", lambda route: route.fulfill(body="The proxy failed."), times=1)
    press(page, "d")
    page.goto(f"{server.url}/review")
    expect(note).to_have_value("see row 4")
    for key in "dju":
        press(page, key)
    expect(note).to_have_value("see row 4")
    assert decisions()[0] == "open"

    press(page, "d")
    decide(open_store(), next(all_cases(open_store())), "confirmed", "Ann")
    press(page, "u")
    expect(page.locator("#decision")).to_contain_text("another decision since you saw it")
    expect(page.locator(".history")).to_contain_text("Confirmed by Ann")
    assert decisions()[0] == "confirmed"
    press(page, "d")
    assert decisions()[0] == "dismissed"


def test_one_press_grades_every_run_and_shows_how_far_it_is(page, server, monkeypatch):
    monkeypatch.setattr("workings.server.pages.review._COUNTED", 2)
    monkeypatch.setattr("workings.server.pages.watched_jobs._PATIENCE_SECONDS", 0)
    turns, grade_run = threading.Semaphore(2), queue_module.grade_run
    monkeypatch.setattr(
        queue_module, "grade_run", lambda *given: turns.acquire(timeout=30) and grade_run(*given)
    )
    for _ in range(5):
        audited("It is 12.")
    sign_in(page, server, "/review")
    expect(page.get_by_text("2+ runs are not graded yet")).to_be_visible()
    page.get_by_role("button", name="Grade them all").press("Enter")
    expect(page.get_by_role("status")).to_have_text("Grading: 2 of 5 runs")
    expect(page.get_by_role("button", name="Grade")).to_have_count(0)
    turns.release(3)
    expect(page.get_by_role("status")).to_have_text("Graded 5 runs with the default rubric.")
    assert open_store().grades.ungraded() == []


def test_a_dismissed_claim_is_flagged_nowhere_and_is_not_called_backed(page, server):
    one, two = audited("It is 111.", question="One?").id, audited("They are 222 and 333.", question="Two?").id
    for case in all_cases(store := open_store()):
        if "333" not in case.flag.message:
            decide(store, case, "dismissed", "ana")
    sign_in(page, server, "/traces")
    expect(page.locator("tr", has_text="One?")).to_contain_text("1 dismissed")
    expect(page.locator("tr", has_text="Two?")).to_contain_text("⚑ 1 of 2")
    for query, listed in (("flagged=yes", "Two?"), ("flagged=no", "One?")):
        page.goto(f"{server.url}/traces?{query}")
        expect_rows(page, listed)
    page.goto(f"{server.url}/traces/{two}")
    expect(page.locator(".answer .claim")).to_have_text(["222– dismissed", "333! unsupported"])
    report = page.request.get(f"{server.url}/traces/{one}/report").text()
    assert 'class="claim dismissed"' in report and 'class="claim flagged"' not in report


def test_a_held_key_or_a_second_press_decides_no_unseen_flag(page, server):
    audited("They are 111, 222 and 333.")
    page.clock.install(time=0)
    page.clock.pause_at(60_000)
    sign_in(page, server, "/review")
    page.clock.run_for(1000)
    with page.expect_navigation():
        page.keyboard.down("c")
    for _ in range(3):
        page.clock.run_for(1000)
        page.keyboard.down("c")  # a repeat
    page.keyboard.up("c")
    for _ in range(3):
        page.keyboard.press("c")
        page.clock.run_for(300)
    page.get_by_role("button", name="Confirm").click()
    expect(shown(page)).to_contain_text("222")
    expect(page.locator("#toast")).to_contain_text("did not count")
    assert decisions() == ["confirmed", "open", "open"]
    page.clock.run_for(1000)
    press(page, "d")
    assert decisions() == ["confirmed", "dismissed", "open"]


def test_grading_filtering_and_deciding_need_no_script(browser, server):
    for _ in range(2):
        recorded(failed("print(x)"), answer="It is 77.")
    with watched_page(browser, java_script_enabled=False) as page:
        sign_in(page, server, "/review")
        expect(page.get_by_text("No open flags")).to_be_visible()
        expect(page.get_by_text("2 runs are not graded yet")).to_be_visible()
        page.get_by_role("button", name="Grade").click()
        expect(page.get_by_text("Graded 2 runs")).to_be_visible()
        page.get_by_label("Rule").select_option("failed_commands")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator(".case")).to_contain_text("What the flag points to")
        for left in (1, 0):
            page.get_by_role("button", name="Dismiss").click()
            expect(page.get_by_role("link", name=f"Open {left}")).to_be_visible()
    assert {(case.rule, case.flag.decision) for case in all_cases(open_store())} == {
        ("failed_commands", "dismissed"),
        ("claims_backed", "open"),
    }


def test_a_trials_flag_has_what_its_task_expects(client):
    run = audited("It is 99.", tags=["eval=" + "e" * 32, "task=t", "trial=1"])
    open_store().tasks.create_dataset("sums", "", [{"id": "t", "checks": [{"number": 1313}]}])
    store_evaluation({"t": "F"}, id="e" * 32, suite="dataset:sums", each=lambda *_: {"trace_id": run.id})
    text = html.unescape(client.get("/review", params={"trace": run.id}).text)
    assert "12 is not 13" in text and '{"number": 1313}' in text and f"/evaluations/{'e' * 32}" in text


def test_a_flag_on_a_tool_call_shows_the_call(client):
    root = start()
    root.child("send", "tool", {keys.TOOL_NAME: "send", keys.TOOL_ARGUMENTS: HOSTILE}).end()
    grade(finish(root), rubric_of({"rule": "forbidden_calls", "calls": ["send"]}))
    text = client.get("/review").text
    assert "Tool call: send" in text and html.escape(HOSTILE) in text and HOSTILE not in text


def test_bad_decisions_and_other_owners_change_nothing(client, server):
    audited("It is 99.")
    (case,) = all_cases(open_store())
    form = {"trace": case.trace_id, "flag": case.flag.id, "decision": "dismissed"}
    other = {"x-api-key": server.other_key}
    assert "No open flags" in client.get("/review", headers=other).text
    assert client.get("/review", params={"flag": case.flag.id}, headers=other).status_code == 404
    assert client.post("/review", data=form, headers=other).status_code == 404
    assert "Graded 0 runs" in client.post("/review/grade", headers=other).text
    assert client.post("/review", data=form | {"decision": "maybe"}).is_client_error
    assert client.get("/review", params={"rule": "\0"}).status_code == 200
    refused = client.post("/review", data=form | {"note": "z" * 10_001})
    assert refused.status_code == 413 and "z" * 10_001 in refused.text
    assert decisions() == ["open"]
    for _ in range(2):
        client.post("/review", data=form)
    assert decisions() == ["dismissed"] and len(open_store().grades.reviews(case.trace_id)) == 1


@pytest.mark.parametrize("few", [0, 500])
def test_the_queue_and_its_counts_agree_with_the_command_line(monkeypatch, few):
    monkeypatch.setattr(flags, "_PAGE", 2)
    monkeypatch.setattr(flags, "_FEW", few)
    store, default = open_store(), load_rubric()
    renamed, without = rubric_of({"rule": "claims_backed", "name": "figures"}), rubric_of("failed_commands")
    for rubrics in ([], [default], [renamed], [without], [renamed, without], [default, without], []):
        run = audited("They are 111 and 222.", failed("print(x)"))
        for rubric in rubrics:
            grade(run, rubric)
    for at, case in enumerate(list(all_cases(store))):
        for decision in [[], ["confirmed"], ["confirmed", "dismissed"], ["dismissed", "open"], []][at % 5]:
            decide(store, case, decision, "Ann")
    for decision in ("open", "confirmed", "dismissed"):
        for rule in ("", "claims_backed", "figures", "failed_commands"):
            queue = Queue(store, decision, rule)
            wanted = list(filter(queue.holds, all_cases(store)))
            assert list(queue.walk()) == wanted
            assert store.grades.flags.count(decision, 1000, rule).total() == len(wanted)
            if wanted:
                assert list(queue.walk(wanted[-1], backwards=True)) == wanted[-2::-1]


def test_a_page_reads_few_of_the_stored_traces(client, server, monkeypatch):
    monkeypatch.setattr("workings.store.chores.Chores.take", lambda *_: [])  # they read every trace
    for _ in range(30):
        audited("It is 99.")
    traces, read = server.state.store_of("local").traces, set()
    get = traces.get
    monkeypatch.setattr(traces, "get", lambda trace_id: read.add(trace_id) or get(trace_id))
    assert re.search(r"Open <b>30</b>", client.get("/review").text)
    assert 0 < len(read) <= 6
