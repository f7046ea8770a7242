"""What a release stored opens, whole, in every later one.

Each archive in stored/ is an instance as one version of the formats left it. When a format
changes, add one, and never replace one that a release has written:

    sudo PYTHONPATH=tests/integration scripts/box.sh /usr/bin/python3 -m cli.test_stored_formats N
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.instance import SECRET, Instance
from support.network import RemoteHost
from support.pki import Authority
from support.provider import Provider
from support.waiting import wait_for

STORED = Path(__file__).parent / "stored"
# The vault records where its root key is, and to which URL a secret may go.
HOME = Path("/run/stored-instance")
CGROUP = Path("/sys/fs/cgroup/stored-instance")
NAME, PORT = "stored.test", 9443


def instance_at_home():
    instance = Instance(init=False)
    instance.home.rmdir()
    instance.home, instance.dir, instance.root_file = HOME, HOME / "instance", HOME / "root.key"
    instance.port = 8479
    HOME.mkdir()
    return instance


def start(instance, authority):
    """The test's authority stands in for the system's roots, so no secret is bound to it."""
    roots = shutil.copyfile(authority.certificate, "/run/stored-roots.pem")
    instance("up", "--detach", env={**os.environ, "SSL_CERT_FILE": roots})


def write_archive(version):
    instance = instance_at_home()
    authority = Authority(Path(tempfile.mkdtemp(dir="/run")))
    instance("init", "--dev-root-file", instance.root_file)
    instance.configure({
        "audit": {"max_age": "36500d"},
        "providers": {"echo": {"url": f"https://{NAME}:{PORT}",
                               "inject": {"header": "X-Key", "format": "{secret}"}}},
        "profiles": {"coding": {"providers": ["echo"]}},
        "operators": {"default": {"company": "acme", "tenant_user": "u1",
                                  "agent_profile": "coding", "environment": "production"}}})
    start(instance, authority)
    instance.set_secret("echo", SECRET)
    live, revoked = (instance("token", "create", "default", "--ttl", "never").stdout.strip()
                     for _ in range(2))
    instance("token", "revoke", revoked)
    instance("allow", "granted.test", "--operator", "default")
    CGROUP.mkdir()
    instance("pin", CGROUP, "--allow", f"127.0.0.1:{instance.port}")
    with RemoteHost() as remote, Provider(remote, authority, NAME, PORT):
        assert instance.request("GET", "/proxy/echo/first", live).status == 200
    wait_for(lambda: instance.rows(target="/first", status=200), "the outcome")
    rows = instance.rows()

    # These two rows wait outside the log.
    instance.down("governor")
    assert instance.request("GET", "/proxy/echo/spooled", live).status == 403
    instance.set_secret("echo", SECRET)
    instance.down()

    expected = {"live": live, "revoked": revoked, "rows": rows}
    (HOME / "expected.json").write_text(json.dumps(expected))
    for folder in "run", "log":
        shutil.rmtree(instance.dir / folder)
    with tarfile.open(STORED / f"version-{version}.tar.gz", "w:gz") as archive:
        archive.add(HOME, ".")


@pytest.fixture(params=sorted(STORED.glob("*.tar.gz")), ids=lambda path: path.name)
def restored(request):
    instance = instance_at_home()
    with tarfile.open(request.param) as archive:
        archive.extractall(HOME)
    CGROUP.mkdir()
    yield instance
    instance("unpin", CGROUP, check=False)
    instance.destroy()
    CGROUP.rmdir()


def test_an_older_instance_opens_whole(restored, remote, authority):
    expected = json.loads((HOME / "expected.json").read_text())
    start(restored, authority)

    with Provider(remote, authority, NAME, PORT) as provider:
        assert restored.request("GET", "/proxy/echo/again", expected["live"]).status == 200
        assert provider.requests[0].headers["X-Key"] == SECRET
    assert restored.request("GET", "/proxy/echo/again", expected["revoked"]).status == 401
    restored("explain", "granted.test")
    assert str(CGROUP) in json.dumps(restored.status()["pins"])

    restored.wait_rows(target="/spooled", reason="enforcement_unavailable")
    assert len(restored.rows(action="secret.set")) == 2
    for was, now in zip(expected["rows"], restored.rows()):
        del was["node"]  # The host's name.
        assert was.items() <= now.items()
    restored("log", "--verify")


if __name__ == "__main__":
    write_archive(sys.argv[1])
