"""scripts/10-docker.sh and the package, in a throwaway copy of the golden image's Debian."""

import json
import shutil
import subprocess
import tomllib

import pytest

from support.instance import REPOSITORY
from support.network import shell

SCRIPT = "/run/10-docker.sh"


class Host:
    def __init__(self, root):
        self.root = root
        self.daemon_json = root / "etc/docker/daemon.json"

    def run(self, *command, check=True):
        """With no chroot, in which runsc could not start."""
        enter = 'cd "$0"; pivot_root . mnt; mount -t proc proc /proc; umount -l /mnt; exec "$@"'
        result = subprocess.run(["unshare", "-mpf", "sh", "-ec", enter, self.root, *command],
                                capture_output=True, text=True, env={"PATH": "/usr/sbin:/usr/bin"})
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    work = tmp_path_factory.mktemp("host")
    shell(f"""cd {work}; mount -t tmpfs tmpfs .; cd {work}; mkdir root upper work
        mount -t overlay overlay root \\
            -o lowerdir={REPOSITORY}/build/vm/image/base,upperdir=upper,workdir=work
        mount --rbind /dev root/dev; mount --rbind /sys root/sys""")
    shutil.copy(REPOSITORY / "scripts/10-docker.sh", work / "root/run")
    shutil.copy(max(REPOSITORY.glob("build/trixie/tower_*.deb")), work / "root/run/tower.deb")
    made = Host(work / "root")
    made.run(SCRIPT, "/run/tower.deb")
    yield made
    shell(f"umount --lazy {work}")


def test_a_second_run_changes_nothing(host):
    def snapshot():
        return host.run("find", "/etc", "-printf", "%p %T@\n").stdout

    before = snapshot()
    host.run(SCRIPT, "/run/tower.deb")
    assert snapshot() == before


def test_a_runsc_that_cannot_run_ls_is_named(host):
    """It stands for Debian 12's, in which `statx` fails."""
    own = host.root / "usr/sbin/runsc"
    own.write_text("""#!/bin/sh
        [ "$1" != spec ] || exec /usr/bin/runsc "$@"
        echo "ls: cannot access '/': Invalid argument"; exit 2""")
    own.chmod(0o755)
    result = host.run(SCRIPT, check=False)
    own.unlink()
    assert result.returncode == 1 and "ready" not in result.stdout
    assert "cannot run ls: ls: cannot access" in result.stderr and "Install" in result.stderr
    assert "ready" in (output := host.run(SCRIPT).stdout) and "chroot" not in output


def test_containerd_gets_runsc_with_systemd_cgroups_and_keeps_runc(host):
    settings = tomllib.loads(host.run("containerd", "config", "dump").stdout)
    cri = settings["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]
    assert cri["runtimes"]["runsc"]["options"]["SystemdCgroup"] is True
    assert cri["runtimes"][cri["default_runtime_name"]]["runtime_type"] == "io.containerd.runc.v2"


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_what_was_in_daemon_json_is_kept(host, start, end):
    own = {"log-level": "warn", "runtimes": {"runsc": {"path": "/opt/runsc"}, "x": {"path": "x"}}}
    host.daemon_json.write_text(start + json.dumps(own, indent=1).replace("\n", end), newline="")
    host.daemon_json.chmod(0o600)
    host.run(SCRIPT)
    after = json.loads(host.daemon_json.read_text())
    added = {name: after["runtimes"].pop(name)
             for name in ("tower-service", "tower-runc", "tower-runsc")}
    assert after == own and {each["path"] for each in added.values()} == {"/usr/bin/tower"}
    assert host.daemon_json.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text", ['{"debug": true,}', "[]", "{} {}"])
def test_a_broken_daemon_json_is_left_alone(host, text):
    host.daemon_json.write_text(text)
    result = host.run(SCRIPT, check=False)
    assert result.returncode == 1 and "daemon.json is not" in result.stderr
    assert host.daemon_json.read_text() == text


def test_purging_keeps_the_vault(host):
    host.run("tower", "init", "--dev-root-file", "/root/tower.key")
    kept = list(host.root.glob("var/lib/tower/vault/*"))
    host.run("dpkg", "--purge", "tower")
    assert kept and all(path.exists() for path in kept)
    assert not list(host.root.glob("etc/systemd/system/*.wants/tower*"))
    assert not (host.root / "usr/bin/tower").exists()
