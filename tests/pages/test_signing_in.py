import time

import httpx2 as httpx
import pytest
from support.browser import sign_in
from support.serving import serving

from workings.models.scripted import ScriptedModel
from workings.server import keys

HTML = {"accept": "text/html"}


def browser_of(server, key):
    client = httpx.Client(base_url=server.url, headers=HTML, trust_env=False)
    reply = client.get("/", params={"key": key})
    assert (reply.status_code, reply.headers["location"]) == (303, "/ask")
    return client


def test_a_key_is_swapped_for_a_cookie_that_opens_pages_alone(server):
    reply = httpx.get(f"{server.url}/?key={server.key}")
    cookie = reply.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and server.key not in cookie
    client = browser_of(server, server.key)
    page = client.get("/traces")
    assert page.status_code == 200
    assert "unsafe" not in page.headers["content-security-policy"]
    for path in ("/api/traces", "/v1/files", "/metrics"):
        assert client.get(path).status_code == 401


def test_the_printed_link_is_no_api_key_and_its_cookie_outlives_the_server():
    with serving() as first:
        link_key = first.state.keys.link_key
        (session,) = browser_of(first, link_key).cookies.values()
        assert httpx.get(f"{first.url}/api/traces", headers={"x-api-key": link_key}).status_code == 401
    with serving() as second:
        assert httpx.get(f"{second.url}/?key={link_key}").status_code == 401
        assert second.state.keys.owner_of_session(session) == "local"
        second.state.keys.revoke("local")
        assert second.state.keys.owner_of_session(session) is None


def test_a_cookie_ends_with_its_key_with_its_time_and_on_signing_out(server, monkeypatch):
    revoked, old, leaving = (browser_of(server, key) for key in (server.other_key, server.key, server.key))
    assert [each.get("/traces").status_code for each in (revoked, old, leaving)] == [200] * 3
    server.state.keys.revoke(server.state.keys.list()[0]["id"][:12])
    assert revoked.get("/traces").status_code == 401
    copied = dict(leaving.cookies)
    leaving.post("/sign-out", headers={"origin": server.url})
    assert httpx.get(f"{server.url}/traces", cookies=copied).status_code == 401
    later = time.time() + keys.SESSION_SECONDS + 1
    monkeypatch.setattr(keys.time, "time", lambda: later)
    assert old.get("/traces").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [{}, {"origin": "null"}, {"origin": "http://127.0.0.1:9"}, {"sec-fetch-site": "same-site"}],
    ids=str,
)
def test_a_form_from_elsewhere_is_refused(server, headers):
    client = browser_of(server, server.key)
    assert client.post("/sign-out", headers=headers).status_code == 403
    assert client.post("/sign-in", data={"key": server.key}, headers=headers).status_code == 403
    assert client.post("/sign-out", headers={"origin": server.url}).status_code == 303


@pytest.mark.parametrize(
    "then", ["//elsewhere.invalid", "https://elsewhere.invalid/ask", "/\\x", "/sign-out"]
)
def test_signing_in_leads_only_to_our_pages(server, then):
    form = {"key": server.key, "then": then}
    reply = httpx.post(f"{server.url}/sign-in", data=form, headers={"origin": server.url})
    assert reply.headers["location"] == "/ask"


def test_a_browser_signs_in_by_form_and_goes_on_to_its_page(server, page):
    assert page.goto(f"{server.url}/traces?status=failed").status == 401
    page.get_by_label("Key").fill("not the key")
    page.keyboard.press("Enter")
    assert "not valid" in page.locator("main [role=alert]").inner_text()
    page.get_by_label("Key").fill(server.key)
    page.keyboard.press("Enter")
    page.wait_for_url("**/traces?status=failed")
    assert page.goto(f"{server.url}/traces/ffff").status == 404
    assert page.get_by_role("heading", name="Nothing is here").is_visible()


def test_another_site_cannot_send_a_form_with_the_cookie(server, page):
    sign_in(page, server)
    form = f"<form method=post action={server.url}/sign-out><button>Go</button></form>"
    # Another port is another origin but the same site, so the browser does send the cookie.
    page.route("http://127.0.0.1:8/", lambda route: route.fulfill(body=form, content_type="text/html"))
    page.goto("http://127.0.0.1:8/")
    with page.expect_navigation() as sent:
        page.get_by_role("button").click()
    assert sent.value.status == 403
    assert page.goto(f"{server.url}/traces").status == 200
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    assert page.goto(f"{server.url}/traces").status == 401


def test_a_link_changes_who_is_signed_in_only_when_the_visitor_agrees(server, page):
    def signed_in():
        return server.state.keys.owner_of_session(page.context.cookies()[0]["value"])

    sign_in(page, server)
    first = signed_in()
    page.goto(f"{server.url}/?key={server.key}")
    assert page.url == f"{server.url}/ask"
    page.goto(f"{server.url}/?key={server.other_key}")
    assert signed_in() == first != "other"
    page.get_by_role("button", name="Sign in as other").click()
    page.wait_for_url("**/ask")
    assert signed_in() == "other"


def test_another_site_cannot_sign_a_visitor_in(server, page):
    link = f"<a href={server.url}/?key={server.other_key}>Go</a>"
    page.route("http://127.0.0.1:8/", lambda route: route.fulfill(body=link, content_type="text/html"))
    page.goto("http://127.0.0.1:8/")
    page.get_by_role("link").click()
    page.get_by_role("button", name="Sign in as other").wait_for()
    assert page.context.cookies() == []
    page.goto(f"{server.url}/?key={server.other_key}")
    assert page.url == f"{server.url}/ask"


def test_a_mistyped_address_does_not_ask_to_sign_in_again(server):
    text = browser_of(server, server.key).get("/trace").text
    assert "No page has this address" in text and 'action="/sign-in"' not in text


def test_a_sandboxs_token_opens_no_page_and_cannot_spend_the_model():
    with serving(model=ScriptedModel(["page.reset();"] * 2)) as server:
        by_key = {"x-api-key": server.key}
        box = httpx.post(f"{server.url}/sandboxes", json={}, headers=by_key, timeout=60).json()
        by_token, form = {"x-access-token": box["envdAccessToken"]}, {"today": "2026-01-01", "wish": "all"}
        for headers, status in ((by_token, 401), (by_key, 200)):
            assert httpx.post(f"{server.url}/traces/script", data=form, headers=headers).status_code == status
            assert httpx.get(f"{server.url}/sql", headers=headers).status_code == status
