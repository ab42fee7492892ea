"""Dropping in runs that were recorded elsewhere."""

import gzip
import io
import json
import re
import zipfile

import httpx
import pytest
from playwright.sync_api import expect
from support.browser import HOSTILE, is_inert, sign_in
from support.serving import serving

from workings.store import open_store

SLOW = {"timeout": 30_000}


def record(question, answer="It is 42."):
    return json.dumps(
        {"question": question, "steps": [{"code": "print(6 * 7)", "output": "42"}], "answer": answer}
    )


def test_files_that_are_dropped_one_by_one_all_arrive(page):
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "run.json"));
        document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with serving() as server:
        sign_in(page, server)
        page.goto(f"{server.url}/import")
        for question in ("First?", "Second?"):
            page.evaluate(drop, record(question))
        page.get_by_role("button", name="Import and audit").click()
        expect(page.get_by_role("heading", name="Imported 2 runs")).to_be_visible(**SLOW)
        page.goto(f"{server.url}/import")
        page.evaluate(drop, record("Third?"))
        page.get_by_role("button", name="Clear the files").click()
        assert page.evaluate("document.querySelector('[type=file]').files.length") == 0


def test_files_are_audited_and_bad_records_are_named(page):
    lines = "\n".join([record("Sound?"), '{"broken": ', record(HOSTILE, "It is 9,731.")])
    files = [
        {"name": f"{HOSTILE}.jsonl", "mimeType": "text/plain", "buffer": lines.encode()},
        {
            "name": "more.json.gz",
            "mimeType": "application/gzip",
            "buffer": gzip.compress(record("Packed?").encode()),
        },
    ]
    with serving() as server:
        for heading in ("Imported 3 runs", "Imported 0 runs"):
            sign_in(page, server, "/import")
            page.get_by_label("Drop files").set_input_files(files)
            page.get_by_label("A tag").fill("theirs")
            page.get_by_role("button", name="Import and audit").click()
            expect(page.locator("h1")).to_have_text(heading, **SLOW)
            page.reload()
            expect(page.locator(".problems")).to_contain_text(
                f"{HOSTILE}.jsonl, line 2: it is not valid JSON"
            )
            expect(page.locator("tbody tr").first).to_contain_text("1 of 1 flagged")
            expect(page.locator("tbody a").first).to_have_text(HOSTILE)
            assert is_inert(page)
            assert [run.tags for run in open_store().traces.list()] == [("theirs",)] * 3
        assert httpx.get(page.url, headers={"x-api-key": server.other_key}).status_code == 404


def test_pasted_text_is_kept_until_it_is_a_run(page):
    with serving(upload_mb=1) as server:
        sign_in(page, server, "/import")
        button, box = page.get_by_role("button", name="Import and audit"), page.get_by_label("Or paste a run")
        page.get_by_label("Drop files").set_input_files(
            {"name": "big", "mimeType": "", "buffer": b" " * (2 << 20)}
        )
        button.click()
        expect(page.get_by_role("alert")).to_contain_text("limit of 1 MB")
        page.reload()
        button.click()
        expect(page.get_by_role("alert")).to_contain_text("Choose a file")
        box.fill(f"</textarea>{HOSTILE}")
        button.click()
        expect(page.get_by_role("alert")).to_contain_text("The pasted text, line 1")
        expect(box).to_have_value(f"</textarea>{HOSTILE}")
        assert is_inert(page)

        box.fill(record("One?"))
        button.click()
        expect(page.locator("h1")).to_have_text("One?", **SLOW)
        expect(page.locator(".claim.backed")).to_contain_text("42")
        expect(page.locator("#rows")).to_contain_text("has no times")
        facts = dict(
            zip(*(page.locator(f"#about {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True)
        )
        assert (facts["Tokens"], facts["Cost"], facts["Time"]) == ("not recorded", "unknown", "not recorded")


def test_a_zip_is_named_as_one_and_is_not_read_in_part(client):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("runs.jsonl", "\n".join(map(record, "abc")))
    reply = client.post("/import", files={"files": ("runs.zip", content.getvalue())})
    assert reply.status_code == 400 and "runs.zip: it is a zip archive" in reply.text
    assert not open_store().traces.list()


def imported(page, server, text, tag=""):
    sign_in(page, server, "/import")
    page.get_by_label("Or paste a run").fill(text)
    page.get_by_label("A tag").fill(tag)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(
    ("start", "between", "end", "line"),
    [("[", ",\n", "", 4), ("[", ",\n ", "\n]", 4), ("[\n  ", ",\n  ", "\n]\n", 5), ("[", ", ", "", 1)],
)
def test_a_list_with_an_item_cut_short_gives_the_others(page, server, start, between, end, line):
    items = [record(f"Run {n}?") for n in range(4)]
    imported(page, server, start + between.join(items)[:-8] + end)
    expect(page.locator("h1")).to_have_text("Imported 3 runs")
    expect(page.locator(".problems li")).to_have_text([re.compile(f", line {line}: it is not valid JSON")])


def test_a_known_run_gets_its_new_tag(page, server):
    imported(page, server, record("Run 1?"), "first")
    expect(page.locator("h1")).to_have_text("Run 1?")
    imported(page, server, record("Run 1?"), "second")
    expect(page.locator(".key-facts")).to_contain_text("1 of those got the new tag")
    (run,) = open_store().traces.list(tags=["second"])
    assert (run.tags, run.steps, run.claims) == (("first", "second"), 1, 1)


def test_a_large_import_lists_its_flagged_runs_and_leads_to_the_rest(page, server, monkeypatch):
    monkeypatch.setattr("workings.server.pages.importing._RUNS_LISTED", 2)
    runs = [record(f"Run {n}?", "It is 42." if n < 4 else "It is 777.") for n in range(7)]
    imported(page, server, "\n".join(runs))
    expect(page.locator("tbody .flagged")).to_have_count(2)
    page.get_by_role("link", name="all flagged runs").press("Enter")
    expect(page.locator(".asked")).to_have_count(3)
