"""`sandbox.open` and `sandbox.close`, as a run's keeper calls them."""

import errno
import http.client
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.network import network_namespace
from support.waiting import wait_for
from support.walls import Runtime, Sandbox, links_of, remove_nft, state_of, table_of

OWNER = """
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
connection.sendall(b'{"id": 1, "method": "sandbox.open", "params": {"operator": "default"}}\\n')
socket.recv_fds(connection, 4096, 3)
print(flush=True)
input()
"""


@pytest.fixture
def sandbox(agent, closing):
    return closing(Sandbox(agent))


def inside(sandbox, closing):
    return closing(Runtime(sandbox.cgroup, sandbox.namespace))


def gateway_answers(sandbox):
    connection = http.client.HTTPConnection("127.0.0.1", sandbox.port, timeout=20)
    with network_namespace(sandbox.namespace):
        connection.connect()
    connection.request("GET", "/proxy/none/")
    return connection.getresponse().getheader("Tower-Error")


def test_its_own_loopback_and_unix_sockets_work(agent, sandbox, closing):
    runtime = inside(sandbox, closing)
    runtime("listen", "::", 3000, "tcp")
    runtime("listen", "127.0.0.1", 3001, "udp")
    for address in "127.0.0.1", "::1", "0.0.0.0":
        runtime("connect", address, 3000)
    runtime("udp", "127.0.0.1", 3001)
    wait_for(lambda: runtime("was_reached", 3001), "the datagram")
    assert runtime.errno("unix", "\0nobody-listens", socket.SOCK_STREAM) == errno.ECONNREFUSED
    assert gateway_answers(sandbox)
    assert sandbox.close() == {"drops": []}


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "dgram"])
def test_security_hooks_close_the_host_s_unix_sockets(agent, sandbox, closing, tmp_path, kind):
    """Without the BPF security module that is left to `tower run`, and this is the control."""
    has_hooks = agent.call("agent", "status")["result"]["kernel"]["socket_families"]

    def serve(name):
        server = closing(socket.socket(socket.AF_UNIX, kind))
        server.bind(str(tmp_path / name))
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server.getsockname()

    runtime, hosts = inside(sandbox, closing), serve("host")
    with network_namespace(sandbox.namespace):
        own = serve("own")
    runtime("unix", own, kind)
    assert runtime.errno("unix", hosts, kind) == has_hooks * errno.EPERM
    closing(Runtime(None, sandbox.namespace))("unix", hosts, kind)
    drops = [(each["protocol"], each["address"]) for each in sandbox.close()["drops"]]
    assert drops == has_hooks * [("unix", hosts)]


def test_two_sandboxes_cannot_reach_each_other(agent, sandbox, closing):
    other = closing(Sandbox(agent))
    server = inside(other, closing)
    server("listen", "0.0.0.0", 3000, "tcp")
    assert inside(sandbox, closing).errno("connect", "127.0.0.1", 3000) == errno.ECONNREFUSED

    # BPF holds even for a process that has got into the other's namespace, or the host's.
    for namespace in other.namespace, None:
        stray = closing(Runtime(sandbox.cgroup, namespace))
        assert stray.errno("connect", "127.0.0.1", 3000) == errno.EPERM
    stray("listen", "127.0.0.1", 3002, "udp")
    with socket.socket(type=socket.SOCK_DGRAM) as caller:
        caller.sendto(b"orders", ("127.0.0.1", 3002))
    agent.wait_rows(event="kernel.drop", sandbox=sandbox.id, direction="in")
    assert not server("was_reached", 3000) and not stray("was_reached", 3002)


def test_close_kills_reports_and_leaves_nothing(agent, sandbox, closing):
    runtime = inside(sandbox, closing)
    runtime("rename", "curl")
    runtime("flood", "192.0.2.1", [53], 3)
    (Path(sandbox.cgroup) / "child").mkdir()
    assert sandbox.close()["drops"] == [
        {"layer": "bpf", "protocol": "udp", "direction": "out", "address": "192.0.2.1", "port": 53,
         "comm": "curl", "count": 3}]
    assert agent.rows(event="kernel.drop", sandbox=sandbox.id, operator="default")
    assert runtime.process.wait(20) == -9
    assert not Path(sandbox.cgroup).exists() and not links_of(sandbox.id)
    assert agent.call("agent", "sandbox.close", sandbox=sandbox.id)["error"]["code"] == "not_found"


def test_its_table_is_repaired(agent, sandbox):
    with network_namespace(sandbox.namespace):
        remove_nft(sandbox.id)
    agent.wait_rows(event="kernel.tamper", sandbox=sandbox.id, repaired=True)
    with network_namespace(sandbox.namespace):
        assert table_of(sandbox.id)


def test_it_outlives_the_agent_and_the_gateway(own_agent, closing):
    sandbox = closing(Sandbox(own_agent))
    runtime = inside(sandbox, closing)
    runtime.errno("udp", "192.0.2.1", 53)
    own_agent.wait_rows(event="kernel.drop")
    with sandbox.offering_listener():
        own_agent.kill("agent")
    own_agent.kill("gateway")
    assert gateway_answers(sandbox)
    runtime.errno("udp", "192.0.2.1", 53)
    assert [each["count"] for each in sandbox.close()["drops"]] == [2]
    assert own_agent.rows(event="kernel.tamper") == []


@pytest.mark.parametrize("agent_is_down", [False, True])
def test_it_ends_with_its_owner(own_agent, closing, agent_is_down):
    owner = subprocess.Popen([sys.executable, "-c", OWNER, own_agent.socket_path("agent")],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    owner.stdout.readline()
    opened, = own_agent.status()["sandboxes"]
    own_agent.call("governor", "token.create", operator="default", sandbox=opened["sandbox"])
    assert opened["sandbox"] in own_agent("token", "list", "--json").stdout
    runtime = closing(Runtime(opened["cgroup"]))

    if agent_is_down:
        own_agent.down("agent")
    owner.communicate(b"\n")
    own_agent.up("agent")
    assert runtime.process.wait(20) == -9
    wait_for(lambda: state_of(own_agent, opened["id"]) is None, "the sandbox to go")
    wait_for(lambda: opened["sandbox"] not in own_agent("token", "list", "--json").stdout,
             "its token to be revoked")
    assert not Path(opened["cgroup"]).exists() and not links_of(opened["id"])


def test_none_opens_without_the_gateway_or_for_a_stranger(own_agent):
    stranger = own_agent.call("agent", "sandbox.open", operator="nobody")["error"]
    assert stranger["code"] == "not_found" and "default" in stranger["message"]
    own_agent.down("gateway")
    assert own_agent.call("agent", "sandbox.open", operator="default")["error"]["code"] == (
        "unavailable")
    assert own_agent.status()["sandboxes"] == []
