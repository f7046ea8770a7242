"""A second host inside the box.

    the box                                   the test host
    198.51.100.1   [to-remote] === [eth0]     198.51.100.2
    2001:db8:1::1                             2001:db8:1::2
"""

import contextlib
import ctypes
import os
import socket
import subprocess

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def shell(script):
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def add_host_name(name, *addresses):
    """Makes the name resolve, in the box, to these addresses alone."""
    with open("/etc/hosts", "r+") as hosts:
        kept = [line for line in hosts if line.split()[1:] != [name]]
        hosts.seek(0)
        hosts.writelines(kept + [f"{address} {name}\n" for address in addresses])
        hosts.truncate()


def _setns(path_or_fd):
    with open(path_or_fd, closefd=isinstance(path_or_fd, str)) as namespace:
        if libc.setns(namespace.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "setns")


@contextlib.contextmanager
def network_namespace(path):
    """Sockets that this thread makes meanwhile belong to that namespace for good."""
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    _setns(path)
    try:
        yield
    finally:
        _setns(home)
        os.close(home)


class RemoteHost:
    address = "198.51.100.2"
    address6 = "2001:db8:1::2"
    box_address = "198.51.100.1"
    box_address6 = "2001:db8:1::1"
    namespace = "/run/remote.netns"

    def __enter__(self):
        inside = f"nsenter --net={self.namespace}"
        shell(f"""
            touch {self.namespace}
            unshare --net={self.namespace} ip link set lo up
            ip link add to-remote type veth peer name eth0 netns {self.namespace}
            ip addr add {self.box_address}/24 dev to-remote
            ip addr add {self.box_address6}/64 dev to-remote nodad
            ip link set to-remote up
            {inside} ip addr add {self.address}/24 dev eth0
            {inside} ip addr add {self.address6}/64 dev eth0 nodad
            {inside} ip link set eth0 up
            {inside} ip route add default via {self.box_address}
            {inside} ip route add default via {self.box_address6}
        """)
        return self

    def __exit__(self, *_):
        shell(f"ip link del to-remote; umount {self.namespace}")

    def entered(self):
        return network_namespace(self.namespace)
