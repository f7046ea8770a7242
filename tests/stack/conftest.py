"""One stack for all tests: in the box under runc, or the golden image's own under gVisor."""

import contextlib
import json
import os
import shutil

import pytest

from bait import Bait
from stack import PATIENCE, Engine, Stack, SystemInstance
from support.instance import REPOSITORY, SECRET, Instance
from support.journal import Journal
from support.network import RemoteHost
from support.pki import Authority
from support.provider import Provider

GOLDEN = os.environ.get("TOWER_GOLDEN") == "1"


def pytest_sessionstart(session):
    if os.environ.get("TOWER_BOX") != "1" and not GOLDEN:
        pytest.exit("These tests change firewalls. Run them with `sudo make test-stack`.", 2)


@pytest.fixture(scope="session")
def provider(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("pki"))
    with RemoteHost() as remote, Provider(remote, authority, remote.address) as server:
        yield server


@pytest.fixture(scope="session")
def stack(provider, tmp_path_factory):
    if GOLDEN:
        stack = Stack(SystemInstance(), "runsc")
        stack.configure(provider)
        stack.tower("reload")
        stack.tower.set_secret("echo", SECRET)
        yield stack
        return

    with contextlib.closing(Journal()), contextlib.ExitStack() as undo:
        stack = Stack(Instance(), "runc")
        undo.callback(stack.tower.destroy)
        stack.engine = Engine(tmp_path_factory.mktemp("docker"),
                              json.loads(stack.tower("stack", "runtimes").stdout))
        undo.callback(stack.engine.stop)
        # The box has no mirror, so Debian's part comes as if an earlier build had kept it.
        shutil.copytree(REPOSITORY / "build/image/containers/debian",
                        stack.state / "stack/images/debian")
        stack.tower("stack", "build", timeout=PATIENCE)
        undo.callback(stack.down)
        stack.configure(provider)
        stack.up()
        stack.tower.set_secret("echo", SECRET)
        yield stack


@pytest.fixture
def bait(stack):
    with Bait() as laid:
        yield laid
