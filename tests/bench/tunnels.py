"""Both ends of a tunnel. The client opens with a real ClientHello, so the SNI is checked; what
follows is opaque to every proxy, and is left unencrypted to keep the load's core free."""

import contextlib
import multiprocessing
import socket
import ssl

from servers import HOST, SOURCE_PORT

GIB = 1 << 30
BLOCK = 1 << 20


def client_hello():
    outgoing = ssl.MemoryBIO()
    tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=HOST)
    with contextlib.suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    return outgoing.read()


HELLO = client_hello()


def _serve(listener):
    """Greets each peer with a byte. To `bulk` it then sends a GiB; an `idle` one stays open."""
    idle, block = [], bytes(BLOCK)
    while True:
        peer, _ = listener.accept()
        with contextlib.suppress(OSError):
            if peer.recv(len(HELLO), socket.MSG_WAITALL):
                peer.sendall(b"+")
            purpose = peer.recv(4, socket.MSG_WAITALL)
            for _ in range(GIB // BLOCK if purpose == b"bulk" else 0):
                peer.sendall(block)
            if purpose == b"idle":
                idle.append(peer.dup())
        peer.close()


@contextlib.contextmanager
def source():
    with socket.create_server(("127.0.0.1", SOURCE_PORT)) as listener:
        server = multiprocessing.Process(target=_serve, args=(listener,))
        server.start()
        try:
            yield
        finally:
            server.kill()
            server.join()


def open_tunnel(proxy, purpose):
    connection = socket.create_connection(("127.0.0.1", proxy.port))
    if proxy.speaks_connect:
        connection.sendall(f"CONNECT {HOST}:{SOURCE_PORT} HTTP/1.1\r\nHost: {HOST}\r\n"
                           f"Proxy-Authorization: Bearer {proxy.token}\r\n\r\n".encode())
        reply = connection.recv(4096)
        assert reply.startswith(b"HTTP/1.1 200"), reply
    connection.sendall(HELLO)
    assert connection.recv(1) == b"+"
    connection.sendall(purpose)
    return connection


def cpu_milliseconds_per_gib(proxy):
    before, received, block = proxy.group.cpu_microseconds(), 0, bytearray(BLOCK)
    with open_tunnel(proxy, b"bulk") as connection:
        while count := connection.recv_into(block):
            received += count
    assert received == GIB, f"the run is void: {received} bytes arrived"
    return (proxy.group.cpu_microseconds() - before) / 1000
