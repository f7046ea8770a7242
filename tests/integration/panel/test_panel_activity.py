"""Finding rows in the panel."""

import pytest
from selenium.webdriver import Keys

from support.panel import tunnel

OLD = 1_700_000_000_000_000  # 2023-11-14T22:13:20Z


def append(tower, count, **fields):
    assert "result" in tower.call("governor", "audit.append", events=[
        {"event": "kernel.tamper", "layer": "nft", "change": f"change {number}.", **fields}
        for number in range(count)])


def test_paging_reaches_every_row_once_though_all_have_one_time(tower, page):
    append(tower, 230, time=OLD)
    page.visit("activity?period=all&kind=kernel.tamper")
    seen = []
    for newest in 229, 129, 29:
        page.wait_text(".feed li", f"change {newest}.")
        seen += page.value("[...document.querySelectorAll('.subject')].map(at => at.textContent)")
        if newest > 29:
            page.click("#activity .earlier")
    assert seen == [f"change {number}." for number in reversed(range(230))]
    assert "Earlier" not in page.text("#activity")
    page.refresh()
    page.wait_text(".feed li", "change 29.")
    page.click("#activity .newest")
    page.wait_text(".feed li", "change 229.")


def test_a_time_range_in_the_address_is_shown_and_used(tower, page):
    for hours in range(3):
        append(tower, 1, time=OLD + hours * 3_600_000_000, change=f"hour {hours}")
    page.visit("activity?from=2023-11-14T23:00:00Z&to=2023-11-15T00:00:00Z")
    page.wait_text(".feed", "hour 1")
    assert page.count(".feed li") == 1
    assert page.value("Date.parse(document.querySelector('[name=from]').value)") == 1700002800000


@pytest.mark.parametrize("words, found", [
    ("DENIED.test:443", "denied.test:443"), ("echo", "GET echo /items"),
    ("GET echo /items · 200", "GET echo /items"), ("[2001:db8::1]:443", "[2001:db8::1]:443"),
    ("100%_", None), ("'; --", None)])
def test_what_a_row_shows_finds_it(tower, page, words, found):
    token = tower.token()
    tower.request("GET", "/proxy/echo/items", token)
    for target in "denied.test:443", "[2001:db8::1]:443":
        tunnel(tower, token, target)
    page.visit("activity")
    page.wait_text(".feed", "2001:db8")
    page.keys("/", words)
    if found:
        page.wait(lambda: page.value("""[...document.querySelectorAll('.feed .badge')]
                                        .filter(at => at.textContent != 'changed').length""") == 1
                  and found in page.text(".feed"), "that row alone")
    else:
        page.wait_text("#activity", "Nothing matches")
    assert page.text("#headline") == "Enforcing"


def test_an_operators_changes_are_found(tower, page):
    tower("allow", "theirs.test", "--operator", "trial")
    tower("allow", "ours.test", "--operator", "default")
    page.visit("activity?operator=default&kind=admin.action")
    page.wait_text(".feed", "ours.test")
    assert "secret.set" in page.text(".feed") and "theirs.test" not in page.text(".feed")


def test_a_pause_outlasts_the_opening_and_closing_of_a_row(tower, page):
    def arrives(host):
        tunnel(tower, token, f"{host}:443")
        count = int(page.text(".legend .deny b"))
        page.wait_text(".legend", f"{count + 1} refused")  # The chart is drawn after the rows.
        return host in page.text(".feed")

    token = tower.token()
    page.visit("activity")
    page.wait_text(".feed", "token.create")
    page.wait_text(".legend", "0 refused")
    page.click("#pause")
    page.click(".feed summary")
    page.click(".feed summary")
    assert not arrives("first.test")
    page.click("#pause")
    page.wait_text(".feed", "first.test")


def test_a_list_is_one_tab_stop(tower, page):
    append(tower, 5)
    page.visit("activity?kind=kernel.tamper")
    page.wait_text(".feed", "change 4.")
    page.value("document.querySelector('#pause').focus()")
    page.keys(Keys.TAB, Keys.DOWN, Keys.DOWN)
    assert "change 2." in page.text(":focus")

    append(tower, 1, change="a newer one")
    page.wait_text(".feed", "a newer one")
    assert "change 2." in page.text(":focus")
    page.keys(Keys.TAB)
    assert page.count(".feed :focus") == 0
