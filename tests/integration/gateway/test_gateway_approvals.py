"""A request that waits for a person, with its body held in the gateway."""

import hashlib
import json
import os
import time

import pytest

from support.raw_http import echo_bytes
from support.waiting import wait_for


@pytest.fixture
def gated(site):
    site.profile["providers"] = [{"name": "echo", "approve": True}]
    site.tower.reload()
    yield site
    wait_for(lambda: not waiting(site), "every held request to be withdrawn")


def waiting(site):
    return json.loads(site.tower("approvals", "--json").stdout)


def the_one_waiting(site):
    [held] = wait_for(lambda: waiting(site), "a request to wait for approval")
    return held


@pytest.mark.parametrize("chunked", [False, True])
def test_the_body_that_was_approved_is_the_one_that_is_sent(gated, chunked):
    body = b"preview me " + os.urandom(1 << 20)
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    gated.tune(governor_timeout="1s", silence_timeout="1s")
    with gated.start("POST", "/proxy/echo/pay", framing, "Expect: 100-continue") as wire:
        assert wire.reply().status == 100
        wire.send(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if chunked else body)
        held = the_one_waiting(gated)
        assert "preview me" in json.dumps(held)
        assert hashlib.sha256(body).hexdigest() in json.dumps(held)
        time.sleep(1.2)  # Past both timeouts, neither of which applies to a person.
        assert gated.provider.requests == []
        gated.tower("approve", held["id"])
        assert wire.reply().status == 200
    assert gated.provider.requests[0].body == body


def test_a_denied_request_goes_nowhere_and_its_connection_lives_on(gated):
    with gated.start("POST", "/proxy/echo/pay", body=b"100") as wire:
        gated.tower("deny", the_one_waiting(gated)["id"])
        assert wire.reply().refusal == (403, "approval_denied")
        assert wire.send(gated.head("GET", "/v1/x")).reply().status == 200
    assert [each.target for each in gated.provider.requests] == ["/v1/x"]


def test_a_caller_that_leaves_withdraws_its_request(gated):
    with gated.start("POST", "/proxy/echo/pay", body=b"100"):
        the_one_waiting(gated)
    wait_for(lambda: not waiting(gated), "the request to be withdrawn")
    assert gated.provider.requests == []


def test_held_bodies_are_bounded_singly_and_together(gated):
    gated.tune(max_held_body="1000")
    assert gated.call("POST", "/proxy/echo/x", body=b"x" * 1001).refusal == (413, "too_large")
    with gated.start("POST", "/proxy/echo/x", "Transfer-Encoding: chunked") as wire:
        assert wire.send(f"3e9\r\n{'x' * 1001}\r\n").reply().refusal == (413, "too_large")

    wires = [gated.start("POST", "/proxy/echo/x", body=b"x" * 1000) for _ in range(4)]
    wait_for(lambda: len(waiting(gated)) == 4, "four requests to wait")
    assert gated.call("POST", "/proxy/echo/x", body=b"x" * 1000).refusal == (429, "rate_limited")
    for wire in wires:
        wire.socket.close()


def test_a_tunnel_is_dialled_only_once_it_is_approved(gated):
    server = gated.raw_host(echo_bytes, approve=True)
    with gated.start("CONNECT", server.address) as wire:
        held = the_one_waiting(gated)
        assert server.connections == 0
        gated.tower("approve", held["id"])
        assert wire.reply().status == 200
        assert wire.send("ping").read(4) == b"ping"
