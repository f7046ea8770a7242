"""Who may call what on the governor's sockets."""

import os
import pwd
import re
import socket
import subprocess
import sys

import pytest

from support.instance import REPOSITORY

NOBODY = 65534
PANEL_MAY_NOT = {"reload", "token.create", "sandbox.end", "audit.append", "host.report"}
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


def test_the_protocol_page_lists_every_method(methods):
    page = (REPOSITORY / "docs/governor-protocol.md").read_text()
    assert [method for method in methods if f"`{method}`" not in page] == []
