"""The DNS server that the box's resolv.conf names. It records what it is asked."""

import contextlib
import ipaddress
import socket
import struct
import threading

RECORD_TYPES = {4: 1, 6: 28}
NO_SUCH_NAME = 3


class NameServer:
    """Answers from `addresses` (name -> list), and never answers for a name in `stalled`."""

    def __init__(self):
        self.addresses, self.stalled, self.queries = {}, set(), []
        self.drops_ipv6 = False
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 53))
        self.thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):  # It wakes the reader, and says "not connected".
            self.socket.shutdown(socket.SHUT_RD)
        self.thread.join()
        self.socket.close()

    def _serve(self):
        while (received := self.socket.recvfrom(512))[0]:
            if answer := self._answer(received[0]):
                self.socket.sendto(answer, received[1])

    def _answer(self, query):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1:at + 1 + length].decode())
            at += 1 + length
        name, (wanted,) = ".".join(labels), struct.unpack_from("!H", query, at + 1)
        self.queries.append(name)
        if name in self.stalled or self.drops_ipv6 and wanted == RECORD_TYPES[6]:
            return None

        records = [struct.pack("!HHHIH", 0xC00C, wanted, 1, 60, len(each.packed)) + each.packed
                   for each in map(ipaddress.ip_address, self.addresses.get(name, []))
                   if RECORD_TYPES[each.version] == wanted]
        flags = 0x8180 | (0 if name in self.addresses else NO_SUCH_NAME)
        return (query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12:at + 5]
                + b"".join(records))
