import contextlib
import itertools
import socket
import subprocess
from pathlib import Path

import pytest

from support.instance import Instance
from support.network import shell
from support.waiting import wait_for
from support.walls import BARE_CONFIG, Runtime, Witness

ALLOWED_PORT = 7000
numbers = itertools.count()


def start(instance):
    instance.configure(BARE_CONFIG.copy())
    instance.up()
    return instance


def unpin_all(instance):
    instance.up()
    for pin in instance.call("agent", "status")["result"]["pins"]:
        kind = next(each for each in ("cgroup", "interface", "bridge") if each in pin)
        instance.call("agent", "pin.remove", **{kind: pin[kind]})


@pytest.fixture(scope="module")
def shared_instance():
    instance = Instance()
    yield start(instance)
    instance.destroy()


@pytest.fixture
def agent(shared_instance):
    """A running instance that a module's tests share. Each finds its rows by the id of its pin."""
    yield shared_instance
    print(shared_instance.logs())
    unpin_all(shared_instance)


@pytest.fixture
def own_agent(instance):
    """For a test that damages the instance or floods its log."""
    yield start(instance)
    unpin_all(instance)


@pytest.fixture
def closing():
    """closing(thing) closes it after the test, the last one first."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def make_cgroup():
    made = []

    def make():
        made.append(Path(f"/sys/fs/cgroup/pinned-{next(numbers)}"))
        made[-1].mkdir()
        return made[-1]

    yield make
    for folder in filter(Path.exists, made):
        (folder / "cgroup.kill").write_text("1")
        # It is busy until its processes are gone, and while the agent probes it after a repair.
        wait_for(lambda: subprocess.run(["find", folder, "-depth", "-type", "d", "-delete"],
                                        stderr=subprocess.DEVNULL).returncode == 0
                 or not folder.exists(), f"{folder} to go")


@pytest.fixture
def cgroup(make_cgroup):
    return make_cgroup()


@pytest.fixture
def veth():
    """A name that no earlier test has pinned, since a pin's id comes from its target's name."""
    return f"runtime{next(numbers)}"


@pytest.fixture
def bridge():
    """The same for a bridge, which is removed afterwards."""
    shell("[ -d /proc/sys/net/bridge ] || modprobe br_netfilter")
    name = f"switch{next(numbers)}"
    yield name
    shell(f"ip link del {name} 2>/dev/null || true")


@pytest.fixture
def runtime(cgroup, closing):
    return closing(Runtime(cgroup))


@pytest.fixture
def allowed(remote, closing):
    """The port of a listener on the test host, for pins to allow."""
    with remote.entered():
        closing(socket.create_server(("::", ALLOWED_PORT), family=socket.AF_INET6,
                                     dualstack_ipv6=True))
    return ALLOWED_PORT


@pytest.fixture
def witness(remote, closing):
    """What reaches the test host, other than TCP to the allowed port."""
    return closing(Witness(remote.namespace, ignored_port=ALLOWED_PORT))


@pytest.fixture(scope="module")
def forwarding():
    """The box routes between its neighbours and the test host."""
    switches = "/proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding"
    shell(f"echo 1 | tee {switches}; echo '0 0' >/proc/sys/net/ipv4/ping_group_range")
    yield
    shell(f"echo 0 | tee {switches}; echo '1 0' >/proc/sys/net/ipv4/ping_group_range")
