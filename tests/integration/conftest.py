"""Fixtures that every integration test may use. `make integration` runs them in scripts/box.sh."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support.desk import Desk, Developer
from support.gateway_site import Site
from support.instance import Instance
from support.network import RemoteHost
from support.pki import Authority
from support.postgres import Postgres
from support.provider import Provider
from support.users import User


def pytest_sessionstart(session):
    if os.environ.get("TOWER_BOX") != "1":
        pytest.exit("These tests change firewalls. Run them with `sudo make integration`.", 2)
    # Under `&` or nohup these come ignored, which children would inherit. A handler they do not.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="session")
def remote():
    """The test host behind a veth: what stands for the internet."""
    with RemoteHost() as host:
        yield host


@pytest.fixture
def provider(remote, authority):
    """A TLS echo provider on the test host, at https://provider.test:PORT."""
    with Provider(remote, authority, "provider.test") as server:
        yield server


@pytest.fixture
def make_instance():
    """Gives a function that makes an instance; all are taken down afterwards."""
    made = []

    def make(**options):
        made.append(Instance(**options))
        return made[-1]

    yield make
    for each in made:
        each.destroy()


@pytest.fixture
def instance(make_instance):
    """Initialised with a development root key, not yet configured or started."""
    return make_instance()


@pytest.fixture
def tower(instance, provider):
    """A running instance with Instance.standard_config() and SECRET stored for `echo`."""
    instance.start_standard(provider)
    return instance


@pytest.fixture(scope="module")
def postgres(authority):
    with Postgres(authority) as server:
        yield server


@pytest.fixture
def start(make_instance, provider):
    """Gives a function that starts a standard instance with more top-level settings, and more
    keys in its profile."""
    def start_with(instance=None, profile=None, services=("vaultd", "governor", "gateway"),
                   **settings):
        instance = instance or make_instance()
        config = {**instance.standard_config(provider), **settings}
        config["profiles"]["coding"].update(profile or {})
        instance.configure(config)
        instance.up(*services)
        instance.set_secret("echo", "sk-test")
        return instance
    return start_with


@pytest.fixture
def own_site(tower, provider, remote):
    """For a test that stops or kills a service."""
    site = Site(tower, provider, remote)
    yield site
    site.close()


@pytest.fixture
def make_user():
    """Gives a function that makes an ordinary user; all homes are removed afterwards."""
    made = []

    def make(name, **options):
        made.append(User(name, **options))
        return made[-1]

    yield make
    for each in made:
        each.remove()


@pytest.fixture(scope="module")
def desk(remote, authority):
    with Desk(remote, authority) as desk:
        desk.start()
        yield desk


@pytest.fixture
def dev(desk):
    """A new user whom the desk's instance lists."""
    developer = Developer(desk)
    yield developer
    developer.remove()


@pytest.fixture
def workdir():
    """A working folder that `nobody` may write."""
    folder = Path(tempfile.mkdtemp(prefix="tower-work-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)
