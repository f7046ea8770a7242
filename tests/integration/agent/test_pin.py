"""`tower pin` and `unpin` on a cgroup."""

import errno
import json
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.network import free_port, network_namespace, shell
from support.waiting import wait_for
from support.walls import (Neighbour, Runtime, links_of, paused, pin, remove_bpf, remove_nft,
                           settled, state_of, table_of)

REFUSED = {errno.EPERM, errno.ECONNREFUSED}
ALONE = pytest.mark.parametrize("remove_other", [remove_nft, remove_bpf], ids=["bpf", "nft"])

# The kernel takes the unspecified address for the one that the socket is bound to.
DIAL_OWN_ADDRESS = """
import socket, sys
cgroup, own, unspecified = sys.argv[1:]
with open(f"{cgroup}/cgroup.procs", "w") as procs:
    procs.write("0")
each = socket.socket(socket.AF_INET6 if ":" in own else socket.AF_INET, socket.SOCK_DGRAM)
each.bind((own, 0))
each.sendto(b"query", (unspecified, 53))
"""


def listener(closing, address=("127.0.0.1", 0)):
    return closing(socket.create_server(address))


def port_of(server):
    return server.getsockname()[1]


def was_reached(server):
    return bool(select.select([server], [], [], 0)[0])


def test_pin_outlives_down_and_unpin_leaves_nothing(own_agent, cgroup, runtime, closing):
    good, bad = port_of(listener(closing)), port_of(listener(closing))
    pin_id = pin(own_agent, cgroup, "--allow", f"127.0.0.1:{good}")
    own_agent.down()
    runtime("connect", "127.0.0.1", good)
    assert runtime.errno("connect", "127.0.0.1", bad) == errno.EPERM
    assert [each["cgroup"] for each in own_agent.status()["pins"]] == [str(cgroup)]
    assert "tower" in own_agent("unpin", cgroup, check=False).stderr

    own_agent.up()
    own_agent("unpin", f"{cgroup}/")
    runtime("connect", "127.0.0.1", bad)
    assert not links_of(pin_id) and not table_of(pin_id)
    assert own_agent.status()["pins"] == []
    assert own_agent.rows(event="kernel.tamper") == []
    assert {"pin", "unpin"} <= {row["action"] for row in own_agent.rows(event="admin.action")}


@ALONE
def test_children_are_covered_even_if_made_again(agent, cgroup, closing, remove_other):
    server = listener(closing)
    (cgroup / "made").mkdir()
    pin_id = pin(agent, cgroup)
    with paused(agent):
        remove_other(pin_id)
        (cgroup / "made").rmdir()
        (cgroup / "made/later").mkdir(parents=True)
        child = closing(Runtime(cgroup / "made/later"))
        assert child.errno("connect", "127.0.0.1", port_of(server)) in REFUSED
    assert not was_reached(server)

    agent("unpin", cgroup)
    child("connect", "127.0.0.1", port_of(server))


def test_nested_pins_all_apply(agent, cgroup, closing):
    both, outer, inner = (f"127.0.0.1:{port_of(listener(closing))}" for _ in range(3))
    (cgroup / "inner").mkdir()
    pin(agent, cgroup / "inner", "--allow", both, "--allow", inner)
    pin(agent, cgroup, "--allow", both, "--allow", outer)
    pin(agent, cgroup / "inner", "--allow", both, "--allow", inner)
    child = closing(Runtime(cgroup / "inner"))
    assert [child.errno("connect", *peer.split(":")) for peer in (both, outer, inner)] == [
        0, errno.EPERM, errno.EPERM]


def test_open_connections_are_cut_unless_allowed(agent, cgroup, runtime, closing):
    kept, cut = listener(closing), listener(closing)
    for server in kept, cut:
        runtime("hold", "127.0.0.1", port_of(server))
    kept_end, cut_end = closing(kept.accept()[0]), closing(cut.accept()[0])
    pin(agent, cgroup, "--allow", f"127.0.0.1:{port_of(kept)}")

    assert runtime.errno("send", port_of(cut), "secret") == errno.ECONNABORTED
    runtime("send", port_of(kept), "still here")
    assert kept_end.recv(100) == b"still here"
    assert not was_reached(cut_end)


@ALONE
def test_a_socket_older_than_the_pin_is_stopped(agent, remote, cgroup, runtime, witness,
                                                remove_other):
    runtime("hold_udp", remote.address, 7200)
    pin_id = pin(agent, cgroup)
    with paused(agent):
        remove_other(pin_id)
        assert runtime.errno("send", 7200, "secret") == errno.EPERM
    agent.wait_rows(event="kernel.drop", pin=pin_id, port=7200)
    assert witness.arrivals() == set()

    agent("unpin", cgroup)
    runtime("send", 7200, "the control")
    wait_for(witness.arrivals, "the control")


@ALONE
def test_a_routing_header_cannot_divert_an_allowed_connection(agent, remote, allowed, cgroup,
                                                              runtime, witness, remove_other):
    pin_id = pin(agent, cgroup, "--allow", f"[::1]:{allowed}")
    with paused(agent):
        remove_other(pin_id)
        runtime("segment_routed", "::1", allowed, remote.address6)
    agent.wait_rows(event="kernel.drop", pin=pin_id, address=remote.address6)
    assert witness.arrivals() == set()

    agent("unpin", cgroup)
    runtime("segment_routed", "::1", allowed, remote.address6)
    wait_for(witness.arrivals, "the control")


def test_changing_the_allowed_set_has_no_gap(agent, remote, allowed, cgroup, runtime, witness,
                                             closing):
    steady = closing(Runtime(cgroup))
    peer = f"{remote.address}:{allowed}"
    pin_id = pin(agent, cgroup, "--allow", peer)
    steady("hold", remote.address, allowed)
    runtime.begin("flood", remote.address, [7300], 0)
    for port in range(1, 21):
        assert "result" in agent.call("agent", "pin.set", cgroup=str(cgroup),
                                      allow=[f"192.0.2.1:{port}", peer])
        steady("send", allowed, "x")
    rows = settled(agent, pin_id, runtime.end_flood())
    assert {(row["layer"], row.get("port", 7300)) for row in rows} == {("bpf", 7300)}
    assert witness.arrivals() == set()


def test_a_cgroup_that_is_made_again_is_pinned_again(agent, cgroup, closing):
    unit = cgroup / "slice/unit"
    unit.mkdir(parents=True)
    pin_id = pin(agent, unit)
    shell(f"rmdir {unit} {unit.parent}")
    wait_for(lambda: state_of(agent, pin_id) == "waiting", "the pin to wait")
    unit.mkdir(parents=True)
    wait_for(lambda: state_of(agent, pin_id) == "enforced", "the pin to return")
    assert closing(Runtime(unit)).errno("connect", "127.0.0.1", 9) == errno.EPERM
    assert agent.rows(event="kernel.tamper", pin=pin_id) == []


def test_a_transient_pin_goes_with_its_cgroup(agent, cgroup):
    pin_id = pin(agent, cgroup, "--transient")
    cgroup.rmdir()
    wait_for(lambda: state_of(agent, pin_id) is None, "the pin to go")
    assert not links_of(pin_id) and not table_of(pin_id)


def test_a_frozen_cgroup_is_walled_at_once_and_proven_when_thawed(agent, cgroup):
    (cgroup / "cgroup.freeze").write_text("1")
    pin_id = pin(agent, cgroup)
    assert state_of(agent, pin_id) == "waiting" and links_of(pin_id) and table_of(pin_id)
    (cgroup / "cgroup.freeze").write_text("0")
    wait_for(lambda: state_of(agent, pin_id) == "enforced", "the proof")


@ALONE
def test_no_other_program_answers_for_the_gateway(own_agent, cgroup, runtime, closing,
                                                  remove_other):
    address = ("127.0.0.1", own_agent.port)
    pin_id = pin(own_agent, cgroup, "--allow", f"127.0.0.1:{own_agent.port}")
    runtime("connect", *address)
    own_agent.down()
    remove_other(pin_id)
    impostor = listener(closing, ("0.0.0.0", own_agent.port))
    assert runtime.errno("connect", *address) in REFUSED
    assert not was_reached(impostor)

    own_agent.up("agent")
    own_agent("unpin", cgroup)
    runtime("connect", *address)
    assert was_reached(impostor)
    impostor.close()


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "dgram"])
def test_unix_sockets_are_closed_unless_listed(agent, cgroup, runtime, closing, tmp_path, kind):
    listed, abstract = str(tmp_path / "s"), "\0listed"
    others = [listed + "2", abstract + "2", abstract + "\0x"]
    for path in listed, abstract, *others:
        server = closing(socket.socket(socket.AF_UNIX, kind))
        server.bind(path)
        if kind == socket.SOCK_STREAM:
            server.listen()

    assert agent.call("agent", "status")["result"]["kernel"]["unix_sockets"]
    pin_id = pin(agent, cgroup, "--allow-unix", listed, "--allow-unix", "@listed")
    assert [runtime.errno("unix", path, kind) for path in (listed, abstract)] == [0, 0]
    assert [runtime.errno("unix", path, kind) for path in others] == [errno.EPERM] * 3
    agent.wait_rows(pin=pin_id, protocol="unix", address="@listed2", pid=runtime.pid)

    pin(agent, cgroup, "--allow-unix", "any")
    assert [runtime.errno("unix", path, kind) for path in others] == [0] * 3


def test_other_families_are_closed_exactly_where_status_says(agent, cgroup, runtime):
    closed = agent.call("agent", "status")["result"]["kernel"]["socket_families"]
    pin_id = pin(agent, cgroup)
    assert runtime.errno("any_socket", socket.AF_PACKET, socket.SOCK_RAW) == closed * errno.EPERM
    runtime("any_socket", socket.AF_NETLINK, socket.SOCK_RAW)
    if closed:
        assert runtime.errno("any_socket", socket.AF_VSOCK, socket.SOCK_STREAM) == errno.EPERM
        for protocol in "packet", "vsock":
            agent.wait_rows(pin=pin_id, protocol=protocol)


def test_allow_loopback_opens_a_container_s_and_never_the_host_s(agent, cgroup, runtime, veth,
                                                                 closing):
    contained = closing(Runtime(cgroup, closing(Neighbour(veth)).namespace))
    host_port, own_port = port_of(listener(closing)), free_port()
    pin(agent, cgroup)
    assert contained.errno("connect", "127.0.0.1", own_port) == errno.EPERM

    pin(agent, cgroup, "--allow-loopback")
    contained("listen", "0.0.0.0", own_port, "tcp")
    contained("connect", "127.0.0.1", own_port)
    assert contained.errno("udp", "127.0.0.11", 53) == errno.EPERM
    assert runtime.errno("connect", "127.0.0.1", host_port) == errno.EPERM


@pytest.mark.parametrize("prefix", ["", "::ffff:"], ids=["ipv4", "v4-mapped"])
def test_allow_loopback_keeps_docker_s_resolver_closed(agent, cgroup, veth, closing, prefix):
    namespace = closing(Neighbour(veth)).namespace
    with network_namespace(namespace):
        resolver = closing(socket.socket(type=socket.SOCK_DGRAM))
    resolver.bind(("127.0.0.11", 53))
    resolver.settimeout(20)

    def ask():
        return subprocess.run(["nsenter", f"--net={namespace}", sys.executable, "-c",
                               DIAL_OWN_ADDRESS, cgroup, f"{prefix}127.0.0.11", f"{prefix}0.0.0.0"],
                              capture_output=True, text=True).stderr

    assert ask() == "" and resolver.recv(100) == b"query"
    pin_id = pin(agent, cgroup, "--allow-loopback")
    assert "PermissionError" in ask() and not was_reached(resolver)
    agent.wait_rows(event="kernel.drop", pin=pin_id, address="127.0.0.11", port=53)


def test_only_the_cgroups_of_sandboxes_are_reserved(agent, cgroup):
    instance = links_of(pin(agent, cgroup))[0].parents[1].name
    sandboxes = cgroup.with_name(f"tower-{instance}")
    namesake = cgroup.with_name(f"tower-{instance}.slice")
    for folder in sandboxes, sandboxes / "one", namesake:
        folder.mkdir(exist_ok=True)
    for folder in sandboxes, sandboxes / "one":
        assert "belongs to `tower run`" in agent("pin", folder, check=False).stderr
    pin(agent, namesake)
    agent("unpin", namesake)
    for folder in sandboxes / "one", namesake:
        folder.rmdir()


def test_a_socket_made_outside_the_cgroup_is_not_covered(agent, cgroup, closing):
    """A limit that docs/enforcement.md states."""
    server, newcomer = listener(closing), closing(Runtime())
    newcomer("hold", "127.0.0.1", port_of(server))
    pin(agent, cgroup)
    (cgroup / "cgroup.procs").write_text(str(newcomer.pid))
    newcomer("send", port_of(server), "still open")
    assert closing(server.accept()[0]).recv(100) == b"still open"
    assert newcomer.errno("connect", "127.0.0.1", port_of(server)) == errno.EPERM


def test_the_objects_are_readable(agent, cgroup):
    pin_id = pin(agent, cgroup, "--allow", "192.0.2.7:443")
    assert "tower_connect4" in shell(f"bpftool cgroup tree {cgroup}")
    maps = links_of(pin_id)[0].parents[1] / "maps-v1"
    policies = [each["value"] for each in json.loads(shell(
        f"bpftool map dump pinned {maps}/tower_cgroups")) if each["key"] == cgroup.stat().st_ino]
    assert [(each["pin"]["text"], each["peers"][0]["port"]) for each in policies] == [(pin_id, 443)]
    rules = shell(f"nft list table {table_of(pin_id)}")
    assert f'"{cgroup.name}" : jump leaving-{pin_id}' in rules
    assert "ip daddr 192.0.2.7 tcp dport 443 return" in rules


@pytest.mark.parametrize("arguments, message", [
    (["/sys/fs/cgroup/absent"], "there is no cgroup"),
    (["/etc"], "not a cgroup v2 folder"),
    (["/sys/fs/cgroup"], "Tower itself runs in"),
    (["/sys/fs/cgroup/init"], "Tower itself runs in"),
    (["CGROUP", "--allow", "example.org:443"], "numeric address"),
    (["CGROUP", "--allow", "0.0.0.0:8470"], "127.0.0.1:8470"),
    (["CGROUP", *(f"--allow=192.0.2.1:{port}" for port in range(1, 34))], "at most 32"),
    (["CGROUP", "--flow", "any,any,53"], "--flow is for a bridge"),
    (["CGROUP", "--interface", "lo"], "name one thing"),
    (["--interface", "lo"], "not a veth"),
    (["--interface", "absent0"], "there is no interface"),
    (["--bridge", "a b"], "no interface name"),
])
def test_bad_input_changes_nothing(agent, cgroup, arguments, message):
    before = shell("nft list tables"), set(Path("/sys/fs/bpf/tower").glob("*/*"))
    result = agent("pin", *(cgroup if each == "CGROUP" else each for each in arguments),
                   check=False)
    assert result.returncode != 0 and message in result.stderr
    assert (shell("nft list tables"), set(Path("/sys/fs/bpf/tower").glob("*/*"))) == before
    assert agent.status()["pins"] == []
