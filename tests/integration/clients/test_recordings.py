"""Request heads recorded from real clients, replayed with a live token and a made-up body."""

import base64
import http.client
import io
import re
import socket
from dataclasses import dataclass

import pytest

from support.apis import answer
from support.clients import secret_of
from support.instance import REPOSITORY

WIRE = REPOSITORY / "tests/data/wire"

# What the gateway may answer, replace or drop. Every other header must arrive as it was sent.
NOT_FORWARDED = {"host", "connection", "proxy-connection", "proxy-authorization", "expect",
                 "upgrade", "http2-settings"}
NOT_FOR_A_PROVIDER = {"authorization", "x-api-key", "x-goog-api-key", "accept-encoding",
                      "sec-websocket-extensions", "x-amz-date"}


@dataclass
class Recorded:
    head: str

    def __post_init__(self):
        first_line, _, fields = self.head.partition("\r\n")
        self.method, self.target, _ = first_line.split()
        self.headers = http.client.parse_headers(io.BytesIO(fields.encode()))
        self.chunked = "Transfer-Encoding" in self.headers
        self.body = self.make_body(int(self.headers.get("Content-Length", 100 * self.chunked)))
        self.has_token = bool(re.search(r"TOKEN|: Basic ", self.head))

    def make_body(self, length):
        """The least that its type allows, padded."""
        boundary = self.headers.get_boundary()
        start = (f"--{boundary}--" if boundary else "0000" if "-pack" in self.target else "{}")
        return start.ljust(length, "\n")[:length].encode()

    def bytes(self, token):
        def fill_basic(match):
            pair = base64.b64decode(match[1]).replace(b"TOKEN", token.encode())
            return f"Basic {base64.b64encode(pair).decode()}"
        head = re.sub(r"Basic (\S+)", fill_basic, self.head.replace("TOKEN", token))
        return head.encode() + (b"%x\r\n%s\r\n0\r\n\r\n" % (len(self.body), self.body)
                                if self.chunked else self.body)

    def destination(self):
        """The provider's name, "region", "host" or None, and the target that it should see."""
        target = self.target.removeprefix("http://gateway:8080").removesuffix("?key=TOKEN")
        if target.startswith("http://"):
            return "host", target.removeprefix("http://upstream.test")
        if match := re.match(r"(\w+)\.gateway", self.headers["Host"]):
            return match[1], f"/{match[1]}{target}"
        if match := re.match(r"/proxy(/(\w+)(.*))", target):
            return match[2], match[3] if match[2] == "git" else match[1]
        return ("region", f"/region{target}") if target.startswith("/v1/") else (None, None)


def send(connection, recorded, token):
    connection.sendall(recorded.bytes(token))
    reply = http.client.HTTPResponse(connection, method=recorded.method)
    reply.begin()
    if recorded.method != "CONNECT" or reply.status != 200:
        reply.read()
    return reply


def check_tunnel(world, connection):
    with world.authority.client_context().wrap_socket(connection,
                                                      server_hostname="upstream.test") as tunnel:
        tunnel.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert tunnel.makefile("rb").readline().startswith(b"HTTP/1.1 200")


def check_forwarded(world, recorded, token):
    name, target = recorded.destination()
    seen = {"git": world.git, "host": world.plain}.get(name, world.api).requests.pop()
    is_provider = name not in ("host", "region")

    assert (seen.method, seen.target, seen.body) == (recorded.method, target, recorded.body)
    for header, value in recorded.headers.items():
        if header.lower() not in NOT_FORWARDED | (NOT_FOR_A_PROVIDER if is_provider else set()):
            assert seen.headers[header] == value.replace("TOKEN", token)
    assert (token in str(seen.headers)) == (name == "region")
    assert (secret_of(name) in str(seen.headers)) == (is_provider and name not in ("git", "s3"))


def replay(world, recorded, token):
    with socket.create_connection(("127.0.0.1", world.tower.port), timeout=30) as connection:
        reply = send(connection, recorded, token)
        if recorded.method != "CONNECT" and recorded.destination()[0] is None:
            assert reply.status == 404
        elif not recorded.has_token:
            assert reply.status == (401 if recorded.target.startswith("/") else 407)
        elif recorded.method == "CONNECT":
            assert reply.status == 200
            check_tunnel(world, connection)
        else:
            assert reply.status == 200
            check_forwarded(world, recorded, token)


@pytest.fixture(scope="module")
def token(shared_world):
    for server in shared_world.api, shared_world.git, shared_world.plain:
        server.fallback = answer(b"ok")
    return shared_world.tower.token()


@pytest.mark.parametrize("recording", sorted(WIRE.glob("*.http")), ids=lambda path: path.stem)
def test_a_recorded_request_arrives_as_it_should(shared_world, token, recording):
    heads = re.findall(r"(?s).+?\r\n\r\n", recording.read_bytes().decode())

    assert heads
    for head in heads:
        replay(shared_world, Recorded(head), token)


@pytest.mark.parametrize("recording", sorted(WIRE.glob("*.hex")), ids=lambda path: path.stem)
def test_a_recorded_client_hello_reaches_the_server_in_pieces(shared_world, token, recording):
    hello = bytes.fromhex(recording.read_text())
    connect = Recorded("CONNECT upstream.test:443 HTTP/1.0\r\n"
                       "Proxy-Authorization: Bearer TOKEN\r\n\r\n")

    with socket.create_connection(("127.0.0.1", shared_world.tower.port), timeout=30) as tunnel:
        tunnel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        assert send(tunnel, connect, token).status == 200
        for start in range(0, len(hello), 100):
            tunnel.sendall(hello[start:start + 100])
        assert tunnel.recv(3, socket.MSG_WAITALL) == b"\x16\x03\x03"  # The ServerHello.
