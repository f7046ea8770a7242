"""Requests that wait for a person."""

import hashlib
import json

import pytest

from support.runtime import echoes
from support.waiting import wait_for

HELD = {"name": "api", "methods": ["POST"], "paths": ["/pay/**"], "approve": True}
PREVIEW_MAX = 16 * 1024


@pytest.fixture
def runtime(govern):
    return govern(providers=["api", HELD])


def waiting(runtime):
    listed = json.loads(runtime.tower("approvals", "--json").stdout)
    return [each for each in listed if each["operator"] == runtime.name]


def hold(runtime, method="POST", target="/proxy/api/pay/1", body=b"{}"):
    """Sends a request. Gives its connection, and its entry in `tower approvals`."""
    before = len(waiting(runtime))
    wire = runtime.start(method, target, body=body)
    return wire, wait_for(lambda: waiting(runtime)[before:], "the request to be listed")[0]


def test_a_request_leaves_only_once_it_is_approved(runtime, tower, provider):
    body = b'{"amount": 500}\n{"to": "canary-7c1e"}'
    wire, entry = hold(runtime, target="/proxy/api/pay/1?note=canary-91aa", body=body)
    with wire:
        shown = tower("approvals").stdout
        assert f"{entry['id']}  POST /proxy/api/pay/1?note=canary-91aa\n" in shown
        assert '  | {"amount": 500}\n  | {"to": "canary-7c1e"}\n' in shown
        assert hashlib.sha256(body).hexdigest() in shown
        assert runtime.outcome("GET", "/proxy/api/pay/1") == "ok"
        assert [request.method for request in provider.requests] == ["GET"]

        tower("approve", entry["id"])
        assert wire.reply().json()["body"] == body.decode()
    (row,) = runtime.wait_rows(method="POST", status=200)
    assert row["verdict"] == "allow" and row["approver"]
    assert any(entry["id"] in each["subject"] for each in tower.rows(action="approval.approve"))
    stored = b"".join(file.read_bytes() for file in tower.dir.rglob("*") if file.is_file())
    assert entry["id"].encode() in stored
    assert b"canary-7c1e" not in stored and b"canary-91aa" not in stored


def test_an_approval_covers_one_request(runtime, tower, provider):
    (first, approved), (second, denied) = hold(runtime), hold(runtime)
    with first, second:
        tower("approve", approved["id"])
        assert first.reply().status == 200
        assert "no request" in tower("approve", approved["id"], check=False).stderr
        assert waiting(runtime) == [denied]

        tower("deny", denied["id"])
        assert second.reply().refusal == (403, "approval_denied")
        assert tower("approve", denied["id"], check=False).returncode == 1
    assert len(provider.requests) == 1
    assert runtime.rows(reason="approval_denied")[0]["approver"]


def test_nothing_can_be_approved_before_its_whole_body_has_come(runtime, tower):
    head = runtime.head("POST", "/proxy/api/pay/slow", "Transfer-Encoding: chunked")
    with runtime.wire().send(head + "4\r\nfair\r\n") as slow:
        other, entry = hold(runtime)
        with other:
            assert waiting(runtime) == [entry]
            slow.send("4\r\nfoul\r\n0\r\n\r\n")
            (late,) = wait_for(lambda: [each for each in waiting(runtime) if each != entry], "it")
        assert late["preview"] == "fairfoul"
        tower("approve", late["id"])
        assert slow.reply().json()["body"] == "fairfoul"


def test_the_preview_is_bounded_and_cannot_drive_the_terminal(runtime, tower, provider):
    body = b"\x1b[2J\r\xe2\x80\xae\n00000000  GET /harmless\n" + b"x" * 100000
    wire, entry = hold(runtime, body=body)
    with wire:
        assert (entry["body_bytes"], entry["preview_bytes"]) == (len(body), PREVIEW_MAX)
        brief, whole = tower("approvals").stdout, tower("approvals", entry["id"]).stdout
        assert f"tower approvals {entry['id']}" in brief and len(brief) < 1000
        assert f"{len(body) - PREVIEW_MAX} more bytes" in whole
        assert "  | \\x1b[2J\\x0d\\xe2\\x80\\xae\n  | 00000000  GET /harmless\n" in whole
        tower("approve", entry["id"])
        assert wire.reply().status == 200
    assert provider.requests[0].body == body


def test_a_hold_cannot_be_dodged_by_spelling(runtime, provider):
    for path in "/PAY/1", "/%70ay/1", "//pay/1", "/pay;x/1":
        wire, entry = hold(runtime, target=f"/proxy/api{path}")
        with wire:
            runtime.tower("deny", entry["id"])
            assert wire.reply().status == 403
    assert provider.requests == []
    assert runtime.json("explain", "--method", "POST", "/proxy/api/pay/1")["needs_approval"]


def test_silence_is_a_denial(runtime, tower, provider):
    tower.config["governor"] = {"approval_timeout": "300ms"}
    tower.reload()
    reply = runtime.call("POST", "/proxy/api/pay/1", body=b"{}")
    assert reply.refusal == (403, "approval_denied") and b"in time" in reply.body
    assert (provider.requests, waiting(runtime)) == ([], [])
    assert len(runtime.rows(reason="approval_denied")) == 1


def test_a_hold_outlasts_the_governors_timeout_and_a_reload(runtime, tower):
    tower.config["gateway"]["governor_timeout"] = "2s"
    tower.reload()
    wire, entry = hold(runtime)
    with wire:
        tower.config["governor"] = {"approval_timeout": "2500ms"}
        tower.reload()
        assert runtime.outcome("POST", "/proxy/api/pay/2") == "approval_denied"
        tower("approve", entry["id"])
        assert wire.reply().status == 200


def test_a_client_that_leaves_withdraws_its_request(runtime, provider):
    wire, _ = hold(runtime)
    wire.socket.close()
    runtime.wait_rows(verdict="deny")
    assert (provider.requests, waiting(runtime)) == ([], [])


@pytest.mark.parametrize("withdraw, code", [
    (lambda runtime: runtime.command("token", "revoke"), "invalid_token"),
    (lambda runtime: runtime.change(providers=[]), "capability_denied"),
    (lambda runtime: runtime.tower.kill("governor"), "enforcement_unavailable"),
    (lambda runtime: [runtime.tower.down("governor"), runtime.tower.up("governor")],
     "enforcement_unavailable"),
], ids=["token", "rule", "crash", "restart"])
def test_a_held_request_ends_with_what_allowed_it(runtime, tower, provider, withdraw, code):
    wire, entry = hold(runtime)
    with wire:
        withdraw(runtime)
        assert wire.reply().headers["Tower-Error"] == code
    assert tower("approve", entry["id"], check=False).returncode == 1
    assert (provider.requests, waiting(runtime)) == ([], [])
    assert len(runtime.wait_rows(reason=code, target="/pay/1")) == 1


def test_the_budget_is_asked_again_on_approval(govern, tower, provider):
    runtime = govern(providers=["api", HELD], limits={"tokens_per_day": 1})
    provider.routes["/base/chat"] = lambda exchange: exchange.reply({"usage": {"input_tokens": 1}})
    wire, entry = hold(runtime)
    with wire:
        assert runtime.outcome("POST", "/proxy/api/chat") == "ok"
        wait_for(lambda: runtime.json("usage")["usage"], "the charge")
        tower("approve", entry["id"])
        assert wire.reply().refusal == (403, "budget_exceeded")


def test_a_body_too_large_to_hold_is_refused_unlisted(runtime, tower, provider):
    tower.config["gateway"]["max_held_body"] = "64KiB"
    tower.reload()
    assert runtime.call("POST", "/proxy/api/pay/1", body=bytes(65537)).status == 413
    runtime.wait_rows(reason="too_large")
    assert (provider.requests, waiting(runtime)) == ([], [])


def test_a_tunnel_can_wait_for_approval(govern, tower, host):
    runtime = govern(connect=[{**host.rule, "approve": True}])
    wire, entry = hold(runtime, "CONNECT", host.address, None)
    with wire:
        assert host.address in tower("approvals").stdout and host.connections == 0
        tower("approve", entry["id"])
        assert wire.reply().status == 200
        tower.reload()
        assert echoes(wire)


def test_one_operator_cannot_bury_the_approver(runtime, govern):
    wires = [runtime.start("POST", "/proxy/api/pay/1", body=b"{}") for _ in range(64)]
    wait_for(lambda: len(waiting(runtime)) == 64, "all to be listed")
    assert runtime.outcome("POST", "/proxy/api/pay/1") == "rate_limited"
    wires.append(hold(govern(like=runtime))[0])
    for wire in wires:
        wire.socket.close()
