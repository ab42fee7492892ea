import pytest
from support.browser import chromium, watched_page


@pytest.fixture(scope="module")
def browser():
    """One a module: Playwright keeps an event loop running, which async tests could not share."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
