import html
import json
import re

import httpx2
from playwright.sync_api import expect
from support.browser import HOSTILE, is_inert, sign_in, watched_page
from support.listed import ZONE, add_run, add_week, days_ago, expect_rows

from workings.store import open_store


def get(server, query="", key=None, path="/traces"):
    headers = {"x-api-key": key or server.key}
    return httpx2.get(f"{server.url}{path}?{query}", headers=headers, trust_env=False)


def first_words(response):
    found = re.findall(r'<a href="/traces/\w+">([^ <]*)', response.text)
    return " ".join(map(html.unescape, found))


def test_the_address_filters_and_sorts(server):
    ids = add_week()
    yesterday = days_ago(1, 0).date()
    for query, expected in {
        "": "today's quick slow flagged middling old clean",
        "q=ANSWER&sort=oldest": "clean flagged",
        f"q={ids['old failure'][:8]}": "old",
        "flagged=yes": "flagged",
        "flagged=no": "clean",
        "tag=nightly": "flagged",
        "model=acme:small": "today's quick",
        "min_cost=$0.02&max_cost=0.5&sort=costliest": "quick clean slow",
        "min_seconds=9&max_seconds=70&sort=slowest": "flagged slow middling",
        f"when=today&tz={ZONE}": "today's",
        "when=yesterday&status=failed&tz=%2B14:00": "quick slow middling",
        "when=7d&q=answer": "flagged",
        f"since={yesterday}&until={yesterday}T12:00&tz={ZONE}": "flagged middling",
        f"only=selected&pick={ids['old failure']}": "old",
    }.items():
        assert first_words(get(server, query)) == expected, query
    assert "No run matches" in get(server, "q=zebra").text
    assert "taken as UTC" in get(server, "when=today&tz=../../nowhere").text

    theirs = get(server, key=server.other_key).text
    assert "No runs yet" in theirs and "acme" not in theirs
    picked = f"pick={ids['old failure']}"
    assert first_words(get(server, f"only=selected&{picked}", server.other_key)) == ""
    assert get(server, picked, server.other_key, "/traces/download").status_code == 404
    assert "old failure" in get(server, f"{picked}&format=otlp", path="/traces/download").text


def test_a_mistake_is_named_beside_the_form(server):
    add_week()
    for query, words in {
        "min_cost=lots": "must be a number",
        "max_seconds=nan": "must be a number",
        "min_seconds=1e300": "must be a number",
        "min_cost=2&max_cost=1": "ends before it starts",
        "since=2025-02-30": "The start must be",
        "when=soon": "other than today",
        "status=lost": "There is no status",
        "sort=best": "There is no order",
        "flagged=maybe": "yes or no",
        "after=gone": "no longer stored",
        f"tag={'x' * 201}": "200 characters",
        "&".join(f"pick={n}" for n in range(101)): "At most 100",
    }.items():
        response = get(server, f"q=kept&{query}")
        assert response.status_code == 400 and words in response.text and 'value="kept"' in response.text, (
            query
        )
    assert "No run matches" in get(server, "q=%00%ff&since=0001-01-01&until=9999-12-31&tz=%00").text


def test_filtering_paging_and_selecting_in_a_browser(browser, server):
    add_week()
    for n in range(55):
        add_run(f"filler {n}", days_ago(20 + n, 0))
    with watched_page(browser, timezone_id=ZONE) as page:
        sign_in(page, server, "/traces")
        page.get_by_label("Select slow failure").check()
        page.get_by_role("link", name="Next page").click()
        expect_rows(page, *(f"filler {n}" for n in range(43, 55)))
        page.get_by_label("Select filler 54").check()
        page.reload()
        page.get_by_role("button", name="Show only these").click()
        expect_rows(page, "slow failure", "filler 54")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download as ATIF").click()
        runs = [json.loads(line) for line in download.value.path().read_text().splitlines()]
        assert [run["steps"][0]["message"] for run in runs] == ["slow failure", "filler 54"]

        page.get_by_role("link", name="Unselect").click()
        expect(page.locator("#selection")).to_be_hidden()
        page.select_option("[name=when]", "yesterday")
        expect_rows(page, "quick failure", "slow failure", "flagged answer", "middling failure")
        page.fill("[name=q]", "answer")
        page.keyboard.press("Enter")
        expect_rows(page, "flagged answer")
        expect(page.locator("[name=q]")).to_be_focused()
        page.go_back()
        expect(page.locator("[name=q]")).to_have_value("")
        page.goto(f"{server.url}/traces?when=yesterday&status=failed")
        expect_rows(page, "quick failure", "slow failure", "middling failure")


def test_the_forms_work_without_javascript(browser, server):
    add_week()
    with watched_page(browser, java_script_enabled=False) as page:
        sign_in(page, server, "/traces")
        expect(page.locator("#code-mode")).to_be_hidden()
        page.select_option("[name=flagged]", "yes")
        page.get_by_role("button", name="Apply").click()
        expect_rows(page, "flagged answer")
        page.get_by_label("Select flagged answer").check()
        page.get_by_role("button", name="Show only these").click()
        expect(page.get_by_text("1 selected run")).to_be_visible()


def test_text_stays_text_and_fits_a_narrow_screen(page, server):
    hostile = f"'\">{HOSTILE}"
    add_run(hostile + "x" * 300, days_ago(1, 0), model=hostile, status=HOSTILE[:12], tags=[hostile])
    page.set_viewport_size({"width": 380, "height": 800})
    sign_in(page, server, "/traces")
    page.locator("a.tag").click()
    expect(page.locator("[name=tag]")).to_have_value(hostile)
    page.fill("[name=q]", hostile)
    page.select_option("[name=model]", hostile)
    page.wait_for_url(re.compile("model="))
    expect(page.locator(".asked")).to_contain_text(hostile)
    expect(page.locator(".model")).to_have_text(hostile)
    assert is_inert(page) and page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_search_reads_whole_questions_and_gives_its_count(page, server, monkeypatch):
    for n in range(60):
        add_run("Some context. " * 50 + ("Any zebras?" if n < 55 else "Any lions?"), days_ago(1, n / 10))
    sign_in(page, server, "/traces")
    page.get_by_role("searchbox").fill("zebra")
    page.keyboard.press("Enter")
    expect(page.locator(".narrowed")).to_contain_text("55 matching runs")
    page.get_by_role("link", name="Next page").press("Enter")
    expect(page.locator(".asked")).to_have_count(5)
    expect(page.locator(".narrowed")).to_contain_text("55 matching runs")


def test_a_selection_outlasts_a_deletion_and_an_empty_list(page, server):
    ids = list(add_week().values())[:6]
    sign_in(page, server, "/traces")
    for trace_id in ids:
        page.locator(f"[type=checkbox][value='{trace_id}']").press("Space")
    open_store().deletion.delete(ids[:1])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as ATIF").press("Enter")
    assert len(download.value.path().read_text().splitlines()) == 5
    page.get_by_role("searchbox").fill("zebra")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No run matches")).to_be_visible()
    expect(page.get_by_text("1 of the selected runs is no longer stored")).to_be_visible()
    expect(page.locator("#selection")).to_be_visible()
    expect(page.locator("#count")).to_have_text("5 selected")
