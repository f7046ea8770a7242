"""Outages in the panel. These tests leave the page to ask in its own time."""

import pytest

from support.walls import paused

NAMES = {"gateway": "Gateway", "agent": "tower-agent", "sandbox": "Sandbox service"}


@pytest.mark.parametrize("service", NAMES)
def test_a_stopped_service_is_shown_wherever_the_page_is_scrolled(tower, page, service):
    page.emulate(height=300)
    page.execute_script("scrollTo(0, document.body.scrollHeight)")
    tower.down(service)
    page.wait_text("#headline", f"{NAMES[service]} stopped", hurry=False)
    assert page.in_sight("#headline") and not page.in_sight("#health")
    tower.up()
    page.wait_text("#headline", "Enforcing", hurry=False)


@pytest.mark.parametrize("service, headline", [("gateway", "Gateway unresponsive"),
                                               ("governor", "Not live")])
def test_a_frozen_service_is_shown_and_its_return_too(tower, page, service, headline):
    with paused(tower, service):
        page.wait_text("#headline", headline, hurry=False)
    page.wait_text("#headline", "Enforcing", hurry=False)


def test_a_page_that_opens_without_a_governor_claims_nothing(tower, page):
    claims = "Nothing that matches was refused", "No host is allowed"
    page.visit("access")
    page.wait(lambda: all(claim in page.text("main") for claim in claims), "the control")
    tower.down("governor")
    for _ in "as it was", "opened anew":
        page.wait_text("#trouble", "governor is not running")
        assert not any(claim in page.text("main") for claim in claims)
        page.refresh()
