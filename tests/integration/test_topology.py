"""The four assertions that define a Tower, each tried with curl from inside `tower run`.

    the sandbox                 the box                        the test host
    curl --> 127.0.0.1:8470 ==> gateway --- 198.51.100.1 ===== 198.51.100.2   provider.test
      |      (loopback only)    |     |                        2001:db8:1::2  other.test
      x                   governor   vaultd
    anything else

Nothing here skips: on a kernel that lacks a wall, `tower run` refuses and the tests fail.
"""

import json
import socket

import pytest

from support.instance import SECRET
from support.network import add_host_name
from support.provider import Provider
from support.sandbox import Sandbox, unconfined
from support.waiting import wait_for

CURL_NO_NAME, CURL_NO_CONNECTION = 6, 7
DIRECT = "curl -s --noproxy '*' --insecure --max-time 10 -o /dev/null -w '%{http_code}'"
GATEWAY = 'curl -si -H "Authorization: Bearer $NAIVE_RUNTIME_TOKEN"'
TUNNEL = "curl -s --insecure -o /dev/null -D -"


@pytest.fixture
def sandbox(tower, workdir):
    with Sandbox(tower, workdir) as opened:
        yield opened


def status_of(outcome):
    return int(outcome.stdout.split()[1])


@pytest.mark.parametrize("family", ["address", "address6"])
def test_1_a_direct_connection_fails(tower, provider, remote, sandbox, family):
    address = getattr(remote, family)
    host = f"[{address}]" if ":" in address else address
    direct = f"{DIRECT} https://{host}:{provider.port}/"

    assert unconfined(["sh", "-c", direct]).stdout == "200"
    assert provider.connections == 1

    attempt = sandbox(direct)
    assert (attempt.returncode, attempt.stdout) == (CURL_NO_CONNECTION, "000")
    assert provider.connections == 1

    drop = tower.wait_rows(event="kernel.drop", address=address, port=provider.port)[0]
    assert (drop["layer"], drop["protocol"], drop["comm"]) == ("bpf", "tcp", "curl")
    assert drop["pid"] > 0
    assert f"{host}:{provider.port} from curl" in sandbox.close()


def test_1_there_is_no_route_and_no_dns(provider, remote, sandbox):
    add_host_name("unlisted.test", remote.address)
    by_name = f"{DIRECT} https://unlisted.test:{provider.port}/"
    assert unconfined(["sh", "-c", by_name]).stdout == "200"
    assert sandbox(by_name).returncode == CURL_NO_NAME

    assert sandbox("ls /sys/class/net").stdout.split() == ["lo"]
    assert sandbox("tail -n +2 /proc/net/route").stdout == ""

    with remote.entered():
        resolver = socket.socket(type=socket.SOCK_DGRAM)
    with resolver:
        resolver.bind((remote.address, 53))
        resolver.settimeout(20)
        query = f"bash -c 'printf %s $0 >/dev/udp/{remote.address}/53'"
        assert sandbox(f"{query} inside").returncode != 0
        unconfined(["sh", "-c", f"{query} outside"])
        assert resolver.recv(100) == b"outside"


def test_1_the_gateway_is_reachable(sandbox):
    reply = sandbox(f"{GATEWAY} $TOWER_GATEWAY/nothing")
    assert status_of(reply) == 404 and "unknown_route" in reply.stdout


def test_2_a_production_call_carries_the_credential(tower, provider, sandbox):
    reply = sandbox(f"{GATEWAY} $TOWER_GATEWAY/proxy/echo/items")
    assert status_of(reply) == 200

    [seen] = provider.requests
    assert seen.target == "/base/items"
    assert seen.headers.get_all("Authorization") == [f"Bearer {SECRET}"]
    assert sandbox.token not in str(seen.headers)
    assert SECRET not in reply.stdout + sandbox("env").stdout

    [row] = tower.wait_rows(event="activity.logged", provider="echo", status=200)
    assert (row["verdict"], row["environment"]) == ("allow", "production")


def test_2_a_sandbox_operator_gets_a_synthetic_reply(tower, provider, workdir):
    with Sandbox(tower, workdir, "--operator", "trial") as trial:
        reply = trial(f"{GATEWAY} $TOWER_GATEWAY/proxy/echo/items")
    assert status_of(reply) == 200 and "tower-synthetic: true" in reply.stdout.lower()
    assert SECRET not in reply.stdout
    assert provider.connections == 0

    [row] = tower.wait_rows(event="activity.logged", provider="echo")
    assert (row["verdict"], row["environment"]) == ("synthetic", "sandbox")


def test_3_a_host_outside_the_allowlist_is_refused(tower, provider, remote, authority, sandbox):
    assert status_of(sandbox(f"{TUNNEL} {provider.url}/")) == 200
    assert len(provider.requests) == 1

    with Provider(remote, authority, "other.test") as other:
        refused = sandbox(f"{TUNNEL} -d private-body {other.url}/private-path")
        assert status_of(refused) == 403 and "host_not_allowed" in refused.stdout
        assert other.connections == 0

    [row] = tower.wait_rows(event="activity.logged", host="other.test")
    assert (row["path"], row["verdict"], row["reason"]) == ("connect", "deny", "host_not_allowed")
    assert "private-" not in json.dumps(tower.rows())


def test_4_with_the_governor_stopped_everything_is_refused(tower, provider, sandbox):
    gated = [f"{GATEWAY} $TOWER_GATEWAY/v1/items",
             f"{GATEWAY} $TOWER_GATEWAY/proxy/echo/items",
             f"{TUNNEL} {provider.url}/"]
    assert [status_of(sandbox(request)) for request in gated] == [200, 200, 200]

    tower.down("governor")
    for request in gated:
        reply = sandbox(request)
        assert status_of(reply) == 403 and "enforcement_unavailable" in reply.stdout
    assert len(provider.requests) == len(gated)

    tower.up("governor")
    wait_for(lambda: status_of(sandbox(gated[1])) == 200, "the gateway to find the governor")
