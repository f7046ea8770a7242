"""`make install`. The package and its units are tested under systemd, by `make test-vm`."""

import json
import subprocess

import pytest

from support.instance import BIN, REPOSITORY


def install(prefix, destdir=""):
    return subprocess.run(["packaging/install.sh", BIN, prefix, destdir], cwd=REPOSITORY,
                          capture_output=True, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    result = install(folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_it_runs_with_the_checkout_gone(prefix):
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs "$1"; exec "$2" selftest', "sh",
         REPOSITORY, prefix / "bin/tower"], cwd="/", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_destdir_stays_out_of_the_files(tmp_path):
    destdir = tmp_path / "a folder"
    assert install("/opt/tower/", destdir).returncode == 0
    unit = destdir / "opt/tower/lib/systemd/system/tower-gateway.service"
    assert "ExecStart=/opt/tower/bin/tower-gateway\n" in unit.read_text()


@pytest.mark.parametrize("bad", ["relative", "/opt/my tower"])
def test_a_prefix_that_a_unit_cannot_hold_is_refused(bad, tmp_path):
    assert "PREFIX" in install(bad, tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_systemd_accepts_the_units(prefix):
    units = [path for path in prefix.glob("lib/systemd/system/*") if "stack" not in path.name]
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", *units],
                            capture_output=True, text=True)
    assert len(units) == 7 and result.returncode == 0
    assert "tower" not in result.stderr


def test_every_command_and_flag_has_its_page(prefix):
    for command in json.loads(subprocess.check_output([BIN / "tower", "help", "--json"])):
        page = prefix / f"share/man/man1/tower-{command['name'].replace(' ', '-')}.1"
        text = page.read_text().replace("\\-", "-")
        assert all(f"--{flag['name']}" in text for flag in command["flags"])


@pytest.mark.parametrize("line, expected", [
    ("tower sta", ["stack", "status"]),
    ("tower --dir /x stack ", ["build", "compose", "down", "run", "runtimes", "up"]),
    ("tower stack up --t", ["--topology-only"]),
    ("tower secret set echo --op", ["--operator"]),
    ("tower down g", ["gateway", "governor"]),
    ("tower --dir ", []),
    ("tower run -- ls --", []),
])
def test_completion(prefix, line, expected):
    script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                _tower; echo "${COMPREPLY[@]}" """
    offered = subprocess.check_output(
        ["bash", "-c", script, "bash", prefix / "share/bash-completion/completions/tower",
         *line.split(" ")], text=True)
    assert offered.split() == expected
