"""An HTTP/1.1 server on the test host that records what reaches it."""

import json
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.network import add_host_name


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


class Exchange(BaseHTTPRequestHandler):
    """What a route gets: `seen` is the request, and the methods below answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass
        return bytes(body)

    def _serve(self):
        # Not self.path, from which Python removes a leading double slash.
        target = self.requestline.split()[1]
        self.seen = Request(self.command, target, self.headers, self._read_body())
        self.server.requests.append(self.seen)
        self.server.routes.get(target.partition("?")[0], self.server.fallback)(self)

    def log_message(self, *_):
        pass

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body=b"", status=200, headers=None):
        """A dict or list is sent as JSON."""
        defaults = {}
        if not isinstance(body, bytes):
            body, defaults = json.dumps(body).encode(), {"Content-Type": "application/json"}
        self._head(status, {**defaults, "Content-Length": len(body), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks, status=200, headers=None):
        """Sends each chunk as the iterable gives it."""
        self._head(status, {"Transfer-Encoding": "chunked", **(headers or {})})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


def echo(exchange):
    seen = exchange.seen
    exchange.reply({"method": seen.method, "target": seen.target,
                    "headers": {name.lower(): value for name, value in seen.headers.items()},
                    "body": seen.body.decode(errors="replace")})


class Provider(ThreadingHTTPServer):
    """Answers from `routes` (path -> function of an Exchange), else with `fallback`, the echo.
    With no authority it speaks plain HTTP."""

    address_family = socket.AF_INET6
    request_queue_size = 1024
    block_on_close = False

    def __init__(self, remote, authority, name, port=0):
        with remote.entered():
            super().__init__(("::", port), Exchange)
        add_host_name(name, remote.address)
        self.name, self.port, self.authority = name, self.server_address[1], authority
        self.tls = authority and authority.server_context(name)
        self.url = f"{'https' if authority else 'http'}://{name}:{self.port}"
        self.routes, self.fallback = {}, echo
        self.requests, self.messages, self.connections = [], [], 0

    def server_bind(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def finish_request(self, connection, address):
        self.connections += 1
        try:
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection:
                super().finish_request(connection, address)
        except OSError:
            pass  # Many tests cut connections on purpose.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
