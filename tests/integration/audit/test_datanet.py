"""The governor on TCP.

    tower-gateway ──► a relay that records ──► governor.listen
"""

import contextlib
import secrets
import select
import socket
import socketserver
import subprocess
import threading

import pytest

from support.instance import BIN
from support.network import free_port
from support.waiting import wait_for


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as far:
            other = {self.request: far, far: self.request}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                self.server.seen += data
                other[ready].sendall(data)


@pytest.fixture
def relay():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.seen = ("127.0.0.1", free_port()), bytearray()
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def keys(tmp_path):
    files = {role: tmp_path / role for role in ("gateway", "panel")}
    for file in files.values():
        file.touch(0o600)
        file.write_text(secrets.token_hex(32) + "\n")
    return {role: str(file) for role, file in files.items()}


@contextlib.contextmanager
def gateway_on_tcp(tower, relay, key_file):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", tower.port)) == 0

    gateway = subprocess.Popen([BIN / "tower-gateway", "--dir", tower.dir, "--governor",
                                "%s:%d" % relay.server_address, "--governor-key-file", key_file])
    try:
        wait_for(listens, "the gateway")
        yield
    finally:
        gateway.terminate()
        gateway.wait()


def test_a_gateway_needs_its_own_roles_key_and_the_wire_shows_nothing(start, relay, keys, provider):
    tower = start(governor={"listen": "%s:%d" % relay.target, "key_files": keys},
                  services=("vaultd", "governor"))
    token = tower.token()

    def call():
        return tower.request("GET", "/proxy/echo/private-target", token)

    with gateway_on_tcp(tower, relay, keys["panel"]):
        assert call().getheader("Tower-Error") == "enforcement_unavailable"
        wait_for(lambda: "proved no role's key" in tower.logs(), "the governor to say why")
    assert provider.requests == []

    with gateway_on_tcp(tower, relay, keys["gateway"]):
        wait_for(lambda: call().status == 200, "service")
        tower.kill("governor")
        wait_for(lambda: call().status == 200, "service after a restart")
    assert len(tower.rows(verdict="allow")) == 2
    assert len(relay.seen) > 1000
    assert token.encode() not in relay.seen and b"private-target" not in relay.seen
