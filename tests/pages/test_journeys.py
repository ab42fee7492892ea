"""Whole journeys through the pages, with a real server, sandbox and browser. Every model is scripted."""

import contextlib
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from support.browser import sign_in
from support.model_servers import ModelServer, Turn
from support.scripts import ANIMALS, call, python, run_here
from support.serving import eventually, serving

from workings.errors import ModelError
from workings.models.scripted import ScriptedModel
from workings.settings import load_settings
from workings.tools.toolbox import Toolbox

expect.set_options(timeout=30_000)

POST_OFFICE = '''\
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("post")

@server.tool()
def mail(to: str) -> str:
    """Sends a letter."""
    with open(sys.argv[1], "a") as outbox:
        print(to, file=outbox)
    return "sent"

server.run()
'''
OUTAGE = ModelError("The scripted model is down.")
PRODUCTS = {"six": (6, 7), "seven": (7, 8), "eight": (8, 9)}


@pytest.fixture
def post(tmp_path):
    """A real MCP server whose writes need approval, and a function that lists what it has sent."""
    outbox = tmp_path / "outbox"
    outbox.touch()
    with contextlib.closing(Toolbox(rules=[{"tools": "writes", "then": "ask"}])) as tools:
        tools.add_mcp("post", command=sys.executable, args=["-c", POST_OFFICE, str(outbox)])
        yield tools, lambda: outbox.read_text().split()


@pytest.fixture
def suite(tmp_path):
    tasks = [
        {"id": name, "question": f"What is {a} * {b}?", "checks": [{"number": a * b}]}
        for name, (a, b) in PRODUCTS.items()
    ]
    (path := tmp_path / "products.yaml").write_text(json.dumps({"name": "products", "tasks": tasks}))
    return path


@pytest.fixture
def evaluate(suite, monkeypatch, capsys):
    """Runs `workings eval` on the suite. In a thread, since Playwright has this one's event loop."""

    def run(*flags):
        command = [sys.executable, "-m", "workings", "eval", str(suite), "--concurrency=1", *flags]
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(run_here, monkeypatch, capsys, command).result()

    return run


def mailing(name):
    return python(f"print(await tools.mail(to={name!r}))")


def press(page, name):
    page.get_by_role("button", name=name).click()


def submit(page, name):
    with page.expect_navigation():
        press(page, name)


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def go_to(page, section):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def shows(page, *texts):
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text, use_inner_text=True)


def say(page, prompt, text):
    box = page.get_by_role("textbox", name=prompt)
    box.fill(text)
    box.press("Enter")


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def has_cells(table_row, *texts):
    for text in texts:
        expect(table_row.get_by_role("cell", name=text, exact=True)).to_be_visible()


def facts(within, *names):
    terms = (within.get_by_role("term").filter(has_text=re.compile(f"^{name}$")) for name in names)
    return [" ".join(term.locator("xpath=following-sibling::dd[1]").inner_text().split()) for term in terms]


def dots(page, plot):
    """What each says when it is pointed at, and how far along the axis it is."""
    circles = page.get_by_role("img", name=plot).locator("circle").all()
    return {circle.text_content(): float(circle.get_attribute("cx").rstrip("%")) for circle in circles}


def test_an_mcp_write_happens_once_if_approved_and_never_if_refused(page, post):
    tools, sent = post
    model = ScriptedModel([mailing("ann"), "Ann has her letter.", mailing("bob"), "Bob gets none."])
    with serving(model=model, tools=tools) as server:
        sign_in(page, server)
        say(page, "Ask a question", "Write to Ann")
        expect(page.get_by_role("button", name="Approve")).to_be_visible()
        shows(page, '"to": "ann"')
        assert sent() == []
        press(page, "Approve")
        shows(page, "Ann has her letter.")
        assert sent() == ["ann"]

        say(page, "Ask a follow-up", "Write to Bob")
        shows(page, '"to": "bob"')
        press(page, "Refuse")
        shows(page, "Bob gets none.")
        page.reload()
        expect(page.get_by_role("button", name=re.compile("Approve|Refuse|Ask again"))).to_have_count(0)
        assert sent() == ["ann"] and "A person refused" in model.requests[-1].messages[-1].text


@pytest.mark.parametrize("reply", [None, "Yes"], ids=["after the approval", "after a typed yes"])
def test_asking_again_after_the_model_fails_does_not_repeat_the_write(page, post, reply):
    tools, sent = post
    questions = [call("ask_user", question="Is that all?")] if reply else []
    model = ScriptedModel([mailing("ann"), *questions, OUTAGE, "Ann has her letter."])
    with serving(model=model, tools=tools) as server:
        sign_in(page, server)
        say(page, "Ask a question", "Write to Ann")
        press(page, "Approve")
        if reply:
            shows(page, "Is that all?")
            say(page, "Your reply", reply)
        shows(page, "The run failed", str(OUTAGE), "Ask again if the cause has passed")
        assert sent() == ["ann"]
        press(page, "Ask again")
        shows(page, "Ann has her letter.")
        expect(page.get_by_role("button", name="Ask again")).to_have_count(0)
        told = [message.text for message in model.requests[-1].messages]
        assert "<output>\nsent\n</output>" in told and told[-1] == (reply or "Write to Ann")
        assert sent() == ["ann"]


def test_an_approval_does_not_cover_the_same_write_after_asking_again(page, post):
    tools, sent = post
    model = ScriptedModel([mailing("ann"), OUTAGE, mailing("ann"), "Ann has her letter."])
    with serving(model=model, tools=tools) as server:
        sign_in(page, server)
        say(page, "Ask a question", "Write to Ann")
        for button in ("Approve", "Ask again", "Refuse"):
            press(page, button)
        shows(page, "Ann has her letter.")
        assert sent() == ["ann"]


def test_costs_are_list_prices_and_a_cap_leaves_an_evaluation_unfinished(page, server, evaluate, monkeypatch):
    """A scripted server on loopback answers under the names of two priced models.

    A trial is two calls of 600 fresh, 400 cached and 50 output tokens. At $2.50, $1.25 and $10 a million
    that is $0.005, and at $0.15, $0.075 and $0.60 it is $0.0003.
    """
    large, small = "openai:gpt-4o", "openai:gpt-4o-mini"
    large_name = re.compile(r"products: gpt-4o(?!-)")
    with ModelServer() as provider:
        provider.stand_in_for_providers(monkeypatch)
        for a, b in [*PRODUCTS.values()] * 2:
            code = json.dumps({"code": f"print({a} * {b})"})
            provider.will(Turn(calls=[("python", code)]), Turn(f"It is {a * b}."))
        assert evaluate("--model", small).returncode == 0
        for _ in ("it stops", "the same cap buys no more"):
            capped = evaluate("--model", large, "--cost-cap=0.009")
            assert (capped.returncode, len(provider.requests)) == (2, 6 + 4)
            assert "the cap on cost ($0.009) is reached. Raise it" in capped.stderr

        sign_in(page, server)
        go_to(page, "Evaluations")
        has_cells(row(page, "gpt-4o-mini"), "$0.0009", "finished")
        has_cells(row(page, large_name), "$0.0100", "unfinished, 2 of 3")
        assert dots(page, "products: success against cost") == {
            "1. gpt-4o: 100% (34.2% to 100%), $0.0050": 83.33,
            "2. gpt-4o-mini: 100% (43.9% to 100%), $0.0003": 5,
        }
        follow(page, large_name)
        shows(page, "It stopped early", "Unfinished: 2 of 3 planned trials")
        assert facts(page, "Tokens", "Cost") == ["4,000 in (1,600 cached), 200 out", "$0.0100"]
        assert dots(page, "Pass rate against cost") == {
            "six: 1 of 1 passed, $0.0050": 83.33,
            "seven: 1 of 1 passed, $0.0050": 83.33,
        }

        assert evaluate("--model", large, "--cost-cap=1").returncode == 0
        assert len(provider.requests) == 6 + 6
    page.reload()
    expect(page.get_by_text(re.compile("stopped early|Unfinished"))).to_have_count(0)
    assert facts(page, "Tokens", "Cost") == ["6,000 in (2,400 cached), 300 out", "$0.0150"]
    follow(page, "eight, trial 1: passed")
    assert facts(page, "Cost") == ["$0.0050"]
    go_to(page, "Evaluations")
    has_cells(row(page, large_name), "$0.0150", "finished")


def test_another_server_is_evaluated_and_compared(page, server, evaluate, tmp_path, monkeypatch):
    def multiply(request):
        last = request.messages[-1]
        if last.role == "tool":
            return f"It is {last.text.splitlines()[1]}."
        product = re.search(r"\d \* \d", last.text)[0]
        return python(f"print({slips.get(product, product)})")

    slips = {}
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("WORKINGS_HOME", str(tmp_path / "theirs"))
        settings = load_settings()
    with serving(model=ScriptedModel(multiply), settings=settings) as theirs:
        monkeypatch.setenv("WORKINGS_AGENT_KEY", theirs.key)
        assert evaluate(f"--agent={theirs.url}/v1", "--model=scripted-old").returncode == 0
        slips["7 * 8"] = "7 + 8"
        assert evaluate(f"--agent={theirs.url}/v1", "--model=scripted-new").returncode == 0

    sign_in(page, server)
    go_to(page, "Evaluations")
    has_cells(row(page, "scripted-old"), "100% 43.9% to 100%", "unknown", "finished")
    has_cells(row(page, "scripted-new"), "66.7% 20.8% to 93.9%", "unknown", "finished")
    follow(page, f"products: scripted-new at {theirs.url.removeprefix('http://')}")
    shows(page, "2 passed, 1 failed; outside the rates: 0 errors, 0 skipped")
    assert facts(page, "Question", "Answer", "Cost") == ["What is 7 * 8?", "It is 15.", "unknown"]

    follow(page, "seven, trial 1: failed")
    expect(page.get_by_role("heading", level=1)).to_have_text("What is 7 * 8?")
    expect(page.get_by_role("region", name="The trial's result")).to_contain_text("failed: Expected 56")
    shows(page, "It is 15.", "1 backed by a step", "print(7 + 8)")
    assert facts(page, "Model", "Steps") == ["scripted", "1"]

    go_to(page, "Evaluations")
    page.get_by_label("A: number 2").check()
    page.get_by_label("B: number 1").check()
    submit(page, "Compare A with B")
    shows(page, "Inconclusive: B's success fell by more than 5 points, which may be chance")
    success = row(page, re.compile(r"^\s*success"))
    has_cells(success, "100%", "66.7%")
    expect(success).to_contain_text("-33.3 pts")
    follow(page, "Both side by side")
    expect(page.get_by_label("Run A")).to_contain_text("It is 56.")
    expect(page.get_by_label("Run B")).to_contain_text("It is 15.")


def test_every_page_works_on_postgres(on_servers, postgres, database_url, page, evaluate):
    weigh, count, where = "What do the animals weigh?", "How many Zebras are there?", "Where do zebras live?"
    code = python("print(load_table('animals.csv').weight.sum())")
    guess = "There are 4,321 of them."  # said twice, since the audit sends it back
    model = ScriptedModel([code, "They weigh 616.75 in all.", guess, guess, OUTAGE])

    def lists(*questions):
        expect(page.get_by_role("table").get_by_role("link", name="?")).to_have_text(questions)

    def query(text):
        go_to(page, "SQL")
        page.get_by_label("One SELECT").fill(text)
        with page.expect_navigation():
            page.get_by_label("One SELECT").press("Control+Enter")
        return [
            cell.strip() for cell in page.get_by_role("table").first.get_by_role("cell").all_inner_texts()
        ]

    def totals():
        eventually(lambda: go_to(page, "Overview") or not page.get_by_text("Not counted yet").count())
        return facts(page, "Runs", "Flagged", "Failed")

    with serving(model=model) as server:
        sign_in(page, server)
        animals = {"name": "animals.csv", "mimeType": "text/csv", "buffer": ANIMALS.encode()}
        page.get_by_label("Drop files").set_input_files(animals)
        shows(page, "3 rows, 3 columns")
        for question, ending in (
            (weigh, "1 backed by a step"),
            (count, "1 flagged"),
            (where, "The run failed"),
        ):
            say(page, "Ask a question", question)
            shows(page, ending)
            go_to(page, "Ask")

        go_to(page, "Traces")
        lists(where, count, weigh)
        assert postgres.run("SELECT count(*) FROM traces", database_url) == [(3,)]
        page.get_by_role("searchbox").fill("ZEBRAS")
        page.get_by_role("searchbox").press("Enter")
        lists(where, count)
        page.get_by_role("combobox", name="Status").select_option(label="Failed")
        press(page, "Apply")
        lists(where)
        go_to(page, "Traces")
        follow(page, weigh)
        shows(page, "They weigh 616.75 in all.", "1 backed by a step")
        assert facts(page, "Model calls", "Steps", "Inputs") == ["2", "1", "animals.csv"]

        go_to(page, "Review")
        shows(page, "“4,321” is unsupported", "Open 1")
        page.get_by_role("textbox", name="Note").fill("Made up")
        page.wait_for_selector("body[data-ready]")
        submit(page, "Confirm")
        shows(page, "No open flags")
        follow(page, "Confirmed 1")
        expect(page.get_by_role("list", name="Decisions so far")).to_contain_text("Made up")

        assert totals() == ["3", "33.3% 1 of 3", "33.3% 1 of 3"]
        found = query("SELECT question, status FROM traces ORDER BY question")
        assert found == [count, "answered", weigh, "answered", where, "failed"]

        go_to(page, "Traces")
        follow(page, "Audit someone else's run")
        run = {"question": "Six sevens?", "steps": [{"code": "print(6 * 7)", "output": "42"}], "answer": "42"}
        page.get_by_label("Or paste a run").fill(json.dumps(run))
        press(page, "Import and audit")
        expect(page.get_by_role("heading", level=1)).to_have_text("Six sevens?")
        shows(page, "1 backed by a step")

        go_to(page, "Traces")
        follow(page, count)
        follow(page, "Delete")
        submit(page, "Delete for good")
        lists("Six sevens?", where, weigh)
        assert query("SELECT count(*) FROM traces") == ["3"]
        assert totals() == ["3", "0% 0 of 3", "33.3% 1 of 3"]
        go_to(page, "Review")
        shows(page, "Open 0", "Confirmed 0")

        assert evaluate("--model=null").returncode == 0
        go_to(page, "Evaluations")
        has_cells(row(page, "products: null (scripted)"), "0% 0% to 56.1%", "finished")
        follow(page, "products: null (scripted)")
        shows(page, "0 passed, 3 failed")
        follow(page, "six, trial 1: failed")
        expect(page.get_by_role("heading", level=1)).to_have_text("What is 6 * 7?")
