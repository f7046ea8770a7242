"""Who may call what on the governor's sockets."""

import contextlib
import json
import os
import pwd
import re
import secrets
import socket
import subprocess
import sys

import pytest

from support.instance import REPOSITORY
from support.network import free_port

NOBODY = 65534
PANEL_MAY_NOT = {"reload", "token.create", "token.link", "sandbox.end", "run.begin", "run.end",
                 "audit.append", "host.report", "host.orders"}
AGENT_MAY = {"sandbox.end", "audit.append", "host.report", "host.orders"}
CALLER = """
import json, socket, sys
for method in sys.argv[2:]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        try:
            connection.sendall(json.dumps({"id": 1, "method": method}).encode() + b"\\n")
        except BrokenPipeError:
            pass
        print(json.loads(connection.makefile().readline()).get("error", {}).get("code", "ok"))
"""


@pytest.fixture(scope="module")
def methods():
    table = (REPOSITORY / "governor/methods/methods.c").read_text()
    found = re.findall(r'\{"([a-z.]+)", ROLE', table)
    assert {"token.create", "approval.approve"} <= set(found)
    return found


def call_as(tower, uid, methods, name="governor.sock"):
    return subprocess.run([sys.executable, "-c", CALLER, name, *methods], user=uid, group=uid,
                          extra_groups=[], cwd=tower.socket_path("governor").parent,
                          capture_output=True, text=True, timeout=60)


def forbidden_to(tower, uid, methods):
    codes = call_as(tower, uid, methods).stdout.split()
    assert len(codes) == len(methods)
    return {method for method, code in zip(methods, codes) if code == "forbidden"}


def uid_of(user, without_account):
    return next((each.pw_uid for each in pwd.getpwall() if each.pw_name == user), without_account)


GATEWAY, PANEL = uid_of("tower-gateway", 60901), uid_of("tower-panel", 60904)


def test_each_user_has_its_roles_methods(govern, tower, methods):
    govern()
    assert forbidden_to(tower, 0, methods) == set()
    assert forbidden_to(tower, GATEWAY, methods) == set(methods)
    assert forbidden_to(tower, NOBODY, methods) == set(methods)
    assert forbidden_to(tower, PANEL, methods) == PANEL_MAY_NOT


def test_only_the_gateway_may_ask_for_verdicts(tower):
    assert "PermissionError" in call_as(tower, NOBODY, ["status"], "verdict.sock").stderr
    verdict_socket = tower.socket_path("governor").with_name("verdict.sock")
    assert os.stat(verdict_socket).st_uid == GATEWAY


def test_a_runtime_token_opens_no_admin_call(govern, tower):
    runtime = govern(providers=["api"])
    for target in "/approvals", "/api/approvals", "/proxy/../approval.approve", "/metrics":
        assert runtime.call("POST", target).status in (400, 404)
    assert runtime.outcome("GET", "/proxy/api/items") == "ok"


@pytest.mark.parametrize("garbage", [b"\x02" + bytes(12), b"\x01\xff\xff\xff", b"GET / HTTP/1.1\n",
                                     b"\x01\x00\x00\x01\x01" + bytes(9)])
def test_a_bad_frame_ends_only_its_own_connection(govern, tower, garbage):
    runtime, pid = govern(providers=["api"]), tower.pid("governor")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(tower.socket_path("governor").with_name("verdict.sock")))
        connection.sendall(garbage)
        for _ in range(200):  # Heartbeats may come first.
            if not (data := connection.recv(4096)):
                break
        assert data == b""
    assert runtime.outcome("GET", "/proxy/api/items") == "ok" and tower.pid("governor") == pid


def listen_on_tcp(instance, keys):
    for role, key in keys.items():
        (instance.dir / role).touch(0o600)
        (instance.dir / role).write_text(key)
    port = free_port()
    instance.configure({"governor": {"listen": f"127.0.0.1:{port}",
                                     "key_files": {role: role for role in keys}}})
    return port


def forbidden_on_tcp(port, role, key, methods):
    """Through OpenSSL's own client. None if the governor does not let it in."""
    command = ["openssl", "s_client", "-quiet", "-connect", f"127.0.0.1:{port}", "-tls1_3",
               "-psk_identity", role, "-psk", key]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          stderr=subprocess.DEVNULL) as client:
        with contextlib.suppress(BrokenPipeError):
            client.stdin.write("".join(json.dumps({"id": each, "method": each}) + "\n"
                                       for each in methods).encode())
        lines = [client.stdout.readline() for _ in methods]
        client.kill()
    if not any(lines):
        return None
    return {reply["id"] for reply in map(json.loads, lines)
            if reply.get("error", {}).get("code") == "forbidden"}


def test_on_tcp_each_key_has_its_roles_methods(instance, methods):
    keys = {role: secrets.token_hex(32) for role in ("admin", "agent", "panel")}
    port = listen_on_tcp(instance, keys)
    instance.up("governor")
    with contextlib.ExitStack() as silent:
        for _ in range(200):  # More than may be in a handshake at once.
            silent.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert forbidden_on_tcp(port, "admin", keys["admin"], methods) == set()
    assert forbidden_on_tcp(port, "panel", keys["panel"], methods) == PANEL_MAY_NOT
    assert forbidden_on_tcp(port, "agent", keys["agent"], methods) == set(methods) - AGENT_MAY
    assert forbidden_on_tcp(port, "admin", keys["panel"], methods) is None
    assert forbidden_on_tcp(port, "gateway", keys["panel"], methods) is None


@pytest.mark.parametrize("roles, cause", [(["gateway", "admin"], "Give each its own"),
                                          ([], "no role has a key")])
def test_the_listener_does_not_start_without_distinct_keys(instance, roles, cause):
    listen_on_tcp(instance, dict.fromkeys(roles, secrets.token_hex(32)))
    result = instance("up", "--detach", "governor", check=False)
    assert result.returncode and cause in result.stderr


def test_the_protocol_page_lists_every_method(methods):
    page = (REPOSITORY / "docs/governor-protocol.md").read_text()
    assert [method for method in methods if f"`{method}`" not in page] == []
