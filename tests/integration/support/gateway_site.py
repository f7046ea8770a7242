"""An instance as the gateway's tests see it: a runtime on one side, scripted peers on the other."""

import contextlib
import json
import os
import re
import socket
from pathlib import Path

from support.instance import BIN, SECRET
from support.raw_http import RawServer, Wire

INJECT = {"header": "Authorization", "format": "Bearer {secret}"}

# AddressSanitizer keeps freed memory on purpose.
GROWTH_ALLOWED = (512 if "sanitized" in BIN.parts else 4) << 20


class Site:
    def __init__(self, instance, provider, remote, operator="default"):
        self.tower, self.provider, self.remote = instance, provider, remote
        self.authority = provider.authority
        self.token = instance.token(operator)
        self.servers = []

    @property
    def profile(self):
        return self.tower.config["profiles"]["coding"]

    def tune(self, **settings):
        self.tower.config["gateway"].update(settings)
        self.tower.reload()

    def allow(self, host, port, **options):
        self.profile["connect"].append({"host": host, "port": port, **options})
        self.tower.reload()

    def add_provider(self, name, url, secret=SECRET, **options):
        trust = {"ca_file": str(self.authority.certificate)} if url.startswith("https") else {}
        self.tower.config["providers"][name] = {"url": url, **trust, "inject": INJECT, **options}
        self.profile["providers"].append(name)
        self.tower.reload()
        if secret:
            self.tower.set_secret(name, secret)

    def server(self, serve, name="raw.test", tls=False, loopback=False):
        self.servers.append(RawServer(None if loopback else self.remote, name, serve,
                                      self.authority if tls else None))
        return self.servers[-1]

    def raw_provider(self, serve, **options):
        """The provider `raw`, whose every connection is served by `serve(wire)`."""
        server = self.server(serve, tls=True)
        self.add_provider("raw", f"https://{server.address}", **options)
        return server

    def raw_host(self, serve, **options):
        """A host to which any protocol may be tunnelled."""
        server = self.server(serve)
        self.allow(server.name, server.port, **{"tls": False, **options})
        return server

    def wire(self):
        return Wire(socket.create_connection(("127.0.0.1", self.tower.port)))

    def head(self, method, target, *headers, token=None, host="gateway"):
        proxied = not target.startswith("/")
        lines = [f"{method} {target} HTTP/1.1", f"Host: {host}", *headers]
        if token != "":
            lines.append(f"{'Proxy-' * proxied}Authorization: Bearer {token or self.token}")
        return "".join(f"{line}\r\n" for line in [*lines, ""])

    def start(self, method, target, *headers, body=None, **options):
        """Sends a request on a new connection, and gives the connection."""
        if body is not None:
            headers += (f"Content-Length: {len(body)}",)
        head = self.head(method, target, *headers, **options)
        return self.wire().send(head.encode("latin-1") + (body or b""))

    def call(self, method, target, *headers, **options):
        with self.start(method, target, *headers, **options) as wire:
            return wire.reply(with_body=method != "HEAD")

    def tunnel(self, address, **options):
        wire = self.start("CONNECT", address, **options)
        reply = wire.reply()
        assert reply.status == 200, reply
        return wire

    @contextlib.contextmanager
    def listener(self, sandbox, operator="default"):
        """Hands the gateway a listener, as the agent does, and gives its address."""
        call = {"id": 1, "method": "listener.add",
                "params": {"sandbox": sandbox, "operator": operator}}
        with socket.create_server(("127.0.0.1", 0)) as listener, \
                socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.tower.socket_path("gateway")))
            for _ in range(2):  # The agent repeats itself whenever it is in doubt.
                socket.send_fds(control, [json.dumps(call).encode() + b"\n"], [listener.fileno()])
                assert "result" in json.loads(control.recv(4096))
            address = listener.getsockname()
        yield address
        assert "result" in self.tower.call("gateway", "listener.remove", sandbox=sandbox)

    def gateway_status(self):
        return self.tower.call("gateway", "status")["result"]

    def memory(self):
        """Bytes that the gateway has touched and keeps."""
        status = Path(f"/proc/{self.tower.pid('gateway')}/status").read_text()
        return 1024 * int(re.search(r"RssAnon:\s+(\d+)", status)[1])

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.tower.pid('gateway')}/fd"))

    def close(self):
        while self.servers:
            self.servers.pop().close()
