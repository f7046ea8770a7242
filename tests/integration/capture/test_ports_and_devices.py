"""--publish and --device."""

import hashlib
import os
import shlex
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import websocket
from support.capture import Run
from support.instance import REPOSITORY
from support.network import free_port
from support.raw_http import Wire
from support.sandbox import python

ECHO = """
import socket, sys, threading
def echo(peer):
    with peer:
        while data := peer.recv(65536):
            peer.sendall(data)
        peer.sendall(b"bye")
address = sys.argv[1]
server = socket.create_server((address, 3000), family=socket.AF_INET6 if ":" in address else 2)
print(flush=True)
while True:
    threading.Thread(target=echo, args=server.accept()[:1]).start()
"""

WEBSOCKET = """
import sys
sys.path.insert(0, sys.argv[1])
from http.server import HTTPServer
from support import provider, websocket
server = HTTPServer(("127.0.0.1", 3000), provider.Exchange)
server.requests, server.messages, server.routes = [], [], {}
server.fallback = websocket.serve(lambda message: [message])
print(flush=True)
server.serve_forever()
"""


def serve(run, code, *arguments):
    run(f"mkfifo /tmp/ready; {shlex.join([*python(code), *map(str, arguments)])} >/tmp/ready 2>&1 &"
        " read line </tmp/ready")


def dial(address, port):
    return Wire(socket.create_connection((address, port), timeout=5))


@pytest.mark.parametrize("inside", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_published_port_is_reached_from_loopback_alone(site, workdir, remote, inside):
    port, data = free_port(), os.urandom(8 << 20)
    with Run(site.tower, workdir, "--publish", f"{port}:3000") as run:
        serve(run, ECHO, inside)
        for address in "127.0.0.1", "::1":
            with dial(address, port) as wire, ThreadPoolExecutor() as pool:
                pool.submit(lambda: wire.send(data).half_close())
                echoed = hashlib.md5(wire.read_to_end()).digest()
                assert echoed == hashlib.md5(data + b"bye").digest()
        with pytest.raises(ConnectionRefusedError):
            dial(remote.box_address, port)
    with pytest.raises(ConnectionRefusedError):
        dial("127.0.0.1", port)


def test_a_websocket_passes(site, workdir):
    tests = REPOSITORY / "tests/integration"
    with Run(site.tower, workdir, "--publish", "3000", "--ro", tests) as run:
        serve(run, WEBSOCKET, tests)
        with dial("127.0.0.1", 3000) as wire:
            head = "".join(f"{line}\r\n" for line in ["GET / HTTP/1.1", *websocket.UPGRADE, ""])
            assert wire.send(head).reply().status == 101
            wire.send(websocket.frame({"a": 1}))
            assert websocket.read_message(wire.read)[1] == b'{"a": 1}'


def test_publishing_opens_no_way_out(site, workdir):
    """With a rule for the same port of the host, a connection could go round for ever."""
    port = free_port()
    site.allow("localhost", port, private=True, tls=False)
    with Run(site.tower, workdir, "--publish", str(port)) as run:
        with dial("127.0.0.1", port) as wire:
            assert wire.closes()
        assert run.rows(path="connect") == []
        assert f":{port:04X} " not in run("cat /proc/net/tcp /proc/net/tcp6").stdout


@pytest.mark.parametrize("ports, cause", [
    ("0.0.0.0:80:3000", "always the host's loopback"), ("70000", "from 1 to 65535"),
    ("8080:80", "below port 1024"), ("3000:{gateway}", "the gateway's"),
    ("{gateway}:3000", "Choose another port")])
def test_a_port_that_cannot_be_published_is_refused(site, workdir, ports, cause):
    result = site.tower("run", "--publish", ports.format(gateway=site.tower.port), "--", "touch",
                        "ran", cwd=workdir, check=False)
    assert cause in result.stderr and not (workdir / "ran").exists()


def make_node(path, major, minor, kind=stat.S_IFCHR, mode=0o666):
    path.parent.mkdir(exist_ok=True)
    os.mknod(path, kind, os.makedev(major, minor))
    path.chmod(mode)
    return path


@pytest.fixture
def devices(make_user):
    """A folder outside the working folder."""
    home = make_user("devices").home
    home.chmod(0o755)
    return home / "nodes"


@pytest.mark.parametrize("flag", ["--device", "--rw"])
def test_a_device_is_there_only_when_it_is_shared(site, workdir, devices, flag):
    node = make_node(devices / "gpu0", 1, 5)
    use = ["--", "sh", "-c", f"echo >{node} && head -c 3 {node} | wc -c"]
    assert site.tower("run", *use, cwd=workdir, check=False).returncode != 0
    assert site.tower("run", flag, node, *use, cwd=workdir).stdout == "3\n"
    assert site.tower("run", "--device", devices, *use, cwd=workdir).stdout == "3\n"


@pytest.mark.parametrize("node, cause", [
    ((7, 0, stat.S_IFBLK), "is a disk"), ((136, 0), "is a terminal"), ((5, 1), "is a terminal"),
    ((5, 2), "is a terminal"), ((1, 11), "its log"), ((1, 5, stat.S_IFCHR, 0o600), "may not open")])
@pytest.mark.parametrize("flag", ["--device", "--rw"])
def test_disks_and_terminals_are_refused_under_any_name(site, workdir, devices, flag, node, cause):
    result = site.tower("run", flag, make_node(devices / "gpu0", *node), "--", "touch", "ran",
                        cwd=workdir, check=False)
    assert cause in result.stderr and not (workdir / "ran").exists()
