"""The SQL box."""

import csv
import io

import httpx
from playwright.sync_api import expect
from support.browser import HOSTILE, is_inert, sign_in
from support.listed import add_run, days_ago
from support.serving import serving

from workings.store import open_store
from workings.trace import keys
from workings.trace.recorder import Recorder

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500) SELECT i FROM n"


def test_queries_run_fail_and_download(page):
    with serving() as server:
        sign_in(page, server, "/sql")
        for example in page.locator("[data-example]").all_inner_texts():
            with page.expect_navigation():
                page.get_by_role("link", name=example).click()
            expect(page.get_by_role("status")).to_have_text("0 rows")
        with Recorder(open_store()).start("agent", "agent", {keys.INPUT: f"={HOSTILE}"}) as root:
            pass

        def run(query):
            page.get_by_label("One SELECT").fill(query)
            with page.expect_navigation():
                page.get_by_label("One SELECT").press("Control+Enter")
            expect(page.get_by_label("One SELECT")).to_have_value(query)

        run(f"SELECT nothing_such FROM traces -- </textarea>{HOSTILE}")
        expect(page.get_by_role("alert")).to_contain_text("nothing_such")
        assert is_inert(page)
        run("DELETE FROM traces")
        expect(page.get_by_role("alert")).to_be_visible()
        run(COUNTING)
        expect(page.get_by_role("status")).to_have_text("1,000 rows")
        expect(page.locator(".notice")).to_contain_text("1,000")

        query = "SELECT trace_id, question, claims, -1.5 AS n FROM traces"
        run(query)
        expect(page.locator(".found td")).to_have_text([root.trace_id[:12], f"={HOSTILE}", "NULL", "-1.5"])
        expect(page.locator(".found a")).to_have_attribute("href", f"/traces/{root.trace_id}")
        assert is_inert(page)
        with page.expect_download() as saved:
            page.get_by_role("button", name="Download CSV").click()
        rows = list(csv.reader(io.StringIO(saved.value.path().read_text(encoding="utf-8-sig"))))
        assert rows[1][1:] == [f"'={HOSTILE}", "", "-1.5"]

        def downloaded(key, query):
            form = {"query": query, "csv": "1"}
            return httpx.post(
                f"{server.url}/sql", data=form, headers={"x-api-key": key}, timeout=60
            ).text.splitlines()

        assert len(downloaded(server.key, COUNTING)) == 1501
        assert (len(downloaded(server.key, query)), len(downloaded(server.other_key, query))) == (2, 1)


def test_back_brings_the_query_and_its_rows_again(page, server):
    trace_id = add_run("How much?", days_ago(1, 1))
    sign_in(page, server, "/sql")
    page.keyboard.type(query := "SELECT trace_id, question FROM traces")
    page.keyboard.press("Control+Enter")
    page.get_by_role("link", name=trace_id[:12]).press("Enter")
    expect(page.locator("h1")).to_have_text("How much?")
    page.go_back()
    expect(page.locator("#query")).to_have_value(query)
    expect(page.get_by_role("region", name="Result")).to_contain_text("How much?")
