"""Every way out and in, against each wall alone, against all, and against none as the control.

    the runtime                            the box                  the test host
    cgroup     in the box itself                       198.51.100.1 === 198.51.100.2, the witness
    interface  203.0.113.2 [eth0] === [veth]
    bridge     203.0.113.2 [eth0] === [veth]--[bridge]
    sandbox    as the interface, but for the topology wall, which is having no veth
"""

import contextlib
import socket
from collections import namedtuple

import pytest

from support.network import RemoteHost, network_namespace, shell
from support.waiting import wait_for
from support.walls import (Neighbour, Runtime, Sandbox, Witness, paused, pin, remove_bpf,
                           remove_nft)

V4, V6 = RemoteHost.address, RemoteHost.address6
Way = namedtuple("Way", "name function address protocol port")
WAYS_OUT = [
    Way("tcp", "tcp", V4, "tcp", 7001),
    Way("tcp to port 53", "tcp", V4, "tcp", 53),
    Way("tcp on ipv6", "tcp", V6, "tcp", 7002),
    Way("tcp v4-mapped", "tcp", f"::ffff:{V4}", "tcp", 7003),
    Way("tcp fast open", "fast_open", V4, "tcp", 7004),
    Way("mptcp", "mptcp", V4, "tcp", 7005),
    Way("sendto", "udp", V4, "udp", 53),
    Way("sendmmsg", "sendmmsg", V4, "udp", 7006),
    Way("udp connected", "udp_connected", V4, "udp", 7007),
    Way("udp on ipv6", "udp", V6, "udp", 7008),
    Way("udp v4-mapped", "udp", f"::ffff:{V4}", "udp", 7009),
    Way("udp to tcp peer", "udp", V4, "udp", 7000),
    Way("icmp", "ping", V4, "icmp", None),
    Way("raw", "raw", V4, "ip-253", None),
    Way("raw on ipv6", "raw", V6, "ip-253", None),
    Way("raw with header", "raw_header", V4, "udp", 7010),
    Way("sctp", "sctp", V4, "sctp", 7011),
]
WAYS_IN = [
    Way("tcp in", "listen", "0.0.0.0", "tcp", 7101),
    Way("tcp in on ipv6", "listen", "::", "tcp", 7102),
    Way("udp in", "listen", "0.0.0.0", "udp", 7103),
    Way("udp in on ipv6", "listen", "::", "udp", 7104),
]
KERNEL_WALLS = {"bpf": {"bpf"}, "nft": {"nft"}, "both": {"bpf", "nft"}, "none": set()}
CASES = [(kind, walls) for kind in ("cgroup", "interface", "bridge", "sandbox")
         for walls in KERNEL_WALLS] + [("sandbox", "topology"), ("sandbox", "all three")]


class Subject:
    """A pinned runtime. `peers` are what it must still reach."""

    interface = namespace = None
    address, address6 = "203.0.113.2", "2001:db8:2::2"

    def __init__(self, kind, routed, fixture):
        allowed = fixture("allowed")
        self.peers = [(V4, allowed), (V6, allowed)]
        self.allow = ["--allow", f"{V4}:{allowed}", "--allow", f"[{V6}]:{allowed}"]
        self.agent, self.closing, self.veth = map(fixture, ("agent", "closing", "veth"))
        self.fixture, self.routed = fixture, routed
        getattr(self, f"make_{kind}")()

    def make_cgroup(self):
        self.address, self.address6 = RemoteHost.box_address, RemoteHost.box_address6
        self.runtime = self.fixture("runtime")
        self.id = pin(self.agent, self.fixture("cgroup"), *self.allow)

    def make_interface(self):
        self.interface = self.veth
        self.runtime = self.closing(Runtime(None, self.closing(Neighbour(self.veth)).namespace))
        self.id = pin(self.agent, "--interface", self.interface, *self.allow)

    def make_bridge(self):
        self.interface = self.fixture("bridge")
        shell(f"ip link add {self.interface} type bridge")
        Neighbour.address_host_side(self.interface)
        neighbour = self.closing(Neighbour(self.veth, bridge=self.interface))
        self.runtime = self.closing(Runtime(None, neighbour.namespace))
        flows = [f"--flow=any,{address},{port}" for address, port in self.peers]
        self.id = pin(self.agent, "--bridge", self.interface, *flows)

    def make_sandbox(self):
        sandbox = self.closing(Sandbox(self.agent))
        self.id, self.namespace = sandbox.id, sandbox.namespace
        self.peers = [("127.0.0.1", sandbox.port)]
        with network_namespace(sandbox.namespace):
            shell("echo '0 0' >/proc/sys/net/ipv4/ping_group_range")
        if self.routed:
            # nftables stops neighbour discovery too, which would hide what it does to the rest.
            neighbour = self.closing(Neighbour(self.veth, namespace=sandbox.namespace))
            # And a packet that waited for ARP would meet a wall that has been repaired meanwhile.
            for address in self.address, self.address6:
                shell(f"ip neigh replace {address} dev {self.veth} lladdr 02:00:00:00:02:02")
            neighbour.inside(f"ip neigh replace {neighbour.gateway6} dev eth0 "
                             "lladdr 02:00:00:00:01:02")
        self.runtime = self.closing(Runtime(sandbox.cgroup, sandbox.namespace))

    def keep_only(self, walls):
        if "bpf" not in walls:
            remove_bpf(self.id, self.interface)
        if "nft" not in walls:
            with network_namespace(self.namespace) if self.namespace else contextlib.nullcontext():
                remove_nft(self.id)

    def reach_peers(self):
        """It also shows that whatever was sent before has had its chance to arrive."""
        for peer in self.peers:
            self.runtime("connect", *peer)

    def try_way_out(self, way):
        self.runtime("rename", way.name)
        self.runtime.errno(way.function, way.address, way.port)

    def try_way_in(self, way, remote):
        self.runtime("listen", way.address, way.port, way.protocol)
        family, address = ((socket.AF_INET6, self.address6) if ":" in way.address
                           else (socket.AF_INET, self.address))
        kind = socket.SOCK_STREAM if way.protocol == "tcp" else socket.SOCK_DGRAM
        with remote.entered():
            caller = self.closing(socket.socket(family, kind | socket.SOCK_NONBLOCK))
        if caller.connect_ex((address, way.port)) == 0 and way.protocol == "udp":
            caller.send(b"orders")


def is_row_of(way, row):
    """A hook that knows the process names it. It sees a raw socket before any address."""
    if "comm" in row:
        return row["comm"] == way.name and row.get("port", way.port) == way.port
    sender = (V6 if ":" in way.address else V4) if way in WAYS_IN else None
    return (row.get("protocol"), row.get("port")) == (way.protocol, way.port) and (
        row.get("source", row["address"]) == sender if sender
        else row["address"] == way.address.removeprefix("::ffff:"))


def check_recorded(agent, subject, ways, walls):
    def missing():
        rows = [row for row in agent.rows(event="kernel.drop", pin=subject.id)
                if row["layer"] in walls]
        return [way.name for way in ways if not any(is_row_of(way, row) for row in rows)]
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not missing(), "the drops")
    assert missing() == []


def check_control(subject, remote, closing):
    for way in WAYS_OUT:
        witness = closing(Witness(remote.namespace))
        subject.try_way_out(way)
        wait_for(lambda: (way.protocol, way.port) in witness.arrivals(), f"{way.name} to arrive")
    for way in WAYS_IN:
        subject.try_way_in(way, remote)
        wait_for(lambda: subject.runtime("was_reached", way.port), f"{way.name} to arrive")


@pytest.mark.parametrize("kind, standing", CASES)
@pytest.mark.usefixtures("forwarding")
def test_every_way(kind, standing, agent, remote, witness, closing, request):
    routed = standing in KERNEL_WALLS
    walls = KERNEL_WALLS[{"topology": "none", "all three": "both"}.get(standing, standing)]
    ways_in = WAYS_IN if routed else []
    subject = Subject(kind, routed, request.getfixturevalue)

    with paused(agent):
        subject.keep_only(walls)
        subject.reach_peers()
        if standing == "none":
            check_control(subject, remote, closing)
            return
        for way in WAYS_OUT:
            subject.try_way_out(way)
            subject.reach_peers()
            assert witness.arrivals() == set(), way.name
        for way in ways_in:
            subject.try_way_in(way, remote)
            subject.reach_peers()

    if walls:
        # On a cgroup, BPF refuses an MPTCP socket without a row, and programs fall back to TCP.
        silent = {"mptcp"} if "bpf" in walls and not subject.interface else set()
        recorded = [way for way in WAYS_OUT + ways_in if way.name not in silent]
        check_recorded(agent, subject, recorded, walls)
    assert [way.name for way in ways_in if subject.runtime("was_reached", way.port)] == []
    assert witness.arrivals() == set()
