"""The Ask page in a browser, with real sandboxes and a scripted model."""

import asyncio
import json

import httpx
from playwright.sync_api import expect
from support.browser import HOSTILE, is_inert, sign_in
from support.scripts import call, python
from support.serving import serving

from workings.models.scripted import ScriptedModel
from workings.sandbox.background import background
from workings.tools.toolbox import Toolbox

expect.set_options(timeout=30_000)

SALES = 'region,amount\nnorth,"$1,200"\nsouth,$345\n'
CHART = """\
import matplotlib.pyplot as plt
sales = load_table("sales.csv")
print("rows", len(sales))
print("total", int(sales.amount.sum()))
plt.bar(sales.region, sales.amount)
plt.savefig("chart.png")
sales.to_csv("clean.csv", index=False)
"""
ENDLESS = "import time\nprint('under' + 'way', flush=True)\ntime.sleep(50)"


def add(page, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files("input[type=file]", {"name": name, "mimeType": "text/plain", "buffer": content})
    expect(page.locator(".file", has_text=name)).to_be_visible()


def ask(page, question):
    page.fill("#question", question)
    page.press("#question", "Enter")


def open_the_gate(server):
    """Lets a cell that waits for the file `.go` end."""
    (box,) = (session.box for session in server.state.pool._sessions.values())
    asyncio.run_coroutine_threadsafe(box.write(".go", ""), background().loop).result(20)


def test_from_upload_to_evidence_through_a_reload_and_a_follow_up(page):
    wait = "import os, time\nprint('under' + 'way', flush=True)\nwhile not os.path.exists('.go'): time.sleep(.05)"
    model = ScriptedModel(
        [
            python(CHART, plan="I will add it up."),
            python(wait),
            "The total is 1,545. See [the chart](chart.png).",
            python("print(int(sales.amount.max()), load_table('more.csv').day[0].month_name())"),
            "The largest is 1,200.",
        ]
    )
    with serving(model=model) as server:
        sign_in(page, server)
        expect(page.get_by_text("None yet.")).to_be_visible()
        page.fill("#question", "What is the total?")
        add(page, "sales.csv", SALES)
        add(page, "broken.xlsx", b"PK\x03\x04 not a workbook")
        expect(page.locator(".file", has_text="broken.xlsx")).to_contain_text("could not be read")
        page.get_by_role("button", name="Remove broken.xlsx").click()
        expect(page.locator(".file")).to_have_count(1)
        page.reload()
        expect(page.locator("#question")).to_have_value("What is the total?")
        expect(page.locator(".file")).to_contain_text("2 rows, 2 columns")
        expect(page.locator(".file tr", has_text="amount")).to_contain_text("345 to 1200")
        expect(page.locator(".cleaned")).to_contain_text("removed thousands separators")
        assert not model.requests

        page.press("#question", "Enter")
        for _ in ("as it arrives", "after a reload"):
            expect(page.locator(".live .printed").last).to_contain_text("underway")
            expect(page.get_by_text("I will add it up.")).to_be_visible()
            expect(page.locator(".live .code").first).to_contain_text("plt.bar")
            expect(page.locator(".live img")).to_have_js_property("complete", True)
            assert page.locator(".live img").evaluate("image => image.naturalWidth") > 100
            page.fill("#question", "And the largest?")
            page.reload()
        open_the_gate(server)

        page.locator("a.claim", has_text="1,545").click()
        expect(page.locator(".evidence mark").first).to_contain_text("total 1545")
        expect(page.locator(".result img")).to_be_visible()
        expect(page.locator(".result .preview")).to_contain_text("north")
        with page.expect_download() as download:
            page.locator(".result a[download='chart.png']").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")
        expect(page.locator(".steps .step").first).to_be_hidden()
        expect(page.locator(".given-file")).to_contain_text("sales.csv")
        assert "broken.xlsx" not in str(model.requests[0])

        expect(page.locator("#question")).to_have_value("And the largest?")
        add(page, "more.csv", "day,n\n03/04/2024,1\n05/04/2024,2\n")
        new = page.get_by_role("region", name="Your files and question")
        new.get_by_text("Read it another way").click()
        new.get_by_label("Encoding").fill("nonsense")
        new.get_by_role("button", name="Read again").click()
        expect(page.locator("#toast")).to_contain_text("encoding takes the name of an encoding")
        new.get_by_label("Encoding").fill("")
        expect(page.locator(".file")).to_contain_text("2024-03-04 to 2024-05-04")
        new.locator("[name=day_first]").select_option(label="Day first")
        new.get_by_role("button", name="Read again").click()
        expect(page.locator(".file")).to_contain_text("2024-04-03 to 2024-04-05")
        page.press("#question", "Enter")
        expect(page.locator(".turn").nth(1).locator("a.claim.backed")).to_contain_text("1,200")
        told = str(model.requests[-1])
        assert "1200 April" in told and "variables are gone" not in told

        page.get_by_role("link", name="New question").click()
        page.get_by_role("link", name="What is the total?").click()
        page.get_by_text("Delete", exact=True).click()
        page.get_by_role("button", name="Delete for good").click()
        expect(page.get_by_text("None yet.")).to_be_visible()
        assert not server.state.store_of("local").traces.list() and not len(server.state.pool)


def test_a_question_an_approval_a_refusal_and_a_stop(page):
    sent = []

    def mail(to: str) -> str:
        """Sends a letter."""
        sent.append(to)
        return "sent"

    tools = Toolbox(rules=[{"tools": "writes", "then": "ask"}])
    tools.add(mail)
    code = f"await tools.mail(to='ann')\nawait tools.mail(to={HOSTILE!r})"
    model = ScriptedModel(
        [call("ask_user", question=f"To whom? {HOSTILE}"), python(code), "Done.", python(ENDLESS)]
    )
    with serving(model=model, tools=tools) as server:
        sign_in(page, server)
        ask(page, "Send the letters")
        expect(page.locator(".pause")).to_contain_text(f"To whom? {HOSTILE}")
        expect(page.locator("#prompt")).to_have_text("Your reply")
        ask(page, "To both")
        expect(page.locator(".pause").nth(1)).to_contain_text('"to": "ann"')
        assert "The user replied: To both" in str(model.requests[-1])
        ask(page, "ok")
        expect(page.locator("#problem")).to_contain_text("Use the buttons")
        assert sent == []

        first = page.locator(".decide [name=after]").input_value()
        page.get_by_role("button", name="Approve").dblclick()
        expect(page.locator(".pause").nth(2)).to_contain_text(HOSTILE)
        stale = httpx.post(
            page.url, data={"after": first, "decision": "yes"}, headers={"x-api-key": server.key}
        )
        assert stale.status_code == 409 and sent == ["ann"]
        page.get_by_role("button", name="Refuse").click()
        expect(page.locator(".answer")).to_contain_text("Done.")
        assert sent == ["ann"] and "A person refused" in str(model.requests[-1])

        ask(page, "Now wait")
        expect(page.locator(".printed")).to_contain_text("underway")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("[data-ending=cancelled]")).to_contain_text("Stopped")
        page.get_by_role("button", name="Ask again").click()
        expect(page.locator("[data-ending=failed]")).to_contain_text("has used all 4 of its replies")
        assert is_inert(page)


def test_a_restart_keeps_everything_and_shows_the_cut_turn(page):
    with serving(model=ScriptedModel([python("print(x := 6 * 7)"), "It is 42.", python(ENDLESS)])) as server:
        sign_in(page, server)
        add(page, "sales.csv", SALES)
        ask(page, "First")
        expect(page.locator("a.claim")).to_be_visible()
        ask(page, "Second")
        expect(page.locator(".printed")).to_contain_text("underway")
        path = page.url.removeprefix(server.url)
    expect(page.locator("#doing")).to_contain_text("keeps trying")

    model = ScriptedModel(
        [python("print(load_table('sales.csv').amount.sum(), f'x is {x}')"), "It is 1,545."]
    )
    with serving(model=model) as server:
        sign_in(page, server, path)
        expect(page.locator("a.claim.backed")).to_contain_text("42")
        expect(page.locator("[data-ending=interrupted]")).to_contain_text("The server stopped")
        page.get_by_role("button", name="Ask again").click()
        expect(page.locator("a.claim.backed").nth(1)).to_contain_text("1,545")
        assert "It is 42." in str(model.requests[0]) and "x is 42" in str(model.requests[1])


def test_scripts_stay_text_and_a_model_can_be_chosen(page, tmp_path):
    name = "<img src=x onerror=window.ran=1>.csv"
    replies = [python(f"print({HOSTILE!r})", plan=HOSTILE), python(f"print({HOSTILE!r})\n{ENDLESS}"), HOSTILE]
    for script, lines in (("one", []), ("two", replies)):
        (tmp_path / script).write_text(json.dumps(lines))
    models = tuple(f"scripted:{tmp_path / script}" for script in ("one", "two"))
    with serving(model=models[0], models=models, upload_mb=1) as server:
        sign_in(page, server)
        page.set_input_files(
            "input[type=file]", {"name": name, "mimeType": "x/y", "buffer": b"1" * (2 << 20)}
        )
        expect(page.locator(".upload")).to_contain_text(f"{name}It is larger than the limit of 1 MB")
        add(page, name, f"{HOSTILE},n\n{HOSTILE},1\nb,2\n")
        expect(page.locator(".file td").first).to_have_text(HOSTILE)
        page.get_by_label("Model").select_option(index=1)
        ask(page, HOSTILE)
        expect(page.locator(".printed").nth(1)).to_contain_text(HOSTILE)
        expect(page.locator("#turns .said", has_text=HOSTILE)).to_be_visible()
        assert is_inert(page)
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("[data-ending=cancelled]")).to_be_visible()
        page.reload()
        ask(page, "Say it")
        expect(page.locator(".answer")).to_contain_text("window.ran=1")
        expect(page.locator(".asked").first).to_have_text(HOSTILE)
        expect(page.locator(".given-file")).to_contain_text(name)
        assert is_inert(page)
        page.goto(f"{server.url}/ask")
        expect(page.locator(".threads a")).to_have_text(HOSTILE)
        assert is_inert(page)


def test_a_question_is_shown_as_prose_and_workings_open_to_the_steps_that_they_count(page):
    first = [python("a = 40"), python("b = 2"), call("ask_user", question="**Add** them?")]
    with serving(model=ScriptedModel([*first, python("print(a + b)"), "It is 42."])) as server:
        sign_in(page, server)
        page.get_by_role("textbox").fill("What do they make?")
        page.keyboard.press("Enter")
        expect(page.locator(".pause strong")).to_have_text("Add", timeout=60_000)
        page.get_by_role("textbox").fill("Yes")
        page.keyboard.press("Enter")
        page.get_by_text("Workings: 1 step").press("Enter")
        expect(page.locator(".turn").last.locator(".step:visible")).to_have_count(1)
        page.get_by_text("From before this turn (2)").press("Enter")
        expect(page.locator(".turn").last.locator(".step:visible")).to_have_count(3)
