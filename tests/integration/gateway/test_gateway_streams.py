"""Bodies and connections of region and provider calls: streaming, pooling, closing and time."""

import contextlib
import hashlib
import os
import queue
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gateway_site import GROWTH_ALLOWED
from support.raw_http import PATIENCE
from support.waiting import wait_for

MEGABYTE = os.urandom(1 << 20)
OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
EVENTS = {"Content-Type": "text/event-stream"}


def answer_with(*parts):
    def serve(wire):
        wire.read_head()
        for part in parts:
            part(wire) if callable(part) else wire.send(part)
    return serve


def test_each_event_arrives_before_the_next_is_sent(site):
    received = queue.Queue()

    def events():
        for number in range(5):
            yield b"data: %d\n\n" % number
            received.get(timeout=PATIENCE)
    site.provider.routes["/base/s"] = lambda exchange: exchange.stream(events(), headers=EVENTS)
    with site.start("GET", "/proxy/echo/s") as wire:
        wire.reply(with_body=False)
        for number in range(5):
            assert wire.read_chunk() == b"data: %d\n\n" % number
            received.put(number)
        assert wire.read_chunk() == b""


def test_200_megabytes_come_down_in_flat_memory(site):
    site.raw_provider(answer_with(f"HTTP/1.1 200 OK\r\nContent-Length: {200 << 20}\r\n\r\n",
                                  *[MEGABYTE] * 200))
    with site.start("GET", "/proxy/raw/big") as wire:
        wire.reply(with_body=False)
        before = site.memory()
        for count in range(200):
            assert wire.read(1 << 20) == MEGABYTE
            if count % 50 == 25:
                assert site.memory() - before < GROWTH_ALLOWED


def test_a_fast_download_that_pauses_holds_nothing_back_and_leaves_its_connection_usable(site):
    def serve(wire):
        wire.read_head()
        wire.send(f"HTTP/1.1 200 OK\r\nContent-Length: {(8 << 20) + 4}\r\n\r\n")
        for _ in range(4):
            for piece in block, b"!":
                wire.send(piece)
                arrived.get(timeout=PATIENCE)
        wire.read_head()
        wire.send(OK)
    arrived, block = queue.Queue(), b"." * (2 << 20)
    site.raw_provider(serve)
    with site.start("GET", "/proxy/raw/big") as wire:
        wire.reply(with_body=False)
        for piece in 4 * [block, b"!"]:
            assert wire.read(len(piece)) == piece
            arrived.put(None)
        assert wire.send(site.head("GET", "/proxy/raw/next")).reply().body == b"ok"


def test_clients_that_stall_in_a_fast_download_hold_little_memory(site):
    site.raw_provider(answer_with(f"HTTP/1.1 200 OK\r\nContent-Length: {200 << 20}\r\n\r\n",
                                  *[MEGABYTE] * 200))
    before = site.memory()
    with contextlib.ExitStack() as stalled:
        for _ in range(24):
            wire = stalled.enter_context(site.start("GET", "/proxy/raw/big"))
            wire.reply(with_body=False)
            assert wire.read(2 << 20) == MEGABYTE * 2
        assert site.memory() - before < GROWTH_ALLOWED


@pytest.mark.parametrize("chunked", [False, True])
def test_20_megabytes_go_up_to_a_slow_reader_in_flat_memory(site, chunked):
    growth = []

    def read_slowly(wire):
        _, headers = wire.read_head()
        before, digest, left = site.memory(), hashlib.sha256(), 20 << 20
        while piece := wire.read_chunk() if chunked else wire.read(min(left, 1 << 15)):
            digest.update(piece)
            if left >> 22 != (left - len(piece)) >> 22:
                growth.append(site.memory() - before)  # The pause that lets the client run ahead.
            left -= len(piece)
        wire.send(f"HTTP/1.1 200 OK\r\nContent-Length: 64\r\n\r\n{digest.hexdigest()}")
    site.raw_provider(read_slowly)
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {20 << 20}"
    with site.start("PUT", "/proxy/raw/big", framing) as wire:
        for _ in range(20):
            wire.send(b"100000\r\n%s\r\n" % MEGABYTE if chunked else MEGABYTE)
        wire.send("0\r\n\r\n" * chunked)
        assert wire.reply().body.decode() == hashlib.sha256(MEGABYTE * 20).hexdigest()
    assert max(growth) < GROWTH_ALLOWED


def test_chunk_framing_is_written_afresh(site):
    def serve(wire):
        wire.read_head()
        seen.put(b"".join(iter(wire.readline, b"\r\n")))
        wire.send(OK)
    seen = queue.Queue()
    site.raw_provider(serve)
    with site.start("POST", "/proxy/raw/x", "Transfer-Encoding: chunked") as wire:
        wire.send("00A;note=1\r\n0123456789\r\n0\r\nX-Trailer: 1\r\n\r\n").reply()
    assert seen.get() == b"a\r\n0123456789\r\n0\r\n"


def test_expect_is_answered_once_the_request_is_allowed(site):
    expect = "Expect: 100-continue", "Content-Length: 5"
    with site.start("POST", "/proxy/echo/x", *expect) as wire:
        assert wire.reply().status == 100
        assert wire.send("hello").reply().json()["body"] == "hello"
    assert "Expect" not in site.provider.requests[0].headers
    with site.start("POST", "/proxy/echo/x", *expect, token="twr_unknown") as wire:
        assert wire.reply().status == 401
        assert wire.closes()


def test_an_upload_that_is_refused_early_still_gets_its_answer(site):
    for _ in range(20):
        reply = site.call("POST", "/proxy/echo/x", body=MEGABYTE * 8, token="twr_unknown")
        assert reply.refusal == (401, "invalid_token")


def test_an_upload_that_upstream_refuses_early_gets_that_answer(site):
    done = threading.Event()
    site.raw_provider(answer_with("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n",
                                  lambda wire: done.wait(PATIENCE)))
    reply = site.call("POST", "/proxy/raw/x", body=MEGABYTE * 40)
    done.set()
    assert (reply.refusal, reply.headers["Connection"]) == ((413, None), "close")


def test_both_directions_stream_at_once(site):
    def echo_chunks(wire):
        while chunk := wire.read_chunk():
            wire.send(b"%x\r\n%s\r\n" % (len(chunk), chunk))
    site.raw_provider(answer_with(CHUNKED, echo_chunks, "0\r\n\r\n"))
    with site.start("POST", "/proxy/raw/x", "Transfer-Encoding: chunked") as wire:
        wire.reply(with_body=False)
        assert wire.send("3\r\none\r\n").read_chunk() == b"one"
        assert wire.send("3\r\ntwo\r\n").read_chunk() == b"two"
        assert wire.send("0\r\n\r\n").read_chunk() == b""


def test_pipelined_requests_are_answered_in_order_after_a_half_close(site):
    with site.wire() as wire:
        wire.send("".join(site.head("POST", f"/proxy/echo/{n}", "Content-Length: 1") + "x"
                          + site.head("GET", "/nowhere") for n in range(20))).half_close()
        for n in range(20):
            assert wire.reply().json()["target"] == f"/base/{n}"
            assert wire.reply().status == 404
        assert wire.closes()


def test_a_request_may_arrive_byte_by_byte(site):
    with site.wire() as wire:
        for byte in site.head("POST", "/proxy/echo/x", "Transfer-Encoding: chunked"):
            wire.send(byte)
        for byte in "2\r\nhi\r\n0\r\n\r\n":
            wire.send(byte)
        assert wire.reply().json()["body"] == "hi"


def test_replies_without_a_body_keep_their_length_and_the_connection(site):
    def serve(wire):
        for reply in ("200 OK\r\nContent-Length: 7", "304 Not Modified", "204 No Content",
                      "103 Early Hints\r\nX-Hint: 1\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0"):
            wire.read_head()
            wire.send(f"HTTP/1.1 {reply}\r\n\r\n")
    server = site.raw_provider(serve)
    with site.wire() as wire:
        reply = wire.send(site.head("HEAD", "/proxy/raw/x")).reply(with_body=False)
        assert reply.headers["Content-Length"] == "7"
        for status in 304, 204, 103:
            assert wire.send(site.head("GET", "/proxy/raw/x")).reply().status == status
        assert wire.reply().status == 200
    assert server.connections == 1


def test_a_reply_that_ends_with_its_connection_is_chunked_unless_the_client_is_old(site):
    site.raw_provider(answer_with("HTTP/1.0 200 OK\r\n\r\nto the end"))
    reply = site.call("GET", "/proxy/raw/x")
    assert (reply.body, reply.headers["Transfer-Encoding"]) == (b"to the end", "chunked")
    with site.wire().send(f"GET /proxy/raw/x HTTP/1.0\r\nx-api-key: {site.token}\r\n\r\n") as wire:
        assert "Transfer-Encoding" not in wire.reply(with_body=False).headers
        assert wire.read_to_end() == b"to the end"


@pytest.mark.parametrize("rest", ["", "5\r\nab", "zz\r\n"])
def test_an_upstream_fault_ends_a_stream_without_the_last_chunk(site, rest):
    site.raw_provider(answer_with(f"{CHUNKED}3\r\none\r\n{rest}"))
    with site.start("GET", "/proxy/raw/x") as wire:
        wire.reply(with_body=False)
        body = wire.read_to_end()
    assert b"one" in body and not body.endswith(b"0\r\n\r\n")


@pytest.mark.parametrize("reply", [
    "", "HTTP/1.1 200", "nonsense\r\n\r\n", "HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"])
def test_a_bad_reply_is_a_502(site, reply):
    site.raw_provider(answer_with(reply))
    assert site.call("GET", "/proxy/raw/x").refusal == (502, "upstream_failed")


def test_bytes_behind_a_reply_never_answer_the_next_request(site):
    site.raw_provider(answer_with(OK + OK.replace("ok", "no"), lambda wire: wire.closes()))
    with site.wire() as wire:
        for _ in range(2):
            assert wire.send(site.head("GET", "/proxy/raw/x")).reply().body == b"ok"


@pytest.mark.parametrize("method, status, connections", [
    ("POST", 200, 1), ("PUT", 200, 1), ("GET", 200, 2), ("DELETE", 200, 2), ("POST", 301, 2),
    ("POST", 404, 2)])
def test_no_request_follows_a_body_that_upstream_may_have_left_unread(site, method, status,
                                                                      connections):
    def serve(wire):
        while True:
            wire.read_body(wire.read_head()[1])
            wire.send(OK.replace("200", str(status)))
    server = site.raw_provider(serve)
    with site.wire() as wire:
        wire.send(site.head(method, "/proxy/raw/x", "Content-Length: 4") + "body").reply()
        for _ in range(2):
            assert wire.send(site.head("GET", "/proxy/raw/x")).reply().status == status
    assert server.connections == connections


def test_silence_outlasts_every_timeout_but_its_own(site):
    def pause(_):
        time.sleep(1.5)
    site.raw_provider(answer_with(pause, CHUNKED, pause, "2\r\nok\r\n0\r\n\r\n"))
    site.tune(head_timeout="1s", idle_timeout="1s", connect_timeout="1s", governor_timeout="1s")
    assert site.call("GET", "/proxy/raw/x").body == b"ok"


def test_a_real_timeout_aborts_visibly(site):
    def serve(wire):
        if "/body" in wire.read_head()[0]:
            wire.send(f"{CHUNKED}3\r\none\r\n")
        wire.closes()
    site.raw_provider(serve)
    site.tune(silence_timeout="1s")
    with site.start("GET", "/proxy/raw/head") as head, site.start("GET", "/proxy/raw/body") as body:
        assert head.reply().refusal == (504, "upstream_timeout")
        body.reply(with_body=False)
        assert body.read_to_end() == b"3\r\none\r\n"


def test_small_round_trips_do_not_stall(site):
    """Nagle's algorithm against delayed ACKs would add 40 ms to nearly every one."""
    site.provider.routes["/base/x"] = lambda exchange: exchange.stream([b"a", b"b"])
    head, times = site.head("POST", "/proxy/echo/x", "Content-Length: 2"), []
    connections = site.provider.connections
    with site.wire() as wire:
        for _ in range(1000):
            began = time.monotonic()
            assert wire.send(head).send("hi").reply().body == b"ab"
            times.append(time.monotonic() - began)
    assert statistics.median(times) < 0.035
    assert site.provider.connections - connections <= 1


def test_usage_is_counted_though_the_client_has_left(site):
    def events():
        yield b'data: {"choices": [{"finish_reason": "stop"}]}\n\n'
        left.wait(PATIENCE)
        yield b'data: {"usage": {"prompt_tokens": 11, "completion_tokens": 7}}\n\ndata: [DONE]\n\n'
    left = threading.Event()
    site.provider.routes["/base/chat"] = lambda exchange: exchange.stream(events(), headers=EVENTS)
    wire = site.start("POST", "/proxy/echo/chat", body=b"{}")
    wire.reply(with_body=False)
    wire.read_chunk()
    wire.reset()
    left.set()
    site.tower.wait_rows(target="/chat", input_tokens=11, output_tokens=7)


def test_a_client_that_leaves_takes_the_upstream_connection_with_it(site):
    closed = queue.Queue()
    site.raw_provider(answer_with(CHUNKED, lambda wire: closed.put(wire.closes())))
    wire = site.start("GET", "/proxy/raw/x")
    wire.reply(with_body=False)
    wire.reset()
    assert closed.get(timeout=PATIENCE)


@pytest.mark.parametrize("method, status, tries", [("GET", 200, 2), ("PUT", 200, 2),
                                                   ("POST", 502, 1), ("PATCH", 502, 1)])
def test_only_an_idempotent_request_is_sent_twice(site, method, status, tries):
    def close_on_the_second(wire):
        for is_first in True, False:
            bodies.append(wire.read_body(wire.read_head()[1]))
            wire.send(OK * is_first)
    bodies = []
    site.raw_provider(close_on_the_second)
    with site.wire() as wire:
        wire.send(site.head("GET", "/proxy/raw/warm")).reply()
        reply = wire.send(site.head(method, "/proxy/raw/x", "Content-Length: 4") + "body").reply()
    assert (reply.status, bodies[1:]) == (status, [b"body"] * tries)


def test_a_request_is_tried_twice_at_most(site):
    def serve(wire):
        while "/warm" in wire.read_head()[0]:
            wire.send(OK)
    server = site.raw_provider(serve)
    with site.wire() as wire:
        wire.send(site.head("GET", "/proxy/raw/warm")).reply()
        assert wire.send(site.head("GET", "/proxy/raw/x")).reply().status == 502
    assert server.connections == 2


def test_a_post_is_not_sent_into_a_connection_that_was_closed_meanwhile(site):
    def serve_one(wire):
        wire.read_body(wire.read_head()[1])
        wire.send(OK).half_close()
        closed.put(True)
    closed = queue.Queue()
    site.raw_provider(serve_one)
    with site.wire() as wire:
        for _ in range(20):
            assert wire.send(site.head("POST", "/proxy/raw/x")).reply().status == 200
            closed.get(timeout=PATIENCE)


def test_concurrent_tenants_each_get_their_own_key_and_reply(site):
    operators = site.tower.config["operators"]
    names = [f"tenant{n}" for n in range(4)]
    operators.update({name: {**operators["default"], "tenant_user": name} for name in names})
    site.tower.reload()
    for name in names:
        site.tower.set_secret("echo", f"the-key-of-{name}", name)
    tokens = {name: site.tower.token(name) for name in names}

    def run(name):
        with site.wire() as wire:
            for n in range(25):
                wire.send(site.head("GET", f"/proxy/echo/{name}/{n}", token=tokens[name]))
                assert wire.reply().json()["target"] == f"/base/{name}/{n}"
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(run, names * 4))
    assert len(site.provider.requests) == 400
    for seen in site.provider.requests:
        assert seen.headers["Authorization"] == f"Bearer the-key-of-{seen.target.split('/')[2]}"


def test_connections_that_break_off_anywhere_leave_nothing_behind(site):
    request = site.head("POST", "/proxy/echo/x", "Transfer-Encoding: chunked")
    request += "2\r\nhi\r\n0\r\n\r\n"
    for length in range(len(request) + 1):
        with contextlib.suppress(OSError), site.wire().send(request[:length]) as wire:
            wire.reset() if length % 2 else wire.half_close()
    wait_for(lambda: site.gateway_status()["connections"] == 0, "every connection to end")
    assert site.call("GET", "/proxy/echo/x").status == 200
