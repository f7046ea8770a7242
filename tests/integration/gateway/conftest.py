"""The tests of a file share one instance, and each starts from the standard configuration."""

import copy

import pytest

from support.gateway_site import Site
from support.instance import Instance
from support.name_server import NameServer
from support.network import add_host_name
from support.provider import Provider


@pytest.fixture(scope="module")
def shared_site(remote, authority):
    instance = Instance()
    try:
        with Provider(remote, authority, "provider.test") as provider:
            instance.start_standard(provider)
            yield Site(instance, provider, remote)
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
def dns():
    with NameServer() as server:
        yield server
