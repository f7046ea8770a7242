"""Which names resolve, and what a flood or a restart does to them."""

import socket
import subprocess

import pytest

from support.capture import Run
from support.raw_http import echo_bytes
from support.waiting import wait_for

NO_NAME = {"error": "no name"}


@pytest.mark.parametrize("name, resolves", [
    ("a.b.wild.test", True), ("WILD.wild.test.", True), ("wild.test", False),
    ("denied.wild.test", False), ("https.wild.test", False), ("ssh.wild.test", True),
    ("trial.test", False), ("ports.test", True)])
def test_a_name_resolves_if_some_port_of_it_is_open(site, run, name, resolves):
    site.profile["connect"] += [
        "*.wild.test", {"host": "denied.wild.test", "deny": True},
        {"host": "https.wild.test", "port": 443, "deny": True},
        {"host": "ssh.wild.test", "port": 22, "deny": True},
        {"host": "trial.test", "environments": ["sandbox"]},
        {"host": "ports.test", "port": "8000-8002"},
        {"host": "ports.test", "port": [8000, 8001], "deny": True}]
    site.tower.reload()
    assert (run.do("look_up", name) != NO_NAME) == resolves


def test_a_program_that_asks_only_for_usable_families_gets_both(site, run):
    for family in "4", "6":
        assert run.do("look_up", site.provider.name, family, socket.AI_ADDRCONFIG)["addresses"]


def test_names_of_the_run_itself_get_no_row(run):
    assert run.do("look_up", "app.localhost", "4") == {"addresses": ["127.0.0.1"]}
    assert run.do("look_up", "echo.gateway") == {"addresses": ["127.0.0.1"]}
    assert run("getent hosts 192.0.2.1").returncode == 2
    assert run.rows(path="connect") == []


def test_a_flood_neither_fills_the_log_nor_takes_a_stand_in(site, run):
    server = site.raw_host(echo_bytes)
    site.allow("*.wild.test", 443)
    stand_in = run.stand_in(server.name)
    assert run.do("talk", stand_in, server.port, "before")["heard"] == "before"

    assert run.do("flood", "wild.test", 20000) == {"resolved": 20000}
    assert run.do("flood", "unlisted.test", 5000) == {"resolved": 0}
    assert run.do("talk", stand_in, server.port, "after")["heard"] == "after"
    assert run.do("talk", stand_in, 81) == {"error": "ECONNRESET"}

    run.close()
    refused = run.rows(verdict="deny")
    assert len(refused) < 200 and sum(row.get("count", 1) for row in refused) == 5001
    assert [row["host"] for row in refused if row.get("port") == 81] == [server.name]


@pytest.mark.parametrize("services", [["gateway"], ["agent", "gateway"], ["governor"]])
def test_a_stand_in_outlasts_a_restart(site, run, services):
    server = site.raw_host(echo_bytes)
    stand_in = run.stand_in(server.name)
    for service in services:
        site.tower.kill(service)
    wait_for(lambda: run.do("talk", stand_in, server.port, "x").get("heard") == "x", "service")
    assert run.stand_in(server.name) == stand_in


def test_with_the_governor_stopped_nothing_resolves_or_connects(site, run):
    server = site.raw_host(echo_bytes)
    stand_in = run.stand_in(server.name)
    site.tower.down("governor")
    try:
        assert run.do("look_up", server.name) == {"error": "try again"}
        heard = run.do("talk", stand_in, server.port, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")["heard"]
        assert heard.startswith("HTTP/1.1 403 enforcement_unavailable") and not server.connections
    finally:
        site.tower.up("governor")
    run.wait_rows(port=server.port, reason="enforcement_unavailable", comm="python3")


def test_a_granted_address_is_captured_until_the_grant_ends(site, run, remote):
    server = site.server(echo_bytes)
    grant = site.tower.call("governor", "grant.create", operator="default", host=remote.address,
                            port=server.port, tls=False)["result"]
    assert run.do("talk", remote.address, server.port, "x")["heard"] == "x"

    site.tower("grant", "revoke", grant["id"])
    assert "error" in run.do("talk", remote.address, server.port, "x")
    wait_for(lambda: run.do("talk", remote.address, server.port) == {"error": "EPERM"}, "a drop")
    assert server.connections == 1


def test_past_the_kernels_list_of_ranges_the_governor_still_decides(site, run, remote):
    allowed, other = site.server(echo_bytes), site.server(echo_bytes)
    site.profile["connect"] += [f"203.0.{number // 256}.{number % 256}" for number in range(300)]
    site.allow(remote.address, allowed.port, tls=False)
    assert run.do("talk", remote.address, allowed.port, "x")["heard"] == "x"
    assert run.do("talk", remote.address, other.port, "x") == {"error": "ECONNRESET"}
    assert other.connections == 0


def test_a_host_whose_resolv_conf_is_a_link_into_run_works_too(site, workdir, tmp_path):
    """As with systemd-resolved."""
    for folder in "upper", "work":
        (tmp_path / folder).mkdir()
    (tmp_path / "upper/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    layers = f"lowerdir=/etc,upperdir={tmp_path}/upper,workdir={tmp_path}/work"
    script = f'mount -t overlay -o {layers} overlay /etc; exec "$@"'
    found = subprocess.run(["unshare", "--mount", "sh", "-ec", script, "sh", *site.tower.command(
        "run", "--", "getent", "ahostsv4", site.provider.name)], cwd=workdir, capture_output=True,
        text=True, stdin=subprocess.DEVNULL)
    assert found.stdout.startswith("240."), found.stderr


def test_a_providers_own_host_is_refused_with_its_base_url(site, workdir):
    site.tower.config["providers"]["hub"] = {"preset": "github"}
    site.profile["providers"].append("hub")
    site.tower.reload()
    with Run(site.tower, workdir) as run:
        for name in "api.github.com", "uploads.github.com":
            assert run.do("look_up", name) == NO_NAME
    assert run.summary.count("base URL $TOWER_GATEWAY/proxy/hub") == 2
    assert " allow " not in run.summary
