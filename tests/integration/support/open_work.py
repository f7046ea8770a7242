"""What a runtime has open when something goes wrong."""

import queue

from support.raw_http import echo_bytes


class OpenWork:
    """A stream that is half-way, a tunnel, and a connection between two requests."""

    def __init__(self, site, token=None):
        self.events = queue.Queue()
        site.provider.routes["/base/s"] = lambda exchange: exchange.stream(
            iter(self.events.get, None))
        self.server = site.raw_host(echo_bytes)
        self.request = site.head("GET", "/proxy/echo/x", token=token)
        self.tunnel = site.tunnel(self.server.address, token=token)
        self.stream = site.start("GET", "/proxy/echo/s", token=token)
        self.stream.reply(with_body=False)
        self.idle = site.wire()
        self.assert_alive()

    def assert_alive(self):
        self.events.put(b"event")
        assert self.stream.read_chunk() == b"event"
        assert self.tunnel.send("ping").read(4) == b"ping"
        assert self.next_reply().status == 200

    def assert_closed(self):
        assert self.stream.closes() and self.tunnel.closes()

    def next_reply(self):
        return self.idle.send(self.request).reply()
