"""One instance serves a whole module. Each test brings its own operators."""

import copy
import threading

import pytest

from support.instance import Instance
from support.network import add_host_name
from support.provider import Provider
from support.raw_http import RawServer, echo_bytes
from support.runtime import Runtime
from support.waiting import keep_clear_of_midnight

NAMES = ["api.test", "no.test", "zone.test", "a.zone.test", "b.a.zone.test", "notzone.test"]


@pytest.fixture(autouse=True)
def one_day():
    keep_clear_of_midnight()


@pytest.fixture(scope="module")
def shared_provider(remote, authority):
    with Provider(remote, authority, "policy.test") as server:
        yield server


@pytest.fixture
def provider(shared_provider):
    """Echoes. /endless streams one tick, and another for each release of `tick`."""
    tick = shared_provider.tick = threading.Semaphore(1)

    def ticking():
        while tick.acquire(timeout=60):
            yield b"tick"

    shared_provider.requests.clear()
    shared_provider.routes = {"/base/endless": lambda exchange: exchange.stream(ticking())}
    return shared_provider


@pytest.fixture
def host(remote):
    """Echoes bytes, on the test host under each of NAMES."""
    for name in NAMES:
        add_host_name(name, remote.address)
    server = RawServer(remote, "api.test", echo_bytes)
    server.rule = {"host": server.name, "port": server.port, "tls": False}
    yield server
    server.close()


@pytest.fixture(scope="module")
def shared_tower(shared_provider):
    upstream = {"url": f"{shared_provider.url}/base",
                "ca_file": str(shared_provider.authority.certificate)}
    tower = Instance()
    tower.configure({
        "gateway": {"governor_timeout": "20s"},
        "region_api": {**upstream, "url": shared_provider.url},
        "providers": {"api": upstream, "llm": {**upstream, "usage": "expected"},
                      "git": {**upstream, "git": True, "usage": "none"}},
        "profiles": {}, "operators": {}})
    tower.up()
    yield tower, tower.config
    tower.destroy()


@pytest.fixture
def tower(shared_tower):
    tower, config = shared_tower
    tower.config = copy.deepcopy(config)
    return tower


@pytest.fixture
def govern(tower, provider, remote):
    """Gives a function from a profile's settings, or `like=RUNTIME`, to a new Runtime."""
    def make(environment="production", like=None, **profile):
        return Runtime(tower, provider, remote, like or profile, environment)
    return make
