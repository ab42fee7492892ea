"""Code mode for the list of traces, in Chromium, with a scripted model."""

import asyncio
import contextlib
import json
import re
import socketserver
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.browser import HOSTILE, is_inert, sign_in, watched_page
from support.listed import ZONE, add_week, days_ago, expect_rows
from support.serving import serving

from workings.errors import ModelError
from workings.models import ScriptedModel
from workings.server.pages import assets, scripting
from workings.store import open_store

DOCS = Path(__file__).parents[2] / "docs"
DOC = (DOCS / "reference/page-scripts.md").read_text()
YESTERDAY = re.search(r"```js\n(.*?)\n```", (DOCS / "server.md").read_text(), re.DOTALL)[1]
FAILED_YESTERDAY = ("slow failure", "middling failure", "quick failure")


@pytest.fixture
def page(browser):
    with watched_page(browser, timezone_id=ZONE) as page:
        yield page


@contextlib.contextmanager
def opened(page, replies=()):
    model = ScriptedModel(replies)
    with serving(model=model) as server:
        server.ids, server.model = add_week(), model
        sign_in(page, server, "/traces")
        page.locator("#author").click()
        yield server


def outcome(page):
    return page.locator("#outcome:not(.busy):not(:empty)").inner_text()


def ask(page, wish):
    page.get_by_label("Say what you want to see").fill(wish)
    page.get_by_role("button", name="Show me").click()


def run(page, script):
    page.locator("#script").fill(script)
    page.get_by_role("button", name="Run the script").click()
    return outcome(page)


def test_a_request_filters_and_sorts_and_can_be_undone(page):
    with opened(page, [f"Here it is:\n```js\n{YESTERDAY}\n```"]) as server:
        page.reload()  # with the script folded away, as a user finds it
        ask(page, "show yesterday's failed runs, slowest first")
        expect_rows(page, *FAILED_YESTERDAY)
        expect(page.locator("#script")).to_have_value(YESTERDAY)
        expect(page.locator("#script")).to_be_hidden()
        expect(page.locator(".asked").last).to_be_in_viewport()
        expect(page.locator("[name=sort]")).to_have_value("slowest")
        (asked,) = server.model.requests
        assert asked.messages[-1].text == "show yesterday's failed runs, slowest first"
        assert str(days_ago(0, 0).date()) in asked.messages[0].text
        page.get_by_role("button", name="Undo").click()
        expect_rows(page, *server.ids)
        page.go_forward()
        expect_rows(page, *FAILED_YESTERDAY)


def test_the_model_gets_one_retry_and_no_stored_text(page):
    leaky = "throw new Error('about ' + page.rows[0].question + page.rows[0].model)"
    replies = [
        leaky,
        YESTERDAY,
        "page.sort('best')",
        "page.today(); nonsense()",
        ModelError("No credit."),
        "",
    ]
    with opened(page, replies) as server:
        ask(page, "one")
        expect_rows(page, *FAILED_YESTERDAY)
        ask(page, "two")
        assert "nonsense is not defined" in outcome(page)
        expect_rows(page, *FAILED_YESTERDAY)
        corrections = [request.messages[-1].text for request in server.model.requests[1::2]]
        assert len(corrections) == 2 and "Error: about" in corrections[0] and '"best"' in corrections[1]
        assert not re.search("failure|acme", repr(server.model.requests))
        for words in ("No credit.", "wrote no script"):
            ask(page, "three")
            assert words in outcome(page)


def test_stop_cancels_the_model(page):
    started, cancelled = threading.Event(), threading.Event()

    async def never(request):
        started.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    with opened(page, never):
        ask(page, "anything")
        assert started.wait(30)
        page.get_by_role("button", name="Stop").click()
        assert cancelled.wait(30) and "Stopped" in outcome(page)


def test_the_api_is_as_the_model_and_the_manual_are_told(page):
    assert re.findall(r"^\| `(.*?)` \| (.*) \|$", DOC, re.MULTILINE) == list(scripting.API.items())
    with opened(page) as server:
        names = [re.match(r"page\.(\w+)", call)[1] for call in scripting.API]
        assert json.loads(run(page, "page.say(Object.keys(page))")) == names
        row = re.search(r"\{(.*)\}", scripting.API["page.rows"])[1].split(", ")
        assert sorted(json.loads(run(page, "console.log(Object.keys(page.rows[0]))"))) == sorted(row)
        for example in reversed(scripting._EXAMPLES.values()):
            assert "failed" not in run(page, example)

        day = days_ago(2, 0).date()
        for script, expected in {
            "page.today()": ["today's failure"],
            f"page.between('{day}', '{day}')": ["old failure"],
            "page.last(1, 'week').filter({text: 'answer'})": ["flagged answer"],
            "page.filter({model: 'LARGE'})": ["slow failure"],
            "page.filter({flagged: false})": ["clean answer"],
            "page.filter({minCost: 0.1, maxCost: 1, minSeconds: 1, maxSeconds: 3})": ["quick failure"],
            "page.sort('costliest').selectFirst(2).onlySelected()": ["flagged answer", "quick failure"],
        }.items():
            run(page, f"page.reset(); {script}")
            expect_rows(page, *expected)
        said = run(
            page, "page.select([page.rows[1].id]).filter({maxCost: 3}).say([page.selected, page.filters])"
        )
        assert json.loads(said) == [[server.ids["quick failure"]], {"maxCost": 3}]
        expect(page.get_by_label("Select quick failure")).to_be_checked()
        assert run(page, f"page.say({HOSTILE!r})") == HOSTILE and is_inert(page)


def test_a_script_that_does_not_finish_well_changes_nothing(page):
    def forged(**changes):
        state = {"fields": {}, "selected": [], "first": None, "said": ""} | changes
        return f"JSON.stringify = () => {json.dumps(json.dumps(state))}"

    with opened(page) as server:
        for script, words in {
            "while (true) {}": "stopped after 2 seconds",
            "page.rows": "Read it first",
            "page.filter({model: 'acme'})": "More than one model",
            "page.filter({minCost: 2, maxCost: 1})": "ends before it starts",
            "page.between('2025-02-30')": "YYYY-MM-DD",
            "page.say('x'.repeat(1e6))": "too large",
            "page.select(Array.from({length: 101}, (_, n) => `${n}`))": "At most 100",
            "for (let n = 0; n < 1000; n++) postMessage(n)": "postMessage is not defined",
            "JSON.stringify = () => ({})": "not a state",
            "JSON.stringify = () => '{'": "not a state",
            forged(fields={"key": "x"}): "not a state",
            forged(selected=[{}]): "not a state",
            forged(fields={"status": HOSTILE}): "There is no status",
        }.items():
            assert words in run(page, f"page.today(); {script}"), script
            assert page.url == f"{server.url}/traces" and is_inert(page)
        run(page, YESTERDAY)
        expect_rows(page, *FAILED_YESTERDAY)
        for _ in range(100):
            if page.workers:
                page.wait_for_timeout(100)
        assert not page.workers


@contextlib.contextmanager
def listener():
    """Gives its address, and the paths that it was asked for."""
    paths = set()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            paths.update(self.rfile.readline().decode().split()[1:2])

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", paths
        finally:
            server.shutdown()


WAYS_OUT = {
    "fetch": "await fetch(url, {mode: 'no-cors'})",
    "xhr": "const x = new XMLHttpRequest(); x.open('GET', url, false); x.send()",
    "socket": "await new Promise((end) => (new WebSocket(url.replace('http', 'ws')).onerror = end))",
    "events": "const e = new EventSource(url); await new Promise((end) => (e.onerror = end)); e.close()",
    "scripts": "importScripts(url)",
    "import": "await import(url)",
    "font": "await new FontFace('f', `url(${url})`).load()",
    "nested": """await new Promise((end) => {
        const w = new Worker(URL.createObjectURL(new Blob([`importScripts('${url}')`])));
        w.onerror = (event) => end(event.preventDefault());
    })""",
}
POST = "await fetch('/traces/script', {method: 'POST', body: new URLSearchParams('wish=a&today=2025-01-01')})"


@pytest.mark.parametrize(
    ("policy", "stripped", "arriving"),
    [(True, True, []), (True, False, []), (False, True, ["import"]), (False, False, [*WAYS_OUT, "post"])],
    ids=["as served", "the policy alone", "without the policy", "without either guard"],
)
def test_no_request_leaves_the_worker(page, monkeypatch, policy, stripped, arriving):
    if not policy:
        monkeypatch.setattr(assets, "_WORKER_POLICY", "base-uri 'none'")
    if not stripped:
        unstrip(monkeypatch)
    with listener() as (address, paths), opened(page, ["page.today()"]) as server:
        before = open_store().traces.list()
        for name, way in (WAYS_OUT | {"post": POST}).items():
            script = f"const url = 'http://{address}/{name}'; try {{ {way} }} catch {{}} page.say('tried')"
            assert run(page, script) == "tried", name
        assert paths | ({"/post"} if server.model.requests else set()) == {f"/{name}" for name in arriving}
        assert open_store().traces.list() == before
    page.problems[:] = [problem for problem in page.problems if "Content Security Policy" not in problem]


def unstrip(monkeypatch):
    served, source = assets._asset, assets._assets()["worker.js"]
    changed = source.replace(b"leaveOnlyTheLanguage();", b""), '"unstripped"'
    monkeypatch.setattr(assets, "_asset", lambda name: changed if name == "worker.js" else served(name))


def test_a_script_reaches_no_storage_and_no_other_tab(page, monkeypatch):
    script = """
        const reached = [];
        const ways = {
          database: () => new Promise((end) => (indexedDB.open("canary").onsuccess = end)),
          cache: () => caches.open("canary"),
          files: () => navigator.storage.getDirectory(),
          channel: () => new BroadcastChannel("canary").postMessage(1),
        };
        for (const [name, way] of Object.entries(ways)) try { await way(); reached.push(name); } catch {}
        page.say(reached);
    """
    inherited = """
        const names = [];
        for (let o = Object.getPrototypeOf(globalThis); o !== Object.prototype; o = Object.getPrototypeOf(o))
          names.push(...Object.getOwnPropertyNames(o).filter((name) => typeof globalThis[name] !== "number"));
        page.say(names.length);
    """
    stored = "async () => [(await indexedDB.databases()).length, (await caches.keys()).length]"
    with opened(page):
        assert (run(page, script), run(page, inherited), page.evaluate(stored)) == ("[]", "0", [0, 0])
        unstrip(monkeypatch)
        assert json.loads(run(page, script)) == ["database", "cache", "files", "channel"]
        assert run(page, inherited) != "0" and page.evaluate(stored) == [1, 1]
