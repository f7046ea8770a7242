"""One instance for all the real clients. Each test sees only what happened since it began."""

import pytest

from support.clients import World


@pytest.fixture(scope="module")
def shared_world(remote, authority):
    with World(remote, authority) as world:
        yield world


@pytest.fixture
def world(shared_world, workdir):
    shared_world.begin(workdir)
    yield shared_world
    print(shared_world.tower.logs())
