"""Refusals and grants in the panel."""

import time

import pytest
from selenium.webdriver import ActionChains, Keys

from support.network import add_host_name
from support.panel import tunnel


@pytest.fixture
def refused(tower, page):
    """refused(target) is refused a tunnel there, and waits for its row."""
    def refuse(target):
        assert tunnel(tower, token, target).status == 403
        page.wait_text("#refusals", target)

    token = tower.token()
    page.visit("access")
    return refuse


def grants(tower):
    return [each["host"] for each in tower.call("governor", "grant.list")["result"]["grants"]]


def test_allow_for_an_hour_and_end_it_by_keyboard(tower, page, refused):
    refused("other.test:443")
    refused("wanted.test:443")
    page.press("Allow for an hour: wanted.test:443")
    page.wait_text("#refusals", "allowed for 59 min")
    assert tower("explain", "--operator", "default", "wanted.test", check=False).returncode == 0
    assert tower.wait_rows(action="grant.create")[0]["actor"].startswith("panel:")

    assert "wanted.test" in page.text("#refusals li:focus")
    page.keys(Keys.ENTER)  # Must not reach the next row's button.
    page.press("End: wanted.test:443")
    page.wait_text("#grants", "No host is allowed")
    assert grants(tower) == [] and page.count("#grants :focus") == 1


def test_a_providers_own_host_gets_advice_and_no_button(tower, provider, page, refused):
    tower.config["profiles"]["coding"]["connect"] = []
    tower.reload()
    refused(f"provider.test:{provider.port}")
    assert "$TOWER_GATEWAY/proxy/echo" in page.text("#refusals")
    assert page.count("#refusals button") == 0


@pytest.mark.parametrize("pause", [0.05, 0.6, 2.5])
def test_a_double_click_makes_one_grant_that_stays(tower, page, refused, pause):
    for host in "other.test", "wanted.test":
        refused(f"{host}:443")
    button = page.find_element("css selector", "[aria-label*='wanted.test']")
    ActionChains(page).move_to_element(button).click().pause(pause).click().perform()
    page.wait_text("#grants", "wanted.test")
    time.sleep(0.2)
    assert grants(tower) == ["wanted.test"] and len(tower.rows(action="grant.create")) == 1


def test_each_of_many_refusals_is_found_and_each_of_many_grants_ended(tower, page, refused):
    token = tower.token()
    for number in range(70):
        tunnel(tower, token, f"h{number}.test:443")
    tower("allow", *(f"g{number}.test" for number in range(70)), "--for", "1h")
    page.wait(lambda: page.count("#refusals li") == page.count("#grants li") == 70, "all of both")
    page.keys("/", "h0.test:443")
    page.wait(lambda: page.count("#refusals li") == 1, "that one alone")
    page.press("End: g0.test:443")
    page.wait(lambda: "g0.test" not in grants(tower), "its end")


def test_ending_a_lasting_grant_asks_first(tower, page, refused):
    refused("a.wild.test:443")
    tower("allow", "*.wild.test")
    page.wait_text("#refusals", "allowed now · as *.wild.test")
    assert page.count("#refusals button") == 0
    for keys, left in ([Keys.ESCAPE], 1), ([Keys.TAB, Keys.ENTER], 0):
        page.press("End: *.wild.test:443")
        page.wait_text("dialog[open]", "End the grant of *.wild.test:443")
        page.keys(*keys)
        page.wait(lambda: len(grants(tower)) == left, "the outcome")
    page.wait_text("#refusals", "Allow for an hour")


def test_no_button_promises_what_a_grant_cannot_do(tower, remote, page, refused):
    add_host_name("inner.test", "10.1.2.3")
    add_host_name("banned.test", remote.address)
    tower.config["profiles"]["coding"]["connect"] += [
        {"host": "never.test", "deny": True}, {"host": "banned.test"},
        {"host": remote.address, "deny": True}]
    tower.reload()
    for target, text in [("never.test:443", "denied by line"), ("10.0.0.9:443", "private address"),
                         ("banned.test:443", "a rule denies its address")]:
        refused(target)
        page.wait_text("#refusals li", text)
    assert page.count("#refusals button") == 0

    refused("inner.test:443")
    page.press("Allow for an hour: inner.test")
    page.wait_text("#refusals", "allowed for")
    refused("inner.test:443")
    page.wait(lambda: "allowed for" not in page.text("#refusals"), "the truth")
