"""Both ends of a connection at the level of bytes, for what an HTTP library would not send."""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import threading
from dataclasses import dataclass
from email.message import Message

from support.network import add_host_name

PATIENCE = 30


@dataclass
class Reply:
    status: int
    reason: str
    headers: Message
    body: bytes = b""

    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.headers["Tower-Error"]


class Wire:
    """A socket that reads no further than it is asked to, so TLS can take over at any point."""

    def __init__(self, connection):
        self.socket = connection
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return self

    def read(self, count):
        data = bytearray()
        while len(data) < count:
            more = self.socket.recv(min(count - len(data), 1 << 20))
            if not more:
                raise EOFError(f"closed after {bytes(data[-200:])}")
            data += more
        return bytes(data)

    def readline(self, _limit=None):
        line = b""
        while not line.endswith(b"\n"):
            line += self.read(1)
        return line

    def read_to_end(self):
        return b"".join(iter(lambda: self.socket.recv(1 << 20), b""))

    def read_head(self):
        """The first line and the headers."""
        return self.readline().decode().strip(), http.client.parse_headers(self)

    def read_chunk(self):
        data = self.read(int(self.readline(), 16))
        assert self.readline() == b"\r\n"
        return data

    def read_body(self, headers):
        if headers["Transfer-Encoding"] == "chunked":
            return b"".join(iter(self.read_chunk, b""))
        return self.read(int(headers.get("Content-Length", 0)))

    def reply(self, with_body=True):
        line, headers = self.read_head()
        _, status, reason = (line + " ").split(" ", 2)
        body = self.read_body(headers) if with_body else b""
        return Reply(int(status), reason.strip(), headers, body)

    def closes(self):
        """Whether the peer closes or resets without another byte."""
        try:
            return self.socket.recv(1) == b""
        except ConnectionResetError:
            return True

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def start_tls(self, authority, name):
        self.socket = authority.client_context().wrap_socket(self.socket, server_hostname=name)
        return self


def client_hello(name, padding=0):
    """A real ClientHello, made longer by about `padding` bytes of ALPN names."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_alpn_protocols(["http/1.1", *["p" * 99] * (padding // 100)])
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


class RawServer:
    """Runs `serve(wire)` for each connection: on the test host, or on loopback without `remote`."""

    def __init__(self, remote, name, serve, authority=None):
        with remote.entered() if remote else contextlib.nullcontext():
            self.listener = socket.create_server(("::", 0), family=socket.AF_INET6,
                                                 dualstack_ipv6=True, backlog=1024)
        add_host_name(name, remote.address if remote else "127.0.0.1")
        self.name, self.port, self.serve = name, self.listener.getsockname()[1], serve
        self.tls = authority and authority.server_context(name)
        self.address = f"{name}:{self.port}"
        self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.connections += 1
                threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection):
        with contextlib.suppress(OSError, EOFError):  # Many tests cut connections on purpose.
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with Wire(connection) as wire:
                self.serve(wire)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def echo_bytes(wire):
    while data := wire.socket.recv(1 << 16):
        wire.send(data)
