import httpx
import pytest
from support.browser import chromium, watched_page
from support.serving import serving


@pytest.fixture(scope="module")
def browser():
    """One a module: Playwright keeps an event loop running, which async tests could not share."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def client(server):
    """Asks for pages as the owner `local`."""
    headers = {"x-api-key": server.key, "accept": "text/html"}
    with httpx.Client(base_url=server.url, headers=headers, follow_redirects=True, timeout=60) as client:
        yield client
