"""Tunnels: CONNECT, the name in the ClientHello, and the relay."""

import os
import queue
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.instance import SECRET
from support.raw_http import PATIENCE, Wire, client_hello, echo_bytes
from support.waiting import wait_for


def recorder(site, greeting=b""):
    """A TLS host that reports all that a connection sent it."""
    def serve(wire):
        try:
            received.put(wire.send(greeting).read_to_end())
        except ConnectionResetError:
            received.put(b"")
    received = queue.Queue()
    return site.raw_host(serve, tls=True), received


def test_curl_reaches_an_allowed_host_without_injection(site):
    subprocess.run(["curl", "-sSf", "--cacert", site.authority.certificate, "--proxy",
                    f"http://tower:{site.token}@127.0.0.1:{site.tower.port}",
                    f"{site.provider.url}/through"], check=True, capture_output=True)
    [seen] = site.provider.requests
    assert seen.target == "/through" and SECRET not in str(seen.headers)
    site.tower.wait_rows(path="connect", host="provider.test", verdict="allow")


def test_the_first_challenge_is_free_and_keeps_the_connection(site):
    server = site.raw_host(echo_bytes)
    with site.start("CONNECT", server.address, token="") as wire:
        assert wire.reply().refusal == (407, "invalid_token")
        assert wire.send(site.head("CONNECT", server.address)).reply().status == 200
        assert wire.send("ping").read(4) == b"ping"
    assert [row["verdict"] for row in site.tower.rows(port=server.port)] == ["allow"]


def test_http_1_0_needs_no_host_and_bytes_may_follow_at_once(site):
    server = site.raw_host(echo_bytes)
    with site.wire().send(f"CONNECT {server.address} HTTP/1.0\r\n"
                          f"Proxy-Authorization: Bearer {site.token}\r\n\r\nearly") as wire:
        assert wire.reply().status == 200
        assert wire.read(5) == b"early"


def test_a_server_may_speak_first_where_the_rule_opts_out_of_tls(site):
    server = site.raw_host(lambda wire: wire.send("SSH-2.0-test\r\n"))
    with site.tunnel(server.address) as wire:
        assert wire.read_to_end() == b"SSH-2.0-test\r\n"


def test_all_bytes_arrive_before_a_half_close_in_either_direction(site):
    data, received = os.urandom(1 << 20), queue.Queue()

    def serve(wire):
        wire.send(data).half_close()
        received.put(wire.read_to_end())
    with site.tunnel(site.raw_host(serve).address) as wire:
        assert wire.read_to_end() == data
        wire.send(data[::-1]).half_close()
        assert received.get(timeout=PATIENCE) == data[::-1]

    server = site.raw_host(lambda wire: wire.send(wire.read_to_end()))
    with site.tunnel(server.address) as wire:
        wire.send(data).half_close()
        assert wire.read_to_end() == data


def test_a_reset_is_passed_on_as_a_reset(site):
    server = site.raw_host(lambda wire: (wire.read(1), wire.reset()))
    with site.tunnel(server.address) as wire, pytest.raises(ConnectionResetError):
        wire.send("x").read_to_end()


@pytest.fixture
def small_socket_buffers():
    """In the box's network alone. Else each tunnel swallows megabytes before it stalls."""
    settings = {path: path.read_text() for path in Path("/proc/sys/net/ipv4").glob("tcp_[rw]mem")}
    for path in settings:
        path.write_text("4096 131072 131072")
    yield
    for path, value in settings.items():
        path.write_text(value)


def test_stalled_tunnels_outnumber_the_pipes_and_mix_nothing_up(site, small_socket_buffers):
    def serve(wire):
        mark = wire.read(2)
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        try:
            wire.socket.settimeout(0.2)
            while True:
                wire.socket.sendall(mark * 32768)
        except TimeoutError:
            stalled.release()
    stalled = threading.Semaphore(0)
    server = site.raw_host(serve)
    wires = [site.tunnel(server.address).send(b"%02d" % n) for n in range(60)]
    assert all(stalled.acquire(timeout=PATIENCE) for _ in wires)
    for n, wire in enumerate(wires):
        with wire:
            data = wire.read_to_end() if n % 2 else wire.read(70000)
            assert data == (b"%02d" % n * len(data))[:len(data)]


def test_an_idle_tunnel_holds_two_descriptors_and_no_pipe(site):
    server = site.raw_host(echo_bytes)
    wait_for(lambda: site.gateway_status()["connections"] == 0, "earlier connections to end")
    before, spare = site.descriptors(), 4 * site.gateway_status()["workers"] + 4
    wires = [site.tunnel(server.address) for _ in range(100)]
    assert all(wire.send("ping").read(4) == b"ping" for wire in wires)
    assert site.descriptors() - before <= 200 + spare
    for wire in wires:
        wire.socket.close()
    wait_for(lambda: site.descriptors() - before <= spare, "the descriptors to be closed")


def test_bulk_traffic_flows_both_ways_at_once(site):
    data = os.urandom(1 << 20) * 64
    with site.tunnel(site.raw_host(echo_bytes).address) as wire, ThreadPoolExecutor() as pool:
        pool.submit(wire.send, data)
        assert wire.read(len(data)) == data


def test_an_ipv6_literal_is_dialled_and_named(site):
    server = site.server(echo_bytes, loopback=True)
    site.allow("::1", server.port, private=True)
    hello = client_hello("::1")
    with site.tunnel(f"[0:0::1]:{server.port}") as wire:
        assert wire.send(hello).read(len(hello)) == hello
    site.tower.wait_rows(host="::1", port=server.port, verdict="allow")


def test_a_long_hello_in_pieces_and_two_records_is_reassembled(site):
    server, received = recorder(site)
    hello = client_hello(server.name, padding=2200)
    kind, message = hello[:3], hello[5:]
    records = b"".join(kind + len(part).to_bytes(2, "big") + part
                       for part in (message[:100], message[100:]))
    assert len(records) > 2400
    with site.tunnel(server.address) as wire:
        for start in range(0, len(records), 250):
            wire.send(records[start:start + 250])
            time.sleep(0.005)
        wire.half_close()
        assert received.get(timeout=PATIENCE) == records


@pytest.mark.parametrize("first", [client_hello("no.test"), client_hello(None),
                                   b"GET / HTTP/1.1\r\n\r\n"], ids=["other", "none", "plain"])
def test_a_tunnel_that_is_not_tls_for_its_host_relays_nothing(site, first):
    server, received = recorder(site, greeting=b"never relayed")
    with site.tunnel(server.address) as wire:
        assert wire.send(first).closes()
    assert received.get(timeout=PATIENCE) == b""
    site.tower.wait_rows(port=server.port, reason="sni_mismatch")


def test_an_address_cannot_front_for_a_name(site):
    server, received = recorder(site)
    site.allow(site.remote.address, server.port)
    with site.tunnel(f"{site.remote.address}:{server.port}") as wire:
        assert wire.send(client_hello("no.test")).closes()
    assert received.get(timeout=PATIENCE) == b""


def test_a_hello_must_be_whole_in_time(site):
    server, received = recorder(site)
    site.tune(head_timeout="1s")
    with site.tunnel(server.address) as wire:
        assert wire.send(client_hello(server.name)[:-1]).closes()
    assert received.get(timeout=PATIENCE) == b""


def test_a_tunnel_survives_silence_up_to_its_own_timeout(site):
    server = site.raw_host(echo_bytes)
    site.tune(head_timeout="1s", idle_timeout="1s")
    with site.tunnel(server.address) as wire:
        time.sleep(1.5)
        site.tune(silence_timeout="300ms")
        assert wire.send("ping").read(4) == b"ping"
        with pytest.raises(ConnectionResetError):
            wire.read(1)


def test_a_listener_of_a_sandbox_serves_its_token_alone(site):
    token = site.tower.call("governor", "token.create", operator="default",
                            sandbox="box1")["result"]["token"]
    request = site.head("GET", "/proxy/echo/x", token=token)
    with site.listener("box1") as address:
        with Wire(socket.create_connection(address)) as wire:
            assert wire.send(request).reply().status == 200
        with site.wire() as wire:
            assert wire.send(request).reply().status == 401
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
