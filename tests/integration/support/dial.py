"""A client that knows nothing of proxies. It runs inside a sandbox, and prints what happened."""

import errno
import json
import socket
import sys

FAMILIES = {"any": socket.AF_UNSPEC, "4": socket.AF_INET, "6": socket.AF_INET6}


def look_up(name, family="any", flags=0):
    found = socket.getaddrinfo(name, 443, FAMILIES[family], socket.SOCK_STREAM, flags=flags)
    return {"addresses": [each[4][0] for each in found]}


def talk(host, port, text="", family="any"):
    """Sends the text, and reads until the peer has answered or closed."""
    kind, _, _, _, address = socket.getaddrinfo(host, port, FAMILIES[family], socket.SOCK_STREAM)[0]
    with socket.socket(kind) as peer:
        peer.settimeout(60)
        if kind == socket.AF_INET6 and family == "6":
            peer.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        peer.connect(address)
        shown = peer.getpeername()[:2]
        peer.sendall(text.encode("latin-1"))
        return {"heard": peer.recv(65536).decode("latin-1"), "dialled": address[:2], "peer": shown}


def drop_off(host, port, text):
    with socket.create_connection((host, port)) as peer:
        peer.sendall(text.encode())
    return {}


def datagram(host, port):
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.connect((host, port))
        peer.send(b"x")
    return {}


def flood(domain, count):
    """Gives how many of that many names resolve."""
    resolved = 0
    for number in range(count):
        try:
            resolved += bool(socket.gethostbyname(f"n{number}.{domain}"))
        except socket.gaierror:
            pass
    return {"resolved": resolved}


def attempt(function, *arguments):
    try:
        return globals()[function](*arguments)
    except socket.gaierror as error:
        return {"error": {socket.EAI_NONAME: "no name", socket.EAI_AGAIN: "try again"}[error.errno]}
    except OSError as error:
        gone = error.errno in (errno.ENOTCONN, errno.EPIPE)  # The reset came before the send.
        return {"error": "ECONNRESET" if gone else errno.errorcode.get(error.errno, "timeout")}


if __name__ == "__main__":
    print(json.dumps(attempt(*json.loads(sys.argv[1]))))
