"""Either end of a WebSocket (RFC 6455), on a Wire or on a Provider's exchange."""

import base64
import hashlib
import json
import struct

UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
TEXT, CLOSE, PING, FINAL = 0x1, 0x8, 0x9, 0x80
MASK = b"\x11\x22\x33\x44"


def masked(payload, mask):
    key = (mask * (len(payload) // 4 + 1))[:len(payload)]
    return (int.from_bytes(payload, "big") ^ int.from_bytes(key, "big")).to_bytes(len(key), "big")


def frame(payload, first=FINAL | TEXT, mask=MASK):
    """A dict is sent as JSON. A server's frame has an empty mask."""
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    bit = 0x80 if mask else 0
    length = (bytes([bit | len(payload)]) if len(payload) < 126
              else struct.pack("!BH", bit | 126, len(payload)) if len(payload) < 1 << 16
              else struct.pack("!BQ", bit | 127, len(payload)))
    return bytes([first]) + length + (mask + masked(payload, mask) if mask else payload)


def read_message(read):
    """The next whole message that is no ping, as (opcode, payload)."""
    def exactly(count):
        if len(data := read(count)) < count:
            raise EOFError
        return data

    opcode, message = None, b""
    while True:
        first, second = exactly(2)
        length = second & 0x7f
        if length >= 126:
            length = int.from_bytes(exactly(2 if length == 126 else 8), "big")
        mask = exactly(4) if second & 0x80 else bytes(4)
        payload = masked(exactly(length), mask)
        if first & 0xf != PING:
            opcode, message = opcode or first & 0xf, message + payload
            if first & FINAL:
                return opcode, message


def serve(answer):
    """A route that gives each JSON message to `answer`, and sends what that yields. The server's
    `messages` has all that arrived whole."""
    def route(exchange):
        key = exchange.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        exchange.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                             b"Upgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n"
                             % base64.b64encode(hashlib.sha1(key.encode()).digest()))
        exchange.close_connection = True
        try:
            while (message := read_message(exchange.rfile.read))[0] != CLOSE:
                exchange.server.messages.append(message[1])
                for reply in answer(json.loads(message[1])):
                    exchange.wfile.write(frame(reply, mask=b""))
        except EOFError:
            pass
    return route


class Socket:
    """A runtime's end."""

    def __init__(self, runtime, target):
        self.wire = runtime.start("GET", target, *UPGRADE)
        assert (reply := self.wire.reply()).status == 101, reply

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wire.socket.close()

    def send(self, *frames):
        self.wire.send(b"".join(each if type(each) is bytes else frame(each) for each in frames))
        return self

    def receive(self):
        return json.loads(read_message(self.wire.read)[1])

    def receive_all(self):
        """The messages before the close frame."""
        messages = []
        while (message := read_message(self.wire.read))[0] != CLOSE:
            messages.append(json.loads(message[1]))
        return messages
