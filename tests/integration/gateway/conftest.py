"""The tests of a file share one instance, and each starts from the standard configuration."""

import copy

import pytest

from support.gateway_site import Site
from support.instance import Instance
from support.name_server import NameServer
from support.network import add_host_name
from support.provider import Provider


def stop_and_check(instance):
    """With TOWER_BIN at the sanitized build, this is where a fault or a leak shows."""
    instance.down()
    log = (instance.dir / "log/gateway.log").read_text(errors="replace")
    assert "Sanitizer" not in log and "runtime error" not in log, log


@pytest.fixture(scope="module")
def shared_site(remote, authority):
    instance = Instance()
    try:
        with Provider(remote, authority, "provider.test") as provider:
            instance.start_standard(provider)
            yield Site(instance, provider, remote)
            stop_and_check(instance)
    finally:
        instance.destroy()


@pytest.fixture
def site(shared_site):
    tower, provider = shared_site.tower, shared_site.provider
    standard, pid = copy.deepcopy(tower.config), tower.pid("gateway")
    add_host_name(provider.name, shared_site.remote.address)
    provider.routes.clear()
    provider.requests.clear()
    yield shared_site
    shared_site.close()
    if tower.config != standard:
        tower.config = standard
        tower.reload()
    assert tower.pid("gateway") == pid, tower.logs()


@pytest.fixture
def own_site(tower, provider, remote):
    """For a test that stops or kills a service."""
    site = Site(tower, provider, remote)
    yield site
    site.close()
    stop_and_check(tower)


@pytest.fixture
def dns():
    with NameServer() as server:
        yield server
