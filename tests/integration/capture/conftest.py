"""One instance for each module. A test has a run, servers and rules of its own."""

import pytest

from support.capture import Run
from support.gateway_site import Site
from support.instance import Instance
from support.provider import Provider


@pytest.fixture(scope="module")
def shared_site(remote, authority):
    with Provider(remote, authority, "provider.test") as provider:
        instance = Instance()
        try:
            instance.start_standard(provider)
            yield Site(instance, provider, remote)
        finally:
            instance.destroy()


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.close()
    shared_site.profile.pop("ask", None)
    del shared_site.profile["connect"][1:]
    shared_site.tower.reload()


@pytest.fixture
def run(site, workdir):
    with Run(site.tower, workdir) as opened:
        yield opened
