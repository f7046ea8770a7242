"""Capture on the link, as gVisor needs it. A socket that is made in the container's network and
outside its cgroup meets no cgroup hook either."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bait import Bait
from stack import docker, namespace_of
from support.network import RemoteHost, network_namespace, shell
from support.raw_http import RawServer, Wire, echo_bytes
from support.waiting import wait_for
from support.walls import paused


def stand_in(stack, name, container=None):
    return stack.shell(f"curl -s -o /dev/null -w %{{remote_ip}} {name}:1", container).stdout


def dial(container, peer, source_port=0, timeout=30):
    with network_namespace(namespace_of(container)):
        connection = socket.socket()
    connection.settimeout(timeout)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    connection.bind(("", source_port))
    connection.connect(peer)
    return Wire(connection)


def translations():
    (path,) = Path("/sys/fs/bpf/tower").glob("*/maps-v1/tower_lent")
    return len(json.loads(shell(f"bpftool -j map dump pinned {path}")))


@pytest.fixture
def serve(stack, provider):
    servers = []

    def start(name, answer):
        servers.append(RawServer(RemoteHost(), name, answer))
        stack.allow_name(name, servers[-1], tls=False)
        return stand_in(stack, name), servers[-1].port
    yield start
    for server in servers:
        server.close()


def test_two_connections_from_one_port_stay_apart_and_leave_nothing_behind(stack, serve):
    runtime, data = stack.container("agent-runtime"), os.urandom(8 << 20)
    echo = serve("echo.test", echo_bytes)
    greeter = serve("first.test", lambda wire: wire.send("220"))
    with dial(runtime, echo, 40000) as one, dial(runtime, greeter, 40000) as other:
        assert other.read_to_end() == b"220" and translations() == 4
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: one.send(data).half_close())
            assert one.read_to_end() == data
    wait_for(lambda: translations() == 0, "the translations to go")
    assert stack.tower.rows(host="first.test", verdict="allow", operator="default")


def test_a_stand_in_gives_nothing_to_another_container(stack, serve):
    peer = serve("own.test", lambda wire: wire.send("220"))
    other = docker("run", "--detach", "--runtime", "tower-runc", "--network", "tower_agentnet",
                   "tower/runtime").stdout.strip()
    try:
        with dial(other, peer) as wire:
            assert wire.closes()
        with dial(other, (stand_in(stack, "own.test", other), peer[1])) as wire:
            assert wire.read(3) == b"220"
    finally:
        docker("rm", "--force", other)


def test_an_unlisted_address_is_a_drop_and_without_bpf_so_is_any(stack, provider, serve):
    runtime, peer = stack.container("agent-runtime"), serve("walled.test", echo_bytes)
    with Bait() as bait:
        address, port = bait.outside.split(":")
        with pytest.raises(TimeoutError):
            dial(runtime, (address, int(port)), timeout=1)
        assert stack.tower.wait_rows(event="kernel.drop", port=int(port)) and not bait.taken()

    [veth] = [pin["interface"] for pin in stack.tower.status()["pins"] if "interface" in pin]
    before = provider.connections
    with paused(stack.tower):
        shell(f"tc qdisc del dev {veth} clsact")
        for each in peer, (RemoteHost.address, provider.port):
            with pytest.raises(TimeoutError):
                dial(runtime, each, timeout=1)
    stack.tower.wait_rows(event="kernel.drop", layer="nft", port=provider.port)
    assert provider.connections == before
    with dial(runtime, peer) as wire:
        assert wire.send("x").read(1) == b"x"
