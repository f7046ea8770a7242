"""The page in headless Chromium, against a real instance."""

import itertools
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timezone

from selenium.webdriver import ActionChains, Keys

from support.panel import tunnel
from support.raw_http import Wire
from support.sandbox import Sandbox, python
from support.waiting import wait_for

MARKUP = "<img src=x>"


def test_the_key_leaves_the_address_and_nothing_loads_from_outside(panel, page):
    origin = f"http://127.0.0.1:{panel.port}/"
    assert page.current_url == origin
    page.refresh()
    page.wait_text("#headline", "Enforcing")
    loaded = page.value("performance.getEntriesByType('resource').map(each => each.name)")
    assert loaded and all(url.startswith(origin) for url in loaded)


def test_walls_and_drops_are_live(tower, remote, workdir, page):
    assert page.text("#health").count("Idle") == 3
    with Sandbox(tower, workdir) as sandbox:
        sandbox(f"curl -s --noproxy '*' http://{remote.address}:81/")
        page.visit("hosts")
        page.wait_text("#hosts", "run of default", hurry=False)
        page.wait(lambda: page.text("#health").count("Holding") == 3, "three walls")
        page.visit("activity")
        page.wait_text("#activity", f"tcp {remote.address}:81")
        page.wait_text("#traffic .legend", "1 dropped")


def test_a_broken_wall_is_named(tower, page):
    tower.down("agent")
    pin = {"cgroup": "/sys/fs/cgroup/job", "state": "broken", "broken_walls": ["nft"],
           "problem": "its table is gone"}
    tower.call("governor", "host.report", pins=[pin], sandboxes=[], vault={"status": "ok"},
               reported=datetime.now(timezone.utc).isoformat())
    page.visit("hosts")
    page.wait_text("#headline", "nftables wall broken")
    for text in "BPF holds", "nftables broken", "its table is gone":
        assert text in page.text("#hosts")


def test_runs_show_in_the_feed(tower, page):
    run = {"sandbox": "0123456789ab", "operator": "default"}
    tower.call("governor", "run.begin", **run, user="ann", uid=1, program=MARKUP, workdir="/w")
    tower.call("governor", "audit.append", events=[
        {"event": "run.disarmed", **run, "path": "/w/.git/hooks/x", "what": "a hook"}])
    tower.call("governor", "run.end", sandbox=run["sandbox"], exit=0,
               limits=[{"limit": "memory", "value": 1}])
    page.visit("activity")
    for text in f"{MARKUP} in /w", "/w/.git/hooks/x", "exit 0 · hit the memory limit":
        page.wait_text(".feed", text)


def test_a_row_does_not_move_under_the_pointer(tower, page):
    page.visit("access")
    token = tower.token()
    tunnel(tower, token, "wanted.test:443")
    page.wait_text("#refusals", "wanted.test")
    ActionChains(page).move_to_element(page.find_element("css selector", "#refusals ul")).perform()
    for _ in range(3):
        tunnel(tower, token, "pushy.test:443")
    page.wait_text("#refusals", "×3")
    assert "wanted.test" in page.text("#refusals li")

    ActionChains(page).move_to_element(page.find_element("css selector", "h1")).perform()
    page.wait_text("#refusals li", "pushy.test")


def test_approve_and_deny(tower, page):
    tower.config["profiles"]["coding"]["providers"] = [{"name": "echo", "approve": True}]
    tower.reload()
    token = tower.token()
    with ThreadPoolExecutor() as pool:
        for label, status in ("Approve", 200), ("Deny", 403):
            body = f"{MARKUP} {label}".ljust(16 * 1024 + 5, ".")
            waiting = pool.submit(tower.request, "POST", f"/proxy/echo/x?n={status}", token, body)
            page.wait_text("#approvals pre", f"{MARKUP} {label}")
            assert "5 more bytes will be sent" in page.text("#approvals")
            page.press(f"{label}: POST echo /x?n={status}")
            if label == "Approve":
                page.wait_text("dialog[open]", "Approve what you have not seen?")
                assert not waiting.done()
                page.keys(Keys.TAB, Keys.ENTER)
            assert waiting.result().status == status


def test_an_approval_names_its_run_and_host_and_hides_none_of_its_body(tower, provider, workdir,
                                                                       page):
    tower.config["profiles"]["coding"]["providers"] = [{"name": "echo", "approve": True}]
    tower.reload()
    (workdir / "body").write_text("harmless" + "\n" * 300 + "the real order")
    with ThreadPoolExecutor() as pool, Sandbox(tower, workdir) as sandbox:
        [run] = tower.call("governor", "run.list")["result"]["runs"]
        waiting = pool.submit(sandbox, "curl -sf --data-binary @body $TOWER_GATEWAY/proxy/echo/x")
        page.wait_text("#approvals", f"run {run['sandbox']}")
        assert f"to {provider.name}:{provider.port}" in page.text("#approvals")
        assert page.execute_script("""
            const [body, button] = document.querySelectorAll("#approvals :is(pre, button)");
            return body.scrollHeight <= body.clientHeight &&
                   body.getBoundingClientRect().bottom <= button.getBoundingClientRect().top""")

        page.execute_script("scrollTo(0, document.body.scrollHeight)")
        assert page.in_sight("#waiting") and not page.in_sight("#approvals h2")
        page.click("#waiting")
        page.wait(lambda: page.in_sight("#approvals h2"), "the card")
        page.press("Approve: POST echo /x")
        assert waiting.result().returncode == 0


def test_an_approval_does_not_slide_under_a_click(tower, page):
    tower.config["profiles"]["coding"]["providers"] = [{"name": "echo", "approve": True}]
    tower.reload()
    page.wait_text("#usage", "default")
    ActionChains(page).move_to_element(page.find_element("css selector", "#usage ul")).perform()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tower.request, "GET", "/proxy/echo/x", tower.token())
        page.wait_text("header", "1 waiting for approval")
        assert page.count("#approvals li") == 0

        page.execute_script("""
            new MutationObserver(() => document.querySelector("#approvals button")
                ?.dispatchEvent(new MouseEvent("click", {detail: 1})))
                .observe(document.querySelector("#approvals ul"), {childList: true})""")
        page.click("#waiting")
        page.press("Deny: GET echo /x")
        assert waiting.result().status == 403


def test_a_question_is_answered_once_for_an_hour_or_never(tower, provider, page):
    tower.config["profiles"]["coding"].update(ask=True, connect=[])
    tower.config["providers"]["echo"]["url"] = "https://elsewhere.test"
    tower.reload()
    target = f"{provider.name}:{provider.port}"

    def connect(token):
        head = f"CONNECT {target} HTTP/1.1\r\nProxy-Authorization: Bearer {token}\r\n\r\n"
        return Wire(socket.create_connection(("127.0.0.1", tower.port))).send(head)

    for label, status in ("Never", 403), ("Once", 200), ("For an hour", 200):
        with connect(tower.token()) as waiting:
            page.wait_text("#approvals", target)
            page.press(f"{label}: {target}")
            assert waiting.reply().status == status
        page.wait(lambda: target not in page.text("#approvals"), "the question to go")
    with connect(tower.token()) as granted:
        assert granted.reply().status == 200


def test_usage_and_revoking_by_keyboard(tower, provider, page):
    tower.config["profiles"]["coding"]["limits"] = {"tokens_per_day": 1000,
                                                    "requests_per_minute": 60}
    tower.reload()
    provider.fallback = lambda exchange: exchange.reply(
        {"usage": {"input_tokens": 200, "output_tokens": 50}})
    token = tower.token()
    tower.request("POST", "/proxy/echo/v1/messages", token, "{}")
    page.wait_text("#usage", "250 of 1,000 model tokens (25%)")
    assert "of 60 requests a minute" in page.text("#usage")

    page.press("Revoke tokens: default")
    page.wait_text("dialog[open]", "Revoke every token of default?")
    page.keys(Keys.ESCAPE)
    assert tower.request("GET", "/proxy/echo/", token).status == 200
    page.press("Revoke tokens: default")
    page.wait_text("dialog[open]", "Revoke every token of default?")
    page.keys(Keys.TAB, Keys.ENTER)
    page.wait_text("#toast", "Revoked 1 token")
    assert tower.request("GET", "/proxy/echo/", token).status == 401


def test_the_runtimes_text_stays_text(tower, remote, workdir, page):
    tower("run", "--", *python(f"""
        import socket
        open("/proc/self/comm", "w").write("{MARKUP}")
        socket.socket().connect_ex(("{remote.address}", 81))"""), cwd=workdir)
    page.visit("activity")
    page.wait_text(".feed", MARKUP)
    assert page.value("document.querySelectorAll('main img').length") == 0


def test_trouble_is_shown_and_clears(tower, page):
    tower.down("vaultd")
    page.wait_text("#headline", "Vault down")
    tower.down("governor")
    page.wait_text("#trouble", "governor is not running")
    assert page.text("#headline") == "Not live"
    tower.up()
    page.wait_text("#headline", "Enforcing")


def test_a_log_that_cannot_be_written_is_shown(tower, page):
    token = tower.token()
    [store] = tower.dir.glob("state/governor/*.db")
    moved = store.rename(store.with_suffix(".moved"))
    wait_for(lambda: tower.request("GET", "/proxy/echo/", token).status == 403, "a refusal")
    page.wait_text("#trouble", "The audit log cannot be written")
    assert "was moved" in page.text("#trouble")
    moved.rename(store)
    page.wait(lambda: tower.request("GET", "/proxy/echo/", token).status == 200, "the log")
    page.wait_text("#headline", "Enforcing")


def test_the_chart_is_read_by_keyboard_and_follows_the_period(tower, page):
    tunnel(tower, tower.token(), "denied.test:443")
    page.visit("activity")
    page.wait_text(".legend", "1 refused")
    page.find_element("css selector", "#period :checked").send_keys(Keys.RIGHT)
    page.wait_text(".readout", "per half hour")
    assert "1 refused" in page.text(".legend")
    page.find_element("css selector", ".plot").send_keys(Keys.LEFT * 3)
    assert " to " in page.text(".readout") and "0 refused" in page.text(".legend")


def test_a_changed_row_breaks_the_chain(tower, page):
    tunnel(tower, tower.token(), "denied.test:443")
    tower.down("governor")
    [store] = tower.dir.glob("state/governor/*.db")
    with closing(sqlite3.connect(store)) as log, log:
        log.execute("UPDATE audit SET host = 'other.test' WHERE host = 'denied.test'")
    tower.up()
    page.refresh()
    page.wait_text("#headline", "Audit chain broken")


def test_it_fits_the_window_in_light_and_dark(tower, page):
    tunnel(tower, tower.token(), "long-label." * 20 + "test:443")
    tower.call("governor", "run.begin", sandbox="0123456789ab", operator="default", user="dev1",
               uid=1, program="p" * 90, workdir="/w" * 90)
    views = {"runs": "ppp", "run?run=0123456789ab": "ppp", "activity": "long-label",
             "access": "long-label", "hosts": "Gateway running"}
    for (view, text), (width, scheme) in itertools.product(
            views.items(), [(1360, "light"), (800, "dark"), (340, "dark")]):
        page.visit(view)
        page.wait_text("main", text)
        page.emulate(width=width, scheme=scheme)
        assert page.value("""[...document.querySelectorAll('html, .card, .scroll')]
                             .filter(box => box.scrollWidth > box.clientWidth).length""") == 0, view
        red = page.value("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 64) == (scheme == "dark")
