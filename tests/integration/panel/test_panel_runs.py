"""Runs in the panel: finding one, reading it and stopping it."""

import json
from signal import SIGKILL, SIGTERM

import pytest
from selenium.webdriver import Keys

from support.sandbox import Sandbox
from support.walls import paused


def live_id(tower):
    [run] = tower.call("governor", "run.list")["result"]["runs"]
    return run["sandbox"]


def stop(page, run):
    page.press(f"Stop: run {run}")
    page.wait_text("dialog[open]", "python3 of")
    page.keys(Keys.TAB, Keys.ENTER)
    page.wait_text("#toast", f"Stopping run {run}")


def test_an_early_run_is_picked_out_from_under_a_busy_one(tower, remote, workdir, page):
    with Sandbox(tower, workdir) as first:
        run = live_id(tower)
        first("curl -s $TOWER_GATEWAY/proxy/echo/wanted; curl -s https://denied.test;"
              f"curl -s --noproxy '*' http://{remote.address}:81/")
    tower("run", "--", "sh", "-c", 'curl -s "$TOWER_GATEWAY/proxy/echo/busy?[1-130]"', cwd=workdir)

    page.wait(lambda: page.count("#runs li") == 2, "both runs")
    assert str(workdir) in page.text("#runs li:last-child")
    page.click("#runs li:last-child a")
    for _ in "as picked", "and reloaded":
        page.wait_text(".feed", f"tcp {remote.address}:81")
        assert page.current_url.endswith(f"#/run?run={run}")
        assert [line for line in page.text(".feed").splitlines() if line in (
            "allowed", "refused", "dropped")] == ["dropped", "refused", "allowed"]
        assert "1 call" in page.text("#run-hosts") and "exit 0" in page.text("#run")
        assert all(text in page.text("#run-refused") for text in ("denied.test:443", ":81"))
        page.refresh()


def test_a_run_shows_its_tools_tokens_limits_and_files(tower, provider, workdir, page):
    tower.config["providers"]["echo"]["api"] = "anthropic"
    tower.config["profiles"]["coding"].update(
        providers=[{"name": "echo", "server_tools": ["web_fetch"]}],
        limits={"tokens_per_day": 100000})
    tower.reload()
    provider.fallback = lambda exchange: exchange.reply(
        {"usage": {"input_tokens": 200, "output_tokens": 50}})
    body = json.dumps({"model": "m1", "max_tokens": 9, "tools": [{"type": "web_fetch_20250910"}]})
    with Sandbox(tower, workdir) as sandbox:
        run = {"sandbox": live_id(tower), "operator": "default"}
        for _ in range(2):
            assert sandbox(f"curl -sf --json '{body}' $TOWER_GATEWAY/proxy/echo/v1/messages").stdout
        tower.call("governor", "audit.append", events=[
            {"event": "run.disarmed", **run, "path": "/w/.git/hooks/x", "what": "a hook"}])
        tower.call("governor", "run.end", sandbox=run["sandbox"], exit=137,
                   limits=[{"limit": "memory", "value": 64 << 20}])

    page.visit(f"run?run={run['sandbox']}")
    for part, text in [("#run", "400 in · 100 out"), ("#run", "exit 137"),
                       ("#run-tools", "model · echo · 2 calls"), ("#run-tools", "web_fetch"),
                       ("#run-files", "/w/.git/hooks/x"), ("#run-limits", "64 MiB"),
                       ("#run-limits", "500 of 100K model tokens")]:
        page.wait_text(part, text)
    assert page.count("#run button") == 0


def test_an_unknown_run_is_no_outage(page):
    page.visit("run?run=absent")
    page.wait_text("#notice", "there is no run")
    assert page.text("#headline") == "Enforcing" and "It has called none" not in page.text("main")


@pytest.mark.parametrize("service_is_down", [False, True])
def test_the_button_stops_a_run_and_no_other(tower, workdir, page, service_is_down):
    with Sandbox(tower, workdir) as doomed:
        run = live_id(tower)
        with Sandbox(tower, workdir) as spared:
            if service_is_down:
                tower.down("sandbox")
            stop(page, run)
            assert -doomed.process.wait(30) == (SIGKILL if service_is_down else SIGTERM)
            page.wait_text("#runs", "stopped by panel:")
            assert spared("curl -sf $TOWER_GATEWAY/proxy/echo/").returncode == 0
    [row] = tower.rows(action="run.stop")
    assert row["actor"].startswith("panel:") and run in row["subject"]


def test_a_stopped_run_loses_the_gateway_though_nothing_can_end_it(tower, workdir, page):
    with Sandbox(tower, workdir) as sandbox:
        call = "curl -sf $TOWER_GATEWAY/proxy/echo/"
        assert sandbox(call).returncode == 0
        with paused(tower):
            stop(page, live_id(tower))
            page.wait_text("#runs", "stopping")
            assert sandbox(call).returncode != 0
        sandbox.process.wait(30)
