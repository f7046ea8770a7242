"""WebSocket in region and provider calls."""

import pytest

from support.instance import SECRET

UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
ACCEPT = ("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
          "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n").encode()
FINAL, TEXT, MASKED = 0x80, 0x01, 0x80


def frame(payload, first=FINAL | TEXT, from_client=False):
    """The client's masking key is zero, which leaves the payload as it is."""
    return bytes([first, len(payload) | MASKED * from_client]) + bytes(4 * from_client) + payload


def read_message(wire):
    message, first = b"", 0
    while not first & FINAL:
        first, second = wire.read(2)
        message += wire.read((second & 0x7f) + 4 * bool(second & MASKED))[4 * (second >> 7):]
    return message


def serve_echo(exchange):
    exchange.wfile.write(ACCEPT + frame(b"welcome"))
    while start := exchange.rfile.read(6):
        exchange.wfile.write(frame(exchange.rfile.read(start[1] & 0x7f)))
    exchange.close_connection = True


@pytest.mark.parametrize("target, upstream", [("/proxy/echo/ws", "/base/ws"), ("/v1/ws", "/v1/ws")])
def test_messages_travel_both_ways(site, target, upstream):
    site.provider.routes[upstream] = serve_echo
    with site.start("GET", target, *UPGRADE) as wire:
        reply = wire.reply()
        assert (reply.status, reply.headers["Upgrade"]) == (101, "websocket")
        assert reply.headers["Sec-WebSocket-Accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
        assert read_message(wire) == b"welcome"
        for text in b"one", SECRET[:5].encode():
            assert read_message(wire.send(frame(text, from_client=True))) == text
    assert site.provider.requests[0].headers["Upgrade"] == "websocket"
    site.tower.wait_rows(target=target.removeprefix("/proxy/echo"), status=101)


def test_messages_are_redacted_and_metered(site):
    usage = b'{"response": {"usage": {"input_tokens": 3, "output_tokens": 4}}}'

    def serve(wire):
        heads.append(wire.read_head())
        wire.send(ACCEPT + frame(SECRET[:9].encode(), TEXT) + frame(SECRET[9:].encode(), FINAL)
                  + frame(usage)).closes()
    heads = []
    site.raw_provider(serve)
    with site.start("GET", f"/proxy/raw/live?key={site.token}", *UPGRADE,
                    "Sec-WebSocket-Extensions: permessage-deflate", token="") as wire:
        assert wire.reply().status == 101
        assert read_message(wire) == b"*" * len(SECRET)
        assert read_message(wire) == usage
    [(line, headers)] = heads
    assert line == "GET /live HTTP/1.1" and headers["Authorization"] == f"Bearer {SECRET}"
    assert "Sec-WebSocket-Extensions" not in headers
    site.tower.wait_rows(target="/live", input_tokens=3, output_tokens=4)


def test_a_declined_upgrade_opens_no_tunnel(site):
    site.provider.routes["/base/ws"] = lambda exchange: exchange.reply(status=426)
    with site.start("GET", "/proxy/echo/ws", *UPGRADE) as wire:
        assert wire.reply().status == 426
        assert wire.send(site.head("GET", "/base/behind", token="")).reply().status == 404
    assert len(site.provider.requests) == 1
