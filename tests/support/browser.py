"""Real Chromium, which can reach nothing but loopback."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

_FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)

HOSTILE = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
"""Sets `window.ran` wherever it is taken for HTML."""


@contextlib.contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium: install it, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@contextlib.contextmanager
def watched_page(browser, **options):
    """Fails on a script's error, and on anything that the content security policy had to stop."""
    with browser.new_context(**options) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
        page.problems = problems
        yield page
    assert not problems


def sign_in(page, server, path=None):
    page.goto(f"{server.url}/?key={server.key}")
    if path:
        page.goto(server.url + path)


def is_inert(page):
    """Was `HOSTILE` kept as text? The policy would stop it too, so this looks for its elements as well."""
    return page.evaluate("!window.ran && !document.querySelector('[onerror], body script')")
