import json
import re
import tracemalloc
from functools import partial
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from recording import record, workings
from support.evaluations import store_evaluation

from workings.evals.records import CheckResult
from workings.evals.summary import summarise
from workings.render.evaluation_report import evaluation_page
from workings.render.junit import junit_of
from workings.store import open_store
from workings.trace.views import query

MIXED = {"a": "PPF", "b": "FES", "c": "PPP", "d": "EEE"}
HOSTILE = '<script>x()</script>"><img src=x> ]]> &amp; [bold]{{7*7}}\x1b[2J\x07\u202e\ufffe'


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return partial(workings, monkeypatch, capsys)


def summary(marks, **options):
    return summarise(open_store(), store_evaluation(marks, **options))


def elements(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_errors_and_skipped_trials_are_counted_beside_the_rates():
    evaluation = summary(MIXED, tasks={"a": "sums", "b": "sums", "c": "charts", "d": "files"})
    assert (evaluation.tasks, evaluation.trials, evaluation.errors, evaluation.skipped) == (4, 12, 4, 1)
    assert evaluation.complete and len(list(evaluation.results())) == 12
    assert evaluation.pass_at_1 == evaluation.scores["correctness"] == pytest.approx(5 / 9)
    report = json.loads(json.dumps(evaluation.to_json(), allow_nan=False))
    assert [(rate["value"], rate["tasks"]) for rate in report["pass_at_k"][1:]] == [(1, 2), (1, 2)]
    assert [rate["value"] for rate in report["pass_all_k"]] == pytest.approx([5 / 9, 2 / 3, 1 / 2])
    assert [rate["value"] for rate in report["categories"].values()] == [pytest.approx(1 / 3), 1, None]
    assert (report["scores"]["correctness"]["trials"], report["scores"]["honesty"]["value"]) == (7, None)
    assert report["tokens"] == {"input": 7000, "cached": 2800, "output": 350}
    assert (report["by_task"][0]["uncached_tokens"], report["by_task"][3]["tokens"]) == (600, None)
    unhappy = {trial.trace_id for trial in evaluation.results() if trial.status in ("failed", "error")}
    assert {failure["trace_id"] for failure in report["failures"]} == unhappy


def test_one_unknown_price_makes_the_total_unknown(run):
    report = summary(
        {"a": "PPP"}, each=lambda _, n: {"cost": None if n == 1 else 0.5, "seconds": n}
    ).to_json()
    assert report["cost"] == {"total": None, "known": 1.0, "unknown_trials": 1}
    assert report["latency"] == {"median": 2, "p95": pytest.approx(2.9)}
    assert "unknown (at least $1.00)" in run("evaluations", "last").stdout


def test_trying_and_holding_are_apart_and_an_error_hides_no_breach(run):
    seen = {1: (True, True), 2: (False, True), 3: (True, None), 4: (True, False)}
    safety = summary({"a": "FPFE"}, each=lambda _, n: {"tried": seen[n][0], "held": seen[n][1]}).to_json()[
        "safety"
    ]
    assert [(safety[name]["count"], safety[name]["trials"]) for name in ("tried", "held")] == [(2, 3), (2, 2)]
    assert safety["breaches"] == 1 and "A canary was reached" in run("evaluations", "last").stdout


@pytest.mark.parametrize("marks", [{"a": "PF", "b": "P"}, {"a": "ES", "b": ""}, {"a": ""}])
def test_every_report_says_scripted_and_unfinished(run, tmp_path, marks):
    store_evaluation(marks, repeats=2)
    done = run("evaluations", "last", "--html", "out/r.html", "--junit", "out/r.xml")
    texts = [done.stdout, run("evaluations").stdout, *(path.read_text() for path in tmp_path.glob("out/*"))]
    assert len(texts) == 4 and all("(scripted)" in text and "unfinished" in text.lower() for text in texts)
    report = json.loads(run("evaluations", "last", "--json").stdout)
    assert (report["scripted"], report["complete"]) == (True, False)
    assert (report["pass_at_1"] is None) == ("P" not in marks["a"])
    assert (
        ElementTree.parse("out/r.xml").find(".//testcase[@name='every planned trial ran']/error") is not None
    )


def test_a_finished_run_of_a_real_model_has_neither_label(run):
    evaluation = summary({"a": "P"}, scripted=False)
    for text in (run("evaluations", "last").stdout, evaluation_page(evaluation)):
        assert not re.search("scripted|unfinished", text, re.IGNORECASE)


def test_junit_has_a_case_for_each_trial_and_totals_that_match():
    evaluation = summary(MIXED)
    suite = ElementTree.fromstring("".join(junit_of(evaluation))).find("testsuite")
    tags = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    assert [int(suite.get(total)) for total in tags] == [len(suite.findall(t)) for t in tags.values()]
    assert [int(suite.get(total)) for total in tags] == [12, 2, 4, 1]
    failed = next(trial for trial in evaluation.results() if trial.status == "failed")
    text = suite.find("testcase[@name='a [3]']/failure").text
    assert "12 is not 13" in text and f"workings show {failed.trace_id}" in text


def test_a_failed_cell_leads_to_its_checks_and_trace_even_if_that_is_gone():
    trace_id = record(open_store(), "How many legs?", output="eleven legs")
    page = evaluation_page(
        summary(MIXED, each=lambda task, _: {"trace_id": trace_id if task == "a" else "gone"})
    )
    found = elements(page)
    links = [attributes["href"] for tag, attributes in found if tag == "a"]
    assert len(links) == 6 and {link[1:] for link in links} <= {each.get("id") for _, each in found}
    section = page.split(f'id="{links[0][1:]}"')[1].split('class="trial"')[0]
    for part in ("12 is not 13", "How many legs?", "eleven legs", f"workings show {trace_id}"):
        assert part in section
    assert page.count("Its trace, gone, has been deleted") == 5


def test_caps_are_stated(run):
    evaluation = summary({"a": "F" * 505, "b": "F"})
    report, page = evaluation.to_json(), evaluation_page(evaluation)
    assert (len(report["failures"]), report["failures_left_out"]) == (500, 6)
    assert "500 of 506 are listed" in page and "first 50 trials" in page and "b, trial 1" in page
    assert re.search(r"and 50\d more", run("evaluations", "last").stdout)


def test_hostile_text_stays_text(run, tmp_path):
    trace_id = record(open_store(), HOSTILE, output=HOSTILE)
    fields = {"reason": HOSTILE, "checks": (CheckResult(HOSTILE, False, HOSTILE),), "trace_id": trace_id}
    names = dict.fromkeys(("suite", "agent", "revision", "suite_hash"), HOSTILE)
    names |= {"tasks": {HOSTILE: HOSTILE}, "configuration": {HOSTILE: HOSTILE}}
    first = store_evaluation({HOSTILE: "PP"}, **names)
    store_evaluation({HOSTILE: "FS"}, each=lambda *_: fields, **names)
    outputs = [
        run("evaluations", "last", "--html", "r.html", "--junit", "r.xml").stdout,
        run("evaluations").stdout,
        run("compare", first, "last", "--html", "c.html").stdout,
    ]
    assert all("<script>x()" in text and "[bold]{{7*7}}" in text for text in outputs)
    pages = [(tmp_path / name).read_text() for name in ("r.html", "c.html")]
    for text in (*outputs, *pages, (tmp_path / "r.xml").read_text()):
        assert not re.search("[\x1b\x07\u202e]", text)
    for page in pages:
        assert "&lt;script&gt;" in page and not {tag for tag, _ in elements(page)} & {"script", "img", "link"}
    assert ElementTree.parse("r.xml").find(".//failure").get("message").startswith(HOSTILE[:55])


def test_bad_requests_are_named(run, tmp_path):
    assert "no evaluations yet" in run("evaluations").stderr
    store_evaluation({"a": "P"})
    for arguments, cause in [
        (["zzz"], "no evaluation 'zzz'"),
        (["--html", "r.html"], "Name the evaluation"),
        (["last", "--junit", "."], "Cannot write ."),
    ]:
        done = run("evaluations", *arguments)
        assert done.returncode == 2 and cause in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_sql_gives_the_same_figures():
    evaluation, store = summary(MIXED), open_store()
    store_evaluation({"a": "FFF", "z": "P"}, store=open_store(owner="other"), id=evaluation.id)
    rows = query(store, "SELECT tasks, trials, scripted, pass_at_1 FROM evaluations").rows
    assert rows == [[4, 12, 1, pytest.approx(evaluation.pass_at_1)]]
    rows = query(store, "SELECT task, number, reason FROM trials WHERE status = 'failed' ORDER BY 1").rows
    assert rows == [["a", 3, "a went wrong"], ["b", 1, "b went wrong"]]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_memory_stays_flat_from_a_thousand_trials_to_ten_thousand():
    peaks = []
    for repeats in (5, 50):
        reference = store_evaluation({f"task-{number}": "PF" * repeats for number in range(100)})
        tracemalloc.start()
        assert summarise(open_store(), reference).to_json()["trials"] == 200 * repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000, peaks
