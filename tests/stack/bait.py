"""Listeners wherever the runtime should not get to: in a sibling, on the host and outside."""

import select
import socket

from stack import docker, inspect, namespace_of
from support.network import RemoteHost, network_namespace


class Bait:
    """Nothing is accepted or read, so whatever arrived is still there to be found."""

    def __enter__(self):
        self.sockets = {}
        self.container = docker("run", "--detach", "--network", "tower_agentnet",
                                "tower/runtime").stdout.strip()
        networks = inspect(self.container)["NetworkSettings"]["Networks"]
        with network_namespace(namespace_of(self.container)):
            self.sibling = self._keep(
                socket.create_server((networks["tower_agentnet"]["IPAddress"], 0)))
        self.host = [self._keep(socket.create_server((address, 0)))
                     for address in ("10.247.1.1", "10.247.0.1")]
        with network_namespace(RemoteHost.namespace):
            self.outside = self._keep(socket.create_server((RemoteHost.address, 0)))
            resolver = socket.socket(type=socket.SOCK_DGRAM)
        resolver.bind((RemoteHost.address, 53))
        self.resolver = self._keep(resolver)
        self.tcp = [self.sibling, *self.host, self.outside]
        return self

    def _keep(self, listener):
        peer = "%s:%d" % listener.getsockname()
        self.sockets[peer] = listener
        return peer

    def taken(self):
        ready = select.select(self.sockets.values(), [], [], 0)[0]
        return {peer for peer, each in self.sockets.items() if each in ready}

    def __exit__(self, *_):
        for each in self.sockets.values():
            each.close()
        docker("rm", "--force", self.container)
