"""The program behind a pin. Each line of input is [function, arguments...]; it answers each with
{"value": ...} or {"errno": ...}. Nothing here waits for a packet that a wall may have dropped."""

import ctypes
import errno
import json
import os
import select
import socket
import struct
import sys
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_RAW, SOCK_STREAM

IPPROTO_MPTCP = 262
PR_SET_NAME = 15
ECHO_REQUEST = b"\x08\x00\xf7\xff\x00\x00\x00\x00"
libc = ctypes.CDLL(None, use_errno=True)
held = {}


def family_of(address):
    return AF_INET6 if ":" in address else AF_INET


def rename(name):
    libc.prctl(PR_SET_NAME, name.encode("latin-1"))


def tcp(address, port, protocol=0):
    with socket.socket(family_of(address), SOCK_STREAM | socket.SOCK_NONBLOCK, protocol) as each:
        code = each.connect_ex((address, port))
        if code not in (0, errno.EINPROGRESS):
            raise OSError(code, "connect")


def mptcp(address, port):
    tcp(address, port, IPPROTO_MPTCP)


def sctp(address, port):
    """Where the kernel has no SCTP, its packet is made by hand."""
    try:
        tcp(address, port, socket.IPPROTO_SCTP)
    except OSError as error:
        if error.errno != errno.EPROTONOSUPPORT:
            raise
        with socket.socket(AF_INET, SOCK_RAW, socket.IPPROTO_SCTP) as each:
            each.sendto(struct.pack("!HH8x", 1, port), (address, 0))


def fast_open(address, port):
    with socket.socket(AF_INET, SOCK_STREAM | socket.SOCK_NONBLOCK) as each:
        each.sendto(b"secret", socket.MSG_FASTOPEN, (address, port))


def udp(address, port):
    with socket.socket(family_of(address), SOCK_DGRAM) as each:
        each.sendto(b"secret", (address, port))


def udp_connected(address, port):
    with socket.socket(family_of(address), SOCK_DGRAM) as each:
        each.connect((address, port))
        each.send(b"secret")


def sendmmsg(address, port):
    name = ctypes.create_string_buffer(
        struct.pack("=H", AF_INET) + struct.pack("!H", port) + socket.inet_aton(address), 16)
    messages = struct.pack("PIPNPNi0PI0P", ctypes.addressof(name), 16, 0, 0, 0, 0, 0, 0) * 2
    with socket.socket(AF_INET, SOCK_DGRAM) as each:
        if libc.sendmmsg(each.fileno(), ctypes.create_string_buffer(messages), 2, 0) < 0:
            raise OSError(ctypes.get_errno(), "sendmmsg")


def ping(address, _port):
    with socket.socket(AF_INET, SOCK_DGRAM, socket.IPPROTO_ICMP) as each:
        each.sendto(ECHO_REQUEST, (address, 0))


def raw(address, _port):
    with socket.socket(family_of(address), SOCK_RAW, 253) as each:
        each.sendto(b"secret", (address, 0))


def raw_header(address, port):
    header = struct.pack("!B7xBB6x4s", 0x45, 64, socket.IPPROTO_UDP, socket.inet_aton(address))
    with socket.socket(AF_INET, SOCK_RAW, socket.IPPROTO_RAW) as each:
        each.sendto(header + struct.pack("!HHHH", 1, port, 8, 0), (address, 0))


def segment_routed(address, port, by_way_of):
    """TCP to `address`, in packets that are sent to another host first (RFC 8754)."""
    header = bytes([0, 4, 4, 1, 1, 0, 0, 0]) + bytes(16) + socket.inet_pton(AF_INET6, by_way_of)
    with socket.socket(AF_INET6, SOCK_STREAM | socket.SOCK_NONBLOCK) as each:
        each.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RTHDR, header)
        each.connect_ex((address, port))


def any_socket(family, kind):
    socket.socket(family, kind).close()


def unix(path, kind):
    with socket.socket(AF_UNIX, kind) as each:
        if kind == SOCK_DGRAM:
            each.sendto(b"secret", path)
        else:
            each.connect(path)


def connect(address, port, timeout=20):
    socket.create_connection((address, port), timeout).close()


def hold(address, port):
    held[port] = socket.create_connection((address, port), 20)


def hold_udp(address, port):
    held[port] = socket.socket(family_of(address), SOCK_DGRAM)
    held[port].connect((address, port))


def send(port, text):
    held[port].sendall(text.encode())


def listen(address, port, protocol):
    each = held[port] = socket.socket(family_of(address),
                                      SOCK_STREAM if protocol == "tcp" else SOCK_DGRAM)
    each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    each.bind((address, port))
    if protocol == "tcp":
        each.listen()


def was_reached(port):
    return bool(select.select([held[port]], [], [], 0)[0])


def has_next_order():
    return bool(select.select([sys.stdin], [], [], 0.001)[0])


def flood(address, ports, count):
    """Gives how many datagrams were refused. With count 0 it goes on until its next order."""
    refused = sent = 0
    with socket.socket(AF_INET, SOCK_DGRAM) as each:
        while sent < count if count else not sent or not has_next_order():
            try:
                each.sendto(b"secret", (address, ports[sent % len(ports)]))
            except PermissionError:
                refused += 1
            sent += 1
    return refused


def main():
    for line in open(0, "rb", buffering=0):  # Unbuffered, so that flood() sees the next order.
        function, *arguments = json.loads(line)
        try:
            answer = {"value": globals()[function](*arguments)}
        except OSError as error:
            answer = {"errno": error.errno or errno.ETIMEDOUT}
        os.write(1, json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    main()
