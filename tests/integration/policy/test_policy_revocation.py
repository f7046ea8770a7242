"""What closes a stream or a tunnel, and what must not."""

import base64
import json
import os
import signal
import socket
import threading

import pytest

from support.raw_http import RawServer, echo_bytes
from support.runtime import echoes, ticks
from support.waiting import wait_for


@pytest.fixture
def runtime(govern, host):
    return govern(providers=["api"], connect=[host.rule])


def test_a_reload_keeps_what_is_still_allowed(runtime, host, provider):
    with runtime.tunnel(host.address) as tunnel, runtime.stream() as stream:
        runtime.change(connect=[{**host.rule, "host": "*.test"}],
                       providers=[{"name": "api", "paths": ["/endless"]}])
        assert runtime.outcome("GET", "/proxy/api/items") == "capability_denied"
        assert echoes(tunnel) and ticks(stream, provider)


def test_a_reload_of_100000_rules_keeps_a_tunnel(runtime, tower, host):
    runtime.profile["connect"].append("MANY")
    tower.configure()
    file = tower.dir / "tower.yaml"
    file.write_text(file.read_text().replace(
        "    - MANY\n", "".join(f"    - h{number}.test\n" for number in range(100000))))
    with runtime.tunnel(host.address) as tunnel:
        tower("reload")
        assert echoes(tunnel)
    assert runtime.json("explain", "h99999.test")["verdict"] == "allow"
    assert runtime.json("explain", "h100000.test")["verdict"] == "deny"


def test_no_request_sees_half_a_reload(runtime):
    """Either configuration allows /kept and denies /secret, each by different rules."""
    versions = [[{"name": "api", "paths": ["/kept"]}],
                ["api", {"name": "api", "paths": ["/secret"], "deny": True}]]
    runtime.change(providers=versions[0])
    reloads = threading.Thread(
        target=lambda: [runtime.change(providers=versions[n % 2]) for n in range(1, 9)])
    seen = set()
    with runtime.wire() as wire:
        reloads.start()
        while reloads.is_alive():
            for path in "kept", "secret":
                wire.send(runtime.head("GET", f"/proxy/api/{path}"))
                seen.add((path, wire.reply().status))
    assert seen == {("kept", 200), ("secret", 403)}


def test_a_bad_file_changes_nothing(runtime, tower, host):
    with runtime.tunnel(host.address) as tunnel:
        runtime.profile["connect"] = ["no.test", "*"]
        tower.configure()
        result = tower("reload", check=False)
        assert result.returncode == 1 and "wildcard" in result.stderr
        assert echoes(tunnel)
    assert runtime.json("explain", "no.test")["verdict"] == "deny"


def test_a_reload_that_the_governor_refuses_changes_nothing(runtime, tower):
    tower.config["governor"] = {"listen": "127.0.0.1:9"}
    tower.config["providers"]["new"] = tower.config["providers"]["api"]
    runtime.profile["providers"] = ["new"]
    tower.configure()
    result = tower("reload", check=False)
    assert result.returncode == 1 and "`tower down` and `tower up`" in result.stderr
    assert runtime.outcome("GET", "/proxy/api/items") == "ok"
    assert runtime.outcome("GET", "/proxy/new/items") == "unknown_route"


def test_another_store_needs_a_restart(runtime, tower):
    path = tower.dir / "run/config/applied.json"
    applied = json.loads(path.read_text())
    changed = (tower.dir / "tower.yaml").read_bytes() + b"store: postgresql://db.test/tower\n"
    applied["files"][applied["path"]] = base64.b64encode(changed).decode()
    path.write_text(json.dumps(applied))
    assert tower.call("governor", "reload")["error"]["code"] == "restart_needed"


def test_removing_a_rule_closes_only_what_it_covered(runtime, host, provider):
    with runtime.tunnel(host.address) as tunnel, runtime.stream() as stream:
        runtime.change(connect=[])
        assert tunnel.closes() and ticks(stream, provider)
        runtime.change(providers=[])
        assert stream.closes()


@pytest.mark.parametrize("narrow", [
    lambda rule: [rule, {"host": "*.test", "deny": True}],
    lambda rule: [rule, {"host": "198.51.100.0/24", "deny": True}],
    lambda rule: [{**rule, "tls": True}],
    lambda rule: [{**rule, "approve": True}],
    lambda rule: [{**rule, "environments": ["sandbox"]}],
], ids=["denied name", "denied range", "tls", "approve", "environment"])
def test_narrowing_a_rule_closes_its_tunnel(runtime, host, narrow):
    with runtime.tunnel(host.address) as tunnel:
        assert echoes(tunnel)
        runtime.change(connect=narrow(host.rule))
        assert tunnel.closes()


def test_losing_private_closes_only_tunnels_to_private_addresses(govern, host):
    inside = RawServer(None, "inside.test", echo_bytes)
    rule = {"host": "*.test", "port": [host.port, inside.port], "tls": False}
    runtime = govern(connect=[{**rule, "private": True}])
    with runtime.tunnel(host.address) as public, runtime.tunnel(inside.address) as private:
        runtime.change(connect=[rule])
        assert private.closes() and echoes(public)
    inside.close()


@pytest.mark.parametrize("change", [{"environment": "sandbox"}, {"tenant_user": "other"}, None])
def test_changing_or_removing_the_operator_closes_its_stream(runtime, tower, change):
    operators = tower.config["operators"]
    with runtime.stream() as stream:
        if change:
            operators[runtime.name].update(change)
        else:
            del operators[runtime.name]
        tower.reload()
        assert stream.closes()
    assert runtime.outcome("GET", "/proxy/api/items") == ("ok" if change else "invalid_token")


def test_revoking_a_token_ends_all_that_it_opened(runtime, tower, host):
    (listed,) = runtime.json("token", "list")
    other, head = tower.token(runtime.name), runtime.head("GET", "/proxy/api/items")
    with runtime.tunnel(host.address) as tunnel, runtime.stream() as stream, \
            runtime.wire() as kept, runtime.tunnel(host.address, token=other) as bystander:
        assert kept.send(head).reply().status == 200
        tower("token", "revoke", listed["id"])
        reply = kept.send(head).reply()
        assert reply.refusal == (401, "invalid_token") and b"revoked" in reply.body
        assert tunnel.closes() and stream.closes() and echoes(bystander)

        runtime.command("token", "revoke")
        assert bystander.closes()
    assert [each["state"] for each in runtime.json("token", "list", "--all")] == ["revoked"] * 2
    assert len(tower.rows(action="token.revoke", subject=f"{listed['id']} of operator "
                                                         f"{runtime.name}")) == 1


def test_more_tokens_than_a_page_are_all_listed_and_all_revoked(runtime, tower):
    call = json.dumps({"id": 1, "method": "token.create", "params": {"operator": runtime.name}})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(str(tower.socket_path("governor")))
        replies, made = connection.makefile(), set()
        for _ in range(11):
            connection.sendall(f"{call}\n".encode() * 100)
            made |= {json.loads(replies.readline())["result"]["id"] for _ in range(100)}
    listed = [each["id"] for each in runtime.json("token", "list")]
    assert len(listed) == 1101 and made < set(listed)
    assert "1101 tokens" in runtime.command("token", "revoke").stdout
    assert runtime.json("token", "list") == []


def test_a_token_that_expires_takes_its_tunnel_along(runtime, tower, host):
    token = tower("token", "create", runtime.name, "--ttl", "3s").stdout.strip()
    with runtime.tunnel(host.address, token=token) as tunnel:
        assert tunnel.closes()
    assert b"expired" in runtime.call("GET", "/proxy/api/items", token=token).body


def test_tokens_and_revocations_outlast_a_crash_and_no_file_holds_a_token(runtime, tower):
    revoked = tower.token(runtime.name)
    tower("token", "revoke", revoked)
    tower.kill("governor")
    wait_for(lambda: runtime.outcome("GET", "/proxy/api/items") == "ok", "service to return")
    assert runtime.outcome("GET", "/proxy/api/items", token=revoked) == "invalid_token"
    stored = b"".join(file.read_bytes() for file in tower.dir.rglob("*") if file.is_file())
    assert runtime.name.encode() in stored
    assert runtime.token.encode() not in stored and revoked.encode() not in stored


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_losing_the_governor_closes_streams_and_tunnels(runtime, tower, host, how):
    pid = tower.pid("governor")
    with runtime.tunnel(host.address) as tunnel, runtime.stream() as stream:
        try:
            if how == "stopped":
                tower.down("governor")
                assert runtime.outcome("GET", "/proxy/api/items") == "enforcement_unavailable"
            else:
                os.kill(pid, signal.SIGSTOP)
            assert tunnel.closes() and stream.closes()
        finally:
            if how == "frozen":
                os.kill(pid, signal.SIGCONT)
            tower.up("governor")
    wait_for(lambda: runtime.outcome("GET", "/proxy/api/items") == "ok", "service to return")
