"""What the tests of the kernel walls share: a runtime to pin, a witness, and ways to break in."""

import contextlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from support.network import network_namespace, shell
from support.waiting import wait_for

BARE_CONFIG = {"profiles": {"none": {}}, "operators": {"default": {
    "company": "acme", "tenant_user": "u1", "agent_profile": "none", "environment": "production"}}}
ETH_P_ALL = 3
TCP_RST = 0x04
PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmpv6", 132: "sctp"}
# Unreachable; neighbour solicitation and advertisement.
ICMP_UPKEEP = {("icmp", 3), ("icmpv6", 1), ("icmpv6", 135), ("icmpv6", 136)}


class Runtime:
    """attempts.py, running as root in a cgroup, a network namespace, or both."""

    def __init__(self, cgroup=None, namespace=None):
        enter = ["nsenter", f"--net={namespace}"] if namespace else []
        script = Path(__file__).with_name("attempts.py")
        self.process = subprocess.Popen([*enter, sys.executable, "-IS", script], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        if cgroup:
            Path(cgroup, "cgroup.procs").write_text(str(self.pid))

    def begin(self, *order):
        print(json.dumps(order), file=self.process.stdin, flush=True)

    def answer(self):
        return json.loads(self.process.stdout.readline())

    def errno(self, *order):
        """0 if the attempt raised no error."""
        self.begin(*order)
        return self.answer().get("errno", 0)

    def __call__(self, *order):
        self.begin(*order)
        answer = self.answer()
        assert "errno" not in answer, f"{order}: {os.strerror(answer['errno'])}"
        return answer["value"]

    def end_flood(self):
        """Gives how many datagrams were refused."""
        self.begin("rename", "calm")
        refused = self.answer()["value"]
        self.answer()
        return refused

    def close(self):
        self.process.kill()
        self.process.communicate()


class Witness:
    """Sees every IP packet that arrives on an interface, whether or not a socket wants it."""

    def __init__(self, namespace, interface="eth0", ignored_port=None):
        self.ignored = ("tcp", ignored_port)
        self.seen = set()
        with network_namespace(namespace):
            self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
            self.socket.bind((interface, ETH_P_ALL))
        self.socket.setblocking(False)

    def arrivals(self):
        """(protocol, port) of each so far. Left out are the link's own upkeep, and the resets and
        errors with which a kernel answers what earlier tests have left behind."""
        with contextlib.suppress(BlockingIOError):
            while True:
                packet, (_, ethertype, kind, *_) = self.socket.recvfrom(128)
                if kind == socket.PACKET_HOST and ethertype in (0x0800, 0x86dd):
                    self._note(*((packet[9], packet[20:]) if ethertype == 0x0800
                                 else (packet[6], packet[40:])))
        return self.seen - {self.ignored}

    def _note(self, number, transport):
        protocol = PROTOCOLS.get(number, f"ip-{number}")
        if (protocol, transport[0]) in ICMP_UPKEEP or protocol == "tcp" and transport[13] & TCP_RST:
            return
        has_ports = protocol in ("tcp", "udp", "sctp")
        self.seen.add((protocol, struct.unpack_from("!2xH", transport)[0] if has_ports else None))

    def close(self):
        self.socket.close()


class Neighbour:
    """A network namespace behind a veth, routed through the box. `host` is its last byte."""

    gateway, gateway6 = "203.0.113.1", "2001:db8:2::1"

    def __init__(self, veth, host=2, bridge=None, namespace=None):
        self.veth, self.address, self.address6 = veth, f"203.0.113.{host}", f"2001:db8:2::{host}"
        self.namespace = namespace or f"/run/{veth}.netns"
        self.owns_namespace = not namespace
        if self.owns_namespace:
            shell(f"touch {self.namespace}; unshare --net={self.namespace} ip link set lo up")
        shell(f"""ip link add {veth} address 02:00:00:00:01:0{host} type veth \
                      peer name eth0 address 02:00:00:00:02:0{host} netns {self.namespace}""")
        if bridge:
            shell(f"ip link set {veth} master {bridge} up")
        else:
            self.address_host_side(veth)
        self.inside(f"""
            echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
            echo '0 0' >/proc/sys/net/ipv4/ping_group_range
            ip addr add {self.address}/24 dev eth0
            ip addr add {self.address6}/64 dev eth0 nodad
            ip link set eth0 up
            ip route add default via {self.gateway}
            ip route add default via {self.gateway6}""")

    @classmethod
    def address_host_side(cls, interface):
        shell(f"""
            echo 0 >/proc/sys/net/ipv6/conf/{interface}/accept_dad
            ip addr add {cls.gateway}/24 dev {interface}
            ip addr add {cls.gateway6}/64 dev {interface} nodad
            ip link set {interface} up""")

    def inside(self, script):
        with network_namespace(self.namespace):
            return shell(script)

    def close(self):
        shell(f"ip link del {self.veth} 2>/dev/null || true")
        if self.owns_namespace:
            shell(f"umount {self.namespace}")


class Sandbox:
    """What a run's keeper gets from the agent, held by the test itself."""

    def __init__(self, instance):
        self.instance = instance
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(instance.socket_path("agent")))
            call = {"id": 1, "method": "sandbox.open", "params": {"operator": "default"}}
            connection.sendall(json.dumps(call).encode() + b"\n")
            line, self.descriptors, *_ = socket.recv_fds(connection, 4096, 3)
        reply = json.loads(line)
        assert "result" in reply, reply
        self.reply = reply["result"]
        self.id, self.cgroup = self.reply["sandbox"], self.reply["cgroup"]
        self.port = int(self.reply["gateway"].split(":")[1])
        self.namespace = f"/proc/{os.getpid()}/fd/{self.descriptors[0]}"

    @contextlib.contextmanager
    def offering_listener(self):
        """For one agent that starts meanwhile."""
        def answer():
            with door.accept()[0] as agent:
                reply = {"id": json.loads(agent.makefile().readline())["id"], "result": {}}
                socket.send_fds(agent, [json.dumps(reply).encode() + b"\n"], self.descriptors[2:])

        path = self.instance.dir / f"run/sandbox/keepers/{self.id}.sock"
        with socket.create_server(str(path), family=socket.AF_UNIX) as door:
            threading.Thread(target=answer, daemon=True).start()
            yield

    def close(self):
        reply = self.instance.call("agent", "sandbox.close", sandbox=self.id)
        while self.descriptors:
            os.close(self.descriptors.pop())
        return reply.get("result")


@contextlib.contextmanager
def paused(instance, service="agent"):
    """A paused agent repairs nothing, and afterwards reports all that it missed."""
    pid = instance.pid(service)
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text(), f"{service} to pause")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def links_of(pin_id):
    return sorted(Path("/sys/fs/bpf/tower").glob(f"*/{pin_id}/*"))


def table_of(pin_id):
    """'inet tower-...', in the calling thread's network namespace, or None."""
    lines = shell("nft list tables").splitlines()
    tables = [line.removeprefix("table ") for line in lines]
    return next((table for table in tables if table.endswith(pin_id) or (
        table.endswith("-cgroups") and pin_id in shell(f"nft list table {table} || true"))), None)


def remove_bpf(pin_id, interface=None):
    if interface:
        shell(f"tc qdisc del dev {interface} clsact")
    else:
        assert links_of(pin_id)
        shell("\n".join(f"bpftool link detach pinned {link}" for link in links_of(pin_id)))


def remove_nft(pin_id):
    shell(f"nft delete table {table_of(pin_id)}")


def pin(instance, *arguments):
    """`tower pin`; gives the pin's id."""
    return json.loads(instance("pin", "--json", *arguments).stdout)["id"]


def state_of(instance, pin_id):
    status = instance.call("agent", "status")["result"]
    found = [each for each in status["pins"] + status["sandboxes"] if each["id"] == pin_id]
    return found[0]["state"] if found else None


def settled(instance, pin_id, count):
    """The pin's drops, once their rows add up to `count`; one too many is a failure."""
    def enough():
        rows = instance.rows(event="kernel.drop", pin=pin_id)
        return sum(row["count"] for row in rows) >= count and rows
    rows = wait_for(enough, f"{count} drops")
    assert sum(row["count"] for row in rows) == count
    return rows
