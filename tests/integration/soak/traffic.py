"""Mixed load, with every request marked so that each one can be accounted for afterwards.

    clients (two operators) --> gateway --> alpha.test, beta.test (one key per operator and host)
                                   |
                                   +------> a name server that can be made to stall
"""

import http.client
import itertools
import random
import socket
import struct
import threading
import time
from dataclasses import dataclass

OPERATORS = ("ada", "bo")
PROVIDERS = ("alpha", "beta")
CLIENTS = 6


def key_of(operator, provider):
    return f"key-of-{operator}-for-{provider}-0123456789"


@dataclass
class Arrival:
    mark: str
    provider: str
    authorization: str
    time: float


class Traffic:
    def __init__(self, instance, servers, authority):
        self.instance, self.servers, self.tls = instance, servers, authority.client_context()
        self.tokens = {name: instance("token", "create", name, "--ttl", "never").stdout.strip()
                       for name in OPERATORS}
        self.started, self.arrivals, self.wrong_replies = {}, [], []
        self.served = dict.fromkeys(range(CLIENTS), 0)
        self.failed, self.resetting = 0, False
        self.stop, self.numbers = threading.Event(), itertools.count()
        for name, server in servers.items():
            server.fallback = lambda exchange, name=name: self._answer(name, exchange)

    def _answer(self, provider, exchange):
        mark = exchange.seen.target.rpartition("/")[2]
        self.arrivals.append(Arrival(mark, provider, exchange.headers["Authorization"],
                                     time.monotonic()))
        exchange.server.requests.clear()
        if self.resetting:
            exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                           struct.pack("ii", 1, 0))
            exchange.close_connection = True
        elif "-stream-" in mark:
            exchange.stream([mark.encode()] * 20)
        else:
            # Closing now and then keeps the gateway resolving and dialling.
            closing = {"Connection": "close"} if mark.endswith("0") else {}
            exchange.reply(mark.encode() + exchange.seen.body, headers=closing)

    def _exchange(self, connection, operator, provider, kind):
        """Gives the body of a served request, and what it must be."""
        mark = f"{operator}-{provider}-{kind}-{next(self.numbers)}"
        body = mark.encode() * 2000 if kind == "upload" else None
        bearer = f"Bearer {self.tokens[operator]}"
        self.started[mark] = time.monotonic()
        if kind == "tunnel":
            connection = http.client.HTTPSConnection("127.0.0.1", self.instance.port, timeout=20,
                                                     context=self.tls)
            connection.set_tunnel(f"{provider}.test", self.servers[provider].port,
                                  {"Proxy-Authorization": bearer})
            connection.request("GET", f"/{mark}", headers={"Connection": "close"})
        else:
            connection.request("POST" if body else "GET", f"/proxy/{provider}/{mark}", body,
                               {"Authorization": bearer})
        reply = connection.getresponse()
        got = reply.read()
        if kind == "tunnel":
            connection.close()
        wanted = mark.encode() * 20 if kind == "stream" else mark.encode() + (body or b"")
        return got if reply.status == 200 else None, wanted

    def _client(self, number):
        """Both operators share each connection, as the gateway's upstream ones are shared."""
        choice, connection = random.Random(number).choice, self.instance.connection()
        while not self.stop.wait(0.01):
            try:
                got, wanted = self._exchange(connection, choice(OPERATORS), choice(PROVIDERS),
                                             choice(["get"] * 5 + ["upload", "stream", "tunnel"]))
            except (OSError, http.client.HTTPException):
                got = None
                connection.close()
            if got is None:
                self.failed += 1
            elif got == wanted:
                self.served[number] += 1
            else:
                self.wrong_replies.append((got[:80], wanted[:80]))
        connection.close()

    def __enter__(self):
        self.stop.clear()
        self.clients = [threading.Thread(target=self._client, args=(number,))
                        for number in range(CLIENTS)]
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        for client in self.clients:
            client.join()
