import pytest

from support.panel import Browser, Panel


@pytest.fixture
def panel(tower):
    with Panel(tower) as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture
def page(browser, panel):
    """The browser, signed in. The test fails if the page logs an error."""
    browser.emulate()
    browser.get_log("browser")
    browser.get(panel.url)
    browser.wait_text("#headline", "Enforcing")
    yield browser
    errors = [entry for entry in browser.get_log("browser") if entry["source"] != "network"]
    browser.get("about:blank")
    assert errors == []
