"""Revocation, reload, and the other services going away."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess

import pytest

from support.faults import frozen
from support.instance import BIN
from support.journal import Journal
from support.network import free_port
from support.open_work import OpenWork
from support.raw_http import Wire
from support.waiting import wait_for

UNAVAILABLE = (403, "enforcement_unavailable")


def test_revoking_a_token_ends_what_it_had_open(site):
    created = site.tower.call("governor", "token.create", operator="default")["result"]
    revoked, bystander = OpenWork(site, created["token"]), OpenWork(site)
    site.tower("token", "revoke", created["id"])
    revoked.assert_closed()
    assert revoked.next_reply().refusal == (401, "invalid_token")
    bystander.assert_alive()


def test_a_reload_drops_only_what_is_no_longer_allowed(site):
    work = OpenWork(site)
    site.add_provider("later", site.provider.url)
    work.assert_alive()
    assert work.idle.send(site.head("GET", "/proxy/later/x")).reply().status == 200

    site.profile["connect"].pop()
    site.tower.reload()
    assert work.tunnel.closes()
    work.events.put(b"still here")
    assert work.stream.read_chunk() == b"still here"


def test_a_reload_that_needs_a_restart_changes_nothing(site):
    site.tower.config["gateway"]["listen"] = f"127.0.0.1:{free_port()}"
    site.profile["providers"] = []
    site.tower.configure()
    result = site.tower("reload", check=False)
    assert result.returncode != 0 and "gateway.listen changes only at a restart" in result.stderr
    assert site.call("GET", "/proxy/echo/x").status == 200


def test_without_the_governor_nothing_passes_and_the_log_catches_up(own_site):
    site, work = own_site, OpenWork(own_site)
    site.provider.requests.clear()
    site.tower.down("governor")
    work.assert_closed()
    for _ in range(3):
        assert work.next_reply().refusal == UNAVAILABLE
    assert site.call("GET", "/v1/x?secret=1").refusal == UNAVAILABLE
    assert site.call("CONNECT", work.server.address).refusal == UNAVAILABLE
    assert (site.provider.requests, work.server.connections) == ([], 1)

    site.tower.down("gateway")  # The spool outlasts this too.
    site.tower.up()
    assert site.call("GET", "/proxy/echo/x").status == 200
    rows = site.tower.wait_rows(reason="enforcement_unavailable", verdict="deny")
    assert [(row["path"], row.get("count", 1), row["operator"]) for row in rows] == [
        ("provider", 3, "default"), ("region", 1, "default"), ("connect", 1, "default")]


def test_the_spool_is_handed_over_without_a_further_request(own_site):
    own_site.tower.down("governor")
    assert own_site.call("CONNECT", "spooled.test:443").refusal == UNAVAILABLE
    own_site.tower.up("governor")
    own_site.tower.wait_rows(host="spooled.test", reason="enforcement_unavailable")


def test_the_journal_hears_of_a_refusal_at_once(own_site):
    own_site.tower.down("governor")
    with contextlib.closing(Journal()) as journal:
        own_site.call("CONNECT", "journalled.test:443")
        [entry] = wait_for(lambda: journal.entries("TOWER_HOST=journalled.test"), "the entry")
    assert entry["SYSLOG_IDENTIFIER"] == "tower-gateway"
    assert entry["TOWER_REASON"] == "enforcement_unavailable"
    assert own_site.token not in str(entry)


def test_a_frozen_governor_counts_as_lost_and_logs_no_late_allow(own_site):
    site, work = own_site, OpenWork(own_site)
    with frozen(site.tower.pid("governor")):
        work.assert_closed()
        assert site.call("GET", "/proxy/echo/late").refusal == UNAVAILABLE
    assert work.next_reply().status == 200
    [row] = site.tower.wait_rows(target="/late")
    assert (row["verdict"], row["reason"]) == ("deny", "enforcement_unavailable")


def test_a_request_that_a_dying_governor_never_read_is_still_logged(own_site):
    governor = own_site.tower.pid("governor")
    own_site.tune(governor_timeout="200ms")
    os.kill(governor, signal.SIGSTOP)
    assert own_site.call("GET", "/proxy/echo/unread").refusal == UNAVAILABLE
    os.kill(governor, signal.SIGKILL)
    wait_for(lambda: own_site.call("GET", "/proxy/echo/x").status == 200, "service to return")
    own_site.tower.wait_rows(target="/unread", verdict="deny")


def test_without_the_vault_provider_calls_get_503_until_it_returns(own_site):
    with own_site.start("GET", "/proxy/echo/x") as wire:
        assert wire.reply().status == 200
        own_site.tower.down("vaultd")
        request = own_site.head("GET", "/proxy/echo/x")
        assert wire.send(request).reply().refusal == (503, "vault_unavailable")
        assert own_site.call("GET", "/v1/x").status == 200
        own_site.tower.up("vaultd")
        assert wire.send(request).reply().status == 200
        with frozen(own_site.tower.pid("vaultd")):
            assert wire.send(request).reply().refusal == (503, "vault_unavailable")
        assert wire.send(request).reply().status == 200


def test_service_returns_after_the_descriptors_ran_out(own_site):
    """The limit is lowered under the running gateway, below what it has open."""
    site, gateway = own_site, own_site.tower.pid("gateway")
    uid = os.stat(site.tower.dir / "run/gateway").st_uid

    def limit(count):
        subprocess.run(["prlimit", f"--pid={gateway}", f"--nofile={count}:"], check=True,
                       user=uid, group=uid)
    with site.start("GET", "/nowhere") as earlier:
        earlier.reply()
        limit(8)
        with site.start("GET", "/proxy/echo/x") as waiting:
            assert earlier.send(site.head("GET", "/v1/x")).reply().refusal == (
                502, "upstream_failed")
            limit(1024)
            assert waiting.reply().status == 200
    assert site.tower.pid("gateway") == gateway


@pytest.mark.parametrize("right_key", [True, False])
def test_the_governor_may_be_reached_over_tcp(own_site, tmp_path, right_key):
    site, port = own_site, free_port()
    governor = f"127.0.0.1:{free_port()}"
    for name in "right", "wrong":
        (tmp_path / name).touch(0o600)
        (tmp_path / name).write_text(secrets.token_hex(32))
    site.tower.down()
    site.tower.config["governor"] = {"listen": governor,
                                     "key_files": {"gateway": str(tmp_path / "right")}}
    site.tower.configure()
    site.tower.up("vaultd")
    site.tower.up("governor")

    def connect():
        with contextlib.suppress(ConnectionRefusedError):
            return Wire(socket.create_connection(("127.0.0.1", port)))
    with subprocess.Popen([BIN / "tower-gateway", "--dir", site.tower.dir, "--listen",
                           f"127.0.0.1:{port}", "--governor", governor, "--governor-key-file",
                           tmp_path / ("right" if right_key else "wrong")]) as gateway:
        try:
            with wait_for(connect, "the gateway to listen") as wire:
                replies = [wire.send(site.head("GET", "/proxy/echo/x")).reply() for _ in range(3)]
        finally:
            gateway.terminate()
    assert {each.refusal for each in replies} == {(200, None) if right_key else UNAVAILABLE}
    assert gateway.returncode == 0


def test_a_port_in_use_is_named(instance):
    with socket.create_server(("127.0.0.1", instance.port)):
        instance.configure({})
        result = instance("up", "--detach", "gateway", check=False)
    assert result.returncode != 0
    assert f"127.0.0.1:{instance.port}" in result.stderr and "gateway.listen" in result.stderr
